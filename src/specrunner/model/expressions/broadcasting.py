"""Which axes line up when values meet."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import permutations

import numpy as np

from specrunner import limits
from specrunner.errors import Span, SpecError, listed
from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import element, rename, without
from specrunner.graph.axes import Axis, Label, label_text
from specrunner.graph.evaluation import whole_values
from specrunner.graph.labels import by_label, labels_in, lookup
from specrunner.graph.nodes import Node, array, in_order, walk

_STRENGTH = {"plain": 0, "keyed": 1, "named": 2}


@frozen
class Grouping:
    """How the rows of a column fall into groups: each row's group, and each group's first row."""

    rows: Axis
    group_of_row: Node
    first_row: Node


@dataclass
class AxisBook:
    """The axes of one model. Lists of one length share an axis, and so do mappings with the same labels.

    `tables` has the rows of the files, `designs` the columns of each design matrix, and `subsets`, for the axis that a
    filter gives, the axis that it filtered and the positions there. `responses` names the data of the likelihood.
    With `vector_rows`, a row of a response is a vector, and so a list may make a table with the rows.
    """

    rows: Axis | None = None
    responses: Collection[str] = ()
    vector_rows: bool = False
    named: dict[str, Axis] = field(default_factory=dict)
    tables: dict[tuple[int, bytes], Axis] = field(default_factory=dict)
    designs: dict[tuple[str, ...], Axis] = field(default_factory=dict)
    baselines: dict[Axis, tuple[Label, ...]] = field(default_factory=dict)  # for indicators: the base, then each level
    groupings: dict[Axis, Grouping] = field(default_factory=dict)
    subsets: dict[Axis, tuple[Axis, Node]] = field(default_factory=dict)
    declared_by_length: set[Node] = field(default_factory=set)
    _loose: dict[int | tuple[Label, ...], Axis] = field(default_factory=dict)
    _dropped: dict[Axis, np.ndarray] = field(default_factory=dict)

    def plain(self, size: int, span: Span, holds_rows: bool = False) -> Axis:
        if size > limits.ARRAY_ELEMENTS:
            raise SpecError(span, f"{size:,} values are too many: the limit is {limits.ARRAY_ELEMENTS:,}.")
        return self._loose.setdefault(size, Axis("row" if holds_rows else "", range(size), "plain", holds_rows))

    def keyed(self, labels: tuple[Label, ...]) -> Axis:
        return self._loose.setdefault(labels, Axis("", labels, "keyed"))

    def file_rows(self, size: int, kept_rows: np.ndarray | None) -> Axis:
        """The rows of a file. Files share them if they have equally many, and dropped the same ones."""
        dropped = np.zeros(size, dtype=np.intp) if kept_rows is None else kept_rows - np.arange(size)
        key = (size, dropped.tobytes() if dropped.any() else b"")
        axis = self.tables.setdefault(key, Axis("row", range(size), holds_rows=True))
        self._dropped[axis] = dropped
        return axis

    def dropped_before(self, axis: Axis) -> np.ndarray:
        """For each row, how many earlier ones `drop_missing` left out of its file."""
        if axis in self.subsets:
            whole, kept = self.subsets[axis]
            return self.dropped_before(whole)[whole_values(kept)]
        return self._dropped.get(axis, np.zeros(len(axis), dtype=np.intp))

    def subset(self, axis: Axis, keep: np.ndarray) -> Node:
        """The positions where `keep` holds, along an axis that every filter to these same elements shares."""
        whole, places = axis.base, np.flatnonzero(keep)
        for other, kept in self.subsets.values():
            if other is whole and np.array_equal(whole_values(kept), places):
                return kept
        if whole.holds_rows or whole.kind == "plain":
            part = Axis(whole.name, range(len(places)), holds_rows=whole.holds_rows)
        else:
            part = Axis(whole.name, tuple(whole.labels[place] for place in places.tolist()), whole.kind)
        self.subsets[part] = whole, array(places, (part,))
        return self.subsets[part][1]

    def unfiltered(self, axis: Axis) -> Axis:
        return self.unfiltered(self.subsets[axis][0]) if axis in self.subsets else axis

    def lines_up(self, a: Axis, b: Axis) -> bool:
        return a.base is b.base or _fit(a, b)

    def grouped(self, name: str, column: Node) -> Axis:
        """The axis with one element for each distinct value of a column."""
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
        for by_group, by_row in permutations(met, 2) if self.groupings else ():
            self._refuse_groups_by_rows(by_group, by_row, span)
        return met

    def _refuse_groups_by_rows(self, by_group: Node, by_row: Node, span: Span) -> None:
        """Refuse a table of every group by every row, unless the groups are the categories of a response."""
        rows = {self.unfiltered(axis) for axis in without(by_row.axes, by_group.axes)}
        for axis in without(by_group.axes, by_row.axes):
            grouping = self.groupings.get(self.unfiltered(axis))
            if grouping and self.unfiltered(grouping.rows) in rows and axis.name not in self.responses:
                owners = [unknown.symbol.name for unknown in in_order(by_group.unknowns) if axis in unknown.axes]
                example = f"as in {owners[0]}[{axis.name}]" if owners else f"with [{axis.name}]"
                message = f"Values for each {axis.name} meet values for each row."
                raise SpecError(span, message, f"Give each row its own by indexing, {example}.")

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
        """The axes of one value that line up with different axes of another. The rest must be fit to make a table."""
        for few, many in ((left, right), (right, left)):
            if len(few) == 1 and few[0] in many and few[0].twin in many and not few[0].holds_rows:
                hint = "Multiply by diag(v), or index the matrix."
                raise SpecError(span, "A vector meets a square matrix: it could go with either axis.", hint)
        ours, theirs = without(left, right), without(right, left)
        if len(ours) == len(theirs) and all(map(_fit, ours, theirs)):
            pairs = list(zip(ours, theirs, strict=True))
        else:
            pairs = [(a, b) for a in ours for b in theirs if _fit(a, b)]
        paired = {axis for pair in pairs for axis in pair}
        if len(paired) < 2 * len(pairs):
            hint = "Give it labels: write it as a mapping, or name it like the axis."
            raise SpecError(span, "A list meets a table with two axes of its length: it could go with either.", hint)
        for pair in pairs:
            self._refuse_reordering(pair, span)
        ours, theirs = without(ours, paired), without(theirs, paired)
        if ours and theirs:
            for axis in ours:
                if not self._may_cross(axis, theirs):
                    raise _mismatch(axis, theirs, span, owner)
            for axis in theirs:
                if not self._may_cross(axis, ours):
                    raise _mismatch(ours[0], [axis], span, owner)
        return pairs

    def _may_cross(self, axis: Axis, rivals: Sequence[Axis]) -> bool:
        """Whether an axis makes a table with these: labelled ones do, with each other and with rows."""
        if any(self.unfiltered(rival) is self.unfiltered(axis) for rival in rivals):
            return False
        if axis.holds_rows:
            return all((self.vector_rows or rival.kind != "plain") and not rival.holds_rows for rival in rivals)
        if self.vector_rows and all(rival.holds_rows for rival in rivals):
            return True
        if axis.kind == "keyed":
            return all(rival.holds_rows for rival in rivals)
        return axis.kind == "named" and self.unfiltered(axis).kind != "plain"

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
    """Refuse b[3] beside a table of 3 rows and 3 columns: it lies along the rows, but may be meant for the columns."""
    rows = value.axes[0] if len(value.axes) == 1 else None
    if rows is None or not (rows.kind == "plain" and rows.holds_rows and rows in table):
        return
    rivals = [axis for axis in table if axis is not rows and len(axis) == len(rows) > 1]
    if rivals and not any(node.op == "array" and not node.literal and rows in node.axes for node in walk([value])):
        hint = "Give it labels: write it as a mapping, or declare it by the table, as in b[X]."
        raise SpecError(span, "A list meets a table with two axes of its length: it could go with either.", hint)


def _fit(a: Axis, b: Axis) -> bool:
    """Whether two different axes line up: a plain one by its length, a keyed one by its labels."""
    weak, strong = sorted((a, b), key=lambda axis: _STRENGTH[axis.kind])
    if weak.kind == "plain":
        return len(a) == len(b)
    return weak.kind == "keyed" and not strong.holds_rows and set(weak.labels) == set(strong.labels)


def _mismatch(axis: Axis, rivals: Sequence[Axis], span: Span, owner: str = "") -> SpecError:
    """The error for axes that do not line up. `owner` names the variable that has `rivals`, if there is one."""
    theirs = " × ".join(rival.describe() for rival in rivals) or "one value"
    if owner and axis.kind == "named" and axis.name and not axis.holds_rows:
        hint = f"To give each row its own, put [{axis.name}] after the name."
        hint = "Write X @ beta." if axis.name == "column" else hint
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
    if axis.labels == rivals[0].labels:
        hint = "Filter both by one condition. To pair them in their order, write concat(...) around each."
        return SpecError(span, f"These are different selections of {axis.describe()}.", hint)
    first, second = (listed(map(label_text, a.labels), most=6) for a in (axis, rivals[0]))
    return SpecError(span, f"The labels differ: {first} meet {second}.", "Labelled values combine by label only.")


def _moved(value: Node, own: Axis, other: Axis) -> Node:
    """The value on an axis that lines up with its own."""
    if own is other:
        return value
    if "plain" in (own.kind, other.kind) or own.base is other.base:
        return rename(value, {own: other})
    return op.arranged(by_label(value, own, other), tuple(other if axis is own else axis for axis in value.axes))


def distinct_axes(axes: Sequence[Axis], span: Span) -> tuple[Axis, ...]:
    """The axes of one array, with the second use of an axis replaced by its twin."""
    chosen: list[Axis] = []
    for axis in axes:
        if axis.base.twin in chosen:
            raise SpecError(span, "An array can have the same axis twice, but not three times.")
        chosen.append(axis.base.twin if axis.base in chosen else axis.base)
    return tuple(chosen)


def with_twins_in_order(value: Node, span: Span) -> Node:
    """The value with each axis before its twin, and no twin alone."""
    names = dict(zip(value.axes, distinct_axes(value.axes, span), strict=True))
    return rename(value, names) if any(old is not new for old, new in names.items()) else value
