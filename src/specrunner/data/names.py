"""Finding a column by a name that may differ from its header in letter case and spaces."""

from collections.abc import Iterable, Sequence

from specrunner.errors import SpecError, suggestion
from specrunner.spec.forms import Text


def folded(name: str) -> str:
    """The name in lower case and with single spaces."""
    return " ".join(name.split()).casefold()


def positions_of(chosen: Iterable[Text], names: Sequence[str]) -> list[int]:
    """The positions in `names` of the columns that an option lists. An exact match is preferred."""
    positions = []
    for text in chosen:
        name = text.value.strip("`")
        exact = [at for at, other in enumerate(names) if other == name]
        matches = exact or [at for at, other in enumerate(names) if folded(other) == folded(name)]
        if not matches:
            hint = suggestion(name, filter(None, names), "columns")
            raise SpecError(text.span, f"The file has no column {name}.", hint)
        positions.extend(matches)
    return positions
