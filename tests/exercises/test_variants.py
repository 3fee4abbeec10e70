"""A variant never changes. The expected values come from hashlib and mpmath."""

import hashlib
import json
import threading
from pathlib import Path
from textwrap import indent

import mpmath as mp
import numpy as np
import pytest
from scipy import stats

from specrunner import SpecError, load
from specrunner.cli.app import execute
from specrunner.errors import Span
from specrunner.exercises import workers
from specrunner.exercises.exercise import Exercise
from specrunner.exercises.keys import keys
from specrunner.exercises.students import read_roster, student_of
from specrunner.exercises.variants.common_quantiles import common_quantiles
from specrunner.graph.axes import fresh_axis
from specrunner.graph.nodes import array
from specrunner.language.families.table import FAMILIES
from specrunner.model.distributions import Standard

MODEL = "priors: {m: 'Normal(0, sd=1)'}\nquestions: {mean: E(m)}\n"


def exercise(vary, data="{x: 1}", more=MODEL):
    return Exercise(load(f"data: {data}\n{more}exercise:\n  seed: 7\n  vary:\n{indent(vary, '    ')}\n"))


def student(name):
    return student_of(name, Span("test"))


def drawn(vary, data="{x: 1}", who="s001", name="x"):
    return exercise(vary, data).variant(student(who))[0][name].values.tolist()


def uniform(index=0, name="x", who="s001", branch=""):
    digest = hashlib.sha256(f'[7,"{who}","{name}",{branch}{index}]'.encode()).digest()
    return ((int.from_bytes(digest) >> 204) + mp.mpf(0.5)) / 2**52


def z(index=0, **where):
    return mp.sqrt(2) * mp.erfinv(2 * uniform(index, **where) - 1)


def inverse(cdf, low, high, u):
    for _ in range(60):
        middle = mp.mpf(low + high) / 2
        low, high = (middle, high) if cdf(middle) < u else (low, middle)
    return low


def first_reaching(mass, u):
    return next(k for k in range(1000) if sum(mass(j) for j in range(k + 1)) >= u)


def binomial(n, p, u):
    return first_reaching(lambda k: mp.binomial(n, k) * p**k * (1 - p) ** (n - k), u)


def beta(a, b, u):
    return inverse(lambda t: mp.betainc(a, b, 0, t, regularized=True), 0, 1, u)


def six(value):
    return float(mp.nstr(value, 6))


SCALARS = {
    "Uniform(2, 5)": lambda u: 2 + 3 * u,
    "Normal(10, variance=4)": lambda u: inverse(lambda t: mp.ncdf(t, 10, 2), -99, 99, u),
    "Exponential(mean=3)": lambda u: -3 * mp.log(1 - u),
    "Gamma(2.5, rate=2)": lambda u: inverse(lambda t: mp.gammainc(2.5, 0, 2 * t, regularized=True), 0, 99, u),
    "Beta(2, 5)": lambda u: beta(2, 5, u),
    "Weibull(2, scale=3)": lambda u: 3 * mp.sqrt(-mp.log(1 - u)),
    "Cauchy(location=1, scale=2)": lambda u: 1 + 2 * mp.tan(mp.pi * (u - 0.5)),
    "Binomial(30, 0.3)": lambda u: binomial(30, 0.3, u),
    "Poisson(4)": lambda u: first_reaching(lambda k: mp.exp(-4) * 4**k / mp.factorial(k), u),
    "DiscreteUniform(5, 14)": lambda u: 5 + mp.floor(10 * u),
    "Choice([10, 20, 30], weights=[1, 2, 1])": lambda u: 10 + 10 * (u >= 0.25) + 10 * (u >= 0.75),
    "Truncated(Exponential(rate=1), lower=2)": lambda u: 2 - mp.log(1 - u),
    "Density(2 * (1 - x), lower=0, upper=1)": lambda u: 1 - mp.sqrt(1 - u),
    "Density(exp(-abs(x - 50)))": lambda u: 50 + (mp.log(2 * u) if u < 0.5 else -mp.log(2 - 2 * u)),
    "Mass(x, lower=1, upper=4)": lambda u: first_reaching(lambda k: mp.mpf(k) / 10, u),
}


@pytest.mark.parametrize("law", SCALARS)
def test_each_element_is_the_inverse_cdf_of_its_hash(law):
    assert drawn(f"x: {law}", "{x: [1, 1, 1, 1]}") == [six(SCALARS[law](uniform(i))) for i in range(4)]


def test_several_variables_at_once():
    normal = drawn("x: MvNormal([1, 2], covariance=[[4, 2], [2, 10]])", "{x: [0, 0]}")
    assert normal == [six(1 + 2 * z(0)), six(2 + z(0) + 3 * z(1))]
    first = binomial(20, 0.2, uniform(0))
    second = binomial(20 - first, 0.375, uniform(1))
    assert drawn("x: Multinomial(20, [0.2, 0.3, 0.5])", "{x: [1, 1, 1]}") == [first, second, 20 - first - second]
    shares = drawn("x: Dirichlet([1, 2, 3])", "{x: [1, 1, 1]}")
    head = beta(1, 5, uniform(0))
    assert shares[:2] == pytest.approx([head, (1 - head) * beta(2, 3, uniform(1))], abs=1e-6)
    assert sum(shares) == pytest.approx(1, abs=1e-12)
    # With eta = 1/2, the second row of Bartlett's factor is (normal, root of a chi-squared with 1 degree of freedom).
    across, down = z(2), mp.sqrt(2) * mp.erfinv(uniform(3))
    assert drawn("x: LKJ(0.5)", "{x: [[1, 0], [0, 1]]}")[1] == [six(across / mp.hypot(across, down)), 1]


def test_a_mixture_chooses_for_each_element():
    found = drawn("x: {draw: 'Mixture([0.5, 0.5], [Point(0), Uniform(0, 1)])', size: 6}")
    assert found == [0 if uniform(i) < 0.5 else six(uniform(i, branch="1,")) for i in range(6)]


def test_entries_use_each_other_in_any_order_and_see_rounded_values():
    vary = "x:\n  draw: Normal(truth + w, sd=1)\n  size: n\n  round: 1\nn: DiscreteUniform(3, 6)\n"
    vary += "truth:\n  draw: Uniform(0, 100)\n  round: -1"
    data = exercise(vary, "{x: [1], n: 1, w: 0.5}").variant(student("s001"))[0]
    n, truth = 3 + int(4 * uniform(name="n")), round(float(100 * uniform(name="truth")), -1)
    assert data["x"].values.tolist() == [round(float(truth + 0.5 + z(i)), 1) for i in range(n)]
    assert "truth" not in data


def test_other_entries_make_no_difference():
    assert drawn("y: Poisson(3)\nx: Uniform(0, 1)", "{x: 1, y: 1}") == six(uniform())


def test_labels_gaps_and_expressions():
    found = drawn("x: Categorical(cat=0.5, dog=0.5)", "{x: [cat, NA, dog, dog]}")
    assert found == [None if i == 1 else "cat" if uniform(i) < 0.5 else "dog" for i in range(4)]
    assert drawn("x: Categorical([0, 0, 1])", "{x: [1, 2, 3]}") == [3, 3, 3]
    assert drawn("x: Categorical([0, 1])", "{x: [b, a]}") == ["b", "b"]
    assert drawn("x: {draw: '[0.125, -2.675, 1/3]', round: 2}") == [0.13, -2.68, 0.33]
    assert drawn("x: Normal(x, sd=1)", "{x: {a: 299792458}}") == [round(299792458 + float(z()), 2)]
    effects = drawn("a[g]: Uniform(0, 1)\nx: a[g]", "{g: [v, u, v], x: [0, 0, 0]}")
    assert effects == [six(uniform(i, name="a")) for i in (1, 0, 1)]


def test_columns_and_wide_tables_keep_their_axes(write):
    write("long.csv", "Dose,y\n1,0\n2,0\n")
    write("wide.csv", "rat,8,15\na,0,0\nb,0,0\n")
    assert drawn("y: 10 * dose", "long.csv", name="y") == [10, 20]
    wide = drawn("x: Normal(age, sd=1)", "{file: {path: wide.csv, matrix: x, axes: [rat, age]}}")
    assert np.ravel(wide).tolist() == [six((8, 15)[i % 2] + z(i)) for i in range(4)]


@pytest.mark.parametrize(
    ("identity", "spellings"),
    [("7", ["007", "7", "7.0", " 7 ", "'007", "７"]), ("s001", ["S001", "s 001"]), ("1234567", ["1,234,567"])],
)
def test_an_id_survives_a_spreadsheet(identity, spellings):
    assert {drawn("x: Uniform(0, 1)", who=who) for who in spellings} == {six(uniform(who=identity))}


@pytest.mark.parametrize(
    ("roster", "said"),
    [
        ("student\n007\n7\n", "roster.csv:3:1: 7 is on the roster already, as 007"),
        ("student\n1.23457E+11\n", "cut short"),
        ("name,student\nx,\n", "blank"),
        ("name,section\nx,1\n", "no column student"),
        ("student\n", "no students"),
        ("student,n\na,1\nTotal,1\n", "not a student"),
    ],
)
def test_a_doubtful_roster_is_refused(write, roster, said):
    with pytest.raises(SpecError, match=said):
        read_roster(Path(write("roster.csv", roster)))


def test_ids_make_safe_and_distinct_file_names():
    stems = [
        student(name).stem for name in ("../a", "a", "a.", "a/", "con", "con-file", "é", "e", "李", "王", "x" * 99)
    ]
    assert len(set(stems)) == len(stems)
    assert all(stem.replace("-", "").isalnum() and stem.isascii() and len(stem) < 50 for stem in stems)


@pytest.mark.parametrize(
    ("vary", "said"),
    [
        ("x: a + 1\na: x", "circular"),
        ("x: x + 1", "circular"),
        ("xx: Poisson(3)", "xx is not data, and nothing under vary uses it"),
        ("x: Normal(0, 10)", "must be named"),
        ("x: Normal(0, sd=-1)", "sd must be positive"),
        ("x: Poisson(rat)", "rat is not defined"),
        ("x: Normal(m, sd=1)", "an unknown of the model"),
        ("x: Density(1)", "must be proper"),
        ("x: Density(1 / x, lower=1)", "must be proper"),
        ("x: Density(1 / x, lower=0, upper=1)", "must be proper"),
        ("x: Density(x - 0.5, lower=0, upper=1)", "must be zero or positive"),
        ("x: log(-1)", "undefined"),
        ("x: poisson(3)", "no distribution poisson"),
        ("x: {draw: Poisson(3), size: '[1, 2] * 2'}", "one whole number"),
        ("x: Flat()", "Nothing can be drawn"),
        ("x: ZeroSumNormal(sd=1)", "z - mean(z)"),
        ("x: 1 + Poisson(2)", "name of its own under vary"),
        ("x: Uniform(0, 1)", "whole"),
        ("x: {draw: Poisson(1), size: 10^9}", "too many"),
        ("x: Poisson(t)\nt: 3", "t is a hidden truth"),
    ],
)
def test_check_finds_mistakes_under_exercise(write, capsys, vary, said):
    model = "priors: {m: 'Gamma(1, rate=1)'}\nlikelihood: {x: Poisson(m)}\n"
    model += "questions: {q: P(m > t)}\n" * ("hidden" in said)
    write("spec.yaml", exercise(vary, more=model).spec.source)
    assert execute(["check", "spec.yaml"]) == 2
    assert said in capsys.readouterr().err


COIN = """
data: {n: 10, y: 3}
priors: {p: 'Beta(1, 1)'}
likelihood: {y: 'Binomial(n, p)'}
outputs: []
questions: {mean: E(p)}
exercise: {seed: 7, vary: {n: 'DiscreteUniform(20, 29)', y: 'Binomial(n, 0.3)'}}
"""


def posterior_mean(who, n=None):
    n = n or 20 + int(10 * uniform(name="n", who=who))
    return pytest.approx((binomial(n, 0.3, uniform(name="y", who=who)) + 1) / (n + 2))


def test_run_shows_a_students_variant_and_a_setting_stays(write, capsys):
    write("coin.yaml", COIN)
    for options, n in (([], None), (["--set", "n=100"], 100)):
        assert execute(["run", "coin.yaml", "--student", "S001", "--json", *options]) == 0
        found = json.loads(capsys.readouterr().out)["scenarios"][0]["questions"]["mean"]["value"]
        assert found == posterior_mean("s001", n)


def test_each_scenario_has_its_questions():
    found = keys(COIN + "sweep: {n: [5, 50]}", ["s001"])["s001"]
    assert {name: key.value for name, key in found.items()} == {
        f"mean [n = {n}]": posterior_mean("s001", n) for n in (5, 50)
    }


def test_worker_processes_give_the_same_keys(monkeypatch):
    monkeypatch.setattr(workers, "_SECONDS_WORTH_WORKERS", 0.0)
    monkeypatch.setattr(workers, "_SECONDS_A_BATCH", 0.0)
    monkeypatch.setattr(workers.os, "sched_getaffinity", lambda _: {0, 1}, raising=False)
    here, attempt, take, taken = [], workers._attempt, workers._JobQueue.take, threading.Event()

    def take_after_the_worker(queue, count):
        if threading.current_thread() is threading.main_thread() and queue.has_workers:
            taken.wait(60)
        batch = take(queue, count)
        if queue.has_workers:
            taken.set()
        return batch

    monkeypatch.setattr(workers._JobQueue, "take", take_after_the_worker)
    monkeypatch.setattr(workers, "_attempt", lambda *job: here.append(job) or attempt(*job))
    names = [f"s{i}" for i in range(4)]
    found = keys(COIN, names)
    assert [found[name]["mean"].value for name in names] == [*map(posterior_mean, names)]
    assert sum(job[0] is not Exercise.fingerprint_of for job in here) < len(names)


@pytest.mark.parametrize("name", ["Uniform", "Normal", "DiscreteUniform", "Binomial", "Poisson"])
def test_the_commonest_quantiles_are_those_of_scipy(name):
    rng, axes = np.random.default_rng(1), (fresh_axis(5000),)
    u, share = rng.random(5000), rng.choice([0, 1, 1e-9, *rng.random(20)], 5000)
    count, low = np.floor(10 ** rng.uniform(-1, 5.5, 5000)), rng.integers(-50, 50, 5000)
    arguments, expected = {
        "Uniform": ((low, low + count + 1), stats.uniform.ppf(u, low, count + 1)),
        "Normal": ((low, count + 0.5), stats.norm.ppf(u, low, count + 0.5)),
        "DiscreteUniform": ((low, low + count), stats.randint.ppf(u, low, low + count + 1)),
        "Binomial": ((count, share), stats.binom.ppf(u, count, share)),
        "Poisson": ((count * share,), stats.poisson.ppf(u, count * share)),
    }[name]
    family = FAMILIES[name]
    law = Standard(family, {key: array(x, axes) for key, x in zip(family.parameters, arguments, strict=True)})
    assert common_quantiles(law, axes, u).tolist() == expected.tolist()
