"""Turning a statement under `likelihood` into an observation, with an unknown for its missing values."""

import graphlib
from dataclasses import replace

import numpy as np

from specrunner.errors import SpecError
from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import rename, rewriter, without
from specrunner.graph.axes import fresh_axis
from specrunner.graph.evaluation import Bindings, constant_value, evaluate
from specrunner.graph.gaps import lag_stopgap, stopgaps
from specrunner.graph.labels import codes_of, levels_of, text
from specrunner.graph.nodes import ONE, UNDEFINED, ZERO, Node, Symbol, unknown, walk
from specrunner.graph.operations.indexing import align
from specrunner.language import syntax
from specrunner.model.distributions import (
    Finite,
    Unnormalised,
    is_family,
)
from specrunner.model.distributions.variables import record_support
from specrunner.model.expressions.scope import Scope, numeric
from specrunner.model.records import Model, Observation, Prior
from specrunner.model.statements.arguments import distribution_call
from specrunner.model.statements.censoring import bind_line
from specrunner.model.statements.data_checks import place_of, refuse_impossible_data, refuse_own_mean, uses_in_mean
from specrunner.model.statements.subsets import Subset
from specrunner.model.statements.variate import Variate, event_set_apart


@frozen
class ResponseData:
    """The data of a likelihood line as given; and if some are missing, those rows and the unknown for their values."""

    recorded: Node
    imputed: Node | None = None
    gaps: Subset | None = None

    def filled(self) -> Node:
        """The data, with the unknown in the gaps."""
        if self.imputed is None or self.gaps is None:
            return self.recorded
        codes, levels = self.gaps.fill(self.imputed, codes_of(self.recorded)), levels_of(self.recorded)
        return text(codes, levels) if levels else codes


def recorded_values(model: Model, line: Observation) -> Node:
    """The line's data as given: NaN where missing, the bound where censored, and codes for labels."""
    filled = codes_of(model.values[line.name])
    return next(node for node in (filled, *filled.args[::-1]) if not node.unknowns)


def source_columns(model: Model, line: Observation) -> list[str]:
    """The names of the data columns that the response is, or is derived from."""
    arrays = (node for node in walk([recorded_values(model, line)]) if node.op == "array" and node.axes)
    return [node.attr.name for node in arrays if node.attr.name in model.scope.data]


def response_of(name: syntax.Name, value: Node, scope: Scope) -> ResponseData:
    """The left side of a likelihood line, which must be data whose only gaps are missing values or lags."""
    if value.unknowns:
        hint = "The name on the left of a likelihood line is data, or is derived from data alone."
        raise SpecError(name.span, f"{name.name} depends on unknowns, so it cannot be observed.", hint)
    missing = np.isnan(constant_value(value))
    if not missing.any():
        return ResponseData(value)
    without_gaps = rewriter(stopgaps([value]) | lag_stopgap([value]))(value)
    undefined = np.isnan(constant_value(without_gaps)) & missing
    if undefined.any():
        place = place_of(value, tuple(np.argwhere(undefined)[0]))
        raise SpecError(
            name.span, f"{name.name} is not a number{place}.", "Look for a log or a root of a negative value."
        )
    gaps = Subset.where(missing, value.axes, "missing")
    return ResponseData(value, unknown(Symbol(name.name), (gaps.axis,)), gaps)


def observe(statement: syntax.Statement, response: ResponseData, scope: Scope) -> tuple[Observation, Prior | None]:
    """The likelihood line, and the prior of its missing values if it has any."""
    target = statement.targets[0]
    apart = event_set_apart(response.recorded.axes, statement.value)
    recorded = rename(response.recorded, apart)
    variate = Variate(target.name.name, rename(scope.values[target.name.name], apart), scope, recorded)
    call = distribution_call(statement.value)
    line = bind_line(call, statement, variate)
    law = line.distribution
    scope.budget.spend(law.nodes(), call.span)
    if not (isinstance(law, Finite) and law.levels):
        numeric(variate.variable, target.name)
    refuse_own_mean(law, variate, call)
    refuse_impossible_data(line, codes_of(recorded), variate)
    if response.imputed is None or response.gaps is None:
        return line, None
    if law.event:
        if not is_family(law, "MvNormal"):
            raise SpecError(
                statement.span, f"{variate.name} has missing values, which {call.function.name} cannot impute."
            )
        return line, Prior(response.imputed, Unnormalised(*law.support()), statement.span, imputed=True)
    imputed_law = law.map(response.gaps.pick)
    record_support(response.imputed.symbol, imputed_law)
    # A single value gets an axis of rows, so that none of them can be kept.
    values = op.spread(codes_of(recorded), recorded.axes or [fresh_axis(1)])
    present = Subset.where(np.atleast_1d(~response.gaps.mask), values.axes, "observed")
    line = replace(line, value=values, kept=present.picks)
    return line, Prior(response.imputed, imputed_law, statement.span, imputed=True)


def without_undefined_rows(line: Observation, ordinary: Bindings) -> Observation:
    """The line without the rows that a lag leaves undefined. `ordinary` has one moderate value of each unknown."""
    undefined = np.zeros(tuple(map(len, line.rows)), dtype=bool)
    for node in (*line.distribution.nodes(), line.value):
        if UNDEFINED in walk([node]):
            others = without(node.axes, line.rows)
            values = {**ordinary, **{u: np.ones((1, *u.shape)) for u in node.unknowns if u not in ordinary}}
            with_lag, patched = (evaluate(x, values, 1)[0] for x in (node, rewriter({UNDEFINED: ONE})(node)))
            lost = align(np.isnan(with_lag) & ~np.isnan(patched), node.axes, (*line.rows, *others))
            undefined |= lost.any(axis=tuple(range(len(line.rows), lost.ndim)))
    if not undefined.any():
        return line
    keep = np.zeros(undefined.shape, dtype=bool)
    keep.flat[line.kept_positions()] = True
    keep &= ~undefined
    if not keep.any():
        hint = "A mean or sd over a lagged value is undefined too: standardize first, then lag."
        raise SpecError(line.statement.span, f"The lags leave no row of {line.name} defined.", hint)
    return replace(line, kept=Subset.where(keep, line.rows, "observed").picks)


def refuse_censored_predictors(model: Model) -> None:
    """Refuse a censored response that predicts another line, or its own later rows: its bounds are not its values."""
    for line in model.observations:
        if line.censored is ZERO or not (constant_value(line.censored) == 1).any():
            continue
        response = recorded_values(model, line)
        for other in model.observations:
            uses = other.distribution.nodes()
            if other is line:
                uses = [node for node in walk(uses) if node.op in ("lag", "recurring")]
            by_row = walk(uses, lambda node: bool(node.axes))
            if response.axes and response in by_row:
                message = f"{line.name} is censored, so in some rows this would use a bound as if it were the value."
                hint = f"If the recorded values are meant, derive a copy of {line.name}, and censor the copy."
                raise SpecError(other.statement.value.span, message, hint)


def refuse_circular_means(model: Model) -> None:
    """Refuse lines whose means use each other in the same row: such conditionals are not a joint density."""
    uses = {
        line.name: [
            other.name for other in model.observations if uses_in_mean(line.distribution, model.values[other.name])
        ]
        for line in model.observations
    }
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as error:
        first, *others = reversed(error.args[1])
        span = next(line.statement.span for line in model.observations if line.name == first)
        message = f"This is circular: the mean of {first} uses {', whose mean uses '.join(others)}."
        raise SpecError(
            span, message, "Leave one of these out, or describe the columns together with MvNormal."
        ) from None
