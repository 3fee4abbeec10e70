"""Gaussian processes, splines and named new groups, against the textbook formulas in NumPy."""

import json

import numpy as np
import pytest
from scipy import interpolate, special, stats

import specrunner
from specrunner.errors import SpecError

RNG = np.random.default_rng(16)
X, Z = np.sort(RNG.uniform(0, 6, 9)).round(2), RNG.uniform(0, 2, 9).round(2)
Y = (np.sin(X) + RNG.normal(0, 0.3, 9)).round(2)
NEW_X, NEW_Z = np.array([1.1, 3.3, 7.0]), np.array([0.5, 0.5, 1.5])


def solved(priors, questions, likelihood="Normal(f, sd=0.3)", derived=None, more=None, **data):
    data = {name: np.asarray(values).tolist() for name, values in ({"x": X, "y": Y} | data).items()}
    spec = {"data": data, "priors": priors, "likelihood": {"y": likelihood}, "questions": questions}
    return specrunner.run(
        json.dumps(spec | {"outputs": ["data"]} | ({"derived": derived} if derived else {}) | (more or {})) + "\n"
    )


def values(*args, **kwargs):
    return {name: answer.value for name, answer in solved(*args, **kwargs).answers.items()}


def gaps(x):
    return np.abs(np.subtract.outer(x, x))


def exponentiated(d, length):
    return np.exp(-(d**2) / (2 * length**2))


def matern(d, nu):
    u = np.sqrt(2 * nu) * np.maximum(d, 1e-30)
    return 2 ** (1 - nu) / special.gamma(nu) * u**nu * special.kv(nu, u)


def conditioned(k, y, noise, seen=None):
    """The mean and covariance at all points of k, given noisy values at the first ones; and the log evidence."""
    seen = np.arange(len(y)) if seen is None else seen
    s = k[np.ix_(seen, seen)] + np.diag(np.ones(len(seen)) * noise**2)
    gain = np.linalg.solve(s, k[seen]).T
    return gain @ y[seen], k - gain @ k[seen], stats.multivariate_normal(cov=s).logpdf(y[seen])


ALL_X, ALL_Z = np.append(X, NEW_X), np.append(Z, NEW_Z)
D, DZ = gaps(ALL_X), gaps(ALL_Z)
KERNELS = {
    "4 * squared_exponential(x, length=1.5)": 4 * exponentiated(D, 1.5),
    "matern(x, length=2, nu=1/2)": matern(D / 2, 0.5),
    "matern(x, length=2, nu=1.5) * 3": 3 * matern(D / 2, 1.5),
    "matern([x, z], length=[2, 1], nu=5/2)": matern(np.hypot(D / 2, DZ), 2.5),
    "squared_exponential(columns(x, z), length=2)": exponentiated(np.hypot(D, DZ), 2),
    "periodic(x, length=0.8, period=2.5) * squared_exponential(z, length=3) + 2": np.exp(
        -2 * np.sin(np.pi * D / 2.5) ** 2 / 0.64
    )
    * exponentiated(DZ, 3)
    + 2,
}


@pytest.mark.parametrize("kernel", KERNELS)
def test_kernels_predict_jointly(kernel):
    def new(name, at):
        return f"new({name}, x={NEW_X[at].tolist()}" + (f", z={NEW_Z[at].tolist()})" if "z" in kernel else ")")

    questions = {
        "fitted": "SD(f)",
        "mean": f"E({new('f', slice(None))})",
        "sd": f"SD({new('y', slice(None))})",
        "apart": f"Var({new('f', 0)} - {new('f', 1)})",
        "evidence": "LogEvidence()",
    }
    found = values(
        {"f[row]": f"GP(mean=1 + x / 2, covariance={kernel})"}, questions, **({"z": Z} if "z" in kernel else {})
    )
    mean, c, evidence = conditioned(KERNELS[kernel], Y - 1 - X / 2, 0.3)
    expected = [np.sqrt(np.diag(c)[:9]), mean[9:] + 1 + NEW_X / 2, np.sqrt(np.diag(c)[9:] + 0.09)]
    for got, wanted in zip(found.values(), [*expected, c[9, 9] + c[10, 10] - 2 * c[9, 10], evidence], strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-8)


@pytest.mark.parametrize("x", [X[[0, 0, 1, 2, 2, 3, 4, 5, 6]], X[[5, 0, 5, 0, 3, 3, 0, 5, 3]]])
@pytest.mark.parametrize(("declared", "used"), [("f[row]", "f"), ("f[x]", "f[x]")])
def test_repeated_inputs_share_one_value(x, declared, used):
    questions = {"mean": "E(new(y, x=3.3))", "sd": f"SD(new(y, x={x[0]}))", "evidence": "LogEvidence()"}
    found = values({declared: "GP(0, squared_exponential(x, length=1))"}, questions, f"Normal({used}, sd=0.3)", x=x)
    mean, c, evidence = conditioned(exponentiated(gaps(np.append(x, 3.3)), 1), Y, 0.3)
    assert list(found.values()) == pytest.approx([mean[-1], np.sqrt(c[0, 0] + 0.09), evidence], rel=1e-8)


def test_a_new_point_is_one_value_wherever_it_is_named():
    questions = {"old": f"SD(new(f, x={X[2]}) - f[2])", "listed": "SD(new(f, x=[1, 2])[2] - new(f, x=2))"}
    questions |= {"noise": "Var(new(y, x=9) - new(y, x=9, id=2))", "label": "SD(new(f, row=2) - f[2])"}
    found = values({"f[row]": "GP(0, squared_exponential(x, length=1))"}, questions)
    assert list(found.values()) == pytest.approx([0, 0, 0.18, 0], abs=1e-12)


def test_a_missing_response_unequal_noise_and_an_unknown_mean():
    y, noise = [*Y[:4], None, *Y[5:]], 0.1 + Z / 4
    priors = {"m": "Normal(0, sd=2)", "f[row]": "GP(m, matern(x, length=2, nu=3/2))"}
    spec = {"mean": "E(y[4])", "sd": "SD(new(f, x=7))", "evidence": "LogEvidence()"}
    found = values(priors, spec, "Normal(f, sd=0.1 + z / 4)", y=np.array(y, dtype=object), z=Z)
    seen = np.delete(np.arange(9), 4)
    mean, c, evidence = conditioned(4 + matern(D / 2, 1.5), Y, noise[seen], seen)
    assert list(found.values()) == pytest.approx([mean[4], np.sqrt(c[-1, -1]), evidence], rel=1e-8)


def test_two_processes_one_with_a_varying_coefficient():
    priors = {"f[row]": "GP(0, squared_exponential(x, length=1))", "g[row]": "GP(0, matern(x, length=3, nu=1/2))"}
    found = values(priors, {"sd": "SD(new(y, x=3.3, z=0.5))", "mean": "E(f + g * z)"}, "Normal(f + g * z, sd=0.3)", z=Z)
    mean, c, _ = conditioned(exponentiated(D, 1) + np.outer(ALL_Z, ALL_Z) * matern(D / 3, 0.5), Y, 0.3)
    np.testing.assert_allclose([found["sd"], *found["mean"]], [np.sqrt(c[10, 10] + 0.09), *mean[:9]], rtol=1e-8)


def test_distances_between_groups():
    d, site = gaps(np.array([0.0, 1, 2.5])), np.arange(9) % 3
    priors, data = {"f[site]": "GP(0, squared_exponential(D, length=2))"}, {"D": d, "site": site}
    found = values(priors, {"f": "E(f)", "new": "E(new(y, site=2))"}, "Normal(f[site], sd=0.3)", **data)
    mean = conditioned(exponentiated(d[np.ix_(site, site)], 2), Y, 0.3)[0]
    np.testing.assert_allclose([*found["f"], found["new"]], mean[[0, 1, 2, 2]], rtol=1e-8)
    with pytest.raises(SpecError, match="known only between its own elements"):
        values(priors, {"new": "E(new(y))"}, "Normal(f[site], sd=0.3)", **data)


@pytest.mark.parametrize("method", ["quadrature", "mcmc"])
def test_unknown_length_and_noise(method):
    priors = {"r": "LogNormal(meanlog=0, sdlog=0.5)", "s": "LogNormal(meanlog=-1, sdlog=0.5)"}
    priors["f[row]"] = "GP(0, squared_exponential(x, length=r))"
    questions = {
        "r": "E(r)",
        "mean": "E(new(f, x=7))",
        "square": "E(new(f, x=7)^2)",
        "drawn": "E(f[0] * f[4] * f[8])",
    }
    answers = solved(priors, questions, "Normal(f, sd=s)", more={"inference": {"method": method}}).answers
    sums, u = np.zeros(5), np.linspace(-6, 6, 37)
    for r, s in ((np.exp(a / 2), np.exp(b / 2 - 1)) for a in u for b in u):
        mean, c, evidence = conditioned(exponentiated(D, r), Y, s)
        weight = np.exp(evidence - 2 * np.log(r) ** 2 - 2 * (np.log(s) + 1) ** 2)
        triple = mean[[0, 4, 8]].prod() + mean[[0, 4, 8]] @ c[[4, 0, 0], [8, 8, 4]]
        sums += weight * np.array([1, r, mean[-1], mean[-1] ** 2 + c[-1, -1], triple])
    for answer, expected in zip(answers.values(), sums[1:] / sums[0], strict=True):
        assert answer.value == pytest.approx(expected, abs=4.5 * answer.error + 1e-5)


def test_a_latent_process_against_importance_sampling():
    y, k = np.array([0, 1, 3, 2, 5, 1, 0, 0, 2]), exponentiated(D, 2)
    priors, questions = {"f[row]": "GP(0, squared_exponential(x, length=2))"}, {"f": "E(f[2])", "new": "E(new(y, x=7))"}
    answers = solved(priors, questions, "Poisson(exp(f))", y=y).answers
    f = np.random.default_rng(0).multivariate_normal(np.zeros(12), k, 400_000, method="svd")
    weights = special.softmax((y * f[:, :9] - np.exp(f[:, :9])).sum(axis=1))
    for answer, expected in zip(answers.values(), (weights @ f[:, 2], weights @ np.exp(f[:, -1])), strict=True):
        assert answer.value == pytest.approx(expected, abs=4.5 * answer.error + 0.01)


def test_the_jitter_is_within_the_stated_error():
    priors = {"f[row]": "GP(0, matern(x, length=1, nu=1/2))"}
    answer = solved(priors, {"sd": "SD(f[3])"}, "Normal(f, sd=1e-5)").answers["sd"]
    expected = np.linalg.inv(np.linalg.inv(np.exp(-gaps(X))) + 1e10 * np.eye(9))[3, 3] ** 0.5
    assert abs(answer.value - expected) <= answer.error < 1e-2 * expected


@pytest.mark.parametrize("kernel", ["squared_exponential(x, length=1e3)", "periodic(x, length=1, period=0.9)"])
def test_the_jitter_is_enough_for_a_singular_kernel(kernel):
    x = 1900 + np.arange(400) / 3
    found = values({"f[row]": f"GP(0, {kernel})"}, {"sd": "Prior(SD(new(f, x=1950.1)))"}, x=x, y=np.sin(x))
    assert found["sd"] == pytest.approx(1, rel=1e-9)


@pytest.mark.parametrize(
    ("arguments", "inner", "degree"),
    [
        ("knots=[2, 4]", [2, 4], 3),
        ("knots=2, degree=2", np.quantile(X, [1 / 3, 2 / 3]), 2),
        ("knots=[3], degree=1", [3], 1),
        ("knots=1, degree=0", [np.median(X)], 0),
    ],
)
def test_splines_are_least_squares_under_a_flat_prior(arguments, inner, degree):
    derived, at = {"B": f"bspline(x, {arguments})", "f": "B @ w"}, [X.min(), 3.3, X.max()]
    found = values({"w[B]": "Flat()"}, {"fit": f"E(new(f, x={np.array(at).tolist()}))"}, derived=derived)
    knots = np.r_[[X.min()] * (degree + 1), inner, [X.max()] * (degree + 1)]
    np.testing.assert_allclose(found["fit"], interpolate.make_lsq_spline(X, Y, knots, degree)(at), rtol=1e-8)


def test_only_a_spline_is_held_to_the_range_of_the_data():
    priors, derived = {"w[4]": "Normal(0, sd=1)"}, {"f": "bspline(x, knots=0) @ w", "line": "w[0] * x"}
    assert values(priors, {"line": "Prior(SD(new(line, x=9)))"}, derived=derived)["line"] == pytest.approx(9)
    with pytest.raises(SpecError, match="where its spline ends"):
        values(priors, {"beyond": "E(new(y, x=9))"}, derived=derived)


def test_rows_of_a_named_new_group_share_its_effect():
    questions = {
        "same": 'Corr(new(y, x=unseen("C")), new(y, x=unseen("C"), id=2))',
        "other": 'Corr(new(y, x=unseen("C")), new(y, x=unseen("D")))',
        "listed": 'Var(sum(new(y, x=[unseen("C"), unseen("D"), unseen("C")])) - new(y, x=unseen("D"), id=2))',
    }
    found = values({"a[x]": "Normal(0, sd=2)"}, questions, "Normal(a[x], sd=1)", x=list("ABABABABA"))
    assert list(found.values()) == pytest.approx([0.8, 0, 4 * 4 + 4], abs=1e-9)


def test_a_mean_for_each_row_and_time():
    g, y = np.array(list("ABAB")), RNG.normal(size=(4, 3)).round(2)
    priors, t = {"a[g]": "Normal(0, sd=2)", "b[g]": "Normal(0, sd=1)"}, np.array([0, 1, 3])
    s = exponentiated(gaps(t), 1)
    line = "MvNormal(a[g] + b[g] * time, covariance=squared_exponential(time, length=1))"
    found = values(priors, {"b": 'E(b["A"])'}, line, y=y, g=g, time=t, x=0)
    design = np.column_stack([np.ones(3), t])
    precision = 2 * design.T @ np.linalg.solve(s, design) + np.diag([1 / 4, 1])
    assert found["b"] == pytest.approx(np.linalg.solve(precision, design.T @ np.linalg.solve(s, y[0] + y[2]))[1])


def test_inputs_listed_for_each_group():
    place, site = np.array([0.0, 1, 2.5]), np.arange(9) % 3
    priors, data = {"f[site]": "GP(0, squared_exponential(place, length=2))"}, {"place": place, "site": site}
    found = values(priors, {"f": "E(new(f, place=2))", "y": "E(new(y, site=1))"}, "Normal(f[site], sd=0.3)", **data)
    mean = conditioned(exponentiated(gaps(np.append(place[site], 2)), 2), Y, 0.3)[0]
    assert list(found.values()) == pytest.approx([mean[-1], mean[1]], rel=1e-8)


def test_as_many_rows_as_times_is_refused():
    with pytest.raises(SpecError, match="could go with either"):
        line = "MvNormal(a[g] * time, covariance=[[1, 0], [0, 1]])"
        values({"a[g]": "Normal(0, sd=1)"}, {}, line, y=[[1, 2], [3, 5]], g=["A", "B"], time=[1, 2], x=0)
