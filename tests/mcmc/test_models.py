"""Each transform, sum and rewriting, on a model whose posterior is known."""

import numpy as np
import pytest
from scipy import integrate, special, stats
from support import analysis_of, node

from specrunner.backends.mcmc.samplers.gradient import Gradient
from specrunner.backends.mcmc.target.density import target_of
from specrunner.graph.evaluation import evaluate


def normalised_mean(density, low, high):
    return integrate.quad(lambda t: t * density(t), low, high)[0] / integrate.quad(density, low, high)[0]


def enumerated_mean(values, log_weights):
    return special.softmax(log_weights) @ values


def normal_evidence(y, covariance):
    return stats.multivariate_normal.logpdf(y, cov=covariance)


SCHOOLS, ERRORS = np.array([28, 8, -3, 7, -1, 1, 18, 12]), np.array([15, 10, 16, 11, 9, 11, 10, 18])
COUNTS = np.arange(410, 2000)
FLIPS = ", ".join("100" * 200)
ONE_OBSERVATION = "data: {y: 1}\nlikelihood:\n  y: Normal(%s, sd=1)\npriors:\n"
# With a weight of zero on the unknown, the posterior is the prior; yet it is sampled.
UNINFORMED = "data: {y: 1, w: 0}\nlikelihood:\n  y: Normal(w * (%s), sd=1)\npriors:\n"

MODELS = {
    "a bound from the data": (
        "data: {y: [3, 7, 5]}\npriors:\n  t: Pareto(shape=3, minimum=1)\nlikelihood:\n  y: Uniform(0, t)",
        {"t": 7 * 6 / 5},
    ),
    "a bound from another unknown": (
        UNINFORMED % "a + b" + "  a: Uniform(1, 3)\n  b: Uniform(0, a)",
        {"a": 2, "b": 1, "b^2": 13 / 9},
    ),
    "an upper bound alone": (
        UNINFORMED % "a" + "  a: Truncated(Normal(0, sd=1), upper=0)",
        {"a": -np.sqrt(2 / np.pi)},
    ),
    "a simplex": (
        "data: {y: [3, 0, 5]}\npriors:\n  p: Dirichlet([1, 2, 0.5])\nlikelihood:\n  y: Multinomial(8, p)",
        {"p": np.array([4, 2, 5.5]) / 11.5},
    ),
    "order": (UNINFORMED % "sum(c)" + "  c[3]: Ordered(Uniform(0, 1))", {"c": [0.25, 0.5, 0.75]}),
    "correlations and a non-centred vector": (
        UNINFORMED % "sum(v)" + "  R[3, 3]: LKJ(2)\n  v[3]: MvNormal([1, 2, 3], covariance=R)",
        {"R[0, 1]^2": 1 / 6, "R[2, 1]^2": 1 / 6, "R[0, 2]^2": 1 / 6, "v^2": [2, 5, 10], "v[1] * v[2] * R[1, 2]": 1 / 6},
    ),
    "a funnel": (
        f"""
        data: {{y: {SCHOOLS.tolist()}, se: {ERRORS.tolist()}}}
        priors:
          mu: Normal(0, sd=5)
          tau: HalfNormal(scale=5)
          theta[row]: Normal(mu, sd=tau)
        likelihood:
          y: Normal(theta[row], sd=se)
        """,
        {
            "tau": normalised_mean(
                lambda t: np.exp(30 + normal_evidence(SCHOOLS, 25 + np.diag(ERRORS**2 + t**2)) - t**2 / 50), 0, 50
            )
        },
    ),
    "non-centred halves and logs": (
        UNINFORMED % "a + b + c"
        + "  s: Uniform(0.2, 0.6)\n  a: HalfNormal(scale=s)\n  b: LogNormal(meanlog=s, sdlog=0.5)\n"
        + "  c: Truncated(Normal(0, sd=s), lower=0)",
        {"a": 0.4 * np.sqrt(2 / np.pi), "log(b)": 0.4, "c": 0.4 * np.sqrt(2 / np.pi)},
    ),
    "merged rows and a missing response": (
        f"data: {{y: [{FLIPS}, NA]}}\npriors:\n  p: Beta(1, 1)\nlikelihood:\n  y: Bernoulli(p)",
        {"p": 201 / 602, "y[600]": 201 / 602},
    ),
    "censoring": (
        "data: {t: [2, 3, 9], c: [0, 0, 1]}\npriors:\n  r: Gamma(1, rate=2)\n"
        "likelihood:\n  t: Censored(Exponential(rate=r), right=c)",
        {"r": 3 / 16},
    ),
    "a count beyond its first window": (
        "data: {k: 410}\npriors:\n  n: Poisson(800)\n  p: Beta(20, 20)\nlikelihood:\n  k: Binomial(n, p)",
        {"n": enumerated_mean(COUNTS, stats.poisson.logpmf(COUNTS, 800) + stats.betabinom.logpmf(410, COUNTS, 20, 20))},
    ),
    "indicators that share a term": (
        ONE_OBSERVATION % "sum(z * b)" + "  z[2]: Bernoulli(0.5)\n  b[2]: Normal(0, sd=2)",
        {"sum(z)": enumerated_mean([0, 1, 1, 2], stats.norm.logpdf(1, scale=np.sqrt([1, 5, 5, 9])))},
    ),
    "a spike and a slab": (
        ONE_OBSERVATION % "b" + "  b: Mixture([0.5, 0.5], [Point(0), Normal(0, sd=2)])",
        {"b == 0": enumerated_mean([1, 0], stats.norm.logpdf(1, scale=np.sqrt([1, 5])))},
    ),
    "nothing continuous": (
        ONE_OBSERVATION % "k" + "  k: Choice([0, 0.5, 3])",
        {"k": enumerated_mean([0, 0.5, 3], stats.norm.logpdf(1, [0, 0.5, 3]))},
    ),
    "a branch that is undefined where not taken": (
        ONE_OBSERVATION % "where(a > 0, sqrt(a)^3, 0)" + "  a: Normal(0, sd=1)",
        {"a": normalised_mean(lambda a: stats.norm.pdf(a) * stats.norm.pdf(1, max(a, 0) ** 1.5), -8, 8)},
    ),
    "a wall": (
        UNINFORMED % "a + b" + "  (a, b): Density(a^2 + a * b + b^2 < 1, lower=-2, upper=2)",
        {"a^2 + a * b + b^2": 0.5},
    ),
    "flat priors, far from zero": (
        "data: {y: [1000000001, 1000000003, 1000000002, 1000000006, 1000000004, 1000000002]}\n"
        "priors:\n  m: Flat()\n  s: Density(1 / s, lower=0)\nlikelihood:\n  y: Normal(m, sd=s)",
        {"m - 1e9": 3, "1 / s^2": 5 / 16},
    ),
    "a tail with an unknown shape": (
        "data: {t: 2}\npriors:\n  a: Gamma(3, rate=1)\nlikelihood:\n  t: Censored(Gamma(a, rate=1), right=1)",
        {"a": normalised_mean(lambda a: stats.gamma.pdf(a, 3) * stats.gamma.sf(2, a), 0, 50)},
    ),
    "a wide slab": (
        ONE_OBSERVATION % "b - 2" + "  b: Mixture([0.5, 0.5], [Point(0), Normal(0, sd=300)])",
        {"b == 0": enumerated_mean([1, 0], stats.norm.logpdf(3, scale=np.sqrt([1, 90001])))},
    ),
    "a series with gaps": (
        "data: {y: [1, NA, NA, 4]}\npriors:\n  d: Normal(0, sd=1)\nlikelihood:\n  y: Normal(lag(y, 1) + d, sd=1)",
        {"d": 0.75, "y[1]": 2, "y[2]": 3},
    ),
    "indicators too many to sum": (
        ONE_OBSERVATION % "sum(z) + a" + "  z[17]: Bernoulli(0.2)\n  a: Normal(0, sd=1)",
        {
            "sum(z)": enumerated_mean(
                range(18), stats.binom.logpmf(range(18), 17, 0.2) + stats.norm.logpdf(1, range(18), 2**0.5)
            )
        },
    ),
    "a count too large to sum": (
        "data: {y: 50000}\npriors:\n  n: DiscreteUniform(1, 100000)\nlikelihood:\n  y: Normal(n, sd=100)",
        {"n": 50000, "(n - 50000)^2": 10000},
    ),
}
# Every other model is NUTS's.
SAMPLERS = {
    "indicators that share a term": "jumps",
    "a spike and a slab": "jumps",
    "a wide slab": "jumps",
    "indicators too many to sum": "jumps",
    "nothing continuous": "direct",
}


@pytest.mark.parametrize("name", MODELS)
def test_means_are_right_within_their_error(name):
    text, means = MODELS[name]
    analysis = analysis_of(text, method="mcmc")
    assert analysis.posterior.trusted, analysis.posterior.why
    assert analysis.posterior.diagnostics.sampler == SAMPLERS.get(name, "nuts")
    for expression, truth in means.items():
        found = analysis.posterior.mean(node(analysis, expression))
        assert np.all(np.abs(found.value - truth) < 4.5 * found.error), (expression, found)
        assert np.all(found.error < 0.04 * np.maximum(np.abs(truth), 1)), (expression, found)


def test_compiled_gradient_of_a_large_mixed_model_matches_differences():
    rng = np.random.default_rng(0)
    group, x = rng.integers(0, 5, 400), rng.integers(0, 3, 400)
    model = analysis_of(f"""
        data: {{g: {group.tolist()}, x: {x.tolist()}, y: {rng.integers(0, 3, 400).tolist()}, k: {x[::-1].tolist()}}}
        derived:
          X: columns(1, x)
        priors:
          s[X]: HalfCauchy(scale=1)
          R[X, X]: LKJ(2)
          B[g, X]: MvNormal([0, 0], covariance=diag(s) @ R @ diag(s))
          c[2]: Ordered(Normal(0, sd=2))
          w: Beta(2, 2)
          u[g]: ZeroSumNormal(sd=1)
        likelihood:
          y: OrderedLogistic(location=B[g, "Intercept"] + B[g, "x"] * x, cutpoints=c)
          k: Mixture([w, 1 - w], [Point(0), NegativeBinomial(mean=exp(u[g]), dispersion=max(s))])
    """).model
    target = target_of(model)
    gradient, at, steps = Gradient(target), rng.uniform(-1, 1, target.size), 1e-6 * np.eye(target.size)

    def unmerged(points):
        return evaluate(target.joint.log_density(), target.bindings(points), len(points))

    assert gradient.density.native
    assert gradient(at)[1] == pytest.approx((unmerged(at + steps) - unmerged(at - steps)) / 2e-6, rel=1e-5, abs=1e-5)
