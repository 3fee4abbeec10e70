"""The queries of a course's calculus: a distribution function, a density's constant, and the Fisher information."""

from collections.abc import Callable

import numpy as np

from specrunner import budgets
from specrunner.backends.preparation.information import information_by_line
from specrunner.errors import NoAnswer, SpecError, listed
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import element, substitute, total
from specrunner.graph.evaluation import constant_value
from specrunner.graph.nodes import Node, in_order, walk
from specrunner.language import syntax
from specrunner.model.build.ordering import names_of
from specrunner.model.distributions import Custom
from specrunner.model.records import Observation
from specrunner.model.statements.binding import FORMULA_DISTRIBUTIONS
from specrunner.outputs.queries.probabilities import probability
from specrunner.outputs.queries.propagation import stacked
from specrunner.outputs.queries.records import Query
from specrunner.posterior.measured import Measured


def distribution_function(query: Query) -> Measured:
    """P(f ≤ at)."""
    return _at_each_place(query, lambda at: probability(query.posterior, op.compare("<=", query.f, at), query.given))


def _at_each_place(query: Query, function: Callable[[Node], Measured]) -> Measured:
    """A function of each element of the query's `at`, taken as written: as a float, 1/3 would fall short of 1/3."""
    assert query.setting
    values = [function(element(query.setting, index)) for index in np.ndindex(query.setting.shape)]
    return stacked(values, query.f.axes, query.setting.axes[0]) if query.setting.axes else values[0]


def require_name(written: syntax.Expression, subject: Node) -> None:
    """Raise unless the subject is written as a plain name."""
    if not isinstance(written, syntax.Name):
        raise SpecError(written.span, f"The name of a variable is needed here, and {written.source} is a formula.")


def require_parameter(written: syntax.Expression, subject: Node) -> None:
    """Raise unless the subject is one declared continuous unknown."""
    if subject.op != "unknown" or subject.axes or subject.symbol.discrete or subject.symbol.law:
        hint = "To ask it of a function of the unknown, give that function the prior, and derive the unknown from it."
        raise SpecError(written.span, f"{written.source} is not one continuous unknown under priors.", hint)


def refuse_inner_formula(query: Query) -> Query:
    """Raise: a `Formula` that is the whole question is taken off before the question is planned."""
    raise SpecError(query.call.span, "Formula must be the whole question.", "Put the arithmetic, or Prior, inside it.")


def subject_name(query: Query) -> str:
    """The name that `require_name` has found the subject to be."""
    return next(part.name for part in query.call.arguments[0].value.walk() if isinstance(part, syntax.Name))


def log_normaliser(query: Query) -> Node:
    """The log integral of the density that the spec writes for the subject. Raises `NoAnswer`."""
    model, name = query.analysis.model, subject_name(query)
    statements = (s for s in (*model.scenario.priors, *model.scenario.likelihood) if name in names_of(s))
    calls = [part for s in statements for part in s.value.walk() if isinstance(part, syntax.Call)]
    laws = [line.distribution for line in model.observations if line.name == name]
    laws += [prior.distribution for prior in model.priors if prior.unknown is query.f]
    found = [joint.log_normaliser for joint in model.joint_priors if query.f in joint.unknowns]
    found += [law.log_normaliser for law in laws if isinstance(law, Custom)]
    if not found or not any(call.function.name in FORMULA_DISTRIBUTIONS for call in calls):
        raise NoAnswer(f"{name} has no Density, LogDensity or Mass of its own.")
    if found[0] is None:
        raise NoAnswer(f"The density of {name} has no finite integral that could be found.")
    return found[0]


def constant(query: Query) -> Measured:
    """The factor that makes the subject's written density integrate to 1."""
    return _evaluated(op.spread(op.exp(op.neg(log_normaliser(query))), query.f.axes), query)


def information_of_rows(query: Query) -> list[tuple[Observation, Node]]:
    """Each likelihood line that has the subject, with the Fisher information of one row. Raises `NoAnswer`."""
    if not query.f.unknowns:
        raise NoAnswer("The unknown's own value is the second argument, and no condition.")
    found = information_by_line(query.analysis.model, query.f, query.f)
    responses = {line.value for line in query.analysis.model.observations}
    for line, each in found:
        if query.f in op.add(*line.distribution.support()).unknowns:
            raise NoAnswer(f"The support of {line.name} moves with {query.f.symbol.name}, so the model is not regular.")
        if any(x in responses or (x.op == "lag" and x.attr[0] in responses) for x in walk([each])):
            raise NoAnswer(
                f"The information in {line.name} depends on other observations, whose average has no formula."
            )
    return found


def fisher_information(query: Query) -> Measured:
    """The Fisher information of the whole likelihood, at each value of the query's setting."""
    whole = op.add(*(total(line.counted(each)) for line, each in information_of_rows(query)))

    def at(value: Node) -> Measured:
        node = _evaluated(substitute(whole, {query.f: value}), query)
        requirements = [r.holds for r in query.analysis.model.scope.requirements if r.holds.unknowns == {query.f}]
        if not all(constant_value(substitute(test, {query.f: value})).all() for test in requirements):
            raise NoAnswer(
                f"The likelihood is not defined at {query.f.symbol.name} = {float(constant_value(value)):g}."
            )
        return node

    return _at_each_place(query, at)


def _evaluated(node: Node, query: Query) -> Measured:
    """The value of a node that must have no unknowns left."""
    if names := [variable.symbol.name for variable in in_order(node.unknowns)]:
        raise NoAnswer(f"It depends on {listed(names)}: add a condition such as | {names[0]} == 1, or use Formula.")
    if query.given.unknowns:
        raise NoAnswer(f"{query.kind} can be conditioned only on the values of unknowns.")
    value, parts = constant_value(node), walk([node])
    # So long a sum is the quadrature rule that normalises a density.
    if any(x.op == "logsumexp" and x.args[0].size >= x.size * budgets.NORMALISER_RULE_POINTS for x in parts):
        return Measured(value, np.abs(value) * budgets.NORMALISER_TOLERANCE)
    is_numerical = any(part.op == "named" and part.attr == op.APPROXIMATE for part in parts)
    return Measured(value, np.abs(value) * budgets.CONSTANT_ERROR * is_numerical, node)
