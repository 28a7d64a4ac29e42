"""The notebooks as a curious reader changes them."""

import re
from pathlib import Path

import nbformat
import pytest
from nbclient.exceptions import CellExecutionError

from knn_study import load_dataset
from knn_study.notebook.output import UNSUPPORTED
from knn_study.publish.kernel import execute

ROOT = Path(__file__).parents[2]
DATA = 'for name in ["iris", "wine", "winequality"]}'


def changed(name, changes):
    notebook = nbformat.read(ROOT / "notebooks" / f"{name}.ipynb", 4)
    for old, new in changes.items():
        (cell,) = (c for c in notebook.cells if c.cell_type == "code" and old in c.source)
        cell.source = cell.source.replace(old, new)
    return notebook


def shown(cells):
    outputs = [output for cell in cells for output in cell.get("outputs", [])]
    assert not [output for output in outputs if output.get("name") == "stderr"]
    kinds = ("text/markdown", "text/html", "text/plain")
    return "\n".join(output.get("data", {}).get(kind, "") for output in outputs for kind in kinds)


def section(notebook, heading):
    starts = [i for i, cell in enumerate(notebook.cells) if re.search("^## ", cell.source, re.M)]
    start = next(i for i in starts if f"## {heading}" in notebook.cells[i].source)
    return shown(notebook.cells[start : next((i for i in starts if i > start), None)])


def test_the_report_under_other_settings(tmp_path):
    changes = {
        "KS = [1, 3, 5, 7]": "KS = [1, 9, 25]",
        "REPEATS = 30": "REPEATS = 5",
        "example_k = 5": "example_k = 15",
        "[0.3, 0.0]": "[-1.0, 1.0]",
        "ks=[50]": "ks=[1]",
    }
    text = shown(execute(changed("knn_report", changes), tmp_path).cells)
    assert "weighted kNN, k = 1<" in text and "At k = 1, kNN's lead" in text
    assert f"{UNSUPPORTED}**</mark> “Weighting changes its answer.”" in text
    assert "cannot fill 7 places" not in text and "The dark corner" in text


def test_a_narrow_report_with_a_fourth_data_set(tmp_path):
    fourth = """
tumours, kinds = load_breast_cancer(return_X_y=True, as_frame=True)
data["tumours"] = tumours.assign(ward=["a", "b", None] * 189 + ["a", "b"]), kinds"""
    changes = {
        DATA: DATA + fourth,
        "REPEATS = 30": "REPEATS = 2",
        "[0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]": "[0.5]",
        "KS = [1, 3, 5, 7]": "KS = [4, 300]",
        'SCALERS = ["none", "normalize", "standardize"]': 'SCALERS = ["normalize"]',
        'ALGORITHMS = ["classical", "weighted"]': 'ALGORITHMS = ["inverse"]',
    }
    report = execute(changed("knn_report", changes), tmp_path)
    general = ["The data", "The accuracy tensor", "Baselines", "Sanity", "Which k", "Which scaler"]
    for heading in [*general, "How much do ties", "Summary", "Appendix"]:
        assert "tumours" in section(report, heading), heading
    assert (tmp_path / "figures/heatmap_tumours.png").exists()
    assert section(report, "Heatmaps").count(UNSUPPORTED) >= 3


def test_a_new_seed_reaches_every_later_cell_of_the_variants(tmp_path):
    quick = {"REPEATS = 30": "REPEATS = 2", "K = 7 ": "K = 30 ", "[0.3, 0.0]": "[1.5, 1.0]"}
    fresh = changed("knn_variants", {**quick, "SEED = 0": "SEED = 7"})
    late = changed("knn_variants", quick)
    after = next(i for i, cell in enumerate(late.cells) if "## Decision" in cell.source)
    late.cells.insert(after, nbformat.v4.new_code_cell("SEED = 7"))
    assert shown(execute(late, tmp_path).cells) == shown(execute(fresh, tmp_path).cells)


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("knn_report", "REPEATS = 30", "REPEATS = 1", "REPEATS.* 2 or more"),
        ("knn_report", "KS = [1, 3, 5, 7]", "KS = [500]", "the smallest k is 500"),
        ("knn_variants", "K = 7 ", "K = 500 ", "K is 500"),
        ("your_data", "MEASURE = None", "MEASURE = 'f1'", "no measure 'f1'"),
    ],
)
def test_an_impossible_setting_stops_its_own_cell(tmp_path, name, old, new, cause):
    with pytest.raises(CellExecutionError, match=cause) as stop:
        execute(changed(name, {old: new}), tmp_path)
    assert new in str(stop.value)


def test_a_new_table_is_followed_and_its_predictions_are_within_reach(tmp_path):
    folder = tmp_path / "notebooks"
    folder.mkdir()
    X, y = load_dataset("iris")
    X.assign(species=y).to_csv(folder / "flowers.csv", index=False)
    X[:7].to_csv(folder / "new.csv", index=False)

    def is_asked(cell):
        return re.search("about_table|columns_table|sections.predictions", cell.source)

    notebook = changed("your_data", {})
    imports, settings, best, *rest = (c for c in notebook.cells if c.cell_type == "code")
    source = re.sub("^TABLE = .*", "TABLE = 'flowers.csv'", settings.source, flags=re.M)
    again = nbformat.v4.new_code_cell(source.replace("NEW_TABLE = None", "NEW_TABLE = 'new.csv'"))
    notebook.cells = [imports, settings, best, again, *filter(is_asked, rest)]
    text = shown(execute(notebook, folder).cells[3:])
    assert "Predicting species from flowers.csv" in text and "flowers.csv has 150 rows" in text
    assert "winequality" not in text and "acidity" not in text
    assert '(7) are in <a href="predictions.csv">' in text and (folder / "predictions.csv").exists()
