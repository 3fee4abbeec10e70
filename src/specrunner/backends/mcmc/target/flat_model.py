"""A target in PyMC: a flat variable for each free coordinate, and our log density as a potential."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt

from specrunner.backends.mcmc.target.density import Target
from specrunner.backends.pymc.tensors import tensor_backend
from specrunner.graph.interpreter import Program
from specrunner.graph.nodes import Node
from specrunner.graph.operations.entry import Tensor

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
