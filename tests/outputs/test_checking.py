"""loo, compare and sensitivity, against closed forms."""

import json

import numpy as np
import pytest
from scipy import integrate, special, stats
from support import analyses_of, analysis_of

import specrunner
from specrunner import budgets
from specrunner.errors import SpecError
from specrunner.numerics.psis import smoothed_weights
from specrunner.outputs.checking import compare, loo
from specrunner.outputs.checking.pit import left_out_transforms
from specrunner.outputs.checking.pointwise import pointwise
from specrunner.outputs.checking.sensitivity import power_scaling_sensitivities, sensitivities
from specrunner.outputs.document.blocks import Table
from specrunner.spec.outputs import CompareOutput, Output

Y = np.random.default_rng(5).normal(1, 1, 20).round(2)
COUNTS = np.array([2, 0, 3, 1, 4, 2, 2, 5, 1, 3])


def normal(y=Y, prior="Normal(0, sd=2)"):
    return f"data: {{y: {y.tolist()}}}\npriors:\n  m: {prior}\nlikelihood:\n  y: Normal(m, sd=1)\n"


def normal_loo(y, prior_sd=2, prior_mean=0):
    precision = prior_sd**-2 + len(y) - 1
    return stats.norm.logpdf(y, (y.sum() - y + prior_mean / prior_sd**2) / precision, np.sqrt(1 + 1 / precision))


def criteria(text, **inference):
    return loo.stored(analysis_of(text, **inference), Output(kind="loo"))[0]


def near(answer, expected):
    return abs(answer["value"] - expected) < 4 * answer["error"] + 1e-9 < 0.5


def test_smoothing_agrees_with_arviz():
    from arviz_stats.base import array_stats

    ratios = np.random.default_rng(0).normal(size=(4, 2000)) * [[0.1], [1], [2], [4]]
    weights, k = smoothed_weights(ratios)
    log_weights, expected = array_stats.psislw(-ratios, axis=-1)
    assert k == pytest.approx(expected, abs=1e-9)
    assert weights == pytest.approx(np.exp(log_weights), rel=1e-8)


@pytest.mark.parametrize("method", ["auto", "mcmc"])
def test_criteria_of_a_normal_mean(method):
    found, exact = criteria(normal(), method=method), normal_loo(Y)
    variance = 1 / (0.25 + len(Y))
    residuals = Y - Y.sum() * variance
    penalty = (variance * residuals**2 + variance**2 / 2).sum()
    deviance = -2 * stats.norm.logpdf(residuals).sum() + len(Y) * variance
    assert near(found["elpd_loo"], exact.sum())
    assert found["elpd_loo"]["se"] == pytest.approx(np.sqrt(len(Y) * exact.var(ddof=1)), rel=0.02)
    assert [row["log_cpo"] for row in found["rows"].values()] == pytest.approx(exact, abs=0.03)
    assert near(found["p_waic"], penalty)
    assert near(found["elpd_waic"], stats.norm.logpdf(residuals, 0, np.sqrt(1 + variance)).sum() - penalty)
    assert near(found["deviance"], deviance)
    assert near(found["dic"], deviance + len(Y) * variance)
    assert near(found["p_dic"], len(Y) * variance)
    assert method == "mcmc" or all(found[name]["error"] < 1e-8 for name in ("elpd_loo", "waic", "dic", "p_variance"))


def test_each_criterion_s_error_is_its_spread_over_seeds(monkeypatch):
    monkeypatch.setattr(budgets, "INDEPENDENT_DRAWS", 2000)
    monkeypatch.setattr(budgets, "LOO_ROWS_ON_GRID", 0)
    runs = [criteria(normal(SPREAD / 3), seed=seed) for seed in range(30)]
    for name in ("elpd_loo", "p_loo", "elpd_waic", "p_waic", "deviance", "dic", "p_variance"):
        values, errors = np.transpose([(run[name]["value"], run[name]["error"]) for run in runs])
        assert 0.6 < values.std(ddof=1) / errors.mean() < 1.5, name


@pytest.mark.parametrize("method", ["auto", "mcmc"])
def test_loo_of_eight_schools_under_flat_priors(method):
    y, s = np.array([28, 8, -3, 7, -1, 1, 18, 12]), np.array([15, 10, 16, 11, 9, 11, 10, 18])

    def log_mass(y, s):
        def density(tau):
            w = 1 / (s**2 + tau**2)
            return stats.norm.pdf(y, w @ y / w.sum(), w**-0.5).prod() / np.sqrt(w.sum()) * 1e12

        return np.log(integrate.quad(density, 0, np.inf, epsrel=1e-11)[0])

    exact = sum(log_mass(y, s) - log_mass(np.delete(y, i), np.delete(s, i)) for i in range(8))
    priors = "priors:\n  m: Flat()\n  tau: Flat(lower=0)\n  t[row]: Normal(m, sd=tau)\n"
    text = f"data: {{y: {y.tolist()}, s: {s.tolist()}}}\n{priors}likelihood:\n  y: Normal(t, sd=s)"
    found = criteria(text, method=method)["elpd_loo"]
    assert near(found, exact) and (method == "mcmc" or found["error"] < 1e-5)


def test_an_outlier_is_fitted_again():
    y = np.array([0.1, -0.4, 0.3, 0.5, -0.2, 0.0, 0.2, -0.1, 0.4, -0.3, 45])
    found = pointwise(analysis_of(normal(y))).left_out
    assert found.refitted[-1] and not found.unreliable.any()
    assert found.elpd.values[-1] == pytest.approx(normal_loo(y)[-1], rel=1e-9)


def test_a_row_that_bounds_the_unknown_is_fitted_again():
    y = np.array([2.0, 7.5, 3.0, 4.0, 1.0])
    text = f"data: {{y: {y.tolist()}}}\npriors:\n  t: Pareto(shape=2, minimum=1)\nlikelihood:\n  y: Uniform(0, t)"
    found = pointwise(analysis_of(text)).left_out
    assert found.refitted[1]
    assert np.exp(found.elpd.values) == pytest.approx(
        [6 / 7 / 7.5, 6 / 7 * 4**6 / 7.5**7, *[6 / 7 / 7.5] * 3], rel=0.01
    )


def test_a_row_that_rules_out_a_state_is_fitted_again():
    text = "data: {y: [1, 1, 0]}\npriors:\n  p: Choice([0.5, 1])\nlikelihood:\n  y: Bernoulli(p)"
    assert np.exp(pointwise(analysis_of(text)).left_out.elpd.values) == pytest.approx([0.5, 0.5, 0.125 / 1.25])


SPREAD = np.random.default_rng(2).normal(0, 5, 80).round(2)


def test_unreliable_loo_is_withheld():
    text = f"data: {{y: {SPREAD.tolist()}}}\npriors:\n  t[row]: Normal(0, sd=5)\nlikelihood:\n"
    found = criteria(text + "  y: Normal(cumsum(t), sd=0.2)")
    assert not found["reliable"]
    assert found["elpd_loo"]["value"] is found["looic"]["value"] is None


@pytest.mark.parametrize(
    ("y", "priors", "law", "expected"),
    [
        (SPREAD, "t[row]: Normal(0, sd=5)", "Normal(t, sd=0.2)", stats.norm(0, np.hypot(5, 0.2)).logpdf),
        (np.arange(0, 3000, 50), "t[row]: Gamma(0.5, rate=0.001)", "Poisson(t)", stats.nbinom(0.5, 1 / 1001).logpmf),
        (np.arange(1, 900, 15), "t[row]: Beta(2, 3)", "Binomial(900, t)", stats.betabinom(900, 2, 3).logpmf),
        (
            np.tile([0.5, 20.5, 19.0], 15),
            "z[row]: Categorical([0.3, 0.7])",
            "Normal([0, 20][z], sd=1)",
            lambda y: np.log(0.3 * stats.norm.pdf(y) + 0.7 * stats.norm.pdf(y, 20)),
        ),
    ],
)
def test_an_unknown_for_each_row_is_integrated_out(y, priors, law, expected):
    found = pointwise(analysis_of(f"data: {{y: {y.tolist()}}}\npriors:\n  {priors}\nlikelihood:\n  y: {law}")).by_line[
        0
    ]
    assert found.integrated and not found.unreliable.any()
    assert found.elpd.values == pytest.approx(expected(y), abs=2e-3)


def test_an_unknown_that_two_lines_share_is_integrated_given_the_other():
    x = SPREAD + np.resize([0.3, -0.2, 0.1], 80)
    found = pointwise(
        analysis_of(f"""
        data: {{y: {SPREAD.tolist()}, x: {x.tolist()}}}
        priors:
          t[row]: Normal(0, sd=5)
        likelihood:
          y: Normal(t, sd=0.1)
          x: Normal(t, sd=1)
        """)
    ).left_out
    assert found.elpd.values[:80] == pytest.approx(
        stats.norm.logpdf(SPREAD, x * 25 / 26, np.sqrt(25 / 26 + 0.01)), abs=2e-3
    )


@pytest.mark.parametrize(
    ("effects", "mean"),
    [
        ("u[g], v[g]: Normal(0, sd=1)", "m + 3 * u[g] + (m + 3 * v[g]) * x"),
        ("u[g, 2]: MvNormal([m, m], covariance=[[9, 0], [0, 9]])", "u[g, 0] + u[g, 1] * x"),
    ],
)
def test_the_effects_of_small_groups_are_integrated_out(effects, mean):
    g, x = np.divmod(np.arange(60), 3)
    covariance = 4 * np.outer(1 + x, 1 + x) + 9 * (g[:, None] == g) * (1 + np.outer(x, x)) + np.eye(60)
    y = np.random.default_rng(1).multivariate_normal(np.zeros(60), covariance).round(2)
    precision = np.linalg.inv(covariance)
    expected = stats.norm(y - precision @ y / precision.diagonal(), precision.diagonal() ** -0.5)
    analysis = analysis_of(
        f"data: {{g: {g.tolist()}, x: {x.tolist()}, y: {y.tolist()}}}\npriors:\n  m: Normal(0, sd=2)\n  {effects}\n"
        f"likelihood:\n  y: Normal({mean}, sd=1)"
    )
    found = pointwise(analysis).left_out
    rows, line = found.regrouped, analysis.model.observations[0]
    assert rows.sum() > 10 and not (found.unreliable | found.refitted).any()
    assert (np.abs(found.elpd.values - expected.logpdf(y)) < np.minimum(5 * found.elpd.errors, 0.1))[rows].all()
    assert left_out_transforms(analysis, line)[0][rows] == pytest.approx(expected.cdf(y)[rows], abs=0.02)


def test_the_positive_effects_of_small_groups_are_integrated_out():
    g, y = np.arange(50) // 2, np.array([1, 30] * 5 + [4, 6] * 20)
    analysis = analysis_of(
        f"data: {{g: {g.tolist()}, y: {y.tolist()}}}\npriors:\n  b: Gamma(9, rate=30)\n  r[g]: Gamma(2, rate=b)\n"
        "likelihood:\n  y: Poisson(r[g])"
    )
    b, totals = np.linspace(0.01, 1.5, 600)[:, None], np.bincount(g, y)
    weights = special.softmax(
        stats.gamma.logpdf(b[:, 0], 9, scale=1 / 30) + stats.nbinom.logpmf(totals, 2, b / (b + 2)).sum(1)
    )
    expected = -np.log(weights @ (1 / stats.nbinom.pmf(y, 2 + totals[g] - y, (b + 1) / (b + 2))))
    found = pointwise(analysis).left_out
    assert found.regrouped[:10].all()
    assert (np.abs(found.elpd.values - expected) < 5 * found.elpd.errors)[:10].all()


def test_several_lines_and_a_missing_row():
    text = f"""
data: {{y: {[*Y.tolist(), None]}, c: {COUNTS.tolist()}}}
priors:
  m: Normal(0, sd=2)
  r: Gamma(2, rate=1)
likelihood:
  y: Normal(m, sd=1)
  c: Poisson(r)
""".replace("None", "NA")
    counts = stats.nbinom.logpmf(COUNTS, 2 + COUNTS.sum() - COUNTS, len(COUNTS) / (len(COUNTS) + 1))
    found = criteria(text)
    assert near(found["elpd_loo"], normal_loo(Y).sum() + counts.sum())
    assert len(found["rows"]) == 30


def test_comparison_by_loo_and_by_evidence():
    analyses = analyses_of(normal() + "scenarios:\n  wide:\n  wrong:\n    priors:\n      m: Normal(-1, sd=0.3)\n")
    by_loo, by_evidence = (
        block for block in compare.blocks(analyses, CompareOutput(kind="compare")) if isinstance(block, Table)
    )
    gaps = normal_loo(Y, 0.3, -1) - normal_loo(Y)
    name, *_, gap, se = by_loo.rows[1]
    assert name == "wrong"
    assert gap.value == pytest.approx(gaps.sum(), abs=1e-9)
    assert se.value == pytest.approx(np.sqrt(len(Y) * gaps.var(ddof=1)), rel=0.05)
    evidence = [stats.multivariate_normal.logpdf(Y - m, cov=np.eye(20) + sd**2) for m, sd in ((0, 2), (-1, 0.3))]
    assert by_evidence.rows[1][2].value == pytest.approx(np.exp(evidence[0] - evidence[1]), rel=1e-8)
    assert by_evidence.rows[1][3].value == pytest.approx(special.expit(evidence[1] - evidence[0]), rel=1e-8)


@pytest.mark.parametrize(
    ("other", "words"),
    [
        ("data: {y: [1, 2, 4]}", "different values of y"),
        ("data: {y: [1, 2]}", "different rows of y"),
        ("data: {y: [1, NA, 3]}", "different rows of y"),
        ("likelihood: {y: Poisson(m)}", "a probability, and the other a density"),
        ("likelihood:\n      y: Normal(m * lag(y), sd=1)", "different rows of y"),
        ("likelihood:\n      y: Censored(Exponential(rate=m), right=y > 2)", "censor different rows"),
    ],
)
def test_scenarios_with_other_data_are_refused_by_check(other, words):
    text = (
        normal(np.array([1, 2, 3]), "Gamma(2, rate=1)") + f"scenarios:\n  a:\n  b:\n    {other}\noutputs: [compare]\n"
    )
    with pytest.raises(SpecError, match=words):
        specrunner.check(text)


def test_power_scaling_agrees_with_arviz():
    from arviz_stats.base import array_stats

    x = np.random.default_rng(0).gamma(3, size=2000)
    parts, powers = np.array([-x, np.sin(3 * x), 40 * np.log(x)]), (1 / 1.01, 1.01)
    weights = (np.exp((np.array(powers)[:, None, None] - 1) * part) for part in parts)
    expected = [float(array_stats.power_scale_sense(x[None], *each, *powers)) for each in weights]
    assert power_scaling_sensitivities(x, parts) == pytest.approx(expected, rel=1e-6)


def test_sensitivity_against_the_scaled_posteriors_themselves():
    y, prior_precision = np.array([2.5, 3.1, 2.0, 2.8]), 4.0
    x = np.linspace(-2, 5, 20001)

    def cdf(prior_power, data_power):
        precision = prior_power * prior_precision + data_power * len(y)
        return stats.norm.cdf(x, data_power * y.sum() / precision, precision**-0.5)

    def distance(p, q):
        # Draws reach about four standard deviations, which sets the range that the distance is normalised over.
        p, q = (f[(cdf(1, 1) > 3e-5) & (cdf(1, 1) < 1 - 3e-5)] for f in (p, q))
        return np.sqrt((p * np.log2(2 * p / (p + q)) + q * np.log2(2 * q / (p + q))).sum() / (p + q).sum())

    expected = [
        max(distance(cdf(1, 1), cdf(*powers)), distance(1 - cdf(1, 1), 1 - cdf(*powers))) / np.log2(1.01)
        for powers in ((1.01, 1), (1, 1.01))
    ]
    assert sensitivities(analysis_of(normal(y, "Normal(0, sd=0.5)")))["m"] == pytest.approx(expected, rel=0.15)


@pytest.mark.parametrize(
    ("prior", "reading"),
    [
        ("Flat()", "hardly matters"),
        ("Normal(0, sd=50)", "hardly matters"),
        ("Normal(-2, sd=0.3)", "conflict"),
        ("Normal(1, sd=0.02)", "dominates"),
    ],
)
def test_readings_reach_the_results(prior, reading):
    stored = json.loads(specrunner.run(normal(prior=prior) + "outputs: [sensitivity, loo]").to_json())
    details = stored["scenarios"][0]["details"]
    assert reading in details["sensitivity"][0]["reading"]
    assert details["loo"][0]["reliable"]
