"""Many questions from one grid, and long mixtures from a few of its nodes, against brute force."""

from itertools import product

import numpy as np
import pytest
from oracle import Box
from scipy import optimize, special, stats
from support import analysis_of, ask, assert_answers, node

from specrunner import budgets
from specrunner.backends.quadrature import branch
from specrunner.numerics.quadrature.thinning import gauss_product

RNG = np.random.default_rng(5)
X, Z = RNG.normal(size=(2, 60)).round(1)
Y = RNG.poisson(np.exp(0.4 + 0.5 * X - 0.2 * Z))
POISSON = f"""
data: {{x: {X.tolist()}, z: {Z.tolist()}, y: {Y.tolist()}}}
priors: {{"a, b, c": "Normal(0, sd=3)"}}
likelihood: {{y: Poisson(exp(a + b * x + c * z))}}"""


@pytest.fixture
def built(monkeypatch):
    """The grids that have been built."""
    grids, build = [], branch.build_grid
    monkeypatch.setattr(branch, "build_grid", lambda *given: grids.append(build(*given)) or grids[-1])
    return grids


def poisson_box(*cuts, b_of=lambda u, c: u):
    """The posterior in a, u and c, where the panels of u end at the cuts."""

    def log_density(a, u, c):
        b = b_of(u, c)
        rates = np.exp(a) * sum(np.exp(b * x + c * z) for x, z in zip(X, Z, strict=True))
        return a * Y.sum() + b * (X @ Y) + c * (Z @ Y) - rates - (a**2 + b**2 + c**2) / 18

    return Box(
        log_density, np.linspace(-1.6, 1.4, 5), np.union1d(np.linspace(-0.9, 2, 5), cuts), np.linspace(-1.2, 0.8, 4)
    )


def test_thresholds_and_quantiles_of_every_unknown_come_from_one_lattice(built):
    analysis, box = analysis_of(POISSON), poisson_box(0.4, 0.6)
    above = box.mean(lambda a, b, c: b > 0.6)
    expected = {
        "P(b > 0.6)": above,
        "P(abs(b - 0.5) > 0.1)": box.mean(lambda a, b, c: np.abs(b - 0.5) > 0.1),
        "E(exp(a) | b > 0.6)": box.mean(lambda a, b, c: np.exp(a) * (b > 0.6)) / above,
        "E(max(b, 0.4))": box.mean(lambda a, b, c: np.maximum(b, 0.4)),
        "P(b > c + 0.6)": poisson_box(0.6, b_of=lambda u, c: u + c).mean(lambda a, u, c: u > 0.6),
    }
    assert_answers(analysis, expected)
    for query, b_of in {"b": lambda u, c: u, "b - c": lambda u, c: u + c}.items():
        found = ask(analysis, f"Quantile({query}, 0.9)")
        below = poisson_box(found.value, b_of=b_of).mean(lambda a, u, c, found=found: u < found.value)
        assert below == pytest.approx(0.9, abs=min(1e-7, 1e-9 + 10 * found.error))
    assert len(built) == 1


def test_a_tail_beyond_the_lattice_keeps_its_digits():
    assert_answers(analysis_of(POISSON), {"P(b > 1.275)": poisson_box(1.275, 1.35).mean(lambda a, b, c: b > 1.275)})


def test_draws_between_the_nodes_follow_the_density():
    analysis = analysis_of(POISSON)
    (draws,) = analysis.posterior.draws([node(analysis, "b")], 50_000)
    cuts = [0.3, 0.41, 0.47, 0.52, 0.6, 0.7]
    box = poisson_box(*cuts)
    chances = np.diff([0, *(box.mean(lambda a, b, c, cut=cut: b < cut) for cut in cuts), 1])
    assert stats.chisquare(np.bincount(np.searchsorted(cuts, draws)), chances * len(draws)).pvalue > 1e-3


def test_the_median_of_a_ratio_whose_denominator_may_change_sign():
    x, k = np.array([-1, 0, 1]), np.array([1, 2, 4])
    analysis = analysis_of(f"""
data: {{x: {x.tolist()}, k: {k.tolist()}}}
priors: {{"a, b": "Normal(0, sd=3)"}}
likelihood: {{k: "Binomial(5, logit=a + b * x)"}}""")
    found = ask(analysis, "Median(-a / b)")

    def log_density(u, b):
        eta = (u - found.value * b)[..., None] + b[..., None] * x
        return (k * eta - 5 * np.logaddexp(0, eta)).sum(axis=-1) - ((u - found.value * b) ** 2 + b**2) / 18

    box = Box(log_density, np.linspace(-12, 12, 13), np.linspace(-16, 16, 17))
    assert not found.drawn and box.mean(lambda u, b: u * b > 0) == pytest.approx(0.5, abs=1e-6)


def test_a_share_of_two_variances():
    rng = np.random.default_rng(1)
    y = (np.repeat(rng.normal(size=30), 4) + rng.normal(size=120)).round(1).reshape(30, 4)
    analysis = analysis_of(f"""
data: {{g: {np.repeat(np.arange(30), 4).tolist()}, y: {y.ravel().tolist()}}}
priors: {{"s, t": HalfNormal(scale=3), "u[g]": "Normal(0, sd=t)"}}
likelihood: {{y: "Normal(u[g], sd=s)"}}""")
    found = ask(analysis, "Median(t^2 / (t^2 + s^2))")

    def log_density(s, ratio):
        between = s**2 * (1 + 4 * ratio**2)
        squares = y.var(axis=1).sum() * 4 / s**2 + 4 * (y.mean(axis=1) ** 2).sum() / between
        return -89 * np.log(s) - 15 * np.log(between) - squares / 2 - s**2 * (1 + ratio**2) / 18

    cut = np.sqrt(found.value / (1 - found.value))
    box = Box(log_density, np.linspace(0.4, 2.4, 6), [0, cut / 2, cut, 1.5 * cut, 2.5 * cut, 6 * cut])
    assert box.mean(lambda s, ratio: ratio < cut) == pytest.approx(0.5, abs=1e-6)


def test_the_summary_of_hundreds_of_rates():
    rng = np.random.default_rng(2)
    exposure = rng.uniform(1, 9, 300).round(1)
    k = rng.poisson(exposure * rng.gamma(3, 0.3, 300))
    analysis = analysis_of(f"""
data: {{g: {list(range(300))}, e: {exposure.tolist()}, k: {k.tolist()}}}
priors: {{"a, b": Exponential(rate=0.1), "r[g]": "Gamma(a, rate=b)"}}
likelihood: {{k: "Poisson(r[g] * e)"}}""")

    def log_density(a, mean):
        b = a / mean
        each = (stats.nbinom.logpmf(count, a, b / (b + e)) for count, e in zip(k, exposure, strict=True))
        return sum(each) - 0.1 * (a + b) + np.log(a / mean**2)

    box, marginal = (
        Box(log_density, [1, 2.5, 4, 7, 16], [0.6, 0.9, 1.3]),
        analysis.posterior.marginal(node(analysis, "r"), rough=True),
    )
    upper, intervals = marginal.quantile(0.975), marginal.hdi(0.9)
    for i in (0, k.argmin(), k.argmax()):

        def mixed(of, x, i=i):
            return box.mean(lambda a, mean: of(x, a + k[i], scale=1 / (a / mean + exposure[i])))

        ((low, high),) = intervals[i].value
        assert not upper.drawn and mixed(stats.gamma.cdf, upper.value[i]) == pytest.approx(0.975, abs=2e-6)
        assert mixed(stats.gamma.cdf, high) - mixed(stats.gamma.cdf, low) == pytest.approx(0.9, abs=2e-6)
        assert mixed(stats.gamma.pdf, high) == pytest.approx(mixed(stats.gamma.pdf, low), rel=1e-4)
    # Two of the rates are drawn without the others, and one that is read twice is the same both times.
    first, again, other = analysis.posterior.draws([node(analysis, text) for text in ("r[0]", "2 * r[0]", "r[1]")])
    assert again == pytest.approx(2 * first) and abs(np.corrcoef(first, other)[0, 1]) < 0.05
    mean = box.mean(lambda a, mean: (a + k[1]) / (a / mean + exposure[1]))
    assert abs(other.mean() - mean) < 4 * stats.sem(other)


def test_gauss_points_keep_the_means_of_smooth_functions():
    points = np.stack(np.meshgrid(*[np.linspace(-9, 9, 61)] * 2), axis=-1).reshape(-1, 2)
    weights = stats.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]]).pdf(points) * 0.3**2
    few, (shares,) = gauss_product(points, weights[None], 11)
    assert shares @ np.exp(few @ [0.2, -0.3]) == pytest.approx(np.exp((0.04 + 0.09 - 0.072) / 2), rel=1e-7)


def test_selection_among_eight_predictors():
    rng = np.random.default_rng(3)
    design = rng.normal(size=(30, 8)).round(1)
    y = (2 * design[:, 0] + 0.4 * design[:, 1] + rng.normal(size=30)).round(1)
    columns = ", ".join(f"x{j}: {design[:, j].tolist()}" for j in range(8))
    analysis = analysis_of(f"""
data: {{{columns}, y: {y.tolist()}}}
derived: {{X: "columns({", ".join(f"x{j}" for j in range(8))})"}}
priors: {{"keep[X]": Bernoulli(0.5), "size[X]": "Normal(0, sd=2)", s: HalfNormal(scale=3)}}
likelihood: {{y: "Normal(X @ (keep * size), sd=s)"}}""")
    states, s = np.array(list(product([0, 1], repeat=8))), np.linspace(0.3, 6, 300)
    spectra, axes = np.linalg.eigh(4 * (design * states[:, None]) @ design.T)
    variances = spectra[..., None] + s**2
    weights = special.softmax(-((y @ axes)[..., None] ** 2 / variances + np.log(variances)).sum(axis=1) / 2 - s**2 / 18)
    assert analysis.posterior.branches[0].grids[0].parts[0].domain.crowded
    assert_answers(analysis, {"E(keep)": weights.sum(axis=1) @ states, "E(s)": weights.sum(axis=0) @ s})
    median = analysis.posterior.marginal(node(analysis, "keep * size"), rough=True).quantile(0.5)
    loadings = design[:, 0] @ axes * states[:, :1]
    means = 4 * ((loadings * (y @ axes))[..., None] / variances).sum(axis=1)
    sds = np.sqrt(4 - 16 * (loadings[..., None] ** 2 / variances).sum(axis=1))
    below = np.where(states[:, :1], stats.norm.cdf(median.value[0], means, sds), 1)
    assert not median.drawn and (weights * below).sum() == pytest.approx(0.5, abs=2e-6)
    (draws,) = analysis.posterior.draws([node(analysis, "s * keep")])
    assert (np.abs(draws.mean(axis=0) - weights @ s @ states) < 4 * stats.sem(draws)).all()


def test_a_threshold_on_a_coefficient_whose_bounds_are_idle():
    t = np.linspace(0.5, 8, 40)
    y = (5 * np.exp(-0.4 * t) + 0.2 * np.random.default_rng(4).normal(size=40)).round(2)
    analysis = analysis_of(f"""
data: {{t: {t.tolist()}, y: {y.tolist()}}}
priors: {{a: "Uniform(0, 100)", k: "Uniform(0, 2)", s: "Uniform(0, 10)"}}
likelihood: {{y: "Normal(a * exp(-k * t), sd=s)"}}""")

    def below(cut):
        def log_density(a, k, s):
            return (
                -40 * np.log(s)
                - sum((value - a * np.exp(-k * at)) ** 2 for at, value in zip(t, y, strict=True)) / s**2 / 2
            )

        box = Box(log_density, [3, 4.4, cut, 5.7, 7.5], [0.2, 0.36, 0.45, 0.7], [0.08, 0.2, 0.3, 0.7])
        return box.mean(lambda a, k, s: a < cut)

    median = optimize.brentq(lambda cut: below(cut) - 0.5, 4.5, 5.6, xtol=1e-9)
    assert_answers(analysis, {"P(a < 5.1)": below(5.1), "Median(a)": median})


def test_a_new_category_is_mixed_over_the_grid():
    analysis = analysis_of("""
data: {x: [-1, 0, 1, 2, 1], y: [0, 1, 1, 2, 0]}
priors: {b: "Normal(0, sd=2)"}
likelihood: {y: "OrderedLogistic(location=b * x, cutpoints=[0, 1])"}""")

    def chance(y, eta):
        edges = [-np.inf, 0, 1, np.inf]
        return special.expit(edges[y + 1] - eta) - special.expit(edges[y] - eta)

    rows = list(zip([-1, 0, 1, 2, 1], [0, 1, 1, 2, 0], strict=True))
    box = Box(lambda b: sum(np.log(chance(y, b * x)) for x, y in rows) - b**2 / 8, np.linspace(-9, 12, 8))
    found = ask(analysis, "Table(new(y, x=1))")
    assert not found.drawn
    assert list(found.value.values()) == pytest.approx([box.mean(lambda b, y=y: chance(y, b)) for y in range(3)])


def test_a_costly_grid_is_taken_only_if_sampling_fails(monkeypatch):
    monkeypatch.setattr(budgets, "SAMPLER_START_WORK", 0)
    monkeypatch.setattr(budgets, "SAMPLER_EVALUATIONS", 1)
    sampled = analysis_of(POISSON).posterior
    assert sampled.method == "mcmc" and "much longer than sampling" in sampled.why[0]
    assert analysis_of(POISSON, method="quadrature").posterior.method == "quadrature"
    sampled.trusted = False
    monkeypatch.setattr("specrunner.backends.mcmc.through_pymc.sample_by_any_engine", lambda *given: sampled)
    assert analysis_of(POISSON).posterior.method == "quadrature"


def test_both_marginals_of_a_plane_with_kinks_come_from_its_panels(built):
    y = [-1.2, -0.3, 0.1, 0.4, 0.9, 2.5]
    analysis = analysis_of(f"""
data: {{y: {y}}}
priors: {{m: "Normal(0, sd=2)", s: "LogNormal(meanlog=0, sdlog=0.5)"}}
likelihood: {{y: "Laplace(location=m, scale=s)"}}""")
    m, s = (ask(analysis, f"Quantile({name}, 0.8)").value for name in "ms")

    def log_density(m, s):
        return -sum(np.abs(value - m) for value in y) / s - 7 * np.log(s) - 2 * np.log(s) ** 2 - m**2 / 8

    box = Box(log_density, np.union1d([-14, -5, m, 6, 14], y), np.union1d([0.05, 0.4, 0.8, 2.5, 6, 20], s))
    assert [box.mean(lambda x, _: x < m), box.mean(lambda _, x: x < s)] == pytest.approx([0.8, 0.8], abs=1e-7)
    assert len(built) == 1
