"""The density of one row under the model fitted again to all the others."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from specrunner import budgets
from specrunner.backends.progress import silent
from specrunner.errors import NoAnswer
from specrunner.graph.arrays import element
from specrunner.graph.axes import fresh_axis
from specrunner.graph.nodes import ZERO, array
from specrunner.model.records import Observation
from specrunner.numerics.elementary import logsumexp
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.checking.row_effects import log_likelihood_anywhere
from specrunner.outputs.checking.row_sums import error_of_mean
from specrunner.posterior.estimate import Estimate
from specrunner.posterior.interface import Posterior


def can_refit_every_row(posterior: Posterior, rows: int) -> bool:
    """Whether the posterior was integrated, and cheaply enough to do that again without each of so many rows."""
    parts = [part for reduction in posterior.reductions for part in reduction.joint.components()]
    dimensions = max((sum(v.size for v in part.unknowns if not v.symbol.discrete) for part in parts), default=0)
    most = posterior.affordable_refits if dimensions < 3 else budgets.LOO_ROWS_REFITTED_IN_SPACE
    return bool(posterior.reductions) and rows <= most


def posterior_without(analysis: Analysis, line: Observation, row: int) -> Posterior:
    """The posterior given all other rows. Raises `SpecError` or `NoAnswer` if there is none to trust."""
    return analysis.once(("without", line.name, row), lambda: _solved_without(analysis, line, row))


def _solved_without(analysis: Analysis, line: Observation, row: int) -> Posterior:
    others = np.delete(line.kept_positions(), row)
    along = (fresh_axis(len(others), "observed"),)
    places = np.unravel_index(others, tuple(map(len, line.rows))) if len(others) else ()
    fewer = replace(line, kept={axis: array(at, along) for axis, at in zip(line.rows, places, strict=False)})
    lines = tuple(fewer if each is line else each for each in analysis.model.observations if each is not line or places)
    posterior = replace(analysis, model=replace(analysis.model, observations=lines), progress=silent).posterior
    if not posterior.trusted:
        raise NoAnswer("The sampler did not converge without this row.")
    return posterior


def log_density_given_others(analysis: Analysis, line: Observation, row: int) -> Estimate:
    """The row's log CPO. Raises `SpecError` or `NoAnswer` if the model cannot be fitted without it."""
    posterior, rows = posterior_without(analysis, line, row), line.counted(ZERO)
    with suppress(NoAnswer):
        if posterior.reductions and analysis.posterior.reductions:
            whole, rest = analysis.posterior.log_normaliser(), posterior.log_normaliser()
            if np.isfinite(log_ratio := float(whole.value - rest.value)):
                return Estimate(log_ratio, float(whole.error + rest.error))
    log_p = log_likelihood_anywhere(line)
    (draws,) = posterior.draws([element(log_p, [*map(int, np.unravel_index(row, rows.shape))], rows.axes)])
    value = float(logsumexp(draws)) - math.log(len(draws))
    error = error_of_mean(np.exp(draws - value), posterior.chains) if math.isfinite(value) else math.inf
    if not error < budgets.LOO_REFIT_ERROR:
        raise NoAnswer("Too few draws give this row any density.")
    return Estimate(value, error, drawn=True)
