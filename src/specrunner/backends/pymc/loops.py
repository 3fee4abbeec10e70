"""The graph's loop as an operation of PyTensor, whose gradient is another loop that runs backwards."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.graph import Apply, Op

from specrunner.graph import elementwise as op
from specrunner.graph.arrays import rewriter
from specrunner.graph.gradient import gradient
from specrunner.graph.loops.step import Step, earlier, given
from specrunner.graph.operations.entry import Tensor


@dataclass(frozen=True)
class Loop(Op):
    """A loop whose result has this `shape`. `moving` lists the arguments that depend on unknowns."""

    step: Step
    shape: tuple[int, ...]
    moving: tuple[int, ...]

    def make_node(self, *arguments: Tensor) -> Apply:
        return Apply(self, list(arguments), [pt.tensor(dtype="float64", shape=self.shape)])

    def perform(self, node: Apply, inputs: Any, outputs: Any) -> None:
        outputs[0][0] = self.step.run(inputs, self.shape[-1]) + np.zeros(self.shape)

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Tensor]:
        slopes: Any = LoopGradient(self)(*inputs, outputs[0], cotangents[0], return_list=True)
        by_place = dict(zip(self.moving, slopes, strict=True))
        return [by_place.get(place, pt.zeros(()) * x) for place, x in enumerate(inputs)]

    @cached_property
    def backward(self) -> Step:
        """The step of the gradient's loop. After the slots' own adjoints, it gives those of the moving arguments.

        It is given the arguments, then the slots before the step, and then what later work adds to their adjoints.
        """
        count, slots = self.step.argument_count, range(len(self.step.updates))
        before = [given(count + slot) for slot in slots]
        updates = map(rewriter({earlier(slot): before[slot] for slot in slots}), self.step.updates)
        adjoints = (op.add(earlier(slot), given(count + len(slots) + slot)) for slot in slots)
        variables = [*before, *map(given, self.moving)]
        slopes = gradient(op.add(*map(op.scaled, adjoints, updates)), variables)
        return Step(tuple(slopes[x] for x in variables), (0.0,) * len(variables), count + 2 * len(slots))


@dataclass(frozen=True)
class LoopGradient(Op):
    """The gradient by each moving argument, from the arguments, the loop's result and the gradient by that."""

    loop: Loop

    def make_node(self, *inputs: Tensor) -> Apply:
        return Apply(self, list(inputs), [inputs[place].type() for place in self.loop.moving])

    def perform(self, node: Apply, inputs: Any, outputs: Any) -> None:
        *arguments, result, adjoint = inputs
        before = np.roll(result, 1, axis=-1)
        before[..., 0] = self.loop.step.initial
        series = [*arguments, *np.moveaxis(before, -2, 0), *np.moveaxis(adjoint, -2, 0)]
        slopes = self.loop.backward.run([x[..., ::-1] for x in series], result.shape[-1])[..., ::-1]
        for slot, (place, output) in enumerate(zip(self.loop.moving, outputs, strict=True), result.shape[-2]):
            shared = tuple(d for d, length in enumerate(arguments[place].shape) if length == 1)
            output[0] = slopes[..., slot, :].sum(axis=shared, keepdims=True)
