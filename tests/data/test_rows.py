"""`where` and `drop_missing`, through whole runs."""

import json
import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import specrunner
from specrunner import limits
from specrunner.cli.app import execute
from specrunner.exercises.keys import keys

PEOPLE = "Age,sex,y\n5,f,1\n40,m,100\n\n9,m,2\n12,f,6\n30,f,200\n"
MODEL = "priors: {mu: Flat()}\nlikelihood:\n  y: Normal(mu, sd=1)\nquestions: {m: E(mu)}\n"


@pytest.fixture(autouse=True)
def people(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("t.csv").write_text(PEOPLE)


def spec(options, more="", model=MODEL):
    return f"data:\n  file: {{path: t.csv, {options}}}\n{more}\n{model}"


def mean(text, **options):
    return specrunner.run(text, **options).answers["m"].value


@pytest.mark.parametrize(
    ("condition", "expected"),
    [("age < 13", 3), ('age < limit and sex == "f"', 3.5), ("age > mean(age)", 150), ("row < 2", 50.5)],
)
def test_where(condition, expected):
    assert mean(spec(f"where: '{condition}'", "  limit: 13")) == pytest.approx(expected)


def test_where_beside_the_file():
    assert mean("data:\n  file: t.csv\n  where: age < 13\n" + MODEL) == pytest.approx(3)


def test_the_conditions_values_can_be_replaced():
    text = spec("where: age < limit", "  limit: 13")
    assert mean(text, set={"limit": 10}) == mean(text, data={"limit": 10}) == pytest.approx(1.5)
    swept = specrunner.run(spec("where: age < limit", "sweep: {limit: [6, 13]}"))
    assert [each.answers["m"].value for each in swept.scenarios.values()] == pytest.approx([1, 3])


def test_a_data_frame_stands_in_for_the_file():
    frame = pd.DataFrame({"age": [1, 50, None, 2], "y": [10, 99, 99, 20]})
    assert mean(spec("where: age < limit, drop_missing: true", "  limit: 13"), data=frame) == pytest.approx(15)
    with pytest.raises(specrunner.SpecError, match="age is missing in row 2"):
        mean(spec("where: age < 13"), data=frame)


def test_pack_and_variants():
    Path("s.yaml").write_text(spec("where: age < 13", "exercise:\n  vary: {y: 'Normal(y, sd=0.01)'}"))
    assert execute(["pack", "s.yaml"]) == 0
    Path("t.csv").unlink()
    assert mean("s.packed.yaml") == pytest.approx(3)
    assert 0 < abs(keys("s.packed.yaml", ["a"])["a"]["m"].value - 3) < 0.05


def test_messages_give_the_files_own_line():
    with pytest.raises(specrunner.SpecError, match=r"^t\.csv:7:6"):
        mean(spec("where: age > 6 and age < 35", model=MODEL.replace("Normal(mu, sd=1)", "Binomial(9, invlogit(mu))")))


@pytest.mark.parametrize("condition", ["age < 13", "not (age >= 13)", "age != 40 and age != 30", 'sex == "f"'])
def test_a_gap_in_the_condition(condition):
    Path("t.csv").write_text("age,sex,y\n5,f,1\n40,m,100\nNA,NA,7\n9,f,2\n")
    with pytest.raises(specrunner.SpecError, match=r"^t\.csv:4:.* is missing in row 2"):
        mean(spec(f"where: '{condition}'"))
    assert mean(spec(f"where: '{condition}', drop_missing: true")) == pytest.approx(1.5)


def test_only_rows_dropped_for_a_gap_break_a_series():
    Path("t.csv").write_text("g,y\n1,1\n2,NA\n1,2\n2,5\n1,3\n2,6\n")
    for group, expected in ((1, None), (2, [1, 2])):
        result = specrunner.run(spec(f"where: g == {group}, drop_missing: true"))
        assert np.array_equal(result["default"].analysis.model.scope.data["y"].kept_rows, expected)


@pytest.mark.parametrize(
    ("options", "more", "message"),
    [
        ("where: age", "", "a condition is needed"),
        ("where: 1 < 2", "", "for each row"),
        ("where: age > 99", "", "No row meets"),
        ("where: mu > 0", "", "neither a column"),
        ("where: 'sex == \"x\"'", "", "is never"),
        ("where: age < 13, matrix: y, axes: [a, b]", "", "A wide table takes neither"),
        ("labels: sex, matrix: y, axes: [a, b]", "", "A wide table takes neither"),
        ("where: age < 13", "sweep: {age: [[1, 2, 3]]}", "cannot be replaced"),
        ("header: true", "  labels: [sex]", "not an option of a file"),
        ("where: age < k", "  k: 13\nexercise:\n  vary: {k: 'Uniform(6, 9)'}", "before it can vary"),
    ],
)
def test_refusals(options, more, message):
    with pytest.raises(specrunner.SpecError, match=message):
        keys(spec(options, more), ["a"])


@pytest.mark.parametrize("seed", range(8))
def test_inline_and_file_data_agree(seed):
    rng = random.Random(seed)
    rows = [(rng.randint(-9, 9) / 4, rng.choice("ab"), rng.choice([None, *range(6)])) for _ in range(14)]
    limit, separator = rng.choice([-1, -0.5, 0]), rng.choice(",;\t")
    lines = [("x", "g", "y"), *((x, g, "NA" if y is None else y) for x, g, y in rows)]
    Path("t.csv").write_text("".join(separator.join(map(str, line)) + "\n" for line in lines))
    x, g, y = zip(*(row for row in rows if row[0] >= limit and row[2] is not None), strict=True)
    model = (
        "priors:\n  a[g]: Normal(0, sd=3)\n  b: Normal(0, sd=3)\nlikelihood:\n  y: Normal(a[g] + b * x, sd=1)\n"
        "questions: {m: E(b)}\n"
    )
    design = np.column_stack([*(np.array(g) == label for label in "ab"), x])
    expected = np.linalg.solve(design.T @ design + np.eye(3) / 9, design.T @ y)[-1]
    assert mean(spec(f"where: x >= {limit}, drop_missing: true", model=model)) == pytest.approx(expected)
    assert mean(f"data: {{x: {list(x)}, g: {list(g)}, y: {list(y)}}}\n{model}") == pytest.approx(expected)


def test_conditions_count_towards_the_limit_on_formulas(monkeypatch):
    monkeypatch.setattr(limits, "FORMULA_CHARACTERS", 100)
    specrunner.load(spec("where: age < 13"))
    with pytest.raises(specrunner.SpecError, match="formulas are too long"):
        specrunner.load(spec(f"where: age{' + 1' * 30} < 13"))


@pytest.mark.parametrize("option", ["separator: tab", "encoding: cp1250"])
def test_a_workbook_takes_no_options_for_text(option):
    pd.DataFrame({"y": [1, 2]}).to_excel("t.csv.xlsx", index=False)
    with pytest.raises(specrunner.SpecError, match="A workbook has neither"):
        mean(spec(option).replace("t.csv", "t.csv.xlsx"))


def test_where_in_a_file_to_predict_from():
    outputs = "outputs: [{predict: {file: {path: t.csv, where: age > limit}}}]"
    text = f"data: {{age: [1, 2], y: [3, 6], limit: 35}}\n{outputs}\n" + MODEL.replace("(mu, sd", "(mu * age, sd")
    (prediction,) = json.loads(specrunner.run(text).to_json())["scenarios"][0]["details"]["predict"]
    assert prediction["at"] == {"age": 40} and prediction["mean_response"]["mean"] == pytest.approx(120)
