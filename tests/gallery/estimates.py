"""The gallery's estimates and decisions, from their textbook formulas."""

import numpy as np
from gallery.pinning import pinned
from scipy import stats


@pinned("exact")
def losses():
    rate = stats.gamma(7, scale=1 / 4)
    return {"squared": 7 / 4, "weighted": 6 / 4, "absolute": rate.median(), "cautious": rate.ppf(0.75), "mle": 1}


@pinned("exact")
def drilling():
    oil = 0.25 * 0.4 / (0.25 * 0.4 + 0.75 * 0.8)
    return {"before": "drill", "after": "sell", "expected": 90, "information": oil * (700 - 90)}


@pinned("exact")
def turning_point():
    return [{"works": stats.beta(4 + k, 28 - k).sf(0.5)} for k in range(8, 21)]


@pinned("exact")
def sample_summaries():
    return {
        "mean": stats.t(24, 61.4, 9.5 / 5).ppf([0.025, 0.975]),
        "next_passes": stats.t(24, 61.4, 9.5 * np.sqrt(1 + 1 / 25)).sf(50),
        "mle": 9.5 * np.sqrt(24 / 25),
    }


@pinned("exact")
def normal_approximation():
    normal = stats.norm(5 / 32, np.sqrt(5 * 27 / 32**3))
    ends = [0.025, 0.975]
    return {"approximate": normal.ppf(ends), "exact": stats.beta(6, 28).ppf(ends), "below_zero": normal.cdf(0)}


@pinned("exact")
def shrinkage():
    score = np.array([52, 61, 47, 70, 58, 66, 43, 75])
    best = score.mean() + (1 - 25 / score.var()) * (75 - score.mean())
    return {"spread": np.sqrt(score.var() - 25), "best_pupil": best, "unpooled": 75}


@pinned("exact")
def own_statistic():
    return {"rate": 10 / 22}
