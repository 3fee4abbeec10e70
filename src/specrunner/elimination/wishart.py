"""An unknown covariance or precision matrix with a Wishart kernel, and normal means whose prior is scaled by it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from specrunner.elimination.access import sole_access, summed_by_element
from specrunner.elimination.factors import Joint, Summand, always_zero, involving, summands
from specrunner.elimination.kernels import Integral
from specrunner.elimination.reduction import EliminationStep, Reduction
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import element, matrix_function, rename, substitute, total, without
from specrunner.graph.axes import Axis, fresh_axis
from specrunner.graph.derivatives import affine_slope
from specrunner.graph.evaluation import constant_value
from specrunner.graph.formulas import formula
from specrunner.graph.nodes import ONE, ZERO, Node
from specrunner.model.distributions import standard

_LOG_INTEGRAL = "df * size / 2 * log(2) + lmgamma(df / 2) - df / 2 * logdet(squares)"


class Multiple(NamedTuple):
    """`factor` times the unknown matrix to the `power` 1 or −1, along these two `axes`."""

    factor: Node
    power: int
    axes: tuple[Axis, ...]


class _Square(NamedTuple):
    """The term −weight × v' M v / 2, summed over `rows`. M is the matrix to the `power`, and v lies along `axis`."""

    weight: Node
    power: int
    vector: Node
    axis: Axis
    rows: tuple[Axis, ...]


def _is_in_order(index: Node) -> bool:
    """Whether an index picks every element in its own order."""
    return len(index.axes) == 1 and np.array_equal(constant_value(index), np.arange(index.size))


def multiple_of(node: Node, matrix: Node) -> Multiple | None:
    """The node as a multiple of the matrix or of its inverse, if it is one."""
    node = op.without_broadcast(node)
    if node is matrix:
        return Multiple(ONE, 1, node.axes)
    varying = [arg for arg in node.args if matrix in arg.unknowns]
    inner = multiple_of(varying[0], matrix) if len(varying) == 1 else None
    if inner is None:
        return None
    if node.op == "inverse":
        return Multiple(op.div(1, inner.factor), -inner.power, inner.axes)
    if node.op == "gather" and not inner.factor.axes and node.shape == matrix.shape:
        return inner._replace(axes=node.axes) if all(map(_is_in_order, node.args[1:])) else None
    if node.op == "mul":
        other = op.without_broadcast(next(arg for arg in node.args if arg is not varying[0]))
        return inner._replace(factor=op.mul(inner.factor, other)) if set(other.axes).isdisjoint(inner.axes) else None
    return None


def _under_root(node: Node, matrix: Node) -> Multiple | None:
    """The multiple of which the node is the Cholesky factor, if it is one."""
    return multiple_of(node.args[0], matrix) if node.op == "cholesky" else None


def _square(part: Summand, matrix: Node) -> _Square | None:
    """The part as a quadratic form, if it is the square of a vector that was whitened by a multiple of the matrix."""
    core = part.core
    if (
        core.op != "pow"
        or op.rational(core.args[1]) != 2
        or (product := op.without_broadcast(core.args[0])).op != "dot"
    ):
        return None
    whitener, vector = product.args
    covariance = _under_root(whitener.args[0], matrix) if whitener.op == "inverse" else None
    if covariance is None or matrix in vector.unknowns:
        return None
    weight = op.div(op.mul(-2, part.coefficient), covariance.factor)
    return _Square(weight, -covariance.power, vector, product.attr, without(part.axes, covariance.axes))


def _about_the_average(square: _Square) -> list[_Square]:
    """Squares with the same sum. Where all rows share one unknown mean, their scatter is then a constant."""
    vector, weight = op.without_broadcast(square.vector), op.spread(square.weight, square.rows)
    if vector.op != "add" or weight.unknowns or set(weight.axes) != set(square.rows):
        return [square]
    data, shift = sorted(map(op.without_broadcast, vector.args), key=lambda part: bool(part.unknowns))
    count = total(weight)
    if data.unknowns or not shift.unknowns or not set(shift.axes).isdisjoint(square.rows) or constant_value(count) <= 0:
        return [square]
    data = op.spread(data, square.vector.axes)
    average = op.div(total(op.scaled(weight, data), square.rows), count)
    return [
        square._replace(vector=op.sub(data, average)),
        square._replace(weight=count, vector=op.add(average, shift), rows=()),
    ]


def _parts(joint: Joint, variable: Node, matrix: Node) -> list[Summand] | None:
    """The summands of the terms in a variable; None if it is constrained."""
    own = joint.split([variable])[0]
    varies = involving([variable, matrix])
    return None if own.constraints else [part for term in own.terms for part in summands(term, varies)]


def integrate_matrix(reduction: Reduction, free: Sequence[Node]) -> Reduction | None:
    """The reduction without a conjugate matrix, or first without a mean that it scales; None if there is neither."""
    for matrix in (v for v in free if v.symbol.region == "definite" and len(v.axes) == 2):
        means = (v for v in free if v.shape[-1:] == matrix.shape[-1:] and not (v.symbol.region or v.symbol.discrete))
        further = next(filter(None, (_without_mean(reduction, mean, matrix) for mean in means)), None)
        if further := further or _without_matrix(reduction, matrix):
            return further
    return None


def _without_mean(reduction: Reduction, mean: Node, matrix: Node) -> Reduction | None:
    """Given the matrix, a vector that is only ever whitened by it is normal about a weighted average."""
    parts, axis = _parts(reduction.joint, mean, matrix), mean.axes[-1]
    precision, pull, powers = ZERO, ZERO, set[int]()
    for part in (part for part in parts or () if mean in part.core.unknowns):
        square = _square(part, matrix)
        access = sole_access(square.vector, mean) if square else None
        slope = affine_slope(square.vector, {mean: ONE}) if square else None
        if not (square and access and slope) or access.op != "gather":
            return None
        picks = dict(zip(access.attr, access.args[1:], strict=True))
        along = [own for own, index in picks.items() if square.axis in index.axes]
        same = element(slope, [0], [square.axis])
        if along != [axis] or not _is_in_order(picks[axis]) or not always_zero(op.sub(slope, same)):
            return None
        over, weighted = (*square.rows, square.axis), op.mul(square.weight, same)
        at_zero = substitute(square.vector, {mean: ZERO})
        precision = op.add(precision, summed_by_element(op.mul(weighted, same), over, access, mean))
        pull = op.sub(pull, summed_by_element(op.scaled(weighted, at_zero), over, access, mean))
        powers.add(square.power)
    if len(powers) != 1 or precision.unknowns or not (constant_value(precision) > 0).all():
        return None
    unscaled = matrix if powers == {-1} else matrix_function("inverse", matrix, *matrix.axes)
    unscaled = rename(unscaled, dict(zip(matrix.axes, (axis, axis.twin), strict=True)))
    centre, covariance = op.div(pull, precision), op.div(unscaled, element(precision, [0], [axis]))
    law = standard("MvNormal", axis, mean=centre, covariance=covariance)
    log_value = formula("(size * log(2 * pi) + logdet(covariance)) / 2", law.parameters, axis)
    at_centre = [substitute(term, {mean: centre}) for term in reduction.joint.split([mean])[0].terms]
    step = EliminationStep((mean,), "matrix", integral=Integral("Normal", log_value, ONE, law))
    return reduction.after(step, [*at_centre, op.spread(log_value, mean.axes[:-1])]).with_law(mean, law)


def _without_matrix(reduction: Reduction, matrix: Node) -> Reduction | None:
    """The integral of det(M)^exponent exp(−tr(squares M^power) / 2) over the matrix M, if the terms have that form."""
    parts, size = _parts(reduction.joint, matrix, matrix), matrix.shape[0]
    pair = fresh_axis(size), fresh_axis(size)
    exponent, squares, powers, rest = ZERO, ZERO, set[int](), list[Node]()
    for part in parts or ():
        core = part.core
        diagonal = core.args[0] if core.op == "log" and core.args[0].op == "gather" else None
        if matrix not in core.unknowns:
            rest.append(part.whole())
        elif diagonal and len(diagonal.attr) == 1 and (found := _under_root(diagonal.args[0], matrix)):
            # Each of the `size` logs along the factor's diagonal stands for its share of log det / 2.
            half = op.spread(op.div(part.coefficient, 2), part.axes)
            exponent = op.add(exponent, op.div(total(half), size * found.power))
            rest.append(op.scaled(half, op.log(found.factor)))
        elif square := _square(part, matrix):
            for each in _about_the_average(square):
                first, second = (rename(each.vector, {each.axis: axis}) for axis in pair)
                squares = op.add(squares, total(op.scaled(each.weight, op.mul(first, second)), each.rows))
            powers.add(square.power)
        elif found := multiple_of(core, matrix):
            weights = total(op.mul(-2, part.coefficient, found.factor), without(part.axes, found.axes))
            squares = op.add(squares, rename(op.spread(weights, found.axes), dict(zip(found.axes, pair, strict=True))))
            powers.add(found.power)
        else:
            return None
    if len(powers) != 1:
        return None
    (power,), axis = powers, matrix.axes[0]
    both_ways = (rename(squares, dict(zip(pair, axes, strict=True))) for axes in (matrix.axes, matrix.axes[::-1]))
    squares = op.arranged(op.div(op.add(*both_ways), 2), matrix.axes)
    df = op.mul(power, op.add(op.mul(2, exponent), size + 1))
    name, scale = (
        ("Wishart", matrix_function("inverse", squares, *matrix.axes)) if power == 1 else ("InverseWishart", squares)
    )
    law = standard(name, axis, df=df, scale=scale)
    log_value = formula(_LOG_INTEGRAL, {"df": df, "squares": squares}, axis)
    step = EliminationStep((matrix,), "matrix", integral=Integral(name, log_value, ONE, law))
    return reduction.after(step, [*rest, log_value]).with_law(matrix, law)
