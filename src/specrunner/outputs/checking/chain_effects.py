"""What a chain says of each of its elements, given all the others."""

from specrunner.graph import elementwise as op
from specrunner.graph.arrays import scatter
from specrunner.graph.nodes import ZERO, Node
from specrunner.model.distributions import Point
from specrunner.model.distributions.chain import Chain
from specrunner.model.distributions.variables import variable_of


def density_given_neighbours(variable: Node, law: Chain) -> Node:
    """For each element, the log density of the steps into it and out of it, with the others held as they were drawn."""
    held = variable_of(variable.symbol.name, Point(variable), variable.axes, forward=True)
    terms = [law.by_element(variable, dict.fromkeys(law.past, held))]
    for placeholder, index in law.past.items():
        onward = law.by_element(held, dict.fromkeys(law.past, held) | {placeholder: variable})
        terms.append(scatter(op.where(law.starts, ZERO, onward), op.spread(index, law.event), law.event))
    return op.add(*terms)
