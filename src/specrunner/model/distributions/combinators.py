"""Distributions made of others."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from specrunner.graph import elementwise as op
from specrunner.graph.arrays import element, reduce_over, select, total
from specrunner.graph.axes import Axis
from specrunner.graph.evaluation import constant_value
from specrunner.graph.nodes import INFINITY, MINUS_INFINITY, ONE, ZERO, Node, array
from specrunner.model.distributions.basic import Distribution, Finite, Point


def probability_between(distribution: Distribution, lower: Node, upper: Node) -> Node | None:
    """P(lower < X ≤ upper), from whichever tail keeps its digits."""
    if upper is INFINITY:
        return ONE if lower is MINUS_INFINITY else distribution.tail(lower, above=True)
    if lower is MINUS_INFINITY or (up_to := distribution.tail(upper, above=False)) is None:
        return distribution.tail(upper, above=False)
    before, beyond, after = (distribution.tail(x, above) for x, above in ((lower, False), (lower, True), (upper, True)))
    assert before and beyond and after
    between = op.where(op.compare("<", before, 0.5), op.sub(up_to, before), op.sub(beyond, after))
    return op.where(op.compare("<", lower, upper), between, ZERO)


def just_below(bound: Node, law: Distribution) -> Node:
    """The largest value that X ≥ bound excludes, as far as probability goes."""
    if isinstance(law, Finite):
        return reduce_over("max", op.where(op.compare("<", law.values, bound), law.values, MINUS_INFINITY), [law.axis])
    return op.sub(op.neg(op.apply("floor", op.neg(bound))), 1) if law.discrete else bound


def _is_on_whole_numbers(law: Distribution) -> bool:
    if isinstance(law, Point | Finite):
        values = law.value if isinstance(law, Point) else law.values
        return not values.unknowns and np.array_equal(found := constant_value(values), np.rint(found))
    return law.discrete


@dataclass(frozen=True, eq=False)
class Truncated(Distribution):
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
        """What the base distribution gives to the part of the interval in (after, up_to]."""
        lower = op.apply("maximum", just_below(self.lower, self.base), after)
        found = probability_between(self.base, lower, op.apply("minimum", self.upper, up_to))
        assert found
        return found

    def log_density(self, x: Node) -> Node:
        return op.sub(self.base.log_density(x), op.log(self.mass()))

    def tail(self, x: Node, above: bool) -> Node | None:
        return op.div(self.mass(after=x) if above else self.mass(up_to=x), self.mass())


@dataclass(frozen=True, eq=False)
class Mixture(Distribution):
    """Beside continuous components, a discrete one adds mass at its values, never density."""

    weights: Node
    components: tuple[Distribution, ...]
    axis: Axis

    @property
    def event(self) -> tuple[Axis, ...]:
        return self.components[0].event

    @property
    def discrete(self) -> bool:
        """With masses at fractions it is no count, and is solved like one that has a density beside them."""
        return all(map(_is_on_whole_numbers, self.components))

    @property
    def proper(self) -> bool:
        return all(component.proper for component in self.components)

    def weighted(self) -> list[tuple[Node, Distribution]]:
        return [(element(self.weights, [i], [self.axis]), part) for i, part in enumerate(self.components)]

    def support(self) -> tuple[Node, Node]:
        lowers, uppers = zip(*(component.support() for component in self.components), strict=True)
        return reduce(lambda a, b: op.apply("minimum", a, b), lowers), reduce(
            lambda a, b: op.apply("maximum", a, b), uppers
        )

    def allows(self, x: Node) -> Node:
        return op.some(*(component.allows(x) for component in self.components))

    def log_density(self, x: Node) -> Node:
        def has_mass(part: Distribution) -> Node:
            whole = op.compare("==", x, op.apply("floor", x))
            return part.allows(x) if isinstance(part, Point | Finite) else op.every(part.allows(x), whole)

        at_atom = op.some(*(has_mass(part) for part in self.components if part.discrete))
        terms = []
        for weight, part in self.weighted():
            counts = has_mass(part) if part.discrete else op.negate(at_atom)
            counts = ONE if self.event else counts
            terms.append(op.add(op.log(weight), op.where(counts, part.log_density_anywhere(x), MINUS_INFINITY)))
        return reduce(lambda a, b: op.apply("logaddexp", a, b), terms)

    def tail(self, x: Node, above: bool) -> Node | None:
        tails = [(weight, part.tail(x, above)) for weight, part in self.weighted()]
        return op.add(*(op.mul(w, tail) for w, tail in tails if tail)) if all(tail for _, tail in tails) else None


@dataclass(frozen=True, eq=False)
class Ordered(Distribution):
    base: Distribution
    axis: Axis

    @property
    def event(self) -> tuple[Axis, ...]:
        return (self.axis,)

    @property
    def exchangeable(self) -> bool:
        return all(self.axis not in op.bare(node).axes for node in self.base.nodes())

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
        return op.add(total(each, self.event), op.apply("lgamma", len(self.axis) + 1))
