"""Exact real numbers: rational combinations of products of powers, such as 1 − 4 e^−3 or 2 √3 / π.

Every operation knows its cost before it starts, which SymPy's automatic evaluation does not, and nothing heavy is
imported. Past the budget the result is `UNKNOWN`, which spreads as NaN does.
"""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, lru_cache, reduce
from typing import Any, NamedTuple

MOST_BITS = 4000
_MOST_TERMS = 64
_LARGEST_TRIAL_DIVISOR = 2000


class Atom(NamedTuple):
    """`kind` is whole (under a root), sum, log (of another atom), or the name of a constant or function."""

    kind: str
    of: Any
    value: float


type Monomial = frozenset[tuple[Atom, Fraction]]

E, PI = Atom("e", None, math.e), Atom("pi", None, math.pi)
_PLAIN: Monomial = frozenset()


@dataclass(frozen=True)
class Exact:
    """A sum of terms; or, if `special` is set, an infinity or `UNKNOWN`."""

    terms: frozenset[tuple[Monomial, Fraction]] = frozenset()
    special: float | None = None

    @cached_property
    def rational(self) -> Fraction | None:
        if self.special is not None or len(self.terms) > 1:
            return None
        monomial, coefficient = next(iter(self.terms), (_PLAIN, Fraction(0)))
        return None if monomial else coefficient

    def __float__(self) -> float:
        return sum(sorted(_size(*term) for term in self.terms), 0.0) if self.special is None else self.special

    def __le__(self, other: "Exact") -> bool:
        return float(self) <= float(other)

    def __add__(self, other: "Operand") -> "Exact":
        other = exact(other)
        if self.special is not None or other.special is not None:
            return exact((self.special or 0.0) + (other.special or 0.0))
        return _collected([*self.terms, *other.terms]) if self.terms and other.terms else self if self.terms else other

    def __mul__(self, other: "Operand") -> "Exact":
        other = exact(other)
        if self.special is not None or other.special is not None:
            return exact(float(self) * float(other))
        if len(self.terms) * len(other.terms) > _MOST_TERMS:
            return UNKNOWN
        left, right = _cancelling(self, other), _cancelling(other, self)
        return total(_product(m, n, a * b) for m, a in left.terms for n, b in right.terms)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> "Exact":
        return self * -1

    def __sub__(self, other: "Operand") -> "Exact":
        return self + -exact(other)

    def __rsub__(self, other: "Operand") -> "Exact":
        return -self + other

    def __truediv__(self, other: "Operand") -> "Exact":
        return self * exact(other) ** -1

    def __pow__(self, exponent: "Operand") -> "Exact":
        exponent = exact(exponent)
        if (p := exponent.rational) is None:
            return exp(exponent * log(self))
        if p in (0, 1):
            return self if p else ONE
        if self.special is not None or not self.terms:
            size = abs(float(self))
            return exact(math.nan if float(self) < 0 or size != size else math.inf if (size > 0) == (p > 0) else 0)
        if len(self.terms) > 1 and p.denominator == 1 and 0 < p <= _MOST_TERMS:
            return reduce(Exact.__mul__, [self] * int(p))
        monomial, coefficient = _as_one_term(self)
        return reduce(Exact.__mul__, (power_of(atom, q * p) for atom, q in monomial), _rational_power(coefficient, p))


type Operand = Exact | int | float | Fraction

UNKNOWN, ZERO = Exact(special=math.nan), Exact()


def _bits(value: Fraction) -> int:
    return max(value.numerator.bit_length(), value.denominator.bit_length())


def _term(monomial: Monomial, coefficient: Fraction) -> Exact:
    if _bits(coefficient) > MOST_BITS:
        return UNKNOWN
    return Exact(frozenset([(monomial, coefficient)])) if coefficient else ZERO


ONE = _term(_PLAIN, Fraction(1))


def exact(value: Operand) -> Exact:
    """A float is the decimal that it prints as: 0.1 is 1/10."""
    if isinstance(value, Exact):
        return value
    if not isinstance(value, float):
        return _term(_PLAIN, Fraction(value))
    if not math.isfinite(value):
        return UNKNOWN if math.isnan(value) else Exact(special=float(value))
    return _term(_PLAIN, Fraction(repr(float(value))))


def total(parts: Iterable[Exact]) -> Exact:
    return reduce(Exact.__add__, parts, ZERO)


def _collected(terms: list[tuple[Monomial, Fraction]]) -> Exact:
    sums: dict[Monomial, Fraction] = {}
    for monomial, coefficient in terms:
        sums[monomial] = sums[monomial] + coefficient if monomial in sums else coefficient
    if len(sums) > _MOST_TERMS or any(_bits(coefficient) > MOST_BITS for coefficient in sums.values()):
        return UNKNOWN
    return Exact(frozenset(term for term in sums.items() if term[1]))


def _log_size(monomial: Monomial, coefficient: Fraction) -> float:
    logs = (float(p) * (math.log(abs(atom.value)) if atom.value else math.nan) for atom, p in monomial)
    return math.log(abs(coefficient.numerator)) - math.log(coefficient.denominator) + math.fsum(logs)


def _size(monomial: Monomial, coefficient: Fraction) -> float:
    """Atoms are positive."""
    try:
        return (
            math.exp(_log_size(monomial, coefficient)) * (1 if coefficient > 0 else -1)
            if monomial
            else float(coefficient)
        )
    except (OverflowError, ValueError):
        return math.inf if coefficient > 0 else -math.inf


def _product(left: Monomial, right: Monomial, coefficient: Fraction) -> Exact:
    if not left or not right:
        return _term(left or right, coefficient)
    powers = dict(left)
    for atom, p in right:
        powers[atom] = powers.get(atom, 0) + p
    for atom, p in powers.items():
        if atom.kind == "whole" and p >= 1:
            coefficient, powers[atom] = coefficient * atom.of, p - 1
    return _term(frozenset(item for item in powers.items() if item[1]), coefficient)


def power_of(atom: Atom, p: Fraction = Fraction(1)) -> Exact:
    if _bits(p) > 200:
        return UNKNOWN
    if atom.kind == "sum" and p.denominator == 1 and 0 <= p <= _MOST_TERMS:
        return atom.of**p
    whole = math.floor(p) if atom.kind == "whole" else 0
    coefficient = _rational_power(Fraction(atom.of), Fraction(whole)) if whole else ONE
    return coefficient * _term(frozenset([(atom, p - whole)]), Fraction(1)) if p != whole else coefficient


def _as_one_term(x: Exact) -> tuple[Monomial, Fraction]:
    """A sum is its largest term's atoms, times a positive sum with whole coefficients that counts as one atom."""
    if len(x.terms) == 1:
        return next(iter(x.terms))
    leading, _ = max(x.terms, key=lambda term: (_log_size(*term), sorted((a.value, p) for a, p in term[0])))
    common = frozenset((atom, p) for atom, p in leading if atom.kind not in ("whole", "log"))
    content = Fraction(math.gcd(*(c.numerator for _, c in x.terms)), math.lcm(*(c.denominator for _, c in x.terms)))
    inverse = frozenset((atom, -p) for atom, p in common)
    inner = total(_product(monomial, inverse, c / content) for monomial, c in x.terms)
    if float(inner) < 0:
        inner, content = -inner, -content
    return common | {(Atom("sum", inner, abs(float(inner))), Fraction(1))}, content


def _cancelling(x: Exact, other: Exact) -> Exact:
    """x as one term, if the other divides by this very sum."""
    if len(x.terms) < 2 or not (below := {a.of for m, _ in other.terms for a, p in m if a.kind == "sum" and p <= -1}):
        return x
    monomial, coefficient = _as_one_term(x)
    return _term(monomial, coefficient) if len(other.terms) == 1 and any(a.of in below for a, _ in monomial) else x


@lru_cache(maxsize=1024)
def _factorised(n: int) -> Counter[int]:
    """What has no small divisor is left whole, unless it is a square."""
    found: Counter[int] = Counter()
    for divisor in range(2, min(math.isqrt(n) + 1, _LARGEST_TRIAL_DIVISOR)):
        while n % divisor == 0:
            found[divisor], n = found[divisor] + 1, n // divisor
    if n > 1:
        found.update([root, root] if (root := math.isqrt(n)) ** 2 == n else [n])
    return found


def _whole(n: int) -> Atom:
    return Atom("whole", n, float(n) if n.bit_length() < 1000 else math.inf)


def _rational_power(base: Fraction, p: Fraction) -> Exact:
    if base == 1:
        return ONE
    if (_bits(base) - 1) * abs(p) > MOST_BITS or abs(p) > MOST_BITS or (base < 0 and p.denominator > 1):
        return UNKNOWN
    if p.denominator == 1:
        return exact(base ** int(p))
    sides = ((base.numerator, p), (base.denominator, -p))
    return reduce(Exact.__mul__, (power_of(_whole(n), k * q) for m, q in sides for n, k in _factorised(m).items()), ONE)


def _log_of(atom: Atom) -> Exact:
    if atom is E or (atom.kind == "whole" and atom.of == 1):
        return ONE if atom is E else ZERO
    if atom.kind == "exp":
        return atom.of
    if not atom.value > 0:
        return UNKNOWN
    value = math.log(atom.of if atom.kind == "whole" else atom.value)
    return power_of(Atom("log", atom, abs(value))) * (1 if value > 0 else -1)


def log(x: Exact) -> Exact:
    if x.special is not None or not x.terms:
        return exact(-math.inf) if x == ZERO else x if float(x) > 0 else UNKNOWN
    monomial, coefficient = _as_one_term(x)
    if coefficient < 0:
        return UNKNOWN
    ratio = _log_of(_whole(coefficient.numerator)) - _log_of(_whole(coefficient.denominator))
    return ratio + total(_log_of(atom) * p for atom, p in monomial)


def exp(x: Exact) -> Exact:
    if x.special is not None:
        return ZERO if x.special < 0 else x
    found = ONE
    for monomial, c in x.terms:
        (atom, p), *others = monomial or [(E, Fraction(1))]
        if not monomial:
            found *= power_of(E, c)
        elif atom.kind != "log" or p != 1 or others:
            size = _size(monomial, Fraction(1))
            found *= power_of(Atom("exp", _term(monomial, Fraction(1)), math.exp(size)), c) if size < 700 else UNKNOWN
        elif atom.of.kind == "whole":
            found *= _rational_power(Fraction(atom.of.of), c)
        else:
            # A log atom is the absolute value of the log.
            found *= power_of(atom.of, c if atom.of.value > 1 else -c)
    return found


def call(name: str, x: Exact, value: float) -> Exact:
    """A function that does not simplify at x, where it has this value."""
    if x.special is not None or not math.isfinite(value) or not value:
        return UNKNOWN
    return power_of(Atom(name, (x, value < 0), abs(value))) * (-1 if value < 0 else 1)
