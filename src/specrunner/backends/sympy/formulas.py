"""The graph as ordinary SymPy expressions, element by element: exact numbers, and formulas in symbols."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import sympy
from sympy import Expr, S

from specrunner import budgets
from specrunner.backends.sympy import functions
from specrunner.backends.sympy.object_arrays import exact_backend, exact_program, on_elements
from specrunner.graph.evaluation import constant_value
from specrunner.graph.interpreter import Program
from specrunner.graph.nodes import Node


class NoFormula(Exception):
    """The formula would be too large, or needs a function that has none."""


def exact_numbers(constant: Node) -> np.ndarray:
    """The value of each element as a SymPy number: NaN where it is undefined, or too large to find exactly."""
    program = exact_program(constant, functions, _bounded_number)
    return np.broadcast_to(np.array(S.NaN) if program is None else program({})[0], constant.shape)


def formulas_of(nodes: Sequence[Node], symbols: Mapping[Node, Any]) -> list[np.ndarray]:
    """Each node as an array of expressions, with a symbol or an array of symbols for each of its unknowns.

    A constant that is too large to be exact is a Float. Raises `NoFormula`.
    """
    backend = exact_backend(functions, _bounded_formula, _exact_or_float, lambda node: not node.unknowns)
    program = Program(nodes, backend)
    if program.work > budgets.FORMULA_OPERATIONS:
        raise NoFormula
    formulas = program({variable: np.asarray(symbol, dtype=object) for variable, symbol in symbols.items()})
    if any(x.has(S.NaN) for formula in formulas for x in formula.flat):
        raise NoFormula
    return formulas


def _exact_or_float(constant: Node) -> np.ndarray:
    def chosen(exact: Expr, value: float) -> Expr:
        return sympy.Float(value) if exact is S.NaN else exact

    return on_elements(chosen)(exact_numbers(constant), constant_value(constant))


def _bounded_number(value: Any) -> Expr:
    x = S(value)
    if not x.is_Rational and x.has(sympy.Float, S.ImaginaryUnit, S.ComplexInfinity, sympy.AccumBounds):
        return S.NaN
    return S.NaN if functions.bits(x) > budgets.EXACT_NUMBER_BITS else x


def _bounded_formula(value: Any) -> Expr:
    x = S(value)
    if functions.bits(x) > budgets.FORMULA_BITS:
        raise NoFormula
    return x
