import math
from pathlib import Path

import numpy as np
import pytest
import sympy
from scipy import integrate, stats
from support import analyses_of, analysis_of

import specrunner
from specrunner.backends.sympy.density import posterior_density
from specrunner.elimination.factors import Joint
from specrunner.graph.axes import element_names
from specrunner.graph.evaluation import evaluate
from specrunner.model.log_joint import likelihood_factors, prior_factors

THETA = sympy.Symbol("theta", real=True)


def density_of(prior, likelihood, x=(1, 3)):
    return density_for(f"data: {{x: {list(x)}}}\npriors:\n  theta: {prior}\nlikelihood:\n  x: {likelihood}")


def density_for(text):
    analysis = analysis_of(text)
    return posterior_density(analysis.model, analysis.posterior)


def at(density, **values):
    return float(density.subs({sympy.Symbol(name, real=True): value for name, value in values.items()}))


def test_a_conjugate_density():
    density = density_of("Gamma(2, rate=1)", "Poisson(theta)")
    assert at(density, theta=1.5) == pytest.approx(stats.gamma.pdf(1.5, 6, scale=1 / 3))
    assert density.subs(THETA, -1) == 0


def test_a_polynomial_prior():
    def kernel(t):
        return (1 - t) * stats.expon.pdf([1, 3], scale=1 / t).prod()

    density = density_of("Density(1 - theta, lower=0, upper=1)", "Exponential(rate=theta)")
    assert not density.has(sympy.Float, sympy.Abs)
    assert at(density, theta=0.25) == pytest.approx(kernel(0.25) / integrate.quad(kernel, 0, 1)[0])


@pytest.mark.parametrize(
    ("prior", "kernel", "upper"),
    [
        ("Density(1 - abs(2 * theta - 1), lower=0, upper=1)", lambda t: 1 - abs(2 * t - 1), 1),
        ("Density(sin(theta), lower=0, upper=1)", math.sin, 1),
        ("Density(1 / (1 + theta^2), lower=0, upper=1)", lambda t: 1 / (1 + t * t), 1),
        ("Mixture([0.5, 0.5], [Beta(1, 3), Beta(4, 1)])", lambda t: 3 * (1 - t) ** 2 + 4 * t**3, 1),
        ("Truncated(Beta(2.5, 1.5), upper=0.8)", stats.beta(2.5, 1.5).pdf, 0.8),
        ("Jeffreys()", stats.beta(0.5, 0.5).pdf, 1),
    ],
)
def test_every_way_to_an_exact_posterior_has_a_density(prior, kernel, upper):
    density = density_of(prior, "Bernoulli(theta)", [1, 0, 1])
    mass = integrate.quad(lambda t: kernel(t) * t * t * (1 - t), 0, upper, points=[0.5])[0]
    for t in (0.2, 0.7):
        assert at(density, theta=t) == pytest.approx(kernel(t) * t * t * (1 - t) / mass)


def test_a_point_mass_and_a_discrete_unknown_have_probabilities():
    density = density_of("Mixture([0.5, 0.5], [Point(0.5), Beta(1, 1)])", "Binomial(3, theta)", [3])
    assert at(density, theta=sympy.S.Half) == pytest.approx(1 / 3)
    assert at(density, theta=0.8) == pytest.approx(2 / 3 * stats.beta.pdf(0.8, 4, 1))
    density = density_of("Choice([0.25, 0.5], weights=[1, 4])", "Bernoulli(theta)", [1, 1])
    assert [at(density, theta=sympy.Rational(k, 4)) for k in (1, 2, 3)] == pytest.approx([1 / 17, 16 / 17, 0])


def test_a_billion_trials():
    density = density_of("Beta(1, 1)", "Binomial(1e9, theta)", [4 * 10**8])
    assert at(density, theta=0.40001) == pytest.approx(stats.beta.pdf(0.40001, 4e8 + 1, 6e8 + 1), rel=1e-5)


def test_a_vector_has_a_symbol_for_each_element():
    density = density_for(
        "data: {g: [A, B, A], x: [1, 2, 4]}\npriors:\n  t[g]: Gamma(1, rate=1)\nlikelihood:\n  x: Poisson(t[g])"
    )
    expected = stats.gamma.pdf(2, 6, scale=1 / 3) * stats.gamma.pdf(0.5, 3, scale=1 / 2)
    assert at(density, **{"t[A]": 2, "t[B]": 0.5}) == pytest.approx(expected)


def test_a_long_regression_far_from_zero(tmp_path):
    rng = np.random.default_rng(1)
    x = rng.normal(size=5000).round(2)
    y = (1e6 + 2 * x + rng.normal(size=5000)).round(2)
    np.savetxt(tmp_path / "d.csv", np.c_[x, y], "%.2f", ",", header="x,y", comments="")
    text = "data: d.csv\npriors:\n  a, b: Flat()\n  v: Density(1 / v, lower=0)\n"
    analysis = analysis_of(text + "likelihood:\n  y: Normal(a + b * x, variance=v)", tmp_path)
    design = np.c_[np.ones(5000), x]
    fit, (squares,), *_ = np.linalg.lstsq(design, y)
    expected = stats.invgamma.pdf(1.01, 2499, scale=squares / 2) * stats.multivariate_normal.pdf(
        [1e6, 2], fit, 1.01 * np.linalg.inv(design.T @ design)
    )
    density = posterior_density(analysis.model, analysis.posterior)
    assert at(density, a=1e6, b=2, v=1.01) == pytest.approx(expected, rel=1e-5)


EXACT_SPECS = """
    beliefs bottling bulbs bus-waits diets exercise-coin factories fair-coin germination horse-kicks jeffreys late-train
    lindley missing-response poll screening spun-coin stock stopping-distance strikes sunspots two-proportions
    unit-rate unit-rate-sweep weighing
"""


@pytest.mark.parametrize("name", EXACT_SPECS.split())
def test_the_gallery_s_densities_are_proportional_to_the_joint_and_have_unit_mass(name):
    folder = Path(__file__).parents[2] / "specs"
    analysis = analyses_of((folder / f"{name}.yaml").read_text(), folder)[0]
    model, density = analysis.model, posterior_density(analysis.model, analysis.posterior)
    joint = Joint().plus(*prior_factors(model, [p for p in model.priors if not p.imputed]))
    log_joint = joint.plus(*likelihood_factors(model)).log_density()
    draws = dict(zip(joint.unknowns, analysis.posterior.draws(joint.unknowns, 4000), strict=True))
    columns = {
        element: column
        for variable, values in draws.items()
        for element, column in zip(
            element_names(variable.symbol.name, variable.axes), values.reshape(4000, -1).T, strict=True
        )
    }
    values = [at(density, **{key: sympy.Rational(str(x[k])) for key, x in columns.items()}) for k in range(3)]
    assert np.ptp(np.log(values) - evaluate(log_joint, draws, 3)) < 1e-6
    (column, *others) = columns.values()
    if not others and len(np.unique(column)) == len(column):
        (symbol,) = density.free_symbols
        low, high = np.quantile(column, [0.05, 0.95])
        assert integrate.quad(sympy.lambdify(symbol, density, "mpmath"), low, high)[0] == pytest.approx(0.9, abs=0.02)


def test_there_is_none_without_a_closed_form():
    with pytest.raises(ValueError, match="no closed form"):
        density_of("Normal(0, sd=1)", "Cauchy(location=theta, scale=1)")


def test_a_missing_value_that_later_rows_need_is_among_the_unknowns():
    density = density_for(
        "data: {y: [1, null, 4]}\npriors:\n  d: Normal(0, sd=1)\nlikelihood:\n  y: Normal(d + lag(y), sd=1)"
    )
    (missing,) = (symbol.name for symbol in density.free_symbols if symbol.name != "d")
    # With y[1] integrated out, 4 − 1 is Normal(2 d, variance 2), so d is Normal(1, variance 1/3).
    expected = stats.norm.pdf(0.5, 1, 3**-0.5) * stats.norm.pdf(2, 2.5, 0.5**0.5)
    assert at(density, d=0.5, **{missing: 2}) == pytest.approx(expected)


def test_a_few_states_are_listed_where_the_formula_is_too_long(monkeypatch):
    monkeypatch.setattr("specrunner.budgets.FORMULA_OPERATIONS", 0)
    spec = {"data": {"y": 1}, "priors": {"k": "DiscreteUniform(1, 3)"}, "likelihood": {"y": "Bernoulli(k / 4)"}}
    density = specrunner.run(spec).density()
    (k,) = density.free_symbols
    assert [float(density.subs(k, value)) for value in range(4)] == pytest.approx([0, 1 / 6, 2 / 6, 3 / 6])
