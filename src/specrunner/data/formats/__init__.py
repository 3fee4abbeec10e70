"""What a file holds, told by its content: the text or cells of tables, or named values."""

import base64
import importlib
import io
import json
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from specrunner import limits
from specrunner.data.formats import binary, notations
from specrunner.errors import Span, SpecError
from specrunner.spec import files
from specrunner.spec.yaml.nodes import SourceText

type Packed = dict[str | None, str]

_COMPRESSED = {b"\x1f\x8b": "gzip", b"BZh9": "bz2", b"\xfd7zXZ": "lzma"}
_READERS: dict[bytes, tuple[str, Callable[[bytes, Span, str | None], Any]]] = {
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": ("an xlsx, xls or ods workbook", binary.workbook),
    rb"RD[XAB][23]\r?\n|X\n\0|B\n[\x02\x03]\0|A\r?\n[23]\r?\n\d{6}\r?\n\d{6}\r?\n": ("R data", binary.r_data),
    rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01\0": ("Stata data", binary.stata),
    rb"PAR1\x15": ("Parquet", binary.parquet),
}
_NOT_READ = {
    rb"\$FL[23]@": "an SPSS file",
    rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}": "a SAS file",
    rb"MATLAB \d\.\d MAT": "a MATLAB file",
    rb"\x89HDF|CDF[\x01\x02\x05]": "an HDF5 or NetCDF file",
    rb"ARROW1\0|FEA1": "a Feather file",
    rb"\x93NUMPY|(?s:PK\x03\x04.{26}\w+\.npy)": "a NumPy file",
    rb"\x80[\x02-\x05]": "a Python pickle",
    rb"SQLite format 3": "an SQLite database",
    rb"%PDF-": "a PDF document",
    rb"\{\\rtf": "an RTF document",
    rb"CDOo": "a WinBUGS document (odc)",
    rb"\x89PNG|\xff\xd8\xff": "an image",
    rb"7z\xbc\xaf|Rar!\x1a|\x28\xb5\x2f\xfd|(?s:.{257}ustar[\0 ])": "an archive",
    rb"(?i:(\xef\xbb\xbf)?\s*<(!doctype html|html|\?xml|table))": "a web page or XML file",
    rb"version https://git-lfs": "a Git LFS pointer to the data",
}
_PACKED_BYTES, _PACKED_CELLS = "data:;base64,", "[\n["


@dataclass(eq=False)
class Contents:
    """A file's `sheets`, which are text or rows of typed cells, or else its `values`. A lone sheet is named None.

    `original` is the text or bytes that `values` were read from. `tables` keeps those made from the sheets.
    """

    file: str
    sheets: dict[str | None, Any]
    values: Any = None
    original: SourceText | bytes = b""
    guessed_code_page: str | None = None
    tables: dict[object, Any] = field(default_factory=dict)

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
    if packed:
        return _unpacked(path, span, tuple(packed.items()))
    status = files.status_of(path, span)
    return _read(path, span, encoding, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


@lru_cache(maxsize=8)
def _read(path: Path, span: Span, encoding: str | None, version: object) -> Contents:
    return _from_bytes(files.read_bytes(path, span, limits.DATA_FILE_BYTES), path, span, encoding)


@lru_cache(maxsize=8)
def _unpacked(path: Path, span: Span, packed: tuple[tuple[str | None, str], ...]) -> Contents:
    name, text = packed[0]
    if name is None and not text.startswith(_PACKED_BYTES):
        return _from_text(SourceText(str(path), text))
    try:
        if name is None:
            return _from_bytes(base64.b64decode(text.removeprefix(_PACKED_BYTES)), path, span, None)
        cells = {name: [*map(list, json.loads(text))] for name, text in packed if text.startswith(_PACKED_CELLS)}
    except (ValueError, TypeError, RecursionError):
        raise SpecError(span, f"The copy of {path.name} under files is damaged.", "Pack the spec again.") from None
    return Contents(str(path), dict(packed) | cells)


def _from_bytes(original: bytes, path: Path, span: Span, encoding: str | None) -> Contents:
    content, kind = original, "a compressed file"
    try:
        if module := next((name for mark, name in _COMPRESSED.items() if content.startswith(mark)), None):
            content = importlib.import_module(module).open(io.BytesIO(content)).read(limits.WORKBOOK_BYTES + 1)
            binary.refuse_too_large(span, unpacked=len(content))
        if other := next((name for mark, name in _NOT_READ.items() if re.match(mark, content)), None):
            raise SpecError(span, f"{path.name} is {other}, which cannot be read.", "Save its table as CSV.")
        kind, reader = next((entry for mark, entry in _READERS.items() if re.match(mark, content)), ("", None))
        if encoding and reader in (binary.stata, binary.parquet):
            raise SpecError(span, f"{kind} names its own encoding.", "Remove that option.")
        if reader:
            # The libraries warn of styles, classes and extensions, none of which bear on values.
            with warnings.catch_warnings(action="ignore"):
                read = reader(content, span, encoding)
            return (
                Contents(str(path), read)
                if reader is binary.workbook
                else Contents(str(path), {}, {} if read is None else read, original)
            )
    except (SpecError, MemoryError, ImportError):
        raise
    except Exception as error:  # a damaged file fails in any layer of a library, each in its own way
        hint = "Save it again, without a password, or as CSV. Unpack an archive."
        reason = " ".join(str(error).split())[:200].rstrip(".") or "it is damaged"
        raise SpecError(span, f"{path.name} cannot be read as {kind}: {reason}.", hint) from None
    text, guess = files.decode_with_guess(content, span, encoding)
    return _from_text(SourceText(str(path), text), guess)


def _from_text(source: SourceText, guess: str | None = None) -> Contents:
    values = notations.named_values(source)
    return Contents(source.file, {None: source.text} if values is None else {}, values, source, guess)
