"""Where a density bends, jumps or may have a narrow peak, read off its formula."""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from specrunner.elimination.regions import Unsolvable, solve_event
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import substitute
from specrunner.graph.derivatives import affine_slope
from specrunner.graph.evaluation import constant_value
from specrunner.graph.formulas import branches_of
from specrunner.graph.nodes import ONE, ZERO, Node, walk


def kink_positions(roots: Iterable[Node], t: Node) -> np.ndarray:
    """The values of a continuous scalar at which the steps and kinks that depend on it alone switch."""
    places = [np.empty(0)]
    for node in walk(roots, lambda node: t in node.unknowns):
        choice = branches_of(node) if node.unknowns == {t} else None
        if choice:
            with suppress(Unsolvable):
                pieces = solve_event(choice[0], t, discrete=False)
                places += [constant_value(end).ravel() for piece in pieces for end in (piece.lower, piece.upper)]
    return _distinct(places)


def residual_zeros(roots: Iterable[Node], t: Node) -> np.ndarray:
    """The values of a scalar at which a squared residual that depends on it alone is zero."""
    places = [np.empty(0)]
    for node in walk(roots, lambda node: t in node.unknowns):
        is_square = node.op == "pow" and op.rational(node.args[1]) == 2
        steepness = affine_slope(node.args[0], {t: ONE}) if is_square and node.unknowns == {t} else None
        if steepness:
            places.append(constant_value(op.div(op.neg(substitute(node.args[0], {t: ZERO})), steepness)).ravel())
    return _distinct(places)


def _distinct(places: list[np.ndarray]) -> np.ndarray:
    values = np.concatenate(places)
    return np.unique(values[np.isfinite(values)])
