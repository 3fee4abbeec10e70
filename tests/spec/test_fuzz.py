"""Damaged input gives a result or a SpecError. SPECRUNNER_FUZZ_SECONDS makes each test run that long."""

import os
import random
import re
import time
from contextlib import suppress
from itertools import count, takewhile
from pathlib import Path

import specrunner
from specrunner.data.load import load_data
from specrunner.errors import SpecError
from specrunner.language.functions import QUERIES
from specrunner.language.grammar import parse, parse_targets
from specrunner.model.expressions.functions.table import FUNCTIONS
from specrunner.spec.load import load_text
from specrunner.spec.scenarios import expand

SPEC = """title: "A \\"title\\""
description: |
  n is {{ n }}
data: &data
  n: 3
  y: [1, NA, 2.5e0]
  p: {a: {1: 0.5, 2: 0.5}, b: {1: 0.1, 2: 0.9}}
  file: {path: table.csv, drop_missing: [x]}
priors:
  a, b[g]: Normal(0, sd=1)
  (c, d): >
    Density(c * d,
      lower=0)
derived: {w: [a, 'b["u"]']}
inference: {method: mcmc, draws: 10}
scenarios:
  s: {data: {<<: *data, y: null}}
  t:
    priors: {a: Flat()}
sweep:
  x: [1, [2, 3]]
outputs:
  - summary: [a]
  - derivation: {n: [1, n]}
  - predict: {x: 1, unseen_groups: true}
  - plot: {kind: survival, at: {x: 1}}
questions:
  q: {answer: P(a > 0 | c < 1), tolerance: {relative: 0.1}}
exercise: {seed: 1, vary: {y: {draw: Poisson(2), size: 3}}}
"""
EXPRESSIONS = ['P(-a^2 < B[:, "x"] <= 1e3 | not `b c`)', "f(1, k=[a, .5] @ g())", "(a, b), c[d, 2]"]
TABLES = [
    'x,g,z\n1.5,"u, v",3\n,w,4%\n2,u,5\n',
    "Title\n\nx;g\n1,5;u\n2.000;v\n",
    '"x" "g"\n"1" 1 "a b"\n"2" 2 c\n',
    "1,2\n3,4\n",
]
FILE_OPTIONS = [
    *("", "drop_missing: true", "columns: [x, g]", "columns: x", "matrix: m, axes: [g, x]", "labels: x"),
    *(
        "separator: ' '",
        "decimal: ','",
        "encoding: latin1",
        "matrix: m, axes: [r, n], header: false, drop_missing: true",
    ),
]
PIECES = [
    *"()[]{},:;-+*/^|&!%@`'\"#=<>~?.\\\n\t 01xé²“”−\0\x0c\x1f\x85\u2028\ufeff٣",
    *(": ", "\n  ", "- ", "null", "true", ".nan", ".inf", "1e999", "*data", "&k ", "!!str ", "<<", "---\n", "[]", "{}"),
    *(" not ", " or ", "NA", "9" * 30, '"\\ud800"', '"\\0"', "file", "\r", "\n\n", ",,"),
]
GALLERY = Path(__file__).parents[2] / "specs"
INTEGRABLE = ["unit-rate", "fair-coin", "screening", "horse-kicks", "poll", "weighing", "two-proportions", "bus-waits"]
TOKEN = re.compile(r'"[^"\n]*"|\d+\.?\d*|\w+')
NUMBERS = ["0", "1", "2", "3", "-1", "0.5", "1e-300", "1e300", "inf", "[1, 2]", "[0.2, 0.3, 0.5]", "[[2, 1], [1, 2]]"]
MODEL = """data: {y: [1, 0, 4], x: [0.5, 1, 2], g: [u, v, u], w: {u: 1, v: 2}, z: [1, NA, 2]}
priors:
  a: Gamma(2, rate=1)
  k: Bernoulli(0.5)
derived:
  d: (%s)
likelihood:
  y: Poisson(a * x * w[g] + k)
outputs: []
questions:
  q: %s
"""
NAMES = [*"aakxxygwz", "row", '"u"']


def generators(quick_count):
    if seconds := os.environ.get("SPECRUNNER_FUZZ_SECONDS"):
        end = time.monotonic() + float(seconds)
        return map(random.Random, takewhile(lambda _: time.monotonic() < end, count()))
    return map(random.Random, range(quick_count))


def damaged(text, rng):
    for _ in range(rng.randint(1, 3)):
        words = text.split(" ")
        at, other = rng.randint(0, len(text)), rng.randint(0, len(text))
        if rng.random() < 0.3:
            words[rng.randrange(len(words))] = rng.choice(PIECES + words) + rng.choice(["", ",", "\n"])
            text = " ".join(words)
        else:
            piece = rng.choice([rng.choice(PIECES), "", text[other : other + 12]])
            text = text[:at] + piece + text[at + rng.choice([0, 0, 1, 5, 30]) :]
    return text


def reworded(text, rng):
    """Mostly still well-formed, so that the damage reaches the model."""
    for _ in range(rng.randint(1, 2)):
        lines = text.split("\n")
        tokens = list(TOKEN.finditer(text, max(0, text.find("\ndata:"))))
        old = rng.choice([token for token in tokens if text[token.end() : token.end() + 1] != ":"])
        alike = [token[0] for token in tokens if token[0][0].isupper() == old[0][0].isupper()]
        if rng.random() < 0.1:
            del lines[rng.randrange(len(lines))]
            text = "\n".join(lines)
            continue
        wrapped = f"{rng.choice(list(FUNCTIONS))}({old[0]})"
        new = rng.choice(NUMBERS if old[0][0].isdigit() else [rng.choice(alike), rng.choice(NUMBERS), wrapped])
        text = text[: old.start()] + new + text[old.end() :]
    return text


def call(function, rng, depth, names):
    wanted = ["x"] * rng.randint(1, 3) if function.arguments == ("...",) else function.arguments
    arguments = [expression(rng, depth, names) for name in wanted if not name.endswith("?") or rng.random() < 0.3]
    options = [f"{name}={rng.choice(['0', '1', 'row'])}" for name in function.options if rng.random() < 0.2]
    return f"{function.name}({', '.join(arguments + options)})"


def expression(rng, depth, names):
    if depth == 0 or rng.random() < 0.2:
        return rng.choice(names if rng.random() < 0.7 else NUMBERS)
    if rng.random() < 0.5:
        return call(rng.choice(list(FUNCTIONS.values())), rng, depth - 1, names)
    shapes = [f"(%s {sign} %s)" for sign in ("+", "-", "*", "/", "^", "@", "<", ">=", "==", "and", "or")]
    shape = rng.choice([*shapes, "(%s)[%s]", "(%s)[:, %s]", "[%s, %s]", "(-%s * (not %s))"])
    return shape % (expression(rng, depth - 1, names), expression(rng, depth - 1, names))


def generated_spec(rng):
    predictions = ['new(y, x=2, g="u")', "rep(y)", "new(d, x=[1, 2])", "d", "d", "d"]
    return MODEL % (expression(rng, 2, NAMES), call(rng.choice(list(QUERIES.values())), rng, 1, NAMES + predictions))


def gallery_spec(rng, names=None):
    path = GALLERY / f"{rng.choice(names)}.yaml" if names else rng.choice(sorted(GALLERY.glob("*.yaml")))
    return rng.choice([reworded] * 9 + [damaged])(path.read_text(encoding="utf-8"), rng)


def check(text):
    specrunner.check(load_text(text, "spec.yaml", GALLERY))


def run(text):
    specrunner.run(load_text(text, "spec.yaml", GALLERY), method="quadrature").to_json()


def survives(action, *inputs):
    try:
        action(*inputs)
    except SpecError as error:
        assert all(m.span.line >= 1 and m.span.column >= 1 and str(m) for m in error.mistakes), inputs
        return False
    except Exception as error:
        raise AssertionError(f"{error!r} from {inputs!r}") from error
    return True


def read_everything(text, folder, settings=(), used=("x", "G")):
    for scenario in expand(load_text(text, "spec.yaml", folder), settings):
        for datum in load_data(scenario.data, folder, used).values():
            if datum.values.size:
                datum.locate(tuple(size - 1 for size in datum.values.shape))


def test_expressions():
    texts = (damaged(rng.choice(EXPRESSIONS), rng) for rng in generators(2000))
    assert {survives(read, text) for text in texts for read in (parse, parse_targets)} == {True, False}


def test_specs(tmp_path):
    (tmp_path / "table.csv").write_text(TABLES[0])
    read_everything(SPEC, tmp_path)
    inputs = (
        (damaged(SPEC, rng), []) if rng.random() < 0.9 else (SPEC, [damaged("y=[1, 2]", rng)])
        for rng in generators(600)
    )
    assert {survives(read_everything, text, tmp_path, settings) for text, settings in inputs} == {True, False}


def test_tables(tmp_path):
    def read(content, options, used):
        path = tmp_path / f"{next(numbers)}.csv"
        path.write_bytes(content)
        try:
            read_everything(f"priors: {{a: 1}}\ndata: {{file: {{path: {path.name}, {options}}}}}", tmp_path, (), used)
        finally:
            with suppress(OSError):
                path.unlink()

    numbers, outcomes = count(), set()
    for rng in generators(600):
        content = damaged(rng.choice(TABLES), rng).encode(rng.choice(["utf-8"] * 8 + ["utf-16", "cp1252"]), "replace")
        outcomes.add(survives(read, content, rng.choice(FILE_OPTIONS), rng.choice([None, ("x", "G")])))
    assert outcomes == {True, False}


def test_checking_gallery_specs():
    assert {survives(check, gallery_spec(rng)) for rng in generators(200)} == {True, False}


def test_checking_generated_specs():
    assert {survives(check, generated_spec(rng)) for rng in generators(400)} == {True, False}


def test_running_gallery_specs():
    assert {survives(run, gallery_spec(rng, INTEGRABLE)) for rng in generators(25)} == {True, False}


def test_running_generated_specs():
    assert {survives(run, generated_spec(rng)) for rng in generators(60)} == {True, False}
