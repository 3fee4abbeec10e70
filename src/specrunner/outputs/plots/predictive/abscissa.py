"""What goes along the x axis of a fit plot."""

from collections.abc import Callable

import numpy as np

from specrunner.errors import SpecError
from specrunner.frozen import frozen
from specrunner.graph.evaluation import constant_value
from specrunner.graph.labels import levels_of
from specrunner.graph.nodes import ONE, Node
from specrunner.language.syntax import Expression
from specrunner.model.distributions import Distribution, Standard, is_family
from specrunner.model.records import Observation
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.plots.predictive.predictors import Column, column_of, columns_under
from specrunner.outputs.responses.mean_response import mean_response
from specrunner.outputs.responses.observed import filtered_like, has_lag, recorded
from specrunner.outputs.subjects import name_of

_GRID_POINTS = 50


@frozen
class Abscissa:
    """The x axis of a fit plot."""

    name: str
    node: Node
    values: np.ndarray  # each row's place on the axis
    categories: tuple[str, ...]
    varied: Column | None  # the predictor that sweeps the axis as it moves over `grid`, if one does
    grid: np.ndarray
    columns: list[Column]  # all the line's predictors
    sizes: list[Column]  # those that only give a binomial's trials

    def places(self, at_grid: Callable[[Node], Node]) -> np.ndarray:
        """Where the grid falls on the axis, given the rewriting that moves a value there."""
        return np.arange(len(self.grid)) if self.categories else constant_value(at_grid(self.node))


def trials_of(law: Distribution) -> Node:
    """The number of trials of a binomial response, by which it becomes a proportion; else 1."""
    return law.parameters["n"] if isinstance(law, Standard) and is_family(law, "Binomial", "BetaBinomial") else ONE


def abscissa(analysis: Analysis, line: Observation, written: Expression | None) -> Abscissa | None:
    """The axis `written`; or else the row if there is a lag, or the most telling predictor. None without any."""
    model, law = analysis.model, line.distribution
    columns, trials = columns_under(model, line, law.nodes()), trials_of(law)
    others = {column.name for column in columns_under(model, line, [x for x in law.nodes() if x is not trials])}
    sizes = [column for column in columns if column.name not in others]
    candidates = [column for column in columns if column not in sizes and len(column.distinct) > 1]
    if written:
        name, node = name_of(written), analysis.lower(written)
        imputed = {prior.unknown for prior in model.priors if prior.imputed}
        axes = filtered_like(model, line, node).axes
        if node.unknowns - imputed or not axes or not set(axes) <= set(line.rows):
            raise SpecError(written.span, f"x must be data, with a value for each row of {line.name}.")
    elif law.event:
        return None
    elif has_lag(line) and "row" in model.values:
        name, node = "row", model.values["row"]
    elif candidates:
        with np.errstate(all="ignore"):
            response = recorded(line, line.value) / recorded(line, trials)
        in_mean = {column.name for column in columns_under(model, line, [mean_response(law) or ONE])}
        best = max(candidates, key=lambda column: (column.name in in_mean, *_relevance(column, response)))
        name, node = best.name, best.node
    else:
        return None
    own, under = column_of(model, line, name, node), columns_under(model, line, [node])
    varied = next((column for column in candidates if [column.name] == [each.name for each in under]), None)
    if levels_of(node) or (varied and varied.node is node and varied.categorical):
        places, ordered = own.places(own.values), own.distinct[np.argsort(own.places(own.distinct))]
        varied = varied if varied and varied.node is node else None
        return Abscissa(name, node, places, tuple(map(own.label, ordered)), varied, ordered, columns, sizes)
    grid = _grid(own.values, varied) if varied and not varied.labelled else np.empty(0)
    return Abscissa(name, node, own.values, (), varied if len(grid) else None, grid, columns, sizes)


def _relevance(column: Column, response: np.ndarray) -> tuple[int, float]:
    """A key that ranks numbers by their correlation with the response, then up to a dozen labels, and last groups."""
    if column.categorical:
        return -column.is_level, len(column.distinct) if len(column.distinct) <= 12 else -len(column.distinct)
    known = np.isfinite(column.values + response)
    x, y = column.values[known], response[known]
    return 1, abs(np.corrcoef(x, y)[0, 1]) if known.any() and np.ptp(x) and np.ptp(y) else 0


def _grid(places: np.ndarray, varied: Column) -> np.ndarray:
    """Values of the predictor that fall about evenly along the axis; none if the axis is not monotone in it."""
    known = np.isfinite(places + varied.values)
    ordered, first = np.unique(places[known], return_index=True)
    values = varied.values[known][first]
    if len(ordered) != len(np.unique(varied.values[known])) or len(np.unique(np.sign(np.diff(values)))) != 1:
        return np.empty(0)
    return np.interp(np.linspace(ordered[0], ordered[-1], _GRID_POINTS), ordered, values)
