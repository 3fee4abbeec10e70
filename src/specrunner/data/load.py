"""A `data` section to named arrays."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from specrunner import limits
from specrunner.data.datum import Datum
from specrunner.data.inline import inline_datum
from specrunner.data.rows import Evaluate, chosen_rows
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
    mistakes, inline, columns = Mistakes(), dict[str, Datum](), dict[str, Datum]()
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
    for file in section.files or ():
        from specrunner.data.files import file_data  # most specs hold their data inline

        with mistakes.gathering():
            in_condition = set(file.names_in_where) - section.values.keys()
            read = file_data(file, folder, None if used is None else {*used, *in_condition}, inline)
            if not file.matrix:
                read = chosen_rows(read, file, used, {**(outer or {}), **inline}, evaluate)
            _merge(read, columns, inline)
    del mistakes.found[limits.MISTAKES_SHOWN :]
    mistakes.raise_if_any()
    for name in section.values:
        _resolve_override(name, section, inline, columns)
    return columns | inline


def packed_file(file: DataFile, folder: Path, wanted: Collection[str]) -> dict[str | None, str]:
    """The file as it goes under a spec's `files`. `wanted` holds the names in use, which choose a workbook's sheet."""
    from specrunner.data import formats, tables

    contents = formats.open_file(file.location(folder), file.path.span, file.encoding, file.path.packed)
    return file.path.packed or contents.packed(tables.sheet_of(contents, file.sheet, {*wanted, *file.names_in_where}))


def _merge(read: Mapping[str, Datum], columns: dict[str, Datum], inline: dict[str, Datum]) -> None:
    """Add one file's data to those so far. A name that two files give differently must not be used."""
    for name, datum in read.items():
        if not datum.from_file:
            inline[name] = datum
        elif not (other := columns.get(name)):
            columns[name] = datum
        elif datum.unreadable or (other.dimensions, other.values.tolist()) != (datum.dimensions, datum.values.tolist()):
            message = f"{name} is also in {other.span.file}, with other values."
            columns[name] = replace(datum, unreadable=SpecError(datum.span, message, "Rename one of the two."))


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
        column, written = columns.pop(name), inline.get(name)
        if written and written.values.shape == column.values.shape and not any(d.labels for d in written.dimensions):
            inline[name] = replace(written, dimensions=column.dimensions, kept_rows=column.kept_rows)
