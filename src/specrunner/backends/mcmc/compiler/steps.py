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

from specrunner.backends.mcmc.compiler.instructions import FORMULAS
from specrunner.backends.mcmc.compiler.vectorised_math import WIDE

type Shape = tuple[int, ...]

_UNCHANGED = {"DisconnectedGrad", "ZeroGrad", "SpecifyShape", "Cast", "Identity", "ViewOp"}
_REDUCTIONS = {"Sum": "Add", "Prod": "Mul", "Max": "Maximum", "Min": "Minimum"}
_ON_SHAPES = {"MakeVector", "Subtensor", "ScalarFromTensor", "TensorFromScalar", "Join"}
# On fewer elements the C library is as quick, and quicker to compile.
_FEWEST_WIDE = 32


class Unsupported(Exception):
    """The graph has an operation for which we write no loop."""


@dataclass(frozen=True, eq=False)
class Step:
    """What `detail` holds depends on `kind`.

    position: its offset among the coordinates. input: its slot, and whether it is whole. constant: its values.
    map: the name of a scalar operation. view: for each dimension of the argument, the one of ours that runs along it,
    or None. take, put: nothing; the second argument holds flat positions. reduce: the operation, and the dimensions.
    cumsum: the dimension. reshape: nothing.
    """

    kind: str
    shape: Shape
    args: tuple["Step", ...] = ()
    detail: Any = None

    @property
    def size(self) -> int:
        return math.prod(self.shape)


def steps_of(outputs: Sequence[Any], coordinates: Sequence[Any], inputs: Sequence[Any]) -> list[Step]:
    """The first output is a log density and the others are its gradient."""
    reader = _Reader()
    offsets = np.cumsum([0, *(math.prod(variable.type.shape) for variable in coordinates)]).tolist()
    found = {v: Step("position", v.type.shape, (), offset) for v, offset in zip(coordinates, offsets, strict=False)}
    found |= {v: Step("input", v.type.shape, (), (slot, v.dtype == "int64")) for slot, v in enumerate(inputs)}

    def step(variable: Any) -> Step:
        if isinstance(variable, Constant):
            return reader.constant(np.asarray(variable.data))
        if variable not in found:
            raise Unsupported(str(variable))
        return found[variable]

    forward = set(toposort(outputs[:1]))
    for node in toposort(outputs):
        found[node.outputs[0]] = reader.read(node, list(map(step, node.inputs)), backward=node not in forward)
    return list(map(step, outputs))


def _only(step: Step) -> float | None:
    """The value of a step that is one constant throughout."""
    step = step.args[0] if step.kind == "view" else step
    return float(step.detail.item()) if step.kind == "constant" and step.size == 1 else None


class _Reader:
    def __init__(self) -> None:
        self.make = cache(lambda kind, shape, args, detail: Step(kind, shape, args, detail))
        self.constants: dict[tuple, Step] = {}

    def constant(self, values: Any) -> Step:
        values = np.asarray(values)
        values = values.astype(np.int64 if values.dtype.kind in "iu" else float)
        key = (values.shape, values.dtype, values.tobytes())
        return self.constants.setdefault(key, Step("constant", values.shape, (), values))

    def view(self, x: Step, shape: Shape, dimensions: Sequence[int | None]) -> Step:
        along = tuple(None if length == 1 else d for d, length in zip(dimensions, x.shape, strict=True))
        if x.kind == "view":
            return self.view(x.args[0], shape, [None if d is None else along[d] for d in x.detail])
        same = shape == x.shape and all(d in (None, i) for i, d in enumerate(along))
        return x if same else self.make("view", shape, (x,), along)

    def spread(self, x: Step, shape: Shape) -> Step:
        return self.view(x, shape, range(len(shape) - len(x.shape), len(shape)))

    def reshape(self, x: Step, shape: Shape) -> Step:
        return x if x.shape == shape else self.make("reshape", shape, (x,), None)

    def map(self, name: str, *args: Step) -> Step:
        shape, one = np.broadcast_shapes(*(arg.shape for arg in args)), self.constant(1.0)
        neutral = {"Add": 0, "Mul": 1, "Pull": 1}.get(name)
        if neutral is not None and len(args) != 2:
            return reduce(lambda a, b: self.map(name, a, b), args)
        if neutral is not None and neutral in (values := list(map(_only, args))):
            return self.spread(args[1 - values.index(neutral)], shape)
        if name in ("Softplus", "Sigmoid"):
            # Of x and of -x, these all share one exponential.
            x, zero = args[0], self.constant(0.0)
            unsigned = x.args[0] if (x.kind, x.detail) == ("map", "Neg") else x
            small = self.map("Exp", self.map("Neg", self.map("Abs", unsigned)))
            if name == "Softplus":
                return self.map("Add", self.map("Maximum", x, zero), self.map("Log1p", small))
            share = self.map("TrueDiv", one, self.map("Add", one, small))
            return self.map("Mul", self.map("Switch", self.map("GT", x, zero), one, small), share)
        if name not in FORMULAS:
            raise Unsupported(name)
        if name in WIDE and math.prod(shape) >= _FEWEST_WIDE:
            name = f"Wide{name}"
        return self.make("map", shape, tuple(self.spread(arg, shape) for arg in args), name)

    def read(self, node: Any, args: list[Step], backward: bool) -> Step:
        operation, x = node.op, args[0] if args else self.constant(0.0)
        name = type(getattr(operation, "scalar_op", None) if type(operation).__name__ == "Elemwise" else operation)
        known = [arg.detail for arg in args if arg.kind == "constant"]
        match name.__name__:
            case unchanged if unchanged in _UNCHANGED:
                return x
            case "Shape":
                return self.constant(np.array(x.shape, dtype=np.int64))
            case "Shape_i":
                return self.constant(x.shape[operation.i])
            case on_shapes if on_shapes in _ON_SHAPES and len(known) == len(args):
                return self.constant(_performed(node, known))
            case "DimShuffle":
                order = list(operation.new_order)
                shape = tuple(1 if d == "x" else x.shape[d] for d in order)
                return self.view(x, shape, [order.index(d) if d in order else None for d in range(len(x.shape))])
            case "Alloc":
                return self.spread(x, tuple(int(_known(arg)) for arg in args[1:]))
            case "Second":
                return self.spread(args[1], np.broadcast_shapes(x.shape, args[1].shape))
            case "Reshape":
                return self.reshape(x, np.empty(x.size, bool).reshape(_known(args[1])).shape)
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
            case scalar if type(operation).__name__ == "Elemwise":
                # What a branch not taken sends back is zero, whatever infinities that branch holds.
                return self.map(
                    {"Mul": "Pull", "TrueDiv": "PullDiv"}.get(scalar, scalar) if backward else scalar, *args
                )
        raise Unsupported(str(operation))

    def sliced(self, operation: Any, x: Step, bounds: list[Step]) -> Step:
        values: list[Any] = [int(_known(bound)) for bound in bounds]
        index: Any = indices_from_subtensor(values, operation.idx_list)
        return self.constant(np.arange(x.size).reshape(x.shape)[tuple(index)])

    def put(self, x: Step, added: Step, places: Step) -> Step:
        return self.map("Add", x, self.make("put", x.shape, (self.spread(added, places.shape), places), None))


def _known(step: Step) -> np.ndarray:
    if step.kind in ("view", "reshape") and step.size == step.args[0].size and len(step.shape) < 2:
        return _known(step.args[0]).reshape(step.shape)
    if step.kind != "constant":
        raise Unsupported("a shape that is computed")
    return step.detail


def _performed(node: Any, values: list[np.ndarray]) -> Any:
    result: list[list[Any]] = [[None]]
    node.op.perform(node, values, result)
    return result[0][0]
