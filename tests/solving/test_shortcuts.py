"""Models on which a shortcut of the integrator would give a wrong number, or too small an error."""

import numpy as np
import pytest
from scipy import optimize, stats
from support import analysis_of, ask, assert_answers

from specrunner import budgets


def test_an_element_that_an_unknown_picks_has_the_quantiles_of_a_mixture():
    analysis = analysis_of("""
        data: {y: [1, 2, 3]}
        priors: {"mu[3]": "Gamma(2, rate=1)", k: "Choice([0, 1, 2])"}
        derived: {picked: "mu[k]"}
        likelihood: {y: Poisson(mu)}
    """)
    median = optimize.brentq(lambda x: stats.gamma([3, 4, 5], scale=0.5).cdf(x).mean() - 0.5, 0, 9)
    found = ask(analysis, "Median(picked)")
    assert abs(found.value - median) <= 4 * found.error < 0.1


@pytest.mark.parametrize("sds", [3.3, 3.8])
def test_a_probability_that_is_flat_at_the_peak_is_not_thinned_to_1(monkeypatch, sds):
    monkeypatch.setattr(budgets, "THINNED_MEAN_WORK", 0)
    analysis = analysis_of("""
        priors:
          (a, b): Density(exp(-(a^2 + b^2) / 2) / (1 + 1e-12 * (a^4 + b^4)))
          z: Normal(a + b, sd=0.2)
    """)
    found = ask(analysis, f"P(z < {sds} * sqrt(2.04))")
    assert abs(found.value - stats.norm.cdf(sds)) <= 4 * found.error < 2e-3


@pytest.mark.parametrize(("written", "at"), [("0", 0), ("1 / 3", 1 / 3), ("0.1 + 0.2", 0.3)])
def test_a_point_mass_has_no_density_wherever_it_lies(written, at):
    analysis = analysis_of(f"""
        priors:
          k: Bernoulli(0.3)
          m: Normal(0, sd=1)
          s: Mixture([0.7, 0.3], [Point({written}), Normal(0, sd=1)])
        derived: {{t: k * m + {written}}}
    """)
    for name, slab in (("t", stats.norm(at)), ("s", stats.norm())):
        assert "P(t == 0)" in ask(analysis, f"PDF({name}, {written})").reason
        expected = {f"P({name} == {written})": 0.7, f"PDF({name} | {name} != {written}, {written})": slab.pdf(at)}
        assert_answers(analysis, expected | {f"Quantile({name}, 0.97)": slab.ppf(0.9), f"Median({name})": at})


def test_a_sum_with_an_absolute_value_may_be_0_over_a_range():
    analysis = analysis_of("""
        priors: {a: "Normal(0, sd=1)", b: "Normal(0, sd=1)"}
        derived: {t: b * (a + abs(a))}
    """)
    assert_answers(analysis, {"P(t >= 0)": 0.75, "P(t == 0)": 0.5, "P(t > 0)": 0.25})


def test_the_formula_of_a_density_beside_a_point_mass_does_not_crash():
    analysis = analysis_of("""
        data: {y: [0.5, 1]}
        priors: {t: "Mixture([0.5, 0.5], [Point(0), Normal(0, sd=1)])"}
        likelihood: {y: "Normal(t, sd=1)"}
    """)
    found = ask(analysis, "Formula(PDF(t | t != 0, 1))")
    assert found.reason or found.value == pytest.approx(stats.norm(0.5, 3**-0.5).pdf(1))


def test_rounding_within_groups_counts_in_the_error():
    """Under flat intercepts, shifting the time changes neither the slopes nor the sds."""
    rng = np.random.default_rng(1)
    group, time = np.arange(60) % 12, rng.integers(200, size=60) / 10
    y = (rng.normal(size=12)[group] * time + rng.normal(0, 0.1, 60)).round(2)
    near, far = (
        analysis_of(f"""
            data: {{g: {group.tolist()}, x: {(time + origin).round(1).tolist()}, y: {y.tolist()}}}
            priors: {{s: HalfNormal(scale=5), sigma: HalfNormal(scale=5), "u[g]": Flat(), "v[g]": "Normal(0, sd=s)"}}
            likelihood: {{y: "Normal(u[g] + v[g] * x, sd=sigma)"}}
        """)
        for origin in (0, 1_700_000_000)
    )
    for query in ("E(sigma)", "E(v[1])"):
        truth, found = ask(near, query), ask(far, query)
        assert abs(found.value - truth.value) <= found.error < 1e-4
