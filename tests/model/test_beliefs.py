from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import specrunner
from specrunner.errors import SpecError
from specrunner.graph.evaluation import constant_value
from specrunner.language.families.table import FAMILIES
from specrunner.model.build.scenario import build_model
from specrunner.model.statements.beliefs import takes_beliefs
from specrunner.spec.load import load_text
from specrunner.spec.scenarios import expand

ANYWHERE = [(-1, 1), (0.2, 0.6), (1e-30, 3e-30), (-1e40, 5e41), (299792457, 299792459)]
POSITIVE = [(0.2, 0.6), (2, 5000), (1e-12, 3e-12), (1e15, 4e15), (1e-4, 1e4), (0.99, 1.01)]
CASES = {
    "Normal": (lambda mean, sd: stats.norm(mean, sd), ANYWHERE),
    "Cauchy": (lambda location, scale: stats.cauchy(location, scale), ANYWHERE),
    "Laplace": (lambda location, scale: stats.laplace(location, scale), ANYWHERE),
    "Logistic": (lambda location, scale: stats.logistic(location, scale), ANYWHERE),
    "Uniform": (lambda lower, upper: stats.uniform(lower, upper - lower), ANYWHERE),
    "LogNormal": (lambda meanlog, sdlog: stats.lognorm(sdlog, scale=np.exp(meanlog)), POSITIVE),
    "Gamma": (lambda shape, rate: stats.gamma(shape, scale=1 / rate), [*POSITIVE, (1000, 1001)]),
    "InverseGamma": (lambda shape, scale: stats.invgamma(shape, scale=scale), POSITIVE),
    "Weibull": (lambda shape, rate: stats.weibull_min(shape, scale=rate ** (-1 / shape)), POSITIVE),
    "Pareto": (lambda shape, minimum: stats.pareto(shape, scale=minimum), POSITIVE),
    "Beta": (stats.beta, [(0.2, 0.6), (1e-9, 1e-8), (0.499, 0.501), (1e-6, 0.999999), (0.9999, 0.99999)]),
}


def model_of(prior):
    return build_model(expand(load_text(f"priors:\n  theta: {prior}\n", "spec.yaml", Path()))[0], {})


def solved(prior):
    return {name: float(constant_value(x)) for name, x in model_of(prior).priors[0].distribution.parameters.items()}


def test_every_family_that_takes_beliefs_has_a_case():
    assert set(CASES) == {name for name, family in FAMILIES.items() if takes_beliefs(family)}


@pytest.mark.parametrize("name", CASES)
def test_tails_are_equal_and_hold_the_rest(name):
    counterpart, intervals = CASES[name]
    for turn, (low, high) in enumerate(intervals):
        mass = (0.9, 0.5, 0.999)[turn % 3]
        law = counterpart(**solved(f"{name}(between=[{low}, {high}], mass={mass})"))
        assert [law.cdf(low), law.sf(high)] == pytest.approx([(1 - mass) / 2] * 2, rel=1e-6), (low, high)


def test_mass_defaults_to_95_percent():
    assert solved("Normal(between=[-1, 1])") == {"mean": 0, "sd": pytest.approx(1 / stats.norm.ppf(0.975), rel=1e-10)}


def test_round_answers_are_round():
    assert solved("Beta(between=[0.05, 0.95], mass=0.9)") == {"a": 1, "b": 1}
    assert solved("Cauchy(between=[1, 5], mass=0.5)") == {"location": 3, "scale": 2}


def test_only_round_solutions_give_exact_answers():
    def mean(prior):
        return specrunner.run({"priors": {"p": prior}, "questions": {"mean": "E(p)"}, "outputs": []}).answers["mean"]

    assert mean("Beta(between=[0.05, 0.95], mass=0.9)").exact == "1/2"
    for prior in ("Beta(between=[0.1, 0.4], mass=0.9)", "Gamma(between=[1, 5])", "Pareto(between=[1, 2], mass=0.7)"):
        assert mean(prior).exact is None


def test_the_solution_is_recorded_for_the_report():
    model = model_of("Gamma(between=[1, 5])")
    assert model.scope.solved == {model.scenario.priors[0].value.span: model.priors[0].distribution}


@pytest.mark.parametrize(
    ("prior", "words"),
    [
        ("Beta(between=[0, 0.6])", "strictly between 0 and 1"),
        ("Gamma(between=[-1, 2])", "above 0"),
        ("Pareto(between=[0, 2])", "above 0"),
        ("Normal(between=[2, 1])", "the smaller first"),
        ("Normal(between=[1, inf])", "finite"),
        ("Normal(between=3)", "two finite numbers"),
        ("Normal(between=[1, 2], mass=90)", "write mass=0.9"),
        ("Normal(mass=0.9)", "also needs between"),
        ("Normal(0, between=[1, 2])", "only between and mass"),
        ("Poisson(between=[1, 2])", "cannot be given as a belief"),
        ("Beta(between=[0.5, 0.9], mass=1e-300)", "too extreme"),
        ("Gamma(between=[1, 1.0000000000001])", "too extreme"),
    ],
)
def test_impossible_beliefs(prior, words):
    with pytest.raises(SpecError, match=words):
        model_of(prior)
