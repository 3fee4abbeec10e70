"""A log density taken apart into the powers, and the one exponential, of which the density is the product."""

from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache

import sympy
from sympy import Add, Expr, Mul, S

from specrunner.backends.sympy.functions import bits
from specrunner.backends.sympy.notation import expressions as ex
from specrunner.backends.sympy.notation.expressions import name_of

type Powers = dict[Expr, Expr]


@lru_cache(maxsize=1024)
def as_powers(log_density: Expr) -> tuple[Mapping[Expr, Expr], Expr]:
    """Each base with its exponent, and what is left for e."""
    powers: Powers = defaultdict(lambda: S.Zero)
    by_row: dict[tuple[Expr, Expr], list[tuple[Expr, Expr]]] = defaultdict(list)
    rest = []
    for term in ex.terms_of(log_density, lambda factor: factor.has(sympy.Function("log"))):
        sums = [factor for factor in Mul.make_args(term) if name_of(factor) == "sum"]
        if found := _one_log(term):
            powers[ex.tidy(found[0]) if found[0].is_Add and sympy.count_ops(found[0]) > 12 else found[0]] += found[1]
        elif len(sums) == 1 and (found := _one_log(sums[0].args[0])):
            by_row[found[0], sums[0].args[1]].append((found[1], term / sums[0]))
        else:
            rest.append(term)
    for (base, rows), exponents in by_row.items():
        if all(inside == 1 for inside, _ in exponents):
            powers[ex.applied("prod", base, rows)] += Add(*(outside for _, outside in exponents))
        elif (each := ex.tidy(Add(*(inside * outside for inside, outside in exponents)))) != 0:
            sign = -1 if is_negative(each) else 1
            powers[ex.applied("prod", ex.applied("pow", base, sign * each), rows)] += sign
    for simplify in (_with_products_split, _with_binomials, _without_neighbouring_gammas, _with_numbers_joined):
        powers = simplify({base: p for base, each in powers.items() if (p := ex.tidy(each)) != 0})
    return powers, Add(*rest)


def is_negative(exponent: Expr) -> bool:
    """Whether most of its terms have a minus sign, as in −a − n, 1 − n/2 and s − a − n."""
    terms = [term for term in Add.make_args(exponent) if not (term.is_number and exponent.is_Add)]
    return 2 * sum(term.could_extract_minus_sign() for term in terms) > len(terms)


def _one_log(term: Expr) -> tuple[Expr, Expr] | None:
    """x and c, if the term is c log x."""
    logs = [factor for factor in Mul.make_args(term) if name_of(factor) == "log"]
    return (logs[0].args[0], term / logs[0]) if len(logs) == 1 else None


def _with_products_split(powers: Powers) -> Powers:
    """The powers, with each whole power of a product written as powers of its factors."""
    found: Powers = defaultdict(lambda: S.Zero)
    for base, p in powers.items():
        parts = dict(base.as_powers_dict()) if p.is_Integer and (base.is_Mul or base.is_Pow) else {base: S.One}
        first = next((x for x, q in parts.items() if x.is_Add and q == 1), None)
        if parts.get(-1) == 1 and first is not None:
            parts = {-x if x == first else x: q for x, q in parts.items() if x != -1}
        for factor, q in parts.items():
            found[factor] += p * q
    return found


def _with_binomials(powers: Powers) -> Powers:
    """The powers, with any two of n + 1, B(k + 1, n − k + 1) and n choose k as one over the third."""
    found: Powers = defaultdict(lambda: S.Zero, powers)
    for base in [base for base in powers if name_of(base) == "beta"]:
        first, second = base.args
        trials, p = first + second - 2, found[base]
        ways = ex.applied("binomial", trials, first - 1)
        if p in (found.get(trials + 1), found.get(ways)):
            for factor in (base, trials + 1, ways):
                found[factor] -= p
    return found


def _without_neighbouring_gammas(powers: Powers) -> Powers:
    """The powers, with a for Γ(a + 1) / Γ(a)."""
    found: Powers = defaultdict(lambda: S.Zero)
    for base, p in powers.items():
        if name_of(base) == "gamma" and powers.get(lower := ex.gamma(base.args[0] - 1)) == -p:
            found[lower] += p
            base = base.args[0] - 1
        found[base] += p
    return found


def _with_numbers_joined(powers: Powers) -> Powers:
    """The powers, with small numbers multiplied into one fraction, and 2 joined to π."""
    short = (b for b, p in powers.items() if b.is_Rational and p.is_Rational and abs(p) * bits(b) < 40)
    small = {base: powers[base] for base in short if powers[base].q <= 2 and (base ** powers[base]).is_Rational}
    ratio = Mul(*(base**p for base, p in small.items()))
    powers = {base: p for base, p in powers.items() if base not in small}
    if S.Pi in powers and powers.get(S(2)) == powers[S.Pi]:
        powers[2 * S.Pi] = powers.pop(S(2))
        del powers[S.Pi]
    for whole, sign in ((S(ratio.p), 1), (S(ratio.q), -1)):
        if whole != 1:
            powers[whole] = powers.get(whole, S.Zero) + sign
    return powers
