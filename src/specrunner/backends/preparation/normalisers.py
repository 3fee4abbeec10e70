"""The normalising constant of a custom density, as a function of its parents."""

from dataclasses import dataclass, field, replace

import numpy as np

from specrunner.backends.quadrature.conjugate.expectations import elementwise_log_integral
from specrunner.backends.quadrature.grids.grid import build_grid
from specrunner.backends.quadrature.grids.subdomain import Budget, TooHard
from specrunner.elimination import kernels
from specrunner.elimination.eliminate import Improper
from specrunner.elimination.factors import Joint, always
from specrunner.errors import Span, SpecError
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import element, reduce_over, rewriter, substitute
from specrunner.graph.axes import Axis, fresh_axis, union
from specrunner.graph.bounds import extent, ordinary_values
from specrunner.graph.nodes import MINUS_INFINITY, Node, array, number, positions
from specrunner.model.distributions import Custom
from specrunner.model.distributions.variables import variable_of

_OPERATIONS = 2e9
_PROBES = 6
_SUMMED_STATES = 2000


def approximate(log_value: float) -> Node:
    """A density that was written with its constant integrates to exactly 1."""
    return number(0) if abs(log_value) < 1e-10 else op.apply("named", log_value, attr=op.APPROXIMATE)


def _joint_of(law: Custom) -> Joint:
    variable = variable_of(law.variable.symbol.name, law, union(node.axes for node in law.nodes()))
    formula = op.spread(substitute(law.log_formula, {law.variable: variable}), variable.axes)
    return Joint().plus([variable], [formula], [law.allows(variable)])


def _by_quadrature(law: Custom) -> float:
    """Of a density with neither parents nor axes: inf if it diverges. Raises `TooHard`."""
    joint = _joint_of(law)
    try:
        return float(build_grid(joint, Budget(_OPERATIONS)).log_totals[0])
    except Improper:
        return np.inf


@dataclass
class Normaliser:
    """`gaps` gathers the checks on fixed rules, for `Model.approximations`."""

    gaps: list[tuple[Node, Span]] = field(default_factory=list)

    def normalised(self, law: Custom, typical: np.ndarray | None, tails: bool) -> Custom:
        """An improper density is returned as it is. `typical` holds the observed values, if there are any."""
        joint = _joint_of(law)
        kernel = kernels.recognise(joint.unknowns[0], joint)
        if kernel and (integral := kernels.integrate(kernel)):
            if not integral.finite.unknowns and not always(integral.finite):
                return law
            law = replace(law, log_normaliser=elementwise_log_integral(joint, kernel, integral))
            sides = [
                integral.law.tail(op.power(law.variable, integral.power), above == (integral.power > 0))
                for above in (False, True)
            ]
            if sides[0] and sides[1] and law.log_normaliser:
                return replace(
                    law,
                    log_tails=(
                        op.add(op.log(sides[0]), law.log_normaliser),
                        op.add(op.log(sides[1]), law.log_normaliser),
                    ),
                )
        else:
            constant = self._constant(law)
            if constant == np.inf:
                return law
            if constant == -np.inf:
                raise SpecError(law.span, "This density is zero everywhere between its bounds.")
            short_sum = (
                law.discrete and not law.parents() and extent(law.upper)[1] - extent(law.lower)[0] < _SUMMED_STATES
            )
            by_rule = constant is None or short_sum
            law = replace(
                law,
                log_normaliser=self.by_rule(law, law.lower, law.upper, typical)
                if by_rule
                else approximate(constant or 0),
            )
        if not tails:
            return law
        x = law.variable
        after = op.add(op.apply("floor", x), 1) if law.discrete else x
        inside = [op.apply("maximum", after, law.lower), op.apply("minimum", x, law.upper)]
        below = self.by_rule(law, law.lower, inside[1], typical)
        return replace(law, log_tails=(below, self.by_rule(law, inside[0], law.upper, typical)))

    def _constant(self, law: Custom) -> float | None:
        """The log normaliser, if it is the same at several values of the parents and in several rows."""
        axes, found = union(node.axes for node in law.nodes()), []
        for seed in range(_PROBES if axes or law.parents() else 1):
            try:
                found.append(_by_quadrature(_instance(law, axes, seed)))
            except TooHard as obstacle:
                if not (axes or law.parents()):
                    raise SpecError(law.span, f"This density cannot be normalised: {obstacle}.") from None
                return None
            if not (found[-1] == found[0] or abs(found[-1] - found[0]) < 1e-9):
                return None
        # Rows may differ in ways that a few of them do not show, unless the writer has normalised them all.
        return found[0] if not axes or abs(found[0]) < 1e-9 or np.isinf(found[0]) else None

    def by_rule(self, law: Custom, lower: Node, upper: Node, typical: np.ndarray | None) -> Node:
        """A fixed rule, which any backend can differentiate; a finer one checks it once the posterior is known."""
        rules = [_log_integral(law, lower, upper, typical, fineness) for fineness in (1, 1.5)]
        gap = op.sub(*rules)
        # A tail is checked where it is used most: at the middle of the data.
        middle = float(np.nanmedian(typical)) if typical is not None and typical.size else 0.0
        gap = op.where(op.compare("==", *rules), 0, gap)
        self.gaps.append((substitute(gap, {law.variable: number(middle)}), law.span))
        return rules[0]


def _instance(law: Custom, axes: tuple[Axis, ...], seed: int) -> Custom:
    """One row of the law, at ordinary values of its parents."""
    index = np.random.default_rng(seed).integers([len(axis) for axis in axes]).tolist() if axes else []
    fix = rewriter({parent: array(x, parent.axes) for parent, x in ordinary_values(law.parents(), seed).items()})
    return law.map(lambda node: element(fix(node), index, axes))


def _log_integral(law: Custom, lower: Node, upper: Node, typical: np.ndarray | None, fineness: float) -> Node:
    values = typical[np.isfinite(typical)] if typical is not None else np.empty(0)
    centre = float(np.median(values)) if values.size else 0.0
    spread = (float(np.std(values)) if values.size else 0.0) or abs(centre) or 1.0
    has_lower, has_upper = (
        np.isfinite(extent(law.lower)[1]) or lower is not law.lower,
        np.isfinite(extent(law.upper)[0]) or upper is not law.upper,
    )
    if law.discrete:
        width = extent(law.upper)[1] - extent(law.lower)[0] + 1
        axis = fresh_axis(int(width if width <= _SUMMED_STATES else fineness * max(300, 4 * centre + 20 * spread)))
        first = (
            op.neg(op.apply("floor", op.neg(law.lower)))
            if law.lower is not MINUS_INFINITY
            else number(round(centre) - len(axis) // 2)
        )
        x = op.add(first, positions(axis))
        log_weights = op.log(op.every(op.compare("<=", lower, x), op.compare("<=", x, upper)))
    else:
        t = np.linspace(-1, 1, int(240 * fineness)) * (3.1 if has_lower and has_upper else 4.2)
        axis = fresh_axis(len(t))
        z = array(np.sinh(t) * (np.pi if has_lower and has_upper else 1), (axis,))
        log_weights = array(np.log(np.cosh(t) * (t[1] - t[0]) * (np.pi if has_lower and has_upper else 1)), (axis,))
        if has_lower and has_upper:
            length, share = op.sub(upper, lower), op.apply("invlogit", z)
            x, log_slope = (
                op.add(lower, op.mul(length, share)),
                op.add(op.log(length), op.log(share), op.log(op.apply("invlogit", op.neg(z)))),
            )
        elif has_lower or has_upper:
            known = extent(lower if has_lower else upper)[0]
            scale = (abs(centre - known) if np.isfinite(known) else 0) or spread
            gap = op.mul(scale, op.exp(z))
            x, log_slope = op.add(lower, gap) if has_lower else op.sub(upper, gap), op.log(gap)
        else:
            x = op.add(centre, op.mul(spread / 2, op.sub(op.exp(z), op.exp(op.neg(z)))))
            log_slope = op.add(np.log(spread / 2), op.apply("logaddexp", z, op.neg(z)))
        log_weights = op.add(log_weights, log_slope)
    terms = op.where(
        op.compare(">", log_weights, MINUS_INFINITY),
        op.add(substitute(law.log_formula, {law.variable: x}), log_weights),
        MINUS_INFINITY,
    )
    return reduce_over("logsumexp", terms, [axis])
