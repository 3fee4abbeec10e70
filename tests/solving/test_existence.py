"""Whether a moment exists: every method gives the verdict that calculus gives."""

import re

import numpy as np
import pytest
from scipy import integrate, stats
from support import analysis_of, ask, node

from specrunner.geometry.tails.decay import STEPS, exponent_of
from specrunner.geometry.tails.moments import MomentTest
from specrunner.posterior.from_draws.no_mean import mean_or_alternatives

Y = np.array([4.1, 5.3, 4.8, 6.0, 5.5, 4.4, 5.1, 4.9])
# For each model: its data, priors and likelihood; expressions that have a mean; and expressions that have none.
CASES = {
    "two proportions": (
        "a: 20, b: 60",
        "p, q: Beta(1, 1)",
        "a: Binomial(100, p); b: Binomial(100, q)",
        "q / p; 1 / (q + p); p^-20; (1 - q)^-40; abs(q - p)^-0.5; log(abs(q - p))",
        "1 / (q - p); p^-21; (1 - q)^-41; 1 / (p - 0.9); 1 / log(q / p)",
    ),
    "a far pole": (
        "y: [9, 10, 11]",
        "u: Normal(0, sd=10)",
        "y: Normal(u, sd=1)",
        "exp(5 * u); sin(u) / u; 1 / (1 + u^2); exp(u^2); log(1 + exp(u))",
        "1 / u; 1 / u^2; 1 / (u^2 - 2); exp(2 * u^2); 1 / (u - y[0]); 1 / abs(u - 1e4)",
    ),
    # The mean is Student's t with three degrees of freedom, and the variance is inverse gamma with shape 3/2.
    "a small sample": (
        "y: [1, 2, 4, 7]",
        "m: Flat(); s: Density(1 / s, lower=0)",
        "y: Normal(m, sd=s)",
        "m; m^2; s^2; new(y)^2; m / s; 1 / s^9",
        "m^3; s^3; exp(m); exp(-m); new(y)^4; s / m",
    ),
    # The density falls as the fourth power.
    "Cauchy twice": (
        "x: 2",
        "t: Cauchy(location=0, scale=1)",
        "x: Cauchy(location=t, scale=1)",
        "t; t^2; log(abs(t))",
        "t^3; exp(t); new(x)",
    ),
    "next to no prior": ("k: 5", "p: Beta(0.01, 0.01)", "k: Binomial(5, p)", "log(1 - p); logit(p)", "(1 - p)^-0.02"),
    "a large count": ("k: 80", "r: Exponential(rate=0.1)", "k: Poisson(r)", "new(k)^2; 1 / (1 + new(k))", "1 / new(k)"),
    "a waiting time": ("y: 2", "r: Exponential(rate=1)", "y: Exponential(rate=r)", "new(y); 1 / r", "new(y)^2; r^-2"),
    "counts": (
        "k: [1, 0, 7]",
        "p: Dirichlet([1, 1, 1])",
        "k: Multinomial(8, p)",
        "1 / p[0]; 1 / (1 - p[2])^2; p[1] / p[2]",
        "1 / p[1]; 1 / (p[2] - p[0])",
    ),
    "a bound from the data": (
        "y: [1, 3, 5]",
        "t: Flat(lower=0)",
        "y: Uniform(0, t)",
        "t; 1 / (t - 4)",
        "t^2; 1 / (t - 5)",
    ),
}


def analysis_for(case, **inference):
    data, priors, likelihood = (part.replace("; ", "\n  ") for part in CASES[case][:3])
    return analysis_of(f"data: {{{data}}}\npriors:\n  {priors}\nlikelihood:\n  {likelihood}", **inference)


@pytest.mark.parametrize("case", CASES)
def test_the_verdict_is_the_same_with_and_without_integration(case):
    analysis = analysis_for(case)
    unintegrated = MomentTest.of_model(analysis.model, analysis.posterior.draws)
    expected = {text: lacks for lacks in (False, True) for text in CASES[case][3 + lacks].split("; ")}
    always = node(analysis, "1")
    assert {text: bool(unintegrated.lacks(node(analysis, text), always, 1)) for text in expected} == expected
    assert {text: ask(analysis, f"E({text})").value is None for text in expected} == expected


@pytest.mark.parametrize("method", ["auto", "mcmc"])
def test_a_pole_counts_however_far_unless_a_condition_excludes_it(method, tmp_path, monkeypatch):
    monkeypatch.setenv("SPECRUNNER_CACHE", str(tmp_path))
    analysis = analysis_for("a far pole", method=method)
    assert [ask(analysis, query).value for query in ("E(1 / u)", "E(1 / u | u > 0)", "SD(abs(u)^-0.5)")] == [None] * 3
    truth = stats.norm(30 / 3.01, 3.01**-0.5).expect(lambda u: 1 / u, lb=1, ub=20)
    assert ask(analysis, "E(1 / u | u > 1)").value == pytest.approx(truth, rel=0.01)


def test_a_condition_that_leaves_the_pole_within_reach_does_not_help():
    analysis = analysis_for("two proportions")
    assert [ask(analysis, f"E(1 / (q - p) | {given})").value for given in ("q > 0.7", "q > p")] == [None, None]
    assert 2 < ask(analysis, "E(1 / (q - p) | q > p + 0.1)").value < 3


def test_a_conditional_predictive_ordinate_exists():
    analysis = analysis_of(f"""
        data: {{y: {Y.tolist()}}}
        priors:
          mu: Normal(0, sd=100)
          tau: Gamma(1, rate=0.01)
        derived:
          f: sqrt(tau / (2 * pi)) * exp(-tau * (y - mu)^2 / 2)
        likelihood:
          y: Normal(mu, precision=tau)
    """)

    def evidence(y):
        def given(tau):
            return stats.multivariate_normal(cov=np.eye(len(y)) / tau + 1e4).pdf(y) * stats.expon.pdf(tau, scale=100)

        return integrate.quad(given, 1e-3, 60, epsabs=0, points=[1, 3, 8])[0]

    assert ask(analysis, "1 / E(1 / f[0])").value == pytest.approx(evidence(Y) / evidence(Y[1:]), rel=1e-4)


@pytest.mark.parametrize("exponent", [-2, -0.001, 0, 1])
def test_the_exponent_is_that_of_the_far_end_whatever_rounding_does_there(exponent):
    logs = np.logaddexp(-np.exp(np.minimum(STEPS, 100)), exponent * STEPS - 100)
    assert exponent_of(logs) == pytest.approx(exponent, abs=1e-9)
    assert exponent_of(np.where(STEPS < 32, logs, np.nan)) == pytest.approx(exponent, abs=1e-9)
    spoilt = np.where(STEPS < 40, STEPS, np.random.default_rng(0).normal(size=len(STEPS)))
    assert exponent_of(logs, spoilt) == pytest.approx(exponent + 1, abs=1e-9)


def test_without_a_mean_the_reason_gives_the_median_and_the_central_mean():
    analysis, law = analysis_for("a waiting time"), stats.gamma(2, scale=1 / 3)
    reason = mean_or_alternatives(analysis.posterior, node(analysis, "r^-2"), node(analysis, "1")).reason
    central = law.expect(lambda r: r**-2, lb=law.ppf(5e-5), ub=law.isf(5e-5), conditional=True)
    assert f"median is {law.median() ** -2:.4g}." in reason and f"would print, is {central:.4g}." in reason


def test_the_central_mean_of_a_number_needed_to_treat():
    analysis = analysis_of("priors:\n  p: Beta(5, 9)\n  q: Beta(8, 6)")
    reason = mean_or_alternatives(analysis.posterior, node(analysis, "1 / (q - p)"), node(analysis, "1")).reason
    rng = np.random.default_rng(0)
    central = np.sort(1 / (rng.beta(8, 6, 2_000_000) - rng.beta(5, 9, 2_000_000)))[100:-100]
    value, error = map(float, re.search(r"is (\S+) ± (\S+)\.$", reason).groups())
    assert abs(value - central.mean()) < error + 4 * central.std() / np.sqrt(len(central))
