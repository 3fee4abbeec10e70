"""Matrix products, factors, solves and inverses as loops. Each routine fills its first argument, which starts as 0.

They are not LAPACK's, whose threads would compete with the chains' and whose sums depend on how many it has.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from specrunner.numerics.native.emitter import Emitter


@dataclass(frozen=True)
class Matrix:
    """A matrix stored by rows. Reading or setting an element writes the instructions that do so."""

    code: Emitter
    pointer: str
    rows: int
    columns: int

    def __getitem__(self, index: tuple[str, str]) -> str:
        return self.code.load(self.pointer, self.code.flat((self.rows, self.columns), index))

    def __setitem__(self, index: tuple[str, str], value: str) -> None:
        self.code.store(self.pointer, self.code.flat((self.rows, self.columns), index), value)

    def add_to_row(self, i: str, times: str, other: "Matrix", k: str) -> None:
        """Add a multiple of the other's row k. Skipping a multiple of 0 halves the work on triangular matrices."""
        with self.code.unless_zero(times), self.code.span(0, self.columns) as j:
            self[i, j] = self.code.scalar("Add", self[i, j], self.code.scalar("Mul", times, other[k, j]))

    def divide_row(self, i: str, divisor: str) -> None:
        factor = self.code.scalar("Reciprocal", divisor)
        with self.code.span(0, self.columns) as j:
            self[i, j] = self.code.scalar("Mul", self[i, j], factor)


def _product(result: Matrix, a: Matrix, b: Matrix) -> None:
    with result.code.loops((a.rows, a.columns)) as (i, k):
        result.add_to_row(i, a[i, k], b, k)


def _cholesky(root: Matrix, a: Matrix) -> None:
    """The lower factor, from the lower triangle. It has a NaN unless the matrix is positive definite."""
    code = root.code
    total = code.buffer(1)

    def remainder(i: str, j: str) -> str:
        code.store(total, "0", "0.0")
        with code.span(0, j) as k:
            code.combine("Sum", total, "0", code.scalar("Mul", root[i, k], root[j, k]))
        return code.scalar("Sub", a[i, j], code.load(total, "0"))

    with code.span(0, a.rows) as j:
        root[j, j] = pivot = code.scalar("Sqrt", remainder(j, j))
        with code.span(code.emit(f"add nsw i64 {j}, 1"), a.rows) as i:
            root[i, j] = code.scalar("TrueDiv", remainder(i, j), pivot)


def _substitute(x: Matrix, triangle: Matrix, b: Matrix, *, lower: bool) -> None:
    """The x with triangle x = b."""
    code = x.code

    def row(step: str) -> str:
        return step if lower else code.emit(f"sub nsw i64 {x.rows - 1}, {step}")

    with code.span(0, x.rows) as step:
        x.add_to_row(i := row(step), "1.0", b, i)
        with code.span(0, step) as earlier:
            k = row(earlier)
            x.add_to_row(i, code.scalar("Neg", triangle[i, k]), x, k)
        x.divide_row(i, triangle[i, i])


def _inverse(result: Matrix, a: Matrix) -> None:
    """By Gauss-Jordan elimination with partial pivoting."""
    code, size = result.code, a.rows
    work = Matrix(code, code.buffer(size * size, 0.0), size, size)
    with code.span(0, size) as i:
        work.add_to_row(i, "1.0", a, i)
        result[i, i] = "1.0"
    with code.span(0, size) as c:
        with code.span(c, size) as i:
            larger = code.scalar("GT", *(code.scalar("Abs", work[row, c]) for row in (i, c)))
            with code.unless_zero(larger), code.span(0, size) as j:
                for matrix in (work, result):
                    matrix[i, j], matrix[c, j] = matrix[c, j], matrix[i, j]
        pivot = work[c, c]
        for matrix in (work, result):
            matrix.divide_row(c, pivot)
        with code.span(0, size) as i:
            is_pivot_row = code.emit(f"icmp eq i64 {i}, {c}")
            times = code.emit(f"select i1 {is_pivot_row}, double 0.0, double {code.scalar('Neg', work[i, c])}")
            for matrix in (work, result):
                matrix.add_to_row(i, times, matrix, c)


ROUTINES: dict[str, Callable[..., None]] = {
    "product": _product,
    "cholesky": _cholesky,
    "forward substitution": partial(_substitute, lower=True),
    "back substitution": partial(_substitute, lower=False),
    "inverse": _inverse,
}
