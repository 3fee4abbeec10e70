"""What to say in place of a mean that does not exist."""

from dataclasses import replace

import numpy as np

from specrunner.errors import NoAnswer
from specrunner.graph import elementwise as op
from specrunner.graph.nodes import Node
from specrunner.posterior.from_draws.moments import NO_MOMENT
from specrunner.posterior.interface import Posterior
from specrunner.posterior.measured import Marginal, Measured

_OUTSIDE = 1e-4


def mean_or_alternatives(posterior: Posterior, f: Node, given: Node) -> Measured:
    """The mean of f. If f is a scalar that has none, the reason gives its median and the mean of its central 99.99%."""
    mean = posterior.mean(f, given)
    if f.axes or mean.reason != NO_MOMENT:
        return mean
    try:
        marginal = posterior.marginal(f, given)
        median, ends = marginal.quantile(0.5), _central_range(posterior, f, given, marginal)
        if not np.isfinite([median.value, *ends]).all():
            return mean
        inside = op.every(given, op.compare("<=", ends[0], f), op.compare("<=", f, ends[1]))
        central = posterior.mean(op.apply("minimum", op.apply("maximum", f, ends[0]), ends[1]), inside)
    except NoAnswer:
        return mean
    reason = (
        f"The mean does not exist: its integral diverges. The median is {_text(median)}, and the mean of the central "
        f"{1 - _OUTSIDE:.2%}, which is about what a sampler would print, is {_text(central)}."
    )
    return mean if central.reason else replace(mean, reason=reason)


def _central_range(posterior: Posterior, f: Node, given: Node, marginal: Marginal) -> list[float]:
    """The ends of the central part; or of the draws, if these are too few to reach beyond it."""
    try:
        return [float(marginal.quantile(q).value) for q in (_OUTSIDE / 2, 1 - _OUTSIDE / 2)]
    except NoAnswer:
        values, condition = posterior.draws([f, given])
        return np.quantile(values[condition != 0], [0, 1]).tolist()


def _text(number: Measured) -> str:
    """Four digits, and the error if it reaches them."""
    value, error = float(number.value), float(number.error)
    return f"{value:.4g} ± {error:.2g}" if error > 1e-4 * abs(value) else f"{value:.4g}"
