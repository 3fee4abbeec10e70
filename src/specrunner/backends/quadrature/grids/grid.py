"""Weighted values of the unknowns that remain: an enumeration, a quadrature grid, or both at once."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from specrunner.backends.quadrature.grids.partition import (
    continuous_in,
    list_states,
    require_few,
    smooth_parts,
    whole_range,
)
from specrunner.backends.quadrature.grids.subdomain import Budget, Patch, TooHard
from specrunner.elimination.eliminate import Improper
from specrunner.elimination.factors import Joint
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import MATRIX_FUNCTIONS
from specrunner.graph.evaluation import Evaluator, constant_value
from specrunner.graph.nodes import Node, walk
from specrunner.numerics.elementary import logsumexp
from specrunner.numerics.quadrature.fitting import fit_rules
from specrunner.numerics.quadrature.rules import NotConverged, Rule

_EXPECTED_POINTS = {0: 1, 1: 1000, 2: 6000, 3: 30_000}
_KEPT_ELEMENTS = 40_000_000
_DEEPEST = 75.0


@dataclass(frozen=True)
class Part:
    """One rule on one patch; no rule if the patch has only states. Weights are logs, and not normalised."""

    patch: Patch
    rule: Rule | None
    state: np.ndarray
    point: np.ndarray
    fine: np.ndarray
    coarse: np.ndarray


@dataclass(frozen=True)
class Grid:
    """`finite` says that the parts list every state and need no rule, so that sums over them are exact."""

    joint: Joint
    parts: tuple[Part, ...]
    finite: bool
    _kept: dict[Node, np.ndarray] = field(default_factory=dict)

    def _joined(self, arrays: Sequence[np.ndarray]) -> np.ndarray:
        return np.concatenate([*arrays, np.empty(0)])

    @cached_property
    def log_weights(self) -> np.ndarray:
        """By the fine and the coarse rule: shape (2, nodes)."""
        return np.stack([self._joined([p.fine for p in self.parts]), self._joined([p.coarse for p in self.parts])])

    @cached_property
    def log_totals(self) -> np.ndarray:
        return logsumexp(self.log_weights, axis=1) if self.count else np.full(2, -np.inf)

    @cached_property
    def weights(self) -> np.ndarray:
        return np.exp(self.log_weights - self.log_totals[:, None])

    @property
    def count(self) -> int:
        return self.log_weights.shape[1]

    @property
    def work(self) -> float:
        """Operations for one pass over the nodes."""
        return sum(part.patch.work / part.patch.state_count * len(part.fine) for part in self.parts)

    @cached_property
    def outskirts(self) -> np.ndarray:
        """The nodes so light that the rule has left out others like them."""
        cuts = [np.full(len(p.fine), p.fine.max() - p.rule.depth + 4 if p.rule else -np.inf) for p in self.parts]
        return self.log_weights[0] < self._joined(cuts)

    @cached_property
    def values(self) -> dict[Node, np.ndarray]:
        found = [p.patch.values_at(p.state, p.rule.points[p.point] if p.rule else np.empty(0)) for p in self.parts]
        return {variable: self._joined([each[variable] for each in found]) for variable in self.joint.unknowns}

    def evaluator(self, roots: Sequence[Node]) -> tuple[Evaluator, dict[Node, np.ndarray]]:
        """For nodes of the grid's unknowns, with its bindings. Matrix work is done once for all queries."""
        costly = [n for n in walk(roots, lambda n: n.unknowns) if n.op in MATRIX_FUNCTIONS | {"scatter"} and n.unknowns]
        new = [n for n in costly if n not in self._kept and n.unknowns <= set(self.values)]
        room = _KEPT_ELEMENTS - sum(kept.size for kept in self._kept.values())
        new = [n for n, size in zip(new, np.cumsum([n.size for n in new]), strict=True) if size * self.count < room]
        if new:
            found = Evaluator(new, frozenset(self._kept)).over(self.values | self._kept, self.count)
            self._kept.update(zip(new, found, strict=True))
        return Evaluator(roots, frozenset(self._kept)), self.values | self._kept

    def confirms(self, log_total: Node) -> bool:
        return bool(abs(constant_value(log_total) - self.log_totals[0]) < 1e-6)

    def sample(self, rng: np.random.Generator, count: int) -> dict[Node, np.ndarray]:
        """Independent draws, of the density between the nodes too."""
        shares = np.exp([logsumexp(part.fine) - self.log_totals[0] for part in self.parts])
        chosen = rng.choice(len(shares), size=count, p=shares / shares.sum())
        drawn = {variable: np.empty(count) for variable in self.joint.unknowns}
        for i, part in enumerate(self.parts):
            if size := int((chosen == i).sum()):
                for variable, values in _sample_part(part, rng, size).items():
                    relaxed = variable.symbol.discrete and variable in part.patch.coordinates
                    drawn[variable][chosen == i] = np.rint(values) if relaxed else values
        return drawn


def _sample_part(part: Part, rng: np.random.Generator, count: int) -> dict[Node, np.ndarray]:
    patch = part.patch
    if part.rule is None:
        return patch.values_at(
            rng.choice(part.state, size=count, p=np.exp(part.fine - logsumexp(part.fine))), np.empty(0)
        )
    if patch.state_count > 1 and len(patch.coordinates) == 1:
        # Each node of a panel owns a cell as long as its weight, about a tenth of a standard deviation.
        chosen = rng.choice(len(part.fine), size=count, p=np.exp(part.fine - logsumexp(part.fine)))
        edges = part.rule.points[0] + np.append(0, np.cumsum(part.rule.lengths))
        return patch.values_at(
            part.state[chosen], rng.uniform(edges[part.point[chosen]], edges[part.point[chosen] + 1])[:, None]
        )
    points, state = part.rule.sample(rng, count), np.zeros(count, dtype=int)
    if patch.state_count > 1:
        # Only states that ever have weight are worth trying.
        likely = np.unique(part.state[part.fine > part.fine.max() - 20])
        narrowed = Patch(
            patch.joint, {v: x[likely] for v, x in patch.states.items()}, patch.coordinates, Budget(np.inf)
        )
        for start in range(0, count, step := max(1, 2_000_000 // len(likely))):
            logs = np.nan_to_num(narrowed.by_state(points[start : start + step]), nan=-np.inf)
            state[start : start + step] = likely[(logs + rng.gumbel(size=logs.shape)).argmax(axis=0)]
    return patch.values_at(state, points)


def build_grid(joint: Joint, budget: Budget, first: Node | None = None) -> Grid:
    """`first` is the continuous unknown whose marginal the rules should give. Raises `TooHard` or `Improper`."""
    require_few(joint)
    finite = not continuous_in(joint)
    parts: list[Part] = []
    for piece in smooth_parts(joint):
        coordinates = sorted(continuous_in(piece), key=lambda variable: variable is not first)
        found, complete = _with_counts(piece, coordinates, budget)
        parts, finite = [*parts, *found], finite and complete
    budget.left = np.inf
    return Grid(joint, tuple(parts), finite)


def _with_counts(joint: Joint, coordinates: list[Node], budget: Budget) -> tuple[list[Part], bool]:
    """Whole-number unknowns are listed over windows that grow with their mass; a long tail is then integrated."""
    ranges = {v: whole_range(v, joint) for v in joint.unknowns if v.symbol.discrete and not v.symbol.states}
    if any(low > high or low == np.inf or high == -np.inf for low, high in ranges.values()):
        return [], True
    wide = [v for v, (low, high) in ranges.items() if high - low >= (1024 if coordinates or len(ranges) > 1 else 2**18)]
    alone = len(wide) == len(joint.unknowns) == 1
    for width in (4096, 2**18) if alone else (64, 256, 1024, 4096):
        windows = ranges | {variable: _window(*ranges[variable], width) for variable in wide}
        parts = _parts(Patch(joint, list_states(joint, windows), coordinates, budget))
        if not wide:
            return parts, True
        if not alone and parts and not any(_reaches_edge(parts, v, windows[v], ranges[v]) for v in wide):
            return parts, False
        if alone or width == 4096:
            tails = _tails(joint, wide, windows, ranges, coordinates, budget)
            masses = [logsumexp(np.concatenate([*(p.fine for p in group), [-np.inf]])) for group in (parts, tails)]
            if masses[1] < masses[0] - 8:
                break
    return [*parts, *tails], False


def _window(low: float, high: float, width: int) -> tuple[float, float]:
    start = low if np.isfinite(low) else min(high - width + 1, -width // 2)
    return start, min(high, start + width - 1)


def _reaches_edge(parts: list[Part], variable: Node, window: tuple[float, float], whole: tuple[float, float]) -> bool:
    margin = (window[1] - window[0]) / 8
    top = max(part.fine.max() for part in parts)
    heavy = np.concatenate([part.patch.states[variable][part.state[part.fine > top - 42]] for part in parts])
    return (window[0] > whole[0] and heavy.min() < window[0] + margin) or (
        window[1] < whole[1] and heavy.max() > window[1] - margin
    )


def _tails(
    joint: Joint,
    wide: list[Node],
    windows: dict[Node, tuple[float, float]],
    ranges: dict[Node, tuple[float, float]],
    coordinates: list[Node],
    budget: Budget,
) -> list[Part]:
    """Thousands of steps out, a sum over whole numbers is its integral to far more than six digits."""
    count, parts = wide[0], []
    for outside, exists in (
        (op.compare("<", count, windows[count][0]), windows[count][0] > ranges[count][0]),
        (op.compare(">", count, windows[count][1]), windows[count][1] < ranges[count][1]),
    ):
        if exists:
            beyond = joint.plus((), (), [outside])
            patch = Patch(
                beyond,
                list_states(joint, {v: w for v, w in windows.items() if v is not count}),
                [count, *coordinates],
                budget,
            )
            stepwise = any(
                n.op in ("floor", "position", "eq", "ne", "sin", "cos") and count in n.unknowns
                for n in walk([*joint.terms, *patch.unsolved])
            )
            if len(wide) > 1 or stepwise or len(coordinates) > 2:
                raise TooHard(f"{count.symbol.name} has too many likely values to list")
            parts += _parts(patch)
    return parts


def _parts(patch: Patch) -> list[Part]:
    if patch.work * _EXPECTED_POINTS[len(patch.coordinates)] > patch.budget.left:
        raise TooHard("the integral would take too long")
    if patch.unsolved and len(patch.coordinates) > 1 and not patch.budget.walls:
        raise TooHard("a thin part of its region could be missed")
    origin = patch.by_state(np.full((1, len(patch.coordinates)), 0.1))[:, 0]
    if not patch.coordinates:
        if np.isposinf(origin).any():
            raise Improper(list(patch.states), "for some of its values, the integral over the other unknowns diverges")
        if np.isnan(origin).any():
            raise TooHard("the density is undefined for some values of the discrete unknowns")
        state = np.flatnonzero(np.isfinite(origin))
        return [Part(patch, None, state, state, origin[state], origin[state])] if len(state) else []
    if not patch.peaks:
        if np.isposinf(origin).any():
            raise Improper(patch.coordinates, "the integral over the other unknowns diverges")
        if patch.unsolved or np.isnan(origin).all():
            raise TooHard("no point was found at which the density is positive")
        return []
    if along := patch.divergent_coordinates()[0]:
        raise Improper(along, "its density does not fall off fast enough toward the end of its range")
    try:
        rules = fit_rules(patch.log_density, patch.peaks, patch.unbounded, patch.smooth, patch.kinks)
    except NotConverged as failure:
        raise TooHard(f"the density cannot be integrated accurately: {failure}") from failure
    return [_weighted(patch, rule) for rule in rules]


def _weighted(patch: Patch, rule: Rule) -> Part:
    heaviest = np.maximum(rule.fine, rule.coarse)
    points = np.flatnonzero(heaviest > heaviest.max() - _DEEPEST)
    shares = np.zeros((1, len(points)))
    if patch.state_count > 1:
        shares = np.nan_to_num(patch.by_state(rule.points[points]), nan=-np.inf, neginf=-np.inf)
        shares -= logsumexp(shares, axis=0)
    depth = _DEEPEST if shares.size < 200_000 else 32
    state, at = np.nonzero(shares + heaviest[points] > heaviest.max() - depth)
    return Part(
        patch,
        rule,
        state,
        points[at],
        shares[state, at] + rule.fine[points[at]],
        shares[state, at] + rule.coarse[points[at]],
    )
