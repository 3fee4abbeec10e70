"""The formulas are read back from the LaTeX that users see, and evaluated against SciPy."""

import math
import re
import subprocess
import sys
from pathlib import Path

import mpmath
import numpy as np
import pytest
from scipy import integrate, stats
from support import analyses_of, analysis_of

from specrunner.outputs import derivation
from specrunner.outputs.document.blocks import Equation, Note, Table
from specrunner.report.markdown import blocks_document
from specrunner.report.markup.mathml import mathml
from specrunner.spec.outputs import DerivationOutput

FUNCTIONS = {
    "frac": lambda a: lambda b: mpmath.mpf(a) / b,
    "binom": lambda n: lambda k: mpmath.binomial(n, k),
    "Gamma": lambda k, z=0: mpmath.gammainc(k, z),
    "gamma": lambda k, z: mpmath.gammainc(k, 0, z),
    "B": lambda *args: mpmath.beta(*args) if len(args) == 2 else mpmath.betainc(*args[1:], 0, args[0]),
    "F_B": lambda z, k, m: mpmath.betainc(k, m, 0, z, regularized=True),
    "F_Gamma": lambda z, k: mpmath.gammainc(k, 0, z, regularized=True),
    "Phi": mpmath.ncdf,
    **{name: getattr(mpmath, name) for name in ("exp", "log", "sqrt", "pi", "e", "factorial")},
}


def value_of(latex, names):
    text = re.sub(r"\\left|\\right|\\mathrm", "", latex.partition(r", \quad")[0])
    text = re.sub(r"\\(bar|tilde)\{(\w)\}", r"\2\1", text).replace("{B}(", "B(").replace("'", "prime")
    text = re.sub(r"\\,|\\cdot", "*", text).replace("\\", "").replace(";", ",")
    text = re.sub(r"_\{(\w+)\}", r"_\1", text.replace("_{{B}}", "_B"))
    text = text.replace("^", "**").replace("{", "(").replace("}", ")")
    text = re.sub(r"(\w+|\([^()]*\))!", r"factorial(\1)", text)
    with mpmath.workdps(60):
        return eval(text, FUNCTIONS | {name: mpmath.mpf(x) for name, x in names.items()})


def spec(prior, likelihood, x):
    return f"data: {{x: {x}}}\npriors:\n  theta: {prior}\nlikelihood:\n  x: {likelihood}\n"


def derived(text, *sizes, **inference):
    return derivation.blocks([analysis_of(text, **inference)], DerivationOutput(kind="derivation", n=sizes))


def markdown(text, *sizes, **inference):
    return blocks_document(derived(text, *sizes, **inference)).markdown


def rows_of(equation):
    lines = equation.latex.removeprefix("\\begin{aligned}\n").removesuffix("\n\\end{aligned}").split(" \\\\\n")
    return [line.replace("&", "") for line in lines]


def exponential(x, t):
    return stats.expon.pdf(x, scale=1 / t)


POSITIVE, UNIT, LINE = (0, np.inf), (0, 1), (-np.inf, np.inf)
WAITS, COUNTS, FLIPS = [0.7, 2.1, 1.3], [2, 0, 3], [1, 0, 1]
GAMMA = ("Gamma(2.5, rate=1.5)", stats.gamma(2.5, scale=1 / 1.5).pdf, POSITIVE, {"a": 2.5, "b": 1.5})
BETA = ("Beta(2.5, 3)", stats.beta(2.5, 3).pdf, UNIT, {"a": 2.5, "b": 3})
INVERSE = ("InverseGamma(shape=3, scale=2)", stats.invgamma(3, scale=2).pdf, POSITIVE, {"a": 3, "b": 2})
NORMAL = ("Normal(1, sd=3)", stats.norm(1, 3).pdf, LINE, {"mu_0": 1, "sigma_0": 3})
FALLING = ("Density(2 * (1 - theta), lower=0, upper=1)", lambda t: 2 * (1 - t), UNIT, {})
ARCH = ("Density(theta * (3 - theta), lower=1, upper=3)", lambda t: 0.3 * t * (3 - t), (1, 3), {})
BOWL = ("Density(1 + theta^2, lower=0, upper=1)", lambda t: 0.75 * (1 + t * t), UNIT, {})
UPPER_BETA = ("Truncated(Beta(2, 2), lower=0.5)", lambda t: 12 * t * (1 - t), (0.5, 1), {"a": 2, "b": 2})
HALF = ("Truncated(Normal(0, sd=3), lower=0)", stats.halfnorm(scale=3).pdf, POSITIVE, {"mu_0": 0, "sigma_0": 3})

# The prior; the likelihood, in the spec and in SciPy; the data; and the statistics, by the letters that they get.
CASES = [
    (FALLING, "Exponential(rate=theta)", exponential, WAITS, {"s": sum}),
    (FALLING, "Poisson(theta)", stats.poisson.pmf, COUNTS, {"s": sum}),
    (FALLING, "Bernoulli(theta)", stats.bernoulli.pmf, FLIPS, {"s": sum}),
    (ARCH, "Exponential(rate=theta)", exponential, WAITS, {"s": sum}),
    (ARCH, "Poisson(theta)", stats.poisson.pmf, COUNTS, {"s": sum}),
    (ARCH, "Normal(0, precision=theta)", lambda x, t: stats.norm.pdf(x, 0, t**-0.5), WAITS, {"Q": lambda x: x @ x}),
    (BOWL, "Bernoulli(theta)", stats.bernoulli.pmf, FLIPS, {"s": sum}),
    (BOWL, "Gamma(2, rate=theta)", lambda x, t: stats.gamma.pdf(x, 2, scale=1 / t), WAITS, {"s": sum}),
    (UPPER_BETA, "Bernoulli(theta)", stats.bernoulli.pmf, FLIPS, {"s": sum}),
    (BETA, "Binomial(4, theta)", lambda x, t: stats.binom.pmf(x, 4, t), COUNTS, {"s": sum, "m": lambda x: 4}),
    (BETA, 'Geometric(theta, counts="failures")', lambda x, t: t * (1 - t) ** x, COUNTS, {"s": sum}),
    (GAMMA, "Poisson(theta)", stats.poisson.pmf, COUNTS, {"s": sum}),
    (GAMMA, "Exponential(rate=theta)", exponential, WAITS, {"s": sum}),
    (GAMMA, "Weibull(2, rate=theta)", lambda x, t: 2 * t * x * np.exp(-t * x * x), WAITS, {"Q": lambda x: x @ x}),
    (GAMMA, "Pareto(shape=theta, minimum=1)", stats.pareto.pdf, [1.5, 2, 4], {"L": lambda x: np.log(x).sum()}),
    (INVERSE, "Exponential(mean=theta)", lambda x, t: exponential(x, 1 / t), WAITS, {"s": sum}),
    (INVERSE, "Normal(0, variance=theta)", lambda x, t: stats.norm.pdf(x, 0, t**0.5), WAITS, {"Q": lambda x: x @ x}),
    *(
        (
            prior,
            "Normal(theta, sd=2)",
            lambda x, t: stats.norm.pdf(x, t, 2),
            WAITS,
            {"xbar": np.mean, "S": lambda x: len(x) * x.var(), "sigma": lambda x: 2},
        )
        for prior in (NORMAL, HALF)
    ),
]


@pytest.mark.parametrize(("prior", "likelihood", "density", "data", "statistics"), CASES)
def test_printed_formulas_agree_with_brute_force(prior, likelihood, density, data, statistics):
    written, prior_density, support, constants = prior
    found = derived(spec(written, likelihood, data), 1, 3)
    assert not any(isinstance(block, Note) for block in found)
    equations = [rows_of(block) for block in found if isinstance(block, Equation)]
    by_size = [rows for rows in equations if len(rows) == 5 and rows[0].startswith(r"p(\theta) =")]
    theta = support[0] + 0.3 if math.isfinite(support[0]) else 0.3
    for rows, x in zip(by_size, (np.array(data[:1], float), np.array(data, float)), strict=True):

        def joint(t, x=x):
            return prior_density(t) * np.prod(density(x, t))

        marginal = integrate.quad(joint, *support, epsabs=0, epsrel=1e-10)[0]
        names = {"theta": theta, "x": x[0], "n": len(x), **{f"x_{k + 1}": each for k, each in enumerate(x)}}
        names |= constants | {name: float(statistic(x)) for name, statistic in statistics.items()}
        expected = [prior_density(theta), np.prod(density(x, theta)), joint(theta), marginal, joint(theta) / marginal]
        for row, value in zip(rows, expected, strict=True):
            if r"\sim" not in row:
                assert value_of(row.partition(" = ")[2], names) == pytest.approx(value, rel=1e-8), row

    left = ""
    for row in (row for rows in equations[: equations.index(by_size[0])] for row in rows):
        left, right = left if row.startswith("=") else row.partition(" = ")[0], f" {row}".rpartition(" = ")[2]
        if left.endswith("'"):
            names[left[0] + "prime"] = value_of(right, names)
        elif left == r"p(\theta \mid x)":
            assert value_of(right, names) == pytest.approx(expected[-1], rel=1e-8), row
        elif left == "p(x)" and not re.search(r"\\(prod|sum|int)", right):
            assert value_of(right, names) == pytest.approx(marginal, rel=1e-8), row
        elif left == r"p(\tilde{x} \mid x)" and r"\int" not in right:
            new = integrate.quad(lambda t: joint(t) * density(data[1], t), *support, epsabs=0)[0] / marginal
            assert value_of(right, names | {"xtilde": data[1]}) == pytest.approx(new, rel=1e-7), row


def test_the_unit_rate_is_in_textbook_form():
    text = markdown(spec(FALLING[0], "Exponential(rate=theta)", [3]), 1, 2, "n")
    assert r"\frac{2 \, (x - 2 + (x + 2) \, e^{-x})}{x^{3}}" in text
    assert r"\frac{2 \, (s \, \gamma(n + 1, s) - \gamma(n + 2, s))}{s^{n + 2}}" in text
    assert "only through the sum" in text


@pytest.mark.parametrize("x", [[1e-6], [0.1] * 30, [3] * 200])
def test_numbers_hold_where_the_closed_form_cancels_or_overflows(x):
    text = markdown(spec(FALLING[0], "Exponential(rate=theta)", x))
    expected = mpmath.quad(lambda t: t ** len(x) * (1 - t) * mpmath.exp(300 - t * sum(x)), np.linspace(0, 1, 41))
    shown = re.search(r"Z &.*\\approx (.*) \\\\", text)[1].replace(r"\times", r"\cdot")
    assert value_of(shown, {}) / (expected * mpmath.exp(-300)) == pytest.approx(1, rel=1e-5)
    assert r"\gamma(n + 1, s)" in text


def test_the_general_rule_is_shown_even_where_a_count_is_zero():
    text = markdown("data: {k: 0, n: 100}\npriors:\n  theta: Beta(1, 1)\nlikelihood:\n  k: Binomial(n, theta)")
    for piece in ("a' &= a + k", "b' &= b + n - k", "b' &= 1 + 100 - 0 = 101", r"\frac{1}{101}", "beta-binomial"):
        assert piece in text


def test_normal_gamma():
    # n = 4, mean 3, S = 10: the rate is 3 + 10/2 + 2 * 4 * (3 - 1)^2 / (2 * 6).
    text = markdown(
        "data: {y: [1, 2, 4, 5]}\npriors:\n  tau: Gamma(2, rate=3)\n  mu: Normal(1, precision=2 * tau)\n"
        "likelihood:\n  y: Normal(mu, precision=tau)"
    )
    assert r"\mathrm{Gamma}\left(4,\ \mathrm{rate} = \frac{32}{3}\right)" in text
    assert r"\frac{a'_{\tau}}{(b'_{\tau})^{2}} = 0.03515625" in text
    assert r"\mathrm{df} = 8,\ \mathrm{location} = \frac{7}{3},\ \mathrm{scale} = \frac{2}{3}" in text
    assert r"\mathrm{Normal}\left(\frac{7}{3},\ \mathrm{variance} = \frac{1}{6 \, \tau}\right)" in text


def test_a_belief_is_updated_as_the_family_that_it_comes_to():
    # An even chance between 1/4 and 3/4 is the uniform distribution.
    text = markdown(spec("Beta(between=[0.25, 0.75], mass=0.5)", "Bernoulli(theta)", FLIPS))
    assert "a' &= a + s" in text
    assert r"\mathrm{Beta}(3,\ 2)" in text
    assert r"\log" not in text


def test_censoring_counts_only_the_events():
    text = markdown(
        "data: {x: [2, 5, 3], c: [0, 1, 0]}\npriors:\n  theta: Gamma(1, rate=1)\n"
        "likelihood:\n  x: Censored(Exponential(rate=theta), right=c)"
    )
    assert r"\mathrm{Gamma}(3,\ \mathrm{rate} = 11)" in text
    assert "censored" in text


def test_an_improper_prior_has_no_marginal():
    text = markdown(spec("Jeffreys()", "Poisson(theta)", [1, 2]))
    assert r"\mathrm{Gamma}(3.5,\ \mathrm{rate} = 2)" in text
    assert "improper" in text
    assert "p(x) " not in text


def cells(text):
    (table,) = (block for block in derived(text) if isinstance(block, Table))
    return [[getattr(cell, "latex", cell) for cell in row] for row in table.rows]


def test_bayes_table():
    assert cells(spec("Choice([0.25, 0.5], weights=[1, 4])", "Bernoulli(theta)", [1, 1])) == [
        [0.25, "0.2", "0.0625", "0.0125", r"\frac{1}{17} \approx 0.0588235"],
        [0.5, "0.8", "0.25", "0.2", r"\frac{16}{17} \approx 0.941176"],
        ["Total", None, None, "0.2125", "1"],
    ]


def test_a_point_null_updates_its_weight():
    null, other, _ = cells(spec("Mixture([0.5, 0.5], [Point(0.5), Beta(1, 1)])", "Binomial(3, theta)", [3]))
    assert null[2:5] == ["0.125", "0.0625", r"\frac{1}{3} \approx 0.333333"]
    assert other[2] == "0.25"
    assert other[5] == r"\mathrm{Beta}(4,\ 1)"


REGRESSION = "data: {x: [0, 1, 2], y: [1, 3, 4]}\npriors:\n  a, b: Flat()\nlikelihood:\n  y: Normal(a + b * x, sd=1)"


def test_a_normal_block_has_its_matrices():
    text = markdown(REGRESSION)
    assert r"\begin{pmatrix} 3 & 3 \\ 3 & 5 \end{pmatrix}" in text
    assert r"\frac{7}{6},\ 1.5" in text


def test_a_regression_with_an_unknown_spread_is_worked_to_its_student_marginals():
    # Least squares leaves residuals (-1/6, 1/3, -1/6), and the slope's squared standard error is (1/6) / 2.
    text = markdown(REGRESSION.replace("sd=1", "sd=s").replace("Flat()", "Flat()\n  s: Density(1 / s, lower=0)"))
    assert r"D^\top W D &= \frac{1}{s^{2}} \, \begin{pmatrix} 3 & 3 \\ 3 & 5 \end{pmatrix}" in text
    assert r"S &= \frac{1}{6} \, \frac{1}{s^{2}}" in text
    assert rf"\mathrm{{df}} = 1,\ \mathrm{{location}} = 1.5,\ \mathrm{{scale}} = {12**-0.5:.6f})" in text


def test_each_groups_statistic_has_one_letter():
    text = markdown(
        "data: {g: [A, B], y: [1, 2], n: [5, 6]}\npriors:\n  t[g]: Beta(1, 1)\nlikelihood:\n  y: Binomial(n, t[g])"
    )
    assert text.count("= (1,\\ 2)") == 1


def test_quadrature_shows_what_was_integrated_out_and_what_remains():
    text = markdown(
        "data: {x: [5, 1], t: [9, 2]}\npriors:\n  beta: Gamma(1, rate=1)\n  theta[row]: Exponential(rate=beta)\n"
        "likelihood:\n  x: Poisson(theta[row] * t)"
    )
    assert r"(\beta + t_{i})^{x_{i} + 1}" in text
    assert r"\int p(\beta, x) \, d\beta" in text


@pytest.mark.parametrize(
    "text",
    [
        REGRESSION,
        spec("Mixture([0.5, 0.5], [Point(0.5), Beta(1, 1)])", "Binomial(3, theta)", [3]),
        "priors:\n  theta: Beta(1, 1)",
    ],
)
def test_a_size_that_cannot_be_written_out_is_noted(text):
    assert any(isinstance(block, Note) for block in derived(text, 2))


@pytest.mark.parametrize(
    "text",
    [
        spec("Gamma(2, rate=1.0000001^1e9)", "Poisson(theta)", [10**9]),
        spec("Density(exp(theta), lower=0, upper=1)", "Pareto(shape=2, minimum=theta)", [0.5, 0.25, 0.7]),
        spec("Beta(1e7, 1e7)", "Binomial(1e9, theta)", [4 * 10**8]),
        spec("Density((1 + theta)^40, lower=0, upper=1)", "Bernoulli(theta)", FLIPS),
        "data: {k: 3}\nderived:\n  x: repeat(k, 1000000)\npriors:\n  p: Gamma(1, rate=1)\nlikelihood:\n  x: Poisson(p)",
        'data: {"a $_{b}%": [1]}\npriors:\n  "`\\\\rate^`": Gamma(1, rate=1)\n'
        'likelihood:\n  "`a $_{b}%`": Poisson(`\\rate^`)',
    ],
)
def test_awkward_specs_give_math_that_renders(text):
    equations = [block.latex for block in derived(text, 2) if isinstance(block, Equation)]
    assert len(equations) > 3
    for latex in equations:
        assert mathml(latex, display=True).startswith("<math"), latex
        assert not re.search(r"[|<>\0]|operatorname", latex)


@pytest.mark.parametrize(
    "text",
    [
        "data: {x: [1, 3]}\npriors:\n  a, b: Normal(0, sd=1)\nlikelihood:\n  x: Cauchy(location=a + b, scale=1)\n",
        REGRESSION.replace("sd=1", "sd=s").replace("Flat()", "Normal(0, sd=3)\n  s: HalfCauchy(scale=1)"),
    ],
)
def test_quadrature_that_is_derived_in_words_does_not_import_sympy(text):
    script = (
        "import sys, support; from specrunner.outputs import derivation, equations\n"
        "analysis = support.analysis_of(sys.argv[1]); derivation.work(analysis); equations.blocks([analysis])\n"
        "assert support.ask(analysis, '1 / 3').exact == '1/3'; import specrunner.outputs.derivation.conditionals\n"
        "assert 'sympy' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, text], cwd=Path(__file__).parents[1], check=True)


def test_a_list_of_probabilities_is_written_out():
    text = markdown(spec("Uniform(0, 1)", "Multinomial(6, [1/2 + theta/4, (1 - theta)/2, theta/4])", [1, 2, 3]))
    assert r"\theta^{x_{3}}" in text
    # The integral of t^3 (1 - t)^2 (1/2 + t/4) is B(4, 3)/2 + B(5, 3)/4.
    assert r"Z &= \frac{3}{280}" in text


def test_scenarios_share_the_general_part_and_a_long_sweep_is_cut_short():
    text = spec(FALLING[0], "Exponential(rate=theta)", [1]) + f"sweep:\n  x: {[[k] for k in range(1, 16)]}"
    shown = blocks_document(derivation.blocks(analyses_of(text), DerivationOutput(kind="derivation"))).markdown
    assert shown.count("**Prior.**") == 1
    assert shown.count("### For ") == 12
    assert "first 12 of 15" in shown


def test_an_integral_that_sympy_found_is_shown_in_closed_form():
    # Twice the integral of 4 t^2 (1 - t) from 0 to 1/2.
    triangle = "Density(2 - 2 * abs(2 * theta - 1), lower=0, upper=1)"
    assert r"p(x) = \frac{5}{24}" in markdown(spec(triangle, "Bernoulli(theta)", [1, 0]))


def in_python(latex):
    """A printed sum of data times indicators, as a Python expression in n, m and x."""
    latex = re.sub(r"\\mathbf\{1\}\[(.*?)\]", r"(\1)", latex).replace(r"\lt", "<").replace(r"\le ", "<= ")
    latex = re.sub(r"\\left|\\right", "", latex).replace("x_{i}", "x[i]").replace(r"\,", "*")
    return re.sub(r"\\sum_\{i=(\d)\}\^\{(.*?)\} (.*)", r"sum(\3 for i in range(\1, \2 + 1))", latex)


def test_a_change_point_is_printed_as_the_model_that_was_solved():
    x = [4, 5, 1, 0, 2]
    text = markdown(
        f"data: {{x: {x}, m: 2}}\npriors:\n  a, b: Gamma(1, rate=1)\nlikelihood:\n  x: Poisson(where(row < m, a, b))"
    )
    printed = re.findall(r"\\sum_\{i=.*?(?= \\\\|, \\qquad|\n)", text)
    values = {eval(in_python(each), {"x": x, "n": 5, "m": 2}) for each in printed if "log" not in each}
    assert values == {2, sum(x[:2]), sum(x)}  # the count and the sum before the change, and the whole sum
    assert "row" not in text


def test_a_table_counts_rows_as_the_formulas_do():
    text = "data: {x: [5, 1]}\npriors:\n  t[row]: Gamma(1, rate=1)\nlikelihood:\n  x: Poisson(t[row]%s)"
    assert [row[:2] for row in cells(text % "")] == [["1", "6"], ["2", "2"]]
    assert cells(text % " * (row + 1)") == [["0", "6", "2"], ["1", "2", "3"]]


def test_a_bug_in_a_derivation_is_not_shown_as_a_note(monkeypatch):
    monkeypatch.setattr("specrunner.backends.sympy.working.steps.update_of", None)
    with pytest.raises(TypeError):
        derived(spec("Beta(1, 1)", "Bernoulli(theta)", FLIPS))


@pytest.mark.parametrize(
    ("likelihood", "independent"),
    [
        ("{y: 'Normal(a * x, sd=1)'}", True),
        ("{y: 'Normal(a * x * lag(y, first=0), sd=1)'}", False),
        ("{y: 'Normal(a * x, sd=1)', x: 'Normal(a, sd=1)'}", False),
    ],
)
def test_observations_are_called_independent_only_if_they_are(likelihood, independent):
    text = markdown(f"data: {{y: [1, 2, 4], x: [2, 1, 1]}}\npriors: {{a: 'Normal(0, sd=1)'}}\nlikelihood: {likelihood}")
    assert ("are independent" in text) == independent and "densities multiply" in text


WEIGHED = (
    "data: {y: [1, 2, 4], w: {a: 1, b: 3}}\npriors: {t: 'Gamma(shape=2, rate=1)'}\nlikelihood: {y: 'Poisson(t * %s)'}"
)


@pytest.mark.parametrize(("factor", "kept"), [("sum(w)", r"\sum_{j} w_{j}"), ("max(w)", r"\max_{j} w_{j}")])
def test_only_sums_over_the_observations_are_written_out(factor, kept):
    by_size = markdown(WEIGHED % factor, 1, 2).partition("One observation")[2].partition("For the data")[0]
    assert "y_{1} + y_{2}" in by_size and kept in by_size and "w_{j}" not in by_size.replace(kept, "")


def test_a_spread_of_these_data_is_not_written_out_for_another_size():
    text = markdown(spec("Normal(0, sd=1)", "Normal(theta, sd=sd(x))", [1, 2, 4]), 2)
    assert "Two observations" not in text and "not written out by sample size" in text


def test_the_facts_of_a_truncated_belief_are_not_claimed_of_the_prior():
    text = markdown("priors: {t: 'Truncated(Normal(between=[-1, 3], mass=0.9), lower=0)'}")
    assert r"P(X \le -1)" in text and "P(t " not in text


@pytest.mark.parametrize(
    ("prior", "mean", "recoded"),
    [
        ("'u[g]': 'ZeroSumNormal(sd=1)'", "u[g]", True),
        ("'u[row]': 'GP(mean=0, covariance=squared_exponential(x, length=1))'", "u", True),
        ("'u[2]': 'Normal(0, sd=1)'", "u[0] + u[1] * x", False),
    ],
)
def test_free_coordinates_are_not_given_as_the_values_of_a_name(prior, mean, recoded):
    data = "data: {y: [1, 2, 4], g: [a, b, c], x: [0, 1, 2]}"
    text = markdown(f"{data}\npriors: {{{prior}}}\nlikelihood: {{y: 'Normal({mean}, sd=1)'}}")
    assert ("in coordinates that" in text) == recoded == ("z = (u_{0}" not in text)


def test_a_missing_value_is_not_given_the_index_of_another_row():
    lines = "likelihood: {y: 'Normal(a + x, sd=1)', x: 'Normal(0, sd=1)'}"
    text = markdown(f"data: {{y: [1, 2, 4], x: [1, null, 2]}}\npriors: {{a: 'Normal(0, sd=1)'}}\n{lines}")
    assert "Normal block" in text and "x_{0}" not in text
