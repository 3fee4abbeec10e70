"""Steps written out as loops in LLVM's language, behind the function that nutpie calls.

Only shapes, slots and our own constants reach the text: nothing of a spec does.
"""

import math
from collections.abc import Sequence
from itertools import accumulate

from specrunner.backends.mcmc.compiler.linear_algebra import ROUTINES, Matrix
from specrunner.backends.mcmc.compiler.schedule import BY_ELEMENT, groups_of, loop_shape, needs
from specrunner.backends.mcmc.compiler.steps import Step, step
from specrunner.numerics.native.emitter import Emitter, Index
from specrunner.numerics.native.instructions import DECLARATIONS
from specrunner.numerics.native.vectorised_math import double

_NEUTRAL = {"Add": 0.0, "Mul": 1.0, "Maximum": -math.inf, "Minimum": math.inf}

# nutpie takes a positive status for a point to step back from, and a negative one for a failure.
_ENTRY = """
define i32 @log_density(i64 %size, ptr %x, ptr %gradient, ptr %density, ptr %inputs) {{
%block = call ptr @malloc(i64 {bytes})
%refused = icmp eq ptr %block, null
br i1 %refused, label %fail, label %run
fail:
ret i32 -1
run:
%address = ptrtoint ptr %block to i64
%negated = sub i64 0, %address
%padding = and i64 %negated, 63
%memory = getelementptr i8, ptr %block, i64 %padding
{pointers}
%status = call i32 @body({arguments})
call void @free(ptr %block)
ret i32 %status
}}
"""


def module_text(density: Step, gradients: Sequence[Step]) -> str:
    """An LLVM module whose function `log_density` computes the density and its gradient."""
    offsets = accumulate((gradient.size for gradient in gradients), initial=0)
    outputs = [step("output", x.shape, x, detail=("%gradient", at)) for x, at in zip(gradients, offsets, strict=False)]
    groups = groups_of([step("output", (), density, detail=("%density", 0)), *outputs])
    writer = _Writer({x for group in groups for x in _read_from_outside(group)})
    for group in groups:
        writer.write(group)
    names = ["%x", "%gradient", "%density", *writer.pointers]
    return "\n".join(
        [
            DECLARATIONS,
            f"define internal i32 @body({', '.join(f'ptr noalias {name}' for name in names)}) noinline {{",
            "%check = alloca double\nstore double 0.0, ptr %check",
            *writer.stack,
            *writer.lines,
            "%sum = load double, ptr %check\n%bad = fcmp uno double %sum, 0.0",
            "%status = select i1 %bad, i32 4, i32 0\nret i32 %status\n}",
            _ENTRY.format(
                bytes=8 * writer.heap + 64,
                pointers="\n".join(writer.pointers.values()),
                arguments=", ".join(f"ptr {name}" for name in names),
            ),
        ]
    )


def _read_from_outside(group: Sequence[Step]) -> set[Step]:
    return {x for member in group for x, _ in needs(member)} - set(group)


class _Writer(Emitter):
    """Writes the function's body. Of the elementwise steps, only those `kept` for other loops are stored."""

    def __init__(self, kept: set[Step]) -> None:
        super().__init__()
        self.kept = kept
        self.stored: dict[Step, str] = {}

    def write(self, group: Sequence[Step]) -> None:
        """Write the loop that computes some steps."""
        first = group[0]
        if first.kind not in BY_ELEMENT:
            self.stored[first] = self.buffer(first.size, 0.0 if first.kind == "backward" else None)
            getattr(self, f"_{first.kind}")(first, self.stored[first])
            return
        for x in group:
            if x in self.kept:
                filled = _NEUTRAL[x.detail[0]] if x.kind == "fold" else 0.0 if x.kind == "put" else None
                self.stored[x] = self.buffer(x.size, filled)
        with self.loops(loop_shape(first)) as index:
            values: dict[Step, str] = {}
            for x in group:
                operands = () if x.kind == "take" else x.args[:1] if x.kind == "put" else x.args
                values[x] = self._element(x, index, [values.get(arg) or self.value(arg, index) for arg in operands])
                if x in self.kept and x.kind not in ("fold", "put"):
                    self.store(self.stored[x], self.flat(x.shape, index), values[x])

    def _element(self, x: Step, index: Index, args: Sequence[str]) -> str:
        """Write one element's work. Returns its value, if the step has one there."""
        match x.kind:
            case "map":
                return args[0] if x.detail == "Same" else self.scalar(x.detail, *args)
            case "count":
                return self.emit(f"sitofp i64 {index[0]} to double")
            case "take":
                return self.load(self.pointer(x.args[0]), self.place(x.args[1], index))
            case "put":
                self.combine("Add", self.stored[x], self.place(x.args[1], index), args[0])
            case "fold":
                operation, *window = x.detail
                self.combine(
                    "Sum" if operation == "Add" else operation, self.stored[x], self.at(index, *window), args[0]
                )
            case "output":
                self.store(x.detail[0], self.flat(x.shape, index, x.detail[1]), args[0])
                # Zero times a value is zero only if that value is finite.
                self.combine("Sum", "%check", "0", self.scalar("Mul", args[0], "0.0"))
        return ""

    def pointer(self, x: Step) -> str:
        """A pointer to the elements of an input, of some coordinates, or of a step that has been stored."""
        if x.kind == "position":
            return self.address("%x", str(x.detail[0]))
        return self._input(x.detail) if x.kind == "input" else self.stored[x]

    def _input(self, slot: int) -> str:
        name = f"%in{slot}"
        self.pointers[name] = f"{name}at = getelementptr ptr, ptr %inputs, i64 {slot}\n{name} = load ptr, ptr {name}at"
        return name

    def place(self, places: Step, index: Index) -> str:
        """One element of an array of positions."""
        return self.load(self.pointer(places), self.flat(places.shape, index), "i64")

    def value(self, x: Step, index: Index) -> str:
        """One element of a step that no longer needs computing."""
        if x.number is not None:
            return double(x.number)
        source, window = x.window
        return self.load(self.pointer(source), self.at(index, *window))

    def _cumsum(self, x: Step, result: str) -> None:
        with self.loops(x.shape[:-1]) as outer:
            total = self.buffer(1, 0.0)
            with self.span(0, x.shape[-1]) as count:
                index = [*outer, self.emit(f"sub nsw i64 {x.shape[-1] - 1}, {count}") if x.detail else count]
                self.combine("Add", total, "0", self.value(x.args[0], index))
                self.store(result, self.flat(x.shape, index), self.load(total, "0"))

    def _matrix(self, x: Step, result: str) -> None:
        with self.loops(x.shape[:-2]) as batch:
            matrices = []
            for y in (x, *x.args):
                source, (offset, strides) = y.window
                start = self.address(self.pointer(source), self.at(batch, offset, strides[:-2]))
                matrices.append(Matrix(self, start, y.shape[-2], y.shape[-1], strides[-2:]))
            ROUTINES[x.detail](*matrices)

    def _callback(self, x: Step, result: str) -> None:
        self.lines.append(f"call void {self._input(x.detail)}(ptr {self.pointer(x.args[0])}, ptr {result})")

    def _loop(self, loop: Step, result: str) -> None:
        with self.loops(loop.shape[:-2]) as series:
            slots = loop.detail.start(self)
            with self.span(0, loop.shape[-1]) as t:
                after = loop.detail.advance(self, slots, [self.value(arg, [*series, t]) for arg in loop.args])
                for slot, value in enumerate(after):
                    self.store(result, self.flat(loop.shape, [*series, str(slot), t]), value)

    def _backward(self, x: Step, result: str) -> None:
        backward, (*arguments, loop, adjoint) = x.detail, x.args
        with self.loops(loop.shape[:-2]) as series:
            slots = backward.step.start(self)
            with self.span(0, loop.shape[-1]) as count:
                t = self.emit(f"sub nsw i64 {loop.shape[-1] - 1}, {count}")
                is_first = self.emit(f"icmp eq i64 {t}, 0")
                before = self.emit(f"select i1 {is_first}, i64 0, i64 {self.emit(f'sub nsw i64 {t}, 1')}")
                given = [self.value(arg, [*series, t]) for arg in arguments]
                for slot, initial in enumerate(backward.forward.initial):
                    held = self.value(loop, [*series, str(slot), before])
                    given.append(self.emit(f"select i1 {is_first}, double {double(initial)}, double {held}"))
                given += [self.value(adjoint, [*series, str(slot), t]) for slot in range(loop.shape[-2])]
                slopes = backward.step.advance(self, slots, given)[loop.shape[-2] :]
                for window, slope in zip(backward.windows, slopes, strict=True):
                    self.combine("Add", result, self.at([*series, t], *window), slope)
