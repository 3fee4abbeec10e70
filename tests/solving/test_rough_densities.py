"""Densities that bend, jump or peak where an unknown passes a data value."""

import numpy as np
from oracle import Box
from scipy import special, stats
from support import analysis_of, assert_answers, node


def test_a_continuous_change_point_is_uniform_between_observations():
    counts = np.random.default_rng(1).poisson(np.repeat([3.0, 1.5], 40))
    analysis = analysis_of(f"""
        data: {{y: {counts.tolist()}}}
        priors:
          change: Uniform(0, 80)
          early, late: Gamma(1, rate=1)
        likelihood:
          y: Poisson(where(row < change, early, late))
    """)
    before, sums = np.arange(1, 81), np.cumsum(counts)
    sides = [(1 + sums, 1 + before), (1 + counts.sum() - sums, 81 - before)]
    weights = special.softmax(sum(special.gammaln(shape) - shape * np.log(rate) for shape, rate in sides))
    expected = {
        "E(change)": weights @ (before - 0.5),
        "P(change < 39.25)": weights[:39].sum() + weights[39] / 4,
        "E(early)": weights @ np.divide(*sides[0]),
    }
    assert_answers(analysis, expected, rtol=1e-8)


def test_a_broken_stick_and_draws_from_it():
    x, y = np.arange(1, 9), np.array([0.1, -0.2, 0.3, 0.2, 1.1, 1.9, 3.3, 3.9])
    analysis = analysis_of(f"""
        data: {{x: {x.tolist()}, y: {y.tolist()}}}
        priors:
          knot: Uniform(1, 8)
          s: Exponential(rate=1)
        likelihood:
          y: Normal(max(x - knot, 0), sd=s)
    """)

    def log_density(knot, s):
        return -s + sum(stats.norm.logpdf(yi, np.maximum(xi - knot, 0), s) for xi, yi in zip(x, y, strict=True))

    box = Box(log_density, np.linspace(1, 8, 29), np.geomspace(0.02, 25, 20))
    assert_answers(analysis, {"E(knot)": box.mean(lambda knot, s: knot), "E(s)": box.mean(lambda knot, s: s)})
    (spread,) = analysis.posterior.draws([node(analysis, "((knot - 4) / s)^2")])
    assert abs(spread.mean() - box.mean(lambda knot, s: ((knot - 4) / s) ** 2)) < 4 * stats.sem(spread)


def test_a_narrow_mode_at_each_observation():
    y = np.array([3.7, 250, 251.3, 9000])
    analysis = analysis_of(f"""
        data: {{y: {y.tolist()}}}
        priors:
          m: Normal(0, sd=100000)
        likelihood:
          y: Mixture([0.5, 0.5], [Normal(m, sd=0.01), Normal(0, sd=5000)])
    """)
    odds = stats.norm.pdf(y, 0, 1e5) / stats.norm.pdf(y, 0, 5000)
    assert_answers(analysis, {"E(m)": odds @ y / (1 + odds.sum())})
