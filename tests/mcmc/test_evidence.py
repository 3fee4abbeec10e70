"""The evidence from draws has every constant, whatever form the sampler gave the model."""

import numpy as np
import pytest
from scipy import integrate, special, stats
from support import analysis_of, ask

from specrunner import budgets

Y, COUNTS = np.array([1.2, -0.3, 2.5, 0.8, 1.9]), np.array([3, 0, 7, 2, 12])
GROUPS = np.random.default_rng(0).normal(0, 2, 60).round(2)


def normal(y, covariance):
    return stats.multivariate_normal.logpdf(y, cov=covariance)


def log_integral(f, low, high):
    top = max(map(f, np.linspace(low, high, 50)[1:-1]))
    return top + np.log(integrate.quad(lambda x: np.exp(f(x) - top), low, high, limit=200)[0])


def hierarchy(y):
    return log_integral(lambda s: stats.halfnorm.logpdf(s, scale=2) + normal(y, (1 + s**2) * np.eye(len(y)) + 9), 0, 14)


HIERARCHY = ["m: Normal(0, sd=3)", "s: HalfNormal(scale=2)", "t[row]: Normal(m, sd=s)"]
PAIRS = np.array([[1, 0.8], [-1.2, -0.5], [0.3, 0.9]])
CASES = {
    "non-centred": (Y, HIERARCHY, "Normal(t, sd=1)", hierarchy(Y)),
    "partly centred": (GROUPS, HIERARCHY, "Normal(t, sd=1)", hierarchy(GROUPS)),
    "repeated rows": (
        np.tile([0, 1, 2], 100),
        ["r: Gamma(2, rate=1)"],
        "Poisson(r)",
        special.gammaln(302) - 302 * np.log(301) - 100 * np.log(2),
    ),
    "a bound from the data": (
        COUNTS + 0.5,
        ["t: Pareto(shape=2, minimum=1)"],
        "Uniform(0, t)",
        np.log(2 / 7 / 12.5**7),
    ),
    "simplex": (
        COUNTS,
        ["p[5]: Dirichlet([1, 2, 3, 1, 2])"],
        "Multinomial(24, p)",
        stats.dirichlet_multinomial.logpmf(COUNTS, [1, 2, 3, 1, 2], 24),
    ),
    "ordered": (Y, ["m[3]: Ordered(Normal(0, sd=1))"], "Normal(sum(m), sd=1)", normal(Y, np.eye(5) + 3)),
    "correlation": (
        PAIRS,
        ["R[2, 2]: LKJ(eta=2)"],
        "MvNormal([0, 0], covariance=R)",
        log_integral(lambda r: np.log(0.75 * (1 - r**2)) + normal(PAIRS, [[1, r], [r, 1]]).sum(), -0.9999, 0.9999),
    ),
    "a larger correlation": (Y, ["R[4, 4]: LKJ(eta=1.5)"], "Normal(1e-9 * R[0, 1], sd=1)", normal(Y, np.eye(5))),
    "jumps": (
        Y,
        ["m: Mixture([0.9, 0.1], [Point(0), Normal(0, sd=3)])"],
        "Normal(m, sd=1)",
        np.logaddexp(np.log(0.9) + normal(Y, np.eye(5)), np.log(0.1) + normal(Y, np.eye(5) + 9)),
    ),
    "a summed count": (
        np.array([4]),
        ["n: Poisson(10)", "p: Uniform(0, 1)"],
        "Binomial(n, p)",
        np.log(special.gammainc(5, 10) / 10),
    ),
    "nothing left": (
        COUNTS,
        ["r: Choice([3, 5])"],
        "Poisson(r)",
        np.log(stats.poisson.pmf(COUNTS, [[3], [5]]).prod(1).mean()),
    ),
}


def evidence(y, priors, law):
    text = f"data: {{y: {y.tolist()}}}\npriors:\n  " + "\n  ".join(priors) + f"\nlikelihood:\n  y: {law}"
    return ask(analysis_of(text, method="mcmc"), "LogEvidence()")


@pytest.mark.parametrize("name", CASES)
def test_the_evidence_is_right_within_its_error(name):
    *model, expected = CASES[name]
    found = evidence(*model)
    assert abs(found.value - expected) < 4 * found.error < 0.2


def test_an_improper_prior_leaves_it_undefined():
    assert "improper" in evidence(Y, ["m: Flat()"], "Normal(m, sd=1)").reason


def test_it_is_withheld_if_the_proposal_misses_the_posterior(monkeypatch):
    monkeypatch.setattr(budgets, "BRIDGE_DENSE_COORDINATES", 0)
    assert (
        "reliably"
        in evidence(Y, ["a[row]: Normal(0, sd=1)", "b[row]: Normal(0, sd=1)"], "Normal(a + b, sd=0.02)").reason
    )
