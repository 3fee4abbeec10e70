"""The summary and the answers as plain text, for the command line to print as it is."""

import unicodedata
from dataclasses import astuple
from itertools import islice

from specrunner.language.typeset_names import printable
from specrunner.outputs.document.blocks import Table
from specrunner.outputs.estimate_parts import parts_of
from specrunner.outputs.results import ReportSettings, Results, ScenarioResult, states_tables, summary_table
from specrunner.report.markup.cells import StyledPiece, table_text
from specrunner.report.markup.rounding import Rounding

_MOST_ROWS = 40
_LONGEST_ANSWER = 80


def terminal_text(results: Results) -> str:
    """Each scenario's method, summary and answers, with no markup and no control character but the line break."""
    sections = [printable(results.title)]
    for scenario in results.scenarios:
        name = f"{printable(scenario.name)}: " if len(results.scenarios) > 1 else ""
        sections.append(f"{name}method {scenario.method}{', answers withheld' if scenario.withheld else ''}")
        sections.append(_summary(scenario, results.settings))
        for table in states_tables(dict(islice(scenario.states.items(), _MOST_ROWS))):
            sections.append("\n".join(_lines(table, results.settings)))
        sections.append(_answers(scenario, Rounding(results.settings.digits)))
        sections += map(printable, scenario.advice)
    return "\n\n".join(filter(None, sections)) + "\n"


def _plain(piece: StyledPiece) -> str:
    return printable(piece if isinstance(piece, str) else astuple(piece)[0])


def _width(text: str) -> int:
    """How many columns of a terminal the text takes."""
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def _aligned(rows: list[list[str]], right: list[bool]) -> list[str]:
    """The rows as indented lines, with each column padded to the left or the `right`."""
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]

    def padded(cell: str, column: int) -> str:
        space = " " * (widths[column] - _width(cell))
        return space + cell if right[column] else cell + space

    return ["  " + "  ".join(padded(cell, column) for column, cell in enumerate(row)).rstrip() for row in rows]


def _lines(table: Table, settings: ReportSettings) -> list[str]:
    cells = table_text(table, _plain, settings.digits)
    return _aligned([cells.header, *cells.rows], cells.numeric) + [f"  {note}" for note in cells.notes]


def _summary(scenario: ScenarioResult, settings: ReportSettings) -> str:
    if not scenario.summary:
        return ""
    whole = summary_table(scenario.summary[:_MOST_ROWS], settings)
    # Without the MCSEs, which the rounding already reflects, the table fits a terminal.
    kept = [column for column, name in enumerate(whole.header) if not str(name).startswith("MCSE")]
    header, *rows = (tuple(row[column] for column in kept) for row in (whole.header, *whole.rows))
    lines = _lines(Table(header, tuple(rows), terse=True), settings)
    if len(scenario.summary) > _MOST_ROWS:
        lines.append(f"  and {len(scenario.summary) - _MOST_ROWS} more in results.json")
    return "\n".join(lines)


def _answers(scenario: ScenarioResult, rounding: Rounding) -> str:
    rows = []
    for name, answer in scenario.answers.items():
        texts = [rounding.text(answer)]
        if formula := answer.textbook or answer.formula:
            ending = f" = {texts[0]}" if answer.value is not None else f", for {answer.holds}" if answer.holds else ""
            texts = [formula + ending]
        if len(texts[0]) > _LONGEST_ANSWER and (answer.labels or isinstance(answer.value, dict)):
            texts = [f"{label}: {rounding.text(part)}" for label, part in parts_of(answer).items()]
        if len(texts) > _MOST_ROWS:
            texts[_MOST_ROWS:] = [f"and {len(texts) - _MOST_ROWS} more in results.json"]
        rows += [["" if line else printable(name), printable(text)] for line, text in enumerate(texts)]
    return "\n".join(_aligned(rows, [False, False]))
