"""A target's log density and gradient, called from Python at one position or many."""

import ctypes
import math

import numpy as np

from specrunner.backends.mcmc.compiler.linking import compiled_density
from specrunner.backends.mcmc.compiler.wrappers import wrapper
from specrunner.backends.mcmc.target.density import Target

_POINTER = ctypes.c_void_p
_SIGNATURE = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_uint64, _POINTER, _POINTER, _POINTER, _POINTER)
_AT_ROWS = ctypes.CFUNCTYPE(None, _POINTER, _POINTER, ctypes.c_uint64, ctypes.c_uint64, _POINTER, _POINTER, _POINTER)


class Gradient:
    """A target's compiled log density. Calling it at a position gives the log density and its gradient.

    The log density is −∞ wherever it or its gradient is not finite. Along a discrete coordinate the slope is 0.
    """

    def __init__(self, target: Target) -> None:
        self.size, self.density = target.size, compiled_density(target.structure)
        self._call = _SIGNATURE(self.density.address)
        self._scratch = np.zeros(2 * self.size + 1)
        self._addresses = [self._scratch.ctypes.data + 8 * self.size * i for i in range(3)]

    def __call__(self, position: np.ndarray) -> tuple[float, np.ndarray]:
        return self.height(position), self._scratch[self.size : -1].copy()

    def height(self, position: np.ndarray) -> float:
        """The log density at one position."""
        self._scratch[: self.size] = position
        return -math.inf if self._call(self.size, *self._addresses, self.density.inputs) else self._scratch.item(-1)

    def at_rows(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The log densities and the gradients at rows of positions."""
        positions = np.ascontiguousarray(positions, dtype=float)
        gradients, log_densities = np.zeros_like(positions), np.zeros(len(positions))
        arrays = (array.ctypes.data for array in (positions, gradients, log_densities))
        if len(positions):  # the compiled loop runs at least once
            _AT_ROWS(wrapper("at_rows").address)(self.density.address, self.density.inputs, *positions.shape, *arrays)
        return log_densities, gradients
