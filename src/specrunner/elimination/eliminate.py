"""The one algorithm behind `exact` and `quadrature`: recognise the largest block, integrate it out, and look again."""

from collections.abc import Collection
from dataclasses import replace

from specrunner.elimination import gaussian, kernels
from specrunner.elimination.discrete import finite_state_count, sum_out
from specrunner.elimination.factors import almost_surely, always
from specrunner.elimination.reduction import Reduction, Step
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import reduce_over, without
from specrunner.graph.nodes import INFINITY, Node
from specrunner.model.statements.priors import variable_of

_LONGEST_SPLIT = 24
_MOST_STEPS = 400


class Improper(Exception):
    """The density has no finite integral over these unknowns."""

    def __init__(self, unknowns: Collection[Node], reason: str) -> None:
        super().__init__(reason)
        self.unknowns, self.reason = tuple(unknowns), reason


def eliminate(reduction: Reduction, keep: Collection[Node] = (), *, discrete_first: bool = False) -> Reduction:
    """Integrate out all that has a closed form, except `keep`. Short vectors that remain are split into scalars."""
    stages = (_sum_vector, _integrate_block) if discrete_first else (_integrate_block, _sum_vector)
    for _ in range(_MOST_STEPS):
        free = [variable for variable in reduction.joint.unknowns if variable not in keep]
        for stage in (*stages, _split_vector):
            if further := stage(reduction, free):
                reduction = further
                break
        else:
            break
    return reduction


def _integrate_block(reduction: Reduction, free: list[Node]) -> Reduction | None:
    continuous = sorted((v for v in free if not v.symbol.discrete), key=lambda variable: -variable.size)
    block = gaussian.largest_block(reduction.joint, continuous)
    block_size = sum(variable.size for variable in block)
    for variable in continuous:
        if block and variable.size <= block_size:
            if further := _without_gaussian(reduction, block):
                return further
            block = []
        if further := without_kernel(reduction, variable):
            return further
    return None


def _without_gaussian(reduction: Reduction, block: list[Node]) -> Reduction | None:
    if (found := gaussian.marginalise(block, reduction.joint)) is None:
        return None
    if not found.full_rank:
        raise Improper(block, "the data do not determine every combination of these, and their priors do not either")
    rest = reduction.joint.split(block)[1].plus((), found.terms)
    reduction = replace(reduction, joint=rest, steps=(*reduction.steps, Step(tuple(block), "gaussian")))
    for variable, value in found.definitions.items():
        reduction = reduction.define({variable: value})
    return reduction


def without_kernel(reduction: Reduction, variable: Node) -> Reduction | None:
    kernel = kernels.recognise(variable, reduction.joint)
    if kernel is None or (integral := kernels.integrate(kernel)) is None:
        return None
    possible = all(always(test) or test.unknowns for test in kernel.rest.constraints)
    if possible and not integral.finite.unknowns and not always(integral.finite):
        raise Improper([variable], f"the integral of its {integral.family} kernel diverges")
    batch = without(variable.axes, integral.law.event)
    finite = reduce_over("min", integral.finite, [a for a in integral.law.event if a in integral.finite.axes])
    value = integral.log_value if almost_surely(finite) else op.where(finite, integral.log_value, INFINITY)
    rest = reduction.joint.split([variable])[1].plus(
        (), [*kernel.rest.terms, op.spread(value, batch)], kernel.rest.constraints
    )
    reduction = replace(reduction, joint=rest, steps=(*reduction.steps, Step((variable,), "kernel", kernel, integral)))
    if integral.power == 1:
        return replace(reduction, laws={**reduction.laws, variable: integral.law})
    raised = variable_of(f"{variable.symbol.name}^{integral.power}", integral.law, variable.axes)
    reduction = replace(reduction, laws={**reduction.laws, raised: integral.law})
    return reduction.define({variable: op.power(raised, 1 / integral.power)})


def without_discrete(reduction: Reduction, variable: Node) -> Reduction | None:
    if (found := sum_out(variable, reduction.joint)) is None:
        return None
    return replace(
        reduction,
        joint=reduction.joint.split([variable])[1].plus((), [found.term]),
        laws={**reduction.laws, variable: found.law},
        steps=(*reduction.steps, Step((variable,), "sum")),
    )


def _sum_vector(reduction: Reduction, free: list[Node]) -> Reduction | None:
    vectors = (variable for variable in free if variable.symbol.discrete and variable.axes)
    return next((further for variable in vectors if (further := without_discrete(reduction, variable))), None)


def _split_vector(reduction: Reduction, free: list[Node]) -> Reduction | None:
    short = (v for v in free if v.axes and v.size <= _LONGEST_SPLIT and v.symbol.region != "correlation")
    return next((reduction.in_scalars(variable) for variable in short), None)


def sum_until(reduction: Reduction, most_states: float, keep: Collection[Node] = ()) -> Reduction:
    """Sum out discrete scalars, those with the fewest neighbours first, until few enough states remain to be listed."""

    def cost(variable: Node) -> float:
        own = reduction.joint.split([variable])[0]
        return finite_state_count({other for node in (*own.terms, *own.constraints) for other in node.unknowns})

    while crowded := [part for part in reduction.joint.components() if finite_state_count(part.unknowns) > most_states]:
        options = [v for part in crowded for v in part.unknowns if v.symbol.discrete and v not in keep]
        options = [variable for variable in sorted(options, key=cost) if cost(variable) <= most_states]
        if not (further := next((f for variable in options if (f := without_discrete(reduction, variable))), None)):
            break
        reduction = further
    return reduction
