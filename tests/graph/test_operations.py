"""Every operation crossed with every evaluator. A new operation needs one row in `CASES`, and fails without it."""

import operator
import subprocess
import sys
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from typing import Any

import mpmath as mp
import numpy as np
import pytest
import sympy
from latex2mathml.converter import convert
from scipy import linalg, special, stats

from specrunner.backends.mcmc.samplers import gradient as compiler
from specrunner.backends.mcmc.target.density import Parameterisation, Target
from specrunner.backends.sympy.formulas import NoFormula, exact_numbers, formulas_of
from specrunner.elimination.factors import Joint
from specrunner.graph import arrays
from specrunner.graph import elementwise as op
from specrunner.graph.axes import fresh_axis
from specrunner.graph.bounds import interval_of, value_bounds
from specrunner.graph.derivatives import NoDerivative, tangent
from specrunner.graph.evaluation import evaluate
from specrunner.graph.formulas import branches_of, formula, inverse_at
from specrunner.graph.gradient import gradient
from specrunner.graph.interpreter import work_of
from specrunner.graph.nodes import Symbol, array, unknown, walk
from specrunner.graph.operations import OPERATIONS
from specrunner.graph.operations.log_tails import LOG_TAILS
from specrunner.numerics.quadrature.kernel_integral import KernelForm
from specrunner.numerics.weighted_rows import WeightedRows

ROWS, COLUMNS, THREE, OTHER = (fresh_axis(n) for n in (5, 8, 3, 3))
REAL, POSITIVE, UNIT = (-3, 3), (0.2, 4), (0.05, 0.95)
SMALL_WHOLE = (-1, 2, True)
GROUPS = np.array([2, 0, 2, 2, 0])
DRAWS = 3


@dataclass(frozen=True)
class Case:
    """`build` takes an unknown for each of `arguments`, as (axes, range), and `oracle` takes their values."""

    oracle: Any
    arguments: list
    build: Any = None


def elementwise(oracle, *ranges, build=None):
    """The arguments lie on different axes, and the result is long enough for the compiler's vectorised loops."""
    axes = [(ROWS, COLUMNS), (COLUMNS,), ()]
    each = np.vectorize(lambda *values: float(oracle(*map(float, values))))
    return Case(each, list(zip(axes, ranges, strict=False)), build)


def reduction(name, oracle):
    """Over 24 elements, and over 5."""

    def build(x, y):
        return op.add(arrays.reduce_over(name, x, [OTHER, COLUMNS]), arrays.reduce_over(name, y, [ROWS]))

    arguments = [((COLUMNS, THREE, OTHER), (-1.5, 1.5)), ((ROWS,), REAL)]
    return Case(lambda x, y: oracle(x, axis=(0, 2)) + oracle(y), arguments, build)


def covariance(x):
    """x x' + I."""
    return op.add(arrays.dot(x, arrays.rename(x, {THREE: THREE.twin}), ROWS), arrays.identity(THREE, THREE.twin))


def of_matrix(name, x):
    return arrays.matrix_function(name, x, THREE, THREE.twin)


def cholesky(x):
    return linalg.cholesky(x @ x.T + np.eye(3), lower=True)


def t_cdf(df, x):
    return 0.5 + x * mp.hyp2f1(0.5, (df + 1) / 2, 1.5, -x * x / df) / (mp.sqrt(df) * mp.beta(0.5, df / 2))


MATRIX = [((THREE, ROWS), REAL)]
CASES = {
    "add": elementwise(operator.add, REAL, REAL),
    "mul": elementwise(operator.mul, REAL, REAL),
    "scaled": elementwise(operator.mul, REAL, REAL),
    "pow": elementwise(mp.power, POSITIVE, REAL),
    "exp": elementwise(mp.exp, REAL),
    "expm1": elementwise(mp.expm1, REAL),
    "log": elementwise(mp.log, POSITIVE),
    "log1p": elementwise(mp.log1p, (-0.9, 3)),
    "logabs": elementwise(lambda x: mp.log(abs(x)), REAL),
    "logaddexp": elementwise(lambda a, b: mp.log(mp.exp(a) + mp.exp(b)), REAL, REAL),
    "logsubexp": elementwise(lambda a, b: mp.log(mp.exp(a) - mp.exp(b)), POSITIVE, (-3, -0.5)),
    "softplus": elementwise(lambda x: mp.log(1 + mp.exp(x)), REAL),
    "invlogit": elementwise(mp.sigmoid, REAL),
    "sin": elementwise(mp.sin, REAL),
    "cos": elementwise(mp.cos, REAL),
    "arctan": elementwise(mp.atan, REAL),
    "tanh": elementwise(mp.tanh, REAL),
    "log_i0e": elementwise(lambda x: mp.log(mp.besseli(0, x)) - x, (0.1, 40)),
    "gamma": elementwise(mp.gamma, POSITIVE),
    "lgamma": elementwise(mp.loggamma, POSITIVE),
    "lbeta": elementwise(lambda a, b: mp.log(mp.beta(a, b)), POSITIVE, POSITIVE),
    "digamma": elementwise(mp.digamma, POSITIVE),
    "trigamma": elementwise(lambda x: mp.psi(1, x), POSITIVE),
    "gammainc": elementwise(lambda a, x: mp.gammainc(a, 0, x, regularized=True), POSITIVE, POSITIVE),
    "gammaincc": elementwise(lambda a, x: mp.gammainc(a, x, regularized=True), POSITIVE, POSITIVE),
    "betainc": elementwise(lambda a, b, x: mp.betainc(a, b, 0, x, regularized=True), POSITIVE, POSITIVE, UNIT),
    "betaincc": elementwise(lambda a, b, x: mp.betainc(a, b, x, 1, regularized=True), POSITIVE, POSITIVE, UNIT),
    "log_gamma_below": elementwise(lambda a, z: mp.log(mp.gammainc(a, 0, mp.exp(z)) / mp.gamma(a)), POSITIVE, REAL),
    "log_gamma_above": elementwise(lambda a, z: mp.log(mp.gammainc(a, mp.exp(z)) / mp.gamma(a)), POSITIVE, REAL),
    "log_beta_below": elementwise(
        lambda a, b, z: mp.log(mp.betainc(a, b, 0, mp.sigmoid(z), regularized=True)), POSITIVE, POSITIVE, REAL
    ),
    "gamma_density": elementwise(lambda a, x: stats.gamma.pdf(x, a), POSITIVE, POSITIVE),
    "beta_density": elementwise(lambda a, b, x: stats.beta.pdf(x, a, b), POSITIVE, POSITIVE, UNIT),
    "normal_cdf": elementwise(mp.ncdf, REAL),
    "log_normal_cdf": elementwise(lambda x: mp.log(mp.ncdf(x)), (-45, 5)),
    "normal_quantile": elementwise(lambda p: mp.sqrt(2) * mp.erfinv(2 * p - 1), UNIT),
    "t_cdf": elementwise(t_cdf, POSITIVE, REAL),
    "kernel": Case(
        lambda a, upper: np.log(stats.beta.cdf(upper, a + 1, 3) * special.beta(a + 1, 3)),
        [((THREE,), POSITIVE), ((), UNIT)],
        lambda a, upper: op.apply("kernel", a, 2, 0, 0, 0, upper, attr=KernelForm("beta", Fraction(1), ())),
    ),
    "lt": elementwise(operator.lt, SMALL_WHOLE, SMALL_WHOLE),
    "le": elementwise(operator.le, SMALL_WHOLE, SMALL_WHOLE),
    "eq": elementwise(operator.eq, SMALL_WHOLE, SMALL_WHOLE),
    "ne": elementwise(operator.ne, SMALL_WHOLE, SMALL_WHOLE),
    "and": elementwise(lambda a, b: bool(a and b), SMALL_WHOLE, SMALL_WHOLE),
    "or": elementwise(lambda a, b: bool(a or b), SMALL_WHOLE, SMALL_WHOLE),
    "where": elementwise(lambda test, a, b: a if test else b, SMALL_WHOLE, REAL, REAL),
    "minimum": elementwise(min, REAL, REAL),
    "maximum": elementwise(max, REAL, REAL),
    "abs": elementwise(abs, REAL),
    "floor": elementwise(mp.floor, REAL),
    "position": elementwise(
        lambda x: {2: 0, -1: 1}.get(x, -1), SMALL_WHOLE, build=lambda x: op.apply("position", x, attr=(None, (2, -1)))
    ),
    "text": elementwise(float, REAL),
    "lag": elementwise(float, REAL),
    "recurring": elementwise(float, REAL),
    "named": elementwise(float, REAL),
    "sum": reduction("sum", np.sum),
    "prod": reduction("prod", np.prod),
    "max": reduction("max", np.max),
    "min": reduction("min", np.min),
    "median": reduction("median", lambda x, axis=None: np.quantile(x, 0.5, axis)),
    "logsumexp": reduction("logsumexp", special.logsumexp),
    "broadcast": Case(lambda x: np.outer(x, np.ones(3)), [((ROWS,), REAL)], lambda x: op.arranged(x, (ROWS, THREE))),
    "gather": Case(
        lambda x: x[GROUPS], [((THREE, OTHER), REAL)], lambda x: arrays.select(x, {THREE: array(GROUPS, (ROWS,))})
    ),
    "scatter": Case(
        lambda x: x.T @ np.eye(3)[GROUPS],
        [((ROWS, OTHER), POSITIVE)],
        lambda x: arrays.scatter(x, array(GROUPS, (ROWS,)), (THREE,)),
    ),
    "concat": Case(
        lambda a, b: np.column_stack([a.T, b]),
        [((ROWS, THREE), REAL), ((THREE,), POSITIVE)],
        lambda a, b: arrays.concatenate([(a, ROWS), (b, None)], fresh_axis(6)),
    ),
    "cumsum": Case(lambda x: x.T @ np.tri(5).T, [((ROWS, THREE), REAL)], lambda x: arrays.cumulative_sum(x, ROWS)),
    "dot": Case(np.matmul, [*MATRIX, ((ROWS, COLUMNS), REAL)], lambda a, b: arrays.dot(a, b, ROWS)),
    "cholesky": Case(cholesky, MATRIX, lambda x: of_matrix("cholesky", covariance(x))),
    "inverse": Case(
        lambda x: linalg.inv(cholesky(x)), MATRIX, lambda x: of_matrix("inverse", of_matrix("cholesky", covariance(x)))
    ),
    "triangular": Case(
        lambda x: np.abs(linalg.cholesky(x @ x.T)),
        MATRIX,
        lambda x: op.apply("abs", arrays.matrix_function("triangular", x, ROWS, THREE)),
    ),
}

# The gaps, stated so that no other can open unseen.
NEVER_SAMPLED = {"triangular"}  # only elimination makes it
NO_EXACT_NUMBER = {"digamma", "trigamma"}
NO_FORMULA = {"kernel", "median"}  # SymPy has these only at numbers
NOT_COMPILED = {"kernel"}  # the compiled code calls NumPy for these
NO_TANGENT = {"trigamma", "log_i0e", "kernel", "prod", "max", "min", "median", "cholesky", "inverse", "triangular"}
NO_GRADIENT = NO_TANGENT | {"scatter", "concat"}
NO_SLOPE_ALONG_SHAPES = {"gammainc", "gammaincc", "betainc", "betaincc", "t_cdf", *(entry.name for entry in LOG_TAILS)}

ONLY_IN_NUMPY = {"boxed_normal", "bspline", "eigen", "forward_substitution", "loop", "reweighted"}  # tested apart
ONLY_IN_NUMPY |= {"numerical_cdf", "numerical_quantile"}

every_operation = pytest.mark.parametrize("name", CASES)


def where_it_has(field):
    return pytest.mark.parametrize("name", [name for name, entry in OPERATIONS.items() if getattr(entry, field)])


def values_of(variable, rng, count=DRAWS):
    symbol, shape = variable.symbol, (count, *variable.shape)
    if symbol.discrete:
        return rng.integers(symbol.low, symbol.high + 1, shape).astype(float)
    return rng.uniform(symbol.low, symbol.high, shape)


@cache
def example(name):
    """The case's node, a few values of its unknowns, and the oracle's values there."""
    case, rng = CASES[name], np.random.default_rng(7)
    variables = [
        unknown(Symbol(f"x{i}", any(whole), low, high), axes)
        for i, (axes, (low, high, *whole)) in enumerate(case.arguments)
    ]
    node = case.build(*variables) if case.build else op.apply(name, *variables)
    point = {variable: values_of(variable, rng) for variable in variables}
    return node, point, np.array([case.oracle(*draw) for draw in zip(*point.values(), strict=True)])


def weighted_sum(node):
    """A scalar that depends on each element differently, and its weights."""
    weights = np.random.default_rng(3).normal(size=node.shape)
    return arrays.total(op.mul(node, array(weights, node.axes))), weights


def differences(node, point, direction, step=1e-6):
    ahead, behind = ({v: x + h * direction.get(v, 0) for v, x in point.items()} for h in (step, -step))
    return (evaluate(node, ahead, DRAWS) - evaluate(node, behind, DRAWS)) / (2 * step)


def directions(point, variables=None):
    rng = np.random.default_rng(5)
    return {v: rng.normal(size=v.shape) for v in variables or point if not v.symbol.discrete}


def compiled(density, variables):
    return compiler.Gradient(Target(Joint(tuple(variables), (density,)), None, {}, {}, (), (), (), Parameterisation()))


def test_every_operation_has_a_row_that_uses_it():
    assert set(CASES) == set(OPERATIONS) - ONLY_IN_NUMPY
    assert [name for name in CASES if name not in {node.op for node in walk([example(name)[0]])}] == []


@every_operation
def test_numpy(name):
    node, point, expected = example(name)
    assert evaluate(node, point, DRAWS) == pytest.approx(expected, rel=1e-11, abs=1e-13)
    assert all(work_of(step) > 0 for step in walk([node]) if step.args)


def at_simple_values(name):
    """The case's node, values of its unknowns in halves where their range allows, and the oracle's values there."""
    node, point, _ = example(name)
    simple = {}
    for variable, values in point.items():
        step = 0.125 if variable.symbol.high < 1 else 0.5
        rounded = np.clip(np.round(values[0] / step) * step, np.ceil(variable.symbol.low / step) * step, None)
        simple[variable] = np.minimum(np.where(rounded == 0, step, rounded), variable.symbol.high // step * step)
        if variable.symbol.discrete:
            simple[variable] = values[0]
    return node, simple, CASES[name].oracle(*simple.values())


@every_operation
def test_exact_numbers(name):
    node, point, expected = at_simple_values(name)
    constant = arrays.substitute(node, {v: array(values, v.axes, v.symbol.name) for v, values in point.items()})
    found = np.array([float(x) for x in exact_numbers(constant).flat])
    known = ~np.isnan(found)
    assert known.any() == (name not in NO_EXACT_NUMBER)
    assert found[known] == pytest.approx(np.ravel(expected)[known], rel=1e-10, abs=1e-13)


@pytest.mark.parametrize("name", sorted(set(CASES) - NO_FORMULA))
def test_sympy_formula(name):
    node, point, expected = at_simple_values(name)
    symbols = {v: sympy.symarray(v.symbol.name, v.shape or 1, real=True).reshape(v.shape) for v in point}
    (formulas,) = formulas_of([node], symbols)
    values = {s: sympy.Rational(x) for v in point for s, x in zip(symbols[v].flat, np.ravel(point[v]), strict=True)}
    found = [float(x.xreplace(values)) for x in formulas.flat[:8]]
    assert found == pytest.approx(np.ravel(expected)[:8], rel=1e-10, abs=1e-13)


@pytest.mark.parametrize("name", sorted(NO_FORMULA))
def test_a_missing_formula_is_reported(name):
    node, point, _ = example(name)
    with pytest.raises(NoFormula):
        formulas_of([node], {v: sympy.symarray(v.symbol.name, v.shape or 1, real=True).reshape(v.shape) for v in point})


@pytest.mark.parametrize("name", sorted(set(CASES) - NEVER_SAMPLED))
def test_compiled_value_and_gradient(name):
    node, point, expected = example(name)
    (density, weights), direction = weighted_sum(node), directions(point)
    # The sampler needs something smooth.
    extra = unknown(Symbol("extra"))
    function = compiled(op.add(density, extra), [*point, extra])
    positions = np.hstack([*(values.reshape(DRAWS, -1) for values in point.values()), np.zeros((DRAWS, 1))])
    values, slopes = function.at_rows(positions)
    along = np.hstack([*(np.ravel(direction.get(v, np.zeros(v.shape))) for v in point), 0])
    assert function.density.native == (name not in NOT_COMPILED)
    assert values == pytest.approx((expected * weights).reshape(DRAWS, -1).sum(axis=1), rel=1e-10)
    assert slopes @ along == pytest.approx(differences(density, point, direction), rel=1e-5, abs=1e-7)


@every_operation
def test_tangent(name):
    node, point, _ = example(name)
    direction = directions(point, list(point)[-1:] if name in NO_SLOPE_ALONG_SHAPES else None)
    seeds = {variable: array(values, variable.axes) for variable, values in direction.items()}
    if name in NO_TANGENT:
        with pytest.raises(NoDerivative):
            tangent(node, seeds)
    else:
        found = evaluate(op.arranged(op.spread(tangent(node, seeds), node.axes), node.axes), point, DRAWS)
        assert found == pytest.approx(differences(node, point, direction), rel=1e-6, abs=1e-8)


@every_operation
def test_gradient(name):
    node, point, _ = example(name)
    density, direction = weighted_sum(node)[0], directions(point)
    slopes = gradient(density, direction)
    known = [] if name in NO_GRADIENT else list(direction)[-1:] if name in NO_SLOPE_ALONG_SHAPES else list(direction)
    assert list(slopes) == known
    for variable, slope in slopes.items():
        found = (evaluate(slope, point, DRAWS) * direction[variable]).reshape(DRAWS, -1).sum(axis=1)
        assert found == pytest.approx(differences(density, point, {variable: direction[variable]}), rel=1e-6, abs=1e-7)


@every_operation
def test_bounds_hold_the_values(name):
    node, point, _ = example(name)
    rng, (low, high) = np.random.default_rng(11), value_bounds(node)
    inside = {variable: values_of(variable, rng, 20) for variable in point}
    ends = {v: np.array([np.full(v.shape, end, float) for end in (v.symbol.low, v.symbol.high)]) for v in point}
    values = np.concatenate([evaluate(node, inside, 20), evaluate(node, ends, 2)])
    assert np.nanmin(values) >= low - 1e-12
    assert np.nanmax(values) <= high + 1e-12


@pytest.mark.parametrize("name", sorted(op.ELEMENTWISE - {"kernel"} - ONLY_IN_NUMPY))
def test_bounds_of_many_boxes_at_once(name):
    node, point, _ = example(name)
    rng = np.random.default_rng(13)
    triples = [np.sort(values_of(v, rng, 600).ravel()[:600].reshape(3, -1), axis=0) for v in point]
    lows, middles, highs = zip(*triples, strict=True)
    with np.errstate(all="ignore"):
        low, high = interval_of(node, list(zip(lows, highs, strict=True)))
    expected = CASES[name].oracle(*(middle[:25] for middle in middles))
    assert (np.broadcast_to(low, 200)[:25] <= expected + 1e-12).all()
    assert (np.broadcast_to(high, 200)[:25] >= expected - 1e-12).all()


@pytest.mark.parametrize("base", [(-2, 3), (-3, -1), (0, 2), (0.5, 2), (-2, 0)])
@pytest.mark.parametrize("exponent", [-2, -1, -0.5, 0.5, 2, 3])
def test_bounds_of_powers(base, exponent):
    low, high = value_bounds(op.power(unknown(Symbol("x", False, *base)), exponent))
    values = [float(x) ** exponent for x in np.linspace(*base, 42)[1:-1] if x > 0 or (x and exponent % 1 == 0)]
    assert all(low <= value <= high for value in values)


@where_it_has("increasing")
def test_increasing(name):
    node, point, expected = example(name)
    assert (evaluate(node, {v: x + 0.04 for v, x in point.items()}, DRAWS) >= expected - 1e-12).all()


@where_it_has("inverse")
def test_inverse(name):
    node, point, expected = example(name)
    level = unknown(Symbol("level"), node.axes)
    assert evaluate(inverse_at(node, level), {level: expected}, DRAWS) == pytest.approx(*point.values())
    beyond = evaluate(inverse_at(node, level), {level: np.multiply.outer([-np.inf, np.inf], np.ones(node.shape))}, 2)
    assert (beyond[0].max(), beyond[1].min()) == OPERATIONS[name].domain


@where_it_has("branches")
def test_branches(name):
    node, point, expected = example(name)
    assert evaluate(op.where(*branches_of(node)), point, DRAWS) == pytest.approx(expected)


@where_it_has("degree")
def test_degree(name):
    matrix, entry = np.array([[2.0, 0.5], [0.5, 1.0]]), OPERATIONS[name]
    rule = WeightedRows(matrix, np.arange(2)).factors if name == "reweighted" else entry.numpy
    assert rule(4 * matrix) == pytest.approx(4**entry.degree * rule(matrix))


@every_operation
def test_latex_renders_with_every_argument(name):
    letters = "uvw"[: len(OPERATIONS[name].arguments)]
    rendered = convert(OPERATIONS[name].typeset(letters))
    assert "\\" not in rendered
    assert all(f"<mi>{letter}</mi>" in rendered for letter in letters)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("k / 10 <= 0.3", 1),
        ("0.3 < k / 10", 0),
        ("k / 10 == 0.3", 1),
        ("k / 10 != 0.3", 0),
        ("floor(k * 0.7 / 2.1)", 1),
    ],
)
def test_decimals_tie_in_compiled_code_as_they_do_on_paper(text, expected):
    k, x = unknown(Symbol("k", True, 0, 9)), unknown(Symbol("x"))
    node = op.add(formula(text, {"k": k}), x)
    assert evaluate(node, {k: np.array([3.0]), x: np.zeros(1)}, 1) == expected
    assert compiled(node, [k, x])(np.array([3.0, 0]))[0] == expected


@pytest.mark.parametrize(
    "text", ["maximum(1, sqrt(x))", "minimum(1, sqrt(x))", "where(log(x) > 0, 1, 2) + x", "(sqrt(x) < 1 or x > 0) + x"]
)
def test_compiled_code_does_not_hide_an_undefined_value(text):
    x = unknown(Symbol("x"))
    assert compiled(formula(text, {"x": x}), [x])(np.array([-1.0]))[0] == -np.inf


def test_median_of_tied_values():
    x = unknown(Symbol("x"), (COLUMNS,))
    value, slopes = compiled(arrays.reduce_over("median", x, [COLUMNS]), [x])(np.array([1.0, 2, 2, 2, 5, 5, 9, 7]))
    assert (value, slopes.sum()) == pytest.approx((3.5, 1))


def test_importing_the_graph_loads_no_backend():
    code = "import sys, specrunner.graph.gradient; print({'sympy', 'pytensor', 'scipy', 'mpmath'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
