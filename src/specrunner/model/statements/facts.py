"""The member of a two-parameter family that has two given facts, such as a mean and a quantile."""

from collections.abc import Callable
from fractions import Fraction
from functools import cache

import numpy as np

from specrunner import budgets
from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.evaluation import Evaluator
from specrunner.graph.formulas import formula
from specrunner.graph.nodes import ONE, Node, Symbol, unknown
from specrunner.language.families.family import REAL, Family, Form
from specrunner.language.families.table import FAMILIES
from specrunner.model.distributions import Standard
from specrunner.numerics.roots import find_root

PROPERTIES = ("mean", "median", "mode", "sd", "variance")
_LARGEST = 1e299
_MODES = {
    "Normal": "mean",
    "LogNormal": "exp(meanlog - sdlog^2)",
    **dict.fromkeys(("Cauchy", "Laplace", "Logistic"), "location"),
    "Gamma": "where(shape > 1, (shape - 1) / rate, 0)",
    "InverseGamma": "scale / (shape + 1)",
    "Weibull": "where(shape > 1, ((shape - 1) / (shape * rate))^(1 / shape), 0)",
    "Beta": "where(a > 1, where(b > 1, (a - 1) / (a + b - 2), 1), 0)",
    "Pareto": "minimum",
}

type _Misfit = Callable[[np.ndarray, np.ndarray], np.ndarray]


@frozen
class Fact:
    """An argument or one of the `PROPERTIES` has this value; or the probability `tail` lies below it, or `above` it."""

    name: str
    value: float
    tail: float | None = None
    above: bool = False


def property_formula(family: Family, name: str) -> str | None:
    """The mean, mode, sd or variance in the canonical parameters; None if the family has none."""
    text = {"mean": family.mean, "mode": _MODES.get(family.name)}.get(name, family.variance)
    return None if text in (None, "inf") else f"sqrt({text})" if name == "sd" else text


def form_for(family: Family, names: tuple[str, ...]) -> Form:
    """The form in which to solve: one with the arguments that are given, and with a scale if it can."""
    forms = [form for form in family.forms if form is family.forms[0] or not set(form.arguments) & {"sd", "variance"}]

    def suits(form: Form) -> tuple[int, bool]:
        return len(set(names) & set(form.arguments)), family.name == "Weibull" and "scale" in form.arguments

    return max(forms, key=suits)


def member(family: Family, form: Form, values: dict[str, Node]) -> Standard:
    """The family at these values of a form's arguments."""
    values = values | {name: formula(text, values) for name, text in form.canonical.items()}
    return Standard(family, {name: values[name] for name in family.parameters})


def _misfit(fact: Fact, family: Family, form: Form, free: dict[str, Node]) -> Node:
    """The fact's relative error, or its plain error if its value is 0."""
    # A Weibull's rate leaves the range of floats where its scale does not.
    unit = free["scale"] if family.name == "Weibull" and "scale" in free else ONE
    law = member(family, form, free if unit is ONE else free | {"scale": ONE})
    if fact.tail:
        return op.sub(op.div(law.tail(op.div(fact.value, unit), fact.above) or ONE, fact.tail), 1)
    found = free.get(fact.name) or op.mul(
        law.formula(property_formula(family, fact.name) or ""), op.power(unit, 1 + (fact.name == "variance"))
    )
    return op.div(op.sub(found, fact.value), abs(fact.value) or 1)


@cache
@np.errstate(all="ignore")
def solutions(name: str, facts: tuple[Fact, Fact]) -> list[dict[str, float | Fraction]]:
    """The values of `form_for`'s arguments at which both facts hold: none, one, or the first two of several.

    Given the outer parameter, the inner one (a location, or else a scale) meets one fact. The roots of the other are
    then bracketed on a grid, which is refined in turn.
    """
    family = FAMILIES[name]
    form = form_for(family, tuple(fact.name for fact in facts))
    domains = form.arguments
    first, second = sorted(facts, key=lambda fact: (fact.name not in domains, fact.name in ("sd", "variance")))
    one, two = domains
    inner = first.name if first.name in domains else one if domains[one] is REAL else two
    outer = two if inner == one else one
    free = {key: unknown(Symbol(key, low=domain.low)) for key, domain in domains.items()}

    def compiled(node: Node) -> _Misfit:
        compute = Evaluator([node])
        return lambda a, b: compute.at({free[inner]: a, free[outer]: b})[0] + 0 * (a + b)

    met, other = (compiled(_misfit(fact, family, form, free)) for fact in (first, second))
    is_valid = compiled(formula(form.requires or "1", free))
    # A narrow belief's mass must be right too, and not only its tails.
    mass = abs(np.diff([1 - fact.tail if fact.above else fact.tail for fact in facts if fact.tail]))
    strictness = max(1, (first.tail or 0) / mass[0]) if mass.size else 1

    def error_at(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.where(is_valid(a, b), np.maximum(np.abs(met(a, b)), np.abs(other(a, b))) * strictness, np.inf)

    def partners(grid: np.ndarray) -> np.ndarray:
        is_given = inner == first.name
        return np.full(len(grid), first.value) if is_given else _inner_root(met, grid, domains[inner] is REAL)

    def brackets(grid: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        own = partners(grid)
        excess = np.where((np.abs(met(own, grid)) < 1e-3) & (is_valid(own, grid) == 1), other(own, grid), np.nan)
        crossings = np.flatnonzero(np.sign(excess[:-1]) * np.sign(excess[1:]) <= 0)
        return [(grid[k : k + 2], excess[k : k + 2]) for k in crossings[: budgets.BELIEF_SOLUTIONS]]

    found: list[dict[str, float | Fraction]] = []
    for ends, excess in brackets(_grid(facts, domains[outer] is REAL)):
        for _ in range(budgets.BELIEF_REFINEMENTS - 1):
            ends, excess = next(iter(brackets(np.linspace(ends[0], ends[1], 48))), (ends, excess))
        b = np.array([ends[0] + np.diff(ends)[0] * (excess[0] / -np.diff(excess)[0] if excess[0] else 0)])
        a = partners(b)
        error = error_at(a, b)[0]
        if error < budgets.BELIEF_TOLERANCE and not any(np.isclose(float(each[outer]), b[0], atol=0) for each in found):
            # Where a round number is the answer, it should be shown and used as one.
            outer_value = _simplest(b[0], lambda x: error_at(a, x) <= max(2 * error, 1e-11))  # noqa: B023
            b = np.array([float(outer_value)])
            inner_value = _simplest(a[0], lambda x: error_at(x, b) <= max(2 * error, 2e-11))  # noqa: B023
            found.append({inner: inner_value, outer: outer_value})
        if len(found) > (0 if mass.size else 1):  # Two quantiles have one solution at most.
            break
    return found


def _grid(facts: tuple[Fact, Fact], is_real: bool) -> np.ndarray:
    """Values of the outer parameter, on the scale of the facts and of 1."""
    values = [fact.value for fact in facts]
    steps = 10 ** np.arange(-18, 24, 0.25 if all(fact.tail for fact in facts) else 0.05)
    if is_real:
        width = abs(values[1] - values[0]) or 1
        return np.unique([centre + sign * width * steps for centre in values for sign in (1, -1)])
    return np.union1d(steps, (abs(values[1] - values[0]) or 1) * steps)


def _simplest(value: float, is_good: Callable[[np.ndarray], np.ndarray]) -> float | Fraction:
    """The first that is good enough of 0, a simple fraction, and the value to one significant digit, to two, ..."""
    options: list[float | Fraction] = [0, Fraction(value).limit_denominator(budgets.BELIEF_DENOMINATOR)]
    options = options[: 1 + (abs(value) < budgets.BELIEF_DENOMINATOR)]
    options += [float(f"{value:.{digits}e}") for digits in range(17)]
    good = is_good(np.array(options, dtype=float))
    return options[int(np.argmax(good))] if good.any() else value


def _inner_root(misfit: _Misfit, outer: np.ndarray, signed: bool) -> np.ndarray:
    """The inner parameter at which the misfit is zero, for each outer value."""
    low, high = (np.full(len(outer), end) for end in (-_LARGEST if signed else 1 / _LARGEST, _LARGEST))
    at_low = np.where(misfit(low, outer) > 0, 1.0, -1.0)

    def defined(inner: np.ndarray) -> np.ndarray:
        # Special functions give up far out, and there the root lies further in.
        values = misfit(inner, outer)
        return np.where(np.isnan(values), np.where(inner < 1, at_low, -at_low), values)

    return find_root(defined, low, high, 0.0)
