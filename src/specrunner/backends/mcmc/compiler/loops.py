"""Steps written out as loops in LLVM's language, behind the function that nutpie calls.

Only shapes, slots and our own constants reach the text: nothing of a spec does.
"""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate, repeat

from specrunner.backends.mcmc.compiler.linear_algebra import ROUTINES, Matrix
from specrunner.backends.mcmc.compiler.steps import ArrayStep
from specrunner.numerics.native.emitter import Emitter, Index
from specrunner.numerics.native.instructions import CALLS, DECLARATIONS
from specrunner.numerics.native.vectorised_math import double

_NEUTRAL = {"Add": 0.0, "Mul": 1.0, "Maximum": -math.inf, "Minimum": math.inf}

# nutpie takes a positive status for a point to step back from, and a negative one for a failure.
_ENTRY = """
define i32 @log_density(i64 %size, ptr %x, ptr %gradient, ptr %density, ptr %inputs) {{
%memory = call ptr @malloc(i64 {bytes})
%refused = icmp eq ptr %memory, null
br i1 %refused, label %fail, label %run
fail:
ret i32 -1
run:
{pointers}
%status = call i32 @body({arguments})
call void @free(ptr %memory)
ret i32 %status
}}
"""


def module_text(density: ArrayStep, gradients: Sequence[ArrayStep]) -> str:
    """An LLVM module whose function `log_density` computes the density and its gradient."""
    writer = _Writer([density, *gradients])
    offsets = accumulate((gradient.size for gradient in gradients), initial=0)
    for step, name, offset in [(density, "%density", 0), *zip(gradients, repeat("%gradient"), offsets)]:
        writer.prepare(step)
        with writer.loops(step.shape) as index:
            value = writer.value(step, index)
            writer.store(name, writer.flat(step.shape, index, offset), value)
            # Zero times a value is zero only if that value is finite.
            writer.combine("Sum", "%check", "0", writer.scalar("Mul", value, "0.0"))
    names = ["%x", "%gradient", "%density", *writer.pointers]
    return "\n".join(
        [
            DECLARATIONS,
            *writer.constants,
            f"define internal i32 @body({', '.join(f'ptr noalias {name}' for name in names)}) noinline {{",
            "%check = alloca double\nstore double 0.0, ptr %check",
            *writer.stack,
            *writer.lines,
            "%sum = load double, ptr %check\n%bad = fcmp uno double %sum, 0.0",
            "%status = select i1 %bad, i32 4, i32 0\nret i32 %status\n}",
            _ENTRY.format(
                bytes=8 * (writer.heap + 1),
                pointers="\n".join(writer.pointers.values()),
                arguments=", ".join(f"ptr {name}" for name in names),
            ),
        ]
    )


class _Writer(Emitter):
    """Writes the function's body. A step is computed inside the loop that uses it, or stored if it is used twice."""

    def __init__(self, roots: Sequence[ArrayStep]) -> None:
        super().__init__()
        self.constants: list[str] = []
        self.stored: dict[ArrayStep, str] = {}
        self.prepared: set[ArrayStep] = set()
        self.uses: Counter[ArrayStep] = Counter()
        # A view may repeat its argument, so it counts as two uses.
        pending = [(root, 1) for root in roots]
        while pending:
            step, times = pending.pop()
            if not self.uses[step]:
                pending += [(arg, 2 if step.kind == "view" else 1) for arg in step.args]
            self.uses[step] += times

    def prepare(self, step: ArrayStep) -> None:
        """Write the loops that must have run before the step's elements can be read."""
        if step in self.prepared:
            return
        self.prepared.add(step)
        for arg in step.args:
            self.prepare(arg)
        if step.kind in ("take", "reshape"):
            self.pointer(step.args[0])
        # A call keeps a loop from being vectorised, so it gets a loop of its own.
        alone = step.kind == "map" and (self.uses[step] > 1 or step.detail in CALLS)
        if alone or step.kind in ("reduce", "put", "cumsum", "reshape", "matrix", "loop", "part"):
            self.pointer(step)

    def pointer(self, step: ArrayStep) -> str:
        """A pointer to the step's elements, which are stored on first use."""
        if step not in self.stored:
            self.stored[step] = self._store_all(step)
        return self.stored[step]

    def _store_all(self, step: ArrayStep) -> str:
        match step.kind:
            case "input":
                name = f"%in{step.detail[0]}"
                slot = f"{name}at = getelementptr ptr, ptr %inputs, i64 {step.detail[0]}"
                self.pointers[name] = f"{slot}\n{name} = load ptr, ptr {name}at"
            case "constant":
                name = f"@c{next(self.serial)}"
                kind, text = ("i64", str) if step.holds_integers else ("double", double)
                values = ", ".join(f"{kind} {text(value)}" for value in step.detail.ravel().tolist())
                self.constants.append(f"{name} = private constant [{step.size} x {kind}] [{values}]")
            case "reshape":
                name = self.pointer(step.args[0])
            case "reduce":
                (operation, over), (x,) = step.detail, step.args
                name = self.buffer(step.size, _NEUTRAL[operation])
                with self.loops(x.shape) as index:
                    place = self.flat(step.shape, [i for d, i in enumerate(index) if d not in over])
                    self.combine("Sum" if operation == "Add" else operation, name, place, self.value(x, index))
            case "put":
                name, (x, places) = self.buffer(step.size, 0.0), step.args
                with self.loops(x.shape) as index:
                    self.combine("Add", name, self.place(places, index), self.value(x, index))
            case "cumsum":
                along, name = step.detail, self.buffer(step.size)
                others = tuple(1 if d == along else length for d, length in enumerate(step.shape))
                sums = self.buffer(math.prod(others), 0.0)
                with self.loops(step.shape) as index:
                    place = self.flat(others, ["0" if d == along else i for d, i in enumerate(index)])
                    self.combine("Add", sums, place, self.value(step.args[0], index))
                    self.store(name, self.flat(step.shape, index), self.load(sums, place))
            case "loop":
                name = self._forward(step)
            case "gradient":
                name = self._backward(step)
            case "part":
                name = self.address(self.pointer(step.args[0]), str(step.detail))
            case "matrix":
                sources, name = [*map(self.pointer, step.args)], self.buffer(step.size, 0.0)
                with self.loops(step.shape[:-2]) as batch:
                    stacks = zip((name, *sources), (step, *step.args), strict=True)
                    starts = [(self.address(at, self.flat(x.shape, [*batch, "0", "0"])), x) for at, x in stacks]
                    ROUTINES[step.detail](*(Matrix(self, start, *x.shape[-2:]) for start, x in starts))
            case "map" if step.detail.startswith("Vector") and len(step.shape) > 1:
                # As one long loop, since the last dimension may be too short to vectorise.
                source, name = self.pointer(step.args[0]), self.buffer(step.size)
                with self.loops((step.size,)) as (i,):
                    self.store(name, i, self.scalar(step.detail, self.load(source, i)))
            case _:
                name = self.buffer(step.size)
                with self.loops(step.shape) as index:
                    self.store(name, self.flat(step.shape, index), self.value(step, index))
        return name

    def _forward(self, loop: ArrayStep) -> str:
        """Write a loop over time. Returns the pointer to its slots after each step."""
        name, step = self.buffer(loop.size), loop.detail.step
        with self.loops(loop.shape[:-2]) as series:
            slots = step.start(self)
            with self.span(0, loop.shape[-1]) as t:
                after = step.advance(self, slots, [self.value(arg, [*series, t]) for arg in loop.args])
                for slot, value in enumerate(after):
                    self.store(name, self.flat(loop.shape, [*series, str(slot), t]), value)
        return name

    def _backward(self, gradient: ArrayStep) -> str:
        """Write a loop's gradient, from its last step to its first. Returns the pointer to the arguments' gradients."""
        (loop, shapes), (*arguments, result, adjoint) = gradient.detail, gradient.args
        name, last = self.buffer(gradient.size, 0.0), loop.shape[-1] - 1
        with self.loops(loop.shape[:-2]) as series:
            slots = loop.backward.start(self)
            with self.span(0, last + 1) as count:
                t = self.emit(f"sub nsw i64 {last}, {count}")
                is_first = self.emit(f"icmp eq i64 {t}, 0")
                before = self.emit(f"select i1 {is_first}, i64 0, i64 {self.emit(f'sub nsw i64 {t}, 1')}")
                given = [self.value(arg, [*series, t]) for arg in arguments]
                for slot, initial in enumerate(loop.step.initial):
                    held = self.value(result, [*series, str(slot), before])
                    given.append(self.emit(f"select i1 {is_first}, double {double(initial)}, double {held}"))
                given += [self.value(adjoint, [*series, str(slot), t]) for slot in range(loop.shape[-2])]
                slopes = loop.backward.advance(self, slots, given)[loop.shape[-2] :]
                offsets = accumulate(map(math.prod, shapes), initial=0)
                for shape, offset, slope in zip(shapes, offsets, slopes, strict=False):
                    index = [i if length > 1 else "0" for i, length in zip([*series, t], shape, strict=True)]
                    self.combine("Add", name, self.flat(shape, index, offset), slope)
        return name

    def place(self, places: ArrayStep, index: Index) -> str:
        """One element of an array of positions."""
        return self.load(self.pointer(places), self.flat(places.shape, index), "i64")

    def value(self, step: ArrayStep, index: Index) -> str:
        """One element of a step, loaded if it is stored and computed otherwise."""
        if step.kind == "constant" and step.size == 1:
            return double(float(step.detail.item()))
        if step.holds_integers:
            return self.emit(f"sitofp i64 {self.place(step, index)} to double")
        if step in self.stored or step.kind in ("input", "constant"):
            return self.load(self.pointer(step), self.flat(step.shape, index))
        match step.kind:
            case "position":
                return self.load("%x", self.flat(step.shape, index, step.detail))
            case "view":
                return self.value(step.args[0], ["0" if d is None else index[d] for d in step.detail])
            case "take":
                return self.load(self.pointer(step.args[0]), self.place(step.args[1], index))
        return self.scalar(step.detail, *(self.value(arg, index) for arg in step.args))
