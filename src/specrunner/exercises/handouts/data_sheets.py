"""All of a student's data, as single values and tables."""

from collections.abc import Mapping, Sequence
from itertools import product

from specrunner.data.datum import Datum, Dimension
from specrunner.exercises.spreadsheets import Cell
from specrunner.frozen import frozen
from specrunner.graph.axes import label_text
from specrunner.outputs.document.blocks import Block, Paragraph, Piece, ResultName, Strong, Table

_WIDEST_ACROSS, _FEWEST_ROWS_FOLDED, _COLUMNS_ON_A_PAGE = 10, 12, 9


@frozen
class Sheet:
    """One table of data. `name` is that of the matrix, and empty for a table of columns."""

    name: str
    header: tuple[str, ...]
    rows: tuple[tuple[Cell, ...], ...]


def sheets_of(data: Mapping[str, Datum]) -> list[Sheet]:
    """A sheet for each matrix, and one for each set of lists that line up, unless they only label a matrix."""
    labelling = {each.name for datum in data.values() if datum.values.ndim > 1 for each in datum.dimensions}
    columns: dict[tuple[int, object], dict[str, Datum]] = {}
    for name, datum in data.items():
        if datum.values.ndim == 1 and name not in labelling:
            columns.setdefault((len(datum.values), datum.dimensions[0].labels), {})[name] = datum
    sheets = [_sheet_of_columns(named) for named in columns.values()]
    return sheets + [_sheet_of_matrix(name, datum) for name, datum in data.items() if datum.values.ndim > 1]


def data_blocks(data: Mapping[str, Datum], most_rows: int | None = None) -> list[Block]:
    """A line with the single values, then a table for each sheet, cut short after `most_rows`."""
    line: list[Piece] = []
    for name, datum in data.items():
        if not datum.values.ndim:
            value = _cells(datum)[0] if datum.fractions is None else str(datum.fractions.item())
            line += [", ", ResultName(name), " = ", value]
    blocks: list[Block] = [Paragraph(tuple(line[1:]))] if line else []
    for sheet in sheets_of(data):
        rows = sheet.rows[:most_rows]
        caption: tuple[Piece, ...] = ("The table ", ResultName(sheet.name), ". ") if sheet.name else ()
        if len(rows) < len(sheet.rows):
            caption += (f"The first {len(rows)} of {len(sheet.rows):,} rows; the CSV file has them all.",)
        none = Paragraph(f"{', '.join(sheet.header)}: none.")
        blocks.append(_laid_out(sheet.header, rows, caption) if rows else none)
    return blocks


def _laid_out(header: tuple[str, ...], rows: Sequence[tuple[Cell, ...]], caption: tuple[Piece, ...]) -> Block:
    """The rows as a block. A short table runs across the page; a long, narrow one in numbered runs side by side."""
    if not caption and len(header) < len(rows) <= _WIDEST_ACROSS and all(len(str(x)) < 9 for row in rows for x in row):
        columns = list(zip(header, *rows, strict=True))
        if len(columns) == 1:
            return Paragraph(_in_a_line(columns[0]))
        return Table(("",) * (len(rows) + 1), tuple((Strong(str(name)), *cells) for name, *cells in columns))
    runs = min(_COLUMNS_ON_A_PAGE // (len(header) + 1), -(-len(rows) // _WIDEST_ACROSS))
    if len(rows) <= _FEWEST_ROWS_FOLDED or runs < 2:
        return Table(header, tuple(rows), caption or None)
    height = -(-len(rows) // runs)
    numbered = [(f"({i})", *row) for i, row in enumerate(rows)] + [(None,) * (len(header) + 1)] * runs
    body = (tuple(cell for run in range(runs) for cell in numbered[run * height + i]) for i in range(height))
    return Table(("row", *header) * runs, tuple(body), caption or None)


def _in_a_line(column: Sequence[Cell]) -> tuple[Piece, ...]:
    name, first, *others = column
    return ResultName(str(name)), " = ", first, *(piece for value in others for piece in (", ", value))


def _cells(datum: Datum) -> list[Cell]:
    return ["NA" if value is None or value != value else value for value in datum.values.ravel().tolist()]


def _labels(dimension: Dimension, size: int) -> Sequence[str | float]:
    return dimension.labels or range(size)


def _sheet_of_columns(named: Mapping[str, Datum]) -> Sheet:
    first = next(iter(named.values())).dimensions[0]
    columns = {name: _cells(datum) for name, datum in named.items()}
    if first.labels and first.name not in named:
        columns = {first.name or "": list(first.labels), **columns}
    return Sheet("", tuple(columns), tuple(zip(*columns.values(), strict=True)))


def _sheet_of_matrix(name: str, datum: Datum) -> Sheet:
    down, *across = map(_labels, datum.dimensions, datum.values.shape)
    header = [", ".join(map(label_text, labels)) for labels in product(*across)]
    cells, width = _cells(datum), len(header)
    rows = tuple((label, *cells[i * width : (i + 1) * width]) for i, label in enumerate(down))
    return Sheet(name, (datum.dimensions[0].name or "", *header), rows)
