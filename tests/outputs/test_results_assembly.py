import json

import numpy as np
import pytest
from scipy import stats

import specrunner

X, Y = np.array([1.0, 2, 3, 4, 5]), np.array([1.2, 1.9, 3.4, 3.8, 5.3])
LINE = f"""
data:
  x: {X.tolist()}
  y: {Y.tolist()}
priors:
  b: Normal(0, sd=10)
derived:
  mu: b * x
  double: 2 * b
likelihood:
  y: Normal(mu, sd=0.5)
"""
PRECISION = 1 / 100 + X @ X / 0.25
SLOPE = stats.norm(X @ Y / 0.25 / PRECISION, PRECISION**-0.5)

GROUPS = """
data:
  g: [A, A, B]
  y: [1, NA, 4]
priors:
  a[g]: Normal(0, sd=2)
likelihood:
  y: Normal(a[g], sd=1)
"""
LABELS = """
data:
  y: [cat, dog, cat]
  ones: {cat: 1, dog: 1}
priors:
  p: Dirichlet(ones)
  pet: Categorical(cat=0.25, dog=0.75)
derived:
  likes_cats: pet == "cat"
likelihood:
  y: Categorical(p)
questions:
  q: P(pet == "cat")
"""


def scenario(spec):
    return json.loads(specrunner.run(spec).to_json())["scenarios"][0]


def headings(result):
    return [line[3:] for line in result.markdown.splitlines() if line.startswith("## ")]


def test_the_usual_report():
    result = specrunner.run(LINE + "questions:\n  b: HDI(b)")
    found = headings(result)
    assert found[1] == "How it was solved"
    assert found[-3:] == ["Summary", "Posterior distribution", "Answers"]
    assert "`HDI(b)` (95% HDI)" in result.markdown


def test_the_summary_leaves_out_what_is_per_row_unless_named():
    summary = scenario(LINE + "outputs: []")["summary"]
    assert list(summary) == ["b", "double"]
    assert summary["b"]["sd"] == pytest.approx(SLOPE.std())
    assert summary["double"]["eti"] == pytest.approx(2 * np.array(SLOPE.interval(0.95)))
    assert scenario(LINE + "outputs:\n  - summary: [mu]")["summary"]["mu[4]"]["mean"] == pytest.approx(5 * SLOPE.mean())


def test_imputed_values_are_named_by_their_row():
    summary = scenario(GROUPS + "outputs: []")["summary"]
    assert list(summary) == ["a[A]", "a[B]", "y[1]"]
    assert (summary["y[1]"]["mean"], summary["y[1]"]["sd"]) == pytest.approx((0.8, 1.8**0.5))


def test_a_moment_that_does_not_exist():
    row = scenario("priors:\n  c: Cauchy(location=1, scale=2)\noutputs: []")["summary"]["c"]
    assert (row["mean"], row["sd"], row["median"]) == (None, None, pytest.approx(1))
    assert row["reason"]["mean"]


def test_labelled_states():
    result = specrunner.run(LABELS + "outputs: [summary, predict]")
    stored = json.loads(result.to_json())["scenarios"][0]
    assert stored["states"]["pet"]["value"] == pytest.approx({"cat": 0.25, "dog": 0.75})
    assert stored["details"]["predict"][0]["new"]["value"] == pytest.approx({"cat": 0.6, "dog": 0.4})
    assert "| 0.25 | 0.75 |" in result.markdown
    assert "| 0.6 | 0.4 |" in result.markdown


def test_predict_keeps_the_mean_response_apart():
    first, second = scenario(LINE + "outputs:\n  - predict: {x: [6, 10]}")["details"]["predict"]
    assert (first["at"], second["at"]) == ({"x": 6}, {"x": 10})
    assert second["mean_response"]["mean"] == pytest.approx(10 * SLOPE.mean())
    assert second["mean_response"]["sd"] == pytest.approx(10 * SLOPE.std())
    assert second["new"]["sd"] == pytest.approx(np.hypot(10 * SLOPE.std(), 0.5))


def test_predict_from_a_file_with_spare_columns(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "new.csv").write_text("name,x,y,note\nAda,6,7,\nBo,7,,late\n")
    rows = scenario(LINE + "outputs:\n  - predict: {file: new.csv}")["details"]["predict"]
    assert [row["new"]["mean"] for row in rows] == pytest.approx([6 * SLOPE.mean(), 7 * SLOPE.mean()])
    (tmp_path / "new.csv").write_text("name,x\nAda,6\nBo,\n")
    with pytest.raises(specrunner.SpecError, match=r"new.csv:3:\d+: x is missing"):
        specrunner.check(LINE + "outputs:\n  - predict: {file: new.csv}")


@pytest.mark.parametrize("inputs", ["{g: unseen}", "{g: [B, C], unseen_groups: true}"])
def test_predict_for_an_unseen_group(inputs):
    row = scenario(f"{GROUPS}outputs:\n  - predict: {inputs}")["details"]["predict"][-1]
    assert row["mean_response"]["sd"] == pytest.approx(2, rel=0.02)
    assert row["new"]["sd"] == pytest.approx(5**0.5, rel=0.02)


@pytest.mark.parametrize(
    ("spec", "output", "message"),
    [
        (LINE, "predict", "x varies by row"),
        (LINE, "predict: {x: 1, z: 2}", "does not depend on z"),
        (LINE, "predict: {x: [1, NA]}", "missing"),
        (GROUPS, "predict: {g: C}", "no element labelled C"),
        (LINE, "summary: [x]", "fixed"),
        (LINE, "summary: [bb]", "Did you mean b"),
        (LINE, "text: The mean is {{ answers.b }}.", "answers"),
        (LINE, "text: There are {{ xx }}.", "xx"),
        (LABELS, "r2", "numeric"),
    ],
)
def test_check_finds_mistakes_in_outputs(spec, output, message):
    with pytest.raises(specrunner.SpecError, match=message):
        specrunner.check(f"{spec}outputs:\n  - {output}")


def test_independent_mistakes_come_together():
    with pytest.raises(specrunner.SpecError) as error:
        specrunner.check(LINE + "description: A {{ z }}\noutputs: [predict]\nquestions:\n  one: E(c)\n  two: b")
    assert len(error.value.mistakes) == 4


def test_r2_against_a_simulation():
    rng = np.random.default_rng(1)
    fitted = SLOPE.rvs((200_000, 1), random_state=rng) * X
    found = scenario(LINE + "outputs: [r2]")["details"]["r2"][0]
    for kind, f in (("fitted", fitted), ("predictive", rng.normal(fitted, 0.5))):
        share = f.var(axis=1) / (f.var(axis=1) + (Y - f).var(axis=1))
        assert found[kind]["mean"] == pytest.approx(share.mean(), abs=0.002)
        assert found[kind]["sd"] == pytest.approx(share.std(), rel=0.05)


def test_text_is_repeated_only_where_it_differs():
    spec = """
description: With n = {{ n }} and {{ y }} successes.
data: {y: 1, n: 2}
priors:
  p: Beta(1, 1)
likelihood:
  y: Binomial(n, p)
sweep: {n: [2, 6]}
outputs:
  - text: Always {{ y }}.
  - text: Of {{ n }}, the mean is {{ answers.mean }}.
questions:
  mean: E(p)
"""
    report = specrunner.run(spec).markdown
    assert report.count("Always 1.") == 1
    for sentence in ("With n = 2, 6 and 1 successes.", "Of 2, the mean is 0.5.", "Of 6, the mean is 0.25."):
        assert sentence in report


def test_data_shows_values_as_recorded():
    report = specrunner.run(GROUPS + "outputs:\n  - data: 2").markdown
    assert "The first 2 of 3 rows." in report
    assert "| 1 | A | NA |" in report


def test_a_long_answer_is_a_table_with_a_column_for_each_scenario():
    spec = "priors:\n  k: Binomial(n, 0.5)\nsweep: {n: [3, 4]}\noutputs: []\nquestions:\n  k: Table(k)"
    report = specrunner.run(spec).markdown
    assert "|  | n = 3 | n = 4 |" in report
    assert "| 4 |  | 0.0625 (exactly 1/16) |" in report
