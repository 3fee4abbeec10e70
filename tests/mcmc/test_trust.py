"""What is refused, withheld or tried again."""

import numpy as np
import pytest
from scipy import stats
from support import analysis_of, node

from specrunner.backends.mcmc import attempt
from specrunner.backends.mcmc.sample import sample_posterior
from specrunner.backends.mcmc.samplers import jumps
from specrunner.backends.mcmc.samplers.nuts import SamplerFailed
from specrunner.errors import SpecError
from specrunner.outputs.checking import diagnostics
from specrunner.outputs.document.blocks import Note, Strong
from specrunner.outputs.plots.parameters import trace

COIN = (
    "data: {k: 3}\npriors:\n  p: Beta(1, 1)\nlikelihood:\n  k: Binomial(10, p)\noutputs: [diagnostics, {plot: trace}]"
)
LOGISTIC = """
    data:
      x: [1, 2, 3, 4, 5, 6, 7, 8]
      z: [0, 1, 0, 1, 1, 0, 0, 1]
      y: %s
    priors:
      a, b, c: Flat()
    likelihood:
      y: Bernoulli(logit=a + b * x + c * %s)
"""
GROUPS = """
    data: {k: %s}
    priors:
      m: Flat()
      s: %s
      u[row]: Normal(m, sd=s)
    likelihood:
      k: Binomial(10, logit=u[row])
"""
OVERLAPPING = [0, 1, 1, 0, 1, 0, 1, 1]


def sampled(text, **inference):
    analysis = analysis_of(text, **inference)
    return sample_posterior(analysis.model, analysis.inference)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (LOGISTIC % ([0, 0, 0, 0, 1, 1, 1, 1], "z"), "separates"),
        (LOGISTIC % ([0, 1, 1, 1, 1, 0, 1, 1], "z"), "c grows"),
        (LOGISTIC % (OVERLAPPING, "(2 * x + 1)"), "cannot tell a, b and c apart"),
        (GROUPS % ([2, 5, 7, 4], "Density(1 / s, lower=0)"), "s nears 0"),
        (GROUPS % ([2, 5], "Flat(lower=0)"), "s grows"),
        ("data: {y: 1}\npriors:\n  a: Flat()\nlikelihood:\n  y: Normal(invlogit(a), sd=1)", "a grows"),
    ],
)
def test_an_improper_posterior_is_refused(text, reason):
    with pytest.raises(SpecError, match=f"improper.*{reason}"):
        sampled(text)


@pytest.mark.parametrize("text", [LOGISTIC % (OVERLAPPING, "z"), GROUPS % ([2, 5, 7, 4, 9, 1, 3, 5], "Flat(lower=0)")])
def test_an_improper_prior_alone_is_no_fault(text):
    assert sampled(text).trusted


@pytest.mark.parametrize("seed", range(4))
def test_distant_modes_are_found_and_the_answers_withheld(seed):
    posterior = sampled(
        "data: {y: [-0.4, 0.1, 0.3, 0.6, 29.5, 29.9, 30.2, 30.4]}\npriors:\n  t: Normal(0, sd=100)\n"
        "likelihood:\n  y: Cauchy(location=t, scale=1)",
        seed=seed,
    )
    assert not posterior.trusted and "2 separate modes" in posterior.advice[0]


def test_written_settings_are_kept_even_when_they_fail():
    analysis = analysis_of(COIN, method="mcmc", draws=30, chains=2, target_accept=0.7)
    posterior = analysis.posterior
    assert (posterior.draw_count, posterior.settings.target_accept, posterior.trusted) == (60, 0.7, False)
    assert "Raise draws" in posterior.advice[0]
    assert Strong("failed") in [row[-1] for row in diagnostics.blocks([analysis], analysis.spec.outputs[0])[1].rows]
    assert len(trace.blocks([analysis], analysis.spec.outputs[1])[1].panels[0].marks) == 2


@pytest.mark.parametrize("settings", [{"draws": 1}, {"draws": 5, "warmup": 0, "chains": 1}])
def test_the_least_settings_are_withheld_without_a_crash(settings):
    analysis = analysis_of(COIN, method="mcmc", **settings)
    assert not analysis.posterior.trusted
    assert "too short" in diagnostics.blocks([analysis], analysis.spec.outputs[0])[1].text


def test_without_chains_the_outputs_say_so():
    analysis = analysis_of(COIN)
    for module, output in zip((diagnostics, trace), analysis.spec.outputs, strict=True):
        assert isinstance(module.blocks([analysis], output)[1], Note)


def test_a_moment_that_draws_cannot_show_to_be_infinite():
    analysis = analysis_of(
        "data: {y: [0.1, 0.3, 0.2, 0.6, 0.4, 0.2, 0.3, 0.1, 0.5, 0.3]}\npriors:\n  m: Flat()\n"
        "  s: Density(1 / s, lower=0)\nlikelihood:\n  y: Normal(m, sd=s)",
        method="mcmc",
    )
    for expression, exists in (("exp(m)", False), ("exp(new(y))", False), ("m", True), ("s^2", True)):
        assert np.isfinite(analysis.posterior.mean(node(analysis, expression)).value) == exists, expression


def test_ctrl_c_leaves_no_result(empty_cache):
    def interrupt(stage, done, total):
        if done:
            raise KeyboardInterrupt

    analysis = analysis_of(COIN, draws=1_000_000)
    with pytest.raises(KeyboardInterrupt):
        sample_posterior(analysis.model, analysis.inference, interrupt)
    assert all("position" not in np.load(path) for path in empty_cache.iterdir())


SWITCH = (
    "data: {y: 1}\npriors:\n  b: Mixture([0.5, 0.5], [Point(0), Normal(0, sd=2)])\nlikelihood:\n  y: Normal(b, sd=1)"
)


def raising(error):
    def fail(*arguments, **options):
        raise error

    return fail


def test_where_jumps_fail_the_switch_is_summed_out(monkeypatch):
    monkeypatch.setattr(jumps, "jump_chains", raising(SamplerFailed("a likely state was never visited")))
    analysis = analysis_of(SWITCH, method="mcmc")
    assert analysis.posterior.trusted and analysis.posterior.diagnostics.sampler == "nuts"
    found, (spike, slab) = analysis.posterior.mean(node(analysis, "b == 0")), stats.norm.pdf(1, scale=[1, 5**0.5])
    assert abs(found.value - spike / (spike + slab)) < 4.5 * found.error


@pytest.mark.parametrize(("owner", "sampler", "text"), [(jumps, "jump_chains", SWITCH), (attempt, "run_chains", COIN)])
def test_a_bug_in_a_sampler_is_not_taken_for_its_failure(monkeypatch, owner, sampler, text):
    monkeypatch.setattr(owner, sampler, raising(TypeError("a bug")))
    with pytest.raises(TypeError, match="a bug"):
        sampled(text)
