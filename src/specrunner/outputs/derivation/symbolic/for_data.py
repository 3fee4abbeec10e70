"""The general rule with one scenario's numbers put in."""

from itertools import islice
from typing import Any

import numpy as np

from specrunner.backends.sympy.notation.expressions import applied
from specrunner.backends.sympy.notation.numerals import exponentials, numerals
from specrunner.backends.sympy.notation.printing import Printer
from specrunner.backends.sympy.notation.stand_ins import data_name
from specrunner.backends.sympy.working.updates import Update, actual_integral
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import select
from specrunner.graph.axes import fresh_axis
from specrunner.graph.formulas import formula
from specrunner.graph.nodes import Node, array
from specrunner.language.families.table import FAMILIES
from specrunner.language.typeset_names import name_latex
from specrunner.outputs.derivation import wording as w
from specrunner.outputs.derivation.symbolic.general import DerivationWriter
from specrunner.outputs.derivation.symbolic.laws import named_law, with_conditions
from specrunner.outputs.document.blocks import Block, Equation, Math, Paragraph, Table
from specrunner.outputs.equations import inline_list
from specrunner.outputs.equations.statements import aligned, interval_latex

_LONGEST_ARITHMETIC = 160


def blocks(writer: DerivationWriter, evidence: str | None) -> list[Block]:
    """The values of the constants and statistics, each update in numbers, and the evidence."""
    working = writer.working
    values = {symbol: working.notation.value_of(symbol) for symbol in working.constants()}
    stated = [_stated(writer.printer.plain(s), node) for s, node in values.items() if _is_worth_stating(node)]
    found: list[Block] = [Paragraph(("Here ", *inline_list(stated), "."))] if stated else []
    scalars = {symbol: node for symbol, node in values.items() if not node.axes}
    rows: list[str] = []
    tables: list[Block] = []
    for update in working.updates:
        if update.variable.axes and update.family and not update.given and update.family != "Dirichlet":
            tables.append(_by_element(writer, update))
        else:
            if update.family and (scalars or not update.given):
                rows += _update_rows(writer, update, scalars)
            rows += _moment_rows(writer, update) if update.integral else _density_rows(writer, update, scalars)
    if evidence:
        rows.append(evidence)
    return [*found, *tables, Equation(aligned(rows))] if rows else [*found, *tables]


def _is_worth_stating(node: Node) -> bool:
    return node.size <= w.MOST_ELEMENTS and data_name(node) != "row"


def _stated(name: str, node: Node) -> str:
    """`name = value`; or its square's value, if only that is exact."""
    if node.axes:
        return f"({name}) = {w.values_latex(node)}"
    (plain,), (squared,) = numerals(node), numerals(op.square(node))
    return (
        f"{name}^{{2}} {squared.stated}"
        if plain.rational is None and squared.is_exact and "^" not in name
        else f"{name} {plain.stated}"
    )


def _with_numbers(writer: DerivationWriter, x: Any, scalars: dict[Any, Node]) -> Any:
    """The formula with these symbols' values put in."""
    numbers = {symbol: writer.working.translator.constant(node) for symbol, node in scalars.items()}
    return x.xreplace(writer.working.notation.named).xreplace(numbers)


def _update_rows(writer: DerivationWriter, update: Update, scalars: dict[Any, Node]) -> list[str]:
    """The arithmetic of each parameter, and the family with its values."""
    working, rows, arguments = writer.working, [], {}
    values = {symbol: numerals(node)[0] for symbol, node in scalars.items()}
    values |= {symbol**2: numerals(op.square(scalars[symbol]))[0] for symbol, x in values.items() if not x.rational}
    shown = Printer(working.notation, {x: value.short for x, value in values.items() if x in scalars or value.is_exact})
    for key, x in update.parameters.items():
        value, letter = working.notation.value_of(x), writer.printer.plain(writer.letters[update.variable][key])
        if value.unknowns or value.size > w.MOST_ELEMENTS or (value.axes and update.given):
            arguments[key] = writer.printer.latex(_with_numbers(writer, x, scalars))
        elif value.axes:
            arguments[key] = w.values_latex(value)
        else:
            (numeral,), arithmetic = numerals(value), shown.latex(x)
            worth_showing = arithmetic != numeral.short and len(arithmetic) < _LONGEST_ARITHMETIC
            rows.append(
                f"{letter} &= {arithmetic} {numeral.stated}" if worth_showing else f"{letter} &{numeral.stated}"
            )
            arguments[key] = numeral.short
    return [
        *rows,
        named_law(update, writer.given(update), arguments, working.translator, _support(writer, update, scalars)),
    ]


def _moment_rows(writer: DerivationWriter, update: Update) -> list[str]:
    """The mean and variance of a beta or a gamma posterior, whose arguments do not show them."""
    if update.family not in ("Beta", "Gamma") or update.given or update.power != 1:
        return []
    translator, family, rows = writer.working.translator, FAMILIES[update.family], []
    letters = {key: translator.notation.node_of(symbol) for key, symbol in writer.letters[update.variable].items()}
    for name, text in (("E", family.mean), ("Var", family.variance)):
        moment = formula(text or "", letters)
        left = rf"\mathrm{{{name}}}({writer.printer.latex(update.symbol)} \mid {writer.data})"
        (value,) = numerals(translator.stand_ins.actual(moment))
        rows.append(f"{left} &= {writer.printer.latex(translator.formula(moment))} {value.stated}")
    return rows


def _support(writer: DerivationWriter, update: Update, scalars: dict[Any, Node]) -> str:
    ends = (_with_numbers(writer, x, scalars) for x in (update.parts.lower, update.parts.upper))
    return interval_latex(
        writer.printer.latex(update.symbol), *(None if x.is_infinite else writer.printer.latex(x) for x in ends)
    )


def _density_rows(writer: DerivationWriter, update: Update, scalars: dict[Any, Node]) -> list[str]:
    """The density of a kernel outside the table, and the value of its normalising constant."""
    if (integral := actual_integral(update, writer.working.translator)) is None or update.variable.axes:
        return []
    name = writer.printer.latex(update.symbol)
    letter = writer.working.notation.indices.fresh("ZCK")
    normaliser = writer.working.translator.letter(name_latex(letter), op.exp(integral.log_value))
    log_density = _with_numbers(writer, update.log_kernel, scalars) - applied("log", normaliser)
    support = _support(writer, update, scalars)
    density = (
        rf"{w.probability(name, given=[writer.data])} &= {writer.printer.density(log_density, of=[update.symbol])}"
    )
    return [with_conditions(density, support), f"{name_latex(letter)} &{exponentials(integral.log_value)[0].stated}"]


def _by_element(writer: DerivationWriter, update: Update) -> Table:
    """A table of the updated parameters of a vector's first elements."""
    axes, notation = update.variable.axes, writer.working.notation
    elements = islice(np.ndindex(update.variable.shape), w.MOST_ELEMENTS)
    labels = [", ".join(map(notation.indices.label, axes, index)) for index in elements]
    shown = fresh_axis(len(labels))
    places = np.unravel_index(range(len(labels)), update.variable.shape)
    first = {axis: array(index, (shown,)) for axis, index in zip(axes, places, strict=True)}
    columns = [numerals(select(op.arranged(notation.value_of(x), axes), first)) for x in update.parameters.values()]
    letters = (Math(writer.printer.plain(letter)) for letter in writer.letters[update.variable].values())
    rows = ((Math(label), *(Math(column[k].short) for column in columns)) for k, label in enumerate(labels))
    caption = (
        f"The first {len(labels)} of {update.variable.size:,} elements." if update.variable.size > len(labels) else None
    )
    return Table((Math(", ".join(map(notation.indices.letter, axes))), *letters), tuple(rows), caption)
