"""Draws, and our own tail formulas, against distribution functions built from SciPy's."""

import numpy as np
import pytest
from model.building import at, model_of
from scipy import special, stats

from specrunner.backends.preparation.prepare import prepare
from specrunner.graph.nodes import number
from specrunner.language.families.table import FAMILIES
from specrunner.model.distributions.drawing import draw, draw_on_free_scale

COUNT = 20_000
# By the Dvoretzky-Kiefer-Wolfowitz inequality, a true CDF is further from the draws' less than once in 50,000 times.
TOLERANCE = 0.017
CDFS = {
    "Normal(1, precision=4)": stats.norm(1, 0.5).cdf,
    "LogNormal(meanlog=1, sdlog=0.5)": stats.lognorm(0.5, scale=np.e).cdf,
    "ScaledInverseChiSquared(6, s=2)": stats.invgamma(3, scale=12).cdf,
    "LogitNormal(meanlogit=1, sdlogit=2)": lambda x: stats.norm.cdf(np.log(x / (1 - x)), 1, 2),
    "SkewNormal(location=1, scale=2, shape=1)": lambda x: stats.norm.cdf(x, 1, 2) ** 2,
    "Gumbel(location=1, scale=2)": stats.gumbel_r(1, 2).cdf,
    "Rayleigh(scale=2)": stats.rayleigh(0, 2).cdf,
    "VonMises(location=3, concentration=2)": lambda x: stats.vonmises.cdf(x - 3, 2) - stats.vonmises.cdf(-np.pi - 3, 2),
    "F(3, 7)": stats.f(3, 7).cdf,
    "Hypergeometric(population=20, successes=7, draws=5)": stats.hypergeom(20, 7, 5).cdf,
    "HalfNormal(scale=2)": stats.halfnorm(0, 2).cdf,
    "HalfCauchy(scale=2)": stats.halfcauchy(0, 2).cdf,
    "Cauchy(location=1, scale=2)": stats.cauchy(1, 2).cdf,
    "Laplace(location=1, scale=2)": stats.laplace(1, 2).cdf,
    "Logistic(location=1, scale=2)": stats.logistic(1, 2).cdf,
    "StudentT(df=3, location=1, scale=2)": stats.t(3, 1, 2).cdf,
    "Exponential(mean=4)": stats.expon(0, 4).cdf,
    "Gamma(mean=6, variance=12)": stats.gamma(3, scale=2).cdf,
    "InverseGamma(shape=3, scale=2)": stats.invgamma(3, scale=2).cdf,
    "Weibull(2, rate=4)": stats.weibull_min(2, scale=0.5).cdf,
    "Beta(2, 5)": stats.beta(2, 5).cdf,
    "Uniform(2, 5)": stats.uniform(2, 3).cdf,
    "Pareto(shape=3, minimum=2)": stats.pareto(3, scale=2).cdf,
    "ChiSquared(3)": stats.chi2(3).cdf,
    "DiscreteUniform(2, 5)": stats.randint(2, 6).cdf,
    "Bernoulli(logit=log(3))": stats.bernoulli(0.75).cdf,
    "Binomial(7, 0.3)": stats.binom(7, 0.3).cdf,
    "BetaBinomial(7, 2, 3)": stats.betabinom(7, 2, 3).cdf,
    "Poisson(2.5)": stats.poisson(2.5).cdf,
    'Geometric(0.3, counts="trials")': stats.geom(0.3).cdf,
    'Geometric(0.3, counts="failures")': stats.geom(0.3, -1).cdf,
    "NegativeBinomial(mean=6, dispersion=1.5)": stats.nbinom(1.5, 0.2).cdf,
    "Categorical([0.2, 0, 0.8])": lambda x: np.where(x < 2, 0.2, 1),
    "Choice([5, 1], weights=[1, 3])": lambda x: np.where(x < 5, 0.75, 1),
    "OrderedLogistic(location=1, cutpoints=[1, 2])": lambda x: np.where(x < 2, stats.logistic.cdf(x), 1),
    "Truncated(Normal(0, sd=1), lower=9)": stats.truncnorm(9, np.inf).cdf,
    "Truncated(Normal(0, sd=1), lower=-1, upper=2)": stats.truncnorm(-1, 2).cdf,
    "Truncated(Poisson(1), lower=3)": lambda x: 1 - stats.poisson.sf(x, 1) / stats.poisson.sf(2, 1),
    'Truncated(Geometric(0.3, counts="failures"), lower=2)': stats.geom(0.3, 1).cdf,
    "Mixture([0.3, 0.7], [Point(0), Exponential(rate=1)])": lambda x: 0.3 + 0.7 * stats.expon.cdf(x),
    "Density(x * (1 - x)^3, lower=0, upper=1)": stats.beta(2, 4).cdf,
    "Mass(0.7^x, lower=1)": stats.geom(0.3).cdf,
}
# A statistic of each multivariate distribution, and its CDF.
STATISTICS = {
    "x: Dirichlet([1, 2, 3])": (lambda x: x[:, 1], stats.beta(2, 4).cdf),
    "x: Multinomial(7, [0.2, 0.3, 0.5])": (lambda x: x[:, 1], stats.binom(7, 0.3).cdf),
    "x: MvNormal([1, 2], covariance=[[2, 1], [1, 3]])": (lambda x: x @ [1, -2], stats.norm(-3, 10**0.5).cdf),
    "x: DirichletMultinomial(7, [1, 2, 3])": (lambda x: x[:, 1], stats.betabinom(7, 2, 4).cdf),
    "x: MvStudentT(df=3, location=[1, 2], scale=[[2, 1], [1, 3]])": (
        lambda x: x @ [1, -2],
        stats.t(3, -3, 10**0.5).cdf,
    ),
    "x: Wishart(df=2.5, scale=[[2, 1], [1, 3]])": (lambda x: x @ [1, -2] @ [1, -2], stats.chi2(2.5, 0, 10).cdf),
    "x: InverseWishart(df=4, scale=[[2, 1], [1, 3]])": (lambda x: x @ [1, -2] @ [1, -2], stats.invgamma(1.5, 0, 5).cdf),
    "x[3, 3]: LKJ(2)": (lambda x: x[:, 2, 1], stats.beta(2.5, 2.5, -1, 2).cdf),
    "x[3]: Ordered(Uniform(0, 1))": (lambda x: x[:, 0], stats.beta(1, 3).cdf),
    "x[2]: Mixture([0.3, 0.7], [Normal([0, 9], sd=1), Point(20)])": (
        lambda x: x[:, 1],
        lambda x: 0.3 * stats.norm.cdf(x, 9) + 0.7 * (x >= 20),
    ),
}


def drawn(statement):
    [prior] = prepare(model_of(f"priors:\n  {statement}")).priors
    return prior.distribution, draw(prior.distribution, prior.unknown.axes, {}, COUNT, np.random.default_rng(1))


def assert_follows(draws, cdf):
    points, counts = np.unique(draws, return_counts=True)
    assert np.abs(np.cumsum(counts) / COUNT - cdf(points)).max() < TOLERANCE


def test_no_family_is_left_out():
    assert set(FAMILIES) <= {case.rpartition(": ")[2].partition("(")[0] for case in (*CDFS, *STATISTICS)}


@pytest.mark.parametrize("written", CDFS)
def test_one_variable(written):
    law, draws = drawn(f"x: {written}")
    assert_follows(draws, CDFS[written])
    for x in draws[:3]:
        if (below := law.tail(number(x), above=False)) is not None:
            expected = CDFS[written](x)
            np.testing.assert_allclose([at(below), at(law.tail(number(x), True))], [expected, 1 - expected], atol=1e-8)


@pytest.mark.parametrize("statement", STATISTICS)
def test_several_variables(statement):
    statistic, cdf = STATISTICS[statement]
    assert_follows(statistic(drawn(statement)[1]), cdf)


@pytest.mark.parametrize(
    ("base", "bounds", "log_tail"),
    [
        ("Exponential(rate=r)", "lower=3", lambda x, r: -r * (x - 3)),
        ("Weibull(2, rate=r)", "lower=3", lambda x, r: -r * (x**2 - 9)),
        ("Normal(r, sd=1)", "upper=3", lambda x, r: stats.norm.logcdf(x - r) - stats.norm.logcdf(3 - r)),
    ],
)
def test_truncations_near_and_far_out_in_one_batch(base, bounds, log_tail):
    parent, prior = model_of(f"priors:\n  r: HalfNormal(scale=1)\n  x: Truncated({base}, {bounds})").priors
    r = np.resize([0.1, 5, 2000], COUNT)
    draws = draw(prior.distribution, (), {parent.unknown: r}, COUNT, np.random.default_rng(0))
    assert_follows(np.exp(log_tail(draws, r)), stats.uniform.cdf)


def test_a_truncation_is_drawn_in_logs_only_where_its_shape_is_small():
    parent, prior = model_of("priors:\n  k: HalfNormal(scale=1)\n  x: Truncated(Gamma(k, rate=1), upper=2)").priors
    k = np.resize([0.001] + [3] * 9, COUNT)
    logs = draw_on_free_scale(prior.distribution, "exp", (), {parent.unknown: k}, COUNT, np.random.default_rng(0))
    below = np.where(logs < -50, np.exp(k * logs) / special.gamma(k + 1), special.gammainc(k, np.exp(logs)))
    assert_follows(below / special.gammainc(k, 2), stats.uniform.cdf)


def test_more_trials_than_an_integer_holds():
    parent, prior = model_of("priors:\n  n: Poisson(3)\n  x: Binomial(n, 2e-30)").priors
    draws = draw(prior.distribution, (), {parent.unknown: np.full(COUNT, 1e30)}, COUNT, np.random.default_rng(0))
    assert_follows(draws, stats.poisson(2).cdf)
