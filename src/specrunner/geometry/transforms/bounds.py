"""The bounds that a region sets on its unknowns, one after another."""

from collections.abc import Sequence

from specrunner.elimination.factors import Joint
from specrunner.elimination.regions import bounds_of
from specrunner.frozen import frozen
from specrunner.graph.nodes import Node


@frozen
class NestedBounds:
    """`bounds` has each unknown's lower and upper bound, in terms of those before it.

    `unsolved` are the constraints on them that could not be written as bounds, and `others` those on other unknowns.
    """

    bounds: dict[Node, tuple[Node, Node]]
    unsolved: tuple[Node, ...]
    others: tuple[Node, ...]


def nested_bounds(variables: Sequence[Node], constraints: Sequence[Node]) -> NestedBounds:
    """The constraints as the limits of an iterated integral over the variables, the first outermost."""
    rest, bounds, unsolved = Joint().plus(constraints=constraints), {}, list[Node]()
    for variable in reversed(variables):
        own, rest = rest.split([variable])
        solved = bounds_of(variable, own.constraints)
        bounds[variable] = solved.lower, solved.upper
        rest = rest.plus(constraints=solved.implied)
        unsolved += solved.unsolved
    return NestedBounds({variable: bounds[variable] for variable in variables}, tuple(unsolved), rest.constraints)
