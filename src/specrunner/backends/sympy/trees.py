"""A graph written out element by element as a plain tree, which can be sent to another process without SymPy."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from specrunner.backends.sympy.numbers import UNKNOWN
from specrunner.backends.sympy.values import each, exact_values, on_objects
from specrunner.graph import elementwise as op
from specrunner.graph.evaluation import NUMPY, STRUCTURAL, constant_value, reduction
from specrunner.graph.interpreter import Operations, Program
from specrunner.graph.nodes import Node

_MOST_WORK = 5000


@dataclass(frozen=True, eq=False)
class Tree:
    """An operation of the graph; or `unknown` with a name, `exact` with an exact number, or `float`."""

    op: str
    args: tuple[Any, ...]

    def __add__(self, other: "Tree") -> "Tree":
        return Tree("add", (self, other))

    def __mul__(self, other: "Tree") -> "Tree":
        return Tree("mul", (self, other))


def _branch(name: str, *args: Tree) -> Tree:
    return Tree(name, args)


def _constant(node: Node) -> np.ndarray:
    found = exact_values(node)
    exacts = np.array(UNKNOWN) if found is None else found

    def leaf(x: Any, value: float) -> Tree:
        return Tree("exact", (x,)) if x.special is None else Tree("float", (value,))

    return each(leaf)(exacts, constant_value(node))


def _extreme(pick: str) -> Any:
    return reduction(lambda x, axis: np.frompyfunc(partial(_branch, pick), 2, 1, identity=None).reduce(x, axis))


_FUNCTIONS = {
    **{name: each(partial(_branch, name)) for name in op.ELEMENTWISE - {"position", "kernel"}},
    **{name: function for name, function in STRUCTURAL.items() if name != "scatter"},
    "dot": NUMPY.functions["dot"],
    "max": _extreme("maximum"),
    "min": _extreme("minimum"),
}
_TREES = Operations({name: on_objects(f) for name, f in _FUNCTIONS.items()}, NUMPY.with_node, _constant)


def trees_of(nodes: Sequence[Node], names: dict[Node, str]) -> list[Tree] | None:
    """Scalar nodes of scalar unknowns. None if they are too large, or hold an operation that has no formula."""
    program = Program(nodes, _TREES)
    if program.work > _MOST_WORK or any(node.op not in _FUNCTIONS for node, _, _ in program.steps):
        return None
    with np.errstate(all="ignore"):
        found = program({variable: np.array(Tree("unknown", (name,))) for variable, name in names.items()})
    return [value.item() for value in found]
