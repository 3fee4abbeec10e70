"""A Gaussian process with three unknown scales and enough points for the short cuts, against a plain product rule."""

import numpy as np
import pytest
from support import analysis_of, ask

X = np.sort(np.random.default_rng(2).uniform(0, 1000, 90)).round(1)
NEW = np.array([X[7], 555.55, 1150])
KERNELS = {
    "squared_exponential(x, length=r)": lambda d: np.exp(-(d**2) / 2),
    "matern(x, length=r, nu=3/2)": lambda d: (1 + 3**0.5 * d) * np.exp(-(3**0.5) * d),
}


def brute_force(kernel, y, noise):
    """The means of r and sigma, and the means and sds of the process at the new points."""
    log_a, log_s = np.meshgrid(np.linspace(-3, 4, 71), np.log(noise) + np.linspace(-0.9, 0.9, 37))
    a2, s2, logs, moments = np.exp(2 * log_a.reshape(-1, 1)), np.exp(2 * log_s.reshape(-1, 1)), [], []
    for log_r in np.linspace(3, 9, 121):
        values, vectors = np.linalg.eigh(kernel(np.abs(X[:, None] - X) / np.exp(log_r)))
        across, z = vectors.T @ kernel(np.abs(X[:, None] - NEW) / np.exp(log_r)), vectors.T @ y
        variances = a2 * values + s2
        prior = (log_r - 5) ** 2 / 0.25 + log_a.ravel() ** 2 / 0.25 + (log_s.ravel() + 2) ** 2 / 4
        logs.append(-(prior + (z**2 / variances + np.log(variances)).sum(axis=1)) / 2)
        mean = a2 * (z / variances) @ across
        square = mean**2 + a2 - a2**2 / variances @ across**2
        moments.append(np.hstack([np.full_like(s2, np.exp(log_r)), s2**0.5, mean, square]))
    weights = np.exp(np.array(logs) - np.max(logs))
    found = np.tensordot(weights / weights.sum(), np.array(moments), 2)
    return found[0], found[1], found[2:5], np.sqrt(found[5:] - found[2:5] ** 2)


@pytest.mark.parametrize(("kernel", "noise"), list(zip(KERNELS, (0.02, 0.3), strict=True)))
def test_moments(kernel, noise):
    y = (np.sin(X / 100) + np.random.default_rng(3).normal(0, noise, len(X))).round(4)
    analysis = analysis_of(f"""
        data: {{x: {X.tolist()}, y: {y.tolist()}}}
        priors:
          a: LogNormal(meanlog=0, sdlog=0.5)
          r: LogNormal(meanlog=5, sdlog=0.5)
          sigma: LogNormal(meanlog=-2, sdlog=2)
          f[row]: GP(mean=0, covariance=a^2 * {kernel})
        likelihood:
          y: Normal(f, sd=sigma)
    """)
    new = f"new(f, x={NEW.tolist()})"
    expected = brute_force(KERNELS[kernel], y, noise)
    for query, truth in zip(("E(r)", "E(sigma)", f"E({new})", f"SD({new})"), expected, strict=True):
        found = ask(analysis, query)
        value = list(found.value.values()) if isinstance(found.value, dict) else found.value
        assert not found.drawn
        np.testing.assert_allclose(value, truth, rtol=2e-6, err_msg=query)


@pytest.mark.parametrize("count", [30, 90])
def test_predictions_keep_their_digits_whatever_blocks_a_factorisation_takes(count):
    x, y = X[:count], np.sin(X[:count] / 100).round(2)
    analysis = analysis_of(f"""
        data: {{x: {x.tolist()}, y: {y.tolist()}}}
        priors: {{"f[row]": "GP(mean=0, covariance=squared_exponential(x, length=200))"}}
        likelihood: {{y: "Normal(f, sd=0.02)"}}
    """)
    among, across = (np.exp(-((x[:, None] - other) ** 2) / 200**2 / 2) for other in (x, np.array([155.55, 1150])))
    first, second = y @ np.linalg.solve(among + 0.02**2 * np.eye(count), across)
    found = ask(analysis, "E(new(f, x=155.55) - new(f, x=1150))")
    assert abs(found.value - (first - second)) <= found.error < 1e-6
