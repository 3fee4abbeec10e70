"""Derivations are written as a textbook would write them."""

import pytest
from support import analysis_of

from specrunner.language.typeset_names import among, figure_name, name_latex
from specrunner.outputs import derivation
from specrunner.outputs.derivation import conditionals
from specrunner.report.markdown import blocks_document
from specrunner.spec.outputs import DerivationOutput


def written(data, priors, likelihood=None):
    lines = [f"data: {{{data}}}" if data else "", f"priors: {{{priors}}}"]
    analysis = analysis_of("\n".join([*lines, f"likelihood: {{{likelihood}}}" if likelihood else ""]))
    output = DerivationOutput(kind="derivation")
    return blocks_document([*derivation.blocks([analysis], output), *conditionals.blocks([analysis], output)]).markdown


def test_a_binomial_coefficient_stays_one_and_the_failures_are_poisson():
    text = written("x: 7", "n: Poisson(20), q: 'Beta(2, 3)'", "x: 'Binomial(n, q)'")
    assert r"\binom{n}{x} \, \mathrm{B}(a + x" in text and "(n + 1)" not in text
    assert r"n - x \mid \text{rest} &\sim \mathrm{Poisson}(20 \, (1 - q))" in text


def test_the_failures_under_a_negative_binomial_prior_are_negative_binomial():
    # Thinning: r + x successes, and each further trial is seen as a failure with probability (1 − p)(1 − q).
    text = written("x: 7", "n: 'NegativeBinomial(successes=3, p=0.25)', q: 'Beta(2, 3)'", "x: 'Binomial(n, q)'")
    assert r"n - x \mid \text{rest} &\sim \mathrm{NegativeBinomial}" in text and "= x + 3" in text


def test_a_uniform_prior_gives_every_count_the_same_probability():
    assert r"= \frac{1}{n + 1}" in written("x: 3, n: 10", "q: 'Uniform(0, 1)'", "x: 'Binomial(n, q)'")


@pytest.mark.parametrize(
    ("test", "states", "rate"),
    [
        ("row < m", "1, 3", "m + 5"),
        ("row <= m", "0, 2", "m + 6"),
        ("m >= day", "1, 3", "m + 5"),
        ("day > m", "1, 3", "n + 5 - m"),
        ("row < m", "1, 9", r"5 + \sum"),
    ],
)
def test_rows_before_a_change_are_counted(test, states, rate):
    priors = f"m: 'DiscreteUniform({states})', a: 'Gamma(shape=1, rate=5)'"
    text = written("y: [4, 5, 1, 0], day: [1, 2, 3, 4]", priors, f"y: 'Poisson(where({test}, a, 2))'")
    assert rf"\mathrm{{rate}} = {rate}" in text.partition("Full conditionals")[2]


def test_a_sample_mean_is_a_decimal_and_a_precision_a_reciprocal():
    data = "y: [14.1, 13.2, 15.7, 14.4, 12.9, 13.8, 14.92, 13.5, 14.3]"
    text = written(data, "mu: Flat(), sigma: 'Density(1 / sigma, lower=0)'", "y: 'Normal(mu, sd=sigma)'")
    assert r"\bar{y} \approx 14.0911" in text and "6341" not in text
    assert r"\frac{1}{\sigma^{2}} \mid y" in text and "^{-2}" not in text


def test_a_2_is_a_square_unless_there_is_a_first():
    assert (name_latex("tau2"), figure_name("tau2")) == (r"\tau^{2}", "τ²")
    with among(["tau1", "tau2", "sigma2"]):
        assert (name_latex("tau2"), name_latex("sigma2")) == (r"\tau_{2}", r"\sigma^{2}")


def test_a_conditional_without_a_family_has_its_kernel():
    priors = "a: 'Exponential(rate=1)', 'l[row]': 'Gamma(shape=a, rate=3)'"
    kernel = written("y: [0, 1, 4]", priors, "y: Poisson(l)").partition("Where that is positive, its kernel is")[2]
    assert r"\Gamma(a)^{n}" in kernel and r"3^{n \, a}" in kernel and "e^{-a}" in kernel


@pytest.mark.parametrize("missing", ["NA", "[null]"])
def test_a_line_with_no_value_is_left_out(missing):
    text = written(f"y: [1, 3], z: {missing}", "t: 'Gamma(shape=2, rate=1)'", "y: Poisson(t), z: Poisson(t)")
    assert "undefined" not in text and "y, z" not in text and r"\mathrm{Gamma}(6,\ \mathrm{rate} = 3)" in text


def test_the_information_counts_the_observations_as_the_likelihood_does():
    assert r"= \frac{n}{\lambda}" in written("y: [1, 0, 2]", "lambda: Jeffreys()", "y: Poisson(lambda)")


def test_equally_likely_states_are_not_ranked():
    assert "All 36 states are equally likely" in written("", "a: 'DiscreteUniform(1, 6)', b: 'DiscreteUniform(1, 6)'")
    assert "of them tie" in written("", "a: 'DiscreteUniform(1, 20)', b: Bernoulli(0.3)")


@pytest.mark.parametrize(
    ("prior", "name"),
    [
        ("x: 'LogDensity(-x^2 / 8 + 3 * x)'", r"x \sim \mathrm{Normal}(12,\ \mathrm{variance} = 4)"),
        ("x: 'Density(x^2 * exp(-5 * x), lower=0)'", r"x \sim \mathrm{Gamma}(3,\ \mathrm{rate} = 5)"),
        ("'(x, y)': 'LogDensity(-x^2 + x * y - y^2 / 2 + x)'", r"\begin{pmatrix} 1 & 1 \\ 1 & 2 \end{pmatrix}"),
    ],
)
def test_a_written_density_is_named(prior, name):
    assert name in written("", prior)
