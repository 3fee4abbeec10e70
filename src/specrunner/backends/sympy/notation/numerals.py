"""The value of a constant graph in LaTeX: exactly where that is short, and rounded."""

import math
import re
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from specrunner.backends.sympy.number_text import exact_number_text
from specrunner.backends.sympy.numbers import UNKNOWN, Exact
from specrunner.backends.sympy.values import confirmed, exact_values
from specrunner.graph import elementwise as op
from specrunner.graph.evaluation import constant_value
from specrunner.graph.nodes import Node
from specrunner.language.grammar import parse
from specrunner.language.typeset import expression_latex
from specrunner.language.typeset_names import number_latex

_DIGITS, _LONGEST_DECIMAL = 6, 9
_LONGEST_FRACTION = 11
_LONGEST_FORMULA = 30


@dataclass(frozen=True)
class Numeral:
    """`decimal` is rounded unless `terminates`. `closed` is a fraction or formula, where the value is not whole."""

    decimal: str
    terminates: bool = False
    closed: str | None = None
    rational: Fraction | None = None

    @property
    def is_exact(self) -> bool:
        """Whether `short` is."""
        return self.terminates or bool(self.closed and self.rational and self.rational.denominator < 1000)

    @property
    def short(self) -> str:
        """For use within a formula."""
        return self.closed if self.closed and self.is_exact and not self.terminates else self.decimal

    @property
    def stated(self) -> str:
        """What follows a name: `= 0.25`, `= 1/3 ≈ 0.333333` or `≈ 1.23457`."""
        if self.terminates:
            return f"= {self.decimal}"
        return rf"{f'= {self.closed} ' if self.closed else ''}\approx {self.decimal}"


def numerals(node: Node) -> list[Numeral]:
    """For each element, in C order."""
    values = np.broadcast_to(constant_value(node), node.shape).ravel().tolist()
    found = exact_values(node)
    exacts = [UNKNOWN] * len(values) if found is None else found.ravel().tolist()
    return [_numeral(value, x) for value, x in zip(values, exacts, strict=True)]


def exponentials(logs: Node) -> list[Numeral]:
    """The numerals of exp(logs), even beyond the range of floats."""
    values = np.broadcast_to(constant_value(logs), logs.shape).ravel() / math.log(10)
    return [
        Numeral(number_latex(f"{10 ** (power % 1):.4g}e{math.floor(power)}")) if 300 < abs(power) < math.inf else plain
        for power, plain in zip(values.tolist(), numerals(op.exp(logs)), strict=True)
    ]


def bracketed(latex: str) -> str:
    tall = any(command in latex for command in (r"\frac", r"\binom", r"\sum", r"\prod"))
    return rf"\left({latex}\right)" if tall else f"({latex})"


def rounded_latex(value: float) -> str:
    """Large values keep three decimals, so that their differences still show."""
    digits = max(_DIGITS, len(str(int(abs(value)))) + 3) if 1 < abs(value) < 1e12 else _DIGITS
    return number_latex(float(f"{value:.{digits}g}"))


def formula_latex(text: str) -> str:
    """Of an exact number in the spec's language."""
    latex = re.sub(r"\\frac\{-([0-9]+)\}", r"-\\frac{\1}", expression_latex(parse(text)))
    latex = re.sub(r"\\exp\\left\((-?)\\frac\{([0-9]+)\}\{([0-9]+)\}\\right\)(?!\^)", r"e^{\1\2/\3}", latex)
    return re.sub(r"\\exp\((-?[0-9]+)\)(?!\^)", r"e^{\1}", latex).replace("e^{1}", "e")


def _numeral(value: float, x: Exact) -> Numeral:
    # A formula that cancels in floating point is still right in rationals.
    value = value if x.rational is None else float(x)
    if not confirmed(x, value) or (text := exact_number_text(x)) is None:
        return Numeral(rounded_latex(value))
    if (rational := x.rational) is None:
        return Numeral(rounded_latex(value), closed=formula_latex(text) if len(text) <= _LONGEST_FORMULA else None)
    closed = number_latex(rational) if rational.denominator > 1 and len(text) <= _LONGEST_FRACTION else None
    if Fraction(f"{float(rational):.{max(_LONGEST_DECIMAL, len(str(int(rational))) + 3)}g}") == rational:
        return Numeral(number_latex(float(rational)), True, closed, rational)
    return Numeral(rounded_latex(value), False, closed, rational)
