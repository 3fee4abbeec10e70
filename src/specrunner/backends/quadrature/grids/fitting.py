"""Choosing and fitting the rules for a log density."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from specrunner import budgets
from specrunner.geometry.tails.ridges import ridges
from specrunner.numerics.elementary import logsumexp
from specrunner.numerics.peaks import LogDensity, Peak
from specrunner.numerics.quadrature.lattice import MassOutOfReach, lattice_rule
from specrunner.numerics.quadrature.nested_panels import plane_rule
from specrunner.numerics.quadrature.rules import Effort, NotConverged, Rule, line_rule


def fit_rules(
    f: LogDensity,
    peaks: Sequence[Peak],
    unbounded: np.ndarray,
    smooth: bool,
    kinks: Sequence[np.ndarray],
    effort: Effort,
) -> list[Rule]:
    """Rules whose sum is the integral of f. `kinks` lists, for each coordinate, where f is known to bend or jump."""
    if len(unbounded) == 1:
        return [_checked(line_rule(f, peaks, bool(unbounded[0]), kinks[0]), Effort())]
    try:
        if (not smooth and len(unbounded) == 2) or len(peaks) > budgets.LATTICE_MODES:
            raise NotConverged("it has too many modes")
        holes = [_hole_share(peaks, peak) for peak in peaks]
        if sum(holes) > (budgets.LINE_TOLERANCE if len(unbounded) == 2 else effort.acceptable):
            raise NotConverged("it has a narrow peak on a broad one")
        rules = [lattice_rule(_share(f, peaks, peak), peak, effort, smooth) for peak in peaks]
        return [
            replace(rule, coarse=rule.coarse + np.log1p(hole * np.exp(peaks[0].log_mass - peak.log_mass)), lattices=())
            if hole > budgets.LINE_TOLERANCE
            else rule
            for rule, peak, hole in zip(rules, peaks, holes, strict=True)
        ]
    except NotConverged as failure:
        followed = list(ridges(f, peaks[0], unbounded))
        if len(unbounded) > 2 or isinstance(failure, MassOutOfReach):
            raise
    # With many peaks, one mesh around them all costs less than dividing each line around each.
    meshed = len(peaks) > budgets.LATTICE_MODES
    edges = [np.union1d(own, _around(peaks, axis)) for axis, own in enumerate(kinks)] if meshed else kinks
    rule = _checked(plane_rule(f, peaks, unbounded, edges, effort, meshed=meshed), effort)
    total = logsumexp(rule.fine)
    covered = rule.points[rule.fine > total - 30]
    for axis, places, masses in followed:
        heavy = places[masses > total - 12]
        if ((heavy < covered[:, axis].min()) | (heavy > covered[:, axis].max())).any():
            raise NotConverged("its mass lies along a ridge too narrow to follow")
    return [rule]


def fit_among_waves(f: LogDensity, peaks: Sequence[Peak], unbounded: np.ndarray, edges: Sequence[np.ndarray]) -> Rule:
    """The rule for a plane with many crests, whose panels end at these `edges` along each coordinate."""
    heavy = np.array([peak.point for peak in peaks[: budgets.LATTICE_MODES]])
    edges = [np.append(own, heavy[:, axis]) if len(own) else own for axis, own in enumerate(edges)]
    return _checked(plane_rule(f, peaks, unbounded, edges, Effort(), meshed=True), Effort())


def _around(peaks: Sequence[Peak], axis: int) -> np.ndarray:
    """Edges along one axis whose panels resolve every peak, without those that a narrower peak's edges make idle."""
    edges = np.empty(0)
    for sd, centre in sorted((float(np.linalg.norm(peak.root[axis])), peak.point[axis]) for peak in peaks):
        steps = sd * np.array([-40, -9, -2.5, 2.5, 9, 40])
        gaps = np.abs((centre + steps)[:, None] - edges).min(axis=1, initial=np.inf)
        edges = np.append(edges, (centre + steps)[gaps > np.abs(steps) / 2])
    return edges


def _checked(rule: Rule, effort: Effort) -> Rule:
    if not rule.disagreement < effort.acceptable:
        raise NotConverged("it is too rough to reach six digits")
    return rule


def _hole_share(peaks: Sequence[Peak], own: Peak) -> float:
    """About how much of the whole mass lies in the holes that one peak cuts from the parts of much broader ones.

    Their lattices step over a hole, which is some four sds in radius, so that mass is counted twice, at this peak.
    """
    masses = [
        own.log_mass - own.height + _claim(broad, own.point) + len(own.point) * np.log(4)
        for broad in peaks
        if np.linalg.svd(np.linalg.solve(broad.root, own.root), compute_uv=False).min() < 0.1
    ]
    return float(np.exp(np.array(masses) - peaks[0].log_mass).sum())


def _claim(peak: Peak, points: np.ndarray) -> np.ndarray:
    return peak.height - 20 * np.log1p(peak.distance(points) ** 2 / 40)


def _share(f: LogDensity, peaks: Sequence[Peak], own: Peak) -> LogDensity:
    """One peak's part in a smooth partition of the density, so that each mode has a lattice at its own scale."""
    if len(peaks) == 1:
        return f

    def part(points: np.ndarray) -> np.ndarray:
        claims = np.stack([_claim(peak, points) for peak in peaks])
        return f(points) + claims[[peak is own for peak in peaks]][0] - logsumexp(claims, axis=0)

    return part
