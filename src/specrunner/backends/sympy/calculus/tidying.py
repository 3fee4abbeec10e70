"""A formula as a textbook would leave it. `sympy.simplify` has no bound on its work, so it is not used.

The formula becomes a sum of terms, each a ratio of polynomials times a product of other powers and functions. Like
terms are joined, and the ratios factored.
"""

from functools import reduce

import sympy
from sympy import Add, Expr, Mul, S

from specrunner import budgets
from specrunner.backends.sympy import functions
from specrunner.backends.sympy.calculus.letters import Letters, logarithm, raised
from specrunner.backends.sympy.formulas import NoFormula

type _Powers = frozenset[tuple[Expr, Expr]]
type _Terms = dict[_Powers, Expr]

_PLAIN: _Powers = frozenset()


def tidied(x: Expr, letters: Letters) -> Expr:
    """x in its shortest form, with sums of squares taken about the mean. Raises `NoFormula`."""
    x = _Tidier(x, letters).tidy(x)
    pairs = [*letters.centred.items()]
    for (squares, about_mean), (total, by_mean) in zip(pairs[::2], pairs[1::2], strict=False):
        if x.has(squares) and x.has(total):
            x = x.xreplace({squares: about_mean, total: by_mean})
            x = _Tidier(x, letters).tidy(x)
    for last, by_total in letters.totals.items():
        if x.has(last):
            x = min(x, x.xreplace({last: by_total}), key=sympy.count_ops)
    return x.replace(lambda part: part.is_Add and len(part.free_symbols) > 1, lambda part: _grouped(part, letters))


def factored(x: Expr, letters: Letters) -> Expr:
    """x as a product of powers of polynomials in its symbols and functions, each of them positive at these data."""
    constant, factors = _factors(x, letters)
    return constant * Mul(*(base**power for base, power in factors))


def _factors(x: Expr, letters: Letters) -> tuple[Expr, list[tuple[Expr, Expr]]]:
    if x.is_Rational or x.is_Float or x.is_infinite:
        return x, []
    opaque = {*x.atoms(sympy.Function, sympy.Float), *(p for p in x.atoms(sympy.Pow) if not p.exp.is_Integer)}
    opaque |= x.atoms(sympy.NumberSymbol)
    masks = {part: sympy.Dummy() for part in sorted(opaque, key=sympy.default_sort_key)}
    unmasks = {mask: part for part, mask in masks.items()}
    constant, powers = S.One, dict[Expr, Expr]()
    for factor in Mul.make_args(sympy.together(x.xreplace(masks))):
        base, power = factor.as_base_exp()
        if functions.term_count(base) > budgets.SYMBOLIC_TERMS or base.has(S.NaN, S.ComplexInfinity, S.Infinity):
            raise NoFormula
        content, parts = (base, []) if base.is_number else (S.One, [(base, 1)])
        if base.is_Add and _degree(base) <= 2 * budgets.SYMBOLIC_DEGREE:
            content, parts = sympy.factor_list(base) if (base := sympy.expand(base)).free_symbols else (base, [])
        constant *= content**power
        for part, times in parts:
            if (part := part.xreplace(unmasks)).is_Add and (letters.value_of(part) < 0).all():
                part, constant = -part, constant * S.NegativeOne ** (times * power)
            powers[part] = powers.get(part, S.Zero) + times * power
    return constant, [(base, power) for base, power in powers.items() if power != 0]


def _degree(polynomial: Expr) -> int:
    return max((abs(int(part.exp)) for part in polynomial.atoms(sympy.Pow)), default=1)


def _grouped(polynomial: Expr, letters: Letters) -> Expr:
    """A long sum with the terms of one symbol after another gathered, as in b (k + n) + k n (m − y)²."""
    terms = Add.make_args(polynomial)
    if not 2 < len(terms) <= budgets.SYMBOLIC_DEGREE or not polynomial.is_polynomial():
        return polynomial
    options = []
    for symbol in sorted(polynomial.free_symbols, key=str):
        own = Add(*(term for term in terms if term.has(symbol)))
        if own.is_Add and own != polynomial and polynomial.diff(symbol, 2) == 0:
            options.append(own)
    if not options:
        return polynomial
    own = min(options, key=lambda each: len(each.args))
    rest = min(factored(polynomial - own, letters), _grouped(polynomial - own, letters), key=sympy.count_ops)
    return min(factored(own, letters) + rest, polynomial, key=sympy.count_ops)


class _Tidier:
    def __init__(self, whole: Expr, letters: Letters) -> None:
        self.letters = letters
        self.offsets: dict[Expr, list[Expr]] = {}  # of the arguments of gamma functions that differ by whole numbers
        for call in whole.atoms(sympy.gamma):
            offset, core = self._split(call.args[0])
            self.offsets.setdefault(core, []).append(offset)

    def tidy(self, x: Expr) -> Expr:
        if x.is_Atom or not isinstance(x, Expr):  # such as the limits of an integral
            return x
        return Add(*(self._joined(powers, ratio) for powers, ratio in self._terms(x).items()))

    @staticmethod
    def _split(x: Expr) -> tuple[Expr, Expr]:
        """x as a whole number and the rest."""
        x = sympy.expand(x) if x.is_polynomial() else x
        offset = sympy.floor(x.as_coeff_Add(rational=True)[0])
        return offset, x - offset

    def _joined(self, powers: _Powers, ratio: Expr) -> Expr:
        constant, factors = _factors(ratio, self.letters)
        exponents = dict(factors)
        for base, exponent in powers:
            exponents[base] = exponents.get(base, S.Zero) + exponent
        # Powers with opposite exponents read as the power of a ratio.
        for top, bottom in [(a, b) for a in exponents for b in exponents]:
            power = exponents[top]
            if not power.is_number and power + exponents[bottom] == 0 and not power.could_extract_minus_sign():
                exponents[top] = exponents[bottom] = S.Zero
                constant *= sympy.Pow(top / bottom, power, evaluate=False)
        return constant * Mul(*(_power(base, exponent) for base, exponent in exponents.items()))

    def _terms(self, x: Expr) -> _Terms:
        if x.is_rational_function() and not x.has(sympy.Function) and all(p.exp.is_Integer for p in x.atoms(sympy.Pow)):
            return {_PLAIN: x}
        if x.is_Add:
            found: _Terms = {}
            for powers, ratio in (item for arg in x.args for item in self._terms(arg).items()):
                found[powers] = found.get(powers, S.Zero) + ratio
            return {powers: each for powers, ratio in found.items() if (each := factored(ratio, self.letters)) != 0}
        if x.is_Mul:
            return reduce(self._product, map(self._terms, x.args))
        if isinstance(x, sympy.exp):
            return self._term([(S.Exp1, x.args[0])])
        if x.is_Pow:
            return self._raised(self._terms(x.base), x.exp)
        if isinstance(x, sympy.gamma):
            offset, core = self._split(x.args[0])
            near = (each for each in self.offsets.get(core, ()) if offset - each <= budgets.SYMBOLIC_STATES)
            least = min([offset, *near])
            rising = Mul(*(core + k for k in range(least, offset)))
            return {frozenset([(sympy.gamma(core + least), S.One)]): rising}
        if isinstance(x, sympy.log):
            parts = Add.make_args(logarithm(self.tidy(x.args[0])).expand(deep=False, log=False))
            pairs = (part.as_independent(sympy.log, sympy.loggamma, as_Add=False) for part in parts)
            found = {}
            for ratio, call in pairs:
                key = frozenset([(call, S.One)]) if call != 1 else _PLAIN
                found[key] = found.get(key, S.Zero) + ratio
            return found
        return {frozenset([(x.func(*map(self.tidy, x.args)) if x.args else x, S.One)]): S.One}

    def _term(self, pairs: list[tuple[Expr, Expr]], ratio: Expr = S.One) -> _Terms:
        """One term, with the whole part of each polynomial's exponent moved into the ratio."""
        exponents: dict[Expr, Expr] = {}
        for base, exponent in pairs:
            exponents[base] = exponents.get(base, S.Zero) + exponent
        for base, exponent in exponents.items():
            if base is S.Exp1:
                exponents[base] = factored(exponent, self.letters)
            elif not base.has(sympy.Function) and all(p.exp.is_Integer for p in base.atoms(sympy.Pow)):
                offset, exponents[base] = self._split(exponent)
                ratio *= raised(base, offset)
        return {frozenset(pair for pair in exponents.items() if pair[1] != 0): ratio}

    def _product(self, left: _Terms, right: _Terms) -> _Terms:
        if len(left) * len(right) > budgets.SYMBOLIC_CASES:
            raise NoFormula
        found: _Terms = {}
        for a, first in left.items():
            for b, second in right.items():
                ((powers, ratio),) = self._term([*a, *b], first * second).items()
                found[powers] = found.get(powers, S.Zero) + ratio
        return found

    def _raised(self, terms: _Terms, exponent: Expr) -> _Terms:
        if not terms:
            return {}
        pairs, ratio = [*frozenset.intersection(*terms)], next(iter(terms.values()))
        if len(terms) > 1:
            if exponent in (1, 2):
                return reduce(self._product, [terms] * exponent)
            marks = {sympy.Dummy(): powers.difference(pairs) for powers in terms}
            marked = Add(*(mark * each for mark, each in zip(marks, terms.values(), strict=True)))
            ratio = factored(marked, self.letters).as_independent(*marks, as_Add=False)[0]
            parts = [self._joined(powers.difference(pairs), each / ratio) for powers, each in terms.items()]
            sign = -1 if (self.letters.value_of(Add(*parts)) < 0).all() or ratio.is_negative else 1
            pairs, ratio = [*pairs, (sign * Add(*parts), S.One)], sign * ratio
        if exponent.is_Integer:
            return self._term([(base, power * exponent) for base, power in pairs], raised(ratio, exponent))
        constant, factors = _factors(ratio, self.letters)
        if (
            constant < 0
            and (odd := next((k for k, (b, p) in enumerate(factors) if b.is_Add and p % 2), None)) is not None
        ):
            constant, factors[odd] = -constant, (-factors[odd][0], factors[odd][1])
        numbers = (
            [(S(abs(constant.p)), S.One), (S(constant.q), -S.One)] if constant.is_Rational else [(constant, S.One)]
        )
        return self._term([(base, power * exponent) for base, power in (*pairs, *factors, *numbers) if base != 1])


def _power(base: Expr, exponent: Expr) -> Expr:
    return sympy.exp(exponent) if base is S.Exp1 else raised(base, exponent)
