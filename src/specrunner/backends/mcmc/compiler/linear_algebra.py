"""Matrix products, factors, solves and inverses as loops. Each routine fills its first argument.

They are not LAPACK's, whose threads would compete with the chains' and whose sums depend on how many it has.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from specrunner.frozen import frozen
from specrunner.numerics.native.emitter import Dimensions, Emitter

# A panel is some neighbouring columns. Its part of a row is summed in registers, as a few vectors.
_LONGEST_VECTOR, _MOST_VECTORS = 8, 6

type _Part = list[str]


@frozen
class Matrix:
    """A matrix in memory. Reading or setting an element writes the instructions that do so."""

    code: Emitter
    pointer: str
    rows: int
    columns: int
    strides: Dimensions

    def __getitem__(self, index: tuple[str, str]) -> str:
        return self.code.load(self.pointer, self.code.at(index, 0, self.strides))

    def __setitem__(self, index: tuple[str, str], value: str) -> None:
        self.code.store(self.pointer, self.code.at(index, 0, self.strides), value)

    @property
    def lanes(self) -> int:
        """The length of a vector: a power of 2, since LLVM takes any other apart."""
        return min(_LONGEST_VECTOR, 2 ** int(math.log2(self.columns)))

    @property
    def width(self) -> int:
        """That of a panel, such that the panels overlap little."""
        needed, most = math.ceil(self.columns / self.lanes), min(_MOST_VECTORS, self.columns // self.lanes)
        return self.lanes * math.ceil(needed / math.ceil(needed / most))

    @property
    def vector(self) -> str:
        return f"<{self.lanes} x double>"

    @contextmanager
    def panels(self, first_column: str = "0") -> Iterator[str]:
        """A loop over the panels from this column on. Gives where each starts; the last may overlap the one before."""
        code = self.code
        with code.span(code.emit(f"udiv i64 {first_column}, {self.width}"), math.ceil(self.columns / self.width)) as p:
            start, last = code.emit(f"mul nsw i64 {p}, {self.width}"), self.columns - self.width
            yield code.emit(f"select i1 {code.emit(f'icmp slt i64 {start}, {last}')}, i64 {start}, i64 {last}")

    def _places(self, i: str, j: str) -> list[str]:
        starts = (self.code.at((i, j), offset, self.strides) for offset in range(0, self.width, self.lanes))
        return [f"ptr {self.code.address(self.pointer, start)}, align 8" for start in starts]

    def part(self, i: str, j: str) -> _Part:
        """Row i of the panel that starts at column j."""
        return [self.code.emit(f"load {self.vector}, {place}") for place in self._places(i, j)]

    def set_part(self, i: str, j: str, part: _Part) -> None:
        self.code.lines += [f"store {self.vector} {x}, {at}" for x, at in zip(part, self._places(i, j), strict=True)]

    def each(self, instruction: str, a: _Part, b: _Part) -> _Part:
        return [self.code.emit(f"{instruction} contract {self.vector} {x}, {y}") for x, y in zip(a, b, strict=True)]

    def times(self, factor: str, part: _Part) -> _Part:
        code, vector = self.code, self.vector
        first = code.emit(f"insertelement {vector} poison, double {factor}, i64 0")
        repeated = code.emit(f"shufflevector {vector} {first}, {vector} poison, <{self.lanes} x i32> zeroinitializer")
        return self.each("fmul", [repeated] * len(part), part)

    def combination(self, j: str, start: str | int, stop: str | int, weight: Callable[[str], str]) -> _Part:
        """The weighted sum of some rows of a panel. Skipping weights of 0 halves the work on triangular matrices."""
        code, vector = self.code, self.vector
        totals = [code.variable(vector, "zeroinitializer") for _ in range(self.width // self.lanes)]

        def so_far() -> _Part:
            return [code.emit(f"load {vector}, ptr {total}") for total in totals]

        with code.span(start, stop) as k, code.unless_zero(factor := weight(k)):
            sums = self.each("fadd", so_far(), self.times(factor, self.part(k, j)))
            code.lines += [f"store {vector} {x}, ptr {total}" for x, total in zip(sums, totals, strict=True)]
        return so_far()


def _product(result: Matrix, a: Matrix, b: Matrix) -> None:
    with b.panels() as j, a.code.span(0, a.rows) as i:
        result.set_part(i, j, b.combination(j, 0, a.columns, lambda k: a[i, k]))


def _upper_cholesky(root: Matrix, a: Matrix) -> None:
    """The upper factor, from the upper triangle. It has a NaN unless the matrix is positive definite."""
    code = root.code
    with code.span(0, a.rows) as i:
        with root.panels(i) as j:
            known = root.combination(j, 0, i, lambda k: root[k, i])
            root.set_part(i, j, a.each("fsub", a.part(i, j), known))
        factor = code.scalar("Reciprocal", code.scalar("Sqrt", root[i, i]))
        with code.span(0, a.rows) as j:
            below, value = code.emit(f"icmp slt i64 {j}, {i}"), code.scalar("Mul", root[i, j], factor)
            root[i, j] = code.emit(f"select i1 {below}, double 0.0, double {value}")


def _substitute(x: Matrix, triangle: Matrix, b: Matrix, *, lower: bool) -> None:
    """The x with triangle x = b."""
    code = x.code
    with x.panels() as j, code.span(0, x.rows) as count:
        i = count if lower else code.emit(f"sub nsw i64 {x.rows - 1}, {count}")
        start, stop = ("0", i) if lower else (code.emit(f"add nsw i64 {i}, 1"), str(x.rows))
        rest = x.each("fsub", b.part(i, j), x.combination(j, start, stop, lambda k: triangle[i, k]))
        x.set_part(i, j, x.times(code.scalar("Reciprocal", triangle[i, i]), rest))


def _inverse(result: Matrix, a: Matrix) -> None:
    """By Gauss-Jordan elimination with partial pivoting."""
    code, size = result.code, a.rows
    work = Matrix(code, code.buffer(size * size), size, size, (size, 1))
    with code.loops((size, size)) as (i, j):
        work[i, j], result[i, j] = a[i, j], code.emit(f"uitofp i1 {code.emit(f'icmp eq i64 {i}, {j}')} to double")
    with code.span(0, size) as c:
        with code.span(c, size) as i:
            larger = code.scalar("GT", *(code.scalar("Abs", work[row, c]) for row in (i, c)))
            with code.unless_zero(larger), code.span(0, size) as j:
                for matrix in (work, result):
                    matrix[i, j], matrix[c, j] = matrix[c, j], matrix[i, j]
        pivot = work[c, c]
        with code.span(0, size) as j:
            for matrix in (work, result):
                matrix[c, j] = code.scalar("TrueDiv", matrix[c, j], pivot)
        with code.span(0, size) as i:
            is_pivot_row = code.emit(f"icmp eq i64 {i}, {c}")
            times = code.emit(f"select i1 {is_pivot_row}, double 0.0, double {code.scalar('Neg', work[i, c])}")
            with code.unless_zero(times), code.span(0, size) as j:
                for matrix in (work, result):
                    matrix[i, j] = code.scalar("Add", matrix[i, j], code.scalar("Mul", times, matrix[c, j]))


ROUTINES: dict[str, Callable[..., None]] = {
    "product": _product,
    "upper cholesky": _upper_cholesky,
    "forward substitution": partial(_substitute, lower=True),
    "back substitution": partial(_substitute, lower=False),
    "inverse": _inverse,
}
