from pathlib import Path

import pytest
from scipy import stats

from specrunner.cli.app import execute

# The posterior is Beta(11, 24).
COIN = """
data: {a: 2, b: 3, n: 30, k: 9}
priors: {theta: 'Beta(a, b)'}
derived: {odds: theta / (1 - theta)}
likelihood: {k: 'Binomial(n, theta)'}
questions:
"""


@pytest.fixture
def marks(write, rows):
    """The points of each row of answers."""

    def marks(spec, header, *answers):
        table = [["student", *header.split()], *([f"s{k}", *row] for k, row in enumerate(answers))]
        assert execute(["grade", write("spec.yaml", spec), write("a.csv", table), "-o", "out"]) == 0
        return [[row[name] for name in header.split()] for row in rows("out/grades.csv")]

    return marks


def feedback(student):
    return Path(f"out/feedback/s{student}.md").read_text()


def test_one_slip_costs_only_its_own_points(marks):
    spec = COIN + "  law: Posterior(theta)\n"
    queries = {"mean": "E(theta)", "odds": "E(odds)", "next": "P(new(k, n=2) == 2)", "eti": "ETI(theta, 0.9)"}
    spec += "".join(f"  {name}: {{answer: '{query}', follows: law}}\n" for name, query in queries.items())
    slipped = [11 / 44, 11 / 32, 11 * 12 / (44 * 45), "{:.4f}, {:.4f}".format(*stats.beta(11, 33).interval(0.9))]
    right = [11 / 35, 11 / 23, 11 * 12 / (35 * 36), "{:.4f}, {:.4f}".format(*stats.beta(11, 24).interval(0.9))]
    laws = ["Beta(11, 33)", "Beta(11, 24)", "Beta(0, -1)", "no idea"]
    got = marks(spec, f"law {' '.join(queries)}", *([law, *slipped] for law in laws), ["Beta(11, 33)", *right])
    assert ["".join(row) for row in got] == ["01111", "10000", "00000", "0000", "01111"]
    assert "follows from your answer to (a)" in feedback(0)


def test_numbers_and_priors_are_carried_forward(marks):
    spec = f"""{COIN}
  prior: Prior(Posterior(theta))
  law: {{answer: Posterior(theta), follows: prior}}
  var: Var(theta)
  sd: {{answer: SD(theta), follows: var}}
  p: P(theta < 0.3)
  bet: {{answer: P(theta < 0.3) / (1 - P(theta < 0.3)), follows: p}}
"""
    got = marks(spec, "prior law var sd p bet", ["Beta(3, 2)", "Beta(12, 23)", 0.04, 0.2, 0.2, 0.25])
    assert got == [["0", "1", "0", "1", "0", "1"]]


@pytest.mark.parametrize(
    ("questions", "said"),
    [
        ("  mean: E(theta)\n  sd: {answer: SD(theta), follows: mean}", "mean does not settle sd"),
        ("  law: Posterior(theta)\n  bf: {answer: BF(theta > 0.5), follows: law}", "law does not settle bf"),
        ("  mean: {answer: E(theta), partial: true}", "no parts"),
        ("  mean: {answer: Formula(E(theta)), partial: true}", "right or wrong as a whole"),
        ("  mean: Formula(Median(theta))", "no formula to grade"),
    ],
)
def test_options_that_cannot_apply_are_refused(write, capsys, questions, said):
    sheet = write("a.csv", "student,question,answer\na,mean,1\n")
    assert execute(["grade", write("spec.yaml", COIN + questions), sheet, "-o", "out"]) == 2
    assert said in capsys.readouterr().err


def test_partial_credit_and_the_wrong_level(marks):
    spec = COIN + "  law: {answer: Posterior(theta), partial: true, points: 2}\n"
    spec += "  eti: {answer: 'ETI(theta, 0.9)', partial: true}\n  whole: ETI(theta, 0.9)\n"
    half, wide = (f"{stats.beta(11, 24).ppf(0.05)}, 0.9", "{}, {}".format(*stats.beta(11, 24).interval(0.95)))
    got = marks(spec, "law eti whole", ["Beta(11, 33)", half, half], ["Gamma(11, rate=24)", wide, wide])
    assert got == [["1", "0.5", "0"], ["0", "0", "0"]]
    assert "This is the 95% interval" in feedback(1)
    assert "F^{-1}(0.95)" in feedback(1).partition("The key")[2]


def test_multiple_choice(marks):
    spec = COIN + """  q: {answer: 'where(E(theta) > k / n, "larger", "smaller")', choices: [smaller, larger]}\n"""
    answers = ["B", "(b)", "B. larger", "Larger", "a", "A. larger", "C", "A, B"]
    assert [row[0] for row in marks(spec, "q", *zip(answers))] == ["1", "1", "1", "1", "0", "", "", ""]


def test_formulas_are_compared_at_other_data(marks):
    spec = COIN + "  mean: Formula(E(theta))\n  pdf: Formula(PDF(theta))\n  info: Formula(Fisher(theta))\n"
    kernel = "theta^(a + k - 1) (1 - theta)^(b + n - k - 1)"
    answers = [
        ["(k + a) / (n + a + b)", f"Γ(a+b+n) / (Γ(a+k) Γ(b+n-k)) {kernel}", "n / (θ(1 - θ))"],
        [r"$\frac{2a + 2k}{2(a + b + n)}$", f"{kernel} / B(a + k, b + n - k)", "I(p) = n/p + n/(1 - p)"],
        ["11/35", kernel, "30 / (theta * (1 - theta))"],
        ["(a + k) / (2a + 1 + n)", "1", "k / theta^2"],
        ["E(theta)", "x + z", "range(1, 1e12)"],
    ]
    assert ["".join(row) for row in marks(spec, "mean pdf info", *answers)] == ["111", "111", "000", "000", ""]


def test_a_formula_of_a_list(marks):
    spec = "data: {y: [2, 4, 3]}\npriors: {r: 'Gamma(2, rate=3)'}\nlikelihood: {y: Poisson(r)}\n"
    answers = ["(2 + len(y) mean(y)) / (3 + len(y))", "(2 + sum(y)) / 6"]
    assert marks(spec + "questions: {q: Formula(E(r))}", "q", *zip(answers)) == [["1"], ["0"]]


@pytest.mark.parametrize(
    ("query", "pasted"),
    [
        ("E(theta)", r"[1] 0.3143|## [1] 0.3143|np.float64(0.3143)|array([0.3143])|\frac{11}{35}|$\approx 31.43\%$"),
        (
            "E(theta)",
            r"Out[3]: 0.3143|Fraction(11, 35)|\(3.143 \times 10^{-1}\)|$E[\theta] = \dfrac{2+9}{35}$|0{,}3143",
        ),
        ("[0.1, 0.4][0] + 0 * E(theta)", "array(0.1)|[1] 1e-01"),
        (
            "ETI(theta, 0.9)",
            "[1] 0.1931 0.4473|array([0.1931, 0.4473], dtype=float32)|(np.float64(0.1931), np.float64(0.4473))|"
            r"$\left[0.1931,\ 0.4473\right]$|" + "5%    95% \n0.1931 0.4473",
        ),
        ("Posterior(theta)", r"$\text{Beta}(11, 24)$|\theta \mid k \sim \mathrm{Beta}(\alpha=11,\,\beta=24)"),
    ],
)
def test_answers_as_they_get_pasted(marks, query, pasted):
    low, high = stats.beta(11, 24).interval(0.9)
    answers = pasted.replace("0.1931", f"{low:.4f}").replace("0.4473", f"{high:.4f}").split("|")
    got = marks(f"{COIN}  q: '{query}'", "q", *zip(answers))
    assert [answer for answer, row in zip(answers, got, strict=True) if row != ["1"]] == []
