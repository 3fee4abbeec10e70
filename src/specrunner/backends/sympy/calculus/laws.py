"""The law of one quantity in symbols: its density, by a change of variable where needed; its modes and quantiles."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress

import sympy
from sympy import Add, Expr, S

from specrunner.backends.sympy.calculus.joint import JointDensity
from specrunner.backends.sympy.calculus.letters import Letters, exponential, logarithm
from specrunner.backends.sympy.calculus.regions import Bound, Piece, essential, is_empty, settled, solved
from specrunner.backends.sympy.calculus.tidying import factored
from specrunner.backends.sympy.formulas import NoFormula
from specrunner.backends.sympy.notation.expressions import applied
from specrunner.graph.nodes import Node


def as_one(pieces: Sequence[Piece], letters: Letters, *, discrete: bool = False) -> Piece:
    """The sum of the pieces, on the region that holds them all. Where they differ, the formula has cases."""
    groups: dict[frozenset[Bound], list[Piece]] = {}
    for weight, bounds in pieces:
        own = tuple(essential(bounds if discrete else [_half_open(bound, letters) for bound in bounds]))
        groups.setdefault(frozenset(own), []).append(Piece(weight, own))

    def is_implied(bound: Bound, by: Collection[Bound]) -> bool:
        return bound in by or (bound.sign in ("<", "<=") and is_empty([*by, bound.negated()]))

    every = [bound for parts in groups.values() for bound in parts[0].bounds]
    common = essential(bound for bound in every if all(is_implied(bound, group) for group in groups))
    cases = []
    for parts in groups.values():
        weight = Add(*(part.weight for part in parts))
        tests = [bound for bound in parts[0].bounds if not is_implied(bound, common)]
        cases.append((tests, weight))

    def where(tests: list[Bound], inside: Expr, outside: Expr) -> Expr:
        condition = " and ".join(test.text(letters) for test in tests)
        return applied("where", sympy.Symbol(condition), inside, outside) if tests else inside

    match cases:
        case [([test], inside), ([other], outside)] if test == other.negated():
            return Piece(where([test], inside, outside), tuple(common))
    return Piece(Add(*(where(tests, weight, S.Zero) for tests, weight in cases)), tuple(common))


def divided(x: Expr, by: Expr) -> Expr:
    """x over a divisor, which is taken into each of its cases."""
    if x.func.__name__ == "where":
        return x.func(x.args[0], *(case / by for case in x.args[1:]))
    return Add(*(divided(term, by) for term in x.args)) if x.is_Add and x.has(sympy.Function("where")) else x / by


def _half_open(bound: Bound, letters: Letters) -> Bound:
    """The bound with its end if it is an upper one, so that neighbouring pieces share no point and miss none."""
    first = min(bound.gap.free_symbols & letters.unknowns, key=str)
    if bound.sign not in ("<", "<="):
        return bound
    return Bound(bound.gap, "<=" if bound.gap.diff(first).could_extract_minus_sign() else "<")


def density_pieces(joint: JointDensity, f: Node, given: Node, kept: Collection[Expr], u: Expr) -> list[Piece]:
    """The joint density of a continuous f at u, and of the `kept` unknowns, where `given` holds; not normalised."""
    letters = joint.letters
    g = joint.symbol(f)
    variables = sorted(g.free_symbols & letters.unknowns - {*kept}, key=str)
    pieces = joint.integral(given, [*kept, *variables])
    if g == u:
        return pieces
    for t in reversed(variables):
        letters.changes = []
        with suppress(NoFormula):
            changed = [
                each
                for value, needs in inverses(g, t, u)
                for piece in pieces
                for each in settled(_changed(piece, t, value, needs, u, letters), letters)
            ]
            return joint.integrate(changed, [other for other in variables if other != t])
    raise NoFormula


def _changed(piece: Piece, t: Expr, value: Expr, needs: Sequence[Bound], u: Expr, letters: Letters) -> Piece:
    """The piece in u, where t is this function of u, times the Jacobian."""
    jacobian = factored(value.diff(u), letters)
    sign = 1 if jacobian.is_nonnegative or letters.value_of(jacobian) > 0 else -1
    letters.changes.append((t, value, u, sign * jacobian))
    bounds = [*needs, *([Bound(u)] if u.is_positive else [])]
    bounds += [moved for bound in piece.bounds if not (moved := bound.at(t, value)).gap.is_positive]
    bounds += [Bound(x) for x in piece.weight.free_symbols & letters.unknowns - {t} if x.is_positive]
    return Piece(piece.weight.subs(t, value) * sign * jacobian, tuple(bounds))


def inverses(x: Expr, t: Expr, level: Expr, needs: tuple[Bound, ...] = ()) -> Iterator[tuple[Expr, tuple[Bound, ...]]]:
    """Each t at which x equals the level, with the bounds under which it is real. Raises `NoFormula`."""
    own = [arg for arg in x.args if arg.has(t)]
    name, inner = x.func.__name__, own[0] if own else t
    if x == t:
        yield level, needs
    elif x.is_Add and len(own) > 1 and all(arg.has(sympy.log) for arg in own):
        yield from inverses(exponential(x), t, sympy.exp(level), needs)
    elif len(own) != 1:
        top = sympy.expand(sympy.numer(sympy.together(x - level)))
        if not own or not top.is_polynomial(t) or top.diff(t, 2) != 0:
            raise NoFormula
        yield -top.subs(t, 0) / top.diff(t), needs
    elif x.is_Add or x.is_Mul:
        rest = x.as_independent(t, as_Add=x.is_Add)[0]
        yield from inverses(inner, t, level - rest if x.is_Add else level / rest, needs)
    elif x.is_Pow and inner == x.exp:
        yield from inverses(inner, t, sympy.log(level) / sympy.log(x.base), (*needs, Bound(level)))
    elif x.is_Pow and x.exp == -1:
        yield from inverses(inner, t, 1 / level, needs)
    elif x.is_Pow and (inner.is_positive or not x.exp.is_odd):
        for sign in (1, -1) if x.exp.is_even and not inner.is_positive else (1,):
            yield from inverses(inner, t, sign * level ** (1 / x.exp), (*needs, Bound(level)))
    elif name == "exp":
        yield from inverses(inner, t, sympy.log(level), (*needs, Bound(level)))
    elif name == "log":
        yield from inverses(inner, t, sympy.exp(level), needs)
    elif name in ("normal_cdf", "t_cdf") and level == S.Half:
        yield from inverses(inner, t, S.Zero, needs)
    elif name == "normal_cdf":
        yield from inverses(inner, t, applied("normal_quantile", level), needs)
    else:
        raise NoFormula


def peaks(piece: Piece, variables: Sequence[Expr], letters: Letters) -> Iterator[dict[Expr, Expr]]:
    """The points at which a density may be highest: each variable is where the slope vanishes, or at a bound."""
    yield from _peaks({t: logarithm(piece.weight).diff(t) for t in variables}, piece.bounds, letters)


def _peaks(slopes: dict[Expr, Expr], bounds: Sequence[Bound], letters: Letters) -> Iterator[dict[Expr, Expr]]:
    if not slopes:
        yield {}
        return
    for t, slope in slopes.items():
        if not (roots := _roots(factored(slope, letters), t)) and len(slopes) > 1:
            continue
        ends = [solved(bound, t, bounds) for bound in bounds if bound.gap.free_symbols & slopes.keys() == {t}]
        sides = (
            (kind, [end for end, above in ends if above == side]) for kind, side in (("max", True), ("min", False))
        )
        for value in [*roots, *(letters.extreme(kind, each) for kind, each in sides if each)]:
            rest = {other: each.subs(t, value) for other, each in slopes.items() if other != t}
            if not any(each.has(S.NaN, S.ComplexInfinity) for each in rest.values()):
                for point in _peaks(rest, [bound.at(t, value) for bound in bounds], letters):
                    yield point | {t: value.subs(point)}
        return


def _roots(product: Expr, t: Expr) -> list[Expr]:
    """The roots of the factors that are linear or quadratic in t."""
    roots = []
    for base, power in (factor.as_base_exp() for factor in sympy.Mul.make_args(product)):
        if power.is_positive and base.has(t) and base.is_polynomial(t) and base.diff(t, 3) == 0:
            c, b, a = (base.diff(t, k).subs(t, 0) / max(k, 1) for k in range(3))
            roots += [-c / b] if a == 0 else [(sign * sympy.sqrt(b**2 - 4 * a * c) - b) / (2 * a) for sign in (1, -1)]
    return roots
