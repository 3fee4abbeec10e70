"""Names and labels as people write them."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from specrunner.errors import SpecError, suggestion
from specrunner.spec.forms import Text

ROW_LABEL = "row_label"
MISSING_MARKS = ("NA", "NaN", "nan", "#N/A", "<NA>")
_NUMBER = re.compile(r"[-+−]?[$€£]?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?%?")


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def holds_numbers(cells: Iterable[str]) -> bool:
    return all(is_number(cell) or cell in ("", *MISSING_MARKS) for cell in cells)


def as_label(cell: object) -> str:
    """A typed cell as people would write it: 3 for 3.0, and a date without its midnight."""
    return cell if isinstance(cell, str) else str(cell).removesuffix(" 00:00:00").removesuffix(".0")


def folded(name: str) -> str:
    """The name in lower case and with single spaces."""
    return " ".join(name.split()).casefold()


def columns_listed(option: Sequence[Text] | bool, names: Sequence[str]) -> list[str]:
    """The columns that an option lists, spelt as in `names`. Raises for one that is not there."""
    texts = () if isinstance(option, bool) else option
    found = as_spelt([text.value.strip("`") for text in texts], names)
    for text, name in zip(texts, found, strict=True):
        if name not in names:
            raise SpecError(text.span, f"The file has no column {name}.", suggestion(name, names, "columns"))
    return found


def as_spelt(names: Sequence[str], used: Collection[str]) -> list[str]:
    """The header, in which a name takes the spec's spelling if they differ only in letter case or spaces."""
    places, spellings = Counter(map(folded, names)), Counter(map(folded, {*used}))
    spelling = {key: name for name in used if places[key := folded(name)] == spellings[key] == 1}
    return [spelling.get(folded(name), name) for name in names]


def axis_labels(names: Sequence[str]) -> np.ndarray:
    """The labels in a header: numbers if all of them are, and otherwise text."""
    if all(re.fullmatch(r"[-+]?(?!0\d)(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?", name) for name in names):
        return np.array([float(name.replace(",", ".")) for name in names])
    return np.array([name or None for name in names], dtype=object)


def in_range(name: str, header: Sequence[str]) -> Sequence[str]:
    """The columns that a name such as `age:weight` stands for; none if it is no range of this header."""
    first, _, last = name.partition(":")
    is_range = last and name not in header and first in header and last in header
    return header[header.index(first) : header.index(last) + 1] if is_range else ()


def columns_in_use(used: Collection[str] | None, header: Sequence[str]) -> set[str]:
    """The names in `used` and in its ranges; with None, the whole header."""
    return {*header} if used is None else {*used, *(column for name in used for column in in_range(name, header))}
