import numpy as np
import pytest
from scipy import optimize, stats

from specrunner.backends.quadrature.marginals.series import as_series
from specrunner.geometry.modes.marginal import mode
from specrunner.numerics.quadrature.inverse_cdf import invert_density
from specrunner.numerics.univariate.highest_density import NotUnique, hdi
from specrunner.numerics.univariate.quantiles import ContinuousPart, Univariate, quantile_knots

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def mixed(*components):
    """One density from pairs of a weight and a SciPy distribution, which does not show its components."""

    def tail(x, above):
        return sum(weight * (law.sf(x) if above else law.cdf(x)) for weight, law in components)

    def density(x):
        return sum(weight * law.pdf(x) for weight, law in components)

    ends = np.array([law.support() for _, law in components])
    lower, upper = ends[:, :1].min(axis=0), ends[:, 1:].max(axis=0)
    return ContinuousPart(tail, density, lower, upper, quantile_knots(lambda x: tail(x, False), lower, upper))


def univariate(*components):
    return Univariate([(1.0, mixed(*components))])


@pytest.mark.parametrize("law", [stats.norm(1e5, 3), stats.gamma(0.2), stats.cauchy(), stats.beta(40, 2)])
def test_quantiles_keep_their_digits_in_both_tails(law):
    ours = univariate((1, law))
    for q in (1e-12, 0.025, 0.5, 0.9, 1 - 2**-30):
        assert ours.quantile(q) == pytest.approx(law.ppf(q), rel=1e-9, abs=1e-100)


def test_quantiles_beside_a_point_mass():
    law = Univariate([(0.6, mixed((1, stats.norm())))], np.array([1.0]), np.array([[0.4]]))
    expected = [stats.norm.ppf(0.2 / 0.6), 1, stats.norm.isf(0.03 / 0.6)]
    assert [law.quantile(q)[0] for q in (0.2, 0.7, 0.97)] == pytest.approx(expected)


@pytest.mark.parametrize("law", [stats.gamma(3), stats.beta(2, 9), stats.lognorm(1), stats.t(3, 5)])
@pytest.mark.parametrize("level", [0.3, 0.95])
def test_the_hdi_has_its_mass_and_equally_high_ends(law, level):
    def tilt(q):
        return law.logpdf(law.ppf(q)) - law.logpdf(law.ppf(q + level))

    start = optimize.brentq(tilt, 1e-14, 1 - level - 1e-14, xtol=1e-15)
    assert hdi(univariate((1, law)), level)[0] == pytest.approx(law.ppf([[start, start + level]]), rel=1e-7)


def test_an_hdi_at_a_bound_and_one_in_two_pieces():
    assert hdi(univariate((1, stats.expon())), 0.9)[0] == pytest.approx(np.array([[0, np.log(10)]]))
    (pieces,) = hdi(univariate((0.5, stats.norm(-20)), (0.5, stats.norm(20))), 0.9)
    assert pieces == pytest.approx(np.array([stats.norm(centre).interval(0.9) for centre in (-20, 20)]))


@pytest.mark.parametrize(
    ("law", "expected"),
    [
        (stats.norm(0, 7), 0),
        (stats.norm(1e8, 1), 1e8),
        (stats.gamma(3), 2),
        (stats.expon(4), 4),
        (stats.gamma(0.5), 0),
        (stats.beta(3, 1), 1),
        (stats.beta(2, 0.7), 1),
        (stats.cauchy(-2), -2),
        (stats.laplace(3), 3),
        (stats.lognorm(5), np.exp(-25)),
        (stats.invgamma(0.1), 1 / 1.1),
    ],
)
def test_known_modes(law, expected):
    assert mode(univariate((1, law)))[0] == pytest.approx(expected, rel=1e-6, abs=0)


def test_a_weak_pole_is_higher_than_any_peak():
    assert mode(univariate((0.5, stats.beta(1, 0.95)), (0.5, stats.beta(3e4, 3e4))))[0] == 1


@pytest.mark.parametrize("seed", range(20))
def test_a_narrow_peak_with_little_mass_is_the_mode(seed):
    rng = np.random.default_rng(seed)
    weight, centre = 10 ** rng.uniform(-7, -2), rng.normal() * 10 ** rng.uniform(0, 2)
    sd = weight / 10 ** rng.uniform(0.3, 2)
    law = univariate((1 - weight, stats.norm()), (weight, stats.norm(centre, sd)))
    assert mode(law)[0] == pytest.approx(centre, abs=sd / 100)


@pytest.mark.parametrize(
    "components",
    [
        [(1, stats.uniform())],
        [(1, stats.beta(0.5, 0.5))],
        [(1, stats.beta(0.3, 0.95))],
        [(0.5, stats.norm(-3)), (0.5, stats.norm(3))],
    ],
)
def test_ties_have_no_mode(components):
    with pytest.raises(NotUnique):
        mode(univariate(*components))


def test_a_series_stands_in_for_a_smooth_density_only():
    law, x = stats.gamma(4), np.array([[0.01], [1.0], [4.0], [9.0], [60.0]])
    series = as_series(mixed((1, law)), 2e-7)
    assert series.tail(x, True) == pytest.approx(law.sf(x), rel=1e-6)
    assert series.density(x) == pytest.approx(law.pdf(x), rel=1e-6)
    assert as_series(mixed((1, stats.laplace())), 2e-7) is None


@pytest.mark.parametrize("family", [stats.gamma, stats.poisson])
def test_inversion_of_unnormalised_densities(family):
    parameters, u, discrete = np.array([0.6, 5, 300]), np.tile([0.02, 0.4, 0.93], (3, 1)), family is stats.poisson

    def f(line, x):
        return (family.logpmf if discrete else family.logpdf)(x, parameters[line]) + 1000

    quantiles = invert_density(f, np.zeros(3), np.full(3, np.inf), u, discrete)
    assert quantiles == pytest.approx(family.ppf(u, parameters[:, None]), rel=5e-3)


def test_a_narrow_peak_is_a_piece_of_the_hdi():
    (pieces,) = hdi(univariate((0.999, stats.norm()), (0.001, stats.norm(3, 1e-4))), 0.95)
    assert pieces[0] == pytest.approx(stats.norm.interval(0.949 / 0.999), abs=1e-4)
    assert pieces[1] == pytest.approx([3, 3], abs=4e-4)


def test_a_narrow_peak_far_out_in_a_heavy_tail():
    assert mode(univariate((1 - 1e-8, stats.cauchy()), (1e-8, stats.norm(5000, 1e-8))))[0] == pytest.approx(5000)


def test_a_mode_thirty_five_decades_below_the_median():
    assert mode(univariate((1, stats.lognorm(9))))[0] == pytest.approx(np.exp(-81), rel=1e-5, abs=0)
