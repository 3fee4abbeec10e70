"""A graph as a formula in index notation, with the spec's names for the data."""

import math

import numpy as np
import sympy
from sympy import Expr, S

from specrunner import budgets
from specrunner.backends.sympy.notation import expressions as ex
from specrunner.backends.sympy.notation.expressions import Unprintable, applied
from specrunner.backends.sympy.notation.numerals import exponentials, numerals
from specrunner.backends.sympy.notation.printing import Printer
from specrunner.backends.sympy.notation.stand_ins import BINOMIAL, data_name
from specrunner.backends.sympy.notation.symbols import OVER_ROWS, Notation, SumRange
from specrunner.elimination.discrete import state_count, states_of
from specrunner.elimination.factors import factors_of
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import select
from specrunner.graph.axes import Axis, label_text
from specrunner.graph.bounds import value_bounds
from specrunner.graph.evaluation import constant_value
from specrunner.graph.labels import codes_of, levels_of
from specrunner.graph.nodes import ONE, ZERO, Node, positions
from specrunner.graph.operations import OPERATIONS
from specrunner.graph.operations.entry import WithNode
from specrunner.language.typeset_names import element_latex, index_latex, name_latex


class Translator:
    """Turns nodes into SymPy formulas for one element, which `Printer` typesets and `Notation.value_of` evaluates."""

    def __init__(self, notation: Notation) -> None:
        self.notation, self.model, self.indices = notation, notation.model, notation.indices
        self.stand_ins = notation.stand_ins
        self.kept = {index for line in self.model.observations for index in line.kept.values()}
        self._formulas: dict[Node, Expr] = {}
        self._sizes: dict[Node, int] = {}

    def general_formula(self, node: Node) -> Expr:
        """The formula of any node of the model, with letters for its data and named constants."""
        return self.formula(self.stand_ins.general(node))

    def formula(self, node: Node) -> Expr:
        """The formula of a node whose data are already stand-ins. Raises `Unprintable`."""
        if self._size(node) > budgets.DERIVATION_GRAPH_SIZE:
            raise Unprintable
        if node not in self._formulas:
            self._formulas[node] = self._translated(node)
        return self._formulas[node]

    def total(self, node: Node) -> Expr:
        """The node's formula, summed over all its axes."""
        return self.notation.total(self.formula(node), node.axes)

    def letter(self, latex: str, node: Node, *, whole: bool = False) -> Expr:
        """A new symbol, which is the node's formula from now on."""
        self._formulas[node] = self.notation.symbol(latex, node, whole=whole)
        return self._formulas[node]

    def constant(self, node: Node) -> Expr:
        """A scalar constant as a simple fraction, or else as a symbol that prints as its value."""
        value = float(constant_value(node))
        if not np.isfinite(value):
            return S.NaN if np.isnan(value) else S.Infinity * int(np.sign(value))
        (numeral,) = numerals(node)
        exact = numeral.rational
        simple = exact is not None and (
            exact.denominator <= 12 or 10**6 % exact.denominator == 0 or abs(exact.numerator) == 1
        )
        if exact is not None and simple and max(abs(exact.numerator), exact.denominator) < 10**12:
            return sympy.Rational(exact)
        if value < 0:
            return -self.constant(op.neg(node))
        known = (symbol for symbol, entry in self.notation.entries.items() if entry.node is node)
        return next(known, None) or self.notation.symbol(numeral.short, node)

    def _size(self, node: Node) -> int:
        if node not in self._sizes:
            self._sizes[node] = 1 + (sum(map(self._size, node.args)) if node.unknowns else 0)
        return self._sizes[node]

    def _translated(self, node: Node) -> Expr:
        args = node.args
        if not node.unknowns and (found := self._as_value(node)) is not None:
            return found
        if node in self.stand_ins.tallies.values():
            return S.One
        if node.op == "positions" or (node.op == "unknown" and node.symbol.name == "row" and self.indices.first == 0):
            return self._row_index(node)
        if node.op in ("unknown", "gather"):
            return self._leaf(node)
        if node.op == "named" and node.attr is BINOMIAL:
            first, second = map(self.formula, op.without_broadcast(args[0]).args[1].args)
            return -ex.log(applied("binomial", first + second - 2, first - 1))
        if node.op in ("broadcast", "named"):
            return self.formula(args[0])
        if node.op in op.TRUTHS:
            return self._truth(node)
        if node.op in ("log", "logabs"):
            return self._logarithm(args[0], absolute=node.op == "logabs")
        if node.op == "where":
            return self._either(args[0], *map(self.formula, args[1:]))
        if node.op in (*OVER_ROWS, "dot", "scatter", "logsumexp"):
            return self._reduced(node)
        operation = OPERATIONS.get(node.op)
        if operation is None or operation.kind != "elementwise" or operation.marker:
            raise Unprintable
        operands = [*map(self.formula, args)]
        if operation.latex and not hasattr(ex, node.op):
            return applied(node.op, *operands)
        if operation.sympy is None or isinstance(operation.sympy, WithNode):
            raise Unprintable
        return operation.sympy(ex, *operands)

    def _as_value(self, node: Node) -> Expr | None:
        """A constant's value, where that reads better than its formula."""
        if node.op == "pi":
            return S.Pi
        if node.op == "number" or (node.op == "exp" and op.is_approximate(node)):
            return self.constant(node)
        if node.op == "named" and node.attr == op.APPROXIMATE:
            value = float(constant_value(op.exp(node)))
            rounded = float(f"{value:.4g}")
            is_round = value > 0 and abs(rounded / value - 1) < 1e-11
            return ex.log(self._fraction_or_decimal(op.as_node(rounded) if is_round else op.exp(node)))
        if node.op in ("lgamma", "lbeta", "kernel") and not node.axes:
            (numeral,) = exponentials(node)
            if (numeral.closed and numeral.is_exact) or numeral.terminates or node.op == "kernel":
                return ex.log(self._fraction_or_decimal(op.exp(node)))
        if node.op in ("array", "concat", "gather") and np.ptp(values := constant_value(node)) == 0:
            return self.constant(op.as_node(float(values.flat[0])))
        if node.op in ("array", "concat", "gather") and len(node.axes) == 1 and node.size <= 12:
            listed = r",\ ".join(numeral.short for numeral in numerals(node))
            return self.notation.symbol(f"[{listed}]_{{{self.indices.letter(node.axes[0])}}}", node)
        return None

    def _fraction_or_decimal(self, node: Node) -> Expr:
        (numeral,) = numerals(node)
        if numeral.rational is not None and numeral.is_exact:
            return sympy.Rational(numeral.rational)
        return self.notation.symbol(numeral.decimal, node)

    def _row_index(self, node: Node) -> Expr:
        """A position along an axis, in terms of that axis's index."""
        (axis,) = node.axes
        if not self.indices.is_rows(axis) or self.indices.first != 0:
            raise Unprintable
        return self.notation.symbol(self.indices.letter(axis), node, "row", whole=True)

    def _logarithm(self, x: Node, *, absolute: bool) -> Expr:
        if (x := op.without_broadcast(x)).op == "where":
            return self._either(x.args[0], *(self._logarithm(arg, absolute=absolute) for arg in x.args[1:]))
        low, high = value_bounds(self.stand_ins.actual(x)) if absolute else (0, np.inf)
        inner = self.formula(x)
        return ex.log(inner if low >= 0 else -inner if high <= 0 else applied("abs", inner))

    def _either(self, test: Node, a: Expr, b: Expr) -> Expr:
        """a where the test holds and b elsewhere, written with the test's indicator."""
        if any(x.has(S.Infinity, S.NegativeInfinity, S.NaN, ex.log(S.Zero)) for x in (a, b)):
            raise Unprintable
        holds = self.formula(op.truth(test))
        return holds * a + (1 - holds) * b

    def _truth(self, test: Node) -> Expr:
        left, right = map(op.without_broadcast, test.args)
        if test.op in ("and", "or"):
            a, b = (self.formula(op.truth(arg)) for arg in test.args)
            return a * b if test.op == "and" else a + b - a * b
        if test.op in ("eq", "ne") and right in (ZERO, ONE) and self._is_flag(left):
            return self.formula(left) if (test.op == "eq") == (right is ONE) else 1 - self.formula(left)
        if (opposite := op.negate(test)) in self._formulas:
            return 1 - self._formulas[opposite]
        sides = [self._side(left, right), self._side(right, left)]
        indicator = self.notation.symbol(rf"\mathbf{{1}}[{OPERATIONS[test.op].typeset(sides)}]", test)
        if cut := self._cut(test.op, left, right):
            self.notation.counted[indicator] = cut
        return indicator

    def _cut(self, comparison: str, left: Node, right: Node) -> tuple[Axis, Expr, bool] | None:
        """If rows numbered from 0 or 1 are compared with a whole number among them: how many lie below the cut."""
        row, cut = (left, right) if left.axes else (right, left)
        numbers, place = self.stand_ins.actual(row), self.stand_ins.actual(cut)
        if comparison not in ("lt", "le", "gt", "ge") or len(row.axes) != 1 or numbers.unknowns or cut.axes:
            return None
        if place.op != "unknown" or not math.isfinite(state_count(place)) or not row.size:
            return None
        first, is_below = int(constant_value(numbers)[0] == 1), (comparison in ("lt", "le")) == (row is left)
        offset = int((comparison in ("le", "ge")) == is_below) - first
        counts = constant_value(states_of(place)) + offset
        is_numbered = np.array_equal(constant_value(numbers), first + np.arange(row.size))
        is_among = np.isin(counts, np.arange(row.size + 1)).all()
        return (row.axes[0], self.formula(cut) + offset, is_below) if is_numbered and is_among else None

    def _is_flag(self, x: Node) -> bool:
        """Whether x is a number that can only be 0 or 1."""
        if x.op == "position" or self._levels(x):
            return False
        actual = self.stand_ins.actual(x)
        return op.is_truth(x) if actual.unknowns else bool(np.isin(constant_value(actual), (0, 1)).all())

    def _levels(self, x: Node) -> tuple[str, ...] | None:
        """The labels of which x holds the codes, if it does."""
        source = x.args[0] if x.op == "gather" else x
        value = self.model.values.get(source.symbol.name) if source.op == "unknown" else None
        return levels_of(value) if value else None

    def _side(self, x: Node, other: Node) -> str:
        """One side of a comparison. A number that is the code or the position of a label is shown as that label."""
        if (code := op.rational(x)) is not None and (other.op == "position" or self._levels(other)):
            labels = other.attr[0].labels if other.op == "position" else self._levels(other) or ()
            if other.op == "position" or not 0 <= code < len(labels):
                raise Unprintable
            return index_latex(label_text(labels[int(code)]))
        if self._levels(x) and op.rational(other) is not None:
            return self._leaf_latex(x)
        if x.op == "positions" and other.op == "positions" and x.axes[0].base is other.axes[0].base:
            return self.indices.letter(x.axes[0])
        return Printer(self.notation).latex(self.formula(x))

    def _reduced(self, node: Node) -> Expr:
        notation, args = self.notation, node.args
        if node.op == "dot":
            parts = [*factors_of(args[0]), *factors_of(args[1])]
            for k, part in enumerate(parts):
                if (partner := _identity_partner(part, node.attr)) is not None:
                    return self.formula(select(op.mul(*parts[:k], *parts[k + 1 :]), {node.attr: positions(partner)}))
            return notation.total(self.formula(args[0]) * self.formula(args[1]), (node.attr,))
        inner = self.formula(args[0])
        if node.op == "scatter":
            if len(node.attr) != 1 or not args[1].axes:
                raise Unprintable
            own = ", ".join(map(self.indices.letter, args[1].axes))
            condition = f"{own}: {self._index(args[1], node.attr[0])} = {self.indices.letter(node.attr[0])}"
            return notation.summed(inner, SumRange(args[1].axes, args[1], node.attr, condition))
        if node.op == "logsumexp":
            return ex.log(notation.over("sum", ex.exp(inner), SumRange(node.attr)))
        if node.op == "sum":
            return notation.total(inner, node.attr)
        varies = not set(node.attr).isdisjoint(notation.node_of(inner).axes)
        return notation.over(node.op, inner, SumRange(node.attr)) if varies or node.op == "prod" else inner

    def _leaf(self, node: Node) -> Expr:
        if self._levels(node):
            raise Unprintable
        source = node.args[0] if node.op == "gather" else node
        if source in self.stand_ins.tallies.values():
            return S.One
        latex, name = self._leaf_latex(node), source.symbol.name
        line = self.model.observation(name)
        whole = line.distribution.discrete if line else source.symbol.discrete and source.symbol.states is None
        plain = len(node.axes) == 1 and (node is source or set(node.args[1:]) <= self.kept)
        return self.notation.symbol(latex, node, name if plain and name else None, whole=whole)

    def _leaf_latex(self, node: Node) -> str:
        source, picks = (
            (node.args[0], dict(zip(node.attr, node.args[1:], strict=True))) if node.op == "gather" else (node, {})
        )
        if source.op != "unknown":
            raise Unprintable
        name, below = source.symbol.name, [self._index(picks.get(axis, positions(axis)), axis) for axis in source.axes]
        if (data := self.stand_ins.data.get(source)) is not None and data.op == "lag":
            series, steps, *groups = data.attr
            name = data_name(series) or ""
            if len(below) != 1 or groups or not name:
                raise Unprintable  # Within groups, the row before is not row i − 1.
            below = [f"{below[0]}-{steps}"]
        elif data is None and name in self.model.values and codes_of(self.model.values[name]) is not source:
            raise Unprintable  # It is only part of what the spec calls by this name.
        return name_latex(name, below) if below or data is not None else element_latex(name)

    def _index(self, index: Node, axis: Axis) -> str:
        """The LaTeX of the subscript by which a constant index picks from an axis."""
        args = (index := op.without_broadcast(index)).args
        if index in self.kept and len(self.kept) == 1:
            return self.indices.letter(index.axes[0])
        if index.op == "positions" and (index.axes[0].labels == axis.labels or isinstance(index.axes[0].labels, range)):
            return self.indices.letter(index.axes[0])
        if not index.axes:
            return self.indices.label(axis, int(constant_value(index)))
        if (name := data_name(index)) is not None:
            letters = [*map(self.indices.letter, index.axes)]
            return letters[0] if name == index.axes[0].name else name_latex(name, letters)
        if index.op in ("position", "text") or (index.op == "maximum" and args[1] is ZERO and args[0].op == "position"):
            return self._index(args[0], axis)
        if index.op == "gather" and args[0].literal and np.array_equal(constant_value(args[0]), np.arange(len(axis))):
            return self._index(args[1], axis)
        raise Unprintable


def _identity_partner(x: Node, axis: Axis) -> Axis | None:
    """The other axis, if x is an identity matrix."""
    if x.op == "eq" and len(x.axes) == 2 and axis in x.axes and all(arg.op == "positions" for arg in x.args):
        return x.axes[x.axes[0] is axis]
    return None
