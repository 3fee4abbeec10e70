"""The `loo` output: leave-one-out cross-validation, WAIC, deviance and DIC, and the rows that stand out."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from specrunner.errors import NoAnswer, listed
from specrunner.graph.arrays import grand_total
from specrunner.graph.evaluation import evaluate
from specrunner.graph.nodes import in_order, walk
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.checking.pointwise import Pointwise, pointwise, total_and_se
from specrunner.outputs.document.blocks import Block, Fixed, Heading, Note, Paragraph, Prose, Symbol, Table
from specrunner.outputs.document.charts import Chart, Panel, Points, Rule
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


def blocks(analyses: Sequence[Analysis], output: Output) -> list[Block]:
    shown: list[Block] = [Heading("Predictive accuracy")]
    for analysis in analyses:
        shown += [Heading(analysis.name, 3)] * (len(analyses) > 1)
        try:
            found = pointwise(analysis)
        except NoAnswer as reason:
            shown.append(Note(str(reason)))
            continue
        rows = [(name, value, se_cell(se), _MEANINGS[name]) for name, (value, se) in _criteria(analysis).items()]
        caption = f"From {len(found.influence):,} posterior draws. SE is the uncertainty from having only these rows."
        shown += [Table(("", "estimate", "SE", "meaning"), tuple(rows), caption, terse=True), *_by_line(found)]
        shown += [*_reliability(found), *_rows(found), *_chart(found)]
    return shown


def stored(analysis: Analysis, output: Output) -> list[dict[str, Any]]:
    try:
        found = pointwise(analysis)
    except NoAnswer as reason:
        return [{"reason": str(reason)}]
    criteria = {name: stored_answer(value) | {"se": se} for name, (value, se) in _criteria(analysis).items()}
    rows = {
        found.name(row): {
            "log_cpo": None if found.unreliable[row] else found.elpd[row],
            "pareto_k": found.pareto_k[row],
            "refitted": found.refitted[row],
        }
        for row in np.sort(_notable(found)[:_ROWS_STORED])
    }
    return [criteria | {"reliable": not found.unreliable.any(), "rows": rows}]


def se_cell(se: float) -> Prose:
    return Fixed(se, min(6, max(0, 1 - math.floor(math.log10(se or 1))))) if math.isfinite(se) else None


def elpd_of(found: Pointwise) -> tuple[Estimate, float]:
    """With its standard error."""
    return _total(found.elpd, found.elpd_error) if not found.unreliable.any() else (UNRELIABLE, math.nan)


def _total(values: np.ndarray, error: float) -> tuple[Estimate, float]:
    total, se = total_and_se(values)
    return Estimate(total, error, drawn=True), se


def _criteria(analysis: Analysis) -> _Criteria:
    return analysis.once("criteria", lambda: _cross_validation(pointwise(analysis)) | _deviance(analysis))


def _cross_validation(found: Pointwise) -> _Criteria:
    # The log likelihood's own error stands in for that of the fitted density and of WAIC, which it seldom falls below.
    error, waic = max(found.elpd_error, found.error_of_mean(found.log_likelihood)), found.fitted - found.variance
    criteria = {"elpd_loo": elpd_of(found), "p_loo": _total(found.fitted - found.elpd, error)}
    criteria["looic"] = _total(-2 * found.elpd, 2 * found.elpd_error)
    if found.unreliable.any():
        criteria = dict.fromkeys(criteria, criteria["elpd_loo"])
    criteria |= {"elpd_waic": _total(waic, error), "p_waic": _total(found.variance, error)}
    return criteria | {"waic": _total(-2 * waic, 2 * error)}


def _deviance(analysis: Analysis) -> _Criteria:
    found = pointwise(analysis)
    deviance = -2 * found.log_likelihood
    mean, error, halves = float(deviance.mean()), found.error_of_mean(deviance), (deviance - deviance.mean()) ** 2 / 2
    estimates = {"deviance": Estimate(mean, error, drawn=True)}
    try:
        penalty = mean - _deviance_at_means(analysis, found)
        estimates |= {
            "p_dic": Estimate(penalty, error, drawn=True),
            "dic": Estimate(mean + penalty, 2 * error, drawn=True),
        }
    except NoAnswer as reason:
        estimates |= dict.fromkeys(("p_dic", "dic"), Estimate(None, reason=str(reason)))
    estimates["p_variance"] = Estimate(float(halves.mean()), found.error_of_mean(halves), drawn=True)
    return {name: (estimate, math.nan) for name, estimate in estimates.items()}


def _deviance_at_means(analysis: Analysis, found: Pointwise) -> float:
    total = grand_total(line.log_likelihood() for line in found.lines)
    means = {}
    for variable in in_order(total.unknowns):
        if variable.symbol.discrete:
            raise NoAnswer(f"DIC needs the likelihood at posterior means, and {variable.symbol.name} is discrete.")
        means[variable] = np.asarray(analysis.posterior.mean(variable).value)[None]
    if not math.isfinite(deviance := -2 * float(evaluate(total, means, 1)[0])):
        raise NoAnswer("DIC needs the likelihood at the posterior means, and one of them does not exist.")
    return deviance


def _by_line(found: Pointwise) -> list[Block]:
    rows = []
    for line, part in found.slices():
        elpd, se = (
            (UNRELIABLE, math.nan) if found.unreliable[part].any() else _total(found.elpd[part], found.elpd_error)
        )
        rows.append((Symbol(line.name), part.stop - part.start, elpd, se_cell(se)))
    table = Table(("", "rows", "elpd_loo", "SE"), tuple(rows), "Each likelihood line's share.", terse=True)
    return [table] if len(rows) > 1 else []


def _named(found: Pointwise, marked: np.ndarray) -> str:
    rows = np.flatnonzero(marked)
    more = [f"{len(rows) - 6:,} more rows"] * (len(rows) > 6)
    return listed([*map(found.name, rows[:6]), *more])


def _reliability(found: Pointwise) -> list[Block]:
    shown: list[Block] = []
    if found.integrated:
        names = listed(dict.fromkeys(found.integrated))
        text = f"Each row has its own {names}, which LOO integrates out; WAIC and the deviance are given its value."
        shown.append(Paragraph(text))
    if found.refitted.any():
        rows = _named(found, found.refitted)
        shown.append(Paragraph(f"Importance sampling fails for {rows}, so the model was fitted again without each."))
    if found.unreliable.any():
        text = (
            f"LOO is withheld. Leaving out {_named(found, found.unreliable)} changes the posterior too much for "
            "importance sampling, and the model could not be fitted again without each of them. This is usual where "
            "a row has several unknowns nearly to itself; otherwise look for outliers, or allow heavier tails. "
            "WAIC and DIC are no safer here."
        )
        shown.append(Note(text, warning=True))
    elif not found.refitted.any():
        shown.append(Paragraph(f"No Pareto k is above {found.k_limit:.2g}, so the LOO estimates are reliable."))
    if not found.unreliable.any() and (found.variance > _WAIC_VARIANCE_LIMIT).any():
        rows = _named(found, found.variance > _WAIC_VARIANCE_LIMIT)
        shown.append(Note(f"Prefer LOO to WAIC: the log likelihood of {rows} has a variance above 0.4."))
    if any(node.op == "lag" for line in found.lines for node in walk(line.distribution.nodes())):
        shown.append(Note("A row that is left out still enters later rows through the lag, so this is not a forecast."))
    return shown


def _notable(found: Pointwise) -> np.ndarray:
    """All rows: the influential first, then from the least expected."""
    return np.lexsort((found.elpd, ~(found.unreliable | found.refitted)))


def _rows(found: Pointwise) -> list[Block]:
    every = len(found.elpd) <= _ALL_ROWS_UP_TO
    rows: list[tuple[Prose, ...]] = []
    for row in range(len(found.elpd)) if every else _notable(found)[:_ROWS_LISTED]:
        log_cpo, k = float(found.elpd[row]), float(found.pareto_k[row])
        cpo = (
            (Estimate(cpo := math.exp(log_cpo), cpo / 50), Fixed(log_cpo, 2))
            if not found.unreliable[row]
            else (None,) * 2
        )
        remark = "unreliable" if found.unreliable[row] else "influential; fitted again" if found.refitted[row] else ""
        rows.append((Symbol(found.name(row)), *cpo, None if math.isnan(k) else Fixed(k, 2), remark))
    caption = "CPO is the density of a row given all the others: a low one is a surprise."
    caption = caption if every else f"Any influential rows, then the least expected. {caption}"
    columns = 5 if any(row[-1] for row in rows) else 4
    header = ("row", "CPO", "log CPO", "Pareto k", "")
    return [Table(header[:columns], tuple(row[:columns] for row in rows), caption, terse=True)]


def _chart(found: Pointwise) -> list[Block]:
    k = found.pareto_k
    if np.isfinite(k).sum() < 2:
        return []
    worst = [int(row) for row in np.argsort(-np.nan_to_num(k))[:5] if k[row] > found.k_limit]
    points = Points(np.arange(len(k)), k, tuple((row, found.name(row)) for row in worst))
    panel = Panel((points, Rule(found.k_limit, horizontal=True)), "", "observation, in order", "Pareto k")
    return [
        Chart("pareto-k", (panel,), "Each row's influence on the posterior. Above the line, importance sampling fails.")
    ]
