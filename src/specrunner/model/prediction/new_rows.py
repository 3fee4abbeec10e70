"""The graph rewritten at rows that were not observed."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from specrunner.errors import Span, SpecError
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import REDUCTIONS, element, rebuild, select, without
from specrunner.graph.axes import Axis, fresh_axis, label_text, union
from specrunner.graph.evaluation import constant_value
from specrunner.graph.labels import codes_of, levels_of, lookup, text
from specrunner.graph.nodes import ZERO, Node, array, walk
from specrunner.language.syntax import Expression
from specrunner.model.distributions import Distribution
from specrunner.model.expressions.indexing import checked_lookup
from specrunner.model.prediction.checks import UNSEEN, refuse_strangers, verify_at_new_rows
from specrunner.model.records import Model, Observation
from specrunner.model.statements.priors import as_value, variable_of

__all__ = ["UNSEEN", "NewRows", "Rewriting", "Variables"]


@dataclass(frozen=True)
class NewRows:
    """Predictors by name, each a constant that is one value or lies along `axis`; and where each was given."""

    inputs: Mapping[str, Node]
    spans: Mapping[str, Span]
    span: Span
    axis: Axis | None = None
    unseen_groups: bool = False
    identity: Hashable = None
    ahead: int = 1
    written: Mapping[str, Expression] = field(default_factory=dict)

    def value_span(self, name: str) -> Span:
        return self.written[name].span if name in self.written else self.spans.get(name, self.span)


@dataclass
class Variables:
    """The variables that predictions bring. The same request gives the same variable."""

    model: Model
    made: dict[Hashable, Node] = field(default_factory=dict)

    def variable(self, name: str, law: Distribution, axes: tuple[Axis, ...], key: Hashable) -> Node:
        key = (name, key, axes, *law.nodes())
        if key not in self.made:
            self.made[key] = variable_of(name, law, axes, forward=True)
        return self.made[key]


class Rewriting:
    """Follows the axes of rows down from a value. What has been reduced over them keeps its fitted value.

    `moving` holds the axes that a new row leaves. A forecast has one rewriting for each `step`, all in `steps`.
    The names of the inputs that were needed are added to `used`.
    """

    def __init__(self, predictor: Variables, rows: NewRows, subject: Node, step: int, used: set[str]) -> None:
        self.predictor, self.model, self.rows, self.step, self.used = predictor, predictor.model, rows, step, used
        self.subject = subject
        self.moving = _axes_of_rows(self.model) | {axis for axis in subject.axes if axis.name in rows.inputs}
        # A plain number is the same node wherever it is written, so it is nobody's value.
        self.names = {node: name for name, node in self.model.values.items() if not node.literal}
        self.done: dict[Node, Node] = {}
        self.steps: dict[int, Rewriting] = {}
        self.begun: set[str] = set()

    def inputs_under(self, name: str) -> set[str]:
        line = self.model.observation(name)
        nodes = walk(line.distribution.nodes() if line else [self.model.values[name]])
        named = {self.names[node] for node in nodes if node in self.names and not node.unknowns}
        return named | {axis.name for node in nodes for axis in node.axes if axis.name}

    def observation(self, line: Observation) -> Node:
        if line.name in self.begun:
            message = f"The distribution of {line.name} uses {line.name} itself, so it cannot give a new one."
            raise SpecError(
                self.rows.span, message, "Derive that part under a name of its own, and give its value here."
            )
        self.begun.add(line.name)
        law = line.distribution.map(self.visit)
        self.begun.remove(line.name)
        axes = (*([self.rows.axis] if self.rows.axis else []), *law.event)
        # Forecasts to different horizons lie on one path.
        return as_value(self.predictor.variable(f"new({line.name})", law, axes, (self.rows.identity, self.step)), law)

    def verify(self) -> None:
        verify_at_new_rows(self.model, self.done, self.visit, self.rows.span)

    def visit(self, node: Node) -> Node:
        if node not in self.done:
            self.done[node] = self._rewritten(node)
        return self.done[node]

    def _given(self, name: str) -> Node:
        self.used.add(name)
        value = self.rows.inputs[name]
        if self.rows.ahead == 1:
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
        if self._is_fixed(node):
            return self._at_given_labels(node)
        match node.op:
            case "gather":
                return self._gather(node)
            case "position":
                return lookup(self.visit(node.args[0]), node.attr[0]) if self._changes(node.args[0]) else node
            case "broadcast":
                return op.spread(self.visit(node.args[0]), without(node.axes, moves))
        return rebuild(node, tuple(map(self.visit, node.args)))

    def _changes(self, node: Node) -> bool:
        return self.visit(node) is not node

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
        return not node.args or node.op in ("cumsum", "scatter")

    def _input(self, name: str, old: Node) -> Node:
        new, span = self._given(name), self.rows.value_span(name)
        if new is not UNSEEN and bool(levels_of(new)) != bool(levels_of(old)):
            if not levels_of(old):
                raise SpecError(span, f"{name} is a number, not a label.", "Write it without quotes.")
            values = constant_value(new)
            distinct, codes = np.unique(values, return_inverse=True)
            new = text(array(codes, new.axes), list(map(label_text, distinct)))
        refuse_strangers(name, old, new, self.subject, self.model, span)
        for own in without(old.axes, self.moving):
            spare = without(new.axes, [self.rows.axis] if self.rows.axis else [])
            if not spare:
                raise SpecError(span, f"{name} needs {len(own)} values here.")
            new = self.model.scope.book.matching(new, spare[-1], own, span)
        return new

    def _earlier(self, source: Node, lag: int) -> Node:
        step = self.step - lag
        self.steps.setdefault(self.step, self)
        if step <= 0:
            if len(source.axes[0]) + step < 1:
                raise SpecError(self.rows.span, "This lag reaches back before the first row.")
            return self._at_given_labels(element(source, [len(source.axes[0]) - 1 + step], source.axes[:1]))
        if step not in self.steps:
            self.steps[step] = Rewriting(self.predictor, self.rows, self.subject, step, self.used)
            self.steps[step].steps = self.steps
        return self.steps[step].visit(source)

    def _gather(self, node: Node) -> Node:
        source, *indices = node.args
        firsts = {grouping.first_row for grouping in self.model.scope.book.groupings.values()}
        # A column that is constant within groups was taken at each group's first row.
        if any(index in firsts and index.axes[0] in self.moving for index in indices):
            return self.visit(source)
        # Axes that only stand in for the rows, such as that of a plain list which met them, move too.
        renamed = {
            a for a, i in zip(node.attr, indices, strict=True) if i.op == "positions" and i.axes[0] in self.moving
        }
        self.moving |= renamed
        # In X[:, "x"] the rows are left as they are, so X is needed at the new row.
        if renamed or (self.moving.isdisjoint(node.attr) and not self.moving.isdisjoint(source.axes)):
            source = self.visit(source)
        picks = {axis: self.visit(index) for axis, index in zip(node.attr, indices, strict=True) if axis not in renamed}
        picks |= self._labels_given(source, [a for a in source.axes if a in self.moving and a not in picks])
        wanted = {axis: self.visit(i.args[0]) for axis, i in zip(node.attr, indices, strict=True) if i.op == "position"}
        return self._take(source, picks, wanted)

    def _labels_given(self, node: Node, moves: list[Axis]) -> dict[Axis, Node]:
        if lacking := [axis for axis in moves if axis.name not in self.rows.inputs]:
            if not _varies(node, lacking[0]):
                return {lacking[0]: ZERO} | self._labels_given(node, [a for a in moves if a is not lacking[0]])
            name = self.names.get(node) or (node.symbol.name if node.op == "unknown" else "This value")
            key = lacking[0].name or "row"
            hint = (
                f"Give {key}=unseen for a new one, or the label of an old one." if node.unknowns else f"Give {name}=..."
            )
            raise SpecError(self.rows.span, f"{name} varies by {key}, so a new row needs its own.", hint)
        return {axis: lookup(self._given(axis.name), axis) for axis in moves}

    def _at_given_labels(self, node: Node) -> Node:
        moves = [axis for axis in node.axes if axis in self.moving]
        if not node.unknowns and node in self.names and (moving := [a for a in moves if a.name == "row"]):
            # Naming a row picks that row's unknowns; its data must still be given.
            if _varies(node, moving[0]):
                name = self.names[node]
                raise SpecError(
                    self.rows.span, f"{name} varies by row, so a new row needs its own.", f"Give {name}=..."
                )
            node, moves = select(node, {moving[0]: ZERO}), [axis for axis in moves if axis is not moving[0]]
        picks = self._labels_given(node, moves)
        return self._take(node, picks, {a: self._given(a.name) for a in moves if a.name in self.rows.inputs})

    def _take(self, source: Node, picks: dict[Axis, Node], wanted: Mapping[Axis, Node]) -> Node:
        for axis, labels in wanted.items():
            unseen = constant_value(picks[axis]) < 0
            if not unseen.any():
                continue
            owner = self.names.get(source) or (source.symbol.name if source.op == "unknown" else "The data")
            if labels is not UNSEEN and not self.rows.unseen_groups:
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
        prior = next((prior for prior in self.model.priors if prior.unknown is source), None)
        if prior is None or axis in prior.distribution.event or not prior.distribution.proper:
            message = f"{owner} has no distribution from which to draw a value for a new {axis.name or 'label'}."
            raise SpecError(self.rows.span, message)
        inputs = {**self.rows.inputs, axis.name: labels}
        group = Rewriting(self.predictor, replace(self.rows, inputs=inputs), self.subject, self.step, self.used)
        group.moving = self.moving | {axis}
        law = prior.distribution.map(group.visit)
        kept, name, key = without(source.axes, [axis]), f"{source.symbol.name}[unseen]", (source, self.rows.identity)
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
    book = model.scope.book
    axes = {axis for line in model.observations for axis in line.rows} | set(book.tables.values())
    axes |= {book.rows} if book.rows else set()
    return axes - {axis for line in model.observations for axis in line.distribution.event}


def _is_formula(node: Node) -> bool:
    """Whether the node is prepared from other data."""
    return node.op == "named" and not node.args[0].literal


def _varies(node: Node, axis: Axis) -> bool:
    if node.unknowns:
        return True
    values = np.moveaxis(constant_value(node), node.axes.index(axis), 0)
    return not len(values) or bool((values != values[0]).any())
