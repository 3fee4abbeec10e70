"""docs/instructors.md, followed from spec to gradebook. The students' answers are worked out here, with SciPy."""

import json
import os
import re
import shlex
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from scipy import optimize, stats

from specrunner.cli.app import execute

ROOT = Path(__file__).parents[2]
GUIDE = (ROOT / "docs" / "instructors.md").read_text(encoding="utf-8")


def coin(handout, rows):
    n, heads = map(int, re.search(r"tossed (\d+) times and showed heads (\d+)", handout.read_text()).groups())
    a, b = 2 + heads, 3 + n - heads
    law = stats.beta(a, b)
    start = optimize.brentq(lambda p: law.pdf(law.ppf(p)) - law.pdf(law.ppf(p + 0.9)), 1e-6, 0.1 - 1e-6)
    right = {
        "posterior": f"Beta({a}, {b})",
        "mean": f"{a}/{a + b}",
        "tail": f"{law.sf(0.5):.4%}",
        "interval": str(law.ppf([start, start + 0.9]).tolist()),
    }
    return right, {
        "posterior": ("Beta(2, 3)", "under the prior"),
        "mean": (0.4, "under the prior"),
        "tail": (law.cdf(0.5), "other tail"),
        "interval": (str([*map(float, law.interval(0.9))]), "This is the equal-tailed interval"),
    }


def columns(handout, rows, *names):
    table = rows(handout.with_suffix(".data.csv"))
    return [np.array([float(row[name]) for row in table]) for name in names]


def normalised(log_weights):
    weights = np.exp(log_weights - log_weights.max())
    return weights / weights.sum()


def regression(handout, rows):
    load, length = columns(handout, rows, "load", "length")
    design, before, tau = np.column_stack([np.ones(8), load]), np.array([10, 1]), np.linspace(0.005, 40, 2000)

    def solve(variances=(4, 0.09), rate=4):
        spread = design @ np.diag(variances) @ design.T + np.eye(8) / tau[:, None, None]
        gap = length - design @ before
        fit = np.linalg.slogdet(spread)[1] + np.linalg.solve(spread, gap) @ gap
        weights = normalised(stats.gamma(3, scale=1 / rate).logpdf(tau) - fit / 2)
        covariance = np.linalg.inv(np.diag(1 / np.array(variances)) + tau[:, None, None] * (design.T @ design))
        mean = np.matvec(covariance, before / variances + tau[:, None] * (design.T @ length))
        new = stats.norm(mean @ [1, 10], np.sqrt(covariance @ [1, 10] @ [1, 10] + 1 / tau))
        ends = [optimize.brentq(lambda x, q=q: weights @ new.cdf(x) - q, -99, 99) for q in (0.025, 0.975)]
        return {"slope": weights @ mean[:, 1], "precision": weights @ tau, "longer": str(ends)}

    return solve(), {
        "slope": (solve(variances=(4, 0.09**2))["slope"], "reading the variance as a standard deviation"),
        "precision": (solve(rate=1 / 4)["precision"], "reading the rate as a scale"),
        "longer": (solve(variances=(1 / 4, 1 / 0.09))["longer"], "reading the variance as a precision"),
    }


def schools(handout, rows):
    effect, se = columns(handout, rows, "effect", "se")
    mu, tau = np.linspace(-40, 50, 301)[:, None], np.arange(0.02, 60, 0.04)

    def solve(rate=0.25):
        fit = sum(stats.norm.logpdf(y, mu, np.hypot(s, tau)) for y, s in zip(effect, se, strict=True))
        weights = normalised(fit + stats.norm.logpdf(mu, 0, 10) + stats.gamma.logpdf(tau, 2, scale=1 / rate))
        precision = 1 / se[0] ** 2 + 1 / tau**2
        above = stats.norm.sf(10, (effect[0] / se[0] ** 2 + mu / tau**2) / precision, precision**-0.5)
        median = np.interp(0.5, weights.sum(axis=0).cumsum(), tau + 0.02)
        return {"overall": (weights * mu).sum(), "spread": median, "best": (weights * above).sum()}

    return (right := solve()), {
        "overall": (0, "under the prior"),
        "spread": (solve(rate=4)["spread"], "reading the rate as a scale"),
        "best": (1 - right["best"], "other tail"),
    }


def follow(command, name):
    line = next(line for line in GUIDE.splitlines() if line.startswith(f"specrunner {command} "))
    assert execute(shlex.split(line.replace("homework", name), comments=True)[1:]) == 0


@pytest.mark.parametrize("work", [coin, regression, schools])
def test_from_spec_to_gradebook(work, write, rows):
    name = f"exercise-{work.__name__}"
    folder = Path("exercises", name)
    write("roster.csv", "student\ns001\ns002\n")
    assert execute(["new", name]) == 0
    follow("check", name)
    follow("handout", name)
    right, slipped = work(folder / "handouts/s001.md", rows)[0], work(folder / "handouts/s002.md", rows)[1]
    table = [["s001", *entry] for entry in right.items()] + [["s002", key, own[0]] for key, own in slipped.items()]
    write("answers.csv", [["student", "question", "answer"], *table])
    follow("grade", name)
    careful, careless = rows(folder / "grades.csv")
    assert careful["points"] == careful["possible"] != "0"
    assert [careless[key] for key in ("points", *slipped)] == ["0"] * (1 + len(slipped))
    assert rows(folder / "problems.csv") == []
    sections = (folder / "feedback/s002.md").read_text().split("\n## ")[1:]
    assert all(said in section for section, (_, said) in zip(sections, slipped.values(), strict=True)), sections
    assert "](figures/" in (folder / "solutions/s001.md").read_text()


def homework_answers(handout, rows, slip=0):
    """The answers to the gallery's set, in closed form. With `slip`, the coin's all follow from a wrong posterior."""
    n, heads = map(int, re.search(r"tossed (\d+) times and showed heads (\d+)", handout.read_text()).groups())
    a, b = 2 + heads + slip, 3 + n - heads
    calls = [int(row["calls"]) for row in rows(handout.with_suffix(".2-calls.data.csv"))]
    load, stretch = columns(handout.with_suffix(".3-spring.md"), rows, "load", "stretch")
    precision = 4 + 4 * load @ load
    slope = (4 + 4 * load @ stretch) / precision
    return {
        "coin.posterior": f"Beta({a}, {b})",
        "coin.mean": f"{a}/{a + b}",
        "coin.interval": "[{:.4g}, {:.4g}]".format(*stats.beta(a, b).interval(0.9)),
        "calls.why": "Poisson, if the calls are independent.",
        "calls.mean": f"{4 + sum(calls)}/7",
        "calls.shift": "ABC"[1 + np.sign(sum(calls) - 24)],
        "spring.slope": f"{slope:.4g}",
        "spring.steep": f"{stats.norm.sf(1.5, slope, precision**-0.5):.4g}",
    }


def test_from_problem_set_to_gradebook_and_autograder(write, rows):
    folder, header = Path("exercises/homework"), ["Student", "ID", "SIS User ID", "SIS Login ID", "Section"]
    people = [["Roe, Ann", "71", "s001", "ann@example.edu", "A"], ["Doe, Bo", "72", "s002", "bo@example.edu", "A"]]
    write("roster.csv", [header, ["    Points Possible", "", "", "", ""], *people])
    assert execute(["new", "homework"]) == 0
    follow("check", "homework")
    follow("handout", "homework")
    handout = (folder / "handouts/s001.md").read_text()
    assert "## Problem 2. Calls to a help desk" in handout and "### (c)" in handout and "Poisson" not in handout
    careful, slipped = (homework_answers(folder / f"handouts/s00{i + 1}.md", rows, 5 * i) for i in range(2))
    assert [row["question"] for row in rows(folder / "handouts/s001.answers.csv")] == list(careful)
    form = [["ann@example.edu", *careful.values()], ["bo@example.edu", *slipped.values()]]
    write("answers.csv", [["Email Address", *careful], *form])
    write("marks.csv", "student,question,points\ns001,calls.why,2\ns002,calls.why,1.5\n")
    assert execute(["grade", "homework.yaml", "answers.csv", "--marks", "marks.csv", "--gradebook", "roster.csv"]) == 0
    assert [(row["points"], row["possible"]) for row in rows(folder / "grades.csv")] == [("11", "11"), ("8.5", "11")]
    assert [row["Homework 3: conjugate priors"] for row in rows(folder / "gradebook.csv")][-2:] == ["11", "8.5"]

    assert execute(["export", "homework.yaml", "--to", "gradescope", "--roster", "roster.csv"]) == 0
    with zipfile.ZipFile(folder / "gradescope.zip") as archive:
        assert archive.getinfo("run_autograder").external_attr >> 16 & 0o111
        archive.extractall("autograder/source")
        archive.extract("run_autograder", "autograder")
    Path("autograder/submission").mkdir()
    # The sheet claims to be another student's.
    write("autograder/submission/mine.csv", [["student", *slipped], ["s001", *slipped.values()]])
    write("autograder/submission_metadata.json", json.dumps({"users": [{"email": "Bo@example.edu", "id": 71}]}))
    if os.name != "nt":
        path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
        subprocess.run(["bash", "autograder/run_autograder"], env=os.environ | {"PATH": path}, check=True)
        results = json.loads(Path("autograder/results/results.json").read_text())
        assert [test["score"] for test in results["tests"]] == [0, 1, 2, 1, 1, 1, 1]
        assert results["score"] == 7 and {test["visibility"] for test in results["tests"]} == {"after_published"}
