"""A distribution given as a belief, `Beta(between=[0.2, 0.6], mass=0.9)`, solved from the family's own CDF."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from specrunner import budgets
from specrunner.errors import SpecError, listed
from specrunner.graph import elementwise as op
from specrunner.graph.bounds import value_bounds
from specrunner.graph.evaluation import Evaluator
from specrunner.graph.nodes import Node, Symbol, number, unknown
from specrunner.language import syntax
from specrunner.language.families.family import REAL, Family
from specrunner.language.families.table import FAMILIES
from specrunner.model.distributions import Standard
from specrunner.model.expressions.lowering import lower_number
from specrunner.model.expressions.scope import Scope, fixed_values
from specrunner.numerics.roots import find_root

_USUAL_MASS = 0.95
_LARGEST = 1e299

type _Misfit = Callable[[np.ndarray, np.ndarray], np.ndarray]


def takes_beliefs(family: Family) -> bool:
    """Whether an interval and its probability determine a member of the family."""
    return len(family.parameters) == 2 and not family.discrete and family.cdf is not None


def from_belief(call: syntax.Call, family: Family, scope: Scope) -> Standard:
    """The member of the family with that mass in the interval, and equal tails outside it."""
    low, high, mass = _interval_and_mass(call, family, scope)
    tail = (1 - mass) / 2
    solution = _solve(family.name, low, high, tail) if tail < 0.5 else None
    if solution is None:
        message = f"The arguments of a {family.name} with this belief are too extreme to compute with."
        hint = "Widen or narrow the interval, change the units so that it lies nearer 1, or choose another family."
        raise SpecError(call.span, message, hint)
    scope.solved[call.span] = law = Standard(
        family, {name: _solution_node(solution[name]) for name in family.parameters}
    )
    return law


def _solution_node(value: float) -> Node:
    """A solved parameter: an exact number if it is round, and otherwise one that is marked as approximate."""
    if float(f"{value:.{budgets.BELIEF_ROUND_DIGITS}g}") == value:
        return number(value)
    size = op.exp(op.apply("named", math.log(abs(value)), attr=op.APPROXIMATE))
    return size if value > 0 else op.neg(size)


def _interval_and_mass(call: syntax.Call, family: Family, scope: Scope) -> tuple[float, float, float]:
    """The ends and the probability of a belief, checked against the family's support."""
    if not takes_beliefs(family):
        able = listed(name for name, other in FAMILIES.items() if takes_beliefs(other))
        raise SpecError(call.span, f"{family.name} cannot be given as a belief.", f"These can: {able}.")
    usage = f"Write {family.name}(between=[low, high], mass=0.9), or give its own arguments instead."
    for argument in call.arguments:
        if not argument.name or argument.name.name not in ("between", "mass"):
            raise SpecError((argument.name or argument.value).span, "A belief takes only between and mass.", usage)
    interval, at = call.named.get("between"), call.named.get("mass")
    if interval is None:
        raise SpecError(call.span, "A belief also needs between.", usage)
    ends = fixed_values(lower_number(interval, scope), interval)
    if ends.shape != (2,) or not np.isfinite(ends).all() or not ends[0] < ends[1]:
        raise SpecError(interval.span, "between must be two finite numbers, the smaller first.", usage)
    least, most = (value_bounds(end)[side] for side, end in enumerate(_with_free_parameters(family).support()))
    if not least < ends[0] < ends[1] < most:
        place = f"above {least:g}" if most == np.inf else f"strictly between {least:g} and {most:g}"
        message = f"Both ends must lie {place}, since a {family.name} must leave some probability beyond each."
        raise SpecError(interval.span, message)
    mass = fixed_values(lower_number(at, scope), at) if at else np.array(_USUAL_MASS)
    if at and (mass.shape or not 0 < mass < 1):
        raise SpecError(at.span, "mass must be one number strictly between 0 and 1.", "For 90%, write mass=0.9.")
    return float(ends[0]), float(ends[1]), float(mass)


def _with_free_parameters(family: Family) -> Standard:
    domains = family.forms[0].arguments
    return Standard(family, {name: unknown(Symbol(name, low=domains[name].low)) for name in family.parameters})


@cache
@np.errstate(all="ignore")
def _solve(name: str, low: float, high: float, tail: float) -> dict[str, float] | None:
    """The parameters that leave the probability `tail` below `low` and above `high`; None if none can be found.

    Given the outer parameter, the inner one (a location, or else a scale) sets the lower tail. The upper tail is
    then monotone in the outer one, whose root is bracketed on a grid that is refined in turn.
    """
    family = FAMILIES[name]
    law, domains = _with_free_parameters(family), family.forms[0].arguments
    first, second = family.parameters
    inner, outer = (first, second) if domains[first] is REAL else (second, first)
    signed = domains[inner] is REAL

    def misfit(at: float, above: bool) -> _Misfit:
        probability = law.tail(number(at), above)
        assert probability
        compute = Evaluator([probability])
        return lambda a, b: compute.at({law.parameters[inner]: a, law.parameters[outer]: b})[0] / tail - 1

    below, above = misfit(low, False), misfit(high, True)
    steps = 10 ** np.arange(-18, 24, 0.25)
    grid = high + (high - low) * steps if domains[outer] is REAL else np.union1d(steps, (high - low) * steps)
    for _ in range(budgets.BELIEF_REFINEMENTS):
        partners = _inner_root(below, grid, signed)
        excess = np.where(np.abs(below(partners, grid)) < 1e-3, above(partners, grid), np.nan)
        crossings = np.flatnonzero(excess[:-1] * excess[1:] <= 0)
        if not crossings.size:
            return None
        bracket = slice(crossings[0], crossings[0] + 2)
        (left, right), (before, after) = grid[bracket], excess[bracket]
        grid = np.linspace(left, right, 48)
    outer_value = np.array([left + (right - left) * (before / (before - after) if before else 0)])
    inner_value = _inner_root(below, outer_value, signed)

    def error_at(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        # A narrow belief's mass must be right too, and not only its tails.
        return np.maximum(np.abs(below(a, b)), np.abs(above(a, b))) * max(1, tail / (1 - 2 * tail))

    error = error_at(inner_value, outer_value)[0]
    if not error < budgets.BELIEF_TOLERANCE:
        return None
    # Where a round number is the answer, it should be shown and used as one.
    roundings = _roundings(outer_value[0])
    outer_value = roundings[error_at(inner_value, roundings) <= max(2 * error, 1e-11)][:1]
    roundings = _roundings(inner_value[0])
    inner_value = roundings[error_at(roundings, outer_value) <= max(2 * error, 2e-11)][:1]
    return {inner: float(inner_value[0]), outer: float(outer_value[0])}


def _roundings(value: float) -> np.ndarray:
    """0, and then the value to one significant digit, to two, and so on until it is exact."""
    return np.array([0, *(float(f"{value:.{digits}e}") for digits in range(17))])


def _inner_root(misfit: _Misfit, outer: np.ndarray, signed: bool) -> np.ndarray:
    """The inner parameter at which the misfit is zero, for each outer value."""
    low, high = (np.full(len(outer), end) for end in (-_LARGEST if signed else 1 / _LARGEST, _LARGEST))
    at_low = np.where(misfit(low, outer) > 0, 1.0, -1.0)

    def defined(inner: np.ndarray) -> np.ndarray:
        # Special functions give up far out, and there the root lies further in.
        values = misfit(inner, outer)
        return np.where(np.isnan(values), np.where(inner < 1, at_low, -at_low), values)

    return find_root(defined, low, high, 0.0)
