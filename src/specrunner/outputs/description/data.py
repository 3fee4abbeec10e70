"""The `data` output: single values, the first rows of the columns, and tables."""

import math
from collections.abc import Iterator, Mapping, Sequence

from specrunner.graph.axes import Axis, element_labels, label_text
from specrunner.graph.nodes import Node
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.description.user_text import given_values, plain_values
from specrunner.outputs.document.blocks import Block, Heading, Paragraph, Piece, ResultName, Table
from specrunner.spec.outputs import DataOutput

_ROWS, _COLUMNS = 6, 15


def blocks(analyses: Sequence[Analysis], output: DataOutput) -> list[Block]:
    """The data of each scenario. Those with the same data are shown together."""
    scenarios: dict[tuple[Block, ...], list[str]] = {}
    for analysis in analyses:
        scenarios.setdefault(tuple(_data_blocks(analysis, output.rows)), []).append(analysis.name)
    shown: list[Block] = [Heading("Data")]
    for tables, names in scenarios.items():
        if len(scenarios) > 1:
            shown.append(Heading("; ".join(names), 3))
        shown += tables or [Paragraph("There are no data.")]
    return shown


def _data_blocks(analysis: Analysis, rows: int | None) -> Iterator[Block]:
    model = analysis.model
    responses = {line.name for line in model.observations}
    values = {
        name: node
        for name, node in given_values(model).items()
        if name in responses or (name in model.scope.data and not model.scope.data[name].unreadable)
    }
    scalars = [(", ", ResultName(name), " = ", *_cells(node, 1)) for name, node in values.items() if not node.axes]
    if scalars:
        yield Paragraph(tuple(piece for scalar in scalars for piece in scalar)[1:])
    columns: dict[Axis, dict[str, Node]] = {}
    for name, node in values.items():
        # The labels of a wide table's axes are shown with the table.
        if len(node.axes) == 1 and name != node.axes[0].name:
            columns.setdefault(node.axes[0], {})[name] = node
    for axis, named in columns.items():
        yield _column_table(axis, named, rows)
    for name, node in values.items():
        if len(node.axes) > 1:
            yield _array_table(name, node, rows)


def _cells(node: Node, count: int) -> list[Piece]:
    """The first `count` values, with NaN for a missing one."""
    values = plain_values(node).ravel()[:count].tolist()
    return [math.nan if value is None or value != value else value for value in values]


def _rows_shown(axis: Axis, rows: int | None) -> int:
    """How many rows to show: those asked for, or else a few, or all of a table that is barely longer."""
    return min(len(axis), rows or (len(axis) if len(axis) <= 2 * _ROWS else _ROWS))


def _caption(rows: int, all_rows: int, all_columns: int) -> str:
    sizes = {"rows": (rows, all_rows), "columns": (_COLUMNS, all_columns)}
    cut = [f"{shown} of {whole:,} {unit}" for unit, (shown, whole) in sizes.items() if shown < whole]
    return f"The first {' and '.join(cut)}." if cut else ""


def _column_table(axis: Axis, named: Mapping[str, Node], rows: int | None) -> Table:
    count, names = _rows_shown(axis, rows), list(named)[:_COLUMNS]
    body = zip(map(label_text, axis.labels[:count]), *(_cells(named[name], count) for name in names), strict=True)
    return Table((axis.name, *names), tuple(body), _caption(count, len(axis), len(named)) or None)


def _array_table(name: str, node: Node, rows: int | None) -> Table:
    axis, labels = node.axes[0], element_labels(node.axes[1:])
    count, width = _rows_shown(axis, rows), len(labels)
    cells = _cells(node, count * width)
    body = tuple((label_text(axis.labels[i]), *cells[i * width : (i + 1) * width][:_COLUMNS]) for i in range(count))
    by = f" by {' and '.join(each.name for each in node.axes)}" if all(each.name for each in node.axes) else ""
    caption = ("The table ", ResultName(name), f"{by}. {_caption(count, len(axis), width)}".rstrip())
    return Table((axis.name, *labels[:_COLUMNS]), body, caption)
