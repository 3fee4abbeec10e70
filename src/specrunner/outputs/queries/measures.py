"""Measuring one query, given the results of the queries inside it."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from specrunner.errors import NoAnswer
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import rewriter
from specrunner.graph.comparisons import with_bare_comparisons
from specrunner.graph.evaluation import constant_value
from specrunner.graph.nodes import ONE, Node, array, unknowns_of
from specrunner.outputs.queries.conditioning import with_values_held
from specrunner.outputs.queries.propagation import as_constant, unmeasured
from specrunner.outputs.queries.records import NOT_OF_THE_POSTERIOR, Query
from specrunner.outputs.queries.ties import unless_tied
from specrunner.posterior.measured import Measured


def inner_results(query: Query, results: Mapping[Node, Measured]) -> dict[Node, Measured]:
    """Those of the results that the query uses."""
    used = unknowns_of(query.nodes)
    return {result: measured for result, measured in results.items() if result in used}


def measure(query: Query, results: Mapping[Node, Measured]) -> Measured:
    """The query's value, with an error that includes those of the `results` that it uses."""
    quantity, inner = query.rules.measure, inner_results(query, results)
    assert quantity
    try:
        plain = with_inner_results(query, inner)
        measured = quantity(plain)
        if not (plain.inner or plain.kind in NOT_OF_THE_POSTERIOR):
            measured = unless_tied(measured, plain.posterior, plain.nodes)
        error = measured.error
        if any(np.any(each.error) for each in inner.values()):
            perturbed = quantity(with_inner_results(query, inner, plus_error=True))
            error = error + np.nan_to_num(np.abs(perturbed.value - measured.value))
    except NoAnswer as reason:
        return unmeasured(query.result.shape, str(reason))
    closed = measured.closed if all(each.closed for each in inner.values()) else None
    drawn = measured.drawn or any(each.drawn for each in inner.values())
    return replace(measured, error=error, closed=closed, drawn=drawn)


def with_inner_results(query: Query, inner: Mapping[Node, Measured], plus_error: bool = False) -> Query:
    """The query with the results of those inside it as constants."""
    constants = {}
    for result, measured in inner.items():
        if np.isnan(measured.value).any():
            raise NoAnswer(measured.reason or f"{result.symbol.name} is undefined.")
        if plus_error:
            constants[result] = array(measured.value + measured.error, result.axes)
        else:
            constants[result] = as_constant(measured, result.axes)
    with_constants = rewriter(constants)

    def rewrite(node: Node) -> Node:
        return with_bare_comparisons(with_constants(node))

    given = rewrite(query.given)
    if not given.unknowns:
        if constant_value(given) != 1:
            raise NoAnswer("The condition is never true.")
        given = ONE
    subjects = tuple(op.arranged(rewrite(subject), subject.axes) for subject in query.subjects)
    setting = query.setting and rewrite(query.setting)
    return with_values_held(replace(query, subjects=subjects, given=given, setting=setting))
