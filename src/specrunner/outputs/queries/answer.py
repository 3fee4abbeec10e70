"""A planned question, to its `Estimate`."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from specrunner.errors import NoAnswer
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import element, without
from specrunner.graph.axes import fresh_axis, label_text
from specrunner.graph.evaluation import constant_value
from specrunner.graph.labels import codes_of, label_at, levels_of
from specrunner.graph.nodes import Node
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.queries.estimates import elements, joined, keyed, labelled, pieces
from specrunner.outputs.queries.measures import measure, posterior_for, rests_on_closed_forms, settled
from specrunner.outputs.queries.plan import ENDS, Plan, Query
from specrunner.outputs.queries.propagation import propagated
from specrunner.posterior.estimate import Estimate
from specrunner.posterior.interface import Posterior
from specrunner.posterior.measured import Measured


def answer(plan: Plan, analysis: Analysis, exact: bool = True) -> Estimate:
    """`exact` asks for closed forms as text too, which takes SymPy."""
    known: dict[Node, Measured] = {}
    try:
        for query in plan.queries:
            _verify_requirements(plan, known)
            if query is plan.whole and query.kind in _STRUCTURED:
                exact = exact and rests_on_closed_forms(query, known)
                return _STRUCTURED[query.kind](settled(query, known), posterior_for(query, analysis), exact)
            known[query.result] = measure(query, known, analysis)
        _verify_requirements(plan, known)
    except NoAnswer as reason:
        return Estimate(None, reason=str(reason))
    axes = without(plan.root.axes, [ENDS])
    root = op.arranged(codes_of(plan.root), (*axes, ENDS) if ENDS in plan.root.axes else axes)
    levels = levels_of(plan.root)
    parts = elements(propagated(root, known), root.axes, exact and not levels)
    return joined([labelled(part, levels) for part in parts] if levels else parts, axes)


def _verify_requirements(plan: Plan, known: Mapping[Node, Measured]) -> None:
    for each in plan.requirements:
        if each.holds.unknowns and each.holds.unknowns <= known.keys():
            found = propagated(each.holds, known)
            if not (found.value == 1).all():
                raise NoAnswer(found.reason or f"{each.subject} must be {each.wanted}.")


def _table(query: Query, posterior: Posterior, exact: bool) -> Estimate:
    f = query.subjects[0]
    values, masses = posterior.table(codes_of(f), query.given)
    keys = [
        ", ".join(label_text(label_at(f, float(value) + 0.0)) for value in row.flat) for row in map(np.asarray, values)
    ]
    axis = masses.closed.axes[0] if masses.closed and masses.closed.axes else fresh_axis(len(keys))
    return keyed(elements(masses, (axis,), exact), keys)


def _highest_density(query: Query, posterior: Posterior, exact: bool) -> Estimate:
    assert query.setting
    f, level = query.subjects[0], float(constant_value(query.setting))
    if not levels_of(f):
        return joined([*map(pieces, posterior.marginal(f, query.given).hdi(level))], f.axes)
    tables = (_table(replace(query, subjects=(element(f, i),)), posterior, False) for i in np.ndindex(f.shape))
    return joined([_likeliest(table, level) for table in tables], f.axes)


def _likeliest(table: Estimate, level: float) -> Estimate:
    if table.value is None:
        return table
    ranked = sorted(table.value, key=table.value.get, reverse=True)
    count = np.searchsorted(np.cumsum([table.value[label] for label in ranked]), level * (1 - 1e-12)) + 1
    return Estimate(ranked[:count], drawn=table.drawn)


def _family(query: Query, posterior: Posterior, exact: bool) -> Estimate:
    from specrunner.backends.sympy.values import exact_text

    f = query.subjects[0]
    if query.given.unknowns:
        raise NoAnswer("A conditional posterior is not named; the output conditionals shows those that have a family.")
    law = None if levels_of(f) else posterior.family(f)
    if law is None:
        how = "is known only through draws" if posterior.chains else "is not one of the named families"
        raise NoAnswer(f"This distribution {how}.")
    parameters = {name: law.parameters[name] for name in law.family.parameters}
    values = {name: constant_value(node) + 0.0 for name, node in parameters.items()}
    texts = {name: text for name in values if exact and (text := exact_text(parameters[name], values[name]))}
    arguments = {name: value.tolist() for name, value in values.items()}
    return Estimate({"family": law.family.name, "arguments": arguments}, exact={"arguments": texts} if texts else None)


_STRUCTURED: dict[str, Callable[[Query, Posterior, bool], Estimate]] = {
    "Table": _table,
    "HDI": _highest_density,
    "Posterior": _family,
}
