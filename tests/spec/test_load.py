import json
import os
from pathlib import Path

import pytest

from specrunner.cli.schema import schema_text
from specrunner.errors import SpecError
from specrunner.language.grammar import parse
from specrunner.language.syntax import Name, Number
from specrunner.spec.load import load_spec, load_text

PRIOR = "priors:\n  p: Beta(1, 1)\n"


def load(text):
    return load_text(text, "spec.yaml", Path())


@pytest.mark.parametrize(
    "written",
    [
        "first + second",
        "first +\n      second",
        "'first + f(''é'', \"😀\") + second'",
        '"first + f(\\"a\\u00e9\\")\\t+ \\\n    second"',
        "|  # comment\n    first +\n\n      second",
        ">-\n    first\n    + second",
        "&shared first + second",
        "“first + second”",
        "[first, 'second']",
    ],
)
def test_columns_inside_scalars(written):
    spec = load(f"title: é😀\n{PRIOR}derived:\n  x: {written}\n")
    names = [node for node in spec.derived[0].value.walk() if isinstance(node, Name)]
    assert [name.name for name in names] == ["first", "second"]
    for name in names:
        line = spec.source.split("\n")[name.span.line - 1]
        assert line[name.span.column - 1 :][: name.span.length] == name.name


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends(tmp_path, encoding, line_end):
    path = tmp_path / "spec.yaml"
    path.write_bytes(f"title: “Zürich”\n{PRIOR}".replace("\n", line_end).encode(encoding))
    spec = load_spec(path)
    assert spec.title.value == "Zürich"
    assert spec.priors[0].value.span.line == 3


def test_defaults_and_written_options():
    bare = load(PRIOR)
    assert (bare.inference.method, bare.inference.draws, bare.outputs, bare.report.level) == ("auto", None, None, 0.95)
    inference = load(PRIOR + "inference: {draws: 5e3, method: MCMC, seed: 9007199254740993}").inference
    assert (inference.method, inference.draws, inference.seed) == ("mcmc", 5000, 2**53 + 1)
    assert inference.span.column == 33


def test_outputs():
    text, summary, derivation, predict, fit, survival, r2 = load(
        PRIOR
        + """
outputs:
  - text: Hello
  - summary: [a, 'b["x"]']
  - derivation: {n: [1, n]}
  - predict: {x: [1, 2], file: new.csv, unseen_groups: true}
  - plot: {kind: fit, x: dose, title: Fit}
  - plot: {kind: survival, of: t, at: {arm: [0, 1]}}
  - r2
"""
    ).outputs
    assert (text.text.value, summary.of, derivation.n) == ("Hello", (Name("a"), parse('b["x"]')), (1, "n"))
    assert (list(predict.data.values), predict.data.files[0].path.value) == (["x"], "new.csv")
    assert predict.unseen_groups
    assert (fit.kind, fit.plot, fit.x, fit.title.value) == ("plot", "fit", Name("dose"), "Fit")
    assert (survival.of, list(survival.at.values), r2.kind) == ((Name("t"),), ["arm"], "r2")


def test_questions_and_exercise():
    spec = load(
        PRIOR
        + """
questions:
  1: E(p)
  b: {text: Why, answer: SD(p), points: 2, tolerance: {absolute: 0.1}}
exercise:
  seed: 4
  vary: {n: Poisson(9), y: {draw: Bernoulli(0.5), size: n, round: 1}}
"""
    )
    first, second = spec.questions
    assert (first.id, first.answer, first.points, first.tolerance) == ("1", parse("E(p)"), 1, None)
    assert (second.points, second.tolerance.absolute, second.tolerance.relative) == (2, 0.1, None)
    assert [(v.name, v.size, v.round) for v in spec.exercise.vary] == [("n", None, None), ("y", Name("n"), 1)]


def test_aliases_and_merge_keys():
    spec = load("priors: &base\n  a: 1\n  b: 2\nscenarios:\n  s:\n    priors:\n      <<: *base\n      b: 3\n")
    assert [entry.value for entry in spec.scenarios[0].priors] == [Number(1), Number(3)]


@pytest.mark.parametrize(
    "text",
    [
        "data: " + "[" * 100_000,
        "a0: &a0 [1]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}]\n" for i in range(100)),
        "a0: &a0 [1]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}, *a{i}]\n" for i in range(30)),
        f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 1000}]",
        "priors:\n" + "".join(f"  a{i}: f({'1,' * 40_000})\n" for i in range(5)),
    ],
    ids=["nesting", "nesting by alias", "expansion", "long text by alias", "formulas"],
)
def test_limits(text):
    with pytest.raises(SpecError, match="limit"):
        load(text)


def test_only_regular_files_are_read(tmp_path):
    paths = [tmp_path]
    if hasattr(os, "mkfifo"):
        os.mkfifo(tmp_path / "pipe")
        paths.append(tmp_path / "pipe")
    for path in paths:
        with pytest.raises(SpecError, match="not a regular file"):
            load_spec(path)


def test_schema_describes_every_key_that_users_write():
    schema = json.loads(schema_text())
    assert set(schema["properties"]) == {
        *("title", "description", "data", "priors", "derived", "likelihood", "decisions", "inference"),
        *("scenarios", "sweep", "outputs", "questions", "report", "exercise", "files", "problems"),
    }
    assert schema["properties"]["inference"]["properties"]["method"]["enum"] == [
        "auto",
        "exact",
        "quadrature",
        "mcmc",
        "pymc",
    ]
    pending = [schema]
    while pending:
        if isinstance(part := pending.pop(), dict):
            assert all(option["description"] for option in part.get("properties", {}).values())
            pending.extend(part.values())
        elif isinstance(part, list):
            pending.extend(part)
