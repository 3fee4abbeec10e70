"""Narrow peaks of a joint density, which hold too little mass for any posterior draw to fall near them.

They arise at a bound, where a scale vanishes while what it governs sits at its centre, and in a mixture's components.
"""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from specrunner import budgets
from specrunner.elimination.factors import Joint
from specrunner.errors import NoAnswer, listed
from specrunner.geometry.modes.boxes import with_peaks_in_boxes
from specrunner.geometry.modes.free_coordinates import FreeDensity, flattened, unflattened
from specrunner.geometry.modes.multistart import Unsearchable
from specrunner.geometry.modes.suspects import suspects_in_space
from specrunner.graph import elementwise as op
from specrunner.graph.evaluation import Bindings, Evaluator, constant_value, evaluate
from specrunner.graph.nodes import Node, in_order, unknowns_of
from specrunner.graph.operations.entry import Interval
from specrunner.model.distributions import Distribution, Mixture, Ordered, Standard, Truncated
from specrunner.model.records import Model
from specrunner.numerics.peaks import Peak, newton_ascent
from specrunner.numerics.transforms import constrain, unconstrain

_DECADES = np.array([0.5, 1, 1.5, 2, 3, 4, 6, 8, 12, 20, 40, 80, 120])


def _unbounded(names: str, how: str) -> NoAnswer:
    return NoAnswer(f"There is no joint mode: the density grows without limit as {names} {how}.")


def keeps_rising(heights: np.ndarray) -> np.ndarray:
    """For heights at three evenly spaced depths, along the first axis: whether they rise as a power does."""
    first, second = np.diff(heights, axis=0)
    return (first > 1e-3) & (second > 0.9 * first)


def refuse_poles(density: FreeDensity, peak: Peak) -> None:
    """Raise `NoAnswer` if the density grows without limit as any one coordinate of a peak moves to a bound."""
    for ends, depths in ((1, [1e-20, 1e-40, 1e-60, 0]), (2, np.pi / 2 - np.array([1e-3, 1e-5, 1e-7, 0]))):
        bounded = np.flatnonzero(density.ends >= ends)
        if not len(bounded):
            continue
        moved = bounded[:, None] == np.arange(len(peak.point))
        heights = np.array([density.heights(np.where(moved, depth, peak.point), peak.states[None]) for depth in depths])
        rising = keeps_rising(heights[:3]) & (heights[3] != -np.inf)
        poles = bounded[rising | (heights[3] == np.inf)]
        if len(poles):
            raise _unbounded(density.names[poles[0]], "approaches the end of its range")


def _centres(law: Distribution) -> list[Node]:
    """The location, or else the mean, of a continuous law or of each continuous component."""
    if isinstance(law, Mixture):
        return [centre for part in law.components for centre in _centres(part)]
    if isinstance(law, Truncated | Ordered):
        return _centres(law.base)
    if not isinstance(law, Standard) or law.discrete:
        return []
    centre = op.exp(law.parameters["meanlog"]) if "meanlog" in law.parameters else law.parameters.get("location")
    centre = centre or law.mean()
    return [centre] if centre else []


def _is_scale(variable: Node) -> bool:
    return variable.symbol.low == 0 and not variable.symbol.discrete and variable.symbol.region != "simplex"


def narrow_peak_starts(model: Model, joint: Joint, point: Bindings) -> Iterator[Bindings]:
    """Places worth climbing from, near a point that is already high. Raises `NoAnswer` if a peak has no top."""
    density = Evaluator([joint.log_density()])
    for prior in model.priors:
        if prior.unknown in joint.unknowns and prior.unknown not in prior.distribution.parents():
            yield from _at_prior_centres(density, prior.unknown, prior.distribution, point)
    for line in model.observations:
        if line.distribution.discrete or line.value.unknowns or not line.value.size:
            continue
        parents = in_order(unknowns_of(line.distribution.nodes()))
        scales = [parent for parent in parents if _is_scale(parent) and parent.size <= budgets.MOST_JOINT_MODE_SCANNED]
        for scale, location in product(scales, parents):
            if location is scale:
                continue
            how = f"while {location.symbol.name} matches values of {line.name}"
            for moved, element in product(_on_data(location, line.value, point), np.eye(scale.size, dtype=bool)):
                yield from _rescaled(density, moved, {scale: element.reshape(scale.shape)}, {}, how)


def hidden_peak_starts(joint: Joint, point: Bindings, draws: Bindings) -> Iterator[Bindings]:
    """Any peaks above the point that the formula hides, in up to three continuous dimensions."""
    unknowns = joint.unknowns
    if sum(x.size for x in unknowns) > budgets.GRID_DIMENSIONS or any(
        x.symbol.discrete or x.symbol.region for x in unknowns
    ):
        return

    if not suspects_in_space(joint.terms, unknowns)[0]:
        return
    density = Evaluator([joint.log_density()])

    lows, highs = np.transpose([(x.symbol.low, x.symbol.high) for x in unknowns for _ in range(x.size)])

    def values(z: np.ndarray) -> dict[Node, np.ndarray]:
        return unflattened(unknowns, constrain(z, lows, highs)[0])

    def coordinates(at: Bindings) -> np.ndarray:
        columns = flattened([at[x] for x in unknowns], len(at[unknowns[0]])).T
        return np.transpose([*map(unconstrain, columns, lows, highs)])

    def f(z: np.ndarray) -> np.ndarray:
        return density.over(values(z), len(z))[0]

    def ranges(*corners: np.ndarray) -> dict[Node, Interval]:
        least, most = map(values, corners)
        return {x: (least[x][None], most[x][None]) for x in unknowns}

    def climb(starts: list[Peak], known: list[Peak]) -> list[Peak]:
        tops = newton_ascent(f, np.array([start.point for start in starts]), np.array([start.root for start in starts]))
        return known + [top for top in tops if top.height > known[0].height and known[0].distance(top.point) > 1e-9]

    with np.errstate(invalid="ignore"):
        here, spread = coordinates(point), np.ptp(np.quantile(coordinates(draws), [0.3, 0.7], axis=0), axis=0)
    if not (np.isfinite(here + spread) & (spread > 0)).all():
        return
    start, moving = (
        Peak(here[0], float(f(here)[0]), np.diag(spread)),
        {x: x.symbol.low == -x.symbol.high == -np.inf for x in unknowns},
    )
    try:
        peaks = with_peaks_in_boxes(f, joint, moving, ranges, [start], climb, by_height=True)
    except Unsearchable:
        raise NoAnswer("The joint mode was not found: the density varies too finely to search.") from None
    for peak in sorted(peaks[1:], key=lambda peak: -peak.height)[:3]:
        yield values(peak.point[None])


def _at_prior_centres(density: Evaluator, variable: Node, law: Distribution, point: Bindings) -> Iterator[Bindings]:
    """The point with an unknown at each centre of its prior, and that prior's scales changed singly and together."""
    scales = tuple(parent for parent in in_order(law.parents()) if _is_scale(parent))
    groups: list[tuple[Node, ...]] = [(scale,) for scale in scales]
    if len(scales) > 1:
        groups.append(scales)
    how = f"while {variable.symbol.name} shrinks to its prior's centre"
    for centre in (op.arranged(each, variable.axes) for each in _centres(law)):
        if isinstance(law, Mixture):
            yield {**point, variable: evaluate(centre, point, 1)}
        for group in groups:
            yield from _rescaled(density, point, dict.fromkeys(group, np.True_), {variable: centre}, how)


def _on_data(location: Node, value: Node, point: Bindings) -> Iterator[Bindings]:
    """The point with a location on each observation if they go one to one, or else on the least or the greatest."""
    if location.symbol.discrete or location.symbol.region not in (None, "ordered"):
        return
    data = constant_value(value)
    if location.axes == value.axes:
        yield {**point, location: np.where(np.isnan(data), point[location], data)}
    elif location.size <= budgets.MOST_JOINT_MODE_SCANNED:
        for index, datum in ((0, np.nanmin(data)), (-1, np.nanmax(data))):
            moved = point[location].copy()
            moved.flat[index] = datum
            yield {**point, location: moved}


def _rescaled(
    density: Evaluator, point: Bindings, scales: dict[Node, np.ndarray | np.bool_], held: dict[Node, Node], how: str
) -> Iterator[Bindings]:
    """The highest points as the marked elements of some scales shrink, and as they grow, where those are promising.

    The unknowns in `held` follow their expressions. Raises `NoAnswer`, ending in `how`, if the rise has no end.
    """
    level, count = density.over(point, 1)[0][0], len(_DECADES)
    for sign, limit in ((-1, "goes to 0"), (1, "grows")):
        values = dict(point)
        for scale, which in scales.items():
            factors = 10.0 ** (sign * _DECADES).reshape(-1, *[1] * len(scale.axes))
            values[scale] = np.where(which, np.where(point[scale] > 0, point[scale], 1) * factors, point[scale])
        values |= {variable: evaluate(centre, values, count) for variable, centre in held.items()}
        heights = density.over(values, count)[0]
        # A shape's terms cancel to rounding error beyond 1e12 or so, where a scale's are still exact.
        deep = heights[-3:] if len(scales) == 1 else heights[np.isin(_DECADES, (4, 6, 8))]
        if keeps_rising(deep) and (deep[2] - deep[1]) < 1.1 * (deep[1] - deep[0]):
            raise _unbounded(_names(list(scales)), f"{limit} {how}")
        heights = np.where(np.isfinite(heights) & (_DECADES <= 12), heights, -np.inf)
        best = int(np.argmax(heights))
        if best > 0 and heights[best] > level - (np.inf if held else 20):
            yield {variable: value[min(best, len(value) - 1)][None] for variable, value in values.items()}


def _names(variables: Sequence[Node]) -> str:
    first, *others = (variable.symbol.name for variable in variables)
    return f"{first}, with {listed(others)}," if others else first
