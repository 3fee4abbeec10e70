"""R-hat and effective sample sizes (Vehtari et al., 2021), for arrays of shape (elements, chains, draws).

ArviZ has these, one element at a time, behind an import that takes longer than most runs. A test holds ours to it.
"""

from functools import lru_cache
from statistics import NormalDist

import numpy as np

FEWEST_DRAWS = 8
_FIRST_LAGS = 16
_CACHED_VALUES = 100_000  # work on this many stays in the processor's cache


def effective_size(x: np.ndarray) -> np.ndarray:
    """The effective sample size for the mean of each element. A constant counts in full."""
    return _effective_size(_halves(x))


def rank_diagnostics(x: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Bulk ESS, tail ESS and R-hat. They are NaN for a constant, and where a draw is undefined."""
    if x.shape[-1] < FEWEST_DRAWS:
        return (np.full(len(x), np.nan),) * 3
    step = max(1, _CACHED_VALUES // x[0].size) if len(x) else 1
    blocks = [_rank_diagnostics(_halves(x[start : start + step])) for start in range(0, len(x), step)]
    bulk, tail, r_hat = np.hstack([np.empty((3, 0)), *blocks])
    return bulk, tail, r_hat


@np.errstate(all="ignore")
def _rank_diagnostics(halves: np.ndarray) -> np.ndarray:
    flat = halves.reshape(len(halves), -1)
    count, starts = flat.shape[1], np.arange(0, flat.size, flat.shape[1])[:, None]
    places = np.argsort(flat, axis=1) + starts
    ordered = flat.take(places)
    scores = _normal_scores(ordered, places).reshape(halves.shape)
    # The distances from the median fall and then rise, so a merging sort orders them in one pass.
    distances = np.abs(ordered - (ordered[:, (count - 1) // 2, None] + ordered[:, count // 2, None]) / 2)
    outward = np.argsort(distances, axis=1, kind="stable") + starts
    folded = _normal_scores(distances.take(outward), places.take(outward)).reshape(halves.shape)
    tails = [_effective_size(halves <= ordered[:, int(q * (count - 1)), None, None]) for q in (0.05, 0.95)]
    varies = np.where(ordered[:, -1] > ordered[:, 0], 1.0, np.nan)
    return varies * np.array([_effective_size(scores), np.minimum(*tails), np.fmax(_r_hat(scores), _r_hat(folded))])


def _halves(x: np.ndarray) -> np.ndarray:
    """Each chain split in two, so that a trend shows as a difference between chains."""
    half = x.shape[-1] // 2
    return np.concatenate([x[..., :half], x[..., x.shape[-1] - half :]], axis=1)


@np.errstate(all="ignore")
def _effective_size(x: np.ndarray) -> np.ndarray:
    elements, chains, draws = x.shape
    if 2 * draws < FEWEST_DRAWS:
        return np.ones(elements)
    means = x.mean(axis=-1)
    deviations, between = x - means[..., None], means.var(axis=1, ddof=1)
    # Chains that mix well are done with after a few lags, and those cost less than a Fourier transform.
    lags = min(_FIRST_LAGS, draws)
    sums = [np.vecdot(deviations[..., lag:], deviations[..., : draws - lag]).mean(axis=1) for lag in range(lags)]
    times, ended = _autocorrelation_times(np.transpose(sums) / draws, between, draws)
    if not ended.all():
        length = 1 << (2 * draws - 1).bit_length()
        spectrum = np.fft.rfft(deviations[~ended], length)
        covariances = np.fft.irfft((spectrum.real**2 + spectrum.imag**2).mean(axis=1), length)[:, :draws] / draws
        times[~ended] = _autocorrelation_times(covariances, between[~ended], draws)[0]
    return chains * draws / np.maximum(times, 1 / np.log10(chains * draws))


def _autocorrelation_times(covariances: np.ndarray, between: np.ndarray, draws: int) -> tuple[np.ndarray, np.ndarray]:
    """From autocovariances by lag, and the variance between chains: each time, and whether these lags sufficed."""
    overall = covariances[:, :1] + between[:, None]
    correlations = 1 - (covariances[:, :1] * draws / (draws - 1) - covariances) / overall
    correlations[:, 0] = 1
    # Geyer's rule: sums of neighbouring lags count while they are positive, and may not rise.
    lags = correlations[:, : 2 * ((draws - 1) // 2)]
    pairs = lags[:, 0::2] + lags[:, 1::2]
    ended = ~(pairs > 0).all(axis=1)
    pairs[:, -1] = 0
    counted = np.logical_and.accumulate(pairs > 0, axis=1)
    last = lags[np.arange(len(lags)), 2 * counted.sum(axis=1)]
    times = 2 * np.where(counted, np.minimum.accumulate(pairs, axis=1), 0).sum(axis=1) - 1 + np.maximum(last, 0)
    return np.where(overall[:, 0] > 0, times, 1), ended


def _r_hat(x: np.ndarray) -> np.ndarray:
    draws = x.shape[-1]
    between, within = x.mean(axis=-1).var(axis=1, ddof=1), x.var(axis=-1, ddof=1).mean(axis=1)
    return np.sqrt(between / within + (draws - 1) / draws)


def _normal_scores(ordered: np.ndarray, places: np.ndarray) -> np.ndarray:
    """For rows in increasing order, the normal quantile of each rank, with ties averaged, put at its flat place."""
    table, count = _scores_by_half_rank(ordered.shape[1]), ordered.shape[1]
    scores = np.empty(ordered.size)
    scores[places] = table[::2]
    tied = np.zeros(ordered.shape, dtype=np.int8)
    tied[:, 1:] = ordered[:, 1:] == ordered[:, :-1]
    first, last = np.flatnonzero(np.diff(tied.ravel(), append=0)).reshape(-1, 2).T
    in_run = tied.ravel().astype(bool)
    in_run[first] = True
    scores[places.ravel()[in_run]] = np.repeat(table[first % count + last % count], last - first + 1)
    return scores


@lru_cache(maxsize=2)
def _scores_by_half_rank(count: int) -> np.ndarray:
    lower = np.array(list(map(NormalDist().inv_cdf, ((np.arange(count) / 2 + 5 / 8) / (count + 1 / 4)).tolist())))
    return np.concatenate([lower, -lower[-2::-1]])
