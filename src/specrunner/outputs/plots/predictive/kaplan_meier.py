"""The survival curve of censored data, with no model."""

import numpy as np

from specrunner import budgets
from specrunner.model.records import Observation
from specrunner.outputs.responses.observed import recorded


def lifetimes(line: Observation) -> np.ndarray:
    """For each row: its time, whether it is censored on the right, whether on the left, and a time that it exceeds.

    An interval is censored on the left of its upper end. Raises `NoAnswer` if the rows are weighted.
    """
    if line.is_weighted:
        raise line.weights_refusal("count as a lifetime")
    time, right, left, until = (recorded(line, node) for node in (line.value, line.right, line.left, line.until))
    closed = (right == 1) & np.isfinite(until)
    after, time = np.where(closed, time - line.distribution.discrete, -np.inf), np.where(closed, until, time)
    # A row with no finite end only outlasts a time before all the others.
    time = np.where(np.isinf(time), np.nextafter(time[np.isfinite(time)].min(initial=1e300), -np.inf), time)
    return np.column_stack([time, right - closed, left + closed, after])


def kaplan_meier(rows: np.ndarray, start: float) -> tuple[np.ndarray, np.ndarray]:
    """The times (`start`, then each distinct one among the `lifetimes`), and the share that survives each.

    Rows censored on the left are shared among their possible times until that is self-consistent, as Turnbull did.
    """
    times, place = np.unique(rows[:, 0], return_inverse=True)
    right, left = (np.bincount(place, rows[:, column]) for column in (1, 2))
    exact = np.bincount(place) - right - left
    shared = rows[:, 2] == 1
    first, beyond = np.searchsorted(times, rows[shared, 3:].max(axis=1, initial=-np.inf), "right"), place[shared] + 1
    deaths = exact + left
    for _ in range(budgets.TURNBULL_ITERATIONS if left.any() else 1):
        survival = np.append(1, np.cumprod(1 - deaths / np.maximum(np.cumsum((deaths + right)[::-1])[::-1], 1e-300)))
        claims = 1 / (survival[first] - survival[beyond])
        changes = np.bincount(first, claims, len(survival)) - np.bincount(beyond, claims, len(survival))
        deaths = exact - np.diff(survival) * np.cumsum(changes)[:-1]
    return np.append(start, times), survival
