"""Choosing the rows of a table, by its options `drop_missing` and `where`."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace

import numpy as np

from specrunner.data.datum import Datum, Dimension, is_missing
from specrunner.data.names import columns_in_use, positions_of
from specrunner.errors import SpecError
from specrunner.language.syntax import Expression
from specrunner.spec.sections import DataFile

type Evaluate = Callable[[Expression, Mapping[str, Datum]], np.ndarray]
"""The value of a condition on named data: 1, 0, or NaN where that cannot be told. It belongs to a higher layer."""


def chosen_rows(
    table: dict[str, Datum],
    file: DataFile,
    used: Collection[str] | None,
    values: Mapping[str, Datum],
    evaluate: Evaluate | None,
) -> dict[str, Datum]:
    """The table's columns, with only the rows that meet `where` and that `drop_missing` does not leave out.

    `used` holds the names in use, or is None for all of them. `values` are those that the condition may use besides.
    """
    if not (file.where or file.drop_missing):
        return table
    required = _required_columns(table, file, used)
    deciding = [*required, *(table[name] for name in file.names_in_where if name in table)]
    lengths = {len(datum.values) for datum in deciding or table.values() if datum.dimensions}
    if len(lengths) != 1 and (deciding or file.where):
        hint = "Name only values of one length in where and drop_missing: every value of that length loses the rows."
        raise SpecError(file.span, "It is unclear which values of this file make the rows.", hint)
    if not (deciding or file.where):
        return table
    count = lengths.pop()
    table = table | {
        name: replace(datum, dimensions=(Dimension("row"), *datum.dimensions[1:]))
        for name, datum in table.items()
        if datum.values.shape[:1] == (count,)
    }
    complete = complete_rows((column.values for column in required), count, file)
    holds = np.ones(count)
    if file.where:
        assert evaluate
        row = Datum(np.arange(float(count)), (Dimension("row"),), file.span, lambda _: file.span)
        holds = evaluate(file.where, {"row": row, **values, **table})
        _check_condition(holds, complete, table, file)
    admitted = np.flatnonzero(holds != 0)
    kept = np.flatnonzero(complete[admitted])
    kept_rows = kept if len(kept) < len(admitted) else None
    for name, datum in table.items():
        if not datum.dimensions and datum.values.item() == count > len(kept):
            message = f"{name} is {count}, the number of rows in the file, but only {len(kept)} of them are kept."
            hint = f"If it counts them, define {name} under derived with len(...); if not, give its value there."
            table[name] = replace(datum, unreadable=SpecError(datum.span, message, hint))
    columns = {name: datum for name, datum in table.items() if datum.values.shape[:1] == (count,)}
    return table | {name: column.with_rows(admitted[kept], kept_rows) for name, column in columns.items()}


def complete_rows(columns: Iterable[np.ndarray], count: int, file: DataFile) -> np.ndarray:
    """True for each of the `count` rows that has a value in all of `columns`."""
    keep = np.ones(count, dtype=bool)
    for values in columns:
        keep &= ~is_missing(values).reshape(count, -1).any(axis=1)
    if not keep.any():
        hint = "List the columns that matter: drop_missing: [x, y]."
        raise SpecError(file.path.span, "Every row has a missing value, so drop_missing leaves none.", hint)
    return keep


def _required_columns(table: Mapping[str, Datum], file: DataFile, used: Collection[str] | None) -> list[Datum]:
    """The columns in which `drop_missing` finds gaps. Raises if one of them cannot be read."""
    names = list(table)
    if file.drop_missing is True:
        wanted = columns_in_use(used, names) | {*file.names_in_where}
        names = [name for name in names if name in wanted]
    else:
        names = [names[at] for at in positions_of(file.drop_missing or (), names)]
    for name in names:
        if flaw := table[name].unreadable:
            raise flaw
    return [table[name] for name in names if table[name].dimensions and is_missing(table[name].values).any()]


def _check_condition(holds: np.ndarray, complete: np.ndarray, table: Mapping[str, Datum], file: DataFile) -> None:
    """Raise unless the condition is true or false for each complete row, and true for some."""
    assert file.where
    if holds.shape != complete.shape:
        hint = "Compare a column with something, as in where: age < 13."
        raise SpecError(file.where.span, "This condition must be true or false for each row of the table.", hint)
    undecided = np.isnan(holds) & complete
    if undecided.any():
        at = int(undecided.argmax())
        for name in file.names_in_where:
            if name in table and table[name].values.shape == holds.shape and is_missing(table[name].values)[at]:
                message = f"{name} is missing in row {at} (counting from 0), so where cannot be decided."
                hint = f"Fill it in, or leave such rows out with drop_missing: [{name}]."
                raise SpecError(table[name].locate((at,)), message, hint)
        raise SpecError(file.where.span, f"This condition is undefined in row {at} (counting from 0).")
    if not holds[complete].any():
        raise SpecError(file.where.span, "No row meets this condition.", "For no data, write y: [].")
