"""The graph rewritten at rows that were not observed."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from specrunner.errors import SpecError, listed
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import REDUCTIONS, element, rebuild, select, without
from specrunner.graph.axes import Axis, fresh_axis, label_text, union
from specrunner.graph.evaluation import constant_value
from specrunner.graph.labels import codes_of, levels_of, lookup, text
from specrunner.graph.nodes import ZERO, Node, array, number, walk
from specrunner.model.distributions import Distribution
from specrunner.model.distributions.chain import Chain
from specrunner.model.distributions.process import points_used
from specrunner.model.distributions.variables import as_value
from specrunner.model.expressions.indexing import checked_lookup
from specrunner.model.prediction.checks import refuse_new_labels, verify_at_new_rows
from specrunner.model.prediction.new_groups import is_unseen, named_groups
from specrunner.model.prediction.new_points import moved_axes, process_at
from specrunner.model.prediction.new_rows import NewRows, PredictedVariables, is_one_series
from specrunner.model.prediction.series_ends import row_from_end
from specrunner.model.records import Model, Observation


class RowRewriter:
    """Rewrites formulas for the observed rows as formulas for new rows. Reductions over rows keep their fitted values.

    `moving` holds the axes that a new row leaves. A forecast has one rewriting for each `step`, all in `steps`.
    The names of the inputs that were needed are added to `used`, and the values whose past was, to `looked_back`.
    """

    def __init__(self, predictor: PredictedVariables, rows: NewRows, subject: Node, step: int, used: set[str]) -> None:
        self.predictor, self.model, self.rows, self.step, self.used = predictor, predictor.model, rows, step, used
        self.subject, self.book = subject, predictor.model.scope.book
        self.moving = _axes_of_rows(self.model) | {axis for axis in subject.axes if axis.name in rows.inputs}
        self.moving |= moved_axes(self.model, rows.inputs)
        # A plain number is the same node wherever it is written, so it is nobody's value.
        self.names = {node: name for name, node in self.model.values.items() if not node.literal}
        self.done: dict[Node, Node] = {}
        self.steps: dict[int, RowRewriter] = {}
        self.begun: set[str] = set()
        self.looked_back: set[Node] = set()

    def observation(self, line: Observation) -> Node:
        """A variable for the line's response at the new rows."""
        if line.name in self.begun:
            message = f"The distribution of {line.name} uses {line.name} itself, so it cannot give a new one."
            raise SpecError(
                self.rows.span, message, "Derive that part under a name of its own, and give its value here."
            )
        self.begun.add(line.name)
        law = line.distribution.map(self.visit)
        self.begun.remove(line.name)
        return as_value(self._drawn(line.name, law), law)

    def _drawn(self, name: str, law: Distribution) -> Node:
        """A variable with this law at the new rows. Forecasts to different horizons lie on one path."""
        axes = (*([self.rows.axis] if self.rows.axis else []), *law.event)
        return self.predictor.variable(f"new({name})", law, axes, (self.rows.identity, self.step))

    def _chain_continued(self, node: Node) -> Chain | None:
        """The node's prior, if it is a chain that the new row carries on, rather than picks an element of."""
        law = next((prior.distribution for prior in self.model.priors if prior.unknown is node), None)
        return law if isinstance(law, Chain) and law.links.time.name not in self.rows.inputs else None

    def verify(self) -> None:
        """Refuse inputs at which a parameter that has been rewritten leaves its domain."""
        verify_at_new_rows(self.model, self.done, self.visit, self.rows.span)

    def visit(self, node: Node) -> Node:
        """The node at the new rows."""
        if node not in self.done:
            self.done[node] = self._rewritten(node)
        return self.done[node]

    def _given(self, name: str) -> Node:
        """The input of this name, at this step of a forecast. One group serves all steps."""
        self.used.add(name)
        value = self.rows.inputs[name]
        if self.rows.ahead == 1 or (name in self.book.named and not value.axes):
            return value
        if value.shape != (self.rows.ahead,):
            hint = f"Give a list of {self.rows.ahead} values, one for each step."
            raise SpecError(self.rows.spans[name], f"A forecast needs {name} at every step on the way.", hint)
        return element(value, [self.step - 1])

    def _rewritten(self, node: Node) -> Node:
        name = self.names.get(node)
        line = self.model.observation(name) if name else None
        moves = [axis for axis in node.axes if axis in self.moving]
        if name and name in self.rows.inputs and (line or not node.unknowns):
            return self._input(name, node)
        if line and moves:
            return self.observation(line)
        if node.op == "lag":
            return codes_of(self._earlier(*node.attr))
        if name == "row" and node.op == "array" and is_one_series(self.model, self.names.get(self.subject)):
            return number(float(constant_value(self._row_from_end(node.axes[0], (), 1))) + self.step)
        if node.op == "recurring" and moves:
            return self.visit(node.attr.formula)
        if moves and (chain := self._chain_continued(node)):
            law = chain.links.written.map(self.visit)
            return self._drawn(node.symbol.name, law)
        if points_used(node):
            given, extended = self.rows.inputs, self.predictor.processes
            return process_at(node, self.model, given, self.visit, extended, self.rows.span) if moves else node
        if self._is_fixed(node):
            return self._at_given_labels(node)
        match node.op:
            case "gather":
                return self._gather(node)
            case "position":
                labels = self.visit(node.args[0])
                return node if labels is node.args[0] else lookup(labels, node.attr[0])
            case "broadcast":
                return op.spread(self.visit(node.args[0]), without(node.axes, moves))
        return rebuild(node, tuple(map(self.visit, node.args)))

    def _is_fixed(self, node: Node) -> bool:
        """Whether the node is data, an unknown or a result of all rows together, rather than a formula for one row."""
        if node.op in REDUCTIONS or node.op == "dot":
            return not self.moving.isdisjoint([node.attr] if node.op == "dot" else node.attr)
        match node.op:
            case "concat":
                return node.attr[1] in self.moving
            case "text":
                return node in self.names and not node.unknowns and not _is_formula(node.args[0])
            case "named":
                return not _is_formula(node)
        return not node.args or node.op in ("cumsum", "scatter", "recurring")

    def _input(self, name: str, old: Node) -> Node:
        """The input that replaces a column, as text if that was text, and on the column's other axes."""
        new, span = self._given(name), self.rows.value_span(name)
        if not is_unseen(new) and bool(levels_of(new)) != bool(levels_of(old)):
            if not levels_of(old):
                raise SpecError(span, f"{name} is a number, not a label.", "Write it without quotes.")
            values = constant_value(new)
            distinct, codes = np.unique(values, return_inverse=True)
            new = text(array(codes, new.axes), list(map(label_text, distinct)))
        refuse_new_labels(name, old, new, self.subject, self.model, span)
        for own in without(old.axes, self.moving):
            spare = without(new.axes, [self.rows.axis] if self.rows.axis else [])
            if not spare:
                raise SpecError(span, f"{name} needs {len(own)} values here.")
            new = self.book.matching(new, spare[-1], own, span)
        return new

    def _earlier(self, source: Node, lag: int, *groups: Node) -> Node:
        """The value of `source`, `lag` rows before this step: an observed one, or else an earlier step's."""
        step = self.step - lag
        self.looked_back.add(source)
        self.steps.setdefault(self.step, self)
        if step <= 0:
            row = self._row_from_end(source.axes[0], groups, 1 - step)
            return self._at_given_labels(select(source, {source.axes[0]: row}))
        return self.at_step(step).visit(source)

    def at_step(self, step: int) -> "RowRewriter":
        """The rewriting for another step of the same forecast."""
        self.steps.setdefault(self.step, self)
        if step not in self.steps:
            other = self.steps[step] = RowRewriter(self.predictor, self.rows, self.subject, step, self.used)
            other.steps, other.moving, other.looked_back = self.steps, self.moving, self.looked_back
        return self.steps[step]

    def _row_from_end(self, time: Axis, groups: Sequence[Node], count: int) -> Node:
        """For each new row, the position of the row that is `count` from the end of the series that it continues."""
        for group in groups:
            name = group.attr[0].name
            if self.rows.ahead > 1 and self.rows.inputs.get(name, ZERO).axes:
                raise SpecError(self.rows.spans[name], f"A forecast continues the series of one {name}.")
        asked = {group: self.visit(group) for group in groups}
        return row_from_end(self.model, self.subject, time, asked, count, self.rows.span)

    def _keeps_rows(self, index: Node) -> bool:
        """Whether an index only renames or filters rows, so that a new row passes straight through it."""
        if index.op == "gather":
            return all(map(self._keeps_rows, index.args))
        if len(index.axes) != 1 or index.axes[0] not in self.moving:
            return False
        return index.op == "positions" or any(index is kept for _, kept in self.book.subsets.values())

    def _gather(self, node: Node) -> Node:
        """An indexed value at the new rows."""
        source, *indices = node.args
        firsts = {grouping.first_row for grouping in self.book.groupings.values()}
        # A column that is constant within groups was taken at each group's first row.
        if any(index in firsts and index.axes[0] in self.moving for index in indices):
            return self.visit(source)
        # As in level[year], which goes on to the year after the last.
        if "ahead" in self.rows.spans and self._chain_continued(source) and not self.moving.isdisjoint(node.axes):
            self.moving |= set(source.axes)
            return self.visit(source)
        old_picks = dict(zip(node.attr, indices, strict=True))
        # Axes that only stand in for the rows, such as that of a plain list which met them, move too.
        passed = {axis for axis, index in old_picks.items() if self._keeps_rows(index)}
        self.moving |= passed
        # In X[:, "x"] the rows are left as they are, so X is needed at the new row.
        if passed or (self.moving.isdisjoint(node.attr) and not self.moving.isdisjoint(source.axes)):
            source = self.visit(source)
        picks = {axis: self.visit(index) for axis, index in old_picks.items() if axis not in passed}
        picks |= self._given_positions(source, [a for a in source.axes if a in self.moving and a not in picks])
        labels = {}
        for axis, index in old_picks.items():
            while index.op == "gather" and all(map(self._keeps_rows, index.args[1:])):
                index = index.args[0]
            if index.op == "position":
                labels[axis] = self.visit(index.args[0])
        return self._take(source, picks, labels)

    def _given_positions(self, node: Node, axes: list[Axis]) -> dict[Axis, Node]:
        """Where the inputs put the new rows on these axes. An axis along which the node is constant needs no input."""
        picks = {}
        for axis in axes:
            if axis.name in self.rows.inputs:
                picks[axis] = lookup(self._given(axis.name), axis)
            elif _varies(node, axis):
                raise self._input_needed(node, axis)
            else:
                picks[axis] = ZERO
        return picks

    def _input_needed(self, node: Node, axis: Axis) -> SpecError:
        """The error for a value that differs along an axis on which the new row has no place."""
        name, key = self._name_of(node), axis.name or "row"
        if node.unknowns:
            hint = f"Give {key}=unseen for a new one, or the label of an old one."
        else:
            hint = f"Give {name}=..." if name else "Derive it under a name of its own, and give that name a value."
        sources = [self.names[part] for part in walk([node], lambda part: part not in self.names) if part in self.names]
        subject = name or (f"A value computed from {listed(sources)}" if sources else "A list in the model")
        return SpecError(self.rows.span, f"{subject} varies by {key}, so a new row needs its own.", hint)

    def _name_of(self, node: Node) -> str | None:
        return self.names.get(node) or (node.symbol.name if node.op == "unknown" else None)

    def _at_given_labels(self, node: Node) -> Node:
        """The elements of data or of an unknown that the inputs name by their labels."""
        moves = [axis for axis in node.axes if axis in self.moving]
        rows = next((axis for axis in moves if axis.name == "row"), None)
        if rows and not node.unknowns and node in self.names:
            # Naming a row picks that row's unknowns; its data must still be given.
            if _varies(node, rows):
                raise self._input_needed(node, rows)
            node = select(node, {rows: ZERO})
            moves.remove(rows)
        picks = self._given_positions(node, moves)
        return self._take(node, picks, {a: self._given(a.name) for a in moves if a.name in self.rows.inputs})

    def _take(self, source: Node, picks: dict[Axis, Node], wanted: Mapping[Axis, Node]) -> Node:
        """`source` at the positions `picks`, with a new group's effect wherever a label in `wanted` has none."""
        for axis, labels in wanted.items():
            unseen = constant_value(picks[axis]) < 0
            if not unseen.any():
                continue
            owner = self._name_of(source) or "The data"
            if not is_unseen(labels, axis) and not self.rows.unseen_groups:
                try:
                    checked_lookup(labels, axis, owner, self.rows.value_span(axis.name))
                except SpecError as error:
                    mistake = error.mistakes[0]
                    more = "For a new group, write unseen (in predict, unseen_groups: true)."
                    raise SpecError(mistake.span, mistake.message, f"{mistake.hint}\n{more}") from None
            others = {a: index for a, index in picks.items() if a is not axis}
            rest = {a: given for a, given in wanted.items() if a is not axis}
            fresh = self._take(self._new_group(source, axis, labels, owner), others, rest)
            if unseen.all():
                return fresh
            seen = self._take(source, picks | {axis: op.apply("maximum", picks[axis], 0)}, rest)
            return op.where(array(unseen, picks[axis].axes), fresh, seen)
        return select(source, picks)

    def _new_group(self, source: Node, axis: Axis, labels: Node, owner: str) -> Node:
        """The effects of groups that the data lack, drawn from the prior of `source`."""
        prior = next((prior for prior in self.model.priors if prior.unknown is source), None)
        if prior is None or axis in prior.distribution.event or not prior.distribution.proper:
            message = f"{owner} has no distribution from which to draw a value for a new {axis.name or 'label'}."
            raise SpecError(self.rows.span, message)
        inputs = {**self.rows.inputs, axis.name: labels}
        group = RowRewriter(self.predictor, replace(self.rows, inputs=inputs), self.subject, self.step, self.used)
        group.moving = self.moving | {axis}
        law = prior.distribution.map(group.visit)
        kept, name, key = without(source.axes, [axis]), f"{source.symbol.name}[unseen]", (source, self.rows.identity)
        if (named := named_groups(self.predictor.made, source, labels, law, kept, self.rows.span)) is not None:
            return named
        if not labels.axes:
            differing = without(union(node.axes for node in law.nodes()), kept)
            return self.predictor.variable(name, law, (*(a for a in differing if a is self.rows.axis), *kept), key)
        # Rows with one new label share one new effect.
        _, first, which = np.unique(constant_value(labels), return_index=True, return_inverse=True)
        groups = self.predictor.made.setdefault((key, labels), array(first, (fresh_axis(len(first)),)))
        law = law.map(lambda node: select(node, {labels.axes[0]: groups}))
        effects = self.predictor.variable(name, law, (*groups.axes, *kept), key)
        return select(effects, {groups.axes[0]: array(which, labels.axes)})


def _axes_of_rows(model: Model) -> set[Axis]:
    """The axes along which observations lie, with the rows of the data and every filter of them."""
    book = model.scope.book
    axes = {axis for line in model.observations for axis in line.rows} | set(book.tables.values())
    if book.rows:
        axes.add(book.rows)
    axes |= {book.unfiltered(axis) for axis in axes}
    axes |= {axis for axis in book.subsets if book.unfiltered(axis) in axes}
    return axes - {axis for line in model.observations for axis in line.distribution.event}


def _is_formula(node: Node) -> bool:
    """Whether the node is prepared from other data."""
    return node.op == "named" and not node.args[0].literal


def _varies(node: Node, axis: Axis) -> bool:
    """Whether the node can differ from one element of the axis to another."""
    if node.unknowns:
        return True
    values = np.moveaxis(constant_value(node), node.axes.index(axis), 0)
    return not len(values) or bool((values != values[0]).any())
