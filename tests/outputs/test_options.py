"""Every output and query is registered, and each of their options has an effect or is refused."""

import numpy as np
import pytest

import specrunner
from specrunner.language.functions import QUERIES
from specrunner.outputs.document.blocks import Table
from specrunner.outputs.document.charts import Chart, Curve, Points
from specrunner.outputs.queries.kinds import QUERY_KINDS, VIEWS
from specrunner.outputs.registry import handler_of
from specrunner.spec.load import load_text
from specrunner.spec.outputs import OUTPUT_KINDS, PLOT_KINDS

MODEL = """
data: {x: [1, 2, 3], y: [2, 3, 7], z: [1, 0], spread: 9}
priors:
  b: Normal(0, sd=spread)
  side: Categorical(left=0.5, right=0.5)
likelihood:
  y: Normal(b * x, sd=1)
  z: Normal(b + (side == "left"), sd=1)
"""


def test_the_tables_are_complete(tmp_path):
    entries = [kind for kind in OUTPUT_KINDS if kind not in ("text", "sampler", "plot")]
    entries += ["text: a", "sampler: gibbs", *(f"plot: {kind}" for kind in PLOT_KINDS)]
    spec = load_text(f"{MODEL}outputs: [{', '.join(entries)}]", "spec.yaml", tmp_path)
    assert [handler_of(output).output for output in spec.outputs] == list(spec.outputs)
    assert {*QUERY_KINDS, *VIEWS} == set(QUERIES)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("outputs: [plot: {kind: forest, of: [b, side]}]", "side is text"),
        ("outputs: [plot: {kind: laplace, of: side}]", "side is text"),
        ("outputs: [plot: {kind: graph, of: b}]", "whole model"),
        ("outputs: [plot: {kind: ppc, of: b}]", "no likelihood line"),
        ("outputs: [plot: {kind: ppc, x: x}]", "Only the fit, forecast or answer plot"),
        ("outputs: [plot: {kind: fit, of: [y, z], x: x}]", "each row of z"),
        ("outputs: [plot: {kind: survival, of: y, at: {x: 2, spread: 1}}]", "does not depend on spread"),
        ("outputs: [plot: {kind: survival, of: y, at: {x: 2, y: 1}}]", "does not depend on y"),
        ("outputs: [predict: {x: 2, spread: 1}]", "does not depend on spread"),
        ("outputs: [predict: {x: 2, unseen_groups: true}]", "no groups"),
        ("questions: {q: Prior(LogEvidence())}", "no value before them"),
        ("questions: {q: Prior(BF(b > 0))}", "no value before them"),
        ("questions: {q: Prior(mean(y))}", "goes around a query"),
        ("questions: {q: 'E(b, level=0.9)'}", "no argument level"),
    ],
)
def test_an_option_without_effect_is_refused(entry, message):
    with pytest.raises(specrunner.SpecError, match=message):
        specrunner.check(MODEL + entry)


def test_a_file_of_new_rows_must_hold_a_predictor(tmp_path):
    (tmp_path / "new.csv").write_text("other\n1\n")
    (tmp_path / "spec.yaml").write_text(MODEL.replace("b * x", "b") + "outputs: [predict: new.csv]")
    with pytest.raises(specrunner.SpecError, match="no column of this file"):
        specrunner.check(tmp_path / "spec.yaml")


def test_outputs_of_filtered_rows_are_those_of_the_rows_alone(tmp_path):
    rows = np.array([[1, 2.2], [20, 5.0], [2, 3.9], [3, 6.4], [30, 1.0], [4, 7.7], [5, 10.1]])
    model = """priors: {b: "Normal(0, sd=9)"}
likelihood: {kid: "Normal(b * years, sd=1)"}
outputs: [summary, r2, loo, plot: ppc, plot: fit, predict: {age: [6]}]
"""

    def blocks(kept, derived):
        np.savetxt(tmp_path / "rows.csv", kept, delimiter=",", header="age,w", comments="")
        (tmp_path / "spec.yaml").write_text(f"data: rows.csv\nderived: {derived}\n{model}")
        return specrunner.run(tmp_path / "spec.yaml").results.blocks

    def numbers(shown):
        cells = [cell for block in shown if isinstance(block, Table) for row in block.rows for cell in row]
        fit = next(block for block in shown if isinstance(block, Chart) and block.name.startswith("fit"))
        marks = [mark for mark in fit.panels[0].marks if isinstance(mark, Curve | Points)]
        values = [cell.value for cell in cells if hasattr(cell, "value")] + [(mark.x, mark.y) for mark in marks]
        return np.concatenate([np.ravel(value) for value in values])

    filtered = blocks(rows, "{kid: 'w[age < 13]', years: 'age[age < 13]'}")
    alone = blocks(rows[rows[:, 0] < 13], "{kid: w, years: age}")
    np.testing.assert_allclose(numbers(filtered), numbers(alone), rtol=1e-9)


def test_a_censored_row_is_summarised_beyond_its_bound():
    result = specrunner.run("""
data: {t: [3, 10, 4], c: [0, 1, 0]}
priors: {r: "Gamma(3, rate=1)"}
likelihood: {t: "Censored(Exponential(rate=r), right=c)"}
outputs: [summary: ["t[1]"]]
""")
    # r is Gamma(5, 18), and an exponential has no memory: the mean is the bound plus E(1 / r) = 18 / 4.
    assert result.results.scenarios[0].summary[-1].mean.value == pytest.approx(14.5, rel=1e-5)
