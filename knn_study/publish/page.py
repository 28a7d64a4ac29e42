"""An executed notebook as one HTML file that needs no network and runs no script."""

import html
import re
from collections.abc import Collection, Iterator
from importlib.resources import files
from itertools import groupby
from typing import Any

from jinja2 import Template
from latex2mathml.converter import convert
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath
from nbformat import NotebookNode
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name

from knn_study.notebook.output import PAGE_HTML

PAGES = {"knn_report": "The study", "knn_variants": "The rest of kNN", "your_data": "Your table"}


class _Renderer(IPythonRenderer):
    def __init__(self, pages: Collection[str]) -> None:
        super().__init__(escape=False)
        self.pages = pages
        self.sections: dict[str, str] = {}  # headings by their ids

    def inline_math(self, body: str) -> str:
        return convert(body)

    def block_math(self, body: str) -> str:
        return f'<div class="formula">{convert(body, display="block")}</div>'

    def heading(self, text: str, level: int, **attributes: Any) -> str:
        if level == 1:
            return f"<h1>{text}</h1>"
        name = re.sub(r"\W+", "-", text).strip("-")
        if level == 2:
            self.sections[name] = text
        return f'<h{level} id="{name}"><a href="#{name}">{text}</a></h{level}>'

    def link(self, text: str, url: str, title: str | None = None) -> str:
        """A link to a notebook leads to its page, or nowhere if it has none."""
        if url.startswith(("#", "https://")):
            return super().link(text, url, title)
        name = url.removesuffix(".ipynb")
        return super().link(text, f"{name}.html", title) if name in self.pages else text


def to_html(notebook: NotebookNode, name: str, pages: Collection[str]) -> str:
    """`pages` names the notebooks whose pages will lie beside this one."""
    renderer = _Renderer(pages)
    body = "\n".join(_blocks(notebook, MarkdownWithMath(renderer)))
    title = re.search("<h1>(.*?)</h1>", body)
    opening, mark, rest = body.partition("<h2 ")
    template = Template(files(__package__).joinpath("page.html.j2").read_text("utf-8"))
    return template.render(
        title=title[1] if title else name,
        name=name,
        pages={page: label for page, label in PAGES.items() if page in pages},
        opening=opening,
        sections=renderer.sections,
        rest=mark + rest,
        code_colours=HtmlFormatter().get_style_defs(".highlight"),
    )


def _blocks(notebook: NotebookNode, markdown: MarkdownWithMath) -> Iterator[str]:
    """Each run of folded cells shows its outputs, and under them one fold with its code."""
    cells = [cell for cell in notebook.cells if "not-on-page" not in cell.metadata.get("tags", [])]
    for folded, run in groupby(cells, _is_folded):
        hidden = []
        shown = False
        for cell in run:
            if cell.cell_type == "markdown":
                yield markdown.render(cell.source)
                continue
            if not folded:
                yield _code(cell.source)
            elif "output-only" not in cell.metadata.get("tags", []):
                hidden.append(_code(cell.source))
            shown = shown or bool(cell.outputs)
            yield from (_output(output, markdown) for output in cell.outputs)
        if hidden:
            label = "The code for the above" if shown else "Setup code"
            yield f'<details class="code"><summary>{label}</summary>{"".join(hidden)}</details>'


def _is_folded(cell: NotebookNode) -> bool:
    hidden = cell.metadata.get("jupyter", {}).get("source_hidden", False)
    return hidden or "parameters" in cell.metadata.get("tags", [])


def _code(source: str) -> str:
    return highlight(source, get_lexer_by_name("python"), HtmlFormatter())


def _output(output: NotebookNode, markdown: MarkdownWithMath) -> str:
    data, metadata = output.get("data", {}), output.get("metadata", {})
    if PAGE_HTML in metadata:
        return metadata[PAGE_HTML]
    if "image/png" in data:
        about = metadata.get("image/png", {}).get("alt", "")
        picture = f'<img alt="{about}" src="data:image/png;base64,{data["image/png"]}">'
        zoom = '<input type="checkbox" aria-label="Enlarge the figure">'
        return f'<figure><label>{zoom}<span class="picture">{picture}</span></label></figure>'
    if "text/html" in data:
        return data["text/html"]
    if "text/markdown" in data:
        return markdown.render(data["text/markdown"])
    return f"<pre>{html.escape(data.get('text/plain') or output.get('text', ''))}</pre>"
