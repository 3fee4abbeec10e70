"""What a report is made of. Outputs return these; the report layer escapes, rounds and draws them."""

from collections.abc import Callable, Mapping
from dataclasses import field
from typing import Any, Literal

from specrunner.errors import Span
from specrunner.frozen import frozen
from specrunner.outputs.document.charts import Chart
from specrunner.posterior.estimate import Estimate


@frozen
class Math:
    """Inline LaTeX, without dollars. Users' names and labels go in through `language.typeset_names`."""

    latex: str


@frozen
class ResultName:
    """A name as results.json has it, such as `beta[Acetic]`: typeset in a report, and plain on a terminal."""

    name: str


@frozen
class Code:
    text: str


@frozen
class Strong:
    text: str


@frozen
class Fixed:
    """A number with a set count of decimals, such as R-hat or an effective sample size."""

    value: float
    decimals: int = 0


@frozen
class UserText:
    """Markdown from the spec, with its `{{ ... }}` still to be filled from `values`.

    `values` holds numbers, text, lists, arrays, mappings and `Estimate`s; answers go under "answers", by question id.
    `span` is the place of the text. `span_at(offset, length)` places a stretch of it, as the spec's `Scalar` does;
    without that, each line is taken to start in the column of the first.
    """

    source: str
    span: Span
    values: Mapping[str, Any] = field(default_factory=dict, compare=False)
    span_at: Callable[[int, int], Span] | None = field(default=None, compare=False, repr=False)

    def place(self, offset: int, length: int) -> Span:
        """Where a stretch of `source` stands in the user's file."""
        if self.span_at:
            return self.span_at(offset, length)
        row = self.source.count("\n", 0, offset)
        column = offset - self.source.rfind("\n", 0, offset) - 1
        excerpt = " " * (self.span.column - 1) + self.source.split("\n")[row]
        return Span(self.span.file, self.span.line + row, self.span.column + column, length, excerpt)


type Piece = str | int | float | Fixed | Estimate | Math | ResultName | Code | Strong | None
"""A `str` is plain text, and a bare number is data, shown in full. `None` is blank.

An `Estimate` is rounded to what its error supports, and its shape says what it is: a number, an interval
`[low, high]`, a several-piece interval `[[low, high], ...]`, a vector (it has `labels`), a mapping, or no answer,
with its reason.
"""

type Prose = Piece | tuple[Piece, ...]
"""Pieces are joined with nothing between them."""


@frozen
class Heading:
    """A section's heading. The report's title is level 1."""

    text: Prose
    level: int = 2


@frozen
class Paragraph:
    text: Prose


@frozen
class Bullets:
    items: tuple[Prose, ...]


@frozen
class Note:
    text: Prose
    warning: bool = False


@frozen
class Equation:
    """Display LaTeX, without dollars. For several lines use the `aligned` environment."""

    latex: str


@frozen
class Listing:
    """Lines of code in this language."""

    text: str
    language: str


@frozen
class Table:
    """Rows of cells. With `terse`, estimates have no ± or exact form, and reasons for missing ones go beneath."""

    header: tuple[Prose, ...]
    rows: tuple[tuple[Prose, ...], ...]
    caption: Prose = None
    terse: bool = False


@frozen
class DiagramNode:
    """One box of a `Diagram`. `label` is plain text, and edges refer to `name`."""

    name: str
    label: str
    kind: Literal["unknown", "observed", "derived", "constant"] = "unknown"


@frozen
class Diagram:
    """A directed acyclic graph with (parent, child) edges: Mermaid in Markdown, and a drawing in HTML."""

    nodes: tuple[DiagramNode, ...]
    edges: tuple[tuple[str, str], ...]
    caption: str = ""


type Block = Heading | Paragraph | Bullets | Note | Equation | Listing | Table | UserText | Diagram | Chart
