"""A problem set: a file with a title and the paths of several specs."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Annotated

from pydantic import Field

from specrunner.errors import Mistakes, Span, SpecError
from specrunner.frozen import frozen
from specrunner.spec.access import Folders, refuse_forbidden_files, refuse_forbidden_paths
from specrunner.spec.forms import FILLED, TEXT, Record, Text, each, several
from specrunner.spec.load import load_text, spec_text
from specrunner.spec.records import PACKED, Spec
from specrunner.spec.sections import NOWHERE, Place
from specrunner.spec.yaml.compose import compose
from specrunner.spec.yaml.nodes import Entries

_MOST_PROBLEMS = 50
# Only a file with this key can be a set, so no other is parsed twice.
_MENTIONS_PROBLEMS = re.compile(r"""problems["']?\s*:""")


class ProblemList(Record):
    """A set's own file."""

    span: Place = NOWHERE
    file: Annotated[str, FILLED]
    source: Annotated[str, FILLED] = Field(repr=False)
    title: Annotated[Text | None, TEXT] = Field(default=None, description="The homework's title.")
    description: Annotated[Text | None, TEXT] = Field(default=None, description="Markdown, above the first problem.")
    problems: Annotated[tuple[Text, ...], several(TEXT)] = Field(description="The paths of the specs, in order.")
    files: Annotated[tuple[str, ...], PACKED] = Field(
        default=(), description="The text of each problem, by path. specrunner pack writes it."
    )


@frozen
class ProblemSet:
    """The set's own file, and the spec of each problem by its name: `coin` for `coin.yaml`."""

    listing: ProblemList
    specs: dict[str, Spec]

    @property
    def files_on_disk(self) -> list[Path]:
        """Where the problems are, and the files that they name, except those that are packed."""
        problems = zip(self.listing.problems, self.specs.values(), strict=True)
        own = [Path(spec.file) for written, spec in problems if written.packed is None]
        return [*own, *(path for spec in self.specs.values() for path in spec.files_on_disk)]

    def settings_by_problem(self, settings: Sequence[str]) -> dict[str, list[str]]:
        """Each problem's share of settings such as `coin.n=50`, without its name."""
        shares: dict[str, list[str]] = {name: [] for name in self.specs}
        for setting in settings:
            owner = max((name for name in shares if setting.startswith(f"{name}.")), key=len, default=None)
            if owner is None:
                hint = f"Begin it with the problem's name, as in {next(iter(shares))}.{setting}."
                raise SpecError(Span("--set"), f"{setting} names no problem of this set.", hint)
            shares[owner].append(setting.removeprefix(f"{owner}."))
        return shares


def load_spec_or_set(path: Path, allow: Folders = ()) -> Spec | ProblemSet:
    """What a file holds. A set's problems, and their data, are confined as a spec's data are."""
    text = spec_text(path, Span(str(path)))
    if listing := _listing(text, str(path)):
        return _with_problems(listing, path.parent, allow)
    spec = load_text(text, str(path), path.parent)
    refuse_forbidden_files(spec, allow)
    return spec


def _listing(text: str, file: str) -> ProblemList | None:
    if not _MENTIONS_PROBLEMS.search(text):
        return None
    mistakes = Mistakes()
    with mistakes.gathering():
        root = compose(unicodedata.normalize("NFC", text), file, mistakes)
        if not isinstance(root, Entries) or root.get("problems") is None or root.get("priors"):
            return None
        listing = ProblemList.read(root, span=root.source.span(0, 1), file=file, source=text)
    mistakes.raise_if_any()
    return listing


def _with_problems(listing: ProblemList, folder: Path, allow: Folders) -> ProblemSet:
    if len(listing.problems) > _MOST_PROBLEMS:
        raise SpecError(listing.problems[_MOST_PROBLEMS].span, f"A set holds at most {_MOST_PROBLEMS} problems.")
    named: dict[str, tuple[Text, Path]] = {}
    for written in listing.problems:
        path = PurePosixPath(written.value.replace("\\", "/"))
        name = path.stem.removesuffix(".packed")
        if path.suffix.lower() not in (".yaml", ".yml", ".json") or not name.strip(". "):
            raise SpecError(written.span, f"{written.value} is not the path of a spec.", "Write it as coin.yaml.")
        if name.casefold() in map(str.casefold, named):
            hint = "A problem is named by its file. List it once, or rename one of the two."
            raise SpecError(written.span, f"The set has a problem named {name} already.", hint)
        named[name] = written, folder / path
    refuse_forbidden_paths(named.values(), folder, allow)

    def load(name: str) -> Spec:
        written, path = named[name]
        if written.packed is None:
            spec = load_text(spec_text(path, written.span), str(path), path.parent)
        else:
            # A packed problem's path is only a name, and must not choose the folder that it may read.
            spec = load_text(written.packed.get(None, ""), str(path), folder)
        refuse_forbidden_files(spec, allow)
        return spec

    return ProblemSet(listing, dict(zip(named, each(load, named), strict=True)))
