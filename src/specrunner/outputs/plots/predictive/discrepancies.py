"""Test statistics of the data, against the same statistics of their replicates."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from specrunner import budgets
from specrunner.errors import listed
from specrunner.frozen import frozen
from specrunner.graph.nodes import Node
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


@frozen
class Simulation:
    """What is kept of `count` replicates of a response, of which `overflowed` held a value that is not finite."""

    kept: np.ndarray  # some whole replicates, evenly spaced
    statistics: dict[str, np.ndarray]  # by name, two rows: the values in the data, and in each replicate
    count: int
    overflowed: int


def _share(value: float) -> Statistic:
    return lambda x: (x == value).mean(axis=1)


def _in_order_at(q: float, ordered: np.ndarray) -> np.ndarray:
    """The nearest value to this quantile of each sorted row; NaN for a row that has one."""
    return np.where(np.isnan(ordered[:, -1]), np.nan, ordered[:, round(q * (ordered.shape[1] - 1))])


def _statistics(response: ObservedSeries) -> dict[str, Statistic]:
    """The test statistics that suit the response, by name. Each maps an array of data sets to one value for each.

    Those of a censored response take the data sets sorted.
    """
    if response.completed is not None:
        quartiles = {"lower quartile": 0.25, "median": 0.5, "upper quartile": 0.75}
        return {name: partial(_in_order_at, q) for name, q in quartiles.items()}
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
def simulate(responses: list[ObservedSeries], source: Posterior) -> list[Simulation]:
    """Replicates from `source` of the components of one line, which are drawn together and reduced chunk by chunk."""
    rows = len(responses[0].observed)
    count = min(source.draw_count, budgets.MOST_REPLICATES)
    count = min(count, max(budgets.FEWEST_REPLICATES, budgets.REPLICATED_VALUES // rows))
    stride = max(1, min(count // 20, count * rows * len(responses) // _VALUES_KEPT))
    nodes = [node for response in responses for node in (response.replicate, response.completed) if node]
    parts, done = [], 0
    for chunk in source.stream(nodes, count):
        drawn, kept = dict(zip(nodes, chunk, strict=True)), slice(-done % stride, None, stride)
        parts.append([_reduced(response, drawn, kept) for response in responses])
        done += len(chunk[0])
    return [_joined(own) for own in zip(*parts, strict=True)]


def _reduced(response: ObservedSeries, drawn: dict[Node, np.ndarray], kept: slice) -> Simulation:
    present = ~np.isnan(response.observed)

    def values(node: Node) -> np.ndarray:
        flat = np.compress(present, drawn[node].reshape(len(drawn[node]), -1), axis=1)
        return np.sort(flat) if response.completed else flat

    replicates = values(response.replicate)
    data = values(response.completed) if response.completed else response.observed[None, present]
    statistics = {
        name: np.array(np.broadcast_arrays(f(data), f(replicates))) for name, f in _statistics(response).items()
    }
    overflowed = int((~np.isfinite(replicates)).any(axis=1).sum())
    return Simulation(replicates[kept].copy(), statistics, len(replicates), overflowed)


def _joined(parts: Sequence[Simulation]) -> Simulation:
    statistics = {name: np.hstack([part.statistics[name] for part in parts]) for name in parts[0].statistics}
    count, overflowed = sum(part.count for part in parts), sum(part.overflowed for part in parts)
    return Simulation(np.concatenate([part.kept for part in parts]), statistics, count, overflowed)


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
