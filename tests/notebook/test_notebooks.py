"""nbval reruns the notebooks. These tests close the gaps through which a change could slip."""

import ast
import re
import subprocess
import symtable
import sys
from collections import Counter
from pathlib import Path

import nbformat
import pytest

from knn_study.notebook.output import UNSUPPORTED

ROOT = Path(__file__).parents[2]
EACH = pytest.mark.parametrize("name", ["knn_report", "knn_variants", "your_data"])


def notebook(name):
    return nbformat.read(ROOT / "notebooks" / f"{name}.ipynb", 4)


def code_cells(name):
    return [cell for cell in notebook(name).cells if cell.cell_type == "code"]


@EACH
def test_every_cell_has_run_and_every_claim_holds(name):
    for count, cell in enumerate(code_cells(name), 1):
        assert cell.execution_count == count
        statements = list(ast.walk(ast.parse(cell.source)))
        assert not any(isinstance(statement, ast.Assert) for statement in statements)
        assert UNSUPPORTED not in str(cell.outputs)
        assert "NBVAL" not in cell.source and "nbval" not in str(cell.metadata)
        assert all(
            out.output_type != "error" and out.get("name") != "stderr" for out in cell.outputs
        )
    assert (ROOT / "notebooks" / f"{name}.ipynb").stat().st_size < 3_000_000


@EACH
def test_rerunning_a_cell_cannot_change_what_another_cell_defined(name):
    scopes = [symtable.symtable(cell.source, name, "exec") for cell in code_cells(name)]
    defined = Counter(
        s.get_name()
        for scope in scopes
        for s in scope.get_symbols()
        if s.is_assigned() or s.is_imported()
    )
    assert {name for name, count in defined.items() if count > 1} <= {"figure", "title", "guess"}


@pytest.mark.parametrize("change", ["nothing", "an accuracy", "a claim"])
def test_nbval_fails_when_an_output_changes(tmp_path, change):
    cells = code_cells("knn_report")
    tensors = next(cell for cell in cells if cell.source.startswith("tensors ="))
    reading = next(cell for cell in cells if "readings.lines" in cell.source)
    if change == "an accuracy":  # in the first of the appendix's three tables
        data = cells[-1].outputs[0].data
        data["text/html"] = re.sub(r"<td>9(\d\.\d%)", r"<td>8\1", data["text/html"], count=1)
    if change == "a claim":
        reading.source = reading.source.replace(
            "(tensors)", "(tensors | {'wine': tensors['winequality']})"
        )
    report = notebook("knn_report")
    report.cells = [*cells[:4], tensors, reading, cells[-1]]
    nbformat.write(report, tmp_path / "short.ipynb")
    command = [sys.executable, "-m", "pytest", "--nbval", "--nbval-current-env", "short.ipynb"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert ("7 passed" if change == "nothing" else "1 failed, 6 passed") in done.stdout, done.stdout


def test_the_readme_repeats_the_checked_findings():
    findings = re.findall(r"^- .*", notebook("knn_report").cells[0].source, re.M)
    assert len(findings) == 5
    assert "\n".join(findings) in (ROOT / "README.md").read_text("utf-8")


@pytest.mark.parametrize("page", ["README.md", "docs/library.md"])
def test_the_examples_run_and_print_what_they_say(page, capsys):
    program = "\n".join(re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S))
    exec(program, {})
    promised = re.findall(r"^print\(.*  # (.*)", program, re.M)
    assert promised and capsys.readouterr().out.splitlines() == promised
