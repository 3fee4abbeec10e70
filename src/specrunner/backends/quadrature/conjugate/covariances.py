"""Covariances of expressions that are affine in some variables, and Gaussian ones reduced to a scalar or two."""

from collections.abc import Mapping, Sequence

from specrunner.backends.quadrature.conjugate.standardised import law_at
from specrunner.elimination.access import flat_positions, sole_access
from specrunner.elimination.gaussian import standard_noise
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import dot, rename, rewriter, select, substitute, total
from specrunner.graph.axes import fresh_axis
from specrunner.graph.derivatives import slope
from specrunner.graph.nodes import ONE, ZERO, Node, in_order, positions, walk
from specrunner.model.distributions import Distribution, Standard, is_family

_LARGEST_SLOPES = 5_000_000


def affine_covariance(a: Node, b: Node, variable: Node, law: Distribution) -> Node | None:
    """Element by element, of two nodes that are affine in one variable."""
    if variable not in a.unknowns or variable not in b.unknowns:
        return ZERO
    access = sole_access(a, variable)
    if access and access is sole_access(b, variable):
        variance = (own := law_at(access, law)) and own.variance()
        slopes = [slope(x, {variable: ONE}) for x in (a, b)]
        return op.scaled(op.mul(slopes[0], slopes[1]), variance) if variance and slopes[0] and slopes[1] else None
    if max(a.size, b.size) * variable.size > _LARGEST_SLOPES:
        return None
    copies = {axis: fresh_axis(len(axis)) for axis in variable.axes}
    seed = op.compare("==", flat_positions(variable.axes), flat_positions(tuple(copies.values())))
    first, second = (slope(x, {variable: seed}) for x in (a, b))
    if first is None or second is None:
        return None
    if isinstance(law, Standard) and is_family(law, "Dirichlet"):
        share = select(law.parameters["concentration"], {axis: positions(copy) for axis, copy in copies.items()})
        along = [copies[law.event[0]]]
        mass = total(share, along)
        centred = [op.sub(x, op.div(total(op.mul(x, share), along), mass)) for x in (first, second)]
        return total(op.div(op.mul(*centred, share), op.mul(mass, op.add(mass, 1))), copies.values())
    if law.event or (variance := law.variance()) is None:
        return None
    *others, last = copies.values()
    return total(dot(op.scaled(first, rename(variance, copies)), second, last), others)


def noise_covariance(a: Node, b: Node, noise: Sequence[Node]) -> Node | None:
    parts = []
    for variable in noise:
        assert variable.symbol.law
        if (part := affine_covariance(a, b, variable, variable.symbol.law)) is None:
            return None
        parts.append(part)
    return op.add(*parts)


def is_affine(node: Node, variables: Sequence[Node]) -> bool:
    return slope(node, dict.fromkeys(variables, ONE)) is not None


def collapsed(node: Node, noise: Sequence[Node]) -> Node | None:
    """A node with the same distribution, element by element, in one or two scalar noises; None if there is none."""

    def moves(inner: Node) -> bool:
        return not inner.unknowns.isdisjoint(noise)

    def passes(inner: Node) -> bool:
        if not moves(inner) or not (inner.op in op.ELEMENTWISE or inner.op == "broadcast"):
            return False
        return sum(map(moves, inner.args)) == 1 or not is_affine(inner, noise)

    two_sided = [n for n in walk([node], passes) if n.op in op.COMPARISONS and all(map(moves, n.args))]
    node = substitute(node, {n: op.apply(n.op, op.sub(*n.args), 0) for n in two_sided}) if two_sided else node
    cores = [inner for inner in walk([node], passes) if moves(inner) and not passes(inner)]
    used = [variable for variable in in_order(node.unknowns) if variable in noise]
    already = len(used) <= len(cores) and not any(variable.axes for variable in used)
    if already or len(cores) > 2 or not all(is_affine(core, noise) for core in cores):
        return None
    moments = [
        noise_covariance(a, b, used) for a, b in ((cores[0], cores[0]), (cores[0], cores[-1]), (cores[-1], cores[-1]))
    ]
    if not (moments[0] and moments[1] and moments[2]):
        return None
    at_zero, first = rewriter(dict.fromkeys(used, ZERO)), standard_noise()
    sd = op.sqrt(moments[0])
    changes: Mapping[Node, Node] = {cores[0]: op.add(at_zero(cores[0]), op.mul(sd, first))}
    if len(cores) == 2:
        shared = op.scaled(moments[1], op.div(1, sd))
        own = op.sqrt(op.apply("abs", op.sub(moments[2], op.square(shared))))
        changes = {**changes, cores[1]: op.add(at_zero(cores[1]), op.mul(shared, first), op.mul(own, standard_noise()))}
    return substitute(node, changes)
