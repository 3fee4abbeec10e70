"""A formula with its sums written out for a given number of observations."""

from collections.abc import Callable
from functools import partial, reduce

from sympy import Add, Expr, S

from specrunner.backends.sympy.notation import expressions as ex
from specrunner.backends.sympy.notation.expressions import Unprintable
from specrunner.backends.sympy.notation.symbols import OVER_ROWS, Notation, SumRange

_REBUILT: dict[str, Callable[..., Expr]] = {"log": ex.log, "exp": ex.exp, "gamma": ex.gamma, "pow": ex.power}


def written_out(x: Expr, notation: Notation, size: int) -> Expr:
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
        name = ex.name_of(part)
        if name in OVER_ROWS and axis in (rows := notation.rows[part.args[1]]).axes:
            if name == "prod" or rows != SumRange((axis,)):
                raise Unprintable
            each = [in_row(visit(part.args[0]), k) for k in range(size)]
            return Add(*each) if name == "sum" else reduce(partial(ex.applied, f"{name}imum"), each)
        return _REBUILT.get(name or "", part.func)(*map(visit, part.args)) if part.args else part

    return visit(x)
