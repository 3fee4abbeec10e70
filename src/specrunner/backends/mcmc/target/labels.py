"""A sampler's positions with each mixture's components in order.

Chains run free and are sorted afterwards. Held to the order, they would not cross between the parts that it cuts apart.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from specrunner.backends.mcmc.target.density import Target
from specrunner.graph import elementwise as op
from specrunner.graph.evaluation import Evaluator
from specrunner.graph.nodes import Node, unknowns_of
from specrunner.model.symmetry import Move, Symmetry
from specrunner.numerics.peaks import Peak

_CHECKED_POSITIONS = 50
_SMALL_STEP = 1e-6  # in standard deviations, so as to leave the order as it is


def sorted_positions(target: Target, symmetries: Sequence[Symmetry], positions: np.ndarray) -> np.ndarray | None:
    """Positions of the same shape and density; None if the target's coordinates do not follow the labels."""
    flat = positions.reshape(-1, target.size)
    values = target.bindings(flat)
    for symmetry in symmetries:
        keys = [target.conditionals.resolve(key) for key in symmetry.keys.values()]
        if not unknowns_of(keys) <= values.keys():
            return None
        order = np.argsort(Evaluator(keys).over(values, len(flat)), axis=0, kind="stable").T
        for move in symmetry.moves:
            values |= _moved(move, values, order)
    moved = np.hstack([x.reshape(len(flat), -1) for x in values.values()])
    changed = np.flatnonzero((moved != flat).any(axis=1))
    some = changed[:: len(changed) // _CHECKED_POSITIONS + 1]
    unchanged = not len(some) or np.allclose(
        target.log_density(moved[some]), target.log_density(flat[some]), 1e-9, 1e-6
    )
    return moved.reshape(positions.shape) if unchanged else None


def _moved(move: Move, values: dict[Node, np.ndarray], order: np.ndarray) -> dict[Node, np.ndarray]:
    """The move, made on the coordinates that stand for its unknowns. What was summed out has none, and needs none."""
    by_name = {block.symbol.name: block for block in values}
    if any(variable.symbol.name not in by_name for variable in move.variables):
        return {}
    own = replace(move, variables=tuple(by_name[variable.symbol.name] for variable in move.variables))
    block, x = own.variables[0], values[own.variables[0]]
    if move.kind == "share" and block.symbol.low < 0:
        return {block: np.where(order[:, 0].reshape(-1, *[1] * len(block.axes)), -x, x)}
    if block.shape != move.variables[0].shape:
        # A simplex, as log odds against its last element.
        whole = own.applied({block: np.concatenate([x, np.zeros((*x.shape[:-1], 1))], axis=-1)}, order)[block]
        return {block: whole[..., :-1] - whole[..., -1:]}
    return own.applied(values, order)


def distinct_modes(target: Target, symmetries: Sequence[Symmetry], modes: list[Peak]) -> list[Peak]:
    """The modes, but for those that are an earlier one with other labels."""
    beside = np.array([[mode.point, *(mode.point + _SMALL_STEP * mode.root.T)] for mode in modes])
    ordered = sorted_positions(target, symmetries, beside) if symmetries and modes else None
    if ordered is None:
        return modes
    points, sds = ordered[:, 0], np.linalg.norm(ordered[:, 1:] - ordered[:, :1], axis=1) / _SMALL_STEP
    return [mode for i, mode in enumerate(modes) if not (np.abs(points[:i] - points[i]) < sds[i] / 10).all(1).any()]


def confined_to_order(target: Target, symmetries: Sequence[Symmetry]) -> Target:
    """The target that sorted positions are drawn from. Its integral is the same."""
    tests = [target.conditionals.resolve(test) for symmetry in symmetries for test in symmetry.tests()]
    labellings = [op.as_node(math.lgamma(symmetry.count + 1)) for symmetry in symmetries]
    return replace(target, joint=target.joint.plus((), labellings, tests)) if symmetries else target
