"""Reading the files that a user names."""

import codecs
import os
import stat
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from specrunner.errors import Span, SpecError, suggestion

# Left to choose among every code page, the detector mistakes short Western European files for exotic ones.
_NARROW_ENCODINGS = ["utf_8", "cp1252"]
_WIDE_ENCODINGS = ["utf_32", "utf_16", "utf_16_le", "utf_16_be"]
_NOT_FOR_FILES = {"idna", "punycode", "unicode-escape", "raw-unicode-escape"}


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
        if encoding and codecs.lookup(encoding).name in _NOT_FOR_FILES:
            raise LookupError(encoding)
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

    likely = _WIDE_ENCODINGS if b"\0" in content else _NARROW_ENCODINGS
    matches = from_bytes(content, cp_isolation=likely, threshold=100, preemptive_behaviour=False)
    # UTF-16 in the wrong byte order decodes too, but has no line ends.
    readable = {
        name for match in matches if _is_text(str(match), b"\0" in content) for name in match.could_be_from_charset
    }
    return min(readable, key=likely.index)


def _is_text(text: str, is_wide: bool) -> bool:
    return "\0" not in text and (not is_wide or "\n" in text or "\r" in text or " " in text)
