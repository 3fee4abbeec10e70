"""The default tolerance, against SciPy: wrong methods fail, and the key rounded as asked passes."""

import random
import re
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from specrunner.cli.app import execute
from specrunner.errors import SpecError
from specrunner.exercises.answer_forms import numbers_of
from specrunner.exercises.keys import keys_of, open_exercise
from specrunner.exercises.marking.agreement import is_right
from specrunner.report.markup.rounding import Rounding

NORMAL = "priors:\n  mu: Normal({}, sd={})\n"
COIN = "data: {y: 9}\npriors:\n  p: Beta(2, 3)\nlikelihood:\n  y: Binomial(30, p)\n"
BETA = stats.beta(11, 24)


def key_for(model, query, more=""):
    exercise = open_exercise(f"{model}questions:\n  q:\n    answer: {query}\n    {more}\n")
    return keys_of(exercise, exercise.analyses(exercise.variant(None)))[0]


def margins(key):
    return [number.error for number in numbers_of(key.accepted)]


def spread(law):
    return min(law.std(), (law.ppf(0.75) - law.ppf(0.25)) / 1.349)


@pytest.mark.parametrize(
    ("model", "query", "right", "wrong"),
    [
        (NORMAL.format(100, 1.7194), "ETI(mu)", "[96.63, 103.37]|[96.63, 103.4]", "[97.5, 102.5]|[96.7, 103.37]"),
        (NORMAL.format(100, 1.7194), "HDI(mu)", "[96.63, 103.37]", "[97.5, 102.5]"),
        (NORMAL.format(0, 2), "E(mu)", "0|0.01|-0.015", "0.03"),
        (NORMAL.format(0, 1), "P(mu < 3)", "0.99865|0.9987", "1|0.999|0.998"),
        (NORMAL.format(0, 1), "E(mu < 4)", "0.999968|1 - 3.17e-5", "1|0.99997"),
        (NORMAL.format(0, 1), "1 - P(mu < 3)", "0.00135", "0|0.0014"),
        (NORMAL.format(0, 1), "100 * P(mu < 3)", "99.865", "100"),
        (NORMAL.format(100, 1), "SD(mu)", "1.005", "1.02"),
        (NORMAL.format(100, 1), "E(mu) > 100.001", "0", "1"),
        ("priors:\n  mu: Cauchy(location=100, scale=1)\n", "Median(mu)", "100.01", "100.1"),
        ("priors:\n  mu: LogNormal(meanlog=0, sdlog=3)\n", "E(mu)", "90.02", "1|89"),
        ("priors:\n  k: Poisson(300.5)\n", "Mode(k)", "300", "301"),
        ("priors:\n  k: Bernoulli(0.995)\n", "Table(k)", "0.005, 0.995", "0.005, 1|0, 0.995"),
        (NORMAL.format(100, 0.5), "Posterior(mu)", "N(100.004, sd=0.5)|N(100, variance=0.251)", "N(100.1, sd=0.5)"),
        (
            "priors:\n  p: Beta(501, 301)\n",
            "Posterior(p)",
            "Beta(501, 301)|Beta(mean=0.6247, sd=0.01709)",
            "Beta(500, 300)",
        ),
        ("priors:\n  r: Gamma(400, rate=201)\n", "Posterior(r)", "Gamma(400, scale=0.004975)", "Gamma(400, rate=200)"),
        ("data: {y: [1200, 34]}\n" + NORMAL.format(0, 1), "mean(y)", "617|617.1", "620"),
    ],
)
def test_verdicts(model, query, right, wrong):
    key = key_for(model, query)
    expected = dict.fromkeys(right.split("|"), True) | dict.fromkeys(wrong.split("|"), False)
    assert {answer: is_right(answer, key) for answer in expected} == expected


@pytest.mark.parametrize("df", [4, 9, 29, 99])
def test_a_z_interval_fails_for_a_t_interval(df):
    key = key_for(f"priors:\n  mu: StudentT(df={df}, location=50, scale=2)\n", "ETI(mu)")
    assert is_right("[{:.4g}, {:.4g}]".format(*stats.t(df, 50, 2).interval(0.95)), key)
    assert not is_right("[{:.6g}, {:.6g}]".format(*stats.norm(50, 2).interval(0.95)), key)


@pytest.mark.parametrize(
    ("query", "scales"),
    [
        ("E(p)", [spread(BETA)]),
        ("Quantile(p, [0.1, 0.9])", [spread(BETA)] * 2),
        ("HDI([p, 10 * p])", np.repeat([spread(BETA), 10 * spread(BETA)], 2)),
        ("ETI([p, 10 * p])", np.repeat([spread(BETA), 10 * spread(BETA)], 2)),
        ("ETI(p)[1] - ETI(p)[0]", [2 * spread(BETA)]),
        ("Prior(E(p))", [spread(stats.beta(2, 3))]),
        ("P(p > E(p))", [BETA.sf(BETA.mean())]),
        ("BF(p < 0.5)", [BETA.cdf(0.5) / BETA.sf(0.5) * 5 / 11]),
        ("LogEvidence()", [1]),
        ("Posterior(p)", np.sqrt([11, 24])),
    ],
)
def test_margins_are_a_hundredth_of_the_scale(query, scales):
    assert margins(key_for(COIN, query)) == pytest.approx(np.multiply(scales, 0.01), rel=1e-5)


def test_the_key_rounded_as_asked_passes():
    rng = random.Random(3)
    for _ in range(25):
        mean, sd = rng.uniform(-1, 1) * 10 ** rng.randint(-3, 7), 10 ** rng.uniform(-3, 2)
        query = rng.choice(["E(mu)", "HDI(mu)", "Var(mu)", "Posterior(mu)", f"P(mu < {mean + rng.uniform(0, 7) * sd})"])
        more = rng.choice(["", "", "tolerance: {absolute: 1e-3}", "tolerance: {relative: 1e-6}"])
        key = key_for(NORMAL.format(mean, sd), query, more)
        rounded = [f"{number.value:.{key.digits}g}" for number in numbers_of(key.answer)]
        text = "Normal({}, sd={})".format(*rounded) if "Posterior" in query else "; ".join(rounded)
        assert is_right(text, key), (mean, sd, query, more)


def test_the_specs_own_tolerance_is_unchanged():
    assert margins(key_for(COIN, "E(p)", "tolerance: {relative: 0.1}")) == pytest.approx([1.1 / 35])
    exact = key_for(COIN, "E(p)", "tolerance: {relative: 0}")
    assert exact.digits is None and is_right("11/35", exact) and not is_right("0.3143", exact)
    with pytest.raises(SpecError, match="has no tolerance"):
        key_for("priors:\n  s: Categorical(a=0.7, b=0.3)\n", "Mode(s)", "tolerance: {absolute: 1}")


def test_a_sampled_key_allows_for_its_own_error():
    key = key_for(COIN + "inference: mcmc\n", "Quantile(p, 0.99)")
    assert key.answer.drawn and margins(key)[0] >= 4 * key.answer.error
    assert is_right(f"{BETA.ppf(0.99):.4g}", key) and is_right(Rounding(8, terse=True).text(key.answer), key)


def test_grading_holds_to_the_digits_that_the_handout_asked_for(write, rows):
    write("s.yaml", NORMAL.format(12345.678, 2) + "questions: {m: E(mu)}\noutputs: [summary]\n")
    write("a.csv", [["student", "question", "answer"], ["a", "m", "12350"], ["b", "m", "12345.7"]])

    def points():
        assert execute(["grade", "s.yaml", "a.csv", "-o", "out"]) == 0
        return [row["points"] for row in rows("out/grades.csv")]

    assert execute(["handout", "s.yaml", "-o", "out"]) == 0
    assert re.search("a number, with six significant digits", Path("out/handouts/handout.md").read_text())
    assert points() == ["0", "1"]
    # Handouts that come with no such record asked for four digits.
    Path("out/solutions/digits.json").unlink()
    assert points() == ["1", "1"]
