"""Some of the elements of an array, laid along an axis of their own."""

import numpy as np

from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import select
from specrunner.graph.axes import Axis, fresh_axis
from specrunner.graph.nodes import Node, array


@frozen(eq=False)
class Subset:
    """The elements where `mask`, which lies along `axes`, is true. `picks` has their positions, along `axis`."""

    mask: np.ndarray
    axes: tuple[Axis, ...]
    axis: Axis
    picks: dict[Axis, Node]

    @classmethod
    def where(cls, mask: np.ndarray, axes: tuple[Axis, ...], name: str = "") -> "Subset":
        axis = fresh_axis(int(mask.sum()), name)
        indices = np.nonzero(mask) if axes else ()
        return cls(mask, axes, axis, {own: array(index, (axis,)) for own, index in zip(axes, indices, strict=True)})

    def pick(self, node: Node) -> Node:
        """The node at these elements."""
        return select(node, self.picks)

    def fill(self, values: Node, others: Node) -> Node:
        """A whole array, with `values` at these elements and `others` elsewhere."""
        place = array(np.maximum(np.cumsum(self.mask) - 1, 0), self.axes)
        return op.where(array(self.mask, self.axes), select(values, {self.axis: place}), others)
