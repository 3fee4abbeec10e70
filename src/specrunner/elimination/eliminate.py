"""Variable elimination: recognise the largest block of unknowns with a closed integral, integrate it out, repeat."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from specrunner import budgets
from specrunner.elimination import gaussian, kernels
from specrunner.elimination.discrete import finite_state_count, sum_out
from specrunner.elimination.factors import almost_surely, always_true
from specrunner.elimination.least_squares.marginalise import marginalise
from specrunner.elimination.orthogonal import orthogonal_basis, plain_coefficients
from specrunner.elimination.processes import integrate_processes
from specrunner.elimination.reduction import EliminationStep, Reduction
from specrunner.elimination.wishart import integrate_matrix
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import reduce_over, without
from specrunner.graph.nodes import INFINITY, Node, walk
from specrunner.graph.operations import names_where
from specrunner.language.families.family import MATRIX_REGIONS
from specrunner.model.distributions.variables import variable_of
from specrunner.numerics.rank import FAR_FROM_ZERO

# An integral that needs one of these costs a sampler more than it saves.
_SLOW = names_where(lambda operation: operation.iterative)


class Improper(Exception):
    """The density has no finite integral over these unknowns; or, if not `certain`, floating point finds none."""

    def __init__(self, unknowns: Collection[Node], reason: str, *, certain: bool = True) -> None:
        super().__init__(reason)
        self.unknowns, self.reason, self.certain = tuple(unknowns), reason, certain


def eliminate(reduction: Reduction, keep: Collection[Node] = (), *, discrete_first: bool = False) -> Reduction:
    """The reduction without every unknown that has a closed integral or sum, other than those in `keep`.

    Short vectors that remain are split into scalars. Raises `Improper` if an integral diverges.
    """
    stages = (_sum_vector, _integrate_block) if discrete_first else (_integrate_block, _sum_vector)
    for _ in range(budgets.ELIMINATION_STEPS):
        free = [variable for variable in reduction.joint.unknowns if variable not in keep]
        further = next(filter(None, (stage(reduction, free) for stage in (*stages, _split_vector))), None)
        if further is None:
            break
        reduction = further
    return reduction


def _integrate_block(reduction: Reduction, free: list[Node]) -> Reduction | None:
    """The reduction without the largest Gaussian block or conjugate unknown; None if there is neither."""
    if integral := integrate_processes(reduction.joint, free):
        return without_block(reduction, EliminationStep(tuple(integral.definitions), "gaussian"), integral)
    if further := integrate_matrix(reduction, free):
        return further
    continuous = sorted((v for v in free if not v.symbol.discrete), key=lambda variable: -variable.size)
    block = gaussian.largest_block(reduction.joint, continuous)
    block_size = sum(variable.size for variable in block)
    for variable in continuous:
        if block and variable.size <= block_size:
            if further := _integrate_gaussian(reduction, block, for_grid=len(free) == len(reduction.joint.unknowns)):
                return further
            block = []
        if further := integrate_by_kernel(reduction, variable):
            return further
    return None


def _integrate_gaussian(reduction: Reduction, block: list[Node], for_grid: bool) -> Reduction | None:
    integral, step = marginalise(block, reduction.joint, for_grid=for_grid), EliminationStep(tuple(block), "gaussian")
    if integral is None:
        return None
    if integral.full_rank and integral.condition <= budgets.WELL_CONDITIONED:
        return without_block(reduction, step, integral)
    basis = None
    # Group effects are seldom at fault, and would lose their sparsity in a new basis.
    for part in dict.fromkeys([plain_coefficients(block, reduction.joint), tuple(block)]):
        basis, whole = orthogonal_basis(part, block, reduction.joint), len(part) == len(block)
        if basis and (integral.full_rank or (integral.full_rank is None and basis.exact)):
            rebased, others = reduction.rebased(basis), [variable for variable in block if variable not in part]
            accurate = marginalise([*others, basis.new], rebased.joint, for_grid=for_grid)
            if accurate and (whole or (accurate.full_rank and accurate.condition <= budgets.WELL_CONDITIONED)):
                return without_block(rebased, step, accurate)
    if basis and integral.full_rank is False:
        raise Improper(block, "the predictors are collinear to within rounding, so it may be improper", certain=False)
    if integral.full_rank is None:
        raise Improper(block, FAR_FROM_ZERO, certain=False)
    if not integral.full_rank:
        raise Improper(block, "the data do not determine every combination of these, and their priors do not either")
    return without_block(reduction, step, integral)


def without_processes(reduction: Reduction) -> tuple[Reduction, tuple[Node, ...]]:
    """The reduction without the Gaussian processes that are observed with normal noise, and their unknowns."""
    gone: tuple[Node, ...] = ()
    while integral := integrate_processes(reduction.joint, reduction.joint.unknowns, for_sampler=True):
        reduction = without_block(reduction, EliminationStep(tuple(integral.definitions), "gaussian"), integral)
        gone += reduction.steps[-1].unknowns
    return reduction, gone


def without_block(reduction: Reduction, step: EliminationStep, integral: gaussian.GaussianIntegral) -> Reduction:
    """The reduction after a step that takes this integral."""
    joint = reduction.joint.split(integral.definitions)[1].plus((), integral.terms)
    reduction = replace(
        reduction,
        joint=joint,
        laws={**reduction.laws, **integral.laws},
        steps=(*reduction.steps, step),
        roundings=(*reduction.roundings, *filter(None, [integral.rounding])),
    )
    for variable, value in integral.definitions.items():
        reduction = reduction.define({variable: value})
    return reduction


def integrate_by_kernel(reduction: Reduction, variable: Node) -> Reduction | None:
    """The reduction with a variable integrated out by the table of kernels; None if its kernel is not there."""
    kernel = kernels.recognise_kernel(variable, reduction.joint)
    integral = kernels.integrate_kernel(kernel) if kernel else None
    if kernel is None or integral is None:
        return None
    possible = all(always_true(test) or test.unknowns for test in kernel.rest.constraints)
    if possible and not integral.finite.unknowns and not always_true(integral.finite):
        raise Improper([variable], f"the integral of its {integral.family} kernel diverges")
    batch = without(variable.axes, integral.law.event)
    finite = reduce_over("min", integral.finite, [a for a in integral.law.event if a in integral.finite.axes])
    value = integral.log_value if almost_surely(finite) else op.where(finite, integral.log_value, INFINITY)
    step = EliminationStep((variable,), "kernel", kernel, integral)
    reduction = reduction.after(step, [*kernel.rest.terms, op.spread(value, batch)], kernel.rest.constraints)
    if integral.power == 1:
        return reduction.with_law(variable, integral.law)
    raised = variable_of(f"{variable.symbol.name}^{integral.power}", integral.law, variable.axes)
    return reduction.with_law(raised, integral.law).define({variable: op.power(raised, 1 / integral.power)})


def sum_out_variable(reduction: Reduction, variable: Node) -> Reduction | None:
    """The reduction with a discrete variable summed out; None if that cannot be done element by element."""
    summed = sum_out(variable, reduction.joint)
    if summed is None:
        return None
    term, law = summed
    return reduction.after(EliminationStep((variable,), "sum"), [term]).with_law(variable, law)


def _sum_vector(reduction: Reduction, free: list[Node]) -> Reduction | None:
    return _sum_out_first(reduction, (variable for variable in free if variable.symbol.discrete and variable.axes))


def _sum_out_first(reduction: Reduction, variables: Iterable[Node]) -> Reduction | None:
    """The reduction without the first of these variables that can be summed out."""
    return next(filter(None, (sum_out_variable(reduction, variable) for variable in variables)), None)


def _split_vector(reduction: Reduction, free: list[Node]) -> Reduction | None:
    short = (v for v in free if v.axes and v.size <= budgets.ELEMENTS_SPLIT_TO_ELIMINATE and not v.symbol.process)
    return next((reduction.in_scalars(v) for v in short if v.symbol.region not in MATRIX_REGIONS), None)


def sum_until(reduction: Reduction, most_states: float) -> Reduction:
    """The reduction with discrete scalars summed out, the cheapest first, until its states are few enough to list."""

    def cost(variable: Node) -> float:
        own = reduction.joint.split([variable])[0]
        return finite_state_count({other for node in (*own.terms, *own.constraints) for other in node.unknowns})

    while True:
        crowded = [part for part in reduction.joint.components() if finite_state_count(part.unknowns) > most_states]
        options = [v for part in crowded for v in part.unknowns if v.symbol.discrete and cost(v) <= most_states]
        further = _sum_out_first(reduction, sorted(options, key=cost))
        if further is None:
            return reduction
        reduction = further


def integrate_out_effects(
    reduction: Reduction, effects: Iterable[Node], *, together: bool = False
) -> tuple[Reduction, tuple[Node, ...]]:
    """The reduction without those of the effects that have a cheap closed integral, and which effects those were.

    `together` first tries all at once, which is how intercepts and slopes are cheap.
    """
    effects, integrated = list(effects), list[Node]()
    for group in ([effects] if together and len(effects) > 1 else []) + [[variable] for variable in effects]:
        if set(group) <= set(reduction.joint.unknowns):
            others = set(reduction.joint.unknowns) - set(group)
            further = eliminate(reduction, others)
            added = set(walk(further.joint.terms)) - set(walk(reduction.joint.terms))
            if set(further.joint.unknowns) == others and not any(node.op in _SLOW and node.unknowns for node in added):
                reduction = further
                integrated += group
    return reduction, tuple(integrated)
