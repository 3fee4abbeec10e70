import numpy as np
import pytest
from support import analysis_of

from specrunner.backends.sympy.working.gibbs import Gibbs
from specrunner.graph.evaluation import evaluate
from specrunner.outputs.derivation import conditionals
from specrunner.report.markdown import blocks_document
from specrunner.spec.outputs import Output

HIERARCHY = """
    data: {g: [A, B, A], x: [1, 2, 4], y: [1.5, 3, 2]}
    derived:
      X: columns(x, sq=x^2)
    priors:
      mu: Normal(1, sd=10)
      v: InverseGamma(shape=2, scale=3)
      a[g]: Normal(mu, variance=v)
      beta[X]: Normal(0.5, sd=2)
      tau: Gamma(2, rate=1)
    likelihood:
      y: Normal(a[g] + X @ beta, precision=tau)
"""


def markdown(text):
    return blocks_document(conditionals.blocks([analysis_of(text)], Output(kind="conditionals"))).markdown


def test_a_hierarchical_regression_has_the_textbook_conditionals():
    model = analysis_of(HIERARCHY).model
    at = {"mu": 0.7, "v": 1.3, "a": np.array([0.2, -0.4]), "beta": np.array([0.3, 0.1]), "tau": 2.2}
    mu, v, a, beta, tau = at.values()
    y, group, design = np.array([1.5, 3, 2]), np.array([0, 1, 0]), np.array([[1, 1], [2, 4], [4, 16]])
    gibbs = Gibbs(model)

    def value(x):
        bindings = {model.values[name]: np.array([values]) for name, values in at.items()}
        return evaluate(gibbs.translator.notation.value_of(x), bindings, 1)[0]

    mu_precision, a_precision = 1 / 100 + 2 / v, 1 / v + tau * np.bincount(group)
    expected = {
        "mu": ("Normal", (1 / 100 + a.sum() / v) / mu_precision, 1 / mu_precision),
        "v": ("InverseGamma", 3, 3 + ((a - mu) ** 2).sum() / 2),
        "a": ("Normal", (mu / v + tau * np.bincount(group, y - design @ beta)) / a_precision, 1 / a_precision),
        "tau": ("Gamma", 3.5, 1 + ((y - a[group] - design @ beta) ** 2).sum() / 2),
    }
    for name, (family, *parameters) in expected.items():
        update = gibbs.update(model.values[name])
        assert update.family == family
        for x, parameter in zip(update.parameters.values(), parameters, strict=True):
            assert value(x) == pytest.approx(parameter)
    _, precision, pull = gibbs.normal_equations(model.values["beta"])
    assert value(precision) == pytest.approx(np.eye(2) / 4 + tau * design.T @ design)
    assert value(pull) == pytest.approx(0.5 / 4 + tau * design.T @ (y - a[group]))
    assert "Metropolis" not in markdown(HIERARCHY)


@pytest.mark.parametrize(
    ("prior", "likelihood", "expected"),
    [
        ("t: Beta(2, 3)", "Binomial(4, t)", r"\mathrm{Beta}"),
        ("t: Pareto(shape=2, minimum=1)", "Uniform(0, t)", r"\mathrm{shape} = n + 2"),
        ("t: Uniform(0, 5)", "Poisson(t)", r"\mathrm{rate} = n\right) \text{ truncated to } 0 \lt t \lt 5"),
        ("t: HalfNormal(scale=1)", "Normal(t, sd=1)", r"\text{ truncated to } t \gt 0"),
        ("t[2]: Dirichlet([1, 3])", "Categorical(t)", r"\mathrm{Dirichlet}"),
        ("t: Choice([1, 2, 3])", "Poisson(t)", "categorical"),
        ("t: Normal(0, sd=1)", "Poisson(exp(t))", r"\prod_{i=1}^{n} \mathrm{Poisson}(y_{i} \mid \exp(t))"),
    ],
)
def test_families_are_named(prior, likelihood, expected):
    assert expected in markdown(f"data: {{y: [1, 2]}}\npriors:\n  {prior}\nlikelihood:\n  y: {likelihood}")


def test_no_metropolis_step_is_advised_for_a_point_mass():
    prior = "Mixture([0.5, 0.5], [Point(0), Normal(0, sd=1)])"
    text = markdown(f"data: {{y: [1, 2]}}\npriors: {{t: '{prior}'}}\nlikelihood: {{y: 'Normal(t, sd=1)'}}")
    assert "draw a component" in text and "Metropolis" not in text
