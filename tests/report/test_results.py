import json
import math
from dataclasses import replace

import numpy as np
import pytest
from report.sample_report import results

from specrunner.errors import SpecError
from specrunner.outputs.results import Results, ScenarioResult, read_results
from specrunner.posterior.estimate import Estimate
from specrunner.report.terminal import terminal_text


def stored(found):
    return json.loads(found.to_json(), parse_constant=pytest.fail)


def test_the_documented_shape():
    document = stored(results())
    (scenario,) = document["scenarios"]
    assert (document["format"], scenario["name"], scenario["method"]) == (1, "default", "mcmc")
    assert scenario["questions"]["slow"] == {"value": 0.125, "error": 0, "exact": "1/8"}
    assert scenario["questions"]["cauchy"] == {"value": None, "error": 0, "reason": "the mean does not exist"}
    row = scenario["summary"]["beta[Acetic]"]
    assert (row["mean"], row["sd"], row["hdi"], row["r_hat"]) == (0.3277, 4.64, [row["eti"]], 1.0004)


def test_numbers_that_json_lacks_become_null_with_a_reason():
    answers = {"a": Estimate(-math.inf), "b": Estimate(np.array([1.0, np.nan]), np.float32(0.5))}
    questions = stored(Results("t", (ScenarioResult("s", "exact", answers=answers),)))["scenarios"][0]["questions"]
    assert questions["a"] == {"value": None, "error": 0, "reason": "the value is -infinity"}
    assert questions["b"] == {"value": [1, None], "error": 0.5}


def test_withheld_numbers_appear_nowhere_but_the_diagnostics_do():
    found = Results("t", (replace(results().scenarios[0], withheld=True),))
    for text in (found.to_json(), terminal_text(found)):
        assert "withheld" in text and "14321" in text
        assert "0.125" not in text and "4.64" not in text


def test_a_stored_file_reads_back(tmp_path):
    (path := tmp_path / "results.json").write_text(results().to_json())
    assert read_results(path) == replace(results(), blocks=(), description=None)


@pytest.mark.parametrize("content", ["", "[]", '{"format": 2}', '{"format": 1, "title": "t", "scenarios": [3]}'])
def test_another_file_is_refused(tmp_path, content):
    (path := tmp_path / "results.json").write_text(content)
    with pytest.raises(SpecError, match=r"results\.json:1:1: "):
        read_results(path)


def test_terminal_text_has_no_control_characters():
    nasty = "a\x1b[2J\x9b\u202e\rb"
    scenario = ScenarioResult(nasty, "exact", answers={nasty: Estimate(nasty), "p": Estimate(0.125, exact="1/8")})
    text = terminal_text(Results(nasty, (scenario, scenario)))
    assert text.replace("\n", "").isprintable()
    assert "0.125 (exactly 1/8)" in text
