"""What to say in place of a mean that does not exist."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from specrunner.errors import NoAnswer
from specrunner.graph.arrays import element
from specrunner.graph.axes import element_names
from specrunner.graph.nodes import Node
from specrunner.posterior.from_draws.moments import NO_MOMENT
from specrunner.posterior.interface import Posterior
from specrunner.posterior.measured import Marginal, Measured

_OUTSIDE = 1e-4
_MOST_ELEMENTS = 3  # that one reason speaks of


def mean_or_alternatives(posterior: Posterior, f: Node, given: Node) -> Measured:
    """The mean of f. Where it has none, the reason gives the median and the mean of the central 99.99%."""
    mean = posterior.mean(f, given)
    if mean.reason != NO_MOMENT:
        return mean
    sentences, lacking = (
        ["The mean does not exist: its integral diverges or is undefined."],
        np.argwhere(np.isnan(mean.value)),
    )
    names = np.reshape(element_names("", f.axes), f.shape)
    for index in map(tuple, lacking[:_MOST_ELEMENTS].tolist()):
        scalar, of = (element(f, index), f" of element {names[index]}") if f.axes else (f, "")
        with suppress(NoAnswer):
            marginal = posterior.marginal(scalar, given)
            sentences.append(f"The median{of} is {_text(marginal.quantile(0.5))}.")
            central = _text(_central_mean(posterior, scalar, given, marginal))
            sentences.append(
                f"The mean of the central {1 - _OUTSIDE:.2%}, about what a sampler would print, is {central}."
            )
    return replace(mean, reason=" ".join(sentences))


def _central_mean(posterior: Posterior, f: Node, given: Node, marginal: Marginal) -> Measured:
    """The average of the quantiles, by Gauss-Legendre rules in their logit; or of the draws, if the quantiles are."""
    if marginal.quantile(0.5).drawn:
        values, condition = posterior.draws([f, given])
        kept = np.sort(values[condition != 0])
        kept = kept[int(len(kept) * _OUTSIDE / 2) : len(kept) - int(len(kept) * _OUTSIDE / 2)]
        return Measured(kept.mean(), kept.std() / np.sqrt(len(kept)), drawn=True)
    reach, means = np.log(2 / _OUTSIDE - 1), []
    for count in (28, 40):
        nodes, weights = np.polynomial.legendre.leggauss(count)
        levels = 1 / (1 + np.exp(-reach * nodes))
        quantiles = [float(marginal.quantile(level).value) for level in levels.tolist()]
        means.append(np.average(quantiles, weights=weights * levels * (1 - levels)))
    return Measured(means[1], abs(means[1] - means[0]))


def _text(number: Measured) -> str:
    """Four digits, and the error if it reaches them. Raises `NoAnswer` if there is no number."""
    value, error = float(number.value), float(number.error)
    if not np.isfinite(value):
        raise NoAnswer(number.reason or "It is infinite.")
    return f"{value:.4g} ± {error:.2g}" if error > 1e-4 * abs(value) else f"{value:.4g}"
