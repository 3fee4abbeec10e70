import numpy as np
import pytest
from scipy import optimize, special
from support import analysis_of, ask

import specrunner
from specrunner.errors import NoAnswer
from specrunner.graph.evaluation import evaluate
from specrunner.posterior.joint_mode import joint_mode, normal_approximation

Y = np.array([4.1, 5.3, 2.2, 6.9, 5.0])
SCHOOLS = "data: {y: [28, 8, -3, 7, -1, 1, 18, 12], s: [15, 10, 16, 11, 9, 11, 10, 18]}\n"


def spec(data, priors, likelihood):
    lines = [f"data: {{{data}}}"] * bool(data) + ["priors:", *(f"  {line}" for line in priors)]
    return "\n".join(lines + [f"likelihood:\n  {likelihood}"] * bool(likelihood))


def mode_of(text):
    analysis = analysis_of(text)
    mode = joint_mode(analysis.model, analysis.posterior)
    assert set(mode) == {prior.unknown for prior in analysis.model.priors}
    return {name: evaluate(analysis.model.values[name], mode, 1)[0] for name in analysis.model.declared}


@pytest.mark.parametrize(
    ("data", "priors", "likelihood", "expected"),
    [
        ("y: 7", ["p: Beta(2, 3)"], "y: Binomial(10, p)", {"p": 8 / 13}),
        ("y: 0", ["p: Beta(1, 1)"], "y: Binomial(10, p)", {"p": 0}),
        ("y: 10", ["p: Beta(1, 1)"], "y: Binomial(10, p)", {"p": 1}),
        ("y: 3", ["p: Beta(0.5, 0.5)"], "y: Binomial(10, p)", {"p": 2.5 / 9}),
        ("y: [3e12, 4e12]", ["r: Gamma(2, rate=1e12)"], "y: Exponential(rate=r)", {"r": 3 / 8e12}),
        ("y: [2, 7.5, 3]", ["t: Pareto(shape=2, minimum=1)"], "y: Uniform(0, t)", {"t": 7.5}),
        ("y: [2, 7.5, 3]", ["a: Uniform(-9, 9)", "b: Uniform(a, 20)"], "y: Uniform(a, b)", {"a": 2, "b": 7.5}),
        ("y: [5, 2, 3]", ["p: Dirichlet([2, 2, 2])"], "y: Multinomial(10, p)", {"p": np.array([6, 3, 4]) / 13}),
        ("y: [5, 0, 3]", ["p: Dirichlet([1, 1, 1])"], "y: Multinomial(8, p)", {"p": [5 / 8, 0, 3 / 8]}),
        ("y: [0.3]", ["m: Laplace(location=0, scale=1)"], "y: Normal(m, sd=1)", {"m": 0}),
        ("y: [3]", ["m: Laplace(location=0, scale=1)"], "y: Normal(m, sd=1)", {"m": 2}),
        ("y: [9, 2]", ["(a, b): Density(a < b, lower=0, upper=1)"], "y: Binomial(10, [a, b])", {"a": 0.55, "b": 0.55}),
        ("y: 7", ["p: Choice([0.2, 0.5, 0.8])"], "y: Binomial(10, p)", {"p": 0.8}),
        ("y: 3", ["n: Poisson(4.5)"], "y: Binomial(n, 0.5)", {"n": 5}),
        ("y: [3, 1]", ["m[2]: Ordered(Normal(0, sd=1))"], "y: Normal(m, sd=1)", {"m": [1, 1]}),
        ("", ["m: Mixture([0.9999, 0.0001], [Normal(0, sd=1), Normal(9, sd=1e-6)])"], "", {"m": 9}),
        (
            f"y: {[*Y.tolist(), 'NA']}".replace("'", ""),
            ["m: Flat()", "s: Density(1 / s, lower=0)"],
            "y: Normal(m, sd=s)",
            {"m": Y.mean(), "s": np.sqrt(5 * Y.var() / 6)},
        ),
        (
            f"y: {Y.tolist()}",
            ["m: Flat()", "v: Density(1 / v, lower=0)"],
            "y: Normal(m, variance=v)",
            {"m": Y.mean(), "v": 5 * Y.var() / 7},
        ),
    ],
)
def test_known_modes(data, priors, likelihood, expected):
    found = mode_of(spec(data, priors, likelihood))
    for name, value in expected.items():
        assert found[name] == pytest.approx(value, rel=1e-8, abs=1e-10 * (np.min(np.abs(value)) == 0))


def test_the_higher_of_two_modes():
    y = np.array([-6, -5.5, 4, 4.4, 4.5])
    found = mode_of(spec(f"y: {y.tolist()}", ["m: Flat()"], "y: Cauchy(location=m, scale=1)"))
    assert found["m"] == pytest.approx(optimize.brentq(lambda m: ((y - m) / (1 + (y - m) ** 2)).sum(), 3, 5), rel=1e-8)


def test_a_cubic_in_calendar_years():
    x = np.arange(1990.0, 2020)
    y = (0.002 * (x - 2000) ** 3 + np.random.default_rng(0).normal(size=30)).round(2)
    data, line = f"x: {x.tolist()}, y: {y.tolist()}", "y: Normal(columns(1, x, x^2, x^3) @ b, sd=1)"
    expected = np.polynomial.Polynomial.fit(x, y, 3).convert().coef
    assert mode_of(spec(data, ["b[4]: Flat()"], line))["b"] == pytest.approx(expected, rel=1e-7)


def test_hundreds_of_unknowns():
    y = np.random.default_rng(1).normal(3, 2, 300).round(3)
    priors = ["mu: Flat()", "theta[row]: Normal(mu, sd=2)"]
    found = mode_of(spec(f"y: {y.tolist()}", priors, "y: Normal(theta, sd=1)"))
    assert found["theta"] == pytest.approx(0.8 * y + 0.2 * y.mean(), abs=1e-8)


def test_a_discrete_unknown_beside_continuous_ones():
    y = np.array([4, 5, 4, 1, 0, 4, 3, 4, 0, 1, 1, 0, 0, 2, 1])
    priors = ["k: DiscreteUniform(1, 14)", "a, b: Gamma(2, rate=1)"]
    found = mode_of(spec(f"y: {y.tolist()}", priors, "y: Poisson(where(row < k, a, b))"))

    def profile(k):
        return sum(special.xlogy(part.sum() + 1, (part.sum() + 1) / (len(part) + 1)) for part in (y[:k], y[k:]))

    k = max(range(1, 15), key=profile)
    assert [found[name] for name in "kab"] == pytest.approx(
        [k, (y[:k].sum() + 1) / (k + 1), (y[k:].sum() + 1) / (16 - k)]
    )


def test_a_peak_that_no_draw_comes_near():
    priors = "priors:\n  mu: Flat()\n  tau: Gamma(1, rate=1e-4)\n  theta[row]: Normal(mu, precision=tau)\n"
    found = mode_of(SCHOOLS + priors + "likelihood:\n  y: Normal(theta, sd=s)")
    assert found["tau"] == pytest.approx(4 / 1e-4, rel=1e-6)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (spec("", ["p: Beta(0.5, 0.5)"], ""), "without limit"),
        (spec("y: 10", ["p: Beta(0.5, 0.5)"], "y: Binomial(10, p)"), "without limit"),
        (
            SCHOOLS
            + spec("", ["mu: Flat()", "tau: Flat(lower=0)", "t[row]: Normal(mu, sd=tau)"], "y: Normal(t, sd=s)"),
            "without limit as tau goes to 0",
        ),
        (spec("y: 1", ["m: Normal(0, sd=1)", "s: HalfNormal(scale=1)"], "y: Normal(m, sd=s)"), "without limit"),
        (spec("", ["p: Beta(1, 1)"], ""), "not unique"),
        (spec("", ["n: Poisson(3)"], ""), "not unique"),
        (spec("y: [4]", ["m: Normal(0, sd=5)"], "y: Normal(m^2, sd=1)"), "not unique"),
        (spec("y: [1, 2, 4, 8]", ["m: Flat()"], "y: Laplace(location=m, scale=1)"), "not unique"),
        (spec("y: 7", ["p: Mixture([0.5, 0.5], [Point(0.5), Beta(1, 1)])"], "y: Binomial(10, p)"), "point mass"),
    ],
)
def test_refusals(text, words):
    with pytest.raises(NoAnswer, match=words):
        mode_of(text)


def normal_of(text, *names):
    analysis = analysis_of(text)
    return normal_approximation(analysis.model, analysis.posterior, [analysis.model.values[name] for name in names])


def test_curvature_of_a_logistic_regression():
    x, y = np.array([-0.86, -0.3, -0.05, 0.73]), np.array([0, 1, 3, 5])
    text = spec(f"x: {x.tolist()}, y: {y.tolist()}", ["a, b: Flat()"], "y: Binomial(5, logit=a + b * x)")
    design, beta = np.column_stack([np.ones(4), x]), np.zeros(2)
    for _ in range(30):
        p = special.expit(design @ beta)
        information = design.T @ (design * (5 * p * (1 - p))[:, None])
        beta += np.linalg.solve(information, design.T @ (y - 5 * p))
    expected = np.column_stack([beta, np.sqrt(np.diag(np.linalg.inv(information)))])
    assert np.array(normal_of(text, "a", "b")) == pytest.approx(expected, rel=1e-7)


def test_curvature_on_a_simplex():
    ((mode, sd),) = normal_of(spec("y: [5, 2, 3]", ["p: Dirichlet([1, 1, 1])"], "y: Multinomial(10, p)"), "p")
    assert sd == pytest.approx(np.sqrt(mode * (1 - mode) / 10), rel=1e-6)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (spec("y: 0", ["m: Beta(1, 1)"], "y: Binomial(10, m)"), "on a boundary"),
        (spec("y: [0.3]", ["m: Laplace(location=0, scale=1)"], "y: Normal(m, sd=1)"), "corner"),
        (spec("y: 3", ["m: Poisson(4.5)"], "y: Binomial(m, 0.5)"), "discrete"),
    ],
)
def test_no_normal_approximation(text, words):
    with pytest.raises(NoAnswer, match=words):
        normal_of(text, "m")


@pytest.mark.parametrize(
    ("prior", "expected"),
    [
        ("Mixture([0.999, 0.001], [Normal(0, sd=1), Normal(3, sd=0.0001)])", 3),
        ("Mixture([0.9999, 0.0001], [Gamma(2, rate=1), Normal(20, sd=0.00001)])", 20),
        ("LogNormal(meanlog=0, sdlog=5)", np.exp(-25)),
    ],
)
def test_the_marginal_mode_of_a_lone_unknown_is_its_joint_mode(prior, expected):
    analysis = analysis_of(f"priors:\n  t: {prior}")
    assert [ask(analysis, query).value for query in ("Mode(t)", "MAP(t)")] == pytest.approx(
        [expected] * 2, abs=0, rel=1e-6
    )


@pytest.mark.parametrize("seed", range(3))
def test_the_error_of_an_mle_on_a_kink_covers_its_miss(seed):
    y = np.round(np.random.default_rng(seed).laplace(3, 2, 473), 4)
    spec = {
        "data": {"y": y.tolist()},
        "priors": {"m": "Normal(0, sd=10)"},
        "likelihood": {"y": "Laplace(location=m, scale=2)"},
        "outputs": [],
    }
    found = specrunner.run(spec).ask("MLE(m)")
    assert abs(found.value - np.median(y)) <= 2 * found.error < 1e-4
