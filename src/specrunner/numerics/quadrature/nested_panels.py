"""Panels within panels: slower than a lattice, but kinks, jumps and funnels do not stop it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from specrunner import budgets
from specrunner.numerics.elementary import logsumexp
from specrunner.numerics.peaks import LogDensity, Peak
from specrunner.numerics.quadrature.inverse_cdf import invert_density
from specrunner.numerics.quadrature.panels import (
    COARSE_WEIGHTS,
    FINE_WEIGHTS,
    PanelDistribution,
    Panels,
    adaptive_panels,
)
from specrunner.numerics.quadrature.rules import Effort, NotConverged, Rule, line_panels


def plane_rule(
    f: LogDensity,
    peaks: Sequence[Peak],
    unbounded: np.ndarray,
    kinks: Sequence[np.ndarray],
    effort: Effort,
    meshed: bool = False,
) -> Rule:
    """The rule for a density of two coordinates: panels along the first, and at each point along the other.

    If `meshed`, the kinks are so close that they resolve every peak, and few panels are added around peaks.
    """
    tolerance, depth = effort.slack * budgets.PLANE_TOLERANCE, effort.depth(budgets.PLANE_DEPTH)
    covariances = [peak.root @ peak.root.T for peak in peaks]
    roots = [np.linalg.cholesky(covariance * (1 + 1e-14 * np.eye(2))) for covariance in covariances]
    steps = 2.0 * 5.0 ** np.arange(9 if unbounded[1] else 4)
    offsets = np.concatenate([-steps, [0], steps])
    fixed = np.append(kinks[1], [] if unbounded[1] else [-60.0, 60.0])
    across: dict[float, Panels] = {}

    def marginal(outer: np.ndarray) -> np.ndarray:
        """The log integral across the plane at each of these first coordinates, whose panels are kept in `across`."""
        if not len(outer):
            return outer
        if len(outer) * ((1 if meshed else len(peaks)) * len(offsets) + len(fixed)) > budgets.PLANE_PANELS_AT_ONCE:
            raise NotConverged("the density has too many peaks")
        centres = [
            peak.point[1] + root[1, 0] * np.clip((outer - peak.point[0]) / root[0, 0], -6, 6)
            for peak, root in zip(peaks, roots, strict=True)
        ]
        breaks = [centre[:, None] + root[1, 1] * offsets for centre, root in zip(centres, roots, strict=True)]
        if meshed:
            # A line is divided around the peak that is likeliest to lie on it.
            claims = [
                p.height - 20 * np.log1p(((outer - p.point[0]) / r[0, 0]) ** 2 / 40)
                for p, r in zip(peaks, roots, strict=True)
            ]
            breaks = [np.array(breaks)[np.argmax(claims, axis=0), np.arange(len(outer))]]
        edges = np.sort(np.concatenate([*breaks, np.tile(fixed, (len(outer), 1))], axis=1))
        # A line far out stands for a length like its distance. If it then has little mass, it needs fewer digits.
        light = (
            peaks[0].log_mass - budgets.LIGHT_LINE_NATS - np.log(np.hypot(outer - peaks[0].point[0], roots[0][0, 0]))
        )
        panels = adaptive_panels(lambda line, z: f(np.stack([outer[line], z], axis=1)), edges, tolerance, 300, light)
        starts = np.searchsorted(panels.line, np.arange(len(outer) + 1))
        across.update((place, panels[starts[i] : starts[i + 1]]) for i, place in enumerate(outer))
        return panels.log_totals(len(outer))

    projected = [Peak(p.point[:1], p.height + np.log(r[1, 1]), r[:1, :1]) for p, r in zip(peaks, roots, strict=True)]
    outer, checks = line_panels(
        marginal,
        projected[:1] if meshed else projected,
        bool(unbounded[0]),
        kinks[0],
        tolerance,
        depth - 4,
    )
    weights = (outer.values + outer.log_volumes(FINE_WEIGHTS)).ravel()
    kept = weights > weights.max() - depth
    first = outer.points.ravel()[kept]
    lines = [across[place] for place in first]
    inner = Panels.joined([replace(line, line=np.full(len(line.line), i)) for i, line in enumerate(lines)])
    volumes = [
        (outer.log_volumes(w).ravel()[kept][inner.line, None] + inner.log_volumes(w)).ravel()
        for w in (FINE_WEIGHTS, COARSE_WEIGHTS)
    ]
    values = inner.values.ravel()
    with np.errstate(invalid="ignore"):
        beyond = (checks.values - outer.values).ravel()

    def second(coarse: bool) -> PanelDistribution:
        weights = outer.log_volumes(COARSE_WEIGHTS if coarse else FINE_WEIGHTS).ravel()[kept][inner.line]
        return PanelDistribution(_across_lines(inner, weights, values + volumes[0], kinks[1]), coarse)

    return Rule(
        np.stack([np.repeat(first[inner.line], len(FINE_WEIGHTS)), inner.points.ravel()], axis=1),
        values,
        values + volumes[0],
        values + volumes[1] + np.repeat(beyond[kept][inner.line], len(FINE_WEIGHTS)),
        depth - 6,
        lambda coarse: PanelDistribution(checks if coarse else outer, coarse),
        lambda rng, count: _draws(f, first, lines, outer.quantiles_on_line(rng.random(count)), rng.random(count)),
        second=cache(second),
    )


def _across_lines(inner: Panels, weights: np.ndarray, masses: np.ndarray, kinks: np.ndarray) -> Panels:
    """The second coordinate's density, from the log `weights` of the panels' lines and their points' `masses`."""
    order = np.argsort(inner.points.ravel())
    below = np.cumsum(np.exp(masses[order] - logsumexp(masses)))
    tails = 10.0 ** -np.array([13, 10, 7, 5, 3, 1.5])
    breaks = inner.points.ravel()[order[np.searchsorted(below / below[-1], [*tails, 0.5, *(1 - tails)])]]
    breaks = np.union1d(breaks, kinks.clip(breaks[0], breaks[-1]))
    return adaptive_panels(lambda _, z: inner.summed_at(z, weights), breaks[None], budgets.PLANE_TOLERANCE, 20)


def _draws(f: LogDensity, first: np.ndarray, lines: Sequence[Panels], z: np.ndarray, u: np.ndarray) -> np.ndarray:
    """Points whose second coordinate is the quantile u given the first, z, interpolated between the nearest lines."""
    before = (np.searchsorted(first, z) - 1).clip(0, len(first) - 2)
    ends = np.empty((2, len(z)))
    for i in np.union1d(before, before + 1):
        side, at = np.nonzero([before == i, before + 1 == i])
        ends[side, at] = lines[i].quantiles_on_line(u[at])
    share = ((z - first[before]) / (first[before + 1] - first[before]).clip(min=1e-300)).clip(0, 1)
    points = np.column_stack([z, ends[0] + share * (ends[1] - ends[0])])
    # Between two modes, or across a wall, such a point falls where neither line has mass.
    neighbours = [f(np.column_stack([first[before + side], ends[side]])) for side in (0, 1)]
    misplaced = np.flatnonzero(~(f(points) > np.minimum(*neighbours) - 0.5))
    line = np.full(len(misplaced), np.inf)
    points[misplaced, 1:] = invert_density(
        lambda at, y: f(np.stack([z[misplaced[at]], y], axis=1)), -line, line, u[misplaced, None], False
    )
    return points
