"""Numbers and lists as students type them. An answer is parsed, and never executed."""

import math
import operator
import re
import unicodedata
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any

from specrunner.errors import SpecError, listed
from specrunner.exercises.marking.pasted import as_typed
from specrunner.language import syntax
from specrunner.language.grammar import parse

_LONGEST = 5000
_SIGNS = str.maketrans("−–—⁄“”‘’", "---/\"\"''")
_OPERATORS: dict[str, Callable[..., float]] = {
    "+": operator.add,
    "-": lambda *both: operator.sub(*both) if len(both) == 2 else -both[0],
    "*": operator.mul,
    "/": operator.truediv,
    "^": math.pow,
}
_FUNCTIONS = {"sqrt": math.sqrt, "exp": math.exp, "log": math.log, "ln": math.log}
_CONSTANTS = {"pi": math.pi, "π": math.pi, "e": math.e, "yes": 1.0, "no": 0.0}
_FILLER = re.compile(r"^(about|approx(imately|\.)?|between|from)\s+", re.IGNORECASE)
_DATE = re.compile(r"\d{1,4}([-/.])\d\d?\1\d{1,4}([ T]\d\d?:.*)?|\d\d?[-. ]+[A-Za-zä]{3}\.?|[A-Za-zä]{3}[- ]\d\d")
_SPACED_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}([ ']\d{3})+([.,]\d+)?")
# In order of trust. A comma with a space after it is not a decimal comma.
_SEPARATORS = [
    *map(re.compile, (";", r",\s+", r"\s+(?:to|and)\s+|\s*\.\.+\s*", ",", r"(?<=[\d%])\s*-(?=\s|[\d.])", r"\s+"))
]
_BETWEEN_GROUPS = re.compile(r"(?<=[])}])\s*(?:[,;∪Uu&]|and|or)?\s*(?=[\[({])")
_NAME_OF_AN_INTERVAL = re.compile(r"^[^=≈∈:]*[=≈∈:]\s*(?=[\[({]|[^=]*$)")
_WHOLE_NUMBERS = re.compile(r"\{\s*-?\d+(\s*[,;]\s*-?\d+)*\s*\}")


class Unreadable(Exception):
    """Why an answer cannot be marked."""


def tidied(answer: str) -> str:
    """The answer in plain characters, without an opening `=` or a closing full stop."""
    if len(answer) > _LONGEST:
        raise Unreadable("It is too long.")
    answer = as_typed(answer)
    # Compatibility forms would make 10² into 102, and 1½ into 11/2.
    answer = re.sub("[⁻⁰¹²³⁴-⁹]+", r"^\g<0>", re.sub(r"(?<=\d)(?=[¼-¾⅐-⅞])", " ", answer))
    text = " ".join(unicodedata.normalize("NFKC", answer).translate(_SIGNS).split())
    return re.sub(r"(?<=[\w)\]}%])\.$", "", text.lstrip("'=≈~ ") if text.count("'") < 2 else text)


def unquoted(text: str) -> str:
    return text.strip().strip("\"'").strip().casefold()


def number(text: str) -> float:
    """The value of a typed number; of a chain such as `E(p) = 11/35 ≈ 0.314`, that of the last link."""
    links = split(text, re.compile("(?<![<>!=])=(?!=)|≈"))
    return [*map(_number, links[1:] or links)][-1]


def _number(text: str) -> float:
    text = _FILLER.sub("", text)
    if _DATE.fullmatch(text):
        raise Unreadable(f"{text} looks like a date: a spreadsheet may have made it from a fraction.")
    plain = re.sub("[ ']", "", text) if _SPACED_THOUSANDS.fullmatch(text) else text
    plain = re.sub(r"(?<![\d.,])(\d),(?=\d+[eE][-+]?\d)", r"\1.", plain)
    plain = re.sub(r"[\d.]*\d,[\d.,]*\d|\d+(\.\d{3}){2,}", lambda digits: _with_point(digits[0]), plain)
    plain = re.sub(r"([\d.]+)\s*(%|per ?cent)", r"\1e-2", re.sub(r"(?<=\d)\s*[xX]\s*(?=10\^)", "*", plain))
    value = constant(parsed(plain, f"{text or 'Nothing'} is not a number."))
    if isinstance(value, list):
        raise Unreadable("One number is needed, not a list.")
    return value


def parsed(text: str, otherwise: str) -> syntax.Expression:
    """The text as an expression. Raises `Unreadable(otherwise)` if it is none."""
    try:
        return parse(text)
    except SpecError:
        raise Unreadable(otherwise) from None


def constant(expression: syntax.Expression) -> Any:
    """The value of arithmetic on numbers, as a float, or a list of such values."""
    try:
        match expression:
            case syntax.ListOf(items):
                return [*map(constant, items)]
            case syntax.Number(value):
                return float(value)
            case syntax.Name(name) if name.casefold() in _CONSTANTS:
                return _CONSTANTS[name.casefold()]
            case syntax.Operation(sign, operands) if sign in _OPERATORS:
                return _finite(_OPERATORS[sign](*(_finite(constant(operand)) for operand in operands)))
            case syntax.Call(syntax.Name(name), (argument,)) if name in _FUNCTIONS:
                return _FUNCTIONS[name](_finite(constant(argument.value)))
    except (ArithmeticError, ValueError):
        raise Unreadable(f"{expression.source} has no finite value.") from None
    raise Unreadable(f"{expression.source} is not a number.")


def items(text: str, count: int, wanted: str) -> list[str]:
    """The parts of a list that should have `count` of them."""
    inner = unwrapped(text)
    if count == 1:
        return [inner]
    for separator in (_BETWEEN_GROUPS, *_SEPARATORS):
        parts = split(inner, separator)
        # Between spaces alone, a dash that touches its number is a minus sign.
        if len(parts) == count and all(parts) and not ("-" in separator.pattern and re.search(r"\d\s-[\d.]", inner)):
            return parts
    raise Unreadable(f"{wanted} needed.")


def intervals(text: str) -> list[list[float]]:
    """The ends of each piece of a typed interval, in increasing order."""
    text = _NAME_OF_AN_INTERVAL.sub("", text)
    if re.fullmatch(r"-?\d+,\d+", text):
        raise Unreadable(f"{text} could be one number or the two ends of an interval.")
    # All but one of the pairs of brackets around the whole go.
    while unwrapped(unwrapped(text)) != unwrapped(text):
        text = unwrapped(text)
    pieces = split(unwrapped(text), _BETWEEN_GROUPS)
    pieces = pieces if all(unwrapped(piece) != piece for piece in pieces) else [text]
    return sorted(ends for piece in pieces for ends in _ends(piece))


def _ends(piece: str) -> list[list[float]]:
    """The pairs of ends in an interval, a single point such as `{0.5}`, or a set of runs such as `{1, 2, 5}`."""
    if _WHOLE_NUMBERS.fullmatch(piece):
        members = {*map(float, re.findall(r"-?\d+", piece))}
        firsts, lasts = (sorted(k for k in members if k + step not in members) for step in (-1, 1))
        return [[first, last] for first, last in zip(firsts, lasts, strict=True)]
    if point := re.fullmatch(r"\{([^,;\s]+)\}", piece):
        return [[number(point[1])] * 2]
    sides = re.split(r"±|\+/-", unwrapped(piece))
    if len(sides) == 2:
        centre, reach = map(number, sides)
        return [[centre - reach, centre + reach]]
    piece = re.sub(r"\s*(<=?|≤)\s*[^\W\d][^<≤]*(<=?|≤)\s*", "; ", piece)
    low, high = items(piece, 2, "An interval with two ends, such as [0.1, 0.4], is")
    if ("%" in low) != ("%" in high) and number(low):
        raise Unreadable("Only one end is a percentage.")
    return [[number(low), number(high)]]


def by_label(text: str, labels: Sequence[str]) -> dict[str, str] | None:
    """The parts of `A: 0.2, B: 0.8`, or None if the text names no label."""
    inner, spelt = unwrapped(text), sorted(labels, key=len, reverse=True)
    options = "|".join(f"({re.escape(label).replace(',\\ ', r',\s*')})" for label in spelt)
    name = rf"(?:^|[,;]\s*|\s+)[\"'(]?(?:[^\W\d]\w*\[\"?)?(?:{options})\"?[]\"')]?\s*[:=]"
    marks = list(re.finditer(name, inner, re.IGNORECASE))
    if not marks and not re.search("[:=]", inner):
        return None
    ends = [mark.start() for mark in marks[1:]] + [len(inner)]
    parts = {spelt[(mark.lastindex or 0) - 1]: inner[mark.end() : end] for mark, end in zip(marks, ends, strict=False)}
    if not marks or marks[0].start() or len(parts) < len(marks) or any(re.search("[:=]", x) for x in parts.values()):
        raise Unreadable(f"The labels are {listed(labels)}, each at most once.")
    return {label: part.strip(" ,;") for label, part in parts.items()}


def unwrapped(text: str) -> str:
    """The text without one pair of brackets around the whole, of any kind, or R's `c( )`."""
    text = text.strip()
    body = text.removeprefix("c") if text.startswith("c(") else text
    depths = _depths(body)
    return body[1:-1].strip() if len(body) > 1 and depths[-1] == 0 and all(depths[:-1]) else text


def split(text: str, separator: re.Pattern[str]) -> list[str]:
    """The parts of the text between those separators that no brackets enclose."""
    depths, parts, start = [0, *_depths(text)], [], 0
    for mark in separator.finditer(text):
        if not depths[mark.start()]:
            parts.append(text[start : mark.start()].strip())
            start = mark.end()
    return [*parts, text[start:].strip()]


def _depths(text: str) -> list[int]:
    """How many brackets are open after each character."""
    return list(accumulate((c in "([{") - (c in ")]}") for c in text))


def _finite(value: Any) -> float:
    if not isinstance(value, float) or not math.isfinite(value):
        raise ValueError(value)
    return value


def _with_point(digits: str) -> str:
    """A run of digits, points and commas, rewritten with a decimal point and no other mark."""
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", digits):
        raise Unreadable(f"{digits} could mean {digits.replace(',', '.')} or {digits.replace(',', '')}.")
    if re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+(\.\d+)?", digits):
        return digits.replace(",", "")
    if re.fullmatch(r"\d+,\d+|[1-9]\d{0,2}(\.\d{3})+(,\d+)?", digits):
        return digits.replace(".", "").replace(",", ".")
    raise Unreadable(f"{digits} is not a number.")
