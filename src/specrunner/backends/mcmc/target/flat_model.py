"""A target in PyMC: a flat variable for each free coordinate, and our log density as a potential."""

import ctypes
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Apply, Op

from specrunner.backends.mcmc.compiler.linking import compiled_density
from specrunner.backends.mcmc.target.density import Target
from specrunner.graph.nodes import Node
from specrunner.graph.operations.entry import Tensor

_FARTHEST_COUNT = 10**12


@dataclass(frozen=True)
class PyMCTarget:
    """A PyMC model with its variable for each block of coordinates."""

    model: pm.Model
    variables: dict[Node, Tensor]


def build(target: Target) -> PyMCTarget:
    with pm.Model(model=None) as model:
        variables: dict[Node, Tensor] = {}
        for node in target.free:
            name = f"{node.symbol.name.replace('::', ':').strip(':').replace('/', '_')}_free{len(variables)}"
            variables[node] = _variable(name, node)
        position = pt.concatenate([pt.cast(x, "float64").ravel() for x in variables.values()])
        pm.Potential("log_density", _Compiled(target)(position)[0])
    return PyMCTarget(model, variables)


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


class _Compiled(Op):
    """A compiled log density and its gradient."""

    def __init__(self, target: Target) -> None:
        self.density = compiled_density(target.structure)
        self.call = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_uint64, *[ctypes.c_void_p] * 4)(self.density.address)

    def make_node(self, position: Tensor) -> Apply:
        return Apply(self, [position], [pt.dscalar(), position.type()])

    def perform(self, node: Apply, inputs: Any, outputs: Any) -> None:
        position, slopes, height = np.array(inputs[0]), np.zeros(len(inputs[0])), np.zeros(())
        failed = self.call(len(position), *(x.ctypes.data for x in (position, slopes, height)), self.density.inputs)
        outputs[0][0], outputs[1][0] = np.array(-np.inf) if failed else height, slopes

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Tensor]:
        return [cotangents[0] * outputs[1]]
