"""Matrix functions of any size compile to native code, with the right gradients."""

import numpy as np
import pytest
from support import analysis_of

from specrunner.backends.mcmc.samplers.gradient import Gradient
from specrunner.backends.mcmc.target.density import target_of

RNG = np.random.default_rng(0)


def process(size):
    x = np.linspace(0, 10, size)
    return f"""
    data: {{y: {np.sin(x).round(2).tolist()}, D: {(np.subtract.outer(x, x) ** 2).tolist()}}}
    priors:
      length: Gamma(4, rate=4)
      f[row]: MvNormal(0 * y, covariance=exp(-D / length) + 0.1 * (D == 0))
    likelihood:
      y: Laplace(location=f, scale=1)
    """


def correlations(size, form):
    return f"""
    data: {{Y: {RNG.normal(size=(15, size)).round(2).tolist()}}}
    priors:
      R[{size}, {size}]: LKJ(eta=2)
    likelihood:
      Y: MvNormal({[0] * size}, {form}=R)
    """


PIVOTING = """
data: {y: [1, 2, 3], A: [[0, 2, 1], [1, 0, 3], [4, 1, 0]], B: [[0, 1, 0], [0, 1, 2], [1, 0, 1]]}
priors:
  t: Normal(0, sd=1)
likelihood:
  y: Normal(inverse(A + t * B) @ [1, 2, 3], sd=1)
"""


@pytest.mark.parametrize(
    "text",
    [process(3), process(37), correlations(2, "covariance"), correlations(10, "precision"), PIVOTING],
    ids=range(5),
)
def test_the_native_gradient_agrees_with_numpy(text):
    target = target_of(analysis_of(text).model)
    gradient, point, direction = Gradient(target), *RNG.normal(0, 0.2, (2, target.size))
    (value, slopes), (below, at, above) = (
        gradient(point),
        target.log_density(point + np.outer([-1e-5, 0, 1e-5], direction)),
    )
    assert gradient.density.native
    assert value == pytest.approx(at, rel=1e-9)
    assert slopes @ direction == pytest.approx((above - below) / 2e-5, rel=1e-5)
