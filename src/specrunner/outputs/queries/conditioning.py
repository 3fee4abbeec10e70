"""A query given the value of a continuous unknown, as the same query of the model in which it is held there."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from specrunner.errors import NoAnswer, SpecError
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import rewriter, select
from specrunner.graph.evaluation import constant_value
from specrunner.graph.nodes import ONE, Node, positions, walk
from specrunner.language import syntax
from specrunner.model.distributions import Mixture
from specrunner.model.distributions.variables import variable_of
from specrunner.model.records import Model, Observation
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.queries.records import NOT_OF_THE_POSTERIOR, Query
from specrunner.posterior.interface import Posterior


class _Held(Analysis):
    """A model whose held values are observed: its last likelihood lines are their priors, which `prior` keeps."""

    @cached_property
    def posterior(self) -> Posterior:
        from specrunner.backends.choose import solve

        try:
            posterior = solve(self.model, self.inference)
        except SpecError as error:
            raise NoAnswer(f"Under this condition: {error.mistakes[0].message}") from None
        if not posterior.trusted:
            raise NoAnswer("Under this condition the computation could not be trusted.")
        return posterior

    @cached_property
    def prior(self) -> Posterior:
        lines = tuple(line for line in self.model.observations if line.statement not in self.model.scenario.likelihood)
        return _Held(self.spec, replace(self.model, observations=lines), self.inference).posterior


def held_values(query: Query, also: Collection[Node] = ()) -> tuple[dict[Node, Node], Node]:
    """The continuous unknowns, or elements of them, that the condition sets to values; and the rest of the condition.

    The unknowns in `also` count as continuous.
    """
    model, held, rest = query.analysis.model, dict[Node, Node](), []
    for test in _conjuncts(query.given):
        pairs = [test.args, test.args[::-1]] if test.op == "eq" else []
        pair = next(
            ((x, value) for x, value in pairs if not value.unknowns and (x in also or _can_be_held(x, model))), None
        )
        if pair and pair[0] not in held:
            held[pair[0]] = pair[1]
        else:
            rest.append(test)
    return held, op.every(*rest)


def with_values_held(query: Query) -> Query:
    """The query of the model in which the unknowns that its condition sets are held. Raises `NoAnswer`."""
    held, given = held_values(query)
    if not held:
        return query
    analysis, is_weighed = query.analysis, query.kind not in NOT_OF_THE_POSTERIOR

    def analysis_and_values() -> tuple[Analysis, dict[Node, Node]]:
        model, values = _holding(analysis.model, held, is_weighed)
        return _Held(analysis.spec, model, analysis.inference), values

    holding, values = analysis.once(("held", *held.items(), is_weighed), analysis_and_values)
    values = _with_predictions(values, query.nodes)
    rewrite = rewriter(values)
    if not (given := rewrite(given)).unknowns:
        if constant_value(given) != 1:
            raise NoAnswer("The condition is never true.")
        given = ONE
    subjects = tuple(op.arranged(rewrite(subject), subject.axes) for subject in query.subjects)
    return replace(query, analysis=holding, subjects=subjects, given=given)


def _conjuncts(test: Node) -> Iterator[Node]:
    if test.op == "and":
        yield from (each for arg in test.args for each in _conjuncts(arg))
    else:
        yield test


def _source(x: Node) -> Node:
    return x.args[0] if x.op == "gather" else x


def _can_be_held(x: Node, model: Model) -> bool:
    """Whether it is a declared number with a density. The value of a point mass is an ordinary event."""
    law = next(
        (prior.distribution for prior in model.priors if prior.unknown is _source(x) and not prior.imputed), None
    )
    if law is None or law.discrete or (isinstance(law, Mixture) and law.has_atoms) or x.unknowns != {_source(x)}:
        return False
    return x.op == "unknown" or (law.proper and not law.event)


def _holding(model: Model, held: dict[Node, Node], is_weighed: bool) -> tuple[Model, dict[Node, Node]]:
    """The model at these values, and what takes the place of each unknown. `is_weighed` keeps their prior densities."""
    values: dict[Node, Node] = {}
    lines = list(model.observations)
    for x, value in held.items():
        variable, law = _source(x), model.prior_of(_source(x)).distribution
        values[variable] = values.get(variable, variable)
        if x is variable:
            values[x] = value
        else:  # The vector stays, and nothing depends on that element any more.
            picks = dict(zip(x.attr, x.args[1:], strict=True))
            law = law.map(lambda node, picks=picks: select(node, picks))  # type: ignore[misc]
            there = op.every(*(op.compare("==", positions(axis), index) for axis, index in picks.items()))
            values[variable] = op.arranged(op.where(there, value, values[variable]), variable.axes)
        name, allowed = variable.symbol.name, law.allows(value)
        if not np.isfinite(constant_value(value)) or not (allowed.unknowns or constant_value(allowed)):
            raise NoAnswer(f"{name} cannot be {float(constant_value(value)):g} under its prior.")
        if is_weighed and law.parents():
            target = syntax.Name(name, span=model.prior_of(variable).span)
            lines.append(Observation(name, value, law, syntax.Statement((syntax.Target(target),), target), {}))
    rewrite = rewriter(values)

    def moved(node: Node) -> Node:
        return op.arranged(rewrite(node), node.axes)

    joints = (
        replace(
            joint,
            unknowns=tuple(x for x in joint.unknowns if x not in held),
            log_formula=moved(joint.log_formula),
            log_normaliser=joint.log_normaliser and moved(joint.log_normaliser),
        )
        for joint in model.joint_priors
    )
    return replace(
        model,
        scope=replace(model.scope, values={name: moved(node) for name, node in model.values.items()}),
        priors=tuple(replace(p, distribution=p.distribution.map(moved)) for p in model.priors if p.unknown not in held),
        joint_priors=tuple(joints),
        observations=tuple(replace(line, distribution=line.distribution.map(moved)) for line in lines),
        approximations=tuple((moved(gap), span) for gap, span in model.approximations),
        constant_checks=(),
    ), values


def _with_predictions(values: dict[Node, Node], nodes: list[Node]) -> dict[Node, Node]:
    """The replacements, and a new variable for each prediction in the nodes whose law they change."""
    values = dict(values)

    def visit(variable: Node) -> None:
        if (law := variable.symbol.law) and variable not in values:
            for parent in law.parents():
                visit(parent)
            if law.parents() & values.keys():
                rewrite = rewriter(values)
                changed = law.map(lambda node: op.arranged(rewrite(node), node.axes))
                values[variable] = variable_of(variable.symbol.name, changed, variable.axes, forward=True)

    for variable in (node for node in walk(nodes) if node.op == "unknown"):
        visit(variable)
    return values
