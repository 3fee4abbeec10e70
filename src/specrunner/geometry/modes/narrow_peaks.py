"""Narrow peaks of a joint density, which hold too little mass for any posterior draw to fall near them.

They arise at a bound, where a scale vanishes while what it governs sits at its centre, and in a mixture's components.
"""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from specrunner.elimination.factors import Joint
from specrunner.errors import NoAnswer, listed
from specrunner.geometry.modes.free_coordinates import Landscape
from specrunner.graph import elementwise as op
from specrunner.graph.evaluation import Bindings, Evaluator, constant_value, evaluate
from specrunner.graph.nodes import Node, in_order, unknowns_of
from specrunner.model.distributions import Distribution, Mixture, Ordered, Standard, Truncated
from specrunner.model.records import Model

_DECADES = np.array([0.5, 1, 1.5, 2, 3, 4, 6, 8, 12, 20, 40, 80, 120])
_MOST_ELEMENTS = 20


def _unbounded(names: str, how: str) -> NoAnswer:
    return NoAnswer(f"There is no joint mode: the density grows without limit as {names} {how}.")


def _keeps_rising(heights: np.ndarray) -> np.ndarray:
    """For heights at three evenly spaced depths, along the first axis: whether they rise as a power does."""
    first, second = np.diff(heights, axis=0)
    return (first > 1e-3) & (second > 0.9 * first)


def refuse_poles(landscape: Landscape, u: np.ndarray, states: np.ndarray) -> None:
    """Move each coordinate of one point in turn to each of its bounds."""
    for ends, depths in ((1, [1e-20, 1e-40, 1e-60, 0]), (2, np.pi / 2 - np.array([1e-3, 1e-5, 1e-7, 0]))):
        if not len(own := np.flatnonzero(landscape.ends >= ends)):
            continue
        heights = np.empty((len(depths), len(own)))
        for level, depth in enumerate(depths):
            points = np.tile(u, (len(own), 1))
            points[np.arange(len(own)), own] = depth
            heights[level] = landscape.heights(points, states[None])
        rising = _keeps_rising(heights[:3]) & (heights[3] != -np.inf)
        if (poles := own[rising | (heights[3] == np.inf)]).size:
            raise _unbounded(landscape.names[poles[0]], "approaches the end of its range")


def _centres(law: Distribution) -> list[Node]:
    if isinstance(law, Mixture):
        return [centre for part in law.components for centre in _centres(part)]
    if isinstance(law, Truncated | Ordered):
        return _centres(law.base)
    if not isinstance(law, Standard) or law.discrete:
        return []
    centre = op.exp(law.parameters["meanlog"]) if "meanlog" in law.parameters else law.parameters.get("location")
    return [found] if (found := centre or law.mean()) else []


def _is_scale(variable: Node) -> bool:
    return variable.symbol.low == 0 and not variable.symbol.discrete and variable.symbol.region != "simplex"


def peaks(model: Model, joint: Joint, point: Bindings) -> Iterator[Bindings]:
    """Places worth climbing from, near a point that is already high. Raises `NoAnswer` if a peak has no top."""
    density = Evaluator([joint.log_density()])
    for prior in model.priors:
        variable, law = prior.unknown, prior.distribution
        if variable not in joint.unknowns or variable in law.parents():
            continue
        scales = [parent for parent in in_order(law.parents()) if _is_scale(parent)]
        for centre in (op.arranged(each, variable.axes) for each in _centres(law)):
            if isinstance(law, Mixture):
                yield {**point, variable: evaluate(centre, point, 1)}
            for group in dict.fromkeys([*((scale,) for scale in scales), *([tuple(scales)] if scales else [])]):
                how = f"while {variable.symbol.name} shrinks to its prior's centre"
                yield from _scan(density, point, dict.fromkeys(group, np.True_), {variable: centre}, how)
    for line in model.observations:
        parents = in_order(unknowns_of(line.distribution.nodes()))
        if line.distribution.discrete or line.value.unknowns or not line.value.size:
            continue
        data = constant_value(line.value)
        for scale, location in product(filter(_is_scale, parents), parents):
            for moved in _on_data(location, line.value, data, point) if location is not scale else ():
                for index in range(scale.size) if scale.size <= _MOST_ELEMENTS else ():
                    which = np.arange(scale.size).reshape(scale.shape) == index
                    how = f"while {location.symbol.name} matches values of {line.name}"
                    yield from _scan(density, moved, {scale: which}, {}, how)


def _on_data(location: Node, value: Node, data: np.ndarray, point: Bindings) -> Iterator[Bindings]:
    """The point with a location on each observation if they go one to one, or else on the least or the greatest."""
    if location.symbol.discrete or location.symbol.region not in (None, "ordered"):
        return
    if location.axes == value.axes:
        yield {**point, location: np.where(np.isnan(data), point[location], data)}
    elif location.size <= _MOST_ELEMENTS:
        for index, datum in ((0, np.nanmin(data)), (-1, np.nanmax(data))):
            moved = point[location].copy()
            moved.flat[index] = datum
            yield {**point, location: moved}


def _scan(
    density: Evaluator, point: Bindings, scales: dict[Node, np.ndarray | np.bool_], held: dict[Node, Node], how: str
) -> Iterator[Bindings]:
    """Shrink and swell the marked elements of some scales, with other unknowns held at the expressions given."""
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
        if _keeps_rising(deep) and (deep[2] - deep[1]) < 1.1 * (deep[1] - deep[0]):
            raise _unbounded(_names(list(scales)), f"{limit} {how}")
        heights = np.where(np.isfinite(heights) & (_DECADES <= 12), heights, -np.inf)
        if (best := int(np.argmax(heights))) > 0 and heights[best] > level - (np.inf if held else 20):
            yield {variable: value[min(best, len(value) - 1)][None] for variable, value in values.items()}


def _names(variables: Sequence[Node]) -> str:
    first, *others = (variable.symbol.name for variable in variables)
    return f"{first}, with {listed(others)}," if others else first
