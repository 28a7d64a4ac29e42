"""Make a report apart, and put it in place only when everything has succeeded."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import nbformat
from nbformat import NotebookNode

from knn_study.datasets import bundled
from knn_study.publish.kernel import execute
from knn_study.publish.page import PAGES, to_html
from knn_study.results import RECORD, Results, is_among, protect, staging

_SETTING = r"^(?P<name>[A-Z_]+) = .*?(?P<comment>  # .*)?$"


class Report(NamedTuple):
    notebooks: list[NotebookNode]
    written: list[Path]
    kept: list[Path]  # where files that were in the way have gone


def make_report(names: Sequence[str], out: Path, parameters: Mapping[str, Any]) -> Report:
    """The parameters that are Paths are the user's files."""
    inputs = {name: path for name, path in parameters.items() if isinstance(path, Path)}
    if is_among(out, [bundled("notebooks")]):
        raise ValueError(f"{out} holds the notebooks themselves; choose another --out")
    if inputs:
        protect(inputs.values(), [out / "accuracy_tensor.csv", out / "predictions.csv"])
    pages = [page for page in PAGES if page in names or (out / f"{page}.html").exists()]
    notebooks = []
    writers: dict[str, str] = {}
    with staging(out) as stage:
        for name in names:
            notebook = nbformat.read(bundled("notebooks") / f"{name}.ipynb", as_version=4)
            to_run = {name: str(path.resolve()) for name, path in inputs.items()}
            execute(with_settings(notebook, {**parameters, **to_run}), stage, name)
            with_settings(notebook, {name: _shown(path, out) for name, path in inputs.items()})
            nbformat.write(notebook, stage / f"{name}.ipynb")
            (stage / f"{name}.html").write_text(to_html(notebook, name, pages), encoding="utf-8")
            notebooks.append(notebook)
            for file in sorted(stage.rglob("*.*")):
                writers.setdefault(file.relative_to(stage).as_posix(), name)
        writers.pop(RECORD, None)
        written = [out / file for file in writers]
        protect(inputs.values(), written)
        return Report(notebooks, written, Results(out).install(stage, writers))


def _shown(path: Path, out: Path) -> str:
    """The way from the report to a file, if that names no folder. Otherwise the file's name."""
    if out.resolve().is_relative_to(path.resolve().parent):
        return Path(os.path.relpath(path.resolve(), out.resolve())).as_posix()
    return path.name


def with_settings(notebook: NotebookNode, settings: Mapping[str, Any]) -> NotebookNode:
    """Rewrite the settings cell."""

    def assign(line: re.Match[str]) -> str:
        if line["name"] not in settings:
            return line[0]
        # A comment mark inside a value would be taken for a comment by the next rewrite.
        value = repr(settings[line["name"]]).replace("  # ", "  \\x23 ")
        return f"{line['name']} = {value}{line['comment'] or ''}"

    for cell in notebook.cells:
        if "parameters" in cell.metadata.get("tags", []):
            cell.source = re.sub(_SETTING, assign, cell.source, flags=re.M)
    return notebook
