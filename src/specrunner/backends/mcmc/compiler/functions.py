"""The functions on steps with which the operations' `compiled` rules are written."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from math import pi

import numpy as np

from specrunner import budgets
from specrunner.backends.mcmc.compiler.steps import (
    Operand,
    Step,
    as_step,
    folded,
    held,
    mapped,
    reduced,
    step,
    stored,
    whole,
    with_slopes,
)
from specrunner.backends.mcmc.compiler.structure import longest_last
from specrunner.numerics.native.emitter import Dimensions

__all__ = ["held", "reduced", "with_slopes"]

_BERNOULLI_NUMBERS = list(enumerate((1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6), 1))
_SHIFT = 10  # from here, those terms of Stirling's series give every digit


def _instructions(names: str) -> list[Callable[..., Step]]:
    return [partial(mapped, name) for name in names.split()]


add, abs, sign, floor, sqr, sqrt, strongzeromul = _instructions("Add Abs Sign Floor Sqr Sqrt StrongZeroMul")
eq, neq, lt, le, maximum, minimum = _instructions("EQ NEQ LT LE Maximum Minimum")
exp, expm1, log, log1p, sin, cos, arctan, tanh = _instructions("Exp Expm1 Log Log1p Sin Cos ArcTan Tanh")
erfc, erfcx, erfcinv, gamma = _instructions("Erfc Erfcx Erfcinv Gamma")
gammainc, gammaincc, betainc = _instructions("GammaInc GammaIncC BetaInc")


def switch(test: Step, a: Operand, b: Operand) -> Step:
    """a where the test is not 0, and b where it is."""
    return mapped("Switch", test, a, b)


def _below_one(x: Step) -> Step:
    """exp(−|x|), which softplus and sigmoid share at x and at −x."""
    return exp(-abs(x.args[0] if (x.kind, x.detail) == ("map", "Neg") else x))


def _shares(x: Step) -> tuple[Step, Step]:
    """The sigmoids of x and of −x."""
    larger = 1 / (1 + _below_one(x))
    smaller = _below_one(x) * larger
    return switch(x > 0, larger, smaller), switch(x > 0, smaller, larger)


def softplus(x: Step) -> Step:
    return with_slopes(maximum(x, 0) + log1p(_below_one(x)), (x, _shares(x)[0]))


def sigmoid(x: Step) -> Step:
    share, rest = _shares(x)
    return with_slopes(share, (x, share * rest))


def logaddexp(a: Step, b: Step) -> Step:
    gap = switch(eq(a, b), 0, a - b)
    share, rest = _shares(gap)
    return with_slopes(maximum(a, b) + log1p(_below_one(gap)), (a, share), (b, rest))


def _polynomial(x: Step, coefficients: Sequence[float]) -> Step:
    """By Horner's rule. The constant coefficient is first."""
    return reduce(lambda rest, coefficient: rest * x + coefficient, coefficients[-2::-1], as_step(coefficients[-1]))


def _shifted(x: Step) -> tuple[Step, Step, Step]:
    """x + n, large enough for Stirling's series; x (x + 1) ... (x + n − 1); and that product's derivative."""
    product, slope = x, as_step(1)
    for k in range(1, _SHIFT):
        product, slope = product * (x + k), slope * (x + k) + product
    return switch(x < _SHIFT, x + _SHIFT, x), switch(x < _SHIFT, product, 1), switch(x < _SHIFT, slope, 0)


def gammaln(x: Step) -> Step:
    """For a long array, by Stirling's series, which is vectorised where the C library's function is not."""
    if x.size < budgets.FEWEST_VECTORISED_ELEMENTS:
        return mapped("GammaLn", x)
    z, product, _ = _shifted(x)
    series = _polynomial((1 / z) * (1 / z), [b / (2 * k * (2 * k - 1)) for k, b in _BERNOULLI_NUMBERS]) * (1 / z)
    value = (z - 0.5) * (log(z) - 1) + (np.log(2 * pi) - 1) / 2 + series - log(product)
    return with_slopes(switch(x > 0, value, mapped("GammaLnUnlessPositive", x)), (x, digamma(x)))


def _mirrored(x: Step) -> Step:
    return switch(x > 0, x, 1 - x)


def _cotangent(x: Step) -> Step:
    """π cot(π x), which the reflection formulas need only if x is not positive."""
    return pi / mapped("TanUnlessPositive", pi * held(x))


def digamma(x: Step) -> Step:
    z, product, slope = _shifted(_mirrored(x))
    square = (1 / z) * (1 / z)
    series = _polynomial(square, [b / (2 * k) for k, b in _BERNOULLI_NUMBERS]) * square
    value = log(z) - 0.5 * (1 / z) - series - slope / product
    return with_slopes(switch(x > 0, value, value - _cotangent(x)), (x, trigamma(x)))


def trigamma(x: Step) -> Step:
    *near, far = (1 / (_mirrored(x) + k) for k in range(_SHIFT + 1))
    series = _polynomial(far * far, [b for _, b in _BERNOULLI_NUMBERS]) * far * far
    size = sum((term * term for term in near), far * (1 + far / 2 + series))
    return switch(x > 0, size, pi**2 / sqr(sin(pi * x)) - size)


def take(x: Step, places: Step) -> Step:
    """The elements of x at these positions, counted in C order."""
    order = longest_last(places.shape)
    places = places.transpose(*order)
    return step("take", places.shape, stored(x), places).transpose(*np.argsort(order))


def put(x: Step, places: Step, shape: Dimensions) -> Step:
    """The array of this shape into whose `places` the elements of x are summed."""
    order = longest_last(places.shape)
    return step("put", shape, x.transpose(*order), places.transpose(*order))


def cumsum(x: Step, reverse: bool = False) -> Step:
    return step("cumsum", x.shape, x, detail=reverse)


def placed(x: Step, shape: Dimensions, start: int) -> Step:
    """Zeros of this shape, with x from `start` along the last dimension."""
    return folded(x, shape, start, whole(shape)[1])


def matrix(routine: str, *args: Step) -> Step:
    """One of `ROUTINES`, on stacks of matrices that are broadcast together."""
    batch = np.broadcast_shapes(*(x.shape[:-2] for x in args))
    stacks = [x.spread((*batch, *x.shape[-2:])) for x in args]
    # Only the last is read by whole rows. The others may stay views, unless of a constant, which is not in memory.
    stacks = [x if x.number is None else stored(x) for x in stacks[:-1]] + [stored(stacks[-1])]
    return step("matrix", (*batch, args[0].shape[-2], args[-1].shape[-1]), *stacks, detail=routine)


def diagonal_distance(size: int) -> Step:
    """The square matrix of each element's row less its column."""
    count = step("count", (size,))
    return count[:, None] - count


def cholesky(x: Step) -> Step:
    """The lower factor, from the lower triangle."""
    return matrix("upper cholesky", x.mT).mT
