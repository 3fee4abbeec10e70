"""YAML values that remember their place in the file, typed as in YAML 1.2."""

import re
from bisect import bisect_right
from dataclasses import dataclass, field
from functools import cached_property

from specrunner.errors import Span, SpecError
from specrunner.frozen import frozen
from specrunner.language.grammar import TRUTHS
from specrunner.language.grammar_hints import NUMBER_RANGE

_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_SPECIAL_NUMBER = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
_OTHER_BASE = re.compile(r"0x[0-9a-fA-F]{1,16}|0o[0-7]{1,21}")
_NULLS = {"", "~", "null", "Null", "NULL"}
_MINUSES = str.maketrans("−–", "--")
_ANCHOR_OR_TAG = re.compile(r"([&!]\S*\s+)*")

# What stands in the file for one visible character of a scalar's value, by the scalar's style. Group 1 is invisible.
_WRITTEN_CHARACTER = {
    "'": re.compile(r"(\s)|''|\S"),
    '"': re.compile(r"(\s|\\[\sntrvf_NLP])|\\x..|\\u....|\\U........|\\.|\S"),
    "": re.compile(r"(\s)|\S"),
}


@frozen(eq=False)
class SourceText:
    """A file's text. For a spec, `packed` holds the files inside it: by path, the text of each sheet, or of None."""

    file: str
    text: str = field(repr=False)
    packed: dict[str, dict[str | None, str]] = field(default_factory=dict, repr=False)

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *(found.end() for found in re.finditer("\n", self.text))]

    def span(self, start: int, end: int) -> Span:
        """The place of `text[start:end]`, cut at the end of its first line."""
        line = bisect_right(self.line_starts, start) - 1
        column, excerpt = start - self.line_starts[line], self.lines[line]
        return Span(self.file, line + 1, column + 1, max(1, min(end - start, len(excerpt) - column)), excerpt)


@dataclass(eq=False, slots=True)
class YamlNode:
    source: SourceText
    start: int
    end: int

    @property
    def span(self) -> Span:
        return self.source.span(self.start, self.end)

    @property
    def written(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def is_null(self) -> bool:
        return isinstance(self, Scalar) and not self.style and self.text in _NULLS


@dataclass(eq=False, slots=True)
class Scalar(YamlNode):
    """One value. `style` is empty for a plain scalar, and otherwise the quote or block sign that opens it."""

    text: str
    style: str = ""
    _offsets: list[int] | None = None

    @property
    def value(self) -> str | float | bool | None:
        if self.style:
            return self.text
        text = self.text if self.text.isascii() else self.text.translate(_MINUSES)
        if _NUMBER.fullmatch(text):
            number = float(text)
            if abs(number) == float("inf") or (number == 0 and text.lower().partition("e")[0].strip("+-0.")):
                raise SpecError(self.span, f"{text[:40]} is out of range.", NUMBER_RANGE)
            return number
        if text in _NULLS:
            return None
        if text in TRUTHS:
            return bool(TRUTHS[text])
        if _SPECIAL_NUMBER.fullmatch(text):
            return float(text.replace(".", ""))
        return float(int(text, 0)) if _OTHER_BASE.fullmatch(text) else self.text

    def span_at(self, offset: int, length: int) -> Span:
        """The place in the file of a stretch of `text`, whatever quoting, folding and indenting came between."""
        if self._offsets is None:
            self._offsets = self._align()
        last = len(self._offsets) - 1
        first, final = (self._offsets[max(0, min(at, last))] for at in (offset, offset + length - 1))
        return self.source.span(first, final + 1)

    def _align(self) -> list[int]:
        """For each character of `text`, its offset in the file."""
        text = self.source.text
        prefix = _ANCHOR_OR_TAG.match(text, self.start, self.end)
        start = prefix.end() if prefix else self.start
        if self.style in ("|", ">"):
            start = text.find("\n", start, self.end) + 1 or start
        elif self.style:
            start += 1
        pattern = _WRITTEN_CHARACTER.get(self.style, _WRITTEN_CHARACTER[""])
        visible = (found.start() for found in pattern.finditer(text, start, self.end) if not found[1])
        offsets, at = [], start - 1
        for character in self.text:
            at = min(at + 1, self.end) if character.isspace() else next(visible, at)
            offsets.append(at)
        return offsets or [self.start]


@dataclass(eq=False, slots=True)
class Items(YamlNode):
    items: list[YamlNode]


@dataclass(eq=False, slots=True)
class Entries(YamlNode):
    """A mapping, whose keys are distinct scalars."""

    entries: list[tuple[Scalar, YamlNode]]

    def get(self, key: str) -> YamlNode | None:
        return next((value for name, value in self.entries if name.text == key), None)

    def without(self, *keys: str) -> "Entries":
        return Entries(self.source, self.start, self.end, [pair for pair in self.entries if pair[0].text not in keys])


def described(node: YamlNode) -> str:
    """A node as a message names it."""
    if isinstance(node, Scalar):
        text = " ".join(node.text.split())
        shown = text if len(text) <= 40 else f"{text[:37]}..."
        return "nothing" if node.is_null else f'"{shown}"' if node.style else shown
    return "a list" if isinstance(node, Items) else "a mapping"
