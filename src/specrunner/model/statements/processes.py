"""A `GP` prior, as its mean plus the Cholesky factor of its covariance times standard normal unknowns."""

import numpy as np

from specrunner.errors import SpecError
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import diagonal, dot, rebuild, rename, select
from specrunner.graph.axes import fresh_axis
from specrunner.graph.bounds import value_bounds
from specrunner.graph.evaluation import constant_value
from specrunner.graph.nodes import ONE, TWO, Node, array, positions, walk
from specrunner.language import syntax
from specrunner.language.families.family import REAL
from specrunner.language.families.table import CONSTRUCTIONS
from specrunner.model.distributions import standard
from specrunner.model.distributions.process import Process, jitter, jittered_root
from specrunner.model.distributions.variables import variable_of
from specrunner.model.expressions.lowering import lower_number
from specrunner.model.expressions.size_limits import refuse_large_matrix
from specrunner.model.records import Prior
from specrunner.model.statements.arguments import bind_construction
from specrunner.model.statements.variate import Variate


def gaussian_process(call: syntax.Call, variate: Variate) -> Prior:
    """The prior of the process's coefficients. The process itself is added to the scope."""
    written = bind_construction(call, CONSTRUCTIONS["GP"])
    if len(variate.axes) != 1:
        raise SpecError(call.span, "GP describes one vector.", f"Declare it as in {variate.name}[row].")
    at, mean = written["covariance"], variate.parameter("mean", written["mean"], REAL)
    scale, kernel = _without_scale(_covariance(at, variate))
    variate.refuse_own_use([mean, scale, kernel], call.span)
    process = _at_distinct_inputs(scale, kernel)
    _require_covariance(process, at, variate)
    law = standard("Normal", mean=0, sd=1)
    coefficients = variable_of(variate.name, law, (process.points.twin,))
    coefficients.symbol.process = process
    at_points = dot(process.root, coefficients, process.points.twin)
    value = op.mul(scale, select(at_points, {process.points: _point_of_element(process, at, variate)}))
    variate.scope.values[variate.name] = op.add(mean, value)
    variate.scope.budget.spend([variate.scope.values[variate.name]], call.span)
    return Prior(coefficients, law, call.span)


def _covariance(at: syntax.Expression, variate: Variate) -> Node:
    """The matrix along the variable's axis and its twin; or along the rows, if the variable is by their groups."""
    value, (axis,) = lower_number(at, variate.scope), variate.axes
    if len(value.axes) != 2:
        raise SpecError(at.span, "covariance must be a matrix.", f"Write it as in {CONSTRUCTIONS['GP'].example}.")
    grouping = variate.scope.book.groupings.get(axis)
    # A written matrix with as many rows as the data has their axis too, but no column lies behind it.
    if grouping and grouping.rows in value.axes and any(node.axes == (grouping.rows,) for node in walk([value])):
        axis = grouping.rows
    if set(value.axes) != {axis, axis.twin}:
        value = _on_its_inputs(variate.fit_vector(value, at, (axis, axis.twin), ()))
    return op.arranged(value, (axis, axis.twin))


def _on_its_inputs(kernel: Node) -> Node:
    """A kernel that was moved to other axes, as the same formula in inputs that are moved."""
    if len(kernel.axes) < 2:
        return kernel
    if kernel.op == "gather" and (source := op.without_broadcast(kernel.args[0])).op in op.ELEMENTWISE:
        picks = dict(zip(kernel.attr, kernel.args[1:], strict=True))
        return _on_its_inputs(rebuild(source, tuple(select(arg, picks) for arg in source.args)))
    elementwise = kernel.op in (*op.ELEMENTWISE, "broadcast")
    return rebuild(kernel, tuple(map(_on_its_inputs, kernel.args))) if elementwise else kernel


def _require_covariance(process: Process, at: syntax.Expression, variate: Variate) -> None:
    """Require a symmetric matrix with no negative variance, and a semidefinite one if it is constant."""
    refuse_large_matrix(len(process.points), at.span)
    kernel, rows = process.kernel, process.rows
    mirrored = rename(kernel, {rows: rows.twin, rows.twin: rows})
    gap, size = (op.apply("abs", combine(kernel, mirrored)) for combine in (op.sub, op.add))
    variate.require(kernel, op.compare("<=", gap, op.mul(1e-9, size)), at, "covariance", "symmetric")
    variances = diagonal(kernel, rows)
    variate.require(variances, op.compare("<=", 0, variances), at, "The variance of a process", "positive")
    is_fixed = not kernel.unknowns and np.isfinite(constant_value(kernel)).all()
    if is_fixed and np.isnan(constant_value(process.root)).any():
        hint = "Not all distances give one with every kernel. Give coordinates, or add a multiple of the identity."
        raise SpecError(at.span, "covariance must be positive semidefinite.", hint)


def _without_scale(covariance: Node) -> tuple[Node, Node]:
    """A number and a matrix, such that the covariance is the square of the one times the other."""
    inner = op.without_broadcast(covariance)
    if inner.op == "mul":
        for factor, rest in (inner.args, inner.args[::-1]):
            if not factor.axes and value_bounds(factor)[0] >= 0:
                is_square = factor.op == "pow" and factor.args[1] is TWO and value_bounds(factor.args[0])[0] >= 0
                more, kernel = _without_scale(op.arranged(rest, covariance.axes))
                return op.mul(factor.args[0] if is_square else op.sqrt(factor), more), kernel
    return ONE, covariance


def _at_distinct_inputs(scale: Node, kernel: Node) -> Process:
    """The process, in which rows that agree in all the kernel's data are one point."""
    rows = kernel.axes[0]
    leaves = [n for n in walk([kernel], lambda n: n.unknowns) if not n.unknowns or n.op == "unknown"]
    leaves = [leaf for leaf in leaves if rows in leaf.axes]
    tables = [
        np.arange(len(rows)) if leaf.unknowns else np.moveaxis(constant_value(leaf), leaf.axes.index(rows), 0)
        for leaf in leaves
    ]
    # Adding 0 turns -0 into 0.
    table = np.hstack([np.zeros((len(rows), 1)), *(each.reshape(len(rows), -1) for each in tables)]) + 0.0
    point_of: dict[bytes, int] = {}
    which = [point_of.setdefault(row.tobytes(), len(point_of)) for row in table]
    if len(point_of) == len(rows):
        return Process(scale, kernel, positions(rows), positions(rows), jittered_root(kernel, rows, jitter(len(rows))))
    points = fresh_axis(len(point_of), "point")
    first = np.unique(which, return_index=True)[1]
    first_row = array(first, (points,))
    among = select(kernel, {rows: first_row, rows.twin: array(first, (points.twin,))})
    return Process(scale, kernel, first_row, array(which, (rows,)), jittered_root(among, points, jitter(len(points))))


def _point_of_element(process: Process, at: syntax.Expression, variate: Variate) -> Node:
    """For each element of the variable, its place among the distinct inputs."""
    (axis,) = variate.axes
    if axis is process.rows:
        return process.point_of_row
    grouping = variate.scope.book.groupings[axis]
    of_group = select(process.point_of_row, {process.rows: grouping.first_row})
    same = op.compare("==", process.point_of_row, select(of_group, {axis: grouping.group_of_row}))
    wanted = f"the same in all rows of one {axis.name}"
    if not constant_value(same).all():
        raise SpecError(at.span, f"The inputs of this covariance must be {wanted}.")
    return of_group
