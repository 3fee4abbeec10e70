"""Writing files so that nothing is lost: all of them or none, and never over somebody's own work."""

import errno
import hashlib
import json
import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PureWindowsPath

from filelock import FileLock, Timeout

from specrunner.errors import Span, SpecError, listed

type Content = bytes | Callable[[Path], object]
"""The bytes, or a function that writes them to the path it is given."""

type Manifest = dict[str, list[str]]
"""For each file that we wrote, the digests that it may have: two while it is being replaced."""

STATE_FOLDER = ".specrunner"
_WAIT_SECONDS = 60
_ELSEWHERE = "Nothing was changed. Move or delete it, or choose another place with -o."


class PublishError(SpecError):
    """The place for the output cannot take it."""

    def __init__(self, path: Path, message: str, hint: str = _ELSEWHERE) -> None:
        super().__init__(Span(str(path)), message, hint)


def publish(
    folder: Path, files: Mapping[str, Content], owner: str = "report", taken_in: Mapping[str, bytes] | None = None
) -> None:
    """Make `files`, by relative path with forward slashes, the files that `owner` has in `folder`.

    Those that it wrote before and that are no longer wanted are removed, unless they have been edited since.
    Commands that may share a folder each use their own `owner`. A file in `taken_in` may be replaced while it has
    that content, whoever wrote it: the caller has kept what it says.
    """
    for name in files:
        if not _is_inside(name):
            raise PublishError(folder, f"{name!r} cannot be the name of a file in this folder", "")
    if len({name.casefold() for name in files}) < len(files):
        raise PublishError(folder, "two files would have names that differ only in case", "")
    state = folder / STATE_FOLDER
    try:
        _refuse_link(folder, f"{STATE_FOLDER}/lock")
        state.mkdir(parents=True, exist_ok=True)
        with FileLock(state / "lock", timeout=_WAIT_SECONDS):
            for leftover in state.glob("staging-*"):
                shutil.rmtree(leftover, ignore_errors=True)
            # Files made in a folder of tempfile's would stay readable only by their owner, on Windows.
            staging = state / f"staging-{os.urandom(8).hex()}"
            staging.mkdir()
            try:
                manifest = state / f"{hashlib.sha256(os.fsencode(owner)).hexdigest()[:16]}.json"
                _publish(folder, files, manifest, staging, taken_in or {})
            finally:
                shutil.rmtree(staging, ignore_errors=True)
    except Timeout:
        raise PublishError(folder, "another run is still writing here", "Try again when it has finished.") from None
    except OSError as error:
        named = [Path(name) for name in (error.filename2, error.filename) if isinstance(name, str | Path)]
        held = [path for path in named if path.is_relative_to(folder) and state not in path.parents]
        if isinstance(error, PermissionError) and held and os.path.isfile(held[0]) and os.access(folder, os.W_OK):
            hint = "Earlier files are as they were. If it is open in another program, such as Excel, close it there."
            raise PublishError(held[0], f"this file cannot be replaced: {error.strerror}", hint) from None
        remedy = "Free some space" if error.errno in (errno.ENOSPC, errno.EDQUOT) else "Make it a writable folder"
        hint = f"Earlier files are as they were. {remedy}, or choose another place with -o."
        raise PublishError(folder, f"cannot write here: {error.strerror or error}", hint) from None


def publish_file(path: Path, content: Content) -> None:
    """Write one file, with the guarantees of `publish`."""
    publish(path.parent, {path.name: content}, owner=f"file {path.name}")


def _is_inside(name: str) -> bool:
    """Whether a relative path stays within the folder, and out of our state folder, on any system."""
    parts = name.split("/")
    escapes = PureWindowsPath(name).drive or "\\" in name or "\0" in name or {"", ".", ".."} & set(parts)
    return not escapes and parts[0].casefold() != STATE_FOLDER


def _link_on_the_way(folder: Path, name: str) -> Path | None:
    """The first symbolic link or junction met from `folder / name` up to the folder, if any."""
    steps = (folder / step for step in (Path(name), *Path(name).parents[:-1]))
    return next((step for step in steps if step.is_symlink() or step.is_junction()), None)


def _refuse_link(folder: Path, name: str) -> None:
    if link := _link_on_the_way(folder, name):
        raise PublishError(link, "this is a symbolic link, which is never written through")


def _digest(path: Path, known: Sequence[str] = ()) -> str | None:
    """The file's digest; or a `known` one that it would have with other line ends, which Git may have changed."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    if not known or digest in known:
        return digest
    unix = path.read_bytes().replace(b"\r\n", b"\n")
    others = (hashlib.sha256(text).hexdigest() for text in (unix, unix.replace(b"\n", b"\r\n")))
    return next((other for other in others if other in known), digest)


def _read_manifest(path: Path) -> Manifest:
    """The stored manifest. A damaged one is empty, which can lead to a refusal but never to a loss."""
    try:
        stored = json.loads(path.read_bytes()) if path.is_file() else {}
        return {name: [*map(str, digests)] for name, digests in stored.items() if _is_inside(name)}
    except (ValueError, TypeError, AttributeError, RecursionError):
        return {}


def _write(path: Path, content: Content) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    if callable(content):
        content(path)
    else:
        path.write_bytes(content)
    with path.open("rb+") as file:
        # A full disk may show only now.
        os.fsync(file.fileno())
    return path


def _publish(
    folder: Path, files: Mapping[str, Content], manifest: Path, staging: Path, taken_in: Mapping[str, bytes]
) -> None:
    """Stage the files, refuse if somebody's own work is in the way, and swap them in. The lock is held."""
    staged = {name: _write(staging / "new" / name, content) for name, content in files.items()}
    new = {name: [str(_digest(path))] for name, path in staged.items()}
    old = _read_manifest(manifest)
    old |= {name: [*old.get(name, []), hashlib.sha256(content).hexdigest()] for name, content in taken_in.items()}
    for name in files:
        _refuse_link(folder, name)
        for parent in Path(name).parents[:-1]:
            if (folder / parent).is_file():
                raise PublishError(folder / parent, "this is a file, where the report needs a folder")
    reachable = [name for name in new | old if not _link_on_the_way(folder, name)]
    present = {name: _digest(folder / name, old.get(name, [])) for name in reachable}
    changed = [name for name in files if present[name] not in new[name]]
    theirs = [name for name in changed if (folder / name).exists() and present[name] not in old.get(name, [])]
    if theirs:
        why = "has been edited since it was written" if theirs[0] in old else "was not written by specrunner"
        others = f"\nAlso in the way: {listed(theirs[1:])}." if theirs[1:] else ""
        raise PublishError(folder / theirs[0], f"this file {why}, and will not be overwritten", _ELSEWHERE + others)
    stale = [name for name in old if name not in files and present.get(name) in old[name]]
    if not changed and new == old:
        return

    # If the process is killed among the renames, this lets the next run know both versions for ours.
    either = {name: new.get(name, []) for name in new | old}
    for name in (*stale, *changed):
        either[name] = [present.get(name) or "", *either[name]]
    during = _write(staging / "during", json.dumps(either, indent=1).encode())
    after = _write(staging / "after", json.dumps(new, indent=1).encode())
    os.replace(during, manifest)
    _swap(folder, dict.fromkeys(stale) | {name: staged[name] for name in changed}, staging / "old")
    with suppress(OSError):
        os.replace(after, manifest)
    for name in stale:
        with suppress(OSError):
            for parent in Path(name).parents[:-1]:
                (folder / parent).rmdir()


def _swap(folder: Path, changes: Mapping[str, Path | None], backups: Path) -> None:
    """Move each file into place, or remove it; on any failure or interruption, put everything back."""
    for name in changes:
        if (folder / name).exists():
            (backups / name).parent.mkdir(parents=True, exist_ok=True)
            try:
                os.link(folder / name, backups / name)
            except OSError:  # Not every file system has hard links.
                shutil.copy2(folder / name, backups / name)
    begun = []
    try:
        for name, source in changes.items():
            begun.append(name)
            if source is None:
                (folder / name).unlink()
            else:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                os.replace(source, folder / name)
    except BaseException:
        for name in reversed(begun):
            with suppress(OSError):
                if (backups / name).exists():
                    os.replace(backups / name, folder / name)
                else:
                    (folder / name).unlink()
        raise
