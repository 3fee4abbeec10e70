"""The joint distribution of series whose rows depend on earlier rows."""

from collections.abc import Callable

import numpy as np

from specrunner.frozen import frozen
from specrunner.graph.axes import Axis
from specrunner.graph.nodes import Node
from specrunner.model.distributions.basic import Distribution


@frozen(eq=False)
class Transition:
    """The distribution of one time step of one series, over `axes`, in terms of stand-in variables.

    `past` gives each stand-in for earlier values their positions in the state. `targets` holds the positions that
    each step fills, and `drawn` is false at those that keep their initial values. All have time as their first axis.
    """

    law: Distribution
    axes: tuple[Axis, ...]
    past: dict[Node, np.ndarray]
    targets: np.ndarray
    drawn: np.ndarray


@frozen(eq=False)
class Series(Distribution):
    """Several series laid end to end in one vector, the `state`, and drawn step by step along `time`.

    `inputs` gives the value of every stand-in that is not in a transition's `past`. One that uses the placeholder
    `state`, as a running sum does, is computed again at each step. A series can be drawn, but has no density.
    `given_the_past` gives the vector with each row drawn from its observed past, whose tails can be examined.
    """

    state: Node
    time: Axis
    initial: np.ndarray
    transitions: tuple[Transition, ...]
    inputs: dict[Node, Node]
    bounds: tuple[Node, Node]
    whole: bool
    given_the_past: Callable[[], Node]

    @property
    def event(self) -> tuple[Axis, ...]:
        return self.state.axes

    @property
    def discrete(self) -> bool:
        return self.whole

    def support(self) -> tuple[Node, Node]:
        return self.bounds
