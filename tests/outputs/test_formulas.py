"""Formulas are put back to the product as expressions of other data, and compared with SciPy."""

import json

import numpy as np
import pytest
from scipy import integrate, special, stats

import specrunner
from specrunner.errors import SpecError
from specrunner.outputs.results import read_results


@pytest.fixture
def run(tmp_path):
    def solved(priors, likelihood=None, data=None, **more):
        spec = {"data": data, "priors": priors, "likelihood": likelihood, "outputs": ["summary"], **more}
        (tmp_path / "spec.yaml").write_text(json.dumps({key: part for key, part in spec.items() if part}))
        return specrunner.run(tmp_path / "spec.yaml")

    return solved


COIN = {"p": "Beta(a, b)"}, {"k": "Binomial(n, p)"}, {"a": 2, "b": 3, "n": 10, "k": 4}
OTHER_COIN = {"a": 0.5, "b": 7, "n": 900, "k": 200}
NORMAL = (
    {"v": "InverseGamma(shape=a, scale=b)", "mu": "Normal(m, variance=v / k)"},
    {"y": "Normal(mu, variance=v)"},
    {"m": 1, "k": 2, "a": 3, "b": 2, "y": [1.5, 2, 4]},
)
OTHER_NORMAL = {"m": -1, "k": 4, "a": 2, "b": 5, "y": [-3, 1, 0, -2]}  # so that a' = 4, b' = 10, m' = -1 and k' = 8
UNIFORM = {"t": "Pareto(shape=a, minimum=m)"}, {"y": "Uniform(0, t)"}, {"a": 3, "m": 2, "y": [1.5, 4]}
COUNTS = {"r": "Gamma(a, rate=b)"}, {"y": "Poisson(r)"}, {"a": 3, "b": 2, "y": [1, 0, 4]}
NULL = {"p": "Mixture([0.5, 0.5], [Point(0.5), Beta(1, 1)])"}, {"k": "Binomial(n, p)"}, {"n": 10, "k": 4}
PLAIN = {"x": "Uniform(0, 1)", "y": "Uniform(0, 1)", "z": "Normal(0, sd=1)"}, None, None


@pytest.mark.parametrize(
    ("model", "query", "data", "expected"),
    [
        (COIN, "PDF(p)", OTHER_COIN | {"p": 0.2}, stats.beta(200.5, 707).pdf(0.2)),
        (COIN, "P(p > 0.25)", OTHER_COIN, stats.beta(200.5, 707).sf(0.25)),
        (COIN, "Mode(p)", OTHER_COIN, 199.5 / 905.5),
        (COIN, "LogEvidence()", OTHER_COIN, stats.betabinom.logpmf(200, 900, 0.5, 7)),
        (COIN, "PDF(new(k))", OTHER_COIN | {"k_new": 190}, stats.betabinom.pmf(190, 900, 200.5, 707)),
        (NORMAL, "E(v)", OTHER_NORMAL, 10 / 3),
        (NORMAL, "PDF(mu)", OTHER_NORMAL | {"mu": 0.3}, stats.t(8, -1, np.sqrt(10 / 32)).pdf(0.3)),
        (NORMAL, "MLE(v)", OTHER_NORMAL, 2.5),
        (UNIFORM, "Median(t)", {"a": 1, "m": 9, "y": [1, 2, 3]}, stats.pareto(4, scale=9).median()),
        (UNIFORM, "PDF(new(y))", {"a": 1, "m": 9, "y": [1, 2, 3], "y_new": 10}, 4 * 9**4 / 5 / 10**5),
        (COUNTS, "P(new(y) > 1)", {"a": 1, "b": 3, "y": [2, 7]}, stats.nbinom(10, 5 / 6).sf(1)),
        (COUNTS, "E(r) - mean(y)", {"a": 1, "b": 3, "y": [2, 7]}, 2 - 4.5),
        (NULL, "BF(p == 0.5)", {"n": 30, "k": 9}, 31 * stats.binom.pmf(9, 30, 0.5)),
        (PLAIN, "PDF(x + y)", {"u": 1}, 1),
        (PLAIN, "PDF(logit(x))", {"u": -0.4}, stats.logistic.pdf(-0.4)),
        (PLAIN, "PDF(min(x, y))", {"u": 0.3}, 1.4),
        (PLAIN, "PDF(z^2)", {"u": 1.7}, stats.chi2(1).pdf(1.7)),
    ],
)
def test_a_formula_is_right_for_other_data(run, model, query, data, expected):
    answer = run(*model).ask(f"Formula({query})")
    assert answer.formula, answer.reason
    again = run({"unused": "Beta(1, 1)"}, data=data, questions={"f": answer.formula})
    assert again.answers["f"].value == pytest.approx(expected, rel=1e-8)


def test_a_formula_is_tidy_and_is_stored(run, tmp_path):
    run(*COIN, questions={"mean": "Formula(E(p))", "density": "Formula(PDF(p))"}).write(tmp_path / "out")
    answers = read_results(tmp_path / "out" / "results.json").scenarios[0].answers
    assert (answers["mean"].formula, answers["mean"].value) == ("(a + k)/(a + b + n)", pytest.approx(0.4))
    assert answers["density"].holds == "0 < p < 1"


@pytest.mark.parametrize("query", ["Median(p)", "E(sin(p)^p)", "Posterior(p)"])
def test_without_a_closed_form_there_is_a_reason(run, query):
    answer = run(*COIN).ask(f"Formula({query})")
    assert answer.formula is None and answer.value is None and answer.reason


@pytest.mark.parametrize("method", ["auto", "quadrature", "mcmc"])
def test_a_held_value_weighs_its_parents_and_moves_its_children(run, method):
    priors = {"m": "Normal(0, sd=1)", "x": "Normal(m, sd=1)"}
    result = run(priors, {"y": "Normal(x + m, sd=1)"}, {"y": 5}, inference={"method": method})
    for query, expected in {"E(m | x == 2)": 5 / 3, "E(new(y) | x == 2)": 11 / 3, "Prior(E(m | x == 2))": 1}.items():
        answer = result.ask(query)
        assert answer.value == pytest.approx(expected, abs=1e-7 + 5 * answer.error)


def test_one_element_can_be_held_and_an_impossible_value_cannot(run):
    result = run({"m": "Normal(0, sd=1)", "x[2]": "Normal(m, sd=1)", "p": "Beta(2, 2)"})
    assert result.ask("E(x | x[0] == 2)").value == pytest.approx([2, 1])
    assert "cannot be 2" in result.ask("E(m | p == 2)").reason


def test_jeffreys_prior_for_a_logistic_slope(run):
    x, y = np.array([-2, -1, 0.5, 1, 3]), np.array([0, 1, 0, 1, 1])
    result = run({"b": "Jeffreys()"}, {"y": "Bernoulli(logit=b * x)"}, {"x": x.tolist(), "y": y.tolist()})

    def density(b):
        return np.sqrt(x**2 @ stats.logistic.pdf(b * x)) * special.expit((2 * y - 1) * b * x).prod()

    mean = (
        integrate.quad(lambda b: b * density(b), -40, 40, points=[0])[0]
        / integrate.quad(density, -40, 40, points=[0])[0]
    )
    assert result.ask("E(b)").value == pytest.approx(mean, rel=1e-6)


def test_jeffreys_prior_for_a_gamma_has_the_cross_term(run):
    y = np.array([1.2, 0.7, 3.1, 2.2, 1.9, 0.4])
    result = run({"(a, r)": "Jeffreys()"}, {"y": "Gamma(a, rate=r)"}, {"y": y.tolist()})

    def density(a):  # with the rate integrated out of sqrt(a trigamma(a) − 1) / r
        log = special.gammaln(6 * a) - 6 * special.gammaln(a) + a * (np.log(y).sum() - 6 * np.log(y.sum()))
        return np.sqrt(a * special.polygamma(1, a) - 1) * np.exp(log)

    mean = integrate.quad(lambda a: a * density(a), 0, 200)[0] / integrate.quad(density, 0, 200)[0]
    assert result.ask("E(a)").value == pytest.approx(mean, rel=1e-6)


def test_jeffreys_prior_is_refused_under_censoring(run):
    with pytest.raises(SpecError, match="censoring"):
        run({"r": "Jeffreys()"}, {"t": "Censored(Exponential(rate=r), right=c)"}, {"t": [1, 2], "c": [0, 1]})


@pytest.mark.parametrize(
    ("prior", "facts"),
    [
        ("Beta(mode=0.3, sd=0.1)", {"Mode(x)": 0.3, "SD(x)": 0.1}),
        ("Beta(2, mean=0.25)", {"Var(x)": stats.beta(2, 6).var()}),
        ("LogNormal(mean=5, variance=4)", {"E(x)": 5, "Var(x)": 4}),
        ("Gamma(median=3, scale=2)", {"Median(x)": 3, "Var(x) / E(x)": 2}),
        ("Uniform(mean=3, sd=2)", {"E(x)": 3, "SD(x)": 2}),
        ("Pareto(mean=3, minimum=2)", {"Median(x)": stats.pareto(3, scale=2).median()}),
        ("Weibull(mean=10, sd=3)", {"E(x)": 10, "SD(x)": 3}),
        ("Weibull(between=[99, 100])", {"ETI(x)": [99, 100]}),
        ("Gamma(between=[1e6, 1.001e6])", {"ETI(x)": [1e6, 1.001e6]}),
    ],
)
def test_a_prior_has_its_two_facts(run, prior, facts):
    result = run({"x": prior})
    for query, expected in facts.items():
        assert result.ask(query).value == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        ("Gamma(mean=2, mode=3)", "No Gamma"),
        ("Normal(mean=1, median=1)", "More than one"),
        ("LogNormal(mean=1, quantiles=0.95, at=2)", "More than one"),
        ("Cauchy(mean=0, scale=1)", "from its mean"),
        ("Normal(quantiles=[0.7, 0.2], at=[1, 2])", "No Normal"),
    ],
)
def test_facts_that_fix_no_one_prior_are_refused(run, prior, message):
    with pytest.raises(SpecError, match=message):
        run({"x": prior})


def test_information_under_a_density_that_a_rule_normalises_has_an_error():
    answer = specrunner.run("""
data: {y: [0.3, 0.8]}
priors: {t: "Gamma(2, rate=1)"}
likelihood: {y: "Density(y * exp(-t * y^2), lower=0, upper=1)"}
questions: {information: "Fisher(t, 2)"}
outputs: []
""").answers["information"]
    assert abs(answer.value - 2 * stats.truncexpon.var(2, scale=1 / 2)) < answer.error < 1e-7
