"""The PyMC model and the exported script against our own log density, which other tests hold to SciPy."""

import re
import runpy
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from programs.points import our_log_density
from programs.varied import DATA, VARIED
from pytensor.compile import Mode
from scipy import stats

from specrunner.api.loading import analyses_of, load
from specrunner.backends.programs.program import program_of
from specrunner.backends.programs.pymc_script import PyMCScript
from specrunner.backends.programs.writer import Code
from specrunner.backends.pymc.model import built, pymc_model
from specrunner.graph.elementwise import ELEMENTWISE, MARKERS, TRUTHS, apply
from specrunner.graph.evaluation import constant_value, evaluate
from specrunner.graph.operations import OPERATIONS
from specrunner.model.distributions import Mixture, Point, is_family

GALLERY = {path.stem: path for path in sorted((Path(__file__).parents[2] / "specs").glob("*.yaml"))}
UNCOMPILED = Mode("py", None)


@pytest.fixture(autouse=True)
def without_a_compiler():
    with pytensor.config.change_flags(linker="vm", cxx=""):
        yield


def model_of(spec):
    return analyses_of(load(spec))[0].model


def extra_terms(program, values, drawn):
    """What PyMC's log density has beyond ours, for variables that it holds in another form."""
    extra = 0.0
    for prior in program.priors:
        law, name = prior.distribution, prior.unknown.symbol.name
        if is_family(law, "LKJ"):  # the Jacobian from a Cholesky factor to its correlations
            diagonal = np.diag(np.linalg.cholesky(values[prior.unknown]))
            extra += np.arange(len(diagonal))[::-1] @ np.log(diagonal)
        elif isinstance(law, Mixture) and law.has_atoms:  # a slab that is not chosen keeps its own density
            for i, part in enumerate(law.components):
                if not isinstance(part, Point):
                    own = evaluate(part.log_density(prior.unknown), {prior.unknown: drawn[f"{name}_{i}"][None]}, 1)
                    extra += (own * (drawn[f"{name}_component"] != i)).sum()
    return extra


def assert_same_density(model, script, theirs):
    """At points around PyMC's own start. The constant must agree too, unless a prior has none."""
    names = list(dict.fromkeys([*script.variables.values(), *(rv.name for rv in theirs.free_RVs)]))
    outputs = [theirs.logp(jacobian=False), *theirs.replace_rvs_by_values([theirs[name] for name in names])]
    function = theirs.compile_fn(outputs, inputs=theirs.value_vars, mode=UNCOMPILED, on_unused_input="ignore")
    start = theirs.initial_point(0)
    rng, gaps = np.random.default_rng(0), []
    for _ in range(200):
        point = {
            name: x + (rng.normal(size=x.shape) if x.dtype.kind == "f" else rng.integers(-2, 3, x.shape) // 2)
            for name, x in start.items()
        }
        try:
            with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
                log_density, *found = function(point)
        except IndexError:  # a state that does not exist
            continue
        if np.isfinite(log_density):
            drawn = dict(zip(names, found, strict=True))
            values = {variable: drawn[name] for variable, name in script.variables.items()}
            ours = our_log_density(model, script.program, values) + extra_terms(script.program, values, drawn)
            gaps.append((log_density - ours, abs(ours)))
            if len(gaps) == 8:
                break
    gap, size = np.array(gaps).T
    constant = np.median(gap) if model.improper_priors or model.joint_priors else 0
    assert len(gaps) == 8
    assert (np.abs(gap - constant) < 1e-5 + 1e-6 * size).all(), gap


@pytest.mark.parametrize("name", [*GALLERY, *VARIED])
def test_the_model_and_the_script_have_our_log_density(name, tmp_path):
    for number, analysis in enumerate(analyses_of(load(GALLERY.get(name) or VARIED[name]))[:2]):
        script = PyMCScript(program_of(analysis.model))
        assert_same_density(analysis.model, script, built(script))
        if number == 0:
            assert "specrunner" not in script.text()
            (tmp_path / "model.py").write_text(script.text(), "ascii")
            with warnings.catch_warnings(action="ignore", category=pm.exceptions.ImputationWarning):
                assert_same_density(analysis.model, script, runpy.run_path(str(tmp_path / "model.py"))["model"])


OPERATORS = {"add", "mul", "pow", "where", "position", *TRUTHS, *MARKERS}


@pytest.mark.parametrize("name", sorted(name for name in ELEMENTWISE - OPERATORS if OPERATIONS[name].pymc is not None))
def test_each_operation_is_spelled_right(name):
    """A new operation needs `pymc` and `stan` in its entry, unless those libraries have a function of its name."""
    values = [0.9, 0.6, 0.3, 0.5][: len(OPERATIONS[name].arguments)]
    writer = PyMCScript(program_of(model_of(GALLERY["germination"])))
    text = writer.function(name, [Code(f"pt.constant({x})") for x in values]).text
    found = eval(text, {"pt": pt, "pm": pm, "np": np}).eval(mode=UNCOMPILED)
    assert found == pytest.approx(constant_value(apply(name, *values)), rel=1e-6)


def test_the_model_is_what_an_expert_would_write():
    model = pymc_model(model_of(GALLERY["cheese"]))
    assert {rv.name: rv.owner.op.name for rv in model.free_RVs} == {"beta": "normal", "tau": "gamma"}
    assert [rv.name for rv in model.observed_RVs] == ["taste"]
    assert {x.name for x in model.deterministics} == {"mu", "sigma"}
    assert [x.name for x in model.data_vars] == ["X"] and not model.potentials
    assert model.coords[model.named_vars_to_dims["beta"][0]] == ("Intercept", "Acetic", "H2S", "Lactic")


@pytest.mark.parametrize(
    "name", ["anglers", "bulbs", "fair-coin", "galapagos", "penicillin", "poll", "practice", "ratings", "seedlings"]
)
def test_the_prior_predictive_has_the_shape_of_the_data(name):
    theirs = pymc_model(model_of(GALLERY[name]))
    drawn = pm.draw(theirs.observed_RVs, random_seed=0, mode=UNCOMPILED)
    assert [np.shape(x) for x in drawn] == [theirs.rvs_to_values[rv].type.shape for rv in theirs.observed_RVs]


def test_forward_draws_follow_custom_and_ordered_priors():
    spec = """
priors:
  theta: Density(2 * (1 - theta), lower=0, upper=1)
  far: Density(1 / (1 + (far - 1000)^2))
  n: Mass(0.6^n, lower=0)
  c[3]: Ordered(Normal(0, sd=1))
derived:
  all: theta + far + n + sum(c)
"""
    model = pymc_model(model_of(spec))
    theta, far, n, c = pm.draw([model[name] for name in ("theta", "far", "n", "c")], 600, 0, mode=UNCOMPILED)
    assert stats.kstest(theta, stats.beta(1, 2).cdf).pvalue > 0.001
    assert stats.kstest(far, stats.cauchy(1000).cdf).pvalue > 0.001
    assert stats.binomtest(int((n == 0).sum()), 600, 0.4).pvalue > 0.001
    assert stats.kstest(c[:, 2], lambda x: stats.norm.cdf(x) ** 3).pvalue > 0.001


def test_labels_stay_text(tmp_path):
    labels = ['"]; import os #', "a'''\\", "{x}é😀"]
    spec = {
        "data": {"y": [1, 2, 3], "g": labels},
        "priors": {"m[g]": "Normal(0, sd=1)", "state": "Choice(g)"},
        "likelihood": {"y": "Normal(m[g] + (state == g), sd=1)"},
    }
    script = PyMCScript(program_of(model_of(spec)))
    assert not re.search("import os|é", script.source())
    (tmp_path / "model.py").write_text(script.text(), "ascii")
    assert sorted(runpy.run_path(str(tmp_path / "model.py"))["model"].coords["g"]) == sorted(labels)


def test_the_script_loads_without_us(tmp_path):
    script = PyMCScript(program_of(model_of(DATA + "priors: {m: Flat()}\nlikelihood:\n  y: Normal(m * x, sd=1)")))
    (tmp_path / "model.py").write_text(script.text())
    code = "import sys; sys.modules['specrunner'] = None; from model import model; print(*model.observed_RVs)"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).split() == ["y"]
