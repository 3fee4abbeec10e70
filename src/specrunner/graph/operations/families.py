"""What only some families of distributions need: a Bessel function, and the CDFs and quantiles that have no formula."""

from collections.abc import Iterator, Sequence
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from specrunner.graph.nodes import Node
from specrunner.graph.operations.entry import NON_NEGATIVE, UNIT_INTERVAL, Compiled, Operation, WithNode, unary, within
from specrunner.numerics.univariate.scipy_families import mixture_quantile, scipy_family


def _log_i0e(x: np.ndarray) -> np.ndarray:
    from scipy.special import i0e

    return np.log(i0e(x))


def _compiled_log_i0e(c: Any, x: Compiled) -> Compiled:
    """By the power series up to 20 and the asymptotic one beyond (DLMF 10.25.2 and 10.40.1), which compile."""
    small, large = c.switch(x < 20, x, 20.0), c.switch(x < 20, 20.0, x)
    square, inverse, near, far = c.sqr(small), 1.0 / large, 1.0, 1.0
    for k in range(34, 0, -1):
        near = 1.0 + near * square * (1 / (4 * k * k))
    for k in range(14, 0, -1):
        far = 1.0 + far * inverse * ((2 * k - 1) ** 2 / (8 * k))
    return c.switch(x < 20, c.log(near) - small, c.log(far) - c.log(2 * np.pi * large) / 2)


def _parts(node: Node, args: Sequence[np.ndarray]) -> Iterator[tuple[np.ndarray, Any]]:
    """Each weight and distribution. The node's `attr` has each one's name in SciPy and the names of its arguments."""
    values = iter(args)
    for name, keywords in node.attr:
        weight, family, given = next(values), scipy_family(name), {keyword: next(values) for keyword in keywords}
        # SciPy's own freezing takes ten times as long as a quantile.
        yield weight, SimpleNamespace(**{key: partial(getattr(family, key), **given) for key in ("cdf", "sf", "ppf")})


FAMILY_FUNCTIONS = (
    # log I₀(x) − x
    unary(
        "log_i0e",
        None,
        numpy=_log_i0e,
        sympy=lambda s, x: s.log(s.besseli(0, x)) - x,
        compiled=_compiled_log_i0e,
        domain=NON_NEGATIVE,
        bounds=lambda x: (_log_i0e(np.maximum(x[1], 0)), _log_i0e(np.maximum(x[0], 0))),
        pymc="pt.log(pt.ive(0, {0}))",
        stan="(log_modified_bessel_first_kind(0, {0}) - {0})",
    ),
    # The arguments are x, and then each component's weight and parameters.
    Operation(
        "numerical_cdf",
        ("...",),
        numpy=WithNode(lambda node, x, *rest: sum(weight * part.cdf(x) for weight, part in _parts(node, rest))),
        iterative=True,
        bounds=within(UNIT_INTERVAL),
        pymc=None,
        stan=None,
    ),
    # The same after p and the two bounds of a truncation.
    Operation(
        "numerical_quantile",
        ("...",),
        numpy=WithNode(lambda node, *args: mixture_quantile([*_parts(node, args[3:])], *args[:3])),
        iterative=True,
        pymc=None,
        stan=None,
    ),
)
