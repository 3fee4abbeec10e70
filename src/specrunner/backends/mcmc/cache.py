"""Arrays kept on disk between runs. Whatever goes wrong here costs time, never an answer."""

import hashlib
import os
import tempfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np

type Arrays = dict[str, np.ndarray]

MOST_BYTES = 500_000_000


def folder() -> Path:
    import platformdirs

    return Path(os.environ.get("SPECRUNNER_CACHE") or platformdirs.user_cache_dir("specrunner")) / "sampling"


def digest(parts: Iterable[object]) -> str:
    """Arrays and bytes count by their contents, and anything else by its repr."""
    total = hashlib.sha256()
    for part in parts:
        contents = part.tobytes() if isinstance(part, np.ndarray) else part
        total.update(hashlib.sha256(contents if isinstance(contents, bytes) else repr(contents).encode()).digest())
    return total.hexdigest()


def remembered(key: str, compute: Callable[[], Arrays]) -> Arrays:
    """`key` is a digest of all that the arrays depend on."""
    path = folder() / f"{key}.npz"
    # A damaged archive fails its checksums, or in any of a dozen other ways.
    with suppress(Exception), path.open("rb") as file:
        found = dict(np.load(file, allow_pickle=False))
        if found.pop("contents", np.array([])).tolist() == [key, *found]:
            with suppress(OSError):
                path.touch()
            return found
    arrays = compute()
    if sum(array.nbytes for array in arrays.values()) < MOST_BYTES / 2:
        with suppress(OSError):
            _store(path, {**arrays, "contents": np.array([key, *arrays])})
    return arrays


def _store(path: Path, arrays: Arrays) -> None:
    """The file appears whole or not at all, and those used longest ago make room for it."""
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    with tempfile.NamedTemporaryFile(dir=path.parent, suffix=".npz", delete=False) as file:
        np.savez(file, allow_pickle=False, **arrays)
    os.replace(file.name, path)
    used = 0
    for entry, status in sorted(((p, p.stat()) for p in path.parent.glob("*.npz")), key=lambda e: -e[1].st_mtime):
        if (used := used + status.st_size) > MOST_BYTES:
            entry.unlink(missing_ok=True)
