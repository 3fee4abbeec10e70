"""Large normal blocks at single nodes of a grid, against the normal equations in 80 digits."""

import re

import mpmath as mp
import numpy as np
import pytest
from support import analysis_of, node

from specrunner.backends.quadrature.conjugate.expectations import conditional_expectation
from specrunner.backends.quadrature.conjugate.standardised import StandardisedConditionals
from specrunner.elimination.eliminate import Improper, eliminate
from specrunner.elimination.reduction import factorise
from specrunner.graph import elementwise as op
from specrunner.graph.evaluation import evaluate
from specrunner.graph.nodes import walk
from specrunner.graph.sliced import in_few_values
from specrunner.numerics import matrices
from specrunner.numerics.weighted_rows import WeightedRows

rng = np.random.default_rng(3)
N = 36
G = np.r_[np.arange(12), rng.integers(12, size=N - 12)]
CROSSED, NESTED = np.r_[np.arange(4), rng.integers(4, size=N - 4)], G % 6
X, SE, Y = rng.normal(size=N).round(2), rng.uniform(0.5, 2, N).round(2), rng.normal(5, 2, N).round(2)
WIDE = rng.normal(size=(N, 14)).round(2)
YEAR = 1990 + rng.integers(30, size=N)
ONES = np.ones((N, 1))


def dummies(groups):
    return np.eye(groups.max() + 1)[groups]


def spec(priors, mean, sd="sigma", y=Y, h=CROSSED, rows=N):
    columns = {"y": y, "x": X, "se": SE, "year": YEAR, "g": G, "h": h} | {f"w{j}": WIDE[:, j] for j in range(14)}
    data = ", ".join(f"{name}: {values[:rows].tolist()}" for name, values in columns.items())
    wide = ", ".join(f"w{j}" for j in range(14))
    used = re.findall(r"\w+", " ".join([*priors.values(), mean, sd]))
    priors = {name: "Uniform(0, 1e9)" for name in ("s", "t", "sigma") if name in used} | priors
    return f"""
        data: {{{data}}}
        derived: {{W: "columns({wide})"}}
        priors: {{{", ".join(f'"{name}": "{law}"' for name, law in priors.items())}}}
        likelihood: {{y: "Normal({mean}, sd={sd})"}}
    """


def independent(*blocks, sd=lambda s, t, sigma: sigma, y=Y):
    """The weighted rows of a regression on blocks of columns, each with the prior sd of its coefficients."""

    def rows(s, t, sigma):
        design = np.hstack([columns for columns, _ in blocks])[: len(y)].astype(object)
        sds = [{"s": s, "t": t}.get(own, own) for columns, own in blocks for _ in columns.T]
        noise = np.broadcast_to(np.array(sd(s, t, sigma), dtype=object), len(y))
        return np.vstack([design, np.eye(len(sds))]), [*y, *[0] * len(sds)], [*noise, *sds]

    return rows


MU, A, B = {"mu": "Normal(0, sd=10)"}, {"a[g]": "Normal(0, sd=s)"}, {"b[h]": "Normal(0, sd=t)"}
LIGHT = Y + 299792458
CASES = {
    "crossed": (
        spec(MU | A | B | {"c": "Normal(0, sd=3)"}, mean := "mu + c * x + a[g] + b[h]"),
        mean,
        independent((ONES, 10), (X[:, None], 3), (dummies(G), "s"), (dummies(CROSSED), "t")),
    ),
    "nested": (
        spec(MU | A | B, mean := "mu + a[g] + b[h]", h=NESTED),
        mean,
        independent((ONES, 10), (dummies(G), "s"), (dummies(NESTED), "t")),
    ),
    "centred slopes": (
        spec(MU | {"a[g]": "Normal(mu, sd=s)", "b[g]": "Normal(0, sd=t)"}, mean := "a[g] + b[g] * x"),
        mean,
        independent((ONES, 10), (dummies(G), "s"), (dummies(G) * X[:, None], "t")),
    ),
    "not centred": (
        spec(MU | {"a[g]": "Normal(0, sd=1)", "b[h]": "Normal(0, sd=1)"}, mean := "mu + s * a[g] + b[h] * t"),
        mean,
        independent((ONES, 10), (dummies(G), "s"), (dummies(CROSSED), "t")),
    ),
    "few coefficients": (
        spec(MU | {"c": "Normal(0, sd=s)"}, mean := "mu + c * x"),
        mean,
        independent((ONES, 10), (X[:, None], "s")),
    ),
    "known sds": (
        spec(MU | A, mean := "mu + a[g]", sd="se"),
        mean,
        independent((ONES, 10), (dummies(G), "s"), sd=lambda *_: SE),
    ),
    "an sd for each row": (
        spec(MU | A, mean := "mu + a[g]", sd="sqrt(sigma^2 + (t * se)^2)"),
        mean,
        independent((ONES, 10), (dummies(G), "s"), sd=lambda s, t, sigma: [mp.hypot(sigma, t * e) for e in SE]),
    ),
    "ridge": (
        spec(MU | {"b[W]": "Normal(0, sd=s)"}, mean := "mu + W @ b"),
        mean,
        independent((ONES, 10), (WIDE, "s")),
    ),
    "second differences": (
        spec({"b[W]": "Chain(Normal(0, sd=10), Normal(2 * lag(b) - lag(b, 2), sd=s))"}, mean := "W @ b"),
        mean,
        lambda s, t, sigma: (
            np.vstack([WIDE, np.eye(14)[:2], np.diff(np.eye(14), 2, axis=0)]),
            [*Y, *[0] * 14],
            [*[sigma] * N, 10, 10, *[s] * 12],
        ),
    ),
    "more predictors than rows": (
        spec(MU | {"b[W]": "Normal(0, sd=1)"}, mean := "mu + W @ (s * b)", rows=9),
        mean,
        independent((ONES, 10), (WIDE, "s"), y=Y[:9]),
    ),
    "cubic in the year": (
        spec(
            MU | A | dict.fromkeys("cde", "Normal(0, sd=1000000)"),
            mean := "mu + a[g] + c * year + d * year^2 + e * year^3",
        ),
        mean,
        independent((ONES, 10), (dummies(G), "s"), (YEAR[:, None] ** np.arange(1, 4), 10**6)),
    ),
    "speed of light": (
        spec({"mu": "Normal(0, sd=1e9)"} | A | B, mean := "mu + a[g] + b[h]", y=LIGHT),
        mean,
        independent((ONES, 10**9), (dummies(G), "s"), (dummies(CROSSED), "t"), y=LIGHT),
    ),
}
NODES = [(1, 0.7, 1.3), (1e-6, 1e6, 1), (1e6, 1e-6, 1), (1e3, 1e3, 1e-3), (1e-6, 1e-6, 1)]


@mp.workdps(80)
def by_normal_equations(rows, sds, row):
    """The log integral, and the mean and variance of the fit at one row."""
    design, targets, noise = rows(*map(mp.mpf, sds))
    noise = list(map(mp.mpf, noise))
    weighted = mp.matrix([[mp.mpf(x) / sd for x in own] for own, sd in zip(design.tolist(), noise, strict=True)])
    target = mp.matrix([mp.mpf(str(y)) / sd for y, sd in zip(targets, noise, strict=True)])
    precision, at = weighted.T * weighted, weighted[row, :] * noise[row]
    mean = mp.lu_solve(precision, weighted.T * target)
    log_integral = -(mp.norm(weighted * mean - target) ** 2 + mp.log(mp.det(precision))) / 2 - sum(map(mp.log, noise))
    log_integral -= (weighted.rows - weighted.cols) * mp.log(2 * mp.pi) / 2
    return float(log_integral), float((at * mean)[0]), float((at * mp.lu_solve(precision, at.T))[0])


@pytest.mark.parametrize("case", CASES)
def test_a_node_matches_the_normal_equations(case):
    text, mean, rows = CASES[case]
    analysis = analysis_of(text)
    reduction = eliminate(factorise(analysis.model))
    terms = reduction.joint.terms
    assert any(inner.op == "reweighted" for inner in walk(terms))
    conditionals = StandardisedConditionals(reduction.definitions, reduction.laws, reduction.bases)
    fit = conditionals.resolve(node(analysis, mean))
    centre = conditional_expectation(fit, conditionals)
    variance = conditional_expectation(op.square(op.sub(fit, centre)), conditionals)
    sds = {v: ("s", "t", "sigma").index(v.symbol.name) for v in reduction.joint.unknowns}
    constant = -len(sds) * np.log(1e9)
    tolerance = 1e-6 if case == "speed of light" else 1e-9
    for place in NODES:
        # Among neighbours, as on a grid, and with the node itself first.
        batch = np.array(place) * np.exp(np.vstack([np.zeros(3), rng.normal(size=(40, 3))]))
        at = {sd: batch[:, i] for sd, i in sds.items()}
        expected = by_normal_equations(rows, place, 5)
        found = sum(evaluate(term, at, len(batch))[0].sum() for term in terms) - constant
        assert found == pytest.approx(expected[0], rel=tolerance), place
        assert evaluate(centre, at, len(batch))[0, 5] == pytest.approx(expected[1], rel=1e-9, abs=1e-9), place
        assert evaluate(variance, at, len(batch))[0, 5] == pytest.approx(expected[2], rel=1e-7), place


@pytest.mark.parametrize("mean", ["mu + a[g] + b[h]", "a[g] + c[g] * year + mu * (year / 7 + 3) + b[h]"])
def test_flat_effects_that_absorb_a_coefficient_are_improper(mean):
    flat = {name: "Flat()" for name in ("mu", "a[g]", "c[g]") if name in mean}
    with pytest.raises(Improper):
        eliminate(factorise(analysis_of(spec(flat | B, mean)).model))


def test_vague_priors_on_collinear_predictors_are_proper():
    vague = dict.fromkeys("cd", "Normal(0, sd=1e9)")
    assert eliminate(factorise(analysis_of(spec(vague | A, "a[g] + c * year^2 + d * year^2")).model)).steps


def test_factors_of_near_and_far_weights_have_the_right_cross_products():
    rows, kinds = rng.normal(size=(30, 5)), np.sort(np.r_[np.arange(7), rng.integers(7, size=23)])
    weights = np.exp(np.vstack([rng.normal(size=(50, 7)), 20 * rng.normal(size=(10, 7))]))
    factors = WeightedRows(rows, kinds).factors(weights)
    assert not np.tril(factors, -1).any()
    for factor, own in zip(factors, weights, strict=True):
        products = (rows.T * own[kinds]) @ rows
        np.testing.assert_allclose(factor.T @ factor, products, atol=1e-13 * products.max())


@pytest.mark.parametrize("shape", [(40, 6, 6), (2, 70, 70), (70, 70)])
@pytest.mark.parametrize("part", [np.tril, np.triu, np.array])
def test_inverse(shape, part):
    matrix = part(rng.normal(size=shape) + 12 * np.eye(shape[-1]))
    np.testing.assert_allclose(matrices.inverse(matrix) @ matrix - np.eye(shape[-1]), 0, atol=1e-12)


@pytest.mark.parametrize("roughness", [1, 2])
def test_eigenvectors_of_a_kernel_rebuild_it(roughness):
    x = np.sort(rng.uniform(0, 10, 150))
    kernel = np.exp(-((np.abs(x[:, None] - x) / 2) ** roughness)) + 3e-13 * np.eye(150)
    scaled = matrices.eigen(kernel)
    unit = scaled / np.linalg.norm(scaled, axis=0)
    np.testing.assert_allclose(scaled @ scaled.T, kernel, rtol=0, atol=3e-13)
    np.testing.assert_allclose(unit.T @ unit, np.eye(150), rtol=0, atol=1e-13)


def test_draws_moved_to_rungs_keep_their_moments_and_their_peaks():
    draws = np.exp(rng.normal(1, 0.3, 20_000))
    moved = in_few_values(draws)
    assert len(np.unique(moved)) < 35
    assert np.log(moved).mean() == pytest.approx(np.log(draws).mean(), abs=1e-3)
    assert np.log(moved).std() == pytest.approx(np.log(draws).std(), rel=3e-3)
    peaks = rng.choice([7.0, 14.0], 20_000) + rng.normal(0, 0.01, 20_000)
    assert np.abs(in_few_values(peaks) - peaks).max() < 0.01
