"""Arrow arrays to and from NumPy by their buffers, since Arrow's own conversions import pandas."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa


def flags(array: pa.Array) -> np.ndarray:
    """A boolean array without nulls, in NumPy."""
    if not len(array):
        return np.zeros(0, dtype=bool)
    bits = np.unpackbits(np.frombuffer(array.buffers()[1], dtype=np.uint8), bitorder="little")
    return bits[array.offset : array.offset + len(array)].astype(bool)


def numbers(array: pa.Array, dtype: type) -> np.ndarray:
    """A numeric array without nulls, in NumPy."""
    if not len(array):
        return np.zeros(0, dtype=dtype)
    return np.frombuffer(array.buffers()[1], dtype=dtype)[array.offset : array.offset + len(array)]


def selected(array: pa.Array, keep: np.ndarray) -> pa.Array:
    """The elements at which `keep` is true."""
    if keep.all():
        return array
    bits = pa.py_buffer(np.packbits(keep, bitorder="little"))
    return array.filter(pa.Array.from_buffers(pa.bool_(), len(keep), [None, bits]))


def texts(cells: Sequence[str]) -> pa.Array:
    encoded = [cell.encode(errors="replace") for cell in cells]
    offsets = np.cumsum([0, *map(len, encoded)]).astype(np.int32)
    return pa.StringArray.from_buffers(len(cells), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded)))
