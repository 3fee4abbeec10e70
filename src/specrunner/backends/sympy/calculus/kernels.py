"""One definite integral with letters in it: a polynomial times a power, beta, gamma, normal or Student kernel."""

from collections.abc import Callable
from dataclasses import dataclass, field

import sympy
from sympy import Add, Expr, Mul, S

from specrunner import budgets
from specrunner.backends.sympy import functions
from specrunner.backends.sympy.antiderivatives import iterated_integral
from specrunner.backends.sympy.calculus.letters import Letters, multiplied_out, raised
from specrunner.backends.sympy.calculus.tidying import factored
from specrunner.backends.sympy.formulas import NoFormula
from specrunner.backends.sympy.notation.expressions import applied


@dataclass
class _Product:
    """constant × e^exponent × each of `powers` to its exponent, where only the constant is free of t."""

    t: Expr
    constant: Expr = S.One
    exponent: Expr = S.Zero
    powers: dict[Expr, Expr] = field(default_factory=dict)

    def take(self, factor: Expr, power: Expr = S.One) -> None:
        base, exponent = factor.as_base_exp()
        if not factor.has(self.t):
            self.constant *= raised(factor, power)
        elif exponent.has(self.t):
            self.exponent += exponent * power * sympy.log(base)
        elif exponent != 1:
            self.take(base, exponent * power)
        elif factor.is_Mul:
            for each in factor.args:
                self.take(each, power)
        elif factor.is_Add and (joined := sympy.together(factor)).is_Mul and not factor.is_polynomial(self.t):
            self.take(joined, power)
        else:
            self.powers[factor] = sympy.expand(self.powers.get(factor, S.Zero) + power)


def definite_integral(x: Expr, t: Expr, lower: Expr, upper: Expr, letters: Letters) -> Expr:
    """The integral of x over t. That it converges is left to the caller to check. Raises `NoFormula`."""
    if x.has(sympy.sin, sympy.cos):
        return _elementary(x, t, lower, upper)
    parts = []
    for term in multiplied_out(x, lambda factor: factor.has(t) and not factor.is_polynomial(t)):
        product = _Product(t)
        product.take(term)
        try:
            parts.append(_finite(_of_product(product, lower, upper, letters)))
        except NoFormula:
            parts.append(_elementary(term, t, lower, upper))
    return Add(*parts)


def _finite(x: Expr) -> Expr:
    if x.has(S.NaN, S.ComplexInfinity, S.Infinity, S.NegativeInfinity, S.ImaginaryUnit):
        raise NoFormula
    return x


def _elementary(x: Expr, t: Expr, lower: Expr, upper: Expr) -> Expr:
    constant, shape = x.as_independent(t, as_Add=False)
    if not all(part.is_number for part in shape.atoms(sympy.Symbol) - {t}):
        raise NoFormula
    return constant * _finite(iterated_integral(shape, [(t, lower, upper)]))


def _is_natural(x: Expr) -> bool:
    return bool(x.is_Integer and 0 <= x <= budgets.SYMBOLIC_DEGREE)


def _coefficients(polynomial: Expr, t: Expr) -> dict[Expr, Expr]:
    """The coefficient of each power of t, in a sum of such powers."""
    if functions.term_count(polynomial) > budgets.SYMBOLIC_TERMS:
        raise NoFormula
    found: dict[Expr, Expr] = {}
    for term in filter(None, multiplied_out(polynomial, lambda factor: factor.has(t))):
        coefficient, shape = term.as_independent(t, as_Add=False)
        if shape.has(Add) and shape.is_polynomial(t):
            parts = [(S(k), coefficient * c) for (k,), c in sympy.Poly(shape, t).terms()]
        elif shape == 1 or ((pair := sympy.powsimp(shape).as_base_exp())[0] == t and not pair[1].has(t)):
            parts = [(S.Zero if shape == 1 else pair[1], coefficient)]
        else:
            raise NoFormula
        for k, each in parts:
            found[k] = found.get(k, S.Zero) + each
    return {k: each for k, each in found.items() if each != 0}


def _of_product(product: _Product, lower: Expr, upper: Expr, letters: Letters) -> Expr:
    t, powers = product.t, {base: power for base, power in product.powers.items() if power != 0}
    if logs := powers.pop(sympy.log(t), None):
        if not _is_natural(logs):
            raise NoFormula
        nudge = sympy.Dummy(real=True)  # log(t) is the derivative of t^nudge at 0
        nudged = _Product(t, product.constant, product.exponent, powers | {t: powers.get(t, S.Zero) + nudge})
        return _of_product(nudged, lower, upper, letters).diff(nudge, logs).subs(nudge, 0)
    whole = [base for base, power in powers.items() if _is_natural(power) and base.is_polynomial(t)]
    polynomial = Mul(*(base ** powers.pop(base) for base in whole))
    rates = _rates(product.exponent, t, letters)
    constant, p = product.constant * sympy.exp(rates.pop(0, S.Zero)), powers.pop(t, S.Zero)
    if len(powers) + bool(rates) > 1:
        raise NoFormula

    def termwise(integral: Callable[[Expr], Expr], of: Expr = polynomial) -> Expr:
        """The sum over the polynomial's terms, given the integral for each degree."""
        return constant * Add(*(c * integral(k) for k, c in _coefficients(of, t).items()))

    if 2 in rates and set(rates) <= {1, 2} and p == 0:
        sd, centre = factored(-2 * rates[2], letters) ** -S.Half, -rates.get(1, S.Zero) / (2 * rates[2])
        ends = [end if end.is_infinite else (end - centre) / sd for end in (lower, upper)]
        height = sd * sympy.sqrt(2 * S.Pi) * sympy.exp(-rates[2] * centre**2)
        return height * termwise(lambda k: _normal(k, *ends), polynomial.subs(t, centre + sd * t))
    if len(rates) == 1:
        ((order, rate),) = rates.items()
        return termwise(lambda k: _gamma((p + k + 1) / order, -rate, order, lower, upper, letters))
    if rates:
        raise NoFormula
    if not powers:
        return termwise(lambda k: _power(p + k + 1, lower, upper, letters))
    ((base, q),) = powers.items()
    by_degree = _coefficients(base, t)
    c, d, e = (factored(by_degree.pop(k, S.Zero), letters) for k in range(3))
    if by_degree or (e != 0 and p != 0):
        raise NoFormula
    if e != 0:
        centre = -d / (2 * e)
        least = factored(c - e * centre**2, letters)
        width = sympy.sqrt(least) / sympy.sqrt(e)
        ends = [end if end.is_infinite else (end - centre) / width for end in (lower, upper)]
        moments = polynomial.subs(t, centre + width * t)
        return least**q * width * termwise(lambda k: _student(k, -q, ends[0], ends[1], letters), moments)
    if p == 0:
        ends = [S.Infinity if end.is_infinite else factored(c + d * end, letters) for end in (lower, upper)]
        return termwise(lambda k: _power(q + k + 1, ends[0], ends[1], letters), polynomial.subs(t, (t - c) / d)) / d
    if letters.value_of(d / c) < 0 or d.is_negative:
        ends = [factored(-end * d / c, letters) for end in (lower, upper)]
        return termwise(lambda k: c**q * (-c / d) ** (p + k + 1) * _beta(p + k + 1, q + 1, ends, letters))
    ends = [S.One if end.is_infinite else d * end / (c + d * end) for end in (lower, upper)]
    return termwise(lambda k: c**q * (c / d) ** (p + k + 1) * _beta(p + k + 1, -q - p - k - 1, ends, letters))


def _rates(exponent: Expr, t: Expr, letters: Letters) -> dict[Expr, Expr]:
    """The exponent by powers of t. Completing a square leaves ratios that must first be cancelled."""
    try:
        found = _coefficients(exponent, t)
    except NoFormula:
        found = _coefficients(factored(exponent, letters), t)
    return {k: rate for k, each in found.items() if (rate := factored(each, letters)) != 0}


def _gamma_function(shape: Expr, letters: Letters) -> Expr:
    _converges(shape, letters)
    return functions.gamma(sympy.expand(shape))


def _converges(shape: Expr, letters: Letters) -> None:
    """Note that the shape must be positive, where few data could make it otherwise."""
    constant, rest = sympy.expand(shape).primitive()[1].as_coeff_Add()
    if constant < 0 and not shape.has(sympy.Dummy):
        letters.assume(-constant, "<", rest)


def _power(s: Expr, lower: Expr, upper: Expr, letters: Letters) -> Expr:
    """The integral of t^(s − 1)."""
    if s == 0:
        return sympy.log(upper) - sympy.log(lower)
    for end in (lower, upper):
        if end == 0 or end.is_infinite:
            _converges(s if end == 0 else -s, letters)
            if (s.is_negative if end == 0 else s.is_positive) or (lower == 0 and upper.is_infinite):
                raise NoFormula
    if not any(end == 0 or end.is_infinite for end in (lower, upper)) and s.is_nonzero is None:
        letters.assume(s, "!=", S.Zero)
    below, above = (S.Zero if end == 0 or end.is_infinite else raised(end, s) for end in (lower, upper))
    return (above - below) / s


def _gamma(shape: Expr, rate: Expr, order: Expr, lower: Expr, upper: Expr, letters: Letters) -> Expr:
    """The integral of t^(shape × order − 1) exp(−rate t^order)."""

    is_tail = lower == 0 if order.is_negative else upper.is_infinite  # One minus the rest would lose its digits.

    def beyond(end: Expr) -> Expr:
        if end == 0 or end.is_infinite:
            return S(int((end == 0) != bool(order.is_negative)))
        z = rate * end**order
        if _is_natural(shape):
            return sympy.exp(-z) * Add(*(z**j / sympy.factorial(j) for j in range(shape)))
        return applied("gammaincc", shape, z) if is_tail else 1 - applied("gammainc", shape, z)

    return _gamma_function(shape, letters) * rate**-shape / order * (beyond(lower) - beyond(upper))


def _beta(a: Expr, b: Expr, ends: list[Expr], letters: Letters) -> Expr:
    """The integral of z^(a − 1) (1 − z)^(b − 1)."""
    a, b = sympy.expand(a), sympy.expand(b)
    below, above = (end if end in (0, 1) else applied("betainc", a, b, end) for end in ends)
    if above == 1 and below != 0:
        below, above = S.Zero, applied("betainc", b, a, 1 - ends[0])
    return _gamma_function(a, letters) * _gamma_function(b, letters) / functions.gamma(a + b) * (above - below)


def _normal(k: Expr, lower: Expr, upper: Expr) -> Expr:
    """The integral of z^k times the standard normal density."""
    if k == 0:
        return _between(lower, upper, lambda z: applied("normal_cdf", z))
    below, above = (0 if z.is_infinite else z ** (k - 1) * sympy.exp(-(z**2) / 2) for z in (lower, upper))
    return (below - above) / sympy.sqrt(2 * S.Pi) + ((k - 1) * _normal(k - 2, lower, upper) if k > 1 else 0)


def _student(k: Expr, q: Expr, lower: Expr, upper: Expr, letters: Letters) -> Expr:
    """The integral of z^k (1 + z²)^−q."""
    half, df = (k + 1) / S(2), sympy.expand(2 * q - 1)
    whole = functions.gamma(half) * _gamma_function(q - half, letters) / functions.gamma(sympy.expand(q))
    if lower.is_infinite and upper.is_infinite:
        return S.Zero if k % 2 else whole
    if k:
        raise NoFormula
    return whole * _between(lower, upper, lambda z: applied("t_cdf", df, z * sympy.sqrt(df)))


def _between(lower: Expr, upper: Expr, cdf: Callable[[Expr], Expr]) -> Expr:
    """The probability of an interval under a symmetric distribution."""
    ends = (-upper, -lower) if upper.is_infinite else (lower, upper)
    below, above = (S(int(z is S.Infinity)) if z.is_infinite else S.Half if z == 0 else cdf(z) for z in ends)
    return above - below
