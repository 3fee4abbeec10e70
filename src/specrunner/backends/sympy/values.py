"""The exact value of a graph without unknowns, and its closed form as text.

SymPy is imported only for a value that plain arithmetic on fractions does not give.
"""

import math
from fractions import Fraction
from functools import reduce
from typing import Any

import numpy as np

from specrunner import budgets
from specrunner.backends.sympy.object_arrays import exact_program, on_elements
from specrunner.frozen import frozen
from specrunner.graph.nodes import Node


@frozen
class ExactValue:
    """A number as `text` in the spec's language, as a float, and as a fraction if it is one."""

    text: str
    value: float
    rational: Fraction | None = None

    def agrees_with(self, value: float) -> bool:
        tolerance = 1e-12 if self.rational == 0 else 0
        return math.isclose(self.value, value, rel_tol=budgets.EXACT_AGREEMENT, abs_tol=tolerance)


def exact_elements(constant: Node, *, fractions_only: bool = False) -> list[ExactValue | None]:
    """The exact value of each element, in C order; None where it is not finite, or is too large to find."""
    program = exact_program(constant, _Fractions(), _bounded_fraction)
    if program is None:
        return [None] * constant.size
    try:
        return [*map(_from_fraction, np.broadcast_to(program({})[0], constant.shape).flat)]
    except _NeedsSymPy:
        if fractions_only:
            return [None] * constant.size
    from specrunner.backends.sympy.formulas import exact_numbers

    return on_elements(_from_sympy)(exact_numbers(constant)).ravel().tolist()


def rational_values(constant: Node) -> np.ndarray:
    """The value of each element by exact arithmetic, as a float; NaN where that does not give a fraction."""
    values = [x.value if x and x.rational is not None else np.nan for x in exact_elements(constant)]
    return np.reshape(values, constant.shape)


def exact_text(closed: Node, value: np.ndarray) -> Any:
    """The closed form, such as `1/8` or `1 - exp(-3)`, in nested lists of the value's shape.

    None unless every element has one that is short enough to print, and that agrees with `value`.
    """
    value = np.asarray(value, dtype=float)
    if closed.size not in (1, value.size) or not np.isfinite(value).all():
        return None
    texts = []
    for x, expected in zip(exact_elements(closed) * (value.size // closed.size), value.flat, strict=True):
        if x is None or not x.agrees_with(expected) or len(x.text) > budgets.EXACT_TEXT_LENGTH:
            return None
        texts.append(x.text)
    return np.array(texts, dtype=object).reshape(value.shape).tolist()


def _from_fraction(x: Fraction) -> ExactValue | None:
    return ExactValue(str(x), float(x), x) if abs(x) < 1e308 else None


def _from_sympy(x: Any) -> ExactValue | None:
    from specrunner.backends.sympy.spec_text import shortest_text

    text = shortest_text(x)
    if text is None:
        return None
    if text.replace("/", "", 1).removeprefix("-").isdigit():
        return _from_fraction(Fraction(text))
    # Terms that cancel to very many digits can leave a logarithm with a negative argument.
    value = complex(x.evalf(30))
    return None if value.imag else ExactValue(text, value.real)


class _NeedsSymPy(Exception):
    """A value is not a fraction of bounded size."""


class _Fractions:
    """The namespace for operations' `sympy` rules in which only fractions can be computed."""

    nan = None
    Abs = abs

    def __getattr__(self, name: str) -> Any:
        raise _NeedsSymPy

    def Add(self, *terms: Fraction) -> Fraction:
        return sum(terms, Fraction(0))

    def Mul(self, *factors: Fraction) -> Fraction:
        return reduce(lambda product, factor: _bounded_fraction(product * factor), factors, Fraction(1))

    def Min(self, *values: Fraction) -> Fraction:
        return min(values)

    def Max(self, *values: Fraction) -> Fraction:
        return max(values)

    def where(self, test: Fraction, if_true: Fraction, if_false: Fraction) -> Fraction:
        return if_true if test else if_false

    def power(self, base: Fraction, exponent: Fraction) -> Fraction:
        if exponent % 1 or (base == 0 and exponent < 0) or _bits(base) * abs(exponent) > budgets.EXACT_NUMBER_BITS:
            raise _NeedsSymPy
        return base ** int(exponent)


def _bits(x: Fraction) -> int:
    return max(abs(x.numerator), x.denominator).bit_length()


def _bounded_fraction(x: object) -> Fraction:
    if not isinstance(x, Fraction | int) or _bits(Fraction(x)) > budgets.EXACT_NUMBER_BITS:
        raise _NeedsSymPy
    return Fraction(x)
