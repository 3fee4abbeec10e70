"""The plain PyMC model, as an expert would write it. It is the exported script's, so that the two cannot differ."""

import warnings
from typing import Any

import numpy as np
import pymc as pm

from specrunner.backends.programs.program import exported_program
from specrunner.backends.programs.pymc_script import PyMCScript, plain_labels
from specrunner.model.records import Model


def pymc_model(model: Model) -> pm.Model:
    """A new PyMC model with the same log density. Raises `SpecError` for what PyMC cannot state."""
    return built(PyMCScript(exported_program(model)))


def built(script: PyMCScript) -> pm.Model:
    """The model that a script makes. Its data and labels are handed over as values, and are never part of code."""
    namespace: dict[str, Any] = {
        "data": {name: datum.values for name, datum in script.data.items()},
        "coords": {name: plain_labels(labels) for name, labels in script.coords.items()},
    }
    # The new model must not become part of one that the caller has open.
    source = script.source().replace("with pm.Model(", "with pm.Model(model=None, ")
    with (
        warnings.catch_warnings(action="ignore", category=pm.exceptions.ImputationWarning),
        np.errstate(invalid="ignore"),
    ):
        exec(compile(source, "<generated PyMC model>", "exec"), namespace)
    return namespace["model"]
