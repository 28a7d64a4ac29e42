"""Execute a notebook, with a progress bar, and end its kernel whatever happens."""

import os
import re
import signal
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL
from typing import Any

from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpecManager
from nbclient import NotebookClient
from nbformat import NotebookNode
from tqdm import tqdm

from knn_study.notebook.output import WIDGET_VIEW


class _Client(NotebookClient):
    bar: tqdm

    def output(self, outs: Any, msg: Any, display_id: Any, cell_index: int) -> Any:
        """Progress inside a cell goes to our bar. Warnings name folders, so no stderr is kept."""
        # A widget ends with its kernel, and its random id would change the file at every run.
        msg["content"].get("data", {}).pop(WIDGET_VIEW, None)
        if msg["msg_type"] != "stream" or msg["content"]["name"] != "stderr":
            return super().output(outs, msg, display_id, cell_index)
        for done in re.findall(r"\| (\d+/\d+) \[", msg["content"]["text"])[-1:]:
            self.bar.set_postfix_str(f"split {done}", refresh=False)
        return None


def execute(notebook: NotebookNode, folder: Path, name: str = "") -> NotebookNode:
    # With no kernel folders to search, "python3" can only mean this very Python.
    kernel = AsyncKernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    client = _Client(notebook, kernel, record_timing=False, store_widget_state=False)
    cells = sum(cell.cell_type == "code" for cell in notebook.cells)
    options = {"cwd": str(folder), "env": dict(os.environ), "stderr": DEVNULL, "cleanup_kc": True}
    # In a thread of its own, nbclient leaves the signals to us.
    with (
        tqdm(total=cells, desc=name, unit="cell", leave=False, miniters=0) as bar,
        ThreadPoolExecutor(1) as pool,
    ):

        def next_cell(**_: Any) -> None:
            bar.set_postfix_str("", refresh=False)
            bar.update()

        client.bar = bar
        client.on_cell_executed = next_cell
        run = pool.submit(client.execute, **options)
        try:
            while not wait([run], timeout=1).done:
                bar.update(0)
        finally:
            while not run.done():  # we were stopped, perhaps before the kernel had started
                if pid := getattr(kernel.provisioner, "pid", None):
                    with suppress(OSError):
                        os.kill(pid, getattr(signal, "SIGKILL", signal.SIGTERM))
                wait([run], timeout=0.1)
        return run.result()
