"""Choosing the rows of a table, by its options `drop_missing` and `where`."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace

import numpy as np

from specrunner.data.datum import ROW, Datum, is_missing
from specrunner.data.names import columns_in_use, columns_listed
from specrunner.errors import SpecError
from specrunner.language.syntax import Expression
from specrunner.spec.sections import DataFile

type Data = Mapping[str, Datum]
type Evaluate = Callable[[Expression, Data], np.ndarray]
"""The value of a condition on named data: 1, 0, or NaN where that cannot be told. It belongs to a higher layer."""


def chosen_rows(
    table: dict[str, Datum], file: DataFile, used: Collection[str] | None, values: Data, evaluate: Evaluate | None
) -> dict[str, Datum]:
    """The table's columns, with only the rows that meet `where` and that `drop_missing` does not leave out.

    `used` holds the names in use, or is None for all of them. `values` are those that the condition may use besides.
    """
    in_use = columns_in_use(used, [*table]) | {*file.names_in_where}
    wanted = in_use if file.drop_missing is True else columns_listed(file.drop_missing, [*table])
    watched = [table[name] for name in table if name in wanted]
    if flaw := next((datum.unreadable for datum in watched if datum.unreadable), None):
        raise flaw
    required = [datum for datum in watched if datum.dimensions and is_missing(datum.values).any()]
    if not (required or file.where):
        return table
    deciding = [*required, *(table[name] for name in file.names_in_where if name in table)]
    lengths = {len(datum.values) for datum in deciding or table.values() if datum.dimensions}
    if len(lengths) != 1:
        hint = "Name only values of one length in where and drop_missing: every value of that length loses the rows."
        raise SpecError(file.span, "It is unclear which values of this file make the rows.", hint)
    count = lengths.pop()
    columns = [name for name, datum in table.items() if datum.values.shape[:1] == (count,)]
    table = table | {name: replace(table[name], dimensions=(ROW, *table[name].dimensions[1:])) for name in columns}
    complete = complete_rows((column.values for column in required), count, file)
    admitted = np.arange(count)
    if file.where:
        assert evaluate
        row = Datum(np.arange(float(count)), (ROW,), file.span, lambda _: file.span)
        admitted = _meeting(evaluate(file.where, {"row": row, **values, **table}), complete, table, file)
    kept = np.flatnonzero(complete[admitted])
    for name, datum in table.items():
        if name in columns:
            table[name] = datum.with_rows(admitted[kept], kept if len(kept) < len(admitted) else None)
        elif not datum.dimensions and datum.values.item() == count > len(kept):
            message = f"{name} is {count}, the number of rows in the file, but only {len(kept)} of them are kept."
            hint = f"If it counts them, define {name} under derived with len(...); if not, give its value there."
            table[name] = replace(datum, unreadable=SpecError(datum.span, message, hint))
    return table


def complete_rows(columns: Iterable[np.ndarray], count: int, file: DataFile) -> np.ndarray:
    """True for each of the `count` rows that has a value in all of `columns`."""
    keep = np.ones(count, dtype=bool)
    for values in columns:
        keep &= ~is_missing(values).reshape(count, -1).any(axis=1)
    if not keep.any():
        hint = "List the columns that matter: drop_missing: [x, y]."
        raise SpecError(file.path.span, "Every row has a missing value, so drop_missing leaves none.", hint)
    return keep


def _meeting(holds: np.ndarray, complete: np.ndarray, table: Data, file: DataFile) -> np.ndarray:
    """The rows that the condition does not rule out. It must be decided for each complete row, and true for some."""
    assert file.where
    if holds.shape != complete.shape:
        hint = "Compare a column with something, as in where: age < 13."
        raise SpecError(file.where.span, "This condition must be true or false for each row of the table.", hint)
    for at in np.flatnonzero(np.isnan(holds) & complete)[:1].tolist():
        for name in file.names_in_where:
            if name in table and table[name].values.shape == holds.shape and is_missing(table[name].values)[at]:
                message = f"{name} is missing in row {at} (counting from 0), so where cannot be decided."
                hint = f"Fill it in, or leave such rows out with drop_missing: [{name}]."
                raise SpecError(table[name].locate((at,)), message, hint)
        raise SpecError(file.where.span, f"This condition is undefined in row {at} (counting from 0).")
    if not holds[complete].any():
        raise SpecError(file.where.span, "No row meets this condition.", "For no data, write y: [].")
    return np.flatnonzero(holds != 0)
