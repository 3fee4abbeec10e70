"""The summary and the answers as plain text, for the command line to print as it is."""

import unicodedata
from dataclasses import astuple
from itertools import islice

from specrunner.language.typeset_names import printable
from specrunner.outputs.document.blocks import Table
from specrunner.outputs.estimate_parts import shown_parts
from specrunner.outputs.results import ReportSettings, Results, ScenarioResult, by_kind, states_tables, summary_table
from specrunner.report.markup.cells import StyledPiece, table_text
from specrunner.report.markup.rounding import Rounding

# The scenarios that are shown share the rows of the summary, down to the fewest each.
_MOST_SCENARIOS = 8
_MOST_ROWS, _FEWEST_ROWS = 20, 4
_LONGEST_ANSWER = 80


def terminal_text(results: Results) -> str:
    """Each scenario's method, summary and answers, with no markup and no control character but the line break."""
    sections, count = [printable(results.title)], len(results.scenarios)
    room, left_out = max(_FEWEST_ROWS, _MOST_ROWS // max(count, 1)), 0
    said = {sentence for scenario in results.scenarios[:_MOST_SCENARIOS] for sentence in scenario.advice}
    for place, scenario in enumerate(results.scenarios):
        if place >= _MOST_SCENARIOS and not scenario.withheld and said.issuperset(scenario.advice):
            left_out += 1
            continue
        name = f"{printable(scenario.name)}: " if count > 1 else ""
        sections.append(f"{name}method {scenario.method}{', answers withheld' if scenario.withheld else ''}")
        sections += _summary(scenario, results.settings, room)
        sections.append(_answers(scenario, Rounding(results.settings.digits)))
        sections += map(printable, scenario.advice)
    if left_out:
        sections.append(f"and {left_out:,} more scenario{'s' * (left_out > 1)} in the report")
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


def _summary(scenario: ScenarioResult, settings: ReportSettings, room: int) -> list[str]:
    """The tables of the first `room` numbers and labels of those that are shown, and a count of the rest."""
    every = {row.name: row for row in scenario.summary}
    names = [*every, *scenario.states] if scenario.shown is None else scenario.shown
    rows = [every[name] for name in names if name in every][:room]
    states = dict(islice(((name, scenario.states[name]) for name in names if name not in every), room))
    tables = [*(_without_errors(summary_table(alike, settings)) for alike in by_kind(rows)), *states_tables(states)]
    texts = ["\n".join(_lines(table, settings)) for table in tables]
    if more := len(names) - len(rows) - len(states):
        texts[-1] += f"\n  and {more:,} more in results.json"
    return texts


def _without_errors(table: Table) -> Table:
    """The table without its MCSEs, which the rounding already reflects, so that it fits a terminal."""
    kept = [column for column, name in enumerate(table.header) if not str(name).startswith("MCSE")]
    header, *rows = (tuple(row[column] for column in kept) for row in (table.header, *table.rows))
    return Table(header, tuple(rows), terse=True)


def _answers(scenario: ScenarioResult, rounding: Rounding) -> str:
    rows = []
    for name, answer in scenario.answers.items():
        texts = [rounding.text(answer)]
        if formula := answer.textbook or answer.formula:
            ending = f" = {texts[0]}" if answer.value is not None else f", for {answer.holds}" if answer.holds else ""
            texts = [formula + ending]
        if len(texts[0]) > _LONGEST_ANSWER and (answer.labels or isinstance(answer.value, dict)):
            texts = [f"{label}: {rounding.text(part)}" for label, part in shown_parts(answer).items()]
        if len(texts) > _MOST_ROWS:
            texts[_MOST_ROWS:] = [f"and {len(texts) - _MOST_ROWS} more in results.json"]
        rows += [["" if line else printable(name), printable(text)] for line, text in enumerate(texts)]
    return "\n".join(_aligned(rows, [False, False]))
