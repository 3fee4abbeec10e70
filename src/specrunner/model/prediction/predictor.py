"""The calls `new` and `rep`.

Each gives a variable that carries its own distribution, so a posterior needs to know nothing about it in advance.
"""

from collections import Counter
from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass, field, replace

import numpy as np

from specrunner import limits
from specrunner.errors import NoAnswer, SpecError, suggestion
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import select
from specrunner.graph.axes import Axis, Label, fresh_axis, label_text, union
from specrunner.graph.evaluation import constant_value
from specrunner.graph.labels import codes_of, label_at
from specrunner.graph.nodes import ZERO, Node, positions
from specrunner.language import syntax
from specrunner.model.build.ordering import mentions
from specrunner.model.distributions import Distribution
from specrunner.model.distributions.variables import as_value
from specrunner.model.expressions.lowering import lower
from specrunner.model.expressions.scope import Scope, fixed_values, whole_number
from specrunner.model.prediction.new_groups import input_value
from specrunner.model.prediction.new_rows import NewRows, PredictedVariables, possible_inputs
from specrunner.model.prediction.replicated_series import modelled_rows, refuse_foreign_past, replicated_series
from specrunner.model.prediction.rewriting import RowRewriter
from specrunner.model.records import Observation
from specrunner.model.statements.subsets import Subset


@dataclass
class Predictor(PredictedVariables):
    """Lowers `new` and `rep`. Make one for each question: within it, the same call is the same draw."""

    series: dict[tuple[Axis, Hashable], dict[str, Node]] = field(default_factory=dict)
    subsets: dict[str, Subset] = field(default_factory=dict)
    labelled_axes: dict[tuple[Label, ...], Axis] = field(default_factory=dict)

    def calls(self) -> dict[str, Callable[[syntax.Call, Scope], Node]]:
        """`new` and `rep`, for a `Scope`."""
        return {"new": self._new_call, "rep": self._rep_call}

    def replicate(self, line: Observation, identity: Hashable = None) -> Node:
        """A new value of all rows of the line. With lags it is a new series, and may raise `NoAnswer`."""
        if line.is_weighted:
            raise line.weights_refusal("replicate")
        for time in line.rows:
            if (time, identity) not in self.series:
                self.series[time, identity] = replicated_series(self.model, time, self.given_the_past)
            if line.name in self.series[time, identity]:
                return self.series[time, identity][line.name]
        refuse_foreign_past(self.model, line)
        return self.given_the_past(line, identity)

    def given_the_past(self, line: Observation, identity: Hashable = None) -> Node:
        """A new value of each row given the observed rows before it. Rows that are conditioned on stay as observed."""
        name, law, drawn = f"rep({line.name})", line.distribution, modelled_rows(self.model, line)
        if drawn.all():
            return as_value(self.variable(name, law, line.value.axes, identity), law)
        if line.name not in self.subsets:
            self.subsets[line.name] = Subset.where(drawn, line.rows)
        rows = self.subsets[line.name]
        again = self.variable(name, law.map(rows.pick), (rows.axis, *law.event), identity)
        return as_value(op.arranged(rows.fill(again, codes_of(self.model.values[line.name])), line.value.axes), law)

    def at(self, name: str, rows: NewRows, *, strict: bool = True) -> Node:
        """A new observation of `name`, or its value if it is derived. `strict` refuses inputs that go unused."""
        rewriting = RowRewriter(self, rows, self.model.values[name], rows.ahead, set())
        line = self.model.observation(name)

        def refuse_all_but(usable: Collection[str]) -> None:
            if strict and (unused := [given for given in rows.inputs if given not in usable]):
                hint = suggestion(unused[0], sorted(possible_inputs(self.model, name) - {unused[0]}), "inputs")
                raise SpecError(rows.spans[unused[0]], f"{name} does not depend on {unused[0]}.", hint)

        refuse_all_but({*self.model.values, *possible_inputs(self.model, name)})
        value = rewriting.observation(line) if line else rewriting.visit(self.model.values[name])
        refuse_all_but(rewriting.used)
        if rows.ahead > 1 and not rewriting.looked_back:
            raise SpecError(rows.span, f"{name} has no lag, so there is nothing to forecast through.")
        rewriting.verify()
        return op.spread(value, [rows.axis]) if rows.axis else value

    def distribution_at(self, line: Observation, rows: NewRows) -> Distribution:
        """The likelihood's distribution for the new rows."""
        rewriting = RowRewriter(self, rows, self.model.values[line.name], rows.ahead, set())
        law = line.distribution.map(rewriting.visit)
        rewriting.verify()
        return law

    def _subject(self, call: syntax.Call, scope: Scope) -> str:
        """The name that the call predicts, which must be observed or uncertain."""
        if len(call.unnamed) != 1 or not isinstance(subject := call.unnamed[0], syntax.Name):
            hint = "Write new(y), or new(y, x=2) with each predictor by name."
            raise SpecError(call.span, f"{call.function.name} takes one name.", hint)
        lower(subject, scope)
        if subject.name not in self.model.values or not (
            self.model.observation(subject.name) or self.model.values[subject.name].unknowns
        ):
            hint = suggestion(subject.name, [line.name for line in self.model.observations], "observed names")
            raise SpecError(subject.span, f"The model says nothing of how {subject.name} is distributed.", hint)
        return subject.name

    def _rep_call(self, call: syntax.Call, scope: Scope) -> Node:
        line = self.model.observation(self._subject(call, scope))
        if line is None or set(call.named) - {"id"}:
            raise SpecError(call.span, "rep takes the name of a likelihood line, and optionally id=.")
        try:
            return self.replicate(line, call.named.get("id"))
        except NoAnswer as reason:
            raise SpecError(call.span, f"{line.name} cannot be replicated.", str(reason)) from None

    def _onto_new_rows(
        self, inputs: dict[str, Node], scope: Scope, call: syntax.Call
    ) -> tuple[Axis | None, Axis | None]:
        """Move the lists among `inputs` to an axis that the model lacks. Returns their old axis and the new one."""
        # A value for a matrix's row spans its columns; any other list spans the new rows.
        names = [name for name, x in inputs.items() if x.axes and len(self.model.values.get(name, ZERO).axes) < 2]
        if not names:
            return None, None
        lists = scope.book.meet([inputs[name] for name in names], call.span)
        outer, *others = union(x.axes for x in lists)
        if others:
            raise SpecError(call.span, "These lists do not line up.", "Give each input one value for each new row.")
        along = self.made.setdefault(outer, positions(fresh_axis(len(outer))))
        inputs |= {name: select(x, {outer: along}) for name, x in zip(names, lists, strict=True)}
        return outer, along.axes[0]

    def _new_call(self, call: syntax.Call, scope: Scope) -> Node:
        name, given = self._subject(call, scope), call.named
        spans = {argument.name.name: argument.name.span for argument in call.arguments if argument.name}
        # A column may itself be called id: it is then an input where the model uses it.
        identity = None if "id" in possible_inputs(self.model, name) else given.pop("id", None)
        steps = given.pop("ahead", None)
        ahead = whole_number(lower(steps, scope), steps, least=1) if steps else 1
        if ahead > limits.FORECAST_STEPS:
            raise SpecError(spans["ahead"], f"This is too far ahead: the limit is {limits.FORECAST_STEPS} steps.")
        inputs = {key: input_value(value, scope) for key, value in given.items()}
        for key, value in inputs.items():
            if np.isnan(fixed_values(value, given[key])).any() or len(value.axes) > 1:
                raise SpecError(given[key].span, f"{key} must be a value, or a list with one for each new row.")
        outer, axis = self._onto_new_rows(inputs, scope, call)
        rows = NewRows(inputs, spans, call.span, axis, identity=identity, ahead=ahead, written=given)
        if ahead > 1 and axis:
            # The lists of a forecast run over its steps.
            return self.at(name, replace(rows, axis=None))
        value = self.at(name, rows)
        if outer is None or axis is None:
            return value
        lists = {key: x for key, x in inputs.items() if axis in x.axes}
        are_data_rows = outer.holds_rows and not scope.values.keys().isdisjoint(mentions(given[key] for key in lists))
        if outer.kind == "plain" and not (are_data_rows and outer in self.model.values[name].axes):
            labels = _labels_by_inputs(lists)
            outer = self.labelled_axes.setdefault(labels, Axis("", labels, "plain"))
        return value if outer in value.axes else select(value, {axis: positions(outer)})


def _labels_by_inputs(lists: dict[str, Node]) -> tuple[Label, ...]:
    """A label for each new row: the value of the one input that varies, or `x=1, g=a`. A repeat is `1 (2)`."""
    columns = {name: [label_at(x, value) for value in constant_value(x).tolist()] for name, x in lists.items()}
    varying = {name: column for name, column in columns.items() if len(set(column)) > 1} or columns
    labels: list[Label] = next(iter(varying.values()))
    if len(varying) > 1:
        parts = ([f"{name}={label_text(label)}" for label in column] for name, column in varying.items())
        labels = [", ".join(row) for row in zip(*parts, strict=True)]
    seen: Counter[str] = Counter()
    distinct: list[Label] = []
    for label in labels:
        shown = label_text(label)
        seen[shown] += 1
        distinct.append(label if seen[shown] == 1 else f"{shown} ({seen[shown]})")
    return tuple(distinct)
