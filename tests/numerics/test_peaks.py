import numpy as np
import pytest
from scipy import optimize, stats

from specrunner.numerics.curvature import derivatives_from_values, laplace_root, stencil
from specrunner.numerics.peaks import bfgs_ascent, newton_ascent


def slanted_normal(seed, size):
    """A centre, a covariance with sds over six orders of magnitude, and the log density with its gradient."""
    rng = np.random.default_rng(seed)
    root = 10.0 ** rng.uniform(-3, 3, (size, 1)) * (np.eye(size) + np.tril(rng.normal(size=(size, size)), -1) / 2)
    centre, inverse = root @ rng.normal(0, 20, size), np.linalg.inv(root)

    def f(x):
        z = (x - centre) @ inverse.T
        return -np.square(z).sum(axis=1) / 2, -z @ inverse

    return centre, inverse, f


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("size", [1, 2, 3])
def test_newton_finds_a_normal_and_its_covariance(seed, size):
    centre, inverse, f = slanted_normal(seed, size)
    (peak,) = newton_ascent(lambda x: f(x)[0], np.zeros((1, size)))
    assert inverse @ (peak.point - centre) == pytest.approx(0, abs=1e-3)
    assert np.linalg.svd(inverse @ peak.root, compute_uv=False) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("size", [1, 3, 12])
def test_bfgs_and_the_curvature_find_a_normal_and_its_covariance(seed, size):
    centre, inverse, f = slanted_normal(seed, size)
    peak = bfgs_ascent(f, np.zeros(size), np.eye(size), 1e-20, 500)
    assert inverse @ (peak.point - centre) == pytest.approx(0, abs=1e-7)
    root = laplace_root(f, peak.point, peak.root, 0.01)
    assert np.linalg.svd(inverse @ root, compute_uv=False) == pytest.approx(1, abs=1e-6)


def test_both_follow_rosenbrocks_valley():
    def f(x):
        return -optimize.rosen(x.T), -optimize.rosen_der(x.T).T

    start = np.array([-1.2, 1])
    assert bfgs_ascent(f, start, np.eye(2), 1e-25, 500).point == pytest.approx(1, abs=1e-10)
    assert newton_ascent(lambda x: 1e4 * f(x)[0], start[None])[0].point == pytest.approx(1, abs=1e-2)


def test_bfgs_closes_in_on_a_kink_which_has_no_curvature():
    y = np.array([0.3, 1.7, 2.2, 9.0, 11.5])

    def f(x):
        return -np.abs(x - y).sum(axis=1), -np.sign(x - y).sum(axis=1, keepdims=True)

    assert bfgs_ascent(f, np.array([-40.0]), np.eye(1), 1e-25, 500).point == pytest.approx(np.median(y), abs=1e-10)


@np.errstate(all="ignore")
def test_bfgs_steps_back_from_outside_the_support():
    def f(x):
        return stats.gamma(3, scale=1e-3).logpdf(x[:, 0]), 2 / x - 1e3

    assert bfgs_ascent(f, np.array([1.0]), np.eye(1), 1e-25, 500).point == pytest.approx(2e-3, rel=1e-9)


def test_a_saddle_is_no_peak():
    def f(x):
        return x[:, 0] ** 2 - x[:, 1] ** 2, x * [2, -2]

    assert laplace_root(f, np.zeros(2), np.eye(2), 0.01) is None


def test_differences_are_exact_for_a_quadratic():
    slope, matrix = np.array([1.0, -2, 3]), np.array([[4.0, 1, -2], [1, 3, 0.5], [-2, 0.5, 6]])
    steps = 0.1 * stencil(3)
    changes = steps @ slope - np.sum(steps @ matrix * steps, axis=1) / 2
    (gradient,), (curvature,) = derivatives_from_values(changes[None], 3, 0.1)
    assert gradient == pytest.approx(slope)
    assert curvature == pytest.approx(matrix)
