"""The instructions, loops and memory of one function in LLVM's language."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import count

from specrunner.numerics.native.instructions import FORMULAS
from specrunner.numerics.native.vectorised_math import double

type Dimensions = tuple[int, ...]
type Index = Sequence[str]

_LARGEST_ON_STACK = 16


class Emitter:
    """Collects a function's body. Values, pointers and positions are passed around as their names in it."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.stack: list[str] = []
        self.pointers: dict[str, str] = {}
        self.heap, self.serial = 0, count()

    def emit(self, instruction: str) -> str:
        name = f"%v{next(self.serial)}"
        self.lines.append(f"{name} = {instruction}")
        return name

    def scalar(self, operation: str, *args: str) -> str:
        name = f"%v{next(self.serial)}"
        self.lines.append(FORMULAS[operation].format(*args, r=name))
        return name

    @contextmanager
    def span(self, start: str | int, stop: str | int) -> Iterator[str]:
        """A loop around whatever is written meanwhile, which may not run at all. Gives its index."""
        n = f"l{next(self.serial)}"
        self.lines.append(f"br label %{n}before\n{n}before:\n%{n}any = icmp slt i64 {start}, {stop}")
        self.lines.append(f"br i1 %{n}any, label %{n}, label %{n}after\n{n}:")
        self.lines.append(f"%{n}i = phi i64 [{start}, %{n}before], [%{n}next, %{n}end]")
        yield f"%{n}i"
        self.lines.append(f"br label %{n}end\n{n}end:\n%{n}next = add nuw nsw i64 %{n}i, 1")
        self.lines.append(f"%{n}more = icmp ult i64 %{n}next, {stop}")
        self.lines.append(f"br i1 %{n}more, label %{n}, label %{n}after\n{n}after:")

    @contextmanager
    def loops(self, shape: Dimensions) -> Iterator[Index]:
        """Nested loops over a shape. Gives the index along each dimension."""
        with ExitStack() as nest:
            yield [nest.enter_context(self.span(0, length)) if length != 1 else "0" for length in shape]

    @contextmanager
    def unless_zero(self, value: str) -> Iterator[None]:
        """What is written meanwhile is skipped if the value is 0."""
        n, test = f"l{next(self.serial)}", self.emit(f"fcmp une double {value}, 0.0")
        self.lines.append(f"br i1 {test}, label %{n}, label %{n}after\n{n}:")
        yield
        self.lines.append(f"br label %{n}after\n{n}after:")

    def flat(self, shape: Dimensions, index: Index, offset: int = 0) -> str:
        """The position of an element, counted in C order from `offset`."""
        return self.at(index, offset, tuple(math.prod(shape[d + 1 :]) for d in range(len(shape))))

    def at(self, index: Index, offset: int, strides: Dimensions) -> str:
        """The position of an element, given how far apart neighbours lie along each dimension."""
        place = str(offset)
        for i, stride in zip(index, strides, strict=True):
            if stride:
                part = i if stride == 1 else self.emit(f"mul nsw i64 {i}, {stride}")
                place = part if place == "0" else self.emit(f"add nsw i64 {place}, {part}")
        return place

    def address(self, pointer: str, place: str) -> str:
        return pointer if place == "0" else self.emit(f"getelementptr inbounds double, ptr {pointer}, i64 {place}")

    def load(self, pointer: str, place: str, kind: str = "double") -> str:
        return self.emit(f"load {kind}, ptr {self.address(pointer, place)}")

    def store(self, pointer: str, place: str, value: str) -> None:
        self.lines.append(f"store double {value}, ptr {self.address(pointer, place)}")

    def combine(self, operation: str, pointer: str, place: str, value: str) -> None:
        """Update one stored element by a scalar operation with `value`."""
        self.store(pointer, place, self.scalar(operation, self.load(pointer, place), value))

    def variable(self, kind: str, value: str) -> str:
        """A pointer to one value of this type, which is set here."""
        name = f"%b{next(self.serial)}"
        self.stack.append(f"{name} = alloca {kind}")
        self.lines.append(f"store {kind} {value}, ptr {name}")
        return name

    def buffer(self, size: int, filled: float | None = None) -> str:
        """A pointer to new memory for this many doubles."""
        name = f"%b{next(self.serial)}"
        if size <= _LARGEST_ON_STACK:
            self.stack.append(f"{name} = alloca [{size} x double]")
        else:
            self.pointers[name] = f"{name} = getelementptr double, ptr %memory, i64 {self.heap}"
            self.heap += size + -size % 8
        if filled is not None:
            with self.loops((size,)) as (i,):
                self.store(name, i, double(filled))
        return name
