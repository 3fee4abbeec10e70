"""Prose and tables as text, for any medium that can say how its pieces look."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from specrunner.language.typeset_names import number_text
from specrunner.outputs.document.blocks import Code, Fixed, Math, Prose, Strong, Symbol, Table, UserText
from specrunner.posterior.estimate import Estimate
from specrunner.report.markup.escaping import joined
from specrunner.report.markup.rounding import Rounding, interval_around

# Relative to both ends of its interval, a number this small is what rounding errors left of a 0.
_NOISE = 1e-7


@dataclass(frozen=True)
class ClosedForm:
    """An exact number, in the spec's language."""

    text: str


type Marked = str | Math | Symbol | Code | Strong | UserText | ClosedForm
type Medium = Callable[[Marked], str]


@dataclass(frozen=True)
class Grid:
    """`numeric` says which columns go to the right, and `notes` why cells are empty."""

    header: list[str]
    rows: list[list[str]]
    numeric: list[bool]
    notes: list[str]


def prose_text(prose: Prose, medium: Medium, rounding: Rounding, spread: float = 0.0) -> str:
    match prose:
        case None:
            return ""
        case tuple():
            return joined(prose_text(piece, medium, rounding) for piece in prose)
        case Estimate() if exact := rounding.closed_form(prose):
            return f"{medium(rounding.text(replace(prose, exact=None), spread))} (exactly {medium(ClosedForm(exact))})"
        case Estimate():
            return medium(rounding.text(prose, spread))
        case Fixed(value, decimals):
            return f"{value:z.{decimals}f}" if math.isfinite(value) else "—"
        case str() | Math() | Symbol() | Code() | Strong() | UserText():
            return medium(prose)
    return "NA" if math.isnan(prose) else number_text(prose)


def _cell_text(cell: Prose, beside: list[Estimate], medium: Medium, rounding: Rounding) -> str:
    if not isinstance(cell, Estimate):
        return prose_text(cell, medium, rounding)
    low, high = interval_around(cell.value, beside)
    is_noise = low < 0 < high and not cell.drawn and abs(cell.value) < _NOISE * min(-low, high)
    return prose_text(Estimate(0.0) if is_noise else cell, medium, rounding, high - low)


def grid(table: Table, medium: Medium, digits: int) -> Grid:
    rounding, rows = Rounding(digits, table.terse), []
    reasons: dict[str, dict[str, None]] = {}
    for row in table.rows:
        estimates = [cell for cell in row if isinstance(cell, Estimate)]
        rows.append([_cell_text(cell, estimates, medium, rounding) for cell in row])
        for cell in estimates:
            if table.terse and cell.value is None and cell.reason:
                reasons.setdefault(cell.reason, {})[rows[-1][0]] = None

    def is_numeric(column: int) -> bool:
        cells = [row[column] for row in table.rows if row[column] is not None]
        numbers = all(isinstance(cell, int | float | Fixed | Estimate) for cell in cells)
        return numbers and (table.terse or not any(isinstance(cell, Estimate) for cell in cells))

    notes = [
        f"{', '.join(list(names)[:6])}{', …' * (len(names) > 6)}: {medium(reason.rstrip('.'))}."
        for reason, names in reasons.items()
    ]
    header = [prose_text(cell, medium, rounding) for cell in table.header]
    return Grid(header, rows, [is_numeric(column) for column in range(len(header))], notes)
