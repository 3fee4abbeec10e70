import numpy as np
import pytest
from scipy import signal, stats

from specrunner.elimination.conditionals import Conditionals
from specrunner.elimination.factors import Joint
from specrunner.errors import NoAnswer
from specrunner.geometry.tails.moments import MomentTest
from specrunner.graph import elementwise as op
from specrunner.graph.axes import fresh_axis
from specrunner.graph.evaluation import Evaluator
from specrunner.graph.nodes import Symbol, array, unknown
from specrunner.model.distributions import standard
from specrunner.model.distributions.variables import variable_of
from specrunner.posterior.from_draws.moments import convergence
from specrunner.posterior.from_draws.posterior import DrawnPosterior

N = 20_000


class Given(DrawnPosterior):
    """A posterior that is the draws it was handed."""

    def __init__(self, values, chains=None):
        self.values, self.chains, self.draw_count = values, chains, len(next(iter(values.values())))

    def stream(self, nodes, count=None):
        step = self.draw_count // (count or self.draw_count)
        values = {node: x[::step] for node, x in self.values.items()}
        for _, chunk in Evaluator(nodes).chunks(values, len(range(0, self.draw_count, step))):
            yield chunk

    def lacks_moment(self, f, given, order):
        return MomentTest(Joint(), Conditionals({}, {}), dict).lacks(f, given, order)

    def log_evidence(self):
        raise NoAnswer


def of(draws, chains=None, **support):
    x = unknown(Symbol("x", **support))
    return Given({x: np.asarray(draws, dtype=float)}, chains), x


def rng(seed=0):
    return np.random.default_rng(seed)


def autoregression(generator, shape, rho):
    return signal.lfilter([np.sqrt(1 - rho**2)], [1, -rho], generator.standard_normal(shape))


def agrees(found, truth, largest_error):
    assert np.all(np.abs(found.value - truth) <= 4 * found.error + 1e-12), found
    assert np.all(found.error < largest_error), found


@pytest.mark.parametrize("rho", [-0.3, 0, 0.9])
def test_convergence_is_arviz_s(rho):
    from arviz_stats.base import array_stats

    chains = np.round(np.exp(autoregression(rng(), (4, 1000), rho) + 0.2 * np.eye(4, 1)), 2)
    found = convergence(*of(chains.ravel(), 4))
    assert found.r_hat == pytest.approx(array_stats.rhat(chains), rel=1e-9)
    assert found.ess_bulk == pytest.approx(array_stats.ess(chains, method="bulk"), rel=1e-2)
    assert found.ess_tail == pytest.approx(array_stats.ess(chains, method="tail", prob=0.05), rel=1e-2)
    assert found.mcse_mean == pytest.approx(array_stats.mcse(chains, method="mean"), rel=1e-2)
    assert found.mcse_sd == pytest.approx(array_stats.mcse(chains, method="sd"), rel=1e-2)


def test_errors_match_the_spread_of_repeated_chains():
    z = []
    for seed in range(60):
        posterior, x = of(autoregression(rng(seed), (4, 1000), 0.7).ravel(), 4)
        margin, positive = posterior.marginal(x), op.compare(">", x, 0)
        found = [
            (posterior.mean(x), 0),
            (posterior.covariance(x, x), 1),
            (posterior.mean(x, positive), np.sqrt(2 / np.pi)),
            (margin.quantile(0.9), stats.norm.ppf(0.9)),
            (margin.hdi(0.9)[0], stats.norm.ppf([0.05, 0.95])),
            (margin.density(1), stats.norm.pdf(1)),
            (margin.mode(), 0),
        ]
        z.append([np.ravel((each.value - truth) / each.error)[0] for each, truth in found])
    spread = np.sqrt(np.mean(np.square(z), axis=0))
    assert ((spread > 0.55) & (spread < 1.35)).all(), spread


def test_an_event_never_seen_has_an_error_and_cannot_be_conditioned_on():
    posterior, x = of(rng().standard_normal(N))
    far = op.compare(">", x, 5)
    agrees(posterior.mean(far), stats.norm.sf(5), 1e-3)
    with pytest.raises(NoAnswer, match="too few"):
        posterior.mean(x, far)


def test_undefined_draws_are_not_dropped():
    posterior, x = of(rng().normal(3, 1, N))
    for found in (posterior.mean(op.log(x)), posterior.marginal(op.log(x)).quantile(0.5)):
        assert np.isnan(found.value) and "undefined" in found.reason
    assert np.isfinite(posterior.mean(op.log(x), op.compare(">", x, 0)).value)


@pytest.mark.parametrize("seed", range(5))
def test_moments_that_do_not_exist(seed):
    t = variable_of("t", standard("StudentT", df=30, location=0, scale=0.1), forward=True)
    x = variable_of("x", standard("Normal", mean=2.5, sd=1), forward=True)
    cauchy, normal = of(rng(seed).standard_cauchy(N)), Given({x: rng(seed).normal(2.5, 1, N)})
    student = Given({t: 0.1 * rng(seed).standard_t(30, N)})
    for posterior, f in (cauchy, (normal, op.div(1, x)), (student, op.exp(t))):
        found = posterior.mean(f)
        assert np.isnan(found.value) and "median" in found.reason
    agrees(student.covariance(t, t), 0.01 * 30 / 28, 1e-3)
    agrees(cauchy[0].mean(op.apply("invlogit", cauchy[1])), 0.5, 0.01)


@pytest.mark.parametrize("seed", range(5))
def test_ordinary_skew_and_a_small_far_mode_have_moments(seed):
    posterior, x = of(rng(seed).standard_normal(4000))
    agrees(posterior.mean(op.exp(x)), np.exp(0.5), 0.1)
    assert np.isfinite(posterior.covariance(op.exp(x), op.exp(x)).value)
    posterior, x = of(rng(seed).standard_normal(N) + 100 * (rng(seed + 9).random(N) < 0.01))
    agrees(posterior.mean(x), 1, 0.1)


def test_hdi_at_a_boundary_and_density_there():
    posterior, x = of(rng().exponential(size=N), low=0)
    margin = posterior.marginal(x)
    agrees(margin.hdi(0.95)[0], [[0, -np.log(0.05)]], 0.15)
    assert margin.hdi(0.95)[0].value[0, 0] == 0
    agrees(margin.mode(), 0, 0.05)
    shape = margin.shape()
    assert np.abs(shape.density - np.exp(-shape.x)).max() < 0.08


def test_hdi_in_pieces_covers_its_level():
    posterior, x = of(rng().standard_normal(N) + 10 * (rng(1).random(N) < 0.5))
    agrees(posterior.marginal(x).hdi(0.9)[0], np.array([[0], [10]]) + stats.norm.ppf([0.05, 0.95]), 0.3)
    posterior, x = of(rng().beta(0.5, 0.5, N), low=0, high=1)
    pieces = posterior.marginal(x).hdi(0.8)[0].value
    assert len(pieces) == 2 and np.diff(stats.beta.cdf(pieces, 0.5, 0.5)).sum() == pytest.approx(0.8, abs=0.015)


@pytest.mark.parametrize("law", [stats.uniform(), stats.cauchy(), stats.gamma(0.2), stats.norm()])
def test_one_mode_gives_one_piece(law):
    for seed in range(10):
        posterior, x = of(law.rvs(4000, random_state=seed))
        assert len(posterior.marginal(x).hdi(0.5)[0].value) == 1


@pytest.mark.parametrize("seed", range(3))
def test_a_light_tall_spike_is_not_smoothed_out_of_the_mode(seed):
    """It holds 0.4% of the mass, and is 40 times as high as the broad peak."""
    broad = rng(seed).standard_normal(N)
    posterior, x = of(np.where(rng(seed + 5).random(N) < 0.004, 1.5 + 1e-4 * broad, broad))
    mode = posterior.marginal(x).mode()
    assert np.isnan(mode.value) and "near 1.5" in mode.reason
    posterior, x = of(broad)
    agrees(posterior.marginal(x).mode(), 0, 0.2)


def test_point_masses():
    posterior, x = of(rng().normal(5, 1, N) * (rng(1).random(N) < 0.5), 4, atoms=True)
    margin = posterior.marginal(x)
    agrees(margin.hdi(0.95)[0], [[0, 0], 5 + stats.norm.ppf([0.05, 0.95])], 0.1)
    shape = margin.shape()
    assert shape.values.tolist() == [0] and shape.masses[0] == pytest.approx(0.5, abs=0.02)
    assert np.trapezoid(shape.density, shape.x) == pytest.approx(0.5, abs=0.02)


def test_discrete():
    posterior, k = of(rng().binomial(4, 0.3, N), discrete=True, low=0, high=4)
    margin = posterior.marginal(k)
    assert margin.hdi(0.9)[0].value.tolist() == [[0, 2]]
    assert (margin.mode().value, margin.quantile(0.5).value) == (1, 1)
    values, probabilities = posterior.table(k)
    agrees(probabilities, stats.binom.pmf(values, 4, 0.3), 0.01)
    agrees(margin.density(2), stats.binom.pmf(2, 4, 0.3), 0.01)


def test_a_large_expression_is_streamed():
    posterior, x = of(rng().standard_normal(4000), 4)
    offsets = 1e9 + np.arange(1500.0)
    f = op.add(x, array(offsets, (fresh_axis(1500),)))
    agrees(posterior.mean(f), offsets, 0.03)
    agrees(posterior.covariance(f, f), 1, 0.04)
    agrees(posterior.marginal(f).quantile(0.5), offsets, 0.04)


def test_the_ends_of_a_gap_in_a_shallow_valley_have_honest_errors():
    law = stats.beta(0.5, 0.5)
    for seed in range(8):
        posterior, x = of(law.rvs(10_000, random_state=seed), low=0, high=1)
        agrees(posterior.marginal(x).hdi(0.95)[0], law.ppf([[0, 0.475], [0.525, 1]]), 0.2)


def test_error_of_a_correlation():
    x, y, rho = unknown(Symbol("x")), unknown(Symbol("y")), 0.9
    first, second = rng().multivariate_normal([5, 0], [[1, 3 * rho], [3 * rho, 9]], N).T
    error = Given({x: first, y: second}).drawn_correlation(x, y).error
    assert error == pytest.approx((1 - rho**2) / np.sqrt(N), rel=0.05)
