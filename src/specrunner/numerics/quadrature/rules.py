"""A quadrature rule fitted to one log density, and how it is fitted on a line."""

from collections.abc import Callable, Sequence
from dataclasses import field, replace

import numpy as np

from specrunner import budgets
from specrunner.frozen import frozen
from specrunner.numerics.elementary import logsumexp
from specrunner.numerics.peaks import LogDensity, Peak
from specrunner.numerics.quadrature.cells import Cells
from specrunner.numerics.quadrature.panels import (
    COARSE_WEIGHTS,
    FINE_WEIGHTS,
    PanelDistribution,
    Panels,
    adaptive_panels,
)
from specrunner.numerics.roots import Function


class NotConverged(Exception):
    """The message says what kept the error from coming down."""


@frozen
class Effort:
    """How hard to try for a rule in several dimensions.

    Its error may be `slack` times the usual one. `require` raises if so many more points cannot be afforded.
    A rule that is acceptable is refined further only if that takes no more than `cheap_points`.
    """

    slack: float = 1.0
    require: Callable[[float], None] = lambda points: None
    cheap_points: float = np.inf

    @property
    def acceptable(self) -> float:
        return self.slack * budgets.ACCEPTABLE_RULE_ERROR

    def depth(self, usual: float) -> float:
        """How many nats below its top the density is followed."""
        return usual - float(np.log(self.slack))


@frozen
class Rule:
    """Points with two sets of log weights, density included: the rule itself and a coarser one to check it by.

    Mass more than `depth` nats below the top is left out. `first` gives the first coordinate's marginal by the fine
    rule or, if asked, the coarse one. `sample` draws independent points from the density itself.
    """

    points: np.ndarray
    values: np.ndarray
    fine: np.ndarray
    coarse: np.ndarray
    depth: float
    first: Callable[[bool], PanelDistribution]
    sample: Callable[[np.random.Generator, int], np.ndarray]
    lengths: np.ndarray = field(default_factory=lambda: np.empty(0))  # on a line, each point's share of it
    second: Callable[[bool], PanelDistribution] | None = None  # as `first`, from panels within panels
    lattices: tuple[Cells, ...] = ()  # the fine and the coarse one, if the points are theirs

    @property
    def disagreement(self) -> float:
        """The relative difference between the integrals by the two sets of weights."""
        return abs(float(logsumexp(self.fine) - logsumexp(self.coarse)))


def _breaks(f: Function, peaks: Sequence[Peak], unbounded: bool, depth: float) -> tuple[np.ndarray, float]:
    """Edges of panels that widen away from each peak until the mass is gone, and the log mass beyond floats."""
    top, breaks, beyond = peaks[0].log_mass, [], -np.inf
    centres = np.array([peak.point[0] for peak in peaks])
    for peak in peaks:
        centre, scale = peak.point[0], peak.root[0, 0]
        breaks.append([centre])
        for sign in (-1, 1):
            distances = 1.5 * scale * 2.2 ** np.arange(np.log((1e140 if unbounded else 800) / scale) / np.log(2.2) + 1)
            values = np.empty(0)
            for count in (12, 40, len(distances)):
                values = np.concatenate([values, f(centre + sign * distances[len(values) : count])])
                mass = values + np.log(distances[: len(values)])
                if len(deep := np.flatnonzero(mass < top - 3 * depth)):
                    # Past a point of no weight at all, an infinite density is a scale that has underflowed.
                    mass[deep[0] :][np.isposinf(mass[deep[0] :])] = -np.inf
                if not (mass[-3:] > top - depth).any():
                    break
            needed = np.flatnonzero(mass > top - depth)
            last = min(needed[-1] + 1 if len(needed) else 0, len(values) - 1)
            ends = centre + sign * distances[: last + 1]
            if np.isnan(values[last]) or np.isposinf(values[last]):
                ends[-1], remainder = _last_computable(f, ends[-2] if last else centre, ends[-1])
                beyond = np.logaddexp(beyond, remainder)
            # Among many peaks, the panels beyond a neighbour are left to it.
            ahead = sign * (centres - centre)
            if len(peaks) > budgets.MOST_SCANNED_PEAKS and (ahead > 0).any():
                ends = ends[sign * (ends - centre) < ahead[ahead > 0].min()]
            breaks.append(ends)
    return np.unique(np.concatenate(breaks)), float(beyond)


def _last_computable(f: Function, inner: float, outer: float) -> tuple[float, float]:
    """The last point that can be computed, and the log mass past it if the density goes on falling as it does there."""
    z = np.linspace(inner, outer, 65)
    values = f(z)
    known = np.flatnonzero(~np.isnan(values) & ~np.isposinf(values))
    if len(known) < 2 or np.isneginf(values[known[-1]]):
        return z[known[-1]] if len(known) else inner, -np.inf if len(known) > 1 else f(z[:1])[0]
    before = known[max(0, len(known) - 8)]
    fall = (values[before] - values[known[-1]]) / abs(z[known[-1]] - z[before])
    return z[known[-1]], values[known[-1]] - np.log(max(fall, 1e-6))


def line_panels(
    f: Function, peaks: Sequence[Peak], unbounded: bool, kinks: np.ndarray, tolerance: float, depth: float
) -> tuple[Panels, Panels]:
    """Panels for exp(f) over the line, down to `depth` nats below the heaviest peak. Raises `NotConverged`.

    The second are for the coarse rule: their ends also carry the mass that floats cannot reach, so it counts as error.
    """
    breaks, beyond = _breaks(f, peaks, unbounded, depth)
    panels = adaptive_panels(lambda _, z: f(z), np.union1d(breaks, kinks)[None], tolerance)
    if beyond - panels.log_totals(1)[0] > np.log(budgets.ACCEPTABLE_RULE_ERROR / 4):
        raise NotConverged("too much of its mass lies nearer to a bound, or farther out, than floating point can reach")
    if beyond == -np.inf:
        return panels, panels
    values, outermost = panels.values.copy(), panels.values[[0, -1], [0, -1]]
    with np.errstate(invalid="ignore"):
        held = logsumexp((panels.values + panels.log_volumes(COARSE_WEIGHTS))[[0, -1]], axis=1)
        values[[0, -1]] += np.nan_to_num(np.logaddexp(0, beyond + outermost - logsumexp(outermost) - held))[:, None]
    return panels, replace(panels, values=values)


def line_rule(f: LogDensity, peaks: Sequence[Peak], unbounded: bool, kinks: np.ndarray) -> Rule:
    """The rule for a density of one coordinate, from its peaks (the heaviest first) and its known kinks."""
    panels, checks = line_panels(
        lambda z: f(z[:, None]), peaks, unbounded, kinks, budgets.LINE_TOLERANCE, budgets.LINE_DEPTH
    )
    values = panels.values.ravel()
    return Rule(
        panels.points.reshape(-1, 1),
        values,
        values + panels.log_volumes(FINE_WEIGHTS).ravel(),
        (checks.values + panels.log_volumes(COARSE_WEIGHTS)).ravel(),
        budgets.LINE_DEPTH - 10,
        lambda coarse: PanelDistribution(checks if coarse else panels, coarse),
        lambda rng, count: panels.quantiles_on_line(rng.random(count))[:, None],
        np.exp(panels.log_volumes(FINE_WEIGHTS)).ravel(),
    )
