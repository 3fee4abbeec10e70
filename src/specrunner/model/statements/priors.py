"""Turning a statement under `priors` into unknowns with their distributions."""

import math

import numpy as np

from specrunner import limits
from specrunner.errors import Span, SpecError
from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import dot, element, rename, total
from specrunner.graph.axes import Axis, fresh_axis
from specrunner.graph.evaluation import constant_value
from specrunner.graph.gaps import first_gap
from specrunner.graph.nodes import INFINITY, MINUS_INFINITY, ZERO, Node, Symbol, array, unknown
from specrunner.language import syntax
from specrunner.language.families.family import POSITIVE
from specrunner.language.families.table import CONSTRUCTIONS, FAMILIES
from specrunner.model.distributions import Point, Unnormalised, standard
from specrunner.model.distributions.variables import as_value, record_support, variable_of
from specrunner.model.expressions.broadcasting import distinct_axes
from specrunner.model.expressions.lowering import lower, lower_number
from specrunner.model.expressions.scope import Scope, fixed_values, whole_number
from specrunner.model.expressions.size_limits import refuse_large_matrix
from specrunner.model.records import JointPrior, Prior
from specrunner.model.statements.arguments import bind_construction, choose_form, distribution_call
from specrunner.model.statements.binding import FORMULA_DISTRIBUTIONS, NotElementwise, bind_distribution, log_formula
from specrunner.model.statements.chains import bind_chain
from specrunner.model.statements.processes import gaussian_process
from specrunner.model.statements.variate import Variate, event_set_apart


@frozen
class Declared:
    """The priors that one statement gives. If it has a `joint` density, they hold only the bounds."""

    priors: tuple[Prior, ...]
    joint: JointPrior | None = None


def declare(statement: syntax.Statement, scope: Scope) -> Declared:
    """The priors of a statement, whose names are added to the scope."""
    call = distribution_call(statement.value)
    variables = []
    for target in statement.targets:
        written_axes = [_axis(each, scope) for each in target.axes]
        axes = distinct_axes(written_axes, target.name.span) or _implied_axes(call, scope)
        _refuse_too_many(math.prod(map(len, axes)), target.name.span)
        apart = event_set_apart(axes, call)
        variables.append(unknown(Symbol(target.name.name), tuple(apart.get(axis, axis) for axis in axes)))
        scope.values[target.name.name] = variables[-1]
        # The prior's own formula may index the variable, so this must be known before it is read.
        if not any(lower(each, scope).axes for each in target.axes):
            scope.book.declared_by_length.add(variables[-1])
    variate = Variate(statement.targets[0].name.name, variables[0], scope)
    if len(variables) > 1:
        return _joint(call, variables, variate)
    if call.function.name == "ZeroSumNormal":
        return _zero_sum(call, variate)
    if call.function.name == "GP":
        return Declared((gaussian_process(call, variate),))
    try:
        distribution = (
            bind_chain(call, statement, variate) if call.function.name == "Chain" else bind_distribution(call, variate)
        )
    except NotElementwise:
        return _joint(call, variables, variate)
    hint = f"For a random walk, write Chain(Normal(0, sd=10), Normal(lag({variate.name}), sd=s))."
    variate.refuse_own_use(distribution.parents(), statement.span, hint if variate.axes else "")
    if isinstance(distribution, Point):
        scope.values[variate.name] = op.spread(distribution.value, variate.axes)
        return Declared(())
    scope.budget.spend(distribution.nodes(), call.span)
    record_support(variate.variable.symbol, distribution)
    scope.values[variate.name] = as_value(
        rename(variate.variable, {new: old for old, new in apart.items()}), distribution
    )
    return Declared((Prior(variate.variable, distribution, statement.span),))


def _refuse_too_many(size: int, span: Span) -> None:
    if size > limits.UNKNOWNS:
        raise SpecError(span, f"{size:,} unknowns are too many: the limit is {limits.UNKNOWNS:,}.")


def _axis(written: syntax.Expression, scope: Scope) -> Axis:
    """The axis that a declaration names: by a length, by labelled data, or by the groups of a column."""
    value = lower(written, scope)
    if not value.axes:
        size = whole_number(value, written, least=1)
        _refuse_too_many(size, written.span)
        return scope.book.plain(size, written.span)
    name, last = written.name if isinstance(written, syntax.Name) else written.source, value.axes[-1]
    if len(value.axes) > 1 or last.name == name or last.kind == "keyed":
        return last
    if np.isnan(fixed_values(value, written)).any():
        raise first_gap([value], scope.data) or SpecError(written.span, f"{name} is undefined in some rows.")
    return scope.book.grouped(name, value)


def _implied_axes(call: syntax.Call, scope: Scope) -> tuple[Axis, ...]:
    """The axes of a multivariate family's vector argument, so that `p: Dirichlet([1, 1, 1])` needs no length."""
    family = FAMILIES.get(call.function.name)
    if family is None or not family.rank:
        return ()
    form, written = choose_form(call, family)
    vectors = [lower(written[name], scope) for name, domain in form.arguments.items() if domain.rank]
    return next(((x.axes[-1].base, x.axes[-1].base.twin)[: family.rank] for x in vectors if x.axes), ())


def _zero_sum(call: syntax.Call, variate: Variate) -> Declared:
    """Normal effects that sum to zero, as Helmert contrasts of one normal variable fewer along each axis."""
    written = bind_construction(call, CONSTRUCTIONS["ZeroSumNormal"])
    if min(variate.variable.shape, default=0) < 2:
        raise SpecError(call.span, "ZeroSumNormal describes a vector or table with 2 or more elements along each axis.")
    refuse_large_matrix(max(variate.variable.shape), call.span)
    sd = variate.parameter("sd", written["sd"], POSITIVE, variate.axes)
    variate.refuse_own_use([sd], call.span)
    law = standard("Normal", mean=ZERO, sd=sd)
    value = free = variable_of(variate.name, law, tuple(fresh_axis(len(axis) - 1) for axis in variate.axes))
    for axis, fewer in zip(variate.axes, free.axes, strict=True):
        rows, columns = np.indices((len(axis), len(fewer)))
        contrasts = array(np.where(rows <= columns, 1, np.where(rows == columns + 1, -rows, 0)), (axis, fewer))
        value = dot(op.div(contrasts, op.sqrt(total(op.square(contrasts), [axis]))), value, fewer)
    variate.scope.values[variate.name] = op.arranged(value, variate.axes)
    return Declared((Prior(free, law, call.span),))


def _bound_of_each(name: str, at: syntax.Expression, variables: list[Node], scope: Scope) -> list[Node]:
    """The `lower` or `upper` of each unknown of a joint density: from one number, a list, or a mapping by name."""
    bound, names = lower_number(at, scope), [variable.symbol.name for variable in variables]
    if bound.shape not in ((), (len(names),)) or (not bound.unknowns and np.isnan(constant_value(bound)).any()):
        raise SpecError(at.span, f"{name} must be one number, or a list with one for each unknown.")
    labels = bound.axes[0].labels if bound.axes and set(bound.axes[0].labels) == set(names) else names
    ends = [element(bound, [labels.index(own)] if bound.axes else []) for own in names]
    for place, end in enumerate(ends):
        if later := [variable.symbol.name for variable in variables[place:] if variable in end.unknowns]:
            hint = "A bound can use only the unknowns before it. Or multiply the density by a condition: * (x < y)."
            raise SpecError(at.span, f"The {name} bound of {names[place]} cannot use {later[0]}.", hint)
    return ends


def _joint(call: syntax.Call, variables: list[Node], variate: Variate) -> Declared:
    """One density over several unknowns, or over a whole vector."""
    if call.function.name not in (*FORMULA_DISTRIBUTIONS, "Jeffreys"):
        hint = "For the same prior on each, leave out the brackets: a, b: Normal(0, sd=1)."
        raise SpecError(call.span, "A joint density is written with Density, LogDensity or Mass, on its own.", hint)
    written = bind_construction(call, CONSTRUCTIONS[call.function.name])
    bounds = [
        _bound_of_each(name, written[name], variables, variate.scope) if name in written else [far] * len(variables)
        for name, far in (("lower", MINUS_INFINITY), ("upper", INFINITY))
    ]
    priors = []
    for variable, low, high in zip(variables, *bounds, strict=True):
        law = Unnormalised(low, high, whole=call.function.name == "Mass", jeffreys=call.function.name == "Jeffreys")
        record_support(variable.symbol, law)
        priors.append(Prior(variable, law, call.span))
    if call.function.name == "Jeffreys":  # Its formula waits for the likelihood.
        return Declared(tuple(priors))
    return Declared(tuple(priors), JointPrior(tuple(variables), total(log_formula(call, written, variate)), call.span))
