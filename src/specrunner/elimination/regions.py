"""Solving an event for one variable: the intervals in which it holds."""

from dataclasses import dataclass

import numpy as np

from specrunner.elimination.access import extreme_by_element, sole_access
from specrunner.elimination.factors import Summand, always, factors, never, summands
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import substitute
from specrunner.graph.bounds import extent, ordinary_values
from specrunner.graph.derivatives import STEPS, slope
from specrunner.graph.evaluation import constant_value, evaluate
from specrunner.graph.nodes import INFINITY, MINUS_INFINITY, ONE, ZERO, Node, walk

_MIRROR = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}
_SIGNS = {"lt": "<", "le": "<=", "eq": "==", "ne": "!="}
_MOST_PIECES = 64


class Unsolvable(Exception):
    """The event is not a threshold that we can invert."""


@dataclass(frozen=True)
class Piece:
    """Where `guard` holds, the interval (lower, upper]. For a discrete variable both ends are whole."""

    guard: Node = ONE
    lower: Node = MINUS_INFINITY
    upper: Node = INFINITY


def region(event: Node, t: Node, discrete: bool) -> list[Piece]:
    """Disjoint pieces whose union is the event. `t` is a variable, or the one pick from it that the event uses."""
    return _Solver(t, discrete).event(event)


class _Solver:
    def __init__(self, t: Node, discrete: bool) -> None:
        self.t, self.discrete, self.effort = t, discrete, 0

    def moves(self, node: Node) -> bool:
        return self.t.unknowns <= node.unknowns

    def event(self, event: Node) -> list[Piece]:
        event = op.bare(event)
        if not self.moves(event):
            return _guarded(op.truth(event), [Piece()])
        if event.op == "and":
            return _intersection(*map(self.event, event.args))
        if event.op == "or":
            first, second = event.args
            return self.event(first) + _intersection(self.event(op.negate(first)), self.event(second))
        if event.op not in _SIGNS:
            return self.solve(event, "!=", ZERO)
        left, right = event.args
        if self.moves(left) and self.moves(right):
            return self.solve(op.sub(left, right), _SIGNS[event.op], ZERO)
        sign = _SIGNS[event.op]
        return self.solve(left, sign, right) if self.moves(left) else self.solve(right, _MIRROR[sign], left)

    def solve(self, u: Node, sign: str, c: Node) -> list[Piece]:
        """Where `u sign c`."""
        self.effort += 1
        if self.effort > 20 * _MOST_PIECES:
            raise Unsolvable
        u = op.bare(u)
        if not self.moves(u):
            return _guarded(op.compare(sign, u, c), [Piece()])
        if u is self.t:
            return self.at_variable(sign, c)
        if u.op in op.MARKERS:
            return self.solve(u.args[0], sign, c)
        if u.op in op.TRUTHS:
            holds, fails = op.compare(sign, ONE, c), op.compare(sign, ZERO, c)
            return _guarded(holds, self.event(u)) + _guarded(fails, self.event(op.negate(u)))
        if u.op == "where":
            branches = zip((op.truth(u.args[0]), op.negate(u.args[0])), u.args[1:], strict=True)
            return [p for test, x in branches for p in _intersection(self.event(test), self.solve(x, sign, c))]
        moving = [arg for arg in u.args if self.moves(arg)]
        if len(moving) > 1 or u.op not in op.ELEMENTWISE:
            (variable,) = self.t.unknowns
            if u.op not in op.ELEMENTWISE:
                raise Unsolvable
            if (steepness := slope(u, {variable: ONE})) is None:
                return self.ratio(u, sign, c)
            return self.product(steepness, self.t, sign, op.sub(c, substitute(u, {variable: ZERO})))
        inner, still = moving[0], [arg for arg in u.args if not self.moves(arg)]
        match u.op:
            case "add":
                return self.solve(inner, sign, op.sub(c, still[0]))
            case "mul" | "scaled":
                return self.product(still[0], inner, sign, c)
            case "pow" if inner is u.args[0] and not still[0].unknowns and not still[0].axes:
                return self.power(inner, still[0], sign, c)
            case "pow" if _positive(u.args[0]):
                return self.solve(op.exp(op.mul(op.log(u.args[0]), u.args[1])), sign, c)
            case "abs":
                return self.by_sign(inner, self.solve(inner, sign, c), self.solve(op.neg(inner), sign, c))
        if u.op not in _INVERSES:
            raise Unsolvable
        return self.solve(inner, sign, _INVERSES[u.op](c))

    def ratio(self, u: Node, sign: str, c: Node) -> list[Piece]:
        """Odds and their logarithm: (a t + b) / (d t + e) is below c where t is on one side of a threshold."""
        # A threshold that an inverse has clipped may be infinite.
        if any(node.op in ("minimum", "maximum", "where") or node in (INFINITY, MINUS_INFINITY) for node in walk([c])):
            raise Unsolvable
        if u.op == "add":
            parts = summands(u, self.moves)
            logs = [_log_as_power(part) for part in parts if self.moves(part.core)]
            rest = op.add(*(part.whole() for part in parts if not self.moves(part.core)))
            return self.ratio(op.mul(*logs), sign, op.exp(op.sub(c, rest)))
        below = [x for x in factors(u) if self.moves(x) and x.op == "pow" and op.rational(x.args[1]) == -1]
        if len(below) != 1 or extent(denominator := below[0].args[0])[0] < 0:
            raise Unsolvable
        (variable,) = self.t.unknowns
        difference = op.sub(op.mul(*(x for x in factors(u) if x is not below[0])), op.mul(c, denominator))
        if slope(difference, {variable: ONE}) is None:
            raise Unsolvable
        return self.solve(difference, sign, ZERO)

    def at_variable(self, sign: str, c: Node) -> list[Piece]:
        floor = op.apply("floor", c) if self.discrete else c
        before = op.sub(op.neg(op.apply("floor", op.neg(c))), 1) if self.discrete else c
        below, above = Piece(upper=before), Piece(lower=floor)
        return {
            "<": [below],
            "<=": [Piece(upper=floor)],
            ">": [above],
            ">=": [Piece(lower=before)],
            "==": [Piece(ONE, before, floor)] if self.discrete else [],
            "!=": [below, above] if self.discrete else [Piece()],
        }[sign]

    def product(self, factor: Node, inner: Node, sign: str, c: Node) -> list[Piece]:
        low, high = extent(factor)
        nonzero = _never_zero(factor)
        positive = ONE if low > 0 or (low >= 0 and nonzero) else op.compare(">", factor, 0)
        negative = ONE if high < 0 or (high <= 0 and nonzero) else op.compare("<", factor, 0)
        bound = c if c in (INFINITY, MINUS_INFINITY) and low >= 0 else op.div(c, factor)
        pieces = [] if high <= 0 else _guarded(positive, self.solve(inner, sign, bound))
        pieces += [] if low >= 0 else _guarded(negative, self.solve(inner, _MIRROR[sign], bound))
        if ONE not in (positive, negative) and not nonzero:
            pieces += _guarded(op.every(op.compare("==", factor, 0), op.compare(sign, ZERO, c)), [Piece()])
        return pieces

    def power(self, base: Node, exponent: Node, sign: str, c: Node) -> list[Piece]:
        p = float(constant_value(exponent))

        def for_positive(x: Node, sign: str, c: Node) -> list[Piece]:
            root = op.power(op.apply("maximum", c, 0), op.div(1, exponent))
            # Below zero there is no root: every positive value's power lies above it.
            root = root if extent(c)[0] >= 0 else op.where(op.compare("<", c, 0), INFINITY if p < 0 else -1, root)
            return self.solve(x, sign if p > 0 else _MIRROR[sign], root)

        if extent(base)[0] >= 0 or p % 1:
            return for_positive(base, sign, c)
        flipped = (_MIRROR[sign], op.neg(c)) if p % 2 else (sign, c)
        return self.by_sign(base, for_positive(base, sign, c), for_positive(op.neg(base), *flipped))

    def by_sign(self, x: Node, if_positive: list[Piece], if_negative: list[Piece]) -> list[Piece]:
        positive, negative = self.solve(x, ">=", ZERO), self.solve(x, "<", ZERO)
        return _intersection(positive, if_positive) + _intersection(negative, if_negative)


def _log_as_power(part: Summand) -> Node:
    if part.core.op not in ("log", "log1p") or op.rational(part.coefficient) not in (1, -1):
        raise Unsolvable
    return op.power(op.add(part.core.args[0], int(part.core.op == "log1p")), part.coefficient)


def _never_zero(factor: Node) -> bool:
    """Almost surely: a smooth function of continuous unknowns is zero everywhere or almost nowhere."""
    steps = STEPS | {"minimum", "maximum", "min", "max"}
    if any(node.op in steps and node.unknowns for node in walk([factor])):
        return False
    if any(unknown.symbol.discrete or unknown.symbol.region for unknown in factor.unknowns):
        return False
    return bool(np.all(np.abs(evaluate(factor, ordinary_values(factor.unknowns), 1)) > 0))


def _positive(node: Node) -> bool:
    low = extent(node)[0]
    return low > 0 or (low == 0 and _never_zero(node))


def _unit(c: Node) -> Node:
    return op.apply("minimum", op.apply("maximum", c, 0), 1)


_INVERSES = {
    "exp": lambda c: op.log(op.apply("maximum", c, 0)),
    "expm1": lambda c: op.apply("log1p", op.apply("maximum", c, -1)),
    "log": op.exp,
    "log1p": lambda c: op.apply("expm1", c),
    "softplus": lambda c: op.log(op.apply("expm1", op.apply("maximum", c, 0))),
    "invlogit": lambda c: op.sub(op.log(_unit(c)), op.apply("log1p", op.neg(_unit(c)))),
    "normal_cdf": lambda c: op.apply("normal_quantile", _unit(c)),
    "normal_quantile": lambda c: op.apply("normal_cdf", c),
}


def _guarded(guard: Node, pieces: list[Piece]) -> list[Piece]:
    return _intersection([Piece(ONE if always(guard) else guard)], pieces)


def _intersection(first: list[Piece], second: list[Piece]) -> list[Piece]:
    pieces = [
        Piece(op.every(a.guard, b.guard), tighter("maximum", a.lower, b.lower), tighter("minimum", a.upper, b.upper))
        for a in first
        for b in second
    ]
    pieces = [
        piece for piece in pieces if not never(piece.guard) and not never(op.compare("<", piece.lower, piece.upper))
    ]
    if len(pieces) > _MOST_PIECES:
        raise Unsolvable
    return pieces


def tighter(pick: str, a: Node, b: Node) -> Node:
    """The `maximum` or `minimum`, which is just one of them where that one always wins."""
    (a_low, a_high), (b_low, b_high) = extent(a), extent(b)
    if a_high <= b_low or b_high <= a_low:
        return b if (a_high <= b_low) == (pick == "maximum") else a
    return op.apply(pick, a, b)


@dataclass(frozen=True)
class Bounds:
    """Constraints solved for a variable: its bounds by element, what they demand of others, and what is unsolved."""

    lower: Node
    upper: Node
    implied: tuple[Node, ...]
    unsolved: tuple[Node, ...]


def bounds_of(variable: Node, constraints: tuple[Node, ...]) -> Bounds:
    """For a discrete variable, the lower bound is the largest whole number excluded."""
    lowers, uppers, implied, unsolved = [], [], [], []
    for constraint in constraints:
        access = sole_access(constraint, variable)
        try:
            if access is None:
                raise Unsolvable
            piece = _merged(region(constraint, access, variable.symbol.discrete))
        except Unsolvable:
            unsolved.append(constraint)
            continue
        lowers.append(extreme_by_element("max", piece.lower, access, variable, MINUS_INFINITY))
        uppers.append(extreme_by_element("min", piece.upper, access, variable, INFINITY))
        implied.append(piece.guard)
    lower, upper = MINUS_INFINITY, INFINITY
    for low, high in zip(lowers, uppers, strict=True):
        lower, upper = tighter("maximum", lower, low), tighter("minimum", upper, high)
    implied += [op.compare("<", low, high) for low in lowers for high in uppers if extent(low)[1] >= extent(high)[0]]
    return Bounds(lower, upper, tuple(implied), tuple(unsolved))


def _merged(pieces: list[Piece]) -> Piece:
    """One interval for each element."""
    if len(pieces) <= 1:
        return pieces[0] if pieces else Piece(ZERO)
    count = op.add(*(piece.guard for piece in pieces))
    if count.unknowns or np.any(constant_value(count) > 1):
        raise Unsolvable
    lower, upper = MINUS_INFINITY, INFINITY
    for piece in pieces:
        lower, upper = op.where(piece.guard, piece.lower, lower), op.where(piece.guard, piece.upper, upper)
    return Piece(op.compare(">", count, 0), lower, upper)
