"""A model from YAML text, and its expressions evaluated at chosen values of the unknowns."""

from dataclasses import replace
from pathlib import Path
from textwrap import dedent

import numpy as np

from specrunner.data.load import load_data
from specrunner.graph.evaluation import evaluate
from specrunner.language.grammar import parse
from specrunner.model.build.scenario import build_model
from specrunner.model.expressions.lowering import lower
from specrunner.model.prediction.predictor import Predictor
from specrunner.spec.load import load_text
from specrunner.spec.scenarios import expand


def model_of(text, folder=Path()):
    [scenario] = expand(load_text(dedent(text), "spec.yaml", folder))
    asked = [target.name.name for statement in scenario.priors for target in statement.targets]
    return build_model(scenario, load_data(scenario.data, folder, None), asked)


def lowered(model, expression):
    return lower(parse(expression), replace(model.scope, calls=Predictor(model).calls()))


def at(node, /, **values):
    """The node's value where each unknown has the value given for its name."""
    bindings = {u: np.asarray(values[u.symbol.name], float).reshape(1, *u.shape) for u in node.unknowns}
    return evaluate(node, bindings, 1)[0]


def value(model, expression, /, **values):
    return at(lowered(model, expression), **values)


def mean_of(model, prediction, /, **values):
    """The mean of a new observation, given the unknowns and any earlier predictions."""
    [variable] = lowered(model, prediction).unknowns
    return at(variable.symbol.law.mean(), **values)


def log_likelihood(model, /, **values):
    return at(model.observations[0].log_likelihood(), **values)
