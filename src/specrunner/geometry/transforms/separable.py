"""Coordinates for flat coefficients whose terms floats cannot tell apart, such as those of a quadratic in Unix time."""

import math

import numpy as np

from specrunner import budgets
from specrunner.elimination.eliminate import eliminate
from specrunner.elimination.reduction import Reduction
from specrunner.graph.nodes import walk
from specrunner.model.records import Model


def in_separable_basis(model: Model, reduction: Reduction) -> Reduction:
    """The reduction in the orthogonal basis that elimination would take for them; unchanged if it would take none."""
    flat = {prior.unknown for prior in model.improper_priors if math.isinf(prior.unknown.symbol.low)}
    data = (node.attr.values for node in walk(reduction.joint.terms if flat else ()) if node.op == "array")
    if any(map(_lies_far_from_zero, data)):
        for basis in eliminate(reduction, set(reduction.joint.unknowns) - flat).bases[:1]:
            return reduction.rebased(basis)
    return reduction


def _lies_far_from_zero(columns: np.ndarray) -> bool:
    if not columns.ndim or len(columns) < 2:
        return False
    spread = np.ptp(columns, axis=0)
    return bool(((spread > 0) & (np.abs(columns[0]) > budgets.FAR_FROM_ZERO_RANGES * spread)).any())
