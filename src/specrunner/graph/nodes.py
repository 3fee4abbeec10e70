"""The expression graph. Equal expressions are one object, so `is` compares them and shared work is done once."""

import itertools
import math
import sys
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from specrunner.graph.axes import Axis

# Rewrites recurse through graphs whose depth the limits bound, at several frames a level.
sys.setrecursionlimit(max(sys.getrecursionlimit(), 20_000))


@dataclass(eq=False)
class Symbol:
    """What is known of an unknown before any data: its name and the hull of its support.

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
    serial: int = field(default_factory=itertools.count().__next__)


@dataclass(frozen=True, eq=False)
class Array:
    """Constant values; `name` is set when they are the spec's data."""

    values: np.ndarray
    name: str | None = None


class Node:
    """One operation on `args`, whose result has `axes`. Build nodes with `operations`, which also simplifies."""

    __slots__ = ("__weakref__", "args", "attr", "axes", "cached", "depth", "literal", "op", "unknowns")
    op: str
    args: tuple["Node", ...]
    attr: Any
    axes: tuple[Axis, ...]
    unknowns: frozenset["Node"]
    literal: bool  # depends on neither unknowns nor named data
    depth: int
    cached: np.ndarray | None  # the value of a constant, once computed

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.axes))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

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


def intern(op: str, args: tuple[Node, ...], axes: tuple[Axis, ...], attr: Hashable = None) -> Node:
    key = (op, tuple(map(id, args)), axes, attr)
    if (node := _interned.get(key)) is None:
        node = Node()
        node.op, node.args, node.axes, node.attr, node.cached = op, args, axes, attr, None
        node.unknowns = frozenset([node]) if op == "unknown" else frozenset().union(*(a.unknowns for a in args))
        named = op in ("unknown", "named") or (isinstance(attr, Array) and attr.name is not None)
        node.literal = not named and all(arg.literal for arg in args)
        node.depth = 1 + max((arg.depth for arg in args), default=0)
        _interned[key] = node
    return node


def number(value: float | Fraction) -> Node:
    """Decimals are exact: 0.1 is 1/10."""
    if isinstance(value, int | Fraction):
        return intern("number", (), (), Fraction(value))
    if math.isnan(value):
        return intern("number", (), (), math.nan)
    return intern("number", (), (), Fraction(repr(float(value))) if math.isfinite(value) else float(value))


def array(values: Any, axes: tuple[Axis, ...], name: str | None = None) -> Node:
    held = np.asarray(values, dtype=float).reshape(tuple(map(len, axes)))
    return intern("array", (), axes, Array(held, name)) if axes or name else number(float(held))


def unknown(symbol: Symbol, axes: tuple[Axis, ...] = ()) -> Node:
    return intern("unknown", (), axes, symbol)


def positions(axis: Axis) -> Node:
    """0, 1, ... along an axis."""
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
            pending.extend((arg, False) for arg in reversed(arguments(node) if arguments else node.args))
    return list(seen)


def unknowns_of(nodes: Iterable[Node]) -> frozenset[Node]:
    return frozenset().union(*(node.unknowns for node in nodes))
