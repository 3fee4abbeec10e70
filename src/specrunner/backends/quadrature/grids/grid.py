"""Weighted values of the unknowns that remain: an enumeration, a quadrature grid, or both at once."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from specrunner import budgets
from specrunner.backends.quadrature.grids.nodes import WeightedNodes
from specrunner.backends.quadrature.grids.partition import (
    continuous_in,
    list_states,
    require_few_dimensions,
    smooth_parts,
    whole_range,
)
from specrunner.backends.quadrature.grids.subdomain import Subdomain, TooHard, WorkBudget
from specrunner.elimination.eliminate import Improper
from specrunner.elimination.factors import Joint
from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.evaluation import constant_value
from specrunner.graph.nodes import Node, walk
from specrunner.graph.sliced import slicing_unknown
from specrunner.numerics.elementary import logsumexp
from specrunner.numerics.quadrature.cells import Cells, Steps
from specrunner.numerics.quadrature.rules import NotConverged, Rule

type Ranges = dict[Node, tuple[float, float]]


@frozen
class GridPart:
    """The nodes of one rule on one subdomain; with no rule if that has only states.

    Each node has the index of its `state` and of its `point`, and unnormalised log weights by the two rules.
    """

    domain: Subdomain
    rule: Rule | None
    state: np.ndarray
    point: np.ndarray
    fine: np.ndarray
    coarse: np.ndarray
    depth: float = np.inf  # nodes so many nats lighter than the heaviest were dropped


@frozen(eq=False)
class Grid(WeightedNodes):
    """`finite` says that the parts list every state and need no rule, so that sums over them are exact."""

    joint: Joint
    parts: tuple[GridPart, ...]
    finite: bool

    @cached_property
    def log_weights(self) -> np.ndarray:
        """Unnormalised, by the fine and the coarse rule, in shape (2, nodes)."""
        return np.stack([_joined([p.fine for p in self.parts]), _joined([p.coarse for p in self.parts])])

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
        return sum(part.domain.work / part.domain.state_count * len(part.fine) for part in self.parts)

    @property
    def slack(self) -> float:
        """How many times the usual error another grid like this may have, so that a costly one is not taken in full."""
        cost = self.work / budgets.REFITTED_IN_FULL_WORK
        return min(max(1, cost**2), budgets.MOST_SLACK)

    @property
    def nearly_normal(self) -> bool:
        """Whether coarse lattices were enough for the density."""
        spacings = [p.rule.lattices[0].lattice.spacing if p.rule and p.rule.lattices else 0 for p in self.parts]
        return min(spacings, default=0) > budgets.NEARLY_NORMAL_SPACING

    @property
    def unlisted_mass(self) -> float:
        """A bound on the share of the mass that lies beyond the grid."""
        beyond = [float(np.exp(-part.rule.depth)) for part in self.parts if part.rule]
        return max(beyond, default=0.0 if self.finite else 1e-17)

    @cached_property
    def outskirts(self) -> np.ndarray:
        """A mask of the nodes so light that the rule has left out others like them."""
        masks = [np.zeros(len(part.fine), dtype=bool) for part in self.parts]
        for part, mask in zip(self.parts, masks, strict=True):
            if rule := part.rule:
                mask |= rule.fine[part.point] < rule.fine.max() - rule.depth + 1
                mask |= part.fine < part.fine.max() - part.depth + 4
        return _joined(masks) > 0

    @cached_property
    def values(self) -> dict[Node, np.ndarray]:
        found = [p.domain.values_at(p.state, p.rule.points[p.point] if p.rule else np.empty(0)) for p in self.parts]
        return {variable: _joined([each[variable] for each in found]) for variable in self.joint.unknowns}

    @cached_property
    def lightest(self) -> WeightedNodes:
        """A spread of the lightest nodes, each with the weight of those that it stands for."""
        order = np.argsort(self.weights[0])
        light = order[(self.weights[0, order] > 0) & (np.cumsum(self.weights[0, order]) < budgets.LIGHT_NODES_MASS)]
        step = 1 + len(light) // 60
        chosen = light[::step]
        return WeightedNodes({v: x[chosen] for v, x in self.values.items()}, step * self.weights[:, chosen])

    def confirms(self, log_total: Node) -> bool:
        """Whether a closed form agrees with the log of the grid's mass."""
        return bool(abs(constant_value(log_total) - self.log_totals[0]) < 1e-6)

    def sample(self, rng: np.random.Generator, count: int) -> dict[Node, np.ndarray]:
        """Independent draws, of the density between the nodes too."""
        shares = np.exp([logsumexp(part.fine) - self.log_totals[0] for part in self.parts])
        chosen = rng.choice(len(shares), size=count, p=shares / shares.sum())
        drawn = {variable: np.empty(count) for variable in self.joint.unknowns}
        for i, part in enumerate(self.parts):
            if size := int((chosen == i).sum()):
                for variable, values in _sample_part(part, rng, size).items():
                    relaxed = variable.symbol.discrete and variable in part.domain.coordinates
                    drawn[variable][chosen == i] = np.rint(values) if relaxed else values
        return drawn


def _joined(arrays: Sequence[np.ndarray]) -> np.ndarray:
    return np.concatenate([*arrays, np.empty(0)])


def _sample_part(part: GridPart, rng: np.random.Generator, count: int) -> dict[Node, np.ndarray]:
    domain = part.domain
    if part.rule is None:
        return domain.values_at(
            rng.choice(part.state, size=count, p=np.exp(part.fine - logsumexp(part.fine))), np.empty(0)
        )
    if domain.crowded and part.rule.lattices:
        return _sample_crowded(part, part.rule.lattices[0], rng, count)
    if domain.state_count > 1 and len(domain.coordinates) == 1:
        # Each node of a panel owns a cell as long as its weight, about a tenth of a standard deviation.
        chosen = rng.choice(len(part.fine), size=count, p=np.exp(part.fine - logsumexp(part.fine)))
        edges = part.rule.points[0] + np.append(0, np.cumsum(part.rule.lengths))
        return domain.values_at(
            part.state[chosen], rng.uniform(edges[part.point[chosen]], edges[part.point[chosen] + 1])[:, None]
        )
    with domain.in_few_slices():
        points = part.rule.sample(rng, count)
    state = np.zeros(count, dtype=int)
    if domain.state_count > 1:
        # Only states that ever have weight are worth trying.
        likely = np.unique(part.state[part.fine > part.fine.max() - 20])
        narrowed = Subdomain(
            domain.joint, {v: x[likely] for v, x in domain.states.items()}, domain.coordinates, WorkBudget(np.inf)
        )
        step = max(1, 2_000_000 // len(likely))
        for start in range(0, count, step):
            logs = np.nan_to_num(narrowed.by_state(points[start : start + step]), nan=-np.inf)
            state[start : start + step] = likely[(logs + rng.gumbel(size=logs.shape)).argmax(axis=0)]
    return domain.values_at(state, points)


def _sample_crowded(part: GridPart, cells: Cells, rng: np.random.Generator, count: int) -> dict[Node, np.ndarray]:
    """Draws from a lattice on a line, by interpolating each state's density at the middles of eighths of its cells."""
    logs = np.nan_to_num(part.domain.by_state(cells.points), nan=-np.inf) + cells.weights - cells.values
    states = np.flatnonzero(logs.max(axis=1) > logs.max() - cells.depth)
    steps = Steps.along((4096 * np.arange(len(states))[:, None] + cells.indices[:, 0]).ravel())
    logs = steps.logs_at((logs[states] - logs.max()).clip(min=-300).ravel(), (np.arange(8)[:, None] + 0.5) / 8)
    eighth, step = np.divmod(rng.choice(logs.size, count, p=np.exp(logs - logsumexp(logs)).ravel()), logs.shape[1])
    state, cell = np.divmod(steps.ends[0, step], len(cells.values))
    places = cells.indices[cell] + (eighth + rng.random(count))[:, None] / 8
    return part.domain.values_at(states[state], cells.lattice.place(places)[0])


def build_grid(joint: Joint, budget: WorkBudget, first: Node | None = None) -> Grid:
    """`first` is the continuous unknown whose marginal the rules should give. Raises `TooHard` or `Improper`."""
    require_few_dimensions(joint)
    finite = not continuous_in(joint)
    parts: list[GridPart] = []
    for piece in smooth_parts(joint):
        sliced = slicing_unknown(piece.terms)
        coordinates = sorted(continuous_in(piece), key=lambda variable: (variable is not first, variable is not sliced))
        found, complete = _with_counts(piece, coordinates, budget)
        parts, finite = [*parts, *found], finite and complete
    budget.left = np.inf
    return Grid(joint, tuple(parts), finite)


def _with_counts(joint: Joint, coordinates: list[Node], budget: WorkBudget) -> tuple[list[GridPart], bool]:
    """The parts of a smooth piece, and whether they list every value of its counts.

    A count with a long range is listed over a window that grows with its mass. A long tail is then integrated.
    """
    ranges = {v: whole_range(v, joint) for v in joint.unknowns if v.symbol.discrete and not v.symbol.states}
    if any(low > high or low == np.inf or high == -np.inf for low, high in ranges.values()):
        return [], True
    most = budgets.LISTED_COUNT_VALUES if coordinates or len(ranges) > 1 else budgets.LONE_COUNT_WINDOWS[-1]
    long = [variable for variable, (low, high) in ranges.items() if high - low >= most]
    alone = len(long) == len(joint.unknowns) == 1
    for width in budgets.LONE_COUNT_WINDOWS if alone else budgets.COUNT_WINDOWS:
        windows = ranges | {variable: _window(*ranges[variable], width) for variable in long}
        parts = _parts(Subdomain(joint, list_states(joint, windows), coordinates, budget))
        if not long:
            return parts, True
        if not alone and parts and not any(_reaches_edge(parts, v, windows[v], ranges[v]) for v in long):
            return parts, False
        if width >= budgets.COUNT_WINDOWS[-1]:
            tails = _tails(joint, long, windows, ranges, coordinates, budget)
            if _log_mass(tails) < _log_mass(parts) - budgets.COUNT_TAIL_DEPTH:
                break
    return [*parts, *tails], False


def _log_mass(parts: list[GridPart]) -> float:
    return float(np.logaddexp.reduce(_joined([part.fine for part in parts])))


def _window(low: float, high: float, width: int) -> tuple[float, float]:
    start = low if np.isfinite(low) else min(high - width + 1, -width // 2)
    return start, min(high, start + width - 1)


def _reaches_edge(
    parts: list[GridPart], variable: Node, window: tuple[float, float], whole: tuple[float, float]
) -> bool:
    margin = (window[1] - window[0]) / 8
    floor = max(part.fine.max() for part in parts) - budgets.COUNT_EDGE_DEPTH
    heavy = np.concatenate([part.domain.states[variable][part.state[part.fine > floor]] for part in parts])
    return (window[0] > whole[0] and heavy.min() < window[0] + margin) or (
        window[1] < whole[1] and heavy.max() > window[1] - margin
    )


def _tails(
    joint: Joint, long: list[Node], windows: Ranges, ranges: Ranges, coordinates: list[Node], budget: WorkBudget
) -> list[GridPart]:
    """The parts beyond a count's window, in which the count is treated as continuous."""
    count, parts = long[0], []
    others = {variable: window for variable, window in windows.items() if variable is not count}
    for sign, edge, end in zip("<>", windows[count], ranges[count], strict=True):
        if edge == end:
            continue
        beyond = joint.plus(constraints=[op.compare(sign, count, edge)])
        domain = Subdomain(beyond, list_states(joint, others), [count, *coordinates], budget)
        operations = {node.op for node in walk([*joint.terms, *domain.unsolved]) if count in node.unknowns}
        if len(long) > 1 or len(coordinates) > 2 or operations & {"floor", "position", "eq", "ne", "sin", "cos"}:
            raise TooHard(f"{count.symbol.name} has too many likely values to list")
        parts += _parts(domain)
    return parts


def _parts(domain: Subdomain) -> list[GridPart]:
    """One part for each rule that the subdomain needs; none if it has no mass."""
    domain.foresee(domain.expected_points)
    domain.budget.require(domain.slicing_work)
    if domain.unsolved and len(domain.coordinates) > 1 and not domain.budget.unsolved_edges:
        raise TooHard("a thin part of its region could be missed")
    origin = domain.by_state(np.full((1, len(domain.coordinates)), 0.1))[:, 0]
    if not domain.coordinates:
        if np.isposinf(origin).any():
            raise Improper(list(domain.states), "for some of its values, the integral over the other unknowns diverges")
        if np.isnan(origin).any():
            raise TooHard("the density is undefined for some values of the discrete unknowns")
        state = np.flatnonzero(np.isfinite(origin))
        return [GridPart(domain, None, state, state, origin[state], origin[state])] if len(state) else []
    if not domain.peaks:
        if np.isposinf(origin).any():
            raise Improper(domain.coordinates, "the integral over the other unknowns diverges")
        if domain.unsolved or np.isnan(origin).all():
            raise TooHard("no point was found at which the density is positive")
        return []
    if along := (domain.with_few_states if domain.crowded else domain).divergent_coordinates()[0]:
        raise Improper(along, "its density does not fall off fast enough toward the end of its range")
    try:
        rules = domain.rules()
    except NotConverged as failure:
        raise TooHard(f"the density cannot be integrated accurately: {failure}") from failure
    return [_weighted(domain, rule) for rule in rules]


def _weighted(domain: Subdomain, rule: Rule) -> GridPart:
    """The pairs of a state and a point of the rule that have any weight to speak of."""
    heaviest = np.maximum(rule.fine, rule.coarse)
    points = np.flatnonzero(heaviest > heaviest.max() - budgets.NODE_DEPTH)
    if domain.sliced:
        points = points[np.argsort(rule.points[points, 0], kind="stable")]
    shares = np.zeros((1, len(points)))
    if domain.state_count > 1:
        shares = np.nan_to_num(domain.by_state(rule.points[points]), nan=-np.inf, neginf=-np.inf)
        shares -= logsumexp(shares, axis=0)
    depth = budgets.NODE_DEPTH if shares.size < budgets.CROWDED_NODES else budgets.CROWDED_NODE_DEPTH
    state, at = np.nonzero(shares + heaviest[points] > heaviest.max() - depth)
    share, point = shares[state, at], points[at]
    return GridPart(domain, rule, state, point, share + rule.fine[point], share + rule.coarse[point], depth)
