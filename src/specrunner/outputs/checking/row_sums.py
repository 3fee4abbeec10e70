"""A quantity that has a value for each row of data, with the error of any one and of their total."""

import math
from dataclasses import replace

import numpy as np

from specrunner import budgets
from specrunner.frozen import frozen
from specrunner.posterior.estimate import Estimate
from specrunner.posterior.from_draws.sample import Sample


@frozen
class RowSum:
    """`values` and their `errors` are by row. The total's error has two parts, since the rows share their draws.

    The first is that of the mean of `influence`, which is by draw. The second is `further_error`.
    """

    values: np.ndarray
    errors: np.ndarray
    influence: np.ndarray | float = 0.0
    further_error: float = 0.0
    chains: int | None = None

    @classmethod
    def from_draws(cls, values: np.ndarray, influences: np.ndarray, chains: int | None) -> "RowSum":
        """Estimates whose errors are those of the means of `influences`, which is by row and draw."""
        count = influences.shape[1]
        batches = np.add.reduceat(influences, np.arange(budgets.MEAN_BATCHES) * count // budgets.MEAN_BATCHES, axis=1)
        errors = batches.std(axis=1, ddof=1) * math.sqrt(budgets.MEAN_BATCHES) / count
        return cls(values, errors, influences.sum(axis=0), chains=chains)

    @classmethod
    def joined(cls, parts: "list[RowSum]") -> "RowSum":
        """The rows of all the parts, in order. Parts with equally many draws must have the same ones."""
        values, errors = (np.concatenate(x) for x in zip(*((p.values, p.errors) for p in parts), strict=True))
        return _with_errors_of(cls(values, errors), parts)

    def __sub__(self, other: "RowSum") -> "RowSum":
        difference = RowSum(self.values - other.values, self.errors + other.errors)
        return _with_errors_of(difference, [self, replace(other, influence=-other.influence)])

    def total(self, times: float = 1) -> Estimate:
        error = math.hypot(error_of_mean(self.influence, self.chains), self.further_error)
        return Estimate(times * float(self.values.sum()), abs(times) * error, drawn=bool(np.ndim(self.influence)))

    def standard_error(self) -> float:
        """The total's uncertainty from which rows happened to be observed; NaN for a single row."""
        return math.sqrt(len(self.values) * self.values.var(ddof=1)) if len(self.values) > 1 else math.nan


def _with_errors_of(whole: RowSum, parts: list[RowSum]) -> RowSum:
    """`whole`, with the error of the sum of the parts' totals. Those from fewer draws add theirs at the worst."""
    longest = max(np.size(part.influence) for part in parts)
    influence = sum(part.influence for part in parts if np.size(part.influence) == longest)
    apart = [error_of_mean(part.influence, part.chains) for part in parts if np.size(part.influence) < longest]
    chains = next((part.chains for part in parts if part.chains), None)
    return replace(
        whole, influence=influence, further_error=sum(apart + [p.further_error for p in parts]), chains=chains
    )


def error_of_mean(series: np.ndarray | float, chains: int | None) -> float:
    """The Monte Carlo error of the mean of a series of draws; 0 for a number."""
    if np.size(series) < 2:
        return 0.0
    row = np.atleast_2d(series)
    return float(Sample(row, np.ones(row.size, dtype=bool), chains).error_of_mean(row)[0])
