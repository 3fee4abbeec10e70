"""A likelihood line as one or more series of single values, each with its replicate."""

import numpy as np

from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import element
from specrunner.graph.axes import element_names, label_text
from specrunner.graph.evaluation import constant_value
from specrunner.graph.labels import codes_of
from specrunner.graph.nodes import INFINITY, MINUS_INFINITY, ZERO, Node
from specrunner.model.distributions import Finite, Truncated, is_family
from specrunner.model.prediction.predictor import Predictor
from specrunner.model.records import Model, Observation
from specrunner.outputs.responses.observed import by_row, recorded


@frozen
class ObservedSeries:
    """One series of single values that a likelihood line observes."""

    name: str
    line: Observation
    observed: np.ndarray  # flat, with NaN where missing
    replicate: Node
    completed: Node | None  # if any value is censored: the data, with each such value drawn beyond its bound
    categories: dict[float, str]


def categories_of(line: Observation) -> dict[float, str]:
    """The label of each value of a categorical or binary response; empty for any other."""
    law = line.distribution
    if isinstance(law, Finite):
        values = np.sort(constant_value(law.values)).tolist()
        return {value: law.levels[int(value)] if law.levels else label_text(value) for value in values}
    return {0.0: "0", 1.0: "1"} if is_family(law, "Bernoulli") else {}


def responses_of(model: Model, line: Observation) -> list[ObservedSeries]:
    """The line as one response, or as one for each component if it is multivariate."""
    predictor, law = Predictor(model), line.distribution
    replicate, observed = by_row(line, codes_of(predictor.replicate(line))), recorded(line, line.value)
    if law.event:
        shape = tuple(map(len, law.event))
        return [
            ObservedSeries(name, line, observed[:, *index], element(replicate, index, law.event), None, {})
            for name, index in zip(element_names(line.name, law.event), np.ndindex(shape), strict=True)
        ]
    completed = None
    if recorded(line, line.censored).any():
        bounds = op.where(line.right, line.value, MINUS_INFINITY), op.where(line.left, line.value, line.until)
        bounds = bounds[0], op.where(line.censored, bounds[1], INFINITY)
        beyond = Truncated(law, *bounds).map(lambda node: by_row(line, node) if node.axes else node)
        drawn = predictor.variable(line.name, beyond, line.counted(ZERO).axes, "censored")
        completed = op.where(by_row(line, line.censored), drawn, by_row(line, line.value))
    return [ObservedSeries(line.name, line, observed, replicate, completed, categories_of(line))]
