"""Arithmetic on measured values, which carries their errors and closed forms along."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from specrunner import budgets
from specrunner.backends.sympy.values import rational_values
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import stack, substitute
from specrunner.graph.axes import Axis
from specrunner.graph.evaluation import Evaluator, constant_value
from specrunner.graph.high_precision import largest_log, precise_value
from specrunner.graph.log_scale import without_rounding
from specrunner.graph.nodes import Node, Symbol, array, in_order, unknown, walk
from specrunner.posterior.measured import Measured, Unrounded

_ROUNDING = 4 * np.finfo(float).eps
_NUMERICAL = ("numerical_cdf", "numerical_quantile")
_LEAST = 1e-300  # below this, floats soon lose digits


def unmeasured(shape: tuple[int, ...], reason: str) -> Measured:
    """A value that is NaN throughout, for `reason`."""
    return Measured(np.full(shape, np.nan), np.zeros(shape), reason=reason)


def as_constant(measured: Measured, axes: tuple[Axis, ...]) -> Node:
    """The value as a node: its closed form, if it has one."""
    return op.arranged(measured.closed, axes) if measured.closed else array(measured.value, axes)


def stacked(parts: Sequence[Measured], axes: tuple[Axis, ...], along: Axis) -> Measured:
    """Values on `axes`, joined along a new last axis."""
    closed = [op.arranged(part.closed, axes) for part in parts if part.closed]
    return Measured(
        np.stack([part.value for part in parts], axis=-1),
        np.stack([np.broadcast_to(part.error, np.shape(part.value)) for part in parts], axis=-1),
        stack(closed, along) if len(closed) == len(parts) else None,
        any(part.drawn for part in parts),
        next((part.reason for part in parts if part.reason), None),
    )


def propagated(root: Node, known: Mapping[Node, Measured]) -> Measured:
    """`root` at the `known` values. Errors add at their worst, as they come from the same draws or grid."""
    if root in known:
        return known[root]
    inputs = {variable: with_all_digits(known[variable]) for variable in in_order(root.unknowns)}
    found = _at_floats(root, inputs)
    forms = {variable: form for variable, measured in inputs.items() if (form := _unrounded(measured, variable.axes))}
    if not forms and np.isfinite(found.value).all() and found.value.all():
        return found
    formula = op.arranged(substitute(root, {variable: form[0] for variable, form in forms.items()}), root.axes)
    for _, parts in forms.values():
        inputs |= {variable: with_all_digits(part) for variable, part in parts.items()}
    inputs = {variable: inputs[variable] for variable in in_order(formula.unknowns)}
    found = replace(found, unrounded=lambda: (formula, inputs))
    if not forms and np.isfinite(found.value).all():
        return found
    # A positive result stands as the exponential of its logarithm, so that products with it are sums.
    logs = {v: op.exp(op.log(v)) for v, measured in inputs.items() if (measured.value > 0).all()}
    better = _at_floats(op.arranged(without_rounding(substitute(formula, logs)), root.axes), inputs)
    doubtful = any((each.value == 0).any() and not each.closed for v, each in inputs.items() if v in root.unknowns)
    if doubtful and np.isinf(better.value).any():
        reason = "A part of it is 0, or too small to tell from 0."
        return replace(
            found, value=np.where(np.isinf(better.value), np.nan, better.value), reason=reason, unrounded=None
        )
    return replace(found, value=better.value, error=better.error)


def with_all_digits(measured: Measured) -> Measured:
    """The same result, with a closed form's value right to twelve digits, or else with its rounding error."""
    closed = measured.closed
    if closed is None or closed.shape not in ((), np.shape(measured.value)):
        return measured
    size = largest_log(closed, constant_value)
    if size <= budgets.CANCELLING_LOG:
        return measured
    # Rounding in a logarithm is a relative error of its exponential.
    relative = any(node.op == "exp" and largest_log(node, constant_value) for node in walk([closed]))
    scale = np.abs(measured.value) if relative else 1.0
    if not (size * scale > budgets.CANCELLING_LOG * np.abs(measured.value)).any():
        return measured
    if (value := precise_value(closed, constant_value)) is not None:
        return replace(measured, value=np.broadcast_to(value, np.shape(measured.value)))
    return replace(measured, error=measured.error + np.nan_to_num(budgets.LARGE_LOG_ROUNDING * size * scale))


def _unrounded(measured: Measured, axes: tuple[Axis, ...]) -> Unrounded | None:
    """The value as a formula that has not rounded. A closed form that gave 0 may be one."""
    if measured.unrounded:
        return measured.unrounded()
    if measured.closed and (measured.value == 0).any():
        log = op.arranged(without_rounding(op.log(measured.closed)), axes)
        logs = constant_value(log)
        if (logs < np.log(np.finfo(float).tiny)).any() and not np.isnan(logs).any():
            variable = unknown(Symbol("logarithm"), axes)
            return op.exp(variable), {variable: Measured(logs, np.zeros(logs.shape), log)}
    return None


def reported(measured: Measured, axes: tuple[Axis, ...]) -> Measured:
    """A result as an answer. What only rounded to 0 or 1 has an error, and what overflowed is withheld."""
    measured = _with_numerical_error(with_all_digits(measured))
    value = measured.value
    suspect = np.isinf(value) | (((np.abs(value) < _LEAST) | (value == 1)) & (measured.error == 0))
    form = _unrounded(measured, axes) if suspect.any() else None
    if form is None:
        return measured
    formula, inputs = form
    again = propagated(op.arranged(formula, axes), inputs)
    log, log_rest = (propagated(op.log(x), inputs).value for x in (formula, op.sub(1, formula)))
    rounded = suspect & np.isfinite(np.where(again.value == 1, log_rest, log))
    value = np.where(rounded, again.value, value)
    error = np.where(rounded, np.fmax(again.error, np.where(value == 1, 1e-16, _LEAST)), measured.error)
    reason, huge = measured.reason, rounded & np.isinf(value)
    if huge.any():
        power = log[huge].flat[0] / np.log(10)
        reason = f"It is about 1e{power:.0f}, which is too large for a float. Ask for its logarithm, with log(...)."
    return replace(measured, value=np.where(huge, np.nan, value), error=np.where(huge, 0, error), reason=reason)


def _with_numerical_error(measured: Measured) -> Measured:
    """The result with the error of any CDF or quantile in its formula that was found numerically."""
    if not (measured.closed and any(node.op in _NUMERICAL for node in walk([measured.closed]))):
        return measured
    # The quantile of a count is exact.
    more = np.where(measured.value % 1 == 0, 0, budgets.NUMERICAL_FUNCTION_ERROR * np.abs(measured.value))
    return replace(measured, error=measured.error + np.nan_to_num(more))


def _at_floats(root: Node, inputs: Mapping[Node, Measured]) -> Measured:
    """`root` as it is written, at the values of the inputs."""
    evaluator = Evaluator([root])
    centre = {variable: np.asarray(measured.value, dtype=float)[None] for variable, measured in inputs.items()}
    value = evaluator.over(centre, 1)[0][0]

    def moved_by(variable: Node, error: np.ndarray) -> np.ndarray:
        """How far the root moves when the variable moves by its error, to either side."""
        count = min(variable.size, budgets.PERTURBATION_GROUPS)
        groups = np.arange(variable.size).reshape(variable.shape) % count
        steps = np.stack([np.where((groups == group) & np.isfinite(error), error, 0) for group in range(count)])
        if not steps.any():
            return np.zeros(root.shape)
        up, down = (evaluator.over(centre | {variable: centre[variable] + s * steps}, count)[0] for s in (1, -1))
        with np.errstate(invalid="ignore"):
            return np.nansum(np.fmax(np.abs(up - value), np.abs(down - value)), axis=0)

    error, rounding = np.zeros(root.shape), np.zeros(root.shape)
    for variable, measured in inputs.items():
        error += moved_by(variable, np.broadcast_to(measured.error, variable.shape))
        rounding += moved_by(variable, _ROUNDING * np.abs(centre[variable][0]))
    closed = None
    if all(measured.closed for measured in inputs.values()):
        closed = substitute(root, {variable: as_constant(inputs[variable], variable.axes) for variable in inputs})
    # Where results nearly cancel, as in 1 - P(...), their last bits are all that is left.
    cancelled = rounding > budgets.NEGLIGIBLE_CANCELLATION * np.abs(value)
    if cancelled.any():
        rational = rational_values(op.arranged(closed, root.axes)) if closed else np.full(root.shape, np.nan)
        value = np.where(np.isnan(rational), value, rational)
        error += np.where(cancelled & np.isnan(rational), rounding, 0)
    reason = next((measured.reason for measured in inputs.values() if measured.reason), None)
    return Measured(value, error, closed, any(measured.drawn for measured in inputs.values()), reason)
