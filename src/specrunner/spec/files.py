"""Reading the files that a user names."""

import os
import stat
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from specrunner.errors import Span, SpecError, suggestion

# Left to choose among every code page, the detector mistakes short Western European files for exotic ones.
_LIKELY_ENCODINGS = ["utf_8", "utf_16", "utf_32", "utf_16_le", "utf_16_be", "cp1252"]


def status_of(path: Path, span: Span) -> os.stat_result:
    """The status of a regular file. Mistakes are reported at `span`."""
    with _explained(path, span):
        status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise SpecError(span, f"{path} is not a regular file.", "Name a file, not a folder, device or pipe.")
    return status


def read_bytes(path: Path, span: Span, limit: int) -> bytes:
    """The content of a regular file of at most `limit` bytes."""
    size = status_of(path, span).st_size
    if size > limit:
        raise SpecError(span, f"{path} is too large: the limit is {limit // 1_000_000} MB.")
    with _explained(path, span), path.open("rb") as file:
        return file.read(size)


@contextmanager
def _explained(path: Path, span: Span) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise SpecError(span, f"There is no file {path}.", _nearest_file(path)) from None
    except (OSError, ValueError) as error:
        raise SpecError(span, f"{path} cannot be read: {getattr(error, 'strerror', None) or error}.") from None


def _nearest_file(path: Path) -> str:
    try:
        near = suggestion(path.name, sorted(os.listdir(path.parent)))
    except OSError:
        near = ""
    return near if near.startswith("Did") else "A path in a spec is relative to the spec's folder."


def decode(content: bytes, span: Span, encoding: str | None = None) -> str:
    """Text with composed accents, `\\n` for every line end, and no byte-order mark."""
    try:
        text = content.decode(encoding or _encoding_of(content))
        text.encode()
    except (LookupError, ValueError):
        problem = f"is not {encoding} text" if encoding else "is not text in a known encoding"
        hint = "Save it as UTF-8. For a data file you can instead name its encoding, as in encoding: cp1250."
        raise SpecError(span, f"The file {problem}.", hint) from None
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    return unicodedata.normalize("NFC", text.lstrip("\ufeff"))


def _encoding_of(content: bytes) -> str:
    if content.isascii() and b"\0" not in content:
        return "ascii"
    from charset_normalizer import from_bytes

    matches = from_bytes(content, cp_isolation=_LIKELY_ENCODINGS, threshold=100, preemptive_behaviour=False)
    readable = {name for match in matches if "\0" not in str(match) for name in match.could_be_from_charset}
    for name in ("utf_8", "utf_32", "utf_16", "cp1252", "utf_16_le", "utf_16_be"):
        if name in readable:
            return name
    raise LookupError
