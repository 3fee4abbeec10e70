"""`HDI`, `Mode`, `MAP` and `PDF` where a density is flat, ends, or is known only from draws."""

import numpy as np
import pytest
from scipy import stats
from support import analysis_of, ask, assert_answers, node

from specrunner.outputs.summaries.statistics import summarise

FLAT = "(x, y): Density(1 + x * y / 2, lower=-1, upper=1)"


def prior(line, **inference):
    return analysis_of(f"priors:\n  {line}", **inference)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("x: Exponential(rate=5)", {"PDF(x, 0)": 5, "PDF(x, -1)": 0, "PDF(-x, 0)": 5, "PDF(x + 2, 2)": 5}),
        ("x: Beta(1, 3)", {"PDF(x, 0)": 3, "PDF(x, 1)": 0}),
        ("x: Beta(0.9, 1.01)", {"PDF(x, 0)": None, "PDF(x, 1)": 0}),
        ("x: Uniform(2, 6)", {"PDF(x, 2)": 0.25, "PDF(x, 6)": 0.25, "HDI(x)": None, "Mode(x)": None}),
        ("x: Pareto(shape=3, minimum=2)", {"PDF(x, 2)": 1.5}),
        ("x: Normal(0, sd=1)", {"PDF(x^2, 0)": None, "PDF(abs(x), 0)": np.sqrt(2 / np.pi)}),
        (
            "x: Mixture([0.75, 0.25], [Uniform(0, 1), Uniform(1, 2)])",
            {"PDF(x, 1)": 0.75, "HDI(x, 0.75)": [[0, 1]], "HDI(x, 0.9)": None},
        ),
        ("x: Density(1 / (1 + x^3), lower=0)", {"PDF(x, 0)": 3**1.5 / (2 * np.pi)}),
        ("(x, y): Density(where(x^2 + y^2 <= 1, 1, 0), lower=-1, upper=1)", {"PDF(y, 0)": 2 / np.pi, "PDF(x, 1)": 0}),
        (FLAT, {"HDI(x)": None, "Mode(y)": None, "PDF(x, 1)": 0.5}),
        ("(x, y): Density(x + y, lower=0, upper=1)", {"PDF(x, 0)": 0.5, "PDF(y, 1)": 1.5, "Mode(x)": 1}),
        ("k: DiscreteUniform(1, 6)", {"HDI(k, 0.5)": None, "HDI(k)": [[1, 6]]}),
    ],
)
def test_ends_and_plateaus(line, expected):
    assert_answers(prior(line), expected, 1e-5)


def test_the_summary_has_the_narrow_piece_too():
    analysis = prior("x: Mixture([0.999, 0.001], [Normal(0, sd=1), Normal(3, sd=0.0001)])")
    (row,) = summarise(analysis.posterior, node(analysis, "x"), ["x"], 0.95).rows
    assert len(row.hdi.value) == 2 and row.hdi.value[1][0] < 3 < row.hdi.value[1][1]
    np.testing.assert_allclose(row.hdi.value, ask(analysis, "HDI(x)").value, rtol=1e-5)


@pytest.mark.parametrize("query", ["Mode(x)", "MAP(x)"])
@pytest.mark.parametrize(
    ("line", "truth"),
    [
        ("Gamma(3.7, rate=1.3)", 2.7 / 1.3),
        ("Beta(300, 2)", 299 / 300),
        ("LogNormal(meanlog=1, sdlog=2)", np.exp(-3)),
        ("Density(exp(-abs(x - 0.3) - x / 2))", 0.3),
    ],
)
def test_a_numerical_mode_has_an_honest_error(line, truth, query):
    found = ask(prior(f"x: {line}"), query)
    assert 0 < found.error < 1e-5 * truth and abs(found.value - truth) <= 3 * found.error


def test_mass_too_near_a_bound_for_floats_counts_as_error():
    text = "data: {y: 19}\npriors:\n  t: Beta(0.5, 0.5)\nlikelihood:\n  y: Binomial(20, 0.1 + 0.7 * t)"
    t = np.sin((np.arange(200) + 0.5) * np.pi / 400) ** 2
    found = ask(analysis_of(text, method="quadrature"), "E(log(t))")
    assert abs(found.value - np.average(np.log(t), weights=stats.binom.pmf(19, 20, 0.1 + 0.7 * t))) < 3 * found.error


def test_a_wide_count_from_draws():
    analysis = analysis_of("data: {n: 10, y: 3}\npriors:\n  t: Beta(1, 1)\nlikelihood:\n  y: Binomial(n, t)")
    for query, truth in (("HDI", [[93371, 587954]]), ("Mode", 300_000)):
        found = ask(analysis, f"{query}(new(y, n=1000000))")
        assert np.all(np.abs(np.subtract(found.value, truth)) < np.minimum(4 * np.array(found.error), 30_000))


@pytest.mark.parametrize(
    ("line", "queries"),
    [
        (FLAT, ["HDI(x)", "Mode(x)"]),
        ("x: Gamma(0.5, rate=1)", ["PDF(x, 0)", "PDF(x, 30)"]),
        ("x: Mixture([0.5, 0.5], [Normal(-2, sd=0.7), Normal(2, sd=0.7)])", ["Mode(x)"]),
        ("k: DiscreteUniform(1, 6)", ["HDI(k, 0.5)"]),
    ],
)
def test_what_draws_cannot_show_has_no_answer(line, queries):
    analysis = prior(line, method="mcmc", seed=1)
    assert analysis.posterior.trusted
    assert_answers(analysis, dict.fromkeys(queries))
