"""Which files a spec may read. A spec may be a stranger's, so only the person who runs it can widen this."""

import os
from collections.abc import Iterable
from pathlib import Path

from specrunner.errors import Span, SpecError
from specrunner.spec.forms import Text, each
from specrunner.spec.records import Spec

type Folders = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


def lies_within(path: Path, folder: Path) -> bool:
    """Whether `path` leads to a place under `folder`, with links resolved, and passes through no hidden name.

    The hidden names that lead to `folder` itself do not count.
    """
    if "\0" in str(path):
        return False
    real_path, real_folder = Path(os.path.realpath(path)), Path(os.path.realpath(folder))
    if not real_path.is_relative_to(real_folder):
        return False
    written = set(path.parts) - {"..", *folder.absolute().parts, *real_folder.parts}
    return not any(name.startswith(".") for name in (*written, *real_path.relative_to(real_folder).parts))


def refuse_forbidden_files(spec: Spec, allow: Folders = ()) -> None:
    """Raise for each data file outside the readable folders, in the same words whether or not the file exists."""
    refuse_forbidden_paths([(file.path, file.location(spec.folder)) for file in spec.data_files], spec.folder, allow)


def refuse_forbidden_paths(paths: Iterable[tuple[Text, Path]], folder: Path, allow: Folders = ()) -> None:
    """Likewise for any paths that a file in `folder` names, each as written and with where it leads."""
    folders = [folder, *_current_folder(), *_granted_folders(allow)]

    def check(named: tuple[Text, Path]) -> None:
        written, path = named
        if not written.packed and not any(lies_within(path, readable) for readable in folders):
            hint = (
                "A spec reads only under its own folder or the current one (unless that is your home folder or above),"
                "\nand never through a hidden name. If you trust it, grant the file's folder with --allow DIR."
            )
            raise SpecError(written.span, f"This spec may not read {written.value}.", hint)

    each(check, paths)


def _current_folder() -> list[Path]:
    """The current folder, or none if it is the home folder or above it."""
    current = Path.cwd().resolve()
    home = Path(os.path.expanduser("~")).resolve()
    return [] if home.is_relative_to(current) else [current]


def _granted_folders(allow: Folders) -> list[Path]:
    """The folders of `allow`, which must exist, and those listed in SPECRUNNER_ALLOW."""
    given = [allow] if isinstance(allow, str | os.PathLike) else list(allow)
    for folder in given:
        if not os.path.isdir(os.path.expanduser(folder)):
            raise SpecError(Span("--allow"), f"There is no folder {folder}.", "Name the folder that holds the data.")
    listed = os.environ.get("SPECRUNNER_ALLOW", "").split(os.pathsep)
    return [Path(os.path.expanduser(folder)) for folder in (*given, *listed) if folder]
