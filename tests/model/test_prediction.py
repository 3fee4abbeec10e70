"""`new` and `rep`, with the unknowns held at known values."""

import numpy as np
import pytest
from model.building import lowered, mean_of, model_of, value
from support import analysis_of, assert_answers

from specrunner.errors import SpecError

VALUES = {"t": 2, "a": [10, 20], "e": [0.1, 0.2, 0.3], "b": [1, 2, 3], "a[unseen]": 100}


def with_mean(formula):
    """Three rows, as many as b has elements."""
    return model_of(f"""
        data: {{y: [1, 2, 4], x: [1, 2, 6], g: [v, u, v], h: [1, 2, 2], level: [5, 7, 5], w: {{u: 1, v: 2, z: 3}}}}
        priors:
          t: Flat()
          two: Point(2)
          a[g]: Normal(t * level, sd=1)
          c[h]: Normal(0, sd=1)
          e[row]: Normal(0, sd=1)
          b[3]: Flat()
        derived:
          centred: x - mean(x)
          X: columns(1, x, x^2)
          size: where(x > 3, "big", "small")
          mu: {formula}
        likelihood:
          y: Normal(mu, sd=1)
    """)


@pytest.mark.parametrize(
    ("formula", "inputs", "expected"),
    [
        ("t * centred", "x=10", 14),
        ("t * centred", "centred=10", 20),
        ("t * centred", "x=[1, 2, 10]", [-4, -2, 14]),
        ("t * standardize(x)", "x=10", 14 / np.sqrt(7)),
        ("t * x / max(x)", "x=12", 4),
        ("t * x / len(x)", "x=12", 8),
        ("t * (x - x[0])", "x=10", 18),
        ("x - mean(t * x)", "x=10", 4),
        ("t * (x @ x) + x", "x=10", 92),
        ("X @ b", "x=10", 321),
        ("X @ b", "X=[1, 0, 2]", 7),
        ('t * X[:, "x"]', "x=10", 20),
        ("b[1] * x + sum(b)", "x=10", 26),
        ("columns(1, x, g) @ b", 'x=10, g="v"', 24),
        ('t * (size == "big")', "x=[0, 9]", [0, 2]),
        ('t * (size == "big")', 'size="big"', 2),
        ("a[g]", 'g=["v", "u"]', [20, 10]),
        ("a[g] - mean(a)", 'g="u"', -5),
        ("t * w[g]", 'g="z"', 6),
        ("e + x", "x=1, row=1", 1.2),
        ("t * row", "row=5", 10),
        ("a[g] + x", "g=unseen, level=1, x=1", 101),
        ("t * lag(x) + x", "x=1", 13),
        ("t * lag(centred) + lag(y, 2)", "", 8),
        ("t * lag(lag(y))", "", 4),
    ],
)
def test_the_mean_at_new_rows(formula, inputs, expected):
    model, inputs = with_mean(formula), f", {inputs}" * bool(inputs)
    np.testing.assert_allclose(mean_of(model, f"new(y{inputs})", **VALUES), expected)
    np.testing.assert_allclose(value(model, f"new(mu{inputs})", **VALUES), expected)


@pytest.mark.parametrize(
    ("formula", "call", "message"),
    [
        ("t * x", "new(y)", "x varies by row"),
        ("t * centred + x", "new(y, centred=1)", "x varies by row"),
        ("t * cumsum(x)", "new(y, x=1)", "varies by row"),
        ("t * [1, 2, 3]", "new(y)", "varies by row"),
        ("e + x", "new(y, x=1)", "row=unseen"),
        ("t * x", "new(y, x=1, h=2)", "does not depend on h"),
        ("t * x^2", "new(y, x=1, two=3)", "does not depend on two"),
        ("t * x", "new(y, x=unseen)", "cannot be unseen"),
        ("c[h] + t * h", "new(y, h=unseen)", "cannot be unseen"),
        ("a[g]", 'new(y, g="z")', "no element labelled z"),
        ("a[g]", "new(y, g=unseen)", "level varies by row"),
        ("columns(1, x, g) @ b", 'new(y, x=1, g="z")', "never was z"),
        ('t * (g == "u")', "new(y, g=unseen)", "never was unseen"),
        ("t * log(x)", "new(y, x=-1)", "At these values"),
        ("t * x", "new(y, x=1, ahead=2)", "every step"),
        ("t * x + level", "new(y, x=[1, 2], level=[1, 2, 3])", "lengths differ"),
    ],
)
def test_refusals(formula, call, message):
    with pytest.raises(SpecError, match=message):
        lowered(with_mean(formula), call)


def test_a_new_group_is_drawn_at_its_own_predictors():
    assert mean_of(with_mean("t"), "new(a, g=unseen, level=4)", t=2) == 8


def test_the_same_call_is_the_same_draw():
    model = with_mean("t * x")
    assert len(lowered(model, "new(y, x=1) - new(y, x=1)").unknowns) == 1
    assert len(lowered(model, "new(y, x=1) - new(y, x=1, id=2) + new(y, x=2)").unknowns) == 3


def test_a_forecast_passes_through_the_steps_before_it():
    model = with_mean("t * lag(y) + lag(y, 2) + lag(x)")
    assert mean_of(model, "new(y, x=[30, 0], ahead=2)", t=2, **{"new(y)": 100}) == 234


@pytest.mark.parametrize(
    ("formula", "inputs", "expected"),
    [
        ("a[rat] + age - mean(age)", 'rat="B", age=20', 25),
        ("a[rat] + age", 'rat=["B", "A"], age=[1, 2]', [21, 12]),
        ("a[rat] + age", "rat=unseen, age=1", 101),
        ("a[rat] * transpose(lag(transpose(y)))", 'rat="B"', 180),
    ],
)
def test_a_wide_table(tmp_path, formula, inputs, expected):
    (tmp_path / "rats.csv").write_text("rat,8,15,22\nA,1,2,4\nB,3,4,9\n")
    text = f"""
        data: {{file: {{path: rats.csv, matrix: y, axes: [rat, age]}}}}
        priors:
          a[rat]: Normal(0, sd=1)
        likelihood:
          y: Normal({formula}, sd=1)
    """
    np.testing.assert_allclose(mean_of(model_of(text, tmp_path), f"new(y, {inputs})", **VALUES), expected)


def test_a_single_missing_response_is_imputed_from_the_prior_predictive():
    analysis = analysis_of("data: {y: NA}\npriors:\n  r: Gamma(2, rate=1)\nlikelihood:\n  y: Poisson(r)\n")
    assert_answers(analysis, {"E(r)": 2, "E(y)": 2, "P(y == 0)": 1 / 4})
