"""Linear Gaussian chains integrated out by a Kalman filter in square-root information form.

It is a QR factorisation of banded least squares, by rotations. Nothing is subtracted from a variance or a precision,
so it stays accurate as either the steps or the noise go to zero.
"""

from collections.abc import Sequence

import numpy as np

from specrunner import budgets
from specrunner.elimination.chains.reading import Reading, chain_of, reading_of
from specrunner.elimination.factors import Joint
from specrunner.elimination.gaussian import GaussianIntegral, SquaredResidual, squares_in, standard_noise
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import scatter, select, substitute, total
from specrunner.graph.axes import Axis, fresh_axis
from specrunner.graph.derivatives import affine_slope
from specrunner.graph.loops.build import carried, loop
from specrunner.graph.nodes import ONE, PI, ZERO, Node, Symbol, array, unknown, unknowns_of
from specrunner.model.distributions.chain import Links
from specrunner.model.expressions.functions.cells import ranks_within

# A residual: its slope by each state in the window, the oldest first, and then its value where all of them are 0.
type _Row = list[Node]


def integrate_chains(chains: Sequence[Node], links: Links, joint: Joint) -> GaussianIntegral | None:
    """The integral over chains that run together; None unless they are jointly normal, and tied only to near steps."""
    if (recognised := squares_in(chains, joint)) is None:
        return None
    squares, terms = recognised
    found = [reading_of(square.residual, chains, links.rank, square.axes) for square in squares]
    readings = list(filter(None, found))
    reach = max([1, *(reading.reach for reading in readings)])
    if None in found or len(chains) * (reach + 1) > budgets.FILTER_WINDOW:
        return None
    # A state is settled `reach` steps after it enters, so the filter runs on that far past the end.
    steps, rows = fresh_axis(len(links.time) + reach), list[_Row]()
    for square, reading in zip(squares, readings, strict=True):
        by_step = _by_step(_row(square, reading, chains, reach), reading, steps, terms)
        if by_step is None:
            return None
        rows += by_step
    updates, initial, settled, residuals = _filter_step(rows, len(chains))
    apart = not unknowns_of(row[-1] for row in rows) <= unknowns_of(x for row in rows for x in row[:-1])

    def filtered(slopes: list[Node], constants: list[Node]) -> dict[Node, Node]:
        # In a loop of their own, slopes are seen not to depend on coefficients that only shift the residuals.
        groups = [slopes, constants] if apart else [[*slopes, *constants]]
        return {x: y for own in groups for x, y in zip(own, loop(updates, own, steps, initial=initial), strict=True)}

    pivots = [row[i] for i, row in enumerate(settled)]
    series = filtered(pivots, residuals)
    terms += [op.neg(op.apply("logabs", series[pivot])) for pivot in pivots]
    terms += [op.mul(-0.5, op.square(series[residual])) for residual in residuals]
    terms.append(op.mul(len(chains) * len(links.time), op.div(op.log(op.mul(2, PI)), 2)))
    series = filtered([x for i, row in enumerate(settled) for x in row[i:-1]], [row[-1] for row in settled])
    in_rows = {steps: array(links.rank + reach, (links.time,))}
    triangle = [[select(series[x], in_rows) for x in row[i:]] for i, row in enumerate(settled)]
    return GaussianIntegral(tuple(terms), dict(zip(chains, _smoothed(triangle, links), strict=True)))


def _row(square: SquaredResidual, reading: Reading, chains: Sequence[Node], reach: int) -> _Row:
    """The weighted residual of each element of the square, in the window that ends at the latest step it reads."""
    stand_ins = {access: unknown(Symbol("state"), access.axes) for access in reading.back}
    residual, row = substitute(square.residual, stand_ins), [ZERO] * (len(chains) * (reach + 1))
    for access, back in reading.back.items():
        slope = affine_slope(residual, {stand_ins[access]: ONE})
        assert slope
        for steps in np.unique(back).tolist():
            column = (reach - steps) * len(chains) + chains.index(chain_of(access))
            there = slope if (back == steps).all() else op.where(array(back == steps, reading.rows), slope, ZERO)
            row[column] = op.add(row[column], there)
    row.append(substitute(residual, dict.fromkeys(stand_ins.values(), ZERO)))
    return [x if x is ZERO else op.spread(op.mul(op.sqrt(square.weight), x), reading.rows) for x in row]


def _by_step(row: _Row, reading: Reading, steps: Axis, terms: list[Node]) -> list[_Row] | None:
    """Rows with one element for each step that say the same; None if they would be too many.

    Several observations of one state become one, and what that leaves of their squares is added to `terms`.
    """
    index = array(reading.latest, reading.rows)

    def placed(x: Node) -> Node:
        return scatter(x, index, (steps,))

    turns = ranks_within(reading.latest.ravel())
    if turns.any() and len(slopes := [x for x in row[:-1] if x is not ZERO]) == 1:
        precision = placed(op.square(slopes[0]))
        divisor = op.where(op.compare(">", precision, 0), precision, ONE)
        centre, root = op.div(placed(op.mul(slopes[0], row[-1])), divisor), op.div(precision, op.sqrt(divisor))
        terms.append(total(op.mul(-0.5, op.square(op.sub(row[-1], op.mul(slopes[0], select(centre, {steps: index})))))))
        return [[*(x if x is ZERO else root for x in row[:-1]), op.mul(root, centre)]]
    if turns.max() >= budgets.FILTER_ROWS_APART:
        return None
    rows = []
    for turn in range(turns.max() + 1):
        elements = np.full(len(steps), -1)
        elements[reading.latest.ravel()[turns == turn]] = np.flatnonzero(turns == turn)
        places = np.unravel_index(elements.clip(0), reading.latest.shape) if reading.rows else ()
        picks = {axis: array(at, (steps,)) for axis, at in zip(reading.rows, places, strict=True)}
        is_there = array(elements >= 0, (steps,))
        rows.append([x if x is ZERO else op.where(is_there, select(x, picks), ZERO) for x in row])
    return rows


def _filter_step(
    rows: Sequence[_Row], count: int
) -> tuple[dict[Node, Node], dict[Node, float], list[_Row], list[Node]]:
    """One step for `count` chains: the updates of the triangle that is carried, and its initial entries; the rows that
    settle the oldest states; and the residuals that no state explains.
    """
    width = len(rows[0]) - 1
    kept = width - count
    held = [[*[ZERO] * i, *(carried() for _ in range(i, kept)), *[ZERO] * count, carried()] for i in range(kept)]
    triangle: list[_Row] = [*held, *[[ZERO] * (width + 1)] * count]
    residuals = []
    for row in rows:
        for i in range(width):
            if row[i] is not ZERO:
                triangle[i], row = _rotated(triangle[i], row, i)
        residuals += [] if row[-1] is ZERO else [row[-1]]
    updates = {
        entry: triangle[i + count][j + count if j < kept else width]
        for i, old in enumerate(held)
        for j, entry in enumerate(old)
        if entry is not ZERO
    }
    # The states before the first are standard normal and tied to nothing, which changes no integral.
    return updates, {held[i][i]: 1.0 for i in range(kept)}, triangle[:count], residuals


def _rotated(upper: _Row, lower: _Row, i: int) -> tuple[_Row, _Row]:
    """Two rows with the same sum of squares, of which the second is 0 up to and at column i."""
    if upper[i] is ZERO:
        return lower, upper
    squared = op.add(op.square(upper[i]), op.square(lower[i]))
    length = op.sqrt(op.where(squared, squared, ONE))
    cos, sin = op.where(squared, op.div(upper[i], length), ONE), op.div(lower[i], length)
    rest = list(zip(upper[i + 1 :], lower[i + 1 :], strict=True))
    return (
        [*upper[:i], op.where(squared, length, ZERO), *(_combined((cos, a), (sin, b)) for a, b in rest)],
        [*[ZERO] * (i + 1), *(_combined((cos, b), (op.neg(sin), a)) for a, b in rest)],
    )


def _combined(*products: tuple[Node, Node]) -> Node:
    return op.add(*(op.mul(a, b) for a, b in products if b is not ZERO))


def _smoothed(triangle: Sequence[_Row], links: Links) -> list[Node]:
    """Each chain given the data, in standard noise: from the last step back, its settled residual is set to noise.

    Each row of the triangle starts at its pivot.
    """
    count = len(triangle)
    later = [carried() for _ in triangle[0][count:-1]]
    known = list(later)
    for pivot, *slopes, constant in reversed(triangle):
        shift = op.div(op.sub(standard_noise((links.time,)), constant), pivot)
        known.insert(0, op.sub(shift, _combined(*((op.div(a, pivot), x) for a, x in zip(slopes, known, strict=True)))))
    return loop(dict(zip(later, known, strict=False)), known[:count], links.time, links.order[::-1])
