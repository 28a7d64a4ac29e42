"""Make a report apart, and put it in place only when everything has succeeded."""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import nbformat
from nbformat import NotebookNode

from knn_study.datasets import bundled
from knn_study.publish.kernel import execute
from knn_study.publish.page import PAGES, to_html
from knn_study.results import (
    KEPT,
    LOCK,
    RECORD,
    Results,
    check_destination,
    is_among,
    protect,
    staging,
)

_SETTING = r"^(?P<name>[A-Z_]+) = .*?(?P<comment>  # .*)?$"
_OWN_NAMES = ("figures", KEPT, LOCK, RECORD)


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
    if "SAVE" in inputs:
        _check_apart(inputs["SAVE"], out)
    pages = [page for page in PAGES if page in names or (out / f"{page}.html").exists()]
    notebooks = []
    writers: dict[str, str] = {}
    to_run = {name: path.resolve() for name, path in inputs.items()}
    with ExitStack() as stages:
        stage, model = stages.enter_context(staging(out)), None
        if saved := to_run.get("SAVE"):
            # Staged beside its destination, since a move cannot cross to another disk.
            own_stage = stages.enter_context(staging(saved.parent, private=saved.exists()))
            to_run["SAVE"] = own_stage / saved.name
            model = to_run["SAVE"], saved
        paths = {name: str(path) for name, path in to_run.items()}
        for name in names:
            notebook = nbformat.read(bundled("notebooks") / f"{name}.ipynb", as_version=4)
            execute(with_settings(notebook, {**parameters, **paths}), stage, name)
            with_settings(notebook, {name: _shown(path, out) for name, path in inputs.items()})
            nbformat.write(notebook, stage / f"{name}.ipynb")
            (stage / f"{name}.html").write_text(to_html(notebook, name, pages), encoding="utf-8")
            notebooks.append(notebook)
            for file in sorted(stage.rglob("*.*")):
                writers.setdefault(file.relative_to(stage).as_posix(), name)
        writers = {file: name for file, name in writers.items() if file not in (RECORD, LOCK)}
        written = [out / file for file in writers]
        protect(inputs.values(), written)
        with Results(out) as results:
            if saved:
                check_destination(saved)  # again, as the run has taken a while
            return Report(notebooks, written, results.install(stage, writers, model))


def _check_apart(model: Path, out: Path) -> None:
    """A model may go into the report's folder, but not under a name that the report uses."""
    model, out = model.resolve(), out.resolve()
    is_ours = (
        model.suffix.lower() in (".csv", ".html", ".ipynb", ".png") or model.name in _OWN_NAMES
    )
    if out.is_relative_to(model) or (model.is_relative_to(out) and is_ours):
        raise ValueError(f"the report may need the name {model.name}; choose another --save")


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
