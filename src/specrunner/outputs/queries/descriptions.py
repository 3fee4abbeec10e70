"""The answers that are more than numbers: a table of probabilities, a set and a named distribution."""

from dataclasses import replace
from itertools import compress

import numpy as np

from specrunner.backends.sympy.values import exact_text
from specrunner.errors import NoAnswer
from specrunner.graph.arrays import element
from specrunner.graph.axes import Axis, fresh_axis, label_text
from specrunner.graph.evaluation import constant_value
from specrunner.graph.labels import label_at, levels_of
from specrunner.outputs.queries.estimates import as_mapping, as_vector, element_estimates, interval_estimate
from specrunner.outputs.queries.identification import identified_family
from specrunner.outputs.queries.records import Query
from specrunner.outputs.queries.ties import unless_tied
from specrunner.posterior.estimate import Estimate


def probability_table(query: Query, exact: bool) -> Estimate:
    """A mapping from each value of a discrete subject to its probability."""
    f = query.subjects[0]
    values, masses = query.posterior.table(query.f, query.given)
    masses = unless_tied(masses, query.posterior, query.nodes)
    certain, tiny = masses.value == 1, masses.value < 1e-300
    if not masses.drawn and (tiny.any() or not masses.closed):
        # A closed form shows for itself whether a 0 has rounded.
        masses = replace(
            masses, error=np.maximum(masses.error, 1e-16 * certain + 1e-300 * (tiny & (not masses.closed)))
        )
    keys = [", ".join(label_text(label_at(f, float(value) + 0.0)) for value in np.ravel(row)) for row in values]
    axis = masses.closed.axes[0] if masses.closed and masses.closed.axes else fresh_axis(len(keys))
    table = as_mapping(element_estimates(masses, (axis,), exact), keys)
    is_selection = len(f.axes) == 1 and not levels_of(f) and np.isin(values, (0, 1)).all()
    return replace(table, captions=_selections(f.axes[0], values)) if is_selection and table.value else table


def _selections(axis: Axis, switches: np.ndarray) -> tuple[str, ...]:
    """For each row of switches, the set of the labels that are on; or, if these are no names, the switches."""
    if not all(isinstance(label, str) for label in axis.labels):
        return tuple(", ".join(map(label_text, row + 0.0)) for row in switches)
    return tuple(
        f"{{{', '.join(compress(map(label_text, axis.labels), row))}}}" if row.any() else "none" for row in switches
    )


def highest_density_set(query: Query, exact: bool) -> Estimate:
    """For each element, the pieces of its HDI, or the fewest labels that reach the level."""
    f, level = query.subjects[0], float(query.setting_value())
    if not levels_of(f):
        return as_vector([interval_estimate(pieces) for pieces in query.marginal().hdi(level)], f.axes)
    tables = (probability_table(replace(query, subjects=(element(f, i),)), False) for i in np.ndindex(f.shape))
    return as_vector([_likeliest_labels(table, level) for table in tables], f.axes)


def _likeliest_labels(table: Estimate, level: float) -> Estimate:
    if table.value is None:
        return table
    ranked = sorted(table.value, key=table.value.get, reverse=True)
    count = np.searchsorted(np.cumsum([table.value[label] for label in ranked]), level * (1 - 1e-12)) + 1
    return Estimate(ranked[:count], drawn=table.drawn)


def named_family(query: Query, exact: bool) -> Estimate:
    """The name and the arguments of the subject's distribution."""
    f = query.subjects[0]
    if query.given.unknowns:
        raise NoAnswer("A conditional posterior is not named; the output conditionals shows those that have a family.")
    law = None if levels_of(f) else query.posterior.family(f)
    errors: dict[str, float] = {}
    if law is None and query.posterior.chains:
        raise NoAnswer("This distribution is known only through draws.")
    if law is None:
        found = identified_family(query.posterior, f) if f.unknowns and not (f.axes or levels_of(f)) else None
        if found is None:
            raise NoAnswer("No named family was found for this distribution.")
        law, errors = found
    parameters = {name: law.parameters[name] for name in law.family.parameters}
    values = {name: constant_value(node) + 0.0 for name, node in parameters.items()}
    exact = exact and not errors
    texts = {name: text for name in values if exact and (text := exact_text(parameters[name], values[name]))}
    arguments = {name: value.tolist() for name, value in values.items()}
    value, error = {"family": law.family.name, "arguments": arguments}, {"arguments": errors} if errors else 0.0
    return Estimate(value, error, {"arguments": texts} if texts else None)
