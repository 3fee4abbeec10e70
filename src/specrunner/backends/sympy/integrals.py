"""Closed forms for the integrals that elimination leaves. Which ones are tried is decided without SymPy."""

import math
from functools import cache

import numpy as np

from specrunner import budgets
from specrunner.elimination.factors import Joint, factors_of, summands
from specrunner.elimination.regions import bounds_of
from specrunner.errors import SpecError
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import grand_total
from specrunner.graph.evaluation import constant_value
from specrunner.graph.formulas import formula
from specrunner.graph.nodes import ONE, Node, walk
from specrunner.graph.operations import names_where

_WAVES = ("exp", "sin", "cos")
_CORNERS = names_where(lambda operation: operation.smoothness == "kinked") | {"where"}


def closed_integral(joint: Joint, f: Node = ONE) -> Node | None:
    """∫ f exp(terms) under the constraints, as a constant graph. The caller must confirm it numerically."""
    events = [factor for factor in factors_of(f) if factor.op in op.TRUTHS]
    limits = _limits(joint.plus(constraints=events))
    if limits is None or f.axes or not f.unknowns <= set(joint.unknowns):
        return None
    weight = op.mul(*(factor for factor in factors_of(f) if factor not in events))
    text = _integral_text(op.mul(weight, op.exp(grand_total(joint.terms))), limits)
    try:
        return formula(text, {}) if text else None
    except SpecError:  # It is longer than an expression may be.
        return None


def _integral_text(integrand: Node, limits: dict[Node, tuple[Node, Node]]) -> str | None:
    import sympy

    from specrunner.backends.sympy.antiderivatives import iterated_integral
    from specrunner.backends.sympy.formulas import NoFormula, formulas_of
    from specrunner.backends.sympy.spec_text import shortest_text

    symbols = {variable: sympy.Symbol(f"t{k}", real=True) for k, variable in enumerate(limits)}
    try:
        ranges = [
            (symbols[variable], *(bound.item() for bound in formulas_of(bounds, symbols)))
            for variable, bounds in limits.items()
        ]
        return shortest_text(iterated_integral(formulas_of([integrand], symbols)[0].item(), ranges))
    except NoFormula:
        return None


def _limits(joint: Joint) -> dict[Node, tuple[Node, Node]] | None:
    """Each unknown's bounds in an iterated integral, the innermost first; None if the region has no such form."""
    are_scalars = not any(variable.axes or variable.symbol.discrete for variable in joint.unknowns)
    if not are_scalars or len(joint.unknowns) not in budgets.CLOSED_INTEGRAL_DEGREE:
        return None
    limits = {}
    for variable in reversed(joint.unknowns):
        own, joint = joint.split([variable])
        bounds = bounds_of(variable, own.constraints)
        if bounds.unsolved:
            return None
        limits[variable], joint = (bounds.lower, bounds.upper), joint.plus(constraints=bounds.implied)
    return None if joint.constraints else limits


def has_integrable_form(joint: Joint) -> bool:
    """Whether the integrand has a form that `closed_integral` does at once.

    That is so of polynomials times sines and exponentials of linear terms, between linear bounds; and in one unknown,
    of a few such pieces, and of a ratio of polynomials with a simple denominator.
    """
    limits = _limits(joint)
    bounds = [bound for pair in (limits or {}).values() for bound in pair]
    if limits is None or any(_degree(bound) > 1 for bound in bounds):
        return False
    numerator_degree = denominator_degree = 0.0
    waves = [node for node in walk(joint.terms) if node.unknowns and node.op in _WAVES]
    parts = [part for term in joint.terms for part in summands(term, lambda node: bool(node.unknowns))]
    for part in (part for part in parts if part.core.unknowns):
        if part.core.op not in ("log", "logabs", "log1p"):
            if _degree(part.core) > 1:
                return False
            waves.append(part.core)
            continue
        exponents, degree = constant_value(op.spread(part.coefficient, part.axes)), _degree(part.core.args[0])
        if math.isinf(degree) or np.any(exponents % 1) or (np.any(exponents < 0) and degree > 2):
            return False
        numerator_degree += degree * exponents.clip(min=0).sum()
        denominator_degree -= degree * exponents.clip(max=0).sum()
    corners = sum(node.size for node in walk([*joint.terms, *bounds]) if node.unknowns and node.op in _CORNERS)
    if len(limits) > 1 and (denominator_degree or corners):
        return False
    if denominator_degree > (0 if waves else budgets.CLOSED_INTEGRAL_DENOMINATOR_DEGREE):
        return False
    has_sines = any(node.op in ("sin", "cos") for node in waves)
    highest = budgets.CLOSED_INTEGRAL_DEGREE[len(limits)] / (3 if has_sines else 1)
    return bool(numerator_degree <= highest and corners <= budgets.CLOSED_INTEGRAL_CORNERS)


def _degree(root: Node) -> float:
    """The degree as a piecewise polynomial, or inf. A sine or exponential of something linear counts as 2."""

    @cache
    def visit(node: Node) -> float:
        if not node.unknowns or node.op == "unknown":
            return float(bool(node.unknowns))
        degrees = list(map(visit, node.args))
        if node.op in (*_WAVES, *op.TRUTHS):
            return (2 if node.op in _WAVES else 0) if max(degrees) <= 1 else math.inf
        if node.op in ("add", "broadcast", "sum", *_CORNERS):
            return max(degrees)
        if node.op == "pow" and (p := op.rational(node.args[1])) is not None and p > 0 and p.denominator == 1:
            return degrees[0] * float(p)
        return sum(degrees) if node.op in ("mul", "scaled") else math.inf

    return visit(root)
