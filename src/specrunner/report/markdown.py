"""Blocks and whole reports as Markdown, through the templates."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import chain, count
from typing import Any

from specrunner.backends.sympy.notation.numerals import formula_latex
from specrunner.frozen import frozen
from specrunner.language.typeset_names import among, element_latex, printable
from specrunner.outputs.document import blocks as b
from specrunner.outputs.document.charts import Chart
from specrunner.outputs.results import Provenance, Results
from specrunner.report.markup.cells import ClosedForm, StyledPiece, prose_text, table_text
from specrunner.report.markup.escaping import Markdown, as_line, code, display_math, escape, fence, in_cell, inline_math
from specrunner.report.markup.line_breaks import broken
from specrunner.report.markup.rounding import Rounding
from specrunner.report.painter import best_format
from specrunner.report.templating.filling import (
    REPORT_TEMPLATE,
    UserTemplate,
    check_template_source,
    fill,
    fill_template,
    our_templates,
)

_CONTEXT = ("title", "description", "blocks", "footer", "answers", "scenarios")
_SHAPES = {"unknown": "([{}])", "observed": "([{}]):::observed", "derived": "{{{{{}}}}}", "constant": "[{}]"}


@frozen
class Document:
    """Markdown, the charts that it links by relative path, and the diagrams by their Mermaid source."""

    markdown: str
    charts: Mapping[str, Chart]
    diagrams: Mapping[str, b.Diagram]
    title: str = ""


def report_document(results: Results, template: UserTemplate | None = None) -> Document:
    """A run's whole report, through the user's template if there is one. It always names the files that were read."""
    writer = _BlockWriter(results.settings.digits, "")
    files = [*results.files, template.name] if template else list(results.files)
    with among(row.name for scenario in results.scenarios for row in scenario.summary):
        body = writer.context(results.title, results.blocks)
    context = body | {
        "description": writer.item(results.description)["text"] if results.description else "",
        "footer": _footer(results.provenance, files),
        "answers": results.scenarios[0].answers if len(results.scenarios) == 1 else {},
        "scenarios": [
            {"name": s.name, "method": s.method, "why": s.why, "withheld": s.withheld, "answers": s.answers}
            for s in results.scenarios
        ],
    }
    if template is None:
        return writer.document(our_templates().get_template(REPORT_TEMPLATE).render(context), results.title)
    filled, included = fill_template(template, context, results.settings.digits)
    markdown = _sanitised(filled, {*writer.charts, *writer.diagrams})
    if included or not markdown.endswith(_files_read(files)):
        markdown = f"{markdown.removesuffix(_files_read(files)).rstrip()}\n\n{_files_read([*files, *included])}"
    return writer.document(markdown, results.title)


def blocks_document(blocks: Iterable[b.Block], title: str = "", digits: int = 4, figure_prefix: str = "") -> Document:
    """Any list of blocks as a document. `figure_prefix` keeps apart the figures of those that share a folder."""
    writer = _BlockWriter(digits, figure_prefix)
    context = writer.context(title, blocks)
    return writer.document(our_templates().get_template(REPORT_TEMPLATE).render(context), title)


def check_template(template: UserTemplate) -> None:
    """Raise for a report template that is missing or malformed, or that uses an unknown name."""
    check_template_source(template, _CONTEXT)


def safe_file_stem(text: str, taken: Iterable[str] = ()) -> str:
    """A stem for a file on any system: lower-case ASCII, not a device's name, and not among `taken`."""
    letters = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode().lower()
    stem = re.sub(r"[^a-z0-9]+", "-", letters)[:60].strip("-") or "untitled"
    if re.fullmatch(r"con|prn|aux|nul|(com|lpt)[0-9]", stem):
        stem += "-file"
    used = set(taken)
    candidates = chain([stem], (f"{stem}-{number}" for number in count(2)))
    return next(name for name in candidates if name not in used)


def _sanitised(markdown: str, figures: Collection[str] = ()) -> str:
    """A user's Markdown with only its harmless parts. Its parser is loaded only for reports that have some."""
    from specrunner.report.markup.commonmark import sanitised

    return sanitised(markdown, figures)


def _footer(provenance: Provenance, files: list[str]) -> Markdown:
    parts = [", ".join(f"{package} {version}" for package, version in provenance.versions.items())]
    if provenance.seed is not None:
        parts.append(f"seed {provenance.seed}")
    if provenance.data_hash:
        parts.append(f"data SHA-256 {provenance.data_hash[:16]}")
    line = escape(" · ".join(filter(None, parts)))
    return Markdown(f"{line}\n\n{_files_read(files)}" if files else line)


def _files_read(files: list[str]) -> str:
    return f"Files read: {', '.join(map(code, dict.fromkeys(files)))}."


def _mermaid(diagram: b.Diagram) -> str:
    numbers = {node.name: number for number, node in enumerate(diagram.nodes)}
    lines = ["flowchart TD"]
    for node in diagram.nodes:
        label = re.sub(r"[^\w ]", lambda match: f"#{ord(match[0])};", printable(node.label)) or " "
        lines.append(f"  n{numbers[node.name]}" + _SHAPES[node.kind].format(f'"{label}"'))
    lines += [f"  n{numbers[parent]} --> n{numbers[child]}" for parent, child in diagram.edges]
    return "\n".join([*lines, "  classDef observed fill:#ccc,color:#000"])


@dataclass
class _BlockWriter:
    """Turns blocks into the template's items, and collects the charts and diagrams among them."""

    digits: int
    figure_prefix: str
    charts: dict[str, Chart] = field(default_factory=dict)
    diagrams: dict[str, b.Diagram] = field(default_factory=dict)

    def context(self, title: str, blocks: Iterable[b.Block]) -> dict[str, Any]:
        return dict.fromkeys(_CONTEXT, "") | {"title": self._line(title), "blocks": [*map(self.item, blocks)]}

    def document(self, markdown: str, title: str) -> Document:
        """The document with those of the charts that the Markdown links to."""
        linked = {path: chart for path, chart in self.charts.items() if f"]({path})" in markdown}
        return Document(markdown.strip() + "\n", linked, self.diagrams, title)

    def item(self, block: b.Block) -> dict[str, Any]:
        """What the template gets for one block: its `kind`, and its parts as Markdown."""
        match block:
            case b.Heading(text, level):
                return {"kind": "heading", "text": self._line(text), "level": level}
            case b.Paragraph(text):
                return {"kind": "paragraph", "text": self._line(text)}
            case b.Bullets(items):
                return {"kind": "bullets", "lines": [*map(self._line, items)]}
            case b.Note(text, warning):
                return {"kind": "note", "text": self._line(text), "warning": warning}
            case b.Equation(latex):
                return {"kind": "equation", "text": Markdown(display_math(broken(latex)))}
            case b.UserText():
                return {"kind": "text", "text": Markdown(_sanitised(fill(block, self.digits)))}
            case b.Listing(text, language):
                return {"kind": "text", "text": Markdown(fence(text, language))}
            case b.Table():
                return self._table(block)
            case b.Diagram():
                source = _mermaid(block)
                self.diagrams[source] = block
                drawing = Markdown(fence(source, "mermaid"))
                return {"kind": "diagram", "text": drawing, "caption": self._line(block.caption)}
        taken = (path.removeprefix("figures/").partition(".")[0] for path in self.charts)
        path = f"figures/{safe_file_stem(f'{self.figure_prefix} {block.name}', taken)}.{best_format(block)}"
        self.charts[path] = block
        alt = Markdown(escape(block.caption or block.name).replace("]", "&#93;"))
        return {"kind": "figure", "path": Markdown(path), "alt": alt, "caption": self._line(block.caption)}

    def _table(self, table: b.Table) -> dict[str, Any]:
        cells = table_text(table, self._piece, self.digits)
        return {
            "kind": "table",
            "caption": self._line(table.caption),
            "header": [Markdown(in_cell(cell)) for cell in cells.header],
            "numeric": cells.numeric,
            "rows": [[Markdown(in_cell(cell)) for cell in row] for row in cells.rows],
            "notes": [Markdown(as_line(note)) for note in cells.notes],
        }

    def _line(self, prose: b.Prose) -> Markdown:
        return Markdown(as_line(prose_text(prose, self._piece, Rounding(self.digits))))

    def _piece(self, piece: StyledPiece) -> str:
        match piece:
            case b.Math(latex):
                return inline_math(latex)
            case b.ResultName(name):
                # An expression such as `b[1] - b[0]` is no name with a subscript.
                is_expression = name.endswith("]") and ("]" in name[:-1] or "(" in name.partition("[")[0])
                return code(name) if is_expression else inline_math(element_latex(name))
            case ClosedForm(text):
                return inline_math(rf"\displaystyle {formula_latex(text)}") if "(" in text else escape(text)
            case b.Code(text):
                return code(text)
            case b.Strong(text):
                return re.sub(r"\S(.*\S)?", r"**\g<0>**", escape(text))
        return escape(piece)
