"""Iterated integrals in SymPy, of those forms for which the work is known beforehand.

`sympy.integrate` may never return, so it is not used. A ratio of polynomials with a simple denominator goes by partial
fractions. Anything else is multiplied out, and each term t^k e^(ct) or t^k log(t)^m is integrated by parts.
"""

import itertools
from collections.abc import Iterator, Mapping, Sequence

import sympy
from sympy import Add, Expr, Mul, S
from sympy.core.relational import Relational
from sympy.integrals.rationaltools import ratint

from specrunner import budgets
from specrunner.backends.sympy import functions
from specrunner.backends.sympy.formulas import NoFormula

type Limits = tuple[sympy.Symbol, Expr, Expr]

_CORNERS = (sympy.Abs, sympy.Min, sympy.Max, Relational)


def iterated_integral(integrand: Expr, limits: Sequence[Limits]) -> Expr:
    """The integral, with the innermost limits first. Raises `NoFormula`.

    Where |u| cannot be split at the roots of u, its sign is read at one point, so confirm the result numerically.
    """
    inside: dict[Expr, Expr] = {}
    for t, lower, upper in reversed(limits):
        inside[t] = _between(lower.subs(inside), upper.subs(inside))
    for t, lower, upper in limits:
        pieces = [*itertools.islice(_pieces(integrand, t, lower, upper, inside), budgets.CLOSED_INTEGRAL_PIECES + 1)]
        if len(pieces) > budgets.CLOSED_INTEGRAL_PIECES:
            raise NoFormula
        integrand = Add(*(_smooth_integral(piece, t, low, high) for piece, low, high in pieces))
    return sympy.expand(integrand).as_real_imag()[0] if integrand.has(sympy.I) else integrand


def _between(lower: Expr, upper: Expr) -> Expr:
    """A point between the bounds, off centre so that it is unlikely to be a root."""
    if lower.is_infinite:
        lower = sympy.Min(upper, 0) - 1
    if upper.is_infinite:
        upper = sympy.Max(lower, 0) + 1
    return lower + (upper - lower) * sympy.Rational(382, 1001)


def _pieces(
    x: Expr, t: sympy.Symbol, lower: Expr, upper: Expr, inside: Mapping[Expr, Expr]
) -> Iterator[tuple[Expr, Expr, Expr]]:
    """Each smooth formula that x follows as t runs between the bounds, with the ends of its range."""
    corner = next((part for part in sympy.postorder_traversal(x) if isinstance(part, _CORNERS) and part.has(t)), None)
    if corner is None:
        yield x, lower, upper
        return
    switch, if_negative, if_positive = _sides(corner)
    slope = switch.diff(t)
    if switch.free_symbols == {t} and lower.is_number and upper.is_number:
        ends = [lower, *sorted(root for root in _roots(switch, t) if lower < root < upper), upper]
        ranges = [(switch.subs(t, _between(low, high)), low, high) for low, high in itertools.pairwise(ends)]
    elif slope.is_number and slope != 0:
        root = sympy.Min(sympy.Max(-switch.subs(t, 0) / slope, lower), upper)
        ranges = [(-slope, lower, root), (slope, root, upper)]
    elif isinstance(corner, sympy.Abs):
        ranges = [(switch.subs(inside), lower, upper)]
    else:
        raise NoFormula
    for sign, low, high in ranges:
        if not sign.is_extended_real:
            raise NoFormula
        if low != high:
            yield from _pieces(x.xreplace({corner: if_negative if sign < 0 else if_positive}), t, low, high, inside)


def _sides(corner: Expr) -> tuple[Expr, Expr, Expr]:
    """The expression whose sign decides a corner, and what the corner is where that is negative, and positive."""
    if isinstance(corner, sympy.Abs):
        return corner.args[0], -corner.args[0], corner.args[0]
    if isinstance(corner, Relational):
        return corner.lhs - corner.rhs, corner.func(-1, 0), corner.func(1, 0)
    a, b, *others = corner.args
    smaller_first = (a, b) if isinstance(corner, sympy.Min) else (b, a)
    return a - b, corner.func(smaller_first[0], *others), corner.func(smaller_first[1], *others)


def _roots(x: Expr, t: sympy.Symbol) -> list[Expr]:
    """The real roots of x, if its numerator is linear or quadratic."""
    top = x.as_numer_denom()[0]
    if not top.is_polynomial(t) or any(part.exp > 2 for part in top.atoms(sympy.Pow) if part.has(t)):
        return []
    if functions.term_count(top) > budgets.EXACT_EXPANSION_TERMS or sympy.degree(top, t) not in (1, 2):
        return []
    return [root for root in sympy.roots(top, t) if root.is_real]


def _smooth_integral(x: Expr, t: sympy.Symbol, lower: Expr, upper: Expr) -> Expr:
    x = x.rewrite([sympy.sin, sympy.cos], sympy.exp)
    if functions.term_count(x) > budgets.CLOSED_INTEGRAL_TERMS:
        raise NoFormula
    if any(part.base.is_Add and part.base.has(t) and part.exp.is_negative for part in x.atoms(sympy.Pow)):
        return _rational_integral(x, t, lower, upper)
    coefficients: dict[Expr, list[Expr]] = {}
    for term in Add.make_args(sympy.expand(x)):
        coefficient, shape = term.as_independent(t, as_Add=False)
        coefficients.setdefault(shape, []).append(coefficient)
    return Add(
        *(
            Add(*own) * (_antiderivative_at(shape, t, upper) - _antiderivative_at(shape, t, lower))
            for shape, own in coefficients.items()
        )
    )


def _rational_integral(x: Expr, t: sympy.Symbol, lower: Expr, upper: Expr) -> Expr:
    """The integral of a ratio of polynomials over the rationals, whose denominator has no factor beyond a quadratic."""
    constant, ratio = x.as_independent(t, as_Add=False)
    if ratio.free_symbols != {t} or not ratio.is_rational_function(t) or not lower.is_number:
        raise NoFormula
    highest = budgets.CLOSED_INTEGRAL_DEGREE[1]
    if not upper.is_number or any(abs(part.exp) > highest for part in ratio.atoms(sympy.Pow) if part.has(t)):
        raise NoFormula
    top, bottom = (sympy.Poly(side, t) for side in ratio.as_numer_denom())
    is_rational = all(c.is_Rational for c in (*top.coeffs(), *bottom.coeffs()))
    if not is_rational or bottom.degree() > 2 * budgets.CLOSED_INTEGRAL_DENOMINATOR_DEGREE:
        raise NoFormula
    if any(factor.degree() > 2 for factor, _ in bottom.factor_list()[1]):
        raise NoFormula
    if (lower.is_infinite or upper.is_infinite) and top.degree() > bottom.degree() - 2:
        return S.NaN
    antiderivative = ratint(ratio, t).replace(sympy.log, lambda u: sympy.log(abs(u)))

    def at(end: Expr) -> Expr:
        """At infinity only arctangents are left, since the logs are of monic polynomials and cancel."""
        if not end.is_infinite:
            return antiderivative.subs(t, end)
        return Add(*(term.subs(t, end) for term in Add.make_args(antiderivative.expand()) if term.has(sympy.atan)))

    return constant * (at(upper) - at(lower))


def _antiderivative_at(shape: Expr, t: sympy.Symbol, end: Expr) -> Expr:
    """The antiderivative of t^k e^(rate t) or of t^k log(t)^m at one end, or its limit there if that is 0."""
    k, m, rate = S.Zero, S.Zero, S.Zero
    for factor in Mul.make_args(shape):
        base, exponent = factor.as_base_exp()
        if base == t and exponent.is_Rational:
            k += exponent
        elif base == sympy.log(t) and exponent.is_Integer and exponent > 0:
            m += exponent
        elif base is S.Exp1 and (exponent / t).is_number:
            rate += exponent / t
        elif factor != 1:
            raise NoFormula
    if rate == 0:
        return _power_antiderivative_at(k + 1, m, end)
    if m or not k.is_Integer or not 0 <= k <= budgets.EXACT_SERIES_TERMS:
        raise NoFormula
    if end.is_infinite:
        return S.Zero if (sympy.re(rate) * end).is_extended_negative else S.NaN
    inverse = sympy.expand_complex(1 / rate)
    terms = (sympy.ff(k, j) * functions.power(end, k - j) * (-inverse) ** j for j in range(k + 1))
    return sympy.exp(rate * end) * inverse * Add(*terms)


def _power_antiderivative_at(s: Expr, m: Expr, end: Expr) -> Expr:
    """The antiderivative of t^(s − 1) log(t)^m."""
    if end == 0 or end.is_infinite:
        return S.Zero if (s > 0 if end == 0 else s < 0) else S.NaN
    if m > budgets.CLOSED_INTEGRAL_DEGREE[1]:
        raise NoFormula
    if s == 0:
        return sympy.log(abs(end)) ** (m + 1) / (m + 1)
    terms = (sympy.ff(m, j) * sympy.log(end) ** (m - j) * (-1 / s) ** j for j in range(m + 1))
    return functions.power(end, s) / s * Add(*terms)
