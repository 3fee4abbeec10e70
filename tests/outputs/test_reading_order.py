"""Labels are shown as people count them, and a report without data speaks of the prior."""

import re

import pytest

import specrunner

SPEC = """
data: {g: [s10, s2, s1], y: [1, 2, 3]}
priors: {"a[g]": "Normal(0, sd=1)"}
likelihood: {y: "Normal(a[g], sd=1)"}
questions: {a: E(a)}
outputs: [summary, {plot: {kind: forest, of: [a]}}]
"""


def test_a_forest_counts_its_labels_while_answers_keep_their_positions(tmp_path):
    result = specrunner.run(SPEC)
    assert result.answers["a"].value == pytest.approx([1.5, 0.5, 1])  # s1, s10, s2
    result.write(tmp_path)
    model, summary = (tmp_path / "report.md").read_text().split("## Summary")
    assert re.findall(r"\bs\d+", model)[:3] == re.findall(r"\bs\d+", summary)[:3] == ["s1", "s2", "s10"]
    (figure,) = (tmp_path / "figures").iterdir()
    assert re.findall(r"a\[(s\d+)\]", figure.read_text()) == ["s1", "s2", "s10"]


def test_a_textbook_sampler_without_data(tmp_path):
    outputs = "outputs: [{sampler: {kind: metropolis, proposal: {p: 'Normal(p, sd=0.3)'}, draws: 300}}, {plot: trace}]"
    specrunner.run("priors: {p: 'Beta(2, 3)'}\n" + outputs).write(tmp_path)
    text = (tmp_path / "report.md").read_text().partition("Metropolis")[2]
    assert "prior mean" in text and "posterior" not in text.lower()
