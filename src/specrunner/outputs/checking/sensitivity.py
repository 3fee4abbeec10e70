"""The `sensitivity` output: how far the posterior moves when the prior or the likelihood is raised to a power.

The method is that of Kallioinen, Paananen, Bürkner and Vehtari. A test holds it to ArviZ, which is slow to import.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from specrunner import budgets
from specrunner.errors import NoAnswer, listed
from specrunner.graph.arrays import grand_total
from specrunner.graph.labels import levels_of
from specrunner.model.log_joint import likelihood_factors, prior_factors
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.description.sections import by_scenario
from specrunner.outputs.document.blocks import Block, Fixed, Heading, Paragraph, ResultName, Table
from specrunner.outputs.subjects import parameters, scalar_elements
from specrunner.spec.outputs import Output

_THRESHOLD = 0.05
_ROWS_SHOWN = 30
_CONFLICT, _DOMINANT = "prior and data may conflict", "the prior dominates"
_EXPLANATIONS = {
    _CONFLICT: "For {}, both the prior and the data move the posterior: they may be pulling against each other. "
    "That is no fault if the prior is meant to be informative.",
    _DOMINANT: "For {}, the prior moves the posterior and the data hardly do: the answer rests on the prior.",
}


def blocks(analyses: Sequence[Analysis], output: Output) -> list[Block]:
    return [Heading("Sensitivity to the prior"), *by_scenario(analyses, _report)]


def stored(analysis: Analysis, output: Output) -> list[dict[str, Any]]:
    try:
        by_name = sensitivities(analysis)
    except NoAnswer as reason:
        return [{"reason": str(reason)}]
    return [{"name": name, "prior": a, "likelihood": b, "reading": _reading(a, b)} for name, (a, b) in by_name.items()]


def sensitivities(analysis: Analysis) -> dict[str, tuple[float, float]]:
    """For each element, its sensitivity to the prior and to the likelihood."""
    return analysis.once("sensitivity", lambda: _computed(analysis))


def _computed(analysis: Analysis) -> dict[str, tuple[float, float]]:
    model, posterior = analysis.model, analysis.posterior
    terms = likelihood_factors(model).terms
    if not terms:
        raise NoAnswer("There are no data, so the posterior is the prior.")
    named = {name: node for name, node in parameters(model).items() if not levels_of(node)}
    short_first = dict(sorted(named.items(), key=lambda item: item[1].size > _ROWS_SHOWN))
    chosen = scalar_elements(short_first, budgets.SENSITIVITY_ELEMENTS)
    if not chosen:
        raise NoAnswer("There is no numerical unknown whose posterior could move.")
    # What lies below the top of a hierarchy is the model's structure, and is learnt from the data.
    top = [prior for prior in model.priors if not prior.imputed and not prior.distribution.parents()]
    affordable = budgets.SENSITIVITY_EVALUATIONS // sum(term.size for term in terms)
    count = min(posterior.draw_count, budgets.SENSITIVITY_MOST_DRAWS, max(budgets.SENSITIVITY_FEWEST_DRAWS, affordable))
    log_parts = [grand_total(prior_factors(model, top).terms), grand_total(terms)]
    *draws, log_prior, log_likelihood = posterior.draws([*chosen.values(), *log_parts], count)
    if not np.isfinite(log_prior + log_likelihood).all():
        raise NoAnswer("The prior or the likelihood is not finite at every draw, so it cannot be raised to a power.")
    pairs = (power_scaling_sensitivities(values, np.array([log_prior, log_likelihood])).tolist() for values in draws)
    return {name: (prior, likelihood) for name, (prior, likelihood) in zip(chosen, pairs, strict=True)}


def power_scaling_sensitivities(values: np.ndarray, log_parts: np.ndarray) -> np.ndarray:
    """For each row of log densities at the draws: how far the `values` move, for each doubling of its power."""
    if not np.isfinite(values).all():
        return np.full(len(log_parts), np.nan)
    if not np.ptp(values):
        return np.zeros(len(log_parts))
    order, power = np.argsort(values), budgets.SENSITIVITY_POWER
    centred = log_parts[:, order] - log_parts.mean(axis=1, keepdims=True)
    weights = np.exp(np.multiply.outer([1 / power - 1, power - 1], centred))
    widths, plain = np.diff(values[order]), np.arange(1, len(values)) / len(values)

    def distance(step: int) -> np.ndarray:
        """The cumulative Jensen-Shannon distance, of the distribution functions or, backwards, the survival curves."""
        sums = np.cumsum(weights[..., ::step], axis=-1)
        scaled = sums[..., :-1] / sums[..., -1:]
        middle = (plain + scaled) / 2
        divergence = (plain * np.log2(plain / middle) + scaled * np.log2(scaled / middle)) @ widths[::step]
        return np.sqrt(np.maximum(divergence, 0) / (2 * middle @ widths[::step]))

    return np.where(np.ptp(log_parts, axis=1), np.maximum(distance(1), distance(-1)).mean(axis=0) / np.log2(power), 0)


def _reading(prior: float, likelihood: float) -> str:
    if np.isnan(prior):
        return "undefined in some draws"
    if prior < _THRESHOLD:
        return "the prior hardly matters"
    return _CONFLICT if likelihood >= _THRESHOLD else _DOMINANT


def _report(analysis: Analysis) -> list[Block]:
    """One scenario's table, and sentences on the unknowns that are sensitive."""
    by_name = sensitivities(analysis)
    names = (
        list(by_name) if len(by_name) <= _ROWS_SHOWN else sorted(by_name, key=lambda x: -by_name[x][0])[:_ROWS_SHOWN]
    )
    rows = tuple(
        (ResultName(name), Fixed(by_name[name][0], 3), Fixed(by_name[name][1], 3), _reading(*by_name[name]))
        for name in names
    )
    caption = (
        "How far each posterior moves when the prior, or the likelihood, is raised to a power near 1 "
        f"(cumulative Jensen-Shannon distance, per doubling of the power). From {_THRESHOLD} up counts as sensitive."
    )
    if any(prior.distribution.parents() and not prior.imputed for prior in analysis.model.priors):
        caption += " Only the priors at the top of the hierarchy are scaled."
    if len(by_name) > len(names):
        caption += f" These are the most sensitive of the {len(by_name)} examined."
    concerned = {key: [name for name, pair in by_name.items() if _reading(*pair) == key] for key in _EXPLANATIONS}
    sentences = [_EXPLANATIONS[key].format(listed(own, most=8)) for key, own in concerned.items() if own]
    calm = "A slightly stronger or weaker prior would leave these posteriors much as they are."
    return [Table(("", "prior", "likelihood", "reading"), rows, caption), Paragraph(" ".join(sentences) or calm)]
