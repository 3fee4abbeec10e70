"""A computation as a few kinds of step on arrays of known shape. Equal steps are one object."""

import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from specrunner import budgets
from specrunner.backends.mcmc.compiler.structure import longest_last
from specrunner.numerics.native.emitter import Dimensions
from specrunner.numerics.native.vectorised_math import VECTORISED

type Operand = Step | float
type Slopes = tuple[tuple[Step, Step], ...]

_NEUTRAL = {"Add": 0.0, "Mul": 1.0, "StrongZeroMul": 1.0}
_FLAT = {"Floor", "Sign", "LT", "LE", "GT", "GE", "EQ", "NEQ", "AND", "OR", "Invert"}
_SHORTEST_VECTORISED_ROW = 24


class Step:
    """One array of doubles. A window is an offset and a stride for each dimension, into elements counted in C order.

    | kind     | its value                                     | `detail`                                          |
    |----------|-----------------------------------------------|---------------------------------------------------|
    | position | some of the sampler's coordinates             | the offset of the first, and whether it is smooth |
    | input    | data, or the integers of a take or a put      | its slot                                          |
    | constant | one number, fixed in the code                 | that number                                       |
    | count    | 0, 1, 2, ...                                  |                                                   |
    | map      | a scalar operation on each element            | its name in `FORMULAS`                            |
    | view     | a window on the argument                      | the window                                        |
    | fold     | the argument combined into a window           | the scalar operation, and the window              |
    | take     | the argument at the second's positions        |                                                   |
    | put      | the argument summed into those positions      |                                                   |
    | cumsum   | running sums along the last dimension         | whether they start from its end                   |
    | matrix   | a function of each of a stack of matrices     | its name in `ROUTINES`                            |
    | loop     | the slots after each step of a loop over time | its `loops.step.Step`                             |
    | backward | that loop's gradients, end to end             | its `Backward`                                    |
    | callback | a Python function of the argument's rows      | the slot of its address                           |
    | output   | the argument, written for the caller          | the pointer's name, and an offset                 |

    `slopes`, if not None, stand in for the derivatives: each pairs another step with the slope along it.
    """

    __slots__ = ("__weakref__", "args", "detail", "kind", "moves", "shape", "slopes")
    __array_ufunc__ = None  # so that NumPy's numbers leave their operators to ours

    def __init__(
        self, kind: str, shape: Dimensions, args: tuple["Step", ...], detail: Any, slopes: Slopes | None
    ) -> None:
        self.kind, self.shape, self.args, self.detail, self.slopes = kind, shape, args, detail, slopes
        self.moves: bool = detail[1] if kind == "position" else any(x.moves for x in self.differentiated)

    @property
    def differentiated(self) -> Sequence["Step"]:
        """The steps to which a gradient flows back."""
        if self.slopes is not None:
            return [x for x, _ in self.slopes]
        if self.kind == "map" and self.detail in _FLAT:
            return ()
        return self.args[1:] if (self.kind, self.detail) == ("map", "Switch") else self.args

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def number(self) -> float | None:
        """The value, if it is one constant throughout."""
        base = self.args[0] if self.kind == "view" else self
        return base.detail if base.kind == "constant" else None

    @property
    def window(self) -> tuple["Step", tuple[int, Dimensions]]:
        """The step that holds the elements, and where in it they lie."""
        return (self.args[0], self.detail) if self.kind == "view" else (self, whole(self.shape))

    def viewed(self, change: Callable[[np.ndarray], np.ndarray]) -> "Step":
        """The view that a NumPy function would give of this array."""
        base, (offset, strides) = self.window
        memory = np.empty(max(base.size, offset + 1), np.int8)  # NumPy checks even an empty window's offset
        seen = change(np.ndarray(self.shape, np.int8, memory, offset, strides))
        return view(base, seen.shape, seen.ctypes.data - memory.ctypes.data, seen.strides)

    def __getitem__(self, index: Any) -> "Step":
        return self.viewed(lambda x: x[index])

    def transpose(self, *order: int) -> "Step":
        return self if list(order) == sorted(order) else self.viewed(lambda x: x.transpose(order))

    @property
    def mT(self) -> "Step":
        return self.viewed(lambda x: x.mT)

    def reshape(self, shape: Dimensions) -> "Step":
        return self if shape == self.shape else view(self, shape, *whole(shape))

    def spread(self, shape: Dimensions) -> "Step":
        """The array broadcast to a shape."""
        base, (offset, strides) = self.window
        return self if shape == self.shape else view(base, shape, offset, (0,) * (len(shape) - self.ndim) + strides)

    def __add__(self, other: Operand) -> "Step":
        return mapped("Add", self, other)

    def __sub__(self, other: Operand) -> "Step":
        return mapped("Sub", self, other)

    def __rsub__(self, other: Operand) -> "Step":
        return mapped("Sub", other, self)

    def __mul__(self, other: Operand) -> "Step":
        return mapped("Mul", self, other)

    def __truediv__(self, other: Operand) -> "Step":
        return mapped("TrueDiv", self, other)

    def __rtruediv__(self, other: Operand) -> "Step":
        return mapped("TrueDiv", other, self)

    def __pow__(self, other: Operand) -> "Step":
        return mapped("Pow", self, other)

    def __neg__(self) -> "Step":
        return self.args[0] if (self.kind, self.detail) == ("map", "Neg") else mapped("Neg", self)

    def __lt__(self, other: Operand) -> "Step":
        return mapped("LT", self, other)

    def __le__(self, other: Operand) -> "Step":
        return mapped("LE", self, other)

    def __gt__(self, other: Operand) -> "Step":
        return mapped("GT", self, other)

    def __ge__(self, other: Operand) -> "Step":
        return mapped("GE", self, other)

    def __and__(self, other: Operand) -> "Step":
        return mapped("AND", self, other)

    def __or__(self, other: Operand) -> "Step":
        return mapped("OR", self, other)

    def __invert__(self) -> "Step":
        return mapped("Invert", self)

    __radd__, __rmul__ = __add__, __mul__


_interned: WeakValueDictionary[Hashable, Step] = WeakValueDictionary()


def step(kind: str, shape: Dimensions, *args: Step, detail: Hashable = None, slopes: Slopes | None = None) -> Step:
    """The one step with these parts."""
    key = (kind, shape, args, detail, slopes)
    return _interned.get(key) or _interned.setdefault(key, Step(*key))


def as_step(x: Operand) -> Step:
    return x if isinstance(x, Step) else step("constant", (), detail=float(x) + 0.0)


def whole(shape: Dimensions) -> tuple[int, Dimensions]:
    """The window that shows all of an array of this shape."""
    return 0, tuple(math.prod(shape[d + 1 :]) if length != 1 else 0 for d, length in enumerate(shape))


def stored(x: Step) -> Step:
    """The same values, as a step whose elements can lie in memory in C order."""
    return step("map", x.shape, x, detail="Same") if x.kind in ("view", "constant") else x


def view(x: Step, shape: Dimensions, offset: int, strides: Dimensions) -> Step:
    strides = tuple(stride if length != 1 else 0 for length, stride in zip(shape, strides, strict=True))
    if x.kind == "view" and not any(x.detail[1]):
        return view(x.args[0], shape, x.detail[0], (0,) * len(shape))
    if x.kind == "view" and x.detail[1] == whole(x.shape)[1]:
        return view(x.args[0], shape, x.detail[0] + offset, strides)
    if shape == x.shape and (offset, strides) == whole(shape):
        return x
    return step("view", shape, x if x.kind == "constant" else stored(x), detail=(offset, strides))


def folded(x: Step, shape: Dimensions, offset: int, strides: Dimensions, operation: str = "Add") -> Step:
    """The array whose window at `offset` and `strides` has the elements of x combined into it."""
    order = np.argsort(np.negative(strides), kind="stable").tolist()
    if x.size == math.prod(shape) and tuple(strides[d] for d in order) == whole(tuple(x.shape[d] for d in order))[1]:
        return x.transpose(*order).reshape(shape)
    order = longest_last(x.shape)
    return step("fold", shape, x.transpose(*order), detail=(operation, offset, tuple(strides[d] for d in order)))


def reduced(operation: str, x: Step, count: int) -> Step:
    """The last `count` dimensions of x combined by a scalar operation."""
    order = longest_last(x.shape[: x.ndim - count])
    x = x.transpose(*order, *range(len(order), x.ndim))
    shape = x.shape[: len(order)]
    return folded(x, shape, 0, whole(shape)[1] + (0,) * count, operation).transpose(*np.argsort(order))


def mapped(name: str, *operands: Operand) -> Step:
    """A scalar operation on each element. It is done once for elements that only repeat others."""
    args = list(map(as_step, operands))
    shape = np.broadcast_shapes(*(x.shape for x in args))
    if name in _NEUTRAL:
        for x, other in (args, args[::-1]):
            if x.number == _NEUTRAL[name]:
                return other.spread(shape)
    args = [x.spread(shape) for x in args]
    repeated = [all(x.kind == "view" and not x.detail[1][d] for x in args) for d in range(len(shape))]
    distinct = () if all(repeated) else tuple(1 if same else n for n, same in zip(shape, repeated, strict=True))
    if distinct != shape:
        once = (view(x.args[0], distinct, x.detail[0], x.detail[1][: len(distinct)]) for x in args)
        return mapped(name, *once).spread(shape)
    if (order := longest_last(shape)) != sorted(order):
        return mapped(name, *(x.transpose(*order) for x in args)).transpose(*np.argsort(order))
    if name in VECTORISED and args[0].size >= budgets.FEWEST_VECTORISED_ELEMENTS:
        if shape[-1] < _SHORTEST_VECTORISED_ROW:
            return mapped(name, args[0].reshape((args[0].size,))).reshape(shape)
        name = f"Vector{name}"
    return step("map", shape, *args, detail=name)


def with_slopes(value: Step, *slopes: tuple[Step, Operand]) -> Step:
    """The value, whose derivative along each of these steps is as given, and along any other is 0."""
    given = tuple((x.spread(value.shape), as_step(slope)) for x, slope in slopes if x.moves)
    if not (value.moves or given):
        return value
    if (order := longest_last(value.shape)) != sorted(order):
        turned = [(x.transpose(*order), slope.spread(x.shape).transpose(*order)) for x, slope in given]
        return with_slopes(value.transpose(*order), *turned).transpose(*np.argsort(order))
    return step("map", value.shape, value, detail="Same", slopes=given)


def held(x: Step) -> Step:
    """The same value, which is constant under differentiation."""
    return with_slopes(x)


def in_order(roots: Sequence[Step], arguments: Callable[[Step], Sequence[Step]]) -> list[Step]:
    """Every step that the roots need, after its arguments."""
    seen: dict[Step, None] = {}
    pending = [(root, False) for root in roots]
    while pending:
        current, expanded = pending.pop()
        if expanded:
            seen[current] = None
        elif current not in seen:
            pending += [(current, True), *((x, False) for x in arguments(current))]
    return list(seen)
