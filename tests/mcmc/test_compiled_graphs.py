"""Compiled log densities of odd and of random graphs, against the interpreter and its differences."""

import random

import numpy as np
import pytest
from support import analysis_of

from specrunner.backends.mcmc.samplers.gradient import Gradient
from specrunner.backends.mcmc.target.density import Parameterisation, Target, target_of
from specrunner.backends.mcmc.target.latent import latent_vectors, standardised
from specrunner.elimination.factors import Joint
from specrunner.graph import arrays
from specrunner.graph import elementwise as op
from specrunner.graph.axes import fresh_axis
from specrunner.graph.evaluation import Evaluator
from specrunner.graph.loops.build import carried, loop
from specrunner.graph.nodes import Symbol, array, unknown


def target(term, variables):
    return Target(Joint(tuple(variables), (term,)), None, {}, {}, (), (), (), Parameterisation())


def assert_compiles_faithfully(term, variables):
    posed = target(term, variables)
    point, direction = np.random.default_rng(0).normal(size=(2, posed.size))
    points = point + np.outer([0, 1e-6, -1e-6], direction)
    here, ahead, behind = Evaluator([arrays.total(term)]).over(posed.bindings(points), 3)[0]
    height, slopes = Gradient(posed)(point)
    assert height == pytest.approx(here, rel=1e-9, abs=1e-9)
    assert slopes @ direction == pytest.approx((ahead - behind) / 2e-6, rel=1e-4, abs=1e-5 + 1e-8 * abs(here))


def definite(x, axis):
    x = op.apply("tanh", op.spread(x, [axis]))
    return op.add(op.mul(2, arrays.identity(axis, axis.twin)), op.mul(x, arrays.rename(x, {axis: axis.twin})))


@pytest.mark.parametrize("extreme", ["max", "min"])
def test_repeated_rows_share_the_slope_of_their_extreme(extreme):
    x, rows = unknown(Symbol("x"), (fresh_axis(2),)), (fresh_axis(5),)
    by_row = arrays.select(x, {x.axes[0]: array([0, 1, 1, 0, 1], rows)})
    assert_compiles_faithfully(arrays.reduce_over(extreme, by_row, rows), [x])


@pytest.mark.parametrize("order", [1, -1])
def test_the_inverse_of_a_factor_and_of_its_transpose(order):
    axis = fresh_axis(3)
    x = unknown(Symbol("x"), (axis,))
    root = arrays.matrix_function("cholesky", definite(x, axis), axis, axis.twin)
    assert_compiles_faithfully(arrays.matrix_function("inverse", root, *(axis, axis.twin)[::order]), [x])


def test_a_product_of_matrices_that_is_only_summed():
    rows, inner, columns = map(fresh_axis, (9, 10, 11))
    a, b = unknown(Symbol("a"), (rows, inner)), unknown(Symbol("b"), (inner, columns))
    assert_compiles_faithfully(arrays.dot(a, b, inner), [a, b])


def test_no_rows_have_no_densities():
    x = unknown(Symbol("x"), (fresh_axis(100_000),))
    heights, slopes = Gradient(target(op.square(x), [x])).at_rows(np.empty((0, x.size)))
    assert (heights.shape, slopes.shape) == ((0,), (0, x.size))


def test_digamma_in_a_recursion():
    x, before = unknown(Symbol("x"), (fresh_axis(4),)), carried()
    after = op.add(x, op.apply("digamma", op.add(0.3, op.square(before))))
    assert_compiles_faithfully(loop({before: after}, [after], x.axes[0])[0], [x])


def test_latent_vectors_that_scale_each_other_are_not_defined_in_a_circle():
    spec = """
    data: {k: [40, 55, 31, 72, 90, 64], x: [0, 1, 2, 3, 4, 5]}
    priors: {"u[X]": "Normal(0, sd=1)", "v[X]": "Normal(0, sd=1)"}
    derived: {X: "columns(1, x)"}
    likelihood: {k: "Poisson(exp(3 + X @ (u * v)))"}
    """
    analysis = analysis_of(spec, method="mcmc", draws=50, warmup=100, target_accept=0.8)
    model = analysis.model
    latent = latent_vectors(model, {prior.unknown for prior in model.priors})
    forms = {variable: standardised(model, variable, latent, analysis.posterior) for variable in latent}
    posed = target_of(model, Parameterisation(latent=forms))
    assert len(forms) == 2 and posed.density.unknowns == {*posed.free}


def random_operation(x, y, axis, other, pick, rng):
    """x and y combined or rearranged along `axis`, in one of many ways."""

    def recursion():
        before = carried()
        after = op.add(op.mul(0.8, op.apply("tanh", y), op.apply("sin", before)), x)
        return loop({before: after}, [after], axis, rng.permutation(len(axis)))[0]

    def solved():
        own = fresh_axis(pick([1, 3, 9]))
        column = arrays.select(op.spread(x, [axis]), {axis: array(rng.integers(len(axis), size=len(own)), (own,))})
        root = arrays.matrix_function("cholesky", definite(column, own), own, own.twin)
        return arrays.dot(arrays.matrix_function("inverse", root, own, own.twin), column, own)

    backwards, groups = np.arange(len(axis))[:: pick([-1, -3])], fresh_axis(3)
    ways = [
        lambda: op.apply(pick(["add", "mul", "logaddexp", "minimum", "scaled"]), x, y),
        lambda: op.apply(pick(["softplus", "invlogit", "log_normal_cdf"]), x),
        lambda: op.apply(pick(["lgamma", "log", "digamma", "log1p"]), op.add(0.5, op.square(x))),
        lambda: op.where(op.compare(">", x, 0.1), op.log(x), y),
        lambda: arrays.reduce_over(pick(["sum", "prod", "max", "logsumexp", "median"]), op.apply("sin", x), [axis]),
        lambda: arrays.select(x, {axis: array(rng.integers(len(axis), size=len(other)), (other,))}),
        lambda: arrays.select(x, {axis: array(backwards, (fresh_axis(len(backwards)),))}),
        lambda: arrays.scatter(x, array(rng.integers(3, size=len(axis)), (axis,)), (groups,)),
        lambda: arrays.concatenate([(x, axis), (y, axis)], fresh_axis(2 * len(axis))),
        lambda: arrays.cumulative_sum(x, axis),
        lambda: arrays.dot(x, y, axis),
        recursion,
        solved,
    ]
    return pick(ways)()


@pytest.mark.parametrize("seed", range(20))
def test_a_random_graph(seed):
    chooser, rng = random.Random(seed), np.random.default_rng(seed)
    pick = chooser.choice
    axes = [fresh_axis(pick(lengths)) for lengths in ([1, 2, 3], [1, 8, 9], [3, 26, 70])]
    variables = [unknown(Symbol(f"x{i}"), tuple(chooser.sample(axes, count))) for i, count in enumerate((0, 1, 2))]
    nodes = list(variables)
    for _ in range(4):
        x = nodes[-1]
        nodes.append(random_operation(x, pick(nodes), pick(x.axes or axes), pick(axes), pick, rng))
    weights = array(rng.normal(size=nodes[-1].shape), nodes[-1].axes) if nodes[-1].axes else 1
    assert_compiles_faithfully(op.mul(weights, nodes[-1]), variables)
