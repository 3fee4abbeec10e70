"""The graph as SymPy formulas in the spec's own names. A list enters through its length, sums and extremes."""

import math
from collections.abc import Callable, Collection, Iterator
from itertools import product
from typing import Any

import numpy as np
import sympy
from sympy import Add, Expr, Mul, S

from specrunner import budgets
from specrunner.backends.sympy import functions
from specrunner.backends.sympy.calculus.text import name_text, spec_text
from specrunner.backends.sympy.formulas import NoFormula, exact_numbers
from specrunner.backends.sympy.notation.expressions import applied
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import element, substitute
from specrunner.graph.axes import Axis, Label, label_text
from specrunner.graph.evaluation import constant_value
from specrunner.graph.labels import levels_of
from specrunner.graph.nodes import ZERO, Node, walk
from specrunner.graph.operations import OPERATIONS
from specrunner.graph.operations.entry import WithNode
from specrunner.model.records import Model

SIGNS = {"lt": "<", "le": "<=", "eq": "==", "ne": "!="}
_INERT = ("normal_cdf", "normal_quantile", "betainc", "gammainc", "t_cdf")


def logarithm(x: Expr) -> Expr:
    """The logarithm of a positive formula, as a sum over its factors."""
    base, exponent = x.as_base_exp()
    if base is S.Exp1:
        return exponent
    if isinstance(x, sympy.gamma):
        return sympy.loggamma(x.args[0])
    if x.is_Pow and (base.is_positive or not exponent.is_even):
        return exponent * logarithm(base)
    if x.is_Mul and not x.could_extract_minus_sign():
        return Add(*map(logarithm, x.args))
    if x.is_Add and any(sympy.denom(term).free_symbols for term in x.args) and (joined := sympy.together(x)).is_Mul:
        return logarithm(joined)
    return sympy.log(x)


def exponential(x: Expr) -> Expr:
    """e to the power x, with each multiple of a logarithm as a power."""
    exponents: dict[Expr, Expr] = {}
    for term in multiplied_out(x, lambda factor: factor.has(sympy.log, sympy.loggamma)):
        logs = [factor for factor in Mul.make_args(term) if isinstance(factor, sympy.log | sympy.loggamma)]
        base, exponent = S.Exp1, term
        if len(logs) == 1:
            inner = logs[0].args[0]
            base, exponent = inner if isinstance(logs[0], sympy.log) else functions.gamma(inner), term / logs[0]
        exponents[base] = exponents.get(base, S.Zero) + exponent
    return Mul(*(raised(base, exponent) for base, exponent in exponents.items()))


def raised(base: Expr, exponent: Expr) -> Expr:
    """A power, unless it is a number too large to hold."""
    power = functions.power(base, exponent) if base.is_Rational and exponent.is_number else base**exponent
    if power is S.NaN:
        raise NoFormula
    return power


def multiplied_out(x: Expr, opens: Callable[[Expr], bool]) -> list[Expr]:
    """The terms of x, with the sums that `opens` accepts multiplied out, and their small powers too."""
    if x.is_Add:
        return [term for arg in x.args for term in multiplied_out(arg, opens)]
    choices = []
    for factor in Mul.make_args(x):
        base, exponent = factor.as_base_exp()
        is_open = base.is_Add and exponent in (1, 2, 3, 4) and opens(factor)
        choices += [multiplied_out(base, opens)] * exponent if is_open else [[factor]]
    if math.prod(map(len, choices)) > budgets.SYMBOLIC_TERMS:
        raise NoFormula
    return [Mul(*chosen) for chosen in product(*choices)]


class Letters:
    """The symbols of one model. Each is named by its text in a spec, and has its value at these data.

    Data that are not among the `signed` names are taken to be positive. With `folded_length`, a multiple of that number
    is read as the length of the lists, which the graph holds as a plain number.
    """

    def __init__(self, model: Model, signed: Collection[str], folded_length: int | None = None) -> None:
        self.model, self.signed, self.folded_length = model, signed, folded_length
        self.values: dict[Expr, np.ndarray] = {}
        self.unknowns: set[Expr] = set()
        self.conditions: dict[str, tuple[Expr, str]] = {}  # on the data: the text, and the gap with its sign
        self.lists: dict[Axis, Expr] = {}  # the axes that were summed over, with their lengths
        self.centred: dict[Expr, Expr] = {}  # sums and sums of squares, by the mean and the squares about it
        self.totals: dict[Expr, Expr] = {}  # the last element of a short list, by the list's sum
        self.integrals: list[tuple[Expr, ...]] = []  # the working: integrand, variable, limits and result
        self.changes: list[tuple[Expr, ...]] = []  # old variable, its formula, new variable and Jacobian
        self.known: dict[Node, Expr] = {}
        self._along: dict[Expr, Axis] = {}
        self._named: dict[str, sympy.Symbol] = {}
        self._short = {axis for prior in model.priors for axis in prior.unknown.axes}

    def symbol(self, text: str, value: Any, positive: bool | None, along: Axis | None = None) -> sympy.Symbol:
        """The one symbol with this text."""
        if text not in self._named:
            self._named[text] = symbol = sympy.Symbol(text, real=True, positive=positive or None)
            self.values[symbol] = np.asarray(value, dtype=float)
            if along:
                self._along[symbol] = along
        return self._named[text]

    def variable(self, text: str, low: float, high: float) -> sympy.Symbol:
        """A new symbol for an unknown, with a value near its lower end by which signs are chosen."""
        while text in self._named:
            text = f"{text.strip('`')}_2"
        self.unknowns.add(
            symbol := self.symbol(text, low + min(high - low, 1) / 16 if low > -np.inf else 0.1, low >= 0)
        )
        return symbol

    @np.errstate(all="ignore")
    def value_of(self, x: Expr) -> np.ndarray:
        """The formula's value at these data; NaN if it has a function that is not elementary."""
        if x in self.values or x.is_number:
            return self.values[x] if x in self.values else np.array(float(x) if x.is_extended_real else np.nan)
        args = [self.value_of(arg) for arg in x.args]
        rules: dict[Any, Any] = {sympy.Pow: np.power, sympy.log: np.log, sympy.exp: np.exp, sympy.Abs: np.abs}
        if x.is_Add or x.is_Mul:
            return np.asarray(sum(args) if x.is_Add else math.prod(args))
        return rules[x.func](*args) if x.func in rules else np.array(np.nan)

    def is_fixed(self, x: Expr) -> bool:
        return self.unknowns.isdisjoint(x.free_symbols)

    def assume(self, left: Expr, sign: str, right: Expr) -> None:
        """Note a condition on the data, unless it is a matter of course."""
        gap = right - left
        if gap.free_symbols and self.is_fixed(gap) and not (sign in ("<", "<=") and gap.is_positive):
            self.conditions[f"{spec_text(left)} {sign} {spec_text(right)}"] = gap, sign

    def extreme(self, kind: str, options: Collection[Expr]) -> Expr:
        """The "max" or "min" of formulas in the data."""
        first, *others = sorted(options, key=spec_text)
        if not others:
            return first
        second = self.extreme(kind, others)
        value = (np.maximum if kind == "max" else np.minimum)(self.value_of(first), self.value_of(second))
        positive = (any if kind == "max" else all)(each.is_positive for each in options)
        return self.symbol(f"{kind}({spec_text(first)}, {spec_text(second)})", value, positive)

    def formula(self, node: Node) -> Expr:
        """The formula of one element. Raises `NoFormula`, as for a comparison of unknowns."""
        if node not in self.known:
            self.known[node] = x = self._translated(node)
            if functions.bits(x) > 100 * budgets.SYMBOLIC_GRAPH_SIZE:
                raise NoFormula
        return self.known[node]

    def total(self, node: Node, axes: Collection[Axis] | None = None) -> Expr:
        """The sum of a node along axes: written out along those of unknowns, and otherwise in sums of the data."""
        if not (axes := list(node.axes if axes is None else axes)):
            return self.formula(node)
        axis, *others = sorted(axes, key=self._is_list)
        if not self._is_list(axis):
            return Add(*(self.total(each, others) for each in self.elements(node, axis)))
        if others:
            raise NoFormula
        return Add(*(self._summed(rows * self.formula(each), axis) for rows, each in self._by_group(node, axis)))

    def elements(self, node: Node, axis: Axis) -> list[Node]:
        if len(axis) > budgets.SYMBOLIC_STATES:
            raise NoFormula
        return [element(node, [k], [axis]) for k in range(len(axis))]

    def in_every_row(self, gap: Expr) -> Expr:
        """A formula that is positive if the gap is so in every row: max(y) takes the place of y in theta - y."""
        rows = [symbol for symbol in gap.free_symbols if symbol in self._along]
        if not rows:
            return gap
        rest, varying = gap.as_independent(*rows, as_Add=True)
        if not self.is_fixed(varying):
            raise NoFormula
        sign, kind = (-1, "max") if varying.could_extract_minus_sign() else (1, "min")
        return rest + sign * self._statistic(kind, sign * varying, self._along[rows[0]])

    def _is_list(self, axis: Axis) -> bool:
        return axis not in self._short and self._name_along(axis) is not None

    def _name_along(self, axis: Axis) -> str | None:
        names = [*(line.name for line in self.model.observations), *self.model.scope.data]
        return next((n for n in names if n in self.model.scope.data and self.model.values[n].axes == (axis,)), None)

    def _length(self, axis: Axis) -> Expr:
        self.lists[axis] = self.symbol(f"len({name_text(self._name_along(axis) or '')})", len(axis), True)
        return self.lists[axis]

    def _statistic(self, kind: str, x: Expr, axis: Axis) -> Expr:
        length = self._length(axis)
        if x == 1:
            return length
        value = getattr(np, kind)(self.value_of(x))
        text = spec_text(x)
        return self.symbol(
            f"{kind}{text}" if x.is_Symbol and text[0] == "(" else f"{kind}({text})", value, x.is_nonnegative
        )

    def _summed(self, x: Expr, axis: Axis) -> Expr:
        rows = [symbol for symbol in x.free_symbols if self._along.get(symbol) is axis]
        sums = []
        for term in multiplied_out(x, lambda factor: factor.has(*rows)):
            outside, inside = term.as_independent(*rows, as_Add=False) if rows else (term, S.One)
            if not self.is_fixed(inside):
                raise NoFormula
            sums.append(outside * self._statistic("sum", inside, axis))
            if inside.is_Pow and inside.exp == 2:
                n, text, values = self._length(axis), spec_text(inside.base), self.value_of(inside.base)
                mean = self.symbol(f"mean({text})", values.mean(), inside.base.is_positive)
                squares = self.symbol(f"sum(({text} - mean({text}))^2)", values.var() * len(axis), True)
                self.centred[self._statistic("sum", inside, axis)] = squares + n * mean**2
                self.centred[self._statistic("sum", inside.base, axis)] = n * mean
        return Add(*sums)

    def _by_group(self, node: Node, axis: Axis) -> Iterator[tuple[Expr, Node]]:
        """For each group by which the rows pick from a vector, its rows' indicator and what the node is there."""
        picks = [x for x in walk([node]) if x.op == "gather" and x.unknowns and axis in x.args[1].axes]
        if not picks:
            yield S.One, node
            return
        index, (groups, *others) = picks[0].args[1], picks[0].attr
        names = [x.attr.name for x in walk([index]) if x.op == "array" and x.attr.name and x.axes == (axis,)]
        if others or len(names) != 1 or any(x.args[1] is not index for x in picks) or index.unknowns:
            raise NoFormula
        column = self.model.scope.data[names[0]].values
        for k in range(len(self.elements(picks[0].args[0], groups))):
            member = constant_value(index) == k
            label = column[member][0] if member.any() else groups.labels[k]
            rows = self.symbol(f"({name_text(names[0])} == {_label_text(label)})", member, True, axis)
            yield rows, substitute(node, {x: element(x.args[0], [k], [groups]) for x in picks})

    def _translated(self, node: Node) -> Expr:
        args = node.args
        if node.literal and not node.axes:
            return self._number(node)
        if node.op == "array" and node.attr.name and len(node.axes) < 2:
            name, values = node.attr.name, node.attr.values
            if levels_of(self.model.values.get(name, ZERO)):
                raise NoFormula
            return self.symbol(name_text(name), values, name not in self.signed, *node.axes)
        if node.op == "gather" and not node.axes:
            return self._element(node)
        if node.op in ("broadcast", "named", "text"):
            return self.formula(args[0])
        if node.op == "sum":
            return self.total(args[0], node.attr)
        if node.op == "dot":
            return self.total(op.mul(*args), [node.attr])
        if node.op in ("max", "min", "prod") and not node.unknowns and len(node.attr) == 1:
            return self._statistic(node.op, self.formula(args[0]), node.attr[0])
        if node.op == "where":
            return self._either(*args)
        if node.op in ("log", "logabs") and op.without_broadcast(args[0]).op == "where":
            test, *sides = op.without_broadcast(args[0]).args
            return self._either(test, *map(op.log, sides))
        if node.op in SIGNS and not node.unknowns:
            left, right = (spec_text(self.formula(arg)) for arg in args)
            return self.symbol(f"({left} {SIGNS[node.op]} {right})", constant_value(node), None, *node.axes[:1])
        operation = OPERATIONS.get(node.op)
        if operation is None or operation.kind != "elementwise" or node.op in SIGNS:
            raise NoFormula
        return self._operation(node, [self.formula(arg) for arg in args])

    def _operation(self, node: Node, x: list[Expr]) -> Expr:
        """The formula of an elementwise operation, from those of its arguments."""
        match node.op:
            case "log" | "logabs" | "log1p":
                return logarithm(x[0] + int(node.op == "log1p"))
            case "exp":
                return exponential(x[0])
            case "pow":
                return raised(*x)
            case "lgamma":
                return sympy.loggamma(x[0])
            case "lbeta" if all(each.as_coeff_Add()[0] == 1 for each in x):  # of a binomial coefficient
                n = x[0] + x[1] - 2
                return sympy.loggamma(x[0]) + sympy.loggamma(x[1]) - sympy.loggamma(n + 1) - sympy.log(n + 1)
            case "lbeta":
                return sympy.loggamma(x[0]) + sympy.loggamma(x[1]) - sympy.loggamma(x[0] + x[1])
            case "and":
                return x[0] * x[1]
            case "or":
                return x[0] + x[1] - x[0] * x[1]
            case "maximum" | "minimum" if not node.unknowns and not node.axes:
                return self.extreme(node.op[:3], x)
            case "betaincc" | "gammaincc":
                return 1 - applied(node.op[:-1], *x)
        rule = OPERATIONS[node.op].sympy
        if node.op in _INERT:
            return applied(node.op, *x)
        if rule is None or isinstance(rule, WithNode):
            raise NoFormula
        return rule(functions, *x)

    def _number(self, node: Node) -> Expr:
        """A literal's exact value, with n and (n − 1)/2 for the primes `folded_length` and `folded_length // 2`."""
        x = exact_numbers(node).item()
        if x is S.NaN:
            return sympy.Float(float(constant_value(node)))
        lists = [line.rows[0] for line in self.model.observations if line.rows]
        if self.folded_length and lists and x.is_Rational and x:
            n, length = self.folded_length, self._length(lists[0])
            for prime, meaning in ((n, length), (n // 2, (length - 1) / 2)):
                top, bottom = x.as_coeff_Mul()[0].as_numer_denom()
                x *= (meaning / prime) ** (sympy.multiplicity(prime, top) - sympy.multiplicity(prime, bottom))
        return x

    def _either(self, test: Node, a: Node, b: Node) -> Expr:
        if test.unknowns:
            raise NoFormula
        holds, plain = constant_value(test) != 0, op.without_broadcast(test)
        # Distribution functions test for the ends of their support, which no data pass.
        if plain.op in ("lt", "le") and holds.all() == holds.any() and (not plain.axes or ZERO in plain.args):
            if not plain.axes:
                left, right = (plain if holds.all() else op.negate(plain)).args[:2]
                self.assume(self.formula(left), "<=" if (plain.op == "le") == holds.all() else "<", self.formula(right))
            return self.formula(a if holds.all() else b)
        indicator = self.formula(op.truth(test))
        return indicator * self.formula(a) + (1 - indicator) * self.formula(b)

    def _element(self, node: Node) -> Expr:
        source, at = node.args[0], [int(constant_value(index)) for index in node.args[1:]]
        if source.op != "array" or not source.attr.name:
            if source.op == "concat" or OPERATIONS[source.op].kind != "elementwise":
                raise NoFormula
            picked = [element(arg, at, node.attr) if set(arg.axes) & set(node.attr) else arg for arg in source.args]
            return self.formula(picked[0] if source.op in ("named", "broadcast") else op.apply(source.op, *picked))
        name = source.attr.name

        def symbol_at(index: list[int]) -> Expr:
            text = element_text(name, source.axes, index)
            return self.symbol(text, source.attr.values[tuple(index)], name not in self.signed)

        if len(source.axes) == 1 and 2 < source.size <= budgets.SYMBOLIC_STATES:
            *others, last = (symbol_at([k]) for k in range(source.size))
            whole = self.symbol(f"sum({name_text(name)})", source.attr.values.sum(), name not in self.signed)
            self.totals[last] = whole - Add(*others)
        return symbol_at([at[node.attr.index(axis)] for axis in source.axes])


def element_text(name: str, axes: tuple[Axis, ...], index: list[int]) -> str:
    """One element as a spec picks it, such as `theta["A"]`."""
    labels = ", ".join(_label_text(axis.labels[k]) for axis, k in zip(axes, index, strict=True))
    return f"{name_text(name)}[{labels}]" if axes else name_text(name)


def _label_text(label: Label) -> str:
    return f'"{label}"' if isinstance(label, str) else label_text(label)
