"""The quantiles that `scipy.stats` gives for the commonest families, without the 0.4 s that it takes to import."""

from collections.abc import Callable

import numpy as np
from scipy import special

from specrunner.graph import elementwise as op
from specrunner.graph.axes import Axis
from specrunner.graph.evaluation import constant_value
from specrunner.model.distributions import Standard

_LARGEST_ARGUMENT = 1e6


def _least_count(cdf: Callable[[np.ndarray], np.ndarray], u: np.ndarray, most: np.ndarray) -> np.ndarray:
    """The least whole number from 0 to `most` at which the CDF reaches u."""
    low, high = np.full(u.shape, -1.0), np.rint(most)
    while (high - low > 1).any():
        middle = (low + high) // 2
        reached = (middle > low) & (cdf(middle) >= u)
        low, high = np.where(reached, low, middle), np.where(reached, middle, high)
    return high


def _poisson(u: np.ndarray, mu: np.ndarray) -> np.ndarray:
    above = np.ceil(special.pdtrik(u, mu))
    return above - ((above > 0) & (special.pdtr(above - 1, mu) >= u))


# By their names and arguments in SciPy.
_QUANTILES: dict[str, Callable[..., np.ndarray]] = {
    "uniform": lambda u, loc, scale: u * scale + loc,
    "norm": lambda u, loc, scale: special.ndtri(u) * scale + loc,
    "randint": lambda u, low, high: np.rint(low) + np.ceil(u * np.rint(high - low)) - 1,
    "binom": lambda u, n, p: _least_count(lambda k: special.betaincc(k + 1, np.rint(n) - k, p), u, n),
    "poisson": _poisson,
}


def common_quantiles(law: Standard, axes: tuple[Axis, ...], u: np.ndarray) -> np.ndarray | None:
    """The inverse CDF at u; None for another family, or for an argument that is missing or very large."""
    counterpart = law.family.scipy
    if counterpart is None or counterpart.name not in _QUANTILES:
        return None
    nodes = {name: op.arranged(law.formula(text), axes) for name, text in counterpart.arguments.items()}
    arguments = {name: np.broadcast_to(constant_value(node), u.shape) for name, node in nodes.items()}
    if not all((np.abs(values) <= _LARGEST_ARGUMENT).all() for values in arguments.values()):
        return None
    return _QUANTILES[counterpart.name](u, **arguments) + constant_value(law.formula(counterpart.shift))
