"""Formulas as a textbook sets them: 1 − θ and a + k in that order, and densities as products of powers."""

import re
from collections.abc import Collection, Mapping
from dataclasses import field
from fractions import Fraction
from functools import lru_cache

import sympy
from sympy import Add, Expr, Mul, S

from specrunner.backends.sympy.notation import expressions as ex
from specrunner.backends.sympy.notation.expressions import TEXTBOOK_FUNCTIONS, Unprintable, name_of
from specrunner.backends.sympy.notation.powers import as_powers, is_negative
from specrunner.backends.sympy.notation.symbols import OVER_ROWS, Notation
from specrunner.frozen import frozen
from specrunner.graph.operations import OPERATIONS
from specrunner.graph.operations.entry import filled_latex
from specrunner.language.typeset import bracketed
from specrunner.language.typeset_names import number_latex

_CONSTANTS = {S.Pi: r"\pi", S.Infinity: r"\infty", S.NegativeInfinity: r"-\infty"}
_LONGEST = 900
_SPACE = r" \, "
# SymPy is slow at these, and the derivations of a class or a sweep have the same expressions.
_kept = lru_cache(maxsize=1024)
_text, _count_ops, _denom, _degree = _kept(str), _kept(sympy.count_ops), _kept(sympy.denom), _kept(sympy.degree)


def _side_by_side(pieces: list[str]) -> str:
    """Factors as a product, with a dot before a number and brackets around a sum that is not the last."""
    pieces = [*(bracketed(x) if re.match(r"\\(sum|prod|max_|min_)", x) else x for x in pieces[:-1]), *pieces[-1:]]
    joins = ["", *(r" \cdot " if re.match(r"[0-9]|\\frac\{[0-9]", piece) else _SPACE for piece in pieces[1:])]
    return "".join(join + piece for join, piece in zip(joins, pieces, strict=False)) or "1"


@frozen
class Printer:
    """`shown` gives other LaTeX to some symbols, such as their values."""

    notation: Notation
    shown: Mapping[Expr, str] = field(default_factory=dict)

    def latex(self, x: Expr) -> str:
        """The LaTeX of x, with statistics written as their letters."""
        return _limited(self.plain(x.xreplace(self.notation.named)))

    def density(self, log_density: Expr, *, of: Collection[Expr] | None = None) -> str:
        """exp(log_density) as a constant, powers of what involves `of` (or else any unknown), and e to the rest."""
        powers, exponent = as_powers(log_density.xreplace(self.notation.named))
        exponent = self._exponent(exponent)
        moving = {
            base for base in powers if (self.notation.unknowns_in(base) if of is None else base.free_symbols & set(of))
        }
        below = {base: -p for base, p in powers.items() if is_negative(p) and (base not in moving or _divides(base, p))}
        above = {base: p for base, p in powers.items() if base not in below and base not in moving}
        rest = self._powers({base: p for base, p in powers.items() if base in moving and base not in below})
        if exponent != 0:
            rest.append(self._exponential(exponent))
        top = self._powers(above)
        if not below:
            return _limited(self._unwrapped(powers, top + rest) if exponent == 0 else _side_by_side(top + rest))
        if rest and any(base.is_Add for base in below) and not re.search(r"\\(exp|prod)", "".join(rest)):
            top, rest, above = top + rest, [], {}
        fraction = rf"\frac{{{self._unwrapped(above, top)}}}{{{self._unwrapped(below, self._powers(below))}}}"
        return _limited(_side_by_side([fraction, *rest]))

    def _unwrapped(self, powers: Mapping[Expr, Expr], pieces: list[str]) -> str:
        """The product of the pieces; or a lone factor, which needs no brackets."""
        alone = len(powers) == 1 and next(iter(powers.values())) == 1
        return self.plain(next(iter(powers))) if alone else _side_by_side(pieces)

    def _exponent(self, x: Expr) -> Expr:
        """The exponent in its shortest form, except that a few squares about an unknown stay as they are."""
        squares = [part for part in x.atoms(sympy.Pow) if part.exp == 2 and self.notation.unknowns_in(part)]
        return x if squares and _count_ops(x) < 36 else ex.tidy(x)

    def _powers(self, powers: dict[Expr, Expr]) -> list[str]:
        order = sorted(powers, key=lambda base: (not (base.is_Rational and powers[base] == 1), self._place(base)))
        return [self._power(base, powers[base]) for base in order]

    def _place(self, factor: Expr) -> tuple:
        """A key that orders factors: numbers, constants, unknowns, exponentials, then sums over rows."""
        name = name_of(factor)
        numeric = factor.is_number or (factor in self.notation.entries and self.notation.entries[factor].node.literal)
        late = 2 if name in OVER_ROWS else name == "exp"
        kind = -1 if name == "binomial" else 1 if factor.is_Add else 2 if name and name != "pow" else 0
        is_unknown = bool(self.notation.unknowns_in(factor))
        return late, not numeric, is_unknown, kind, self.notation.rank(factor), _text(factor)

    def plain(self, x: Expr) -> str:
        """The LaTeX of x as it stands."""
        if x in self.shown or x in self.notation.entries:
            return self.shown.get(x) or self.notation.entries[x].latex
        if x.is_Rational:
            return number_latex(float(x) if _is_decimal(x) else Fraction(x.p, x.q))
        if x.is_Add:
            return self._sum(x)
        if x.is_Mul or x.is_Pow:
            return self._product(x)
        if name := name_of(x):
            return self._function(name, x.args)
        if x not in _CONSTANTS:
            raise Unprintable
        return _CONSTANTS[x]

    def _sum(self, x: Expr) -> str:
        pieces = {term: self.plain(term) for term in x.args}
        plain = [term for term in x.args if not term.has(sympy.Function)]
        symbols = Add(*plain).free_symbols
        polynomial = len(symbols) == 1 and Add(*plain).is_polynomial()

        def negative(term: Expr) -> bool:
            return term not in self.shown and pieces[term].startswith("-")

        def open_ended(term: Expr) -> bool:
            """Whether it ends in a sum over rows, so that whatever came after would seem to be inside that."""
            return any(name_of(factor) in OVER_ROWS for factor in Mul.make_args(term))

        def place(term: Expr) -> tuple:
            degree = _degree(term, *symbols) if polynomial and term in plain else 0
            late = term not in plain and (polynomial or term.has(sympy.Function("exp")))
            return (
                open_ended(term),
                late,
                -degree,
                negative(term),
                term.is_number,
                self.notation.rank(term),
                pieces[term],
            )

        terms = sorted(x.args, key=place)
        if negative(terms[0]) and polynomial:
            terms = [*reversed(terms[: len(plain)]), *terms[len(plain) :]]
        first = next(
            (term for term in terms if not negative(term) and open_ended(term) == open_ended(terms[0])), terms[0]
        )
        latex = pieces[first]
        for term in (term for term in terms if term is not first):
            piece = pieces[term].removeprefix("-") if negative(term) else pieces[term]
            latex += f" {'-' if negative(term) else '+'} {bracketed(piece) if piece[0] == '-' else piece}"
        return latex

    def _product(self, x: Expr) -> str:
        coefficient, factors = x.as_coeff_mul()
        above: dict[Expr, Expr] = {}
        below: dict[Expr, Expr] = {}
        for factor in factors:
            base, p = factor.args if factor.is_Pow else (factor, S.One)
            if base.is_Add and p.is_Integer and all(term.could_extract_minus_sign() for term in base.args):
                base, coefficient = -base, coefficient * (-1) ** p
            (below if p.is_negative else above)[base] = abs(p)
        if not coefficient.is_Rational:
            raise Unprintable
        sign, coefficient = "-" if coefficient < 0 else "", abs(coefficient)
        ratio = (coefficient, S.One) if coefficient.p > 1 and _is_decimal(coefficient) else coefficient.as_numer_denom()
        for side, whole in zip((above, below), ratio, strict=True):
            if whole != 1:
                side[whole] = side.get(whole, S.Zero) + 1
        sums = {
            base: above.pop(base)
            for base in list(above)
            if name_of(base) in OVER_ROWS and below and above[base] == 1 and len(below) + len(above) < 4
        }
        top, bottom = self._powers(above), self._powers(below)
        pieces = [rf"\frac{{{self._unwrapped(above, top)}}}{{{self._unwrapped(below, bottom)}}}"] if bottom else top
        pieces += self._powers(sums)
        return sign + _side_by_side(pieces)

    def _power(self, base: Expr, exponent: Expr) -> str:
        if exponent == 2 and base**2 in self.shown:
            return self.shown[base**2]
        latex = self.plain(base)
        if exponent == S.Half:
            return rf"\sqrt{{{latex}}}"
        loose = base.is_Add or latex.startswith("-") or (base.is_Mul and exponent != 1)
        if exponent == 1:
            return bracketed(latex) if loose else latex
        scripted = re.search(r"(\^\{.*\}|'(_\{.*\})?|!)$", latex) or latex.startswith(r"\frac") or r"\times" in latex
        wrapped = loose or scripted or name_of(base) in (*OVER_ROWS, "log", "exp")
        return f"{bracketed(latex) if wrapped else latex}^{{{self._superscript(exponent)}}}"

    def _superscript(self, exponent: Expr) -> str:
        """An exponent's LaTeX, with n/2 for a built-up fraction."""
        shared = len({_denom(term) for term in Add.make_args(exponent)}) == 1 and _count_ops(exponent) < 6
        bottom = _denom(Add.make_args(exponent)[0])
        latex = self.plain(exponent)
        if not shared or bottom == 1 or not bottom.is_Atom or r"\frac" not in latex:
            return latex
        top = Add(*map(sympy.numer, Add.make_args(exponent)))
        above = self._power(top, S.One) if top.is_Add else self.plain(top)
        return latex if re.search(r"\\(sum|times)", latex) else f"{above}/{self._power(bottom, S.One)}"

    def _exponential(self, x: Expr) -> str:
        inline = self._superscript(x)
        return (
            f"e^{{{inline}}}"
            if len(inline) < 40 and not re.search(r"\\(frac|sum)|\^", inline)
            else r"\exp" + bracketed(self.plain(x))
        )

    def _function(self, name: str, args: tuple[Expr, ...]) -> str:
        if name in OVER_ROWS:
            inner = self._power(args[0], S.One)
            return rf"\{name}_{self._limits(name, args[1])} {inner}"
        if name == "exp":
            return self._exponential(args[0])
        if name == "pow":
            return self._power(*args)
        if name == "gamma" and (args[0] - 1).is_integer and args[0].as_coeff_Add()[0] == 1:
            return f"{self.plain(args[0] - 1) if (args[0] - 1).is_Atom else bracketed(self.plain(args[0] - 1))}!"
        entry = TEXTBOOK_FUNCTIONS.get(name) or OPERATIONS[name]
        if entry.legend:
            self.notation.legends[name] = entry.legend
        return filled_latex(entry.latex or "", [*map(self.plain, args)], bracketed)

    def _limits(self, kind: str, marker: Expr) -> str:
        rows, indices = self.notation.rows[marker], self.notation.indices
        if rows.condition or len(rows.axes) > 1 or kind in ("max", "min") or not indices.is_rows(rows.axes[0]):
            return f"{{{rows.condition or ', '.join(map(indices.letter, rows.axes))}}}"
        last = self.notation.count(rows.axes[0]) + indices.first - 1
        return f"{{{indices.letter(rows.axes[0])}={indices.first}}}^{{{self.plain(last)}}}"


def _is_decimal(x: Expr) -> bool:
    """Whether a rational reads better as 0.1 or 12.5 than as a fraction."""
    return x.q > 1 and 10**8 % x.q == 0 and abs(x.p) < 10**12 and (x.q > 8 or x.q == 5 or abs(x.p) > 9)


def _divides(base: Expr, p: Expr) -> bool:
    """Whether a negative power of what involves the unknown still belongs in the denominator."""
    if p.is_number:
        return bool((2 * p).is_Integer)
    wholly = all(term.could_extract_minus_sign() for term in Add.make_args(p))
    return (base.is_Add and wholly) or name_of(base) in ("gamma", "beta", "prod")


def _limited(latex: str) -> str:
    if len(latex) > _LONGEST:
        raise Unprintable
    return latex
