"""Evaluation in slices, where a matrix depends on one unknown alone, as a kernel does on its length.

The matrix is factorised once for each distinct value of that unknown, and all else takes only vectors.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from specrunner import budgets
from specrunner.graph.interpreter import Backend, Program
from specrunner.graph.nodes import Node, walk

_FACTORS = ("eigen", "cholesky")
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
    """Each draw moved to a rung of a ladder, so that many share a slice. Their mean and variance stay as they were."""
    positive = (draws > 0).all()
    scaled = np.log(draws) if positive else draws
    ordered, quarter, sd = np.sort(scaled), len(scaled) // 4 + 1, scaled.std()
    # Where there are several peaks, the densest quarter of the draws tells the width of one. A normal's spans 0.64 sd.
    width = min(sd, 2 * (ordered[quarter:] - ordered[:-quarter]).min(initial=np.inf))
    if not width > 0 or len(np.unique(draws)) <= budgets.FEWEST_VALUES_MOVED:
        return draws
    # Other draws of the same unknown get the same rungs.
    step = 2 ** (np.floor(2 * np.log2(width / budgets.DRAWN_RUNGS_PER_SD)) / 2)
    # Rounding adds step² / 12 to a variance.
    narrowed = scaled.mean() + (scaled - scaled.mean()) * np.sqrt(1 - (step / sd) ** 2 / 12)
    rungs = (np.rint(narrowed / step) * step).clip(scaled.min(), scaled.max())
    return np.exp(rungs) if positive else rungs


class SlicedProgram(Program):
    """`steps`, `width` and `work` are those of one point in a slice. `slice_work` is that of beginning a slice."""

    def __init__(self, roots: Sequence[Node], backend: Backend, inputs: frozenset[Node], variable: Node) -> None:
        self.variable, self.shared = variable, [n for n in shared_in_slice(roots, variable) if n not in inputs]
        super().__init__(roots, backend, inputs | set(self.shared))
        self._within = Program(roots, backend, inputs | set(self.shared))
        self.inputs = list(dict.fromkeys([variable, *(node for node in self.inputs if node not in self.shared)]))
        widest = max(node.size for node in [*self.roots, *self.inputs, *(step.node for step in self.steps)])
        self.width = math.ceil(widest / budgets.SLICED_CHUNKS)
        self._kept = _worth_keeping(self.shared)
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

        def is_new(node: Node) -> bool:
            return bool(node.unknowns) and value not in _known.get(node, ())

        reached = [node for node in walk(self.shared, is_new) if node.unknowns]
        found = {node: _known[node][value] for node in reached if not is_new(node)}
        wanted = self._kept.union(self.shared)
        if missing := tuple(node for node in reached if node in wanted and node not in found):
            key = missing, frozenset(found)
            if key not in self._programs:
                self._programs[key] = Program(missing, self.backend, key[1])
            for node, x in zip(missing, self._programs[key](found | {self.variable: np.array(value)}), strict=True):
                found[node] = np.broadcast_to(x, node.shape)
                if node in self._kept:
                    _known.setdefault(node, {})[value] = found[node]
            _make_room(found)
        return [found[node] for node in self.shared]


def _worth_keeping(shared: Sequence[Node]) -> set[Node]:
    """What is remembered of a slice: these arrays, and those behind them that other questions are likely to need."""
    kept = {node for node in walk(shared) if node.op in _FACTORS or any(x.size > 20 * node.size for x in node.args)}
    for node in shared:
        # The square of a matrix is soon found again.
        squared = node.op == "mul" and len(node.axes) > 1 and node.args[0] is node.args[1]
        kept.add(node.args[0] if squared else node)
    return {node for node in kept if node.unknowns and node.args}


def _make_room(used: Collection[Node]) -> None:
    """Forget slices that exceed the memory: matrices before vectors, and first those of the nodes longest unused."""
    for node in used:
        if node in _known:
            _known[node] = _known.pop(node)
    excess = sum(len(slices) * (node.size + 50) for node, slices in _known.items()) - budgets.REMEMBERED_ELEMENTS
    for node in sorted(_known, key=lambda node: len(node.axes) < 2):
        while excess > 0 and _known[node]:
            _known[node].popitem()
            excess -= node.size + 50
