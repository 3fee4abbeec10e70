import math
from fractions import Fraction

import numpy as np
import pytest
from scipy import optimize, special, stats

import specrunner
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import total
from specrunner.graph.axes import fresh_axis
from specrunner.graph.nodes import Symbol, unknown
from specrunner.outputs.queries.propagation import propagated
from specrunner.posterior.measured import Measured

COIN = """
data: {y: 9, n: 30, x: [1, NA, 3]}
priors:
  theta: Beta(2, 3)
likelihood:
  y: Binomial(n, theta)
outputs: []
"""
BEFORE, AFTER = stats.beta(2, 3), stats.beta(11, 24)

GROUPS = """
data:
  g: [B, A]
  y: [7, 2]
priors:
  p[g]: Beta(1, 1)
likelihood:
  y: Binomial(10, p[g])
outputs: []
"""
A, B = stats.beta(3, 9), stats.beta(8, 4)

URN = """
data:
  red: 1
  share: {first: 0.1, second: 0.5, third: 0.9}
priors:
  urn: Categorical(first=0.5, second=0.3, third=0.2)
  flips[2]: Bernoulli(0.25)
derived:
  heads: sum(flips)
likelihood:
  red: Bernoulli(share[urn])
outputs: []
"""


@pytest.fixture(scope="module")
def coin():
    return specrunner.run(COIN)


@pytest.fixture(scope="module")
def groups():
    return specrunner.run(GROUPS)


@pytest.fixture(scope="module")
def urn():
    return specrunner.run(URN)


def shortest(law, level):
    def imbalance(tail):
        return law.pdf(law.ppf(tail)) - law.pdf(law.ppf(tail + level))

    tail = optimize.brentq(imbalance, 1e-9, 1 - level - 1e-9, xtol=1e-15)
    return law.ppf([tail, tail + level])


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("E(theta)", 11 / 35),
        ("SD(theta)", AFTER.std()),
        ("Var(theta)", AFTER.var()),
        ("Median(theta)", AFTER.median()),
        ("Quantile(theta, 0.9)", AFTER.ppf(0.9)),
        ("Quantile(theta, [0.1, 0.9])", AFTER.ppf([0.1, 0.9])),
        ("PDF(theta, 0.3)", AFTER.pdf(0.3)),
        ("PDF(theta, Mode(theta))", AFTER.pdf(10 / 33)),
        ("P(theta < 0.25)", AFTER.cdf(0.25)),
        ("Mode(theta)", 10 / 33),
        ("MAP(logit(theta))", math.log(10 / 23)),
        ("MAP(theta | theta > 0.1)", 10 / 33),
        ("Prior(MAP(theta))", 1 / 3),
        ("ETI(theta)", AFTER.interval(0.95)),
        ("ETI(theta, 0.5)", AFTER.interval(0.5)),
        ("HDI(theta, 0.9)", [shortest(AFTER, 0.9)]),
        ("HDI(theta)[1] - HDI(theta)[0]", np.ptp(shortest(AFTER, 0.95))),
        ("100 * ETI(theta)", 100 * np.array(AFTER.interval(0.95))),
        ("Corr(theta, 1 - theta)", -1),
        ("BF(theta > 0.5)", AFTER.sf(0.5) / AFTER.cdf(0.5) * BEFORE.cdf(0.5) / BEFORE.sf(0.5)),
        ("BF(theta < 0.99)", AFTER.cdf(0.99) / AFTER.sf(0.99) * BEFORE.sf(0.99) / BEFORE.cdf(0.99)),
        ("exp(LogEvidence())", stats.betabinom(30, 2, 3).pmf(9)),
        ("Prior(E(theta) + SD(theta))", 0.4 + BEFORE.std()),
        ("E(theta) - Prior(E(theta))", 11 / 35 - 0.4),
        ("P(theta < 0.2) / P(theta < 0.4)", AFTER.cdf(0.2) / AFTER.cdf(0.4)),
        ("P(theta < 0.2 | theta < 0.4)", AFTER.cdf(0.2) / AFTER.cdf(0.4)),
        ("Quantile(theta, 0.9 | theta > 0.3)", AFTER.isf(0.1 * AFTER.sf(0.3))),
        ("Quantile(theta | theta > 0.3, 0.9)", AFTER.isf(0.1 * AFTER.sf(0.3))),
        ("E((theta - E(theta))^2)", AFTER.var()),
        ("P(theta > Median(theta))", 0.5),
        ("1 - P(theta < 0.9)", special.betaincc(11, 24, 0.9)),
        ("(1 - P(theta < 0.999)) / 2", special.betaincc(11, 24, 0.999) / 2),
        ("E(new(y, n=10))", 110 / 35),
        ("E(theta * x[2])", 33 / 35),
        ("y / n", 0.3),
    ],
)
def test_answers_for_a_beta_posterior(coin, query, expected):
    found = coin.ask(query)
    assert not found.drawn
    np.testing.assert_allclose(found.value, expected, rtol=1e-6)


def test_closed_forms_compose(coin):
    assert coin.ask("E(theta)").exact == "11/35"
    assert Fraction(coin.ask("E(theta) / Prior(E(theta))").exact) == Fraction(11, 14)
    assert Fraction(coin.ask("E((theta - E(theta))^2)").exact) == Fraction(11 * 24, 35**2 * 36)


def test_a_rounded_inner_answer_gives_no_closed_form(coin):
    assert coin.ask("E(theta * Median(theta))").exact is None


def test_the_family(coin):
    assert coin.ask("Posterior(theta)").value == {"family": "Beta", "arguments": {"a": 11, "b": 24}}
    assert coin.ask("Prior(Posterior(theta))").value == {"family": "Beta", "arguments": {"a": 2, "b": 3}}
    assert coin.ask("Posterior(sin(theta))").value is None


def test_vectors(groups):
    means = groups.ask("E(p)")
    assert means.labels == ("A", "B")
    assert means.value == pytest.approx([A.mean(), B.mean()])
    assert groups.ask('E(p)["B"] - E(p)["A"]').exact == "5/12"
    np.testing.assert_allclose(groups.ask("ETI(p, 0.8)").value, [A.interval(0.8), B.interval(0.8)])
    np.testing.assert_allclose(groups.ask("HDI(p, 0.8)").value, [[shortest(A, 0.8)], [shortest(B, 0.8)]], rtol=1e-6)
    np.testing.assert_allclose(groups.ask("ETI(p, 0.8)[:, 1]").value, [A.ppf(0.9), B.ppf(0.9)])


def test_labels(urn):
    assert urn.ask("Table(urn)").value == pytest.approx({"first": 5 / 38, "second": 15 / 38, "third": 18 / 38})
    assert urn.ask("Table(urn)").exact["third"] == "9/19"
    assert urn.ask("Mode(urn)").value == urn.ask("MAP(urn)").value == "third"
    assert urn.ask("Prior(Mode(urn))").value == "first"
    assert urn.ask("HDI(urn, 0.8)").value == ["third", "second"]
    assert urn.ask('PDF(urn, "first")').value == pytest.approx(5 / 38)
    assert urn.ask("share[Mode(urn)]").value == pytest.approx(0.9)
    assert urn.ask('P(urn == "third" | urn != "first")').value == pytest.approx(18 / 33)


def test_the_table_of_a_vector_is_joint(urn):
    expected = {"0, 0": 9 / 16, "0, 1": 3 / 16, "1, 0": 3 / 16, "1, 1": 1 / 16}
    assert urn.ask("Table(flips)").value == pytest.approx(expected)


@pytest.mark.parametrize(
    ("query", "reason"),
    [
        ("E(theta | n > 40)", "never true"),
        ("log(E(theta) - 1)", "undefined"),
        ("BF(theta == 0.5)", "prior probability"),
        ("Quantile(theta, 1 + E(theta))", "below 1"),
    ],
)
def test_no_answer(coin, query, reason):
    found = coin.ask(query)
    assert found.value is None
    assert reason in found.reason


@pytest.mark.parametrize(
    ("spec", "query", "message"),
    [
        (COIN, "theta", r"uncertain[\s\S]*E\(theta\)"),
        (COIN, "theta > 0.5", r"Write P\(theta > 0.5\)"),
        (COIN, "E(theta) + theta", ":17: theta is uncertain"),
        (COIN, "new(y)", "uncertain"),
        (COIN, "P(theta)", "where an event is needed"),
        (COIN, "E(theta | theta)", "where an event is needed"),
        (COIN, "P(theta > 0.1 | theta > 0, theta < 1)", "Join conditions"),
        (COIN, "HDI(theta, 95)", "above 0 and below 1, but is 95"),
        (COIN, "Quantile(theta, -0.1)", "above 0 and below 1"),
        (COIN, "Quantile(theta, theta)", "fixed number"),
        (COIN, "Quantile(theta)", "needs q"),
        (COIN, "Prior(theta)", "around a query"),
        (COIN, "2 * Posterior(theta)", "whole question"),
        (COIN, "MAP(new(y))", "new observation"),
        (COIN, "E(theta * x[1])", "missing"),
        (COIN, "P(theta > x)", "missing"),
        (COIN, "sum(x > 2)", "missing"),
        (COIN, "E(thta)", "Did you mean theta"),
        (GROUPS, "E(p | p > 0.5)", r"all\(p > 0.5\)"),
        (GROUPS, 'E(p)["C"]', "no element labelled C"),
        (URN, "E(urn)", "is text"),
        (URN, 'PDF(urn, "fourth")', "never"),
        (URN, "E(flips[heads])", "index must be one of the labels"),
    ],
)
def test_check_finds_mistakes(spec, query, message):
    with pytest.raises(specrunner.SpecError, match=message):
        specrunner.check(f"{spec}questions:\n  q: {query}")


def test_a_name_that_a_scenario_lacks():
    spec = """
priors:
  a: Normal(1, sd=1)
scenarios:
  small: {}
  large:
    priors:
      b: Normal(2, sd=1)
outputs: []
questions:
  b: E(b)
"""
    result = specrunner.run(spec)
    assert result["large"].answers["b"].value == 2
    assert result["small"].answers["b"].value is None
    assert "b is not defined" in result["small"].answers["b"].reason
    with pytest.raises(specrunner.SpecError, match="b is one value"):
        specrunner.check(spec.replace("E(b)", "E(b[0])"))


def test_errors_propagate_at_their_worst():
    a, v = unknown(Symbol("a")), unknown(Symbol("v"), (fresh_axis(300),))
    known = {
        a: Measured(np.array(2.0), np.array(1e-6), drawn=True),
        v: Measured(np.ones(300), np.full(300, 1e-6)),
    }
    found = propagated(op.sub(op.power(a, 3), total(v)), known)
    assert found.drawn
    assert found.value == -292
    assert found.error == pytest.approx((3 * 2**2 + 300) * 1e-6, rel=1e-4)
