"""What smooths need: B-spline bases, and the eigenvectors of a kernel."""

import numpy as np

from specrunner.graph.nodes import Node
from specrunner.graph.operations.entry import UNIT_INTERVAL, Operation, WithNode, within
from specrunner.numerics import matrices


def _bspline(node: Node, x: np.ndarray, index: np.ndarray) -> np.ndarray:
    from scipy.interpolate import BSpline

    knots, degree = node.attr
    inside = (knots[0] <= x) & (x <= knots[-1])
    basis = BSpline.design_matrix(np.where(inside, x, knots[0]).ravel(), knots, degree).toarray()
    return np.where(inside, basis[np.arange(x.size).reshape(x.shape), index.astype(int)], np.nan)


SPLINES = (
    # The eigenvectors of a positive definite matrix, as columns, each times the root of its eigenvalue.
    Operation(
        "eigen",
        ("matrix",),
        numpy=matrices.eigen,
        cost=lambda node: 1000 + node.size * (30 + node.shape[-1]),
        iterative=True,
        kind="matrix",
        layout=lambda node: [node.axes],
        degree=0.5,
    ),
    # The basis function with this index, at x. `attr` has all the knots, and the degree.
    Operation("bspline", ("x", "index"), numpy=WithNode(_bspline), bounds=within(UNIT_INTERVAL), pymc=None, stan=None),
)
