"""The graph in floating point: constants once, and anything else over many draws in chunks of bounded memory."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from specrunner import budgets
from specrunner.graph.elementwise import ELEMENTWISE
from specrunner.graph.high_precision import largest_log, precise_value
from specrunner.graph.interpreter import Backend, Program
from specrunner.graph.nodes import Node
from specrunner.graph.operations import OPERATIONS
from specrunner.graph.operations.entry import Rule, for_node
from specrunner.graph.operations.indexing import source_indices
from specrunner.graph.sliced import SlicedProgram, slicing_unknown

type Bindings = Mapping[Node, np.ndarray]


def constant_value(node: Node) -> np.ndarray:
    """The value of a node that has no unknowns. Large intermediate values are not kept."""
    if node.cached is None:
        node.cached = np.asarray(_computed(node), dtype=float)
    return node.cached


def _computed(node: Node) -> Any:
    match node.op:
        case "number":
            if abs(node.attr) > 1e308:
                return math.inf if node.attr > 0 else -math.inf
            return float(node.attr)
        case "array":
            return node.attr.values
        case "positions":
            return np.arange(node.size)
        case "pi":
            return math.pi
        case "undefined":
            return math.nan
        case "exp" if largest_log(node, constant_value) > budgets.CANCELLING_LOG:
            if (precise := precise_value(node, constant_value)) is not None:
                return precise

    def kept(inner: Node) -> bool:
        small = inner.size < budgets.EVALUATION_CHUNK_ELEMENTS
        return inner is not node and (small or inner.cached is not None or not inner.args)

    with np.errstate(all="ignore"):
        if node.op in ELEMENTWISE and not node.unknowns and not node.axes:
            return _decimal_rule(node)(*map(constant_value, node.args))
        return Program([node], Backend(_decimal_rule, constant_value, kept))({})[0]


def _decimal_rule(node: Node) -> Rule:
    return _decimal_sum if node.op == "add" else numpy_rule(node)


def _decimal_sum(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """a + b, rounded to a short decimal where only the operands' rounding keeps it from one: 105.3 - 105.1 is 0.2."""
    summed = a + b
    if not np.logical_and(a, b).any():  # as when a design is put together, column by column
        return summed
    top = max(abs(end.reduce(x, axis=None, initial=0)) for x in (a, b) for end in (np.fmin, np.fmax))
    if not 1e-9 < top < 1e12:
        return summed
    short = np.round(summed, budgets.SHORT_DECIMAL_DIGITS - math.ceil(math.log10(top)))
    if np.array_equal(short, summed):
        return summed
    larger = np.maximum(np.abs(a), np.abs(b))
    return np.where(np.abs(summed - short) <= budgets.SUM_ROUNDING_TOLERANCE * larger, short, summed)


def whole_values(node: Node) -> np.ndarray:
    """The value of a constant node, as integers for indexing."""
    return np.rint(constant_value(node)).astype(np.intp)


def gather_indices(node: Node) -> tuple[np.ndarray, ...]:
    """One index array for each axis of a gather's source; together they broadcast to the result's shape."""
    return source_indices(node, [whole_values(index) for index in node.args[1:]])


def numpy_rule(node: Node) -> Rule:
    """The function that computes the node from the arrays of its arguments, leaving out any constant positions."""
    operation = OPERATIONS[node.op]
    rule = for_node(operation.numpy, node)
    return (lambda x: rule(x, *map(whole_values, node.args[1:]))) if operation.indexed else rule


NUMPY = Backend(numpy_rule, constant_value)


class Evaluator:
    """Computes some nodes for a batch of values of their unknowns, which lie along the first dimension."""

    def __init__(self, roots: Sequence[Node], inputs: frozenset[Node] = frozenset()) -> None:
        self.program = Program(roots, NUMPY, inputs)
        if any(step.node.op == "eigen" for step in self.program.steps) and (variable := slicing_unknown(roots)):
            self.program = SlicedProgram(roots, NUMPY, inputs, variable)
        self.roots = self.program.roots

    def at(self, bindings: Bindings) -> list[np.ndarray]:
        """The roots' values in one pass, with whatever leading dimensions the bindings have."""
        with np.errstate(all="ignore"):
            return self.program(bindings)

    def chunks(self, bindings: Bindings, count: int) -> Iterator[tuple[slice, list[np.ndarray]]]:
        """Each chunk's place in the batch, and its values. A binding of length 1 is shared by the whole batch."""
        step = max(1, budgets.EVALUATION_CHUNK_ELEMENTS // max(1, self.program.width))
        needed = {node: bindings[node] for node in self.program.inputs}
        for start in range(0, count, step):
            part = slice(start, min(start + step, count))
            values = self.at({node: value if len(value) == 1 else value[part] for node, value in needed.items()})
            shapes = [(part.stop - start, *root.shape) for root in self.roots]
            yield part, [np.broadcast_to(value, shape) for value, shape in zip(values, shapes, strict=True)]

    def over(self, bindings: Bindings, count: int) -> list[np.ndarray]:
        """The roots' values for a batch of `count`, each of shape (count, *root.shape)."""
        results = [np.empty((count, *root.shape)) for root in self.roots]
        for part, values in self.chunks(bindings, count):
            for result, value in zip(results, values, strict=True):
                result[part] = value
        return results


def evaluate(node: Node, bindings: Bindings, count: int) -> np.ndarray:
    """The node's value for each of `count` draws: an array of shape (count, *node.shape)."""
    if not node.unknowns:
        return np.full((count, *node.shape), constant_value(node))
    return Evaluator([node]).over(bindings, count)[0]
