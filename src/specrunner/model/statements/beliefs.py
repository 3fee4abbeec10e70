"""A distribution given as a belief, `Beta(between=[0.2, 0.6], mass=0.9)`, solved from the family's own CDF."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from specrunner.errors import SpecError, listed
from specrunner.graph import elementwise as op
from specrunner.graph.bounds import extent
from specrunner.graph.evaluation import Evaluator
from specrunner.graph.nodes import Node, Symbol, number, unknown
from specrunner.language import syntax
from specrunner.language.families.family import REAL, Family
from specrunner.language.families.table import FAMILIES
from specrunner.model.distributions import Standard
from specrunner.model.expressions.lowering import lower_number
from specrunner.model.expressions.scope import Scope, known

_USUAL_MASS = 0.95
_LARGEST = 1e299
_TOLERANCE = 1e-6
_ROUND_DIGITS = 9

type _Misfit = Callable[[np.ndarray, np.ndarray], np.ndarray]


def takes_beliefs(family: Family) -> bool:
    return len(family.parameters) == 2 and not family.discrete and family.cdf is not None


def from_belief(call: syntax.Call, family: Family, scope: Scope) -> Standard:
    """The member of the family with that mass in the interval, and equal tails outside it."""
    low, high, mass = _read(call, family, scope)
    tail = (1 - mass) / 2
    if tail == 0.5 or (solution := _solve(family.name, low, high, tail)) is None:
        message = f"The arguments of a {family.name} with this belief are too extreme to compute with."
        hint = "Widen or narrow the interval, change the units so that it lies nearer 1, or choose another family."
        raise SpecError(call.span, message, hint)
    scope.solved[call.span] = law = Standard(family, {name: _as_found(solution[name]) for name in family.parameters})
    return law


def _as_found(value: float) -> Node:
    """A round solution is exact. Any other must not pass for the fraction that its digits spell."""
    if float(f"{value:.{_ROUND_DIGITS}g}") == value:
        return number(value)
    size = op.exp(op.apply("named", math.log(abs(value)), attr=op.APPROXIMATE))
    return size if value > 0 else op.neg(size)


def _read(call: syntax.Call, family: Family, scope: Scope) -> tuple[float, float, float]:
    if not takes_beliefs(family):
        able = listed(name for name, other in FAMILIES.items() if takes_beliefs(other))
        raise SpecError(call.span, f"{family.name} cannot be given as a belief.", f"These can: {able}.")
    usage = f"Write {family.name}(between=[low, high], mass=0.9), or give its own arguments instead."
    for argument in call.arguments:
        if not argument.name or argument.name.name not in ("between", "mass"):
            raise SpecError((argument.name or argument.value).span, "A belief takes only between and mass.", usage)
    if (interval := call.named.get("between")) is None:
        raise SpecError(call.span, "A belief also needs between.", usage)
    ends = known(lower_number(interval, scope), interval)
    if ends.shape != (2,) or not np.isfinite(ends).all() or not ends[0] < ends[1]:
        raise SpecError(interval.span, "between must be two finite numbers, the smaller first.", usage)
    least, most = (extent(end)[side] for side, end in enumerate(_with_free_parameters(family).support()))
    if not least < ends[0] < ends[1] < most:
        place = f"above {least:g}" if most == np.inf else f"strictly between {least:g} and {most:g}"
        message = f"Both ends must lie {place}, since a {family.name} must leave some probability beyond each."
        raise SpecError(interval.span, message)
    mass = known(lower_number(at, scope), at) if (at := call.named.get("mass")) else np.array(_USUAL_MASS)
    if at and (mass.shape or not 0 < mass < 1):
        raise SpecError(at.span, "mass must be one number strictly between 0 and 1.", "For 90%, write mass=0.9.")
    return float(ends[0]), float(ends[1]), float(mass)


def _with_free_parameters(family: Family) -> Standard:
    domains = family.forms[0].arguments
    return Standard(family, {name: unknown(Symbol(name, low=domains[name].low)) for name in family.parameters})


@cache
@np.errstate(all="ignore")
def _solve(name: str, low: float, high: float, tail: float) -> dict[str, float] | None:
    """Given the outer parameter, the inner one (a location, or else a scale) sets the lower tail.

    The upper tail is then monotone in the outer one, whose root is bracketed on a grid that is refined in turn.
    """
    family = FAMILIES[name]
    law, domains = _with_free_parameters(family), family.forms[0].arguments
    inner, outer = family.parameters[:: 1 if domains[family.parameters[0]] is REAL else -1]

    def misfit(at: float, above: bool) -> _Misfit:
        probability = law.tail(number(at), above)
        assert probability
        compute = Evaluator([probability])
        return lambda a, b: compute.at({law.parameters[inner]: a, law.parameters[outer]: b})[0] / tail - 1

    below, above = misfit(low, False), misfit(high, True)
    steps = 10 ** np.arange(-18, 24, 0.25)
    grid = high + (high - low) * steps if domains[outer] is REAL else np.union1d(steps, (high - low) * steps)
    for _ in range(4):
        partners = _bisect(below, grid, signed=domains[inner] is REAL)
        excess = np.where(np.abs(below(partners, grid)) < 1e-3, above(partners, grid), np.nan)
        if not (crossings := np.flatnonzero(excess[:-1] * excess[1:] <= 0)).size:
            return None
        (left, right), (before, after) = grid[crossings[0] :][:2], excess[crossings[0] :][:2]
        grid = np.linspace(left, right, 48)
    root = np.array([left + (right - left) * (before / (before - after) if before else 0)])
    pair = [_bisect(below, root, signed=domains[inner] is REAL), root]

    def worst(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        # A narrow belief's mass must be right too, and not only its tails.
        return np.maximum(np.abs(below(a, b)), np.abs(above(a, b))) * max(1, tail / (1 - 2 * tail))

    if not (error := worst(*pair)[0]) < _TOLERANCE:
        return None
    for place in (1, 0):
        # Where a round number is the answer, it should be shown and used as one.
        short = np.array([0, *(float(f"{pair[place][0]:.{digits}e}") for digits in range(17))])
        fits = worst(*(short if i == place else pair[i] for i in (0, 1))) <= max(2 * error, 1e-11 * (2 - place))
        pair[place] = short[fits][:1]
    return {inner: float(pair[0][0]), outer: float(pair[1][0])}


def _bisect(misfit: _Misfit, outer: np.ndarray, signed: bool) -> np.ndarray:
    """The root for each outer value. Doubles are ordered as their bits are, so 64 halvings find it at any scale."""

    def value(bits: np.ndarray) -> np.ndarray:
        return np.copysign(np.abs(bits).view(float), bits)

    ends = np.array([_LARGEST if signed else 1 / _LARGEST, _LARGEST]).view(np.int64) * [-1 if signed else 1, 1]
    low, high = (np.full(len(outer), end) for end in ends)
    starts_above = misfit(value(low), outer) > 0
    for _ in range(64):
        middle = low // 2 + high // 2 + (low & high & 1)
        here = misfit(value(middle), outer)
        # Special functions give up far out, and there the root lies further in.
        rise = np.where(np.isnan(here), value(middle) < 1, (here > 0) == starts_above)
        low, high = np.where(rise, middle, low), np.where(rise, high, middle)
    return value(high)
