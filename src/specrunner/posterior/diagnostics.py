"""What a sampler says of its own run."""

import math
from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from specrunner import budgets
from specrunner.frozen import frozen

# `direct` is for a model in which every unknown is summed out or drawn from its own law, so that no chain runs.
type Sampler = Literal["nuts", "jumps", "direct"]


class Mixing(NamedTuple):
    r_hat: float
    ess_bulk: float
    ess_tail: float


@frozen
class SamplerDiagnostics:
    """`mixing` has each sampled scalar that moved, by name. `cost` is the run's work, in operations.

    `statistics` are arrays by chain and draw under ArviZ's names, such as `diverging`, `lp` and, for NUTS, `energy`.
    """

    sampler: Sampler
    mixing: Mapping[str, Mixing]
    statistics: Mapping[str, np.ndarray]
    divergences: int
    modes_found: int
    modes_missed: int
    cost: float

    @cached_property
    def r_hat_limits(self) -> dict[str, float]:
        """The largest R-hat allowed to each scalar. It is higher in a long vector, where some are large by chance."""
        sizes = Counter(name.partition("[")[0] for name in self.mixing)
        e_folds = {name: max(0, math.log(size / budgets.R_HAT_ELEMENTS)) for name, size in sizes.items()}
        factors = {name: 1 + folds / budgets.R_HAT_LOG_ELEMENTS for name, folds in e_folds.items()}
        limits = {name: round(1 + (budgets.LARGEST_R_HAT - 1) * factor, 3) for name, factor in factors.items()}
        return {name: limits[name.partition("[")[0]] for name in self.mixing}

    def worst_r_hat(self) -> tuple[float, str, float]:
        """The R-hat that is largest for its limit, whose it is, and that limit."""
        rows = [(self.mixing[name].r_hat, name, limit) for name, limit in self.r_hat_limits.items()]
        return max(rows, key=lambda row: (row[0] - 1) / (row[2] - 1), default=(1.0, "", budgets.LARGEST_R_HAT))
