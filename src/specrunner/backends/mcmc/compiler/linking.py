"""A structure's machine code, from the cache or newly compiled, joined to its inputs."""

import ctypes
import math
import warnings
from contextlib import suppress
from functools import cache, lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from specrunner.backends.mcmc.cache import Arrays, cached_arrays, digest
from specrunner.backends.mcmc.compiler.structure import Structure
from specrunner.backends.mcmc.compiler.wrappers import CompiledDensity
from specrunner.graph.evaluation import numpy_rule
from specrunner.graph.nodes import Node
from specrunner.numerics.native import machine

_CALLBACK = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)

_PACKAGE = Path(__file__).parents[3]
# The files on the way from a graph to its object code. How the graph was built shows in its structure's key.
CODE_SOURCES = (
    "backends/mcmc/compiler/*.py",
    "graph/gradient.py",
    "graph/loops/*.py",
    "numerics/native/*.py",
    "graph/operations/*.py",
    "graph/interpreter.py",
    "graph/nodes.py",
    "budgets.py",
)


@cache
def source_digest(*patterns: str) -> str:
    """A digest of our source files that match these globs, which start inside the package."""
    paths = sorted({path for pattern in patterns for path in _PACKAGE.glob(pattern)})
    return digest(path.read_bytes() for path in paths)


@cache
def toolchain_digest() -> str:
    """A digest of all that decides the generated code, apart from the model."""
    libraries = map(version, ("llvmlite", "nutpie", "numpy", "scipy"))
    return digest([source_digest(*CODE_SOURCES), *libraries, machine.processor()])


def compiled_density(structure: Structure) -> CompiledDensity:
    callbacks = list(map(_callback, structure.in_numpy))
    addresses = [values.ctypes.data for values in structure.inputs.values()]
    table = np.array(addresses + [ctypes.cast(f, ctypes.c_void_p).value for f in callbacks], dtype=np.uintp)
    key = digest([toolchain_digest(), structure.key, [node.symbol.discrete for node in structure.free]])
    function = _loaded(cached_arrays(key, lambda: _compiled(structure))["code"].tobytes())
    return CompiledDensity(function.address, table.ctypes.data, not callbacks, (function, table, structure, callbacks))


@lru_cache(maxsize=16)
def _loaded(code: bytes) -> machine.NativeFunction:
    return machine.load(code, "log_density")


def _compiled(structure: Structure) -> Arrays:
    from specrunner.backends.mcmc.compiler.adjoints import gradients
    from specrunner.backends.mcmc.compiler.loops import module_text
    from specrunner.backends.mcmc.compiler.lowering import lowered

    density, positions = lowered(structure)
    return {"code": np.frombuffer(machine.object_code(module_text(density, gradients(density, positions))), np.uint8)}


def _callback(node: Node) -> Any:
    """A C function that computes the node by NumPy, from its arguments end to end."""
    rule = numpy_rule(node)

    def call(arguments: int, result: int) -> None:
        values = _array_at(result, node.size)
        values[:] = math.nan
        given = _array_at(arguments, len(node.args) * node.size).reshape(-1, *node.shape)
        with suppress(ArithmeticError, ValueError), np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            values[:] = np.ravel(rule(*map(np.array, given)))

    return _CALLBACK(call)


def _array_at(address: int, size: int) -> np.ndarray:
    return np.frombuffer((ctypes.c_double * size).from_address(address))
