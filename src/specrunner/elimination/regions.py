"""Solving an event for one variable: the intervals in which it holds."""

import numpy as np

from specrunner import budgets
from specrunner.elimination.access import extreme_by_element, sole_access
from specrunner.elimination.factors import Summand, always_true, always_zero, factors_of, summands
from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import substitute
from specrunner.graph.bounds import random_point, value_bounds
from specrunner.graph.derivatives import affine_slope
from specrunner.graph.evaluation import constant_value, evaluate
from specrunner.graph.formulas import inverse_at, may_be_flat
from specrunner.graph.nodes import INFINITY, MINUS_INFINITY, ONE, ZERO, Node, walk
from specrunner.graph.operations import OPERATIONS

_MIRROR = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}


class Unsolvable(Exception):
    """The event cannot be written as intervals of the variable."""


@frozen
class GuardedInterval:
    """Where `guard` holds, the interval (lower, upper]. For a discrete variable both ends are whole."""

    guard: Node = ONE
    lower: Node = MINUS_INFINITY
    upper: Node = INFINITY


def solve_event(event: Node, t: Node, discrete: bool) -> list[GuardedInterval]:
    """Disjoint intervals of t whose union is the event, or `Unsolvable`. `t` is a variable or one access to it."""
    return _InequalitySolver(t, discrete).event(event)


class _InequalitySolver:
    """Each method returns the intervals of t in which a comparison holds. `sign` is its operator, such as `<=`."""

    def __init__(self, t: Node, discrete: bool) -> None:
        self.t, self.discrete, self.steps = t, discrete, 0

    def varies(self, node: Node) -> bool:
        return self.t.unknowns <= node.unknowns

    def event(self, event: Node) -> list[GuardedInterval]:
        event = op.without_broadcast(event)
        if not self.varies(event):
            return _guarded(op.truth(event), [GuardedInterval()])
        if event.op == "and":
            return _intersection(*map(self.event, event.args))
        if event.op == "or":
            first, second = event.args
            return self.event(first) + _intersection(self.event(op.negate(first)), self.event(second))
        if event.op not in op.COMPARISONS:
            return self.solve(event, "!=", ZERO)
        (left, right), sign = event.args, OPERATIONS[event.op].sign
        assert sign
        if self.varies(left) and self.varies(right):
            return self.solve(op.sub(left, right), sign, ZERO)
        return self.solve(left, sign, right) if self.varies(left) else self.solve(right, _MIRROR[sign], left)

    def solve(self, u: Node, sign: str, c: Node) -> list[GuardedInterval]:
        """Where `u sign c`, found by undoing the outermost operation of u."""
        self.steps += 1
        if self.steps > budgets.REGION_SOLVING_STEPS:
            raise Unsolvable
        u = op.without_broadcast(u)
        if not self.varies(u):
            return _guarded(op.compare(sign, u, c), [GuardedInterval()])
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
        if u.op not in op.ELEMENTWISE:
            raise Unsolvable
        varying = [arg for arg in u.args if self.varies(arg)]
        # Undone one at a time, each factor of unknown sign would double the cases.
        if len(varying) > 1 or sum(map(self.has_either_sign, walk([u], self.varies))) > 1:
            (variable,) = self.t.unknowns
            if (steepness := affine_slope(u, {variable: ONE})) is not None:
                return self.product(steepness, self.t, sign, op.sub(c, substitute(u, {variable: ZERO})))
        if len(varying) > 1:
            return self.ratio(u, sign, c)
        inner, fixed = varying[0], [arg for arg in u.args if not self.varies(arg)]
        match u.op:
            case "add":
                return self.solve(inner, sign, op.sub(c, fixed[0]))
            case "mul" | "scaled":
                return self.product(fixed[0], inner, sign, c)
            case "pow" if inner is u.args[0] and not fixed[0].unknowns and not fixed[0].axes:
                return self.power(inner, fixed[0], sign, c)
            case "pow" if _positive(u.args[0]):
                return self.solve(op.exp(op.mul(op.log(u.args[0]), u.args[1])), sign, c)
            case "abs":
                return self.by_sign(inner, self.solve(inner, sign, c), self.solve(op.neg(inner), sign, c))
        threshold = inverse_at(u, c)
        if threshold is None:
            raise Unsolvable
        return self.solve(inner, sign, threshold)

    def has_either_sign(self, u: Node) -> bool:
        """Whether u is a function of t times a factor that may be positive or negative."""
        fixed = (
            [value_bounds(arg) for arg in u.args if not self.varies(arg)] if u.op == "mul" and self.varies(u) else []
        )
        return any(low < 0 < high for low, high in fixed)

    def ratio(self, u: Node, sign: str, c: Node) -> list[GuardedInterval]:
        """Where `u sign c`, if u is (a t + b) / (d t + e) or a logarithm of that, as odds and log odds are."""
        # A threshold that an inverse has clipped may be infinite.
        if any(node.op in ("minimum", "maximum", "where") or node in (INFINITY, MINUS_INFINITY) for node in walk([c])):
            raise Unsolvable
        if u.op == "add":
            parts = summands(u, self.varies)
            logs = [_log_as_power(part) for part in parts if self.varies(part.core)]
            rest = op.add(*(part.whole() for part in parts if not self.varies(part.core)))
            return self.ratio(op.mul(*logs), sign, op.exp(op.sub(c, rest)))
        divisors = [x for x in factors_of(u) if self.varies(x) and x.op == "pow" and op.rational(x.args[1]) == -1]
        if len(divisors) != 1 or value_bounds(divisors[0].args[0])[0] < 0:
            raise Unsolvable
        numerator, denominator = op.mul(*(x for x in factors_of(u) if x is not divisors[0])), divisors[0].args[0]
        (variable,) = self.t.unknowns
        difference = op.sub(numerator, op.mul(c, denominator))
        if affine_slope(difference, {variable: ONE}) is None:
            raise Unsolvable
        return self.solve(difference, sign, ZERO)

    def at_variable(self, sign: str, c: Node) -> list[GuardedInterval]:
        """Where `t sign c`."""
        floor = op.apply("floor", c) if self.discrete else c
        before = op.sub(op.neg(op.apply("floor", op.neg(c))), 1) if self.discrete else c
        below, above = GuardedInterval(upper=before), GuardedInterval(lower=floor)
        return {
            "<": [below],
            "<=": [GuardedInterval(upper=floor)],
            ">": [above],
            ">=": [GuardedInterval(lower=before)],
            "==": [GuardedInterval(ONE, before, floor)] if self.discrete else [],
            "!=": [below, above] if self.discrete else [GuardedInterval()],
        }[sign]

    def product(self, factor: Node, inner: Node, sign: str, c: Node) -> list[GuardedInterval]:
        """Where `factor * inner sign c`, with a case for each sign that the factor can have."""
        low, high = value_bounds(factor)
        nonzero = _never_zero(factor)
        positive = ONE if low > 0 or (low >= 0 and nonzero) else op.compare(">", factor, 0)
        negative = ONE if high < 0 or (high <= 0 and nonzero) else op.compare("<", factor, 0)
        bound = c if c in (INFINITY, MINUS_INFINITY) and low >= 0 else op.div(c, factor)
        pieces = [] if high <= 0 else _guarded(positive, self.solve(inner, sign, bound))
        pieces += [] if low >= 0 else _guarded(negative, self.solve(inner, _MIRROR[sign], bound))
        if ONE not in (positive, negative) and not nonzero:
            pieces += _guarded(op.every(op.compare("==", factor, 0), op.compare(sign, ZERO, c)), [GuardedInterval()])
        return pieces

    def power(self, base: Node, exponent: Node, sign: str, c: Node) -> list[GuardedInterval]:
        """Where `base ** exponent sign c`, for a constant exponent."""
        p = float(constant_value(exponent))

        def for_positive(x: Node, sign: str, c: Node) -> list[GuardedInterval]:
            root = op.power(op.apply("maximum", c, 0), op.div(1, exponent))
            # Below zero there is no root: every positive value's power lies above it.
            root = root if value_bounds(c)[0] >= 0 else op.where(op.compare("<", c, 0), INFINITY if p < 0 else -1, root)
            return self.solve(x, sign if p > 0 else _MIRROR[sign], root)

        if value_bounds(base)[0] >= 0 or p % 1:
            return for_positive(base, sign, c)
        flipped = (_MIRROR[sign], op.neg(c)) if p % 2 else (sign, c)
        return self.by_sign(base, for_positive(base, sign, c), for_positive(op.neg(base), *flipped))

    def by_sign(
        self, x: Node, if_positive: list[GuardedInterval], if_negative: list[GuardedInterval]
    ) -> list[GuardedInterval]:
        """The first intervals where x ≥ 0, and the second where x < 0."""
        positive, negative = self.solve(x, ">=", ZERO), self.solve(x, "<", ZERO)
        return _intersection(positive, if_positive) + _intersection(negative, if_negative)


def _log_as_power(part: Summand) -> Node:
    """The exponential of a summand that is plus or minus a logarithm."""
    if part.core.op not in ("log", "log1p") or op.rational(part.coefficient) not in (1, -1):
        raise Unsolvable
    return op.power(op.add(part.core.args[0], int(part.core.op == "log1p")), part.coefficient)


def _never_zero(factor: Node) -> bool:
    """Whether the factor is almost surely not 0: a smooth function is zero everywhere or almost nowhere."""
    if may_be_flat(factor):
        return False
    if any(unknown.symbol.discrete or unknown.symbol.region for unknown in factor.unknowns):
        return False
    return bool(np.all(np.abs(evaluate(factor, random_point(factor.unknowns), 1)) > 0))


def _positive(node: Node) -> bool:
    low = value_bounds(node)[0]
    return low > 0 or (low == 0 and _never_zero(node))


def _guarded(guard: Node, pieces: list[GuardedInterval]) -> list[GuardedInterval]:
    return _intersection([GuardedInterval(ONE if always_true(guard) else guard)], pieces)


def _intersection(first: list[GuardedInterval], second: list[GuardedInterval]) -> list[GuardedInterval]:
    pieces = [
        GuardedInterval(
            op.every(a.guard, b.guard), tighter("maximum", a.lower, b.lower), tighter("minimum", a.upper, b.upper)
        )
        for a in first
        for b in second
    ]
    pieces = [
        piece
        for piece in pieces
        if not always_zero(piece.guard) and not always_zero(op.compare("<", piece.lower, piece.upper))
    ]
    if len(pieces) > budgets.REGION_PIECES:
        raise Unsolvable
    return pieces


def tighter(pick: str, a: Node, b: Node) -> Node:
    """The `maximum` or `minimum` of two bounds, simplified to one of them if that one always wins."""
    (a_low, a_high), (b_low, b_high) = value_bounds(a), value_bounds(b)
    if a_high <= b_low or b_high <= a_low:
        return b if (a_high <= b_low) == (pick == "maximum") else a
    return op.apply(pick, a, b)


@frozen
class SolvedBounds:
    """Constraints solved for a variable.

    `lower` and `upper` are by element, `implied` is what they demand of other unknowns, and `unsolved` is the rest.
    """

    lower: Node
    upper: Node
    implied: tuple[Node, ...]
    unsolved: tuple[Node, ...]


def bounds_of(variable: Node, constraints: tuple[Node, ...]) -> SolvedBounds:
    """The bounds that constraints put on a variable. If it is discrete, `lower` is the largest value excluded."""
    lowers, uppers, implied, unsolved = [], [], [], []
    for constraint in constraints:
        access = sole_access(constraint, variable)
        piece = _single_interval(constraint, access, variable.symbol.discrete) if access else None
        if access is None or piece is None:
            unsolved.append(constraint)
            continue
        lowers.append(extreme_by_element("max", piece.lower, access, variable, MINUS_INFINITY))
        uppers.append(extreme_by_element("min", piece.upper, access, variable, INFINITY))
        implied.append(piece.guard)
    lower, upper = MINUS_INFINITY, INFINITY
    for low, high in zip(lowers, uppers, strict=True):
        lower, upper = tighter("maximum", lower, low), tighter("minimum", upper, high)
    implied += [
        op.compare("<", low, high) for low in lowers for high in uppers if value_bounds(low)[1] >= value_bounds(high)[0]
    ]
    return SolvedBounds(lower, upper, tuple(implied), tuple(unsolved))


def _single_interval(event: Node, t: Node, discrete: bool) -> GuardedInterval | None:
    """The event as one interval for each element; None if it is not one, or cannot be solved."""
    try:
        pieces = solve_event(event, t, discrete)
    except Unsolvable:
        return None
    if len(pieces) <= 1:
        return pieces[0] if pieces else GuardedInterval(ZERO)
    count = op.add(*(piece.guard for piece in pieces))
    if count.unknowns or np.any(constant_value(count) > 1):
        return None
    lower, upper = MINUS_INFINITY, INFINITY
    for piece in pieces:
        lower, upper = op.where(piece.guard, piece.lower, lower), op.where(piece.guard, piece.upper, upper)
    return GuardedInterval(op.compare(">", count, 0), lower, upper)
