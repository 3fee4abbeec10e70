"""Variable selection beside many group effects, against enumeration and brute-force integrals."""

import itertools
import json

import numpy as np
import pytest
from scipy import linalg, special, stats
from support import analysis_of, node


def assert_jumps_give(means, text, **data):
    values = json.dumps({name: np.asarray(column).tolist() for name, column in data.items()})
    analysis = analysis_of(f"        data: {values}{text}", method="mcmc")
    assert analysis.posterior.trusted, analysis.posterior.why
    assert analysis.posterior.target.plan.jumping != "by state" and analysis.posterior.target.discrete
    for expression, truth in means.items():
        found = analysis.posterior.mean(node(analysis, expression))
        assert np.all(np.abs(found.value - truth) < 4.5 * found.error), (expression, found, truth)


# For each way to write it: the priors, the coefficients, their sd when left out, and their mean when included.
SELECTIONS = {
    "indicators": (["z[X]: Bernoulli(w)", "b[X]: Normal(0.5, sd=2)"], "z * b", 0, 0.5),
    "a wide and a narrow sd": (["z[X]: Bernoulli(w)", "b[X]: Normal(0, sd=where(z == 1, 2, 0.05))"], "b", 0.05, 0),
    "a slab and a spike": (["b[X]: Mixture([w, 1 - w], [Normal(0, sd=2), Normal(0, sd=0.05)])"], "b", 0.05, 0),
}


@pytest.mark.parametrize("form", SELECTIONS)
def test_selection_among_predictors_of_groups_and_of_rows(form):
    (priors, coefficients, spike, slab_mean), rng = SELECTIONS[form], np.random.default_rng(1)
    group = np.r_[np.arange(110), rng.integers(110, size=90)]
    x = (5 + np.c_[rng.normal(size=(110, 2))[group], rng.normal(size=(200, 2))] @ np.triu(np.ones((4, 4)))).round(2)
    y = (x @ [0.25, 0.15, 0, 0.1] + rng.normal(0, 0.8, 110)[group] + rng.normal(0, 0.5, 200)).round(2)
    sizes, basis = np.linalg.eigh(1.0 * np.equal.outer(group, group))
    rows, design, log_weights, means = basis.T @ y, basis.T @ np.c_[np.ones(200), x], [], []
    for z, s in itertools.product(itertools.product((0, 1), repeat=4), np.linspace(0.45, 1.3, 30)):
        z, noise = np.array(z), 0.25 + s**2 * sizes
        sds, mean = np.r_[10, np.where(z, 2, spike)], np.r_[0, z * slab_mean]
        scaled, rest = design * sds, rows - design @ mean
        precision, pull = np.eye(5) + scaled.T @ (scaled / noise[:, None]), scaled.T @ (rest / noise)
        shift = np.linalg.solve(precision, pull)
        deviance = np.log(noise).sum() + np.linalg.slogdet(precision)[1] + rest @ (rest / noise) - pull @ shift
        log_weights.append(special.betaln(1 + z.sum(), 5 - z.sum()) - (deviance + s**2) / 2)
        means.append([(1 + z.sum()) / 6, s, *(mean + sds * shift)[1:]])
    w, s, *b = special.softmax(log_weights) @ means
    assert_jumps_give(
        {"w": w, "s": s, coefficients: b},
        f"""
        derived:
          X: columns(x1, x2, x3, x4)
        priors:
          {"\n          ".join(priors)}
          w: Beta(1, 1)
          a: Normal(0, sd=10)
          s: HalfNormal(scale=1)
          u[g]: Normal(0, sd=s)
        likelihood:
          y: Normal(a + X @ ({coefficients}) + u[g], sd=0.5)""",
        y=y,
        g=group,
        **{f"x{i}": column for i, column in enumerate(x.T, 1)},
    )


def test_selection_in_a_zero_inflated_poisson_model_with_an_effect_for_each_row():
    rng, x = np.random.default_rng(3), np.arange(200) % 2
    y = rng.poisson(np.exp(1 + 0.3 * x + rng.normal(0, 0.6, 200))) * rng.binomial(1, 0.8, 200)
    levels, sds, (nodes, weights) = np.linspace(0, 2.2, 67), np.linspace(0.2, 1.2, 31), special.roots_hermitenorm(80)
    rates = np.exp(levels[:, None, None] + sds[:, None] * nodes)
    counts = np.arange(y.max() + 1)[:, None, None]
    chances = 0.8 * stats.poisson.pmf(counts[..., None], rates) @ weights / weights.sum() + 0.2 * (counts == 0)
    # By the intercept, by the intercept plus the coefficient, and by the sd.
    first, second = (np.log(chances[y[x == value]]).sum(axis=0) for value in (0, 1))
    first += stats.norm.logpdf(levels[:, None], 0, 3) - sds**2 / 2
    b = levels - levels[:, None]
    left_out, included = np.exp(first + second + 400), np.exp(first[:, None] + second + 400)
    included *= stats.norm.pdf(b)[..., None] * (levels[1] - levels[0])
    total = left_out.sum() + included.sum()
    assert 0.2 < included.sum() / total < 0.9
    assert_jumps_give(
        {
            "z": included.sum() / total,
            "z * b": (included.sum(axis=2) * b).sum() / total,
            "s": (left_out.sum(axis=0) + included.sum(axis=(0, 1))) @ sds / total,
        },
        """
        priors:
          a: Normal(0, sd=3)
          b: Normal(0, sd=1)
          z: Bernoulli(0.5)
          s: HalfNormal(scale=1)
          e[row]: Normal(0, sd=s)
          present[row]: Bernoulli(0.8)
        likelihood:
          y: Poisson(present * exp(a + z * b * x + e))""",
        y=y,
        x=x,
    )


def test_unknowns_that_are_neither_gates_nor_summable_take_plain_steps():
    counts = np.arange(18)
    weights = special.softmax(stats.binom.logpmf(counts, 17, 0.2) + stats.norm.logpdf(1, counts, 2**0.5))
    text = """
        priors:
          z[17]: Bernoulli(0.2)
          u[90]: Normal(0, sd=sqrt(1 / 90))
        likelihood:
          y: Normal(sum(z) + sum(u), sd=1)"""
    assert_jumps_give({"sum(z)": weights @ counts, "sum(u)": weights @ (1 - counts) / 2}, text, y=1)


@pytest.mark.parametrize("prior", ["Cauchy(location=0, scale=1)", "Normal(0, sd=t)"])
def test_slabs_with_heavy_tails_or_an_unknown_scale(prior):
    """The predictors are orthogonal, so that given t each coefficient has an integral of its own."""
    design, rng = linalg.hadamard(8)[:, 1:], np.random.default_rng(0)
    y = (design @ [3, -2, 1, 0.7, 0.3, 0, 0] + rng.normal(size=8)).round(2)
    b, t = np.linspace(-8, 8, 1601), np.linspace(0.01, 9.99, 500)[:, None]
    densities = stats.norm.pdf(b, 0, t) if "t)" in prior else stats.cauchy.pdf(b) + 0 * t
    likelihoods = np.exp(np.outer(b, y @ design) - 4 * b[:, None] ** 2) / 100
    factors = densities @ likelihoods
    weights = special.softmax(np.log1p(factors).sum(axis=1))
    near = densities * (np.abs(b) < 0.995)
    means = {"z": factors, "z * b": densities * b @ likelihoods, "abs(b) < 0.995": near @ (likelihoods + 0.01)}
    means = {name: values / (1 + factors) for name, values in means.items()}
    assert_jumps_give(
        {name: np.squeeze(weights @ values) for name, values in means.items()},
        f"""
        derived:
          X: columns(x1, x2, x3, x4, x5, x6, x7)
        priors:
          {"t: Uniform(0, 10)" * ("t)" in prior)}
          z[X]: Bernoulli(0.5)
          b[X]: {prior}
        likelihood:
          y: Normal(X @ (z * b), sd=1)""",
        y=y,
        **{f"x{i}": column for i, column in enumerate(design.T, 1)},
    )


def test_switches_on_standard_normal_coefficients_are_gates_too():
    rng = np.random.default_rng(3)
    x = rng.normal(size=(40, 6)).round(2)
    y = (x @ [0.5, 0.3, 0, 0, 0.2, 0] + rng.normal(size=40)).round(2)
    states = np.array([*itertools.product((0, 1), repeat=6)])
    log_weights = [stats.multivariate_normal(cov=np.eye(40) + (x * z) @ x.T).logpdf(y) for z in states]
    assert_jumps_give(
        {"z": special.softmax(log_weights) @ states},
        """
        derived:
          X: columns(x0, x1, x2, x3, x4, x5)
        priors:
          z[X]: Bernoulli(0.5)
          b[X]: Normal(0, sd=1)
        likelihood:
          y: Normal(X @ (z * b), sd=1)""",
        y=y,
        **{f"x{j}": column for j, column in enumerate(x.T)},
    )
