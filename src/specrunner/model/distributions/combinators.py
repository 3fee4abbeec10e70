"""Distributions made of others."""

from dataclasses import replace
from functools import partial, reduce

import numpy as np

from specrunner import budgets
from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import element, reduce_over, select, stack, total
from specrunner.graph.axes import Axis, fresh_axis
from specrunner.graph.evaluation import constant_value
from specrunner.graph.log_scale import log_of_probability
from specrunner.graph.nodes import INFINITY, MINUS_INFINITY, ONE, ZERO, Node, array, positions
from specrunner.model.distributions.basic import Distribution, Finite, Point


def probability_between(distribution: Distribution, lower: Node, upper: Node) -> Node | None:
    """P(lower < X ≤ upper), from whichever tail keeps its digits; None if the tails have no formula."""
    if upper is INFINITY:
        return ONE if lower is MINUS_INFINITY else distribution.tail(lower, above=True)
    up_to = distribution.tail(upper, above=False)
    if lower is MINUS_INFINITY or up_to is None:
        return up_to
    before, beyond, after = (distribution.tail(x, above) for x, above in ((lower, False), (lower, True), (upper, True)))
    assert before and beyond and after
    between = op.where(op.compare("<", before, 0.5), op.sub(up_to, before), op.sub(beyond, after))
    return op.where(op.compare("<", lower, upper), between, ZERO)


def probability_within(law: Distribution, lower: Node, upper: Node) -> Node:
    """P(lower ≤ X ≤ upper), with any mass at either end, of a distribution that has tails."""
    if isinstance(law, Mixture) and law.has_atoms:
        return op.add(*(op.mul(weight, probability_within(part, lower, upper)) for weight, part in law.weighted()))
    if isinstance(law, Point):
        return op.every(op.compare("<=", lower, law.value), op.compare("<=", law.value, upper))
    probability = probability_between(law, just_below(lower, law), upper)
    assert probability
    return probability


def may_vanish(probability: Node) -> bool:
    """Whether a probability may be too small for a float."""
    return bool(probability.unknowns) or bool((constant_value(probability) < budgets.TINY_PROBABILITY).any())


def log_probability(probability: Node) -> Node:
    """The logarithm of a formula of tails: as written where that is safe, which keeps closed forms short."""
    return log_of_probability(probability) if may_vanish(probability) else op.log(probability)


def _share(part: Node, whole: Node) -> Node:
    """The ratio of two probabilities."""
    if may_vanish(whole):
        return op.exp(op.sub(log_of_probability(part), log_of_probability(whole)))
    return op.div(part, whole)


def just_below(bound: Node, law: Distribution) -> Node:
    """A value b for which X > b is the same event as X ≥ bound. A mixture with atoms has none."""
    if isinstance(law, Finite):
        return reduce_over("max", op.where(op.compare("<", law.values, bound), law.values, MINUS_INFINITY), [law.axis])
    return op.sub(op.neg(op.apply("floor", op.neg(bound))), 1) if law.discrete else bound


def is_on_whole_numbers(law: Distribution) -> bool:
    """Whether every value that the distribution can take is a whole number."""
    if not isinstance(law, Point | Finite):
        return law.discrete
    values = law.value if isinstance(law, Point) else law.values
    return not values.unknowns and bool((constant_value(values) % 1 == 0).all())


def truncate(law: Distribution, lower: Node, upper: Node) -> Distribution:
    """The distribution given that lower ≤ X ≤ upper, in a form that keeps its point masses in sight."""
    if isinstance(law, Point):
        return law
    if isinstance(law, Finite):
        inside = op.every(op.compare("<=", lower, law.values), op.compare("<=", law.values, upper))
        probabilities = op.div(law.probabilities, probability_within(law, lower, upper))
        return replace(law, probabilities=op.where(inside, probabilities, ZERO))
    if isinstance(law, Truncated):
        return Truncated(law.base, op.apply("maximum", law.lower, lower), op.apply("minimum", law.upper, upper))
    if not (isinstance(law, Mixture) and law.has_atoms):
        return Truncated(law, lower, upper)
    whole, parts = probability_within(law, lower, upper), []
    for weight, part in law.flattened().weighted():
        within = probability_within(part, lower, upper)
        if within.unknowns or (constant_value(log_probability(within)) > -np.inf).any():
            parts.append((_share(op.mul(weight, within), whole), truncate(part, lower, upper)))
    return _mixture_of(parts) if parts else law


@frozen(eq=False)
class Truncated(Distribution):
    """`base` between two bounds, both included. `truncate` says which distributions need another form."""

    base: Distribution
    lower: Node
    upper: Node

    @property
    def discrete(self) -> bool:
        return self.base.discrete

    def support(self) -> tuple[Node, Node]:
        lower, upper = self.base.support()
        return op.apply("maximum", lower, self.lower), op.apply("minimum", upper, self.upper)

    def allows(self, x: Node) -> Node:
        return op.every(self.base.allows(x), op.compare("<=", self.lower, x), op.compare("<=", x, self.upper))

    def mass(self, after: Node = MINUS_INFINITY, up_to: Node = INFINITY) -> Node:
        """The probability that the base distribution gives to the part of the interval in (after, up_to]."""
        lower = op.apply("maximum", just_below(self.lower, self.base), after)
        probability = probability_between(self.base, lower, op.apply("minimum", self.upper, up_to))
        assert probability
        return probability

    def log_mass(self) -> Node:
        return log_probability(self.mass())

    def log_density(self, x: Node) -> Node:
        return op.sub(self.base.log_density(x), self.log_mass())

    def tail(self, x: Node, above: bool) -> Node | None:
        return _share(self.mass(after=x) if above else self.mass(up_to=x), self.mass())


@frozen(eq=False)
class Mixture(Distribution):
    """One of `components`, with `weights` along `axis`. Where one has mass, the densities of the others count as 0."""

    weights: Node
    components: tuple[Distribution, ...]
    axis: Axis

    @property
    def event(self) -> tuple[Axis, ...]:
        return self.components[0].event

    @property
    def discrete(self) -> bool:
        """Whether it is a count. With masses at fractions, it is solved like one that has a density beside them."""
        return all(map(is_on_whole_numbers, self.components))

    @property
    def has_atoms(self) -> bool:
        """Whether it has point masses, at any depth, though it is not a count."""
        return not self.discrete and any(
            part.discrete or (isinstance(part, Mixture) and part.has_atoms) for part in self.components
        )

    @property
    def proper(self) -> bool:
        return all(component.proper for component in self.components)

    def weighted(self) -> list[tuple[Node, Distribution]]:
        """Each component, after its weight."""
        return [(element(self.weights, [i], [self.axis]), part) for i, part in enumerate(self.components)]

    def flattened(self) -> "Mixture":
        """The same distribution, with no mixture among its components."""
        if not any(isinstance(part, Mixture) for part in self.components):
            return self
        parts = []
        for weight, part in self.weighted():
            inner = part.flattened().weighted() if isinstance(part, Mixture) else [(ONE, part)]
            parts += [(op.mul(weight, share), component) for share, component in inner]
        return _mixture_of(parts)

    def support(self) -> tuple[Node, Node]:
        lowers, uppers = zip(*(component.support() for component in self.components), strict=True)
        return reduce(partial(op.apply, "minimum"), lowers), reduce(partial(op.apply, "maximum"), uppers)

    def allows(self, x: Node) -> Node:
        return op.some(*(component.allows(x) for component in self.components))

    def log_density(self, x: Node) -> Node:
        parts = self.flattened().weighted()
        atoms = {part: _has_mass(weight, part, x) for weight, part in parts if part.discrete and not self.event}
        at_no_atom = op.negate(op.some(*atoms.values()))
        terms = [
            op.add(op.log(weight), op.where(atoms.get(part, at_no_atom), part.log_density_anywhere(x), MINUS_INFINITY))
            for weight, part in parts
        ]
        return reduce(partial(op.apply, "logaddexp"), terms)

    def tail(self, x: Node, above: bool) -> Node | None:
        tails = [(weight, part.tail(x, above)) for weight, part in self.weighted()]
        return op.add(*(op.mul(w, tail) for w, tail in tails if tail)) if all(tail for _, tail in tails) else None


def _mixture_of(parts: list[tuple[Node, Distribution]]) -> Mixture:
    weights, components = zip(*parts, strict=True)
    axis = replace(fresh_axis(len(parts)), kind="plain")
    return Mixture(stack(weights, axis), components, axis)


def _has_mass(weight: Node, component: Distribution, x: Node) -> Node:
    """Whether a discrete component of a mixture puts mass at x."""
    tests = [component.allows(x)]
    if not isinstance(component, Point | Finite):
        tests.append(op.compare("==", x, op.apply("floor", x)))
    if not weight.unknowns and not constant_value(weight).all():
        tests.append(op.compare(">", weight, 0))
    if not (x.unknowns or component.parents()):
        tests.append(op.compare(">", component.log_density_anywhere(x), MINUS_INFINITY))
    return op.every(*tests)


@frozen(eq=False)
class Ordered(Distribution):
    """Independent elements from `base`, given that they increase along `axis`."""

    base: Distribution
    axis: Axis

    @property
    def event(self) -> tuple[Axis, ...]:
        return (self.axis,)

    @property
    def exchangeable(self) -> bool:
        return all(self.axis not in op.without_broadcast(node).axes for node in self.base.nodes())

    @property
    def proper(self) -> bool:
        # Unless the elements are exchangeable, the chance that they fall in order is not simply 1 / k!.
        return self.base.proper and self.exchangeable

    def support(self) -> tuple[Node, Node]:
        return self.base.support()

    def allows(self, x: Node) -> Node:
        earlier = array(np.maximum(np.arange(len(self.axis)) - 1, 0), self.event)
        return op.every(self.base.allows(x), op.compare("<=", select(x, {self.axis: earlier}), x))

    def log_density(self, x: Node) -> Node:
        each = op.spread(self.base.log_density(x), self.event)
        log_orderings = total(op.log(op.add(positions(self.axis), 1)), self.event)
        return op.add(total(each, self.event), log_orderings)
