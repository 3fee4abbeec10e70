"""One unknown's kernel in symbols: its family, its parameters and its integral."""

import math
from dataclasses import replace
from fractions import Fraction

import sympy
from sympy import Expr, S

from specrunner import budgets
from specrunner.backends.sympy.notation import expressions as ex
from specrunner.backends.sympy.notation.expressions import Unprintable
from specrunner.backends.sympy.notation.translation import Translator
from specrunner.backends.sympy.working.normalisers import KernelFormulas, log_integral, precise_value
from specrunner.elimination.factors import Joint, always_true
from specrunner.elimination.kernels import Integral, Kernel, integrate_kernel, recognise_kernel
from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import without
from specrunner.graph.bounds import value_bounds
from specrunner.graph.evaluation import constant_value
from specrunner.graph.nodes import INFINITY, MINUS_INFINITY, ONE, ZERO, Node, in_order
from specrunner.model.distributions import Standard

_WHOLE_SUPPORTS = ((ZERO, ONE), (ZERO, INFINITY), (MINUS_INFINITY, INFINITY))


@frozen
class Update:
    """Given the unknowns `given`, `variable` to the `power` has this family, if any, between the bounds of `parts`.

    `integral` is the entry of the table of kernels, where the whole kernel has one.
    """

    variable: Node
    symbol: Expr
    given: tuple[Node, ...]
    kernel: Kernel
    parts: KernelFormulas
    log_kernel: Expr
    integral: Integral | None
    family: str | None
    parameters: dict[str, Expr]
    power: Fraction
    truncated: bool


def update_of(variable: Node, joint: Joint, translator: Translator) -> Update | None:
    """The variable's kernel in symbols, if it has one in this joint density, whose data are stand-ins."""
    if (kernel := recognise_kernel(variable, joint)) is None:
        return None
    stand_ins, symbol = translator.stand_ins, translator.formula(variable)

    def coefficient(node: Node) -> Expr:
        return ex.tidy(translator.formula(node))

    rowwise = [(p, count) for p, count in kernel.polynomials if any(x.axes for x in (*p, count))]
    parts = KernelFormulas(
        coefficient(kernel.a),
        coefficient(kernel.b),
        tuple((sympy.Rational(p), coefficient(c)) for p, c in kernel.powers.items()),
        tuple(_polynomial(p, count, translator) for p, count in kernel.polynomials),
        translator.formula(kernel.lower),
        translator.formula(kernel.upper),
    )
    log_kernel = translator.formula(replace(kernel, a=ZERO, b=ZERO, powers={}).log_formula(variable))
    for exponent, base in ((parts.a, variable), (parts.b, op.sub(1, variable))):
        if exponent != 0:
            log_kernel += exponent * translator.formula(op.apply("logabs", base))
    log_kernel += sympy.Add(*(c * symbol**p for p, c in parts.powers))
    integral = None if rowwise else integrate_kernel(kernel)
    named = integral if integral and isinstance(integral.law, Standard) else _untruncated(kernel, translator)
    nodes = [kernel.log_formula(variable), kernel.lower, kernel.upper]
    return Update(
        variable,
        symbol,
        tuple(in_order(stand_ins.unknowns_in(nodes) - {variable})),
        kernel,
        parts,
        log_kernel,
        integral if named is integral else None,
        named.family if named else None,
        _parameters(named, parts, translator) if named else {},
        named.power if named else Fraction(1),
        truncated=named is not None and named is not integral,
    )


def _polynomial(coefficients: tuple[Node, ...], count: Node, translator: Translator) -> tuple[tuple[Expr, ...], Expr]:
    """A polynomial's coefficients and multiplicity in symbols. The multiplicity is NaN if rows differ in it."""
    shared = not any(op.without_broadcast(c).axes for c in coefficients)
    return tuple(map(translator.formula, coefficients)), translator.total(count) if shared else S.NaN


def _untruncated(kernel: Kernel, translator: Translator) -> Integral | None:
    """The family that the kernel would have on a wider support."""
    low, high = value_bounds(kernel.lower)[0], value_bounds(kernel.upper)[1]
    for lower, upper in () if kernel.polynomials else (*_WHOLE_SUPPORTS, (kernel.lower, INFINITY)):
        covers = value_bounds(lower)[0] <= low and high <= value_bounds(upper)[1]
        wider = replace(kernel, lower=lower, upper=upper)
        if (
            covers
            and (found := integrate_kernel(wider))
            and isinstance(found.law, Standard)
            and found.family != "Uniform"
        ):
            finite, values = translator.stand_ins.actual(found.finite), found.law.parameters.items()
            positive = all(value_bounds(translator.stand_ins.actual(x))[0] >= 0 for key, x in values if key != "mean")
            if positive if finite.unknowns else always_true(finite):
                return found
    return None


def _parameters(integral: Integral, parts: KernelFormulas, translator: Translator) -> dict[str, Expr]:
    """The formulas of the family's parameters. A normal has its variance, and not its sd."""
    assert isinstance(integral.law, Standard)
    if integral.family != "Normal":
        return {key: ex.tidy(translator.formula(x)) for key, x in integral.law.parameters.items()}
    powers = dict(parts.powers)
    if 2 not in powers:
        raise Unprintable
    precision, pull = (sympy.Add(*ex.terms_of(x)) for x in (-2 * powers[S(2)], powers.get(S.One, S.Zero)))
    # A weighted average with its weights 1/σ² in sight says more than the same over a common denominator.
    if len({sympy.denom(term).as_coeff_Mul()[1] for term in sympy.Add.make_args(precision)}) > 1:
        return {"mean": pull / precision, "variance": 1 / precision}
    return {"mean": ex.tidy(pull / precision), "variance": 1 / ex.tidy(precision)}


def integrated(update: Update, joint: Joint, translator: Translator) -> Joint:
    """The joint density with the update's variable integrated out, short of an integral that is not in the table."""
    rest = joint.split([update.variable])[1].plus((), update.kernel.rest.terms)
    if integral := update.integral:
        rest = rest.plus((), [op.spread(integral.log_value, without(update.variable.axes, integral.law.event))])
    return translator.stand_ins.tallied(rest)


def actual_integral(update: Update, translator: Translator) -> Integral | None:
    """The kernel's integral for the actual data, which a truncated or polynomial kernel has too."""
    actual, k = translator.stand_ins.actual, update.kernel
    polynomials = [(tuple(map(actual, p)), actual(count)) for p, count in k.polynomials]
    powers = {p: actual(c) for p, c in k.powers.items()}
    return integrate_kernel(
        Kernel(k.variable, actual(k.a), actual(k.b), powers, polynomials, actual(k.lower), actual(k.upper))
    )


def log_normaliser(update: Update, translator: Translator) -> Expr | None:
    """The integral of a scalar's kernel that is outside the table, if it has a formula that holds for the data."""
    if update.given or update.variable.axes or (known := actual_integral(update, translator)) is None:
        return None
    try:
        found = log_integral(update.parts)
    except Unprintable:
        return None
    sizes = [update.parts.a, update.parts.b, *(c for _, c in update.parts.powers)]
    # The series for incomplete gamma and beta functions grow slow with their arguments.
    if any(abs(precise_value(x, translator.notation)) > budgets.DERIVATION_CHECKED_ARGUMENT for x in sizes):
        return None
    agrees = math.isclose(
        precise_value(found, translator.notation), float(constant_value(known.log_value)), abs_tol=1e-8
    )
    return found if agrees else None
