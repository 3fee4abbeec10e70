"""Recognising one unknown's kernel, and looking it up with its support in the table of integrals."""

import math
from collections import defaultdict
from dataclasses import field
from fractions import Fraction

import numpy as np

from specrunner import budgets
from specrunner.elimination.access import sole_access, split_by_choices, summed_by_element
from specrunner.elimination.basis import CONSTANT, LOG, LOG_COMPLEMENT, NotInBasis, collect_coefficients
from specrunner.elimination.factors import Joint, always_zero, summands
from specrunner.elimination.regions import bounds_of
from specrunner.errors import Span
from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import element, total
from specrunner.graph.bounds import value_bounds
from specrunner.graph.evaluation import constant_value
from specrunner.graph.formulas import formula
from specrunner.graph.nodes import INFINITY, ONE, ZERO, Node, number, unknowns_of
from specrunner.language.families.family import MATRIX_REGIONS
from specrunner.model.distributions import Custom, Distribution, standard
from specrunner.model.distributions.variables import placeholder
from specrunner.numerics.quadrature.kernel_integral import KernelForm

type Polynomial = tuple[Node, ...]


@frozen
class Kernel:
    """For each element t: t^a (1 − t)^b exp(Σ powers[p] t^p) Π polynomial^multiplicity, on (lower, upper).

    `rest` holds what the same terms and constraints say of other unknowns.
    """

    variable: Node
    a: Node
    b: Node
    powers: dict[Fraction, Node]
    polynomials: list[tuple[Polynomial, Node]]
    lower: Node
    upper: Node
    rest: Joint = field(default_factory=Joint)

    def log_formula(self, t: Node) -> Node:
        """The log of the kernel at t."""
        logs = [op.scaled(self.a, op.apply("logabs", t)), op.scaled(self.b, op.apply("logabs", op.sub(1, t)))]
        for coefficients, multiplicity in self.polynomials:
            value = op.add(*(op.mul(c, op.power(t, k)) for k, c in enumerate(coefficients)))
            logs.append(total(op.scaled(multiplicity, op.apply("logabs", value))))
        return op.add(*logs, *(op.mul(c, op.power(t, p)) for p, c in self.powers.items()))


@frozen
class Integral:
    """A kernel's log integral by element, valid where `finite` holds. The variable to the `power` follows `law`."""

    family: str
    log_value: Node
    finite: Node
    law: Distribution
    power: Fraction = Fraction(1)


def recognise_kernel(variable: Node, joint: Joint) -> Kernel | None:
    """The kernel of a continuous unknown in the terms and constraints that involve it."""
    own = joint.split([variable])[0]
    bounds = bounds_of(variable, own.constraints)
    if variable.symbol.discrete or bounds.unsolved or variable.symbol.region in MATRIX_REGIONS:
        return None
    sums: dict[Fraction | str, list[Node]] = {}
    polynomials, rest = [], []
    for part in (part for term in own.terms for part in summands(term, lambda node: variable in node.unknowns)):
        if (alternatives := split_by_choices(part.core, variable)) is None:
            return None
        for mask, value in alternatives:
            t = sole_access(value, variable) if variable in value.unknowns else variable
            try:
                if t is None:
                    raise NotInBasis
                form = collect_coefficients(value, t, positive=value_bounds(bounds.lower)[0] >= 0)
            except NotInBasis:
                return None
            for basis, coefficient in form.items():
                weighted = op.spread(op.scaled(op.scaled(mask, part.coefficient), coefficient), part.axes)
                if basis == CONSTANT:
                    rest.append(weighted)
                elif isinstance(basis, tuple):
                    polynomials.append((basis, weighted))
                else:
                    sums.setdefault(basis, []).append(summed_by_element(weighted, part.axes, t, variable))
    found = {basis: whole for basis, parts in sums.items() if not always_zero(whole := op.add(*parts))}
    powers = {p: coefficient for p, coefficient in found.items() if isinstance(p, Fraction)}
    polynomials = [(polynomial, count) for polynomial, count in polynomials if not always_zero(count)]
    others = Joint().plus((), rest, bounds.implied)
    return Kernel(
        variable,
        found.get(LOG, ZERO),
        found.get(LOG_COMPLEMENT, ZERO),
        powers,
        polynomials,
        bounds.lower,
        bounds.upper,
        others,
    )


def _plus_one(exponent: Node) -> Node:
    """exponent + 1, with the written numbers added first, so that (shape - 1) + 1 is a tiny shape and not 0."""
    parts = [
        op.without_broadcast(part.whole()) for part in summands(exponent, lambda node: node.op in ("add", "broadcast"))
    ]
    return op.add(op.add(*(x for x in parts if x.op == "number"), 1), *(x for x in parts if x.op != "number"))


def _equals(bound: Node, value: float) -> bool:
    return value_bounds(bound) == (value, value)


def integrate_kernel(kernel: Kernel) -> Integral | None:
    """The first entry of the table that fits the kernel and its support, if any does."""
    if kernel.variable.symbol.region == "simplex":
        return _dirichlet(kernel)
    entries = () if kernel.polynomials else (_beta, _gamma, _normal, _power_law)
    return next(filter(None, (entry(kernel) for entry in (*entries, _incomplete))), None)


def _entry(family: str, log_value: str, finite: str, **parameters: Node) -> Integral:
    """A named family's integral, from formulas in its parameters."""
    return Integral(
        family, formula(log_value, parameters), formula(finite, parameters), standard(family, None, **parameters)
    )


def _beta(k: Kernel) -> Integral | None:
    if k.powers or not (_equals(k.lower, 0) and _equals(k.upper, 1)):
        return None
    return _entry("Beta", "lbeta(a, b)", "a > 0 and b > 0", a=_plus_one(k.a), b=_plus_one(k.b))


def _gamma(k: Kernel) -> Integral | None:
    """A gamma kernel in any power of t: 1 for a rate, −1 for a variance, −2 for an sd."""
    if len(k.powers) != 1 or k.b is not ZERO or not (_equals(k.lower, 0) and _equals(k.upper, math.inf)):
        return None
    ((p, coefficient),) = k.powers.items()
    shape, rate = op.div(_plus_one(k.a), p), op.neg(coefficient)
    if p == -1:
        return _entry(
            "InverseGamma", "lgamma(shape) - shape * log(scale)", "shape > 0 and scale > 0", shape=shape, scale=rate
        )
    found = _entry("Gamma", "lgamma(shape) - shape * log(rate)", "shape > 0 and rate > 0", shape=shape, rate=rate)
    return Integral("Gamma", op.sub(found.log_value, op.log(abs(p))), found.finite, found.law, p)


def _normal(k: Kernel) -> Integral | None:
    whole_line = _equals(k.lower, -math.inf) and _equals(k.upper, math.inf)
    if not whole_line or k.a is not ZERO or k.b is not ZERO or not set(k.powers) <= {1, 2}:
        return None
    precision, pull = op.mul(-2, k.powers.get(Fraction(2), ZERO)), k.powers.get(Fraction(1), ZERO)
    law = standard("Normal", mean=op.div(pull, precision), sd=op.power(precision, -0.5))
    log_value = formula(
        "pull^2 / (2 * precision) + log(2 * pi / precision) / 2", {"pull": pull, "precision": precision}
    )
    return Integral("Normal", log_value, op.compare(">", precision, 0), law)


def _log_power_integral(s: Node, lower: Node, upper: Node) -> Node:
    """The log of ∫ t^(s − 1) dt between the bounds."""
    if _equals(lower, 0):
        return op.sub(op.mul(s, op.log(upper)), op.log(s))
    text = "s * log(where(s > 0, upper, lower)) + log(-expm1(-abs(s) * (log(upper) - log(lower)))) - log(abs(s))"
    return formula(f"where(s == 0, log(log(upper / lower)), {text})", {"s": s, "lower": lower, "upper": upper})


def _power_law(k: Kernel) -> Integral | None:
    if k.powers or k.b is not ZERO:
        return None
    if k.a is ZERO:
        return _entry("Uniform", "log(upper - lower)", "upper - lower < inf", lower=k.lower, upper=k.upper)
    if value_bounds(k.lower)[0] < 0:
        return None
    s = _plus_one(k.a)
    if _equals(k.upper, math.inf):
        return _entry(
            "Pareto",
            "-shape * log(minimum) - log(shape)",
            "shape > 0 and minimum > 0",
            shape=op.neg(s),
            minimum=k.lower,
        )
    log_value, t = _log_power_integral(s, k.lower, k.upper), placeholder(k.variable.symbol.name, discrete=False)
    tails = _log_power_integral(s, k.lower, t), _log_power_integral(s, t, k.upper)
    law = Custom(t, op.scaled(k.a, op.log(t)), k.lower, k.upper, Span(""), log_value, tails)
    return Integral("power law", log_value, op.some(op.compare(">", s, 0), op.compare(">", k.lower, 0)), law)


def _dirichlet(k: Kernel) -> Integral | None:
    if k.powers or k.polynomials or k.b is not ZERO or not (_equals(k.lower, 0) and _equals(k.upper, 1)):
        return None
    axis = k.variable.axes[-1]
    values = {"c": op.spread(_plus_one(k.a), [axis])}
    law = standard("Dirichlet", axis, concentration=values["c"])
    return Integral(
        "Dirichlet", formula("sum(lgamma(c)) - lgamma(sum(c))", values, axis), formula("c > 0", values), law
    )


def _incomplete(k: Kernel) -> Integral | None:
    """The integral of any kernel above, truncated or times polynomials, for a scalar with constant coefficients."""
    parts = [k.a, k.b, k.lower, k.upper, *k.powers.values(), *(n for p, m in k.polynomials for n in (*p, m))]
    if k.variable.axes or unknowns_of(parts) or (polynomials := _distinct_polynomials(k)) is None:
        return None
    a, b = k.a, k.b
    lower, upper = (float(constant_value(bound)) for bound in (k.lower, k.upper))
    linear, square = (k.powers.get(Fraction(p), ZERO) for p in (1, 2))
    c, d, p = ZERO, ZERO, Fraction(1)
    if not k.powers:
        kind = "beta"
    elif len(k.powers) == 1 and lower >= 0 and constant_value(next(iter(k.powers.values()))) < 0:
        kind, ((p, c),) = "gamma", k.powers.items()
    elif set(k.powers) == {1}:
        kind, d = "growth", linear
    elif set(k.powers) <= {1, 2} and constant_value(square) < 0:
        kind, c, d = "normal", square, linear
    else:
        return None
    if kind == "normal" or lower < 0:
        polynomials[ZERO, ONE] += float(constant_value(a))
        a = ZERO
    if kind != "beta" or lower < 0 or upper > 1:
        polynomials[ONE, number(-1)] += float(constant_value(b))
        b = ZERO
    counts = {polynomial: count for polynomial, count in polynomials.items() if count}
    if (
        any(count < 0 or count % 1 for count in counts.values())
        or sum((len(q) - 1) * m for q, m in counts.items()) > budgets.KERNEL_POLYNOMIAL_DEGREE
    ):
        return None
    form = KernelForm(kind, p, tuple(map(len, counts)))
    spelled = [node for polynomial, count in counts.items() for node in (number(count), *polynomial)]

    def between(low: Node, high: Node) -> Node:
        return op.apply("kernel", a, b, c, d, low, high, *spelled, attr=form)

    if np.isnan(constant_value(log_value := between(k.lower, k.upper))):
        return None
    t = placeholder(k.variable.symbol.name, discrete=False)
    law = Custom(t, k.log_formula(t), k.lower, k.upper, Span(""), log_value, (between(k.lower, t), between(t, k.upper)))
    kind = "normal" if kind == "gamma" and p == 2 and a is ZERO else kind
    name = {"beta": "Beta" if b is not ZERO else "power law", "growth": "exponential"}.get(kind, kind.capitalize())
    return Integral(
        f"polynomial × {name}" if counts else f"truncated {name}", log_value, op.compare("<", log_value, INFINITY), law
    )


def _distinct_polynomials(k: Kernel) -> defaultdict[Polynomial, float] | None:
    """The multiplicity of each distinct polynomial among the rows; None if there are too many."""
    found: defaultdict[Polynomial, float] = defaultdict(float)
    for coefficients, multiplicity in k.polynomials:
        columns = [op.arranged(node, multiplicity.axes) for node in coefficients]
        table = np.stack([constant_value(column).ravel() for column in columns], axis=1)
        counts = constant_value(multiplicity).ravel()
        _, first, which = np.unique(table, axis=0, return_index=True, return_inverse=True)
        if len(first) > budgets.KERNEL_POLYNOMIAL_DEGREE:
            return None
        for row, count in zip(first, np.bincount(which.ravel(), counts), strict=True):
            index = np.unravel_index(row, multiplicity.shape)
            found[tuple(element(column, list(map(int, index))) for column in columns)] += float(count)
    return found
