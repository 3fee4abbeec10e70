import dataclasses
import subprocess
import sys

import nbclient
import nbformat
import numpy as np
import pandas as pd
import pytest
import sympy
from scipy import stats

import specrunner
from specrunner.api.checking import checked_analyses
from specrunner.outputs.summaries.answers import answers_of

TEXT = """
title: A coin
data: {y: [1, 0, 1], a: 1}
priors:
  theta: Beta(a, 1)
likelihood:
  y: Bernoulli(theta)
outputs: [summary]
questions:
  mean: E(theta)
"""
AS_DICT = {
    "data": {"y": np.array([1, 0, 1])},
    "priors": {"theta": "Beta(1, 1)"},
    "likelihood": {"y": "Bernoulli(theta)"},
    "outputs": [],
    "questions": {"mean": "E(theta)"},
}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def mean(spec=TEXT, **options):
    return specrunner.run(spec, **options).answers["mean"].value


def test_a_path_text_and_a_dict_agree(tmp_path):
    (path := tmp_path / "coin.yaml").write_text(TEXT)
    assert [*map(mean, (path, "coin.yaml", TEXT, AS_DICT, specrunner.load(path)))] == pytest.approx([3 / 5] * 5)
    assert [each.name for each in tmp_path.iterdir()] == ["coin.yaml"]


def test_data_from_python():
    frame = pd.DataFrame({"y": [True, True, True, False]})
    assert mean(data=frame) == pytest.approx(4 / 6)
    assert mean(AS_DICT | {"data": "absent.csv"}, data=frame) == pytest.approx(4 / 6)
    assert mean(data={"a": 3}) == pytest.approx(5 / 7)
    assert mean(set={"a": 3, "y": [1]}) == mean(set=["a=3", "y=[1]"]) == pytest.approx(4 / 5)
    assert mean(data={"a": 3}, set={"a": 5}) == pytest.approx(7 / 9)


def test_data_that_nothing_uses_is_a_mistake():
    with pytest.raises(specrunner.SpecError, match="Did you mean y"):
        specrunner.run(TEXT, data={"Y": [1, 1]})


def test_a_scenario_s_own_data_win():
    result = specrunner.run(TEXT + "scenarios:\n  given: {}\n  own:\n    data: {y: [0]}", data={"y": [1]})
    assert [each.answers["mean"].value for each in result.scenarios.values()] == pytest.approx([2 / 3, 1 / 3])
    with pytest.raises(ValueError, match=r"result\['given'\]"):
        result.ask("E(theta)")


def test_changing_the_loaded_data():
    def all_failures(scenario, data):
        return {**data, "y": dataclasses.replace(data["y"], values=np.zeros(3))}

    (analysis,) = checked_analyses(specrunner.load(TEXT), change_data=all_failures)
    found = answers_of(analysis, exact=False)["mean"]
    assert (found.value, found.exact) == (pytest.approx(1 / 5), None)


def test_output(tmp_path):
    result = specrunner.run(TEXT, output="out", html=True)
    assert (tmp_path / "out/report.md").read_text(encoding="utf-8") == result.markdown
    assert {"report.html", "results.json"} <= {each.name for each in (tmp_path / "out").iterdir()}


def test_handing_over():
    result, law = specrunner.run(TEXT), stats.beta(3, 2)
    assert result.ask("P(theta > 0.5)").exact == "11/16"
    assert result.summary.loc["theta", ["mean", "sd", "eti_low"]].tolist() == pytest.approx(
        [law.mean(), law.std(), law.ppf(0.025)]
    )
    density = result.density()
    (theta,) = density.free_symbols
    assert float(density.subs(theta, sympy.Rational(1, 4))) == pytest.approx(law.pdf(0.25))
    assert stats.kstest(result.draws()["posterior"]["theta"].values[0], law.cdf).pvalue > 1e-3


def test_the_pymc_model():
    assert len(specrunner.run(TEXT).pymc_model().observed_RVs) == 1


@pytest.mark.parametrize(("option", "message"), [({"method": "nuts"}, "no method"), ({"seed": 1.5}, "whole number")])
def test_bad_options(option, message):
    with pytest.raises(specrunner.SpecError, match=message):
        specrunner.run(TEXT, **option)


def test_check_imports_nothing_heavy():
    outputs = ["summary", "data", "derivation", "r2", "predict", "loo", "diagnostics", {"plot": "posterior"}]
    spec = TEXT.replace("[summary]", str(outputs)).replace("Beta(a, 1)", "Density(theta^a, lower=0, upper=1)")
    heavy = {"pymc", "sympy", "matplotlib", "pandas"}
    code = f"import specrunner, sys; specrunner.check({spec!r}); print(sorted({heavy!r} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "[]\n"


def test_a_notebook_shows_the_report():
    spec = TEXT.replace("[summary]", "[summary, plot: posterior]")
    cells = [f"import specrunner\nresult = specrunner.run({spec!r})\nresult", "result.ask('P(theta > 0.5)').value"]
    notebook = nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, cells)])
    nbclient.NotebookClient(notebook, timeout=120, kernel_name="python3").execute()
    (report,), (answer,) = (cell.outputs for cell in notebook.cells)
    for part in ("<h1>A coin</h1>", "<table>", 'src="data:image/'):
        assert part in report.data["text/html"]
    assert float(answer.data["text/plain"]) == pytest.approx(11 / 16)
