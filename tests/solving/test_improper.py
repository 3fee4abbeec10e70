"""Posteriors with no finite mass."""

import pytest
from support import analysis_of

from specrunner.errors import SpecError

IMPROPER = {
    "one observation": ("y: [1]", "m: Flat(); s: Density(1 / s, lower=0)", "Normal(m, sd=s)"),
    "equal observations": ("y: [0.1, 0.1, 0.1]", "m: Flat(); s: HalfNormal(scale=1)", "Normal(m, sd=s)"),
    "a perfect fit far from zero": (
        "x: [2000.1, 2000.2, 2000.4, 2000.9], y: [0.7, 1.4, 2.8, 6.3]",
        "a, b: Flat(); s: Density(1 / s, lower=0)",
        "Normal(a + b * x, sd=s)",
    ),
    "flat sd": ("y: [1, 2]", "m: Flat(); s: Flat(lower=0)", "Normal(m, sd=s)"),
    "two intercepts": ("y: [1, 2, 4]", "a, b: Flat(); s: HalfNormal(scale=1)", "Normal(a + b, sd=s)"),
    "separation": ("x: [-1, -0.5, 1, 2], y: [0, 0, 1, 1]", "a, b: Flat()", "Bernoulli(logit=a + b * x)"),
    "separation but for a row": (
        "x: [-0.86, -0.05, 0.73], y: [0, 3, 5]",
        "a, b: Flat()",
        "Binomial(5, logit=a + b * x)",
    ),
    "all successes": ("y: 5", "a: Flat()", "Binomial(5, logit=a)"),
    "a polynomial that grows": ("y: 5", "a: Density(1 + a, lower=0)", "Uniform(0, a)"),
    "one serial number": ("y: 60", "N: Mass(1, lower=1)", "DiscreteUniform(1, N)"),
    "flat hyperprior": ("y: [0, 9, 2, 15]", "a, b: Flat(lower=0); p[row]: Beta(a, b)", "Binomial(20, p[row])"),
    "log-flat group sd": (
        "g: [1, 1, 2, 2, 3, 3], y: [1, 2, 30, 31, 60, 62]",
        "m: Flat(); (t, s): Density(1 / (t * s), lower=0); a[g]: Normal(m, sd=t)",
        "Normal(a[g], sd=s)",
    ),
}


@pytest.mark.parametrize("case", IMPROPER)
def test_an_improper_posterior_is_refused(case):
    data, priors, likelihood = IMPROPER[case]
    text = f"data: {{{data}}}\npriors:\n  {priors.replace('; ', '\n  ')}\nlikelihood:\n  y: {likelihood}"
    with pytest.raises(SpecError, match="improper"):
        _ = analysis_of(text).posterior


def test_a_quadratic_in_unix_time_is_not_called_improper():
    law = "Bernoulli(logit={})"
    data = f"x: {list(range(1_700_000_000, 1_700_000_080, 10))}, y: [0, 1, 1, 0, 1, 0, 1, 0]"
    text = f"data: {{{data}}}\npriors:\n  a, b, c: Flat()\nlikelihood:\n  y: {law.format('a + b * x + c * x^2')}"
    with pytest.raises(SpecError, match=r"cannot be computed.*far from zero"):
        _ = analysis_of(text).posterior
