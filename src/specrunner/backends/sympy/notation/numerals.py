"""The value of a constant graph in LaTeX: exactly where that is short, and rounded."""

import math
import re
from fractions import Fraction

import numpy as np

from specrunner.backends.sympy.values import ExactValue, exact_elements
from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.evaluation import constant_value
from specrunner.graph.nodes import Node
from specrunner.language.grammar import parse
from specrunner.language.typeset import expression_latex
from specrunner.language.typeset_names import number_latex

_DIGITS, _LONGEST_DECIMAL = 6, 9
_LONGEST_FRACTION = 11
_LONGEST_FORMULA = 30
_LARGEST_LOG = 300 * math.log(10)


@frozen
class Numeral:
    """`decimal` is rounded unless `terminates`. `closed` is a fraction or formula, where the value is not whole."""

    decimal: str
    terminates: bool = False
    closed: str | None = None
    rational: Fraction | None = None

    @property
    def is_exact(self) -> bool:
        """Whether `short` is the value itself, and not a rounding of it."""
        return self.terminates or bool(self.closed and self.rational and self.rational.denominator < 1000)

    @property
    def short(self) -> str:
        """The form for use within a formula: a short fraction, or else the decimal."""
        return self.closed if self.closed and self.is_exact and not self.terminates else self.decimal

    @property
    def stated(self) -> str:
        """What follows a name: `= 0.25`, `= 1/3 ≈ 0.333333` or `≈ 1.23457`."""
        if self.terminates:
            return f"= {self.decimal}"
        return rf"= {self.closed} \approx {self.decimal}" if self.closed else rf"\approx {self.decimal}"


def numerals(node: Node, *, fractions_only: bool = False) -> list[Numeral]:
    """The numeral of each element, in C order. With `fractions_only`, SymPy is not imported for a closed form."""
    values = np.broadcast_to(constant_value(node), node.shape).ravel().tolist()
    return [*map(_numeral, values, exact_elements(node, fractions_only=fractions_only))]


def exponentials(logs: Node) -> list[Numeral]:
    """The numerals of exp(logs), even beyond the range of floats."""
    values = np.broadcast_to(constant_value(logs), logs.shape).ravel().tolist()
    return [
        Numeral(exponential_latex(log)) if _LARGEST_LOG < abs(log) < math.inf else numeral
        for log, numeral in zip(values, numerals(op.exp(logs)), strict=True)
    ]


def exponential_latex(log: float) -> str:
    """exp(log) as a rounded decimal, even beyond the range of floats."""
    if not _LARGEST_LOG < abs(log) < math.inf:
        return rounded_latex(math.exp(log))
    power = log / math.log(10)
    return number_latex(f"{10 ** (power % 1):.4g}e{math.floor(power)}")


def rounded_latex(value: float) -> str:
    """The value in six digits. Large values keep three decimals, so that their differences still show."""
    digits = max(_DIGITS, len(str(int(abs(value)))) + 3) if 1 < abs(value) < 1e12 else _DIGITS
    return number_latex(float(f"{value:.{digits}g}"))


def formula_latex(text: str) -> str:
    """The LaTeX of an exact number that is written in the spec's language."""
    latex = re.sub(r"\\frac\{-([0-9]+)\}", r"-\\frac{\1}", expression_latex(parse(text)))
    latex = re.sub(r"\\exp\\left\((-?)\\frac\{([0-9]+)\}\{([0-9]+)\}\\right\)(?!\^)", r"e^{\1\2/\3}", latex)
    return re.sub(r"\\exp\((-?[0-9]+)\)(?!\^)", r"e^{\1}", latex).replace("e^{1}", "e")


def reads_as_fraction(x: Fraction) -> bool:
    """Whether a textbook would leave it so: a short probability or 22/7, but not a mean such as 6341/450."""
    return x.denominator > 1 and len(str(x)) <= _LONGEST_FRACTION and (abs(x) < 1 or abs(x.numerator) < 100)


def _numeral(value: float, exact: ExactValue | None) -> Numeral:
    if exact is None:
        return Numeral(rounded_latex(value))
    text, rational = exact.text, exact.rational
    if rational is None:
        is_shown = exact.agrees_with(value) and len(text) <= _LONGEST_FORMULA
        return Numeral(rounded_latex(value), closed=formula_latex(text) if is_shown else None)
    # A formula that cancels in floating point is still right in fractions.
    value = exact.value
    closed = number_latex(rational) if reads_as_fraction(rational) else None
    if Fraction(f"{float(rational):.{max(_LONGEST_DECIMAL, len(str(int(rational))) + 3)}g}") == rational:
        return Numeral(number_latex(float(rational)), True, closed, rational)
    return Numeral(rounded_latex(value), False, closed, rational)
