"""One step of a loop, as formulas in single numbers; its machine code; and the running of it over arrays."""

import ctypes
import math
from collections.abc import Mapping, Sequence
from functools import cache, cached_property, lru_cache

import numpy as np

from specrunner.frozen import frozen
from specrunner.graph.evaluation import Evaluator
from specrunner.graph.loops.instructions import instruction
from specrunner.graph.nodes import Node, Symbol, unknown, walk
from specrunner.numerics.native import machine
from specrunner.numerics.native.emitter import Emitter
from specrunner.numerics.native.instructions import DECLARATIONS

_RUN = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64)


@cache
def earlier(slot: int) -> Node:
    """The placeholder for what a slot held after the step before."""
    return unknown(Symbol(f"earlier{slot}", region="placeholder"))


@cache
def given(place: int) -> Node:
    """The placeholder for one of the loop's arguments, at this step."""
    return unknown(Symbol(f"given{place}", region="placeholder"))


@frozen
class Step:
    """The new value of each slot, in terms of `earlier` and `given`. The slots start as `initial`."""

    updates: tuple[Node, ...]
    initial: tuple[float, ...]
    argument_count: int

    @cached_property
    def nodes(self) -> list[Node]:
        return walk(self.updates)

    def __repr__(self) -> str:
        """The whole of the formulas, since compiled code is cached under this text."""
        place = {node: i for i, node in enumerate(self.nodes)}
        lines = [(node.op, node.attr, *map(place.get, node.args)) if node.args else node for node in self.nodes]
        return repr((lines, [place[update] for update in self.updates], self.initial))

    def write(self, code: Emitter, before: Sequence[str], arguments: Sequence[str]) -> list[str]:
        """Write the instructions of one step. Returns the new value of each slot."""
        values = {earlier(i): x for i, x in enumerate(before)} | {given(i): x for i, x in enumerate(arguments)}
        for node in self.nodes:
            if node.op != "unknown":
                values[node] = instruction(code, node, [values[arg] for arg in node.args])
        return [values[update] for update in self.updates]

    def start(self, code: Emitter) -> list[str]:
        """Write the memory of each slot, with its initial value. Returns the pointers."""
        return [code.buffer(1, value) for value in self.initial]

    def advance(self, code: Emitter, slots: Sequence[str], arguments: Sequence[str]) -> list[str]:
        """Write one step that updates the memory from `start`. Returns the new values."""
        after = self.write(code, [code.load(slot, "0") for slot in slots], arguments)
        for slot, value in zip(slots, after, strict=True):
            code.store(slot, "0", value)
        return after

    def run(self, arguments: Sequence[np.ndarray], length: int) -> np.ndarray:
        """The slots after every step, in the shape (..., slots, length). Time is the arguments' last dimension."""
        batch = np.broadcast_shapes(*(x.shape[:-1] for x in arguments))
        rows = [_in_rows(np.asarray(x, dtype=float), batch) for x in arguments]
        result = np.empty((math.prod(batch), len(self.updates), length))
        if function := _compiled(self):
            table = [(x.ctypes.data, x.shape[1] * (len(x) > 1), x.shape[1] > 1) for x in rows]
            addresses = np.array(table, dtype=np.uintp)
            _RUN(function.address)(addresses.ctypes.data, result.ctypes.data, len(result), length)
        else:
            self._interpret(rows, result)
        return result.reshape(*batch, len(self.updates), length)

    def _interpret(self, rows: Sequence[np.ndarray], result: np.ndarray) -> None:
        """Fill the result by NumPy, one step at a time."""
        evaluator, slots = Evaluator(self.updates), [np.array([value]) for value in self.initial]
        for t in range(result.shape[-1]):
            bindings: Mapping[Node, np.ndarray] = {earlier(i): x for i, x in enumerate(slots)} | {
                given(i): x[:, t % x.shape[1]] for i, x in enumerate(rows)
            }
            slots = evaluator.at(bindings)
            for i, values in enumerate(slots):
                result[:, i, t] = values


def _in_rows(x: np.ndarray, batch: tuple[int, ...]) -> np.ndarray:
    """A contiguous matrix with a row for each series, or just one if they all share it."""
    if x.size != x.shape[-1]:
        x = np.broadcast_to(x, (*batch, x.shape[-1]))
    return np.ascontiguousarray(x.reshape(-1, x.shape[-1]))


@lru_cache(maxsize=256)
def _compiled(step: Step) -> machine.NativeFunction | None:
    """The whole loop as a function of a table of the arguments' addresses and strides; None without LLVM."""
    code = Emitter()
    table = [
        [code.load("%table", str(3 * i + j), kind) for j, kind in enumerate(("ptr", "i64", "i64"))]
        for i in range(step.argument_count)
    ]

    def place(*products: tuple[str, str]) -> str:
        first, second = (code.emit(f"mul nsw i64 {a}, {b}") for a, b in products)
        return code.emit(f"add nsw i64 {first}, {second}")

    with code.span(0, "%count") as series:
        slots = step.start(code)
        with code.span(0, "%length") as t:
            arguments = [code.load(x, place((series, across), (t, along))) for x, across, along in table]
            for i, value in enumerate(step.advance(code, slots, arguments)):
                row = place((series, str(len(slots))), (str(i), "1"))
                code.store("%result", place((row, "%length"), (t, "1")), value)
    head = "define void @run(ptr noalias %table, ptr noalias %result, i64 %count, i64 %length) {"
    text = "\n".join([DECLARATIONS, head, *code.stack, *code.lines, "ret void\n}"])
    try:
        return machine.load(machine.object_code(text), "run")
    except (ImportError, OSError):
        return None
