"""The output folder holds one whole run, and nothing of the user's is replaced."""

import os
import threading
from contextlib import suppress
from pathlib import Path

import pytest
from filelock import FileLock, Timeout

from knn_study import results
from knn_study.results import LOCK, RECORD, Results, staging

RUN = ["your_data.html", "your_data.ipynb", "figures/a.png", "predictions.csv"]


@pytest.fixture
def install(tmp_path):
    def write(text, names=RUN, notebook="your_data", model=None):
        stage = tmp_path / f"stage {text}"
        for name in names:
            (stage / name).parent.mkdir(parents=True, exist_ok=True)
            (stage / name).write_text(text)
        (tmp_path / "out").mkdir(exist_ok=True)
        with Results(tmp_path / "out") as folder:
            return folder.install(stage, dict.fromkeys(names, notebook), model)

    return write


def fail_one_move(monkeypatch, failing, error):
    moves, replace = iter(range(99)), Path.replace

    def move(source, destination):
        if next(moves) == failing:
            raise error
        return replace(source, destination)

    monkeypatch.setattr(Path, "replace", move)


def contents(folder):
    files = (
        file for file in folder.rglob("*") if file.is_file() and file.name not in (RECORD, LOCK)
    )
    return {file.relative_to(folder).as_posix(): file.read_text() for file in files}


def test_our_own_files_are_replaced_and_other_notebooks_stay(install, tmp_path):
    install("report", ["knn_report.html"], "knn_report")
    install("first")
    assert install("second") == []
    assert contents(tmp_path / "out") == dict.fromkeys(RUN, "second") | {
        "knn_report.html": "report"
    }


def test_edited_files_survive_every_later_run(install, tmp_path):
    install("first")
    for edit in ("mine", "mine too"):
        (tmp_path / "out/your_data.ipynb").write_text(edit)
        (kept,) = install(f"after {edit}")
        assert kept.read_text() == edit
    assert (tmp_path / "out/kept/your_data.ipynb").read_text() == "mine"


def test_an_earlier_runs_predictions_cannot_pass_for_this_ones(install, tmp_path):
    install("first")
    install("second", RUN[:2])
    expected = dict.fromkeys(RUN[:2], "second") | {"kept/predictions.csv": "first"}
    assert contents(tmp_path / "out") == expected


@pytest.mark.parametrize("failing", range(8))
def test_a_file_that_cannot_be_moved_leaves_the_earlier_run_whole(
    install, tmp_path, monkeypatch, failing
):
    install("first")
    fail_one_move(monkeypatch, failing, PermissionError)
    with pytest.raises(OSError, match="open in another program"):
        install("second")
    assert contents(tmp_path / "out") == dict.fromkeys(RUN, "first")


def test_runs_at_the_same_time_take_turns(tmp_path, monkeypatch):
    """The second starts between the first's look at the folder and its moves."""
    out, move_all = tmp_path / "out", results._move_all
    out.mkdir()
    (out / "predictions.csv").write_text("mine")
    met = threading.Event()

    def run(text):
        with staging(out) as stage:
            (stage / "predictions.csv").write_text(text)
            with Results(out) as folder:
                folder.install(stage, {"predictions.csv": "model"})

    def acquiring(lock, *arguments, **options):
        if threading.current_thread() is second:
            try:
                return acquire(lock, blocking=False)
            except Timeout:
                met.set()
        return acquire(lock, *arguments, **options)

    def interrupted(moves):
        monkeypatch.setattr(results, "_move_all", move_all)
        second.start()
        met.wait()
        move_all(moves)

    second, acquire = threading.Thread(target=lambda: (run("second"), met.set())), FileLock.acquire
    monkeypatch.setattr(FileLock, "acquire", acquiring)
    monkeypatch.setattr(results, "_move_all", interrupted)
    run("first")
    second.join()
    assert contents(out) == {"predictions.csv": "second", "kept/predictions.csv": "mine"}


def test_a_file_whose_name_differs_in_case_is_kept_where_case_is_ignored(
    install, tmp_path, monkeypatch
):
    def on_disk(path):
        alike = (own for own in path.parent.glob("*") if own.name.lower() == path.name.lower())
        return next(alike, path)

    (tmp_path / "out").mkdir()
    (tmp_path / "out/Predictions.csv").write_text("mine")
    lexists, replace = os.path.lexists, Path.replace
    monkeypatch.setattr(os.path, "lexists", lambda path: lexists(on_disk(Path(path))))
    monkeypatch.setattr(Path, "replace", lambda old, new: replace(on_disk(old), on_disk(new)))
    install("first")
    assert contents(tmp_path / "out") == dict.fromkeys(RUN, "first") | {
        "kept/Predictions.csv": "mine"
    }


@pytest.mark.parametrize("failing", range(11))
def test_the_model_arrives_with_the_other_files_or_not_at_all(
    install, tmp_path, monkeypatch, failing
):
    install("first")
    (tmp_path / "model").write_text("first")
    (tmp_path / "new").write_text("second")
    fail_one_move(monkeypatch, failing, KeyboardInterrupt)
    with suppress(KeyboardInterrupt):
        install("second", model=(tmp_path / "new", tmp_path / "model"))
    found = {*contents(tmp_path / "out").values(), (tmp_path / "model").read_text()}
    assert found == {"second" if failing == 10 else "first"}


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX permissions")
def test_a_replaced_file_keeps_its_permissions(install, tmp_path):
    install("first")
    private = [tmp_path / "out/predictions.csv", tmp_path / "model"]
    for file in [*private, tmp_path / "new"]:
        file.touch()
    for file in private:
        file.chmod(0o600)
    install("second", model=(tmp_path / "new", tmp_path / "model"))
    assert [file.stat().st_mode & 0o777 for file in private] == [0o600, 0o600]
