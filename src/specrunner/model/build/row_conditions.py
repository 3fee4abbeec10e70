"""Reading a `data` section whose files choose their rows with `where`, which is an expression like any other."""

from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np

from specrunner.data.datum import Datum
from specrunner.data.load import load_data
from specrunner.errors import SpecError, suggestion
from specrunner.graph.evaluation import constant_value
from specrunner.graph.formulas import CONSTANTS
from specrunner.language.syntax import Expression, Name
from specrunner.model.build.data_nodes import data_values
from specrunner.model.build.ordering import mentions
from specrunner.model.build.requirements import verify
from specrunner.model.expressions.broadcasting import AxisBook
from specrunner.model.expressions.lowering import lower_number
from specrunner.model.expressions.scope import Scope
from specrunner.spec.sections import DataSection


def section_data(
    section: DataSection, folder: Path, used: Collection[str] | None, outer: Mapping[str, Datum] | None = None
) -> dict[str, Datum]:
    """The data, as `load_data` gives them. A `where` may also use those values of `outer` that are no columns."""
    values = {name: datum for name, datum in (outer or {}).items() if not datum.from_file}
    return load_data(section, folder, used, condition_value, values)


def condition_value(condition: Expression, data: Mapping[str, Datum]) -> np.ndarray:
    """1 where the condition holds of the data, 0 where it fails, and NaN where a gap leaves it open."""
    for part in condition.walk():
        if isinstance(part, Name) and part.name not in data and part.name not in CONSTANTS:
            message = f"{part.name} is neither a column of this table nor a value under data."
            raise SpecError(part.span, message, f"{suggestion(part.name, data)} A label needs quotes.")
    operands = {name: data[name] for name in ("row", *mentions([condition])) if name in data}
    book = AxisBook()
    scope = Scope(data_values(operands, (), book), operands, book)
    value = constant_value(lower_number(condition, scope))
    verify(scope.requirements, {}, np.ones(1, dtype=bool), operands)
    if not np.isin(value[~np.isnan(value)], (0, 1)).all():
        hint = f"Compare it with something, as in {condition.source} > 0."
        raise SpecError(condition.span, f"{condition.source} is a number, where a condition is needed.", hint)
    return value
