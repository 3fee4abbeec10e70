"""A PyTensor graph read as a few kinds of step on arrays of known shape, with equal steps merged."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, reduce
from typing import Any

import numpy as np
from pytensor.graph.basic import Constant
from pytensor.graph.traversal import toposort
from pytensor.tensor.subtensor import indices_from_subtensor

from specrunner import budgets
from specrunner.numerics.native.emitter import Dimensions
from specrunner.numerics.native.instructions import FORMULAS
from specrunner.numerics.native.vectorised_math import VECTORISED

_UNCHANGED = {"DisconnectedGrad", "ZeroGrad", "SpecifyShape", "Cast", "Identity", "ViewOp"}
_REDUCTIONS = {"Sum": "Add", "Prod": "Mul", "Max": "Maximum", "Min": "Minimum"}
_IDENTITIES = {"Add": 0, "Mul": 1, "StrongZeroMul": 1}
# What a branch not taken sends back to the gradient is zero, whatever infinities that branch holds.
_BACKWARD = {"Mul": "StrongZeroMul", "TrueDiv": "StrongZeroDiv"}
_ON_SHAPES = {"MakeVector", "Subtensor", "ScalarFromTensor", "TensorFromScalar", "Join", "ARange"}
_LONGEST_SHAPE = 8
_BERNOULLI_NUMBERS = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730)


class Unsupported(Exception):
    """The graph has an operation for which we write no loop."""


@dataclass(frozen=True, eq=False)
class ArrayStep:
    """One array in the computation.

    | kind     | its value                                   | `detail`                                                |
    |----------|---------------------------------------------|---------------------------------------------------------|
    | position | some of the sampler's coordinates           | the offset of the first                                 |
    | input    | data                                        | its slot, and whether it holds integers                 |
    | constant | fixed in the code                           | the values                                              |
    | map      | a scalar operation on each element          | its name in `FORMULAS`                                  |
    | view     | the argument, transposed or repeated        | for each of its dimensions, ours along it or None       |
    | take     | the argument at the second's flat positions |                                                         |
    | put      | the argument summed into those positions    |                                                         |
    | reduce   | a sum, product, maximum or minimum          | the operation, and the dimensions                       |
    | cumsum   | running sums                                | the dimension                                           |
    | matrix   | a function of each of a stack of matrices   | its name in `ROUTINES`                                  |
    | loop     | the slots after each step of a loop         | its `Loop`                                              |
    | gradient | that loop's gradients, end to end           | its `Loop`, and the shape of each                       |
    | part     | one of those                                | the offset of its first element                         |
    | reshape  | the same elements in the same order         |                                                         |
    """

    kind: str
    shape: Dimensions
    args: tuple["ArrayStep", ...] = ()
    detail: Any = None

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def holds_integers(self) -> bool:
        return self.detail[1] if self.kind == "input" else self.kind == "constant" and self.detail.dtype.kind == "i"


def steps_of(outputs: Sequence[Any], coordinates: Sequence[Any], inputs: Sequence[Any]) -> list[ArrayStep]:
    """The step that computes each output. The first output is a log density, and the others are its gradient."""
    reader = _Reader()
    offsets = np.cumsum([0, *(math.prod(variable.type.shape) for variable in coordinates)]).tolist()
    steps = {
        v: ArrayStep("position", v.type.shape, (), offset) for v, offset in zip(coordinates, offsets, strict=False)
    }
    steps |= {v: ArrayStep("input", v.type.shape, (), (slot, v.dtype == "int64")) for slot, v in enumerate(inputs)}

    def step(variable: Any) -> ArrayStep:
        if isinstance(variable, Constant):
            return reader.constant(np.asarray(variable.data))
        if variable not in steps:
            raise Unsupported(str(variable))
        return steps[variable]

    forward = set(toposort(outputs[:1]))
    for node in toposort(outputs):
        args = list(map(step, node.inputs))
        if type(node.op).__name__ == "LoopGradient":
            steps.update(zip(node.outputs, reader.loop_gradients(node.op.loop, args), strict=True))
        else:
            steps[node.outputs[0]] = reader.read(node, args, backward=node not in forward)
    return list(map(step, outputs))


def _uniform_value(step: ArrayStep) -> float | None:
    """The value of a step that is one constant throughout, else None."""
    step = step.args[0] if step.kind == "view" else step
    return float(step.detail.item()) if step.kind == "constant" and step.size == 1 else None


class _Reader:
    """Makes steps from PyTensor's nodes. Equal steps are one object."""

    def __init__(self) -> None:
        self.make = cache(lambda kind, shape, args, detail: ArrayStep(kind, shape, args, detail))
        self.constants: dict[tuple, ArrayStep] = {}

    def constant(self, values: Any) -> ArrayStep:
        values = np.asarray(values)
        values = values.astype(np.int64 if values.dtype.kind in "iu" else float)
        key = (values.shape, values.dtype, values.tobytes())
        return self.constants.setdefault(key, ArrayStep("constant", values.shape, (), values))

    def view(self, x: ArrayStep, shape: Dimensions, dimensions: Sequence[int | None]) -> ArrayStep:
        """x with each of its dimensions running along the given one of `shape`."""
        along = tuple(None if length == 1 else d for d, length in zip(dimensions, x.shape, strict=True))
        if x.kind == "view":
            return self.view(x.args[0], shape, [None if d is None else along[d] for d in x.detail])
        same = shape == x.shape and all(d in (None, i) for i, d in enumerate(along))
        return x if same else self.make("view", shape, (x,), along)

    def spread(self, x: ArrayStep, shape: Dimensions) -> ArrayStep:
        """x broadcast to a shape."""
        return self.view(x, shape, range(len(shape) - len(x.shape), len(shape)))

    def reshape(self, x: ArrayStep, shape: Dimensions) -> ArrayStep:
        return x if x.shape == shape else self.make("reshape", shape, (x,), None)

    def map(self, name: str, *args: ArrayStep) -> ArrayStep:
        """A scalar operation on each element. Adding 0 and multiplying by 1 are left out."""
        shape = np.broadcast_shapes(*(arg.shape for arg in args))
        if name in _IDENTITIES:
            if len(args) != 2:
                return reduce(lambda a, b: self.map(name, a, b), args)
            for arg, other in (args, args[::-1]):
                if _uniform_value(arg) == _IDENTITIES[name]:
                    return self.spread(other, shape)
        if name in ("Softplus", "Sigmoid"):
            return self.logistic(name, args[0])
        if name in ("TriGamma", "PolyGamma") and (order := _uniform_value(args[0]) if args[1:] else 1) in (1, 2):
            return self.polygamma(int(order), args[-1])
        if name not in FORMULAS:
            raise Unsupported(name)
        if name in VECTORISED and math.prod(shape) >= budgets.FEWEST_VECTORISED_ELEMENTS:
            name = f"Vector{name}"
        return self.make("map", shape, tuple(self.spread(arg, shape) for arg in args), name)

    def logistic(self, name: str, x: ArrayStep) -> ArrayStep:
        """Softplus or Sigmoid, through exp(-|x|), which both share at x and at -x."""
        zero, one = self.constant(0.0), self.constant(1.0)
        unsigned = x.args[0] if (x.kind, x.detail) == ("map", "Neg") else x
        small = self.map("Exp", self.map("Neg", self.map("Abs", unsigned)))
        if name == "Softplus":
            return self.map("Add", self.map("Maximum", x, zero), self.map("Log1p", small))
        share = self.map("TrueDiv", one, self.map("Add", one, small))
        return self.map("Mul", self.map("Switch", self.map("GT", x, zero), one, small), share)

    def polygamma(self, order: int, x: ArrayStep) -> ArrayStep:
        """The first or second derivative of digamma: ten terms of Hurwitz's zeta, then Euler and Maclaurin's series."""

        def of(name: str, *args: ArrayStep | float) -> ArrayStep:
            return self.map(name, *(arg if isinstance(arg, ArrayStep) else self.constant(float(arg)) for arg in args))

        negative = of("LT", x, 0)
        mirrored = of("Switch", negative, of("Sub", 1, x), x)
        *near, far = (of("Reciprocal", of("Add", mirrored, k)) for k in range(11))
        series = self.constant(0.0)
        for k, number in reversed(list(enumerate(_BERNOULLI_NUMBERS, 1))):
            series = of("Mul", of("Add", series, number * (2 * k + 1) ** (order - 1)), of("Sqr", far))
        rest = of("Mul", *[far] * order, of("Add", 1, of("Mul", order / 2, far), series))
        size = of("Add", rest, *(of("Mul", order, *[term] * (order + 1)) for term in near))
        angle = of("Mul", math.pi, x)
        pole = of("TrueDiv", math.pi**2, of("Sqr", of("Sin", angle)))
        if order == 1:
            return of("Switch", negative, of("Sub", pole, size), size)
        return of(
            "Sub", of("Switch", negative, of("TrueDiv", of("Mul", -2 * math.pi, pole), of("Tan", angle)), 0), size
        )

    def matrix(self, routine: str, *args: ArrayStep) -> ArrayStep:
        """A routine of linear algebra, on stacks of matrices that are broadcast together."""
        batch = np.broadcast_shapes(*(arg.shape[:-2] for arg in args))
        # Adding 0 turns whole numbers into doubles.
        args = tuple(
            self.make("map", x.shape, (x, self.spread(self.constant(0.0), x.shape)), "Add") if x.holds_integers else x
            for x in args
        )
        stacks = tuple(self.spread(arg, (*batch, *arg.shape[-2:])) for arg in args)
        return self.make("matrix", (*batch, args[0].shape[-2], args[-1].shape[-1]), stacks, routine)

    def along_loop(self, loop: Any, args: list[ArrayStep]) -> tuple[ArrayStep, ...]:
        """A loop's arguments, with a value for each series and step."""
        return tuple(self.spread(arg, (*loop.shape[:-2], loop.shape[-1])) for arg in args)

    def loop_gradients(self, loop: Any, args: list[ArrayStep]) -> list[ArrayStep]:
        """The gradient by each of a loop's moving arguments, all found in one pass."""
        shapes = tuple(args[place].shape for place in loop.moving)
        *offsets, size = np.cumsum([0, *map(math.prod, shapes)]).tolist()
        inputs = (*self.along_loop(loop, args[:-2]), args[-2], self.spread(args[-1], loop.shape))
        whole = self.make("gradient", (size,), inputs, (loop, shapes))
        return [self.make("part", shape, (whole,), offset) for shape, offset in zip(shapes, offsets, strict=True)]

    def read(self, node: Any, args: list[ArrayStep], backward: bool) -> ArrayStep:
        """The step for one PyTensor node. `backward` says that only the gradient needs it."""
        operation, x = node.op, args[0] if args else self.constant(0.0)
        elementwise = type(operation).__name__ == "Elemwise"
        known = [arg.detail for arg in args if arg.kind == "constant"]
        operation = getattr(operation, "core_op", operation)
        # Arithmetic on shapes.
        lengths = len(known) == len(args) > 0 and all(arg.holds_integers and arg.size <= _LONGEST_SHAPE for arg in args)
        if lengths and (elementwise or type(operation).__name__ == "DimShuffle"):
            return self.constant(_computed_by_pytensor(node, known))
        match type(operation.scalar_op if elementwise else operation).__name__:
            case unchanged if unchanged in _UNCHANGED:
                return x
            case "Shape":
                return self.constant(np.array(x.shape, dtype=np.int64))
            case "Shape_i":
                return self.constant(x.shape[operation.i])
            case on_shapes if on_shapes in _ON_SHAPES and len(known) == len(args):
                return self.constant(_computed_by_pytensor(node, known))
            case "DimShuffle":
                order = list(operation.new_order)
                shape = tuple(1 if d == "x" else x.shape[d] for d in order)
                return self.view(x, shape, [order.index(d) if d in order else None for d in range(len(x.shape))])
            case "Alloc":
                return self.spread(x, tuple(int(_constant_values(arg)) for arg in args[1:]))
            case "Second":
                return self.spread(args[1], np.broadcast_shapes(x.shape, args[1].shape))
            case "Reshape":
                return self.reshape(x, np.empty(x.size, bool).reshape(_constant_values(args[1])).shape)
            case reduction if reduction in _REDUCTIONS:
                over = tuple(range(len(x.shape)) if operation.axis is None else operation.axis)
                shape = tuple(length for d, length in enumerate(x.shape) if d not in over)
                return self.make("reduce", shape, (x,), (_REDUCTIONS[reduction], over))
            case "CumOp" if operation.mode == "add":
                return self.make("cumsum", x.shape, (x,), operation.axis % len(x.shape))
            case "AdvancedSubtensor" | "AdvancedSubtensor1" if len(x.shape) == len(args[1].shape) == 1:
                return self.make("take", args[1].shape, tuple(args), None)
            case "AdvancedIncSubtensor" | "AdvancedIncSubtensor1" if not operation.set_instead_of_inc:
                return self.put(x, args[1], args[2])
            case "Subtensor":
                places = self.sliced(operation, x, args[1:])
                return self.make("take", places.shape, (x, places), None)
            case "IncSubtensor" if not operation.set_instead_of_inc:
                return self.put(x, args[1], self.sliced(operation, x, args[2:]))
            case "Loop":
                return self.make("loop", operation.shape, self.along_loop(operation, args), operation)
            case "Cholesky" if operation.lower:
                return self.matrix("cholesky", x)
            case "MatrixInverse":
                return self.matrix("inverse", x)
            case "Dot" if all(len(arg.shape) > 1 for arg in args):
                return self.matrix("product", *args)
            case "SolveTriangular" if operation.b_ndim == 2 and not operation.unit_diagonal:
                return self.matrix("forward substitution" if operation.lower else "back substitution", *args)
            case "ExtractDiag":
                flat = np.arange(x.size).reshape(x.shape)
                places = self.constant(flat.diagonal(operation.offset, operation.axis1, operation.axis2))
                return self.make("take", places.shape, (x, places), None)
            case "AllocDiag" if (operation.offset, operation.axis1, operation.axis2) == (0, 0, 1):
                shape = (*x.shape, x.shape[-1])
                places = self.constant(np.arange(math.prod(shape)).reshape(shape).diagonal(0, -2, -1))
                return self.make("put", shape, (x, places), None)
            case scalar if elementwise:
                return self.map(_BACKWARD.get(scalar, scalar) if backward else scalar, *args)
        raise Unsupported(str(operation))

    def sliced(self, operation: Any, x: ArrayStep, bounds: list[ArrayStep]) -> ArrayStep:
        """The flat positions in x that a slice selects."""
        values: list[Any] = [int(_constant_values(bound)) for bound in bounds]
        index: Any = indices_from_subtensor(values, operation.idx_list)
        return self.constant(np.arange(x.size).reshape(x.shape)[tuple(index)])

    def put(self, x: ArrayStep, added: ArrayStep, places: ArrayStep) -> ArrayStep:
        """x with `added` added at these flat positions."""
        return self.map("Add", x, self.make("put", x.shape, (self.spread(added, places.shape), places), None))


def _constant_values(step: ArrayStep) -> np.ndarray:
    if step.kind in ("view", "reshape") and step.size == step.args[0].size and len(step.shape) < 2:
        return _constant_values(step.args[0]).reshape(step.shape)
    if step.kind != "constant":
        raise Unsupported("a shape that is computed")
    return step.detail


def _computed_by_pytensor(node: Any, values: list[np.ndarray]) -> Any:
    result: list[list[Any]] = [[None]]
    typed = [np.asarray(x, dtype=variable.dtype) for x, variable in zip(values, node.inputs, strict=True)]
    node.op.perform(node, typed, result)
    return result[0][0]
