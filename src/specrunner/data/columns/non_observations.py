"""Rows that would pass for observations, and are not."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from specrunner.data.columns.cells import ParsedColumn
from specrunner.data.tables import Table, arrow
from specrunner.errors import SpecError
from specrunner.spec.sections import DataFile

_SUMMARY_TITLE = re.compile(
    r"(grand |column )?(totals?|totale|sums?|summe|somme|suma|gesamt|all|means?|averages?|avg|mittelwert|moyenne)[:.]?",
    re.IGNORECASE,
)
_SPREADSHEET_MARK = "^#(N/A|NV|[A-Z/0]+[!?])$"
_MOST_SUMMARY_ROWS = 8
# With fewer terms, or in one column of small counts, a last value could equal the sum of the others by chance.
_TERMS_BEYOND_CHANCE, _DIGITS_BEYOND_CHANCE = 8, 3
_OR_KEEP = "If it is an observation, write all_rows: true beside path."


def refuse_non_observations(
    table: Table, file: DataFile, columns: Sequence[ParsedColumn], may_have_comments: bool
) -> None:
    if not len(table):
        raise SpecError(table.header_span(0), "The file has a header but no rows.", "For no data, write y: [].")
    if not file.all_rows:
        _refuse_summary_row(table, columns)
    if may_have_comments and not file.all_rows:
        _refuse_commented_row(table)


def _refuse_summary_row(table: Table, columns: Sequence[ParsedColumn]) -> None:
    """Raise if one of the last rows holds the sums or the means of those above it."""
    numeric = [column.values for column in columns if column.values.dtype == float and not column.flaw]
    for row in range(max(2, len(table) - _MOST_SUMMARY_ROWS), len(table)):
        filled = [values[: row + 1] for values in numeric if np.isfinite(values[row])]
        titles = [at for at, cells in enumerate(table.columns[:3]) if _SUMMARY_TITLE.fullmatch(cells[row].as_py())]
        if titles and pc.index(table.columns[titles[0]], table.columns[titles[0]][row]).as_py() == row:
            is_summary = any(_summarises(values, rounding=5e-3) for values in filled)
        elif _stands_apart(table, columns, row):
            is_summary = all(_summarises(values) for values in filled)
        else:
            terms = sum(int((values[:-1] > 0).sum()) for values in filled)
            digits = sum(len(f"{values[-1]:.12g}".replace(".", "").strip("-0")) for values in filled)
            is_summary = terms >= _TERMS_BEYOND_CHANCE and (len(filled) > 1 or digits >= _DIGITS_BEYOND_CHANCE)
            is_summary &= all(_summarises(v, or_mean=False) and not _summarises(v[:-1], or_mean=False) for v in filled)
        if filled and is_summary:
            span = table.span(row, titles[0] if titles else 0)
            raise SpecError(span, "This row summarises the others, as a total or a mean.", f"Delete it. {_OR_KEEP}")


def _summarises(values: np.ndarray, rounding: float = 1e-9, or_mean: bool = True) -> bool:
    """Whether the last value is the sum, or with `or_mean` the mean, of those before it."""
    above = values[:-1][np.isfinite(values[:-1])]
    if len(above) < 2:
        return False
    summaries = [above.sum(), above.mean()] if or_mean else [above.sum()]
    return bool(np.isclose(values[-1], summaries, rtol=rounding, atol=0).any())


def _stands_apart(table: Table, columns: Sequence[ParsedColumn], row: int) -> bool:
    """Whether the row is the first below a gap, or the first to lack a label."""
    if row < 3:
        return False
    if table.lines[row] - table.lines[row - 1] > 1 and table.lines[row - 1] - table.lines[0] == row - 1:
        return True
    labelled = (column for column in columns if column.values.dtype == object and column.values[row] is None)
    return any(not column.missing[:row].any() for column in labelled)


def _refuse_commented_row(table: Table) -> None:
    """Raise for a whole row behind a #, which may have been struck out, or may start with a label such as #1."""
    marked = arrow.flags(pc.starts_with(table.columns[0], "#"))
    if marked.any():
        marked &= ~arrow.flags(pc.match_substring_regex(table.columns[0], _SPREADSHEET_MARK))
    if 0 < 2 * marked.sum() <= len(table):
        hint = f"Delete the row. {_OR_KEEP}"
        raise SpecError(table.span(int(marked.argmax()), 0), "This row could be a comment or an observation.", hint)
