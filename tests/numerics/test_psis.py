import numpy as np
import pytest
from scipy import stats

from specrunner.numerics.psis import pareto_fit, smoothed_weights


def test_the_fit_recovers_a_generalised_pareto_from_its_quantiles():
    shapes = np.array([-0.3, 0.1, 0.5, 1.2])
    shape, scale = pareto_fit(stats.genpareto.ppf((np.arange(2000) + 0.5) / 2000, shapes[:, None], scale=3))
    assert shape == pytest.approx(shapes, abs=0.01)
    assert scale == pytest.approx(3, rel=0.01)


def test_weights_turn_a_narrow_exponential_into_a_wide_one():
    """Ratios of rate 0.6 to rate 1 have a Pareto tail of shape 0.4."""
    x = stats.expon.ppf((np.arange(20_000) + 0.5) / 20_000)
    (weights,), (shape,) = smoothed_weights(0.4 * x[None])
    assert weights.sum() == pytest.approx(1)
    assert shape == pytest.approx(0.4, abs=0.02)
    assert weights @ (x < 1) == pytest.approx(1 - np.exp(-0.6), abs=2e-3)


def test_tied_weights_have_no_tail():
    weights, shape = smoothed_weights(np.zeros((1, 500)))
    assert weights == pytest.approx(1 / 500)
    assert np.isnan(shape)
