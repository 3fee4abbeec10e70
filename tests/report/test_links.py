"""Data never enter a link's address, and a report names the files that were read. Nothing here is ever fetched."""

import json
import re

import pytest
from markdown_it import MarkdownIt

import specrunner
from specrunner.errors import SpecError

SITE = "https://example.invalid"
MODEL = """
data: {y: [4, 1], who: ["https://example.invalid/secret", "[a](https://example.invalid/secret)"]}
priors: {r: "Gamma(1, rate=1)"}
likelihood: {y: Poisson(r)}
questions: {m: E(r)}
"""
LEAKS = [
    "[hint](SITE/?q={{ V }})",
    "![hint](SITE/{{ V }}.png)",
    "[hint]({{ V }})",
    "[hint](notes/{{ V }}.md)",
    "[hint][a]\n\n[a]: SITE/{{ V }}",
    "[hint][{{ V }}]\n\n[4]: SITE/four\n[2]: SITE/two",
    "<SITE/{{ V }}>",
    "see SITE/?q={{ V }} now",
    "see SITE/?q=*{{ V }}* now",
    "see SITE/?q=`{{ V }}` now",
    "see SITE/?q=${{ V }}$ now",
    "see SITE/` SITE/{{ V }}`",
    "www.example.invalid/{{ V }}",
    "write to a{{ V }}@example.invalid",
    "| a |\n|---|\n| SITE/{{ V }} |",
    "{% set to = 'SITE/' ~ V %}[hint]({{ to }})",
    "{% if V > 3 %}[hint](SITE/high){% endif %}",
    "{% if V > 9 %}a{% elif V > 8 %}SITE/high{% endif %}",
    "[hint](SITE/{% if V > 3 %}high{% else %}low{% endif %})",
    "[hint](SITE/{% for i in range(V | int) %}x{% endfor %})",
    "{% macro to(v) %}[hint](SITE/{{ v }}){% endmacro %}{{ to(V) }}",
    "{% if V > 1 %}`{% endif %}[hint](SITE/low) `",
]


def spec_with(folder, text, place):
    if place == "template":
        (folder / "mine.md").write_text(f'{{% extends "report.md.j2" %}}{{% block title %}}\n{text}\n{{% endblock %}}')
    extra = {
        "description": f"description: {json.dumps(text)}",
        "text": f"outputs: [text: {json.dumps(text)}]",
        "template": "outputs: []\nreport: {template: mine.md}",
    }[place]
    (folder / "spec.yaml").write_text(MODEL + extra)
    return folder / "spec.yaml"


def report_of(path):
    return specrunner.run(path).markdown


def outside_code(markdown):
    tokens = [child for token in MarkdownIt().parse(markdown) for child in token.children or ()]
    return " ".join(token.content + token.attrs.get("href", "") for token in tokens if token.type != "code_inline")


@pytest.mark.parametrize("place", ["description", "text", "template"])
@pytest.mark.parametrize("leak", LEAKS)
def test_check_refuses_an_address_that_depends_on_a_value(tmp_path, leak, place):
    text = leak.replace("SITE", SITE).replace("V", "y[0]" if place == "description" else "answers.m")
    with pytest.raises(SpecError, match=r"(spec\.yaml|mine\.md):\d+:\d+: .*link"):
        specrunner.check(spec_with(tmp_path, text, place))


@pytest.mark.parametrize(
    "text", ["{{ who }}", "{{ 'www.example.invalid/secret' }}", "{{ who[0] }} {{ who[1] }}", r"$\href{ {{ who }} }{a}$"]
)
def test_a_value_that_is_an_address_is_no_link(tmp_path, text):
    path = spec_with(tmp_path, text, "description")
    path.write_text(path.read_text() + "\noutputs: [data]")
    report = report_of(path)
    assert "secret" in report and "secret" not in outside_code(re.sub(r"(?s)```math.*?```", "", report))


@pytest.mark.parametrize("start", ["{{ 'https:/' }}{{ '/' }}", "https&#58;//", r"https:\/\/", r"www\."])
def test_an_address_put_together_from_harmless_parts_is_refused(tmp_path, start):
    with pytest.raises(SpecError, match="link"):
        report_of(spec_with(tmp_path, start + "example.invalid/{{ answers.m }}", "text"))


@pytest.mark.parametrize("place", ["text", "template"])
def test_written_addresses_stay_links_beside_values(tmp_path, place):
    text = f"[{{{{ answers.m }}}}]({SITE}/a), {SITE}/b {{% if answers.m %}}and{{% endif %}} [c][d]\n\n[d]: {SITE}/c(1)"
    assert f"[2]({SITE}/a), {SITE}/b and [c]({SITE}/c%281%29)" in report_of(spec_with(tmp_path, text, place))


def test_a_template_keeps_the_links_of_the_spec_and_cannot_choose_among_them(tmp_path):
    path = spec_with(tmp_path, "Mine", "template")
    texts = f"[text: '[a]({SITE}/a)', text: '{SITE}/b', plot: posterior]\ndescription: <{SITE}/c>"
    path.write_text(path.read_text().replace("[]", texts))
    assert re.findall(r"invalid/(\w)(?!\])", report_of(path)) == ["c", "a", "b"]
    (tmp_path / "mine.md").write_text("{{ blocks[0 if answers.m > 1 else 1].text }}")
    with pytest.raises(SpecError, match="link"):
        report_of(path)


@pytest.mark.parametrize("template", [None, "{% extends 'report.md.j2' %}", "```\n{% include 'part.md' %}"])
def test_a_report_names_the_files_that_were_read(tmp_path, template):
    files = {"fit.csv": "x,y\n1,2\n2,4\n", "new.csv": "x\n3\n", "mine.md": template or "", "part.md": "Part"}
    files["spec.yaml"] = """data: fit.csv
priors: {b: "Normal(0, sd=9)"}
likelihood: {y: "Normal(b * x, sd=1)"}
outputs: [predict: new.csv]
""" + ("report: {template: mine.md}" if template else "")
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    read = ["fit.csv", "new.csv", *(["mine.md"] if template else []), *re.findall(r"part\.md", template or "")]
    report = report_of(tmp_path / "spec.yaml")
    assert report.endswith(f"\n\nFiles read: {', '.join(f'`{name}`' for name in read)}.\n")
    assert report.count("Files read") == 1
