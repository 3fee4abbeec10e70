"""What a moment gains from values beyond the range of its draws."""

import numpy as np

from specrunner import budgets
from specrunner.geometry.tails.moments import MomentTest
from specrunner.graph.nodes import ONE, Node
from specrunner.posterior.interface import Posterior


@np.errstate(all="ignore")
def carried_beyond_draws(posterior: Posterior, test: MomentTest, factors: list[Node], given: Node) -> np.ndarray:
    """For the mean of one factor or the covariance of two; infinite if that dwarfs its Monte Carlo error.

    The model's own density gives it, along lines that tend to understate it.
    """
    lines = test.along_lines([*factors, given], posterior.draws) if not factors[0].axes else []
    if not lines:
        return np.zeros(factors[0].shape)
    *drawn, condition = posterior.draws([*factors, given])
    drawn = [x[condition != 0] for x in drawn]
    product = np.prod([x - x.mean() for x in drawn], axis=0)
    carried = 0.0
    for (*values, holds), weights in lines:
        outside = np.any([(x < own.min()) | (x > own.max()) for x, own in zip(values, drawn, strict=True)], axis=0)
        sizes = np.abs(np.prod([x - own.mean() for x, own in zip(values, drawn, strict=True)], axis=0))
        counted = outside & (holds != 0) & (weights > 0) & np.isfinite(sizes)
        carried = max(carried, weights[counted] @ sizes[counted] / (1 if given is ONE else condition.mean()))
    error = product.std() / np.sqrt(len(product))
    return np.array(np.inf if carried > budgets.UNREACHED_ERRORS * error else carried)
