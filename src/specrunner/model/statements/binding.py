"""A distribution as the user wrote it, bound to the variable that it describes."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from specrunner.errors import SpecError
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import elementwise_substitute, without
from specrunner.graph.axes import fresh_axis
from specrunner.graph.derivatives import STEPS
from specrunner.graph.evaluation import constant_value
from specrunner.graph.formulas import CONSTANTS, formula
from specrunner.graph.gaps import stopgaps
from specrunner.graph.logarithms import log_of_product
from specrunner.graph.nodes import ZERO, Node, unknowns_of, walk
from specrunner.language import syntax
from specrunner.language.families.family import NON_NEGATIVE, REAL, SIMPLEX, Family
from specrunner.language.families.table import CONSTRUCTIONS, FAMILIES
from specrunner.model.distributions import (
    Custom,
    Distribution,
    Finite,
    Mixture,
    Ordered,
    Point,
    Standard,
    Truncated,
    Unnormalised,
    log_probability,
    probability_within,
    truncate,
)
from specrunner.model.distributions.combinators import is_on_whole_numbers
from specrunner.model.distributions.variables import placeholder, region_of
from specrunner.model.expressions.lowering import lower_number
from specrunner.model.statements.arguments import Written, bind_construction, choose_form, distribution_call
from specrunner.model.statements.beliefs import from_belief, is_belief
from specrunner.model.statements.categories import (
    categorical,
    categorical_by_logits,
    choice,
    labelled_categorical,
    ordered_logistic,
)
from specrunner.model.statements.variate import Variate

FORMULA_DISTRIBUTIONS = ("Density", "LogDensity", "Mass")


class NotElementwise(Exception):
    """A formula uses its vector as a whole, which makes it a joint density."""


def bind_distribution(expression: syntax.Expression, variate: Variate) -> Distribution:
    """The distribution that a call describes, with its arguments fitted to the variable."""
    call = distribution_call(expression)
    name = call.function.name
    if name in FAMILIES:
        return _standard(call, FAMILIES[name], variate)
    if name == "Categorical" and list(call.named) == ["logit"] and not call.unnamed:
        return categorical_by_logits(call, variate)
    if name == "Categorical" and call.named and not call.unnamed and list(call.named) != ["p"]:
        return labelled_categorical(call, variate)
    written = bind_construction(call, CONSTRUCTIONS[name])
    if name not in _CONSTRUCTORS:
        place = "a likelihood" if name in ("Censored", "Weighted") else "a prior"
        hint = "For both, write Weighted(Censored(...), weights=w)." if name == "Weighted" and variate.observed else ""
        raise SpecError(call.function.span, f"{name} can only be the whole of {place}.", hint)
    return _CONSTRUCTORS[name](call, written, variate)


def _standard(call: syntax.Call, family: Family, variate: Variate) -> Standard:
    """A member of a family, with its arguments converted to the canonical parameters."""
    if is_belief(call, family):
        return from_belief(call, family, variate.scope)
    form, written = choose_form(call, family)
    event = variate.axes[len(variate.axes) - family.rank :] if family.rank else ()
    if len(variate.axes) < family.rank or (family.rank == 2 and event[0].twin is not event[1]):
        shape = f"{variate.name}[k, k]" if family.rank == 2 else f"{variate.name}[3]"
        hint = "" if variate.observed else f"Declare it as in {shape}."
        raise SpecError(
            call.span, f"{family.name} describes a {'square matrix' if family.rank == 2 else 'vector'}.", hint
        )
    axis = event[0] if event else None
    values = {name: variate.parameter(name, written[name], domain, event) for name, domain in form.arguments.items()}
    # Where unknown bounds cross there is no support, which the support's own constraint already says.
    sets_support = all(name in "".join(family.support) for name in values)
    if form.requires and not (unknowns_of(values.values()) and variate.observed and sets_support):
        test = formula(form.requires, values, axis)
        condition = form.requires.replace("size - 1", str(len(axis) - 1)) if axis else form.requires
        variate.require(test, test, call, f"In {family.name}, {condition}", "true")
    if axis and (variate.observed or variate.in_place):
        variate.require_region(family.region, call, axis)
    values |= {name: formula(text, values, axis) for name, text in form.canonical.items()}
    return Standard(family, {name: values[name] for name in family.parameters}, axis)


def log_formula(call: syntax.Call, written: Written, variate: Variate, variable: Node | None = None) -> Node:
    """The logarithm of a `Density`, `LogDensity` or `Mass`, with `variable` for each single element if it is given."""
    at = written["formula"]
    names = [part for part in at.walk() if isinstance(part, syntax.Name)]
    undefined = [part for part in names if part.name not in {*variate.scope.values, *variate.scope.broken, *CONSTANTS}]
    if undefined and syntax.Name(variate.name) not in names:
        hint = f"Write the formula in {variate.name}, the variable's own name."
        raise SpecError(undefined[0].span, f"{undefined[0].name} is not defined.", hint)
    value = lower_number(at, variate.scope)
    is_log = call.function.name == "LogDensity"
    if not is_log:
        hint = "Give lower= and upper= to say where the formula holds."
        variate.require(value, op.compare(">=", value, 0), at, "A density", NON_NEGATIVE.description, hint)
    elif stopgaps([value]):
        variate.require(value, op.compare("==", value, value), at, "A log density", "a number")
    if variable:
        value = elementwise_substitute(value, variate.variable, variable)
    return value if is_log else log_of_product(value)


def _custom(call: syntax.Call, written: Written, variate: Variate) -> Distribution:
    """A `Density`, `LogDensity` or `Mass` of each element. Raises `NotElementwise` for a joint prior."""
    variable = placeholder(variate.name, discrete=call.function.name == "Mass")
    body = log_formula(call, written, variate, variable)
    if not variate.observed and variate.variable in body.unknowns:
        raise NotElementwise
    uses_own_data = variate.variable in walk([body], lambda node: node.op != "lag")
    if uses_own_data and variable not in body.unknowns:
        hint = f"Write the formula for one row, without sum or prod: it is normalised over that row's {variate.name}."
        raise SpecError(written["formula"].span, f"This uses {variate.name} only as a whole.", hint)
    lower, upper = variate.bounds(written)
    if variable.symbol.discrete:
        lower, upper = _whole_bounds(lower, upper)
    law = Custom(variable, variate.fit(body, written["formula"]), lower, upper, call.span)
    if call.function.name != "LogDensity":
        _require_nonzero_divisors(law, written["formula"], variate)
    return law


def _require_nonzero_divisors(law: Custom, at: syntax.Expression, variate: Variate) -> None:
    """Require that no polynomial in discrete parents, by which the density is divided, is 0 within its bounds."""
    factors = walk([lower_number(at, variate.scope)], lambda node: node.op == "mul")
    for divisor in (x.args[0] for x in factors if x.op == "pow" and (op.rational(x.args[1]) or 0) < 0):
        parts = walk([divisor])
        is_polynomial = variate.variable not in parts and all(x.op in ("add", "mul", "named") for x in parts if x.args)
        if is_polynomial and divisor.unknowns and all(parent.symbol.discrete for parent in divisor.unknowns):
            fitted = variate.fit(divisor, at)
            is_defined = op.where(law.allows(variate.variable), op.compare("!=", fitted, 0), 1)
            hint = "The density is undefined there. Give a prior that leaves that value out."
            variate.require(op.spread(fitted, is_defined.axes), is_defined, at, "A divisor", "nonzero", hint)


def _whole_bounds(lower: Node, upper: Node) -> tuple[Node, Node]:
    """The bounds of a count, with any that is continuous or fixed at a fraction moved inwards to a whole number."""

    def is_fractional(bound: Node) -> bool:
        if bound.unknowns:
            return not all(variable.symbol.discrete for variable in bound.unknowns)
        return bool((np.floor(constant_value(bound)) < constant_value(bound)).any())

    return (
        op.neg(op.apply("floor", op.neg(lower))) if is_fractional(lower) else lower,
        op.apply("floor", upper) if is_fractional(upper) else upper,
    )


def _prior_only(call: syntax.Call, variate: Variate) -> None:
    if variate.observed:
        raise SpecError(call.function.span, f"{call.function.name} can only be a prior.")


def _flat(call: syntax.Call, written: Written, variate: Variate) -> Distribution:
    _prior_only(call, variate)
    return Custom(placeholder(variate.name, discrete=False), ZERO, *variate.bounds(written), call.span)


def _jeffreys(call: syntax.Call, written: Written, variate: Variate) -> Distribution:
    _prior_only(call, variate)
    return Unnormalised(*variate.bounds(written), jeffreys=True)


def _univariate(expression: syntax.Expression, variate: Variate, within: str) -> Distribution:
    """The distribution inside the combinator `within`, which must be one of a single number."""
    base = bind_distribution(expression, variate)
    refuse_labels(base, expression, within)
    if base.event or isinstance(base, Unnormalised):
        raise SpecError(expression.span, f"{within} cannot hold this distribution.")
    return base


def with_tails(base: Distribution, at: syntax.Expression) -> Distribution:
    """The same distribution, in a form whose tail probabilities can be found."""
    if isinstance(base, Mixture):
        return replace(base, components=tuple(with_tails(part, at) for part in base.components))
    if _needs_integration(base) or base.tail(ZERO, above=True) is not None:
        return base
    variable = placeholder("x", base.discrete)
    return Custom(variable, base.log_density(variable), *base.support(), at.span)


def _truncated(call: syntax.Call, written: Written, variate: Variate) -> Distribution:
    base = _univariate(written["distribution"], variate, "Truncated")
    lower, upper = variate.bounds(written)
    if is_on_whole_numbers(base):
        lower, upper = _whole_bounds(lower, upper)
    if variate.in_place and base.tail(ZERO, above=True) is None:
        hint = "Give it a name under priors, and ask about that name in a question."
        raise SpecError(call.span, "Here, Truncated needs a distribution whose CDF has a formula.", hint)
    base = with_tails(base, call)
    if isinstance(base, Custom):
        law = base.within(lower, upper)
        if not unknowns_of(law.support()):
            has_room = op.compare("<=" if law.discrete else "<", *law.support())
            variate.require(has_room, has_room, call, "The probability between the bounds", "positive")
        return law
    if isinstance(base, Point) and unknowns_of([base.value, lower, upper]):
        raise SpecError(call.span, "Truncated cannot move a Point.", "Truncate the prior of its value instead.")
    if not _needs_integration(base):
        mass = probability_within(base, lower, upper)
        if not mass.unknowns:
            is_positive = op.compare(">", log_probability(mass), -math.inf)
            variate.require(mass, is_positive, call, "The probability between the bounds", "positive")
    elif isinstance(base, Mixture) and base.has_atoms:
        message = "Truncated cannot hold point masses beside a distribution whose CDF has no formula."
        raise SpecError(call.span, message, "Truncate the components of the mixture.")
    return truncate(base, lower, upper)


def _needs_integration(law: Distribution) -> bool:
    """Whether it holds a custom density, whose tails are unknown until the model is prepared."""
    if isinstance(law, Mixture):
        return any(map(_needs_integration, law.components))
    return _needs_integration(law.base) if isinstance(law, Truncated) else isinstance(law, Custom)


def _mixture(call: syntax.Call, written: Written, variate: Variate) -> Distribution:
    listed = written["distributions"]
    if not isinstance(listed, syntax.ListOf) or not listed.items:
        hint = f"Write it as in {CONSTRUCTIONS['Mixture'].example}."
        raise SpecError(listed.span, "A list of distributions is needed here.", hint)
    components = tuple(bind_distribution(item, variate) for item in listed.items)
    # Densities on a simplex, on counts and on all vectors cannot be added.
    sample_space = components[0].event, region_of(components[0])
    for item, component in zip(listed.items, components, strict=True):
        refuse_labels(component, item, "Mixture")
        if (component.event, region_of(component)) != sample_space or isinstance(component, Unnormalised):
            raise SpecError(item.span, "Mixture cannot hold this distribution beside the others.")
    axis = replace(fresh_axis(len(components)), kind="plain")
    batch = without(variate.axes, components[0].event)
    weights = variate.fit_vector(lower_number(written["weights"], variate.scope), written["weights"], (axis,), batch)
    variate.require_domain(weights, SIMPLEX, written["weights"], "the weights", axis)
    return Mixture(weights, components, axis)


def refuse_labels(law: Distribution, at: syntax.Expression, within: str) -> None:
    """Refuse a distribution of labels inside a combinator, which would take their codes for numbers."""
    if isinstance(law, Finite) and law.levels:
        hint = "Write one Categorical, with the probability that each label has overall."
        raise SpecError(at.span, f"{within} holds distributions of numbers, but this one gives labels.", hint)


def _ordered(call: syntax.Call, written: Written, variate: Variate) -> Distribution:
    _prior_only(call, variate)
    base = _univariate(written["distribution"], variate, "Ordered")
    if not variate.axes or base.discrete or isinstance(base, Mixture):
        hint = f"Write it as in {variate.name}[2]: {CONSTRUCTIONS['Ordered'].example}."
        raise SpecError(call.span, "Ordered describes a vector of continuous unknowns.", hint)
    ordered = Ordered(base, variate.axes[-1])
    if not ordered.exchangeable and base.parents():
        hint = "Give all elements the same distribution, or fix its arguments."
        raise SpecError(
            call.span, "These elements differ and have unknown parents, so the density has no formula.", hint
        )
    return ordered


def _point(call: syntax.Call, written: Written, variate: Variate) -> Distribution:
    value = variate.parameter("value", written["value"], REAL)
    smooth_parts = walk([value], lambda node: node.op not in STEPS)
    if variate.observed and any(node.op == "unknown" and not node.symbol.discrete for node in smooth_parts):
        hint = "Use a narrow Normal, or give the unknown a discrete prior."
        raise SpecError(call.span, "In a likelihood, a Point cannot lie at a continuous unknown.", hint)
    return Point(value)


_CONSTRUCTORS: dict[str, Callable[[syntax.Call, Written, Variate], Distribution]] = {
    **dict.fromkeys(FORMULA_DISTRIBUTIONS, _custom),
    "Categorical": categorical,
    "OrderedLogistic": ordered_logistic,
    "Choice": choice,
    "Point": _point,
    "Flat": _flat,
    "Jeffreys": _jeffreys,
    "Truncated": _truncated,
    "Mixture": _mixture,
    "Ordered": _ordered,
}
