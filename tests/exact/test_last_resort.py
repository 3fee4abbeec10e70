import math

import mpmath
import pytest

from specrunner.backends.sympy.integrals import closed_integral, has_integrable_form
from specrunner.elimination.factors import Joint
from specrunner.graph.evaluation import constant_value
from specrunner.graph.formulas import formula
from specrunner.graph.logarithms import log_of_product
from specrunner.graph.nodes import Symbol, unknown

UNIT = {"x": (0, 1)}
SQUARE = {"x": (0, 1), "y": (0, 1)}


def joint_of(density, ranges, *constraints):
    names = {name: unknown(Symbol(name, low=low, high=high)) for name, (low, high) in ranges.items()}
    bounds = [f"{low} <= {name} <= {high}".replace(repr(math.pi), "pi") for name, (low, high) in ranges.items()]
    tests = [formula(test, names) for test in (*bounds, *constraints)]
    return Joint().plus(names.values(), [log_of_product(formula(density, names))], tests), names


@pytest.mark.parametrize(
    ("density", "ranges", "constraints", "f", "expected"),
    [
        ("x + y", SQUARE, (), "x", 7 / 12),
        ("x * y", SQUARE, ("x + y < 1",), "1", 1 / 24),
        ("x + y", SQUARE, (), "x < 0.5", 3 / 8),
        ("x + y + z", SQUARE | {"z": (0, 1)}, (), "x - 1", -2 / 3),
        ("x^2 * sin(x)", {"x": (0, math.pi)}, (), "1", math.pi**2 - 4),
        ("x / (1 + x^2)", UNIT, (), "1", math.log(2) / 2),
        ("1 / (1 + x^2)", UNIT, (), "1", math.pi / 4),
        ("(1 - abs(2 * x - 1)) * x^3", UNIT, (), "1", 3 / 32),
        ("where(x < 0.5, 1, 3) * x", UNIT, (), "1", 5 / 4),
        ("2 - abs(x - 0.5)", UNIT, (), "log(x)", -15 / 8 + 0.25 * math.log(2)),
        ("x + y", SQUARE, (), "y < 2 * x", 19 / 24),
        ("x + y", SQUARE, (), "maximum(x, y)", 3 / 4),
        ("x + y", SQUARE, (), "abs(x - y)", 1 / 3),
        ("1 / (1 + x^2) / (1 + (x - 2)^2)", {"x": (-math.inf, math.inf)}, (), "1", math.pi / 4),
        ("1 / (1 + 2 * x) / (1 + 3 * x)", {"x": (0, math.inf)}, (), "1", math.log(1.5)),
        ("1 / (2 - x^2)", UNIT, (), "1", math.atanh(0.5**0.5) * 0.5**0.5),
        ("1 / (1 + x^2)^2", {"x": (0, math.inf)}, (), "x", 1 / 2),
        ("(1 + sin(x)) * exp(-x)", {"x": (0, math.inf)}, (), "1", 3 / 2),
    ],
)
def test_integrals(density, ranges, constraints, f, expected):
    joint, names = joint_of(density, ranges, *constraints)
    assert has_integrable_form(joint)
    found = closed_integral(joint, formula(f, names))
    assert mpmath.almosteq(float(constant_value(found)), expected, 1e-12)


@pytest.mark.parametrize(
    ("density", "ranges"),
    [
        ("invlogit(x) * exp(-x^2)", {"x": (-math.inf, math.inf)}),
        ("exp(-(x - 2)^2 / 2) / (1 + x^2)", {"x": (-math.inf, math.inf)}),
        ("exp(-x * y)", SQUARE),
        ("x^0.3 * (1 + x)", UNIT),
        ("(x + y)^500", SQUARE),
    ],
)
def test_what_sympy_would_labour_over_is_not_tried(density, ranges):
    assert not has_integrable_form(joint_of(density, ranges)[0])


@pytest.mark.parametrize("density", ["sin(x)^9 / (1 + x^7 + exp(x))", "1 / (1 + x + x^5)", "(1 + x + sin(x))^900"])
def test_what_might_not_finish_is_refused_even_when_asked_for(density):
    assert closed_integral(joint_of(density, UNIT)[0]) is None


def test_a_divergent_integral_has_no_closed_form():
    assert closed_integral(joint_of("1 / x", UNIT)[0]) is None
