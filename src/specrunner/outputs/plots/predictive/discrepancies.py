"""Test statistics of the data, against the same statistics of their replicates."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from specrunner import budgets
from specrunner.errors import listed
from specrunner.outputs.document.blocks import Block, Paragraph, Prose, Table
from specrunner.outputs.plots.predictive.responses import ObservedSeries
from specrunner.outputs.results import interval_name
from specrunner.posterior.estimate import Estimate
from specrunner.posterior.interface import Posterior

type Statistic = Callable[[np.ndarray], np.ndarray]

TAIL_HEADERS = ("P(replicate ≤ observed)", "P(replicate ≥ observed)")

_VALUES_KEPT = 2_000_000
_MOST_CATEGORIES = 12
_UNUSUAL = 0.025


@dataclass(frozen=True)
class Simulation:
    """What is kept of `count` replicates of a response, of which `overflowed` held a value that is not finite."""

    kept: np.ndarray  # some whole replicates, evenly spaced
    statistics: dict[str, tuple[np.ndarray, np.ndarray]]  # by name: the values in the data, and in each replicate
    count: int
    overflowed: int


def _share(value: float) -> Statistic:
    return lambda x: (x == value).mean(axis=1)


def _statistics(response: ObservedSeries) -> dict[str, Statistic]:
    """The test statistics that suit the response, by name. Each maps an array of data sets to one value for each."""
    if response.completed is not None:
        quartiles = {"lower quartile": 0.25, "median": 0.5, "upper quartile": 0.75}
        return {name: partial(np.quantile, q=q, axis=1, method="nearest") for name, q in quartiles.items()}
    if response.categories:
        categories = list(response.categories.items())
        shown = categories[1:] if len(categories) == 2 else categories[:_MOST_CATEGORIES]
        return {f"share of {label}": _share(value) for value, label in shown}
    statistics: dict[str, Statistic] = {"mean": lambda x: x.mean(axis=1), "sd": lambda x: x.std(axis=1, ddof=1)}
    statistics |= {"minimum": partial(np.min, axis=1), "maximum": partial(np.max, axis=1)}
    if (response.observed == 0).sum() > (0 if response.line.distribution.discrete else 1):
        statistics["share of zeros"] = _share(0)
        if np.nanmin(response.observed) == 0:
            del statistics["minimum"]
    return statistics


@np.errstate(all="ignore")
def simulate(response: ObservedSeries, source: Posterior) -> Simulation:
    """Replicates of the response from `source`, reduced to their statistics chunk by chunk."""
    present, statistics = ~np.isnan(response.observed), _statistics(response)
    affordable = max(budgets.FEWEST_REPLICATES, budgets.REPLICATED_VALUES // len(present))
    count = min(source.draw_count, budgets.MOST_REPLICATES, affordable)
    stride = max(1, min(count // 20, count * len(present) // _VALUES_KEPT))
    nodes = [response.replicate, *([] if response.completed is None else [response.completed])]
    kept, parts, done, overflowed = [], [], 0, 0
    for chunk in source.stream(nodes, count):
        replicates, *completed = (x.reshape(len(x), -1)[:, present] for x in chunk)
        kept.append(replicates[-done % stride :: stride].copy())
        done, overflowed = done + len(replicates), overflowed + int((~np.isfinite(replicates)).any(axis=1).sum())
        data = completed[0] if completed else response.observed[None, present]
        parts.append([np.broadcast_arrays(statistic(data), statistic(replicates)) for statistic in statistics.values()])
    values = {name: (pair[0], pair[1]) for name, pair in zip(statistics, np.concatenate(parts, axis=-1), strict=True)}
    return Simulation(np.concatenate(kept), values, done, overflowed)


def _probability(events: np.ndarray) -> Estimate:
    """The share of replicates in which an event holds, with its binomial standard error."""
    share = float(events.mean())
    return Estimate(share, max(np.sqrt(share * (1 - share) / len(events)), 1 / len(events)), drawn=True)


def tail_probabilities(data: np.ndarray, replicates: np.ndarray) -> list[Estimate]:
    """The shares of replicates at or below the data's statistic, and at or above it."""
    tied = np.isclose(replicates, data, rtol=1e-12, atol=0)
    return [_probability(side | tied) for side in (replicates < data, replicates > data)]


def _quantiles(values: np.ndarray, levels: list[float]) -> tuple[list[float], list[float]]:
    """The quantiles, and their errors from the values one standard error to either side in rank."""
    q = np.array(levels)
    shift = np.sqrt(q * (1 - q) / len(values))
    low, middle, high = np.quantile(values, np.clip([q - shift, q, q + shift], 0, 1), method="nearest")
    errors = np.nan_to_num((high - low) / 2, posinf=0)
    # A count has no decimals to show.
    return middle.tolist(), (errors if (values % 1).any() else np.ceil(errors)).tolist()


@np.errstate(all="ignore")
def statistics_table(response: ObservedSeries, simulation: Simulation, level: float) -> list[Block]:
    """A table of each statistic in the data and the replicates, and a sentence naming the unusual ones."""
    rows: list[tuple[Prose, ...]] = []
    unusual = []
    for name, (data, replicates) in simulation.statistics.items():
        if np.isnan(replicates).any():
            rows.append((name, Estimate(float(data[0])), *[Estimate(None, reason="Some replicates overflow.")] * 4))
            continue
        tails = tail_probabilities(data, replicates)
        (centre,), (error,) = _quantiles(data, [0.5])
        values, errors = _quantiles(replicates, [0.5, (1 - level) / 2, (1 + level) / 2])
        spread = Estimate(values[0], errors[0], drawn=True), Estimate(values[1:], errors[1:], drawn=True)
        rows.append((name, Estimate(centre, error), *spread, *tails))
        if min(tail.value for tail in tails) < _UNUSUAL:
            unusual.append(name)
    header = ("statistic", "observed", "replicated median", interval_name(level, "eti"), *TAIL_HEADERS)
    caption = f"Statistics of {response.name} in the data and in {simulation.count:,} replicates."
    if response.completed is not None:
        caption += " Beside each replicate, the censored values are drawn from the model, beyond their bounds."
    reading = (
        f"The model seldom reproduces the observed {listed(unusual)}: a tail probability is below {_UNUSUAL}."
        if unusual
        else f"None of these statistics is unusual under the model: no tail probability is below {_UNUSUAL}."
    )
    return [Table(header, tuple(rows), caption, terse=True), Paragraph(reading)]
