"""Labels such as `North`, `NORTH` and `North.`, which may be one group or, as with `AA` and `Aa`, several."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from specrunner.data.datum import Datum
from specrunner.data.names import columns_in_use, positions_of
from specrunner.errors import SpecError
from specrunner.spec.sections import DataFile


def with_one_spelling(data: dict[str, Datum], file: DataFile, used: Collection[str] | None) -> dict[str, Datum]:
    """The data, in which a column with such labels is unreadable unless the file's options say which they are."""
    names, wanted = list(data), columns_in_use(used, list(data))
    as_typed, merged = (positions_of(option, names) for option in (file.labels, file.merge_labels))
    for at, (name, datum) in enumerate(data.items()):
        if datum.is_text and (at in merged or (at not in as_typed and name in wanted)):
            data[name] = _respelt(name, datum, at in merged)
    return data


def _respelt(name: str, datum: Datum, merge: bool) -> Datum:
    cells = datum.values.ravel().tolist()
    labels = [*filter(None, set(cells))]
    keys = re.sub(r"[. \xa0](?!\d)|[ \xa0](?<!\d.)", "", "\0".join(labels).casefold()).split("\0")
    if len(set(keys)) >= len(labels):
        return datum
    key_of = dict(zip(labels, keys, strict=False))
    commonest = {key_of[label]: label for label, _ in reversed(Counter(filter(None, cells)).most_common())}
    usual = {label: commonest[key] for label, key in key_of.items()}
    if merge:
        return replace(datum, values=np.array([*map(usual.get, cells)], dtype=object).reshape(datum.values.shape))
    at, rare = next((at, cell) for at, cell in enumerate(cells) if usual.get(cell, cell) != cell)
    message = f'{name} has both "{rare[:60]}" and "{usual[rare][:60]}", which could be one label or two.'
    hint = f"Beside path, write merge_labels: [{name}] to make them one, or labels: [{name}] to keep them as typed."
    hint += "\nUnder labels, NA is a label too, and only an empty cell is missing." * (None in cells)
    span = datum.locate(tuple(map(int, np.unravel_index(at, datum.values.shape))))
    return replace(datum, unreadable=datum.unreadable or SpecError(span, message, hint))
