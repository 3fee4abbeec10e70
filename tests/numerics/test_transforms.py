import numpy as np
import pytest

from specrunner.geometry.transforms import bijections
from specrunner.geometry.transforms.folds import fold, fold_slope, unfold
from specrunner.graph.evaluation import evaluate
from specrunner.graph.nodes import INFINITY, MINUS_INFINITY, Symbol, number, unknown
from specrunner.numerics.transforms import constrain, unconstrain

BOUNDS = [(-np.inf, np.inf), (2.0, np.inf), (-np.inf, -3.0), (-1.0, 4.0)]
Z = np.linspace(-8, 8, 17)


@pytest.mark.parametrize("bounds", BOUNDS)
def test_the_inverse_and_the_jacobian(bounds):
    def value(z):
        return constrain(z, *map(np.array, bounds))[0]

    assert unconstrain(value(Z), *bounds) == pytest.approx(Z, abs=1e-9)
    slopes = (value(Z + 1e-4) - value(Z - 1e-4)) / 2e-4
    assert constrain(Z, *map(np.array, bounds))[1] == pytest.approx(np.log(slopes), abs=1e-6)


@pytest.mark.parametrize("bounds", BOUNDS)
def test_the_map_on_the_graph_is_the_map_on_floats(bounds):
    free = unknown(Symbol("z"), ())
    ends = [{np.inf: INFINITY, -np.inf: MINUS_INFINITY}.get(end) or number(end) for end in bounds]
    for node, expected in zip(bijections.between(free, *ends), constrain(Z, *map(np.array, bounds)), strict=True):
        assert evaluate(node, {free: Z}, len(Z)) == pytest.approx(expected, abs=1e-10)


def test_a_point_that_floats_cannot_hold_and_an_empty_interval():
    assert np.isnan(constrain(np.array([40.0]), np.array(0.0), np.array(1.0))[1])
    assert constrain(np.array([0.0]), np.array(1.0), np.array(1.0))[1] == -np.inf


@pytest.mark.parametrize("count", [0, 1, 2])
def test_folds_have_their_inverse_and_slope(count):
    u, ends = np.linspace(0.1, 1.5, 8), np.full(8, count)
    assert unfold(fold(u, ends), ends) == pytest.approx(u)
    assert fold_slope(u, ends) == pytest.approx((fold(u + 1e-6, ends) - fold(u - 1e-6, ends)) / 2e-6)
