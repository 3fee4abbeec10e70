"""A document as HTML: one page that works offline, or a fragment for a quiz or a notebook."""

import base64
import re
from collections.abc import Callable, Mapping
from html import escape

from markdown_it.renderer import RendererHTML
from markdown_it.token import Token

from specrunner.language.typeset_names import printable
from specrunner.report.markdown import Document
from specrunner.report.markup.commonmark import parser
from specrunner.report.painter import Drawable, Painter
from specrunner.report.templating.filling import our_templates

type ImageSource = Callable[[str, bytes], str]
"""From a figure's file name and content to its `src`."""

_LONGEST_FOOTER = 90
# A line could otherwise end between a formula and its comma.
_BEFORE_PUNCTUATION = re.compile(r"<math (?:[^<]|<(?!/math>))*+</math>[,.;:)]+")
# The page's style sets these apart: each kind of block, by how its Markdown begins.
_CLASSES = {
    "blockquote_open": {"warning": r"\*\*Warning\.\*\*"},
    "paragraph_open": {"answer": r"\*\*Answer:\*\* (\\?_){9}", "essay": r"\*\*Write here\.\*\*"},
    "heading_open": {"part": r"\\?\([a-z]+\\?\)$", "problem": r"Problem \d+\\?\. "},
}


def data_address(name: str, content: bytes) -> str:
    """A `data:` address that holds the figure itself."""
    kind = "svg+xml" if name.endswith(".svg") else "png"
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def html_page(document: Document, figures: Mapping[str, bytes] | None = None, painter: Painter | None = None) -> str:
    """A whole page, with MathML and embedded figures. `figures` holds any that are drawn already, by path."""
    return page_around(html_body(document, figures, painter), document.title)


def html_body(document: Document, figures: Mapping[str, bytes] | None = None, painter: Painter | None = None) -> str:
    """What `html_page` has inside its body. Several can be joined."""
    from specrunner.report.markup.mathml import mathml

    drawn = dict(figures or {})
    drawn |= (painter or Painter()).draw({path: d for path, d in _drawables(document).items() if path not in drawn})
    return _body(document, mathml, {path: data_address(path, content) for path, content in drawn.items()})


def page_around(body: str, title: str, footer: str = "") -> str:
    """A whole page. In print each sheet has the `footer`, or else the title, beside its number."""
    in_css = "".join(f"\\{ord(character):06x}" for character in printable(footer or title)[:_LONGEST_FOOTER])
    return our_templates().get_template("report.html.j2").render(title=printable(title), body=body, footer=in_css)


def notebook_html(document: Document) -> str:
    """HTML for a notebook's cell. Its math is MathML, since Colab and VS Code typeset no LaTeX in an output."""
    body = html_body(document)
    style = our_templates().get_template("math.css").render()
    # The other two classes keep Jupyter's MathJax from reading two dollar signs in the text as a formula.
    return f'<style>.specrunner {{\n{style}}}</style><div class="specrunner mathjax_ignore tex2jax_ignore">{body}</div>'


def html_fragment(document: Document, image_source: ImageSource = data_address, png: bool = False) -> str:
    """HTML to embed, with its math left as LaTeX for the host's MathJax. `png` is for hosts that refuse SVG."""
    drawables = _drawables(document)
    names = {path: path.removeprefix("figures/") for path in drawables}
    names = {path: name.replace(".svg", ".png") if png else name for path, name in names.items()}
    drawn = Painter().draw({names[path]: drawable for path, drawable in drawables.items()})
    return _body(document, _delimited, {path: image_source(name, drawn[name]) for path, name in names.items()})


def _delimited(latex: str, display: bool) -> str:
    return rf"\[{escape(latex.strip())}\]" if display else rf"\({escape(latex.strip())}\)"


def _diagram_paths(document: Document) -> dict[str, str]:
    """A figure's path for each diagram, by its Mermaid source."""
    return {source: f"figures/graph_{number}.svg" for number, source in enumerate(document.diagrams, 1)}


def _drawables(document: Document) -> dict[str, Drawable]:
    """The document's charts and diagrams, by path."""
    return {**document.charts, **{path: document.diagrams[source] for source, path in _diagram_paths(document).items()}}


def _body(document: Document, typeset: Callable[[str, bool], str], sources: Mapping[str, str]) -> str:
    """The document as HTML, with math set by `typeset` and each figure's `src` taken from `sources`."""
    diagrams = _diagram_paths(document)
    tokens = parser().parse(document.markdown)

    def image(path: str, alt: str) -> str:
        return f'<img src="{escape(sources[path])}" alt="{escape(alt)}">' if path in sources else escape(alt)

    def replacement(token: Token) -> str | None:
        if token.type in ("math_inline", "math_display"):
            return typeset(token.content, False)
        if token.type == "image":
            return image(str(token.attrs["src"]), "".join(child.content for child in token.children or ()))
        if token.type == "fence" and token.info == "math":
            return f"<div>{typeset(token.content, True)}</div>\n"
        if token.type == "fence" and token.content.strip() in diagrams:
            return f"<p>{image(diagrams[token.content.strip()], 'The model as a graph')}</p>\n"
        return None

    for position, outer in enumerate(tokens):
        for name, opening in _CLASSES.get(outer.type, {}).items():
            if re.match(opening, "".join(token.content for token in tokens[position + 1 : position + 3])):
                outer.attrSet("class", name)
        for token in (outer, *(outer.children or ())):
            markup = replacement(token)
            if markup is not None:
                token.type, token.content = "html_inline", markup
    rendered = RendererHTML().render(tokens, parser().options, {})
    return _BEFORE_PUNCTUATION.sub(r'<span class="whole">\g<0></span>', rendered)
