"""The Wishart pair, against the textbook updates and SciPy's densities."""

import numpy as np
import pytest
from scipy import stats
from support import analysis_of, ask, assert_answers

from specrunner.backends.programs.program import program_of
from specrunner.backends.programs.stan_program import StanProgram
from specrunner.backends.pymc.model import pymc_model

Y = np.array([[1.0, 2.0, 0.3], [2.0, 2.5, -1], [0.5, 1.0, 0], [3, 1, 1], [2, 2, 0.5]])
PSI = np.array([[1, 0.2, 0], [0.2, 2, -0.5], [0, -0.5, 1.5]])
DATA = f"data:\n  Y: {Y.tolist()}\n  Psi: {PSI.tolist()}\n  g: [u, u, v, v, v]\n  w: [2, 1, 0.5, 1, 3]\n"
BY_COVARIANCE = f"""{DATA}priors:
  S: InverseWishart(df=7, scale=Psi)
  mu: MvNormal([0, 1, 0], covariance=S / 2)
likelihood:
  Y: MvNormal(mu, covariance=S)
"""
BY_PRECISION = f"""{DATA}priors:
  W: Wishart(df=7, scale=inverse(Psi))
  mu: MvNormal([0, 1, 0], precision=2 * W)
derived:
  S: inverse(W)
likelihood:
  Y: MvNormal(mu, precision=W)
"""


def update(rows, weights=None, count=2):
    """The posterior mean of mu, and what the rows add to the scale."""
    rows, weights = np.vstack([rows, [0, 1, 0]]), np.append(np.ones(len(rows)) if weights is None else weights, count)
    mean = np.average(rows, axis=0, weights=weights)
    return mean, (rows - mean).T * weights @ (rows - mean)


MEAN, SCALE = update(Y)[0], PSI + update(Y)[1]
LOG_EVIDENCE = (  # likelihood times prior over posterior, at any point
    stats.multivariate_normal(MEAN, PSI).logpdf(Y).sum()
    + stats.multivariate_normal([0, 1, 0], PSI / 2).logpdf(MEAN)
    + stats.invwishart(7, PSI).logpdf(PSI)
    - stats.multivariate_normal(MEAN, PSI / 7).logpdf(MEAN)
    - stats.invwishart(12, SCALE).logpdf(PSI)
)


@pytest.mark.parametrize("spec", [BY_COVARIANCE, BY_PRECISION])
def test_an_unknown_mean_and_matrix(spec):
    posterior, first = stats.invwishart(12, SCALE), stats.t(10, MEAN[0], np.sqrt(SCALE[0, 0] / 70))
    expected = {
        "E(S)": posterior.mean().ravel(),
        "Var(S)": posterior.var().ravel(),
        "E(inverse(S))": 12 * np.linalg.inv(SCALE).ravel(),
        "E(mu)": MEAN,
        "Var(mu[0] - mu[1])": [1, -1, 0] @ posterior.mean() @ [1, -1, 0] / 7,
        "P(mu[0] > 1)": first.sf(1),
        "Var(new(Y))": np.diag(posterior.mean()) * 8 / 7,
        "LogEvidence()": LOG_EVIDENCE,
    }
    assert_answers(analysis_of(spec), expected)


def test_a_mean_for_each_group():
    analysis = analysis_of(BY_COVARIANCE.replace("mu:", "mu[g, 3]:").replace("MvNormal(mu,", "MvNormal(mu[g],"))
    (first, one), (second, other) = update(Y[:2]), update(Y[2:])
    assert_answers(analysis, {"E(mu)": [*first, *second], "E(S)": (PSI + one + other).ravel() / 8})


def test_weights_and_a_flat_mean():
    spec = BY_COVARIANCE.replace("mu: MvNormal([0, 1, 0], covariance=S / 2)", "mu[3]: Flat()")
    spec = spec.replace("MvNormal(mu, covariance=S)", "Weighted(MvNormal(mu, covariance=S), weights=w)")
    mean, squares = update(Y, [2, 1, 0.5, 1, 3], count=0)
    assert_answers(analysis_of(spec), {"E(mu)": mean, "E(S)": (PSI + squares).ravel() / (7 + 7.5 - 1 - 4)})


def test_weighted_rows_and_a_mean_with_a_prior_of_its_own():
    spec = f"data:\n  Y: {Y[:, :2].tolist()}\n  w: [2, 1, 0.5, 1, 3]\npriors:\n  mu[2]: Normal(0, sd=1)\n"
    spec += "  S: InverseWishart(df=7, scale=diag([1, 2]))\nlikelihood:\n  Y: Weighted(MvNormal(mu, covariance=S), w)"
    mu = np.stack(np.meshgrid(*[np.linspace(-7, 8, 301)] * 2), axis=-1).reshape(-1, 1, 2)
    scales = np.diag([1, 2]) + ((Y[:, :2] - mu).mT * [2, 1, 0.5, 1, 3]) @ (Y[:, :2] - mu)
    weights = stats.norm.pdf(mu[:, 0]).prod(axis=1) * np.linalg.det(scales) ** (-14.5 / 2)
    expected = {"E(mu)": mu[:, 0], "E(S)": scales.reshape(-1, 4) / (14.5 - 3)}
    assert_answers(analysis_of(spec), {query: np.average(x, 0, weights) for query, x in expected.items()})


def test_an_observed_scatter_matrix():
    spec = f"{DATA}priors:\n  S[3, 3]: InverseWishart(df=7, scale=diag([1, 1, 1]))\n"
    spec += "likelihood:\n  Psi: Wishart(df=4, scale=S)"
    assert_answers(analysis_of(spec), {"E(S)": (np.eye(3) + PSI).ravel() / 7})


def test_the_sampler_agrees():
    analysis = analysis_of(BY_PRECISION, method="mcmc")
    for query, truth in {"E(W)": 12 * np.linalg.inv(SCALE).ravel(), "E(mu)": MEAN}.items():
        found = ask(analysis, query)
        assert found.drawn and (np.abs(found.value - truth) < 4.5 * np.array(found.error)).all()


@pytest.mark.parametrize(("family", "oracle"), [("Wishart", stats.wishart), ("InverseWishart", stats.invwishart)])
def test_the_exports(family, oracle):
    import pymc as pm

    model = analysis_of(f"priors:\n  S: {family}(df=15, scale={PSI.tolist()})").model
    assert "cov_matrix[N_S] S;" in StanProgram(program_of(model)).text()
    draws, law = pm.draw(pymc_model(model)["S"], 600, random_seed=0, mode="FAST_COMPILE"), oracle(15, PSI)
    assert (np.abs(draws.mean(axis=0) - law.mean()) < 4 * np.sqrt(law.var() / 600)).all()
