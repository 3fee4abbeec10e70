"""Models written the textbook way, with uncentred predictors and vague priors, against sums done in NumPy."""

import itertools
import json

import numpy as np
import pytest
from scipy import special, stats
from support import analysis_of, node

from specrunner.backends.mcmc.checks.verdict import verdict_on
from specrunner.backends.mcmc.posterior import SampledPosterior
from specrunner.backends.mcmc.samplers.gradient import Gradient
from specrunner.backends.mcmc.samplers.nuts import SamplerSettings
from specrunner.backends.mcmc.samplers.stuck_chains import which_are_stuck
from specrunner.backends.mcmc.target.density import target_of

VAGUE = "Gamma(0.001, rate=0.001)"


def sampled(text, sampler="nuts", **data):
    values = json.dumps({name: np.asarray(column).tolist() for name, column in data.items()})
    analysis = analysis_of(f"        data: {values}{text}", method="mcmc")
    assert analysis.posterior.trusted, analysis.posterior.why
    assert analysis.posterior.diagnostics.sampler == sampler
    return analysis


def assert_means(analysis, means):
    for expression, truth in means.items():
        found = analysis.posterior.mean(node(analysis, expression))
        assert np.all(np.abs(found.value - truth) < 4.5 * found.error), (expression, found, truth)


def log_vague(log_precision):
    return 0.001 * (log_precision - np.exp(log_precision))


def test_selection_among_ten_uncentred_and_correlated_predictors():
    rng = np.random.default_rng(0)
    x = (100 + 8 * rng.normal(size=(60, 1)) + 3 * rng.normal(size=(60, 10))).round(1)
    y = (x[:, :3] @ [0.5, 0.3, -0.2] + rng.normal(0, 2, 60)).round(1)
    states, log_tau, log_weights = np.array([*itertools.product((0, 1), repeat=10)]), np.linspace(-6, 1, 100), []
    for state in states:
        basis, sizes, _ = np.linalg.svd(np.c_[np.full(60, 100), 10 * x[:, state == 1]], full_matrices=False)
        along, variances = basis.T @ y, sizes**2 + np.exp(-log_tau)[:, None]
        across = (60 - len(sizes)) * log_tau - np.exp(log_tau) * (y @ y - along @ along)
        inside = (np.log(variances) + along**2 / variances).sum(axis=1)
        log_weights.append(special.logsumexp((across - inside) / 2 + log_vague(log_tau)))
    analysis = sampled(
        f"""
        derived:
          X: columns({", ".join("abcdefghij")})
        priors:
          level: Normal(0, sd=100)
          tau: {VAGUE}
          z[X]: Bernoulli(0.5)
          beta[X]: Normal(0, sd=10)
        likelihood:
          y: Normal(level + X @ (z * beta), precision=tau)""",
        "jumps",
        y=y,
        **dict(zip("abcdefghij", x.T, strict=True)),
    )
    assert_means(analysis, {"z": special.softmax(log_weights) @ states})


def test_two_change_points():
    y = np.random.default_rng(0).poisson(np.repeat([3, 7, 3], 15))
    pairs = np.array([(j, k) for j in range(1, 45) for k in range(j, 46)])
    log_weights = [
        sum(special.gammaln(1 + p.sum()) - (1 + p.sum()) * np.log(0.1 + len(p)) for p in np.split(y, pair))
        - np.log(46 - pair[0])
        for pair in pairs
    ]
    analysis = sampled(
        """
        priors:
          j: DiscreteUniform(1, 44)
          k: DiscreteUniform(j, 45)
          a, b, c: Gamma(1, rate=0.1)
        likelihood:
          y: Poisson(where(row < j, a, where(row < k, b, c)))""",
        "jumps",
        y=y,
    )
    assert_means(analysis, dict(zip("jk", special.softmax(log_weights) @ pairs, strict=True)))


def test_change_points_whose_sum_has_separate_modes_are_jumped_between():
    y, levels = np.random.default_rng(0).poisson(np.repeat([9, 1, 9, 1], 4)), np.linspace(-15, 6, 300)
    pairs = np.array([(j, k) for j in range(1, 15) for k in range(j + 1, 16)])
    log_weights = [
        sum(special.logsumexp(p.sum() * levels - len(p) * np.exp(levels) - levels**2 / 18) for p in np.split(y, pair))
        - np.log(15 - pair[0])
        for pair in pairs
    ]
    analysis = sampled(
        """
        priors:
          j: DiscreteUniform(1, 14)
          k: DiscreteUniform(j + 1, 15)
          a, b, c: Normal(0, sd=3)
        likelihood:
          y: Poisson(exp(where(row < j, a, where(row < k, b, c))))""",
        "jumps",
        y=y,
    )
    assert_means(analysis, dict(zip("jk", special.softmax(log_weights) @ pairs, strict=True)))


@pytest.mark.parametrize("error", [0.1, 5])
def test_a_hierarchy_that_the_data_pin_wholly_or_in_part(error):
    """Half the groups are measured closely, so neither the centred nor the non-centred form suits all."""
    rng, errors = np.random.default_rng(0), np.tile([0.1, error], 25)
    y, log_tau = rng.normal(50, np.hypot(3, errors)).round(2), np.linspace(-6, 2, 200)
    covariances = (1e4 + np.diag(errors**2 + np.exp(-t)) for t in log_tau)
    weights = special.softmax([stats.multivariate_normal.logpdf(y, cov=c) for c in covariances] + log_vague(log_tau))
    analysis = sampled(
        f"""
        priors:
          m: Normal(0, sd=100)
          tau: {VAGUE}
          u[row]: Normal(m, precision=tau)
        likelihood:
          y: Normal(u[row], sd=e)""",
        y=y,
        e=errors,
    )
    assert "took u partly centred" in " ".join(analysis.posterior.why)
    assert_means(analysis, {"log(tau)": weights @ log_tau})


def test_a_gamma_hierarchy_with_a_funnel():
    y, log_a = np.random.default_rng(0).poisson(5, 60), np.linspace(-2, 10, 300)
    shape = np.exp(log_a)
    log_likelihood = stats.nbinom.logpmf(y[:, None], shape, shape / (shape + 5)).sum(axis=0)
    weights = special.softmax(log_likelihood + log_a - 0.001 * shape)
    analysis = sampled(
        """
        priors:
          a: Exponential(rate=0.001)
          r[row]: Gamma(a, rate=a / 5)
        likelihood:
          y: Poisson(r[row])""",
        y=y,
    )
    assert "r was integrated out, then drawn." in analysis.posterior.why
    assert_means(analysis, {"log(a)": weights @ log_a, "r[0]": weights @ ((shape + y[0]) / (shape / 5 + 1))})


def test_a_ridge_among_many_unknowns_is_stretched():
    rng, group = np.random.default_rng(0), np.arange(180) % 60
    year = rng.integers(1990, 2020, 180)
    y = (0.2 * (year - 2000) + rng.normal(size=60)[group] + rng.normal(size=180)).round(2)
    design = np.c_[np.ones(180), year, np.eye(60)[group]]
    mean = np.linalg.solve(design.T @ design + np.diag([1e-6, 1e-6, *[1] * 60]), design.T @ y)
    analysis = sampled(
        """
        priors:
          a, b: Normal(0, sd=1000)
          u[g]: Normal(0, sd=1)
        likelihood:
          y: Normal(a + b * year + u[g], sd=1)""",
        y=y,
        g=group,
        year=year,
    )
    assert_means(analysis, {"a": mean[0], "b": mean[1], "u": mean[2:]})
    assert analysis.posterior.run["n_steps"].mean() < 20


def _two_peaks(lower_by):
    text = f"priors:\n  t: LogDensity(log(exp(-t^2) + exp(-{lower_by} - (t - 20)^2)), lower=-9, upper=29)\n"
    model = analysis_of(text + "data: {y: 0}\nlikelihood:\n  y: Normal(t, sd=1000)").model
    target, peaks = target_of(model), special.logit((np.array([0, 0, 0, 20]) + 9) / 38)
    position = peaks[:, None, None] + np.random.default_rng(0).normal(0, 0.1, (4, 500, 1))
    return model, target, {"position": position, "lp": target.log_density(position.reshape(-1, 1)).reshape(4, -1)}


@pytest.mark.parametrize(("lower_by", "lost"), [(40, [3]), (5, [])])
def test_only_a_chain_with_no_mass_is_a_stray(lower_by, lost):
    _, target, run = _two_peaks(lower_by)
    assert np.flatnonzero(which_are_stuck(Gradient(target), run)).tolist() == lost


def test_a_mode_that_an_earlier_attempt_sat_in_may_not_be_forgotten():
    model, target, run = _two_peaks(1)
    earlier = SampledPosterior(model, target, SamplerSettings(500, 0, 4, 0.8, False, 0), run)
    later = SampledPosterior(
        model, target, SamplerSettings(500, 0, 3, 0.8, False, 0), {key: x[:3] for key, x in run.items()}
    )
    assert verdict_on(later).trusted and not verdict_on(later, [earlier]).trusted
