"""Modes that a plain scan steps over, against sums over dense grids."""

import numpy as np
import pytest
import yaml
from scipy import stats
from scipy.special import logsumexp
from support import analysis_of, ask, assert_answers

from specrunner.errors import SpecError
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import grand_total, matrix_function
from specrunner.graph.axes import fresh_axis
from specrunner.graph.box_bounds import BoxBounds
from specrunner.graph.evaluation import evaluate
from specrunner.graph.nodes import Symbol, array, unknown

T = np.arange(1.0, 121)
NOISE = np.random.default_rng(0).normal(0, 0.5, len(T))


def fitted(priors, mean, y, **inference):
    spec = {
        "data": {"t": T.tolist(), "y": y.tolist()},
        "priors": priors,
        "likelihood": {"y": f"Normal({mean}, sd=0.5)"},
    }
    return analysis_of(yaml.safe_dump(spec, sort_keys=False), **inference)


def moments(v, logs):
    weights = np.exp(logs - logsumexp(logs))
    return {"E(v)": weights @ v, "SD(v)": np.sqrt(weights @ (v - weights @ v) ** 2)}


def midpoints(low, high, count=40_000):
    return low + (high - low) * (np.arange(count) + 0.5) / count


def with_normal_coefficients(columns, y):
    """The log evidence at each row of the columns, up to a constant, when their coefficients are Normal(0, 1)."""
    x = np.stack(columns, axis=-1) / 0.5
    precision, score = x.mT @ x + np.eye(len(columns)), x.mT @ (y / 0.5)
    return (
        (score * np.linalg.solve(precision, score[..., None])[..., 0]).sum(axis=1) - np.linalg.slogdet(precision)[1]
    ) / 2


@pytest.mark.parametrize(("size", "top"), [(1, 3), (1, 20), (0.15, 3)], ids=["one peak", "aliases", "weak"])
def test_a_frequency(size, top):
    y, v = size * np.sin(0.9 * T) + NOISE, midpoints(0.1, top)
    logs = -2 * ((y - size * np.sin(v[:, None] * T)) ** 2).sum(axis=1)
    assert_answers(fitted({"v": f"Uniform(0.1, {top})"}, f"{size} * sin(v * t)", y), moments(v, logs), 1e-5)


@pytest.mark.parametrize("method", ["auto", "mcmc"])
@pytest.mark.parametrize(
    ("mean", "columns", "truth", "top"),
    [
        (
            "a * sin(2 * pi * t / v) + b * cos(2 * pi * t / v)",
            lambda v: [f(2 * np.pi * T / v) for f in (np.sin, np.cos)],
            4.3,
            40,
        ),
        ("a * exp(-((t - v) / 0.8)^2) + b", lambda v: [np.exp(-(((T - v) / 0.8) ** 2)), 1 + 0 * v * T], 77.4, 120),
        ("a / (1 + (t - v)^2) + b", lambda v: [1 / (1 + (T - v) ** 2), 1 + 0 * v * T], 31.6, 120),
    ],
    ids=["cycle", "Gaussian line", "Lorentzian line"],
)
def test_a_shape_with_unknown_coefficients(mean, columns, truth, top, method):
    y, v = 6 * columns(truth)[0] + 0.5 * columns(truth)[1] + NOISE, midpoints(truth - 1, truth + 1, 20_000)
    analysis = fitted({"v": f"Uniform(2.1, {top})", "a, b": "Normal(0, sd=1)"}, mean, y, method=method, seed=1)
    for query, value in moments(v, with_normal_coefficients(columns(v[:, None]), y)).items():
        found = ask(analysis, query)
        assert found.value == pytest.approx(value, rel=1e-5, abs=5 * found.error)


def test_a_period_and_a_phase():
    y = np.sin(2 * np.pi * T / 7 + 3) + NOISE
    v, p = midpoints(6.85, 7.15, 200), midpoints(1, 5, 100)
    logs = logsumexp(-2 * ((y - np.sin(2 * np.pi * T / v[:, None, None] + p[:, None])) ** 2).sum(axis=2), axis=1)
    analysis = fitted({"v": "Uniform(2.1, 30)", "p": "Uniform(0, 2 * pi)"}, "sin(2 * pi * t / v + p)", y)
    assert_answers(analysis, moments(v, logs), 1e-5)


@pytest.mark.parametrize(("centre", "width"), [(0.3171, 1e-4), (-2.2, 1e-7), (5.5, 1e-3)])
def test_a_spike_that_no_residual_marks(centre, width):
    spike = f"exp(-((exp(x) - exp({centre})) / ({width} * exp({centre})))^2 / 2) * exp(x - ({centre})) / {width}"
    analysis = analysis_of(f"priors:\n  x: Density(exp(-x^2 / 2) + {spike}, lower=-9, upper=9)")
    assert_answers(
        analysis, {f"P(abs(x - ({centre})) < 0.1)": (1 + np.diff(stats.norm.cdf([-0.1, 0.1], centre))[0]) / 2}
    )


def test_a_line_of_any_shape_with_unknown_coefficients():
    v = midpoints(76, 79, 6000)
    y, shape = 4 * np.exp(-(((T - 77.4) / 0.8) ** 4)) + NOISE, np.exp(-(((T - v[:, None]) / 0.8) ** 4))
    analysis = fitted({"v": "Uniform(0, 900)", "a, b": "Normal(0, sd=1)"}, "a * exp(-((t - v) / 0.8)^4) + b", y)
    assert_answers(analysis, moments(v, with_normal_coefficients([shape, 1 + 0 * shape], y)), 1e-5)


@pytest.mark.parametrize(
    "prior",
    [
        'x: "Density(exp(-x^2 / 2) + 3 * exp(-((x - 2.5) / 1e-10)^2))"',
        'x: "Mixture([1 - 1e-11, 1e-11], [Normal(0, sd=1), Normal(2.5, sd=1e-12)])"',
    ],
)
def test_a_tall_peak_with_next_to_no_mass(prior):
    analysis = analysis_of(f"priors: {{{prior}}}")
    assert_answers(analysis, {"Mode(x)": 2.5, "MAP(x)": 2.5}, 1e-10)
    np.testing.assert_allclose(ask(analysis, "HDI(x)").value, [stats.norm.interval(0.95), [2.5, 2.5]], 1e-8)


def test_chains_that_cannot_weigh_a_spike_are_withheld():
    spike = "1e6 * exp(-((x - 3.3)^2 + (y + 2.1)^2) / 2e-6)"
    spec = f'priors: {{"(x, y)": "Density(exp(-(x^2 + y^2) / 2) + {spike})"}}'
    assert not analysis_of(spec, method="mcmc", draws=300, seed=1).posterior.trusted


@pytest.mark.parametrize(
    "components", ["Poisson(a), Poisson(b)", "Normal(a, sd=30), Normal(b, sd=30)"], ids=["counts", "normals"]
)
def test_an_ordinary_mixture_is_not_refused(components):
    y = np.repeat([200, 900], 20) + np.round(20 * NOISE[:40])
    priors = {"a, b": "Gamma(1, rate=0.001)", "w": "Beta(1, 1)"}
    spec = {"data": {"y": y.tolist()}, "priors": priors, "likelihood": {"y": f"Mixture([w, 1 - w], [{components}])"}}
    assert_answers(analysis_of(yaml.safe_dump(spec)), {"E(w * (1 - w))": 21 * 21 / (42 * 43)})


def test_boxes_hold_every_factor_of_a_design():
    rng, x, rows, columns = np.random.default_rng(0), unknown(Symbol("x")), fresh_axis(9), fresh_axis(3)
    design = op.apply("tanh", op.add(*(op.mul(k, array(rng.normal(size=(9, 3)), (rows, columns))) for k in (1, x))))
    factor = matrix_function("triangular", design, rows, columns)
    low, width = rng.normal(size=300), 10 ** rng.uniform(-4, 1, 300)
    ((least, most),) = BoxBounds([factor])({x: (low, low + width)})
    assert np.median((most - least)[width < 1e-3]) < 0.02
    for share in np.linspace(0, 1, 9):
        values = evaluate(factor, {x: low + share * width}, 300)
        values = values * np.sign(np.diagonal(values, axis1=1, axis2=2))[..., None]
        assert ((least - 1e-9 <= values) & (values <= most + 1e-9)).all()


def test_cycles_beyond_counting_are_refused():
    with pytest.raises(SpecError, match="rises and falls too often"):
        ask(fitted({"v": "Uniform(0, 1e7)"}, "sin(v * t)", np.sin(T) + NOISE), "E(v)")


@pytest.mark.parametrize("name", ["sin", "cos", "lgamma", "digamma", "abs", "softplus", "floor"])
def test_boxes_hold_every_value(name):
    rng, x = np.random.default_rng(0), unknown(Symbol("x"))
    inner = op.apply(name, op.add(op.mul(x, array(rng.normal(size=5), (fresh_axis(5),))), 2))
    root = grand_total([op.where(op.compare("<", x, 1), op.mul(inner, x), op.apply("pow", inner, 3))])
    low, width = rng.normal(size=300), 10 ** rng.uniform(-4, 1, 300)
    ((least, most),) = BoxBounds([root])({x: (low, low + width)})
    assert np.median((most - least)[width < 1e-3]) < 0.1
    for share in np.linspace(0, 1, 9):
        values = evaluate(root, {x: low + share * width}, 300)
        assert ((least - 1e-9 <= values) & (values <= most + 1e-9)).all()
