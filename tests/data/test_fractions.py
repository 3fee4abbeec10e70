from fractions import Fraction
from pathlib import Path

import specrunner
from specrunner.cli.app import execute

MODEL = "priors: {mu: Flat()}\nlikelihood:\n  y: Normal(mu, sd=1)\nquestions: {m: E(mu)}\n"
FRACTIONS = """
data:
  a: 1/3
  v: [5/3, 0.5, -2 / 7]
  table: {x: {x: 1/7, z: 2/7}, z: {z: 1/9, x: 2}}
  prior: {left: 1/3, right: 2/3}
priors:
  p: Beta(a, 1)
  side: Categorical(prior)
questions:
  p: E(p)
  v: E(p) * sum(v)
  equal: P(p < 2 and v[0] == 5/3)
  table: E(p) * table["z", "z"]
  side: P(side == "left")
"""


def test_a_written_fraction_is_exact():
    found = {name: answer.exact for name, answer in specrunner.run(FRACTIONS).answers.items()}
    assert found == {"p": "1/4", "v": "79/168", "equal": "1", "table": "1/36", "side": "1/3"}
    for setting in (["a=1/7"], {"a": Fraction(1, 7)}):
        assert specrunner.run(FRACTIONS, set=setting).answers["p"].exact == "1/8"
    assert specrunner.run(FRACTIONS + "sweep: {a: [1/6, 1]}")["a = 1/6"].answers["p"].exact == "1/7"


def test_fractions_as_a_response_with_a_gap():
    result = specrunner.run("data: {y: [1/3, NA, 1]}\n" + MODEL)
    assert result.answers["m"].exact == "2/3"
    assert "y" in result.markdown


def test_fractions_in_a_packed_spec_and_on_a_handout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("t.csv").write_text("y\n1\n2\n")
    Path("s.yaml").write_text("data: {file: t.csv, a: 1/3}\n" + MODEL.replace("(mu, sd", "(mu + a, sd"))
    assert execute(["pack", "s.yaml"]) == execute(["handout", "s.packed.yaml", "-o", "out"]) == 0
    assert specrunner.run("s.packed.yaml").answers["m"].exact == "7/6"
    assert "= 1/3" in Path("out/handouts/handout.md").read_text()
