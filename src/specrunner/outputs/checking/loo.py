"""The `loo` output: leave-one-out cross-validation, WAIC, deviance and DIC, and the rows that stand out."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from specrunner.errors import NoAnswer, listed
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.checking.criteria import criteria, elpd_of
from specrunner.outputs.checking.pointwise import Pointwise, pointwise
from specrunner.outputs.description.sections import by_scenario
from specrunner.outputs.document.blocks import Block, Fixed, Heading, Note, Paragraph, Prose, ResultName, Table
from specrunner.outputs.document.charts import Chart, Panel, Points, ReferenceLine
from specrunner.outputs.responses.observed import has_lag
from specrunner.outputs.results import stored_answer
from specrunner.posterior.estimate import Estimate
from specrunner.spec.outputs import Output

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


def blocks(analyses: Sequence[Analysis], output: Output) -> list[Block]:
    return [Heading("Predictive accuracy"), *by_scenario(analyses, _scenario_blocks)]


def _scenario_blocks(analysis: Analysis) -> list[Block]:
    loo = pointwise(analysis)
    rows = tuple((name, value, se_cell(se), _MEANINGS[name]) for name, (value, se) in criteria(analysis).items())
    drawn = [name for name, (value, _) in criteria(analysis).items() if value.drawn]
    which = "" if len(drawn) == len(rows) else f"{listed(drawn)}: "
    source = f"{which}{'from' if which else 'From'} {len(loo.log_likelihood):,} posterior draws. " if drawn else ""
    caption = f"{source}SE is the uncertainty from having only these rows."
    table = Table(("", "estimate", "SE", "meaning"), rows, caption, terse=True)
    cautions = [*(() if loo.left_out.unreliable.any() else waic_caution(analysis)), *dic_caution(analysis)]
    return [table, *_by_line(loo), *_reliability(loo), *map(Note, cautions), _row_table(loo), *_pareto_chart(loo)]


def stored(analysis: Analysis, output: Output) -> list[dict[str, Any]]:
    try:
        loo = pointwise(analysis)
    except NoAnswer as reason:
        return [{"reason": str(reason)}]
    figures = {name: stored_answer(value) | {"se": se} for name, (value, se) in criteria(analysis).items()}
    rows = {
        loo.name(row): {
            "log_cpo": None if loo.left_out.unreliable[row] else loo.left_out.elpd.values[row],
            "error": None if loo.left_out.unreliable[row] else loo.left_out.elpd.errors[row],
            "pareto_k": loo.left_out.pareto_k[row],
            "refitted": loo.left_out.refitted[row],
        }
        for row in np.sort(_notable(loo)[:_ROWS_STORED])
    }
    return [figures | {"reliable": not loo.left_out.unreliable.any(), "rows": rows}]


def se_cell(se: float) -> Prose:
    """A standard error with two significant digits; blank if there is none."""
    return Fixed(se, min(6, max(0, 1 - math.floor(math.log10(se or 1))))) if math.isfinite(se) else None


def waic_caution(analysis: Analysis) -> list[str]:
    """A sentence on the rows that make WAIC doubtful, if there are any."""
    loo = pointwise(analysis)
    rows = _named(loo, loo.variance.values > _WAIC_VARIANCE_LIMIT)
    return [f"Prefer LOO to WAIC: the log likelihood of {rows} has a variance above 0.4."] if rows else []


def dic_caution(analysis: Analysis) -> list[str]:
    """Sentences on why p_dic is negative, if it is."""
    explanation = (
        "p_dic is negative, so do not use DIC here. The posterior means fit the data worse than a typical draw does, "
        "as happens when the posterior is skewed or has several peaks, and it changes with how the unknowns are "
        "declared. LOO and WAIC do not depend on that."
    )
    penalty = criteria(analysis)["p_dic"][0]
    return [explanation] if penalty.value is not None and penalty.value < -penalty.error else []


def _by_line(loo: Pointwise) -> list[Block]:
    """A table of each likelihood line's elpd_loo, if there are several."""
    rows = []
    for line, part in zip(loo.lines, loo.by_line, strict=True):
        elpd, se = elpd_of(part)
        rows.append((ResultName(line.name), len(part.pareto_k), elpd, se_cell(se)))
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
    if names := listed(dict.fromkeys(part.integrated for part in loo.by_line if part.integrated)):
        text = f"Each row has its own {names}, which LOO integrates out; WAIC and the deviance are given its value."
        shown.append(Paragraph(text))
    if rows := _named(loo, loo.left_out.regrouped):
        shown.append(Paragraph(f"For {rows}, which sway the effects of their groups, LOO integrates those out."))
    if loo.exact:
        shown.append(Paragraph("The model was integrated again without each row, so LOO needs no importance sampling."))
    elif loo.left_out.refitted.any():
        rows = _named(loo, loo.left_out.refitted)
        shown.append(Paragraph(f"Importance sampling fails for {rows}, so the model was fitted again without each."))
    if loo.exact and loo.left_out.unreliable.any():
        text = f"LOO is withheld, because there is no usable posterior without {_named(loo, loo.left_out.unreliable)}."
        shown.append(Note(text, warning=True))
    elif loo.left_out.unreliable.any():
        text = (
            f"LOO is withheld. Leaving out {_named(loo, loo.left_out.unreliable)} changes the posterior too much for "
            "importance sampling, and the model could not be fitted again without each of them. This is usual where "
            "a row has several unknowns nearly to itself; otherwise look for outliers, or allow heavier tails. "
            "WAIC and DIC are no safer here."
        )
        shown.append(Note(text, warning=True))
    elif not loo.left_out.refitted.any():
        shown.append(Paragraph(f"No Pareto k is above {loo.k_limit:.2g}, so the LOO estimates are reliable."))
    if any(map(has_lag, loo.lines)):
        shown.append(Note("A row that is left out still enters later rows through the lag, so this is not a forecast."))
    return shown


def _repaired(loo: Pointwise) -> np.ndarray:
    """Which rows were fitted again because importance sampling failed."""
    return loo.left_out.refitted & (not loo.exact)


def _notable(loo: Pointwise) -> np.ndarray:
    """The positions of all rows: the influential first, and then from the least expected."""
    return np.lexsort((loo.left_out.elpd.values, ~(loo.left_out.unreliable | _repaired(loo))))


def _row_table(loo: Pointwise) -> Table:
    """The CPO and Pareto k of every row, or of the most notable."""
    found, repaired, rows = loo.left_out, _repaired(loo), list[tuple[Prose, ...]]()
    every, drawn = len(repaired) <= _ALL_ROWS_UP_TO, found.elpd.total().drawn
    for row in range(len(repaired)) if every else _notable(loo)[:_ROWS_LISTED]:
        log_cpo, error, k = float(found.elpd.values[row]), float(found.elpd.errors[row]), float(found.pareto_k[row])
        cpo = math.exp(min(log_cpo, 700))
        cells = Estimate(cpo, cpo * error, drawn=drawn), Estimate(log_cpo, error, drawn=drawn)
        remark = "unreliable" if found.unreliable[row] else "influential; fitted again" if repaired[row] else ""
        shape = None if loo.exact or math.isnan(k) else Fixed(k, 2)
        rows.append((ResultName(loo.name(row)), *((None, None) if found.unreliable[row] else cells), shape, remark))
    caption = "CPO is the density of a row given all the others: a low one is a surprise."
    caption = caption if every else f"Any influential rows, then the least expected. {caption}"
    columns = 5 if any(row[-1] for row in rows) else 3 if loo.exact else 4
    header = ("row", "CPO", "log CPO", "Pareto k", "")
    return Table(header[:columns], tuple(row[:columns] for row in rows), caption, terse=True)


def _pareto_chart(loo: Pointwise) -> list[Block]:
    k = loo.left_out.pareto_k
    if loo.exact or np.isfinite(k).sum() < 2:
        return []
    worst = [int(row) for row in np.argsort(-np.nan_to_num(k))[:5] if k[row] > loo.k_limit]
    points = Points(np.arange(len(k)), k, tuple((row, loo.name(row)) for row in worst))
    panel = Panel((points, ReferenceLine(loo.k_limit, horizontal=True)), "", "observation, in order", "Pareto k")
    caption = "Each row's influence on the posterior. Above the line, importance sampling fails."
    return [Chart("pareto-k", (panel,), caption)]
