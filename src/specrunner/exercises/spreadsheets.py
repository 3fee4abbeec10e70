"""Tables for a spreadsheet, in which nothing that a person wrote can become a formula."""

import csv
import io
import re
from collections.abc import Iterable

from specrunner.language.typeset_names import number_text

type Cell = str | float | None

# Neither is a formula, and a gradebook must get them back as they were.
_DASH_OR_NUMBER = re.compile(r"-([0-9]+([.,][0-9]+)?)?")


def csv_bytes(rows: Iterable[Iterable[Cell]], separator: str = ",") -> bytes:
    """The rows as a CSV file that Excel reads rightly."""
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([*map(_cell, row)] for row in rows)
    # Without a byte-order mark, Excel misreads all but ASCII.
    return text.getvalue().encode("ascii" if text.getvalue().isascii() else "utf-8-sig")


def _cell(cell: Cell) -> str:
    if isinstance(cell, str):
        is_risky = cell.lstrip().startswith(("=", "+", "-", "@")) and not _DASH_OR_NUMBER.fullmatch(cell)
        return f"'{cell}" if is_risky else cell
    return "" if cell is None else number_text(cell)
