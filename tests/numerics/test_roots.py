import numpy as np
import pytest
from scipy import special

from specrunner.numerics.roots import find_root, local_maxima, zoom_to_maximum


def test_many_roots_at_once_match_lamberts_function():
    y = 10.0 ** np.linspace(-12, 12, 49)
    roots = find_root(lambda x: x * np.exp(x) - y, np.zeros(49), np.full(49, 50.0), 0.0)
    assert roots == pytest.approx(special.lambertw(y).real, rel=1e-14, abs=0)


def test_a_root_of_any_magnitude_in_the_widest_bracket():
    wanted = np.array([-1e200, -3.0, -1e-200, 1e-30, 7.0, 1e250])
    roots = find_root(lambda x: np.sign(x - wanted), np.full(6, -1e300), np.full(6, 1e300), 0.0)
    assert roots == pytest.approx(wanted, rel=1e-14, abs=0)


def test_no_change_of_sign_gives_the_nearer_end():
    assert find_root(np.exp, np.array([-1.0]), np.array([2.0]), 0.0) == [-1]


@pytest.mark.parametrize(
    ("f", "top"),
    [
        (lambda x: 3 * np.log(x) - x, 3),
        (lambda x: -np.abs(x - np.pi), np.pi),
        (lambda x: np.where(x <= np.e, x, np.nan), np.e),
        (lambda x: -x, 1),
    ],
)
def test_the_maximum_at_a_peak_a_kink_a_cliff_or_an_end(f, top):
    place, _, _ = zoom_to_maximum(f, np.array([1.0]), np.array([10.0]), 1e-13)
    assert place == pytest.approx(top, abs=1e-6)


def test_ends_count_as_maxima_and_a_plateau_counts_once():
    assert np.flatnonzero(local_maxima(np.array([3, 1, 2, 2, 0, np.nan, 1]))).tolist() == [0, 2, 6]
