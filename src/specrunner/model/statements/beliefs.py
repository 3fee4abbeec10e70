"""A distribution given as a belief, such as `Beta(between=[0.2, 0.6], mass=0.9)` or `Gamma(mode=2, sd=1)`."""

import math
from fractions import Fraction

import numpy as np

from specrunner import budgets
from specrunner.errors import SpecError, listed
from specrunner.graph import elementwise as op
from specrunner.graph.bounds import value_bounds
from specrunner.graph.nodes import Node, Symbol, number, unknown
from specrunner.language import syntax
from specrunner.language.families.continuous import CONTINUOUS
from specrunner.language.families.family import Family
from specrunner.language.families.table import FAMILIES
from specrunner.model.distributions import Standard
from specrunner.model.expressions.lowering import lower_number
from specrunner.model.expressions.scope import Scope, fixed_values
from specrunner.model.statements.facts import PROPERTIES, Fact, form_for, member, property_formula, solutions

_USUAL_MASS = 0.95
_QUANTILES = ("quantiles", "at")


def takes_beliefs(family: Family) -> bool:
    """Whether two facts, such as an interval and its probability, can determine a member of the family."""
    return len(family.parameters) == 2 and family in CONTINUOUS and family.cdf is not None


def is_belief(call: syntax.Call, family: Family) -> bool:
    """Whether the call gives facts about the distribution, and not the arguments of one of its forms."""
    if {"between", "mass"} & call.named.keys():
        return True
    names = set(_by_name(call, family))
    known = {*PROPERTIES, *_QUANTILES, *(name for form in family.forms for name in form.arguments)}
    if not takes_beliefs(family) or not names <= known or any(names == set(form.names) for form in family.forms):
        return False
    if {"quantiles", "at", "median", "mode"} & names:
        return True
    return len(names) == len(call.arguments) == 2 and bool(names & {*PROPERTIES}) and names != {"sd", "variance"}


def from_belief(call: syntax.Call, family: Family, scope: Scope) -> Standard:
    """The one member of the family that has the call's two facts."""
    facts = facts_of(call, family, scope)
    tails = [1 - fact.tail if fact.above else fact.tail for fact in facts if fact.tail]
    found = solutions(family.name, facts) if len(tails) < 2 or tails[0] < tails[1] else []
    if not found and "between" in call.named:
        message = f"The arguments of a {family.name} with this belief are too extreme to compute with."
        hint = "Widen or narrow the interval, change the units so that it lies nearer 1, or choose another family."
        raise SpecError(call.span, message, hint)
    if not found:
        raise SpecError(call.span, f"No {family.name} has both of these.", "Change one, or choose another family.")
    if len(found) > 1:
        each = (", ".join(f"{name}={float(value):.4g}" for name, value in sorted(one.items())) for one in found)
        hint = f"Both {listed(f'{family.name}({text})' for text in each)} do. Give its own arguments, or another fact."
        raise SpecError(call.span, f"More than one {family.name} has both of these.", hint)
    form = form_for(family, tuple(fact.name for fact in facts))
    values = {name: _solution_node(found[0][name]) for name in form.arguments}
    law = member(family, form, values)
    scope.solved[call.span] = law if form is family.forms[0] else Standard(family, values)  # as it is to be printed
    return law


def facts_of(call: syntax.Call, family: Family, scope: Scope) -> tuple[Fact, Fact]:
    """The two facts of a call that `is_belief`. An interval has equal tails outside it."""
    if {"between", "mass"} & call.named.keys():
        low, high, mass = _interval_and_mass(call, family, scope)
        return Fact("quantile", low, (1 - mass) / 2), Fact("quantile", high, (1 - mass) / 2, above=True)
    written = _by_name(call, family)
    usage = f"Give two facts, as in {family.name}(quantiles=[0.25, 0.75], at=[0.2, 0.6]): arguments, quantiles, or the "
    usage += f"{listed(PROPERTIES, 'or')}."
    values = {name: fixed_values(lower_number(each, scope), each) for name, each in written.items()}
    for name, value in values.items():
        if not np.isfinite(value).all() or value.ndim > (name in _QUANTILES):
            raise SpecError(
                written[name].span, f"{name} must be {'finite' if name in _QUANTILES else 'one finite number'}."
            )
    levels, places = (np.ravel(values.pop(name, [])) for name in _QUANTILES)
    if len(levels) != len(places):
        raise SpecError(call.span, "at must have one value for each of the quantiles.", usage)
    if not ((levels > 0) & (levels < 1)).all():
        raise SpecError(written["quantiles"].span, "quantiles are probabilities strictly between 0 and 1.", usage)
    if len(levels) + len(values) != 2 or len(written) != len(call.arguments):
        raise SpecError(call.span, f"A {family.name} is determined by exactly two facts.", usage)
    points = [*zip(places.tolist(), levels.tolist(), strict=True)]
    points += [(float(values.pop("median")), 0.5)] if "median" in values else []
    facts = [Fact("quantile", at, min(level, 1 - level), level > 0.5) for at, level in sorted(points)]
    arguments = form_for(family, tuple(values)).arguments
    for name, value in values.items():
        if name not in arguments and not (name in PROPERTIES and property_formula(family, name)):
            raise SpecError(written[name].span, f"A {family.name} cannot be found from its {name}.", usage)
        if value <= (arguments[name].low if name in arguments else 0 if name in ("sd", "variance") else -np.inf):
            raise SpecError(written[name].span, f"{name} must be positive.")
        if name == "mode" and f"{value:g}" in family.support:
            message = f"A mode at the end of its range does not single out one {family.name}."
            raise SpecError(written[name].span, message, usage)
        facts.append(Fact(name, float(value)))
    return facts[0], facts[1]


def _by_name(call: syntax.Call, family: Family) -> dict[str, syntax.Expression]:
    return call.named | dict(
        zip([name for name in family.unnamed if name not in call.named], call.unnamed, strict=False)
    )


def _solution_node(value: float | Fraction) -> Node:
    """A solved parameter: an exact number if it is round, and otherwise one that is marked as approximate."""
    if isinstance(value, Fraction) or float(f"{value:.{budgets.BELIEF_ROUND_DIGITS}g}") == value:
        return number(value)
    size = op.exp(op.apply("named", math.log(abs(value)), attr=op.APPROXIMATE))
    return size if value > 0 else op.neg(size)


def _interval_and_mass(call: syntax.Call, family: Family, scope: Scope) -> tuple[float, float, float]:
    """The ends and the probability of a belief, checked against the family's support."""
    if not takes_beliefs(family):
        able = listed(name for name, other in FAMILIES.items() if takes_beliefs(other))
        raise SpecError(call.span, f"{family.name} cannot be given as a belief.", f"These can: {able}.")
    usage = f"Write {family.name}(between=[low, high], mass=0.9), or give its own arguments instead."
    for argument in call.arguments:
        if not argument.name or argument.name.name not in ("between", "mass"):
            raise SpecError((argument.name or argument.value).span, "A belief takes only between and mass.", usage)
    interval, at = call.named.get("between"), call.named.get("mass")
    if interval is None:
        raise SpecError(call.span, "A belief also needs between.", usage)
    ends = fixed_values(lower_number(interval, scope), interval)
    if ends.shape != (2,) or not np.isfinite(ends).all() or not ends[0] < ends[1]:
        raise SpecError(interval.span, "between must be two finite numbers, the smaller first.", usage)
    least, most = (value_bounds(end)[side] for side, end in enumerate(_with_free_parameters(family).support()))
    if not least < ends[0] < ends[1] < most:
        place = f"above {least:g}" if most == np.inf else f"strictly between {least:g} and {most:g}"
        message = f"Both ends must lie {place}, since a {family.name} must leave some probability beyond each."
        raise SpecError(interval.span, message)
    mass = fixed_values(lower_number(at, scope), at) if at else np.array(_USUAL_MASS)
    if at and (mass.shape or not 0 < mass < 1):
        raise SpecError(at.span, "mass must be one number strictly between 0 and 1.", "For 90%, write mass=0.9.")
    return float(ends[0]), float(ends[1]), float(mass)


def _with_free_parameters(family: Family) -> Standard:
    domains = family.forms[0].arguments
    return Standard(family, {name: unknown(Symbol(name, low=domains[name].low)) for name in family.parameters})
