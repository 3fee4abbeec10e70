"""Arithmetic on measured values, which carries their errors and closed forms along."""

from collections.abc import Mapping, Sequence

import numpy as np

from specrunner import budgets
from specrunner.backends.sympy.values import rational_values
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import stack, substitute
from specrunner.graph.axes import Axis
from specrunner.graph.evaluation import Evaluator
from specrunner.graph.nodes import Node, array, in_order
from specrunner.posterior.measured import Measured

_ROUNDING = 4 * np.finfo(float).eps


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
    inputs = {variable: known[variable] for variable in in_order(root.unknowns)}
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
