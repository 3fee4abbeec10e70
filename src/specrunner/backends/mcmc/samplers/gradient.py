"""A target's log density and gradient, as a C function. Code is compiled once for each structure of model."""

import ctypes
import math
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import cache, lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from specrunner.backends.mcmc.cache import Arrays, cached_arrays, digest, without_numba_cache
from specrunner.backends.mcmc.compiler.wrappers import wrapper
from specrunner.backends.mcmc.samplers.nuts import CompiledDensity
from specrunner.backends.mcmc.target.density import Target
from specrunner.numerics.native import machine

_POINTER = ctypes.c_void_p
_SIGNATURE = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_uint64, _POINTER, _POINTER, _POINTER, _POINTER)
_AT_ROWS = ctypes.CFUNCTYPE(None, _POINTER, _POINTER, ctypes.c_uint64, ctypes.c_uint64, _POINTER, _POINTER, _POINTER)
_NOT_FINITE = 4

_PACKAGE = Path(__file__).parents[3]
# The files on the way from a graph to its object code. How the graph was built shows in its structure's key.
CODE_SOURCES = (
    "backends/mcmc/compiler/*.py",
    "backends/mcmc/samplers/gradient.py",
    "backends/mcmc/target/structure.py",
    "backends/mcmc/target/flat_model.py",
    "backends/pymc/loops.py",
    "backends/pymc/tensors.py",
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
    libraries = map(version, ("pymc", "pytensor", "llvmlite", "nutpie", "numpy", "scipy"))
    return digest([source_digest(*CODE_SOURCES), *libraries, machine.processor()])


class Gradient:
    """A target's compiled log density. Calling it at a position gives the log density and its gradient.

    The log density is −∞ wherever it or its gradient is not finite. Along a discrete coordinate the slope is 0.
    """

    def __init__(self, target: Target) -> None:
        self.size, inputs = target.size, list(target.structure.inputs.values())
        table = np.array([values.ctypes.data for values in inputs], dtype=np.uintp)
        key = digest([toolchain_digest(), target.structure.key, [node.symbol.discrete for node in target.free]])
        code = cached_arrays(key, lambda: _compiled(target))["code"].tobytes()
        function = _loaded(code) if code else _through_numba(target)
        self.density = CompiledDensity(function.address, table.ctypes.data, bool(code), (function, table, inputs))
        self._call = _SIGNATURE(function.address)
        self._scratch = np.zeros(2 * self.size + 1)
        self._addresses = [self._scratch.ctypes.data + 8 * self.size * i for i in range(3)]

    def __call__(self, position: np.ndarray) -> tuple[float, np.ndarray]:
        return self.height(position), self._scratch[self.size : -1].copy()

    def height(self, position: np.ndarray) -> float:
        """The log density at one position."""
        self._scratch[: self.size] = position
        return -math.inf if self._call(self.size, *self._addresses, self.density.inputs) else self._scratch.item(-1)

    def at_rows(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The log densities and the gradients at one or more positions."""
        positions = np.ascontiguousarray(positions, dtype=float)
        gradients, log_densities = np.zeros_like(positions), np.zeros(len(positions))
        arrays = (array.ctypes.data for array in (positions, gradients, log_densities))
        _AT_ROWS(wrapper("at_rows").address)(self.density.address, self.density.inputs, *positions.shape, *arrays)
        return log_densities, gradients


@lru_cache(maxsize=16)
def _loaded(code: bytes) -> machine.NativeFunction:
    return machine.load(code, "log_density")


def _differentiated(target: Target) -> tuple[list[Any], list[Any], list[Any]]:
    """In PyTensor: the log density followed by its gradient, then the coordinates, then the inputs."""
    import pytensor.tensor as pt
    from pytensor.gradient import grad

    from specrunner.backends.mcmc.target.flat_model import build

    built = build(target)
    coordinates = [built.model.rvs_to_values[variable] for variable in built.variables.values()]
    # The variables are flat, so the potential is the whole log density.
    (density,) = built.model.replace_rvs_by_values(built.model.potentials)
    smooth = [variable for variable in coordinates if variable.dtype == "float64"]
    gradients: Any = grad(density, smooth, disconnected_inputs="ignore")
    by_variable = dict(zip(smooth, gradients, strict=True))
    return [density, *(by_variable.get(v, pt.zeros(v.type.shape)) for v in coordinates)], coordinates, built.inputs


def _compiled(target: Target) -> Arrays:
    """The object code, which is empty if the graph has an operation that we do not compile."""
    from specrunner.backends.mcmc.compiler.loops import module_text
    from specrunner.backends.mcmc.compiler.steps import Unsupported, steps_of

    try:
        density, *gradients = steps_of(*_differentiated(target))
    except Unsupported:
        return {"code": np.zeros(0, np.uint8)}
    return {"code": np.frombuffer(machine.object_code(module_text(density, gradients)), np.uint8)}


def _through_numba(target: Target) -> machine.NativeFunction:
    """The same C function, as a callback into what PyTensor compiles with Numba."""
    import pymc as pm
    import pytensor.tensor as pt

    outputs, coordinates, _ = _differentiated(target)
    with without_numba_cache(), warnings.catch_warnings(action="ignore"):
        joined = pt.concatenate([output.ravel() for output in outputs])
        compiled: Callable[..., np.ndarray] = pm.compile(coordinates, joined, mode="NUMBA", on_unused_input="ignore")
        # Numba compiles at the first call, which must be made under these settings.
        with suppress(ArithmeticError, ValueError), np.errstate(all="ignore"):
            compiled(*(np.zeros(v.type.shape, v.dtype) for v in coordinates))

    def call(size: int, position: int, gradient: int, density: int, inputs: int) -> int:
        values = target.bindings(_array_at(position, size).copy())
        try:
            with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
                results = compiled(*(x.astype(v.dtype) for x, v in zip(values.values(), coordinates, strict=True)))
        except (ArithmeticError, ValueError):  # such as a matrix that is not positive definite
            return _NOT_FINITE
        _array_at(density, 1)[:], _array_at(gradient, size)[:] = results[:1], results[1:]
        return 0 if np.isfinite(results).all() else _NOT_FINITE

    callback = _SIGNATURE(call)
    return machine.NativeFunction(ctypes.cast(callback, _POINTER).value or 0, callback)


def _array_at(address: int, size: int) -> np.ndarray:
    return np.frombuffer((ctypes.c_double * size).from_address(address))
