"""The data on which a likelihood line's rows depend, for plots that vary or group by them."""

from collections.abc import Sequence

import numpy as np

from specrunner.frozen import frozen
from specrunner.graph.arrays import REDUCTIONS
from specrunner.graph.axes import Axis, label_text
from specrunner.graph.labels import Level, codes_of, label_at, levels_of, text
from specrunner.graph.nodes import Node, array, walk
from specrunner.model.records import Model, Observation
from specrunner.outputs.responses.observed import filtered_like, filters_of, recorded
from specrunner.outputs.subjects import group_effects

MOST_GROUPS = 6


@frozen(eq=False)
class Column:
    """A predictor, with a value for each row that counts. `labelled` marks text, or numbers that only pick effects.

    `is_level` marks a level of a hierarchy, whose groups are a sample of others.
    """

    name: str
    node: Node
    values: np.ndarray
    labelled: bool
    is_level: bool

    @property
    def distinct(self) -> np.ndarray:
        return np.unique(self.values[~np.isnan(self.values)])

    def places(self, values: np.ndarray) -> np.ndarray:
        """Where each value stands in the order for showing: text as it first comes, factors and numbers ascending."""
        distinct, first = np.unique(self.values[~np.isnan(self.values)], return_index=True)
        is_unordered = any(not isinstance(level, Level) for level in levels_of(self.node) or ())
        ranks = np.argsort(np.argsort(first)) if is_unordered else np.arange(len(distinct))
        return np.append(ranks, np.nan)[np.searchsorted(distinct, values)]

    @property
    def categorical(self) -> bool:
        return self.labelled or len(self.distinct) <= 2

    def typical(self) -> float:
        """The commonest label, or the middle value."""
        values, counts = np.unique(self.values[~np.isnan(self.values)], return_counts=True)
        return float(values[counts.argmax() if self.labelled else np.searchsorted(counts.cumsum(), counts.sum() / 2)])

    def label(self, value: float) -> str:
        return label_text(label_at(self.node, float(value)))

    def as_input(self, values: np.ndarray | float, axes: tuple[Axis, ...] = ()) -> Node:
        """Values of this predictor as a node, to predict at."""
        codes, levels = array(values, axes), levels_of(self.node)
        return text(codes, levels) if levels else codes


def column_of(model: Model, line: Observation, name: str, node: Node, is_group: bool = False) -> Column:
    values = recorded(line, filtered_like(model, line, codes_of(node)))
    is_level = is_group and any(axis.name == name for effect in group_effects(model) for axis in effect.axes)
    return Column(name, node, values, is_group or bool(levels_of(node)), is_level)


def columns_under(model: Model, line: Observation, roots: Sequence[Node]) -> list[Column]:
    """The data that vary by row and that the roots use, other than through a summary of all rows."""
    given = {*model.scope.data, *model.scope.book.named, *(other.name for other in model.observations)} - {line.name}
    rows = {*line.rows, *(axis for axis, _ in filters_of(model, line))}
    leaves = {
        node: name for name, node in model.values.items() if name in given and node.axes and rows.issuperset(node.axes)
    }

    def enter(node: Node) -> bool:
        return node not in leaves and not (node.op in REDUCTIONS and not rows.isdisjoint(node.attr))

    nodes = walk(roots, enter)
    effects = {axis.name for node in nodes if node.op == "unknown" for axis in node.axes}
    used = [node for node, name in leaves.items() if node in nodes or (name in effects and name == node.axes[0].name)]
    columns = (column_of(model, line, leaves[node], node, is_group=leaves[node] in effects) for node in used)
    return [column for column in columns if len(column.distinct)]


def grouping(columns: Sequence[Column], most: int = MOST_GROUPS) -> tuple[list[Column], np.ndarray]:
    """As many of the categorical columns as split the rows into few groups, and the combinations that occur."""
    chosen: list[Column] = []
    combinations = np.empty((1, 0))
    for column in sorted(columns, key=lambda column: len(column.distinct)):
        table = np.column_stack([each.values for each in (*chosen, column)])
        more = np.unique(table[~np.isnan(table).any(axis=1)], axis=0) if column.categorical else ()
        if len(combinations) < len(more) <= most:
            chosen, combinations = [*chosen, column], np.asarray(more)
    places = [column.places(values) for column, values in zip(chosen, combinations.T, strict=True)]
    return chosen, combinations[np.lexsort(places[::-1])] if chosen else combinations


def rows_with(columns: Sequence[Column], values: np.ndarray, count: int) -> np.ndarray:
    """Which of the `count` rows have these values in these columns."""
    return np.all([np.ones(count), *(c.values == value for c, value in zip(columns, values, strict=True))], axis=0)


def described(columns: Sequence[Column], values: Sequence[float] | np.ndarray) -> str:
    """Such as "arm = drug, age = 60"."""
    return ", ".join(f"{column.name} = {column.label(value)}" for column, value in zip(columns, values, strict=True))
