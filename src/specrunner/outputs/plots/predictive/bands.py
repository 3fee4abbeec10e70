"""The quantiles of drawn curves, without the raggedness that the draws would give them."""

import numpy as np

from specrunner import budgets

_FIRST_PENALTY, _ROUNDS = 1e5, 30


@np.errstate(all="ignore")
def quantiles(draws: np.ndarray, probabilities: list[float]) -> tuple[np.ndarray, np.ndarray]:
    """Each column's quantiles, and their standard errors. The draws within two errors of each are averaged."""
    ordered, count, values, errors = np.sort(np.ascontiguousarray(draws.T)), len(draws), [], []
    for p in probabilities:
        middle = round(p * (count - 1))
        reach = min(round(2 * np.sqrt(count * p * (1 - p))), middle // 2, (count - 1 - middle) // 2)
        near = ordered[:, middle - reach : middle + reach + 1]
        values.append(np.where(np.isnan(ordered[:, -1]), np.nan, near.mean(axis=1)))
        errors.append((near[:, -1] - near[:, 0]) / 4)
    return np.array(values), np.array(errors)


def smoothed(values: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """The smoothest curve, by Whittaker's method, that the errors of these evenly spaced values allow.

    So noise goes, and a true step or corner stays.
    """
    if len(values) < 5 or not np.isfinite([values, errors]).all() or not errors.any():
        return values
    weights = np.square(errors.mean() / np.maximum(errors, 1e-3 * errors.mean()))
    differences, centred = np.diff(np.eye(len(values)), 3, axis=0), values - values.mean()
    penalties = np.full(len(differences), _FIRST_PENALTY)
    for _ in range(_ROUNDS):
        curve = np.linalg.solve(np.diag(weights) + (differences.T * penalties) @ differences, weights * centred)
        shifts = np.abs(curve - centred) * np.sqrt(weights) / errors.mean()
        if shifts.max() > budgets.BAND_LARGEST_SHIFT:
            # The curve is loosened only around the points that it misses.
            missed = shifts > max(budgets.BAND_LARGEST_SHIFT, shifts.max() / 2)
            penalties[np.abs(differences) @ missed > 0] /= 100
        elif np.mean(np.square(shifts)) > 1.3:
            penalties /= 10
        else:
            return curve + values.mean()
    return values
