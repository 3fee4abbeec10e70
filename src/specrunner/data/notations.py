"""Named values in text: Stan's JSON, BUGS's `list(...)`, and R's `dump` and `dput`. Parsed, and never executed."""

import json
import re
from importlib import import_module
from typing import Any

import numpy as np

from specrunner import limits
from specrunner.errors import SpecError
from specrunner.spec.yaml.nodes import SourceText

_JSON = re.compile(r'\s*(\{\s*"|\[\s*[\[{])')
_R = re.compile(r'(?m)^([\w.`"]+ *(<-|= *(c|list|structure)\()|(?i:data)? *(list ?\(\s*[\w.`"]+\s*=|structure\())')
_TOKEN = re.compile(r'#.*|<-|[-+]? ?\.?\d[\d.]*(?:[eE][-+]?\d+)?L?|-?[\w.]+|"(?:\\.|[^"\\])*"|\'[^\']*\'|`[^`]*`|\S')
_WORDS = {"TRUE": 1.0, "T": 1.0, "FALSE": 0.0, "F": 0.0, "Inf": np.inf, "-Inf": -np.inf}
_WORDS |= dict.fromkeys(("NA", "NaN", "NULL", "NA_real_", "NA_integer_", "NA_character_"), np.nan)
_ATTRIBUTES = {".Data": "", ".Dim": "dim", ".Dimnames": "dimnames", ".Names": "names", ".Label": "levels"}
_PLAIN = "A data file holds plain values: numbers, text, 1:5, c(...), list(...) and structure(...), as dump writes."


def named_values(source: SourceText) -> Any:
    """The values as a dict, or a lone value with no name; None if the text is in none of these notations."""
    if _JSON.match(source.text) or source.file.lower().endswith(".json"):
        try:
            return json.loads(source.text, parse_int=float, object_pairs_hook=lambda pairs: _named(pairs, source))
        except (json.JSONDecodeError, RecursionError) as error:
            at, problem = getattr(error, "pos", 0), getattr(error, "msg", "It is nested too deeply")
            hint = "JSON has no comments and no comma before a closing bracket, and a missing value is null."
            raise SpecError(source.span(at, at + 1), f"This is not valid JSON. {problem}.", hint) from None
    return _RText(source).values() if _R.search(source.text[:2000]) else None


def _named(pairs: list[tuple[str, Any]], source: SourceText) -> dict[str, Any]:
    if len(values := dict(pairs)) < len(pairs):
        name = next(name for at, (name, _) in enumerate(pairs) if list(values)[at : at + 1] != [name])
        at = max(0, source.text.rfind(name))
        raise SpecError(source.span(at, at + len(name)), f"{name or 'A blank name'} appears twice.", "Keep one.")
    return values


class _RText:
    def __init__(self, source: SourceText) -> None:
        self.source, self.elements, self.assigned = source, 0, ""
        self.tokens = (found for found in _TOKEN.finditer(source.text) if found[0][0] != "#")
        self.token, self.start, self.next = "", 0, next(self.tokens, None)
        self.take()

    def take(self) -> str:
        """The current token, moving on to the next. It is empty at the end."""
        taken, found, self.next = self.token, self.next, next(self.tokens, None)
        self.token, self.start = (found[0], found.start()) if found else ("", len(self.source.text.rstrip()))
        return taken

    def mistake(self, at: int, message: str, hint: str = _PLAIN) -> SpecError:
        return SpecError(self.source.span(at, at + 1), message, hint)

    def name(self) -> str:
        """The name before an `=` or `<-`, if one comes next."""
        is_named = self.next and self.next[0] in ("=", "<-")
        return (self.take().strip("\"'`"), self.take())[0] if is_named else ""

    def values(self) -> dict[str, Any]:
        pairs: list[tuple[str, Any]] = []
        while self.token:
            self.assigned, at = self.name(), self.start
            if not self.assigned and self.token.lower() in (";", "data"):
                self.take()
            elif isinstance(value := self.value(0), dict) and not self.assigned:
                pairs += value.items()
            elif self.assigned or not (pairs or self.token):
                pairs.append((self.assigned, value))
            else:
                raise self.mistake(at, "This value has no name.", "Write y <- c(...), or list(y = c(...)).")
        return _named(pairs, self.source)

    def value(self, depth: int) -> Any:
        at, token = self.start, self.take()
        if self.token == "(" and depth < limits.YAML_DEPTH:
            return self.call(token, at, depth)
        if len(token) > 1 and token[0] in "\"'":
            return re.sub(r"\\([\"\\])", r"\1", token[1:-1])
        try:
            first = _WORDS[token] if token in _WORDS else float(token.replace(" ", "").removesuffix("L"))
            if self.token != ":":
                return first
            last = int((self.take(), self.take())[1].removesuffix("L"))
            self.elements += abs(last - int(first))
        except (ValueError, OverflowError):
            raise self.mistake(at, f"Expected a value, but found {token[:60] or 'the end of the file'}.") from None
        if self.elements > limits.YAML_NODES:
            raise self.mistake(at, f"These ranges are too long: the limit is {limits.YAML_NODES:,} values.", "")
        return (np.arange(first, last + 0.5) if first <= last else np.arange(first, last - 0.5, -1)).tolist()

    def call(self, function: str, at: int, depth: int) -> Any:
        pairs: list[tuple[str, Any]] = []
        while self.take() != ")":
            if self.token == ")" and not pairs:
                continue
            pairs.append((self.name(), self.value(depth + 1)))
            if self.token not in (",", ")"):
                raise self.mistake(self.start, f"Expected a comma, or the bracket that closes {function}(.")
        if function in ("c", "list") and any(name for name, _ in pairs):
            return _named(pairs, self.source)
        if function in ("c", "list"):
            return [item for _, each in pairs for item in (each if function == "c" and type(each) is list else [each])]
        if function in ("integer", "double", "numeric", "character") and pairs == [("", 0.0)]:
            return []
        if function != "structure":
            raise self.mistake(at, f"{function[:60]}(...) would have to be run, and files never are.")
        try:
            return self.structure(dict(pairs), at, depth)
        except (ValueError, TypeError, LookupError, OverflowError):
            raise self.mistake(at, "These values do not fit their dimensions, names or levels.", "") from None

    def structure(self, written: dict[str, Any], at: int, depth: int) -> Any:
        """A factor, an array, a data frame or a named vector, as the library that reads R's own files gives it."""
        parts: Any = {_ATTRIBUTES.get(k, k): v if isinstance(v, list | dict) else [v] for k, v in written.items()}
        values = _named([*zip(parts["names"], parts[""], strict=True)], self.source) if "names" in parts else parts[""]
        if "levels" in parts:
            return import_module("pandas").Categorical.from_codes(
                np.nan_to_num(parts[""]).astype(int) - 1, parts["levels"]
            )
        if rows := parts.get("row.names"):
            return import_module("pandas").DataFrame(values, index=rows if isinstance(rows[0], str) else None)
        if "dim" not in parts:
            return values
        in_bugs_words, in_bugs_place = ".Data" in written, depth > 0 and not self.assigned
        if depth and "dim" not in written and in_bugs_words != in_bugs_place and sum(n > 1 for n in parts["dim"]) > 1:
            hint = "For rows, write structure(.Data=..., .Dim=...) in a list with no name; for columns, dim= for .Dim=."
            raise self.mistake(at, "BUGS would fill this array by rows, and R by columns.", hint)
        by_rows = in_bugs_words and in_bugs_place and "dim" not in written
        array = np.array(values, dtype=object).reshape([*map(int, parts["dim"])], order="C" if by_rows else "F")
        names = parts.get("dimnames", ())
        axes = enumerate(names.values() if isinstance(names, dict) else names)
        labels = {f"dim_{axis}": np.atleast_1d(own) for axis, own in axes if own == own}
        return import_module("xarray").DataArray(array).assign_coords(labels) if labels else array
