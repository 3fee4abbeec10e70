import base64
import random
import re
import zipfile
from html import unescape
from xml.etree import ElementTree

import pytest
from scipy import stats

from specrunner.cli.app import execute
from specrunner.exercises.export.canvas import _power
from specrunner.exercises.export.pool import Box

SPEC = """
title: A & B <coins>
description: "Heads: {{ y }}. Not a box: {1:NUMERICAL:=1} ]]>"
data: {y: 3}
priors:
  p: Beta(1, 1)
  side: Categorical(left=0.7, right=0.3)
likelihood: {y: 'Binomial(20, p)'}
outputs: [{plot: {kind: posterior, of: p}}]
questions:
  rare: {answer: P(p > 0.8), points: 1.5}
  ends: ETI(p, 0.9)
  law: Posterior(p)
  side: Mode(side)
exercise: {seed: 3, vary: {y: 'DiscreteUniform(1, 6)'}}
"""


def numbers_for(text):
    y = int(re.search(r"Heads: (\d+)", text)[1])
    law = stats.beta(1 + y, 21 - y)
    return [law.sf(0.8), *law.interval(0.9), 1 + y, 21 - y]


def margins_for(text):
    rare, _, _, a, b = numbers_for(text)
    law = stats.beta(a, b)
    spread = min(law.std(), (law.ppf(0.75) - law.ppf(0.25)) / 1.349)
    return [0.01 * scale for scale in (rare, spread, spread, a**0.5, b**0.5)]


def test_moodle(write):
    assert execute(["export", write("s.yaml", SPEC), "--to", "moodle", "--variants", "2", "-o", "pool.xml"]) == 0
    category, *questions = ElementTree.parse("pool.xml").getroot()
    assert category.findtext("category/text") == "$course$/A & B <coins>"
    assert [question.get("type") for question in questions] == ["cloze"] * 2
    for question in questions:
        text = question.findtext("questiontext/text")
        boxes = re.findall(r"\{(\d+):NUMERICAL:=([^:]+):([^~]+)~", text)
        assert [int(weight) for weight, _, _ in boxes] == [3, 1, 1, 1, 1]
        assert [float(value) for _, value, _ in boxes] == pytest.approx(numbers_for(text), rel=1e-8)
        assert [float(margin) for _, _, margin in boxes] == pytest.approx(margins_for(text), rel=1e-8)
        assert "Answer with four significant digits or more." in text
        assert "{2:SHORTANSWER:=left~" in text
        assert re.search(r"~%0%0\.2:[^#]+#This is the answer under the prior", text)
        (image,) = question.findall("generalfeedback/file")
        assert f"@@PLUGINFILE@@/{image.get('name')}" in question.findtext("generalfeedback/text")
        assert base64.b64decode(image.text).startswith(b"\x89PNG")


def test_a_roster_fixes_the_number_of_variants(write, capsys):
    roster = write("roster.csv", "student\na\n")
    assert execute(["export", write("s.yaml", SPEC), "--to", "moodle", "--variants", "2", "--roster", roster]) == 2
    assert "The roster fixes" in capsys.readouterr().err


def test_canvas(write):
    assert execute(["export", write("s.yaml", SPEC), "--to", "canvas", "--variants", "2", "-o", "pool.zip"]) == 0
    with zipfile.ZipFile("pool.zip") as archive:
        listed = [
            file.get("href") for file in ElementTree.fromstring(archive.read("imsmanifest.xml")).iterfind(".//{*}file")
        ]
        assert sorted(archive.namelist()) == sorted(["imsmanifest.xml", *listed])
        groups = ElementTree.fromstring(archive.read(listed[0])).findall("{*}assessment/{*}section/{*}section")
    assert [group.findtext(".//{*}points_per_item") for group in groups] == ["1.5", "0.5", "0.5", "0.5", "0.5", "1"]
    assert groups[-1].findtext(".//{*}varequal") == "left"
    for place, group in enumerate(groups[:-1]):
        assert len(group.findall("{*}item")) == 2
        for item in group.findall("{*}item"):
            text = item.findtext("{*}presentation//{*}mattext")
            power = re.search(r"by 10<sup>(\d+)", text)
            factor = 10 ** int(power[1] if power else 0)
            right, margin = numbers_for(text)[place] * factor, margins_for(text)[place] * factor
            bounds = [float(item.findtext(f".//{{*}}{tag}")) for tag in ("vargte", "varequal", "varlte")]
            assert bounds == pytest.approx([right - margin, right, right + margin])
            assert right >= 0.01


KINDS = r"""
data: {chance: {"y ~ x*z #1}": 0.7, "y ~ 1": 0.3}}
priors: {fit: Categorical(chance)}
outputs: [summary]
questions:
  best: Mode(fit)
  pick: {text: Which?, choices: ['$a < b$', '$\frac{a}{b}$ ~ c'], answer: '$\frac{a}{b}$ ~ c'}
  why: {text: Why?, manual: true, points: 3}
"""


def test_labels_choices_and_essays_in_a_set(write):
    write("fit.yaml", KINDS), write("again.yaml", KINDS)
    week = write("week.yaml", "title: W\nproblems: [fit.yaml, again.yaml]")
    assert execute(["export", week, "--to", "moodle", "-o", "q.xml"]) == 0
    root = ElementTree.parse("q.xml").getroot()
    assert [each.get("type") for each in root] == ["category", "cloze", "category", "essay"] * 2
    assert (root[4].findtext("category/text"), root[3].findtext("defaultgrade")) == ("$course$/W/2. again", "3")
    # Moodle splits at the tildes, and then decodes references.
    label, pick = (
        box.split("~") for box in re.findall(r"\{1:[A-Z_]+:([^}]*)\}", root[1].findtext("questiontext/text"))
    )
    assert unescape(label[0]) == r"=y ~ x\*z #1}"
    assert [*map(unescape, pick)] == [r"%0%\(a \lt b\)", r"=\(\frac{a}{b}\) ~ c"]
    assert execute(["export", week, "--to", "canvas", "-o", "q.zip"]) == 0
    with zipfile.ZipFile("q.zip") as archive:
        items = ElementTree.fromstring(archive.read(archive.namelist()[2])).findall(".//{*}item")
    kinds = [item.findtext(".//{*}fieldentry").removesuffix("_question") for item in items]
    assert kinds == ["short_answer", "multiple_choice", "essay"] * 2
    assert items[1].findtext(".//{*}varequal") == items[1].findall(".//{*}response_label")[1].get("ident")
    assert items[2].find(".//{*}setvar") is None


def test_canvas_keeps_four_decimals_of_what_is_typed_and_still_passes_it():
    rng = random.Random(2)
    for _ in range(2000):
        value = 10 ** rng.uniform(-6, 3)
        margin = value * 10 ** rng.uniform(-3.3, -1)
        factor = 10 ** _power(Box("", value, margin, digits=4))
        for typed in (value, float(f"{value:.4g}"), value + margin / 2):
            if abs(typed - value) <= margin:
                assert abs(round(typed * factor, 4) - value * factor) <= margin * factor * (1 + 1e-9)
