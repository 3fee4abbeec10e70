"""A log density split into its form, which decides the compiled code, and its numbers, which are that code's inputs."""

import math
from dataclasses import dataclass

import numpy as np

from specrunner.backends.mcmc.cache import digest
from specrunner.graph import elementwise as op
from specrunner.graph.axes import Axis
from specrunner.graph.evaluation import NUMPY, constant_value, gather_indices, whole_values
from specrunner.graph.interpreter import Program
from specrunner.graph.nodes import MINUS_ONE, Node


@dataclass(frozen=True)
class Structure:
    """Densities with the same `key` can share compiled code. `work` counts the operations of one evaluation.

    `inputs` has the value of each constant, and for each gather and scatter its positions counted in C order.
    """

    key: str
    inputs: dict[Node, np.ndarray]
    work: int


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
        exponent = op.rational(node.args[1]) if node.op == "pow" else None
        return head, node.op, numbered(node.args), None if node.op in op.MARKERS else numbered(node.attr), exponent

    inputs = {node: np.array(constant_value(node), order="C") for node in program.constants}
    inputs |= {node: _places(node) for node in steps if node.op in ("gather", "scatter")}
    return Structure(digest(map(signature, (*free, *program.constants, *steps))), inputs, int(program.work))


def _places(node: Node) -> np.ndarray:
    """The flat positions that a gather reads or a scatter writes."""
    if node.op == "gather":
        places = np.ravel_multi_index(gather_indices(node), node.args[0].shape)
        return np.broadcast_to(places, node.shape).astype(np.int64).ravel()
    targets = math.prod(map(len, node.attr))
    return (np.arange(0, node.size, targets)[:, None] + whole_values(node.args[1]).ravel()).astype(np.int64).ravel()
