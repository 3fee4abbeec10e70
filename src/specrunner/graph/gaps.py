"""Telling apart the reasons why a value is not a number: missing data, a lag, or arithmetic."""

from collections.abc import Iterable, Mapping

import numpy as np

from specrunner.data.datum import Datum
from specrunner.errors import SpecError
from specrunner.graph.nodes import ONE, UNDEFINED, Node, array, walk


def _incomplete(roots: Iterable[Node]) -> list[Node]:
    return [node for node in walk(roots) if node.op == "array" and np.isnan(node.attr.values).any()]


def stopgaps(roots: Iterable[Node]) -> dict[Node, Node]:
    """For each array with missing values, a copy with a present value in their place."""

    def filled(values: np.ndarray) -> np.ndarray:
        present = values[~np.isnan(values)]
        return np.where(np.isnan(values), present[0] if present.size else 1.0, values)

    return {node: array(filled(node.attr.values), node.axes, node.attr.name) for node in _incomplete(roots)}


def lag_stopgap(roots: Iterable[Node]) -> dict[Node, Node]:
    return {UNDEFINED: ONE} if UNDEFINED in walk(roots) else {}


def first_gap(roots: Iterable[Node], data: Mapping[str, Datum]) -> SpecError | None:
    """The error for the first missing data value under these nodes, if there is one."""
    for node in _incomplete(roots):
        if (name := node.attr.name) in data:
            index = tuple(map(int, np.argwhere(np.isnan(node.attr.values))[0]))
            place = f" in row {index[0]} (counting from 0)" if index else ""
            hint = (
                f"Fill it in, give {name} a likelihood line of its own so that it is imputed,\n"
                "or leave such rows out of a file with drop_missing: true."
            )
            return SpecError(data[name].locate(index), f"{name} is missing{place}, and a value is needed.", hint)
    return None
