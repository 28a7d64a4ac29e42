"""Execute notebooks, and replace an earlier report only when everything has succeeded."""

import asyncio
import os
import re
import signal
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL
from typing import Any

import nbformat
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpecManager
from nbclient import NotebookClient
from nbformat import NotebookNode
from tqdm import tqdm

from knn_study.datasets import bundled
from knn_study.publish.page import PAGES, to_html

_SETTING = r"^(?P<name>[A-Z_]+) = .*?(?P<comment>  # .*)?$"


def make_report(
    names: Sequence[str], out: Path, parameters: Mapping[str, Any], inputs: Sequence[Path] = ()
) -> tuple[list[NotebookNode], list[Path]]:
    """Return the executed notebooks, and the files that were written to `out`."""
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=out) as folder:
        stage = Path(folder)
        pages = [page for page in PAGES if page in names or (out / f"{page}.html").exists()]
        notebooks = []
        for name in names:
            notebook = nbformat.read(bundled("notebooks") / f"{name}.ipynb", as_version=4)
            set_parameters(notebook, parameters)
            execute(notebook, stage, name)
            nbformat.write(notebook, stage / f"{name}.ipynb")
            (stage / f"{name}.html").write_text(to_html(notebook, name, pages), encoding="utf-8")
            notebooks.append(notebook)
        moves = {file: out / file.relative_to(stage) for file in sorted(stage.rglob("*.*"))}
        protect(inputs, list(moves.values()))
        for destination in moves.values():
            destination.parent.mkdir(exist_ok=True)
        for file, destination in moves.items():
            file.replace(destination)
    return notebooks, list(moves.values())


def protect(inputs: Sequence[Path], destinations: Sequence[Path]) -> None:
    for destination in filter(Path.exists, destinations):
        if destination.is_dir() or any(map(destination.samefile, inputs)):
            what = "a folder" if destination.is_dir() else "an input"
            raise ValueError(
                f"{destination} is {what} and would be overwritten; choose another --out"
            )


def set_parameters(notebook: NotebookNode, parameters: Mapping[str, Any]) -> None:
    """Rewrite the settings cell, so that it shows the values that ran."""

    def assign(line: re.Match[str]) -> str:
        if line["name"] not in parameters:
            return line[0]
        return f"{line['name']} = {parameters[line['name']]!r}{line['comment'] or ''}"

    for cell in notebook.cells:
        if "parameters" in cell.metadata.get("tags", []):
            cell.source = re.sub(_SETTING, assign, cell.source, flags=re.M)


def execute(notebook: NotebookNode, folder: Path, name: str = "") -> NotebookNode:
    # With no kernel folders to search, "python3" can only mean this very Python.
    kernel = AsyncKernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    cells = sum(cell.cell_type == "code" for cell in notebook.cells)
    interruptions: list[asyncio.Future[Any]] = []

    def stop() -> None:
        interruptions.append(asyncio.ensure_future(kernel.signal_kernel(signal.SIGKILL)))

    def take_over_ctrl_c(**_: Any) -> None:
        # nbclient's own handler makes Ctrl-C look like a crash. Windows has no such handlers.
        with suppress(NotImplementedError, RuntimeError):
            asyncio.get_running_loop().add_signal_handler(signal.SIGINT, stop)

    with tqdm(total=cells, desc=name, unit="cell", leave=False) as bar:
        client = NotebookClient(
            notebook,
            kernel,
            record_timing=False,
            store_widget_state=False,
            on_notebook_start=take_over_ctrl_c,
            on_cell_executed=lambda **_: bar.update(),
        )
        environment = os.environ | {"TQDM_DISABLE": "1"}
        try:
            return client.execute(cwd=str(folder), env=environment, stderr=DEVNULL, cleanup_kc=True)
        finally:
            if interruptions:
                raise KeyboardInterrupt
