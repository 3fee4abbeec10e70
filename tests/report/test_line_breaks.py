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
