"""Designs that floating point can hardly tell apart: each answer is right within its stated error."""

import mpmath as mp
import numpy as np
import pytest
from support import analysis_of, ask

from specrunner import budgets

YEARS = np.arange(1990, 2020)
Y = (3 + 0.002 * (YEARS - 2000.0) ** 3 + np.random.default_rng(5).normal(0, 0.5, 30)).round(2)
PRIOR_SD = 10**9


def cubic(last="d * year^3", more=""):
    priors = "".join(f'{name}: "Normal(0, sd={PRIOR_SD})", ' for name in "abcd")
    return f"""
        data: {{year: {YEARS.tolist()}, y: {Y.tolist()}}}
        priors: {{{priors}{more}}}
        likelihood: {{y: "Normal(a + b * year + c * year^2 + {last}, sd=0.5)"}}
    """


@mp.workdps(80)
def exact(columns):
    """The log evidence, and the mean and sd of the coefficient of year², for these powers of the year."""
    design = mp.matrix([[2 * mp.mpf(int(year)) ** k for k in columns] for year in YEARS])
    y = mp.matrix([2 * mp.mpf(str(value)) for value in Y])
    precision = design.T * design + mp.eye(len(columns)) / PRIOR_SD**2
    mean = mp.lu_solve(precision, design.T * y)
    squares = mp.norm(y - design * mean) ** 2 + mp.norm(mean) ** 2 / PRIOR_SD**2
    log_evidence = -(squares + mp.log(mp.det(precision * PRIOR_SD**2)) + len(Y) * mp.log(mp.pi / 2)) / 2
    return float(log_evidence), float(mean[2]), float(mp.sqrt((precision**-1)[2, 2]))


def assert_covered(found, truth, scale):
    assert abs(found.value - truth) <= found.error < 1e-3 * scale


def test_a_design_too_large_for_decimals_states_what_it_loses(monkeypatch):
    monkeypatch.setattr(budgets, "DECIMAL_PRODUCTS", 0)
    analysis, (log_evidence, mean, sd) = analysis_of(cubic()), exact(range(4))
    assert_covered(ask(analysis, "E(c)"), mean, sd)
    assert_covered(ask(analysis, "SD(c)"), sd, sd)
    assert_covered(ask(analysis, "Quantile(c, 0.5)"), mean, sd)
    assert_covered(ask(analysis, "Quantile(c, 0.975)"), mean + 1.959963984540054 * sd, sd)
    assert_covered(ask(analysis, f"P(c > {mean!r})"), 0.5, 1)
    found = analysis.posterior.log_evidence()
    assert abs(found.value - log_evidence) <= found.error < 1e-3


def test_a_design_that_depends_on_another_unknown():
    analysis = analysis_of(cubic("k * d * year^3", "k: Bernoulli(0.5)"))
    (with_cubic, mean, sd), (without, _, _) = exact(range(4)), exact(range(3))
    assert with_cubic - without > 25
    assert_covered(ask(analysis, "Quantile(c, 0.5)"), mean, sd)
    found = analysis.posterior.log_evidence()
    assert found.value == pytest.approx(np.logaddexp(with_cubic, without) - np.log(2), abs=float(found.error))
