"""Covariances of expressions that are affine in some variables, and Gaussian ones reduced to a scalar or two."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from specrunner import budgets
from specrunner.backends.quadrature.conjugate.loop_covariance import covariance_through_loop
from specrunner.backends.quadrature.conjugate.standardised import law_at
from specrunner.elimination.access import accessed_positions, accesses_of, sole_access
from specrunner.elimination.factors import always_zero, factors_of, involving
from specrunner.elimination.gaussian import intercept_of, is_affine, is_noise, standard_noise
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import dot, identity, rename, select, substitute, total, without
from specrunner.graph.axes import Axis, fresh_axis
from specrunner.graph.derivatives import affine_slope
from specrunner.graph.gradient import gradient
from specrunner.graph.nodes import ONE, ZERO, Node, Symbol, in_order, positions, unknown, walk
from specrunner.graph.sliced import slicing_unknown
from specrunner.model.distributions import Distribution, Standard, is_family
from specrunner.model.distributions.boxed import BoxedNormal


def affine_covariance(a: Node, b: Node, variable: Node, law: Distribution) -> Node | None:
    """The covariance, element by element, of two nodes that are affine in one variable; None without a closed form."""
    if variable not in a.unknowns or variable not in b.unknowns:
        return ZERO
    access = sole_access(a, variable)
    if access and not isinstance(law, BoxedNormal) and access is sole_access(b, variable):
        own = law_at(access, law)
        variance = own.variance() if own else (whole := law.variance()) and substitute(access, {variable: whole})
        slopes = [affine_slope(x, {variable: ONE}) for x in (a, b)]
        return op.scaled(op.mul(slopes[0], slopes[1]), variance) if variance and slopes[0] and slopes[1] else None
    if is_noise(variable) and (found := _by_shared_elements(a, b, variable)):
        return found
    loops = [node for node in walk([a, b], involving([variable])) if node.op == "loop" and variable in node.unknowns]
    if loops and is_noise(variable) and (within_a_step := covariance_through_loop(a, b, variable)):
        return within_a_step
    long = variable.size > budgets.LONGEST_SEEDED_NOISE and not slicing_unknown([a, b])
    if is_noise(variable) and long and not (a.axes or b.axes or loops):
        slopes = [gradient(x, [variable]).get(variable) for x in (a, b)]
        if slopes[0] and slopes[1]:
            return total(op.mul(slopes[0], slopes[1]))
    if max(node.size for node in (a, b, *loops)) * variable.size > budgets.COVARIANCE_SLOPE_CELLS:
        return None
    if is_noise(variable) and (one := _as_mixing(a, variable)) and (another := _as_mixing(b, variable)):
        mixed = dot(op.mul(one.matrix, another.matrix), op.mul(one.sd, another.sd), one.axis)
        return op.mul(one.scale, another.scale, mixed)
    copies = {axis: fresh_axis(len(axis)) for axis in variable.axes}
    seed = op.every(*(identity(axis, copy) for axis, copy in copies.items()))
    first, second = (affine_slope(x, {variable: seed}) for x in (a, b))
    if first is None or second is None:
        return None
    if isinstance(law, BoxedNormal | Standard) and (covariance := law.covariance()):
        (axis,), other = law.event, fresh_axis(len(law.event[0]))
        own_axis, matrix = copies[axis], rename(covariance, {**copies, axis.twin: other})
        products = dot(dot(first, matrix, own_axis), rename(op.spread(second, [own_axis]), {own_axis: other}), other)
        return total(products, without(copies.values(), [own_axis]))
    if isinstance(law, Standard) and is_family(law, "Dirichlet"):
        share = select(law.parameters["concentration"], {axis: positions(copy) for axis, copy in copies.items()})
        along = [copies[law.event[0]]]
        mass = total(share, along)
        centred = [op.sub(x, op.div(total(op.mul(x, share), along), mass)) for x in (first, second)]
        return total(op.div(op.mul(*centred, share), op.mul(mass, op.add(mass, 1))), copies.values())
    variance = None if law.event else law.variance()
    if variance is None:
        return None
    *others, last = copies.values()
    return total(dot(op.scaled(first, rename(variance, copies)), second, last), others)


def _by_shared_elements(a: Node, b: Node, noise: Node) -> Node | None:
    """The covariance where each element reads a few elements of the noise; None in any other case."""
    slopes = []
    for x in (a, b):
        stand_ins = {access: unknown(Symbol("element"), access.axes) for access in accesses_of(x, noise)}
        if not 0 < len(stand_ins) <= budgets.NOISE_ELEMENTS_PAIRED:
            return None
        plain = substitute(x, stand_ins)
        slopes.append([(accessed_positions(at, noise), affine_slope(plain, {u: ONE})) for at, u in stand_ins.items()])
    parts = []
    for (here, first), (there, second) in product(*slopes):
        if first is None or second is None:
            return None
        if not always_zero(same := op.compare("==", here, there)):
            parts.append(op.scaled(same, op.mul(first, second)))
    return op.add(*parts)


class _Mixing(NamedTuple):
    """A node as `rest` + `scale` × (`matrix` @ `vector`), summed along `axis`. The vector is `mean` + `sd` × noise."""

    rest: Node
    scale: Node
    matrix: Node
    axis: Axis
    mean: Node
    sd: Node


def _as_mixing(node: Node, noise: Node) -> _Mixing | None:
    """The node as a mix of independent normal elements, as by eigenvectors; None if it reaches the noise otherwise.

    Their means and sds stay apart from the matrix, so that it does not depend on the unknowns that they do.
    """
    nodes = walk([node], involving([noise]))
    (scaled, *others) = [inner for inner in nodes if noise in inner.args] or [noise]
    if others or scaled.op != "mul" or scaled.axes != noise.axes or len(noise.axes) != 1:
        return None
    uses = [inner for inner in nodes if scaled in inner.args]
    shifted = len(uses) == 1 and uses[0].op == "add" and sum(noise in x.unknowns for x in uses[0].args) == 1
    vector = uses[0] if shifted and uses[0].axes == noise.axes else scaled
    stand_in, (axis,) = unknown(Symbol("mixed"), noise.axes), noise.axes
    plain = substitute(node, {vector: stand_in})
    if axis.twin in (own for inner in nodes for own in inner.axes):
        return None
    slope = affine_slope(plain, {stand_in: identity(axis, axis.twin)})
    if slope is None:
        return None
    inside, outside = ([x for x in factors_of(slope) if (axis.twin in x.axes) == along] for along in (True, False))
    mean, sd = (rename(x, {axis: axis.twin}) for x in (intercept_of(vector, [noise]), substitute(scaled, {noise: ONE})))
    return _Mixing(intercept_of(plain, [stand_in]), op.mul(*outside), op.mul(*inside), axis.twin, mean, sd)


def noise_mean(node: Node, noise: Sequence[Node]) -> Node:
    """The mean of a node that is affine in some standard normal variables.

    A mix by eigenvectors is multiplied out first, since then a slice does that once for all its nodes.
    """
    for variable in (v for v in noise if v in node.unknowns and slicing_unknown([node])):
        mixing = _as_mixing(node, variable) if node.size * variable.size < budgets.COVARIANCE_SLOPE_CELLS else None
        if mixing and mixing.matrix.unknowns == {slicing_unknown([mixing.matrix])}:
            node = op.add(mixing.rest, op.mul(mixing.scale, dot(mixing.matrix, mixing.mean, mixing.axis)))
    return substitute(node, dict.fromkeys(noise, ZERO))


def noise_covariance(a: Node, b: Node, noise: Sequence[Node]) -> Node | None:
    """The covariance, element by element, of two nodes that are affine in some standard normal variables."""
    parts = []
    for variable in noise:
        assert variable.symbol.law
        part = affine_covariance(a, b, variable, variable.symbol.law)
        if part is None:
            return None
        parts.append(part)
    return op.add(*parts)


def in_scalar_noise(node: Node, noise: Sequence[Node]) -> Node | None:
    """A node with the same distribution, element by element, in only one or two scalar standard normal variables.

    None if it is not a function of at most two affine expressions in the noise, or is in that form already.
    """
    varies = involving(noise)

    def is_outer(inner: Node) -> bool:
        if not varies(inner) or not (inner.op in op.ELEMENTWISE or inner.op == "broadcast"):
            return False
        return sum(map(varies, inner.args)) == 1 or not is_affine(inner, noise)

    two_sided = [n for n in walk([node], is_outer) if n.op in op.COMPARISONS and all(map(varies, n.args))]
    node = substitute(node, {n: op.apply(n.op, op.sub(*n.args), 0) for n in two_sided}) if two_sided else node
    affine_parts = [inner for inner in walk([node], is_outer) if varies(inner) and not is_outer(inner)]
    used = [variable for variable in in_order(node.unknowns) if variable in noise]
    already = len(used) <= len(affine_parts) and not any(variable.axes for variable in used)
    if already or len(affine_parts) > 2 or not all(is_affine(core, noise) for core in affine_parts):
        return None
    a, b = affine_parts[0], affine_parts[-1]
    variance_a, covariance, variance_b = (noise_covariance(*pair, used) for pair in ((a, a), (a, b), (b, b)))
    if not (variance_a and covariance and variance_b):
        return None
    # The Cholesky factor of their covariance matrix.
    first, sd = standard_noise(), op.sqrt(variance_a)
    changes = {a: op.add(noise_mean(a, used), op.mul(sd, first))}
    if b is not a:
        shared = op.scaled(covariance, op.div(1, sd))
        own = op.sqrt(op.apply("abs", op.sub(variance_b, op.square(shared))))
        changes[b] = op.add(noise_mean(b, used), op.mul(shared, first), op.mul(own, standard_noise()))
    return substitute(node, changes)
