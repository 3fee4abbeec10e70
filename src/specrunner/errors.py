"""Mistakes in a spec or its data, and where they were made."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

_EXCERPT_WIDTH = 100
_MOST_PLACES = 50  # Each hint searches all names, so thousands of mistakes would take minutes.


@dataclass(frozen=True)
class Span:
    """A stretch of one line of a file. Lines and columns count from 1; `excerpt` is the whole line."""

    file: str
    line: int = 1
    column: int = 1
    length: int = 1
    excerpt: str = ""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"

    def underlined(self) -> list[str]:
        """The line with carets beneath the span, cut to a readable width."""
        if not self.excerpt.strip():
            return []
        start = max(0, self.column - 1 - _EXCERPT_WIDTH // 2) if len(self.excerpt) > _EXCERPT_WIDTH else 0
        shown = "".join(c if c.isprintable() else " " for c in self.excerpt[start : start + _EXCERPT_WIDTH])
        offset = self.column - 1 - start
        carets = "^" * max(1, min(self.length, len(shown) - offset))
        gutter = str(self.line)
        return [f"  {gutter} | {shown.rstrip()}", f"  {' ' * len(gutter)} | {' ' * offset}{carets}"]


@dataclass(frozen=True)
class Mistake:
    """What is wrong at one place, and in `hint` what would be accepted."""

    span: Span
    message: str
    hint: str = ""

    def __str__(self) -> str:
        hint = [f"  {line}" for line in self.hint.splitlines()]
        return "\n".join([f"{self.span}: {self.message}", *self.span.underlined(), *hint])


class SpecError(Exception):
    """The spec or its data is at fault: one mistake, or several independent ones."""

    def __init__(self, span: Span, message: str, hint: str = "", *more: Mistake) -> None:
        super().__init__(span, message, hint, *more)
        self.mistakes = (Mistake(span, message, hint), *more)

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.mistakes))

    def _render_traceback_(self) -> list[str]:
        """The message alone, which IPython shows in place of a call stack that says nothing about the spec."""
        return [str(self)]


class NoAnswer(Exception):
    """The query has no answer, or none that can be trusted. The message says why, as a sentence."""


class ImproperPrior(NoAnswer):
    """The query is of a prior that is no distribution."""


class Mistakes:
    """Gathers independent mistakes so that they are reported together."""

    def __init__(self) -> None:
        self.found: list[Mistake] = []

    @contextmanager
    def gathering(self) -> Iterator[None]:
        try:
            yield
        except SpecError as error:
            self.found.extend(error.mistakes)
            if len({mistake.span for mistake in self.found}) >= _MOST_PLACES:
                self.raise_if_any()

    def raise_if_any(self) -> None:
        if self.found:
            first, *more = sorted(dict.fromkeys(self.found), key=lambda m: (m.span.file, m.span.line, m.span.column))
            raise SpecError(first.span, first.message, first.hint, *more)


def listed(words: Iterable[object], conjunction: str = "and", most: int = 12) -> str:
    """`a, b and c`, cut short after `most` words."""
    names = [str(word) for word in words]
    if len(names) > most:
        return f"{', '.join(names[:most])} and {len(names) - most} more"
    return f"{', '.join(names[:-1])} {conjunction} {names[-1]}" if len(names) > 1 else "".join(names)


def suggestion(word: str, choices: Iterable[str], kind: str = "names") -> str:
    """A hint with the nearest valid name, or all of them when none is near."""
    by_folded = {choice.casefold(): choice for choice in choices}
    word = word.casefold()[:200]
    # Two letters in common make MLE as near to len as to a slip of its own.
    alike = [
        c for c in by_folded if len(word) > 3 or len(c) > 3 or c[:1] == word[:1] or {*word} <= {*c} or {*c} <= {*word}
    ]
    if near := difflib.get_close_matches(word, alike, n=1, cutoff=0.65):
        return f"Did you mean {by_folded[near[0]]}?"
    return f"The {kind} here are {listed(by_folded.values())}." if by_folded else ""
