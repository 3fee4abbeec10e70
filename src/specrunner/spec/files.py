"""Reading the files that a user names."""

import codecs
import os
import stat
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from specrunner.errors import Span, SpecError, suggestion

# Left to choose among every encoding ever used, the detector mistakes short files for DOS or mainframe ones.
_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_CODE_PAGES = (*(f"cp{page}" for page in range(1250, 1258)), "cp932", "cp949", "gb18030", "big5hkscs")
# A few labels say little about a language, and most such files are Western European.
_PRIOR_ODDS = {"cp1252": 1.5}
_SAVE_AS_TEXT = "Save it as plain text in UTF-8, or name a data file's encoding, as in encoding: cp1250."
_NOT_FOR_FILES = {"idna", "punycode", "unicode-escape", "raw-unicode-escape"}


def _status_of(path: Path, span: Span) -> os.stat_result:
    """The status of a regular file. Mistakes are reported at `span`."""
    with _explained(path, span):
        status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise SpecError(span, f"{path} is not a regular file.", "Name a file, not a folder, device or pipe.")
    return status


def version_of(path: Path, span: Span) -> str:
    """A mark that changes whenever the file does."""
    status = _status_of(path, span)
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def read_bytes(path: Path, span: Span, limit: int) -> bytes:
    """The content of a regular file of at most `limit` bytes."""
    size = _status_of(path, span).st_size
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


def decode(content: bytes, span: Span) -> str:
    """Text with composed accents, `\\n` for every line end, and no byte-order mark."""
    return decode_with_guess(content, span, None)[0]


def decode_with_guess(content: bytes, span: Span, encoding: str | None) -> tuple[str, str | None]:
    """The same in a given encoding, if any, with the code page if one had to be guessed."""
    try:
        if encoding and codecs.lookup(encoding).name in _NOT_FOR_FILES:
            raise LookupError(encoding)
        text = content.decode(used := encoding or _encoding_of(content))
        if encoding:
            text.encode()  # some codecs give lone surrogates
        if "\0" in text:
            raise ValueError(encoding)
    except (LookupError, ValueError):
        message = f"This is not a text file in {encoding or 'any known encoding'}."
        raise SpecError(span, message, _SAVE_AS_TEXT) from None
    return normalised(text), used if used in _CODE_PAGES and not encoding else None


def normalised(text: str) -> str:
    """The text with composed accents, `\\n` for every line end, and none of the marks that editors do not show."""
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    return unicodedata.normalize("NFC", text.replace("\ufeff", "").replace("\u200b", "").replace("\x1a", ""))


def code_page_caution(file: str, guess: str | None, labels: Iterable[object]) -> str:
    """A warning for the report if the letters of these labels rest on a guessed code page; otherwise empty."""
    example = guess and next((label for label in labels if isinstance(label, str) and not label.isascii()), None)
    if not example:
        return ""
    return (
        f'{Path(file).name} is not Unicode, and was read as {guess}, which gives the label "{example[:60]}". '
        "If that is wrong, save the file as UTF-8 or name its encoding in the spec."
    )


def _encoding_of(content: bytes) -> str:
    """The encoding of the bytes. Raises LookupError if they are not text."""
    import chardet

    guesses = chardet.detect_all(
        content,
        ignore_threshold=True,
        max_bytes=len(content) + 1,
        include_encodings=_UNICODE + _CODE_PAGES,
        compat_names=False,
    )
    best = max(guesses, key=lambda guess: guess["confidence"] * _PRIOR_ODDS.get(guess["encoding"] or "", 1))
    return codecs.lookup(best["encoding"] or "none").name
