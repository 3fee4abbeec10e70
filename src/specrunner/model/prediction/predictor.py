"""`new` and `rep`: the graph rewritten for rows that were not observed.

Each gives a variable that carries its own distribution, so a posterior needs to know nothing about it in advance.
"""

from collections.abc import Collection, Hashable
from dataclasses import replace

import numpy as np

from specrunner import limits
from specrunner.errors import SpecError, suggestion
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import select
from specrunner.graph.axes import Axis, fresh_axis, union
from specrunner.graph.labels import codes_of
from specrunner.graph.nodes import ZERO, Node, array, positions, walk
from specrunner.language import syntax
from specrunner.model.distributions import Distribution
from specrunner.model.expressions.lowering import lower
from specrunner.model.expressions.scope import Scope, known, whole_number
from specrunner.model.prediction.new_rows import UNSEEN, NewRows, Rewriting, Variables
from specrunner.model.records import Observation
from specrunner.model.statements.priors import as_value


class Predictor(Variables):
    """Make one for each question: within it, the same call is the same draw."""

    def calls(self) -> dict:
        """`new` and `rep`, for a `Scope`."""
        return {"new": self._new_call, "rep": self._rep_call}

    def replicate(self, line: Observation, identity: Hashable = None) -> Node:
        """All rows again; with lags, each from its observed past, and the rows conditioned on as observed."""
        lagged = any(node.op == "lag" for node in walk(line.distribution.nodes()))
        if not (lagged and line.kept):
            return as_value(
                self.variable(f"rep({line.name})", line.distribution, line.value.axes, identity), line.distribution
            )
        law = line.distribution.map(lambda node: select(node, line.kept))
        again = self.variable(f"rep({line.name})", law, select(line.value, line.kept).axes, identity)
        counts = np.zeros(tuple(map(len, line.rows)))
        counts.flat[line.kept_positions()] = 1
        place = array(np.maximum(np.cumsum(counts) - 1, 0), line.rows)
        merged = op.where(
            array(counts, line.rows), select(again, {again.axes[0]: place}), codes_of(self.model.values[line.name])
        )
        return as_value(merged, law)

    def at(self, name: str, rows: NewRows, *, strict: bool = True) -> Node:
        """A new observation of `name`, or its value if it is derived. `strict` refuses inputs that go unused."""
        rewriting = Rewriting(self, rows, self.model.values[name], rows.ahead, set())
        line = self.model.observation(name)

        def refuse_all_but(usable: Collection[str]) -> None:
            if strict and (unused := [given for given in rows.inputs if given not in usable]):
                hint = suggestion(unused[0], sorted(rewriting.inputs_under(name) - {unused[0]}), "inputs")
                raise SpecError(rows.spans[unused[0]], f"{name} does not depend on {unused[0]}.", hint)

        refuse_all_but({*self.model.values, *rewriting.inputs_under(name)})
        value = rewriting.observation(line) if line else rewriting.visit(self.model.values[name])
        refuse_all_but(rewriting.used)
        if rows.ahead > 1 and not rewriting.steps:
            raise SpecError(rows.span, f"{name} has no lag, so there is nothing to forecast through.")
        rewriting.verify()
        return op.spread(value, [rows.axis]) if rows.axis else value

    def distribution_at(self, line: Observation, rows: NewRows) -> Distribution:
        """The likelihood's distribution for the new rows."""
        rewriting = Rewriting(self, rows, self.model.values[line.name], rows.ahead, set())
        law = line.distribution.map(rewriting.visit)
        rewriting.verify()
        return law

    def _subject(self, call: syntax.Call, scope: Scope) -> str:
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
        return self.replicate(line, call.named.get("id"))

    def _onto_new_rows(
        self, inputs: dict[str, Node], scope: Scope, call: syntax.Call
    ) -> tuple[Axis | None, Axis | None]:
        """Move the lists among `inputs` to an axis that the model lacks. Gives the axis they had, and that one."""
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
        inputs_used = Rewriting(self, NewRows({}, {}, call.span), ZERO, 1, set()).inputs_under(name)
        identity = None if "id" in inputs_used else given.pop("id", None)
        ahead = whole_number(lower(at, scope), at, least=1) if (at := given.pop("ahead", None)) else 1
        if ahead > limits.FORECAST_STEPS:
            raise SpecError(spans["ahead"], f"This is too far ahead: the limit is {limits.FORECAST_STEPS} steps.")
        inputs = {
            key: UNSEEN if value == syntax.Name("unseen") else lower(value, scope) for key, value in given.items()
        }
        for key, value in inputs.items():
            if np.isnan(known(value, given[key])).any() or len(value.axes) > 1:
                raise SpecError(given[key].span, f"{key} must be a value, or a list with one for each new row.")
        outer, axis = self._onto_new_rows(inputs, scope, call)
        rows = NewRows(inputs, spans, call.span, axis, identity=identity, ahead=ahead, written=given)
        if ahead > 1 and axis:
            return self.at(name, replace(rows, axis=None))
        value = self.at(name, rows)
        return select(value, {axis: positions(outer)}) if outer and axis and outer not in value.axes else value
