"""Test statistics of the data, against the same statistics of their replicates."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from specrunner.errors import listed
from specrunner.outputs.document.blocks import Block, Paragraph, Prose, Table
from specrunner.outputs.plots.predictive.responses import Response
from specrunner.outputs.results import interval_name
from specrunner.posterior.estimate import Estimate
from specrunner.posterior.interface import Posterior

type Statistic = Callable[[np.ndarray], np.ndarray]

TAIL_HEADERS = ("P(replicate ≤ observed)", "P(replicate ≥ observed)")

_MOST_REPLICATES = 4000
_FEWEST_REPLICATES = 400
_VALUES_DRAWN = 8_000_000
_VALUES_KEPT = 2_000_000
_MOST_CATEGORIES = 12
_UNUSUAL = 0.025


@dataclass(frozen=True)
class Simulation:
    """`kept` holds some whole replicates, evenly spaced. For each statistic: its values in the data and in each one."""

    kept: np.ndarray
    statistics: dict[str, tuple[np.ndarray, np.ndarray]]
    count: int
    overflowed: int


def _share(value: float) -> Statistic:
    return lambda x: (x == value).mean(axis=1)


def _statistics(response: Response) -> dict[str, Statistic]:
    if response.completed is not None:
        quartiles = {"lower quartile": 0.25, "median": 0.5, "upper quartile": 0.75}
        return {name: partial(np.quantile, q=q, axis=1, method="nearest") for name, q in quartiles.items()}
    if categories := list(response.categories.items()):
        shown = categories[1:] if len(categories) == 2 else categories[:_MOST_CATEGORIES]
        return {f"share of {label}": _share(value) for value, label in shown}
    found: dict[str, Statistic] = {"mean": lambda x: x.mean(axis=1), "sd": lambda x: x.std(axis=1, ddof=1)}
    found |= {"minimum": partial(np.min, axis=1), "maximum": partial(np.max, axis=1)}
    if (response.observed == 0).sum() > (0 if response.line.distribution.discrete else 1):
        found["share of zeros"] = _share(0)
        found.pop("minimum" if np.nanmin(response.observed) == 0 else "", None)
    return found


@np.errstate(all="ignore")
def simulate(response: Response, source: Posterior) -> Simulation:
    present, statistics = ~np.isnan(response.observed), _statistics(response)
    count = min(source.draw_count, _MOST_REPLICATES, max(_FEWEST_REPLICATES, _VALUES_DRAWN // len(present)))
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
    share = float(events.mean())
    return Estimate(share, max(np.sqrt(share * (1 - share) / len(events)), 1 / len(events)), drawn=True)


def _quantiles(values: np.ndarray, levels: list[float]) -> tuple[list[float], list[float]]:
    """With errors from the values one standard error to either side in rank."""
    q = np.array(levels)
    shift = np.sqrt(q * (1 - q) / len(values))
    low, middle, high = np.quantile(values, np.clip([q - shift, q, q + shift], 0, 1), method="nearest")
    errors = np.nan_to_num((high - low) / 2, posinf=0)
    # A count has no decimals to show.
    return middle.tolist(), (errors if (values % 1).any() else np.ceil(errors)).tolist()


@np.errstate(all="ignore")
def statistics_table(response: Response, simulation: Simulation, level: float) -> list[Block]:
    rows: list[tuple[Prose, ...]] = []
    unusual = []
    for name, (data, replicates) in simulation.statistics.items():
        if np.isnan(replicates).any():
            rows.append((name, Estimate(float(data[0])), *[Estimate(None, reason="Some replicates overflow.")] * 4))
            continue
        tied = np.isclose(replicates, data, rtol=1e-12, atol=0)
        tails = [_probability(side | tied) for side in (replicates < data, replicates > data)]
        (centre,), (error,) = _quantiles(data, [0.5])
        values, errors = _quantiles(replicates, [0.5, (1 - level) / 2, (1 + level) / 2])
        spread = Estimate(values[0], errors[0], drawn=True), Estimate(values[1:], errors[1:], drawn=True)
        rows.append((name, Estimate(centre, error), *spread, *tails))
        unusual += [name] if min(tail.value for tail in tails) < _UNUSUAL else []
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
