"""B-spline bases."""

import numpy as np

from specrunner.graph.nodes import Node
from specrunner.graph.operations.entry import UNIT_INTERVAL, Operation, WithNode, within


def _bspline(node: Node, x: np.ndarray, index: np.ndarray) -> np.ndarray:
    from scipy.interpolate import BSpline

    knots, degree = node.attr
    inside = (knots[0] <= x) & (x <= knots[-1])
    basis = BSpline.design_matrix(np.where(inside, x, knots[0]).ravel(), knots, degree).toarray()
    return np.where(inside, basis[np.arange(x.size).reshape(x.shape), index.astype(int)], np.nan)


SPLINES = (
    # The basis function with this index, at x. `attr` has all the knots, and the degree.
    Operation("bspline", ("x", "index"), numpy=WithNode(_bspline), bounds=within(UNIT_INTERVAL), pymc=None, stan=None),
)
