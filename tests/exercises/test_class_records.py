"""Rosters, forms and gradebooks as other programs write them, and marks given by a person."""

import csv
from pathlib import Path

import pytest

from specrunner.cli.app import execute
from specrunner.exercises.students import read_roster

# The posterior is Beta(4, 8).
COIN = """
title: Week 1
data: {n: 10, y: 3}
priors: {p: 'Beta(1, 1)'}
likelihood: {y: 'Binomial(n, p)'}
questions:
  mean: {text: 'What is the mean?', answer: E(p), points: 2}
"""
ESSAY = COIN + "  why: {text: 'Why?', manual: true, points: 3}\n"
CANVAS = """\
    Student,ID,SIS User ID,SIS Login ID,Section,Quiz (77),Current Score
    ,,,,,Manual Posting,
        Points Possible,,,,,10.00,(read only)
    "Lovelace, Ada",501,9001,ada,A,-1.00,50
    "Smith, Bo",502,,bo1,A,EX,
    "Smith, Bo",503,9003,bo2,=B,,
    "Student, Test",599,,8f1c2a,A,,
    """
MOODLE = """\
    "First name","Last name","ID number",Institution,"Email address","Assignment: Week 1 (Real)","Quiz: Q (Real)"
    Ada,Lovelace,,,ada@example.org,-,-
    Bo,Smith,,,bo@example.org,-,3.00
    """


@pytest.fixture
def grade(write, rows):
    def grade(table, *options, spec=COIN, status=0):
        assert execute(["grade", write("spec.yaml", spec), write("a.csv", table), "-o", "out", *options]) == status
        if not status:
            points = {row["student"]: row["points"] for row in rows("out/grades.csv")}
            return points, [row["problem"] for row in rows("out/problems.csv")]

    return grade


@pytest.mark.parametrize(
    ("export", "column", "ids"),
    [
        (CANVAS, None, ["9001", "bo1", "9003"]),
        (CANVAS, "sis login id", ["ada", "bo1", "bo2"]),
        ("student,id,section\ns1,7,A\n", None, ["s1"]),
        ("Section,SIS Login ID,Student\n,,Points Possible\nA,ada,Ada L\n", None, ["ada"]),
        (MOODLE, None, ["ada@example.org", "bo@example.org"]),
        (MOODLE.replace("Lovelace,", "Lovelace,7"), None, ["7", "bo@example.org"]),
    ],
)
def test_a_gradebook_is_a_roster(write, export, column, ids):
    assert [each.written for each in read_roster(Path(write("r.csv", export)), print, column)] == ids


@pytest.mark.parametrize(
    "form",
    [
        [
            [
                "Timestamp",
                "Total score",
                *(q + end for q in ("NetID", "mean") for end in ("", " [Score]", " [Feedback]")),
            ],
            ["2027/01/02 9:00:00 AM", "0.00 / 2", "ADA", "-- / 0", "", "1/3", "0.00 / 2", ""],
        ],
        [
            ["ID", "Start time", "Completion time", "Email", "Name", "Total points", "Quiz feedback"]
            + [start + q for q in ("NetID", "What is the mean?") for start in ("", "Points - ", "Feedback - ")],
            ["503", "1/2/27 9:00:00", "1/2/27 9:05:00", "anonymous", "", "0", "", "ada", "", "", "1/3", "0", ""],
        ],
        [["ID", "NetID", "mean"], ["502", "ada", "1/3"]],
        [["Name", "mean"], ["ada lovelace", "1/3"]],
        [["name", "id", "sis_id", "attempt", "17: What is the mean?", "2.0"], ["Ada Lovelace", 501, 9001, 1, "1/3", 0]],
    ],
    ids=["google", "microsoft", "counter", "name", "canvas quiz"],
)
def test_a_form_is_matched_by_any_identifying_column(grade, write, form):
    points, problems = grade(form, "--roster", write("r.csv", CANVAS))
    assert (points, set(problems)) == ({"9001": "2", "bo1": "0", "9003": "0"}, {"no submission"})


def test_a_forms_counter_is_no_student(grade):
    assert grade([["ID", "NetID", "mean"], [1, "ada", "1/3"]])[0] == {"ada": "2"}


def test_an_ambiguous_row_is_not_marked(grade, write, capsys):
    roster = ("--roster", write("r.csv", CANVAS))
    form = [["Name", "NetID", "Student ID", "mean"], ["Bo Smith", "", "", "1/3"], ["", "ada", "9003", "1/3"]]
    points, problems = grade([*form, ["Ada Lovelace", "other", "", "1/3"]], *roster)
    assert set(points.values()) == {"0"}
    assert problems[:3] == ["ambiguous student", "ambiguous student", "unknown student"]
    assert grade(form, *roster, "--id", "Student ID")[0]["9003"] == "2"
    grade(form, *roster, "--id", "Matrikel", status=2)
    assert "There is no column Matrikel" in capsys.readouterr().err


def test_a_student_keeps_the_variant_of_their_handout(grade, write, rows):
    spec = COIN + "exercise: {vary: {n: 'DiscreteUniform(10, 900)'}}"
    by_name = write("names.csv", 'student\n"Lovelace, Ada"\n')
    assert execute(["handout", write("spec.yaml", spec), "--roster", by_name, "-o", "out"]) == 0
    form = [["NetID", "mean"], ["ada", rows("out/solutions/keys.csv")[0]["answer"]]]
    assert grade(form, "--roster", write("r.csv", CANVAS), spec=spec)[0]["Lovelace, Ada"] == "2"
    grade(form, "--roster", write("r.csv", "student\nada\n"), spec=spec, status=2)


def book():
    return list(csv.reader(Path("out/gradebook.csv").read_text().splitlines()))


def test_the_gradebook_goes_back_to_canvas(grade, write, capsys):
    form, export = [["NetID", "mean"], ["ada", "1/3"], ["bo1", "1"]], ("--gradebook", write("g.csv", CANVAS))
    grade(form, *export)
    assert book()[0][:5] == ["Student", "ID", "SIS User ID", "SIS Login ID", "Section"]
    assert [row[-1] for row in book()] == ["Week 1", "", "2", "2", "0", "", ""]
    assert (book()[3][5], book()[5][4]) == ("-1.00", "'=B")
    grade(form, *export, "--column", "Quiz", status=2)
    assert "out of 10 in Canvas" in capsys.readouterr().err
    grade(form, "--gradebook", write("g.csv", CANVAS.replace("10.00", "2.00")), "--column", "Quiz")
    assert [row[5] for row in book()] == ["Quiz (77)", "Manual Posting", "2", "2", "EX", "", ""]


def test_the_gradebook_goes_back_to_moodle(grade, write):
    grade([["student", "mean"], ["ada", "1/3"]], "--gradebook", write("g.csv", MOODLE))
    assert [row[4:] for row in book()[1:]] == [["ada@example.org", "2", "-"], ["bo@example.org", "-", "3.00"]]


def edit(path, old, new):
    assert old in Path(path).read_text()
    Path(path).write_text(Path(path).read_text().replace(old, new))


def test_marks_by_hand_survive_regrading(grade, write, rows, capsys):
    form = [["student", "mean", "why"], ["a", "0.9", "=because"], ["b", "1/3", "no idea"]]
    assert grade(form, spec=ESSAY) == ({"a": "0", "b": "2"}, [])
    assert [row["answer"] for row in rows("out/marks.csv")] == ["'=because", "no idea"]
    marks = write("m.csv", 'student,question,points,comment\na,why,"2,5",- well put\n')
    assert grade(form, "--marks", marks, spec=ESSAY)[0] == {"a": "2.5", "b": "2"}
    edit("out/marks.csv", "b,why,,", "b,why,1,")
    edit("out/grades.csv", "a,2.5,5,0,", "a,2.5,5,1.5,")
    for _ in range(2):
        assert grade(form, spec=ESSAY)[0] == {"a": "4", "b": "3"}
    assert "well put" in Path("out/feedback/a.md").read_text()
    assert [row["comment"] for row in rows("out/marks.csv")] == ["", "'- well put", ""]
    # The marks of one who has left the roster wait for their return.
    grade(form, "--roster", write("r.csv", "student\nb\n"), spec=ESSAY)
    assert grade(form, spec=ESSAY)[0]["a"] == "4"
    edit("out/grades.csv", "b,3,", "b,5,")
    grade(form, spec=ESSAY, status=2)
    assert "is no mark for a question" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("row", "said"),
    [
        ("a,why,4", "from 0 to 3"),
        ("a,who,1", "no such question"),
        ("z,why,1", "is for z"),
        ("a,why,1\na,why,2", "another"),
    ],
)
def test_a_doubtful_mark_is_refused(grade, write, capsys, row, said):
    marks = write("m.csv", f"student,question,points\n{row}\n")
    grade([["student", "why"], ["a", "so"]], "--marks", marks, spec=ESSAY, status=2)
    assert said in capsys.readouterr().err
