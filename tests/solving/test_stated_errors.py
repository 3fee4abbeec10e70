"""Numerical results state an error that covers their miss, and ties made by rounding decide nothing."""

import mpmath
import numpy as np
import pytest
from scipy import optimize, stats
from support import analysis_of, ask, assert_answers

from specrunner.errors import SpecError

PILED_UP = 'priors: {"s, t": "Beta(0.001, 0.001)"}'
SATURATED = '{priors: {"a, b": "Normal(0, sd=1000)"}, derived: {s: invlogit(a), t: invlogit(b)}}'


def assert_covered(found, truth, largest):
    assert np.all(np.abs(np.subtract(found.value, truth)) <= found.error), found
    assert np.min(found.error) > 0 and np.max(found.error) < largest


@pytest.mark.parametrize("spec", [PILED_UP, SATURATED])
def test_monotone_functions_make_no_ties(spec):
    events = ["log(s) > log(t)", "0.1 + 0.9 * t > 0.1 + 0.9 * s", "sqrt(s) - sqrt(t) > 0", "-2 / s < -2 / t"]
    expected = {f"P({event})": 0.5 for event in events} | {"P(0.1 + 0.9 * t == 1)": 0, "P(log(s) < 0)": 1}
    assert_answers(analysis_of(spec), expected)


@pytest.mark.parametrize("query", ["P(sin(s) > sin(t))", "P(floor(s) == 1)", "E(t | s^2 + s > t^2 + t)"])
def test_other_ties_are_withheld(query):
    assert "rounds them to the same number" in ask(analysis_of(PILED_UP), query).reason


def test_true_ties_stand():
    analysis = analysis_of('priors: {"p[4]": "Dirichlet([1, 1, 1, 1])"}', method="mcmc", seed=1)
    for query, truth in {"P(p[0] == max(p))": 0.25, "P(sin(p[0]) > sin(p[1] + p[2]))": 0.25}.items():
        found = ask(analysis, query)
        assert found.value == pytest.approx(truth, abs=5 * found.error)


def test_a_table_keeps_a_state_too_rare_for_a_float():
    analysis = analysis_of(
        '{data: {y: 40}, priors: {k: "DiscreteUniform(0, 2)"}, likelihood: {y: "Normal(40 * k, sd=1)"}}'
    )
    table = ask(analysis, "Table(k)")
    assert table.value == {"0": 0, "1": 1, "2": 0}
    assert table.error == {"0": 1e-300, "1": 1e-16, "2": 1e-300}
    assert ask(analysis, "log(PDF(k, 0))").value == pytest.approx(-800)
    assert_covered(ask(analysis, "SD(k)"), np.sqrt(2) * np.exp(-400), 1e-100)


def test_quantiles_and_intervals_of_an_exact_posterior():
    analysis = analysis_of('{data: {y: 3}, priors: {t: "Beta(2, 2)"}, likelihood: {y: "Binomial(10, t)"}}')
    with mpmath.workdps(30):

        def below(x):
            return mpmath.betainc(5, 9, 0, x, regularized=True)

        quantile = float(mpmath.findroot(lambda x: below(x) - 0.1, 0.2))
        conditions = [lambda a, b: below(b) - below(a) - 0.9, lambda a, b: (a / b) ** 4 - ((1 - b) / (1 - a)) ** 8]
        ends = [float(end) for end in mpmath.findroot(conditions, (0.15, 0.56))]
    assert_covered(ask(analysis, "Quantile(t, 0.1)"), quantile, 1e-12)
    assert_covered(ask(analysis, "HDI(t, 0.9)"), [ends], 1e-10)
    assert_covered(ask(analysis, "NormalApprox(HDI(t, 0.9))"), [stats.norm.interval(0.9, 1 / 3, 54**-0.5)], 1e-7)
    assert_covered(ask(analysis, "quantile(Beta(5, 9), 0.1)"), quantile, 1e-12)
    assert ask(analysis, "Median(new(y))").error == 0


def test_a_long_sum_at_a_huge_sample_size():
    likelihood = '{y: "Binomial(100000000, 0.3 + k / 10000000)"}'
    analysis = analysis_of(
        f'{{data: {{y: 30000000}}, priors: {{k: "DiscreteUniform(0, 999)"}}, likelihood: {likelihood}}}'
    )
    with mpmath.workdps(40):
        chances = [mpmath.mpf(3_000_000 + k) / 10**7 for k in range(1000)]
        weights = [p**30_000_000 * (1 - p) ** 70_000_000 for p in chances]
        evidence = float(mpmath.log(sum(weights) / 1000 * mpmath.binomial(10**8, 30_000_000)))
        shares = np.array([float(weight / sum(weights[:1])) for weight in weights])
    shares /= shares.sum()
    assert_covered(ask(analysis, "E(k)"), shares @ np.arange(1000), 1e-3)
    assert_covered(ask(analysis, "PDF(k, 3)"), shares[3], 1e-7)
    assert_covered(ask(analysis, "LogEvidence()"), evidence, 1e-5)


def test_empirical_bayes_counts_its_search():
    y, e = np.array([28, 8, -3, 7, -1, 1, 38, 12]), np.array([5, 10, 6, 11, 9, 11, 10, 8])
    analysis = analysis_of(f"""
        data: {{y: {y.tolist()}, e: {e.tolist()}}}
        priors:
          m: EmpiricalBayes()
          s: EmpiricalBayes(lower=0)
          theta[row]: Normal(m, sd=s)
        likelihood:
          y: Normal(theta, sd=e)
    """)

    def mean(s):
        return np.average(y, weights=1 / (e**2 + s**2))

    s = optimize.brentq(lambda s: np.sum(((y - mean(s)) ** 2 / (e**2 + s**2) - 1) / (e**2 + s**2)), 1, 50, xtol=1e-14)
    assert_covered(ask(analysis, "s"), s, 1e-6)
    assert_covered(ask(analysis, "Median(theta[0])"), (s**2 * 28 + 25 * mean(s)) / (s**2 + 25), 1e-6)


@pytest.mark.parametrize(
    "spec",
    [
        '{priors: {"p[3]": "Dirichlet([3, 2, 1])"}, derived: {u: "p[0]", v: "p[1]"}}',
        'priors: {"(u, v)": "Density(u^2 * v * (u + v <= 1), lower=0, upper=1)"}',
    ],
)
def test_a_sum_of_shares(spec):
    analysis = analysis_of(spec)
    assert ask(analysis, "Posterior(u + v)").value == {"family": "Beta", "arguments": {"a": 5, "b": 1}}
    for query, truth in {"Mode(u + v)": 1, "HDI(u + v)": [[0.05**0.2, 1]], "Median(u + v)": 0.5**0.2}.items():
        found = ask(analysis, query)
        assert np.all(np.abs(np.subtract(found.value, truth)) <= 4 * np.array(found.error)), query


def test_a_product_of_flat_unknowns_is_improper():
    spec = """
        data: {x: [1, 2, 3, 4, 5, 6], y: [1.1, 2.5, 2.9, 4.4, 4.6, 6.3]}
        priors: {"a, b, c": Flat(), s: HalfNormal(scale=1), v: "Gamma(9, rate=1)"}
        likelihood: {y: "StudentT(df=v, location=c + a * b * x, scale=s)"}
    """
    with pytest.raises(SpecError, match="only the product or the ratio of a and b"):
        ask(analysis_of(spec), "Median(a)")
