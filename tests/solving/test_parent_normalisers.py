"""Custom densities whose integral depends on a parent only far from ordinary values."""

import numpy as np
import pytest
from scipy import integrate, stats

import specrunner

Y = [0.3, 0.5, 1.2]


def mean_of_parent(formula):
    spec = {"data": {"y": Y}, "priors": {"t": "Normal(40, sd=5)"}, "likelihood": {"y": formula}, "outputs": []}
    return specrunner.run(spec).ask("E(t)")


@pytest.mark.parametrize(
    ("formula", "density", "upper"),
    [
        ("1 / (2 + y^1.5 + y), lower=0, upper=max(t, 30)", lambda y, t: 1 / (2 + y**1.5 + y), lambda t: max(t, 30)),
        (
            "1 / (1 + y^3 * (1 + max(t - 30, 0))), lower=0, upper=2",
            lambda y, t: 1 / (1 + y**3 * (1 + max(t - 30, 0))),
            lambda t: 2,
        ),
    ],
)
def test_the_integral_is_followed_past_a_threshold(formula, density, upper):
    def posterior(t):
        total = integrate.quad(density, 0, upper(t), args=(t,))[0]
        return stats.norm.pdf(t, 40, 5) * np.prod([density(y, t) / total for y in Y])

    mass, moment = (integrate.quad(lambda t, k=k: t**k * posterior(t), 0, 80, points=[30], epsabs=0)[0] for k in (0, 1))
    assert mean_of_parent(f"Density({formula})").value == pytest.approx(moment / mass, rel=1e-6)


def test_a_change_that_only_the_posterior_meets_is_refused():
    with pytest.raises(specrunner.SpecError, match="integral changes with t"):
        mean_of_parent("Density(1 / (1 + y^3 * (1 + exp(-(t - 40)^2))), lower=0, upper=2)")
