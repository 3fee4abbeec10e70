"""`EmpiricalBayes` priors. A model is built first with flat priors there, and again with the values that were found."""

import math
from dataclasses import replace

import numpy as np

from specrunner.errors import SpecError
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import choose
from specrunner.graph.nodes import ZERO, Node, array
from specrunner.language import syntax
from specrunner.language.families.table import CONSTRUCTIONS
from specrunner.model.build.ordering import is_call_of, names_of
from specrunner.model.expressions.lowering import lower_number
from specrunner.model.expressions.scope import Scope, fixed_values
from specrunner.model.statements.arguments import bind_construction
from specrunner.model.statements.priors import declare
from specrunner.spec.scenarios import Scenario


def estimated_names(scenario: Scenario) -> list[str]:
    """The names whose values are still to be found."""
    lines = () if scenario.estimated else scenario.priors
    return [names_of(line)[0] for line in lines if is_call_of("EmpiricalBayes", line)]


def as_flat(statement: syntax.Statement, scope: Scope) -> syntax.Statement:
    """The line as a flat prior between the same bounds, which must be fixed."""
    call = statement.value
    assert isinstance(call, syntax.Call)
    if len(statement.targets) > 1:
        hint = "Leave out the brackets: a, b: EmpiricalBayes(lower=0). They are found jointly."
        raise SpecError(call.span, "EmpiricalBayes is not a joint density.", hint)
    for bound in bind_construction(call, CONSTRUCTIONS["EmpiricalBayes"]).values():
        if fixed_values(lower_number(bound, scope), bound).shape:
            raise SpecError(bound.span, "A bound of EmpiricalBayes must be one number.")
    return replace(statement, value=replace(call, function=replace(call.function, name="Flat")))


def estimated_value(statement: syntax.Statement, values: np.ndarray, scope: Scope) -> Node:
    """The values found for a line, as a named constant on the axes that it declares."""
    (prior,) = declare(as_flat(statement, scope), scope).priors
    axes = prior.unknown.axes
    elements = [_approximate(value) for value in values.ravel().tolist()]
    whole = (
        op.arranged(op.spread(choose(array(np.arange(values.size), axes), elements), axes), axes)
        if axes
        else elements[0]
    )
    return op.apply("named", whole, attr=names_of(statement)[0])


def _approximate(value: float) -> Node:
    if not value:
        return ZERO
    size = op.exp(op.apply("named", math.log(abs(value)), attr=op.APPROXIMATE))
    return size if value > 0 else op.neg(size)
