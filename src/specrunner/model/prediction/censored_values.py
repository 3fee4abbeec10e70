"""The unseen values of censored rows, which is what a query of such a row asks about."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from specrunner.errors import SpecError
from specrunner.graph import elementwise as op
from specrunner.graph.evaluation import constant_value
from specrunner.graph.nodes import ZERO, Node
from specrunner.model.build.ordering import definitions_in_order, names_of, needs
from specrunner.model.distributions import truncate
from specrunner.model.distributions.variables import variable_of
from specrunner.model.expressions.scope import Scope
from specrunner.model.records import Model, Observation
from specrunner.model.series.recursion import derived_values
from specrunner.model.statements.observations import source_columns
from specrunner.model.statements.subsets import Subset


def _censored_variables(line: Observation) -> list[tuple[Subset, Node]]:
    """For each kind of censored row: those rows, and a variable that lies within their bounds."""
    if line.censored is ZERO:
        return []
    counts = np.zeros(line.value.shape, dtype=bool)
    counts.flat[line.kept_positions()] = True
    variables = []
    for flags, *ends in line.intervals():
        mask = counts & (constant_value(op.arranged(flags, line.value.axes)) == 1)
        if mask.any():
            rows = Subset.where(mask, line.value.axes, "censored")
            law = truncate(line.distribution.map(rows.pick), *map(rows.pick, ends))
            variables.append((rows, variable_of(line.name, law, (rows.axis,), forward=True)))
    return variables


def with_unseen_values(model: Model, scope: Scope) -> Scope:
    """The scope of a query: censored rows are unknown there, and so is what is derived from them.

    A derived value that the priors or the likelihood use keeps the value with which the model was fitted.
    """
    values, data = dict(scope.values), dict(scope.data)
    for line in model.observations:
        unseen = _censored_variables(line)
        for rows, variable in unseen:
            values[line.name] = rows.fill(variable, values[line.name])
        columns = source_columns(model, line) if unseen else []
        if len(columns) == 1 and columns[0] != line.name:
            message = f"A query uses {columns[0]}, which holds only bounds in the rows where {line.name} is censored."
            hint = f"Ask it in terms of {line.name}, whose censored rows are imputed."
            data[columns[0]] = replace(data[columns[0]], unreadable=SpecError(line.statement.span, message, hint))
    changed = {name for name in values if values[name] is not scope.values[name]}
    if not changed:
        return scope
    groups = definitions_in_order(model.scenario, model.scope.data)
    fitted = {name for line in model.observations for name in (line.name, *needs(line.statement))}
    fitted.update(model.declared)
    for group in reversed(groups):
        if any(fitted.intersection(names_of(statement)) for statement in group):
            fitted.update(*map(needs, group))
    for group in groups:
        if names_of(group[0])[0] not in fitted and any(changed.intersection(needs(statement)) for statement in group):
            # What must be fixed by the data, such as a filter, goes by the recorded values.
            with suppress(SpecError):
                values |= (again := derived_values(group, replace(scope, values=values)))
                changed.update(again)
    return replace(scope, values=values, data=data)
