"""The working for one unknown, written out for a given number of observations."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce

from sympy import Add, Expr, S

from specrunner.backends.sympy.notation import expressions as ex
from specrunner.backends.sympy.notation.expressions import Unprintable
from specrunner.backends.sympy.notation.symbols import Notation
from specrunner.backends.sympy.working.normalisers import Parts, log_integral
from specrunner.backends.sympy.working.steps import Working

_REBUILT: dict[str, Callable[..., Expr]] = {"log": ex.log, "exp": ex.exp, "gamma": ex.gamma, "pow": ex.power}


@dataclass(frozen=True)
class Sized:
    """The formulas of a `Working` for a given number of observations. Densities are logs."""

    statistics: dict[Expr, Expr]
    log_likelihood: Expr
    log_joint: Expr
    log_kernel: Expr
    parts: Parts
    parameters: dict[str, Expr]
    log_normaliser: Expr | None
    log_marginal: Expr | None


def at_size(working: Working, size: int) -> Sized:
    """The working of a model with one unknown and one list of observations. Raises `Unprintable`."""
    notation, (update,) = working.notation, working.updates

    def sized(x: Expr) -> Expr:
        return _written_out(x.xreplace(notation.named), notation, size)

    parts, log_rest = update.parts.map(sized), sized(working.log_rest)
    closed = working.normalisers.get(update.variable) is not None
    normaliser = log_integral(parts) if closed else None
    return Sized(
        {s.symbol: _written_out(s.definition, notation, size) for s in notation.statistics if size > 1},
        sized(working.log_likelihood),
        sized(working.log_prior + working.log_likelihood),
        sized(update.log_kernel),
        parts,
        {
            key: ex.tidy(sized(x)) if size == 1 and update.family != "Normal" else sized(x)
            for key, x in update.parameters.items()
        },
        normaliser,
        log_rest if update.integral else log_rest + normaliser if closed else None,
    )


def _written_out(x: Expr, notation: Notation, size: int) -> Expr:
    """x with its sums over the rows written term by term. One observation needs neither an index nor statistics."""
    ((axis, count),) = notation.counts.items()
    definitions = {statistic.symbol: statistic.definition for statistic in notation.statistics if size == 1}

    def in_row(inner: Expr, k: int) -> Expr:
        own = [s for s in inner.free_symbols if s in notation.entries and axis in notation.entries[s].node.axes]
        if not all(notation.entries[s].name for s in own):
            raise Unprintable
        index = str(k + notation.indices.first) if size > 1 else ""
        elements = {s: notation.element(s, index) for s in sorted(own, key=notation.rank)}
        return inner.xreplace(elements | {s: S(k) for s in own if notation.entries[s].name == "row"})

    def visit(part: Expr) -> Expr:
        if part in definitions or part == count:
            return visit(definitions[part]) if part in definitions else S(size)
        if (name := ex.name_of(part)) in ("sum", "max", "min"):
            each = [in_row(visit(part.args[0]), k) for k in range(size)]
            return Add(*each) if name == "sum" else reduce(partial(ex.applied, f"{name}imum"), each)
        return _REBUILT.get(name or "", part.func)(*map(visit, part.args)) if part.args else part

    return visit(x)
