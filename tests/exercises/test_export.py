import base64
import re
import zipfile
from xml.etree import ElementTree

import pytest
from scipy import stats

from specrunner.cli.app import execute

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
