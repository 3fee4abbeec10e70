"""The normalising constant of a custom density, as a function of its parents."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from specrunner import budgets
from specrunner.backends.quadrature.conjugate.expectations import elementwise_log_integral
from specrunner.backends.quadrature.grids.grid import build_grid
from specrunner.backends.quadrature.grids.subdomain import TooHard, WorkBudget
from specrunner.elimination import kernels
from specrunner.elimination.eliminate import Improper
from specrunner.elimination.factors import Joint, always_true
from specrunner.errors import Span, SpecError, listed
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import element, reduce_over, rewriter, substitute
from specrunner.graph.axes import Axis, fresh_axis, union
from specrunner.graph.bounds import random_point, value_bounds
from specrunner.graph.evaluation import Bindings
from specrunner.graph.nodes import INFINITY, MINUS_INFINITY, Node, array, in_order, number, positions
from specrunner.model.distributions import Custom
from specrunner.model.distributions.variables import variable_of
from specrunner.numerics.transforms import constrain

type _Rule = tuple[Node, Node, Axis]  # the points, their log weights, and the axis along which they lie


def numerical_log_constant(log_value: float) -> Node:
    """A log constant that was found numerically. It is exactly 0 for a density that was written with its constant."""
    return number(0) if abs(log_value) < 1e-10 else op.apply("named", log_value, attr=op.APPROXIMATE)


def _joint_of(law: Custom) -> Joint:
    """The law's formula and bounds, as the density of a new unknown."""
    variable = variable_of(law.variable.symbol.name, law, union(node.axes for node in law.nodes()))
    formula = op.spread(substitute(law.log_formula, {law.variable: variable}), variable.axes)
    return Joint().plus([variable], [formula], [law.allows(variable)])


def _by_quadrature(law: Custom) -> float:
    """The log integral of a density with neither parents nor axes; inf if it diverges. Raises `TooHard`."""
    joint = _joint_of(law)
    try:
        return float(build_grid(joint, WorkBudget(budgets.NORMALISER_OPERATIONS)).log_totals[0])
    except Improper:
        return np.inf


def _in_closed_form(law: Custom) -> Custom | None:
    """The law with the normaliser, and perhaps the tails, of a known kernel; as it is if improper; else None."""
    is_flat = law.variable not in law.log_formula.unknowns
    if is_flat and (law.lower is MINUS_INFINITY or law.upper is INFINITY):
        return law
    joint = _joint_of(law)
    kernel = kernels.recognise_kernel(joint.unknowns[0], joint)
    integral = kernels.integrate_kernel(kernel) if kernel else None
    if kernel is None or integral is None:
        return None
    if not integral.finite.unknowns and not always_true(integral.finite):
        return law
    log_normaliser = elementwise_log_integral(joint, kernel, integral)
    # The kernel is a known family in a power of the variable, and a negative power exchanges its tails.
    power = op.power(law.variable, integral.power)
    below, above = (integral.law.tail(power, upper == (integral.power > 0)) for upper in (False, True))
    if below is None or above is None:
        return replace(law, log_normaliser=log_normaliser)
    log_tails = op.add(op.log(below), log_normaliser), op.add(op.log(above), log_normaliser)
    return replace(law, log_normaliser=log_normaliser, log_tails=log_tails)


def _common_constant(law: Custom) -> float | None:
    """The log normaliser, if it is the same at ordinary and at extreme values of the parents, and in several rows."""
    axes = union(node.axes for node in law.nodes())
    varies = bool(axes or law.parents())
    constants = []
    for seed in range(budgets.NORMALISER_TRIAL_POINTS if varies else 1):
        try:
            constants.append(_by_quadrature(_instance(law, random_point(law.parents(), seed), seed)))
        except TooHard as obstacle:
            if varies:
                return None
            raise SpecError(law.span, f"This density cannot be normalised: {obstacle}.") from None
        if not math.isclose(constants[-1], constants[0], rel_tol=0, abs_tol=budgets.NORMALISER_AGREEMENT):
            return None
    # Rows may differ in ways that a few of them do not show, unless the writer has normalised them all.
    constant = constants[0]
    if np.isinf(constant):
        return constant
    if axes and abs(constant) >= budgets.NORMALISER_AGREEMENT:
        return None
    far = _far_points(law)
    return None if any(_differs(law, constant, at, budgets.NORMALISER_FAR_AGREEMENT) for at in far) else constant


def _far_points(law: Custom) -> Iterator[Bindings]:
    """Values of the parents at which one of them is far from ordinary, as it must be to pass a threshold of 30."""
    ordinary, z = random_point(law.parents()), np.array(budgets.NORMALISER_FAR_PLACES)
    for parent in (each for each in ordinary if not (each.symbol.states or each.symbol.region)):
        low, high = np.array(parent.symbol.low), np.array(parent.symbol.high)
        values = constrain(np.sinh(z) if np.isinf([low, high]).all() else z, low, high)[0]
        for value in np.rint(values) if parent.symbol.discrete else values:
            yield ordinary | {parent: np.full((1, *parent.shape), value)}


def _differs(law: Custom, constant: float, parents: Bindings, tolerance: float) -> bool:
    """Whether the log normaliser at these values of the parents can be found, and is another than the constant."""
    try:
        found = _by_quadrature(_instance(law, parents, 0))
    except TooHard:
        return False
    return math.isfinite(found) and abs(found - constant) > tolerance


def _verify_constant(law: Custom, constant: float, draws: Callable[[Sequence[Node], int], list[np.ndarray]]) -> None:
    """Raise unless the normaliser is the constant also at the least, middle and greatest draws of each parent."""
    parents = in_order(law.parents())
    drawn = draws(parents, budgets.PROBE_DRAWS)
    ranks = (x.reshape(len(x), -1)[:, 0].argsort() for x in drawn)
    for which in {int(order[place]) for order in ranks for place in (0, len(order) // 2, -1)}:
        at = {parent: x[which : which + 1] for parent, x in zip(parents, drawn, strict=True)}
        if _differs(law, constant, at, budgets.NORMALISER_TOLERANCE):
            names = listed(dict.fromkeys(parent.symbol.name for parent in parents))
            message = f"This density's integral changes with {names}, but only in a range too narrow to follow."
            raise SpecError(law.span, message, "Divide the formula by its integral, so that it is normalised.")


def _state_count(law: Custom) -> float:
    """The most whole numbers that can lie between the bounds."""
    return value_bounds(law.upper)[1] - value_bounds(law.lower)[0] + 1


@dataclass
class Normaliser:
    """Normalises custom densities, and notes what must be checked once the likely values of their parents are known.

    `gaps` has each fixed rule's difference from a finer one, and `checks` a test of each integral taken as constant.
    """

    gaps: list[tuple[Node, Span]] = field(default_factory=list)
    checks: list[Callable[..., None]] = field(default_factory=list)

    def normalised(self, law: Custom, typical: np.ndarray | None, tails: bool) -> Custom:
        """The law with its normaliser, and its `tails` if wanted; as it is if improper. `typical` holds any data."""
        law = _in_closed_form(law) or self._numerically(law, typical)
        if not tails or not law.proper or law.log_tails:
            return law
        x = law.variable
        after = op.add(op.apply("floor", x), 1) if law.discrete else x
        below = self.by_rule(law, law.lower, op.apply("minimum", x, law.upper), typical)
        above = self.by_rule(law, op.apply("maximum", after, law.lower), law.upper, typical)
        return replace(law, log_tails=(below, above))

    def _numerically(self, law: Custom, typical: np.ndarray | None) -> Custom:
        constant = _common_constant(law)
        if constant == np.inf:
            return law
        if constant == -np.inf and law.parents():
            names = listed(dict.fromkeys(parent.symbol.name for parent in in_order(law.parents())))
            message = f"For some values of {names}, this density is zero or undefined all the way between its bounds."
            raise SpecError(law.span, message, f"Give {names} a prior that leaves those values out.")
        if constant == -np.inf:
            raise SpecError(law.span, "This density is zero everywhere between its bounds.")
        is_short_sum = law.discrete and not law.parents() and _state_count(law) <= budgets.NORMALISER_SUMMED_STATES
        if constant is None or is_short_sum:
            return replace(law, log_normaliser=self.by_rule(law, law.lower, law.upper, typical))
        if law.parents():
            self.checks.append(partial(_verify_constant, law, constant))
        return replace(law, log_normaliser=numerical_log_constant(constant))

    def by_rule(self, law: Custom, lower: Node, upper: Node, typical: np.ndarray | None) -> Node:
        """The log integral between two limits by a fixed rule, which any backend can differentiate."""
        rule, finer = (_log_integral(law, lower, upper, typical, k) for k in (1, budgets.NORMALISER_CHECK_FINENESS))
        gap = op.where(op.compare("==", rule, finer), 0, op.sub(rule, finer))
        # A tail is checked where it is used most: at the middle of the data.
        middle = float(np.nanmedian(typical)) if typical is not None and typical.size else 0.0
        self.gaps.append((substitute(gap, {law.variable: number(middle)}), law.span))
        return rule


def _instance(law: Custom, parents: Bindings, seed: int) -> Custom:
    """A random row of the law, at these values of its parents."""
    axes = union(node.axes for node in law.nodes())
    index = np.random.default_rng(seed).integers([len(axis) for axis in axes]).tolist() if axes else []
    fix = rewriter({parent: array(x, parent.axes) for parent, x in parents.items()})
    return law.map(lambda node: element(fix(node), index, axes))


def _log_integral(law: Custom, lower: Node, upper: Node, typical: np.ndarray | None, fineness: float) -> Node:
    """The log of a sum over states, or of a quadrature rule, that is placed where the typical values are."""
    values = typical[np.isfinite(typical)] if typical is not None else np.empty(0)
    centre, spread = (float(np.median(values)), float(np.std(values))) if values.size else (0.0, 0.0)
    rule = _states if law.discrete else _double_exponential
    x, log_weights, axis = rule(law, lower, upper, centre, spread or abs(centre) or 1.0, fineness)
    terms = op.add(substitute(law.log_formula, {law.variable: x}), log_weights)
    counted = op.where(op.compare(">", log_weights, MINUS_INFINITY), terms, MINUS_INFINITY)
    return reduce_over("logsumexp", counted, [axis])


def _states(law: Custom, lower: Node, upper: Node, centre: float, spread: float, fineness: float) -> _Rule:
    """All whole numbers of a short support, or else a window of them that reaches well past the data."""
    count = _state_count(law)
    if count > budgets.NORMALISER_SUMMED_STATES:
        count = fineness * max(budgets.NORMALISER_FEWEST_STATES, 4 * centre + 20 * spread)
    axis = fresh_axis(int(count))
    if law.lower is MINUS_INFINITY:
        first = number(round(centre) - len(axis) // 2)
    else:
        first = op.neg(op.apply("floor", op.neg(law.lower)))
    x = op.add(first, positions(axis))
    return x, op.log(op.every(op.compare("<=", lower, x), op.compare("<=", x, upper))), axis


def _double_exponential(law: Custom, lower: Node, upper: Node, centre: float, spread: float, fineness: float) -> _Rule:
    """The tanh-sinh, exp-sinh or sinh-sinh rule, as the range has two ends, one or none."""
    has_lower = np.isfinite(value_bounds(law.lower)[1]) or lower is not law.lower
    has_upper = np.isfinite(value_bounds(law.upper)[0]) or upper is not law.upper
    reach, factor = (3.1, np.pi) if has_lower and has_upper else (4.2, 1)
    t = np.linspace(-1, 1, int(budgets.NORMALISER_RULE_POINTS * fineness)) * reach
    axis = fresh_axis(len(t))
    z = array(np.sinh(t) * factor, (axis,))
    if has_lower and has_upper:
        length, share = op.sub(upper, lower), op.apply("invlogit", z)
        x = op.add(lower, op.mul(length, share))
        log_slope = op.add(op.log(length), op.log(share), op.log(op.apply("invlogit", op.neg(z))))
    elif has_lower or has_upper:
        end = value_bounds(lower if has_lower else upper)[0]
        scale = (abs(centre - end) if np.isfinite(end) else 0) or spread
        distance = op.mul(scale, op.exp(z))
        x, log_slope = op.add(lower, distance) if has_lower else op.sub(upper, distance), op.log(distance)
    else:
        x = op.add(centre, op.mul(spread / 2, op.sub(op.exp(z), op.exp(op.neg(z)))))
        log_slope = op.add(np.log(spread / 2), op.apply("logaddexp", z, op.neg(z)))
    return x, op.add(array(np.log(np.cosh(t) * (t[1] - t[0]) * factor), (axis,)), log_slope), axis
