import pytest
import sympy
from scipy import integrate, stats
from support import analysis_of

from specrunner.backends.sympy.density import posterior_density

THETA = sympy.Symbol("theta", real=True)


def density_of(prior, likelihood):
    text = f"data: {{x: [1, 3]}}\npriors:\n  theta: {prior}\nlikelihood:\n  x: {likelihood}"
    return posterior_density(analysis_of(text).model)


def test_a_conjugate_density():
    density = density_of("Gamma(2, rate=1)", "Poisson(theta)")
    assert float(density.subs(THETA, 1.5)) == pytest.approx(stats.gamma.pdf(1.5, 6, scale=1 / 3))
    assert density.subs(THETA, -1) == 0


def test_a_polynomial_prior():
    def kernel(t):
        return (1 - t) * stats.expon.pdf([1, 3], scale=1 / t).prod()

    density = density_of("Density(1 - theta, lower=0, upper=1)", "Exponential(rate=theta)")
    assert not density.has(sympy.Float, sympy.Abs)
    assert float(density.subs(THETA, 0.25)) == pytest.approx(kernel(0.25) / integrate.quad(kernel, 0, 1)[0])


def test_there_is_none_without_a_closed_form():
    with pytest.raises(ValueError, match="no closed form"):
        density_of("Normal(0, sd=1)", "Cauchy(location=theta, scale=1)")
