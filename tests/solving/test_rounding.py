"""Numbers that floats would round to 0 or 1. Expected values are from mpmath, or from symmetry."""

import mpmath as mp
import numpy as np
import pytest
from support import analysis_of, ask, assert_answers, node

from specrunner.graph import elementwise as op
from specrunner.graph.evaluation import constant_value


@pytest.fixture(autouse=True)
def forty_digits():
    with mp.workdps(40):
        yield


def beta_cdf(a, b, x):
    return mp.betainc(a, b, 0, x, regularized=True)


def gamma_between(shape, low, high=mp.inf):
    return mp.gammainc(shape, low, high, regularized=True)


def assert_solved(spec, expected, rtol=1e-8):
    assert_answers(analysis_of(spec), {query: float(value) for query, value in expected.items()}, rtol)


def assert_within_errors(analysis, expected):
    for query, truth in expected.items():
        found = ask(analysis, query)
        assert abs(found.value - truth) <= 4 * found.error + 1e-12 * abs(truth), (query, found)


@pytest.mark.parametrize("shape", [0.001, 2.5, 3000])
@pytest.mark.parametrize("z", [-5000, -700, -20, 1, 7, 9.5, 30])
def test_log_gamma_tails(shape, z):
    tails = {"below": gamma_between(shape, 0, mp.exp(z)), "above": gamma_between(shape, mp.exp(z))}
    for side, tail in tails.items():
        found = constant_value(op.apply(f"log_gamma_{side}", shape, z))
        assert found == pytest.approx(float(mp.log(tail)), rel=1e-11, abs=1e-14)


@pytest.mark.parametrize(("a", "b"), [(0.01, 5), (3, 0.001), (4001, 1001)])
@pytest.mark.parametrize("z", [-5000, -700, -3, -0.2, 50, 900])
def test_log_beta_tail(a, b, z):
    tail = beta_cdf(a, b, mp.sigmoid(z)) if z < 0 else 1 - beta_cdf(b, a, mp.sigmoid(-z))
    found = constant_value(op.apply("log_beta_below", a, b, z))
    assert found == pytest.approx(float(mp.log(tail)), rel=1e-11, abs=1e-14)


def test_thresholds_and_moments_next_to_one():
    spread = mp.psi(1, 5.01) + mp.psi(1, 0.01)
    expected = {
        "P(logit(p) > 50)": beta_cdf(0.01, 5.01, mp.sigmoid(-50)),
        "P(logit(t) > 50)": beta_cdf(2, 2, mp.sigmoid(-50)),
        "P(p > 1 - 1e-20)": beta_cdf(0.01, 5.01, 1e-20),
        "P(p / (1 - p) > 1e30)": beta_cdf(0.01, 5.01, 1e-30),
        "P(log(1 - p) < -1000)": beta_cdf(0.01, 5.01, mp.exp(-1000)),
        "E(logit(p)^2)": spread + (mp.psi(0, 5.01) - mp.psi(0, 0.01)) ** 2,
    }
    assert_solved("priors: {p: 'Beta(5.01, 0.01)', t: 'Beta(2, 2)'}", expected)


def test_vague_normals_on_the_logit_and_log_scales():
    spec = """
        priors: {'a, b': 'Normal(0, sd=1000)'}
        derived: {p: invlogit(a), q: invlogit(b)}
    """
    expected = {
        **dict.fromkeys(["P(p > q)", "P(p - q > 0)", "P(p / q > 1)", "P(exp(a) > exp(b))"], 0.5),
        "P(exp(a) / exp(b) > 2)": mp.ncdf(-mp.log(2) / 1000 / mp.sqrt(2)),
        "P(log(p / (1 - p)) > 50)": mp.ncdf(-0.05),
        "P(p > 1 - 1e-20)": mp.ncdf(-mp.log(1e20) / 1000),
        "P(log(1 - p) < -900)": mp.ncdf(-0.9),
        "P(p < 1)": 1,
        "P(exp(a) > 0)": 1,
        "Quantile(log(p / (1 - p)), 0.975)": 1000 * mp.sqrt(2) * mp.erfinv(0.95),
    }
    assert_solved(spec, expected)


def test_vague_gammas():
    spec = """
        data: {a: 12, b: 5}
        priors: {'u, v': 'Gamma(0.001, rate=0.001)'}
        likelihood: {a: Poisson(u), b: Poisson(v)}
    """
    after = beta_cdf(5.001, 12.001, 0.5)
    expected = {
        "BF(u > v)": after / (1 - after),
        "Prior(P(log(u) < -1000))": gamma_between(0.001, 0, mp.exp(-1000) / 1000),
        "Prior(Quantile(u^0.001, 0.1))": 0.1 * mp.gamma(1.001) * 1000**0.001,
        "Prior(P(1 / sqrt(u) > 1e200))": gamma_between(0.001, 0, mp.mpf("1e-403")),
    }
    assert_solved(spec, expected)


@pytest.mark.parametrize(
    "prior",
    [
        "Gamma(0.001, rate=0.001)",
        "InverseGamma(shape=0.001, scale=0.001)",
        "Beta(0.001, 0.001)",
        "Dirichlet([0.001, 0.001, 0.001, 0.001])",
        "ChiSquared(0.002)",
        "Weibull(0.001, rate=1)",
        "LogNormal(meanlog=0, sdlog=2000)",
        "Truncated(Gamma(0.001, rate=1), upper=3)",
        "Mixture([0.5, 0.5], [Gamma(0.001, rate=1), Beta(0.001, 1)])",
    ],
)
def test_draws_do_not_tie(prior):
    analysis = analysis_of(f"priors: {{'x[4]': '{prior}'}}")
    assert_within_errors(analysis, {"P(x[1] == min(x))": 0.25, "P(x[1] == max(x))": 0.25, "P(x[0] / x[1] > 1)": 0.5})


def test_draws_that_round_are_no_point_masses():
    analysis = analysis_of("priors: {'d[3]': 'Dirichlet([0.05, 0.05, 0.05])'}")
    marginal = analysis.posterior.marginal(node(analysis, "max(d)"))
    assert len(marginal.shape().values) == 0
    assert len(marginal.hdi(0.95)[0].value) == 1
    assert "floats" in ask(analysis, "Mode(max(d))").reason


@pytest.mark.parametrize("method", ["auto", "mcmc"])
def test_a_pole_with_no_conjugate_form(method):
    spec = "data: {y: 5}\npriors: {p: 'Beta(0.01, 0.01)'}\nlikelihood: {y: 'Binomial(5, 0.1 + 0.8 * p^1.5)'}"

    def density(z):
        return (mp.sigmoid(z) * mp.sigmoid(-z)) ** 0.01 * (0.1 + 0.8 * mp.sigmoid(z) ** 1.5) ** 5

    beyond = mp.quad(density, [50, 500, 5000])
    truth = beyond / (beyond + mp.quad(density, [-5000, -500, -50, -5, 0, 5, 50]))
    analysis = analysis_of(spec, method=method)
    assert analysis.posterior.method == ("mcmc" if method == "mcmc" else "quadrature")
    assert_within_errors(analysis, {"P(logit(p) > 50)": float(truth)})


def test_a_sampled_share_next_to_one():
    spec = """
        data: {y: 0.6}
        priors: {'d[3]': 'Dirichlet([0.02, 0.02, 0.02])', m: 'Normal(0, sd=1)'}
        likelihood: {y: 'Cauchy(location=m + 1e-6 * d[1], scale=1)'}
    """
    expected = {"P(logit(d[1]) > 50)": float(beta_cdf(0.04, 0.02, mp.sigmoid(-50))), "P(d[1] < 1)": 1}
    assert_within_errors(analysis_of(spec, method="mcmc"), expected)


def test_arithmetic_on_far_tails():
    expected = {
        "log(P(x > 40))": mp.log(mp.ncdf(-40)),
        "log(P(40 < x < 40.1))": mp.log(mp.ncdf(-40) - mp.ncdf(-40.1)),
        "P(x > 41) / P(x > 40)": mp.ncdf(-41) / mp.ncdf(-40),
        "P(x > 41 | x > 40)": mp.ncdf(-41) / mp.ncdf(-40),
        "E(x | x > 40)": mp.npdf(40) / mp.ncdf(-40),
        "1 - P(x < 10)": mp.ncdf(-10),
        "logit(P(x < 50))": -mp.log(mp.ncdf(-50)),
        "log(E(exp(x - 1000)))": -999.5,
    }
    assert_solved("priors: {x: 'Normal(0, sd=1)'}", expected)


def test_only_a_true_zero_or_one_has_no_error():
    analysis = analysis_of("priors: {x: 'Normal(0, sd=1)'}")
    for query, value, rounded in [("P(x > 40)", 0, True), ("P(x < 10)", 1, True), ("P(x == 1)", 0, False)]:
        found = ask(analysis, query)
        assert (found.value, found.error > 0, found.exact != str(value)) == (value, rounded, rounded)
    assert "too small" in ask(analysis, "log(PDF(x, at=50))").reason


def test_a_huge_bayes_factor():
    spec = """
        data: {y: 60}
        priors: {m: 'Mixture([0.5, 0.5], [Point(0), Cauchy(location=0, scale=1)])'}
        likelihood: {y: 'Normal(m, sd=1)'}
    """
    truth = 1800 + mp.log(mp.quad(lambda m: mp.exp(-((m - 60) ** 2) / 2) / mp.pi / (1 + m * m), [40, 60, 80]))
    assert_solved(spec, {"log(BF(m != 0))": truth, "log(BF(m == 0))": -truth})
    assert "about 1e778" in ask(analysis_of(spec), "BF(m != 0)").reason


def test_closed_forms_at_a_hundred_million_trials():
    n, y = 10**8, 50_010_000
    spec = f"data: {{y: {y}}}\nlikelihood: {{y: 'Binomial({n}, t)'}}\n"
    a, b = y + 1, n - y + 1
    factor = mp.beta(a, b) * mp.mpf(2) ** n
    mixture = "priors: {t: 'Mixture([0.5, 0.5], [Point(0.5), Beta(1, 1)])'}"
    assert_solved(spec + mixture, {"BF(t != 0.5)": factor, "P(t == 0.5)": 1 / (1 + factor)}, rtol=1e-13)

    def moment(k):
        return mp.beta(a + k, b) / mp.beta(a, b)

    at = mp.mpf("0.5001")
    expected = {
        "E(t^3)": moment(3),
        "SD(t^2)": mp.sqrt(moment(4) - moment(2) ** 2),
        "PDF(t, at=0.5001)": at ** (a - 1) * (1 - at) ** (b - 1) / mp.beta(a, b),
        "LogEvidence()": -mp.log(n + 1),
    }
    assert_within_errors(analysis_of(spec + "priors: {t: 'Beta(1, 1)'}"), {q: float(x) for q, x in expected.items()})


@pytest.mark.parametrize(
    ("prior", "log_density", "ends"),
    [
        ("Normal(0, sd=1), lower=40", lambda x: -x * x / 2, (40, 42)),
        ("Normal(0, sd=1), lower=200, upper=200.01", lambda x: -x * x / 2, (200, 200.01)),
        ("Gamma(2, rate=1), lower=2000", lambda x: mp.log(x) - x, (2000, 2050)),
        ("Beta(500, 500), upper=0.01", lambda x: 499 * mp.log(x * (1 - x)), (0.009, 0.01)),
        ("StudentT(df=2000, location=0, scale=1), lower=80", lambda x: -1000.5 * mp.log(2000 + x * x), (80, 83)),
        ("LogNormal(meanlog=0, sdlog=0.1), upper=0.01", lambda x: -50 * mp.log(x) ** 2 - mp.log(x), (0.009, 0.01)),
        ("Logistic(location=0, scale=1), lower=900", lambda x: -x, (900, 950)),
        ("Laplace(location=0, scale=1), upper=-900", lambda x: x, (-950, -900)),
        ("Weibull(2, scale=1), lower=40", lambda x: mp.log(x) - x * x, (40, 41)),
    ],
)
def test_truncation_far_out(prior, log_density, ends):
    points, top = mp.linspace(*ends, 6), max(map(log_density, ends))
    mass, first = (mp.quad(lambda x, k=k: x**k * mp.exp(log_density(x) - top), points) for k in (0, 1))
    analysis = analysis_of(f"priors: {{x: 'Truncated({prior})'}}")
    assert_answers(analysis, {"E(x)": float(first / mass)}, rtol=1e-8)
    (draws,) = analysis.posterior.draws([node(analysis, "x")], 2000)
    assert abs(draws.mean() - float(first / mass)) < 4 * draws.std() / np.sqrt(2000)


@pytest.mark.parametrize("method", ["auto", "mcmc"])
def test_censoring_far_out(method):
    spec = """
        data: {y: [1500], c: [1]}
        priors: {r: 'Truncated(Normal(1, sd=0.01), lower=0)'}
        likelihood: {y: 'Censored(Gamma(3, rate=r), right=c)'}
    """

    def density(r):
        return mp.npdf(r, 1, 0.01) * gamma_between(3, 1500 * r) * mp.exp(1400)

    points = [0.7, 0.8, 0.85, 0.9, 1]
    mean = mp.quad(lambda r: r * density(r), points) / mp.quad(density, points)
    assert_within_errors(analysis_of(spec, method=method), {"E(r)": float(mean)})


def test_a_steep_weibull():
    expected = {"E(w)": 99.7 * mp.gamma(1 + mp.mpf(1) / 496), "P(w > 100)": mp.exp(-((100 / mp.mpf("99.7")) ** 496))}
    assert_solved("priors: {w: 'Weibull(496, scale=99.7)'}", expected)


def test_a_quantile_beyond_the_floats_is_withheld():
    analysis = analysis_of("priors: {'w, v': 'InverseGamma(shape=0.001, scale=0.001)'}")
    assert_answers(analysis, {"Quantile(w, 0.9)": None, "HDI(w)": None, "Quantile(w + v, 0.9)": None})
