"""Prose and tables as text, in Markdown or on a terminal: the caller says how each piece is written."""

import math
from collections.abc import Callable
from dataclasses import replace

from specrunner.frozen import frozen
from specrunner.language.typeset_names import number_text
from specrunner.outputs.document.blocks import Code, Fixed, Math, Prose, ResultName, Strong, Table
from specrunner.outputs.estimate_parts import is_table, shown_parts
from specrunner.posterior.estimate import Estimate
from specrunner.report.markup.escaping import joined
from specrunner.report.markup.rounding import Rounding, interval_around

# Relative to both ends of its interval, a number this small is what rounding errors left of a 0.
_NOISE = 1e-7


@frozen
class ClosedForm:
    """An exact number, in the spec's language."""

    text: str


type StyledPiece = str | Math | ResultName | Code | Strong | ClosedForm
type PieceWriter = Callable[[StyledPiece], str]


@frozen
class TableText:
    """A table's cells as text. `numeric` says which columns go to the right, and `notes` why cells are empty."""

    header: list[str]
    rows: list[list[str]]
    numeric: list[bool]
    notes: list[str]


def prose_text(prose: Prose, write: PieceWriter, rounding: Rounding, spread: float = 0.0) -> str:
    """The prose as text. Estimates get enough digits to resolve `spread`, the width of their interval."""
    match prose:
        case None:
            return ""
        case tuple():
            return joined(prose_text(piece, write, rounding) for piece in prose)
        case Estimate(formula=str(formula)):
            number = prose_text(replace(prose, formula=None, exact=None), write, rounding)
            ending = f" = {number}" if prose.value is not None else write(f", for {prose.holds}" if prose.holds else "")
            return write(ClosedForm(prose.textbook or formula)) + ending
        case Estimate() if prose.value and (prose.labels or is_table(prose.value)):
            parts = shown_parts(prose).items()
            return "; ".join(write(f"{label}: ") + prose_text(part, write, rounding) for label, part in parts)
        case Estimate() if exact := rounding.closed_form(prose):
            return f"{write(rounding.text(replace(prose, exact=None), spread))} (exactly {write(ClosedForm(exact))})"
        case Estimate():
            return write(rounding.text(prose, spread))
        case Fixed(value, decimals):
            return f"{value:z.{decimals}f}" if math.isfinite(value) else "—"
        case str() | Math() | ResultName() | Code() | Strong():
            return write(prose)
    return "NA" if math.isnan(prose) else number_text(prose)


def _cell_text(cell: Prose, beside: list[Estimate], write: PieceWriter, rounding: Rounding) -> str:
    """One cell as text, rounded to suit any interval `beside` it in its row."""
    if not isinstance(cell, Estimate):
        return prose_text(cell, write, rounding)
    low, high = interval_around(cell.value, beside)
    is_noise = low < 0 < high and not cell.drawn and abs(cell.value) < _NOISE * min(-low, high)
    return prose_text(Estimate(0.0) if is_noise else cell, write, rounding, high - low)


def table_text(table: Table, write: PieceWriter, digits: int) -> TableText:
    rounding, rows = Rounding(digits, table.terse), []
    reasons: dict[str, dict[str, None]] = {}
    for row in table.rows:
        estimates = [cell for cell in row if isinstance(cell, Estimate)]
        rows.append([_cell_text(cell, estimates, write, rounding) for cell in row])
        for cell in estimates:
            if table.terse and cell.value is None and cell.reason:
                reasons.setdefault(cell.reason, {})[rows[-1][0]] = None

    def is_numeric(column: int) -> bool:
        cells = [row[column] for row in table.rows if row[column] is not None]
        numbers = all(isinstance(cell, int | float | Fixed | Estimate) for cell in cells)
        return numbers and (table.terse or not any(isinstance(cell, Estimate) for cell in cells))

    notes = []
    for reason, names in reasons.items():
        first_names = list(names) if len(names) <= 6 else [*list(names)[:6], "…"]
        notes.append(f"{', '.join(first_names)}: {write(reason.rstrip('.'))}.")
    header = [prose_text(cell, write, rounding) for cell in table.header]
    return TableText(header, rows, [is_numeric(column) for column in range(len(header))], notes)
