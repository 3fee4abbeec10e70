"""Telling apart the reasons why a value is not a number: missing data, a lag, or arithmetic."""

from bisect import bisect_left
from collections.abc import Iterable, Mapping

import numpy as np

from specrunner.data.datum import Datum
from specrunner.errors import SpecError
from specrunner.graph.arrays import substitute
from specrunner.graph.bounds import random_point
from specrunner.graph.evaluation import evaluate
from specrunner.graph.nodes import ONE, UNDEFINED, Node, array, walk


def arrays_with_gaps(roots: Iterable[Node]) -> list[Node]:
    return [node for node in walk(roots) if node.op == "array" and np.isnan(node.attr.values).any()]


def _filled(incomplete: Node, gaps_left: int = 0) -> Node:
    """A copy of an array in which every gap but the first `gaps_left` holds a value that is present."""
    values = incomplete.attr.values.flatten()
    gaps = np.isnan(values)
    values[np.flatnonzero(gaps)[gaps_left:]] = 1.0 if gaps.all() else values[~gaps][0]
    return array(values, incomplete.axes, incomplete.attr.name)


def stopgaps(roots: Iterable[Node]) -> dict[Node, Node]:
    """Replacements that fill the gaps of every array under these nodes."""
    return {node: _filled(node) for node in arrays_with_gaps(roots)}


def lag_stopgap(roots: Iterable[Node]) -> dict[Node, Node]:
    """The replacement that gives a number to the rows that a lag leaves undefined, if there is a lag."""
    return {UNDEFINED: ONE} if UNDEFINED in walk(roots) else {}


def _is_nan(x: Node, replacements: Mapping[Node, Node]) -> np.ndarray:
    return np.isnan(evaluate(substitute(x, replacements), random_point(x.unknowns), 1)[0])


def missing_elements(x: Node, because_of: Node | None = None) -> np.ndarray:
    """For each element of x, whether missing data or a lag leaves it without a value.

    `because_of` narrows the cause to the gaps of one array.
    """
    fills = stopgaps([x]) | lag_stopgap([x])
    if not fills:
        return np.zeros(x.shape, dtype=bool)
    others = {node: fill for node, fill in fills.items() if because_of not in (None, node)}
    return _is_nan(x, others) & ~_is_nan(x, fills)


def _first_that_matters(x: Node, incomplete: Node) -> int:
    """How many of an array's gaps come before the first that leaves an element of x without a value."""
    fills = stopgaps([x]) | lag_stopgap([x])
    anyway = _is_nan(x, fills)

    def matters(last: int) -> bool:
        return bool((_is_nan(x, fills | {incomplete: _filled(incomplete, last + 1)}) & ~anyway).any())

    return bisect_left(range(np.isnan(incomplete.attr.values).sum() - 1), True, key=matters)


def first_gap(roots: Iterable[Node], data: Mapping[str, Datum]) -> SpecError | None:
    """The error for the first missing data value that these nodes need, or else for any under them."""
    found = [(root, node) for root in roots for node in arrays_with_gaps([root]) if node.attr.name in data]
    if not found:
        return None
    root, node = next((pair for pair in found if missing_elements(*pair).any()), found[0])
    skipped = _first_that_matters(root, node) if missing_elements(root, node).any() else 0
    name = node.attr.name
    index = tuple(map(int, np.argwhere(np.isnan(node.attr.values))[skipped]))
    place = f" in row {index[0]} (counting from 0)" if index else ""
    hint = (
        f"Fill it in, give {name} a likelihood line of its own so that it is imputed,\n"
        "or leave such rows out of a file with drop_missing: true."
    )
    return SpecError(data[name].locate(index), f"{name} is missing{place}, and a value is needed.", hint)


def first_infinity(roots: Iterable[Node], data: Mapping[str, Datum]) -> SpecError | None:
    """The error for the first infinite data value under these nodes, for use when they have turned out not finite."""
    for name in (node.attr.name for node in walk(roots) if node.op == "array" and node.attr.name in data):
        if not data[name].is_text and (infinite := np.isinf(data[name].values)).any():
            index = tuple(map(int, np.argwhere(infinite)[0]))
            place = f" in row {index[0]} (counting from 0)" if index else ""
            hint = f"Correct it, write NA if it is missing, or leave a file's row out with where: abs({name}) < inf."
            return SpecError(data[name].locate(index), f"{name} is infinite{place}, and must be finite here.", hint)
    return None
