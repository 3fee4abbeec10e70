"""An exact number as the spec language would write it."""

import math
from fractions import Fraction

from specrunner.backends.sympy.numbers import ONE, Atom, Exact, Monomial, exp, power_of

_LONGEST_WHOLE = 10**200


def exact_number_text(x: Exact) -> str | None:
    """None if it is unknown, or has a number too long for anyone to read."""
    if x.special is not None:
        return None
    try:
        forms = [_text(x)]
        if _is_logarithm(x) and (raised := exp(x)).special is None:
            forms.insert(0, "0" if raised == ONE else f"log({_text(raised)})")
    except OverflowError:
        return None
    return min(forms, key=len)


def _is_logarithm(x: Exact) -> bool:
    return bool(x.terms) and all([(atom.kind, p) for atom, p in monomial] == [("log", 1)] for monomial, _ in x.terms)


def _text(x: Exact) -> str:
    if not x.terms or x.special is not None:
        return "0" if x.special is None else "undefined"
    terms = [(monomial, coefficient * _sign(monomial)) for monomial, coefficient in x.terms]
    shared = frozenset.intersection(*(frozenset(f for f in m if f[0].kind == "sum" and f[1] < 0) for m, _ in terms))
    scale = math.lcm(*(coefficient.denominator for _, coefficient in terms))
    if len(terms) > 1 and (shared or (scale > 1 and {coefficient.denominator for _, coefficient in terms} == {scale})):
        above = _sum([(monomial - shared, coefficient * scale) for monomial, coefficient in terms])
        return f"({above})" + _term(shared, Fraction(1, scale)).removeprefix("1")
    return _sum(terms)


def _sign(monomial: Monomial) -> int:
    """Atoms stand for absolute values, and print without the bars."""
    return math.prod(-1 if _negative(atom) and p.denominator == 1 and p % 2 else 1 for atom, p in monomial)


def _negative(atom: Atom) -> bool:
    return atom.of.value < 1 if atom.kind == "log" else isinstance(atom.of, tuple) and atom.of[1]


def _sum(terms: list[tuple[Monomial, Fraction]]) -> str:
    texts = sorted((c < 0, bool(monomial), _term(monomial, abs(c))) for monomial, c in terms)
    joined = "".join((" - " if negative else " + ") + text for negative, _, text in texts)
    return "-" * texts[0][0] + joined[3:]


def _term(monomial: Monomial, coefficient: Fraction) -> str:
    if max(coefficient.numerator, coefficient.denominator) > _LONGEST_WHOLE:
        raise OverflowError
    roots: dict[Fraction, int] = {}
    above: list[str] = []
    below: list[str] = []
    for atom, p in monomial:
        if atom.kind == "whole":
            roots[p] = roots.get(p, 1) * atom.of
        elif atom.kind in ("e", "exp"):
            above.append(f"exp({_text((atom.of or ONE) * p)})")
        else:
            base = f"(-{_atom(atom)})" if _negative(atom) and p.denominator > 1 else _atom(atom)
            (above if p > 0 else below).append(_raised(base, abs(p), bracketed=atom.kind == "sum"))
    if any(n > _LONGEST_WHOLE for n in roots.values()):
        raise OverflowError
    above = sorted(_raised(str(n), p) for p, n in roots.items()) + sorted(above)
    above = [str(coefficient.numerator)] * (coefficient.numerator != 1 or not above) + above
    below = [str(coefficient.denominator)] * (coefficient.denominator != 1) + sorted(below)
    divisor = "*".join(below) if len(below) == 1 else f"({'*'.join(below)})"
    return "*".join(above) + (f"/{divisor}" if below else "")


def _atom(atom: Atom) -> str:
    match atom.kind:
        case "pi":
            return "pi"
        case "sum":
            return _text(atom.of)
        case "log":
            return f"log({_text(power_of(atom.of))})"
    return f"{atom.kind}({_text(atom.of[0])})"


def _raised(base: str, p: Fraction, *, bracketed: bool = False) -> str:
    if p == Fraction(1, 2):
        return f"sqrt({base})"
    base = f"({base})" if bracketed else base
    return base if p == 1 else f"{base}^{p}" if p.denominator == 1 else f"{base}^({p})"
