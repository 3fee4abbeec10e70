"""The expression graph. Equal expressions are one object, so `is` compares them and shared work is done once."""

import itertools
import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import lru_cache
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from specrunner.frozen import frozen
from specrunner.graph.axes import Axis


@dataclass(eq=False)
class Symbol:
    """What is known of an unknown before any data: its name, and the least and greatest values of its support.

    `states` lists the values of a discrete unknown that is not simply a range of whole numbers.
    A `law` marks a variable that no data depend on, such as a new observation: it carries its own distribution.
    """

    name: str
    discrete: bool = False
    low: float = -math.inf
    high: float = math.inf
    states: "Node | None" = None
    region: str | None = None
    law: Any = None  # a `Distribution`, which the model layer above this one defines
    process: Any = None  # the `Process` of which these are the standard normal coefficients
    atoms: bool = False  # whether it has point masses beside a density
    serial: int = field(default_factory=itertools.count().__next__)


@frozen(eq=False)
class Array:
    """Constant values; `name` is set when they are the spec's data."""

    values: np.ndarray
    name: str | None = None


class Node:
    """An unknown, a constant, or the entry `op` of `OPERATIONS` applied to `args`. Its value lies along `axes`.

    `attr` holds whatever else the operation needs. Build nodes with `elementwise` and `arrays`, which simplify.
    """

    __slots__ = ("__weakref__", "args", "attr", "axes", "cached", "depth", "literal", "op", "shape", "size", "unknowns")
    op: str
    args: tuple["Node", ...]
    attr: Any
    axes: tuple[Axis, ...]
    shape: tuple[int, ...]
    size: int
    unknowns: frozenset["Node"]
    literal: bool  # depends on neither unknowns nor named data
    depth: int
    cached: np.ndarray | None  # the value of a constant, once computed

    @property
    def symbol(self) -> Symbol:
        return self.attr

    def __repr__(self) -> str:
        if self.op == "number":
            return str(self.attr)
        if self.op in ("unknown", "array"):
            return self.attr.name or f"array{self.shape}"
        return f"{self.op}({', '.join(map(repr, self.args))})" if self.depth < 12 else f"{self.op}(...)"


_interned: WeakValueDictionary[Hashable, Node] = WeakValueDictionary()


def unknowns_of(nodes: Iterable[Node]) -> frozenset[Node]:
    return frozenset().union(*[node.unknowns for node in nodes])


def intern(op: str, args: tuple[Node, ...], axes: tuple[Axis, ...], attr: Hashable = None) -> Node:
    """The one node with this operation, arguments, axes and attribute. Nothing is simplified here."""
    key = (op, axes, attr, *map(id, args))
    node = _interned.get(key)
    if node is None:
        node = Node()
        node.op, node.args, node.axes, node.attr, node.cached = op, args, axes, attr, None
        node.shape = tuple(map(len, axes))
        node.size = math.prod(node.shape)
        node.unknowns = frozenset([node]) if op == "unknown" else unknowns_of(args)
        node.literal = not (op in ("unknown", "named") or (isinstance(attr, Array) and attr.name is not None))
        node.depth = 1
        for arg in args:
            node.literal &= arg.literal
            node.depth = max(node.depth, arg.depth + 1)
        _interned[key] = node
    return node


def number(value: float | Fraction) -> Node:
    """The node of a number. Decimals are exact: 0.1 is 1/10."""
    if type(value) is Fraction:
        return intern("number", (), (), value)
    return _plain_number(value if isinstance(value, int) else float(value))


@lru_cache(maxsize=1024, typed=True)  # Making a fraction costs more than the rest of a node.
def _plain_number(value: float) -> Node:
    if isinstance(value, int):
        return intern("number", (), (), Fraction(value))
    if math.isnan(value):
        return intern("number", (), (), math.nan)
    return intern("number", (), (), Fraction(repr(value)) if math.isfinite(value) else value)


def array(values: Any, axes: tuple[Axis, ...], name: str | None = None) -> Node:
    """The node of constant values on these axes. `name` is given for the spec's data."""
    held = np.asarray(values, dtype=float).reshape(tuple(map(len, axes)))
    return intern("array", (), axes, Array(held, name)) if axes or name else number(float(held))


def unknown(symbol: Symbol, axes: tuple[Axis, ...] = ()) -> Node:
    return intern("unknown", (), axes, symbol)


def positions(axis: Axis) -> Node:
    """The node whose values are 0, 1, ... along an axis."""
    return intern("positions", (), (axis,))


ZERO, ONE, TWO, HALF, MINUS_ONE = (number(Fraction(v)) for v in (0, 1, 2, "1/2", -1))
INFINITY, MINUS_INFINITY = number(math.inf), number(-math.inf)
PI = intern("pi", (), ())
UNDEFINED = intern("undefined", (), ())  # what `lag` gives before the first row


def in_order(unknowns: Iterable[Node]) -> list[Node]:
    """Unknowns in the order they were made: parents first, and the same on every run."""
    return sorted(unknowns, key=lambda node: node.symbol.serial)


def walk(
    roots: Iterable[Node],
    enter: Callable[[Node], object] = lambda node: True,
    *,
    arguments: Callable[[Node], Sequence[Node]] | None = None,
) -> list[Node]:
    """Every node once, arguments first.

    The arguments of a node that fails `enter` are not visited through it. `arguments` may choose among the rest.
    """
    seen: dict[Node, None] = {}
    pending = [(root, False) for root in reversed(list(roots))]
    while pending:
        node, expanded = pending.pop()
        if node in seen:
            continue
        if expanded or not node.args or not enter(node):
            seen[node] = None
        else:
            pending.append((node, True))
            for arg in reversed(arguments(node) if arguments else node.args):
                if arg not in seen:
                    pending.append((arg, False))
    return list(seen)
