"""The output folder holds one whole run, and nothing of the user's is replaced."""

from pathlib import Path

import pytest

from knn_study.results import RECORD, Results

RUN = ["your_data.html", "your_data.ipynb", "figures/a.png", "predictions.csv"]


@pytest.fixture
def install(tmp_path):
    def write(text, names=RUN, notebook="your_data"):
        stage = tmp_path / f"stage {text}"
        for name in names:
            (stage / name).parent.mkdir(parents=True, exist_ok=True)
            (stage / name).write_text(text)
        (tmp_path / "out").mkdir(exist_ok=True)
        return Results(tmp_path / "out").install(stage, dict.fromkeys(names, notebook))

    return write


def contents(folder):
    files = (file for file in folder.rglob("*") if file.is_file() and file.name != RECORD)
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
    moves, replace = iter(range(99)), Path.replace

    def locked(source, destination):
        if next(moves) == failing:
            raise PermissionError
        return replace(source, destination)

    monkeypatch.setattr(Path, "replace", locked)
    with pytest.raises(OSError, match="open in another program"):
        install("second")
    assert contents(tmp_path / "out") == dict.fromkeys(RUN, "first")
