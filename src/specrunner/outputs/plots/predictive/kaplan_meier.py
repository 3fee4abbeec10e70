"""The survival curve of censored data, with no model."""

import numpy as np

from specrunner import budgets
from specrunner.model.records import Observation
from specrunner.outputs.responses.observed import recorded


def lifetimes(line: Observation) -> np.ndarray:
    """For each row: its time, whether it is censored on the right, and whether on the left."""
    return np.column_stack([recorded(line, node) for node in (line.value, line.right, line.left)])


def kaplan_meier(rows: np.ndarray, start: float) -> tuple[np.ndarray, np.ndarray]:
    """The times (`start`, then each distinct one among the `lifetimes`), and the share that survives each.

    Rows censored on the left are shared among the times up to theirs until that is self-consistent, as Turnbull did.
    """
    times, place = np.unique(rows[:, 0], return_inverse=True)
    right, left = (np.bincount(place, rows[:, column]) for column in (1, 2))
    exact = np.bincount(place) - right - left
    deaths = exact + left
    for _ in range(budgets.TURNBULL_ITERATIONS if left.any() else 1):
        survival = np.cumprod(1 - deaths / np.maximum(np.cumsum((deaths + right)[::-1])[::-1], 1e-300))
        claims = np.divide(left, 1 - survival, out=np.zeros_like(left), where=left > 0)
        deaths = exact - np.diff(survival, prepend=1) * np.cumsum(claims[::-1])[::-1]
    return np.append(start, times), np.append(1, survival)
