"""The expected value of a truncated or custom response, against SciPy."""

import numpy as np
import pytest
from scipy import stats
from support import analysis_of

from specrunner.graph.evaluation import evaluate
from specrunner.outputs.responses.mean_response import mean_response


def cut(law, lower=None, upper=None):
    return law.expect(lb=lower, ub=upper, conditional=True)


# Each law with its mean where t = 2.
MEANS = {
    "Truncated(Normal(t, sd=3), lower=1)": cut(stats.norm(2, 3), 1),
    "Truncated(Normal(t, sd=3), lower=-4, upper=5)": cut(stats.norm(2, 3), -4, 5),
    "Truncated(Exponential(rate=1 / t), upper=4)": cut(stats.expon(scale=2), None, 4),
    "Truncated(Gamma(3, rate=t), lower=1)": cut(stats.gamma(3, scale=0.5), 1),
    "Truncated(LogNormal(meanlog=t, sdlog=1), upper=6)": cut(stats.lognorm(1, scale=np.exp(2)), None, 6),
    "Truncated(Poisson(t), lower=1)": 2 / (1 - np.exp(-2)),
    "Truncated(Binomial(9, 1 / (1 + t)), lower=1, upper=4)": cut(stats.binom(9, 1 / 3), 1, 4),
    "Truncated(NegativeBinomial(mean=t, dispersion=2), lower=1)": 2 / (1 - 0.25),
    "Truncated(Weibull(2, scale=t), lower=1)": cut(stats.weibull_min(2, scale=2), 1),
    "Truncated(StudentT(df=4, location=t, scale=1), upper=5)": cut(stats.t(4, 2), None, 5),
    "LogDensity(-(y - t) - exp(-(y - t)))": 2 + np.euler_gamma,
    "Density(y^t, lower=0, upper=4)": 3,
    "Mass(t^y, lower=1, upper=3)": 34 / 14,
    "Density(1 / (1 + (y - t)^2), lower=0)": np.nan,
}


@pytest.mark.parametrize("law", MEANS)
def test_mean(law):
    model = analysis_of(f"data: {{y: [1, 2, 3]}}\npriors:\n  t: Uniform(1, 3)\nlikelihood:\n  y: {law}").model
    (line,) = model.observations
    found = evaluate(mean_response(line.distribution, line), {model.values["t"]: np.array([2.0])}, 1)
    assert found == pytest.approx(MEANS[law], rel=1e-6, nan_ok=True)
