from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from report.sample_report import ANSWERS, forest_chart, results, user_text

from specrunner.errors import Span, SpecError
from specrunner.outputs.document.blocks import UserText
from specrunner.report.markdown import check_template, report_document
from specrunner.report.templating import sandbox
from specrunner.report.templating.filling import UserTemplate, check_text, fill
from specrunner.spec.load import load_text

VALUES = {"n": np.float64(10), "y": np.array([1.5, np.nan, 3]), "who": "*A* <b>", "LB.TOT": 7, "answers": ANSWERS}


@pytest.mark.parametrize(
    ("source", "filled"),
    [
        ("{{ n }} and {{n}}; {{ y }}; {{ y[0] * 2 }}; {{ y | length }}", "10 and 10; 1.5, NA, 3; 3; 3"),
        ("{{ LB.TOT }} {{ who }}", r"7 \*A\* \<b>"),
        ("{{ answers.drawn }} {{ 100 * answers.drawn }} {{ -answers.drawn }}", "0.987 98.7 -0.987"),
        ("{{ answers.drawn | round(1) }} {{ answers.drawn | round(5) }}", "1 0.987"),
        ("{{ answers.vector.B }} {{ answers.pieces[0][1] }} {{ '%.1f' | format(n) }}", "0.75 0.2123 10.0"),
        ("{{ answers.cauchy }}", "no answer (the mean does not exist)"),
        ("{% if answers.slow < 0.5 %}no{% else %}yes{% endif %}", "no"),
        ("{% for v in [1, 2] %}{{ loop.index }}:{{ v }} {% endfor %}", "1:1 2:2 "),
        (r"$x^{{ n }}$ $\frac{{{ n }}}{2}$", r"$x^{10}$ $\frac{{10}}{2}$"),
    ],
)
def test_values(source, filled):
    assert fill(user_text(source, **VALUES)) == filled


@pytest.mark.parametrize(
    "source",
    [r"$x^{{2}}$", r"$$\frac{{a+b}^2}{{c}}$$", r"$\mathrm{#1} \text{%}$", "## Part {#part}", "{# of heads} {% of all}"],
)
def test_latex_and_stray_braces_are_left_alone(source):
    assert fill(user_text(source + " {{ n }}", **VALUES)) == source + " 10"


@pytest.mark.parametrize("use", ["{% if answers.cauchy > 0 %}up{% else %}down{% endif %}", "{{ answers.cauchy + 1 }}"])
def test_no_sentence_is_built_on_a_missing_answer(use):
    assert fill(user_text(use, **VALUES)).startswith("*This text is left out")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("one\nthe {{ whoo }}", r"(?s)^spec.yaml:4:12: .*Did you mean who\?"),
        ("{{ answers.slwo }}", r"(?s)^spec.yaml:3:16: .*Did you mean slow\?"),
        ("{{ n | rond }}", r"Did you mean round\?"),
        ("a\n\n{{ n + }}", "^spec.yaml:5:5: "),
        ("$x^{{n}}$", "could mean two things"),
        ("{{ y[3] }}", "no item 3"),
        ("{{ 1 / 0 }}", "division by zero"),
        ("{{ n.__class__ }}", "not allowed"),
        ("{{ who['__class__'] }}", "no part"),
        ("{{ cycler.__init__.__globals__ }}", "not allowed"),
        ("{{ who.center(99) }}", "no part"),
        ("{{ who | attr('center') }}", "no filter"),
        ("{% include 'notes.md' %}", "cannot include"),
        ("{{ 9**9**9 }}", "power of a power"),
        ("{{ 9**(9**9) }}", "too much"),
        ("{{ 'a' * 10**10 }}", "number on each side"),
        ("{{ '%9999999999d' % 1 }}", "not a format"),
        ("{{ range(10**12) }}", "too much"),
        ("{{ range(9999) | join(range(9999) | join) }}", "too much"),
        ("{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}", "too much"),
        ("{% set s = 'ab' %}" + "{% set s = s ~ s %}" * 60, "too much"),
        ("{% set s = [1] %}" + "{% set s = [s, s] %}" * 60, "too much"),
        ("{% set s = 99 %}" + "{% set s = s * s %}" * 60, "too much"),
        ("{% macro f(k) %}{% if k %}{{ f(k - 1) }}{{ f(k - 1) }}{% endif %}{% endmacro %}{{ f(40) }}", "too much"),
        ("{% macro f() %}{{ range(999) }}{% endmacro %}{% set m = f() %}" + "{{ m }}" * 99, "too much"),
        ("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "too deeply"),
        ("{{ " + "(" * 2000 + "1" + ")" * 2000 + " }}", "too deeply"),
        ("{{ n }}" * 6000, "too long"),
    ],
    ids=lambda value: value[:30],
)
def test_refusals(source, message, monkeypatch):
    monkeypatch.setattr(sandbox, "BUDGET", 30_000)
    for use in (fill, check_text):
        with pytest.raises(SpecError, match=message):
            use(user_text(source, **VALUES))


def test_check_needs_no_answers():
    check_text(user_text("{{ answers.p[0] * m }}", m=2), questions=["p"])
    with pytest.raises(SpecError, match="no question 'q'"):
        check_text(user_text("{{ answers.q }}"), questions=["p"])


def test_a_mistake_in_folded_yaml_is_placed_in_the_file():
    spec = "description: >\n  one\n  two {{ m }}\npriors:\n  p: Beta(1, 1)\n"
    text = load_text(spec, "spec.yaml", Path()).description
    with pytest.raises(SpecError, match=r"^spec\.yaml:3:10: "):
        fill(UserText(text.value, text.span, {"n": 1}, text.scalar.span_at))


def template(folder, source):
    (folder / "mine.md.j2").write_text(source)
    return UserTemplate("mine.md.j2", folder, Span("spec.yaml", 9, 13))


def test_a_template_replaces_single_blocks(tmp_path):
    (tmp_path / "course.md").write_text("STAT 101: $x^{{2}}$ <script>")
    source = """{% extends "report.md.j2" %}
{% block title %}{{ super() }}
{% include "course.md" %} {{ answers.slow }}

{% endblock %}
{% block note %}NB {{ item.text }}
{% endblock %}"""
    found = results(forest_chart(2))
    check_template(template(tmp_path, source))
    document = report_document(found, template(tmp_path, source))
    assert document.markdown.startswith("# Taste of cheese\n\nSTAT 101: $`x^{{2}}`$ \\<script> 0.125\n\nThe taste")
    assert "\nNB The prior is improper.\n" in document.markdown
    assert report_document(found).markdown.split("## Summary")[1] in document.markdown
    assert list(document.charts) == ["figures/forest.svg"]


def test_a_template_that_needs_a_withheld_answer_gives_way_to_ours(tmp_path):
    found = replace(results(), scenarios=(replace(results().scenarios[0], withheld=True),))
    markdown = report_document(found, template(tmp_path, "{{ answers.slow * 2 }}")).markdown
    assert "template is not used" in markdown and "## Summary" in markdown


@pytest.mark.parametrize("name", ["../outside.md", "link.md", ".hidden/a.md", "data.csv", "absent.md", "mine.md.j2"])
def test_includes_stay_among_the_spec_s_own_templates(tmp_path, name):
    folder = tmp_path / "spec"
    (folder / ".hidden").mkdir(parents=True)
    for path in (tmp_path / "outside.md", folder / ".hidden/a.md", folder / "data.csv"):
        path.write_text("private")
    (folder / "link.md").symlink_to(tmp_path / "outside.md")
    with pytest.raises(SpecError, match=r"mine\.md\.j2:2:"):
        report_document(results(), template(folder, f"\n{{% include '{name}' %}}"))
