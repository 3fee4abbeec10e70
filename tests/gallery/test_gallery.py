"""Every spec of the gallery is run, and its answers are compared with independent values.

Some of the integrable ones are sampled too; with SAMPLE_WHOLE_GALLERY=1, all of them are.
"""

import json
import os

import jsonschema
import numpy as np
import pytest
import yaml
from gallery import closed_forms, estimates, integrals, series, smooths, symbols  # noqa: F401 - importing them fills PINNED
from gallery.pinning import PINNED, SPECS, Simulated

import specrunner
from specrunner.cli.new import examples
from specrunner.cli.schema import schema_text
from specrunner.graph.evaluation import constant_value
from specrunner.graph.formulas import formula
from specrunner.graph.nodes import number

STANDARD_ERRORS = 4.5
ACCURACY_OF_PINNED = {"exact": 1e-9, "quadrature": 1e-7, "mcmc": 1e-7}
NOT_FROM_DRAWS = {("exercise-coin", "posterior"), ("line-or-curve", "evidence")}
SAMPLED_TOO = ["germination", "bus-waits", "stopping-distance", "eight-schools", "nile", "remission"]
if os.environ.get("SAMPLE_WHOLE_GALLERY"):
    SAMPLED_TOO = [name for name, (method, _) in PINNED.items() if method != "mcmc"]


def assert_agrees(answer, expected, accuracy, what):
    if isinstance(expected, dict | str):
        assert answer.value == expected, what
        return
    if isinstance(expected, tuple) and isinstance(expected[0], dict):  # a formula's variables, and its value there
        found = formula(answer.formula, {name: number(value) for name, value in expected[0].items()})
        assert constant_value(found) == pytest.approx(expected[1], rel=1e-9), what
        return
    value, error = expected if isinstance(expected, Simulated) else (expected, 0)
    assert np.shape(answer.value) == np.shape(value), f"{what}: {answer}"
    if not answer.drawn:
        assert np.all(np.array(answer.error) <= 1e-6 * np.abs(value)), f"{what} has under six digits: {answer}"
    allowed = STANDARD_ERRORS * np.hypot(answer.error, error) + accuracy * np.abs(value)
    assert np.all(np.abs(np.subtract(answer.value, value)) <= allowed), f"{what}: {answer}, but expected {expected}"


def assert_as_pinned(result, name):
    method, answers = PINNED[name]
    by_scenario = answers() if isinstance(answers(), list) else [answers()]
    for (label, solution), expected in zip(result.scenarios.items(), by_scenario, strict=True):
        assert solution.answers.keys() == expected.keys()
        for key, answer in solution.answers.items():
            if solution.method == "mcmc" and (name, key) in NOT_FROM_DRAWS:
                assert answer.value is None and answer.reason
            else:
                assert_agrees(answer, expected[key], ACCURACY_OF_PINNED[method], f"{key} in {label}")


def test_every_spec_is_listed_once_and_pinned():
    assert sorted(examples()) == sorted(path.stem for path in SPECS.glob("*.yaml")) == sorted(PINNED)


def test_editors_accept_every_spec_and_offer_the_distributions():
    schema = json.loads(schema_text())
    validator = jsonschema.Draft7Validator(schema)
    for path in SPECS.glob("*.yaml"):
        validator.validate(yaml.safe_load(path.read_bytes()))
    assert not validator.is_valid({"priors": {}, "outputs": ["sumary"]})
    offered = schema["properties"]["priors"]["additionalProperties"]["defaultSnippets"]
    assert "Beta(a, b)" in [snippet["label"] for snippet in offered]


@pytest.mark.parametrize("name", examples())
def test_answers(name, tmp_path):
    result = specrunner.run(SPECS / f"{name}.yaml", output=tmp_path)
    assert result.spec.title and result.spec.description and result.spec.questions
    assert {solution.method for solution in result.scenarios.values()} == {PINNED[name][0]}
    assert_as_pinned(result, name)
    assert (tmp_path / "report.md").read_text(encoding="utf-8").startswith("# ")


@pytest.mark.parametrize("name", SAMPLED_TOO)
def test_sampling_agrees(name):
    result = specrunner.run(SPECS / f"{name}.yaml", method="mcmc")
    assert {solution.method for solution in result.scenarios.values()} == {"mcmc"}
    assert_as_pinned(result, name)
