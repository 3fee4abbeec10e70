import random

import pytest

from specrunner.exercises.keys import Key
from specrunner.exercises.marking.agreement import is_right
from specrunner.exercises.marking.typed_answers import Unreadable
from specrunner.posterior.estimate import Estimate


def family(name, **arguments):
    return Estimate({"family": name, "arguments": arguments})


# Each key, with answers that are right, wrong and unreadable.
CASES = [
    (
        Estimate(0.25),
        "0.25|.25|1/4|25%|25 %|0,25|0,250|2.5e-1|2,5E-01|2.5 x 10^-1|2.5×10⁻¹|¼|≈ 0.25|=1/4|p = 0.25|0.25.|1 - 3/4|"
        "sqrt(1/16)|0.2525|+0.25|'1/4|P(x > 1) = 0.25|P(k >= 2) = 1/4 ≈ 0.25|about 0.25|2,500E-01|25 percent",
        "0.2526|25|-0.25|0.25%|1/5",
        "a quarter|0.25 or 0.3|[0.25]|1/0|9^9^9^9|__import__('os')|2027-01-04|4-Jan|1/4/2027|1 1/4|1¼|0.2.5|nan|inf|"
        "=HYPERLINK(1)|p = 0.3 or p = 0.25|0.25, 0.3|1e999",
    ),
    (Estimate(1234.0), "1234|1,234.0|1.234,0|1 234|1'234|1234,0", "1.234|1,23|1,234,000|1.234.000", "1,234|-1,234"),
    (Estimate(-1.5), "-1.5|−1,5|–3/2|(-1.5)", "1.5", "-|--"),
    (Estimate(1.0, 0.02, drawn=True), "1.079", "1.081", "x"),
    (
        Estimate([[0.1, 0.4]]),
        "[0.1, 0.4]|(0.1,0.4)|0.1, 0.4|[0,1; 0,4]|[0,1, 0,4]|0.1 to 0.4|0.1-0.4|0.1 – 0.4|10%-40%|[[0.1, 0.4]]|"
        "c(0.1, 0.4)|0.1 0.4|[1/10, 2/5]|1e-1 4e-1|HDI = [0.1, 0.4]|(1/10, sqrt(0.16))|0.1 < θ < 0.4|"
        "between 0.1 and 0.4|0.25 ± 0.15|θ ∈ [0.1, 0.4]|90% HDI: 0.1 to 0.4|lower = 0.1, upper = 0.4",
        "[0.1, 0.41]|[0.4, 0.1]|[0.1, 0.2] U [0.3, 0.4]",
        "0.1|[0.1, 0.2, 0.4]|[0,1,0,4]|[0.1, x]|[0.1, 0.4|0,25|10-40%",
    ),
    (Estimate([[1.0, 3.0], [5.0, 5.0]]), "{1, 2, 3, 5}|[1, 3] ∪ {5}|[1, 3], [5, 5]", "{1, 3, 5}|[1, 5]", ""),
    (Estimate([[0.5, 0.5], [0.6, 0.7]]), "{0.5} ∪ [0.6, 0.7]", "[0.5, 0.7]", ""),
    (Estimate([-2.0, -1.0]), "[-2, -1]|-2 -1|-2 to -1|-2 - -1", "[-2, 1]", "[-1,999, -1]"),
    (
        Estimate([[0.0, 0.2], [0.8, 1.0]]),
        "[[0, 0.2], [0.8, 1]]|[0, 0.2] ∪ [0.8, 1]|(0.8, 1) and (0, 0.2)|[0, 0.2], [0.8, 1]",
        "[0, 1]|[0, 0.2]",
        "0, 0.2, 0.8, 1",
    ),
    (
        Estimate([1.0, 2.5, -3.0], labels=("Intercept", "x", "x2")),
        "1, 2.5, -3|[1; 2,5; -3]|1 2.5 -3|x2: -3, x: 2.5, intercept: 1|b[Intercept]=1; b[x]=2,5; b[x2]=-3",
        "2.5, 1, -3",
        "1, 2.5|x: 2.5|9, 9, what|x: 1, z: 2, x2: 3",
    ),
    (
        Estimate([[[0.0, 1.0]], [[2.0, 3.0]]], labels=("a", "b")),
        "[0, 1]; [2, 3]|[[0, 1], [2, 3]]|b: [2, 3], a: [0, 1]",
        "[2, 3]; [0, 1]",
        "[0, 1]",
    ),
    (Estimate("Fair coin"), 'fair coin|"Fair coin"|Fair  coin.', "bent", ""),
    (Estimate(["A", "C"]), "A, C|{c; a}|A and C", "A|A, B, C", ""),
    (
        Estimate({"0, 0": 0.25, "0, 1": 0.75, "1, 1": 0.0}),
        '0, 0: 1/4; 0, 1: 3/4|{"0, 1": 0.75, "0, 0": 0.25}|(0,0): 25%, (0,1): 75%|0.25, 0.75, 0',
        "0, 0: 0.25",
        "2, 2: 1",
    ),
    (
        family("Beta", a=11, b=24),
        "Beta(11, 24)|beta(11,24)|Beta(b=24, a=11)|Beta(alpha=11, beta=24)|θ ~ Beta(2 + 9, 24)|Be(11; 24,0)|"
        "Beta(mean=11/35, sd=0.078)|Beta(mean=0.3143, variance=0.005986)|Beta(11,0, 24,0)|B[11, 24]|"
        "p(θ) = Beta(shape1=11, shape2=24)",
        "Beta(24, 11)|Gamma(11, rate=24)|Beta(mean=0.3143, sd=0.09)|Beta(mean=0.3, sd=0)",
        "Beta(11)|11, 24|Beta(x, y)|Beta([11], 24)|Bta(11, 24)",
    ),
    (
        family("Normal", mean=3, sd=2),
        "Normal(3, sd=2)|N(3, variance=4)|Normal(mu=3, precision=0.25)|N(3, 2²)|N(μ=3, σ²=4)|Gaussian(loc=3, std=2)",
        "Normal(3, variance=2)|N(3, 4^2)",
        "Normal(3, 2)|N(3, 4)",
    ),
    (
        family("Gamma", shape=1, rate=4),
        "Gamma(1, rate=4)|Gamma(shape=1, scale=1/4)|Exponential(mean=0.25)|Gamma(mean=0.25, sd=0.25)",
        "Gamma(1, scale=4)",
        "Gamma(1, 4)|Gamma(1, beta=4)",
    ),
    (family("Dirichlet", concentration=[2, 3, 4]), "Dirichlet([2, 3, 4])|Dir(2, 3, 4)", "Dirichlet([2, 3])", ""),
    (
        family("MvNormal", mean=[0, 1], covariance=[[2, 0], [0, 4]]),
        "MvNormal([0, 1], precision=[[1/2, 0], [0, 1/4]])",
        "MvNormal([0, 1], precision=[[2, 0], [0, 4]])",
        "MvNormal([0, 1], covariance=[[2], [0, 4]])",
    ),
]


def verdict(answer, right, absolute=0.0, relative=0.01):
    try:
        return "right" if is_right(answer, Key("q", right, absolute, relative)) else "wrong"
    except Unreadable:
        return "unreadable"


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[1][:12])
def test_answers_as_students_type_them(case):
    key, *groups = case
    named = zip(("right", "wrong", "unreadable"), groups, strict=True)
    expected = {answer: name for name, group in named for answer in group.split("|") if answer}
    assert {answer: verdict(answer, key) for answer in expected} == expected


def test_meeting_either_tolerance_passes():
    assert [verdict(x, Estimate(10.0), 0.5, 0.01) for x in ("10.5", "10.51")] == ["right", "wrong"]
    assert [verdict(x, Estimate(10.0), 0.5, 0.1) for x in ("9", "8.99")] == ["right", "wrong"]


def test_any_text_gets_a_verdict():
    rng = random.Random(1)
    answers = [answer for case in CASES for group in case[1:] for answer in group.split("|")]
    seen = set()
    for _ in range(4000):
        letters = list(rng.choice(answers) or "0")
        for _ in range(rng.randrange(3)):
            at = rng.randrange(len(letters))
            letters[at : at + rng.randrange(2)] = rng.choice([*"()[]{},;:=-^%.0 e\\\"'\n", "1e308", "(" * 200, "inf"])
        seen.add(verdict("".join(letters), rng.choice(CASES)[0]))
    assert seen == {"right", "wrong", "unreadable"}
