"""What a file holds, told by its content. Each library is imported only for its own kind of file."""

import base64
import csv
import io
import json
import re
import warnings
import zipfile
from dataclasses import dataclass
from functools import lru_cache
from importlib import import_module
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from specrunner import limits
from specrunner.data import notations
from specrunner.errors import Span, SpecError
from specrunner.spec import files
from specrunner.spec.yaml.nodes import SourceText

type Packed = dict[str | None, str]

_COMPRESSED = {b"\x1f\x8b": "gzip", b"BZh9": "bz2", b"\xfd7zXZ": "lzma"}
_NOT_READ = {
    rb"\$FL[23]@": "an SPSS file",
    rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}": "a SAS file",
    rb"MATLAB \d\.\d MAT": "a MATLAB file",
    rb"\x89HDF|CDF[\x01\x02\x05]": "an HDF5 or NetCDF file",
    rb"ARROW1\0|FEA1": "a Feather file",
    rb"\x93NUMPY|(?s:PK\x03\x04.{26}\w+\.npy)": "a NumPy file",
    rb"\x80[\x02-\x05]": "a Python pickle",
    rb"SQLite format 3": "an SQLite database",
    rb"%PDF-|\{\\rtf": "a PDF or RTF document",
    rb"CDOo": "a WinBUGS document (odc)",
    rb"\x89PNG|\xff\xd8\xff": "an image",
    rb"7z\xbc\xaf|Rar!\x1a|\x28\xb5\x2f\xfd|(?s:.{257}ustar[\0 ])": "an archive",
    rb"(?i:(\xef\xbb\xbf)?\s*<(!doctype html|html|\?xml|table))": "a web page or XML file",
    rb"version https://git-lfs": "a Git LFS pointer to the data",
}
# Calamine would read such a cell as empty.
_UNCALCULATED = re.compile(rb'<c r="([A-Z]+)(\d+)"(?![^<>]*t="str")[^<>]*><f[^<]*(</f>)?(<v ?/>|<v></v>)?</c>')
_PACKED_BYTES, _PACKED_CELLS = "data:;base64,", "[\n["


@dataclass(eq=False)
class Contents:
    """A file that was named at `span`: its `sheets` of typed cells, or under None its lines, or else its `values`."""

    path: Path
    span: Span
    original: SourceText | bytes
    sheets: dict[str | None, list[Any]]
    values: Any = None
    guessed_code_page: str | None = None

    def packed(self, sheet: str | None) -> Packed:
        """The file as text for a spec's `files`. Other sheets are empty: they keep their numbers, and leak nothing."""
        if isinstance(self.original, SourceText):
            return {None: self.original.text}
        if not self.sheets:
            return {None: _PACKED_BYTES + "\n" + base64.encodebytes(self.original).decode()}
        rows = ",\n".join(json.dumps(row, ensure_ascii=False) for row in self.sheets[sheet])
        return {name: f"[\n{rows}\n]\n" if name == sheet else "" for name in self.sheets}


def open_file(path: Path, span: Span, encoding: str | None, packed: Packed | None) -> Contents:
    """The contents of a file that was named at `span`, or of `packed` in its place. Each is read only once."""
    return _opened(path, span, encoding, tuple(packed.items()) if packed else files.version_of(path, span))


@lru_cache(maxsize=8)
def _opened(path: Path, span: Span, encoding: str | None, source: tuple[tuple[str | None, str], ...] | str) -> Contents:
    """The same, where `source` is what was packed, or the version of the file on disk."""
    kind = "a compressed file" if isinstance(source, str) else "a packed file"
    try:
        if isinstance(source, str):
            content = original = files.read_bytes(path, span, limits.DATA_FILE_BYTES)
        elif None not in (packed := dict(source)):
            return Contents(path, span, b"", {name: _packed_rows(text) for name, text in packed.items()})
        elif packed[None].startswith(_PACKED_BYTES):
            content = original = base64.b64decode(packed[None].removeprefix(_PACKED_BYTES))
        else:
            content, encoding = packed[None].encode(), "utf-8"
        if module := next((name for mark, name in _COMPRESSED.items() if content.startswith(mark)), None):
            content = import_module(module).open(io.BytesIO(content)).read(limits.WORKBOOK_BYTES + 1)
            refuse_too_large(span, unpacked=len(content))
        if other := next((name for mark, name in _NOT_READ.items() if re.match(mark, content)), None):
            raise SpecError(span, f"{path.name} is {other}, which cannot be read.", "Save its table as CSV.")
        kind, reader = next((entry for mark, entry in _READERS.items() if re.match(mark, content)), ("", None))
        if encoding and kind in ("Stata data", "Parquet"):
            raise SpecError(span, f"{kind} names its own encoding.", "Remove that option.")
        if reader:
            # The libraries warn of styles, classes and extensions, none of which bear on values.
            with warnings.catch_warnings(action="ignore"):
                read = reader(io.BytesIO(content), span, encoding)
            if reader is _workbook:
                return Contents(path, span, original, read)
            return Contents(path, span, original, {}, {} if read is None else read)
    except (SpecError, MemoryError, ImportError):
        raise
    except Exception as error:  # a damaged file fails in any layer of a library, each in its own way
        hint = "Save it again, without a password, or as CSV. Unpack an archive."
        reason = " ".join(str(error).split())[:200].rstrip(".") or "it is damaged"
        raise SpecError(span, f"{path.name} cannot be read as {kind}: {reason}.", hint) from None
    text, guess = files.decode_with_guess(content, span, encoding)
    values = notations.named_values(written := SourceText(str(path), text))
    return Contents(path, span, written, {None: written.lines} if values is None else {}, values, guess)


def _packed_rows(text: str) -> list[Any]:
    """A packed sheet's cells. They are JSON, or CSV in the specs of the first release."""
    rows = json.loads(text) if text.startswith(_PACKED_CELLS) else csv.reader(io.StringIO(text))
    return [*zip(*zip_longest(*rows, fillvalue=""), strict=True)]


def refuse_too_large(span: Span, unpacked: int = 0, cells: int = 0, most: int = limits.ARRAY_ELEMENTS) -> None:
    if unpacked > limits.WORKBOOK_BYTES or cells > most:
        limit = f"{most:,} cells" if cells > most else f"{limits.WORKBOOK_BYTES // 1_000_000} MB once unpacked"
        raise SpecError(span, f"This file is too large: the limit is {limit}.", "Save the columns you need as CSV.")


def _workbook(content: io.BytesIO, span: Span, encoding: str | None) -> dict[str | None, list[list[float | str]]]:
    """The rows of each visible sheet, by its name. A cell is a number or text."""
    import python_calamine as calamine

    if content.getvalue().startswith(b"PK"):
        archive = zipfile.ZipFile(content)
        refuse_too_large(span, unpacked=sum(member.file_size for member in archive.infolist()))
        for name in archive.namelist():
            if name.startswith("xl/worksheets/") and (found := _UNCALCULATED.search(archive.read(name))):
                message = f"Cell {(found[1] + found[2]).decode()} of this workbook is a formula with no saved result."
                raise SpecError(span, message, "Open the file in a spreadsheet and save it.")
    book, sheets, cells = calamine.load_workbook(io.BytesIO(content.getvalue())), dict[str | None, Any](), 0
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
        return " ".join(files.normalised(str(getattr(cell, "value", cell))).splitlines()).strip()
    shown = f"{cell:.15g}"  # Excel keeps 15 digits; what lies beyond is the noise of its arithmetic
    return float(shown if len(shown) < 12 else cell)


def _r_data(content: io.BytesIO, span: Span, encoding: str | None) -> Any:
    """The objects of an rda file by name, or the one object of an rds file."""
    import rdata

    classes = rdata.conversion.DEFAULT_CLASS_MAP | {
        "ts": lambda values, _: values,
        "Date": lambda days, _: np.ma.filled(days.astype(float), np.nan).astype("datetime64[D]"),
        "POSIXct": lambda seconds, _: np.ma.filled(seconds.astype(float), np.nan).astype("datetime64[s]"),
        "integer64": lambda bits, _: np.where(bits.view(np.int64) == -(2**63), None, bits.view(np.int64)),
    }
    return _with_scalars(rdata.read_rda(content, constructor_dict=classes, default_encoding=encoding or "utf_8"))


def _with_scalars(value: Any) -> Any:
    """The value, with a single number or label for each vector of length 1: R has no other way to write one."""
    if isinstance(value, dict):
        return {name: _with_scalars(entry) for name, entry in value.items()}
    if isinstance(value, list):
        return [*map(_with_scalars, value)]
    return value.tolist()[0] if isinstance(value, np.ndarray) and value.shape == (1,) else value


def _parquet(content: io.BytesIO, span: Span, encoding: str | None) -> Any:
    """A DataFrame."""
    import pyarrow.parquet

    file = pyarrow.parquet.ParquetFile(content)
    groups = [*map(file.metadata.row_group, range(file.num_row_groups))]
    cells = sum(group.column(at).num_values for group in groups for at in range(group.num_columns))
    refuse_too_large(span, sum(group.total_byte_size for group in groups), cells)
    return file.read(use_threads=False).to_pandas(integer_object_nulls=True)


_READERS: dict[bytes, tuple[str, Any]] = {
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": ("an xlsx, xls or ods workbook", _workbook),
    rb"RD[XAB][23]\r?\n|X\n\0|B\n[\x02\x03]\0|A\r?\n[23]\r?\n\d{6}\r?\n\d{6}\r?\n": ("R data", _r_data),
    rb"<stata_dta>|[f-s][\x01\x02]\x01\0": ("Stata data", lambda file, *_: import_module("pandas").read_stata(file)),
    rb"PAR1\x15": ("Parquet", _parquet),
}
