"""The graph's operations as PyTensor computes them."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.graph import Apply, Op

from specrunner import budgets
from specrunner.backends.pymc.loops import Loop
from specrunner.graph.interpreter import Backend
from specrunner.graph.nodes import Node
from specrunner.graph.operations import OPERATIONS
from specrunner.graph.operations.entry import Tensor, for_node


def tensor_backend(inputs: Mapping[Node, Tensor]) -> Backend:
    """The interpreter's backend over tensors. `inputs` has a tensor for each of a `Structure`'s inputs."""

    def computed(node: Node, *args: Tensor) -> Tensor:
        operation = OPERATIONS[node.op]
        if operation.kind == "loop":
            return Loop(node.attr, node.shape, tuple(i for i, arg in enumerate(node.args) if arg.unknowns))(*args)
        if operation.pytensor is None:
            if operation.kind != "elementwise":
                raise NotImplementedError(f"{node.op} has no PyTensor rule")
            return _InNumPy(for_node(operation.numpy, node))(*(arg + pt.zeros(node.shape) for arg in args))
        positions = [inputs[node]] if operation.indexed else []
        return for_node(operation.pytensor, node)(pt, *args, *positions)

    return Backend(lambda node: partial(computed, node), inputs.__getitem__)


class _InNumPy(Op):
    """A smooth elementwise function that only NumPy has. Its gradient comes from central differences."""

    def __init__(self, function: Callable[..., np.ndarray]) -> None:
        self.function = function

    def make_node(self, *args: Tensor) -> Apply:
        return Apply(self, list(args), [pt.add(0.0, *args).type()])

    def perform(self, node: Apply, inputs: Any, outputs: Any) -> None:
        with np.errstate(all="ignore"):
            outputs[0][0] = np.array(self.function(*inputs), dtype=float)

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Tensor]:
        def slope(i: int) -> Tensor:
            step = budgets.CENTRAL_DIFFERENCE_STEP * (pt.abs(inputs[i]) + 1e-4)
            sides: list[Tensor] = [self(*inputs[:i], inputs[i] + shift, *inputs[i + 1 :]) for shift in (step, -step)]
            return (sides[0] - sides[1]) / (2 * step)

        return [cotangents[0] * slope(i) for i in range(len(inputs))]
