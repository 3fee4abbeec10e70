"""The data of a file that holds named values, not cells: arrays, lists of them, and data frames."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from specrunner.data.datum import Datum, unread
from specrunner.data.formats import Contents
from specrunner.data.frames import datum_of
from specrunner.data.matrices import with_named_axes
from specrunner.data.names import ROW_LABEL, as_spelt, columns_in_use, positions_of
from specrunner.errors import Span, SpecError, suggestion
from specrunner.spec.files import code_page_caution
from specrunner.spec.sections import DataFile

_ROWS_ALWAYS_READ = 20_000


def value_data(
    file: DataFile, contents: Contents, used: Collection[str] | None, inline: Mapping[str, Datum]
) -> dict[str, Datum]:
    """Each value by its name. A data frame gives its columns, and a list that the spec does not name its entries."""
    top, short = contents.values, Path(contents.file).name
    if file.sheet:
        names = [*map(str, top)] if isinstance(top, dict) else []
        if file.sheet.value not in names:
            hint = suggestion(file.sheet.value, names, "objects") or "Remove sheet."
            raise SpecError(file.sheet.span, f"{short} has no object {file.sheet.value}.", hint)
        top = {file.sheet.value: top[file.sheet.value]}
    found = list(_entries("", top, used))
    is_nameless = [name for name, _, _ in found] == [""]
    idle = file.model_fields_set & {"separator", "decimal", "header", "wrapped", "all_rows"}
    if idle or (file.columns and not (is_nameless and len(file.columns) == 1)):
        message = f"{short} holds named values, not rows of text, so it takes no {min(idle, default='columns')}."
        raise SpecError(file.span, message, "Remove that option.")
    given = file.columns[0] if file.columns else file.matrix
    names = [given.value if given else short.partition(".")[0]] if is_nameless else [name for name, _, _ in found]
    names, data = as_spelt(names, used or ()), dict[str, Datum]()
    as_text, wanted = positions_of(file.labels, names), columns_in_use(used, names)
    dropped_by = positions_of(file.drop_missing, names) if isinstance(file.drop_missing, tuple) else []
    for at, (name, (own_name, value, axis)) in enumerate(zip(names, found, strict=True)):
        locate = partial(_place, contents, own_name)
        if axis and len(value) > _ROWS_ALWAYS_READ and name not in wanted and at not in dropped_by:
            datum = unread(len(value), locate(()))
        else:
            datum = datum_of(name, value, axis, locate, at in as_text)
        if name in data:
            hint = "Choose one object with sheet, as in file: {path: ..., sheet: trial}, or rename one."
            datum = replace(datum, unreadable=SpecError(datum.span, f"{short} has two values named {name}.", hint))
        data[name] = replace(datum, caution=code_page_caution(short, contents.guessed_code_page, datum.values.flat))
    if not file.matrix:
        return data
    if (matrix := data.get(file.matrix.value)) is None or matrix.values.ndim != 2:
        hint = suggestion("", (name for name in data if data[name].values.ndim == 2), "matrices")
        raise SpecError(file.matrix.span, f"{short} has no matrix {file.matrix.value}.", hint or "Save it as CSV.")
    return data | with_named_axes(matrix, file, {**data, **inline})


def _entries(name: str, value: Any, used: Collection[str] | None) -> Iterator[tuple[str, Any, str | None]]:
    """The name of each value within `value`, the value, and `row` if it is a column."""
    if hasattr(value, "columns"):
        if value.index.name or value.index.dtype.kind not in "iu":
            yield str(value.index.name or ROW_LABEL), value.index.to_numpy(), "row"
        yield from ((str(header), column, "row") for header, column in value.items())
    elif isinstance(value, list) and value and all(isinstance(record, dict) for record in value):
        for key in {key: None for record in value for key in record}:
            yield str(key), [record.get(key) for record in value], "row"
    elif isinstance(value, dict) and (
        not name or (name not in (used or ()) and not value.keys().isdisjoint(used or ()))
    ):
        for key, entry in value.items():
            yield from _entries(str(key), entry, used)
    else:
        yield name, value, None


def _place(contents: Contents, name: str, index: tuple[int, ...]) -> Span:
    """Where a value is: at its name in text, and in a binary file at its row and column, from 1."""
    if isinstance(contents.original, bytes):
        row, column = (max(at, 0) + 1 for at in (*index, 0, 0)[:2])
        return Span(contents.file, row, column)
    found = re.search(rf"(?<![\w.]){re.escape(name)}(?=[\"'`]?\s*(:|=|<-))", contents.original.text)
    return contents.original.span(*found.span()) if found else Span(contents.file)
