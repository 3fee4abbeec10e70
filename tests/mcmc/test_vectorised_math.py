"""The vectorised exp and logs, against the C library."""

import ctypes

import numpy as np
import pytest

from specrunner.numerics.native import machine
from specrunner.numerics.native.instructions import DECLARATIONS
from specrunner.numerics.native.vectorised_math import VECTORISED

_SIZES = np.concatenate([np.geomspace(5e-324, 1e308, 3000), np.linspace(0, 3, 3001), np.linspace(700, 750, 501)])
POINTS = np.concatenate([_SIZES, -_SIZES, 1 + _SIZES[:1500], _SIZES[:1500] - 1, [np.inf, -np.inf, np.nan]])


@pytest.mark.parametrize("name", [name.lower() for name in VECTORISED])
def test_agrees_to_the_last_digits(name):
    text = (
        f"{DECLARATIONS}\ndefine double @f(double %x) {{\n%y = call double @vector_{name}(double %x)\nret double %y\n}}"
    )
    function = machine.load(machine.object_code(text), "f")
    ours = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)(function.address)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(list(map(ours, POINTS)), getattr(np, name)(POINTS), rtol=1e-15, atol=1e-323)
