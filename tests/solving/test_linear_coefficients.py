"""Bounded and ill-conditioned linear coefficients, rare regions, and families that are named from their quantiles."""

import mpmath
import numpy as np
import pytest
from scipy import integrate, special, stats

import specrunner
from specrunner.numerics import boxed_normal


@pytest.fixture
def solved(tmp_path):
    def run(text):
        (tmp_path / "spec.yaml").write_text(text + "\noutputs: [data]\n")
        return specrunner.run(tmp_path / "spec.yaml")

    return run


def agrees(answer, expected, digits):
    gap = abs(answer.value - float(expected))
    return (
        not answer.drawn and gap <= 3 * answer.error + 1e-13 * abs(answer.value) and gap < 10**-digits * abs(expected)
    )


@pytest.mark.parametrize(
    "root",
    [
        [[2, 1, -1], [0, 3, 0.5]],
        [[9, -9, 1], [0, 0.01, 0]],
        [[1e-6, 1, 0], [0, 0, 0]],
        [[3, 1, 25], [0, 2, -9]],
        [[13, 4, -13], [0, 11, 1]],
    ],
)
def test_a_normal_kernel_within_a_box(root):
    problem = np.array([*root, [0, -1, 0], [2, 1, 0]], dtype=float)
    nodes, weights = np.polynomial.legendre.leggauss(120)
    points = np.stack(np.meshgrid(nodes + 1, nodes), axis=-1).reshape(-1, 2)
    mass = np.outer(weights, weights).ravel() * np.exp(-((points @ problem[:2, :2].T + problem[:2, 2]) ** 2).sum(1) / 2)
    mean, covariance = mass @ points / mass.sum(), np.cov(points.T, aweights=mass, bias=True)
    found = boxed_normal.moments(problem)
    assert found[3, 0] == pytest.approx(np.log(mass.sum()), abs=1e-9)
    assert found[2, :2] == pytest.approx(mean, abs=1e-9)
    assert found[:2, :2] == pytest.approx(covariance, abs=1e-9)
    drawn = boxed_normal.draws(np.repeat(problem[None], 4000, axis=0), np.random.default_rng(1))
    assert (np.abs(drawn.mean(axis=0) - mean) < 4 * np.sqrt(np.diag(covariance) / 4000)).all()
    assert drawn.var(axis=0) == pytest.approx(np.diag(covariance), rel=0.15)


def test_a_ridge_that_only_a_bound_ends(solved):
    x, y = np.array([1, 2, 4, 7, 11, 16]), np.array([0.2, 0.35, 0.88, 1.49, 1.55, 1.93])
    found = solved(f"""
data: {{x: {x.tolist()}, y: {y.tolist()}}}
priors: {{a: "Uniform(0, 100)", g: "Uniform(0, 1)"}}
likelihood: {{y: "Normal(a * (1 - g^x), sd=0.1)"}}
questions: {{mean: E(a), sd: SD(a)}}""")

    def moments(z):
        g = special.expit(z)
        curve = 1 - g**x
        centre, sd = curve @ y / (curve @ curve), 0.1 / np.sqrt(curve @ curve)
        ends = -centre / sd, (100 - centre) / sd
        mass = np.exp(-((y - centre * curve) ** 2).sum() / 0.02) * sd * np.ptp(special.ndtr(ends)) * g * (1 - g)
        mean, variance = stats.truncnorm.stats(*ends, centre, sd) if mass > 1e-40 else (0, 0)
        return mass * np.array([1, mean, variance + mean**2])

    mass, first, second = integrate.quad_vec(moments, -3, 9, epsrel=1e-11, points=[2, 6, 6.5, 7])[0]
    assert agrees(found.answers["mean"], first / mass, 8)
    assert agrees(found.answers["sd"], np.sqrt(second / mass - (first / mass) ** 2), 6)


X, Y = np.arange(1.0, 13), np.array([1.9, 1.35, 3.04, 5.21, 4.87, 5.56, 7.48, 7.05, 9.07, 9.9, 12.1, 11.7])


@pytest.mark.parametrize("least", [-1000, 0])
def test_uniform_priors_on_three_coefficients(solved, least):
    found = solved(f"""
data: {{x: {X.tolist()}, y: {Y.tolist()}}}
priors:
  a, b: Uniform(-1000, 1000)
  c: Uniform({least}, 1000)
  s: Uniform(0, 100)
likelihood: {{y: "Normal(a + b * x + c * x^2, sd=s)"}}
questions: {{b: E(b), c: E(c)}}""")
    design = X[:, None] ** np.arange(3)
    (_, b, c), (squares,) = np.linalg.lstsq(design, Y)[:2]
    spread = np.linalg.inv(design.T @ design) * squares / 8
    mean = stats.t(8, c, np.sqrt(spread[2, 2])).expect(lb=max(least, -5), ub=5, conditional=True, epsabs=1e-13)
    assert found.method == "quadrature"
    assert found.answers["c"].value == pytest.approx(mean, rel=1e-7)
    assert found.answers["b"].value == pytest.approx(b + spread[1, 2] / spread[2, 2] * (mean - c), rel=1e-7)


@pytest.mark.parametrize("prior_sd", [None, 10**6])
@pytest.mark.parametrize("step", [1, 600])
def test_a_cubic_in_unix_time(solved, prior_sd, step):
    times, at = [1_700_000_000 + step * i for i in range(12)], 1_700_000_000 + 5 * step
    found = solved(f"""
data: {{x: {times}, y: {Y.tolist()}}}
priors:
  a, b, c, d: {f"Normal(0, sd={prior_sd})" if prior_sd else "Flat()"}
likelihood: {{y: "Normal(a + b * x + c * x^2 + d * x^3, sd=1)"}}
questions:
  d: E(d)
  sd: SD(b)
  fit: E(a + b * {at} + c * {at}^2 + d * {at}^3)
  new: SD(new(y, x={at}))
  evidence: LogEvidence()""")
    with mpmath.workdps(150):
        design, y = mpmath.matrix([[t**k for k in range(4)] for t in times]), mpmath.matrix(Y.tolist())
        covariance = (design.T * design + (mpmath.eye(4) / prior_sd**2 if prior_sd else 0)) ** -1
        mean, row = covariance * design.T * y, design[5, :]
        expected = {"d": mean[3], "sd": covariance[1, 1] ** 0.5, "fit": (row * mean)[0]}
        expected["new"] = (1 + (row * covariance * row.T)[0]) ** 0.5
        if prior_sd:
            whole = mpmath.eye(12) + design * design.T * prior_sd**2
            expected["evidence"] = -((y.T * whole**-1 * y)[0] + mpmath.log(mpmath.det(2 * mpmath.pi * whole))) / 2
    assert [key for key, value in expected.items() if not agrees(found.answers[key], value, 9)] == []


def test_a_plateau_below_the_lattice_carries_a_variance(solved):
    found = solved("""
priors:
  (t, u): Density((exp(-(t - 1)^2 * 50) + 1e-15 * exp(-t / 1e4)) * exp(-u^2 / 2) * (1 + u^2 * t / (1 + t)), lower=0)
questions: {second: E(t^2)}""")

    def moment(k):
        density = lambda t: (mpmath.exp(-50 * (t - 1) ** 2) + 1e-15 * mpmath.exp(-t / 1e4)) * (1 + t / (1 + t))  # noqa: E731
        return mpmath.quad(lambda t: t**k * density(t), [0, 0.5, 1, 1.5, 3, 100, 1e4, 1e5, 1e7])

    assert agrees(found.answers["second"], moment(2) / moment(0), 5)


def test_a_drawn_moment_that_rests_on_an_unreached_plateau_is_withheld(solved):
    found = solved("""
priors:
  t: Density(exp(-(t - 1)^2 * 50) / t^2 * (t > 0.1) + 1e-13 * exp(-t / 1e4), lower=0)
inference: {method: mcmc}
questions: {sd: SD(t), log: E(log(t))}""")
    assert found.answers["sd"].value is None
    assert found.answers["log"].value is not None


def test_families_are_named_from_their_quantiles(solved):
    found = solved("""
data: {y: [0.3, 1.2, 2.1, -1.0, 0.4], w: [5.1, 4.2, 6.6, 5.0], k: 3}
priors:
  m, n: Flat()
  s: Density(1 / s, lower=0)
  r: Density(1 / r, lower=0)
  p: Jeffreys()
  (u, v): Density(u * v^2 * (u + v <= 1), lower=0, upper=1)
likelihood:
  y: Normal(m, sd=s)
  w: Normal(n, sd=r)
  k: Binomial(10, p)
questions: {m: Posterior(m), q: Posterior(1 - p), u: Posterior(u), k: Posterior(new(k)), none: Posterior(m - n)}""")
    expected = {
        "m": ("StudentT", [4, 0.6, stats.sem([0.3, 1.2, 2.1, -1.0, 0.4])]),
        "q": ("Beta", [7.5, 3.5]),
        "u": ("Beta", [2, 4]),
        "k": ("BetaBinomial", [10, 3.5, 7.5]),
    }
    for key, (family, arguments) in expected.items():
        named = found.answers[key].value
        assert (named["family"], list(named["arguments"].values())) == (family, pytest.approx(arguments, rel=1e-7))
    assert found.answers["none"].reason == "No named family was found for this distribution."


def test_a_pole_in_two_unknowns(solved):
    found = solved("""
priors:
  x, y: Normal(0, sd=1)
questions: {none: E(1 / (x^2 + y^2)), root: E(1 / sqrt(x^2 + y^2))}""")
    assert "does not exist" in found.answers["none"].reason
    assert found.answers["root"].value == pytest.approx(np.sqrt(np.pi / 2), rel=0.05)


def test_a_joint_prior_too_large_to_integrate_is_not_called_improper(solved):
    found = solved("""
data: {y: 1}
priors:
  (a, b, c, d): Density(exp(-(a * b * c * d)^2 - a^4 - b^4 - c^4 - d^4))
likelihood: {y: "Normal(a, sd=1)"}
questions: {before: Prior(E(a))}""")
    assert "could not be integrated" in found.answers["before"].reason
