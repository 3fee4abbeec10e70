"""The `sensitivity` output: how far the posterior moves when the prior or the likelihood is raised to a power.

The method is that of Kallioinen, Paananen, Bürkner and Vehtari, and the distance is ArviZ's.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from specrunner.errors import NoAnswer, listed
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import grand_total, without
from specrunner.graph.labels import levels_of
from specrunner.graph.nodes import Node
from specrunner.model.records import Model
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.checking.pointwise import lines_with_data
from specrunner.outputs.document.blocks import Block, Fixed, Heading, Note, Paragraph, Symbol, Table
from specrunner.outputs.plots.subjects import parameters, scalars
from specrunner.spec.outputs import Output

_POWER = 1.01
_THRESHOLD = 0.05
_MOST_ELEMENTS = 300
_ROWS_SHOWN = 30
_MOST_DRAWS, _FEWEST_DRAWS, _EVALUATIONS = 20_000, 2000, 40_000_000
_CONFLICT, _DOMINANT = "prior and data may conflict", "the prior dominates"
_EXPLANATIONS = {
    _CONFLICT: "For {}, both the prior and the data move the posterior: they may be pulling against each other. "
    "That is no fault if the prior is meant to be informative.",
    _DOMINANT: "For {}, the prior moves the posterior and the data hardly do: the answer rests on the prior.",
}


def blocks(analyses: Sequence[Analysis], output: Output) -> list[Block]:
    shown: list[Block] = [Heading("Sensitivity to the prior")]
    for analysis in analyses:
        shown += [Heading(analysis.name, 3)] * (len(analyses) > 1)
        try:
            shown += _report(analysis, sensitivities(analysis))
        except NoAnswer as reason:
            shown.append(Note(str(reason)))
    return shown


def stored(analysis: Analysis, output: Output) -> list[dict[str, Any]]:
    try:
        found = sensitivities(analysis)
    except NoAnswer as reason:
        return [{"reason": str(reason)}]
    return [{"name": name, "prior": a, "likelihood": b, "reading": _reading(a, b)} for name, (a, b) in found.items()]


def sensitivities(analysis: Analysis) -> dict[str, tuple[float, float]]:
    """For each element, its sensitivity to the prior and to the likelihood."""
    return analysis.once("sensitivity", lambda: _computed(analysis))


def _log_prior(model: Model) -> Node:
    """Only the top of a hierarchy: what lies below it is the model's structure, and is learnt from the data."""
    top = [prior for prior in model.priors if not prior.imputed and not prior.distribution.parents()]
    terms = [
        op.spread(prior.distribution.log_density(prior.unknown), without(prior.unknown.axes, prior.distribution.event))
        for prior in top
    ]
    return grand_total([*terms, *(joint.log_formula for joint in model.joint_priors)])


def _computed(analysis: Analysis) -> dict[str, tuple[float, float]]:
    from arviz_stats.base import array_stats

    if not (lines := lines_with_data(analysis)):
        raise NoAnswer("There are no data, so the posterior is the prior.")
    named = {name: node for name, node in parameters(analysis.model).items() if not levels_of(node)}
    chosen = scalars(dict(sorted(named.items(), key=lambda item: item[1].size > _ROWS_SHOWN)), _MOST_ELEMENTS)
    if not chosen:
        raise NoAnswer("There is no numerical unknown whose posterior could move.")
    terms, posterior = [line.log_likelihood() for line in lines], analysis.posterior
    count = min(posterior.draw_count, _MOST_DRAWS, max(_FEWEST_DRAWS, _EVALUATIONS // sum(x.size for x in terms)))
    *draws, log_prior, log_likelihood = posterior.draws(
        [*chosen.values(), _log_prior(analysis.model), grand_total(terms)], count
    )
    if not np.isfinite(log_prior + log_likelihood).all():
        raise NoAnswer("The prior or the likelihood is not finite at every draw, so it cannot be raised to a power.")

    def sensitivity(values: np.ndarray, log_part: np.ndarray) -> float:
        if not np.isfinite(values).all():
            return np.nan
        if not np.ptp(values) or not np.ptp(log_part):
            return 0.0
        weaker, stronger = (np.exp((power - 1) * (log_part - log_part.mean()))[None] for power in (1 / _POWER, _POWER))
        return float(array_stats.power_scale_sense(values[None], weaker, stronger, 1 / _POWER, _POWER))

    pairs = [(sensitivity(values, log_prior), sensitivity(values, log_likelihood)) for values in draws]
    return dict(zip(chosen, pairs, strict=True))


def _reading(prior: float, likelihood: float) -> str:
    if np.isnan(prior):
        return "undefined in some draws"
    return "the prior hardly matters" if prior < _THRESHOLD else _CONFLICT if likelihood >= _THRESHOLD else _DOMINANT


def _report(analysis: Analysis, found: dict[str, tuple[float, float]]) -> list[Block]:
    names = list(found) if len(found) <= _ROWS_SHOWN else sorted(found, key=lambda x: -found[x][0])[:_ROWS_SHOWN]
    rows = tuple(
        (Symbol(name), Fixed(found[name][0], 3), Fixed(found[name][1], 3), _reading(*found[name])) for name in names
    )
    caption = (
        "How far each posterior moves when the prior, or the likelihood, is raised to a power near 1 "
        f"(cumulative Jensen-Shannon distance, per doubling of the power). From {_THRESHOLD} up counts as sensitive."
    )
    if any(prior.distribution.parents() and not prior.imputed for prior in analysis.model.priors):
        caption += " Only the priors at the top of the hierarchy are scaled."
    if len(found) > len(names):
        caption += f" These are the most sensitive of the {len(found)} examined."
    concerned = {key: [name for name, pair in found.items() if _reading(*pair) == key] for key in _EXPLANATIONS}
    sentences = [_EXPLANATIONS[key].format(listed(own, most=8)) for key, own in concerned.items() if own]
    calm = "A slightly stronger or weaker prior would leave these posteriors much as they are."
    return [Table(("", "prior", "likelihood", "reading"), rows, caption), Paragraph(" ".join(sentences) or calm)]
