import json
import shutil
from pathlib import Path

import openpyxl
import pytest

import specrunner
from specrunner.cli.app import execute

GROUPS = """\
# Kept, with its place.
data:
  file: {}   # and this too
priors:
  a[g]: Normal(0, sd=10)
likelihood:
  y: Normal(a[g] + row / 10, sd=1)
outputs:
  - summary
  - predict: {{file: {{path: new.csv, labels: [g]}}}}
questions:
  first: E(a["01"])
  gap: E(y[2])
description: |+
  The end
"""
WIDE = """
data:
  file: [{path: wide.csv, matrix: y, axes: [rat, age]}, {path: more.txt, columns: [w]}]
priors:
  b[rat]: Normal(mean(w), sd=1)
likelihood:
  y: Normal(b[rat] * age, sd=1)
outputs: [summary]
"""
SCENARIOS = """
  data: german.csv
  priors: {m: 'Normal(0, sd=1)'}
  likelihood: {y: 'Normal(m, sd=1)'}
  scenarios:
    ours: {}
    theirs: {data: {file: groups.csv}}
  outputs: [summary]
  report: {template: ours.md.j2}
...
"""
FLOW = {"data": "german.csv", "priors": {"m": "Flat()"}, "likelihood": {"y": "Normal(m, sd=1)"}, "outputs": ["data"]}
SPECS = {
    "labels": GROUPS.format("{path: groups.csv, labels: [g]}"),
    "workbook": GROUPS.format("{path: book.xlsx, sheet: 2, labels: [g]}"),
    "wide": WIDE,
    "scenarios": SCENARIOS,
    "json": json.dumps(FLOW),
}


@pytest.mark.parametrize("name", SPECS)
def test_the_packed_spec_gives_the_same_results_alone(name):
    home = Path("home")
    home.mkdir()
    files = {
        "groups.csv": b'g,y\r\n01,1.5\r\n1,2\r\nNone,NA\r\n"x: #y",4\r\n',
        "new.csv": b"g,row\nNone,1\n01,2",
        "wide.csv": b"rat,8,15\nA,1,2\nB,,4\n\n\n",
        "more.txt": b"  1\n  2\n  4\n",
        "german.csv": "Größe;y\n1;1\xa0000,5\n2;2,5\n".encode("cp1252"),
        "ours.md.j2": b'{% extends "report.md.j2" %}{% block footer %}Our footer{% endblock %}',
        "spec.yaml": SPECS[name].encode(),
    }
    for path, content in files.items():
        (home / path).write_bytes(content)
    book = openpyxl.Workbook()
    book.active.append(["private"])
    sheet = book.create_sheet("Data")
    for row in (["g", "y"], ["01", 1.234], ["None", 2], ["01", None]):
        sheet.append(row)
    book.save(home / "book.xlsx")
    before = specrunner.run(home / "spec.yaml")
    expected = before.to_json(), before.markdown
    assert execute(["pack", "home/spec.yaml", "-o", "spec.yaml"]) == 0
    shutil.rmtree(home)
    after, text = specrunner.run("spec.yaml"), Path("spec.yaml").read_text(encoding="utf-8")
    assert (after.to_json(), after.markdown) == expected
    assert name == "json" or text.startswith(SPECS[name].removesuffix("...\n"))
    assert "private" not in text
    assert execute(["pack", "spec.yaml"]) == 0
    assert Path("spec.packed.yaml").read_text(encoding="utf-8").split() == text.split()


def test_pack_never_replaces_the_spec(write):
    assert execute(["pack", write("spec.yaml", "priors: {m: Flat()}\n"), "-o", "spec.yaml"]) == 2
