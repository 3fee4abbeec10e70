"""The `loo` output: leave-one-out cross-validation, WAIC, deviance and DIC, and the rows that stand out."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from specrunner.errors import NoAnswer, listed
from specrunner.graph.arrays import grand_total
from specrunner.graph.evaluation import evaluate
from specrunner.graph.nodes import in_order
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.checking.pointwise import Pointwise, pointwise, total_and_se
from specrunner.outputs.description.sections import by_scenario
from specrunner.outputs.document.blocks import Block, Fixed, Heading, Note, Paragraph, Prose, ResultName, Table
from specrunner.outputs.document.charts import Chart, Panel, Points, ReferenceLine
from specrunner.outputs.responses.observed import has_lag
from specrunner.outputs.results import stored_answer
from specrunner.posterior.estimate import Estimate
from specrunner.spec.outputs import Output

UNRELIABLE = Estimate(None, reason="Withheld, because leave-one-out could not be estimated reliably for every row.")

_ALL_ROWS_UP_TO = 30
_ROWS_LISTED = 10
_ROWS_STORED = 1000
_WAIC_VARIANCE_LIMIT = 0.4
_MEANINGS = {
    "elpd_loo": "sum of log CPO, also called LPML; higher is better",
    "p_loo": "effective number of parameters, by LOO",
    "looic": "−2 elpd_loo; lower is better",
    "elpd_waic": "WAIC's estimate of elpd_loo",
    "p_waic": "effective number of parameters, by WAIC",
    "waic": "−2 elpd_waic",
    "deviance": "posterior mean of −2 log likelihood",
    "p_dic": "deviance less its value at the posterior means of the declared unknowns",
    "dic": "deviance + p_dic",
    "p_variance": "half the posterior variance of −2 log likelihood, an alternative to p_dic",
}

type _Criteria = dict[str, tuple[Estimate, float]]
"""By name, each criterion and its standard error."""


def blocks(analyses: Sequence[Analysis], output: Output) -> list[Block]:
    return [Heading("Predictive accuracy"), *by_scenario(analyses, _scenario_blocks)]


def _scenario_blocks(analysis: Analysis) -> list[Block]:
    loo = pointwise(analysis)
    rows = tuple((name, value, se_cell(se), _MEANINGS[name]) for name, (value, se) in _criteria(analysis).items())
    caption = f"From {len(loo.influence):,} posterior draws. SE is the uncertainty from having only these rows."
    criteria = Table(("", "estimate", "SE", "meaning"), rows, caption, terse=True)
    return [criteria, *_by_line(loo), *_reliability(loo), _row_table(loo), *_pareto_chart(loo)]


def stored(analysis: Analysis, output: Output) -> list[dict[str, Any]]:
    try:
        loo = pointwise(analysis)
    except NoAnswer as reason:
        return [{"reason": str(reason)}]
    criteria = {name: stored_answer(value) | {"se": se} for name, (value, se) in _criteria(analysis).items()}
    rows = {
        loo.name(row): {
            "log_cpo": None if loo.unreliable[row] else loo.elpd[row],
            "pareto_k": loo.pareto_k[row],
            "refitted": loo.refitted[row],
        }
        for row in np.sort(_notable(loo)[:_ROWS_STORED])
    }
    return [criteria | {"reliable": not loo.unreliable.any(), "rows": rows}]


def se_cell(se: float) -> Prose:
    """A standard error with two significant digits; blank if there is none."""
    return Fixed(se, min(6, max(0, 1 - math.floor(math.log10(se or 1))))) if math.isfinite(se) else None


def elpd_of(loo: Pointwise, rows: slice = slice(None)) -> tuple[Estimate, float]:
    """The elpd_loo of the rows and its standard error; withheld if one of them is unreliable."""
    if loo.unreliable[rows].any():
        return UNRELIABLE, math.nan
    return _total(loo.elpd[rows], loo.elpd_error)


def _total(values: np.ndarray, error: float) -> tuple[Estimate, float]:
    """The sum, with the Monte Carlo error `error`, and its standard error."""
    total, se = total_and_se(values)
    return Estimate(total, error, drawn=True), se


def _criteria(analysis: Analysis) -> _Criteria:
    return analysis.once("criteria", lambda: _cross_validation(pointwise(analysis)) | _deviance(analysis))


def _cross_validation(loo: Pointwise) -> _Criteria:
    # The log likelihood's own error stands in for that of the fitted density and of WAIC, which it seldom falls below.
    error, waic = max(loo.elpd_error, loo.error_of_mean(loo.log_likelihood)), loo.fitted - loo.variance
    criteria = {"elpd_loo": elpd_of(loo), "p_loo": _total(loo.fitted - loo.elpd, error)}
    criteria["looic"] = _total(-2 * loo.elpd, 2 * loo.elpd_error)
    if loo.unreliable.any():
        criteria = dict.fromkeys(criteria, criteria["elpd_loo"])
    criteria |= {"elpd_waic": _total(waic, error), "p_waic": _total(loo.variance, error)}
    return criteria | {"waic": _total(-2 * waic, 2 * error)}


def _deviance(analysis: Analysis) -> _Criteria:
    loo = pointwise(analysis)
    deviance = -2 * loo.log_likelihood
    mean, error = float(deviance.mean()), loo.error_of_mean(deviance)
    half_squares = (deviance - mean) ** 2 / 2
    estimates = {"deviance": Estimate(mean, error, drawn=True)}
    try:
        penalty = mean - _deviance_at_means(analysis, loo)
        estimates |= {
            "p_dic": Estimate(penalty, error, drawn=True),
            "dic": Estimate(mean + penalty, 2 * error, drawn=True),
        }
    except NoAnswer as reason:
        estimates |= dict.fromkeys(("p_dic", "dic"), Estimate(None, reason=str(reason)))
    estimates["p_variance"] = Estimate(float(half_squares.mean()), loo.error_of_mean(half_squares), drawn=True)
    return {name: (estimate, math.nan) for name, estimate in estimates.items()}


def _deviance_at_means(analysis: Analysis, loo: Pointwise) -> float:
    total = grand_total(line.log_likelihood() for line in loo.lines)
    means = {}
    for variable in in_order(total.unknowns):
        if variable.symbol.discrete:
            raise NoAnswer(f"DIC needs the likelihood at posterior means, and {variable.symbol.name} is discrete.")
        means[variable] = np.asarray(analysis.posterior.mean(variable).value)[None]
    deviance = -2 * float(evaluate(total, means, 1)[0])
    if not math.isfinite(deviance):
        raise NoAnswer("DIC needs the likelihood at the posterior means, and one of them does not exist.")
    return deviance


def _by_line(loo: Pointwise) -> list[Block]:
    """A table of each likelihood line's elpd_loo, if there are several."""
    rows = []
    for line, part in loo.slices():
        elpd, se = elpd_of(loo, part)
        rows.append((ResultName(line.name), part.stop - part.start, elpd, se_cell(se)))
    table = Table(("", "rows", "elpd_loo", "SE"), tuple(rows), "Each likelihood line's share.", terse=True)
    return [table] if len(rows) > 1 else []


def _named(loo: Pointwise, marked: np.ndarray) -> str:
    """The names of the first few marked rows, in words."""
    rows = np.flatnonzero(marked)
    more = [f"{len(rows) - 6:,} more rows"] if len(rows) > 6 else []
    return listed([*map(loo.name, rows[:6]), *more])


def _reliability(loo: Pointwise) -> list[Block]:
    """Sentences on how far LOO and WAIC can be relied on, and on what was repaired."""
    shown: list[Block] = []
    if loo.integrated:
        names = listed(dict.fromkeys(loo.integrated))
        text = f"Each row has its own {names}, which LOO integrates out; WAIC and the deviance are given its value."
        shown.append(Paragraph(text))
    if loo.refitted.any():
        rows = _named(loo, loo.refitted)
        shown.append(Paragraph(f"Importance sampling fails for {rows}, so the model was fitted again without each."))
    if loo.unreliable.any():
        text = (
            f"LOO is withheld. Leaving out {_named(loo, loo.unreliable)} changes the posterior too much for "
            "importance sampling, and the model could not be fitted again without each of them. This is usual where "
            "a row has several unknowns nearly to itself; otherwise look for outliers, or allow heavier tails. "
            "WAIC and DIC are no safer here."
        )
        shown.append(Note(text, warning=True))
    elif not loo.refitted.any():
        shown.append(Paragraph(f"No Pareto k is above {loo.k_limit:.2g}, so the LOO estimates are reliable."))
    if not loo.unreliable.any() and (loo.variance > _WAIC_VARIANCE_LIMIT).any():
        rows = _named(loo, loo.variance > _WAIC_VARIANCE_LIMIT)
        shown.append(Note(f"Prefer LOO to WAIC: the log likelihood of {rows} has a variance above 0.4."))
    if any(map(has_lag, loo.lines)):
        shown.append(Note("A row that is left out still enters later rows through the lag, so this is not a forecast."))
    return shown


def _notable(loo: Pointwise) -> np.ndarray:
    """The positions of all rows: the influential first, and then from the least expected."""
    return np.lexsort((loo.elpd, ~(loo.unreliable | loo.refitted)))


def _row_table(loo: Pointwise) -> Table:
    """The CPO and Pareto k of every row, or of the most notable."""
    every = len(loo.elpd) <= _ALL_ROWS_UP_TO
    rows: list[tuple[Prose, ...]] = []
    for row in range(len(loo.elpd)) if every else _notable(loo)[:_ROWS_LISTED]:
        log_cpo, k = float(loo.elpd[row]), float(loo.pareto_k[row])
        cpo = Estimate(math.exp(log_cpo), math.exp(log_cpo) / 50), Fixed(log_cpo, 2)
        remark = "unreliable" if loo.unreliable[row] else "influential; fitted again" if loo.refitted[row] else ""
        cells = (None, None) if loo.unreliable[row] else cpo
        rows.append((ResultName(loo.name(row)), *cells, None if math.isnan(k) else Fixed(k, 2), remark))
    caption = "CPO is the density of a row given all the others: a low one is a surprise."
    caption = caption if every else f"Any influential rows, then the least expected. {caption}"
    columns = 5 if any(row[-1] for row in rows) else 4
    header = ("row", "CPO", "log CPO", "Pareto k", "")
    return Table(header[:columns], tuple(row[:columns] for row in rows), caption, terse=True)


def _pareto_chart(loo: Pointwise) -> list[Block]:
    k = loo.pareto_k
    if np.isfinite(k).sum() < 2:
        return []
    worst = [int(row) for row in np.argsort(-np.nan_to_num(k))[:5] if k[row] > loo.k_limit]
    points = Points(np.arange(len(k)), k, tuple((row, loo.name(row)) for row in worst))
    panel = Panel((points, ReferenceLine(loo.k_limit, horizontal=True)), "", "observation, in order", "Pareto k")
    caption = "Each row's influence on the posterior. Above the line, importance sampling fails."
    return [Chart("pareto-k", (panel,), caption)]
