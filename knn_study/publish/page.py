"""An executed notebook as one HTML file that needs no network, not even for its formulas."""

from importlib.resources import files
from typing import Any

from latex2mathml.converter import convert
from nbconvert import HTMLExporter
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath
from nbformat import NotebookNode
from pygments.formatters import HtmlFormatter


class _MathML(IPythonRenderer):
    def inline_math(self, body: str) -> str:
        return convert(body)

    def block_math(self, body: str) -> str:
        return convert(body, display="block")


class _Exporter(HTMLExporter):
    def markdown2html(self, source: str) -> Any:
        return MarkdownWithMath(_MathML(escape=False, exclude_anchor_links=True)).render(source)


def to_html(notebook: NotebookNode) -> str:
    exporter = _Exporter(
        template_name="classic",
        raw_template=files("knn_study.publish").joinpath("page.html.j2").read_text("utf-8"),
        exclude_input_prompt=True,
        exclude_output_prompt=True,
    )
    resources = {
        "title": notebook.cells[0].source.splitlines()[0].lstrip("# "),
        "code_colours": HtmlFormatter().get_style_defs(".highlight"),
    }
    return exporter.from_notebook_node(notebook, resources)[0]
