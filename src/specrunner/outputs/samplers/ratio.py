"""A Metropolis-Hastings ratio, or an importance weight, in symbols and without what cancels."""

from collections import defaultdict
from collections.abc import Collection, Iterable

import sympy
from sympy import Add, Expr, S

from specrunner.backends.sympy.notation.expressions import Unprintable, name_of
from specrunner.backends.sympy.notation.powers import as_powers
from specrunner.backends.sympy.notation.printing import Printer
from specrunner.backends.sympy.notation.symbols import Notation
from specrunner.backends.sympy.notation.translation import Translator
from specrunner.backends.sympy.working import gibbs
from specrunner.elimination.factors import Joint
from specrunner.frozen import frozen
from specrunner.graph.nodes import Node, Symbol, unknown
from specrunner.language.typeset_names import name_latex
from specrunner.model.distributions import Distribution
from specrunner.model.log_joint import law_factors
from specrunner.outputs.samplers.chains import is_symmetric
from specrunner.outputs.samplers.plan import Plan


@frozen
class Ratio:
    """A ratio as factors, each with its log and its LaTeX. `proposed` has the starred variable for each that moves."""

    notation: Notation
    proposed: dict[Node, Node]
    posterior: list[tuple[Expr, str]]
    hastings: list[tuple[Expr, str]]

    @property
    def latex(self) -> str:
        parts = (r" \, ".join(latex for _, latex in factors) for factors in (self.posterior, self.hastings))
        return r" \times ".join(filter(None, parts)) or "1"


def _change(kernel: Expr, stars: dict[Expr, Expr], printer: Printer) -> list[tuple[Expr, str]]:
    """exp(kernel) at the starred values over the same at the plain: powers of ratios, an exponential, and the rest."""
    coefficients = defaultdict[Expr, Expr](lambda: S.Zero)
    for term in filter(None, Add.make_args(kernel)):
        coefficient, moving = term.as_independent(*stars, as_Add=False)
        coefficients[moving] += coefficient
    factors, exponent, above, below = [], S.Zero, S.Zero, S.Zero
    for moving, coefficient in coefficients.items():
        new, old = moving.xreplace(stars), moving
        if not as_powers(moving)[0]:
            exponent += coefficient * (new - old)
            continue
        if coefficient.could_extract_minus_sign():
            new, old, coefficient = old, new, -coefficient
        if name_of(moving) != "log":
            above, below = above + coefficient * new, below + coefficient * old
        elif coefficient != 0:
            base = rf"\frac{{{printer.latex(new.args[0])}}}{{{printer.latex(old.args[0])}}}"
            power = rf"\left({base}\right)^{{{printer.latex(coefficient)}}}"
            factors.append((coefficient * (new - old), base if coefficient == 1 else power))
    if above != below:
        factors.append((above - below, rf"\frac{{{printer.density(above)}}}{{{printer.density(below)}}}"))
    if exponent != 0:
        factors.append((exponent, rf"\exp\left({printer.latex(exponent)}\right)"))
    return factors


def starred(variables: Iterable[Node]) -> str:
    """The LaTeX of the proposed values."""
    return ", ".join(rf"{{{name_latex(variable.symbol.name)}}}^{{\ast}}" for variable in variables)


def log_kernel(translator: Translator, joint: Joint, of: Collection[Node]) -> Expr:
    """The sum of the density's terms that involve these unknowns, with letters for the data. Raises `Unprintable`."""
    return gibbs.log_kernel(translator, map(translator.stand_ins.general, joint.split(of)[0].terms), of)


def ratio_of(plan: Plan, proposals: dict[Node, Distribution]) -> Ratio:
    """The ratio for a move of these scalars together. Raises `Unprintable`."""
    if any(variable.axes or variable.symbol.states for variable in proposals):
        raise Unprintable
    translator = Translator(Notation(plan.model))
    new = {x: unknown(Symbol(x.symbol.name, x.symbol.discrete, x.symbol.low, x.symbol.high)) for x in proposals}
    stars = {translator.formula(x): translator.letter(starred([x]), new[x], whole=x.symbol.discrete) for x in new}
    there = Joint() if is_symmetric(proposals) else Joint().plus(*law_factors({new[x]: proposals[x] for x in new}))
    forward = log_kernel(translator, there, [*new, *new.values()])
    printer, plain = Printer(translator.notation), {star: symbol for symbol, star in stars.items()}
    from_here, rest = forward.as_independent(*plain, as_Add=True)
    to_there, mixed = rest.as_independent(*stars, as_Add=True)
    hastings = _change(from_here - to_there.xreplace(plain), stars, printer)
    if mixed := _one_signed(mixed.xreplace(stars | plain)) - _one_signed(mixed):
        hastings.append((mixed, printer.density(mixed)))
    posterior = _change(log_kernel(translator, plan.joint, proposals), stars, printer)
    return Ratio(translator.notation, new, posterior, hastings)


def _one_signed(x: Expr) -> Expr:
    """x with each square of a sum given one sign, so that (a − b)² and (b − a)² are the same."""
    squares = {p for p in x.atoms(sympy.Pow) if p.exp == 2 and p.base.is_Add and p.base.could_extract_minus_sign()}
    return x.xreplace({square: sympy.Pow(-square.base, 2) for square in squares})
