"""Moments and quantiles of functions of the unknowns, none of which may fall back to draws."""

import numpy as np
import pytest
from oracle import Box
from scipy import integrate, optimize, special, stats
from support import analysis_of, ask, assert_answers

from specrunner.numerics.quadrature.inverse_cdf import invert_density


def test_an_odds_ratio():
    analysis = analysis_of("priors: {p: 'Beta(31, 21)', q: 'Beta(19, 28)'}")

    def below(ratio):
        return integrate.quad(lambda o: stats.betaprime.cdf(ratio * o, 31, 21) * stats.betaprime.pdf(o, 19, 28), 0, 9)[
            0
        ]

    upper = optimize.brentq(lambda ratio: below(ratio) - 0.9, 1, 20, xtol=1e-12)
    expected = {
        "Quantile(p / (1 - p) / (q / (1 - q)), 0.9)": upper,
        "Quantile(p * (1 - q) / (q * (1 - p)), 0.9)": upper,
        "Quantile(logit(p) - logit(q), 0.9)": np.log(upper),
        "P(logit(p) - logit(q) < 1)": below(np.e),
        "E(logit(p))": special.digamma(31) - special.digamma(21),
    }
    assert_answers(analysis, expected)


def test_a_share_of_two_unknowns_on_a_grid():
    # The likelihood does not tell the share, so that keeps its beta prior.
    analysis = analysis_of("""
        data: {y: 2}
        priors:
          a: Gamma(3, rate=1)
          b: Gamma(5, rate=1)
        likelihood:
          y: Cauchy(location=a + b, scale=1)
    """)
    assert_answers(analysis, {"ETI(a / (a + b), 0.9)": stats.beta(3, 5).interval(0.9)})


def test_the_mean_of_a_log_where_most_draws_would_be_zero():
    analysis = analysis_of("priors: {t: 'Gamma(0.001, rate=0.001)'}")
    assert_answers(analysis, {"E(log(t))": special.digamma(0.001) - np.log(0.001)}, rtol=1e-10)


def test_the_sd_of_an_sd_is_closed():
    found = ask(analysis_of("priors: {v: 'InverseGamma(shape=4, scale=9)'}"), "SD(sqrt(v))")
    assert found.error == 0
    assert found.value == pytest.approx(np.sqrt(3 - (3 * special.gamma(3.5) / special.gamma(4)) ** 2), rel=1e-12)


def test_a_centre_at_zero_is_zero():
    analysis = analysis_of("priors: {z: 'Normal(0, sd=1)'}")
    assert [ask(analysis, query).value for query in ("Median(z)", "Mode(z)")] == [0, 0]


def test_a_new_group_has_a_variance_under_vague_precisions():
    y = 1500 + np.array([[45, -60, 20], [40, 55, 60], [95, 50, 105], [-55, -60, -35], [95, 130, 135], [20, -45, -50]])
    analysis = analysis_of(f"""
        data: {{batch: {np.repeat(range(6), 3).tolist()}, y: {y.ravel().tolist()}}}
        priors:
          centre: Normal(0, precision=1e-10)
          within, between: Gamma(0.001, rate=0.001)
          mu[batch]: Normal(centre, precision=between)
        likelihood:
          y: Normal(mu[batch], precision=within)
    """)
    means = y.mean(axis=1)

    def variance_of_a_mean(u, v):
        return np.exp(-u) / 3 + np.exp(-v)

    def log_density(u, v):
        each = variance_of_a_mean(u, v)
        grand = stats.norm.logpdf(means.mean(), 0, np.sqrt(1e10 + each / 6))
        inside = 6 * u - np.exp(u) * ((y.T - means) ** 2).sum() / 2
        return 0.001 * (u + v - np.exp(u) - np.exp(v)) + inside - 2.5 * np.log(each) - 3 * means.var() / each + grand

    box = Box(log_density, np.linspace(-14, -2, 25), np.linspace(-32, 12, 60))
    variance = box.mean(lambda u, v: np.exp(-u) + np.exp(-v) + 1 / (6 / variance_of_a_mean(u, v) + 1e-10))
    assert_answers(analysis, {"Var(new(y, batch=unseen))": variance}, rtol=1e-5)


@pytest.mark.parametrize("lines", [1, 600])
@pytest.mark.parametrize(
    "law", [stats.rayleigh(scale=2.4), stats.norm(5000, 0.01), stats.cauchy(), stats.beta(0.5, 2), stats.pareto(1.5)]
)
def test_draws_by_inversion_are_the_quantiles(law, lines):
    u = np.linspace(0.002, 0.998, 600).reshape(lines, -1)
    found = invert_density(lambda _, x: law.logpdf(x), *(np.full(lines, end) for end in law.support()), u, False)
    np.testing.assert_allclose(law.cdf(found), u, atol=3e-4)


@pytest.mark.parametrize(
    "law",
    ["Normal(1, sd=s)", "Laplace(location=1, scale=s)", "StudentT(df=2, location=1, scale=s)", "Uniform(1 - s, 1 + s)"],
)
def test_symmetry_gives_no_mean_where_the_scale_has_none(law):
    def with_scale(shape):
        return analysis_of(f"priors: {{s: 'Pareto(shape={shape}, minimum=1)', t: '{law}'}}")

    assert_answers(with_scale(1), {"E(t)": None, "E(t | s < 5)": 1})
    assert_answers(with_scale(1.5), {"E(t)": 1})


def test_two_observations_leave_a_cauchy_posterior():
    analysis = analysis_of("""
        data: {y: [3, 8]}
        priors:
          m: Flat()
          s: Density(1 / s, lower=0)
        likelihood:
          y: Normal(m, sd=s)
    """)
    assert_answers(analysis, {"E(m)": None, "Quantile(m, 0.9)": stats.cauchy(5.5, 2.5).ppf(0.9)})


def test_three_groups_give_means_to_the_groups_but_not_to_their_centre():
    analysis = analysis_of("""
        data: {y: [2, 5, 8]}
        priors:
          centre: Flat()
          spread: Flat(lower=0)
          theta[row]: Normal(centre, sd=spread)
        likelihood:
          y: Normal(theta[row], sd=1)
    """)
    assert_answers(analysis, {"E(centre)": None, "E(spread)": None, "E(theta[1])": 5})


def test_a_reciprocal_on_both_sides_of_zero():
    analysis = analysis_of("priors: {z: 'Normal(0, sd=1)'}")
    assert_answers(analysis, {"P(1 / z < 0)": 0.5, "P(1 / z < 2)": 0.5 + stats.norm.sf(0.5)})


def test_a_product_with_a_factor_of_either_sign():
    analysis = analysis_of("priors: {a: 'Laplace(location=0.5, scale=1)', c: 'Uniform(0.5, 4)'}")

    def below(x):
        return integrate.quad(lambda c: stats.laplace.cdf(x / c, 0.5) / 3.5, 0.5, 4)[0]

    assert_answers(analysis, {"Quantile(c * a, 0.1)": optimize.brentq(lambda x: below(x) - 0.1, -20, 0, xtol=1e-12)})


def test_one_row_in_each_group_leaves_a_plateau_and_no_funnel():
    y = np.array([1.3, -0.4, 2.1, 0.9, 3.3])
    analysis = analysis_of(f"""
        data: {{y: {y.tolist()}}}
        priors:
          s: Gamma(4, rate=3)
          a[row]: Normal(0, sd=1)
        likelihood:
          y: Normal(a[row], sd=s)
    """)

    def log_density(s):
        return stats.gamma.logpdf(s, 4, scale=1 / 3) + sum(stats.norm.logpdf(each, 0, np.hypot(1, s)) for each in y)

    assert_answers(analysis, {"E(s)": Box(log_density, np.linspace(0, 20, 21)).mean(lambda s: s)})


def test_what_varies_only_by_rounding_has_no_correlation():
    analysis = analysis_of("""
        data: {g: [A, B, C, A], y: [1.2, 0.3, -2.1, 0.7]}
        priors:
          t: Choice([0.5, 1, 2])
          a[g]: ZeroSumNormal(sd=t)
        likelihood:
          y: Normal(a[g], sd=0.8)
    """)
    assert_answers(analysis, {"Corr(t, mean(a))": None})
