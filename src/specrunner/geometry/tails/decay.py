"""The exponent of a power law, from its logs along one ray. NaN marks the points that floats could not reach."""

import numpy as np

from specrunner import budgets

# Distances in a logarithmic coordinate, where a power law is a straight line.
STEPS = np.concatenate([np.arange(0.0, 64), np.arange(64.0, 340, 12)])


def exponent_of(stable: np.ndarray, *unstable: np.ndarray) -> float:
    """The final slope of the sum of these logs at `STEPS`. Far out, rounding may spoil the `unstable` unnoticed."""
    slope = _stable_slope(stable)
    if unstable and abs(slope) > budgets.EXPLOSIVE_EXPONENT:
        # Parts that explode may cancel, so only their sum tells.
        return _stable_slope(stable + sum(unstable))
    return slope + sum(map(_unstable_slope, unstable))


def is_logarithmic(logs: np.ndarray) -> bool:
    """Whether these are the logs of something that grows as a power of a logarithm, which any true power outruns."""
    known = np.flatnonzero(np.isfinite(logs))
    if len(known) < 16:
        return False
    # Each doubling of the step adds the same to such logs, but twice as much to those of a power.
    earlier, later = np.diff(np.interp(STEPS[known[-1]] * np.array([0.25, 0.5, 1]), STEPS[known], logs[known]))
    return bool(0 < later < min(1.6 * earlier, 5))


def _stable_slope(logs: np.ndarray) -> float:
    slopes = _slopes(logs)
    run, steps_after = _last_straight_run(slopes)
    # Just before the values give out, rounding blurs them.
    return run if steps_after <= 10 and abs(slopes[-1] - run) < 0.05 else float(slopes[-1])


def _unstable_slope(logs: np.ndarray) -> float:
    slopes = _slopes(logs)
    if (slopes[-3:] > budgets.EXPLOSIVE_EXPONENT).all():
        return float(slopes[-1])
    run, _ = _last_straight_run(slopes)
    return float(np.median(slopes[-9:])) if np.isnan(run) else run


def _slopes(logs: np.ndarray) -> np.ndarray:
    """The slope from each known point to the next; −inf if there are too few."""
    # A zero with mass beyond it is an accident of rounding.
    gaps = np.isneginf(logs) & np.logical_or.accumulate(np.isfinite(logs)[::-1])[::-1]
    known = np.flatnonzero((logs < np.inf) & ~gaps)
    if len(known) <= 2:
        return np.array([-np.inf])
    slopes = np.diff(logs[known]) / np.diff(STEPS[known])
    return np.where(np.isnan(slopes), -np.inf, slopes)


def _last_straight_run(slopes: np.ndarray) -> tuple[float, int]:
    """The slope of the last straight stretch, or NaN if there is none, and the number of steps after it."""
    straight, length = np.abs(np.diff(slopes)) < budgets.STRAIGHT_TOLERANCE, budgets.STRAIGHT_STEPS
    starts = np.flatnonzero(np.convolve(np.append(straight, False), np.ones(length))[length - 1 :] == length)
    if not len(starts):
        return np.nan, 0
    return float(np.median(slopes[starts[-1] : starts[-1] + length + 1])), len(straight) - starts[-1] - length
