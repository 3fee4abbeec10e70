"""What a reader is shown: the order and content of summaries, comparisons, and the shapes of figures."""

import json

import numpy as np
import pytest
from scipy import special, stats

import specrunner
from specrunner.outputs.document.blocks import Diagram, Heading, Note, Table
from specrunner.outputs.document.charts import Band, Chart, Curve, Intervals
from specrunner.outputs.plots.predictive.bands import smoothed
from specrunner.posterior.estimate import Estimate
from specrunner.report.markup.rounding import Rounding


def of_kind(result, kind):
    return [block for block in result.results.blocks if isinstance(block, kind)]


def marks(result, kind, panel=0):
    return [mark for mark in of_kind(result, Chart)[-1].panels[panel].marks if isinstance(mark, kind)]


GROUPS = f"""
data: {{y: {list(range(30))}}}
priors:
  u[30]: Normal(m, sd=2)
  m: Normal(0, sd=10)
derived: {{high: m > 14, padded: "concat(0, m)"}}
likelihood: {{y: "Normal(u, sd=1)"}}
"""


def test_the_summary_leads_with_the_top_of_a_hierarchy_and_stores_every_row():
    result = specrunner.run(GROUPS + "outputs: [summary]")
    numbers, events = of_kind(result, Table)
    assert [row[0].name for row in numbers.rows[:3]] == ["m", "padded[1]", "u[0]"]
    assert events.header == ("", "probability")
    precision = 30 / 5 + 1 / 100
    assert events.rows[0][1].value == pytest.approx(stats.norm.sf(14, 87 / precision, precision**-0.5))
    stored = json.loads(result.results.to_json())["scenarios"][0]["summary"]
    assert list(stored) == [*(f"u[{i}]" for i in range(30)), "m", "high", "padded[0]", "padded[1]"]
    assert len(repr(result).splitlines()) < 32


def test_the_terminal_obeys_the_summary_and_is_short_for_a_sweep():
    assert "u[" not in repr(specrunner.run(GROUPS + "outputs: [summary: [m]]"))
    swept = specrunner.run("data: {a: 1}\npriors: {p: 'Beta(a, 1)'}\nsweep: {a: 'range(1, 20)'}\noutputs: []")
    assert repr(swept).endswith("and 12 more scenarios in the report")


def test_a_correlation_matrix_shows_each_pair_once():
    result = specrunner.run("priors: {'R[3, 3]': LKJ(2)}\noutputs: [summary, plot: forest]")
    assert [row[0].name for row in of_kind(result, Table)[0].rows] == ["R[0, 1]", "R[0, 2]", "R[1, 2]"]
    assert len(marks(result, Intervals)[0].rows) == 3


@pytest.mark.parametrize(
    ("ends", "error", "text"),
    [
        ([0.98765, 12.3456], 0, "[0.99, 12.35]"),
        ([-0.012345, 3.45678], 0, "[-0.012, 3.457]"),
        ([0.5, 0.98765], 0, "[0.5000, 0.9877]"),
        ([0.025, 0.975], 0, "[0.025, 0.975]"),
        ([0, 0.21234], 0, "[0, 0.2123]"),
        ([1.234, 5.678], [0.01, 0.1], "[1.2, 5.7]"),
        ([0.00123, 5.678], [0.0001, 0.1], "[0.0012, 5.7]"),
        ([0.61234, 0.9999973], 0, "[0.6123400, 0.9999973]"),
    ],
)
def test_the_ends_of_an_interval_have_the_same_decimals(ends, error, text):
    assert Rounding(terse=True).text(Estimate(ends, error)) == text


def test_a_table_of_selections_is_named_and_sorted_but_stored_as_it_was():
    result = specrunner.run("""
data: {p: {air: 0.9, acid: 0.2}}
priors: {"used[p]": Bernoulli(p)}
questions: {models: Table(used)}
outputs: []
""")
    rows = of_kind(result, Table)[-1].rows
    assert [row[0] for row in rows] == ["{air}", "{air, acid}", "none", "{acid}"]
    assert [row[1].value for row in rows] == pytest.approx([0.72, 0.18, 0.08, 0.02])
    assert result.results.scenarios[0].answers["models"].value["1, 0"] == pytest.approx(0.72)


def test_contrasts_are_labelled_differences():
    result = specrunner.run("""
data: {m: {A: 1, B: 4, C: 2}}
priors: {"mu[m]": "Normal(m, sd=1)"}
questions: {above: P(contrasts(mu) > 0)}
outputs: [summary: [contrasts(mu)]]
""")
    answer = result.results.scenarios[0].answers["above"]
    assert answer.labels == ("B - A", "C - A", "C - B")
    assert answer.value == pytest.approx(stats.norm.cdf(np.array([3, 1, -2]) / np.sqrt(2)))


def test_compare_by_dic_and_waic():
    y = np.array([1.2, 0.4, 2.2, 1.9])
    result = specrunner.run(f"""
data: {{y: {y.tolist()}, s: 1}}
priors: {{m: "Normal(0, sd=s)"}}
likelihood: {{y: "Normal(m, sd=1)"}}
sweep: {{s: [0.2, 5]}}
outputs: [compare: [dic, waic]]
""")
    (table,) = of_kind(result, Table)
    assert table.header == ("scenario", "deviance", "p_dic", "dic", "p_waic", "waic")
    for row, s in zip(table.rows, (5, 0.2), strict=True):
        v = 1 / (4 + s**-2)
        m = v * y.sum()
        deviance, penalty = -2 * stats.norm.logpdf(y, m).sum() + 4 * v, np.sum(v * (y - m) ** 2 + v**2 / 2)
        waic = -2 * (stats.norm.logpdf(y, m, np.sqrt(1 + v)).sum() - penalty)
        assert [cell.value for cell in row[1:]] == pytest.approx([deviance, 4 * v, deviance + 4 * v, penalty, waic])


def test_a_negative_p_dic_is_explained():
    result = specrunner.run("""
data: {y: [4]}
priors: {t: "Normal(0, sd=3)"}
likelihood: {y: "Normal(t^2, sd=1)"}
outputs: [loo]
""")
    assert any("p_dic is negative" in note.text for note in of_kind(result, Note))


def shares_below(result):
    curve = marks(result, Curve, panel=1)[-1]
    return curve.x, curve.y


@pytest.mark.parametrize("count", [6, 60])
def test_the_pit_of_counts_is_that_of_the_negative_binomial(count):
    y = np.random.default_rng(1).poisson(3, count)
    result = specrunner.run(
        f"data: {{y: {y.tolist()}}}\npriors: {{r: 'Gamma(2, rate=1)'}}\nlikelihood: {{y: Poisson(r)}}\n"
        "outputs: [plot: loo_pit]"
    )
    low, high = stats.nbinom.cdf([y - 1, y], 2 + y.sum() - y, count / (count + 1))
    u, shares = shares_below(result)
    np.testing.assert_allclose(shares, ((u[:, None] - low) / (high - low)).clip(0, 1).mean(axis=1), atol=0.004)


def test_the_pit_integrates_out_an_effect_for_each_row():
    y = np.random.default_rng(2).normal(0, 3, 50).round(2)
    result = specrunner.run(
        f"data: {{y: {y.tolist()}}}\npriors: {{m: Flat(), 'u[50]': 'Normal(m, sd=3)'}}\n"
        "likelihood: {y: 'Normal(u, sd=1)'}\noutputs: [plot: loo_pit]"
    )
    expected = stats.norm.cdf(y, (y.sum() - y) / 49, np.sqrt(10 * 50 / 49))
    u, shares = shares_below(result)
    assert np.all(shares >= (expected < u[:, None] - 0.004).mean(axis=1) - 1e-9)
    assert np.all(shares <= (expected < u[:, None] + 0.004).mean(axis=1) + 1e-9)


def test_the_pit_of_a_censored_row_is_spread_beyond_its_bound():
    t, c = np.array([2, 3, 5, 7.0]), np.array([0, 0, 0, 1])
    result = specrunner.run(f"""
data: {{t: {t.tolist()}, c: {c.tolist()}}}
priors: {{r: "Gamma(2, rate=1)"}}
likelihood: {{t: "Censored(Exponential(rate=r), right=c)"}}
outputs: [plot: loo_pit]
""")
    low = stats.lomax.cdf(t, 4 + c, scale=1 + t.sum() - t)
    u, shares = shares_below(result)
    np.testing.assert_allclose(shares, ((u[:, None] > low[:3]).sum(axis=1) + ((u - low[3]) / (1 - low[3])).clip(0)) / 4)


def test_the_hazard_at_given_predictors():
    result = specrunner.run("""
data: {t: [2, 3, 5], x: [1, 2, 1]}
priors: {r: "Gamma(2, rate=1)"}
likelihood: {t: "Exponential(rate=r * x)"}
outputs: [plot: {kind: hazard, at: {x: [1, 3]}}]
""")
    for curve, x in zip(marks(result, Curve), (1, 3), strict=True):
        np.testing.assert_allclose(curve.y, x * stats.gamma.median(5, scale=1 / 14), rtol=0.04)


def test_the_hazard_of_whole_times_is_a_probability():
    result = specrunner.run("""
data: {t: [0, 2, 5, 1]}
priors: {p: "Beta(1, 1)"}
likelihood: {t: "NegativeBinomial(successes=1, p=p)"}
outputs: [plot: hazard]
""")
    np.testing.assert_allclose(marks(result, Curve)[0].y, stats.beta.median(5, 9), rtol=0.04)


def test_the_hazard_of_a_weibull():
    t, c = np.array([2, 3, 5, 7, 8, 9, 4.5]), np.array([0, 0, 0, 1, 0, 1, 0])
    result = specrunner.run(f"""
data: {{t: {t.tolist()}, c: {c.tolist()}}}
priors: {{r: "Gamma(2, rate=1)"}}
likelihood: {{t: "Censored(Weibull(shape=2, rate=r), right=c)"}}
outputs: [plot: hazard]
""")
    median, crude = marks(result, Curve)
    np.testing.assert_allclose(median.y, 2 * median.x * stats.gamma.median(7, scale=1 / (1 + t @ t)), rtol=0.04)
    assert crude.y == pytest.approx(5 / t.sum())


def test_without_data_the_report_speaks_of_the_prior():
    result = specrunner.run(
        "priors: {a: 'Beta(2, 3)', b: 'Beta(2, 2)'}\noutputs: [summary, plot: posterior, plot: pairs, plot: laplace]"
    )
    words = [block.text for block in of_kind(result, Heading)] + [chart.caption for chart in of_kind(result, Chart)]
    assert "Prior distribution" in words
    assert not any("posterior" in text.lower() for text in words)


def test_the_bands_of_a_fit_are_smooth_and_true():
    x = np.arange(1.0, 9)
    result = specrunner.run(f"""
data: {{x: {x.tolist()}, y: {(2 * x).tolist()}}}
priors: {{b: Flat()}}
likelihood: {{y: "Normal(b * x, sd=1)"}}
outputs: [plot: fit]
""")
    band = marks(result, Band)[0]
    half = special.ndtri(0.975) * np.sqrt(1 + band.x**2 / (x @ x))
    np.testing.assert_allclose([band.low, band.high], [2 * band.x - half, 2 * band.x + half], atol=0.07)
    assert np.abs(np.diff([band.low, band.high], 2)).max() < 0.005


def test_smoothing_keeps_a_true_step():
    step = np.repeat([0.0, 5.0], 25)
    noisy = step + np.random.default_rng(0).normal(0, 0.03, 50)
    curve = smoothed(noisy, np.full(50, 0.03))
    np.testing.assert_allclose(curve, step, atol=0.11)
    assert np.abs(np.diff(curve[:15], 2)).max() < 0.005


TRIAL = """
data:
  site: [north, north, east, east, west, west]
  arm: [0, 1, 0, 1, 0, 1]
  y: [1, 3, 2, 5, 0, 2]
priors: {b: "Normal(0, sd=5)", m: "Normal(0, sd=5)", "u[site]": "Normal(m, sd=1)"}
likelihood: {y: "Normal(u[site] + b * arm, sd=1)"}
"""


def test_a_fit_prefers_a_predictor_to_a_group_and_keeps_the_order_of_the_data():
    assert of_kind(specrunner.run(TRIAL + "outputs: [plot: fit]"), Chart)[0].panels[0].x_label == "arm"
    by_site = of_kind(specrunner.run(TRIAL + "outputs: [plot: {kind: fit, x: site}]"), Chart)[0].panels[0]
    assert by_site.categories == ("north", "east", "west")


def test_rows_at_one_place_share_a_band():
    result = specrunner.run("""
data: {x: [1, 1, 2, 2, 3, 3], y: [0, 2, 3, 5, 4, 8]}
priors: {"u[6]": "Normal(0, sd=1000)"}
likelihood: {y: "Normal(u, sd=1)"}
outputs: [plot: {kind: fit, x: x}]
""")
    assert marks(result, Curve)[0].y == pytest.approx([1, 4, 6], abs=0.05)


def test_a_forest_pairs_the_cells_of_a_table():
    result = specrunner.run("""
data: {m: {A: {f: 1, m: 2}, B: {f: 3, m: 4}, C: {f: 5, m: 6}}, g: [A, B, C], sex: [f, m]}
priors: {"mu[g, sex]": "Normal(m, sd=1)"}
outputs: [plot: forest]
""")
    first, second = marks(result, Intervals)
    assert first.rows == second.rows == ("μ[A, ·]", "μ[B, ·]", "μ[C, ·]")
    np.testing.assert_allclose([first.centre, second.centre], [[1, 3, 5], [2, 4, 6]], atol=1e-5)


def test_the_graph_of_the_observed_variables():
    result = specrunner.run("""
data: {age: [1, 2, 4], marriage: [3, 1, 2], divorce: [2, 2, 5], wide: 9}
priors: {a: "Normal(0, sd=wide)", b: "Normal(0, sd=wide)", c: "Normal(0, sd=wide)"}
derived: {M: standardize(marriage), mu: b * age^2 + c * marriage}
likelihood: {M: "Normal(a * age, sd=1)", divorce: "Normal(mu, sd=1)"}
outputs: [plot: {kind: graph, observed: true}]
""")
    assert set(of_kind(result, Diagram)[0].edges) == {("age", "M"), ("age", "divorce"), ("M", "divorce")}


def test_numeric_labels_are_not_repeated():
    result = specrunner.run("""
data: {age: [8, 15]}
priors: {"m[age]": "Normal(age, sd=1)"}
outputs: []
""")
    assert "8: 8" not in result.markdown and r"(8,\ 15)" in result.markdown
