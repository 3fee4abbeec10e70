"""A `data` section to named arrays."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from specrunner import limits
from specrunner.data.datum import Datum
from specrunner.data.formats import Packed, open_file
from specrunner.data.formats.values import value_data
from specrunner.data.inline import inline_datum
from specrunner.data.rows import Evaluate, chosen_rows
from specrunner.data.spellings import with_one_spelling
from specrunner.errors import Mistakes, SpecError, suggestion
from specrunner.spec.sections import DataFile, DataSection


def load_data(
    section: DataSection,
    folder: Path,
    used: Collection[str] | None = None,
    evaluate: Evaluate | None = None,
    outer: Mapping[str, Datum] | None = None,
) -> dict[str, Datum]:
    """Every name of the section with its value; paths are relative to `folder`.

    `used` holds the names that the spec needs from its data, so not those that it defines under `priors` or `derived`.
    It says which columns `drop_missing: true` looks at, and lets a header differ from the spec in case and spaces.
    A file's `where` needs `evaluate`, and may use the values of `outer` as well as the section's own.
    """
    mistakes = Mistakes()
    inline: dict[str, Datum] = {}
    for name, value in section.values.items():
        with mistakes.gathering():
            if not value.node.is_null:
                inline[name] = inline_datum(value.node, value.span)
            elif not value.layer:
                hint = "Write a number, a label or a list after it, or NA if it is missing."
                raise SpecError(value.span, f"{name} has no value.", hint)
    if used is not None:
        replacing = {name for name, value in section.values.items() if value.layer > section.file_layer}
        beside = {name for name, value in section.values.items() if value.layer == section.file_layer}
        used = (set(used) | replacing) - beside
    if section.files and len(section.files) > limits.DATA_FILES:
        raise SpecError(section.files[-1].span, f"There are too many files: the limit is {limits.DATA_FILES}.")
    columns: dict[str, Datum] = {}
    for file in section.files or ():
        with mistakes.gathering():
            in_condition = set(file.names_in_where) - section.values.keys()
            read = _file_data(file, folder, None if used is None else {*used, *in_condition}, inline)
            if not file.matrix:
                read = chosen_rows(read, file, used, {**(outer or {}), **inline}, evaluate)
            _merge(read, columns, inline)
    del mistakes.found[limits.MISTAKES_SHOWN :]
    mistakes.raise_if_any()
    for name in section.values:
        with mistakes.gathering():
            _resolve_override(name, section, inline, columns)
    mistakes.raise_if_any()
    return columns | inline


def _file_data(file: DataFile, folder: Path, used: set[str] | None, inline: Mapping[str, Datum]) -> dict[str, Datum]:
    """What one file gives, with all of its rows."""
    contents = open_file(file.location(folder), file.path.span, file.encoding, file.path.packed)
    if contents.values is not None:
        return with_one_spelling(value_data(file, contents, used, inline), file, used)
    # Arrow is slow to import, and most specs hold their data inline.
    from specrunner.data.columns.named import column_data
    from specrunner.data.columns.wide import wide_data

    if file.matrix:
        return wide_data(file, folder, inline)
    return with_one_spelling(column_data(file, folder, used), file, used)


def packed_file(file: DataFile, folder: Path, wanted: Collection[str]) -> Packed:
    """The file as it goes under a spec's `files`. `wanted` holds the names in use, which choose a workbook's sheet."""
    from specrunner.data.columns.named import open_table

    contents = open_file(file.location(folder), file.path.span, file.encoding, file.path.packed)
    names = () if file.matrix else {*wanted, *file.names_in_where}
    sheet = open_table(file, folder, names, file.has_header).sheet if contents.sheets else None
    return file.path.packed or contents.packed(sheet)


def _merge(read: Mapping[str, Datum], columns: dict[str, Datum], inline: dict[str, Datum]) -> None:
    """Add one file's data to those so far. A name that two files give differently must not be used."""
    header = tuple(read)
    for name, datum in read.items():
        if not datum.from_file:
            inline[name] = datum
        elif name in columns and not _same(columns[name], datum):
            message = f"{name} is also in {columns[name].span.file}, with other values."
            columns[name] = replace(datum, unreadable=SpecError(datum.span, message, "Rename one of the two."))
        else:
            columns.setdefault(name, replace(datum, header=header))


def _same(first: Datum, second: Datum) -> bool:
    is_alike = first.dimensions == second.dimensions and not second.unreadable
    return is_alike and first.values.tolist() == second.values.tolist()


def _resolve_override(name: str, section: DataSection, inline: dict[str, Datum], columns: dict[str, Datum]) -> None:
    """Of a written value and a column with its name, keep the one that overrides the other."""
    value = section.values[name]
    if name not in columns:
        if value.must_exist:
            known = [other for other in (*columns, *section.values) if other != name]
            raise SpecError(value.span, f"There is no {name} in data.", suggestion(name, known))
    elif value.layer == section.file_layer and name in inline:
        message = f"{name} is also a column of {Path(columns[name].span.file).name}."
        raise SpecError(value.span, message, "Rename one of the two. To replace a column, use a scenario.")
    elif value.layer < section.file_layer:
        inline.pop(name, None)
    elif name in inline and name in section.names_in_where:
        hint = "Choose the rows by another column, or give the scenario a file of its own."
        raise SpecError(value.span, f"The file's rows are chosen by its column {name}, so it cannot be replaced.", hint)
    else:
        column = columns.pop(name)
        written = inline.get(name)
        if written and written.values.shape == column.values.shape and not any(d.labels for d in written.dimensions):
            inline[name] = replace(written, dimensions=column.dimensions, kept_rows=column.kept_rows)
