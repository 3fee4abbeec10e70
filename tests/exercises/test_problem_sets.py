"""Problem sets, hiding and printing. The way from a set to a gradebook is in test_guide.py."""

import json
import os
import shutil
from collections import Counter
from pathlib import Path

import pytest

from specrunner.cli.app import execute
from specrunner.errors import SpecError
from specrunner.report import pdf

MESSAGES = Path(__file__).parents[1] / "messages" / "homework"
COIN = """
description: "Heads: {{ y }}."
data: {y: 3}
priors: {p: 'Beta(1, 1)'}
likelihood: {y: 'Binomial(10, p)'}
questions: {mean: E(p)}
exercise: {seed: 5, vary: {y: 'DiscreteUniform(1, 3)'}}
"""
COUNTS = """
data: counts.csv
priors: {rate: 'Gamma(shape=2, rate=1)'}
likelihood: {count: Poisson(rate)}
questions: {mean: E(rate)}
"""


@pytest.fixture
def week(write):
    Path("bank").mkdir()
    write("coin.yaml", COIN), write("bank/counts.yaml", COUNTS), write("bank/counts.csv", "count\n3\n5\n")
    return write("week.yaml", "title: Week 1\nproblems: [bank/counts.yaml, coin.yaml]")


def means(capsys, *arguments):
    capsys.readouterr()
    assert execute(["run", *arguments, "--json"]) == 0
    stored = json.loads(capsys.readouterr().out)
    return {name: own["scenarios"][0]["questions"]["mean"]["value"] for name, own in stored.items()}


def test_a_set_runs_and_so_does_its_packed_file_alone(week, capsys):
    assert means(capsys, week) == pytest.approx({"counts": 10 / 3, "coin": 4 / 12})
    assert Path("reports/week/coin/report.md").exists()
    assert execute(["pack", week]) == 0
    shutil.rmtree("bank"), os.remove("coin.yaml")
    assert means(capsys, "week.packed.yaml", "--set", "coin.y=5") == pytest.approx({"counts": 10 / 3, "coin": 0.5})
    assert execute(["check", "week.packed.yaml", "--set", "y=5"]) == 2


def test_variants_are_the_same_alone_and_those_who_share_one_are_counted(week, write, rows, capsys):
    roster = write("roster.csv", "student\n" + "\n".join("abcde"))
    assert execute(["handout", "coin.yaml", "--roster", roster]) == execute(["handout", week, "--roster", roster]) == 0
    alone, in_set = (json.loads(Path(f"exercises/{x}/solutions/variants.json").read_text()) for x in ("coin", "week"))
    assert alone == {student: own.split()[1] for student, own in in_set.items()}
    heads = {x: int(Path(f"exercises/week/handouts/{x}.md").read_text().split("Heads: ")[1][0]) for x in "abcde"}
    keys = [float(row["answer"]) for row in rows("exercises/week/solutions/keys.csv") if row["question"] == "coin.mean"]
    assert keys == pytest.approx([(1 + y) / 12 for y in heads.values()])
    sizes, said = [size for size in Counter(heads.values()).values() if size > 1], capsys.readouterr().out
    assert f"coin: {sum(sizes)} of 5 students share a data set with another, {max(sizes)} at most." in said
    assert "counts: All 5 students share one data set." in said


def test_data_that_only_the_story_uses_still_tell_handouts_apart(write):
    spec = (
        COIN.replace("{y: 3}", "{y: 3, day: 1}").replace("{y: 'Discrete", "{day: 'Discrete").replace("{{ y", "{{ day")
    )
    assert execute(["handout", write("s.yaml", spec), "--roster", write("r.csv", "student\na\nb\nc\nd\ne\n")]) == 0
    assert len({path.read_text().split("Heads: ")[1][0] for path in Path("exercises/s/handouts").glob("*.md")}) > 1


LINE = """
data: {x: [1.25, 2.25], y: [3.75, 4.75], centre: 7.125, noise: 0.625}
priors:
  slope: Gamma(shape=centre, rate=6.5)
derived: {bend: slope * x}
likelihood: {y: 'Exponential(rate=bend * noise)'}
outputs: [summary]
questions: {q: {text: How steep?, answer: E(slope)}}
exercise: {hide: HIDDEN}
"""
PARTS = {"1.25", "3.75", "7.125", "0.625", "6.5", "bend", "Exponential"}


@pytest.mark.parametrize(
    ("hide", "gone"),
    [
        ("likelihood", {"Exponential", "bend"}),
        ("[y, noise]", {"Exponential", "bend", "0.625"}),
        ("slope", {"6.5", "7.125"}),
        ("model", {"Exponential", "bend", "6.5", "7.125"}),
        ("data", {"1.25", "3.75", "7.125", "0.625"}),
    ],
)
def test_what_is_hidden_is_in_nothing_that_students_get(write, hide, gone):
    spec = write("s.yaml", LINE.replace("HIDDEN", hide))
    assert execute(["handout", spec, "-o", "out"]) == execute(["export", spec, "--to", "moodle", "-o", "q.xml"]) == 0
    for text in (Path("out/handouts/handout.md").read_text(), Path("q.xml").read_text().partition("NUMERICAL")[0]):
        assert {part for part in PARTS if part not in text} == gone
    everything = [path.read_text().split("</style>")[-1] for path in (Path("q.xml"), *Path("out/handouts").iterdir())]
    assert not [part for part in gone for text in everything if part in text]
    assert all(part in Path("out/solutions/handout.md").read_text() for part in PARTS)


def has_browser():
    try:
        return bool(pdf.installed_browser())
    except SpecError:
        return False


@pytest.mark.skipif(not has_browser(), reason="no browser is installed")
def test_printing(write):
    assert execute(["handout", write("s.yaml", COIN), "--pdf", "-o", "out"]) == 0
    handout, solution = (Path(f"out/{kind}/handout.pdf").read_bytes() for kind in ("handouts", "solutions"))
    assert handout.startswith(b"%PDF") and handout.count(b"/Type /Page\n") == 1 < solution.count(b"/Type /Page\n")


@pytest.mark.parametrize(("browser", "said"), [("./absent", "There is no program"), ("false", "did not print")])
def test_without_a_working_browser_nothing_is_written(write, monkeypatch, capsys, browser, said):
    monkeypatch.setenv("SPECRUNNER_BROWSER", browser)
    assert execute(["run", write("s.yaml", COIN + "outputs: [summary]"), "--pdf"]) == 2
    assert (said in capsys.readouterr().err or os.name == "nt") and not Path("reports").exists()


@pytest.mark.parametrize("name", sorted(path.stem for path in MESSAGES.glob("*.yaml")))
def test_message(name, tmp_path, monkeypatch, capsys):
    """Each file's first line is a comment with the command that refuses it."""
    monkeypatch.chdir(MESSAGES)
    command, *options = Path(f"{name}.yaml").read_text().partition("\n")[0].split()[1:]
    output = [] if command == "check" else ["-o", str(tmp_path / "out")]
    assert execute([command, f"{name}.yaml", *options, *output]) == 2
    golden, found = Path(f"{name}.txt"), capsys.readouterr().err
    if os.environ.get("UPDATE_MESSAGES"):
        golden.write_text(found, encoding="utf-8", newline="\n")
    assert found == golden.read_text(encoding="utf-8")
