"""Derived values that use their own past, against the same recursions in plain Python."""

import numpy as np
import pytest
from scipy import stats
from support import analysis_of, ask, assert_answers, node

from specrunner.backends.mcmc.samplers.gradient import Gradient
from specrunner.backends.mcmc.target.density import target_of
from specrunner.graph import elementwise as op
from specrunner.graph.axes import fresh_axis
from specrunner.graph.evaluation import constant_value, evaluate
from specrunner.graph.loops import step
from specrunner.graph.loops.build import carried, loop
from specrunner.graph.loops.instructions import has_instruction
from specrunner.graph.nodes import array
from specrunner.graph.operations import OPERATIONS

Y = np.array([0.3, -0.4, 1.1, 2.0, 1.4, -0.9, 0.2, 1.5])
GROUP = np.array([0, 1, 0, 0, 1, 1, 0, 1])
A = 0.6


def model(derived, line="Normal(m, sd=1)", prior="Uniform(0, 1)", **inference):
    lines = "".join(f"\n  {each}" for each in derived)
    data = f"data:\n  y: {Y.tolist()}\n  g: {GROUP.tolist()}"
    return analysis_of(f"{data}\npriors:\n  a: {prior}\nderived:{lines}\nlikelihood:\n  y: {line}", **inference)


def unrolled(first, later, y=Y):
    """Each value from those before it, and the data before it."""
    values = [first]
    for t in range(1, len(y)):
        values.append(later(values, y[:t]))
    return np.array(values)


def smoothing(a, y=Y):
    return unrolled(0.5, lambda m, y: a * y[-1] + (1 - a) * m[-1], y)


def smoothing_by_group():
    values = np.empty(len(Y))
    for g in (0, 1):
        values[g == GROUP] = smoothing(A, Y[g == GROUP])
    return values


SMOOTHING = ["m: where(row == 0, 0.5, a * lag(y) + (1 - a) * lag(m))"]
MOVING_AVERAGE = ["m: a * lag(e, first=0)", "e: y - m"]
CASES = {
    "smoothing": (SMOOTHING, smoothing(A)),
    "in groups": (["m: a * lag(y, first=0.5, by=g) + (1 - a) * lag(m, first=0.5, by=g)"], smoothing_by_group()),
    "through another": (MOVING_AVERAGE, unrolled(0, lambda m, y: A * (y[-1] - m[-1]))),
    "of a formula": (
        ["m: 0.1 + a * lag((y - m)^2 * (y < m), first=1) + sin(lag(m, first=a))"],
        unrolled(0.1 + A + np.sin(A), lambda m, y: 0.1 + A * min(y[-1] - m[-1], 0) ** 2 + np.sin(m[-1])),
    ),
    "two back": (
        ["m: a * lag(m, first=1) - 0.3 * lag(m, 2, first=2) + lag(y, first=0)"],
        unrolled(A - 0.6, lambda m, y: A * m[-1] - 0.3 * [2, *m][-2] + y[-1]),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_values_and_the_compiled_gradient(name):
    analysis = model(CASES[name][0])
    a, m = node(analysis, "a"), node(analysis, "m")
    np.testing.assert_allclose(evaluate(m, {a: np.array([A])}, 1)[0], CASES[name][1], atol=1e-14)
    target = target_of(analysis.model)
    gradient = Gradient(target)
    height, slope = gradient(np.array([0.3]))
    below, at, above = target.log_density(0.3 + np.array([[-1e-6], [0], [1e-6]]))
    assert gradient.density.native
    np.testing.assert_allclose([height, *slope], [at, (above - below) / 2e-6], rtol=1e-6)


def test_native_steps_agree_with_numpy(monkeypatch):
    values = np.array([-2.5, -0.3, 0, 0.1 + 0.2, 0.3, 1, 4, np.inf, -np.inf, np.nan])
    pairs, time, held = np.array(np.meshgrid(values, values)).reshape(2, -1), fresh_axis(100), carried()
    a, b = (op.add(held, array(x, (time,))) for x in pairs)
    entries = [x for x in OPERATIONS.values() if has_instruction(x.name) and x.name != "position"]
    formulas = [op.apply(x.name, *(a, b, a)[: len(x.arguments)]) for x in entries]
    whole = loop({held: held}, formulas, time)[0].args[0]
    native = constant_value(whole).copy()
    monkeypatch.setattr(step, "_compiled", lambda _: None)
    whole.cached = None
    for entry, found, expected in zip(entries, native[1:], constant_value(whole)[1:], strict=True):
        ordinary = np.isfinite(pairs).all(axis=0) if entry.name in ("lgamma", "gamma", "digamma") else slice(None)
        np.testing.assert_allclose(found[ordinary], expected[ordinary], rtol=1e-13, err_msg=entry.name)


def test_the_posterior_and_forecasts_of_exponential_smoothing():
    points, weights = np.polynomial.legendre.leggauss(40)
    a = (points + 1) / 2
    means = np.array([smoothing(each, np.r_[Y, 0]) for each in a])
    weights = weights / 2 * stats.norm.pdf(Y, means[:, :-1]).prod(axis=1)
    evidence, weights = np.log(weights.sum()), weights / weights.sum()
    level = weights @ means[:, -1]
    expected = {"E(a)": weights @ a, "LogEvidence()": evidence, "E(new(y, ahead=4))": level}
    expected["Var(new(y, ahead=4))"] = weights @ (1 + 3 * a**2 + (means[:, -1] - level) ** 2)
    assert_answers(model(SMOOTHING), expected)


def test_a_normal_start_is_integrated_out_through_the_loop():
    analysis = model(["m: where(row == 0, a, 0.6 * lag(y) + 0.4 * lag(m))"], prior="Normal(0.5, sd=2)")
    slopes = 0.4 ** np.arange(len(Y))
    precision = 0.25 + slopes @ slopes
    assert_answers(analysis, {"E(a)": 0.5 + slopes @ (Y - smoothing(A)) / precision, "Var(a)": 1 / precision})


def test_a_replicate_of_a_moving_average_has_its_autocovariances():
    analysis = model(MOVING_AVERAGE, prior="Point(0.6)\n  s: Uniform(0.999, 1.001)", line="Normal(m, sd=s)")
    (draws,) = analysis.posterior.draws([node(analysis, "rep(y)")], 20_000)
    factor = np.eye(len(Y)) + A * np.eye(len(Y), k=-1)
    np.testing.assert_allclose(np.cov(draws.T), factor @ factor.T, atol=0.06)


def test_a_variance_forecast_follows_the_recursion_of_its_mean():
    garch = ["h: where(row == 0, 1, a + 0.2 * lag(y)^2 + 0.5 * lag(h))"]
    analysis = model(garch, "Normal(0, sd=sqrt(h))", "Choice([0.6])")
    variance = unrolled(1, lambda h, y: A + 0.2 * y[-1] ** 2 + 0.5 * h[-1], np.r_[Y, 0])[-1]
    found = ask(analysis, "Var(new(y, ahead=3))")
    assert abs(found.value - (A + 0.7 * (A + 0.7 * variance))) < 4 * found.error + 1e-9


def test_each_row_of_a_table_has_a_recursion_of_its_own():
    analysis = analysis_of(f"""
        data: {{y: {Y.reshape(2, 4).tolist()}}}
        priors:
          a: Uniform(0, 1)
        derived:
          m: a * lag(y, first=0.5, over=1) + (1 - a) * lag(m, first=0.5, over=1)
        likelihood:
          y: Normal(m, sd=1)
    """)
    found = evaluate(node(analysis, "m"), {node(analysis, "a"): np.array([A])}, 1)[0]
    np.testing.assert_allclose(found, [smoothing(A, row) for row in Y.reshape(2, 4)])
    target, step = target_of(analysis.model), 1e-6
    below, above = target.log_density(0.3 + np.array([[-step], [step]]))
    np.testing.assert_allclose(Gradient(target)(np.array([0.3]))[1], (above - below) / (2 * step), rtol=1e-6)
