"""The method pymc, the fallback to it, and PyMC's own tools on the plain model."""

import subprocess
import sys

import numpy as np
import pymc as pm
import pytensor
import pytest
from scipy import stats
from support import analysis_of, ask

from specrunner.backends.pymc.model import pymc_model
from specrunner.outputs.provenance import provenance_of

COIN = "data: {k: 7}\npriors:\n  p: Beta(2, 3)\nlikelihood:\n  k: Binomial(20, p)\nquestions:\n  mean: E(p)\n"


@pytest.fixture(autouse=True)
def uncompiled(monkeypatch, tmp_path):
    monkeypatch.setenv("SPECRUNNER_CACHE", str(tmp_path))
    with pytensor.config.change_flags(linker="vm", cxx=""):
        yield


def test_the_method_pymc_finds_a_conjugate_posterior():
    analysis = analysis_of(COIN, method="pymc", draws=500, warmup=200)
    posterior = analysis.posterior
    assert posterior.method == "mcmc" and posterior.trusted and "pm.sample" in " ".join(posterior.why)
    assert ask(analysis, "E(p)").value == pytest.approx(stats.beta(9, 16).mean(), abs=0.015)


@pytest.mark.parametrize(
    ("method", "named"), [("auto", set()), ("mcmc", {"llvmlite", "nutpie"}), ("pymc", {"pymc", "pytensor", "numba"})]
)
def test_the_provenance_names_what_made_the_draws(method, named):
    analysis = analysis_of(COIN, method=method, draws=20, warmup=20, chains=1, target_accept=0.8)
    assert provenance_of([analysis]).versions.keys() == {"specrunner", "numpy", "scipy", *named}


def test_chains_that_cannot_cross_between_modes_are_not_trusted():
    spec = "data: {y: 25}\npriors:\n  m: Normal(1, sd=10)\nlikelihood:\n  y: Normal(m^2, sd=0.5)"
    posterior = analysis_of(spec, method="pymc", draws=100, warmup=100, chains=2).posterior
    assert not posterior.trusted and "separate modes" in " ".join(posterior.advice)


def test_a_switch_that_never_moves_is_not_trusted():
    # The slab is so wide that a chain at 0 never proposes a likely value, whatever its true probability is.
    spec = """
    data: {y: 1}
    priors:
      m: Mixture([0.5, 0.5], [Point(0), Normal(0, sd=1e7)])
    likelihood:
      y: Normal(m, sd=1)
    """
    posterior = analysis_of(spec, method="pymc", draws=100, warmup=200, chains=2, target_accept=0.8).posterior
    assert not posterior.trusted and "0 for m_component" in " ".join(posterior.why)


def test_a_run_turns_to_pymc_if_our_compiled_path_cannot_load(tmp_path):
    code = f"""
import sys
sys.modules["llvmlite"] = None
import pytensor, specrunner
pytensor.config.cxx = ""
result = specrunner.run({COIN + "inference: {method: mcmc, draws: 500, warmup: 200}"!r})
print(result.method, result.markdown)
"""
    report = subprocess.check_output([sys.executable, "-c", code], text=True, encoding="utf-8")
    assert report.startswith("mcmc") and "since llvmlite could not be loaded" in report and "withheld" not in report


def test_pymc_s_own_tools_work_on_the_model():
    spec = """
    data: {y: [1.2, null, 2.5, 3.1], t: [3, 1, 4, 2], flag: [0, 1, 0, 0], g: [a, b, a, b], x: [0.5, 1, 2, 1]}
    priors:
      m[g]: Ordered(Normal(0, sd=2))
      rate: Density(2 * (1 - rate), lower=0, upper=1)
    likelihood:
      y: Normal(m[g], sd=1)
      t: Censored(Exponential(rate=rate), right=flag)
      x: Density(x * exp(-rate * x), lower=0)
    """
    with pymc_model(analysis_of(spec).model):
        drawn = pm.sample(10, tune=10, chains=1, nuts_sampler="pymc", quiet=True, compute_convergence_checks=False)
        prior = pm.sample_prior_predictive(5, random_seed=0)
        replicated = pm.sample_posterior_predictive(drawn, progressbar=False).posterior_predictive
        pointwise = pm.stats.compute_log_likelihood(drawn, progressbar=False).log_likelihood
    assert (prior.prior["m"].diff("g") > 0).all()
    assert replicated["x"].shape == (1, 10, 4) and replicated["t"][..., 1].max() <= 1
    rate = drawn.posterior["rate"].values[0, :, None]
    np.testing.assert_allclose(pointwise["x"][0], stats.gamma.logpdf([0.5, 1, 2, 1], 2, scale=1 / rate), rtol=1e-6)
    np.testing.assert_allclose(pointwise["t"][0, :, 1], -rate[:, 0], rtol=1e-6)
