"""Gaussian processes under normal noise, integrated out through the covariance of the data.

That takes one Cholesky factor, where least squares would take several times the work and have no gradient.
"""

from collections.abc import Iterable

from specrunner import budgets_smooths
from specrunner.elimination.factors import Joint
from specrunner.elimination.gaussian import GaussianIntegral, SquaredResidual, squares_in, standard_noise
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import diagonal, dot, identity, matrix_function, rename, select, substitute, total
from specrunner.graph.axes import Axis, fresh_axis
from specrunner.graph.derivatives import affine_slope
from specrunner.graph.nodes import ONE, PI, ZERO, Node, Symbol, in_order, positions, unknown, walk
from specrunner.model.distributions.process import points_used


def integrate_processes(joint: Joint, candidates: Iterable[Node]) -> GaussianIntegral | None:
    """The integral over the processes among these unknowns that one normal line uses; None if there are none."""
    free = set(candidates)
    for term in joint.terms if any(variable.symbol.process for variable in free) else ():
        block = in_order(variable for variable in term.unknowns & free if variable.symbol.process)
        squares, rest = (block and squares_in(block, joint)) or ([], [])
        data = [square for square in squares if square.residual not in block]
        if len(data) == 1 and (integral := _through_covariance(block, data[0], rest)):
            return integral
    return None


def _through_covariance(block: list[Node], square: SquaredResidual, rest: list[Node]) -> GaussianIntegral | None:
    uses = [node for node in walk([square.residual]) if points_used(node) and node.args[1] in block]
    stand_ins = {use: unknown(Symbol("process"), use.axes) for use in uses}
    residual = substitute(square.residual, stand_ins)
    few_rows = square.rows <= budgets_smooths.ROWS_PER_POINT * sum(variable.size for variable in block)
    one_each = len(uses) == len(block) and residual.unknowns.isdisjoint(block)
    if not (few_rows and one_each and len(square.axes) == 1 and _is_row_by_row(residual, stand_ins.values())):
        return None
    axis = fresh_axis(square.rows)

    def by_row(node: Node, along: Axis = axis) -> Node:
        return select(node, {square.axes[0]: positions(along)})

    noise_variance = op.div(1, by_row(square.weight))
    covariance, loadings = op.mul(noise_variance, identity(axis, axis.twin)), {}
    for use, stand_in in stand_ins.items():
        slope, picked = affine_slope(residual, {stand_in: ONE}), points_used(use)
        assert slope and picked
        slope, root = op.without_broadcast(slope), use.args[0].args[0] if use.args[0].op == "gather" else use.args[0]
        points = root.axes[0]
        among = select(root.args[0], {points: by_row(picked), points.twin: by_row(picked, axis.twin)})
        covariance = op.add(covariance, op.mul(by_row(slope), by_row(slope, axis.twin), among))
        loadings[use.args[1]] = by_row(slope), op.spread(select(root, {points: by_row(picked)}), [axis])
    root = matrix_function("cholesky", covariance, axis, axis.twin)
    whitening = matrix_function("inverse", root, axis, axis.twin)

    def whitened(x: Node) -> Node:
        return dot(whitening, rename(op.spread(x, [axis]), {axis: axis.twin}), axis.twin)

    offset = by_row(substitute(residual, dict.fromkeys(stand_ins.values(), ZERO)))
    terms = [
        op.mul(-0.5, op.square(whitened(offset))),
        op.neg(total(op.log(diagonal(root, axis)))),
        op.spread(op.mul(0.5, op.log(noise_variance)), [axis]),
        op.mul(sum(variable.size for variable in block), 0.5, op.log(op.mul(2, PI))),
    ]
    # Matheron's rule: a draw from the prior, moved by how far data that are drawn with it miss the real ones.
    prior = {variable: standard_noise(variable.axes) for variable in block}
    drawn = [op.mul(slope, dot(rows, prior[v], v.axes[0])) for v, (slope, rows) in loadings.items()]
    miss = op.add(offset, *drawn, op.mul(op.sqrt(noise_variance), standard_noise((axis,))))
    pull = rename(dot(whitening, whitened(miss), axis), {axis.twin: axis})
    definitions = {v: op.sub(prior[v], dot(rows, op.mul(slope, pull), axis)) for v, (slope, rows) in loadings.items()}
    return GaussianIntegral((*rest, *terms), definitions)


def _is_row_by_row(residual: Node, processes: Iterable[Node]) -> bool:
    """Whether each row's residual uses only that row's value of each process."""
    used = frozenset(processes)
    steps = (node for node in walk([residual]) if not used.isdisjoint(node.unknowns))
    return all(node.op in (*op.ELEMENTWISE, "broadcast", "unknown") for node in steps)
