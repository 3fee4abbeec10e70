"""R-hat and effective sample sizes (Vehtari et al., 2021), for arrays of shape (elements, chains, draws).

ArviZ has these, one element at a time, behind an import that takes longer than most runs. A test holds ours to it.
"""

from functools import lru_cache
from statistics import NormalDist

import numpy as np

FEWEST_DRAWS = 8


def effective_size(x: np.ndarray) -> np.ndarray:
    """The effective sample size for the mean of each element. A constant counts in full."""
    return _effective_size(_halves(x))


def rank_diagnostics(x: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Bulk ESS, tail ESS and R-hat. They are NaN for a constant, and where a draw is undefined."""
    if x.shape[-1] < FEWEST_DRAWS:
        return (np.full(len(x), np.nan),) * 3
    halves = _halves(x)
    with np.errstate(all="ignore"):
        scores, ordered = _normal_scores(halves)
        count = ordered.shape[1]
        median = (ordered[:, (count - 1) // 2] + ordered[:, count // 2]) / 2
        r_hat = np.fmax(_r_hat(scores), _r_hat(_normal_scores(np.abs(halves - median[:, None, None]))[0]))
    tails = [_effective_size(halves <= ordered[:, int(q * (count - 1)), None, None]) for q in (0.05, 0.95)]
    varies = np.where(ordered[:, -1] > ordered[:, 0], 1.0, np.nan)
    return varies * _effective_size(scores), varies * np.minimum(*tails), varies * r_hat


def _halves(x: np.ndarray) -> np.ndarray:
    """Each chain split in two, so that a trend shows as a difference between chains."""
    half = x.shape[-1] // 2
    return np.concatenate([x[..., :half], x[..., x.shape[-1] - half :]], axis=1)


def _effective_size(x: np.ndarray) -> np.ndarray:
    elements, chains, draws = x.shape
    count = chains * draws
    if 2 * draws < FEWEST_DRAWS:
        return np.ones(elements)
    with np.errstate(all="ignore"):
        means = x.mean(axis=-1)
        length = 1 << (2 * draws - 1).bit_length()
        spectrum = np.fft.rfft(x - means[..., None], length)
        covariances = np.fft.irfft((spectrum.real**2 + spectrum.imag**2).mean(axis=1), length)[:, :draws] / draws
        overall = covariances[:, :1] + means.var(axis=1, ddof=1)[:, None]
        correlations = 1 - (covariances[:, :1] * draws / (draws - 1) - covariances) / overall
        correlations[:, 0] = 1
        # Geyer's rule: sums of neighbouring lags count while they are positive, and may not rise.
        lags = correlations[:, : 2 * ((draws - 1) // 2)]
        pairs = lags[:, 0::2] + lags[:, 1::2]
        pairs[:, -1] = 0
        counted = np.logical_and.accumulate(pairs > 0, axis=1)
        last = lags[np.arange(elements), 2 * counted.sum(axis=1)]
        time = 2 * np.where(counted, np.minimum.accumulate(pairs, axis=1), 0).sum(axis=1) - 1 + np.maximum(last, 0)
        return np.where(overall[:, 0] > 0, count / np.maximum(time, 1 / np.log10(count)), count)


def _r_hat(x: np.ndarray) -> np.ndarray:
    draws = x.shape[-1]
    between, within = x.mean(axis=-1).var(axis=1, ddof=1), x.var(axis=-1, ddof=1).mean(axis=1)
    return np.sqrt(between / within + (draws - 1) / draws)


def _normal_scores(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each draw replaced by the normal quantile of its rank, with ties averaged; and the draws in order."""
    flat = x.reshape(len(x), -1)
    order, places = np.argsort(flat, axis=1), np.arange(flat.shape[1])
    ordered = np.take_along_axis(flat, order, axis=1)
    steps = np.pad(ordered[:, 1:] != ordered[:, :-1], ((0, 0), (1, 1)), constant_values=True)
    first = np.maximum.accumulate(np.where(steps[:, :-1], places, 0), axis=1)
    last = np.minimum.accumulate(np.where(steps[:, 1:], places, len(places))[:, ::-1], axis=1)[:, ::-1]
    scores = np.empty(flat.shape)
    np.put_along_axis(scores, order, _scores_by_half_rank(len(places))[first + last], axis=1)
    return scores.reshape(x.shape), ordered


@lru_cache(maxsize=2)
def _scores_by_half_rank(count: int) -> np.ndarray:
    lower = np.array(list(map(NormalDist().inv_cdf, ((np.arange(count) / 2 + 5 / 8) / (count + 1 / 4)).tolist())))
    return np.concatenate([lower, -lower[-2::-1]])
