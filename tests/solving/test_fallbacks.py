"""Queries that an integrated posterior answers by a mixture over its grid, or from draws."""

import numpy as np
from scipy import integrate, stats
from support import analysis_of, ask, assert_answers, node


def test_a_new_count_is_mixed_over_the_grid():
    analysis = analysis_of("data: {k: 4}\npriors:\n  r: LogNormal(meanlog=1, sdlog=1)\nlikelihood:\n  k: Poisson(r)")
    posterior, prior = analysis.posterior, stats.lognorm(1, scale=np.e)

    def integral(f):
        return integrate.quad(lambda r: f(r) * prior.pdf(r) * stats.poisson.pmf(4, r), 0, 60)[0]

    found = posterior.marginal(node(analysis, "new(k)")).density(2)
    assert posterior.method == "quadrature" and not found.drawn
    assert np.isclose(found.value, integral(lambda r: stats.poisson.pmf(2, r)) / integral(lambda r: 1), rtol=1e-6)


def test_draws_mix_the_branches_by_their_posterior_weights():
    analysis = analysis_of(
        "data: {k: 7}\npriors:\n  p: Mixture([0.5, 0.5], [Point(0.5), Beta(1, 1)])\nlikelihood:\n  k: Binomial(10, p)"
    )
    assert analysis.posterior.closed_form and len(analysis.posterior.reductions) == 2
    (draws,) = analysis.posterior.draws([node(analysis, "p")])
    point = stats.binom.pmf(7, 10, 0.5)
    assert stats.binomtest(int((draws == 0.5).sum()), len(draws), point / (point + 1 / 11)).pvalue > 1e-3
    assert stats.kstest(draws[draws != 0.5], stats.beta(8, 4).cdf).pvalue > 1e-3


def test_a_point_mass_has_no_density():
    analysis = analysis_of("priors:\n  m: Normal(0, sd=1)\n  k: Bernoulli(0.3)")
    assert "point mass" in ask(analysis, "PDF(k * m, 0)").reason
    assert_answers(analysis, {"PDF(k * m, 1)": 0.3 * stats.norm.pdf(1)})


def test_a_beta_posterior_pressed_against_its_bound():
    analysis = analysis_of(
        "data: {k: 3860}\npriors:\n  t: Truncated(Beta(1.5, 4.5), lower=0.07, upper=0.9)\n"
        "likelihood:\n  k: Binomial(900000, t)"
    )
    t = 0.07 + np.linspace(0, 5e-5, 4001)
    density = np.exp(3860.5 * np.log(t / 0.07) + 896143.5 * np.log((1 - t) / 0.93))
    excess = integrate.simpson((t - 0.07) * density) / integrate.simpson(density)
    assert_answers(analysis, {"E(t) - 0.07": excess}, rtol=1e-5)
