"""Improper posteriors, found from a direction in which the density never thins out. Convergence says nothing of it.

A direction is only ever proposed, by a coordinate, a null vector or a separating plane. What decides is the density
far along it, from several random points.
"""

import math
from collections.abc import Iterator
from itertools import islice

import numpy as np

from specrunner.backends.mcmc.checks.power_tails import scaled_with
from specrunner.backends.mcmc.samplers.starts import possible_points
from specrunner.backends.mcmc.target.density import Plan, Target, target_of
from specrunner.elimination.access import flat_positions
from specrunner.errors import SpecError, listed
from specrunner.graph import elementwise as op
from specrunner.graph.axes import element_names, fresh_axis
from specrunner.graph.derivatives import NoDerivative, tangent
from specrunner.graph.evaluation import Evaluator
from specrunner.graph.nodes import Node, positions
from specrunner.model.records import Model, Prior

_MOST_COORDINATES = 300
_LARGEST_DESIGN = 20_000_000
_MOST_CUTS = 8
_LEVEL = 0.01
_ALONG_LINE, _ALONG_LOG = np.array([1e20, 1e40, 1e60]), np.array([30.0, 50.0, 70.0])


def refuse_improper(model: Model, target: Target) -> None:
    normalised = {v for joint in model.joint_priors if joint.log_normaliser is not None for v in joint.unknowns}
    loose = {
        prior.unknown: prior
        for prior in model.priors
        if not (prior.distribution.proper or prior.imputed or prior.unknown in normalised)
    }
    if not loose:
        return
    # Any count has a finite sum over a window.
    widths = {window.name: math.inf for window in target.windows}
    target = target_of(model, Plan(widths=widths)) if widths else target
    if not target.free:
        return
    rng = np.random.default_rng(0)
    # As a group's sd shrinks its effects must shrink with it; as it grows they need not grow.
    forms = [target_of(model, Plan(frozenset(target.standardised), widths))] if target.standardised else []
    for form in (target, *forms):
        bases = np.array(list(islice(possible_points(model, form, form.log_density_at, rng), 12)))
        bases = bases[np.argsort(-form.log_density(bases))[:3]]
        for node in form.free:
            if prior := loose.get(form.sources.get(node, node)):
                _along_coordinates(model, form, node, prior, bases)
    flat = [node for node in target.free if node in loose and not node.symbol.discrete]
    if 1 < sum(node.size for node in flat) <= _MOST_COORDINATES:
        _along_combinations(target, flat, loose[flat[0]], rng)


def _improper(prior: Prior, reason: str) -> SpecError:
    hint = "Give it a proper prior, even a wide one, such as Normal(0, sd=10) or, for a scale, HalfNormal(scale=10)."
    return SpecError(prior.span, f"The posterior is improper: {reason}.", hint)


def _profiles(target: Target, bases: np.ndarray, direction: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """The log density from each base, at each distance."""
    points = bases[:, None] + distances[:, None] * direction
    return target.log_density(points.reshape(-1, target.size)).reshape(len(bases), -1)


def _along_coordinates(model: Model, target: Target, node: Node, prior: Prior, bases: np.ndarray) -> None:
    logarithmic, symbol = node in target.sources, prior.unknown.symbol
    logarithmic &= math.isfinite(symbol.low) or math.isfinite(symbol.high) or not symbol.discrete
    distances = _ALONG_LOG if logarithmic else _ALONG_LINE
    carried = scaled_with(model, target.joint, node) if symbol.low == 0 and not node.axes else []
    names = element_names(symbol.name, node.axes) if node.axes == prior.unknown.axes else [symbol.name] * node.size
    for element, name in enumerate(names[:_MOST_COORDINATES]):
        for sign in (1, -1):
            direction = sign * np.eye(1, target.size, target.places[node].start + element)[0]
            with np.errstate(invalid="ignore"):
                # On a line, a density that falls as 1/x has the same mass in every decade.
                log_masses = _profiles(target, bases, direction, distances) + (0 if logarithmic else np.log(distances))
                rises = np.diff(log_masses + _widening(target, carried, bases[0] + distances[:, None] * direction))
            if (rises > -_LEVEL).all():
                end = symbol.high if sign > 0 else symbol.low
                way = f"nears {end:g}" if math.isfinite(end) else "grows" if sign > 0 else "falls"
                reason = f"as {name} {way}, the data do not thin out its improper prior enough to leave a finite mass"
                raise _improper(prior, reason)


def _widening(target: Target, carried: list[Node], points: np.ndarray) -> np.ndarray:
    """The log of the volume over which flat locations range at each point: their terms shrink as 1 / scale²."""
    terms = [term for term in target.joint.terms if not term.unknowns.isdisjoint(carried)]
    values = Evaluator(terms).over(target.bindings(points), len(points))
    with np.errstate(all="ignore"):
        widths = -np.log(sum(np.abs(x).reshape(len(points), -1).sum(axis=1) for x in values)) / 2
    if not terms or not np.isfinite(widths).all():
        return np.zeros(len(points))
    return np.maximum.accumulate(widths) * sum(variable.size for variable in carried)


def _along_combinations(target: Target, flat: list[Node], prior: Prior, rng: np.random.Generator) -> None:
    places = np.concatenate([np.arange(target.size)[target.places[node]] for node in flat])
    bases = rng.uniform(-0.5, 0.5, (3, target.size))
    bases[:, places] = 0
    if target.stepped or (scores := _Scores.of(target, flat)) is None:
        return
    design = np.concatenate([scores.at(base) for base in bases[:2]])
    if not np.isfinite(design).all():
        return
    norms = np.linalg.norm(design, axis=0)
    norms[norms == 0] = 1
    bases[:, places] = rng.uniform(-0.3, 0.3, (3, len(places))) / norms
    names = [name for node in flat for name in element_names(node.symbol.name, node.axes)]
    for weights, reason in _directions(design / norms, scores, bases[0], places, norms):
        direction = np.zeros(target.size)
        direction[places] = weights / norms
        with np.errstate(invalid="ignore"):
            level = np.abs(np.diff(_profiles(target, bases, direction, np.array([1e5, 1e6, 1e7])))) < _LEVEL
        if level.all():
            involved = [name for name, w in zip(names, weights, strict=True) if abs(w) > 1e-6 * np.abs(weights).max()]
            raise _improper(prior, reason.format(listed(involved)))


def _directions(
    design: np.ndarray, scores: "_Scores", base: np.ndarray, places: np.ndarray, norms: np.ndarray
) -> Iterator[tuple[np.ndarray, str]]:
    padded = np.concatenate([design, np.zeros((len(places), len(places)))])
    _, sizes, rows = np.linalg.svd(padded, full_matrices=False)
    for row in rows[sizes < 1e-13]:
        yield row, "the data cannot tell {} apart, as with collinear predictors, and their priors are flat"
    if sizes[-1] < 1e-13:
        return
    from scipy.optimize import linprog

    # No term may fall along the direction. Each one that fails gives further conditions, from where it failed.
    whitening, conditions = rows.T / sizes, np.zeros((0, len(places)))
    for _ in range(_MOST_CUTS):
        more = design @ whitening
        lengths = np.linalg.norm(more, axis=1)
        usable = np.isfinite(lengths) & (lengths > 1e-9)
        conditions = np.unique(np.concatenate([conditions, more[usable] / lengths[usable, None]]), axis=0)
        found = linprog(-conditions.sum(axis=0), -conditions, np.zeros(len(conditions)), bounds=(-1, 1))
        if not found.success or found.fun > -1e-6:
            return
        weights = whitening @ found.x
        yield weights, "some combination of {} separates the outcomes perfectly, and their priors are flat"
        further = base.copy()
        further[places] += 100 * weights / norms
        design = scores.at(further) / norms


class _Scores:
    """How each element of each term changes with each of some coordinates."""

    def __init__(self, target: Target, rows: list[Node]) -> None:
        self.target, self.evaluator = target, Evaluator(rows)

    @classmethod
    def of(cls, target: Target, flat: list[Node]) -> "_Scores | None":
        columns, starts = fresh_axis(sum(node.size for node in flat)), np.cumsum([0, *(node.size for node in flat)])
        seeds = {
            node: op.compare("==", op.add(flat_positions(node.axes), int(start)), positions(columns))
            for node, start in zip(flat, starts, strict=False)
        }
        terms = [term for term in target.joint.terms if not term.unknowns.isdisjoint(flat)]
        if not terms or sum(term.size for term in terms) * len(columns) > _LARGEST_DESIGN:
            return None
        try:
            return cls(target, [op.arranged(tangent(term, seeds), (*term.axes, columns)) for term in terms])
        except NoDerivative:
            return None

    def at(self, position: np.ndarray) -> np.ndarray:
        values = self.evaluator.over(self.target.bindings(position[None]), 1)
        return np.concatenate([x.reshape(-1, x.shape[-1]) for x in values])
