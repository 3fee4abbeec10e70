"""Unknowns that are made for a distribution, and know its support."""

import numpy as np

from specrunner.graph.axes import Axis
from specrunner.graph.bounds import value_bounds
from specrunner.graph.labels import text
from specrunner.graph.nodes import Node, Symbol, unknown
from specrunner.model.distributions.basic import Distribution, Finite, Standard, Unnormalised
from specrunner.model.distributions.chain import Chain
from specrunner.model.distributions.combinators import Mixture, Ordered


def record_support(symbol: Symbol, distribution: Distribution) -> None:
    """Record on an unknown what its distribution says of its support."""
    lower, upper = distribution.support()
    symbol.discrete, symbol.low, symbol.high = distribution.discrete, value_bounds(lower)[0], value_bounds(upper)[1]
    if symbol.discrete and isinstance(distribution, Standard | Unnormalised | Chain):
        symbol.low, symbol.high = float(np.ceil(symbol.low)), float(np.floor(symbol.high))
    symbol.atoms = isinstance(distribution, Mixture) and distribution.has_atoms
    symbol.states = distribution.values if isinstance(distribution, Finite) else None
    if isinstance(distribution, Chain):
        symbol.states = distribution.states
    if isinstance(distribution, Standard):
        symbol.region = distribution.family.region
    else:
        symbol.region = "ordered" if isinstance(distribution, Ordered) else None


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
