"""Queries that an integrated posterior answers by a mixture over its grid, or from draws."""

import numpy as np
from scipy import integrate, stats
from support import analysis_of, node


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
