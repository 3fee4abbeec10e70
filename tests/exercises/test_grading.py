import json
import re
from pathlib import Path

import pytest
from scipy import stats

from specrunner.cli.app import execute

# The posterior is Beta(4, 8).
COIN = """
data: {n: 10, y: 3}
priors: {p: 'Beta(1, 1)'}
likelihood: {y: 'Binomial(n, p)'}
questions:
  mean: {text: 'After {{ n }} tosses, what is the mean?', answer: E(p), points: 2}
  law: {text: Name the posterior., answer: Posterior(p)}
"""


@pytest.fixture
def grade(write, rows):
    def grade(table, *options, spec=COIN):
        assert execute(["grade", write("spec.yaml", spec), write("answers.csv", table), "-o", "out", *options]) == 0
        book = {row.pop("student"): list(row.values()) for row in rows("out/grades.csv")}
        return book, [(row["problem"], row["student"], row["question"]) for row in rows("out/problems.csv")]

    return grade


def test_what_cannot_be_marked_is_reported(grade, write, capsys):
    table = """\
        student,question,answer
        7,mean,1/3
        7.0,LAW,"Beta(4, 8)"
        b,mean,
        b,law,no idea
        c,mean,0.5
        c,mean,1/3
        c,law,"Beta(8, 4)"
        student,question,answer
        c,meen,1
        x,mean,1/3
        ,mean,1/3
        """
    roster = write("roster.csv", "student\n007\nb\nc\nd\n")
    book, problems = grade(table, "--roster", roster)
    assert book == {
        "007": ["3", "3", "2", "1"],
        "b": ["0", "3", "", ""],
        "c": ["0", "3", "", "0"],
        "d": ["0", "3", "", ""],
    }
    assert set(problems) == {
        ("blank", "b", "mean"),
        ("unreadable", "b", "law"),
        ("duplicate", "c", "mean"),
        ("unknown question", "c", "meen"),
        ("unknown student", "x", "mean"),
        ("unknown student", "", "mean"),
        ("no submission", "d", ""),
    }
    assert "answers.csv:5:7: unreadable (b, law)" in capsys.readouterr().err
    assert "Beta(4, 8)" not in Path("out/feedback/b.md").read_text()
    assert grade(table, "--duplicates", "last")[0]["c"][0] == "2"
    assert "no roster" in capsys.readouterr().err


@pytest.mark.parametrize(
    "headers",
    [
        ("mean", "law"),
        ("After 10 tosses, what is the mean?", "2. Name the posterior"),
        ("mean: your answer", "Law (1 point)"),
    ],
)
def test_a_forms_export(grade, headers):
    header = ["Timestamp", "Email Address", "Student ID", *headers, "Comments"]
    book, problems = grade([header, ["1/2/2027 10:00:00", "a@example.org", "a", "33,3%", "Beta(4, 8)", "fun"]])
    assert book == {"a": ["3", "3", "2", "1"]}
    assert problems == [("unknown question", "", "")]


def test_answer_sheets_from_a_text_editor(write, rows):
    sheets = [
        write("a.csv", "student,question,answer\r\na,mean,0,333\r\na,law,Beta(4, 8)\r\n"),
        write("b.csv", 'student,question,answer\nb,mean,0.5\nb,law,"Beta(4, 8)"\n'),
    ]
    assert execute(["grade", write("spec.yaml", COIN), *sheets, "-o", "out"]) == 0
    assert [row["points"] for row in rows("out/grades.csv")] == ["3", "1"]
    assert "After 10 tosses, what is the mean?" in Path("out/feedback/b.html").read_text()


def test_a_misspelt_label_is_not_scored(grade):
    spec = "priors: {coin: 'Categorical(fair=0.7, bent=0.3)'}\nquestions: {which: Mode(coin)}"
    book, problems = grade([["student", "which"], ["a", "Fair"], ["b", "bent"], ["c", "fiar"]], spec=spec)
    assert [row[-1] for row in book.values()] == ["1", "0", ""]
    assert problems == [("unreadable", "c", "which")]


def test_cells_stay_text(grade):
    grade([["student", "mean", "law"], ["=1+1", "@SUM(A1)", "<script>x</script>"]])
    assert "\n'=1+1," in Path("out/grades.csv").read_text()
    assert ",'@SUM(A1)," in Path("out/problems.csv").read_text()
    assert "`<script>x</script>`" in next(Path("out/feedback").glob("*.md")).read_text()


def test_slips_in_tails_spreads_and_names(grade):
    spec = """
    data: {y: [2, 4]}
    priors: {r: 'Gamma(2, rate=3)', k: 'Binomial(4, 0.3)', v: 'InverseGamma(shape=3, scale=4)'}
    likelihood: {y: Poisson(r)}
    questions:
      law: Posterior(r)
      sd: SD(r)
      low: Quantile(r, 0.1)
      many: P(k >= 2 | k > 0)
      v: E(v)
      zero: E(r) - 8/5
      rough: SD(r)
    """
    answers = {
        "law": ("Gamma(8, scale=5)", "given as the scale is the rate"),
        "sd": (8 / 25, "This is the variance"),
        "low": (stats.gamma(8, scale=1 / 5).ppf(0.9), "other tail"),
        "many": (stats.binom(4, 0.3).pmf([1, 2]).sum() / (1 - 0.7**4), "other tail"),
        "v": (1 / 8, "reading the scale as a rate"),
        "zero": (0, "Right."),
        "rough": ("0.6", "too few digits"),
    }
    book, _ = grade([["student", *answers], ["a", *(answer for answer, _ in answers.values())]], spec=spec)
    assert book["a"][0] == "1"
    sections = Path("out/feedback/a.md").read_text().split("\n## ")[1:]
    assert all(said in section for section, (_, said) in zip(sections, answers.values(), strict=True)), sections


VARIED = """
title: Secrets
description: There were {{ n }} tosses.
data: {n: 100, y: 30, spare: 0.987654}
priors:
  p: Beta(between=[0.2, 0.6], mass=0.9)
derived: {handicap: 1 - spare}
likelihood: {y: 'Binomial(n, p)'}
inference: {seed: 55512345}
outputs:
  - text: The mean is {{ answers.mean }}.
questions:
  mean: E(p)
  prior: Prior(Posterior(p))
exercise:
  seed: 918273645
  vary:
    truth: 0.271828
    y: Binomial(n, truth + handicap)
"""


def test_handouts_give_nothing_away(write, rows, grade, capsys):
    roster = write("roster.csv", "student\ns1\n")
    assert execute(["handout", write("spec.yaml", VARIED), "--roster", roster, "-o", "out"]) == 0
    files = sorted(Path("out/handouts").rglob("*"))
    assert [file.name for file in files] == ["s1.answers.csv", "s1.html", "s1.md"]
    mean, prior = (row["answer"] for row in rows("out/solutions/keys.csv"))
    solution, shown = Path("out/solutions/s1.md").read_text(), f"{float(mean):.4f}"
    assert all(part in solution for part in ("## Derivation", "](figures/", "The mean is", shown, prior[5:8]))
    for file in files:
        secrets = ("918273645", "55512345", "0.2718", "truth", "0.9876", "The mean is", "SHA", shown, prior[5:8])
        assert not [secret for secret in secrets if secret in file.read_text()]
    table = [["student", "mean"], ["s1", mean], ["s2", mean]]
    book, problems = grade(table, spec=VARIED)
    assert (book["s1"][0], problems[0]) == ("1", ("unknown student", "s2", "mean"))
    assert execute(["grade", write("spec.yaml", VARIED.replace("n: 100", "n: 99")), "answers.csv", "-o", "out"]) == 2
    assert "other data than were handed out to s1" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("{{ n }}", "{{ truth }}", "truth"),
        ("{{ n }}", "{{ answers.mean }}", "answers"),
        ("E(p)", "E(1 / p^50)", "For s1: mean has no answer to grade"),
        ("E(p)", "Posterior(log(p))", "The variants of s2 and s3 fail here too"),
    ],
)
def test_nothing_is_written_unless_all_is_well(write, capsys, old, new, said):
    spec, roster = write("spec.yaml", VARIED.replace(old, new)), write("roster.csv", "student\ns1\ns2\ns3\n")
    assert execute(["handout", spec, "--roster", roster, "-o", "out"]) == 2
    assert said in capsys.readouterr().err
    assert not Path("out").exists()


def test_one_handout_for_all_is_graded_on_its_own_data(write, grade):
    spec = COIN + "exercise: {vary: {y: 'DiscreteUniform(6, 9)'}}"
    assert execute(["handout", write("spec.yaml", spec), "-o", "out"]) == 0
    assert list(json.loads(Path("out/solutions/variants.json").read_text())) == [""]
    assert grade([["student", "mean"], ["a", "1/3"]], spec=spec)[0]["a"][0] == "2"


def test_feedback_shows_each_student_their_own_text(write):
    """The model's data are the same for all, and only the text of the question varies."""
    question = "questions: {mean: {text: 'Ticket {{ ticket }}.', answer: E(m)}}"
    vary = "exercise: {vary: {ticket: 'DiscreteUniform(1, 100000)'}}"
    write("own.yaml", f"data: {{ticket: 1}}\npriors: {{m: 'Normal(0, sd=1)'}}\n{question}\n{vary}\n")
    write("roster.csv", "student\na\nb\n")
    write("answers.csv", "student,question,answer\na,mean,0\nb,mean,0\n")
    assert execute(["handout", "own.yaml", "--roster", "roster.csv"]) == 0
    assert execute(["grade", "own.yaml", "answers.csv"]) == 0
    for name in "ab":
        handout, feedback = (Path(f"exercises/own/{kind}/{name}.md").read_text() for kind in ("handouts", "feedback"))
        assert re.search(r"Ticket [\d,]+\.", handout)[0] in feedback


def test_the_students_whose_data_cannot_be_drawn_are_named(write, capsys):
    vary = "exercise: {vary: {z: 'Normal(1, sd=1)', y: log(z)}}"
    model = "priors: {m: 'Normal(0, sd=1)'}\nlikelihood: {y: 'Normal(m, sd=1)'}\nquestions: {mean: E(m)}"
    write("own.yaml", f"data: {{y: 1}}\n{model}\n{vary}\n")
    write("roster.csv", "student\n" + "".join(f"s{number}\n" for number in range(12)))
    assert execute(["handout", "own.yaml", "--roster", "roster.csv"]) == 2
    assert re.search(r"For s\d+: y is undefined", capsys.readouterr().err)
