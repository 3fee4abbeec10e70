"""The peers' summaries, answers and figures, by the quickest routes: ArviZ's array functions and plain Matplotlib.

Draws have shape (chain, draw, ...). An answer is a value and its Monte Carlo error.
"""

import math

import numpy as np
from arviz_stats.base import array_stats as stats
from matplotlib.figure import Figure

_AXES = {"chain_axis": 0, "draw_axis": 1}
_MOST_PANELS = 12


def summary(draws):
    draws = draws.reshape(*draws.shape[:2], -1)
    columns = {
        "mean": draws.mean((0, 1)),
        "sd": draws.std((0, 1), ddof=1),
        "median": np.median(draws, (0, 1)),
        "hdi": stats.hdi(draws, 0.95, axis=(0, 1)),
        "mcse_mean": stats.mcse(draws, method="mean", **_AXES),
        "mcse_sd": stats.mcse(draws, method="sd", **_AXES),
        "ess_bulk": stats.ess(draws, method="bulk", **_AXES),
        "ess_tail": stats.ess(draws, method="tail", prob=(0.05, 0.95), **_AXES),
        "r_hat": stats.rhat(draws, **_AXES),
    }
    return {name: values.tolist() for name, values in columns.items()}


def mean(draws):
    return float(draws.mean()), float(stats.mcse(draws.astype(float), method="mean", **_AXES))


def quantile(draws, q):
    return float(np.quantile(draws, q)), float(stats.mcse(draws, method="quantile", prob=q, **_AXES))


def hdi(draws):
    """Its ends wander about twice as far as quantiles do."""
    return stats.hdi(draws.ravel(), 0.95).tolist(), 2 * quantile(draws, 0.975)[1]


def plot_posterior(shown, summaries):
    """A density for each element, and a forest for each vector that would take too many panels."""
    curved = {}
    for name in sorted(shown, key=lambda name: shown[name].size):
        if len(_elements(curved | {name: shown[name]})) <= _MOST_PANELS:
            curved[name] = shown[name]
        else:
            figure, (low, high) = Figure(), np.transpose(summaries[name]["hdi"])
            axes = figure.subplots()
            axes.hlines(range(len(low)), low, high)
            axes.plot(summaries[name]["median"], range(len(low)), "o")
            figure.savefig(f"forest-{name}.svg")

    def density(axes, name, index, draws):
        x, y, _ = stats.kde(draws.ravel().astype(float))
        low, high = summaries[name]["hdi"][index]
        axes.plot(x, y)
        axes.fill_between(x, y, where=(low <= x) & (x <= high), alpha=0.2)
        axes.set_yticks([])

    _panels("posterior.svg", curved, density)


def plot_trace(shown):
    _panels("trace.png", shown, lambda axes, name, index, draws: axes.plot(draws.T, linewidth=0.5))


def _elements(shown):
    flat = {name: draws.reshape(*draws.shape[:2], -1) for name, draws in shown.items()}
    return [(name, index, draws[..., index]) for name, draws in flat.items() for index in range(draws.shape[-1])]


def _panels(path, shown, draw):
    figure, elements = Figure(), _elements(shown)
    for place, (name, index, draws) in enumerate(elements):
        axes = figure.add_subplot(math.ceil(len(elements) / 3), min(3, len(elements)), place + 1)
        axes.set_title(f"{name}[{index}]", y=1)
        draw(axes, name, index, draws)
    figure.savefig(path)
