"""Caches, and the draws and model as other programs get them."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import analysis_of

from specrunner import budgets
from specrunner.backends.mcmc import attempt, cache
from specrunner.backends.mcmc.compiler import linking

SPEC = """
    data: {y: [%s, 2, 4, 3], "a/b": [p, q, q, r]}
    priors:
      m[`a/b`]: Normal(%s, sd=3)
    derived:
      fitted: m[`a/b`]
      chain: m["q"] - m["p"]
    likelihood:
      y: Normal(fitted, sd=0.7)
"""


def posterior_of(first=1, centre=5, seed=0):
    return analysis_of(SPEC % (first, centre), method="mcmc", seed=seed, draws=500).posterior


def positions(**changes):
    return posterior_of(**changes).run["position"]


def test_the_same_seed_gives_the_same_draws_whatever_has_become_of_the_cache(empty_cache):
    first = positions()
    assert np.array_equal(first, positions())
    for damage in (
        lambda data: data[: len(data) // 2],
        lambda data: data[:300] + bytes(50) + data[350:],
        lambda _: b"",
    ):
        for path in empty_cache.iterdir():
            path.write_bytes(damage(path.read_bytes()))
        assert np.array_equal(first, positions())
    shutil.rmtree(empty_cache)
    empty_cache.write_text("a file where the folder should be")
    assert np.array_equal(first, positions())


def test_only_a_change_of_model_or_seed_samples_again(monkeypatch):
    first = positions()
    assert not any(np.array_equal(first, positions(**c)) for c in ({"seed": 1}, {"first": 1.5}, {"centre": 6}))
    monkeypatch.setattr(attempt, "run_chains", None)
    assert np.array_equal(first, positions())


def test_new_data_and_constants_import_no_compiler():
    positions()
    script = f"""
import sys
from support import analysis_of
analysis = analysis_of({SPEC % (9, 7)!r}, method="mcmc")
assert not {{"pymc", "pytensor", "numba", "arviz", "xarray"}} & sys.modules.keys()
print(analysis.posterior.mean(analysis.model.values["m"]).value[0])
assert not {{"pymc", "pytensor", "numba", "arviz", "xarray"}} & sys.modules.keys()
"""
    paths = os.pathsep.join([str(Path(__file__).parents[1]), *sys.path])
    done = subprocess.run([sys.executable, "-c", script], env=os.environ | {"PYTHONPATH": paths}, capture_output=True)
    assert not done.returncode, done.stderr.decode()
    assert float(done.stdout) == pytest.approx((9 / 0.49 + 7 / 9) / (1 / 0.49 + 1 / 9), abs=0.05)


def test_the_cache_is_bounded(empty_cache, monkeypatch):
    monkeypatch.setattr(budgets, "SAMPLE_CACHE_BYTES", 30_000)
    for key in range(10):
        cache.cached_arrays(cache.digest([key]), lambda: {"x": np.zeros(1000)})
    assert 0 < sum(path.stat().st_size for path in empty_cache.iterdir()) <= 30_000


def test_the_cache_key_covers_the_rules():
    covered = {path for pattern in linking.CODE_SOURCES for path in linking._PACKAGE.glob(pattern)}
    modules = [module for name, module in sys.modules.items() if name.startswith("specrunner.graph.operations")]
    assert {module.__file__ for module in modules} <= set(map(str, covered))
    assert all(any(linking._PACKAGE.glob(pattern)) for pattern in linking.CODE_SOURCES)
