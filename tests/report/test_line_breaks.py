"""Long formulas are broken to fit, and lose nothing."""

import re

import pytest

from specrunner.report.markup.line_breaks import LINE, broken, width
from specrunner.report.markup.mathml import mathml

SUM = " + ".join(rf"\beta_{{{k}}} \, x_{{i,{k}}}" for k in range(30))


def bare(latex):
    return re.sub(r"\\(begin|end)\{aligned\}|\\\\|\\q?quad|\\(left|right|Big[lr])|[&\s]", "", latex)


@pytest.mark.parametrize(
    "latex",
    [
        f"y = {SUM}",
        rf"y \sim \mathrm{{Normal}}\left({SUM},\ \frac{{1}}{{2}}\right), \quad i = 1, \ldots, n",
        f"\\begin{{aligned}}\na &= 1 \\\\\nb &= {SUM}\n\\end{{aligned}}",
        f"\\begin{{aligned}}\n{SUM} &= 1 \\\\\n&= 2\n\\end{{aligned}}",
    ],
)
def test_a_long_formula_fits_with_all_its_terms(latex):
    assert width(latex) > LINE >= width(broken(latex))
    assert bare(broken(latex)) == bare(latex)
    assert mathml(broken(latex), True).startswith("<math")


def test_a_long_fraction_becomes_a_product():
    assert bare(broken(rf"y = \frac{{a + b}}{{{SUM}}}")) == bare(rf"y = [a + b] \times [{SUM}]^{{-1}}")
    assert bare(broken(rf"y = \log \frac{{a}}{{{SUM}}}")) == bare(rf"y = \log([a] \times [{SUM}]^{{-1}})")


def test_a_short_formula_is_left_alone():
    assert broken(r"a = \frac{b}{c}") == r"a = \frac{b}{c}"


def test_a_named_argument_stays_whole():
    factor = r"\mathrm{Normal}(\text{hours} \mid \mathrm{median}=4,\ \mathrm{quantiles}=0.9,\ \mathrm{at}=6)"
    assert broken(rf"p(a, b) = {factor} \times {factor}").count(factor) == 2


def test_a_chain_is_broken_before_a_relation():
    integral = r"\int P(\text{distance}^{\text{new}} \gt 80 \mid a, b, \sigma) \, p(a, b, \sigma \mid y) \, da \, db"
    lines = broken(
        rf"P(\text{{distance}} \gt 80 \mid y) = {integral} = 1 - F(80) \approx 1 - 0.827808 \approx 0.172192"
    )
    assert all(re.match(r"&\\qquad (=|\\approx)", line) for line in lines.splitlines()[2:-1])


def test_a_broken_line_ends_in_no_space():
    assert not re.search(r"(\\quad|\\[ ,]) *\\\\", broken(", \\quad ".join([r"x \in \lbrace 1, 2, 3, 4 \rbrace"] * 9)))


def test_what_the_converter_sets_wrongly():
    markup = mathml(r"m'_\mu + \ell'' = \underset{d}{\arg\min}\ a / b", True).partition(">")[2]
    assert "\\" not in markup and "sup>" not in markup
    assert re.sub("<.*?>", "", markup).startswith("m′μ+ℓ″=argmin")
