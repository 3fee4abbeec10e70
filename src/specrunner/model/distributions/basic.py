"""Distributions that stand alone."""

from collections.abc import Callable, Mapping
from dataclasses import fields, replace
from functools import cached_property
from typing import Any, Self

from specrunner import budgets
from specrunner.errors import Span
from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import reduce_over, select, substitute, total
from specrunner.graph.axes import Axis, fresh_axis
from specrunner.graph.bounds import value_bounds
from specrunner.graph.evaluation import constant_value
from specrunner.graph.formulas import formula
from specrunner.graph.logarithms import log_of_product
from specrunner.graph.nodes import INFINITY, MINUS_INFINITY, ZERO, Node, positions, unknowns_of
from specrunner.language.families.family import Family
from specrunner.language.families.table import FAMILIES


@frozen(eq=False)
class Distribution:
    """A distribution whose parameters are nodes. They broadcast, so scalar parameters serve a vector too."""

    @property
    def event(self) -> tuple[Axis, ...]:
        """The axes that one draw spans."""
        return ()

    @property
    def discrete(self) -> bool:
        return False

    @property
    def proper(self) -> bool:
        """Whether `log_density` is known to integrate to one."""
        return True

    def support(self) -> tuple[Node, Node]:
        """The least and the greatest possible value."""
        raise NotImplementedError

    def log_density(self, x: Node) -> Node:
        """The log density or log probability at x, which is meaningful only where `allows(x)`."""
        raise NotImplementedError

    def allows(self, x: Node) -> Node:
        """Whether x lies in the support."""
        lower, upper = self.support()
        return op.every(op.compare("<=", lower, x), op.compare("<=", x, upper))

    def log_density_anywhere(self, x: Node) -> Node:
        """The log density at x, and −inf outside the support."""
        inside = reduce_over("min", self.allows(x), self.event)
        return op.where(inside, self.log_density(x), MINUS_INFINITY)

    def tail(self, x: Node, above: bool) -> Node | None:
        """P(X > x) if `above`, else P(X ≤ x), for any x; None if there is no formula."""
        return None

    def mean(self) -> Node | None:
        """The mean, or None if it has no formula."""
        return None

    def variance(self) -> Node | None:
        return None

    def map(self, change: Callable[[Node], Node]) -> Self:
        """The same distribution with every parameter rewritten."""

        def visit(value: Any) -> Any:
            if isinstance(value, Node):
                return change(value)
            if isinstance(value, Distribution):
                return value.map(change)
            if isinstance(value, dict):
                return {key: visit(item) for key, item in value.items()}
            return tuple(map(visit, value)) if isinstance(value, tuple) else value

        return replace(self, **{field.name: visit(getattr(self, field.name)) for field in fields(self)})

    def nodes(self) -> list[Node]:
        """Every parameter, at any depth."""
        parameters: list[Node] = []

        def note(node: Node) -> Node:
            parameters.append(node)
            return node

        self.map(note)
        return parameters

    def parents(self) -> frozenset[Node]:
        """The unknowns on which the parameters depend."""
        return frozenset(u for u in unknowns_of(self.nodes()) if u.symbol.region != "placeholder")


@frozen(eq=False)
class Standard(Distribution):
    """An entry of the table of families, in its canonical parameters."""

    family: Family
    parameters: Mapping[str, Node]
    axis: Axis | None = None

    @property
    def event(self) -> tuple[Axis, ...]:
        return (self.axis, self.axis.twin)[: self.family.rank] if self.axis else ()

    @property
    def discrete(self) -> bool:
        return self.family.discrete

    def formula(self, text: str, **more: Node) -> Node:
        """A formula of the family's table, at these parameters."""
        if not self._is_steep_weibull:
            return formula(text, {**self.parameters, **more}, self.axis)
        # The rate and the power of x may each be beyond floats, though their product is near 1.
        rate = self.parameters["rate"]
        values = {**self.parameters, **more, "rate": op.exp(log_of_product(rate))}
        return formula(text.replace("rate * x^shape", "exp(log(rate) + shape * log(x))"), values)

    @cached_property
    def _is_steep_weibull(self) -> bool:
        """Whether it is a Weibull distribution given by its scale, with a shape that may be large."""
        by_scale = self.family.name == "Weibull" and self.parameters["rate"].op in ("pow", "exp")
        return by_scale and value_bounds(self.parameters["shape"])[1] >= budgets.STEEP_WEIBULL_SHAPE

    def support(self) -> tuple[Node, Node]:
        return self.formula(self.family.support[0]), self.formula(self.family.support[1])

    def log_density(self, x: Node) -> Node:
        return self.formula(self.family.log_density, x=x)

    def allows(self, x: Node) -> Node:
        if self.family.region == "counts":
            return op.every(super().allows(x), op.compare("==", total(x, self.event), self.parameters["n"]))
        return super().allows(x)

    def tail(self, x: Node, above: bool) -> Node | None:
        text = self.family.sf if above else self.family.cdf
        if text is None:
            return None
        lower, upper = self.support()
        x = op.apply("floor", x) if self.discrete else x
        before = op.compare("<" if self.discrete else "<=", x, lower) if lower is not MINUS_INFINITY else ZERO
        after = op.compare(">=", x, upper) if upper is not INFINITY else ZERO
        return op.where(before, int(above), op.where(after, int(not above), self.formula(text, x=x)))

    def mean(self) -> Node | None:
        return self.formula(self.family.mean) if self.family.mean else None

    def variance(self) -> Node | None:
        return self.formula(self.family.variance) if self.family.variance else None

    def covariance(self) -> Node | None:
        return self.formula(self.family.covariance) if self.family.covariance else None


def standard(name: str, axis: Axis | None = None, **parameters: op.Operand) -> Standard:
    """The family of this name, at its canonical parameters."""
    return Standard(FAMILIES[name], {key: op.as_node(value) for key, value in parameters.items()}, axis)


def is_family(distribution: Distribution | None, *names: str) -> bool:
    return isinstance(distribution, Standard) and distribution.family.name in names


@frozen(eq=False)
class Finite(Distribution):
    """One of `values`, which are distinct constants along `axis`. With `levels`, they are codes of text labels."""

    values: Node
    probabilities: Node
    axis: Axis
    levels: tuple[str, ...] | None = None

    @property
    def discrete(self) -> bool:
        return True

    def support(self) -> tuple[Node, Node]:
        return reduce_over("min", self.values, [self.axis]), reduce_over("max", self.values, [self.axis])

    def _position(self, x: Node) -> Node:
        return op.apply("position", x, attr=(self.axis, tuple(constant_value(self.values).tolist())))

    def log_density(self, x: Node) -> Node:
        if not x.unknowns:
            return op.log(select(self.probabilities, {self.axis: op.apply("maximum", self._position(x), 0)}))
        states = fresh_axis(len(self.axis))
        chosen = op.compare("==", self._position(x), positions(states))
        return total(op.scaled(chosen, op.log(select(self.probabilities, {self.axis: positions(states)}))), [states])

    def allows(self, x: Node) -> Node:
        return op.compare(">=", self._position(x), 0)

    def tail(self, x: Node, above: bool) -> Node | None:
        return total(op.scaled(op.compare(">" if above else "<=", self.values, x), self.probabilities), [self.axis])


@frozen(eq=False)
class Point(Distribution):
    """All the mass at one value."""

    value: Node

    @property
    def discrete(self) -> bool:
        return True

    def support(self) -> tuple[Node, Node]:
        return self.value, self.value

    def log_density(self, x: Node) -> Node:
        return ZERO

    def tail(self, x: Node, above: bool) -> Node | None:
        return op.compare(">" if above else "<=", self.value, x)


@frozen(eq=False)
class Custom(Distribution):
    """A log density, up to a constant, in the placeholder `variable`.

    `log_normaliser` is None until the model is prepared for solving, and stays None if the density is improper.
    `log_tails` gives the log integrals below and above `variable`, where they are needed or have a closed form.
    """

    variable: Node
    log_formula: Node
    lower: Node
    upper: Node
    span: Span
    log_normaliser: Node | None = None
    log_tails: tuple[Node, Node] | None = None

    @property
    def discrete(self) -> bool:
        return self.variable.symbol.discrete

    @property
    def proper(self) -> bool:
        return self.log_normaliser is not None

    def support(self) -> tuple[Node, Node]:
        return self.lower, self.upper

    def within(self, lower: Node, upper: Node) -> "Custom":
        """The same formula between narrower bounds, not yet normalised."""
        lower, upper = op.apply("maximum", self.lower, lower), op.apply("minimum", self.upper, upper)
        return Custom(self.variable, self.log_formula, lower, upper, self.span)

    def log_density(self, x: Node) -> Node:
        return op.sub(substitute(self.log_formula, {self.variable: x}), self.log_normaliser or ZERO)

    def tail(self, x: Node, above: bool) -> Node | None:
        if self.log_tails is None or self.log_normaliser is None:
            return None
        inside = op.exp(op.sub(substitute(self.log_tails[above], {self.variable: x}), self.log_normaliser))
        before, after = op.compare("<" if self.discrete else "<=", x, self.lower), op.compare(">=", x, self.upper)
        return op.where(before, int(above), op.where(after, int(not above), inside))


@frozen(eq=False)
class Unnormalised(Distribution):
    """Bounds alone. `Jeffreys()` is this until the likelihood gives its formula; so is each part of a joint prior."""

    lower: Node
    upper: Node
    whole: bool = False
    jeffreys: bool = False

    @property
    def discrete(self) -> bool:
        return self.whole

    @property
    def proper(self) -> bool:
        return False

    def support(self) -> tuple[Node, Node]:
        return self.lower, self.upper

    def log_density(self, x: Node) -> Node:
        return ZERO
