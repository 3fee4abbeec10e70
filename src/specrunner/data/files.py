"""One file's data by name, whether it holds a table or named values."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from specrunner.data.columns import column_entries, headed_table, refuse_non_observations
from specrunner.data.datum import Datum, Entry, unreadable
from specrunner.data.formats import Contents, open_file
from specrunner.data.frames import datum_of
from specrunner.data.names import ROW_LABEL, as_spelt, columns_in_use, columns_listed
from specrunner.data.wide import wide_matrix, with_named_axes
from specrunner.errors import Span, SpecError, suggestion
from specrunner.spec.files import code_page_caution
from specrunner.spec.sections import DataFile

_CELLS_ALWAYS_READ = 200_000


def file_data(file: DataFile, folder: Path, used: set[str] | None, inline: Mapping[str, Datum]) -> dict[str, Datum]:
    """What one file gives, with all of its rows. Of a large file, only the columns in `used` are read."""
    contents = open_file(file.location(folder), file.path.span, file.encoding, file.path.packed)
    if contents.values is None and file.matrix:
        return with_named_axes(wide_matrix(file, contents, inline), file, inline)
    if contents.values is None:
        table = headed_table(file, contents, used or ())
        data = _named([*column_entries(table, file, used or ())], file, contents, used)
        refuse_non_observations(table, file, data.values())
        return data
    data = _named([*_value_entries(file, contents, used or ())], file, contents, used)
    matrices = [name for name, datum in data.items() if datum.values.ndim == 2]
    if file.matrix and file.matrix.value not in matrices:
        hint = suggestion("", matrices, "matrices") or "Save it as CSV."
        raise SpecError(file.matrix.span, f"{contents.path.name} has no matrix {file.matrix.value}.", hint)
    return data | with_named_axes(data[file.matrix.value], file, {**data, **inline}) if file.matrix else data


def _named(entries: list[Entry], file: DataFile, contents: Contents, used: set[str] | None) -> dict[str, Datum]:
    """The entries under the spec's spelling of their names, read as the file's options say."""
    header, data = tuple(as_spelt([name for name, *_ in entries], used or ())), dict[str, Datum]()
    options = file.labels, file.merge_labels, file.drop_missing
    as_typed, merged, dropped_by = (columns_listed(option, header) for option in options)
    wanted, is_small = columns_in_use(used, header), sum(rows or 0 for _, _, rows, _ in entries) <= _CELLS_ALWAYS_READ
    for name, (_, span, rows, read) in zip(header, entries, strict=True):
        try:
            if rows and not (is_small or name in wanted or name in dropped_by):
                raise SpecError(span, "This column of a large file was not read, since the model does not use it.")
            datum = read(name in as_typed)
            if datum.is_text and (name in merged or (name in wanted and name not in as_typed)):
                datum = _with_one_spelling(name, datum, name in merged)
        except SpecError as flaw:
            datum = unreadable(flaw, span, rows)
        if name in data:
            hint = "Rename one of them." if contents.sheets else "Rename one, or choose an R file's object with sheet."
            datum = replace(datum, unreadable=SpecError(span, f"Two columns are named {name}.", hint))
        caution = code_page_caution(span.file, contents.guessed_code_page, datum.values.flat if datum.is_text else ())
        data[name] = replace(datum, span=span, header=header, caution=caution)
    return data


def _with_one_spelling(name: str, datum: Datum, merge: bool) -> Datum:
    """Labels such as `North`, `NORTH` and `North.` made one; without `merge`, they are refused."""
    cells = datum.values.ravel().tolist()
    keys = {label: re.sub(r"[. \xa0](?!\d)|[ \xa0](?<!\d.)", "", label.casefold()) for label in {*cells} - {None}}
    if len({*keys.values()}) == len(keys):
        return datum
    commonest = {keys.get(label): label for label, _ in reversed(Counter(cells).most_common())}
    usual = np.array([commonest[keys.get(cell)] for cell in cells], object).reshape(datum.values.shape)
    if merge:
        return replace(datum, values=usual)
    at = tuple(np.argwhere(usual != datum.values)[0].tolist())
    message = f'{name} has both "{datum.values[at][:60]}" and "{usual[at][:60]}", which could be one label or two.'
    hint = f"Beside path, write merge_labels: [{name}] to make them one, or labels: [{name}] to keep them as typed."
    hint += "\nUnder labels, NA is a label too, and only an empty cell is missing." * (None in cells)
    raise SpecError(datum.locate(at), message, hint)


def _value_entries(file: DataFile, contents: Contents, used: Collection[str]) -> Iterator[Entry]:
    """The values in a file of JSON, R, Stata or Parquet. One without a name takes the spec's, or else the file's."""
    top, short = contents.values, contents.path.name
    if file.sheet and file.sheet.value not in (objects := top if isinstance(top, dict) else ()):
        hint = suggestion(file.sheet.value, objects, "objects") or "Remove sheet."
        raise SpecError(file.sheet.span, f"{short} has no object {file.sheet.value}.", hint)
    found = [*_within("", {file.sheet.value: top[file.sheet.value]} if file.sheet else top, used)]
    idle = file.model_fields_set & {"separator", "decimal", "header", "wrapped", "all_rows"}
    if idle or (file.columns and (len(file.columns) > 1 or any(name for name, _, _ in found))):
        message = f"{short} holds named values, not rows of text, so it takes no {min(idle, default='columns')}."
        raise SpecError(file.span, message, "Remove that option.")
    given = file.columns[0] if file.columns else file.matrix
    for own_name, value, rows in found:
        name = own_name or (given.value if given else short.partition(".")[0])
        locate = partial(_place, contents, own_name)
        yield name, locate(()), rows, partial(datum_of, name, value, rows is not None, locate)


def _within(name: str, value: Any, used: Collection[str]) -> Iterator[tuple[str, Any, int | None]]:
    """A data frame's columns, the entries of a list that the spec does not name, or else the value; and their rows."""
    if hasattr(value, "columns"):
        if value.index.name or value.index.dtype.kind not in "iu":
            yield str(value.index.name or ROW_LABEL), value.index, len(value)
        yield from ((str(header), column, len(value)) for header, column in value.items())
    elif isinstance(value, list) and value and all(isinstance(record, dict) for record in value):
        for key in {key: None for record in value for key in record}:
            yield str(key), [record.get(key) for record in value], len(value)
    elif isinstance(value, dict) and (not name or (name not in used and not value.keys().isdisjoint(used))):
        for key, entry in value.items():
            yield from _within(str(key), entry, used)
    else:
        yield name, value, None


def _place(contents: Contents, name: str, index: tuple[int, ...]) -> Span:
    """Where a value is: at its name in text, and in a binary file at its row and column, from 1."""
    if isinstance(contents.original, bytes):
        return Span(str(contents.path), max((*index, 0)[0], 0) + 1, max((*index, 0, 0)[1], 0) + 1)
    found = re.search(rf"(?<![\w.]){re.escape(name)}(?=[\"'`]?\s*(:|=|<-))", contents.original.text)
    return contents.original.span(*found.span()) if found else Span(str(contents.path))
