"""Data written as fractions, such as `1/3`, in the graph: exactly, where an array would hold the nearest decimals."""

import numpy as np

from specrunner.graph import elementwise as op
from specrunner.graph.arrays import stack
from specrunner.graph.axes import Axis
from specrunner.graph.nodes import Node, array, number


def with_fractions(values: np.ndarray, fractions: np.ndarray, axes: tuple[Axis, ...], name: str) -> Node:
    """The named constant that has the `fractions` where they are not 0, and the `values` elsewhere."""
    exact = _stacked(fractions, axes)
    decimals = np.where(fractions == 0, values, 0.0)
    # The array keeps the name, by which a gap in it is traced to the spec.
    whole = op.add(exact, array(decimals, axes, name)) if decimals.any() else exact
    return op.apply("named", op.arranged(whole, axes), attr=name)


def _stacked(fractions: np.ndarray, axes: tuple[Axis, ...]) -> Node:
    if not axes:
        return number(fractions.item())
    return stack([_stacked(fractions[i, ...], axes[1:]) for i in range(len(fractions))], axes[0])
