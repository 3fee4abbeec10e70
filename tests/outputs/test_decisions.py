"""Decisions, maximum likelihood, empirical Bayes, the normal approximation and summarised samples."""

import numpy as np
import pytest
from scipy import integrate, optimize, special, stats
from support import analyses_of, analysis_of, ask, assert_answers

import specrunner
from specrunner.errors import NoAnswer
from specrunner.exercises.exercise import ANYONE
from specrunner.exercises.keys import keys_of, open_exercise
from specrunner.numerics.optimum import Coordinate, Objective, maximum
from specrunner.outputs.document.charts import Chart, Curve
from specrunner.outputs.queries.estimation import optima

COUNTS = """
data: {y: [3, 5, 4]}
priors:
  t: Gamma(3, rate=1)
likelihood:
  y: Poisson(t)
decisions:
  d: {between: [0, inf]}
  g: {between: [-inf, inf]}
  capped: {between: [0, 2]}
  stock: range(0, 12)
questions:
  uses: E(d + g + capped + stock | d == 0 and g == 0 and capped == 0)
"""
RATE, DEMAND = stats.gamma(15, scale=1 / 4), stats.nbinom(15, 4 / 5)
PROFIT = "5 * min(new(y), stock) - 2 * stock"
ESTIMATES = {
    "ArgMin(E((d - t)^2))": 15 / 4,
    "ArgMin(E((d - t)^2 / t))": 14 / 4,
    "ArgMin(E(abs(d - t)))": RATE.median(),
    "ArgMin(E(where(d > t, d - t, 3 * (t - d))))": RATE.ppf(0.75),
    "ArgMin(P(abs(d - t) > 0.5))": optimize.brentq(lambda d: RATE.pdf(d + 0.5) - RATE.pdf(d - 0.5), 2, 5),
    "ArgMin(E(exp(g - t) - (g - t)))": 15 * np.log(5 / 4),
    "ArgMin(E((d - t)^2 + (g - 2 * d)^2))": [15 / 4, 15 / 2],
    "ArgMin(E((capped - t)^2))": 2,
    "Min(E((d - t)^2))": RATE.var(),
    f"ArgMax(E({PROFIT}))": DEMAND.ppf(0.6),
    "EVPI(-(d - t)^2)": RATE.var(),
    "MLE(1 / t)": 1 / 4,
    "NormalApprox(ETI(t))": stats.norm(14 / 4, np.sqrt(14) / 4).interval(0.95),
}


@pytest.mark.parametrize("method", ["auto", "quadrature", "mcmc"])
def test_estimates_lie_within_their_errors(method):
    analysis = analysis_of(COUNTS, method=method)
    for query, truth in ESTIMATES.items():
        found = ask(analysis, query)
        assert np.all(np.abs(np.subtract(found.value, truth)) <= 4 * np.array(found.error) + 1e-11), (query, found)
        assert np.all(np.array(found.error) < (0.15 if found.drawn else 1e-5)), (query, found)


@pytest.mark.parametrize(
    ("query", "truth", "searched"),
    [
        ("ArgMin(E(3 * (t^2 - 2 * g)^2 + t))", RATE.moment(2) / 2, False),
        ("ArgMin(E(max(g - t, 0) + 4 * max(t - g, 0)))", RATE.ppf(0.8), False),
        ("ArgMin(E((g - log(t)) * ((g > log(t)) - 0.1)))", np.log(RATE.ppf(0.1)), False),
        ("ArgMax(E(5 * min(new(y), d) - 2 * d))", DEMAND.ppf(0.6), False),
        ("ArgMin(E(abs(d - t) | t > 4))", RATE.isf(RATE.sf(4) / 2), False),
        ("ArgMin(E(abs(capped - t)))", 2, False),
        (
            "ArgMax(E(where(abs(2 * d - 2 * t) <= 1, 7, 2)))",
            optimize.brentq(lambda d: RATE.pdf(d + 0.5) - RATE.pdf(d - 0.5), 2, 5),
            False,
        ),
        ("ArgMin(P(abs(d - t) > 0.25 | t > 5))", 5.25, False),
        (
            "ArgMin(P(abs(g - log(t)) > 1.5))",
            optimize.brentq(lambda g: 15 * 3 - 4 * np.exp(g) * 2 * np.sinh(1.5), 0, 2),
            False,
        ),
        ("ArgMin(P(abs(capped - t) > 0.25))", 2, True),
        # These only look like such losses: they have a jump, two corners, or a slope that varies.
        ("ArgMin(E(abs(d - t) + (d > t)))", optimize.brentq(lambda d: 2 * RATE.cdf(d) - 1 + RATE.pdf(d), 2, 5), True),
        (
            "ArgMin(E(abs(d - t) + abs(d - 2 * t)))",
            optimize.brentq(lambda d: RATE.cdf(d) + RATE.cdf(d / 2) - 1, 2, 9),
            True,
        ),
        ("ArgMin(E(t * abs(d - t)))", stats.gamma(16, scale=1 / 4).median(), True),
    ],
)
def test_a_standard_loss_needs_no_search(query, truth, searched, monkeypatch):
    searches = []
    monkeypatch.setattr(optima, "maximum", lambda *given: searches.append(given) or maximum(*given))
    assert ask(analysis_of(COUNTS), query).value == pytest.approx(truth, rel=1e-6 if searched else 1e-9)
    assert bool(searches) == searched


def test_the_likeliest_window_need_not_hold_the_mode():
    spec = (
        "priors:\n  t: Mixture([0.2, 0.8], [Normal(0, sd=0.05), Normal(6, sd=1)])\ndecisions:\n  d: {between: [-9, 9]}"
    )
    analysis = analysis_of(f"{spec}\nquestions:\n  q: E(t + d | d == 0)")
    assert ask(analysis, "ArgMin(P(abs(d - t) > 1))").value == pytest.approx(6)


def test_a_squared_loss_has_exact_answers():
    analysis = analysis_of(COUNTS)
    assert [ask(analysis, f"{kind}(E((d - t / 7)^2))").exact for kind in ("ArgMin", "Min")] == ["15/28", "15/784"]


@pytest.mark.parametrize(
    ("prior", "loss"),
    [
        ("Choice([1, 3])", "abs(d - t)"),
        ("Mixture([0.5, 0.5], [Uniform(0, 1), Uniform(2, 3)])", "abs(d - t)"),
        ("Mixture([0.5, 0.5], [Normal(-3, sd=1), Normal(3, sd=1)])", "abs(d - t) > 0.5"),
        ("Beta(3, 3)", "abs(d - t) > 2"),
        ("Cauchy(location=0, scale=1)", "abs(d - t)"),
        ("StudentT(df=2, location=0, scale=1)", "(d - t)^2"),
    ],
)
def test_a_standard_loss_may_have_no_one_best_decision(prior, loss):
    spec = f"priors:\n  t: {prior}\ndecisions:\n  d: {{between: [-9, 9]}}\nquestions:\n  q: E(t + d | d == 0)"
    assert ask(analysis_of(spec), f"ArgMin(E({loss}))").value is None


def test_options_are_listed_set_and_valued():
    k = np.arange(200)
    profits = [DEMAND.pmf(k) @ (5 * np.minimum(k, stock) - 2 * stock) for stock in range(13)]
    perfect = 3 * DEMAND.pmf(k) @ np.minimum(k, 12)
    expected = {
        f"E({PROFIT})": profits,
        f"E({PROFIT} | stock == 2)": profits[2],
        f"EVPI({PROFIT})": perfect - max(profits),
        "E(abs(d - t) | d == ArgMin(E((d - t)^2)))": RATE.expect(lambda t: abs(t - 15 / 4), points=[15 / 4], ub=50),
        "Prior(ArgMin(E((d - t)^2)))": 3,
        "ArgMin(E((d - [1, 2] * t)^2))": [15 / 4, 15 / 2],
        "ArgMin(E(exp(t - d)))": None,
        "Max(E(g * t))": None,
        "ArgMin(P(capped != t))": None,
        "ArgMin(E((g^2 - t)^2))": None,
    }
    assert_answers(analysis_of(COUNTS), expected)


def test_ties_plateaus_and_jumps():
    spec = """
    priors:
      k: Choice([1, 2, 5, 9])
      j: Binomial(5, 0.3)
    decisions:
      d: {between: [0, 10]}
      action: [treat, wait]
    derived:
      u: where(action == "treat", 1.5, j) + 0 * d
    """
    expected = {
        "ArgMin(E(abs(d - k)))": None,
        "Min(E(abs(d - k)))": 11 / 4,
        "ArgMin(E(abs(d - j)))": 1,
        "ArgMin(P(d != j))": 1,
        "ArgMax(E(d * (d <= k)))": 5,
        "ArgMax(E(d * (d < k)))": None,
        "ArgMax(E(u | d == 0))": None,
        "Max(E(u | d == 0))": 1.5,
    }
    assert_answers(analysis_of(spec), expected)


def test_a_narrow_window_finds_the_higher_of_two_modes():
    spec = """
    priors:
      t: Mixture([0.8, 0.2], [Normal(0, sd=1), Normal(40, sd=0.05)])
    decisions:
      d: {between: [-inf, inf]}
    questions:
      best: ArgMax(P(abs(d - t) < 0.1))
    """
    assert_answers(analysis_of(spec), {"ArgMax(P(abs(d - t) < 0.1))": 40})


def test_a_scenario_has_its_own_options():
    spec = """
    data: {most: 3}
    priors:
      t: Exponential(rate=0.2)
    decisions:
      n: range(0, most)
    scenarios:
      few: {}
      many: {decisions: {n: [2, 4.5, 9]}}
    questions:
      best: ArgMin(E((n - t)^2))
    """
    assert [ask(each, "ArgMin(E((n - t)^2))").value for each in analyses_of(spec)] == [3, 4.5]


@pytest.mark.parametrize("seed", range(40))
def test_the_search_covers_the_peak_at_any_scale(seed):
    rng = np.random.default_rng(seed)
    scale, height = 10 ** rng.uniform(-6, 6, 2)
    top, tilt = scale * rng.normal() * 10 ** rng.uniform(0, 3), rng.uniform(0.1, 0.9)
    shape = [lambda z: -(z**2), lambda z: z - np.exp(min(z, 600)), lambda z: min(tilt * z, (tilt - 1) * z)][seed % 3]
    objective = Objective(lambda x: height * (shape((x[0] - top) / scale) - 1), lambda a, b: 0, "f")
    best = maximum(objective, [Coordinate("x", -np.inf, np.inf, top + scale * rng.normal(size=5) * 3)])
    assert not best.doubt and abs(best.point[0] - top) <= 3 * best.error[0] + 1e-12 * abs(top) <= 1e-6 * scale


def test_the_search_refuses_an_asymptote():
    with pytest.raises(NoAnswer, match="rises without limit"):
        maximum(Objective(lambda x: np.tanh(x[0]), lambda a, b: 0, "f"), [Coordinate("x", 0, np.inf, np.ones(1))])


def test_maximum_likelihood_at_edges_and_where_there_is_none():
    spec = """
    data: {x: [-2, -1, 1, 2], y: [0, 0, 1, 1], z: [0, 0], w: [1.5, 3], u: 12}
    priors:
      b: Normal(0, sd=3)
      r: Gamma(1, rate=1)
      t, m: Uniform(0, 10)
    likelihood:
      y: Bernoulli(invlogit(b * x))
      z: Poisson(r)
      w: Uniform(0, t)
      u: Normal(m, sd=1)
    """
    assert_answers(analysis_of(spec), {"MLE(b)": None, "MLE(r)": 0, "MLE(t)": 3, "MLE(m)": None})


def test_a_strong_prior_does_not_move_the_mle_and_the_approximation_is_joint():
    x, y = np.array([1, 2, 3, 4, 6]), np.array([2.1, 2.9, 4.4, 4.8, 7.5])
    spec = f"""
    data: {{x: {x.tolist()}, y: {y.tolist()}}}
    priors:
      a, b: Normal(0, sd=0.1)
    likelihood:
      y: Normal(a + b * x, sd=2)
    """
    design = np.column_stack([np.ones(5), x])
    covariance = np.linalg.inv(design.T @ design / 4 + 100 * np.eye(2))
    expected = {"[MLE(b), MLE(a)]": np.polyfit(x, y, 1), "NormalApprox(Var(a + b))": covariance.sum()}
    assert_answers(analysis_of(spec), expected)


def test_empirical_bayes_for_a_beta_binomial():
    y = np.array([1, 9, 4, 12, 2, 7, 15, 3])
    spec = f"""
    data: {{y: {y.tolist()}}}
    priors:
      a, b: EmpiricalBayes(lower=0)
      p[row]: Beta(a, b)
    likelihood:
      y: Binomial(20, p)
    """

    def score(ab):
        shared = special.digamma(ab.sum()) - special.digamma(ab.sum() + 20)
        return [
            np.sum(special.digamma(own + k) - special.digamma(own) + shared)
            for own, k in zip(ab, (y, 20 - y), strict=True)
        ]

    a, b = optimize.fsolve(score, [1, 3], xtol=1e-12)
    assert_answers(analysis_of(spec), {"[E(a), E(b)]": [a, b], "E(p)": (a + y) / (a + b + 20)})


def test_empirical_bayes_by_quadrature():
    spec = """
    data: {y: [0, 9, 22]}
    priors:
      s: EmpiricalBayes(lower=0)
      t[row]: Normal(1.5, sd=s)
    likelihood:
      y: Poisson(exp(t))
    """
    t = np.linspace(-25, 8, 4001)

    def minus_log_evidence(s):
        return -np.log(
            integrate.trapezoid(stats.poisson.pmf([[0], [9], [22]], np.exp(t)) * stats.norm.pdf(t, 1.5, s), t)
        ).sum()

    assert_answers(analysis_of(spec), {"E(s)": optimize.minimize_scalar(minus_log_evidence, (1, 2)).x}, rtol=1e-5)


@pytest.mark.parametrize("y", [[1.0, 4.0], [2.0, 3.5, 9.0], [1.0, 2.0, 2.5, 7.0, 11.0]])
def test_summaries_give_the_likelihood_of_the_values(y):
    spec = f"""
    derived:
      y: summarised(n={len(y)}, mean={np.mean(y)}, variance={np.var(y, ddof=1)})
    priors:
      mu: Normal(0, sd=5)
    likelihood:
      y: Normal(mu, sd=2)
    """
    evidence = stats.multivariate_normal(cov=25 + 4 * np.eye(len(y))).logpdf(y)
    assert_answers(analysis_of(spec), {"LogEvidence()": evidence, "sum(y) + sd(y)": sum(y) + np.std(y, ddof=1)})


@pytest.mark.parametrize(
    "use",
    [
        "questions: {q: 'P(max(rep(y)) > max(y))'}",
        "questions: {q: 'y[0]'}",
        "questions: {q: 'mean(y^3)'}",
        *(f"outputs: [{output}]" for output in ("loo", "data", "r2", "plot: ppc", "summary: y - mu", "code: stan")),
        "description: '{{ y }}'",
    ],
)
def test_nothing_reads_the_values_of_a_summarised_sample(use):
    spec = "derived:\n  y: summarised(n=4, mean=1, sd=2)\npriors:\n  mu: Flat()\nlikelihood:\n  y: Normal(mu, sd=2)\n"
    with pytest.raises(specrunner.SpecError, match=r"known only by|no name"):
        specrunner.check(spec + use)


def curves_of(spec):
    charts = [block for block in specrunner.run(spec).results.blocks if isinstance(block, Chart)]
    return [{mark.label: mark for mark in chart.panels[0].marks if isinstance(mark, Curve)} for chart in charts]


def test_plots_hold_the_expected_loss_and_the_likelihood():
    plots = "  loss: E((capped - t)^2)\noutputs:\n- plot: {kind: answer, of: loss}\n"
    plots += "- plot: {kind: posterior, likelihood: true}"
    answer, posterior = curves_of(COUNTS + plots)
    np.testing.assert_allclose(answer[""].y, RATE.var() + (answer[""].x - 15 / 4) ** 2)
    x, y = posterior["likelihood"].x, posterior["likelihood"].y
    np.testing.assert_allclose(y, stats.gamma(13, scale=1 / 3).pdf(x), atol=0.01)


def test_a_plot_over_a_sweep():
    spec = (
        "priors:\n  p: Beta(1, 1)\nlikelihood:\n  k: Binomial(4, p)\nsweep: {k: 'range(0, 4)'}\nquestions: {m: E(p)}\n"
    )
    ((curve,),) = (each.values() for each in curves_of(spec + "outputs:\n- plot: {kind: answer, of: m}"))
    np.testing.assert_allclose([curve.x, curve.y], [np.arange(5), np.arange(1, 6) / 6])


def test_a_check_on_ones_own_statistic():
    spec = COUNTS + "derived:\n  total: sum(y)\noutputs:\n- plot: {kind: ppc, of: total}"
    tables = (block for block in specrunner.run(spec).results.blocks if "statistic" in getattr(block, "header", ()))
    ((_, observed, below, _),) = next(tables).rows
    assert observed.value == 12 and abs(below.value - stats.nbinom(15, 4 / 7).cdf(12)) < 4 * below.error


def test_keys_want_the_very_option_and_a_near_estimate():
    asked = f"  stock: ArgMax(E({PROFIT}))\n  d: ArgMin(E(abs(d - t)))\n  mle: MLE(t)\n  sd: NormalApprox(SD(t))\n"
    exercise = open_exercise(COUNTS.partition("  uses")[0] + asked + "  ends: ArgMax(capped - g^2)")
    stock, *others = (key.accepted for key in keys_of(exercise, exercise.analyses(exercise.variant(ANYONE)))[:4])
    assert (stock.value, stock.error) == (DEMAND.ppf(0.6), 0)
    assert all(1e-4 < key.error < 0.1 * RATE.std() for key in others)


def test_an_empirical_bayes_key_has_a_tolerance():
    spec = "data: {x: [1, 9]}\npriors:\n  v: EmpiricalBayes(lower=0)\n  t[row]: Normal(5, variance=v)\n"
    exercise = open_exercise(spec + "likelihood:\n  x: Normal(t, sd=1)\nquestions: {v: E(v)}")
    (key,) = keys_of(exercise, exercise.analyses(exercise.variant(ANYONE)))
    assert key.answer.value == pytest.approx(15) and 0.01 < key.accepted.error < 1
