"""Intervals, weights, weights of a mixture by row and logits with a baseline, against SciPy and closed forms."""

import numpy as np
import pytest
from scipy import integrate, special, stats
from support import analysis_of, ask, assert_answers

from specrunner.errors import NoAnswer
from specrunner.outputs.checking.pointwise import pointwise
from specrunner.outputs.plots.predictive.kaplan_meier import kaplan_meier, lifetimes

RATE = "priors:\n  r: Gamma(2, rate=4)\nlikelihood:\n  "


def posterior_mean(f, likelihood):
    weighted = lambda r, g: g(r) * likelihood(r) * stats.gamma.pdf(r, 2, scale=1 / 4)  # noqa: E731
    top, bottom = (integrate.quad(weighted, 0, 30, (g,), epsabs=0)[0] for g in (f, np.ones_like))
    return top / bottom


def test_intervals_of_every_kind():
    low, high = np.array([0, 1, 4, -np.inf, -np.inf]), np.array([1, 3, np.inf, 2, np.inf])
    analysis = analysis_of(
        "data: {low: [0, 1, 4, -inf, -inf, 3, NA], high: [1, 3, inf, 2, inf, 3, NA]}\n"
        f"{RATE}low: Censored(Exponential(rate=r), until=high)"
    )

    def likelihood(r):
        return np.prod(stats.expon.sf(low * r) - stats.expon.sf(high * r)) * r * np.exp(-3 * r)

    early = posterior_mean(lambda r: np.expm1(-r) / np.expm1(-2 * r), likelihood)
    assert_answers(analysis, {"E(r)": posterior_mean(lambda r: r, likelihood), "P(low[1] < 2)": early, "E(low[5])": 3})


def test_intervals_of_counts_include_both_ends_and_may_be_weighted():
    analysis = analysis_of(
        "data: {low: [0, 1, 3], high: [0, 2, inf], n: [5, 3, 2]}\n"
        f"{RATE}low: Weighted(Censored(Poisson(r), until=high), weights=n)"
    )

    def likelihood(r):
        return np.exp(-5 * r) * stats.poisson.pmf([1, 2], r).sum() ** 3 * stats.poisson.sf(2, r) ** 2

    assert_answers(analysis, {"E(r)": posterior_mean(lambda r: r, likelihood)})


def test_open_intervals_stay_conjugate():
    analysis = analysis_of(f"data: {{t: [1, 2], u: [1, inf]}}\n{RATE}t: Censored(Exponential(rate=r), until=u)")
    assert ask(analysis, "Posterior(r)").value == {"family": "Gamma", "arguments": {"shape": 3, "rate": 7}}


def test_an_interval_far_in_a_tail():
    spec = "data: {y: 50, z: 51}\npriors:\n  m: Choice([0, 0.01])\nlikelihood:\n  y: Censored(Normal(m, sd=1), until=z)"
    odds = np.exp(stats.norm.logsf(49.99) - stats.norm.logsf(50))
    assert_answers(analysis_of(spec), {"P(m > 0)": odds / (1 + odds)})


def test_the_survival_curve_of_intervals_is_turnbulls():
    # The likelihood p (p + q) q² is greatest where q is 2/3, the mass in (2, 3].
    spec = f"data: {{t: [0, 0, 2, 2], u: [1, 3, 3, 3]}}\n{RATE}t: Censored(Exponential(rate=r), until=u)"
    times, survival = kaplan_meier(lifetimes(analysis_of(spec).model.observations[0]), 0)
    assert list(times) == [0, 1, 3] and survival == pytest.approx([1, 2 / 3, 0], abs=1e-6)


def test_a_frequency_table_is_its_rows_repeated():
    analysis = analysis_of(f"data: {{y: [0, 1, 2, -1], n: [4, 3, 2, 0]}}\n{RATE}y: Weighted(Poisson(r), weights=n)")
    log_evidence = np.log(4**2 * special.gamma(9) / 13**9 / 2**2)
    assert_answers(analysis, {"E(r)": 9 / 13, "LogEvidence()": log_evidence, "Fisher(r, 2)": 4.5, "E(new(y))": 9 / 13})
    with pytest.raises(NoAnswer, match="repeat"):
        pointwise(analysis)


def test_a_row_without_weight_bounds_nothing():
    analysis = analysis_of(
        "data: {y: [1, 2, 9], n: [2, 3, 0]}\npriors:\n  t: Pareto(shape=1, minimum=1)\n"
        "likelihood:\n  y: Weighted(Uniform(0, t), weights=n)"
    )
    assert_answers(analysis, {"E(t)": 6 * 2 / 5})


def test_weighted_regression_with_an_unknown_variance():
    x, y, w = np.array([[0, 1, 2, 3.0], [1, 3, 2, 6], [2.5, 1, 0.5, 3]])
    analysis = analysis_of(
        f"data: {{x: {x.tolist()}, y: {y.tolist()}, w: {w.tolist()}}}\npriors:\n  a, b: Flat()\n"
        "  v: ScaledInverseChiSquared(4, s2=2)\nlikelihood:\n  y: Weighted(Normal(a + b * x, variance=v), weights=w)"
    )
    fit, (squares,), *_ = np.polyfit(x, y, 1, w=np.sqrt(w), full=True)
    assert_answers(analysis, {"E([b, a])": fit, "E(v)": (8 + squares) / (4 + w.sum() - 2 - 2)})


def test_mixture_weights_by_row():
    analysis = analysis_of(f"data: {{w: [0.1, 0.5], k: [0, 2]}}\n{RATE}k: Mixture([w, 1 - w], [Point(0), Poisson(r)])")
    zero = posterior_mean(lambda r: 0.3 + 0.7 * np.exp(-r), lambda r: (0.1 + 0.9 * np.exp(-r)) * r**2 * np.exp(-r))
    assert_answers(analysis, {"P(new(k, w=0.3) == 0)": zero})


@pytest.mark.parametrize(
    ("axis", "law", "baseline"),
    [
        ('levels(y, base="c")', "logit=b * x", 2),
        ('levels(y, base="b")', "softmax(concat(0, b * x))", 1),
        ('levels(y, base="b")', "softmax(concat(b * x, 0))", 1),
        ("2", "softmax([0, b[0] * x, b[1] * x])", 0),
        ("2", "softmax(c=0, a=b[0] * x, b=b[1] * x)", 2),
        ("2", "logit=concat(0, columns(x) @ [b])", 0),
    ],
)
def test_a_multinomial_logit_with_a_baseline(axis, law, baseline):
    x, y = np.array([0.1, 0.5, 1, 2, 3]), [0, 1, 2, 0, 2]
    analysis = analysis_of(
        f"data: {{x: {x.tolist()}, y: [a, b, c, a, c]}}\npriors:\n  b[{axis}]: Choice([-1, 2])\n"
        f"likelihood:\n  y: Categorical({law})"
    )
    slopes = np.insert([[-1, -1], [-1, 2], [2, -1], [2, 2]], baseline, 0, axis=1)
    chances = np.array([special.softmax(np.outer(x, b), axis=1)[range(5), y].prod() for b in slopes])
    assert_answers(
        analysis, {'P(new(y, x=1) == "a")': np.average(special.softmax(slopes, axis=1)[:, 0], weights=chances)}
    )


def test_capture_and_recapture():
    analysis = analysis_of(
        "data: {y: 7}\npriors:\n  N: DiscreteUniform(1, 90)\n"
        "likelihood:\n  y: Hypergeometric(population=N, successes=20, draws=30)"
    )
    sizes = np.arange(43, 91)
    chances = stats.hypergeom.pmf(7, sizes, 20, 30)
    assert_answers(
        analysis, {"E(N)": np.average(sizes, weights=chances), "E(new(y))": np.average(600 / sizes, weights=chances)}
    )
