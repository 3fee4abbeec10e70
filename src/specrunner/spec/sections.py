"""The sections that state a model: its data and its statements."""

import re
from collections.abc import Mapping
from dataclasses import field, replace
from pathlib import Path
from typing import Annotated

from pydantic import Field

from specrunner.errors import Mistakes, Span, SpecError
from specrunner.frozen import frozen
from specrunner.language.grammar import parse_targets
from specrunner.language.syntax import Expression, Name, Target
from specrunner.spec import forms
from specrunner.spec.forms import EXPRESSION, FILLED, TEXT, WORD, Record, Text, ValueForm, several
from specrunner.spec.yaml.nodes import Entries, Items, Scalar, YamlNode

Place = Annotated[Span, FILLED]
NOWHERE = Span("<default>")
_WRONG_ENTRY = re.compile(r"\w+\s*(=|<-|:)\s*(c\(|[-\d\[])")
_SEPARATORS = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "space": " ", "whitespace": " "}


_COLUMNS = several(TEXT, may_be_empty=True)


def _read_separator(node: YamlNode) -> str:
    word = WORD.read(node)
    separator = _SEPARATORS.get(word.lower(), word)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
        raise forms.expected("one character, tab or whitespace", node, 'Put a sign in quotes: separator: ";"')
    return separator


def _read_decimal(node: YamlNode) -> str:
    mark = WORD.read(node)
    if mark not in (".", ","):
        raise forms.expected('"." or ","', node)
    return mark


def _read_drop_missing(node: YamlNode) -> bool | tuple[Text, ...]:
    is_flag = isinstance(node, Scalar) and isinstance(node.value, bool)
    return forms.FLAG.read(node) if is_flag else _COLUMNS.read(node)


def _read_path(node: YamlNode) -> Text:
    path = TEXT.read(node)
    if re.match(r"\w\w+://|[/\\]{2}", path.value):
        raise SpecError(path.span, "Data is read from files, not network addresses.", "Save a copy beside the spec.")
    return path


class DataFile(Record):
    """A table to read, and how."""

    span: Place = NOWHERE
    path: Annotated[Text, ValueForm(_read_path, TEXT.schema)] = Field(
        description="The file, relative to the spec: text, a workbook, JSON, BUGS, R, Stata or Parquet."
    )
    columns: Annotated[tuple[Text, ...] | None, several(TEXT)] = Field(
        default=None, description="Names for the columns of a file that has no header."
    )
    header: Annotated[bool | None, forms.FLAG] = Field(
        default=None, description="Whether the first row holds names. Left out: it does, unless columns is given."
    )
    sheet: Annotated[Text | None, TEXT] = Field(
        default=None, description="A workbook's sheet, by its name or its number from 1, or one object of an R file."
    )
    separator: Annotated[str | None, ValueForm(_read_separator, TEXT.schema)] = Field(
        default=None, description="What separates the cells: one character, tab or whitespace. Detected if left out."
    )
    decimal: Annotated[str | None, ValueForm(_read_decimal, lambda: {"enum": [".", ","]})] = Field(
        default=None, description="The decimal mark. Needed only where a number such as 1,234 could be read both ways."
    )
    encoding: Annotated[str | None, WORD] = Field(
        default=None,
        description="The encoding, such as cp1250. Unicode is detected, and a Windows code page is guessed.",
    )
    drop_missing: Annotated[
        bool | tuple[Text, ...], ValueForm(_read_drop_missing, lambda: {"type": ["boolean", "string", "array"]})
    ] = Field(
        default=False, description="Drop rows with a missing value: true for the columns in use, or a list of columns."
    )
    where: Annotated[Expression | None, EXPRESSION] = Field(
        default=None, description="Keep only the rows where this condition on the columns holds, such as age < 13."
    )
    labels: Annotated[tuple[Text, ...], _COLUMNS] = Field(
        default=(), description="Columns to keep as text, exactly as typed, even where they look like numbers."
    )
    merge_labels: Annotated[tuple[Text, ...], _COLUMNS] = Field(
        default=(), description="Columns in which labels that differ only in case, spaces or full stops are one label."
    )
    all_rows: Annotated[bool, forms.FLAG] = Field(
        default=False, description="Every row is an observation, even one that looks like a total or a comment."
    )
    wrapped: Annotated[bool | None, forms.FLAG] = Field(
        default=None, description="The values run on from line to line, and fill the named columns row by row."
    )
    matrix: Annotated[Text | None, TEXT] = Field(
        default=None, description="Read a wide table as one value with this name."
    )
    axes: Annotated[tuple[Text, ...] | None, several(TEXT)] = Field(
        default=None, description="Names for the rows and the columns of a wide table, such as [rat, age]."
    )

    def location(self, folder: Path) -> Path:
        """The file's path from the spec's `folder`. A backslash separates folders on every system."""
        return folder / self.path.value.replace("\\", "/")

    @property
    def has_header(self) -> bool:
        return self.columns is None if self.header is None else self.header

    @property
    def names_in_where(self) -> list[str]:
        return [part.name for part in self.where.walk() if isinstance(part, Name)] if self.where else []


def _read_file(node: YamlNode) -> DataFile:
    if not isinstance(node, Entries):
        path = _read_path(node)
        return DataFile(span=path.span, path=path)
    file = DataFile.read(node, span=node.span)
    example = "A wide table takes matrix: y with axes: [rat, age]."
    if (file.matrix is None) != (file.axes is None):
        raise SpecError(node.span, "The keys matrix and axes go together.", example)
    if file.axes is not None and (len(file.axes) != 2 or file.axes[0].value == file.axes[1].value):
        raise SpecError((node.get("axes") or node).span, "A wide table has two axes, with different names.", example)
    if file.matrix and file.matrix.value in (axis.value for axis in file.axes or ()):
        raise SpecError(file.matrix.span, "The matrix needs a name that differs from those of its axes.")
    if file.matrix and (file.where or file.labels):
        hint = "Its columns are one value, so they cannot be named. Save the table with one row for each observation."
        raise SpecError((file.where or file.labels[0]).span, "A wide table takes neither where nor labels.", hint)
    if file.matrix and file.merge_labels:
        raise SpecError(file.merge_labels[0].span, "A wide table has no columns of labels to merge.")
    if file.wrapped is not None and (file.matrix or not file.columns):
        raise SpecError(file.span, "Wrapped values need names, and make no wide table.", "Give them as columns: [y].")
    if file.matrix and isinstance(file.drop_missing, tuple):
        raise SpecError(file.span, "A wide table has no columns to name in drop_missing.", "Write drop_missing: true.")
    return file


FILES = several(
    ValueForm(_read_file, lambda: {"anyOf": [{"type": "string"}, DataFile.typed_schema()]}), may_be_empty=True
)


@frozen
class InlineValue:
    """A value written in the spec; a null one removes the name. `span` is that of its name.

    `layer` is 0 in the base and higher in an override, which replaces a file's column from a lower layer.
    With `must_exist`, it is a mistake if no file has such a column.
    """

    span: Span
    node: YamlNode
    layer: int = 0
    must_exist: bool = False


@frozen
class DataSection:
    """Values and files as written. `files` is None if it names none; `file_layer` is as `InlineValue.layer`."""

    span: Span = NOWHERE
    values: Mapping[str, InlineValue] = field(default_factory=dict)
    files: tuple[DataFile, ...] | None = None
    file_layer: int = 0

    @property
    def names_in_where(self) -> list[str]:
        """The columns and values that the files' conditions use."""
        return [name for file in self.files or () for name in file.names_in_where]


def data_name(key: Scalar) -> str:
    """The name that a key gives, without the backticks that may enclose it."""
    return key.text[1:-1] if len(key.text) > 2 and key.text[0] == key.text[-1] == "`" else key.text


def read_data(node: YamlNode) -> DataSection:
    items = node.items if isinstance(node, Items) else []
    if any(isinstance(item, Scalar) and isinstance(item.value, float) for item in items):
        raise SpecError(node.span, "These values need a name.", "Write them under data as y: [1, 2, 3].")
    if isinstance(node, Items) or (isinstance(node, Scalar) and not _WRONG_ENTRY.match(node.text)):
        return DataSection(node.span, files=FILES.read(node))
    entries = _with_file_options(forms.entries_of(node, "a file's path or a mapping of names to values"))
    values: dict[str, InlineValue] = {}
    files = None
    for key, value in entries:
        if key.text == "file":
            files = () if value.is_null else FILES.read(value)
        elif data_name(key) in values:
            raise SpecError(key.span, f"The key {data_name(key)} appears twice.", "Keep one of them.")
        else:
            values[data_name(key)] = InlineValue(key.span, value)
    return DataSection(node.span, values, files)


def _with_file_options(entries: list[tuple[Scalar, YamlNode]]) -> list[tuple[Scalar, YamlNode]]:
    """The entries, with options written beside a lone `file:` moved under it, unless they could well be data."""
    by_name = {key.text: value for key, value in entries}
    file, path = by_name.get("file"), by_name.get("path")
    if (
        (file is None or file.is_null)
        and isinstance(path, Scalar)
        and re.search(r"\.(csv|tsv|txt|xlsx?|ods|json|rd[as]|dta|parquet)$", path.text)
    ):
        raise SpecError(path.span, "A file is named with file, not path.", "Write file: {path: ...} or file: ...")
    options = {"sheet", "separator", "decimal", "encoding", "drop_missing", "header", "merge_labels", "all_rows"}
    if "axes" in by_name:
        options |= {"matrix", "axes"}
    if isinstance(by_name.get("columns"), Items):
        options.add("columns")
    if "where" in by_name and re.search("[<>=]", by_name["where"].written):
        options.add("where")
    if file is None or file.is_null or isinstance(file, Items):
        return entries
    mapping = file if isinstance(file, Entries) else forms.as_option("path", file)
    moved = [entry for entry in entries if entry[0].text in options and mapping.get(entry[0].text) is None]
    mapping = replace(mapping, entries=mapping.entries + moved)
    return [(key, mapping if key.text == "file" else value) for key, value in entries if (key, value) not in moved]


def _data_schema() -> forms.Schema:
    file = FILES.schema()
    file["anyOf"].append({"type": "null"})
    file["description"] = "A table, or a list of them. Each column becomes a name."
    return {"anyOf": [FILES.schema()["anyOf"][1], {"type": "string"}, {"type": "object", "properties": {"file": file}}]}


DATA = ValueForm(read_data, _data_schema)


@frozen
class WrittenStatement:
    """A statement as written. In a scenario, a `value` of None removes the names."""

    targets: tuple[Target, ...]
    value: Expression | None


def _read_entries(key: Scalar, value: YamlNode, of_data: bool) -> list[WrittenStatement]:
    mistakes = Mistakes()
    with mistakes.gathering():
        groups = _observed_names(key) if of_data else parse_targets(key.text, key.span_at)
    with mistakes.gathering():
        formula = _read_formula(key, value)
    mistakes.raise_if_any()
    return [WrittenStatement(targets, formula) for targets in groups]


def _observed_names(key: Scalar) -> list[tuple[Target, ...]]:
    """What a likelihood's key names. One that is no list of names, such as `body mass (g)`, is a column's header."""
    try:
        if " [" not in key.text or "`" in key.text:
            return parse_targets(key.text, key.span_at)
    except SpecError:
        if not key.text.strip() or "`" in key.text:
            raise
    return [(Target(Name(" ".join(key.text.split()), span=key.span, source=key.text)),)]


def _read_formula(key: Scalar, value: YamlNode) -> Expression | None:
    if value.is_null and not value.written:
        hint = "Write a distribution or formula after the colon. In a scenario, null removes a name."
        raise SpecError(key.span, f"{key.text} has no value.", hint)
    return None if value.is_null else forms.read_expression(value)


def _read_statements(node: YamlNode, of_data: bool = False) -> tuple[WrittenStatement, ...]:
    written = forms.entries_of(node, "entries such as name: formula")
    groups = forms.each(lambda entry: _read_entries(*entry, of_data), written)
    entries = tuple(entry for group in groups for entry in group)
    seen: dict[str, Name] = {}

    def check_once(name: Name) -> None:
        if name.name in seen:
            hint = f"It is already on line {seen[name.name].span.line}. Keep one of them."
            raise SpecError(name.span, f"{name.name} appears twice in this section.", hint)
        seen[name.name] = name

    forms.each(check_once, (target.name for entry in entries for target in entry.targets))
    return entries


STATEMENTS = ValueForm(
    _read_statements,
    lambda: {"type": "object", "additionalProperties": {"anyOf": [forms.EXPRESSION.schema(), {"type": "null"}]}},
)
_LIKELIHOOD = ValueForm(lambda node: _read_statements(node, of_data=True), STATEMENTS.schema)


class Sections(Record):
    """The four sections that state a model."""

    span: Place = NOWHERE
    data: Annotated[DataSection, DATA] = Field(
        default_factory=DataSection, description="A file's path, or names with their values, with file: for tables."
    )
    priors: Annotated[tuple[WrittenStatement, ...], STATEMENTS] = Field(
        default=(), description="name: Distribution(...), one per unknown. (a, b): Density(...) is a joint prior."
    )
    derived: Annotated[tuple[WrittenStatement, ...], STATEMENTS] = Field(
        default=(), description="name: expression. Of data alone it is prepared data; otherwise it has a posterior."
    )
    likelihood: Annotated[tuple[WrittenStatement, ...], _LIKELIHOOD] = Field(
        default=(), description="name: Distribution(...), where the name is data or prepared data."
    )
