import numpy as np
import pytest
from scipy import special, stats

import specrunner
from specrunner.errors import SpecError
from specrunner.outputs.document.blocks import Diagram, Note, Table
from specrunner.outputs.document.charts import Band, Chart, Curve, Intervals, Points, Stems
from specrunner.outputs.plots.predictive.kaplan_meier import kaplan_meier

COIN = "data: {y: 7}\npriors:\n  p: Beta(2, 3)\nlikelihood:\n  y: Binomial(10, p)\n"
X, Y = np.arange(8.0), np.array([1.2, 2.9, 5.3, 6.8, 9.4, 10.7, 13.1, 15.2])
LINE = (
    f"data: {{x: {X.tolist()}, y: {Y.tolist()}}}\npriors:\n  a, b: Flat()\nlikelihood:\n  y: Normal(a + b * x, sd=1)\n"
)
LIVES = """
data: {t: [2, 3, 5, 8, 8, 1, 1, 2, 4, 6], alive: [0, 0, 0, 1, 1, 0, 0, 0, 0, 1], arm: [a, a, a, a, a, b, b, b, b, b]}
priors:
  rate[arm]: Gamma(1, rate=1)
likelihood:
  t: Censored(Exponential(rate=rate[arm]), right=alive)
"""


def shown(spec, plot, kind=Chart):
    blocks = specrunner.run(f"{spec}outputs:\n  - plot: {plot}\n").results.blocks
    return [block for block in blocks if isinstance(block, kind)]


def marks(panel, kind, role="posterior"):
    return [mark for mark in panel.marks if isinstance(mark, kind) and mark.role == role]


def test_posterior_prior_and_interval():
    (panel,) = shown(COIN + "report: {interval: eti, level: 0.9}\n", "posterior")[0].panels
    for role, law in (("prior", stats.beta(2, 3)), ("posterior", stats.beta(9, 6))):
        (curve,) = marks(panel, Curve, role)
        assert curve.y == pytest.approx(law.pdf(curve.x), abs=1e-4)
    assert marks(panel, Band)[0].x[[0, -1]] == pytest.approx(stats.beta(9, 6).interval(0.9), abs=1e-5)
    assert panel.title.startswith("90% ETI: 0.39")


def test_scenarios_share_one_prior_only_if_it_is_the_same():
    (same,) = shown(COIN + "sweep: {y: [1, 5, 9]}\n", "posterior")[0].panels
    assert (len(marks(same, Curve)), len(marks(same, Curve, "prior"))) == (3, 1)
    scenarios = "scenarios:\n  one:\n  two:\n    priors:\n      p: Beta(5, 5)\n"
    assert len(marks(shown(COIN + scenarios, "posterior")[0].panels[0], Curve, "prior")) == 2


def test_an_improper_prior_is_left_out_with_a_word():
    (chart,) = shown(LINE, "posterior")
    assert "improper" in chart.caption
    assert not marks(chart.panels[0], Curve, "prior")


def test_a_vague_prior_is_a_density_across_the_posterior_unless_it_would_be_a_spike():
    spec = "data: {y: [3, 5]}\npriors:\n  r: Gamma(0.5, rate=0.1)\nlikelihood:\n  y: Poisson(r)\n"
    (curve,) = marks(shown(spec, "posterior")[0].panels[0], Curve, "prior")
    inside = curve.x > 0
    assert curve.x.max() < 15
    assert curve.y[inside] == pytest.approx(stats.gamma.pdf(curve.x[inside], 0.5, scale=10), rel=1e-4)
    (chart,) = shown(spec.replace("0.5, rate=0.1", "0.001, rate=0.001"), "posterior")
    assert "too diffuse" in chart.caption
    assert not marks(chart.panels[0], Curve, "prior")


def test_the_categories_of_a_multinomial_are_not_rows():
    spec = "data: {y: [5, 3]}\npriors:\n  p[2]: Dirichlet([1, 1])\nderived: {odds: p / (1 - p)}\n"
    (chart,) = shown(spec + "likelihood:\n  y: Multinomial(8, p)\n", "posterior")
    assert [panel.x_label for panel in chart.panels] == ["p[0]", "p[1]", "odds[0]", "odds[1]"]


def test_labels_and_point_masses_are_stems():
    (panel,) = shown("priors:\n  s: Categorical(wet=0.2, dry=0.8)\n", "posterior")[0].panels
    (stems,) = marks(panel, Stems)
    found = {panel.categories[int(x)]: mass for x, mass in zip(stems.x, stems.mass, strict=True)}
    assert found == pytest.approx({"wet": 0.2, "dry": 0.8})
    spike = COIN.replace("Beta(2, 3)", "Mixture([0.5, 0.5], [Point(0.5), Beta(1, 1)])")
    (stems,) = marks(shown(spike, "posterior")[0].panels[0], Stems)
    assert stems.mass == pytest.approx([1 / (1 + 1 / 11 / stats.binom.pmf(7, 10, 0.5))])


def test_a_long_vector_becomes_a_forest():
    spec = f"data: {{y: {list(range(300))}}}\npriors:\n  m[row]: Normal(0, sd=1)\nlikelihood:\n  y: Normal(m, sd=1)\n"
    (chart,) = shown(spec, "posterior")
    highs = np.concatenate([marks(panel, Intervals)[0].high for panel in chart.panels])
    assert highs == pytest.approx(stats.norm.ppf(0.975, np.arange(300) / 2, 0.5**0.5), abs=1e-3)


def test_one_observation_has_exact_tails():
    ((_, _, below, above),) = shown(COIN, "ppc", Table)[0].rows
    assert (below.value, above.value) == pytest.approx(
        (stats.betabinom.cdf(7, 10, 9, 6), stats.betabinom.sf(6, 10, 9, 6))
    )
    ((_, _, below, _),) = shown(COIN, "prior_predictive", Table)[0].rows
    assert below.value == pytest.approx(stats.betabinom.cdf(7, 10, 2, 3))


def test_tail_probability_of_a_statistic():
    y = np.array([0.3, -1.9, 2.2, 0.8, -0.7, 1.5, -1.1, 0.2, 1.0, -1.4])
    spec = f"data: {{y: {y.tolist()}}}\npriors:\n  m: Flat()\nlikelihood:\n  y: Normal(m, sd=1)\n"
    above = next(row for row in shown(spec, "ppc", Table)[0].rows if row[0] == "sd")[-1]
    assert above.value == pytest.approx(stats.chi2.sf(10 * y.var(), 9), abs=4 * above.error)


def test_an_improper_prior_has_no_replicates():
    assert any("improper" in note.text for note in shown(LINE, "prior_predictive", Note))


def test_fit_of_a_line():
    (panel,) = shown(LINE, "fit")[0].panels
    (mean,), (new,) = marks(panel, Band), marks(panel, Band, "replicate")
    line, variance = np.polyval(np.polyfit(X, Y, 1), mean.x), 1 / 8 + (mean.x - X.mean()) ** 2 / (8 * X.var())
    assert mean.high == pytest.approx(line + 1.96 * np.sqrt(variance), abs=0.1)
    assert new.low == pytest.approx(line - 1.96 * np.sqrt(1 + variance), abs=0.2)


def test_a_binomial_is_shown_as_proportions():
    spec = "data: {d: [1, 2, 4, 8], n: [5, 10, 10, 4], y: [0, 3, 7, 4]}\npriors:\n  b: Normal(0, sd=3)\n"
    (panel,) = shown(spec + "likelihood:\n  y: Binomial(n, logit=b * log(d / 3))\n", "{kind: fit, x: log(d)}")[0].panels
    (points,), (curve,) = marks(panel, Points, "observed"), marks(panel, Curve)
    assert (points.x, points.y) == (pytest.approx(np.log([1, 2, 4, 8])), pytest.approx([0, 0.3, 0.7, 1]))
    assert np.interp(np.log(3), curve.x, special.logit(curve.y)) == pytest.approx(0, abs=1e-4)


@pytest.mark.parametrize("plot", ["survival", "{kind: survival, at: {arm: [a, b]}}"])
def test_survival_curves(plot):
    (panel,) = shown(LIVES, plot)[0].panels
    for curve, (shape, rate) in zip(marks(panel, Curve), ((4, 27), (5, 15)), strict=True):
        assert curve.y == pytest.approx((rate / (rate + curve.x)) ** shape, abs=0.015)
    assert marks(panel, Curve, "observed")[0].y == pytest.approx([1, 0.8, 0.6, 0.4, 0.4])


def test_kaplan_meier_on_either_side():
    rng = np.random.default_rng(3)
    times, censored, none = rng.integers(1, 15, 60).astype(float), rng.random(60) < 0.3, np.zeros(60)
    censored[times == times.min()] = False
    expected = stats.ecdf(stats.CensoredData.right_censored(times, censored)).sf
    assert kaplan_meier(np.column_stack([times, censored, none]), 0)[1][1:] == pytest.approx(expected.probabilities)
    mirrored = stats.ecdf(stats.CensoredData.right_censored(-times - 0.1 * censored, censored)).cdf
    at, survival = kaplan_meier(np.column_stack([times, none, censored]), 0)
    assert survival == pytest.approx(mirrored.evaluate(-at - 0.5), abs=1e-6)


def test_laplace_table():
    ((_, *cells),) = shown(COIN, "laplace", Table)[0].rows
    expected = [8 / 13, np.sqrt(8 * 5 / 13**3), 0.6, stats.beta(9, 6).std()]
    assert [cell.value for cell in cells] == pytest.approx(expected, rel=1e-7)


def test_pairs_state_the_rank_correlation():
    pearson = -X.mean() / np.sqrt(np.mean(X**2))
    title = shown(LINE, "pairs")[0].panels[2].title
    assert float(title.split()[-1]) == pytest.approx(6 / np.pi * np.arcsin(pearson / 2), abs=0.03)


def test_graph():
    (diagram,) = shown(LINE, "graph", Diagram)
    assert set(diagram.edges) == {("a", "y"), ("b", "y"), ("x", "y")}
    assert {node.name: node.kind for node in diagram.nodes} == {
        "a": "unknown",
        "b": "unknown",
        "x": "constant",
        "y": "observed",
    }


@pytest.mark.parametrize(
    ("spec", "plot", "words"),
    [
        (LINE, "{kind: posterior, of: aa}", "Did you mean a"),
        (LINE, "{kind: forest, of: x}", "has no posterior"),
        (LINE, "{kind: ppc, of: a}", "no likelihood line"),
        (LINE, "{kind: fit, x: b}", "x must be data"),
        (LIVES, "{kind: survival, at: {arm: c}}", "no element labelled c"),
        (LIVES, "{kind: survival, at: {arms: a}}", "Did you mean arm"),
    ],
)
def test_mistakes_are_found_without_solving(spec, plot, words):
    with pytest.raises(SpecError, match=words):
        specrunner.check(f"{spec}outputs:\n  - plot: {plot}\n")


def test_the_value_of_a_formula_is_plotted_over_a_sweep():
    [chart] = shown(f"{COIN}sweep: {{y: [1, 2, 3]}}\nquestions: {{q: Formula(E(p))}}\n", "{kind: answer, of: q}")
    [curve] = marks(chart.panels[0], Curve)
    np.testing.assert_allclose(curve.y, (2 + np.arange(1, 4)) / 15)
