"""What a sampler says of its own run."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

# `direct` is for a model in which every unknown is summed out or drawn from its own law, so that no chain runs.
type Sampler = Literal["nuts", "jumps", "step methods", "direct"]


class Mixing(NamedTuple):
    r_hat: float
    ess_bulk: float
    ess_tail: float


@dataclass(frozen=True)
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
