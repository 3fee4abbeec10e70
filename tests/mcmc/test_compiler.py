"""The compiler against PyMC, whose gradient it stands in for; and its shortcuts against the plain formulas."""

import numpy as np
import pytensor
import pytest
from programs.varied import VARIED
from pymc.model.transform.conditioning import remove_value_transforms
from pytensor.compile import Mode
from scipy import special, stats
from support import analysis_of

from specrunner.api.loading import analyses_of, load
from specrunner.backends.mcmc.samplers.gradient import Gradient
from specrunner.backends.mcmc.target.density import Parameterisation, Target, target_of
from specrunner.backends.mcmc.target.latent import latent_vectors, standardised
from specrunner.backends.programs.program import program_of
from specrunner.backends.programs.pymc_script import PyMCScript
from specrunner.backends.pymc.model import built
from specrunner.elimination.factors import Joint
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import select, substitute
from specrunner.graph.axes import fresh_axis
from specrunner.graph.evaluation import Evaluator
from specrunner.graph.nodes import Symbol, array, unknown
from specrunner.model.log_joint import likelihood_factors, prior_factors


def compiled(terms, variables):
    return Gradient(Target(Joint(tuple(variables), tuple(terms)), None, {}, {}, (), (), (), Parameterisation()))


@pytest.mark.parametrize("name", ["continuous families", "functions", "recursions and chains"])
def test_the_log_density_and_its_gradient_are_those_of_pymc(name):
    model = analyses_of(load(VARIED[name]))[0].model
    script = PyMCScript(program_of(model))
    terms = (*prior_factors(model, model.priors).terms, *likelihood_factors(model).terms)
    ours = compiled([substitute(term, script.program.originals) for term in terms], script.variables)
    with pytensor.config.change_flags(linker="vm", cxx=""):
        theirs, python = built(script), Mode("py", None)
        names, rng = list(script.variables.values()), np.random.default_rng(0)
        values = theirs.replace_rvs_by_values([theirs[name] for name in names])
        constrained = theirs.compile_fn(values, inputs=theirs.value_vars, mode=python, on_unused_input="ignore")
        plain = remove_value_transforms(theirs)
        function = plain.compile_fn([plain.logp(), plain.dlogp([plain[name] for name in names])], mode=python)
        gaps = []
        for _ in range(2):
            point = constrained({k: x + rng.normal(0, 0.1, x.shape) for k, x in theirs.initial_point(0).items()})
            log_density, slopes = function(dict(zip(names, point, strict=True)))
            height, gradient = ours(np.concatenate([x.ravel() for x in point]))
            known = np.isfinite(slopes)  # PyTensor lets the undefined value before a first lag through
            assert known.mean() > 0.8 and gradient[known] == pytest.approx(slopes[known], rel=1e-5, abs=1e-6)
            gaps.append(log_density - height)
    assert gaps[0] == pytest.approx(gaps[1], abs=1e-5)


def test_vectorised_gamma_functions_agree_with_scipy():
    values = np.r_[np.geomspace(1e-300, 1e300, 25), np.linspace(0.3, 14, 25), -0.4, -3.7, -20.2]
    axis = fresh_axis(len(values))
    x, weights = unknown(Symbol("x"), (axis,)), unknown(Symbol("weights"), (axis,))
    slopes = compiled([op.mul(weights, op.apply("lgamma", x))], [x, weights])(np.r_[values, np.ones(len(values))])[1]
    assert slopes == pytest.approx(np.r_[special.digamma(values), special.gammaln(values)], rel=1e-13, abs=1e-14)


@pytest.mark.parametrize("places", [[4, 3, 2], [0, 2, 4], [1, 1, 1], [0, 1, 3], [4, 3, 2, 1, 0]])
def test_a_gather_at_any_places(places):
    x, picked, weights = unknown(Symbol("x"), (fresh_axis(5),)), (fresh_axis(len(places)),), np.arange(len(places)) + 1
    term = op.mul(array(weights, picked), select(x, {x.axes[0]: array(places, picked)}))
    height, slopes = compiled([term], [x])(np.arange(5.0))
    assert (height, *slopes) == (weights @ places, *np.bincount(places, weights, 5))


def test_a_long_regression_is_compressed_without_losing_digits():
    x, noise = np.random.default_rng(0).normal(size=(2, 300)).round(2)
    y, sds = (1e6 + 2 * x + noise).round(2), np.resize([1, 2], 300)
    text = f"""
    data: {{x: {x.tolist()}, y: {y.tolist()}, s: {sds.tolist()}}}
    priors: {{"a, b": Flat()}}
    likelihood: {{y: "Normal(a + exp(b) * x, sd=s)"}}
    """
    target = target_of(analysis_of(text).model)
    points = np.array([[1e6, 0.7], [1e6 + 0.1, 0.6]])
    expected = stats.norm.logpdf(y, points[:, :1] + np.exp(points[:, 1:]) * x, sds).sum(axis=1)
    assert target.structure.work < 300
    assert np.diff(Gradient(target).at_rows(points)[0]) == pytest.approx(np.diff(expected), abs=1e-6)


_COUNTS = "data: {k: [40, 55, 31, 72, 90, 64], x: [0, 1, 2, 3, 4, 5]}\npriors:\n  s: LogNormal(meanlog=0, sdlog=0.3)\n"
LATENT = {
    "chain": "  f[row]: Chain(Normal(4, sd=1), Normal(0.4 + 0.9 * lag(f), sd=s))\nlikelihood:\n  k: Poisson(exp(f))",
    "coefficients": "  f[X]: Normal(0, sd=1)\nderived:\n  X: columns(1, x)\n"
    "likelihood:\n  k: Poisson(exp(3 + X @ (s * f)))",
}


@pytest.mark.parametrize("name", LATENT)
def test_standardising_a_latent_vector_is_a_change_of_variables(name):
    analysis = analysis_of(_COUNTS + LATENT[name], method="mcmc", draws=200)
    model, (s, f) = analysis.model, (prior.unknown for prior in analysis.model.priors)
    assert latent_vectors(model, {s, f}) == [f]
    target = target_of(model, Parameterisation(latent={f: standardised(model, f, [f], analysis.posterior)}))
    unknowns, gaps = Evaluator([target.conditionals.resolve(x) for x in (s, f)]), []
    joint = Evaluator([*prior_factors(model, model.priors).terms, *likelihood_factors(model).terms])
    for point in np.random.default_rng(0).normal(0, 0.5, (3, target.size)):
        steps = 1e-6 * np.eye(target.size)
        here, ahead, behind = (
            np.column_stack(unknowns.over(target.bindings(x), len(x)))
            for x in (point[None], point + steps, point - steps)
        )
        written = sum(term.sum() for term in joint.at({s: here[0, 0], f: here[0, 1:]}))
        gaps.append(Gradient(target).height(point) - written - np.linalg.slogdet((ahead - behind) / 2e-6)[1])
    assert np.ptp(gaps) < 1e-6
