"""The working is read back from the LaTeX that users see: every chain must hold, and end in SciPy's answer."""

import math
import re
from functools import cache

import mpmath
import numpy as np
import pytest
from scipy import integrate, optimize, special, stats
from support import analyses_of, analysis_of

from specrunner.language.grammar import parse
from specrunner.outputs.document.blocks import Code, Equation, Math, Paragraph
from specrunner.outputs.queries.kinds import QUERY_KINDS
from specrunner.outputs.summaries import answers
from specrunner.outputs.worked.kinds import WORKINGS
from specrunner.report.markdown import blocks_document
from specrunner.report.markup.mathml import mathml

FUNCTIONS = {
    "frac": lambda a: lambda b: mpmath.mpf(a) / b,
    "binom": lambda n: lambda k: mpmath.binomial(n, k),
    "Gamma": mpmath.gamma,
    "B": mpmath.beta,
    "Phi": mpmath.ncdf,
    **{name: getattr(mpmath, name) for name in ("exp", "log", "sqrt", "pi", "e")},
}

SPECS = {
    "coin": "data: {k: 7}\npriors: {t: 'Beta(2, 3)'}\nlikelihood: {k: 'Binomial(20, t)'}",
    "counts": "data: {y: [2, 0, 1]}\npriors: {t: 'Gamma(shape=4, rate=2)'}\nlikelihood: {y: Poisson(t)}\n"
    "decisions: {d: {between: [0, inf]}}\nderived: {error: d - t}",
    "waits": "data: {y: [2, 0.5]}\npriors: {t: 'Gamma(shape=4, rate=2)'}\nlikelihood: {y: Exponential(rate=t)}",
    "normal": "data: {y: [9, 12]}\npriors: {t: 'Normal(8, sd=3)'}\nlikelihood: {y: 'Normal(t, sd=2)'}",
    "both": "data: {y: [9, 12, 9]}\npriors: {v: 'InverseGamma(shape=3, scale=4)', t: 'Normal(8, variance=v / 2)'}\n"
    "likelihood: {y: 'Normal(t, variance=v)'}",
    "bus": "data: {y: [3, 8]}\npriors: {t: 'Pareto(shape=2, minimum=1)'}\nlikelihood: {y: 'Uniform(0, t)'}",
    "test": "data: {y: 1}\npriors: {ill: Bernoulli(0.02)}\nlikelihood: {y: 'Bernoulli(where(ill, 0.9, 0.1))'}\n"
    "decisions: {act: [treat, wait]}\nderived: {u: 'where(act == \"treat\", -10, -100 * ill)'}",
    "net": "priors: {rain: Bernoulli(0.3), hose: Bernoulli(0.4), wet: 'Bernoulli(0.1 + 0.5 * rain + 0.3 * hose)'}",
    "null": "data: {k: 7}\npriors: {t: 'Mixture([0.25, 0.75], [Point(0.5), Beta(1, 1)])'}\n"
    "likelihood: {k: 'Binomial(20, t)'}",
    "cauchy": "data: {y: 2}\npriors: {t: 'Normal(0, sd=1)'}\nlikelihood: {y: 'Cauchy(location=t, scale=1)'}",
    "two": "data: {g: [A, B], k: [3, 8]}\npriors: {'t[g]': 'Beta(1, 1)'}\nlikelihood: {k: 'Binomial(10, t[g])'}",
    "density": "priors: {x: 'Density(x^2, lower=0, upper=2)'}",
}

COIN, COUNTS, NEGATIVE = stats.beta(9, 16), stats.gamma(7, scale=1 / 5), stats.nbinom(7, 5 / 6)
LOMAX, PARETO = stats.lomax(6, scale=4.5), stats.pareto(4, scale=8)
NORMAL = stats.norm((8 / 9 + 21 / 4) / (1 / 9 + 1 / 2), (1 / 9 + 1 / 2) ** -0.5)
STUDENT = stats.t(9, 9.2, math.sqrt((4 + 3 + 2 * 3 * 4 / 10) / 4.5 / 5))
ILL, NULL = 0.018 / 0.116, 0.25 * stats.binom.pmf(7, 20, 0.5) / (0.25 * stats.binom.pmf(7, 20, 0.5) + 0.75 / 21)


def against_cauchy(f, low=-np.inf):
    return integrate.quad(lambda t: f(t) * stats.norm.pdf(t) * stats.cauchy.pdf(2 - t), low, np.inf)[0]


def shortest(law, level):
    width = lambda q: law.ppf(q + level) - law.ppf(q)  # noqa: E731
    return law.ppf(optimize.minimize_scalar(width, bounds=(0, 1 - level), options={"xatol": 1e-10}).x + level)


EVIDENCE = against_cauchy(lambda t: 1)

# The spec, the question, the last number of its working, and something that a solution manual would show.
CASES = [
    ("coin", "E(t)", COIN.mean(), r"0.2 \cdot 0.4 + 0.8 \cdot 0.35"),
    ("coin", "Prior(E(t))", 0.4, r"\frac{2}{2 + 3}"),
    ("coin", "Var(t)", COIN.var(), "(9 + 16 + 1)"),
    ("coin", "Mode(t)", 8 / 23, r"\frac{9 - 1}{9 + 16 - 2}"),
    ("coin", "MAP(t)", 8 / 23, r"\frac{9 - 1}{9 + 16 - 2}"),
    ("coin", "MLE(t)", 0.35, r"\frac{7}{7 + 13}"),
    ("coin", "P(0.3 < t < 0.5)", COIN.cdf(0.5) - COIN.cdf(0.3), "F(0.5) - F(0.3)"),
    ("coin", "P(0.5 < t)", COIN.sf(0.5), "1 - F(0.5)"),
    ("coin", "P(t > 0.5 | t > 0.3)", COIN.sf(0.5) / COIN.sf(0.3), "conditional probability"),
    ("coin", "CDF(t, 0.3)", COIN.cdf(0.3), "F(0.3)"),
    ("coin", "PDF(t, 0.3)", COIN.pdf(0.3), "0.3^{9 - 1}"),
    ("coin", "ETI(t, 0.9)", COIN.ppf(0.95), "F^{-1}(0.05)"),
    ("coin", "HDI(t, 0.9)", shortest(COIN, 0.9), "F(U) - F(L)"),
    ("coin", "P(new(k) == 5)", stats.betabinom.pmf(5, 20, 9, 16), r"\binom{20}{5}"),
    ("coin", "P(new(k) <= 2)", stats.betabinom.cdf(2, 20, 9, 16), "p(0) + p(1) + p(2)"),
    ("coin", "P(new(k) > 12)", stats.betabinom.sf(12, 20, 9, 16), r"\sum_{j=13}^{20}"),
    ("coin", "P(9 < new(k) < 12)", stats.betabinom.pmf([10, 11], 20, 9, 16).sum(), "p(10) + p(11)"),
    ("coin", "BF(t > 0.5)", COIN.sf(0.5) / COIN.cdf(0.5) / (5 / 11), "prior odds"),
    ("coin", "Fisher(t, 0.3)", 20 / 0.21, r"\frac{20}{0.3"),
    ("coin", "LogEvidence()", stats.betabinom.logpmf(7, 20, 2, 3), r"\log \int"),
    ("coin", "E(t) / Prior(E(t)) - 1", 0.36 / 0.4 - 1, r"\frac{0.36}{0.4} - 1"),
    ("coin", "1 - P(t > 0.5)", COIN.cdf(0.5), "Together"),
    ("coin", "ETI(t)[1] - ETI(t)[0]", COIN.ppf(0.975) - COIN.ppf(0.025), "U - L"),
    ("coin", "P(t > E(t))", COIN.sf(0.36), "1 - F(0.36)"),
    ("coin", "Formula(E(t))", 0.36, "general formula"),
    ("coin", "NormalApprox(P(t < 0.2))", stats.norm.cdf(0.2, 8 / 23, math.sqrt(8 * 15 / 23**3)), r"\Phi"),
    ("counts", "SD(t)", COUNTS.std(), r"\frac{\sqrt{7}}{5}"),
    ("counts", "E(t^2)", COUNTS.moment(2), r"\Gamma(7 + 2)"),
    ("counts", "Median(t)", COUNTS.median(), "F^{-1}(0.5)"),
    ("counts", "P(new(y) == 0)", NEGATIVE.pmf(0), r"\left(\frac{5}{5 + 1}\right)^{7}"),
    ("counts", "P(new(y) >= 2)", NEGATIVE.sf(1), "1 - (p(0) + p(1))"),
    ("counts", "Var(new(y))", NEGATIVE.var(), r"\frac{7}{5} + \frac{7}{5^{2}}"),
    ("counts", "Quantile(new(y), 0.9)", NEGATIVE.ppf(0.9), r"\ge 0.9"),
    ("counts", "ArgMin(E((d - t)^2))", 1.4, "squared error"),
    ("counts", "ArgMin(E(abs(d - t)))", COUNTS.median(), "median"),
    ("counts", "ArgMin(E(where(d < t, 4 * (t - d), d - t)))", COUNTS.ppf(0.8), r"\frac{4}{4 + 1}"),
    ("counts", "ArgMin(E((d - t)^2 / t))", 1.2, r"\arg\min"),
    ("counts", "Min(E((d - t)^2))", COUNTS.var(), r"\min_{d}"),
    ("waits", "P(new(y) > 3)", LOMAX.sf(3), r"\frac{4.5}{4.5 + 3}"),
    ("waits", "Median(new(y))", LOMAX.median(), "Lomax"),
    ("normal", "E(t)", NORMAL.mean(), r"\frac{2}{11} \cdot 8 + \frac{9}{11} \cdot 10.5"),
    ("normal", "P(t > 11)", NORMAL.sf(11), r"1 - \Phi"),
    ("normal", "HDI(t)", NORMAL.ppf(0.975), "1.95996"),
    ("normal", "MLE(t)", 10.5, r"\ell'"),
    ("normal", "Corr(t, new(y))", NORMAL.std() / math.sqrt(NORMAL.var() + 4), r"\mathrm{Cov}"),
    ("both", "E(t)", 9.2, r"0.4 \cdot 8 + 0.6 \cdot 10"),
    ("both", "ETI(t)", STUDENT.ppf(0.975), "2.26216"),
    ("bus", "HDI(t)", PARETO.ppf(0.95), "one end at"),
    ("bus", "P(t > 10)", PARETO.sf(10), r"\frac{8}{10}"),
    ("test", "P(ill == 1)", ILL, r"0.98 \cdot 0.1 + 0.02 \cdot 0.9"),
    ("test", "Table(ill)", 1 - ILL, "Bayes' rule"),
    ("test", "P(new(y) == 1)", 0.9 * ILL + 0.1 * (1 - ILL), "total probability"),
    ("test", "BF(ill == 1)", 9, r"\frac{0.02}{0.98}"),
    ("test", "Max(E(u))", -10, "each option"),
    ("test", "EVPI(u)", 10 - 10 * ILL, "perfect information"),
    ("net", "P(wet == 1)", 0.37, "total probability"),
    ("net", "P(rain == 1 | wet == 1)", 0.3 * 0.72 / 0.37, r"0.6 \cdot 0.6 + 0.4 \cdot 0.9"),
    ("null", "P(t == 0.5)", NULL, r"0.75 \cdot \frac{1}{21}"),
    ("null", "E(t)", NULL / 2 + (1 - NULL) * 8 / 22, r"\frac{4}{11} \cdot"),
    ("null", "E(t | t != 0.5)", 8 / 22, "average over the cases"),
    ("cauchy", "E(t)", against_cauchy(lambda t: t) / EVIDENCE, "fine grid"),
    ("cauchy", "P(t > 1)", against_cauchy(lambda t: 1, 1) / EVIDENCE, r"\int_{1}^{\infty}"),
    (
        "cauchy",
        "Var(t)",
        against_cauchy(lambda t: t * t) / EVIDENCE - (against_cauchy(lambda t: t) / EVIDENCE) ** 2,
        r"\int t^{2}",
    ),
    ("two", "P(t > 0.5)", stats.beta.sf(0.5, 4, 8), "1 - F(0.5)"),
    ("two", "E(t)", 1 / 3, "other elements"),
    ("two", 'E(t["B"] - t["A"])', 5 / 12, "linear"),
    ("density", "Constant(x)", 3 / 8, "integrate to 1"),
]


@cache
def solved(name):
    return analysis_of(SPECS[name])


def value_of(latex, letters):
    """The value of printed arithmetic; None if it holds a symbol that has none."""
    text = re.sub(r"\\left|\\right|\\mathrm", "", latex).replace("{B}(", "B(").replace("'", "prime")
    text = re.sub(r"\\,|\\cdot|\\times", "*", text).replace("\\", "").replace("^", "**")
    try:
        with mpmath.workdps(30):
            return float(eval(text.replace("{", "(").replace("}", ")"), {"__builtins__": {}, **FUNCTIONS, **letters}))
    except (NameError, SyntaxError, TypeError):
        return None


def chains_of(equation):
    body = re.sub(r"\\(begin|end)\{aligned\}", "", equation.latex).replace("\\\\\n&", " ").replace("&", "")
    return [re.split(r" (?:=|\\approx) ", row.strip()) for row in body.split("\\\\\n")]


def evaluated(blocks):
    """The values of each chain's members, with the letters that the text has defined so far."""
    letters = {}
    for block in blocks:
        pieces = block.text if isinstance(block, Paragraph) and isinstance(block.text, tuple) else ()
        for piece in pieces:
            if isinstance(piece, Math) and (stated := re.fullmatch(r"\\?(\w+'?) (?:=|\\approx) (.*)", piece.latex)):
                letters[stated[1].replace("'", "prime")] = value_of(stated[2], {})
        for members in chains_of(block) if isinstance(block, Equation) else ():
            # An event such as `k = 1` is cut in two by its own sign, and neither half has a value.
            if values := [x for member in members[1:] if (x := value_of(member, letters)) is not None]:
                yield values


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
@pytest.mark.parametrize(("name", "question", "truth", "shown"), CASES, ids=[f"{c[0]} {c[1]}" for c in CASES])
def test_working_holds_and_ends_in_the_answer(name, question, truth, shown):
    analysis, expression = solved(name), parse(question)
    blocks = answers.working_of(analysis, expression, answers.answer_to(analysis, expression))
    text, chains = blocks_document(blocks).markdown, list(evaluated(blocks))
    assert shown in text and "\0" not in text and "nan" not in text
    for values in chains:
        assert values == pytest.approx([values[-1]] * len(values), rel=5e-5), text
    if name == "coin" and question.startswith("HDI"):
        chains.append([float(re.findall(r"[0-9.]+(?=\])", text)[-1])])
    assert chains[-1][-1] == pytest.approx(truth, rel=1e-5), text
    assert all(mathml(block.latex, display=True) for block in blocks if isinstance(block, Equation))


def test_every_query_has_its_working():
    assert WORKINGS.keys() == (QUERY_KINDS.keys() - {"Formula"}) | {"ByOption"}


@pytest.mark.parametrize(
    ("question", "truth"), [("P(t > 0.5)", COIN.sf(0.5)), ("ETI(t, 0.8)", COIN.ppf([0.1, 0.9]).tolist())]
)
def test_the_scipy_call_gives_the_answer(question, truth):
    *_, sentence = answers.working_of(solved("coin"), parse(question))
    (call,) = (piece.text for piece in sentence.text if isinstance(piece, Code))
    assert eval(call, {"stats": stats}) == pytest.approx(truth)


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
def test_digits_are_added_where_the_arithmetic_cancels():
    analysis = analysis_of("data: {y: 299792458.3}\npriors: {t: Flat()}\nlikelihood: {y: 'Normal(t, sd=0.007)'}")
    (values,) = evaluated(answers.working_of(analysis, parse("P(t < 299792458.2931)")))
    assert values[1:] == pytest.approx([special.ndtr(-0.0069 / 0.007)] * (len(values) - 1), rel=1e-4)


def test_many_scenarios_share_one_working():
    scenarios = "\nscenarios: {few: {data: {k: 1}}, many: {data: {k: 15}}}\nquestions: {mean: E(t)}"
    text = blocks_document(answers.blocks(analyses_of(SPECS["coin"] + scenarios))).markdown
    assert text.count("Worked for") == text.count("weighted average") == 1


def test_a_drawn_answer_says_how_to_draw_it():
    question = "Median(sd(rep(y)) + sum(rep(y)) * new(y))"
    text = blocks_document(answers.working_of(solved("waits"), parse(question))).markdown
    assert "sort the values" in text and "simulate the new data" in text


EDGE = "data: {k: %d}\npriors: {t: 'Beta(1, 1)'}\nlikelihood: {k: 'Binomial(20, t)'}"
RARE = "data: {y: [0, 0]}\npriors: {t: 'Gamma(shape=1, rate=20)'}\nlikelihood: {y: Poisson(t)}"
STANDARD = "priors: {x: 'Normal(0, sd=1)'}"


@pytest.mark.parametrize(
    ("spec", "question", "true", "false"),
    [
        (EDGE % 0, "Mode(t)", "falls from its lower end", "slope 0"),
        (EDGE % 20, "Mode(t)", "rises to its upper end", "slope 0"),
        (RARE, "Mode(t)", "falls from its lower end", "slope 0"),
        (RARE, "P(new(y) <= 20)", r"\sum_{k=0}^{20}", "p(6)"),
        (EDGE % 0, "P(new(k) > 25)", "= 0", r"\sum"),
        (EDGE % 0, "ETI(new(k))", "leaves at most", "equals its"),
        (EDGE % 0, "Table(t > 0.1)", r"(t \gt 0.1) = j", r"0.1 = j"),
        (SPECS["null"], "Median(t)", "reaches its", "equals its"),
        (SPECS["null"], "PDF(t, 0.4)", r"\frac{d}", "continuous part"),
        (STANDARD, "PDF(floor(x), 0)", r"P(\lfloor x \rfloor = 0)", r"\frac{d}"),
        (STANDARD, "HDI(exp(x))", "heaviest bins", "points of highest density"),
        (EDGE.replace("20", "2000") % 0, "BF(t > 0.5)", r"\frac{0.5}{0.5}", r"\frac{0}{1}"),
        (STANDARD, "HDI(floor(x))", "at least", "shortest"),
        ("priors: {x: 'Mass(x, lower=1, upper=4)'}", "Constant(x)", r"\frac{1}{\sum g} = \frac{1}{10}", "integrate"),
        # 1 / B(501, 501) and 1 / 150!, whose squares floats do not hold.
        ("priors: {x: 'Density(x^500 * (1 - x)^500, lower=0, upper=1)'}", "Constant(x)", "2.7055", "infty"),
        ("priors: {x: 'Density(x^150 * exp(-x), lower=0)'}", "Constant(x)", "1.75028", "infty"),
        ("priors: {x: 'Normal(1e160, sd=1e150)'}", "SD(abs(x))", "10^{150}", "infty"),
    ],
)
def test_what_is_said_holds_at_edges_and_point_masses(spec, question, true, false):
    text = blocks_document(answers.working_of(analysis_of(spec), parse(question))).markdown
    text = re.sub(r"\\left|\\right", "", text)
    assert true in text and false not in text, text
