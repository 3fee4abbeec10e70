"""Tables for a spreadsheet, in which nothing that a person wrote can become a formula."""

import csv
import io
from collections.abc import Iterable

from specrunner.language.typeset_names import number_text

type Cell = str | float | None


def csv_bytes(rows: Iterable[Iterable[Cell]]) -> bytes:
    """The rows as a CSV file that Excel reads rightly."""
    text = io.StringIO()
    csv.writer(text).writerows([*map(_cell, row)] for row in rows)
    # Without a byte-order mark, Excel misreads all but ASCII.
    return text.getvalue().encode("ascii" if text.getvalue().isascii() else "utf-8-sig")


def _cell(cell: Cell) -> str:
    if isinstance(cell, str):
        return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
    return "" if cell is None else number_text(cell)
