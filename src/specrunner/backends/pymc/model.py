"""The model as PyMC has it: a flat variable for each free coordinate, and our log density as a potential."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt

from specrunner.backends.mcmc.target.density import Target, target_of
from specrunner.backends.mcmc.target.structure import structure_of
from specrunner.backends.pymc.tensors import tensor_backend
from specrunner.graph.interpreter import Program
from specrunner.graph.nodes import Node, unknowns_of
from specrunner.graph.operations.entry import Tensor
from specrunner.model.records import Model
from specrunner.posterior.datatree import exported_names

_FARTHEST_COUNT = 10**12


@dataclass(frozen=True)
class PyMCTarget:
    """A PyMC model with its variable for each block of coordinates, and shared `inputs` as in the structure."""

    model: pm.Model
    variables: dict[Node, Tensor]
    inputs: list[Tensor]


def build(target: Target) -> PyMCTarget:
    with pm.Model(model=None) as model:
        variables: dict[Node, Tensor] = {}
        for node in target.free:
            name = f"{node.symbol.name.replace('::', ':').strip(':').replace('/', '_')}_free{len(variables)}"
            variables[node] = _variable(name, node)
        inputs = _shared(target.structure.inputs)
        pm.Potential("log_density", _tensor(target.density, variables, inputs))
    return PyMCTarget(model, variables, list(inputs.values()))


def pymc_model(model: Model) -> pm.Model:
    """The model for a notebook. Each unknown is a `Deterministic`, unless it is summed out or drawn afterwards."""
    target = target_of(model)
    built = build(target)
    with built.model:
        for name in exported_names(model):
            node = target.conditionals.resolve(model.values[name])
            if node.unknowns and unknowns_of([node]) <= built.variables.keys():
                inputs = _shared(structure_of(node, ()).inputs)
                pm.Deterministic(name.replace("/", "_"), _tensor(node, built.variables, inputs))
    return built.model


def _variable(name: str, node: Node) -> Tensor:
    """A variable with a constant prior, of the kind from which PyMC can tell which step method suits."""
    if not node.symbol.discrete:
        return pm.Flat(name, shape=node.shape)
    low, high = max(node.symbol.low, -_FARTHEST_COUNT), min(node.symbol.high, _FARTHEST_COUNT)
    if (low, high) == (0, 1):
        return pm.Bernoulli(name, 0.5, shape=node.shape)
    if low == 0 and high < 20:
        return pm.Categorical(name, np.full(int(high) + 1, 1 / (high + 1)), shape=node.shape)
    return pm.DiscreteUniform(name, math.ceil(low), math.floor(high), shape=node.shape)


def _shared(inputs: Mapping[Node, np.ndarray]) -> dict[Node, Tensor]:
    return {node: pytensor.shared(value, shape=value.shape, borrow=True) for node, value in inputs.items()}


def _tensor(node: Node, variables: Mapping[Node, Tensor], inputs: Mapping[Node, Tensor]) -> Tensor:
    values = {key: pt.cast(variable, "float64") for key, variable in variables.items()}
    return Program([node], tensor_backend(inputs))(values)[0]
