"""Reading the files that a user names."""

import codecs
import os
import stat
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from specrunner.errors import Span, SpecError, suggestion

# Left to choose among every encoding ever used, the detector mistakes short files for DOS or mainframe ones.
_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
CODE_PAGES = (*(f"cp{page}" for page in range(1250, 1258)), "cp932", "cp949", "gb18030", "big5hkscs")
# A few labels say little about a language, and most such files are Western European.
_PRIOR_ODDS = {"cp1252": 1.5}
_SAVE_AS_TEXT = """Save it as plain text in UTF-8, or name a data file's encoding, as in encoding: cp1250.
Unpack an archive, and export data from R, SPSS or Stata as CSV."""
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
    """A block in which a failure to read `path` becomes a mistake at `span`."""
    try:
        yield
    except FileNotFoundError:
        raise SpecError(span, f"There is no file {path}.", _nearest_file(path)) from None
    except (OSError, ValueError) as error:
        raise SpecError(span, f"{path} cannot be read: {getattr(error, 'strerror', None) or error}.") from None


def _nearest_file(path: Path) -> str:
    """A hint with the most similar name in the same folder, if one is near."""
    try:
        near = suggestion(path.name, sorted(name for name in os.listdir(path.parent) if name[0] != "."))
    except OSError:
        near = ""
    return near if near.startswith("Did") else "A path in a spec is relative to the spec's folder."


def decode(content: bytes, span: Span, encoding: str | None = None) -> str:
    """Text with composed accents, `\\n` for every line end, and no byte-order mark."""
    try:
        if encoding and codecs.lookup(encoding).name in _NOT_FOR_FILES:
            raise LookupError(encoding)
        text = content.decode(encoding or encoding_of(content, span))
        text.encode()
        if "\0" in text:
            raise ValueError(encoding)
    except (LookupError, ValueError):
        raise SpecError(
            span, f"This is not a text file in {encoding or 'any known encoding'}.", _SAVE_AS_TEXT
        ) from None
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    return unicodedata.normalize("NFC", text.lstrip("\ufeff"))


def encoding_of(content: bytes, span: Span) -> str:
    """The encoding of the bytes: UTF-8 if they are valid as that, and otherwise the best guess of chardet."""
    # Loading the detector would add a tenth to a short run.
    with suppress(UnicodeDecodeError):
        if "\0" not in content.decode():
            return "utf-8"
    import chardet

    guesses = chardet.detect_all(
        content,
        ignore_threshold=True,
        max_bytes=len(content),
        include_encodings=_UNICODE + CODE_PAGES,
        compat_names=False,
    )
    best = max(guesses, key=lambda guess: guess["confidence"] * _PRIOR_ODDS.get(guess["encoding"] or "", 1))
    if best["encoding"] is None:
        raise SpecError(span, "This is not a text file.", _SAVE_AS_TEXT)
    return best["encoding"]
