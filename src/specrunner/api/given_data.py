"""Data passed from Python, which replace the spec's own and give way to those of a scenario, a sweep or `set`."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from specrunner.data.datum import Datum
from specrunner.data.frames import from_frame
from specrunner.data.rows import chosen_rows
from specrunner.errors import SpecError, suggestion
from specrunner.model.build.row_conditions import condition_value, section_data
from specrunner.spec.records import Spec
from specrunner.spec.scenarios import Scenario
from specrunner.spec.sections import InlineValue
from specrunner.spec.yaml.nodes import Scalar, SourceText

_PLACEHOLDER = Scalar(SourceText("<data>", ""), 0, 0, "0")


class GivenData:
    """The argument `data` of `run`: None, a dict of values, or a DataFrame, which stands in for the spec's files."""

    def __init__(self, data: Any, spec: Spec) -> None:
        self.values = {} if data is None else from_frame(data)
        self.is_table = data is not None and not isinstance(data, Mapping)
        self.spec = spec

    def spec_with_placeholders(self) -> Spec:
        """The spec with an entry under `data` for each given name, so that a scenario or `set` can override it."""
        section = self.spec.data
        placeholders = {name: InlineValue(datum.span, _PLACEHOLDER) for name, datum in self.values.items()}
        section = replace(
            section, values={**section.values, **placeholders}, files=() if self.is_table else section.files
        )
        return self.spec.model_copy(update={"data": section})

    def refuse_unused(self, used: Collection[str]) -> None:
        """Raise for a misspelt name, which would leave the spec's own value in force. A table may have spares."""
        unused = [name for name in self.values if name not in used]
        if unused and (not self.is_table or len(unused) == len(self.values)):
            message = "The spec uses none of these columns." if self.is_table else f"Nothing uses {unused[0]}."
            raise SpecError(self.values[unused[0]].span, message, suggestion(unused[0], sorted(used)))

    def scenario_data(self, scenario: Scenario, used: set[str]) -> dict[str, Datum]:
        """All of a scenario's data: what it writes or reads itself, and the given values that it does not override."""
        written = {name: value for name, value in scenario.data.values.items() if value.node is not _PLACEHOLDER}
        section, folder = replace(scenario.data, values=written), self.spec.folder
        kept = {name: datum for name, datum in self.values.items() if name not in written}
        if section.file_layer:
            return kept | section_data(section, folder, used, kept)
        own = section_data(section, folder, used - kept.keys(), kept)
        if self.is_table:
            kept = {name: column for name, column in self._chosen_rows(used, own).items() if name in kept}
        return own | kept

    def _chosen_rows(self, used: set[str], values: Mapping[str, Datum]) -> dict[str, Datum]:
        """The DataFrame's columns, under the `where` and `drop_missing` of the file that it stands in for."""
        files = self.spec.data.files or ()
        choosing = [file for file in files if file.where or file.drop_missing]
        if not (choosing and self.values):
            return self.values
        if len(files) > 1:
            message = "One DataFrame stands in for several files, so it is unclear which rows this is to leave out."
            raise SpecError(choosing[0].span, message, "Name one file, or pass the values as a dict.")
        return chosen_rows(self.values, choosing[0], used, values, condition_value)
