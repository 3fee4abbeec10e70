"""Unknowns that are made for a distribution, and know its support."""

import numpy as np

from specrunner.graph.axes import Axis
from specrunner.graph.bounds import value_bounds
from specrunner.graph.labels import text
from specrunner.graph.nodes import Node, Symbol, unknown
from specrunner.model.distributions.basic import Distribution, Finite, Point, Standard
from specrunner.model.distributions.chain import Chain, HiddenStates
from specrunner.model.distributions.combinators import Mixture, Ordered


def record_support(symbol: Symbol, distribution: Distribution) -> None:
    """Record on an unknown what its distribution says of its support."""
    lower, upper = distribution.support()
    symbol.discrete, symbol.low, symbol.high = distribution.discrete, value_bounds(lower)[0], value_bounds(upper)[1]
    symbol.atoms = isinstance(distribution, Mixture) and distribution.has_atoms
    symbol.states = distribution.values if isinstance(distribution, Finite) else None
    if isinstance(distribution, Chain):
        symbol.states = distribution.states
    if symbol.discrete and not (symbol.states or isinstance(distribution, Point | HiddenStates)):
        symbol.low, symbol.high = float(np.ceil(symbol.low)), float(np.floor(symbol.high))
    symbol.region = "ordered" if isinstance(distribution, Ordered) else region_of(distribution)


def region_of(law: Distribution) -> str | None:
    """The region, such as the simplex, of a family or of a mixture's components; None if bounds say it all."""
    if isinstance(law, Mixture):
        return region_of(law.components[0])
    return law.family.region if isinstance(law, Standard) else None


def variable_of(name: str, distribution: Distribution, axes: tuple[Axis, ...] = (), *, forward: bool = False) -> Node:
    """A new unknown with this distribution's support. A `forward` one, on which no data depend, also keeps its law."""
    symbol = Symbol(name, law=distribution if forward else None)
    record_support(symbol, distribution)
    return unknown(symbol, axes)


def placeholder(name: str, discrete: bool) -> Node:
    """The bound variable of a formula, which does not count among a distribution's parents."""
    return unknown(Symbol(name, discrete, region="placeholder"))


def as_value(variable: Node, distribution: Distribution) -> Node:
    """The variable as an expression sees it: as text, if its states have labels."""
    distribution = distribution.first if isinstance(distribution, Chain) else distribution
    return text(variable, distribution.levels) if isinstance(distribution, Finite) and distribution.levels else variable
