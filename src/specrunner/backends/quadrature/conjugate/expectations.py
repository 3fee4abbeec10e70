"""Expectations in closed form: variables with conditional laws are integrated out of an expression, children first.

What has no closed form is left in place, for quadrature or draws.
"""

from collections.abc import Callable, Sequence
from functools import cache

from specrunner import budgets
from specrunner.backends.quadrature.conjugate.covariances import (
    affine_covariance,
    in_scalar_noise,
    noise_covariance,
    noise_mean,
)
from specrunner.backends.quadrature.conjugate.standardised import StandardisedConditionals, law_at
from specrunner.elimination import kernels
from specrunner.elimination.access import sole_access
from specrunner.elimination.discrete import state_count, states_of
from specrunner.elimination.factors import Joint, almost_surely, factors_of, involving
from specrunner.elimination.gaussian import is_affine, is_noise
from specrunner.elimination.regions import Unsolvable, solve_event
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import matrix_function, rebuild, substitute, total, without
from specrunner.graph.axes import union
from specrunner.graph.bounds import value_bounds
from specrunner.graph.derivatives import LINEAR, NoDerivative, derivative
from specrunner.graph.log_scale import without_rounding
from specrunner.graph.logarithms import log_of_product
from specrunner.graph.nodes import INFINITY, MINUS_INFINITY, ZERO, Node, Symbol, in_order, unknown, walk
from specrunner.model.distributions import Distribution, Finite, Standard, probability_between, standard
from specrunner.model.distributions.free_scale import FreeScale, draws_may_round, is_magnified, unrounded_where_needed
from specrunner.model.distributions.variables import variable_of


def conditional_expectation(f: Node, conditionals: StandardisedConditionals) -> Node:
    """The conditional expectation of a resolved expression, given the variables over which it has no closed form."""
    f, tried = unrounded_where_needed(f), set[Node]()
    for _ in range(budgets.EXPECTATION_STEPS):
        laws = conditionals.ancestry([f])[0]
        parents = {parent for law in laws.values() for parent in law.parents()}
        ready = [v for v in reversed(laws) if v in f.unknowns and v not in parents and v not in tried]
        if not ready:
            break
        noise = [variable for variable in ready if is_noise(variable)]
        # Noise goes first and all at once, since a sum of normals is normal; short lists of states are cheaper still.
        variable = next((v for v in ready if state_count(v) <= budgets.FEW_STATES and not v.axes), None)
        simpler = _mean_over_noise(f, noise) if noise and not variable else f
        if simpler is not f:
            f = simpler
            continue
        variable = variable or _next_variable(ready)
        f = _mean_over_variable(f, variable, laws[variable])
        tried.add(variable)
    return f


def _next_variable(ready: list[Node]) -> Node:
    """The variable to integrate next: the latest normal one, which enters once, so a threshold can be solved for it."""
    noise = [variable for variable in in_order(ready) if is_noise(variable)]
    return noise[-1] if noise else ready[0]


def _by_linearity(root: Node, variables: Sequence[Node], rule: Callable[[Node], Node | None]) -> Node:
    """The expectation over the variables, by linearity. `rule` gives that of a nonlinear part, or None to leave it."""
    varies = involving(variables)

    @cache
    def visit(node: Node) -> Node:
        if not varies(node):
            return node
        varying = [arg for arg in node.args if varies(arg)]
        linear = node.op in LINEAR or (node.op in ("mul", "scaled", "dot") and len(varying) == 1)
        linear |= node.op == "where" and not varies(node.args[0])
        linear |= node.op in ("gather", "scatter") and node.args[0].op != "unknown"
        if linear:
            return rebuild(node, tuple(op.spread(visit(arg), arg.axes) for arg in node.args))
        if node.op == "where" and len(varying) == 1:
            test = op.truth(node.args[0])
            return op.add(op.scaled(visit(test), node.args[1]), op.scaled(visit(op.negate(test)), node.args[2]))
        if node.op == "and" and len(varying) == 1:
            fixed = next(arg for arg in node.args if not varies(arg))
            return op.scaled(op.truth(fixed), visit(op.truth(varying[0])))
        if node.op == "dot":
            return visit(total(op.mul(*node.args), [node.attr]))
        return rule(node) or node

    return visit(root)


def _two_factors(node: Node, variables: Sequence[Node]) -> tuple[Node, Node] | None:
    """The two affine factors of which the node is the product, if it is one."""
    if node.op == "pow" and op.rational(node.args[1]) == 2:
        pair = node.args[0], node.args[0]
    elif node.op in ("mul", "scaled"):
        pair = node.args[0], node.args[1]
    else:
        return None
    return pair if all(is_affine(factor, variables) for factor in pair) else None


def _mean_over_noise(f: Node, noise: list[Node]) -> Node:
    def rule(node: Node) -> Node | None:
        if is_affine(node, noise):
            return noise_mean(node, noise)
        pair = _two_factors(node, noise)
        covariance = noise_covariance(*pair, noise) if pair else None
        if pair and covariance:
            means = [noise_mean(factor, noise) for factor in pair]
            return op.add(rebuild(node, (means[0], node.args[1] if node.op == "pow" else means[1])), covariance)
        return in_scalar_noise(node, noise)

    return _by_linearity(f, noise, rule)


def _mean_over_variable(f: Node, variable: Node, law: Distribution) -> Node:
    if isinstance(law, Finite) or state_count(variable) <= budgets.FEW_STATES:
        whole = sole_access(f, variable) and _mean_by_summing(f, variable, law)
        if whole:
            return whole

    if isinstance(law, Standard) and law.family.region == "definite":
        # The inverse of either Wishart matrix is the other.
        name = "InverseWishart" if law.family.name == "Wishart" else "Wishart"
        other = standard(name, law.axis, df=law.parameters["df"], scale=law.formula("inverse(scale)"))
        inverse = variable_of(variable.symbol.name, other, variable.axes, forward=True)
        if (
            variable
            not in (inverted := substitute(f, {matrix_function("inverse", variable, *law.event): inverse})).unknowns
        ):
            return inverted

    def rule(node: Node) -> Node | None:
        mean = law.mean()
        if mean and is_affine(node, [variable]):
            return substitute(node, {variable: mean})
        pair = _two_factors(node, [variable]) if mean else None
        covariance = affine_covariance(*pair, variable, law) if pair else None
        if mean and covariance:
            return op.add(substitute(node, {variable: mean}), covariance)
        access = sole_access(node, variable)
        own = law_at(access, law) if access else None
        if access is None or own is None:
            return None
        if node.op in ("log", "log1p") and not own.discrete:
            return _mean_of_log(node, access, own)
        # Thresholds on a discrete variable are solved in whole numbers, which listed states need not be.
        probability = _probability(node, access, own) if _is_event(node) and not variable.symbol.states else None
        if probability:
            return probability
        if _is_event(node) and not own.discrete and is_magnified(access, node):
            return None  # The limits of a kernel's integral would round.
        return _mean_by_summing(node, variable, law) if own.discrete else _mean_by_kernel(node, access, own)

    return _by_linearity(f, [variable], rule)


def _is_event(node: Node) -> bool:
    return all(factor.op in op.TRUTHS for factor in factors_of(node))


def _probability(event: Node, access: Node, law: Distribution) -> Node | None:
    """The probability of an event, from the CDF at the ends of the intervals in which it holds."""
    event = op.every(*factors_of(event))
    # A root brings values that no float can hold back within reach.
    rooted = any(node.op == "pow" and access.unknowns <= node.unknowns for node in walk([event]))
    on_free_scale = not law.discrete and (is_magnified(access, event) or (rooted and draws_may_round(law)))
    scale = FreeScale.of_law(law, access) if on_free_scale else None
    if scale and (probability := _probability_on_free_scale(event, access, law, scale)):
        return probability
    try:
        pieces = solve_event(event, access, law.discrete)
    except Unsolvable:
        return None
    parts = []
    for piece in pieces:
        width = op.sub(piece.upper, piece.lower)
        if law.discrete and not width.unknowns and value_bounds(width)[1] <= 1:
            probability = op.where(op.compare(">", width, 0), op.exp(law.log_density_anywhere(piece.upper)), ZERO)
        else:
            probability = probability_between(law, piece.lower, piece.upper)
        if probability is None:
            return None
        parts.append(op.scaled(piece.guard, probability))
    # An integral in high precision is for one bound, not for a grid of them, and that bound must not have rounded.
    return None if any(n.op == "kernel" and (n.unknowns or scale) for n in walk(parts)) else op.add(*parts)


def _probability_on_free_scale(event: Node, access: Node, law: Distribution, scale: FreeScale) -> Node | None:
    """The same with the ends found as logs or logits, which may lie nearer to 0 or 1 than any float."""
    try:
        pieces = solve_event(without_rounding(substitute(event, {access: scale.value})), scale.free, discrete=False)
    except Unsolvable:
        return None
    parts = []
    for piece in pieces:
        probability = probability_between(law, scale.at(piece.lower), scale.at(piece.upper))
        if probability is None or any(node.op == "kernel" for node in walk([probability])):
            return None
        parts.append(op.scaled(piece.guard, without_rounding(probability)))
    return op.add(*parts)


def _mean_by_summing(node: Node, variable: Node, law: Distribution) -> Node | None:
    """The expectation over a discrete variable as a sum over its values; None if that is too large."""
    access = sole_access(node, variable)
    count = variable.symbol.high + 1 if variable.symbol.region == "counts" else state_count(variable)
    own = law_at(access, law) if access else None
    if access is None or own is None or count > budgets.STATES_SUMMED:
        return None
    varies = involving([variable])
    if max(inner.size for inner in walk([node], varies) if varies(inner)) * count > budgets.QUERY_CELLS:
        return None
    states = states_of(variable_of("", own) if variable.symbol.region else variable)
    chances = op.exp(own.log_density_anywhere(states))
    return total(op.scaled(chances, substitute(node, {access: states})), states.axes)


def _mean_by_kernel(node: Node, access: Node, law: Distribution) -> Node | None:
    """The expectation of a positive product, if it and the density together make a known kernel."""
    if value_bounds(node)[0] < 0:
        return None
    axes = union(x.axes for x in (node, *law.nodes()))
    t = variable_of("t", law, axes)
    terms = [op.spread(x, axes) for x in (law.log_density(t), log_of_product(substitute(node, {access: t})))]
    joint = Joint().plus([t], terms, [law.allows(t)])
    kernel = kernels.recognise_kernel(t, joint)
    integral = kernels.integrate_kernel(kernel) if kernel else None
    if kernel is None or integral is None:
        return None
    return op.exp(elementwise_log_integral(joint, kernel, integral))


def _mean_of_log(node: Node, access: Node, law: Distribution) -> Node | None:
    """The expectation of a logarithm, as the slope of E(x^s) at s = 0."""
    s = unknown(Symbol("s", low=0, high=0, region="placeholder"))
    moment = _mean_by_kernel(op.exp(op.mul(s, node)), access, law)
    if moment is None:
        return None
    try:
        return substitute(derivative(op.log(moment), s), {s: ZERO})
    except NoDerivative:
        return None


def elementwise_log_integral(joint: Joint, kernel: kernels.Kernel, integral: kernels.Integral) -> Node:
    """The log integral of a density in one variable, for each element, with its constant terms and constraints."""
    rest = joint.split([kernel.variable])[1].plus((), kernel.rest.terms, kernel.rest.constraints)
    value = op.add(integral.log_value, *(total(term, without(term.axes, kernel.variable.axes)) for term in rest.terms))
    value = value if almost_surely(integral.finite) else op.where(integral.finite, value, INFINITY)
    return op.where(op.every(*(test for test in rest.constraints if not almost_surely(test))), value, MINUS_INFINITY)
