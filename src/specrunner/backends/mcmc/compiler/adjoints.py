"""Reverse mode on steps: the steps of a gradient, from those of a density."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import accumulate

from specrunner.backends.mcmc.compiler import functions as c
from specrunner.backends.mcmc.compiler.steps import (
    Operand,
    Step,
    as_step,
    folded,
    in_order,
    mapped,
    step,
    view,
    whole,
)
from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import rewriter
from specrunner.graph.gradient import gradient
from specrunner.graph.loops import step as loops

_TWO_OVER_ROOT_PI = 2 / math.sqrt(math.pi)


def _gamma_density(shape: Step, x: Step) -> Step:
    return c.exp(c.strongzeromul(shape - 1, c.log(x)) - x - c.gammaln(shape))


def _beta_density(a: Step, b: Step, x: Step) -> Step:
    logs = c.strongzeromul(a - 1, c.log(x)) + c.strongzeromul(b - 1, c.log1p(-x))
    return c.exp(logs + c.gammaln(a + b) - c.gammaln(a) - c.gammaln(b))


# An instruction's slope along each argument, from its value and its arguments. The CDFs' shapes are always held.
_SLOPES: dict[str, Callable[..., tuple[Operand, ...]]] = {
    "Same": lambda value, x: (1,),
    "Add": lambda value, a, b: (1, 1),
    "Sub": lambda value, a, b: (1, -1),
    "Neg": lambda value, x: (-1,),
    "Mul": lambda value, a, b: (b, a),
    "StrongZeroMul": lambda value, a, b: (b, a),
    "TrueDiv": lambda value, a, b: (1 / b, -value * (1 / b)),
    "Sqr": lambda value, x: (2 * x,),
    "Sqrt": lambda value, x: (0.5 / value,),
    "Pow": lambda value, x, p: (c.strongzeromul(p, x ** (p - 1)), c.strongzeromul(value, c.log(x))),
    "Abs": lambda value, x: (c.sign(x),),
    "Maximum": lambda value, a, b: (a >= b, a < b),
    "Minimum": lambda value, a, b: (a <= b, a > b),
    "Exp": lambda value, x: (value,),
    "Expm1": lambda value, x: (c.exp(x),),
    "Log": lambda value, x: (1 / x,),
    "Log1p": lambda value, x: (1 / (1 + x),),
    "Sin": lambda value, x: (c.cos(x),),
    "Cos": lambda value, x: (-c.sin(x),),
    "Tanh": lambda value, x: (1 - value * value,),
    "ArcTan": lambda value, x: (1 / (1 + x * x),),
    "Erfc": lambda value, x: (-_TWO_OVER_ROOT_PI * c.exp(-x * x),),
    "Erfcx": lambda value, x: (2 * x * value - _TWO_OVER_ROOT_PI,),
    "Erfcinv": lambda value, x: (c.exp(value * value) / -_TWO_OVER_ROOT_PI,),
    "Gamma": lambda value, x: (value * c.digamma(x),),
    "GammaLn": lambda value, x: (c.digamma(x),),
    "GammaInc": lambda value, shape, x: (0, _gamma_density(shape, x)),
    "GammaIncC": lambda value, shape, x: (0, -_gamma_density(shape, x)),
    "BetaInc": lambda value, a, b, x: (0, 0, _beta_density(a, b, x)),
}


@frozen
class Backward:
    """The loop that gives the gradient of the `forward` one. Each moving argument's gradient is summed into a window.

    Its `step` is given the arguments, then the slots before the step, and then what later work adds to their adjoints.
    It gives the slots' adjoints, and then those of the moving arguments.
    """

    forward: loops.Step
    step: loops.Step
    windows: tuple[tuple[int, tuple[int, ...]], ...]


def gradients(root: Step, positions: Sequence[Step]) -> list[Step]:
    """The derivative of a scalar by each of these steps."""
    parts: dict[Step, list[Step]] = defaultdict(list, {root: [as_step(1)]})
    for current in reversed(in_order([root], lambda x: [arg for arg in x.differentiated if arg.moves])):
        if parts[current] and current.moves and current.kind != "position":
            for arg, part in _pulled_back(current, _total(parts[current], current)):
                if arg.moves:
                    parts[arg].append(part)
    return [_total(parts[x], x) for x in positions]


def _total(parts: Sequence[Step], of: Step) -> Step:
    return reduce(Step.__add__, parts, as_step(0)).spread(of.shape)


def _times(adjoint: Step, slope: Operand) -> Step:
    """What a branch not taken sends back is zero, whatever infinities that branch holds."""
    numbers = [x.number for x in (adjoint, as_step(slope))]
    return mapped("Mul" if any(x and math.isfinite(x) for x in numbers) else "StrongZeroMul", adjoint, slope)


def _pulled_back(current: Step, adjoint: Step) -> Iterator[tuple[Step, Step]]:
    """Each argument, with what the root's derivative by this step adds to that by the argument."""
    args, x = current.args, current.args[0]
    match current.kind:
        case "map" if current.slopes is not None:
            yield from ((arg, _times(adjoint, slope)) for arg, slope in current.slopes)
        case "map" if current.detail == "Switch":
            yield from zip(args[1:], (c.switch(x, adjoint, 0), c.switch(x, 0, adjoint)), strict=True)
        case "map":
            slopes = _SLOPES[current.detail.removeprefix("Vector")](current, *args)
            yield from ((arg, _times(adjoint, slope)) for arg, slope in zip(args, slopes, strict=True) if arg.moves)
        case "view":
            yield x, folded(adjoint, x.shape, *current.detail)
        case "fold":
            yield x, _through_fold(current, adjoint)
        case "take":
            yield x, c.put(adjoint, args[1], x.shape)
        case "put":
            yield x, c.take(adjoint, args[1])
        case "cumsum":
            yield x, c.cumsum(adjoint, not current.detail)
        case "matrix":
            yield from zip(args, _through_matrix(current, adjoint), strict=True)
        case "loop":
            yield from _through_loop(current, adjoint)


def _through_fold(result: Step, adjoint: Step) -> Step:
    (x,), (operation, *window) = result.args, result.detail
    share, value = (view(y, x.shape, *window) for y in (adjoint, result))
    if operation == "Add":
        return share
    if operation == "Mul":
        return _times(share, value / x)
    # Rows that repeat tie for the largest or the smallest at every point, so they share its slope.
    is_extreme = c.eq(value, x)
    return _times(view(adjoint / folded(is_extreme, result.shape, *window), x.shape, *window), is_extreme)


def _through_matrix(result: Step, adjoint: Step) -> tuple[Step, ...]:
    """The adjoint of each argument (Giles 2008; for Cholesky's factor, Murray 2016)."""
    a, below = result.args[0], c.diagonal_distance(result.shape[-2])
    match result.detail:
        case "product":
            return _product(adjoint, result.args[1].mT), _product(a.mT, adjoint)
        case "inverse":
            return (-_product(_product(result.mT, adjoint), result.mT),)
        case "forward substitution" | "back substitution":
            lower = result.detail == "forward substitution"
            solved = c.matrix("back substitution" if lower else "forward substitution", a.mT, adjoint)
            return c.switch(below >= 0 if lower else below <= 0, -_product(solved, result.mT), 0), solved
    inner = _product(result, adjoint.mT)
    half = c.matrix("back substitution", result, c.switch(below >= 0, inner, inner.mT))
    both = c.matrix("back substitution", result, half.mT)
    return (both * (0.5 * c.eq(below, 0) + (below < 0)),)


def _product(a: Step, b: Step) -> Step:
    return a * b if a.shape[-1] == 1 else c.matrix("product", a, b)


def _through_loop(loop: Step, adjoint: Step) -> Iterator[tuple[Step, Step]]:
    """The gradient by each moving argument, all found in one pass from the last step to the first."""
    moving = [place for place, x in enumerate(loop.args) if x.moves]
    # The gradient by a repeated argument is summed as it is found.
    sources, own = zip(*(loop.args[place].window for place in moving), strict=True)
    *offsets, size = accumulate((x.size for x in sources), initial=0)
    windows = [(start + offset, strides) for start, (offset, strides) in zip(offsets, own, strict=True)]
    backward = Backward(loop.detail, _backward_step(loop.detail, moving), tuple(windows))
    joined = step("backward", (size,), *loop.args, loop, adjoint, detail=backward)
    for x, offset in zip(sources, offsets, strict=True):
        yield x, view(joined, x.shape, offset, whole(x.shape)[1])


def _backward_step(forward: loops.Step, moving: Sequence[int]) -> loops.Step:
    count, slots = forward.argument_count, range(len(forward.updates))
    before = [loops.given(count + slot) for slot in slots]
    updates = map(rewriter({loops.earlier(slot): before[slot] for slot in slots}), forward.updates)
    adjoints = (op.add(loops.earlier(slot), loops.given(count + len(slots) + slot)) for slot in slots)
    variables = [*before, *map(loops.given, moving)]
    slopes = gradient(op.add(*map(op.scaled, adjoints, updates)), variables)
    return loops.Step(tuple(slopes[x] for x in variables), (0.0,) * len(variables), count + 2 * len(slots))
