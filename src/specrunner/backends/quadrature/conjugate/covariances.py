"""Covariances of expressions that are affine in some variables, and Gaussian ones reduced to a scalar or two."""

from collections.abc import Sequence
from itertools import product

from specrunner import budgets, budgets_gauss
from specrunner.backends.quadrature.conjugate.loop_covariance import covariance_through_loop
from specrunner.backends.quadrature.conjugate.standardised import law_at
from specrunner.elimination.access import accessed_positions, accesses_of, sole_access
from specrunner.elimination.factors import always_zero, factors_of, involving
from specrunner.elimination.gaussian import is_affine, is_noise, standard_noise
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import dot, identity, rename, rewriter, select, substitute, total, without
from specrunner.graph.axes import fresh_axis
from specrunner.graph.derivatives import affine_slope
from specrunner.graph.gradient import gradient
from specrunner.graph.nodes import ONE, ZERO, Node, Symbol, in_order, positions, unknown, walk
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
    if is_noise(variable) and not (a.axes or b.axes or loops) and variable.size > budgets_gauss.LONGEST_SEEDED_NOISE:
        slopes = [gradient(x, [variable]).get(variable) for x in (a, b)]
        if slopes[0] and slopes[1]:
            return total(op.mul(slopes[0], slopes[1]))
    if max(node.size for node in (a, b, *loops)) * variable.size > budgets.COVARIANCE_SLOPE_CELLS:
        return None
    copies = {axis: fresh_axis(len(axis)) for axis in variable.axes}
    seed = op.every(*(identity(axis, copy) for axis, copy in copies.items()))
    if is_noise(variable) and (found := _through_fixed_mixing(a, b, variable, seed)):
        return found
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
        if not 0 < len(stand_ins) <= budgets_gauss.NOISE_ELEMENTS_PAIRED:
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


def _through_fixed_mixing(a: Node, b: Node, noise: Node, seed: Node) -> Node | None:
    """The covariance where a vector of noise is scaled and then mixed, as by eigenvectors; None in any other case.

    The scales stay apart from the slopes, so that no matrix depends on them.
    """
    nodes = walk([a, b], involving([noise]))
    uses = [node for node in nodes if noise in node.args]
    if len(uses) != 1 or uses[0].op != "mul" or uses[0].axes != noise.axes or len(noise.axes) != 1:
        return None
    if noise in (a, b):
        return None
    scaled, (copy,) = unknown(Symbol("scaled noise"), noise.axes), set(seed.axes) - set(noise.axes)
    slopes = [affine_slope(substitute(x, {uses[0]: scaled}), {scaled: seed}) for x in (a, b)]
    if None in slopes:
        return None
    factors = [factor for slope in filter(None, slopes) for factor in factors_of(slope)]
    variance = rename(op.square(substitute(uses[0], {noise: ONE})), {noise.axes[0]: copy})
    mixed = dot(op.mul(*(factor for factor in factors if copy in factor.axes)), variance, copy)
    return op.mul(*(factor for factor in factors if copy not in factor.axes), mixed)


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
    at_zero, first, sd = rewriter(dict.fromkeys(used, ZERO)), standard_noise(), op.sqrt(variance_a)
    changes = {a: op.add(at_zero(a), op.mul(sd, first))}
    if b is not a:
        shared = op.scaled(covariance, op.div(1, sd))
        own = op.sqrt(op.apply("abs", op.sub(variance_b, op.square(shared))))
        changes[b] = op.add(at_zero(b), op.mul(shared, first), op.mul(own, standard_noise()))
    return substitute(node, changes)
