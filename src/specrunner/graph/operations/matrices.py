"""The inner product, and functions of the matrices that lie along the two axes in a node's `attr`."""

from dataclasses import replace
from typing import Any

import numpy as np

from specrunner.graph.nodes import Node
from specrunner.graph.operations import intervals
from specrunner.graph.operations.entry import Interval, Operation, WithNode
from specrunner.numerics import matrices


def _bounds_of_dot(node: Node, a: Interval, b: Interval) -> Interval:
    return intervals.product(intervals.product(a, b), (len(node.attr), len(node.attr)))


def _boxed_normal(problems: np.ndarray) -> np.ndarray:
    from specrunner.numerics.boxed_normal import moments

    return moments(problems)


def reweighting_cost(kinds: int, columns: int) -> float:
    """Operations for one triangular factor of a constant matrix whose rows have this many kinds of weight."""
    return 300 + kinds * (6 + columns**2 / 8) + columns**2 * (10 + columns / 8)


def _matrix_function(name: str, **rules: Any) -> Operation:
    return Operation(
        name,
        ("matrix",),
        cost=lambda node: 300 + node.args[0].size * (6 + node.shape[-1] / 4),
        iterative=True,
        kind="matrix",
        layout=lambda node: [(*node.axes[:-2], *node.attr)],
        **rules,
    )


MATRICES = (
    # The sum of a * b along the axis in `attr`.
    Operation(
        "dot",
        ("a", "b"),
        numpy=matrices.dot,
        structural=True,
        cost=lambda node: node.size * (1 + len(node.attr) / 4),
        kind="contraction",
        layout=lambda node: [(*node.axes, node.attr)] * 2,
        linearity="bilinear",
        bounds=WithNode(_bounds_of_dot),
    ),
    _matrix_function("inverse", numpy=matrices.inverse, degree=-1),
    # The lower triangular L with LL' = matrix.
    _matrix_function("cholesky", numpy=matrices.cholesky, degree=0.5),
    # The rows below a lower triangular L, each solved for L. Those of L stay.
    _matrix_function("forward_substitution", numpy=matrices.forward_substitution),
    # The eigenvectors of a positive definite matrix, as columns, each times the root of its eigenvalue.
    replace(
        _matrix_function("eigen", numpy=matrices.eigen, degree=0.5),
        cost=lambda node: 1000 + node.size * (30 + node.shape[-1] / 8),
    ),
    # The R of matrix = QR, up to the sign of each row.
    _matrix_function("triangular", numpy=matrices.triangular, degree=1),
    # The same R of the `WeightedRows` in `attr`, given the weight of each kind of row.
    replace(
        _matrix_function("reweighted", numpy=WithNode(lambda node, weights: node.attr[0].factors(weights)), degree=0.5),
        cost=lambda node: reweighting_cost(node.args[0].size, node.shape[-1]),
        layout=lambda node: [node.args[0].axes],
    ),
    # The covariance, mean and log integral of a normal kernel within a box.
    replace(
        _matrix_function("boxed_normal", numpy=_boxed_normal),
        cost=lambda node: 300 if node.shape[-1] == 2 else 12_000,
    ),
)
