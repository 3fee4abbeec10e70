"""Regions given by inequalities in symbols, and the limits that they set to an integral."""

from collections.abc import Iterable, Iterator
from itertools import product
from typing import NamedTuple

import sympy
from sympy import Add, Expr, S

from specrunner import budgets
from specrunner.backends.sympy.calculus.letters import Letters
from specrunner.backends.sympy.calculus.text import spec_text
from specrunner.backends.sympy.formulas import NoFormula


class Bound(NamedTuple):
    """0 < gap, or with `sign` as "<=", "==" or "!=", that relation."""

    gap: Expr
    sign: str = "<"

    def at(self, symbol: Expr, value: Expr) -> "Bound":
        return Bound(self.gap.subs(symbol, value), self.sign)

    def negated(self) -> "Bound":
        return Bound(-self.gap, {"<": "<=", "<=": "<", "==": "!=", "!=": "=="}[self.sign])

    def sides(self, letters: Letters) -> tuple[Expr, Expr]:
        """The smaller side and the larger, with one unknown alone on its side where that can be."""
        terms = Add.make_args(self.gap)
        free = [term for term in terms if not letters.is_fixed(term)]
        left = -Add(*(term for term in terms if term.could_extract_minus_sign()))
        if len(free) == 1:
            left = -free[0] if free[0].could_extract_minus_sign() else free[0] - self.gap
        return left, self.gap + left

    def text(self, letters: Letters) -> str:
        left, right = self.sides(letters)
        if self.sign in ("==", "!=") and letters.is_fixed(left):
            left, right = right, left
        return f"{spec_text(left)} {self.sign} {spec_text(right)}"


class Piece(NamedTuple):
    """A formula, which counts where all the bounds hold."""

    weight: Expr
    bounds: tuple[Bound, ...] = ()


def is_empty(bounds: Iterable[Bound]) -> bool:
    """Whether the inequalities leave no volume, whatever the data. It may miss that, if they are not linear."""
    rows = [dict(b.gap.as_coefficients_dict()) for b in bounds if b.sign in ("<", "<=") and b.gap.free_symbols]
    atoms = sorted({atom for row in rows for atom in row} - {S.One}, key=sympy.default_sort_key)
    rows += [{atom: S.One} for atom in atoms if atom.is_positive]
    for atom in atoms:  # Fourier-Motzkin elimination
        rising, falling = ([row for row in rows if sign * row.get(atom, 0) > 0] for sign in (1, -1))
        if len(rising) * len(falling) > budgets.SYMBOLIC_INEQUALITIES:
            return False
        rows = [row for row in rows if not row.get(atom, 0)] + [
            {key: a.get(key, 0) / a[atom] - b.get(key, 0) / b[atom] for key in a.keys() | b.keys()}
            for a, b in product(rising, falling)
        ]
    return any(row.get(S.One, 0) <= 0 for row in rows)


def essential(bounds: Iterable[Bound]) -> list[Bound]:
    """The bounds without those that the others imply. That an unknown is positive is kept, to be stated."""
    kept = list(dict.fromkeys(bounds))
    for bound in reversed(kept.copy()):
        others = [other for other in kept if other != bound]
        if bound.sign in ("<", "<=") and is_empty([*others, bound.negated()]):
            below = [o for o in others if o.gap.is_Add and o.sign in ("<", "<=") and (bound.gap - o.gap).is_positive]
            if not bound.gap.is_Symbol or below or any(other.gap == bound.gap for other in others):
                kept = others
    return kept


def settled(piece: Piece, letters: Letters) -> Iterator[Piece]:
    """The piece, unless it is empty. Bounds on the data alone are decided, and noted as conditions."""
    open_bounds, decided = [], []
    for bound in piece.bounds:
        if not letters.is_fixed(bound.gap):
            open_bounds.append(_plain(bound, letters))
            continue
        gap = letters.value_of(bound.gap)
        if gap.shape or gap != gap:
            raise NoFormula
        if not {"<": gap > 0, "<=": gap >= 0, "==": gap == 0, "!=": gap != 0}[bound.sign]:
            decided = [bound.negated()]
            piece = Piece(S.Zero)
            break
        decided.append(bound)
    if is_empty(open_bounds):
        return
    for bound in decided:
        left, right = bound.sides(letters)
        letters.assume(left, bound.sign, right)
    if piece.weight != 0:
        yield Piece(piece.weight, tuple(dict.fromkeys(open_bounds)))


def _plain(bound: Bound, letters: Letters) -> Bound:
    """A bound on a root, logarithm or the like of one unknown, as a bound on the unknown itself."""
    t, *others = bound.gap.free_symbols & letters.unknowns
    if (
        others
        or bound.gap.is_polynomial(t)
        or bound.sign not in ("<", "<=")
        or bound.gap.is_positive
        or bound.gap.is_negative
    ):
        return bound
    try:
        end, above = solved(bound, t, ())
    except NoFormula:
        return bound
    return Bound(t - end if above else end - t, bound.sign)


def solved(bound: Bound, t: Expr, others: Iterable[Bound]) -> tuple[Expr, bool]:
    """The value of t at which the bound is met, and whether it holds above that. Raises `NoFormula`."""
    others = list(others)

    def sign_of(x: Expr) -> int:
        for sign in (1, -1):
            if (sign * x).is_positive or (x.free_symbols and is_empty([*others, Bound(-sign * x)])):
                return sign
        raise NoFormula

    top, bottom = sympy.fraction(sympy.together(bound.gap)) if not bound.gap.is_polynomial(t) else (bound.gap, S.One)
    rest, own = sympy.expand_mul(top * sign_of(bottom)).as_independent(t, as_Add=True)
    slope, shape = sympy.factor_terms(own).as_independent(t, as_Add=False)
    sign, level = sign_of(slope), -rest / slope
    if shape == t:
        return level, sign > 0
    if isinstance(shape, sympy.log):
        inner = shape.args[0] - sympy.exp(level)
    elif isinstance(shape, sympy.exp):
        inner = shape.args[0] - sympy.log(level)
    elif shape.is_Pow and shape.exp.is_positive and not shape.exp.has(t) and sign_of(shape.base) > 0:
        inner = shape.base - level ** (1 / shape.exp)
    else:
        raise NoFormula
    return solved(Bound(sign * inner), t, others)


def ranges(bounds: Iterable[Bound], t: Expr, letters: Letters) -> Iterator[tuple[Expr, Expr, tuple[Bound, ...]]]:
    """The limits of a continuous t, with the bounds on the other unknowns under which they are those."""
    bounds = [bound for bound in bounds if not (bound.sign == "!=" and bound.gap.has(t))]
    if any(bound.sign == "==" and bound.gap.has(t) for bound in bounds):
        return
    rest = tuple(bound for bound in bounds if not bound.gap.has(t))
    own = [bound for bound in essential(bounds) if bound.gap.has(t)]
    ends = [solved(bound, t, (other for other in bounds if other != bound)) for bound in own]
    ends += [(S.Zero, True)] if t.is_positive and not any(above and end.is_positive for end, above in ends) else []
    lowers, uppers = (_candidates([e for e, above in ends if above == side], side, letters) for side in (True, False))
    for lower, upper in product(lowers, uppers):
        tightest = [Bound(lower - other) for other in lowers if other != lower]
        tightest += [Bound(other - upper, "<=") for other in uppers if other != upper]
        is_bounded = not (lower.is_infinite or upper.is_infinite)
        yield lower, upper, (*rest, *tightest, *([Bound(upper - lower)] if is_bounded else []))


def _candidates(ends: list[Expr], are_lower: bool, letters: Letters) -> list[Expr]:
    """The ends that may be the tightest, with those that the data fix joined into one."""
    sign, ends = 1 if are_lower else -1, list(dict.fromkeys(ends))
    fixed = [end for end in ends if letters.is_fixed(end)]
    free = [end for end in ends if end not in fixed]
    if not fixed:
        return free or [-sign * S.Infinity]
    tightest = max(fixed, key=lambda end: sign * float(letters.value_of(end)))
    for end in [end for end in fixed if end != tightest]:
        # A reader takes it for granted that a probability's threshold lies between 0 and 1.
        if end in (0, 1) or (end - tightest).is_number:
            letters.assume(*((end, "<=", tightest) if are_lower else (tightest, "<=", end)))
            fixed.remove(end)
    return [letters.extreme("max" if are_lower else "min", fixed), *free]
