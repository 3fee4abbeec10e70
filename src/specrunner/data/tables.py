"""Any table file, as people save it, to text cells."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path

from specrunner import limits
from specrunner.data import workbooks
from specrunner.data.layout import TableLayout, find_layout
from specrunner.data.names import folded
from specrunner.data.splitting import TextTable, split
from specrunner.errors import Span, SpecError, listed, suggestion
from specrunner.spec import files
from specrunner.spec.forms import Text
from specrunner.spec.yaml.nodes import SourceText

_FILES_KEPT = 8
Table = TextTable


@dataclass
class _File:
    """The text of each sheet of a file, and the tables split from it. A text file has one sheet, named None."""

    sheets: dict[str | None, str]
    guessed_code_page: str | None = None
    tables: dict[tuple[str | None, TableLayout], TextTable] = field(default_factory=dict)


_recent: dict[tuple[object, ...], _File] = {}


def read_table(
    path: Path,
    span: Span | None = None,
    *,
    wanted: Collection[str] = (),
    sheet: Text | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    has_header: bool = True,
    width: int | None = None,
    packed: dict[str | None, str] | None = None,
) -> TextTable:
    """The table in a CSV, TSV, text or xlsx file. An unchanged file is read only once.

    `span` is where the file was named. `wanted` holds names that the header probably has, which helps to tell it from
    a title, and one sheet from another. `width` is the number of columns, if known. `packed` stands in for the file.
    """
    span = span or Span(str(path))
    file = _File(packed) if packed else _open(path, span, encoding)
    if None not in file.sheets and (separator or encoding):
        raise SpecError(span, "A workbook has neither a separator nor an encoding.", "Remove that option.")

    def layout_of(name: str | None) -> TableLayout:
        return find_layout(file.sheets[name], str(path), separator if name is None else ",", width, has_header, wanted)

    name = _named_sheet(file, sheet) if sheet else None
    if not sheet and None not in file.sheets:
        filled = [name for name, text in file.sheets.items() if text.strip()]
        if not filled:
            raise SpecError(span, "The workbook is empty.")
        names = {folded(name) for name in wanted}
        matches = {n: len(names & set(map(folded, layout_of(n).header))) for n in filled}
        name, *rivals = (n for n in filled if matches[n] == max(matches.values()))
        if rivals:
            hint = f"Choose one, as in file: {{path: {path.name}, sheet: {name}}}."
            raise SpecError(span, f"The workbook has several sheets: {listed(filled)}.", hint)
    layout = layout_of(name)
    if (name, layout) not in file.tables:
        table = split(SourceText(str(path), file.sheets[name]), layout)
        file.tables[name, layout] = replace(table, guessed_code_page=file.guessed_code_page)
    return file.tables[name, layout]


def _open(path: Path, span: Span, encoding: str | None) -> _File:
    status = files.status_of(path, span)
    key = (path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns, encoding)
    if key not in _recent:
        content = files.read_bytes(path, span, limits.DATA_FILE_BYTES)
        if workbooks.is_workbook(content, span):
            file = _File(dict(workbooks.sheet_texts(content, span).items()))
        else:
            used = encoding or files.encoding_of(content, span)
            is_guess = not encoding and used in files.CODE_PAGES
            file = _File({None: files.decode(content, span, used)}, used if is_guess else None)
        if len(_recent) >= _FILES_KEPT:
            del _recent[next(iter(_recent))]
        _recent[key] = file
    return _recent[key]


def _named_sheet(file: _File, sheet: Text) -> str:
    names = [name for name in file.sheets if name is not None]
    if not names:
        raise SpecError(sheet.span, "Only an xlsx workbook has sheets.", "Remove sheet.")
    choices = {str(number): name for number, name in enumerate(names, 1)} | {folded(name): name for name in names}
    if folded(sheet.value) not in choices:
        raise SpecError(sheet.span, f"There is no sheet {sheet.value}.", suggestion(sheet.value, names, "sheets"))
    return choices[folded(sheet.value)]
