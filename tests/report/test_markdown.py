import html
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from report.sample_report import diagram, forest_chart, results, user_text

from specrunner.outputs.document import blocks as b
from specrunner.outputs.results import SummaryRow, summary_table
from specrunner.posterior.estimate import Estimate
from specrunner.report.markdown import blocks_document, report_document, safe_file_stem
from specrunner.report.markup.commonmark import sanitised

# A reader that lets HTML through, and knows nothing of our math.
VIEWER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PIECES = [
    *"`*_$|\\[]()!<>#-&~ \na=",
    "<b>",
    "![x](y)",
    "```",
    "$$",
    "\n\n",
    "1. ",
    "&lt;",
    r"$\href$",
    "\n|-|\n",
    "    ",
]
TRICKY = st.lists(st.sampled_from(PIECES), max_size=25).map("".join)
SEEDED = settings(derandomize=True, max_examples=300, deadline=None)


def test_a_whole_report():
    markdown = report_document(results(diagram(), forest_chart(2))).markdown
    for expected in (
        "# Taste of cheese\n\nThe taste of **30** cheddars.\n\n## Model\n\n```math\n",
        r"| $`\beta_{\text{Acetic}}`$ | 0.33 | 4.64 | 0.33 | \[-8.77, 9.42] | 0.039 | 0.039 | 14321 | 9876 | 1.000 |",
        "| 95% HDI |",
        "> **Warning.** There were 3 divergences.",
        "```mermaid\nflowchart TD",
        "![forest](figures/forest.svg)",
        "specrunner 0.1.0, numpy 2.5.5 · seed 1 · data SHA-256 0123456789abcdef\n",
    ):
        assert expected in markdown


def test_a_summary_says_why_a_cell_is_empty():
    none, one = Estimate(None, reason="the tails are too heavy"), Estimate(1)
    table = summary_table((SummaryRow("x", none, none, one, one, one),), results().settings)
    assert blocks_document([table]).markdown.endswith("| — | — | 1 | 1 |\n\n$`x`$: the tails are too heavy.\n")


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        ("a *b* **c** `d` [e](https://example.org/f)\n\n1. g\n   - h", None),
        ("| a | b |\n| :-- | --: |\n| 1 | 2 |", None),
        ("$a_1 * b_2 * c$ and \\(x|y\\)", r"$`a_1 * b_2 * c`$ and $`x\vert y`$"),
        ("so\n$$\na\n- b\n$$", "so\n\n```math\na\n- b\n```"),
        (r"\[ x^2 \]", "```math\nx^2\n```"),
        ("from $5 to $10", r"from \$5 to \$10"),
        ("<script>alert(1)</script>", r"\<script>alert(1)\</script>"),
        ("![a](https://example.org/a.png)", "[a](https://example.org/a.png)"),
        ("[a](javascript:alert(1))", r"\[a](javascript:alert(1))"),
        (r"$\href{x}{y}$", r"`\href{x}{y}`"),
        ("```mermaid\nopen", "```\nopen\n```"),
    ],
)
def test_users_markdown(written, kept):
    assert sanitised(written) == (kept or written)


def test_an_expression_is_not_set_as_a_subscript():
    assert blocks_document([b.Paragraph(b.ResultName("b[1] - b[0]"))]).markdown == "`b[1] - b[0]`\n"


def test_endless_emphasis_is_shown_as_written():
    assert sanitised(text := "*" * 3000 + "a" + "*" * 3000) == f"```\n{text}\n```"


@SEEDED
@given(TRICKY)
def test_users_markdown_carries_no_html_or_image_and_swallows_nothing(text):
    cell = b.Table(("h",), ((text,),))
    page = VIEWER.render(blocks_document([user_text(text), cell, b.Heading("End")]).markdown)
    assert "<b>" not in page and "<img" not in page and page.endswith("</table>\n<h2>End</h2>\n")


@SEEDED
@given(TRICKY)
def test_plain_text_reads_the_same_wherever_it_is(text):
    text = f"{text}z"
    page = VIEWER.render(blocks_document([b.Paragraph(text), b.Table(("h",), ((text,),))], title=text).markdown)
    for tag in ("h1", "p", "td"):
        inside = re.search(f"<{tag}[^>]*>([^<]*)</{tag}>", page)[1]
        assert html.unescape(inside).split() == text.split()


def test_file_names_are_safe_and_distinct():
    names = [safe_file_stem(text) for text in ("../../x", "Café: n = 5", "NUL", "θ")]
    assert names == ["x", "cafe-n-5", "nul-file", "untitled"]
    assert list(blocks_document([forest_chart(1)] * 2).charts) == ["figures/forest.svg", "figures/forest-2.svg"]
