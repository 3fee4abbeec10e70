from pathlib import Path

import pytest

from specrunner.cli.app import execute

SPEC = """
data: {y: [1.5, 2.5, 3.1], s: 2}
priors:
  mu: Normal(0, sd=2)
derived: {twice: 2 * mu}
likelihood:
  y: Normal(mu, sd=s)
questions:
  mean: E(twice)
  prior: Prior(SD(mu))
  law: Posterior(mu)
exercise: {vary: {y: 'Normal(3, sd=2)'}}
"""
RIGHT = "priors:\n  mu: Normal(0, variance=4)\nlikelihood:\n  y: Normal(mu, precision=1/4)\n"
SUBMISSIONS = {
    "right": (RIGHT, "3", ""),
    "files": ("data: {file: secret.csv, m: 0}\n" + RIGHT.replace("(0,", "(m,"), "3", ""),
    "renamed": (RIGHT.replace("mu: Normal(0, variance=4)", "z: Normal(0, sd=1)\nderived: {mu: 2 * z}"), "3", None),
    "slip": (RIGHT.replace("precision=1/4", "variance=s"), "1", "Line 4 of your model (y: Normal(mu, variance=s)) is"),
    "both": (RIGHT.replace("variance=4", "sd=4").replace("1/4", "4"), "0", "Line 2 of your model"),
    "data": ("data: {s: 1, y: [0]}\n" + RIGHT.replace("precision=1/4", "sd=s"), "3", ""),
    "questions": (RIGHT.replace("variance", "sd") + "questions: {prior: 2}\n", "0", "Line 2"),
    "derived": (RIGHT + "derived: {twice: 0 * mu}\n", "3", ""),
    "redefined": (RIGHT + "derived: {s: 1}\n", "0", "s is data of the exercise"),
    "own": ("data: {z: [1]}\n" + RIGHT.replace("  y:", "  z:"), "0", "z is not data of the exercise"),
    "none": ("priors: {mu: 'Normal(0, sd=2)'}", "0", "does not describe the data"),
    "names": (RIGHT.replace("mu", "m"), "0", "cannot be asked of your model"),
    "secret": ("data: secret.csv\n" + RIGHT.replace("(0,", "(mean(hidden),"), "0", "hidden is not defined"),
    "yaml": ("priors: [", "0", "could not be run"),
}


@pytest.fixture
def points(rows):
    return lambda: {row["student"]: row["points"] for row in rows("out/grades.csv")}


def test_each_model_earns_its_own_marks(write, points):
    write("secret.csv", "hidden\n0\n")
    paths = [write(f"{name}.yaml", text) for name, (text, _, _) in SUBMISSIONS.items()]
    Path("link.yaml").symlink_to(write("spec.yaml", SPEC))
    assert execute(["grade", "spec.yaml", *paths, "link.yaml", "-o", "out"]) == 0
    assert points() == {name: earned for name, (_, earned, _) in SUBMISSIONS.items()} | {"link": "0"}
    for name, (_, _, said) in SUBMISSIONS.items():
        page = Path(f"out/feedback/{name}.md").read_text().replace("\\", "")
        assert said is None or (said in page if said else "of your model" not in page), page


def test_a_slow_model_costs_only_its_own_marks(write, points, rows, monkeypatch):
    monkeypatch.setenv("SPECRUNNER_SECONDS", "2")
    slow = RIGHT.replace("priors:", "priors:\n  e[2000]: Cauchy(0, scale=1)").replace("(mu,", "(mu + sum(e^3),")
    write("one.yaml", SPEC), write("hw.yaml", "title: Set\nproblems: [one.yaml]")
    paths = write("a.one.yaml", slow), write("b.one.yaml", RIGHT), write("c.yaml", RIGHT), write("d.csv", "\0")
    assert execute(["grade", "hw.yaml", *paths, "-o", "out"]) == 0
    assert points() == {"a": "0", "b": "3"}
    assert [row["problem"] for row in rows("out/problems.csv")] == ["unreadable file"] * 2 + ["broken model"]
