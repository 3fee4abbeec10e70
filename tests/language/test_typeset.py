import re
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from specrunner.language.grammar import parse
from specrunner.language.typeset import expression_latex
from specrunner.language.typeset_names import element_latex, figure_name, label_latex, number_latex


@pytest.mark.parametrize(
    ("name", "latex", "plain"),
    [
        ("lambda", r"\lambda", "λ"),
        ("θ", r"\theta", "θ"),
        ("Sigma", r"\Sigma", "Σ"),
        ("beta0", r"\beta_{0}", "β₀"),
        ("b_12", "b_{12}", "b₁₂"),
        ("sigma2", r"\sigma^{2}", "σ²"),
        ("sigma_2", r"\sigma_{2}", "σ₂"),
        ("sigma2_y", r"\sigma_{y}^{2}", "σ²_y"),
        ("mu_alpha", r"\mu_{\alpha}", "μ_α"),
        ("x_bar", r"\bar{x}", "x_bar"),
        ("p_alarm", r"p_{\text{alarm}}", "p_alarm"),
        ("H2S", r"\text{H2S}", "H2S"),
        ("body_mass", r"\text{body}\_\text{mass}", "body_mass"),
        ("身長", r"\text{身長}", "身長"),
        ("beta[Acetic]", r"\beta_{\text{Acetic}}", "β[Acetic]"),
        ("b0[1, F]", r"b_{0,1,\text{F}}", "b₀[1, F]"),
    ],
)
def test_names(name, latex, plain):
    assert (element_latex(name), figure_name(name)) == (latex, plain)


@pytest.mark.parametrize(
    ("value", "latex"),
    [
        (1000.0, "1000"),
        (0.1, "0.1"),
        (-0.0, "0"),
        (1e-6, "10^{-6}"),
        (2.5e20, r"2.5 \times 10^{20}"),
        (float("-inf"), r"-\infty"),
        (Fraction(-1, 8), r"-\frac{1}{8}"),
    ],
)
def test_numbers(value, latex):
    assert number_latex(value) == latex


@pytest.mark.parametrize(
    ("source", "latex"),
    [
        ("2 * (1 - theta)", r"2 \, (1 - \theta)"),
        ("a - (b - c) + (d + e)", "a - (b - c) + d + e"),
        ("a + -b", "a + (-b)"),
        ("-a * b", r"-a \, b"),
        ("a * -b", r"a \, (-b)"),
        ("-x^2", "-x^{2}"),
        ("(-x)^2", "(-x)^{2}"),
        ("(a^b)^c", "(a^{b})^{c}"),
        ("sigma2^2", r"(\sigma^{2})^{2}"),
        ("(a / b)^2", r"\left(\frac{a}{b}\right)^{2}"),
        ("x * 2", r"x \cdot 2"),
        ("2 * (1 / 2)", r"2 \cdot \frac{1}{2}"),
        ("sum(x) * y", r"\left(\sum x\right) \, y"),
        ("1 / sqrt(tau)", r"\frac{1}{\sqrt{\tau}}"),
        ('a[school] + beta["H2S"]', r"a_{\text{school}} + \beta_{\text{H2S}}"),
        ("B[:, 0]", r"B_{\cdot,0}"),
        ("Normal(mean=0, sd=s)", r"\mathrm{Normal}(\mathrm{mean}=0,\ \mathrm{sd}=s)"),
        ("P(0 < x <= 1 | y == 2)", r"\mathrm{P}(0 \lt x \le 1 \mid y = 2)"),
        ("(a or b) and not c > 1", r"(a \lor b) \land \lnot (c \gt 1)"),
        (
            "where(x < 0, 0, where(x > 1, 1, x))",
            r"\begin{cases} 0 & \text{if } x \lt 0 \\ 1 & \text{if } x \gt 1 \\ x & \text{otherwise} \end{cases}",
        ),
    ],
)
def test_expressions(source, latex):
    assert expression_latex(parse(source)) == latex


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text(st.sampled_from("ab1 \\{}$%&#^_~<>|`[],\n\x1bé")))
def test_any_text_is_inert(text):
    for latex in (label_latex(text), element_latex(text)):
        assert not re.search(r"[|<>`\n\x1b]|(?<!\\)[$%&#]", latex)
        assert set(re.findall(r"\\([a-z]+)", latex)) <= {"text", "backslash", "wedge", "sim", "lt", "gt", "vert"}
        bare = re.sub(r"\\.", "", latex)
        assert bare.count("{") == bare.count("}")
