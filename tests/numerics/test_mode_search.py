import numpy as np
import pytest
from scipy import special

from specrunner.geometry.modes.integrands import peaks_in_space, peaks_on_line
from specrunner.geometry.modes.multistart import Scan
from specrunner.geometry.modes.sampled import target_modes, unvisited


def normals(weights, centres, sds):
    """A mixture of round normals, with its gradient, scaled so that a component's log mass is its log weight."""
    centres, sds = np.array(centres, dtype=float), np.array(sds, dtype=float)

    def f(x):
        z = (x[:, None] - centres) / sds[:, None]
        logs = np.log(weights) - centres.shape[1] * np.log(sds) - np.square(z).sum(axis=2) / 2
        slopes = -np.einsum("nk,nkd->nd", special.softmax(logs, axis=1), z / sds[:, None])
        return special.logsumexp(logs, axis=1), slopes

    return f


def test_a_landmark_leads_to_an_isolated_peak_on_a_line():
    f = normals([0.7, 0.3], [[0], [12.345]], [1, 1e-5])
    peaks = peaks_on_line(lambda x: f(x)[0], True, np.array([-4, 12.345]))
    assert sorted(peak.point[0] for peak in peaks) == pytest.approx([0, 12.345], abs=0.3)


@pytest.mark.parametrize("other", [[-300, -500], [500, 300], [300, -500], [300, 540]])
def test_a_mirror_image_or_a_neighbour_is_found_in_a_plane(other):
    f = normals([0.6, 0.4], [[300, 500], other], [1, 2])
    peaks = peaks_in_space(lambda x: f(x)[0], np.array([True, True]), [np.empty(0)] * 2, 3)
    assert np.array([peak.point for peak in peaks]) == pytest.approx(np.array([[300, 500], other]), abs=1e-2)
    assert np.exp([peak.log_mass for peak in peaks]) == pytest.approx([0.6, 0.4], rel=1e-2)


def test_the_scan_finds_the_modes_that_one_start_misses_and_drops_the_slight():
    centres = np.array([[5.0] * 6, [-5] * 6, [40] + [5] * 5, [5] * 5 + [-3]])
    f = normals([0.5, 0.3, 0.1999, 0.0001], centres, [1, 0.5, 2, 1])
    assert len(target_modes(f, centres[:1] + 1)) == 1
    modes = target_modes(f, centres[:1] + 1, Scan(100, np.inf, 10))
    assert np.array([mode.point for mode in modes]) == pytest.approx(centres[:3], abs=1e-2)
    assert np.exp([mode.log_mass for mode in modes]) == pytest.approx([0.5, 0.3, 0.1999], rel=1e-3)
    assert unvisited(modes, centres[:2] + 0.1) == 1


def test_a_light_mode_counts_if_it_carries_variance():
    centres = np.array([[5.0, 5], [5, -30]])
    assert len(target_modes(normals([0.9999, 0.0001], centres, [1, 1]), centres + 1)) == 2
