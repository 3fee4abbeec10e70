import numpy as np
import pytest
from scipy import special, stats

from specrunner.numerics.peaks import Peak
from specrunner.numerics.quadrature.lattice import lattice_rule
from specrunner.numerics.quadrature.nested_panels import plane_rule
from specrunner.numerics.quadrature.panels import adaptive_panels
from specrunner.numerics.quadrature.rules import Effort, NotConverged, line_rule

NO_KINKS = np.empty(0)


def peak_at(f, point, root):
    point = np.array(point, dtype=float)
    return Peak(point, float(f(point[None])[0]), np.array(root, dtype=float))


def test_panels_integrate_many_lines_at_once():
    shapes = np.array([0.7, 3, 40, 900])
    panels = adaptive_panels(lambda line, z: shapes[line] * z - np.exp(z), np.tile([-60.0, 0, 5, 10], (4, 1)), 1e-11)
    assert panels.log_totals(4) == pytest.approx(special.gammaln(shapes), abs=1e-10)
    u = np.tile([0.01, 0.5, 0.9], (4, 1))
    assert special.gammainc(shapes[:, None], np.exp(panels.quantiles(u))) == pytest.approx(u, abs=1e-3)


def test_panels_close_in_on_a_jump():
    panels = adaptive_panels(lambda _, z: np.where(z < 1 / 3, 0.0, -np.inf), np.array([[0.0, 1]]), 1e-10)
    assert np.exp(panels.log_totals(1)) == pytest.approx(1 / 3, rel=1e-8)


@pytest.mark.parametrize("law", [stats.norm(1e6, 0.01), stats.cauchy(3, 2), stats.laplace(-1, 5), stats.t(1.5)])
def test_a_line_rule_has_the_mass_the_tails_and_the_density(law):
    def f(z):
        return law.logpdf(z[:, 0])

    rule = line_rule(f, [peak_at(f, [law.median()], [[law.ppf(0.8) - law.median()]])], True, NO_KINKS)
    assert special.logsumexp(rule.fine) == pytest.approx(0, abs=1e-8)
    q = np.array([1e-6, 0.2, 0.6, 0.999])
    assert rule.first(False).tail(law.ppf(q), above=False) == pytest.approx(q, rel=1e-5)
    assert rule.first(False).log_density(law.ppf(q)) == pytest.approx(law.logpdf(law.ppf(q)), abs=1e-5)


@pytest.mark.parametrize("size", [2, 3])
def test_a_lattice_on_a_slanted_student_t(size):
    shape = 0.9 + 0.1 * np.eye(size)
    law = stats.multivariate_t(np.arange(size), shape, df=9)

    def f(z):
        return np.atleast_1d(law.logpdf(z))

    rule = lattice_rule(f, peak_at(f, np.arange(size), np.linalg.cholesky(shape)), Effort())
    assert special.logsumexp(rule.fine) == pytest.approx(0, abs=1e-6)
    assert np.exp(rule.fine) @ rule.points[:, 0] ** 2 == pytest.approx(9 / 7, rel=1e-5)
    x = np.array([-2.0, 0.3, 1])
    assert rule.first(False).tail(x, above=True) == pytest.approx(stats.t(9).sf(x), abs=1e-5)
    assert stats.kstest(rule.sample(np.random.default_rng(1), 4000)[:, 0], stats.t(9).cdf).pvalue > 0.01


def test_a_kink_that_defeats_the_lattice_is_integrated_by_nested_panels():
    def f(z):
        return stats.norm.logpdf(z[:, 0]) + stats.laplace.logpdf(z[:, 1] - z[:, 0])

    peak = peak_at(f, [0, 0], [[1, 0], [1, 1]])
    with pytest.raises(NotConverged):
        lattice_rule(f, peak, Effort())
    rule = plane_rule(f, [peak], np.array([True, True]), [NO_KINKS, NO_KINKS], Effort())
    assert special.logsumexp(rule.fine) == pytest.approx(0, abs=1e-7)
    assert np.exp(rule.fine) @ rule.points[:, 1] ** 2 == pytest.approx(3, rel=1e-6)
    draws = rule.sample(np.random.default_rng(1), 4000)
    assert stats.kstest(draws[:, 1] - draws[:, 0], stats.laplace.cdf).pvalue > 0.01
