"""A log density's graph as steps, by the operations' `compiled` rules."""

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce

import numpy as np

from specrunner import budgets
from specrunner.backends.mcmc.compiler import functions as c
from specrunner.backends.mcmc.compiler.steps import Step, step, stored, view
from specrunner.backends.mcmc.compiler.structure import Structure, even_places, longest_last
from specrunner.graph.arrays import without
from specrunner.graph.interpreter import Backend, Program
from specrunner.graph.nodes import Node
from specrunner.graph.operations import OPERATIONS
from specrunner.graph.operations.entry import for_node

_SHORTEST_PRODUCT = 8  # with a shorter side, a product of matrices is a plain sum


def lowered(structure: Structure) -> tuple[Step, list[Step]]:
    """The step of the density, and that of each block of coordinates."""
    positions, offset = {}, 0
    for node in structure.free:
        positions[node] = step("position", node.shape, detail=(offset, not node.symbol.discrete))
        offset += node.size
    inputs = {node: _input(node, slot) for slot, node in enumerate(structure.inputs)}
    callbacks = {node: slot for slot, node in enumerate(structure.in_numpy, len(inputs))}

    def computed(node: Node, *args: Step) -> Step:
        operation = OPERATIONS[node.op]
        if node in callbacks:
            return _in_numpy(node, callbacks[node], args)
        if places := even_places(node):
            return _sliced(args[0], node.shape, places)
        if node.op in _OWN_RULES:
            return _OWN_RULES[node.op](node, *args).spread(node.shape)
        if operation.compiled is None:
            raise NotImplementedError(f"{node.op} has no compiled rule")
        indices = [inputs[node]] if operation.indexed else []
        return for_node(operation.compiled, node)(c, *args, *indices).spread(node.shape)

    (root,) = Program([structure.density], Backend(lambda node: partial(computed, node), inputs.__getitem__))(positions)
    return root, list(positions.values())


def _input(node: Node, slot: int) -> Step:
    """A constant, or the positions of a gather or a scatter."""
    scatters = node.op == "scatter" and node.unknowns
    shape = (*node.shape[: -len(node.attr)], *node.args[1].shape) if scatters else node.shape
    order = longest_last(shape)
    return step("input", tuple(shape[d] for d in order), detail=slot).transpose(*np.argsort(order))


def _sliced(x: Step, shape: tuple[int, ...], places: Sequence[Sequence[int]]) -> Step:
    source, (offset, strides) = x.window
    first, *changes = np.dot(strides, places).tolist()
    return view(source, shape, offset + first, tuple(changes))


def _in_numpy(node: Node, slot: int, args: Sequence[Step]) -> Step:
    """A smooth elementwise function that only NumPy has. Its slopes are central differences."""

    def called(*values: Step) -> Step:
        rows = [x.spread(node.shape).reshape((node.size,)) for x in values]
        joined = reduce(Step.__add__, (c.placed(x, (len(rows) * x.size,), i * x.size) for i, x in enumerate(rows)))
        return step("callback", node.shape, stored(joined), detail=slot)

    def slope(i: int) -> Step:
        shift = budgets.CENTRAL_DIFFERENCE_STEP * (c.abs(args[i]) + 1e-4)
        ahead, behind = (called(*args[:i], args[i] + h, *args[i + 1 :]) for h in (shift, -shift))
        return (ahead - behind) / (2 * shift)

    return c.with_slopes(called(*args), *((x, slope(i)) for i, x in enumerate(args) if x.moves))


def _loop(node: Node, *args: Step) -> Step:
    along = (*node.shape[:-2], node.shape[-1])
    return step("loop", node.shape, *(x.spread(along) for x in args), detail=node.attr)


def _identity(size: int) -> Step:
    return stored(c.eq(c.diagonal_distance(size), 0))


def _inverse(node: Node, x: Step) -> Step:
    if node.args[0].op == "cholesky" and node.args[0].attr == node.attr:
        return c.matrix("forward substitution", x, _identity(node.shape[-1]))
    return c.matrix("inverse", x)


def _dot(node: Node, a: Step, b: Step) -> Step:
    """As a product of matrices if both sides have many rows; as a solve if one side is an inverted factor."""
    own = [without(x.axes, [*other.axes, node.attr]) for x, other in (node.args, node.args[::-1])]
    rows, columns = (math.prod(map(len, axes)) for axes in own)
    (source, _), inner = a.window, len(node.attr)
    inverted = source.detail == "forward substitution" and source.args[1] is _identity(inner)
    solves = inverted and rows == inner and source.ndim == 2
    if node.axes != (*own[0], *own[1]) or not (solves or min(rows, columns, inner) >= _SHORTEST_PRODUCT):
        return c.reduced("Add", a * b, 1)
    left, right = a.viewed(lambda x: x.squeeze()), b.viewed(lambda x: x.squeeze())
    left, right = left.reshape((rows, inner)), right.reshape((columns, inner)).mT
    if solves and left is source:
        return c.matrix("forward substitution", source.args[0], right).reshape(node.shape)
    if solves and left is source.mT:
        return c.matrix("back substitution", source.args[0].mT, right).reshape(node.shape)
    return c.matrix("product", left, right).reshape(node.shape)


# Operations that need more of the compiler than its functions.
_OWN_RULES: dict[str, Callable[..., Step]] = {
    "loop": _loop,
    "dot": _dot,
    "inverse": _inverse,
    "cholesky": lambda node, x: c.cholesky(x),
}
