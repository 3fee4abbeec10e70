"""Arrays kept on disk between runs. A cache that is damaged or cannot be written costs time, never an answer."""

import hashlib
import os
import tempfile
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, suppress
from pathlib import Path

import numpy as np

from specrunner import budgets

type Arrays = dict[str, np.ndarray]


def cache_folder() -> Path:
    import platformdirs

    return Path(os.environ.get("SPECRUNNER_CACHE") or platformdirs.user_cache_dir("specrunner"))


def _folder() -> Path:
    return cache_folder() / "sampling"


def without_numba_cache() -> AbstractContextManager[object]:
    """A context in which PyTensor neither reads nor writes Numba's code, and after which its settings are as before.

    With that cache, one seed gave different draws from cached and from fresh code.
    """
    import pytensor

    return pytensor.config.change_flags(numba__cache=False, numba__fastmath=False)


def digest(parts: Iterable[object]) -> str:
    """A hash of arrays and bytes by their contents, and of anything else by its repr."""
    total = hashlib.sha256()
    for part in parts:
        contents = part.tobytes() if isinstance(part, np.ndarray) else part
        total.update(hashlib.sha256(contents if isinstance(contents, bytes) else repr(contents).encode()).digest())
    return total.hexdigest()


def cached_arrays(key: str, compute: Callable[[], Arrays]) -> Arrays:
    """What `compute` returns, from disk if it is there. `key` is a digest of all that the arrays depend on."""
    with suppress(OSError):
        for path in _folder().glob(f"{key}-*.npz"):
            if path.name == _name_for(key, path):
                with suppress(OSError):  # a read-only cache still serves
                    path.touch()
                with np.load(path, allow_pickle=False) as archive:
                    return dict(archive)
    arrays = compute()
    if sum(array.nbytes for array in arrays.values()) < budgets.SAMPLE_CACHE_BYTES / 2:
        with suppress(OSError):
            _store(key, arrays)
    return arrays


def _name_for(key: str, path: Path) -> str:
    """The name that a file should have. It holds a checksum, so that a damaged file is never parsed."""
    with path.open("rb") as file:
        return f"{key}-{hashlib.file_digest(file, 'sha256').hexdigest()[:16]}.npz"


def _store(key: str, arrays: Arrays) -> None:
    """Write the file whole or not at all, and make room by deleting those used longest ago."""
    folder = _folder()
    folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    with tempfile.NamedTemporaryFile(dir=folder, suffix=".npz", delete=False) as file:
        np.savez(file, allow_pickle=False, **arrays)
    os.replace(file.name, folder / _name_for(key, Path(file.name)))
    used = 0
    for entry in sorted(folder.glob("*.npz"), key=os.path.getmtime, reverse=True):
        used += entry.stat().st_size
        if used > budgets.SAMPLE_CACHE_BYTES:
            entry.unlink(missing_ok=True)
