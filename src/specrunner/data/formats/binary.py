"""Workbooks, and the files of R, Stata and Arrow. Each library is imported only for its own kind of file."""

import io
import re
import zipfile
from typing import Any

import numpy as np

from specrunner import limits
from specrunner.errors import Span, SpecError

# Calamine would read such a cell as empty.
_UNCALCULATED = re.compile(rb'<c r="([A-Z]+)(\d+)"(?![^<>]*t="str")[^<>]*><f[^<]*(</f>)?(<v ?/>|<v></v>)?</c>')


def refuse_too_large(span: Span, unpacked: int = 0, cells: int = 0, most: int = limits.ARRAY_ELEMENTS) -> None:
    if unpacked > limits.WORKBOOK_BYTES or cells > most:
        limit = f"{most:,} cells" if cells > most else f"{limits.WORKBOOK_BYTES // 1_000_000} MB once unpacked"
        raise SpecError(span, f"This file is too large: the limit is {limit}.", "Save the columns you need as CSV.")


def workbook(content: bytes, span: Span, encoding: str | None) -> dict[str | None, list[list[float | str]]]:
    """The rows of each visible sheet, by its name. A cell is a number or text."""
    import python_calamine as calamine

    if content.startswith(b"PK"):
        archive = zipfile.ZipFile(io.BytesIO(content))
        refuse_too_large(span, unpacked=sum(member.file_size for member in archive.infolist()))
        for name in archive.namelist():
            if name.startswith("xl/worksheets/") and (found := _UNCALCULATED.search(archive.read(name))):
                message = f"Cell {(found[1] + found[2]).decode()} of this workbook is a formula with no saved result."
                raise SpecError(span, message, "Open the file in a spreadsheet and save it.")
    book, sheets, cells = calamine.load_workbook(io.BytesIO(content)), dict[str | None, Any](), 0
    for each in book.sheets_metadata:
        if each.visible == calamine.SheetVisibleEnum.Visible and each.typ == calamine.SheetTypeEnum.WorkSheet:
            sheet = book.get_sheet_by_name(each.name, load_merged_cells=False)
            cells += int(np.prod(np.add(sheet.end or (0, 0), 1)))
            refuse_too_large(span, cells=cells, most=limits.WORKBOOK_CELLS)
            rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
            sheets[each.name] = [[*map(_cell, row)] for row in rows]
    return sheets


def _cell(cell: Any) -> float | str:
    if type(cell) not in (int, float):
        return str(getattr(cell, "value", cell))
    # Excel keeps 15 digits; what lies beyond is the noise of its arithmetic.
    shown = f"{cell:.15g}"
    return float(shown if len(shown) < 12 else cell)


def r_data(content: bytes, span: Span, encoding: str | None) -> Any:
    """The objects of an rda file by name, or the one object of an rds file."""
    import rdata

    classes = {
        **rdata.conversion.DEFAULT_CLASS_MAP,
        "ts": lambda values, _: values,
        "Date": lambda days, _: np.ma.filled(days.astype(float), np.nan).astype("datetime64[D]"),
        "POSIXct": lambda seconds, _: np.ma.filled(seconds.astype(float), np.nan).astype("datetime64[s]"),
        "integer64": lambda bits, _: np.where(bits.view(np.int64) == -(2**63), None, bits.view(np.int64)),
    }
    read = rdata.read_rda(io.BytesIO(content), constructor_dict=classes, default_encoding=encoding or "utf_8")
    return _with_scalars(read)


def _with_scalars(value: Any) -> Any:
    """The value, with a single number or label for each vector of length 1: R has no other way to write one."""
    if isinstance(value, dict):
        return {name: _with_scalars(entry) for name, entry in value.items()}
    if isinstance(value, list):
        return [*map(_with_scalars, value)]
    return value.tolist()[0] if isinstance(value, np.ndarray) and value.shape == (1,) else value


def stata(content: bytes, span: Span, encoding: str | None) -> Any:
    """A DataFrame, with value labels in place of their codes."""
    import pandas as pd

    return pd.read_stata(io.BytesIO(content))


def parquet(content: bytes, span: Span, encoding: str | None) -> Any:
    """A DataFrame."""
    import pyarrow.parquet

    file = pyarrow.parquet.ParquetFile(io.BytesIO(content))
    groups = [*map(file.metadata.row_group, range(file.num_row_groups))]
    cells = sum(group.column(at).num_values for group in groups for at in range(group.num_columns))
    refuse_too_large(span, sum(group.total_byte_size for group in groups), cells)
    return file.read(use_threads=False).to_pandas(integer_object_nulls=True)
