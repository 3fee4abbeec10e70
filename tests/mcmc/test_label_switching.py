"""Mixtures whose components can swap are answered in a stated order, by every method."""

import numpy as np
import pytest
from scipy import special, stats
from support import analysis_of, ask

from specrunner.model.symmetry import label_symmetries

Y = np.array([-2.9, -2.1, -1.6, -2.4, -3.0, -1.2, -2.2, 2.8, 3.3, 1.9])
MEANS, WEIGHTS = "mu[2]: Normal(0, sd=5)", "w[2]: Dirichlet([1, 1])"
PAIR = "[Normal(mu[0], sd=1), Normal(mu[1], sd=1)]"
SCALARS = ["a: Normal(0, sd=5)", "b: Normal(0, sd=5)", "p: Beta(1, 1)"]


def model(priors, law, y=Y, **inference):
    text = f"data: {{y: {y.tolist()}}}\npriors:\n  " + "\n  ".join(priors) + f"\nlikelihood:\n  y: {law}"
    return analysis_of(text, **inference)


def by_enumeration():
    """The log evidence, and the means of the lower mean and its weight, summed over every assignment of the rows."""
    z = (np.arange(1024)[:, None] >> np.arange(10)) & 1
    n, sums = np.array([(1 - z).sum(1), z.sum(1)]), np.array([(1 - z) @ Y, z @ Y])
    variance = 1 / (n + 1 / 25)
    logs = (
        special.betaln(*(n + 1)) + (np.log(variance / 25) + sums**2 * variance).sum(0) / 2 + stats.norm.logpdf(Y).sum()
    )
    (first, second), sd, mass = sums * variance, np.sqrt(variance.sum(0)), special.softmax(logs)
    lower = stats.norm.cdf((second - first) / sd)
    least = first * lower + second * (1 - lower) - sd * stats.norm.pdf((second - first) / sd)
    return special.logsumexp(logs), mass @ least, mass @ (lower * (n[0] + 1) + (1 - lower) * (n[1] + 1)) / 12


@pytest.mark.parametrize("method", ["auto", "mcmc"])
@pytest.mark.parametrize(
    ("priors", "law", "mean", "weight"),
    [
        ([MEANS, WEIGHTS], f"Mixture(w, {PAIR})", "mu[0]", "w[0]"),
        ([MEANS, WEIGHTS, "z[row]: Categorical(w)"], "Normal(mu[z], sd=1)", "mu[0]", "w[0]"),
        (SCALARS, "Mixture([p, 1 - p], [Normal(a, sd=1), Normal(b, sd=1)])", "a", "p"),
    ],
)
def test_the_components_come_in_order(method, priors, law, mean, weight):
    analysis = model(priors, law, method=method)
    assert analysis.posterior.trusted and f"{mean} ≤" in " ".join(analysis.posterior.why)
    queries = ("LogEvidence()", f"E({mean})", f"E({weight})", f"Prior(E({mean}))")
    for query, expected in zip(queries, (*by_enumeration(), -5 / np.sqrt(np.pi)), strict=True):
        found = ask(analysis, query)
        assert abs(found.value - expected) < 4 * found.error + 1e-6 < 0.15, query


def test_components_that_the_order_does_not_separate():
    """The rows tell the components apart by their second column, while the order is by the first."""
    y = np.column_stack([np.repeat([0.0, 0.5], 10), np.repeat([-9.0, 9.0], 10)])
    parts = ", ".join(f"MvNormal(mu[{k}], covariance=[[1, 0], [0, 1]])" for k in range(2))
    analysis = model(["mu[2, 2]: Normal(0, sd=5)"], f"Mixture([0.5, 0.5], [{parts}])", y)
    variance, groups = 1 / (10 + 1 / 25), np.split(y.T, 2, axis=1)
    evidence = stats.multivariate_normal.logpdf(np.vstack(groups), cov=np.eye(10) + 25).sum() - 19 * np.log(2)
    for query, expected in {
        "P(mu[0, 1] > 0)": stats.norm.sf(5 * variance / np.sqrt(2 * variance)),
        "LogEvidence()": evidence,
    }.items():
        found = ask(analysis, query)
        assert abs(found.value - expected) < 4 * found.error < 0.2, query


def test_three_components_with_their_own_sds():
    y = np.concatenate(
        [centre + stats.norm.ppf(np.linspace(0.02, 0.98, 40)) * sd for centre, sd in ((8, 1), (-9, 2), (0, 0.5))]
    )
    priors = [
        "s[3]: HalfNormal(scale=2)",
        "mu[3]: Normal(0, sd=10)",
        "w[3]: Dirichlet([4, 4, 4])",
        "z[row]: Categorical(w)",
    ]
    analysis = model(priors, "Normal(mu[z], sd=s[z])", y.round(2))
    assert ask(analysis, "E(mu)").value == pytest.approx([-9, 0, 8], abs=0.1)
    assert ask(analysis, "E(s)").value == pytest.approx([2, 0.5, 1], rel=0.1)
    assert ask(analysis, "P(z[0] == 2)").value > 0.99


@pytest.mark.parametrize(
    ("priors", "law", "counts"),
    [
        ([MEANS], f"Mixture([0.5, 0.5], {PAIR})", [2]),
        (
            [MEANS, "b[2]: Normal(0, sd=5)"],
            "Mixture([0.5, 0.5], [Normal(mu[0] + sum(b), sd=1), Normal(mu[1] + sum(b), sd=1)])",
            [2],
        ),
        ([MEANS, "w[3]: Dirichlet([1, 2, 2])"], f"Mixture(w, [Cauchy(location=0, scale=9), {PAIR[1:]})", [2]),
        ([*SCALARS, "z[row]: Bernoulli(p)"], "Normal(where(z, a, b), sd=1)", [2]),
        ([MEANS], f"Mixture([0.3, 0.7], {PAIR})", []),
        ([MEANS], f"Mixture([0.1, 0.3, 0.6], [Cauchy(location=0, scale=9), {PAIR[1:]})", []),
        (["mu[2]: Normal([0, 0.01], sd=5)", WEIGHTS], f"Mixture(w, {PAIR})", []),
        (["mu[2]: Ordered(Normal(0, sd=5))", WEIGHTS], f"Mixture(w, {PAIR})", []),
        ([MEANS, WEIGHTS], "Mixture(w, [Normal(mu[0], sd=1), Normal(mu[1], sd=2)])", []),
        ([MEANS, WEIGHTS], "Mixture(w, [Normal(sum(mu), sd=1), Normal(0, sd=1)])", []),
        ([MEANS], "Normal(sum(mu), sd=1)", []),
    ],
)
def test_only_a_true_symmetry_of_labels_is_found(priors, law, counts):
    assert [symmetry.count for symmetry in label_symmetries(model(priors, law).model)] == counts
