"""The graph in index notation, as SymPy expressions for one element; and those expressions as graphs again.

Every symbol remembers its node, so any formula can be evaluated for the data, and checked.
"""

from collections.abc import Callable
from dataclasses import field
from fractions import Fraction
from functools import cache

import numpy as np
import sympy
from sympy import Add, Expr, Mul, S

from specrunner.backends.sympy.notation.expressions import TEXTBOOK_FUNCTIONS, Unprintable, applied, name_of, terms_of
from specrunner.backends.sympy.notation.indices import Indices
from specrunner.backends.sympy.notation.stand_ins import StandIns
from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import reduce_over, scatter, total
from specrunner.graph.axes import Axis
from specrunner.graph.bounds import value_bounds
from specrunner.graph.formulas import formula
from specrunner.graph.nodes import INFINITY, ONE, PI, Node, in_order, number
from specrunner.language.typeset_names import element_latex, name_latex
from specrunner.model.records import Model

OVER_ROWS = ("sum", "prod", "max", "min")


@frozen
class SymbolMeaning:
    """What a symbol stands for. `name` is set if it is the spec's own, with one plain index at most."""

    latex: str
    node: Node
    rank: int
    name: str | None = None


@frozen
class SumRange:
    """What a sum runs over: an axis, or with `groups` the rows whose index is that of one element of `targets`.

    `condition` says which rows those are, so equal groupings that were built apart compare equal.
    """

    axes: tuple[Axis, ...]
    groups: Node | None = field(default=None, compare=False)
    targets: tuple[Axis, ...] = ()
    condition: str = ""


@frozen
class Statistic:
    symbol: sympy.Symbol
    definition: Expr
    description: str


class Notation:
    """The symbols, sums and statistics of one model's formulas.

    With `centred`, a sum of squares about an unknown is written with the mean and the squares about that.
    """

    def __init__(self, model: Model, *, centred: bool = False) -> None:
        self.model, self.centred = model, centred
        self.indices, self.stand_ins = Indices(model), StandIns()
        self.entries: dict[Expr, SymbolMeaning] = {}
        self.rows: dict[Expr, SumRange] = {}
        self.counts: dict[Axis, Expr] = {}
        self.statistics: list[Statistic] = []
        self.legends: dict[str, tuple[str, str]] = {}  # of the special functions printed so far
        self.named: dict[Expr, Expr] = {}
        # For an indicator such as 1[i ≤ m]: its axis, the number of rows below the cut, and whether it marks those.
        self.counted: dict[Expr, tuple[Axis, Expr, bool]] = {}
        self._known_sums: dict[tuple[Expr, SumRange], Expr] = {}
        self.node_of: Callable[[Expr], Node] = cache(self._node_of)

    def symbol(self, latex: str, node: Node, name: str | None = None, *, whole: bool = False) -> sympy.Symbol:
        """A new symbol that stands for the node, and prints as `latex`."""
        facts = {"real": True, "positive": value_bounds(node)[0] >= 0 or None, "integer": whole or None}
        found = sympy.Symbol(f"{len(self.entries)} {latex}", **facts)
        self.entries[found] = SymbolMeaning(latex, node, len(self.entries), name)
        return found

    def element(self, symbol: Expr, index: str) -> sympy.Symbol:
        """The symbol of a data vector with a number for its index, or with none."""
        entry = self.entries[symbol]
        latex = name_latex(entry.name or "", [index] if index else [])
        known = (s for s, other in self.entries.items() if other.latex == latex and other.node is entry.node)
        return next(known, None) or self.symbol(latex, entry.node, entry.name, whole=bool(symbol.is_integer))

    def count(self, axis: Axis) -> Expr:
        """The symbol for the axis's length."""
        if axis not in self.counts:
            stand_in = self.stand_ins.add("", number(len(axis)))
            self.counts[axis] = self.symbol(self.indices.count(axis), stand_in, whole=True)
        return self.counts[axis]

    def unknowns_in(self, x: Expr) -> set[Node]:
        return self.stand_ins.unknowns_in(self.entries[s].node for s in x.free_symbols if s in self.entries)

    def value_of(self, x: Expr) -> Node:
        """The expression as a graph, with the data in place of their stand-ins."""
        return self.stand_ins.actual(self.node_of(x))

    def over(self, kind: str, x: Expr, rows: SumRange) -> Expr:
        """The inert sum, prod, max or min of x over the rows."""
        marker = next((key for key, known in self.rows.items() if known == rows), None)
        if marker is None:
            marker = sympy.Symbol(f"rows {len(self.rows)}")
            self.rows[marker] = rows
        return applied(kind, x, marker)

    def total(self, x: Expr, axes: tuple[Axis, ...]) -> Expr:
        for axis in reversed(axes):
            x = self.summed(x, SumRange((axis,)))
        return x

    def summed(self, x: Expr, rows: SumRange) -> Expr:
        """The sum of x over the rows, with all that is the same in every row taken out of it."""

        def varies(part: Expr) -> bool:
            return not set(rows.axes).isdisjoint(self.node_of(part).axes)

        def opens(factor: Expr) -> bool:
            """Whether to multiply the factor out. A residual such as y − a − b x reads better whole."""
            residual = len(factor.args) > 2 and self.unknowns_in(factor) and not x.has(sympy.Function("log"))
            return varies(factor) and not residual

        sums = []
        for term in Add.make_args(Add(*terms_of(x, opens))):
            inside = Mul(*filter(varies, Mul.make_args(term)))
            outside = Mul(*(factor for factor in Mul.make_args(term) if not varies(factor)))
            sums.append((outside, inside))
        # Squares first: they decide whether a plain sum is written as n times the mean.
        sums.sort(key=lambda pair: not pair[1].is_Pow)
        return Add(*(outside * self._sum_of(inside, rows, varies) for outside, inside in sums))

    def _sum_of(self, x: Expr, rows: SumRange, varies: Callable[[Expr], bool]) -> Expr:
        if (x, rows) in self._known_sums:
            return self._known_sums[x, rows]
        if x == 1 and not rows.groups:
            return self.count(rows.axes[0])
        if x in self.counted and not rows.groups and rows.axes == self.counted[x][:1]:
            axis, count, is_below = self.counted[x]
            return count if is_below else self.count(axis) - count
        if self.centred and not rows.groups and x.is_Pow and x.exp == 2 and x.base.is_Add and self.unknowns_in(x):
            data = Add(*filter(varies, x.base.args))
            if not self.unknowns_in(data) and self.node_of(data).axes == rows.axes and not data.is_Add:
                sign = -1 if data.could_extract_minus_sign() else 1
                mean, squares = self._centre(sign * data, rows)
                return squares + self.count(rows.axes[0]) * (sign * mean + x.base - data) ** 2
        return self.over("sum", x, rows)

    def _centre(self, data: Expr, rows: SumRange) -> tuple[Expr, Expr]:
        """The symbols for the data's mean, and for their sum of squares about it."""
        n = self.count(rows.axes[0])
        if (data, rows) not in self._known_sums:
            stem = self.entries[data].name if data in self.entries else None
            stem = stem if stem and r"\bar" in name_latex(f"{stem}_bar") else "y"
            mean = self.define(self.over("sum", data, rows) / n, (f"{stem}_bar", "z_bar"), "the mean")
            squares = self.define(self.over("sum", (data - mean) ** 2, rows), ("S", "Q"), "the sum of squares")
            self._known_sums |= {(data, rows): n * mean, (data**2, rows): squares + n * mean**2}
        mean = self._known_sums[data, rows] / n
        return mean, self._known_sums[data**2, rows] - n * mean**2

    def define(self, definition: Expr, candidates: tuple[str, ...], description: str) -> sympy.Symbol:
        """A new letter for an expression in the data. Any unknowns in it become its subscripts."""
        name, node = self.indices.fresh(candidates), self.node_of(definition)
        unknowns = [element_latex(variable.symbol.name) for variable in in_order(self.unknowns_in(definition))]
        latex = name_latex(name, [*map(self.indices.letter, node.axes), *unknowns])
        symbol = self.symbol(latex, node if unknowns else self.stand_ins.add(name, self.value_of(definition)))
        self.statistics.append(Statistic(symbol, definition, description))
        return symbol

    def name_statistics(self, x: Expr) -> None:
        """Give a letter to each sum, maximum or minimum of the data, at any value of the discrete scalars."""
        if name_of(x) not in OVER_ROWS:
            for arg in sorted(x.args, key=self.rank):
                self.name_statistics(arg)
        elif x not in self.named and all(v.symbol.discrete and not v.axes for v in self.unknowns_in(x)):
            inner = x.func(x.args[0].xreplace(self.named), *x.args[1:])
            self.named[x] = self.define(inner, *_letters_for(x))

    def rank(self, x: Expr) -> tuple[int, ...]:
        """A key that sorts expressions by the order in which their symbols first appeared."""
        return tuple(sorted(self.entries[s].rank for s in x.free_symbols if s in self.entries))

    def _node_of(self, x: Expr) -> Node:
        if x in self.entries:
            return self.entries[x].node
        if x.is_Rational:
            return number(Fraction(x.p, x.q))
        if x.is_Atom:
            known = {S.Pi: PI, S.Infinity: INFINITY, S.NegativeInfinity: number(-np.inf)}
            if x not in known:
                raise Unprintable
            return known[x]
        if (name := name_of(x)) in OVER_ROWS:
            inner, rows = self.node_of(x.args[0]), self.rows[x.args[1]]
            if rows.groups:
                return scatter(inner, rows.groups, rows.targets)
            return total(inner, rows.axes) if name == "sum" else reduce_over(name, inner, rows.axes)
        args = [self.node_of(arg) for arg in x.args]
        if name in TEXTBOOK_FUNCTIONS:
            return formula(TEXTBOOK_FUNCTIONS[name].meaning, dict(zip("abc", args, strict=False)))
        if x.is_Mul:
            # A count of zero times the log of zero is zero.
            logs = [node for arg, node in zip(x.args, args, strict=True) if name_of(arg) == "log"]
            return op.scaled(op.mul(*(node for node in args if node not in logs)), op.mul(*logs) if logs else ONE)
        if not (name or x.is_Add or x.is_Pow):
            raise Unprintable
        return op.add(*args) if x.is_Add else op.apply(name or "pow", *args)


_OTHER_STATISTICS: dict[str | None, tuple[tuple[str, ...], str]] = {
    "max": (("M", "U"), "the maximum"),
    "min": (("L", "W"), "the minimum"),
    "prod": (("P",), "the product"),
}


def _letters_for(statistic: Expr) -> tuple[tuple[str, ...], str]:
    """The letters that suit a statistic, best first, and its description."""
    inner = statistic.args[0]
    if name_of(statistic) != "sum":
        return _OTHER_STATISTICS[name_of(statistic)]
    if inner == 1:
        return ("n", "N", "c"), "the count"
    if name_of(inner) == "log":
        return ("L", "T", "U"), "the sum of logs"
    if inner.is_Pow and inner.exp == 2:
        return ("Q", "S", "T"), "the sum of squares"
    return ("s", "t", "u", "v", "w", "T"), "the sum of products" if inner.is_Mul else "the sum"
