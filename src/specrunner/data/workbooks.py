"""The sheets of an xlsx workbook as comma-separated text, line for row, so that one reader serves every table."""

import csv
import datetime
import io
import unicodedata
import warnings
import zipfile
from itertools import chain
from typing import Any

from specrunner import limits
from specrunner.errors import Span, SpecError


def is_workbook(content: bytes, span: Span) -> bool:
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        hint = "Save it as xlsx, without a password, or as CSV."
        raise SpecError(span, "This is an old Excel (xls) file, or a workbook with a password.", hint)
    return content.startswith(b"PK\x03\x04")


def sheet_texts(content: bytes, span: Span) -> dict[str, str]:
    """The text of each visible sheet, by its name."""
    import openpyxl

    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(member.file_size for member in archive.infolist()) > limits.WORKBOOK_BYTES:
                raise _too_large(span, f"{limits.WORKBOOK_BYTES // 1_000_000} MB once unpacked")
        # openpyxl warns of styles and extensions that it drops, none of which bear on values.
        with warnings.catch_warnings(action="ignore"):
            sheets = _cells(openpyxl.load_workbook(io.BytesIO(content), read_only=True), span)
            if any(_is_formula(cell) for rows in sheets.values() for row in rows for cell in row):
                saved = _cells(openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True), span)
                sheets = {name: _with_results(rows, saved[name]) for name, rows in sheets.items()}
    except SpecError:
        raise
    except Exception:  # a damaged archive can fail in the zip, zlib, XML or openpyxl layer, each in its own way
        raise SpecError(span, "This file is not a readable xlsx workbook.", "Save it again as xlsx or CSV.") from None
    return {name: _text(rows, span) for name, rows in sheets.items()}


def _too_large(span: Span, limit: str) -> SpecError:
    return SpecError(span, f"This workbook is too large: the limit is {limit}.", "Save the table as CSV.")


def _cells(workbook: Any, span: Span) -> dict[str, list[tuple[Any, ...]]]:
    sheets: dict[str, list[tuple[Any, ...]]] = {}
    count = 0
    for sheet in workbook.worksheets:
        if sheet.sheet_state != "visible":
            continue
        # Some programs record a wrong extent, which would cut rows off or pad them without end.
        sheet.reset_dimensions()
        sheets[sheet.title] = []
        for row in sheet.iter_rows(values_only=True):
            count += 1 + len(row) + sum(len(cell) // 20 for cell in row if isinstance(cell, str))
            if count > limits.WORKBOOK_CELLS:
                raise _too_large(span, f"{limits.WORKBOOK_CELLS:,} cells")
            sheets[sheet.title].append(row)
    return sheets


def _is_formula(cell: Any) -> bool:
    return cell.startswith("=") if isinstance(cell, str) else type(cell).__name__.endswith("Formula")


def _with_results(rows: list[tuple[Any, ...]], saved: list[tuple[Any, ...]]) -> list[tuple[Any, ...]]:
    """The rows with saved results in place of formulas. If the sheet was never calculated, the formulas stay."""
    pairs = zip(chain.from_iterable(rows), chain.from_iterable(saved), strict=True)
    calculated = any(result is not None for cell, result in pairs if _is_formula(cell))
    return saved if calculated else rows


def _text(rows: list[tuple[Any, ...]], span: Span) -> str:
    width = max((at + 1 for row in rows for at, cell in enumerate(row) if cell is not None), default=0)
    if width * len(rows) > limits.WORKBOOK_CELLS:
        raise _too_large(span, f"{limits.WORKBOOK_CELLS:,} cells")
    text = io.StringIO()
    padded = ([*map(_cell_text, row[:width]), *[""] * (width - len(row))] for row in rows)
    csv.writer(text, lineterminator="\n").writerows(padded if width else [])
    return unicodedata.normalize("NFC", text.getvalue())


def _cell_text(cell: Any) -> str:
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        return cell.date().isoformat()
    if isinstance(cell, float):
        # Excel keeps 15 digits; what lies beyond is the noise of its arithmetic.
        shown = f"{cell:.15g}"
        shown = shown if len(shown) < 12 else repr(cell)
        # A fourth decimal keeps 1.234 from looking like a grouped 1234.
        return shown + "0" if shown[-4:-3] == "." and shown[-3:].isdigit() else shown
    return "" if cell is None else " ".join(str(cell).splitlines())
