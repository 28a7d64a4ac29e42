"""How the notebooks show and save results. Text from a user's table always stays text."""

import inspect
import io
import re
from collections.abc import Callable, Collection
from html import escape
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd
from IPython.display import HTML, Image, Markdown
from matplotlib.figure import Figure

from knn_study.results import Results
from knn_study.tables.writer import write_csv

NO_MATH = '<div class="tex2jax_ignore mathjax_ignore">{}</div>'
WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"
PAGE_HTML = "page_html"  # output metadata: what a page shows in the output's place
UNSUPPORTED = "This run does not show:"


def output_folder() -> Path:
    """Where `figures/` is: the project's top level, or beside a notebook that lives elsewhere."""
    here = Path.cwd()
    return here.parent if here.name == "notebooks" else here


def png(figure: Figure, dpi: int = 100) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=dpi, metadata={"Software": None})
    return buffer.getvalue()


def show(figure: Figure, name: str) -> Image:
    """Write figures/NAME.png, and display it."""
    path = output_folder() / "figures" / f"{re.sub(r'[^-A-Za-z0-9_]', '_', name)}.png"
    picture = png(figure)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(picture)
    return Image(picture, metadata={"alt": escape(figure.get_suptitle())})


def say(*paragraphs: str) -> Markdown:
    """Our own sentences, built from results. Use `plain` for any that quote a user's table."""
    return Markdown("\n\n".join(" ".join(text.split()) for text in paragraphs))


def claim(holds: Any, sentence: str) -> str:
    """The sentence, marked if the results do not bear it out. nbval then sees a changed output."""
    return sentence if holds else f"<mark>**⚠ {UNSUPPORTED}**</mark> “{sentence}”"


def with_link(text: str, name: str) -> HTML:
    """A sentence that ends in the name of a file beside the notebook."""
    link = f'<a href="{quote(name)}">{escape(name)}</a>'
    return HTML(NO_MATH.format(f"<p>{escape(text)} {link}.</p>"))


def plain(*paragraphs: str) -> HTML:
    return HTML(NO_MATH.format("".join(f"<p>{escape(text)}</p>" for text in paragraphs)))


class Sentences(list[str]):
    """Lines that the command prints too."""

    def __repr__(self) -> str:
        return "\n".join(self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))

    def _repr_html_(self) -> str:
        return str(plain(*self).data)


def source(*functions: Callable[..., Any]) -> Markdown:
    """The code that really runs, never a pasted copy."""
    return Markdown("```python\n" + "\n\n".join(map(inspect.getsource, functions)) + "```")


def table(frame: Any, spec: str = ".1%", folded_under: str = "") -> HTML:
    """Every row and column, so that nbval sees any change. Missing values are blank."""
    frame = pd.DataFrame(frame)
    if frame.index.nlevels > 1:  # one column of row names can stay in view as the rest scrolls
        frame.index = [", ".join(map(str, names)) for names in frame.index]
    with pd.option_context("display.max_colwidth", None):
        html = frame.to_html(float_format=lambda x: format(x, spec), na_rep="", border=0)
    html = f'<div class="scroll" tabindex="0">{html}</div>'
    if folded_under:
        html = f"<details><summary>{escape(folded_under)}</summary>{html}</details>"
    return HTML(NO_MATH.format(html))


def save_csv(frame: pd.DataFrame, name: str, inputs: Collection[Path] = ()) -> str:
    """Write beside the notebook, and return the name: a numbered one if `name` is the user's."""
    with Results(Path()) as results:
        name = results.free_name(name, inputs)
        write_csv(frame, Path(name))
        results.note({name: "your_data"})
    return name
