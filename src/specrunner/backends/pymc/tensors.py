"""The graph's operations in PyTensor, built from few kinds of node so that they compile quickly."""

import math
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import disconnected_grad
from pytensor.graph import Apply, Op

from specrunner.backends.mcmc.target.transforms import SMOOTHED
from specrunner.graph import elementwise as op
from specrunner.graph.evaluation import NUMPY, reduction
from specrunner.graph.interpreter import Operations
from specrunner.graph.nodes import MINUS_ONE, Node

type Tensor = Any

_ROOT_HALF = math.sqrt(0.5)
_LARGEST_UNROLLED = 8


def operations_with(inputs: Mapping[Node, Tensor]) -> Operations:
    """`inputs` stands for a `Structure`'s."""

    def gather(node: Node, source: Tensor) -> Tensor:
        return _shaped(_flat(source)[inputs[node]], node.shape)

    def scatter(node: Node, x: Tensor) -> Tensor:
        return _shaped(pt.inc_subtensor(pt.zeros(node.size)[inputs[node]], _flat(x)), node.shape)

    with_node = NUMPY.with_node | {"concat", "mul", "pow", "floor", "inverse", *_INCOMPLETE}
    return Operations({**_FUNCTIONS, "gather": gather, "scatter": scatter}, with_node, inputs.__getitem__)


def _flat(x: Tensor) -> Tensor:
    return x if x.ndim == 1 else x.reshape((math.prod(x.type.shape),))


def _shaped(x: Tensor, shape: tuple[int, ...]) -> Tensor:
    return x if x.type.shape == shape else x.reshape(shape)


def _concat(node: Node, *parts: Tensor) -> Tensor:
    joined, start = pt.zeros(node.shape), 0
    for part, own in zip(parts, node.attr[0], strict=True):
        stop = start + (len(own) if own else 1)
        joined, start = (
            pt.inc_subtensor(joined[..., start:stop], part + pt.zeros((*node.shape[:-1], stop - start))),
            stop,
        )
    return joined


def _power(node: Node, base: Tensor, exponent: Tensor) -> Tensor:
    p = op.rational(node.args[1])
    if p is None or abs(p) not in (Fraction(1, 2), 1, 2):
        return base**exponent
    raised = base if abs(p) == 1 else pt.sqr(base) if abs(p) == 2 else pt.sqrt(base)
    return raised if p > 0 else 1.0 / raised


def _floor(node: Node, x: Tensor) -> Tensor:
    return pt.floor(x) + (x - disconnected_grad(x)) if node.attr == SMOOTHED else pt.floor(x)


def _level(top: Tensor) -> Tensor:
    """What to take out of a sum of exponentials. The sum does not depend on it."""
    return disconnected_grad(pt.maximum(top, -1e300))


def _logaddexp(a: Tensor, b: Tensor) -> Tensor:
    level = _level(pt.maximum(a, b))
    return level + pt.log(pt.exp(a - level) + pt.exp(b - level))


def _logsumexp(x: Tensor, axis: tuple[int, ...]) -> Tensor:
    level = _level(pt.max(x, axis=axis))
    return level + pt.log(pt.sum(pt.exp(x - pt.shape_padright(level, len(axis))), axis=axis))


def _log_beta(a: Tensor, b: Tensor) -> Tensor:
    """The log gammas of two large numbers cancel, so their difference comes from Stirling's series."""
    small, large = pt.switch(a < b, a, b), pt.switch(a < b, b, a)
    series = small - small * pt.log(large) - (a + b - 0.5) * pt.log1p(small / large) + small / (12 * large * (a + b))
    return pt.gammaln(small) + pt.switch(large > 1e4, series, pt.gammaln(large) - pt.gammaln(a + b))


def _log_normal_cdf(x: Tensor) -> Tensor:
    below, above = pt.minimum(x, 0.0), pt.switch(x > 0, x, 0.0)
    left = pt.log(pt.erfcx(-below * _ROOT_HALF) / 2) - pt.sqr(below) / 2
    return pt.switch(x > 0, pt.log1p(-pt.erfc(above * _ROOT_HALF) / 2), left)


def _t_cdf(df: Tensor, x: Tensor) -> Tensor:
    tail = pt.betainc(df / 2, np.float64(0.5), df / (df + pt.sqr(x))) / 2
    return pt.switch(x < 0, tail, 1 - tail)


# The last argument of each is the point, and the others are shapes.
_INCOMPLETE: dict[str, Callable[..., Tensor]] = {
    "gammainc": pt.gammainc,
    "gammaincc": pt.gammaincc,
    "betainc": pt.betainc,
    "betaincc": lambda a, b, x: pt.betainc(b, a, 1 - x),
    "t_cdf": _t_cdf,
}


def _incomplete(node: Node, *args: Tensor) -> Tensor:
    """The slope along a shape has no closed form, so it comes from a difference. HMC stays exact with any force."""
    function, still = _INCOMPLETE[node.op], [disconnected_grad(arg) for arg in args]
    value = function(*still[:-1], args[-1])
    for i in (i for i, shape in enumerate(node.args[:-1]) if shape.unknowns):
        step = 1e-7 * still[i]
        slope = (function(*still[:i], still[i] + step, *still[i + 1 :]) - function(*still[:-1], args[-1])) / step
        value = value + (args[i] - still[i]) * disconnected_grad(slope)
    return value


def _position(node: Node, x: Tensor) -> Tensor:
    labels = np.array(node.attr[1], dtype=float)
    return pt.sum(pt.eq(x[..., None], labels) * np.arange(1.0, len(labels) + 1), axis=-1) - 1


def _cholesky(matrix: Tensor) -> Tensor:
    size = matrix.type.shape[-1]
    if size > _LARGEST_UNROLLED:
        return pt.linalg.cholesky(matrix)
    root = 0.0
    for j, unit in enumerate(np.eye(size)):
        column = pt.sum(matrix * unit, axis=-1) * (np.arange(size) >= j).astype(float)
        column = column / pt.sqrt(pt.sum(column * unit, axis=-1, keepdims=True))
        root, matrix = root + column[..., None] * unit, matrix - column[..., None] * column[..., None, :]
    return root


def _inverse(node: Node, matrix: Tensor) -> Tensor:
    size = matrix.type.shape[-1]
    if size > _LARGEST_UNROLLED or node.args[0].op != "cholesky":
        general: Tensor = pt.linalg.inv(matrix)
        return pt.specify_shape(general, node.shape)
    inverse = pt.zeros(node.shape)
    for unit in np.eye(size):
        row = pt.sum(matrix * unit[:, None], axis=-2)
        solved = (unit - pt.sum(row[..., None] * inverse, axis=-2)) / pt.sum(row * unit, axis=-1, keepdims=True)
        inverse = inverse + unit[:, None] * solved[..., None, :]
    return inverse


class _InNumPy(Op):
    """A smooth elementwise function that only NumPy has. Its gradient comes from differences."""

    def __init__(self, function: Callable[..., np.ndarray]) -> None:
        self.function = function

    def make_node(self, *args: Tensor) -> Apply:
        return Apply(self, list(args), [pt.add(0.0, *args).type()])

    def perform(self, node: Apply, inputs: Any, outputs: Any) -> None:
        with np.errstate(all="ignore"):
            outputs[0][0] = np.array(self.function(*inputs), dtype=float)

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Tensor]:
        def slope(i: int) -> Tensor:
            step = 1e-5 * pt.abs(inputs[i]) + 1e-9
            sides: list[Tensor] = [self(*inputs[:i], inputs[i] + shift, *inputs[i + 1 :]) for shift in (step, -step)]
            return (sides[0] - sides[1]) / (2 * step)

        return [cotangents[0] * slope(i) for i in range(len(inputs))]


def _kernel(node: Node, *args: Tensor) -> Tensor:
    full = (arg + pt.zeros(node.shape) for arg in args)
    return _InNumPy(lambda *values: NUMPY.functions["kernel"](node, *values))(*full)


def _truth(test: Callable[[Tensor, Tensor], Tensor]) -> Callable[[Tensor, Tensor], Tensor]:
    return lambda a, b: disconnected_grad(test(a, b).astype("float64"))


_FUNCTIONS: dict[str, Callable[..., Tensor]] = {
    **{name: getattr(pt, name) for name in ("add", "minimum", "maximum", "abs", "sin", "cos", "arctan")},
    **{name: getattr(pt, name) for name in ("exp", "expm1", "log", "log1p", "softplus", "gamma", "digamma")},
    **dict.fromkeys(_INCOMPLETE, _incomplete),
    **{name: reduction(getattr(pt, name)) for name in ("sum", "prod", "max", "min")},
    **dict.fromkeys(op.MARKERS, lambda x: x),
    "lt": _truth(pt.lt),
    "le": _truth(pt.le),
    "eq": _truth(pt.eq),
    "ne": _truth(pt.neq),
    "and": _truth(lambda a, b: pt.neq(a * b, 0)),
    "or": _truth(lambda a, b: pt.neq(pt.abs(a) + pt.abs(b), 0)),
    "mul": lambda node, a, b: -b if node.args[0] is MINUS_ONE else a * b,
    "scaled": lambda weight, x: pt.switch(pt.eq(weight, 0), 0.0, weight * x),
    "where": lambda test, a, b: pt.switch(pt.neq(test, 0), a, b),
    "pow": _power,
    "floor": _floor,
    "logabs": lambda x: pt.log(pt.abs(x)),
    "logaddexp": _logaddexp,
    "logsumexp": reduction(_logsumexp),
    "invlogit": pt.sigmoid,
    "lgamma": pt.gammaln,
    "lbeta": _log_beta,
    "trigamma": pt.tri_gamma,
    "normal_cdf": lambda x: pt.erfc(-x * _ROOT_HALF) / 2,
    "log_normal_cdf": _log_normal_cdf,
    "normal_quantile": lambda p: -pt.erfcinv(2 * p) / _ROOT_HALF,
    "position": _position,
    "kernel": _kernel,
    "broadcast": lambda node, x: x + pt.zeros(node.shape),
    "concat": _concat,
    "cumsum": lambda x: pt.cumsum(x, axis=-1),
    "dot": lambda a, b: pt.sum(a * b, axis=-1),
    "cholesky": _cholesky,
    "inverse": _inverse,
}
