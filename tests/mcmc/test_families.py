"""The table of distributions, held to SciPy and PyMC in every form."""

import numpy as np
import pymc as pm
import pytest
from pytensor.compile import Mode
from scipy import integrate, stats

from specrunner.backends.mcmc.samplers.gradient import Gradient
from specrunner.backends.mcmc.target.density import Parameterisation, Target
from specrunner.elimination.factors import Joint
from specrunner.graph import elementwise as op
from specrunner.graph.axes import fresh_axis
from specrunner.graph.evaluation import constant_value, evaluate
from specrunner.graph.formulas import formula
from specrunner.graph.nodes import Symbol, array, unknown
from specrunner.language.families.table import FAMILIES
from specrunner.model.distributions import Standard
from specrunner.numerics.univariate.scipy_families import scipy_family

COVARIANCE = np.array([[2, 0.6, 0.1], [0.6, 1, -0.3], [0.1, -0.3, 1.5]])
# For each family: the distribution in SciPy, and the same one written in each of the family's forms.
CASES = {
    "Normal": (stats.norm(1, 2), {"mean": 1, "sd": 2}, {"mean": 1, "variance": 4}, {"mean": 1, "precision": 0.25}),
    "LogNormal": (stats.lognorm(0.5, scale=np.e), {"meanlog": 1, "sdlog": 0.5}),
    "HalfNormal": (stats.halfnorm(scale=2), {"scale": 2}),
    "HalfCauchy": (stats.halfcauchy(scale=2), {"scale": 2}),
    "Cauchy": (stats.cauchy(1, 2), {"location": 1, "scale": 2}),
    "Laplace": (stats.laplace(1, 2), {"location": 1, "scale": 2}),
    "Logistic": (stats.logistic(1, 2), {"location": 1, "scale": 2}),
    "StudentT": (stats.t(5, 1, 2), {"df": 5, "location": 1, "scale": 2}),
    "Exponential": (stats.expon(scale=4), {"rate": 0.25}, {"mean": 4}),
    "Gamma": (
        stats.gamma(4, scale=0.25),
        {"shape": 4, "rate": 4},
        {"shape": 4, "scale": 0.25},
        {"mean": 1, "sd": 0.5},
        {"mean": 1, "variance": 0.25},
    ),
    "InverseGamma": (stats.invgamma(4, scale=3), {"shape": 4, "scale": 3}),
    "Weibull": (stats.weibull_min(3, scale=2), {"shape": 3, "rate": 0.125}, {"shape": 3, "scale": 2}),
    "Beta": (stats.beta(2, 3), {"a": 2, "b": 3}, {"mean": 0.4, "sd": 0.2}, {"mean": 0.4, "variance": 0.04}),
    "Uniform": (stats.uniform(1, 3), {"lower": 1, "upper": 4}),
    "Pareto": (stats.pareto(3, scale=2), {"shape": 3, "minimum": 2}),
    "ChiSquared": (stats.chi2(5), {"df": 5}),
    "ScaledInverseChiSquared": (stats.invgamma(3, scale=12), {"df": 6, "s2": 4}, {"df": 6, "s": 2}),
    "LogitNormal": (stats.johnsonsb(-2, 2), {"meanlogit": 1, "sdlogit": 0.5}),
    "SkewNormal": (stats.skewnorm(-3, 1, 2), {"location": 1, "scale": 2, "shape": -3}),
    "Gumbel": (stats.gumbel_r(1, 2), {"location": 1, "scale": 2}),
    "Rayleigh": (stats.rayleigh(scale=2), {"scale": 2}),
    "VonMises": (stats.vonmises_line(3), {"location": 0, "concentration": 3}),
    "F": (stats.f(3, 7), {"df1": 3, "df2": 7}),
    "Hypergeometric": (stats.hypergeom(20, 12, 11), {"population": 20, "successes": 12, "draws": 11}),
    "Bernoulli": (stats.bernoulli(0.2), {"p": 0.2}, {"logit": -np.log(4)}),
    "Binomial": (stats.binom(9, 0.2), {"n": 9, "p": 0.2}, {"n": 9, "logit": -np.log(4)}),
    "BetaBinomial": (stats.betabinom(9, 2, 3), {"n": 9, "a": 2, "b": 3}),
    "Poisson": (stats.poisson(3.5), {"rate": 3.5}),
    "Geometric": ([stats.geom(0.3, loc=-1), stats.geom(0.3)], {"p": 0.3}, {"p": 0.3}),
    "NegativeBinomial": (stats.nbinom(3, 0.25), {"successes": 3, "p": 0.25}, {"mean": 9, "dispersion": 3}),
    "DiscreteUniform": (stats.randint(-2, 6), {"lower": -2, "upper": 5}),
    "Dirichlet": (stats.dirichlet([1.5, 2, 3]), {"concentration": [1.5, 2, 3]}),
    "Multinomial": (stats.multinomial(9, [0.2, 0.3, 0.5]), {"n": 9, "p": [0.2, 0.3, 0.5]}),
    "MvNormal": (
        stats.multivariate_normal([1, 2, 3], COVARIANCE),
        {"mean": [1, 2, 3], "covariance": COVARIANCE},
        {"mean": [1, 2, 3], "precision": np.linalg.inv(COVARIANCE)},
    ),
    "DirichletMultinomial": (stats.dirichlet_multinomial([1.5, 2, 3], 9), {"n": 9, "concentration": [1.5, 2, 3]}),
    "MvStudentT": (
        stats.multivariate_t([1, 2, 3], COVARIANCE, 5),
        {"df": 5, "location": [1, 2, 3], "scale": COVARIANCE},
    ),
    "Wishart": (stats.wishart(5.5, COVARIANCE), {"df": 5.5, "scale": COVARIANCE}),
    "InverseWishart": (stats.invwishart(12.5, COVARIANCE), {"df": 12.5, "scale": COVARIANCE}),
    "LKJ": (None, {"eta": 2.5}),
}
FORMS = [(name, i) for name, family in FAMILIES.items() for i in range(len(family.forms))]
AXIS = fresh_axis(3)
UNCOMPILED = Mode("py", None)


def constant(values):
    return array(values, (AXIS, AXIS.twin)[: np.ndim(values)])


def law_of(name, form, node_of=lambda key, values: constant(values)):
    family = FAMILIES[name]
    written = {key: node_of(key, values) for key, values in CASES[name][1 + form].items()}
    assert written.keys() == family.forms[form].arguments.keys()
    written |= {key: formula(text, written, AXIS) for key, text in family.forms[form].canonical.items()}
    return Standard(family, {key: written[key] for key in family.parameters}, AXIS if family.rank else None)


def oracle_of(name, form):
    oracle = CASES[name][0]
    return oracle[form] if isinstance(oracle, list) else oracle


def points_of(name, form):
    oracle = oracle_of(name, form)
    if name == "DirichletMultinomial":
        return np.array([[0, 0, 9], [2, 3, 4], [8, 1, 0]])
    return oracle.rvs(3, random_state=0) if FAMILIES[name].rank else oracle.ppf([0.01, 0.4, 0.9])


def log_density(frozen, x):
    return frozen.logpmf(x) if hasattr(frozen, "pmf") else frozen.logpdf(x)


def arguments_for(law, counterpart):
    arguments = {key: constant_value(law.formula(text))[()] for key, text in counterpart.arguments.items()}
    return arguments, constant_value(law.formula(counterpart.shift))


def test_every_form_has_a_case():
    assert {name: len(case) - 1 for name, case in CASES.items()} == {n: len(f.forms) for n, f in FAMILIES.items()}


@pytest.mark.parametrize(("name", "form"), [case for case in FORMS if case[0] != "LKJ"])
def test_ours_scipy_and_pymc_agree(name, form):
    law, oracle, family = law_of(name, form), oracle_of(name, form), FAMILIES[name]
    arguments, shift = arguments_for(law, family.scipy)
    in_scipy = scipy_family(family.scipy.name)(**arguments)
    points = points_of(name, form)
    expected = [float(log_density(oracle, x)) for x in points]
    assert [constant_value(law.log_density(constant(x))) for x in points] == pytest.approx(expected, rel=1e-11)
    assert [log_density(in_scipy, x - shift) for x in points] == pytest.approx(expected, rel=1e-11)
    if family.pymc:
        arguments, shift = arguments_for(law, family.pymc)
        in_pymc = getattr(pm, family.pymc.name).dist(**arguments)
        assert pm.logp(in_pymc, points - shift).eval(mode=UNCOMPILED) == pytest.approx(expected, rel=1e-6)
    if family.rank == 2:
        moments = [constant_value(op.arranged(moment, law.event)) for moment in (law.mean(), law.variance())]
        assert np.array(moments) == pytest.approx(np.array([oracle.mean(), oracle.var()]), rel=1e-11)
    if family.rank:
        return
    assert tuple(map(constant_value, law.support())) == oracle.support()
    for x in (*points, points[0] - 100, points[-1] + 100) if family.cdf else ():
        tails = [constant_value(law.tail(constant(x), above)) for above in (False, True)]
        assert tails == pytest.approx([oracle.cdf(x), oracle.sf(x)], rel=1e-9, abs=1e-300)
    if family.quantile:
        assert constant_value(law.formula(family.quantile, u=constant([0.01, 0.4, 0.9]))) == pytest.approx(points)
    if family.mean is None:
        return
    moments = np.nan_to_num(oracle.stats(), nan=np.inf, posinf=np.inf)
    assert [constant_value(law.mean()), constant_value(law.variance())] == pytest.approx(moments, rel=1e-11)


def test_lkj_is_a_density_whose_correlations_are_beta():
    x = unknown(Symbol("R"), (AXIS, AXIS.twin))
    density = law_of("LKJ", 0).log_density(x)

    def over_the_others(points, r=0.3):
        # Given two correlations, the third lies in an interval, which a partial correlation runs over.
        s, partial = points.T
        width = np.sqrt((1 - r**2) * (1 - s**2))
        t, one = r * s + partial * width, np.ones(len(s))
        matrices = np.array([[one, r * one, s], [r * one, one, t], [s, t, one]]).transpose(2, 0, 1)
        return np.exp(evaluate(density, {x: matrices}, len(s))) * width

    marginal = integrate.cubature(over_the_others, [-1, -1], [1, 1], rtol=1e-6).estimate
    assert marginal == pytest.approx(stats.beta.pdf(0.65, 3, 3) / 2, rel=1e-5)


@pytest.mark.parametrize("name", [name for name, family in FAMILIES.items() if not family.rank])
def test_compiled_density_and_tail_have_the_right_gradient(name):
    free, at = [], []

    def variable(key, value):
        free.append(unknown(Symbol(key)))
        at.append(value)
        return free[-1]

    oracle, x = oracle_of(name, 0), points_of(name, 0)[1]
    terms, expected = [law_of(name, 0, variable).log_density(constant(x))], log_density(oracle, x)
    if FAMILIES[name].sf and name != "DiscreteUniform":
        law = law_of(name, 0, variable)
        terms.append(op.log(law.tail(constant(x) if law.discrete else variable("x", x), above=True)))
        expected += oracle.logsf(x)
    target = Target(Joint(tuple(free), tuple(terms)), None, {}, {}, (), (), (), Parameterisation())
    gradient, at = Gradient(target), np.array(at, dtype=float)
    steps = 1e-6 * np.eye(len(at))
    assert gradient.density.native
    assert sum(evaluate(term, target.bindings(at[None]), 1)[0] for term in terms) == pytest.approx(expected)
    assert gradient(at)[0] == pytest.approx(target.log_density_at(at), rel=1e-10)
    differences = (target.log_density(at + steps) - target.log_density(at - steps)) / 2e-6
    assert gradient(at)[1] == pytest.approx(differences, rel=1e-5, abs=1e-7)
