"""An exact posterior's density as a SymPy expression: the prior times the likelihood, over the solver's evidence."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import sympy

from specrunner import budgets
from specrunner.backends.quadrature.posterior import IntegratedPosterior
from specrunner.backends.sympy import functions
from specrunner.backends.sympy.formulas import NoFormula, exact_numbers, formulas_of
from specrunner.backends.sympy.working.normal_equations import (
    by_scale,
    element_places,
    normal_equations,
    prior_and_likelihood,
    sum_of_squares,
)
from specrunner.elimination.discrete import finite_state_count, state_count
from specrunner.elimination.factors import Joint, summands
from specrunner.elimination.gaussian import SquaredResidual, squares_in
from specrunner.elimination.kernels import recognise_kernel
from specrunner.elimination.reduction import EliminationStep
from specrunner.elimination.repeated_rows import merge_repeated_rows
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import concatenate, dot, grand_total, rename, rewriter, select, stack, total, without
from specrunner.graph.axes import Axis, element_names, fresh_axis
from specrunner.graph.bounds import value_bounds
from specrunner.graph.evaluation import constant_value
from specrunner.graph.nodes import Node, array, unknowns_of, walk
from specrunner.model.records import Model
from specrunner.posterior.interface import Posterior

_MOST_STATES = 5000


def posterior_density(model: Model, posterior: Posterior) -> sympy.Expr:
    """The joint density of the unknowns, in real symbols with their elements' names; zero off its support.

    In a discrete unknown, and at a prior's point mass, it is a probability. Raises ValueError if there is no formula.
    """
    if not isinstance(posterior, IntegratedPosterior) or not posterior.closed_form:
        raise ValueError("This posterior has no closed form.")
    prior, likelihood = prior_and_likelihood(model)
    joint = prior.plus(likelihood.unknowns, likelihood.terms, likelihood.constraints)
    for step in posterior.reductions[0].steps:
        joint = _with_data_summed(joint, step)
    varying, constant = joint.split(unknowns_of([*joint.terms, *joint.constraints]))
    log_kernel = _without_needless_bars(grand_total(map(_with_coefficients_summed, merge_repeated_rows(varying.terms))))
    symbols = {variable: _symbols_for(variable) for variable in log_kernel.unknowns | varying.satisfied().unknowns}
    try:
        log_formula, *tests = formulas_of([log_kernel, *varying.constraints], symbols)
    except NoFormula:
        return _state_by_state(posterior, symbols)
    support = sympy.And(*(functions.truth(element) for test in tests for element in test.flat))
    density = _constant_factor(grand_total(constant.terms), posterior) * functions.exp(log_formula.item())
    return sympy.Piecewise((density, support), (0, True))


def _state_by_state(posterior: Posterior, symbols: dict[Node, np.ndarray]) -> sympy.Expr:
    """The probability of each state of a few discrete unknowns. Raises ValueError if there are other unknowns."""
    if finite_state_count(symbols) > _MOST_STATES or any(x.axes or state_count(x) == np.inf for x in symbols):
        raise ValueError("This posterior's formula is too long to write out.")
    states, probabilities = posterior.table(stack(list(symbols), fresh_axis(len(symbols))))
    names = [symbol.item() for symbol in symbols.values()]
    tests = (
        sympy.And(*(sympy.Eq(x, sympy.Rational(str(v))) for x, v in zip(names, state, strict=True))) for state in states
    )
    return sympy.Piecewise(*zip(map(sympy.Float, probabilities.value), tests, strict=True), (0, True))


def _symbols_for(variable: Node) -> np.ndarray:
    names = element_names(variable.symbol.name, variable.axes)
    return np.array([sympy.Symbol(name, real=True) for name in names], dtype=object).reshape(variable.shape)


def _constant_factor(log_constant: Node, posterior: IntegratedPosterior) -> sympy.Expr:
    """exp(log_constant) over the integral of the joint density: exact if that is short enough, else a Float."""
    masses = [branch.log_mass for branch in posterior.branches]
    shares = [op.exp(op.sub(mass.closed, log_constant)) for mass in masses if mass.closed]
    if len(shares) == len(masses) and (exact := exact_numbers(op.add(*shares)).item()).is_finite:
        return 1 / exact
    log_integral = np.logaddexp.reduce([mass.values[0] for mass in masses])
    return sympy.exp(sympy.Float(float(constant_value(log_constant) - log_integral)))


def _with_data_summed(joint: Joint, step: EliminationStep) -> Joint:
    """The same density, with the terms in this step's unknowns written by their sufficient statistics."""
    if step.how == "sum" or not set(step.unknowns) <= set(joint.unknowns):
        return joint
    others = joint.split(step.unknowns)[1]
    if step.how == "gaussian" and (found := squares_in(step.unknowns, joint)):
        squares, rest = found
        forms = [op.mul(-0.5, scale, _summed_squares(step.unknowns, own)) for scale, own in by_scale(squares).items()]
        return others.plus(step.unknowns, [*forms, *rest])
    variable = step.unknowns[0]
    if step.how == "gaussian" or variable.symbol.region or (kernel := recognise_kernel(variable, joint)) is None:
        return joint
    if kernel.polynomials and variable.axes:
        return joint
    inside = [op.compare("<=", kernel.lower, variable), op.compare("<=", variable, kernel.upper)]
    terms = [op.spread(kernel.log_formula(variable), variable.axes), *kernel.rest.terms]
    return others.plus([variable], terms, [*inside, *kernel.rest.constraints])


def _summed_squares(block: Sequence[Node], squares: Sequence[SquaredResidual]) -> Node:
    """Σ weight × residual². Many squares become one quadratic form, about their minimum so that nothing cancels."""
    few = sum(square.rows for square in squares) <= max(budgets.FORMULA_SQUARES, sum(v.size for v in block))
    if few or not unknowns_of(square.residual for square in squares) <= set(block):
        return grand_total(op.spread(op.mul(s.weight, op.square(s.residual)), s.axes) for s in squares)
    axis = fresh_axis(sum(variable.size for variable in block))
    precision, pull = normal_equations(block, squares, axis)
    centre = array(np.linalg.lstsq(constant_value(precision), constant_value(pull))[0], (axis,))
    places = element_places(block)
    shifted = rewriter({v: op.add(v, select(centre, {axis: place})) for v, place in places.items()})
    _, slope = normal_equations(block, [replace(s, residual=shifted(s.residual)) for s in squares], axis)
    offset = op.sub(concatenate([_flattened(variable) for variable in block], axis), centre)
    curved = dot(precision, rename(offset, {axis: axis.twin}), axis.twin)
    return op.add(sum_of_squares(block, squares, centre), dot(offset, op.sub(curved, op.mul(2, slope)), axis))


def _flattened(variable: Node) -> tuple[Node, Axis]:
    """The variable's elements along one new axis, and that axis."""
    axis = fresh_axis(variable.size)
    indices = np.indices(variable.shape).reshape(len(variable.axes), variable.size)
    picks = {own: array(index, (axis,)) for own, index in zip(variable.axes, indices, strict=True)}
    return select(variable, picks), axis


def _with_coefficients_summed(term: Node) -> Node:
    """The term's total, with each coefficient summed first over the rows that its other factor does not vary in."""
    parts = []
    for part in summands(term, lambda node: bool(node.unknowns)):
        coefficient = total(op.spread(part.coefficient, part.axes), without(part.axes, part.core.axes))
        parts.append(op.scaled(coefficient, part.core))
    return grand_total(parts)


def _without_needless_bars(node: Node) -> Node:
    """The node with log x for log |x| wherever x cannot be negative."""
    logs = [inner for inner in walk([node]) if inner.op == "logabs" and inner.unknowns]
    return rewriter({log: op.log(log.args[0]) for log in logs if value_bounds(log.args[0])[0] >= 0})(node)
