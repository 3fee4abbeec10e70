"""Evaluation in slices, where a matrix depends on one unknown alone, as a kernel does on its length.

The matrix is factorised once for each distinct value of that unknown, and all else takes only vectors.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from specrunner import budgets
from specrunner.graph.interpreter import Backend, Program
from specrunner.graph.nodes import Node, walk

_known: WeakKeyDictionary[Node, dict[float, np.ndarray]] = WeakKeyDictionary()


def slicing_unknown(roots: Sequence[Node]) -> Node | None:
    """The one unknown on which the eigenvectors under these nodes depend; None if there is no such one."""
    found = {u for n in walk(roots, lambda n: n.unknowns) if n.op == "eigen" for u in n.unknowns}
    return next(iter(found)) if len(found) == 1 and not next(iter(found)).axes else None


def shared_in_slice(roots: Sequence[Node], variable: Node) -> list[Node]:
    """The outermost arrays under these nodes that depend on this unknown alone."""
    nodes = walk(roots, lambda n: variable in n.unknowns and not (n.axes and len(n.unknowns) == 1))
    return [node for node in nodes if node.axes and node.unknowns == {variable}]


def in_few_values(draws: np.ndarray) -> np.ndarray:
    """Each draw replaced by the mean of those near it, so that they share a slice."""
    scaled = np.log(draws) if (draws > 0).all() else draws
    step = scaled.std() / budgets.SLICES_PER_SD
    if not step > 0:
        return draws
    which = np.unique(np.floor(scaled / step), return_inverse=True)[1]
    return (np.bincount(which, draws) / np.bincount(which))[which]


class SlicedProgram(Program):
    """`steps`, `width` and `work` are those of one point in a slice. `slice_work` is that of beginning a slice."""

    def __init__(self, roots: Sequence[Node], backend: Backend, inputs: frozenset[Node], variable: Node) -> None:
        self.variable, self.shared = variable, [n for n in shared_in_slice(roots, variable) if n not in inputs]
        super().__init__(roots, backend, inputs | set(self.shared))
        self._within = Program(roots, backend, inputs | set(self.shared))
        self.inputs = list(dict.fromkeys([variable, *(node for node in self.inputs if node not in self.shared)]))
        widest = max(node.size for node in [*self.roots, *self.inputs, *(step.node for step in self.steps)])
        self.width = math.ceil(widest / budgets.SLICED_CHUNKS)
        self._factors = [n for n in walk(self.shared, lambda n: n.unknowns) if n.op in ("eigen", "cholesky")]
        self._factors = [node for node in self._factors if node.unknowns]
        self._programs: dict[tuple[tuple[Node, ...], frozenset[Node]], Program] = {}
        self.slice_work = Program(self.shared, backend).work

    def __call__(self, bindings: Mapping[Node, Any]) -> list[Any]:
        given = {node: np.asarray(bindings[node]) for node in self.inputs}
        leading = np.broadcast_shapes(*(x.shape[: x.ndim - len(node.axes)] for node, x in given.items()))
        count = math.prod(leading)
        flat = {n: np.broadcast_to(x, (*leading, *n.shape)).reshape(count, *n.shape) for n, x in given.items()}
        distinct, which = np.unique(flat[self.variable], return_inverse=True)
        results = [np.empty((count, *root.shape)) for root in self.roots]
        if 0 < count * sum(node.size for node in self.shared) <= budgets.GATHERED_ELEMENTS:
            tables = zip(*map(self._shared_at, distinct.tolist()), strict=True)
            parts: Any = [(slice(None), [np.stack(table)[which] for table in tables])]
        else:
            parts = ((which == i, self._shared_at(value)) for i, value in enumerate(distinct.tolist()))
        for part, shared in parts:
            values = self._within(
                {node: x[part] for node, x in flat.items()} | dict(zip(self.shared, shared, strict=True))
            )
            for result, value in zip(results, values, strict=True):
                result[part] = value
        return [result.reshape((*leading, *root.shape)) for result, root in zip(results, self.roots, strict=True)]

    def _shared_at(self, value: float) -> list[np.ndarray]:
        """The shared arrays in one slice. They and the factors behind them are remembered while there is room."""
        wanted = dict.fromkeys([*self.shared, *self._factors])
        found = {node: _known[node][value] for node in wanted if value in _known.setdefault(node, {})}
        if not all(node in found for node in self.shared):
            key = tuple(node for node in wanted if node not in found), frozenset(found)
            if key not in self._programs:
                self._programs[key] = Program(key[0], self.backend, key[1])
            found.update(zip(key[0], self._programs[key](found | {self.variable: np.array(value)}), strict=True))
            for node in key[0]:
                room = budgets.REMEMBERED_ELEMENTS // (1 if node in self._factors else 2)
                while _known[node] and len(_known[node]) * (node.size + 50) > room:
                    del _known[node][next(iter(_known[node]))]
                _known[node][value] = found[node] = np.broadcast_to(found[node], node.shape)
        return [found[node] for node in self.shared]
