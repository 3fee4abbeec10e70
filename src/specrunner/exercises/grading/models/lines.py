"""The first line of a student's model that differs in meaning from the exercise's."""

from collections.abc import Mapping

import numpy as np

from specrunner import budgets
from specrunner.graph.evaluation import evaluate
from specrunner.graph.nodes import Node
from specrunner.language.syntax import Statement
from specrunner.model.build.ordering import names_of
from specrunner.model.records import Model
from specrunner.outputs.analysis import Analysis

type Point = Mapping[Node, np.ndarray]


def first_difference(theirs: Model, ours: Analysis, file: str) -> str:
    """A sentence that names the line, or one that is lacking; empty if none can be shown to differ.

    Lines are compared by their log densities or values, at draws of our posterior that are given to both by name.
    """
    count, model = budgets.LINE_TRIALS, ours.model
    named = {name: model.values[name] for name in (*model.declared, *model.derived)}
    nodes = list(dict.fromkeys([*named.values(), *(prior.unknown for prior in model.priors)]))
    our_point = {node: x[:count] for node, x in zip(nodes, ours.posterior.draws(nodes, count), strict=True)}
    shared = [name for name in theirs.declared if name in named and theirs.values[name].shape == named[name].shape]
    their_point = {unknown: our_point[named[name]] for name in shared for unknown in theirs.values[name].unknowns}
    imputed = [[prior.unknown for prior in each.priors if prior.imputed] for each in (theirs, model)]
    their_point |= {a: our_point[b] for a, b in zip(*imputed, strict=False) if a.shape == b.shape}
    scenario, unmatched = theirs.scenario, None
    improper = {prior.unknown for prior in model.improper_priors}
    lines = [line for line in (*scenario.priors, *scenario.derived, *scenario.likelihood) if line.span.file == file]
    for line in sorted(lines, key=lambda line: line.span.line):
        section = _section(line, theirs)
        given, wanted = _meaning(theirs, section, line, their_point), _meaning(model, section, line, our_point)
        if given is not None and wanted is not None:
            is_improper = section == "priors" and any(
                improper & named[x].unknowns for x in names_of(line) if x in named
            )
            if not _agree(given, wanted, up_to_a_constant=is_improper):
                return f"{_named(line)} is the first that differs in meaning from the exercise's model."
        elif section != "derived" and wanted is None:
            unmatched = unmatched or line
    if unmatched:
        return f"{_named(unmatched)} has no counterpart in the exercise's model, so only the answers were compared."
    described = {*theirs.values.keys() - theirs.scope.data.keys(), *(line.name for line in theirs.observations)}
    lacking = [name for name in (*model.declared, *(line.name for line in model.observations)) if name not in described]
    return f"Your model has no line for {lacking[0]}." if lacking else ""


def _named(line: Statement) -> str:
    written = " ".join(line.value.source.split())
    return f"Line {line.span.line} of your model ({', '.join(names_of(line))}: {written[:200]})"


def _section(line: Statement, model: Model) -> str:
    scenario = model.scenario
    return "priors" if line in scenario.priors else "likelihood" if line in scenario.likelihood else "derived"


def _meaning(model: Model, section: str, line: Statement, point: Point) -> list[np.ndarray] | None:
    """What the model's line for the same names comes to at each draw; None if it has none, or it needs other unknowns.

    The first array is its log density or its value. A prior's others are the ends of its support.
    """
    names = names_of(line)
    if section == "likelihood":
        observed = model.observation(names[0])
        nodes = [observed.log_likelihood()] if observed else []
    elif section == "derived":
        nodes = [model.values[names[0]]] if names[0] in model.values else []
    else:
        unknowns = [x for name in names if name in model.declared for x in model.values[name].unknowns]
        priors = [model.prior_of(unknown) for unknown in unknowns]
        joint = [each.log_formula for each in model.joint_priors if set(each.unknowns) & set(unknowns)]
        nodes = joint or [prior.distribution.log_density_anywhere(prior.unknown) for prior in priors]
        nodes += [end for prior in priors for end in prior.distribution.support()]
    if not nodes or any(unknown not in point for node in nodes for unknown in node.unknowns):
        return None
    count = budgets.LINE_TRIALS
    with np.errstate(all="ignore"):
        return [evaluate(node, point, count).reshape(count, -1) for node in nodes]


def _agree(given: list[np.ndarray], wanted: list[np.ndarray], up_to_a_constant: bool) -> bool:
    if len(given) != len(wanted) or given[0].shape != wanted[0].shape:
        return False
    # An improper prior has no constant of its own.
    if up_to_a_constant:
        given, wanted = ([each[0] - each[0][0], *each[1:]] for each in (given, wanted))
    tolerance = budgets.LINE_AGREEMENT
    return all(
        (a.shape == b.shape or 1 in (a.shape[1], b.shape[1]))
        and np.allclose(a, b, tolerance, tolerance, equal_nan=True)
        for a, b in zip(given, wanted, strict=True)
    )
