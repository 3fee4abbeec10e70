"""Gaussian processes under normal noise, integrated out through the covariance of the data.

That takes one Cholesky factor, where least squares would take several times the work and have no gradient. If only one
unknown shapes the kernel, its eigenvectors serve every amplitude and noise, and a point of a grid takes no matrix work.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from specrunner import budgets
from specrunner.elimination.factors import Joint, factors_of
from specrunner.elimination.gaussian import GaussianIntegral, SquaredResidual, intercept_of, squares_in, standard_noise
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import diagonal, dot, identity, matrix_function, rename, select, substitute, total
from specrunner.graph.axes import Axis, fresh_axis
from specrunner.graph.bounds import value_bounds
from specrunner.graph.derivatives import affine_slope
from specrunner.graph.nodes import ONE, PI, Node, Symbol, in_order, positions, unknown, walk
from specrunner.model.distributions.process import jitter, points_used


class _Loading(NamedTuple):
    """How a process enters the residuals, which are in units of their sd: as `scale` × `rows` @ `coefficients`.

    `scale` is one number, and `kernel` is rows @ rows'.
    """

    coefficients: Node
    scale: Node
    rows: Node
    kernel: Node


class _NormalLine(NamedTuple):
    """Residuals along `axis` that are `offset` plus the loadings; and the `rest` of the terms that held them."""

    axis: Axis
    offset: Node
    loadings: list[_Loading]
    rest: list[Node]


def integrate_processes(
    joint: Joint, candidates: Iterable[Node], *, for_sampler: bool = False
) -> GaussianIntegral | None:
    """The integral over the processes among these unknowns that one normal line uses; None if there are none."""
    for axis, offset, loadings, rest in _normal_lines(joint, candidates):
        size, shaping = sum(x.coefficients.size for x in loadings), loadings[0].rows.unknowns
        if len(axis) <= budgets.ROWS_PER_POINT * size:
            spectral = len(loadings) == 1 and sum(variable.size for variable in shaping) <= 1 and not for_sampler
            terms, definitions = (_by_eigenvectors if spectral else _by_cholesky)(offset, loadings, axis)
            return GaussianIntegral((*rest, *terms, op.mul(size, 0.5, op.log(op.mul(2, PI)))), definitions)
    return None


def jitter_shares(joint: Joint) -> dict[Node, Node]:
    """For each process under normal noise, a bound on the jitter's share of its variance given the data."""
    return {
        x.coefficients: op.mul(jitter(x.coefficients.size), op.square(x.scale), total(diagonal(x.kernel, line.axis)))
        for line in _normal_lines(joint, joint.unknowns)
        for x in line.loadings
    }


def _normal_lines(joint: Joint, candidates: Iterable[Node]) -> Iterator[_NormalLine]:
    """Each normal line that is the only use of some processes among these unknowns."""
    free = {variable for variable in candidates if variable.symbol.process}
    for block in dict.fromkeys(tuple(in_order(term.unknowns & free)) for term in joint.terms):
        squares, rest = (block and squares_in(block, joint)) or ([], [])
        data = [square for square in squares if square.residual not in block or square.weight is not ONE]
        if len(data) == 1 and len(squares) == len(block) + 1 and len(data[0].axes) == 1:
            axis = fresh_axis(data[0].rows)
            if found := _loadings(block, data[0], axis):
                yield _NormalLine(axis, *found, rest)


def _loadings(block: tuple[Node, ...], square: SquaredResidual, axis: Axis) -> tuple[Node, list[_Loading]] | None:
    """The residuals without the processes, and each one's loading; None unless a row uses one value of each."""
    uses = [node for node in walk([square.residual]) if points_used(node) and node.args[1] in block]
    stand_ins = {use: unknown(Symbol("process"), use.axes) for use in uses}
    residual = substitute(square.residual, stand_ins)
    steps = {node.op for node in walk([residual]) if not node.unknowns.isdisjoint(stand_ins.values())}
    one_each = len(uses) == len(block) and residual.unknowns.isdisjoint(block)
    if not one_each or steps - {*op.ELEMENTWISE, "broadcast", "unknown"}:
        return None

    def by_row(node: Node, along: Axis = axis) -> Node:
        return select(node, {square.axes[0]: positions(along)})

    shared_weight, own_weight = map(op.sqrt, _positive_parts(square.weight))
    loadings = []
    for use, stand_in in stand_ins.items():
        slope, picked = affine_slope(residual, {stand_in: ONE}), points_used(use)
        assert slope and picked
        scale, varying = _shared_and_own(op.mul(slope, shared_weight, own_weight))
        root = use.args[0].args[0] if use.args[0].op == "gather" else use.args[0]
        points = root.axes[0]
        among = select(root.args[0], {points: by_row(picked), points.twin: by_row(picked, axis.twin)})
        kernel = op.arranged(op.mul(by_row(varying), by_row(varying, axis.twin), among), (axis, axis.twin))
        rows = op.spread(op.mul(by_row(varying), select(root, {points: by_row(picked)})), [axis])
        loadings.append(_Loading(use.args[1], scale, rows, kernel))
    offset = op.mul(own_weight, intercept_of(residual, stand_ins.values()))
    return op.mul(shared_weight, op.spread(by_row(offset), [axis])), loadings


def _shared_and_own(product: Node) -> tuple[Node, Node]:
    """A product as the factor that all rows share, and the one that varies."""
    factors = factors_of(product)
    return op.mul(*(x for x in factors if not x.axes)), op.mul(*(x for x in factors if x.axes))


def _positive_parts(weight: Node) -> tuple[Node, Node]:
    """A positive weight as one that all rows share, and one that varies."""
    shared, own = _shared_and_own(weight)
    return (op.neg(shared), op.neg(own)) if value_bounds(shared)[1] <= 0 else (shared, own)


def _by_cholesky(offset: Node, loadings: list[_Loading], axis: Axis) -> tuple[list[Node], dict[Node, Node]]:
    """The terms of the log integral but for its constant, and the coefficients given the data."""
    covariance = op.add(identity(axis, axis.twin), *(op.mul(op.square(x.scale), x.kernel) for x in loadings))
    root = matrix_function("cholesky", covariance, axis, axis.twin)
    whitening = matrix_function("inverse", root, axis, axis.twin)

    def whitened(x: Node) -> Node:
        return dot(whitening, rename(x, {axis: axis.twin}), axis.twin)

    # Matheron's rule: a draw from the prior, moved by how far data that are drawn with it miss the real ones.
    prior = {x: standard_noise(x.coefficients.axes) for x in loadings}
    drawn = [op.mul(x.scale, dot(x.rows, noise, noise.axes[0])) for x, noise in prior.items()]
    pull = rename(dot(whitening, whitened(op.add(offset, *drawn, standard_noise((axis,)))), axis), {axis.twin: axis})
    return (
        [op.mul(-0.5, op.square(whitened(offset))), op.neg(total(op.log(diagonal(root, axis))))],
        {x.coefficients: op.sub(noise, op.mul(x.scale, dot(x.rows, pull, axis))) for x, noise in prior.items()},
    )


def _by_eigenvectors(offset: Node, loadings: list[_Loading], axis: Axis) -> tuple[list[Node], dict[Node, Node]]:
    """The same for one process, in coordinates that are independent whatever its scale is."""
    ((coefficients, scale, rows, kernel),) = loadings
    (own,), other = coefficients.axes, fresh_axis(coefficients.size)

    def spectrum(matrix: Node, along: Axis, modes: Axis) -> tuple[Node, Node, Node]:
        """The matrix's eigenvectors along the first axis, their lengths, and the eigenvalues of I + scale² × matrix."""
        # Repeated rows make it singular. A shift keeps the eigenvalues positive, and is taken off again.
        trace = total(select(matrix, {modes: positions(along)}))
        shift = op.add(op.mul(jitter(1), trace), 1e-200)
        vectors = matrix_function("eigen", op.add(matrix, op.mul(shift, identity(along, modes))), along, modes)
        values = dot(vectors, vectors, along)
        unshifted = op.exp(op.apply("logabs", op.sub(values, shift)))
        return vectors, op.sqrt(values), op.add(1, op.mul(op.square(scale), unshifted))

    # What all rows share stays outside the products, so that a slice computes them once.
    shared, varying = _shared_and_own(offset)
    vectors, lengths, variances = spectrum(kernel, axis, axis.twin)
    projected = op.mul(shared, op.div(dot(vectors, varying, axis), lengths))
    terms = [op.mul(-0.5, op.div(op.square(projected), variances)), op.mul(-0.5, op.log(variances))]
    rotation, lengths, precisions = spectrum(dot(rows, rename(rows, {own: other}), axis), own, other)
    pull = op.div(dot(rotation, dot(rows, varying, axis), own), op.square(lengths))
    mean = op.div(op.mul(op.neg(op.mul(scale, shared)), pull), precisions)
    sd = op.div(op.power(precisions, -0.5), lengths)
    return terms, {coefficients: dot(rotation, op.add(mean, op.mul(sd, standard_noise((other,)))), other)}
