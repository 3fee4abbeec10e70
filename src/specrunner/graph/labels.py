"""Text values, and looking values up among an axis's labels."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from specrunner.graph import elementwise as op
from specrunner.graph.arrays import select
from specrunner.graph.axes import Axis, Label, label_text
from specrunner.graph.evaluation import constant_value
from specrunner.graph.nodes import Node, array, number
from specrunner.numerics.elementary import position_among


class Level(str):
    """A factor's label, which sorts by its `rank` among the factor's levels and not by its letters."""

    rank: int

    def __lt__(self, other: str) -> bool:
        return self.rank < other.rank if isinstance(other, Level) else super().__lt__(other)


def text(codes: Node, levels: Sequence[str]) -> Node:
    """A text value, each of whose elements is the level at the position that `codes` gives."""
    return op.apply("text", codes, attr=tuple(levels))


def with_levels(codes: Node, levels: Sequence[str] | None) -> Node:
    """Text with these levels; or, if there are none, the numbers as they are."""
    return text(codes, levels) if levels else codes


def levels_of(node: Node) -> tuple[str, ...] | None:
    """The labels that a text value can take; None for a number."""
    node = op.without_broadcast(node)
    return node.attr if node.op == "text" else None


def codes_of(node: Node) -> Node:
    """A text value as positions among its levels; a number as it is."""
    return op.spread(op.without_broadcast(node).args[0], node.axes) if levels_of(node) is not None else node


def text_array(values: np.ndarray, axes: tuple[Axis, ...], name: str | None, order: Sequence[str] = ()) -> Node:
    """Text whose levels are its distinct labels in ascending order, which for a factor is its own `order`."""
    flat, ranked = values.ravel().tolist(), {label: Level(label) for label in order}
    for rank, level in enumerate(ranked.values()):
        level.rank = rank
    levels = sorted(ranked.get(label, label) for label in set(flat) - {None})
    code = {level: float(i) for i, level in enumerate(levels)} | {None: np.nan}
    return text(array([code[value] for value in flat], axes, name), levels)


def lookup(x: Node, axis: Axis) -> Node:
    """Where each value of x stands on the axis: -1 if it is not there. The text "7" and the number 7 are one label."""
    if (levels := levels_of(x)) is not None:
        code = {level: float(i) for i, level in enumerate(levels)}
        keys = [code.get(label_text(label), -1.0 - i) for i, label in enumerate(axis.labels)]
    else:
        keys = [*map(_as_number, axis.labels)]
    return op.apply("position", x, attr=(axis, tuple(keys)))


def _as_number(label: Label) -> float:
    """The number that a label is written as; inf for other text, such as 3+ or 01."""
    with suppress(ValueError):
        if not isinstance(label, str) or (label_text(float(label)) == label != "nan"):
            return float(label)
    return np.inf


def recoded(x: Node, levels: Sequence[str]) -> Node:
    """The codes of a text value among other levels, which include its own."""
    found = lookup(x, Axis("", tuple(levels)))
    return number(float(constant_value(found))) if x.literal and not x.axes else found


def shared_levels(values: Sequence[Node]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(level for value in values for level in levels_of(value) or ()))


def label_at(x: Node, value: float) -> Label:
    """The label, or number, that one computed value of x stands for."""
    levels = levels_of(x)
    return value if levels is None else levels[int(value)]


def labels_in(x: Node) -> list[Label]:
    """The distinct values of a constant, in ascending order."""
    values = np.unique(constant_value(x))
    values = values[~np.isnan(values)]
    if values.size:  # Those a rounding apart are one label.
        values = values[np.unique(position_among(values, values)).astype(int)]
    return sorted(label_at(x, float(value)) for value in values)


def by_label(x: Node, own: Axis, other: Axis) -> Node:
    """x moved from one axis to another whose labels are all among the first's."""
    index = array([own.position_of[label] for label in other.labels], (other,))
    return select(x, {own: index})
