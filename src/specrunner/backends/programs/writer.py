"""What the writers of all languages share: names, data, and arithmetic with no more brackets than it needs."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from specrunner.backends.programs.names import Names, constant_name, own_name
from specrunner.backends.programs.program import Language, Program, Unstated
from specrunner.errors import Span, SpecError
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import element
from specrunner.graph.axes import Axis
from specrunner.graph.bounds import value_bounds
from specrunner.graph.evaluation import constant_value
from specrunner.graph.loops.step import earlier, given
from specrunner.graph.nodes import ZERO, Node, number, positions
from specrunner.graph.operations import OPERATIONS

LOOSE, SUM, PRODUCT, POWER, ATOM = range(5)
WIDTH = 100
_LONGEST_EXPRESSION = 40  # operations; a longer one gets a name, so that shared parts are not written out again
_ARITHMETIC = op.ELEMENTWISE - op.TRUTHS - op.MARKERS - {"where", "position", "floor", "scaled", "kernel"}

type Kind = Literal["real", "whole", "index"]


class Code(NamedTuple):
    """An expression, and how tightly its outermost operator binds."""

    text: str
    level: int = ATOM

    def at(self, level: int) -> str:
        """The text as an operand that must bind at least so tightly."""
        return self.text if self.level >= level else f"({self.text})"


class Datum(NamedTuple):
    values: np.ndarray
    axes: tuple[Axis, ...]
    kind: Kind


class Writer:
    """One program in the making. `known` has the identifier of each node that has been given one."""

    language: ClassVar[Language]
    title: ClassVar[str]
    power_sign: ClassVar[str]
    function_prefix: ClassVar[str]
    not_finite: ClassVar[dict[str, str]]
    switch: ClassVar[str]  # the template of a choice between two numbers
    tests: ClassVar[dict[str, str]]  # the templates of the operations that give a truth

    def __init__(self, program: Program, names: Names) -> None:
        self.program, self.names = program, names
        self.known: dict[Node, str] = {}
        self.data: dict[str, Datum] = {}
        self.derived = {node: name for name, node, _ in reversed(program.derived)}
        self.subject = ""  # the name that the current statement is about
        self.role = "constant"  # what a nameless constant is to it
        self._data_names: dict[object, str] = {}
        self._lengths: dict[Node, int] = {}

    @contextmanager
    def stating(self, name: str, span: Span) -> Iterator[None]:
        """Within this, what cannot be stated is a mistake at this place."""
        self.subject = name
        try:
            yield
        except Unstated as unstated:
            what, *hint = unstated.args
            raise SpecError(span, f"{self.title} cannot state {what}.", *hint) from None

    def datum(self, node: Node, kind: Kind = "real", name: str | None = None) -> str:
        """The key of a constant among the data. An index counts from 0 here, and has no gaps."""
        values = np.array(np.broadcast_to(constant_value(node), node.shape), dtype=float)
        if kind != "real":
            values = np.rint(np.nan_to_num(values)).astype(np.int64)
        key = (kind, node.axes, values.tobytes(), name if kind == "index" else own_name(node))
        if key not in self._data_names:
            self._data_names[key] = self.data_name(
                name or constant_name(node, self.program.levels) or f"{self.subject}_{self.role}"
            )
            self.data[self._data_names[key]] = Datum(values, node.axes, kind)
        return self._data_names[key]

    def data_name(self, wanted: str) -> str:
        raise NotImplementedError

    def is_datum(self, node: Node) -> bool:
        """Whether a node is handed over as its values: any constant but plain arithmetic on named data."""
        if node.unknowns:
            return False
        if node.literal or not node.axes or node.op not in _ARITHMETIC or self._length(node) > _LONGEST_EXPRESSION:
            return True
        return not all(is_number(arg) or own_name(arg) or not self.is_datum(arg) for arg in node.args)

    def stands_apart(self, node: Node) -> bool:
        """Whether the node is defined in a statement of its own."""
        return node in self.derived or node.op == "loop" or self._length(node) > _LONGEST_EXPRESSION

    def _length(self, node: Node) -> int:
        if node not in self._lengths:
            parts = node.args if node.unknowns or node.op in _ARITHMETIC else ()
            self._lengths[node] = 1 + sum(1 if self.stands_apart(part) else self._length(part) for part in parts)
        return self._lengths[node]

    def number(self, node: Node) -> Code:
        """A constant without axes, to all its digits."""
        value, exact = float(constant_value(node)), op.rational(node)
        if not math.isfinite(value):
            text = self.not_finite[repr(value)]
        elif exact is not None and len(repr(value)) > 15 and max(abs(exact.numerator), exact.denominator) < 1000:
            return Code(f"{exact.numerator}.0 / {exact.denominator}", PRODUCT)
        else:
            text = repr(int(value) if value.is_integer() and abs(value) < 1e6 else value)
        return Code(text, PRODUCT if text.startswith("-") else ATOM)

    def elementwise(self, node: Node, code: Callable[[Node], Code]) -> Code:
        """An operator or function applied to its arguments, each of which `code` writes."""
        first, *rest = node.args
        match node.op:
            case "add":
                a, b = code(first).at(SUM), code(rest[0]).at(SUM)
                if "0" in (a, b):
                    return code(first if b == "0" else rest[0])
                return Code(f"{a} - {b[1:]}" if b.startswith("-") else f"{a} + {b}", SUM)
            case "mul" | "scaled" if node.op == "mul" or _is_plain_product(node):
                return self._product(first, rest[0], code)
            case "pow" if (exponent := op.rational(rest[0])) is not None and exponent < 0:
                return Code(f"1 / {self._power(first, number(-exponent), code).at(POWER)}", PRODUCT)
            case "logabs" if value_bounds(first)[0] >= 0:
                return self.function("log", [code(first)])
            case "pow":
                return self._power(first, rest[0], code)
        return code(first) if node.op in op.MARKERS else self.function(node.op, [*map(code, node.args)])

    def step_formulas(self, loop: Node, before: Sequence[str], arguments: Sequence[str]) -> list[str]:
        """The new value of each of a loop's slots, from the texts of the slots before the step and of the arguments."""
        names = {earlier(i): x for i, x in enumerate(before)} | {given(i): x for i, x in enumerate(arguments)}

        def code(node: Node) -> Code:
            if not node.args:
                return Code(names[node]) if node in names else self.number(node)
            if node.op == "position":
                raise Unstated("an index that depends on a recursion's own past")
            if node.op in op.TRUTHS:
                test = self.tests[node.op].format(*(code(arg).at(PRODUCT) for arg in node.args))
                return Code(self.switch.format(test, "1.0", "0.0"))
            if node.op == "where":
                return Code(
                    self.switch.format(self.tests["ne"].format(code(node.args[0]).at(SUM), 0), *self.choice(node, code))
                )
            return self.elementwise(node, code)

        return [code(update).text for update in loop.attr.updates]

    def _product(self, a: Node, b: Node, code: Callable[[Node], Code]) -> Code:
        factor = op.rational(a)
        if b.op == "pow" and (exponent := op.rational(b.args[1]) or 0) < 0 and not (b in self.derived or is_number(b)):
            top = code(a).at(PRODUCT)
            return Code(f"{top} / {self._power(b.args[0], number(-exponent), code).at(POWER)}", PRODUCT)
        right = code(b)
        text = right.at(POWER if right.text.startswith("-") else PRODUCT)
        if factor and abs(factor.numerator) == 1 and factor.denominator < 1000:
            divisor = f" / {factor.denominator}" if factor.denominator > 1 else ""
            return Code(f"{'-' if factor < 0 else ''}{text}{divisor}", PRODUCT)
        return Code(f"{code(a).at(PRODUCT)} * {text}", PRODUCT)

    def _power(self, base: Node, exponent: Node, code: Callable[[Node], Code]) -> Code:
        if op.rational(exponent) == 1:
            return code(base)
        if op.rational(exponent) == Fraction(1, 2):
            return Code(f"{self.function_prefix}sqrt({code(base).text})")
        return Code(f"{code(base).at(ATOM)}{self.power_sign}{code(exponent).at(ATOM)}", POWER)

    def function(self, name: str, arguments: Sequence[Code]) -> Code:
        """A call of one of the graph's operations, as its entry spells it."""
        spelled = getattr(OPERATIONS[name], self.language)
        if spelled is None:
            raise Unstated(f"the function {name} of an unknown")
        if "{" not in spelled:
            return Code(f"{spelled or self.function_prefix + name}({', '.join(code.text for code in arguments)})")

        def filled(place: re.Match[str]) -> str:
            alone = spelled[: place.start()].endswith(("(", ", ")) and spelled[place.end()] in "),"
            return arguments[int(place[1])].at(LOOSE if alone else POWER)

        return Code(re.sub(r"\{(\d)\}", filled, spelled))

    def choice(self, node: Node, code: Callable[[Node], Code]) -> list[str]:
        """The two branches of a `where`. Whole numbers get a point, or the result would be a small integer type."""
        return [re.sub(r"^(-?\d+)$", r"\1.0", code(branch).text) for branch in node.args[1:]]


def _is_plain_product(node: Node) -> bool:
    """Whether a `scaled` has no 0 that could meet something infinite."""
    weight, x = node.args
    return bool(is_number(x) and np.isfinite(constant_value(x)) if weight.unknowns else constant_value(weight).all())


def settled(node: Node) -> Node:
    """The node without any `where` around it whose test is a constant that is the same throughout."""
    while node.op == "where" and node.unknowns and not node.args[0].unknowns:
        outcomes = np.unique(constant_value(node.args[0]) != 0)
        branch = node.args[1 if outcomes.all() else 2]
        if len(outcomes) > 1 or branch.axes != node.axes:
            break
        node = branch
    return node


def is_number(node: Node) -> bool:
    """Whether the node is written as a number: any constant without axes, but for named data."""
    return not (node.unknowns or node.axes or (node.op in ("array", "named") and own_name(node)))


def renaming(node: Node) -> dict[Axis, Axis] | None:
    """If the node only puts its argument on other axes, the new axis for each of the argument's; else None."""
    if node.op != "gather" or len(node.axes) != len(node.args[0].axes):
        return None
    picks = dict(zip(node.attr, node.args[1:], strict=True))
    if all(index.op == "positions" and index.size == len(axis) for axis, index in picks.items()):
        return {axis: picks[axis].axes[0] if axis in picks else axis for axis in node.args[0].axes}
    return None


def diagonal_entries(node: Node) -> Node | None:
    """The vector along the diagonal, if the node is a matrix that `diag` made; else None."""
    if node.op == "where" and len(node.axes) == 2 and node.args[2] is ZERO and len(node.args[1].axes) == 1:
        test, square = node.args[0], node.shape[0] == node.shape[1]
        if square and test.op == "eq" and set(test.args) == set(map(positions, node.axes)):
            return node.args[1]
    return None


def listed_items(node: Node) -> list[Node] | None:
    """The elements of a short vector that was written as a list of scalars with unknowns; else None."""
    if len(node.axes) != 1 or node.op != "where" or node.args[1].axes or node.size > _LONGEST_EXPRESSION:
        return None
    is_list = node.args[0] is op.compare("==", positions(node.axes[0]), 0)
    return [element(node, [i]) for i in range(node.size)] if is_list else None


def index_name(axis: Axis, source: Node) -> str:
    """A name for positions along an axis of this node."""
    return f"{axis.name or (source.symbol.name if source.op == 'unknown' else 'row')}_index"
