"""Data passed from Python, which replace the spec's own and give way to those of a scenario, a sweep or `set`."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from specrunner.data.datum import Datum
from specrunner.data.load import load_data
from specrunner.errors import SpecError, suggestion
from specrunner.spec.records import Spec
from specrunner.spec.scenarios import Scenario
from specrunner.spec.sections import InlineValue
from specrunner.spec.yaml.nodes import Scalar, Source

_RESERVED = Scalar(Source("<data>", ""), 0, 0, "0")


def with_room_for(given: Mapping[str, Datum], spec: Spec, is_table: bool) -> Spec:
    """The spec with the given names reserved, so that they can be overridden. A table replaces its files."""
    values = {**spec.data.values, **{name: InlineValue(datum.span, _RESERVED) for name, datum in given.items()}}
    return spec.model_copy(
        update={"data": replace(spec.data, values=values, files=() if is_table else spec.data.files)}
    )


def refuse_unused(given: Mapping[str, Datum], used: Collection[str], is_table: bool) -> None:
    """A misspelt name would leave the spec's own value in force. A table may have spare columns."""
    unused = [name for name in given if name not in used]
    if unused and (not is_table or len(unused) == len(given)):
        message = "The spec uses none of these columns." if is_table else f"Nothing uses {unused[0]}."
        raise SpecError(given[unused[0]].span, message, suggestion(unused[0], sorted(used)))


def data_of(scenario: Scenario, folder: Path, used: set[str], given: Mapping[str, Datum]) -> Mapping[str, Datum]:
    section = scenario.data
    written = {name: value for name, value in section.values.items() if value.node is not _RESERVED}
    kept = {name: datum for name, datum in given.items() if name not in written}
    if section.file_layer:
        return kept | load_data(replace(section, values=written), folder, used)
    return load_data(replace(section, values=written), folder, used - kept.keys()) | kept
