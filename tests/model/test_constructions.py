"""Distributions made of others or of formulas, missing data and lags, against SciPy."""

import numpy as np
import pytest
from model.building import at, log_likelihood, model_of, value
from scipy import special, stats

from specrunner.backends.preparation.prepare import prepare
from specrunner.errors import SpecError

N, y = stats.norm(0.5, 2), np.array([0, 1, 3])
CUMULATIVE = special.expit(np.array([-np.inf, -1, 1, np.inf]) - 0.5)
ZERO_INFLATED = 0.3 * (y == 0) + 0.7 * stats.poisson.pmf(y, 0.5)
LIKELIHOODS = [
    ("[c, a, b, a]", "Categorical([t, 0.2, 0.3])", [0.3, 0.5, 0.2, 0.5]),
    ("[c, a, b]", "Categorical([t, 0.2, 0.3])", [0.3, 0.5, 0.2]),
    ("[c, a]", "Categorical(c=t, b=0.2, a=0.3)", [0.5, 0.3]),
    ("[a, b]", "Categorical(w)", [0.25, 0.75]),
    ("[3, 1]", "Categorical([t, 0.2, 0.3])", [0.3, 0.5]),
    (
        "[2, 0, 1]",
        "Categorical(softmax([0, t * x, x]))",
        special.softmax(np.outer([1, 2, 4], [0, 0.5, 1]), 1)[[0, 1, 2], [2, 0, 1]],
    ),
    ("[3, 1, 2]", "OrderedLogistic(location=t, cutpoints=[-1, 1])", np.diff(CUMULATIVE)[[2, 0, 1]]),
    ("[5, 2]", "Choice([5, 2, 5], weights=[t, 1, 1])", [0.6, 0.4]),
    ("[0, 1, 3]", "Truncated(Normal(t, sd=2), lower=0, upper=4)", N.pdf(y) / (N.cdf(4) - N.cdf(0))),
    ("[1, 3]", "Truncated(Poisson(t), lower=1)", stats.poisson.pmf([1, 3], 0.5) / -np.expm1(-0.5)),
    ("[1, 2]", "Truncated(Poisson(t), lower=0.5, upper=2.5)", [0.8, 0.2]),
    ("[0, 1, 3]", "Censored(Normal(t, sd=2), right=y >= 3, left=y == 0)", [N.cdf(0), N.pdf(1), N.sf(3)]),
    ("[0, 3]", "Censored(Poisson(t), right=y == 3)", [np.exp(-0.5), stats.poisson.sf(2, 0.5)]),
    ("[0, 1, 3]", "Mixture([0.3, 0.7], [Point(0), Poisson(t)])", ZERO_INFLATED),
    ("[0, 1, 3]", "Mixture([0.3, 0.7], [Point(0), Normal(t, sd=2)])", [0.3, *0.7 * N.pdf([1, 3])]),
    (
        "[0, 1, 3]",
        "Mixture([0.2, 0.3, t], [Normal(t, sd=2), Uniform(0, 2), Normal(x, sd=1)])",
        0.2 * N.pdf(y) + 0.15 * (y < 2) + 0.5 * stats.norm.pdf(1),
    ),
    ("[0, 1, 3]", "Density(exp(-t * x * y), lower=0)", stats.expon.pdf(y, scale=2 / np.array([1, 2, 4]))),
    ("[0, 1, 3]", "LogDensity(-(y - t)^2 / 8)", N.pdf(y)),
    ("[0, 1, 3]", "Mass(t^y, lower=0, upper=3)", 0.5**y / 1.875),
    ("[[1, 2], [3, 0]]", "Multinomial(3, [t / 2, 1 - t / 2])", stats.binom.pmf([1, 3], 3, 0.25)),
    (
        "[[1, 2], [3, 0]]",
        "MvNormal([t, 0], covariance=[[2, 1], [1, 3]])",
        stats.multivariate_normal([0.5, 0], [[2, 1], [1, 3]]).pdf([[1, 2], [3, 0]]),
    ),
    ("[0, NA, 3]", "Normal(t * x, sd=1)", stats.norm.pdf([0, 3], [0.5, 2])),
    ("[0, 1, 3]", "Normal(t * lag(y) + x, sd=1)", stats.norm.pdf([1, 3], [2, 4.5])),
    ("[0, 1, 3]", "Normal(where(row == 0, 0, t * lag(y)), sd=1)", stats.norm.pdf(y, [0, 0, 0.5])),
]


def observed(data, law, more=""):
    return model_of(f"""
        data: {{y: {data}, x: [1, 2, 4], w: {{b: 0.75, a: 0.25}}{more}}}
        priors: {{t: "Choice([0.5])"}}
        likelihood:
          y: {law}
    """)


@pytest.mark.parametrize(("data", "law", "expected"), LIKELIHOODS)
def test_likelihoods(data, law, expected):
    np.testing.assert_allclose(np.exp(log_likelihood(prepare(observed(data, law)), t=0.5)), expected, rtol=1e-8)


@pytest.mark.parametrize(
    ("data", "law", "message"),
    [
        ("[1, 2]", "Categorical([t, 0.2, 0.3])", "Say which is which"),
        ("[a, d]", "Categorical(w)", "not a category"),
        ("[0, 1, 3]", "Normal(t * z, sd=1)", "z is missing in row 1"),
        ("[0, 1, 3]", "Normal(t * (z > 1), sd=1)", "z is missing in row 1"),
        ("[0, 1, 3]", "Normal(t * sum(z), sd=1)", "z is missing in row 1"),
        ("[0, 1, 3]", "Normal(t * lag(z), sd=1)", "z is missing in row 1"),
        ("[0, 1, 3]", "Normal(t * x[z], sd=1)", "z is missing in row 1"),
        ("[0, 1, 3]", "Censored(Normal(t, sd=1), right=z > 1)", "z is missing in row 1"),
        ("[0, 1, 3]", "Truncated(Normal(t, sd=1), lower=-z)", "z is missing in row 1"),
        ("[0, 1, 3]", "LogDensity(-(y - t * z)^2)", "z is missing in row 1"),
        ("[0, 1, 3]", "Density(exp(-(y - t * z)^2))", "z is missing in row 1"),
        ("[0, 1, 3]", "Normal(t * lag(y, 3), sd=1)", "no row"),
        ("[0, 1, 3]", "Truncated(Poisson(t), lower=1)", "cannot be below 1"),
    ],
)
def test_refusals(data, law, message):
    with pytest.raises(SpecError, match=message):
        observed(data, law, ", z: [1, NA, 2]")


def test_a_missing_response_is_imputed_from_its_own_row():
    model = observed("[0, NA, 3]", "Normal(t * x + lag(x), sd=1)")
    assert at(model.priors[-1].distribution.mean(), t=0.5).tolist() == [2]
    assert value(model, "y", y=[7]).tolist() == [0, 7, 3]


def test_ordered():
    [prior] = model_of("priors: {'c[3]': 'Ordered(Normal(0.5, sd=2))'}").priors
    density = prior.distribution.log_density_anywhere(prior.unknown)
    np.testing.assert_allclose(np.exp(at(density, c=y)), 6 * N.pdf(y).prod())
    assert at(density, c=[0, 3, 1]) == -np.inf


def test_zero_sum_effects_have_the_covariance_of_centred_normals():
    model = model_of("priors: {'a[3, 4]': ZeroSumNormal(sd=1)}")
    images = np.array([value(model, "a", a=unit).ravel() for unit in np.eye(6)])
    np.testing.assert_allclose(images.T @ images, np.kron(np.eye(3) - 1 / 3, np.eye(4) - 1 / 4), atol=1e-14)


def test_a_joint_density():
    model = model_of("priors:\n  (a, b): Density((a + 2 * b) * (a < b), lower=0, upper=[1, 2])")
    [joint] = model.joint_priors
    assert [at(prior.distribution.support()[1]) for prior in model.priors] == [1, 2]
    np.testing.assert_allclose([np.exp(at(joint.log_formula, a=0.5, b=b)) for b in (1.5, 0.2)], [3.5, 0])


@pytest.mark.parametrize("shape", ["2, 2", "g, g"])
def test_as_many_normal_vectors_as_each_has_elements(shape):
    text = "data: {g: [u, v]}\npriors:\n  b[%s]: MvNormal([[0, 1], [2, 4]], covariance=[[2, 1], [1, 3]])"
    model, b = model_of(text % shape), np.array([[1, 2], [3, 0]])
    density = model.priors[0].distribution.log_density(model.priors[0].unknown)
    expected = stats.multivariate_normal(cov=[[2, 1], [1, 3]]).logpdf(b - [[0, 1], [2, 4]])
    np.testing.assert_allclose(at(density, b=b), expected)
    assert value(model, "b @ b", b=b).tolist() == (b @ b).tolist()


@pytest.mark.parametrize("law", ['Geometric(%s, counts="failures")', "NegativeBinomial(successes=2, p=%s)"])
def test_a_probability_that_only_rounds_to_zero_is_positive(law):
    spec = "data: {y: 3}\npriors:\n  a: Laplace(location=0, scale=1)\nlikelihood:\n  y: " + law
    for link in ("invlogit(a)", "normal_cdf(a)", "1 - exp(-exp(a))"):
        assert model_of(spec % link).observations
    with pytest.raises(SpecError, match="above 0"):
        model_of(spec.replace("Laplace(location=0, scale=1)", "Point(0)") % "a")
