"""How the notebooks show and save results. Text from a user's table always stays text."""

import inspect
import io
from collections.abc import Callable
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd
from IPython.display import HTML, Image, Markdown
from matplotlib.figure import Figure

from knn_study.tables.cells import is_number

NO_MATH = '<div class="tex2jax_ignore mathjax_ignore">{}</div>'


def output_folder() -> Path:
    """Where results go: the project's top level, or beside a notebook that lives elsewhere."""
    here = Path.cwd()
    return here.parent if here.name == "notebooks" else here


def png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=100, metadata={"Software": None})
    return buffer.getvalue()


def show(figure: Figure, name: str) -> Image:
    """Write figures/NAME.png, and display it."""
    path, picture = output_folder() / "figures" / f"{name}.png", png(figure)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(picture)
    return Image(picture, alt=escape(figure.get_suptitle()))


def say(*paragraphs: str) -> Markdown:
    """Our own sentences, built from results. Use `plain` for any that quote a user's table."""
    return Markdown("\n\n".join(" ".join(text.split()) for text in paragraphs))


def plain(*paragraphs: str) -> HTML:
    return HTML(NO_MATH.format("".join(f"<p>{escape(text)}</p>" for text in paragraphs)))


def source(*functions: Callable[..., Any]) -> Markdown:
    """The code that really runs, never a pasted copy."""
    return Markdown("```python\n" + "\n\n".join(map(inspect.getsource, functions)) + "```")


def table(frame: Any, spec: str = ".1%", folded_under: str = "") -> HTML:
    """Every row and column, so that nbval sees any change. Missing values are blank."""
    frame = pd.DataFrame(frame)
    with pd.option_context("display.max_colwidth", None):
        html = frame.to_html(float_format=lambda x: format(x, spec), na_rep="", border=0)
    if folded_under:
        html = f"<details><summary>{escape(folded_under)}</summary>{html}</details>"
    return HTML(NO_MATH.format(html))


def save_csv(frame: pd.DataFrame, name: str) -> None:
    """Write NAME for spreadsheets, with an apostrophe before any text that they would run."""

    def inert(cell: Any) -> Any:
        runs = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{cell}" if runs and not is_number(cell.strip()) else cell

    safe = frame.convert_dtypes().astype(object).map(inert).rename(columns=inert)
    safe.to_csv(output_folder() / name, index=False, encoding="utf-8")
