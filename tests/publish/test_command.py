import ast
import os
import re
import shutil
import signal
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from tqdm import tqdm

from knn_study import cli, load_dataset, load_model
from knn_study.model.model import TableClassifier
from knn_study.publish import report

ROOT = Path(__file__).parents[2]
HOSTILE = {"setosa": "<script>alert(1)</script>", "versicolor": "$x^{$ 鳶尾", "virginica": "=1+1"}


def knn_report(*arguments, folder, **options):
    command = [sys.executable, "-m", "knn_study.cli", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, **options)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """One report, made by the wheel's own files while another "python3" kernel is registered."""
    folder = tmp_path_factory.mktemp("user")
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder / "site")
    (folder / "kernels/python3").mkdir(parents=True)
    (folder / "kernels/python3/kernel.json").write_text(
        '{"argv": ["false"], "display_name": "other"}'
    )

    X, y = load_dataset("iris")
    X = X.rename(columns={"sepal width": "<img src=x>", "petal width": "@width"})
    X.assign(**{"$<b>": y.map(HOSTILE)}).to_csv(folder / "it's $a$ {b}.csv", index=False)
    X.iloc[[0, 60, 120], ::-1].to_csv(folder / "new.csv", index=False)
    environment = os.environ | {"PYTHONPATH": str(folder / "site"), "JUPYTER_PATH": str(folder)}
    done = knn_report(
        "it's $a$ {b}.csv",
        "--target",
        "$<b>",
        "--predict",
        "new.csv",
        "--save",
        "report/flowers.knn",
        folder=folder,
        env=environment,
    )
    assert done.returncode == 0, done.stderr
    return folder, done


def test_what_is_written(finished):
    folder, done = finished
    assert done.stdout.startswith("Use ") and "your_data" in done.stderr
    assert len(list(folder.glob("report/figures/*.png"))) == 6
    assert (folder / "site/knn_study/data/iris.csv").exists()
    tensor = pd.read_csv(folder / "report/accuracy_tensor.csv")
    assert list(tensor.columns) == ["proportion", "k", "scaler", "algorithm", "repeat", "accuracy"]
    assert tensor["accuracy"].median() > 0.9


def test_a_saved_model_answers_from_the_wheel_with_no_notebook(finished):
    folder, done = finished
    assert "Predicted 3 of 3 new rows" in done.stdout and "random forest" in done.stdout
    environment = os.environ | {"PYTHONPATH": str(folder / "site"), "PYTHONVERBOSE": "1"}
    arguments = "--model", "report/flowers.knn", "--predict", "new.csv", "--out", "later"
    later = knn_report(*arguments, folder=folder, env=environment)
    assert later.returncode == 0 and "import 'pandas'" in later.stderr
    assert (
        "import 'nbclient'" not in later.stderr
        and "import 'sklearn.linear_model'" not in later.stderr
    )
    files = [(folder / out / "predictions.csv").read_bytes() for out in ("report", "later")]
    assert files[0] == files[1]


def test_files_get_the_folders_usual_permissions(finished):
    (finished[0] / "usual").write_text("")
    written = finished[0].glob("report/[!.]*.*")
    assert {file.stat().st_mode for file in written} == {(finished[0] / "usual").stat().st_mode}


def test_no_folder_is_named(finished):
    folder = finished[0]
    for name in ("your_data.html", "your_data.ipynb"):
        text = (folder / "report" / name).read_text("utf-8")
        assert folder.name not in text and "../new.csv" in text


def test_text_stays_text(finished):
    report = finished[0] / "report"
    predictions = pd.read_csv(report / "predictions.csv")
    assert predictions["predicted $<b>"].tolist() == [
        HOSTILE["setosa"],
        HOSTILE["versicolor"],
        "'=1+1",
    ]
    assert "'@width" in predictions
    page = (report / "your_data.html").read_text("utf-8")
    assert "&lt;script&gt;" in page and "<script" not in page and "<img src=x" not in page
    for cell in nbformat.read(report / "your_data.ipynb", 4).cells:
        for output in cell.get("outputs", []):
            assert output.output_type != "stream" and "text/markdown" not in output.data
            html = output.data.get("text/html", "mathjax_ignore")
            assert "mathjax_ignore" in html and "<script" not in html


def test_a_failed_run_leaves_the_previous_report_whole(finished):
    def contents():
        return {path: path.is_file() and path.read_bytes() for path in folder.glob("report/**/*")}

    folder = finished[0]
    before = contents()
    # This fails in the notebook's last cell, after its figures and tensor have been written.
    table = pd.read_csv(folder / "new.csv")
    table.assign(**{"@width": 1e200}).to_csv(folder / "huge.csv", index=False)
    done = knn_report(
        "it's $a$ {b}.csv", "--predict", "huge.csv", "--accept", "@width", folder=folder
    )
    assert done.returncode == 2 and "too large" in done.stderr and "Traceback" not in done.stderr
    assert contents() == before


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nothing.csv"], "no file 'nothing.csv'"),
        (["iris.csv", "--target", "specis"], "'petal width', 'species'"),
        (["iris.csv", "--column", "sepal width=prose"], "cannot be 'prose'"),
        (["--target", "species"], "needs a TABLE"),
        (
            ["--model", "iris.csv", "--predict", "iris.csv"],
            "iris.csv is damaged, or is not a model",
        ),
        (["iris.csv", "--model", "m"], "--model takes no TABLE"),
        (["iris.csv", "--save", "iris.csv"], "is no saved model"),
        (["iris.csv", "--time", "when"], "no column 'when'"),
        (["iris.csv", "--predict", "predictions.csv", "--out", "."], "would be overwritten"),
        (["iris.csv", "--out", ROOT / "notebooks"], "holds the notebooks themselves"),
        (["iris.csv", "--predict", ROOT / "data/wine.csv"], "wine.csv: in the new rows"),
    ],
)
def test_a_mistake_gives_one_line(tmp_path, arguments, cause):
    for name in ("iris.csv", "predictions.csv"):
        shutil.copy(ROOT / "data/iris.csv", tmp_path / name)
    done = knn_report(*arguments, folder=tmp_path)
    assert done.returncode == 2
    assert cause in done.stderr and done.stderr.count("\n") == 1


def test_a_numeric_target_with_groups(tmp_path):
    X, _ = load_dataset("wine")
    X.assign(
        site=X.index // 4,
        proline=X["proline"] * 1e4,
        big=X["proline"].sample(frac=1, random_state=0).to_numpy() * 1e4,
    ).to_csv(tmp_path / "wine.csv", index=False)
    done = knn_report("wine.csv", "--target", "proline", "--groups", "site", folder=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "mean absolute error" in done.stdout
    assert "mae" in pd.read_csv(tmp_path / "report/accuracy_tensor.csv")
    page = (tmp_path / "report/your_data.html").read_text("utf-8")
    assert "13 usable columns" in page and "Lower is better" in page
    assert "<title>Predicting proline from wine.csv</title>" in page
    assert "2,780,000 to 16,800,000" in page and not re.search(r"\de\+0\d[ <]", page)
    assert "winequality" not in page


def test_all_runs_the_three_notebooks(tmp_path, monkeypatch):
    monkeypatch.setattr(report, "execute", lambda *arguments: None)
    monkeypatch.setattr(cli, "_SIGNALS", [])
    monkeypatch.setattr(sys, "argv", ["knn-report", "--all", "--out", str(tmp_path)])
    cli.main()
    pages = sorted(page.stem for page in tmp_path.glob("*.html"))
    assert pages == ["knn_report", "knn_variants", "your_data"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize(
    ("name", "once_there_is"),
    [("SIGINT", "*.png"), ("SIGINT", ".unfinished-*"), ("SIGTERM", "*.png"), ("SIGHUP", "*.png")],
)
def test_a_signal_gives_one_line_and_leaves_nothing(tmp_path, name, once_there_is):
    command, number = [sys.executable, "-m", "knn_study.cli"], getattr(signal, name)
    with subprocess.Popen(
        command,
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    ) as run:
        while not list(tmp_path.rglob(once_there_is)) and run.poll() is None:
            time.sleep(0.05)
        run.send_signal(number)
        errors = run.communicate(timeout=60)[1]
    assert run.returncode == 128 + number and errors.endswith("knn-report: stopped\n")
    assert "Traceback" not in errors and not list(tmp_path.glob("report/*"))


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
def test_a_full_disk_gives_one_line_and_leaves_nothing(tmp_path):
    import resource

    def fill_up():
        resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))

    done = knn_report(ROOT / "data/iris.csv", folder=tmp_path, preexec_fn=fill_up)
    assert done.returncode == 2 and "File too large" in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stderr and not list(tmp_path.glob("report/*"))


def test_progress_inside_a_cell_reaches_the_bar_and_not_the_notebook(tmp_path, spy):
    source = "from tqdm import trange\nfor _ in trange(3, mininterval=0): pass"
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source)])
    told = spy(tqdm, "set_postfix_str")
    assert not report.execute(notebook, tmp_path).cells[0].outputs
    assert "split 3/3" in [text for _, text in told]


def test_a_widgets_random_id_is_not_kept(tmp_path):
    cell = nbformat.v4.new_code_cell("import ipywidgets; ipywidgets.IntSlider(3)")
    (output,) = report.execute(nbformat.v4.new_notebook(cells=[cell]), tmp_path).cells[0].outputs
    assert output.data == {"text/plain": "IntSlider(value=3)"}


@pytest.fixture
def run_saving(tmp_path, monkeypatch):
    """Run the command with a notebook that only saves, and then does as it is told."""

    def run(destination, afterwards=lambda: None):
        def execute(notebook, *arguments):
            settings = next(cell for cell in notebook.cells if "SAVE = " in cell.source)
            model = ast.literal_eval(re.search(r"SAVE = ('.*')", settings.source)[1])
            TableClassifier().fit(*load_dataset("iris")).save(model)
            afterwards()

        monkeypatch.setattr(report, "execute", execute)
        files = {"TABLE": ROOT / "data/iris.csv", "SAVE": tmp_path / destination}
        report.make_report(["your_data"], tmp_path / "report", files)

    return run


def test_a_run_that_is_stopped_after_its_last_cell_leaves_the_earlier_model(run_saving, tmp_path):
    def stop():
        raise KeyboardInterrupt

    earlier = shutil.copy(ROOT / "tests/model/saved/sold_v1.knn", tmp_path / "model.knn")
    before = earlier.read_bytes()
    with pytest.raises(KeyboardInterrupt):
        run_saving("model.knn", stop)
    assert [file.read_bytes() for file in tmp_path.rglob("*.*")] == [before]
    run_saving("model.knn")
    assert len(load_model(earlier).classes_) == 3


@pytest.mark.parametrize("name", ["report", "report/your_data.html", "report/figures"])
def test_a_model_cannot_take_a_name_of_the_reports(run_saving, name):
    with pytest.raises(ValueError, match="choose another --save"):
        run_saving(name)
