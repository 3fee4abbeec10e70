import random
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from support import analysis_of, node

from specrunner.backends.sympy.values import exact_text
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import dot, matrix_function, reduce_over, total
from specrunner.graph.axes import fresh_axis
from specrunner.graph.evaluation import constant_value
from specrunner.graph.formulas import formula
from specrunner.graph.nodes import array, number
from specrunner.numerics.quadrature.kernel_integral import KernelForm


def text_of(graph):
    return exact_text(graph, constant_value(graph))


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("0.1 + 0.2", "3/10"),
        ("exp(3 * log(0.5))", "1/8"),
        ("-expm1(-3)", "1 - exp(-3)"),
        ("sqrt(48)", "4*sqrt(3)"),
        ("sqrt(6) * sqrt(10) / sqrt(15)", "2"),
        ("exp(lbeta(8, 4) - lbeta(1, 1) + lchoose(10, 7))", "1/11"),
        ("lbeta(8, 4) + lchoose(10, 7)", "-log(11)"),
        ("exp(lbeta(1/2, 1/2))", "pi"),
        ("exp(lbeta(3.3, 2) - lbeta(2.3, 2))", "23/43"),
        ("betainc(2, 3, 0.5)", "11/16"),
        ("gammaincc(3, 2)", "5*exp(-2)"),
        ("(1 - exp(-3)) / (2 - 2 * exp(-3))", "1/2"),
        ("exp(-1) / (exp(-1) + 2 * exp(-3))", "1/(1 + 2*exp(-2))"),
        ("t_cdf(1, 1)", "3/4"),
        ("sin(pi / 3)", "sqrt(3)/2"),
        ("normal_cdf(-1.5)", "normal_cdf(-3/2)"),
        ("where(0.1 * 3 == exp(log(0.3)), 1, log(-1))", "1"),
        ("0.05^(1/101)", "2^(99/101)*5^(100/101)/10"),
        ("log(2) + log(1 + 5 * exp(-3)) - 3 * log(3)", "log((2 + 10*exp(-3))/27)"),
        ("t_cdf(4, 1.5)", "112/125"),
        ("1.0000001^1e9", None),
        ("12^0.7654321", None),
        ("sin(exp(1e5))", None),
        ("exp(pi * (1e9 * log(2) + log(3)))", None),
        ("exp(lgamma(1e7 + 1) - lgamma(1e7))", None),
        ("0.123456789^30", None),
        ("digamma(2)", None),
    ],
)
def test_closed_forms(written, expected):
    assert text_of(formula(written, {})) == expected


def test_a_form_that_disagrees_with_the_value_is_withheld():
    assert exact_text(number(0.5), np.array(0.5001)) is None


def test_a_finite_posterior_is_rational_despite_a_shift_in_the_exponent():
    states = fresh_axis(3)
    values = {"p": array([0.25, 0.5, 1], (states,)), "w": array([0.2, 0.3, 0.5], (states,))}
    weights = formula("exp(lchoose(3, 2) + xlogy(2, p) + xlog1py(1, -p) + log(w) + 2.1848020573376625)", values)
    assert text_of(op.div(weights, total(weights))) == ["1/5", "4/5", "0"]
    logs = op.log(values["w"])
    assert text_of(op.exp(op.sub(logs, reduce_over("logsumexp", logs, [states])))) == ["1/5", "3/10", "1/2"]
    assert text_of(reduce_over("max", values["w"], [states])) == "1/2"


def test_a_million_whole_numbers_are_summed_and_a_million_decimals_are_not():
    rows = fresh_axis(10**6)
    assert text_of(op.div(total(array(np.arange(10**6) % 2, (rows,), "y")), 3)) == "500000/3"
    assert text_of(total(array(np.arange(10**6) / 7, (rows,), "y"))) is None


def test_least_squares():
    rows, columns = fresh_axis(3), fresh_axis(2)
    r = matrix_function("triangular", array([[1, 0.5], [1, 1], [1, 3]], (rows, columns), "X"), rows, columns)
    inverse = matrix_function("inverse", r, columns.twin, columns)
    # X'X is [[3, 9/2], [9/2, 41/4]], with determinant 21/2.
    assert text_of(dot(inverse, inverse, columns)) == ["41/42", "2/7"]


def test_kernel_integrals():
    rate = op.apply("kernel", 1, 0, -3, 0, 0, 1, 1, 1, -1, attr=KernelForm("gamma", Fraction(1), (2,)))
    assert text_of(op.exp(rate)) == "(1 + 5*exp(-3))/27"
    truncated = op.apply("kernel", 1, 2, 0, 0, 0.5, 1, attr=KernelForm("beta", Fraction(1), ()))
    assert text_of(op.exp(truncated)) == "5/192"


def test_random_expressions_print_as_what_they_equal():
    rng = random.Random(1)

    def draw(depth):
        if depth == 0:
            return rng.choice(["2", "3", "0.5", "0.75", "6", "pi"])
        a, b = draw(depth - 1), draw(rng.randrange(depth))
        forms = ["({} + {})", "({} - {})", "({} * {})", "({} / {})", "exp(-{})", "log({})", "sqrt({})", "cos({})"]
        return rng.choice([*forms, "({})^2", "({})^(2/3)"]).format(a, b)

    shown = 0
    for _ in range(400):
        written = draw(3)
        graph = formula(written, {})
        if (text := text_of(graph)) is not None:
            shown += 1
            assert mpmath.almosteq(float(constant_value(formula(text, {}))), float(constant_value(graph)), 1e-8), (
                written
            )
    assert shown > 200


def test_a_grid_posterior_is_rational():
    analysis = analysis_of("data: {k: 2}\npriors:\n  p: Choice(range(0, 100) / 100)\nlikelihood:\n  k: Binomial(3, p)")
    found = analysis.posterior.mean(node(analysis, "p"))
    weights = [k**2 * (100 - k) for k in range(101)]
    expected = Fraction(sum(k * weight for k, weight in enumerate(weights)), 100 * sum(weights))
    assert exact_text(found.closed, found.value) == str(expected)
