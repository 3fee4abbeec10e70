"""A log density split into its form, which decides the compiled code, and its numbers, which are that code's inputs."""

import math

import numpy as np

from specrunner.backends.mcmc.cache import digest
from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.axes import Axis
from specrunner.graph.evaluation import NUMPY, constant_value, gather_indices, whole_values
from specrunner.graph.interpreter import Program
from specrunner.graph.nodes import MINUS_ONE, Node
from specrunner.graph.operations import OPERATIONS


@frozen
class Structure:
    """Densities with the same `key` can share compiled code. `work` counts the operations of one evaluation.

    `inputs` has the value of each constant, and for each gather and scatter its positions counted in C order.
    The code calls back into Python for the nodes `in_numpy`.
    """

    density: Node
    free: tuple[Node, ...]
    key: str
    inputs: dict[Node, np.ndarray]
    work: int
    in_numpy: tuple[Node, ...]


def structure_of(density: Node, free: tuple[Node, ...]) -> Structure:
    program = Program([density], NUMPY)
    steps = [node for node, _, _ in program.steps]
    numbers: dict[Node | Axis, int] = {}

    def numbered(thing: object) -> object:
        if isinstance(thing, Node | Axis):
            return numbers.setdefault(thing, len(numbers))
        return tuple(map(numbered, thing)) if isinstance(thing, tuple) else thing

    def signature(node: Node) -> object:
        head = (numbered(node), numbered(node.axes), node.shape, node is MINUS_ONE)
        if not node.unknowns or node.op == "unknown":
            return head
        written = op.rational(node.args[1]) if node.op == "pow" else even_places(node)
        return head, node.op, numbered(node.args), None if node.op in op.MARKERS else numbered(node.attr), written

    inputs = {node: _stored(constant_value(node)) for node in program.constants}
    inputs |= {node: _stored(_places(node)) for node in steps if OPERATIONS[node.op].indexed and not even_places(node)}
    in_numpy = tuple(node for node in steps if node.op in op.ELEMENTWISE and not OPERATIONS[node.op].compiled)
    key = digest(map(signature, (*free, *program.constants, *steps)))
    return Structure(density, free, key, inputs, int(program.work), in_numpy)


def even_places(node: Node) -> tuple[tuple[int, ...], ...] | None:
    """If the node is a gather at evenly spaced positions, as a diagonal is, those; they are part of the code.

    For each axis of the source: the first position, and then its change with a step along each of the node's axes.
    """
    if node.op != "gather" or not node.size:
        return None
    counts, places = np.indices(node.shape, sparse=True), []
    for index in gather_indices(node):
        index = np.asarray(index).reshape(np.shape(index) or (1,) * len(counts))
        first = int(index.flat[0])
        changes = [int(index.take(1, d).flat[0]) - first if n > 1 else 0 for d, n in enumerate(index.shape)]
        if (
            index != sum((change * count for change, count in zip(changes, counts, strict=True) if change), first)
        ).any():
            return None
        places.append((first, *changes))
    return tuple(places)


def longest_last(shape: tuple[int, ...]) -> list[int]:
    """The order in which an array's dimensions are stored and looped over, since only the last is vectorised."""
    return sorted(range(len(shape)), key=shape.__getitem__)


def _stored(values: np.ndarray) -> np.ndarray:
    """A copy with its longest dimension last. It starts on a line of the processor's cache, as vector loads prefer."""
    values, memory = values.transpose(longest_last(values.shape)), np.empty(values.size + 7, values.dtype)
    copy = memory[-memory.ctypes.data % 64 // 8 :][: values.size].reshape(values.shape)
    copy[...] = values
    return copy


def _places(node: Node) -> np.ndarray:
    """The flat positions that a gather reads or a scatter writes."""
    if node.op == "gather":
        places = np.ravel_multi_index(gather_indices(node), node.args[0].shape)
        return np.broadcast_to(places, node.shape).astype(np.int64)
    targets = math.prod(map(len, node.attr))
    starts = np.arange(0, node.size, targets, dtype=np.int64).reshape(node.shape[: -len(node.attr)])
    return np.add.outer(starts, whole_values(node.args[1]))
