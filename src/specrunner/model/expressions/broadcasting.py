"""Which axes line up when values meet."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from specrunner import limits
from specrunner.errors import Span, SpecError, listed
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import element, rename, without
from specrunner.graph.axes import Axis, Label, label_text
from specrunner.graph.evaluation import whole_values
from specrunner.graph.labels import by_label, labels_in, lookup
from specrunner.graph.nodes import Node, array, walk

_STRENGTH = {"plain": 0, "keyed": 1, "named": 2}


@dataclass(frozen=True)
class Grouping:
    """How the rows of a column fall into groups: each row's group, and each group's first row."""

    rows: Axis
    group_of_row: Node
    first_row: Node


@dataclass
class AxisBook:
    """The axes of one model. Lists of one length share an axis, and so do mappings with the same labels."""

    rows: Axis | None = None
    named: dict[str, Axis] = field(default_factory=dict)
    tables: dict[int, Axis] = field(default_factory=dict)
    designs: dict[tuple[str, ...], Axis] = field(default_factory=dict)
    groupings: dict[Axis, Grouping] = field(default_factory=dict)
    _loose: dict[int | tuple[Label, ...], Axis] = field(default_factory=dict)

    def plain(self, size: int, span: Span, holds_rows: bool = False) -> Axis:
        if size > limits.ARRAY_ELEMENTS:
            raise SpecError(span, f"{size:,} values are too many: the limit is {limits.ARRAY_ELEMENTS:,}.")
        return self._loose.setdefault(size, Axis("row" if holds_rows else "", range(size), "plain", holds_rows))

    def keyed(self, labels: tuple[Label, ...]) -> Axis:
        return self._loose.setdefault(labels, Axis("", labels, "keyed"))

    def grouped(self, name: str, column: Node) -> Axis:
        if name not in self.named:
            self.named[name] = axis = Axis(name, tuple(labels_in(column)))
            group_of_row = lookup(column, axis)
            first = np.unique(whole_values(group_of_row), return_index=True)[1]
            self.groupings[axis] = Grouping(column.axes[0], group_of_row, array(first, (axis,)))
        return self.named[name]

    def meet(self, values: Sequence[Node], span: Span) -> list[Node]:
        """The values, with their plain and keyed axes replaced by those that they meet."""
        met = list(values)
        for table in {value.axes for value in values if len(value.axes) > 1}:
            for value in values:
                _refuse_coincidence(value, table, span)
        for _ in range(2):
            for i in range(len(met)):
                for j in range(i):
                    for a, b in self._pairs(met[j].axes, met[i].axes, span):
                        if _STRENGTH[a.kind] < _STRENGTH[b.kind]:
                            met[j] = _moved(met[j], a, b)
                        else:
                            met[i] = _moved(met[i], b, a)
        return met

    def conform(self, value: Node, target: tuple[Axis, ...], span: Span, owner: str) -> Node:
        """A parameter on the axes of the variable that it describes."""
        _refuse_coincidence(value, target, span)
        for own, wanted in self._pairs(value.axes, target, span, owner):
            value = _moved(value, own, wanted)
        for axis in without(value.axes, target):
            if len(axis) == 1:
                value = element(value, [0], [axis])
                continue
            raise _mismatch(axis, target, span, owner)
        return value

    def matching(self, value: Node, own: Axis, other: Axis, span: Span) -> Node:
        """The value with one of its axes replaced by another that it must line up with."""
        if own.base is not other.base and self._pairs((own.base,), (other.base,), span) != [(own.base, other.base)]:
            raise _mismatch(own, [other], span)
        return _moved(value, own, other)

    def _pairs(
        self, left: tuple[Axis, ...], right: tuple[Axis, ...], span: Span, owner: str = ""
    ) -> list[tuple[Axis, Axis]]:
        for few, many in ((left, right), (right, left)):
            if len(few) == 1 and few[0] in many and few[0].twin in many and not few[0].holds_rows:
                hint = "Multiply by diag(v), or index the matrix."
                raise SpecError(span, "A vector meets a square matrix: it could go with either axis.", hint)
        ours, theirs = list(without(left, right)), list(without(right, left))
        if len(ours) == len(theirs) and all(map(_fit, ours, theirs)):
            pairs = list(zip(ours, theirs, strict=True))
        else:
            pairs = [(a, b) for a in ours for b in theirs if _fit(a, b)]
        if len({axis for pair in pairs for axis in pair}) < 2 * len(pairs):
            hint = "Give it labels: write it as a mapping, or name it like the axis."
            raise SpecError(span, "A list meets a table with two axes of its length: it could go with either.", hint)
        for pair in pairs:
            self._refuse_reordering(pair, span)
        paired = {axis for pair in pairs for axis in pair}
        for mine, others in ((ours, theirs), (theirs, ours)):
            rivals = list(without(others, paired))
            for axis in without(mine, paired):
                crosses = axis.kind == "named" and not axis.holds_rows
                if rivals and not crosses and not _may_cross(axis, rivals):
                    raise (
                        _mismatch(axis, rivals, span, owner)
                        if mine is ours
                        else _mismatch(rivals[0], [axis], span, owner)
                    )
        return pairs

    def _refuse_reordering(self, pair: tuple[Axis, Axis], span: Span) -> None:
        for plain, keyed in (pair, pair[::-1]):
            shuffled = keyed.kind == "keyed" and list(keyed.labels) != list(range(len(keyed)))
            if plain.kind == "plain" and shuffled and set(keyed.labels) == set(plain.labels):
                order = listed(map(label_text, keyed.labels))
                message = f"A list, whose labels are 0, 1, ..., meets the same labels in the order {order}."
                raise SpecError(span, message, "Write the mapping in ascending order.")
        for group, rows in (pair, pair[::-1]):
            grouping = self.groupings.get(group)
            if grouping and grouping.rows is rows and (np.diff(whole_values(grouping.group_of_row)) < 0).any():
                message = f"Values by {group.name}, in sorted order, meet rows that are in another order."
                raise SpecError(span, message, f"Give each row its own element by indexing, as in a[{group.name}].")


def _refuse_coincidence(value: Node, table: tuple[Axis, ...], span: Span) -> None:
    """Where the data are lists of 3, b[3] lies along their rows too, though it may be meant for a table's 3 columns."""
    rows = value.axes[0] if len(value.axes) == 1 else None
    if rows is None or not (rows.kind == "plain" and rows.holds_rows and rows in table):
        return
    rivals = [axis for axis in table if axis is not rows and len(axis) == len(rows) > 1]
    if rivals and not any(node.op == "array" and not node.literal and rows in node.axes for node in walk([value])):
        hint = "Give it labels: write it as a mapping, or declare it by the table, as in b[X]."
        raise SpecError(span, "A list meets a table with two axes of its length: it could go with either.", hint)


def _fit(a: Axis, b: Axis) -> bool:
    weak, strong = sorted((a, b), key=lambda axis: _STRENGTH[axis.kind])
    if weak.kind == "plain":
        return len(a) == len(b)
    return weak.kind == "keyed" and not strong.holds_rows and set(weak.labels) == set(strong.labels)


def _may_cross(axis: Axis, rivals: list[Axis]) -> bool:
    """Rows and a labelled axis make a table."""
    if axis.holds_rows:
        return all(rival.kind != "plain" and not rival.holds_rows for rival in rivals)
    return axis.kind == "keyed" and all(rival.holds_rows for rival in rivals)


def _mismatch(axis: Axis, rivals: Sequence[Axis], span: Span, owner: str = "") -> SpecError:
    """`owner` names the variable whose axes `rivals` are, if a parameter is being fitted to it."""
    theirs = " × ".join(rival.describe() for rival in rivals) or "one value"
    if owner and axis.kind == "named" and not axis.holds_rows:
        hint = (
            f"To give each row its own, put [{axis.name}] after the name."
            if axis.name != "column"
            else "Write X @ beta."
        )
        return SpecError(span, f"This has one value for each {axis.name}, but {owner} has {theirs}.", hint)
    if not rivals or "plain" in (axis.kind, rivals[0].kind) or len(axis) != len(rivals[0]):
        message = (
            f"this has {axis.describe()}, but {owner} has {theirs}" if owner else f"{axis.describe()} meet {theirs}"
        )
        hint = "Values combine element by element, so they need the same length."
        return SpecError(
            span,
            f"The lengths differ: {message}.",
            hint if rivals else f"To make it a vector, declare {owner}[{len(axis)}].",
        )
    first, second = (listed(map(label_text, a.labels), most=6) for a in (axis, rivals[0]))
    return SpecError(span, f"The labels differ: {first} meet {second}.", "Labelled values combine by label only.")


def _moved(value: Node, own: Axis, other: Axis) -> Node:
    if own is other:
        return value
    if "plain" in (own.kind, other.kind) or own.base is other.base:
        return rename(value, {own: other})
    return op.arranged(by_label(value, own, other), tuple(other if axis is own else axis for axis in value.axes))


def distinct(axes: Sequence[Axis], span: Span) -> tuple[Axis, ...]:
    """Axes fit for one array: the second of a kind is the twin of the first."""
    chosen: list[Axis] = []
    for axis in axes:
        if axis.base.twin in chosen:
            raise SpecError(span, "An array can have the same axis twice, but not three times.")
        chosen.append(axis.base.twin if axis.base in chosen else axis.base)
    return tuple(chosen)


def settled(value: Node, span: Span) -> Node:
    """The value with twins named by their order."""
    names = dict(zip(value.axes, distinct(value.axes, span), strict=True))
    return rename(value, names) if any(old is not new for old, new in names.items()) else value
