"""Long displayed formulas broken across lines, which neither MathML nor GitHub does by itself."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise

from specrunner.frozen import frozen

LINE = 44.0  # ems: the text of a report is about this wide, on GitHub and in HTML
_INDENT, _WIDEST_LEFT = 2.0, 16.0

_TOKEN = re.compile(
    r"\\(?:begin|end)\{[a-z*]+\}|\\text\{[^{}]*\}|\\(?:left|right|middle|[Bb]igg?[lr]?)(?![a-zA-Z])\s*(?:\\[a-zA-Z]+|\\?.)"
    r"|\\[a-zA-Z]+|\\.|\s+|.",
    re.DOTALL,
)
_RELATIONS = {"=", r"\sim", r"\propto", r"\approx", r"\lt", r"\gt", r"\le", r"\ge", r"\ne", r"\in", r"\mid"}
_STEPS = ("=", r"\approx", r"\propto")
_OPERATORS = {"+", "-", r"\times", r"\cdot", r"\land", r"\lor"}
_FRACTIONS, _LARGE = (r"\frac", r"\tfrac", r"\dfrac", r"\binom"), (r"\sum", r"\prod", r"\int")
_SPELLED = {rf"\{name}" for name in ("exp", "log", "sin", "cos", "min", "max", "det", "lim", "arg")}
_WIDTHS = {r"\quad": 1.0, r"\qquad": 2.0, r"\,": 0.17, r"\;": 0.28, "\\ ": 0.33, r"\!": 0.0, ",": 0.45, ".": 0.3}
_WIDTHS |= dict.fromkeys("()[]", 0.45) | dict.fromkeys(_RELATIONS | _OPERATORS | {r"\ldots", r"\cdots"}, 1.3)
_WIDTHS |= dict.fromkeys(_LARGE, 1.6) | dict.fromkeys(_SPELLED, 1.7)
_UNSEEN = re.compile(r"\s+|&|\\(?:math[a-z]+|operatorname|boldsymbol|[a-z]+style|overline|bar|(?:wide)?(?:hat|tilde))")
# How bad a break is before each, and within each pair of brackets.
_COSTS = dict.fromkeys(_RELATIONS, 0.5) | dict.fromkeys(_OPERATORS, 2.5) | dict.fromkeys(_LARGE, 3.5) | {r"\cdot": 4.5}
_COST_OF_BRACKETS, _COST_IN_PRODUCT, _COST_OF_EMPTY_LINE = 4, 3.5, 5
_SPACE_AT_END = re.compile(r"(?:\\[ ,;]|\\q?quad\b|\s)+$")  # which would push the formula off centre


@frozen
class _Atom:
    """A token; or a group in braces, `\\left` or `\\begin`, with its opening, its atoms and its closing."""

    token: str
    inside: "tuple[_Atom, ...]" = ()
    closing: str = ""

    def __str__(self) -> str:
        return self.token + _text(self.inside) + self.closing


type _Atoms = tuple[_Atom, ...]


def _text(atoms: _Atoms) -> str:
    return "".join(map(str, atoms))


def _parsed(tokens: Iterator[str]) -> tuple[_Atoms, str]:
    """The atoms up to the token that closes their group, and that token."""
    atoms: list[_Atom] = []
    for token in tokens:
        if re.match(r"\}|\\end\{|\\right(?![a-zA-Z])", token):
            return tuple(atoms), token
        opens = re.match(r"\{|\\begin\{|\\left(?![a-zA-Z])", token)
        atoms.append(_Atom(token, *_parsed(tokens)) if opens else _Atom(token))
    return tuple(atoms), ""


def _split(atoms: _Atoms, separator: str) -> list[_Atoms]:
    cuts = [-1, *(place for place, atom in enumerate(atoms) if atom.token == separator), len(atoms)]
    return [atoms[start + 1 : end] for start, end in pairwise(cuts)]


def _units(atoms: _Atoms) -> Iterator[_Atoms]:
    """The atoms in runs that belong together: a fraction with its parts, and anything with its scripts."""
    unit, owed = list[_Atom](), 0
    for atom in atoms:
        is_space = atom.token.isspace()
        if unit and not (owed or is_space or atom.token in ("^", "_", "'")):
            yield tuple(unit)
            unit = []
        unit.append(atom)
        owed = max(owed - (not is_space), 0) + (2 if atom.token in _FRACTIONS else atom.token in ("^", "_"))
    if unit:
        yield tuple(unit)


def _width(atoms: _Atoms) -> float:
    """An estimate in ems."""
    return sum(map(_unit_width, _units(atoms)))


def _unit_width(unit: _Atoms) -> float:
    first, *rest = [atom for atom in unit if not atom.token.isspace()] or unit
    later = max((_width((atom,)) for atom in rest if atom.token not in ("^", "_")), default=0)
    if first.token in _FRACTIONS:
        return later + 0.4
    if first.token.startswith(r"\begin"):
        rows = [[*map(_width, _split(row, "&"))] for row in _split(first.inside, "\\\\")]
        own = 0.5 + sum(max(row[i] for row in rows if i < len(row)) for i in range(max(map(len, rows))))
    elif first.closing:
        own = _width(first.inside) + (first.token != "{") * 1.3
    elif first.token.startswith(r"\text{"):
        own = 0.5 * (len(first.token) - len(r"\text{}"))
    else:
        own = 0.0 if _UNSEEN.fullmatch(first.token) else _WIDTHS.get(first.token, 0.56)
    return max(own, 0.7 * later) if first.token in _LARGE else own + 0.7 * later


def width(latex: str) -> float:
    """An estimate of the formula's width in ems."""
    return _width(_parsed(iter(_TOKEN.findall(latex)))[0])


def _opened(atoms: _Atoms, room: float) -> Iterator[_Atoms]:
    """The units, with those that are too wide for a line rewritten so that they can be broken."""
    units = list(_units(atoms))
    for before, unit in zip([(_Atom(""),), *units], units, strict=False):
        first, *rest = unit
        parts = [atom for atom in rest if not atom.token.isspace()]
        if _unit_width(unit) <= room:
            yield unit
        elif first.token.startswith(r"\left") and r"\middle" not in str(first):
            opening, closing = first.token.replace("left", "Bigl", 1), first.closing.replace("right", "Bigr", 1)
            yield from ((_Atom(opening),), *_opened(first.inside, room), (_Atom(closing), *rest))
        elif first.token in _FRACTIONS[:3] and len(parts) == 2 and all(part.token == "{" for part in parts):
            above, below = (replace(part, token=r"\left[", closing=r"\right]") for part in parts)
            power = _Atom("^"), _Atom("{", (_Atom("-1"),), "}")
            numerator = () if _text(above.inside) == "1" else (above, _Atom(r"\times"), _Atom(" "))
            product = (*numerator, below, *power)
            is_argument = before[0].token in (*_SPELLED, "/")
            yield from _opened((_Atom(r"\left(", product, r"\right)"),) if is_argument else product, room)
        else:
            yield unit


def _costs(units: list[_Atoms]) -> Iterator[float | None]:
    """For each unit, how bad a break before it would be; None where there may be none."""
    depth, previous = -1, "("  # The start is like an opening bracket, but no deeper.
    for token in (unit[0].token for unit in units):
        after_opening = re.match(r"[(\[]|\\lbrace|\\[Bb]igg?l", previous) is not None
        cost = _COSTS.get(token)
        is_differential = (previous, token) == (r"\,", "d")
        if after_opening or is_differential or previous in _RELATIONS | _OPERATORS:
            cost = None
        elif previous in (r"\quad", r"\qquad"):
            cost = 0
        elif previous in ("\\ ", r"\,", r"\;") or (previous == "," and token not in _WIDTHS):
            cost = cost or (_COST_IN_PRODUCT if previous == r"\," else 1.5)
        elif cost is None and token in _FRACTIONS:
            cost = _COST_IN_PRODUCT
        depth += after_opening - (re.match(r"[)\]]|\\rbrace|\\[Bb]igg?r", previous) is not None)
        if depth and cost and token in _RELATIONS:
            cost = _COST_IN_PRODUCT  # It is that of a named argument.
        yield None if cost is None else cost + _COST_OF_BRACKETS * depth
        previous = token


def _lines(atoms: _Atoms, room: float) -> list[str]:
    """The atoms as lines of at most this width, if that can be done. Room is left to indent all but the first."""
    units = list(_opened(atoms, room - _INDENT))
    widths, costs, lines, start = [*map(_unit_width, units)], list(_costs(units)), list[str](), 0
    while sum(widths[start:]) > (space := room - _INDENT * bool(lines)):
        used, breaks = 0.0, dict[int, float]()
        for place in range(start + 1, len(units)):
            used += widths[place - 1]
            if used > space and breaks:
                break
            if (cost := costs[place]) is not None:
                breaks[place] = cost + _COST_OF_EMPTY_LINE * (1 - used / space) ** 2
        if not breaks:
            break
        end = min(breaks, key=breaks.__getitem__)
        lines.append("".join(map(_text, units[start:end])))
        start = end
    lines.append("".join(map(_text, units[start:])).rstrip("\n"))
    # A product that runs on must say so.
    return [
        rf"\times {line}"
        if place and lines[place - 1].rstrip().endswith(r"\,") and not line.startswith(tuple(_OPERATORS))
        else line
        for place, line in enumerate(lines)
    ]


@lru_cache(maxsize=512)  # The papers of a class share most of their formulas.
def broken(latex: str) -> str:
    """The formula with its lines broken to fit a page, at the loosest joints. One that fits is left as it is."""
    atoms = _parsed(iter(_TOKEN.findall(latex.strip())))[0]
    if _width(atoms) <= LINE or _text(atoms) != latex.strip():
        return latex
    is_aligned = len(atoms) == 1 and atoms[0].token == r"\begin{aligned}"
    rows = [_split(row, "&") for row in _split(atoms[0].inside, "\\\\")] if is_aligned else [[(), atoms]]
    if any(len(row) != 2 for row in rows):
        return latex
    left = max(_width(row[0]) for row in rows)
    if left > _WIDEST_LEFT:
        # Each row then starts at the margin, and one that goes on from the last is indented.
        rows = [[(), (*(own if _width(own) else (_Atom(r"\quad "),)), *right)] for own, right in rows]
        left = 0
    shown = []
    for own, right in rows:
        first, *others = (_SPACE_AT_END.sub("", line) for line in _lines(right, LINE - left - 0.5))
        # The next step of a chain stands under the last, and anything else is indented.
        indents = ["" if left and _TOKEN.findall(line)[0] in _STEPS else r"\qquad " for line in others]
        shown += [f"{_text(own).strip()} &{first}", *map("&{}{}".format, indents, others)]
    return "\\begin{aligned}\n" + " \\\\\n".join(row.lstrip() for row in shown) + "\n\\end{aligned}"
