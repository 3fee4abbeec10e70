"""Families that NumPy draws by a transformation, against SciPy's distribution functions."""

import numpy as np
import pytest
from scipy import stats
from support import analysis_of

from specrunner.model.distributions.drawing import draw, drawer

LAWS = {
    "LogNormal(meanlog=1, sdlog=0.5)": stats.lognorm(0.5, scale=np.e),
    "HalfNormal(scale=2)": stats.halfnorm(scale=2),
    "HalfCauchy(scale=2)": stats.halfcauchy(scale=2),
    "Cauchy(location=1, scale=2)": stats.cauchy(1, 2),
    "Laplace(location=1, scale=2)": stats.laplace(1, 2),
    "Logistic(location=1, scale=2)": stats.logistic(1, 2),
    "StudentT(df=3, location=1, scale=2)": stats.t(3, 1, 2),
    "InverseGamma(shape=3, scale=2)": stats.invgamma(3, scale=2),
    "Weibull(shape=3, scale=2)": stats.weibull_min(3, scale=2),
    "Pareto(shape=3, minimum=2)": stats.pareto(3, scale=2),
    "ChiSquared(3)": stats.chi2(3),
    "BetaBinomial(9, 2, 3)": stats.betabinom(9, 2, 3),
    "NegativeBinomial(successes=2.5, p=0.3)": stats.nbinom(2.5, 0.3),
    "DiscreteUniform(2, 6)": stats.randint(2, 7),
    "Truncated(Normal(0, sd=1), lower=0)": stats.halfnorm(),
    "Truncated(Normal(0, sd=1), lower=2)": stats.truncnorm(2, np.inf),
}


@pytest.mark.parametrize("written", LAWS)
def test_draws_follow_the_distribution(written):
    (prior,) = analysis_of(f"priors:\n  x: {written}").model.priors
    law, rng, points = prior.distribution, np.random.default_rng(1), LAWS[written].ppf([0.02, 0.2, 0.5, 0.8, 0.98])
    for drawn in (draw(law, (), {}, 10_000, rng), drawer(law, ())({}, 10_000, rng)):
        assert (drawn[:, None] <= points).mean(axis=0) == pytest.approx(LAWS[written].cdf(points), abs=0.02)


def test_counts_under_a_vague_prior_can_be_drawn():
    analysis = analysis_of(
        "priors:\n  m: Normal(0, sd=1000)\n  r: Gamma(shape=0.001, rate=0.001)\n"
        "  y: NegativeBinomial(mean=exp(m), dispersion=r)"
    )
    (drawn,) = analysis.prior.draws([analysis.model.values["y"]], 2000)
    assert not (drawn < 0).any() and (drawn == 0).mean() > 0.2
