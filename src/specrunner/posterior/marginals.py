"""One branch's distribution of an expression: a list of values, a mixture of closed forms, or a tabulated density."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from specrunner.model import operations as op
from specrunner.model.arrays import rewriter, substitute
from specrunner.model.calculus import NoDerivative, derivative, slope
from specrunner.model.evaluation import Evaluator, constant_value
from specrunner.model.extent import extent
from specrunner.model.graph import ONE, ZERO, Node, Symbol, in_order, unknown, walk
from specrunner.numerics.elementary import logsumexp
from specrunner.numerics.univariate import Density, guide_points
from specrunner.posterior.branch import Branch
from specrunner.posterior.closure import close
from specrunner.posterior.grid import Grid
from specrunner.posterior.patch import TooHard
from specrunner.posterior.tabulated import pushed_forward
from specrunner.symbolic.joint import Joint, never

_MOST_TERMS = 4_000_000
_AGREED = 1e-4


@dataclass(frozen=True)
class Found:
    """Densities and point masses by the fine (0) and coarse (1) rules, within the condition and normalised to it.

    `masses` has shape (2, values, elements). `lost` bounds the mass that the rule leaves out or does not list.
    """

    densities: Callable[[int], list[tuple[float, Density]]] = lambda rule: []
    values: np.ndarray = field(default_factory=lambda: np.empty(0))
    masses: np.ndarray = field(default_factory=lambda: np.empty((2, 0, 1)))
    exact: bool = False
    lost: float = 0.0


def distribution_in(branch: Branch, f: Node, given: Node, rough: bool, atoms: Callable[[], np.ndarray]) -> Found:
    """`atoms` gives the values at which f may have point masses beside a density. Raises `TooHard`."""
    f, given = op.arranged(branch.standardised.resolve(f), f.axes), branch.standardised.resolve(given)
    if not f.unknowns:
        return _at_values(branch, f, given, np.unique(constant_value(f)))
    if op.is_truth(f):
        return _at_values(branch, f, given, np.arange(2.0))
    if all(variable.symbol.discrete for variable in f.unknowns):
        values, masses, exact, lost = listed_values(branch, f, given)
        if f.axes:
            distinct = np.unique(values)
            return Found(
                values=distinct,
                masses=np.einsum("rs,sve->rve", masses, values.reshape(len(values), 1, -1) == distinct[:, None]),
                exact=exact,
                lost=lost,
            )
        return Found(values=values, masses=masses[..., None], exact=exact, lost=lost)
    if any(branch.standardised.law_of(variable) for variable in f.unknowns):
        try:
            return _closed_mixture(branch, f, given, rough, atoms)
        except TooHard:
            pass
    return _tabulated(branch, f, given)


def _at_values(branch: Branch, f: Node, given: Node, values: np.ndarray) -> Found:
    if len(values) * f.size > _MOST_TERMS or len(values) > 200:
        raise TooHard("it has too many values")
    whole = branch.mean(given)
    means = [branch.mean(op.every(given, op.compare("==", f, float(value)))) for value in values]
    masses = np.stack([mean.values.reshape(2, -1) for mean in means], axis=1) / whole.values[:, None, None]
    return Found(values=values, masses=masses, exact=all(mean.exact for mean in (whole, *means)))


def _conditioned(branch: Branch, nodes: Sequence[Node], given: Node) -> tuple[list[Node], Joint]:
    (*nodes, given), joint = branch.reopener.joint_for([*nodes, given])
    return nodes, joint.plus((), (), [given])


def _lost(grid: Grid) -> float:
    return max(
        (float(np.exp(-part.rule.depth)) for part in grid.parts if part.rule), default=0.0 if grid.finite else 1e-17
    )


def listed_values(branch: Branch, f: Node, given: Node) -> tuple[np.ndarray, np.ndarray, bool, float]:
    """Of a resolved f in discrete unknowns: its values, their probabilities by both rules, exactness, and mass unlisted."""
    (g,), joint = _conditioned(branch, [f], given)
    grid = branch.grid(joint)
    if grid.count * f.size > 5 * _MOST_TERMS:
        raise TooHard("it has too many values")
    evaluator, bindings = grid.evaluator([op.arranged(g, f.axes)])
    relaxed = np.concatenate([np.full(len(p.fine), not g.unknowns.isdisjoint(p.patch.coordinates)) for p in grid.parts])
    values = evaluator.over(bindings, grid.count)[0][~relaxed].reshape(-1, f.size)
    if np.isnan(values).any() or (unlisted := float(grid.weights[0, relaxed].sum())) > 1e-3:
        raise TooHard("it is undefined somewhere, or has too many values to list")
    # Values that differ only by rounding are one value.
    mantissa, exponent = np.frexp(values)
    _, first, which = np.unique(
        np.ldexp(np.round(mantissa, 13), exponent), axis=0, return_index=True, return_inverse=True
    )
    if f.axes and len(np.unique(values[first])) * values[first].size > 5 * _MOST_TERMS:
        raise TooHard("it has too many values")
    masses = np.stack([np.bincount(which.ravel(), weights[~relaxed]) for weights in grid.weights])
    return values[first].reshape(-1, *f.shape), masses, grid.finite, unlisted + _lost(grid)


def _closed_mixture(branch: Branch, f: Node, given: Node, rough: bool, atoms: Callable[[], np.ndarray]) -> Found:
    """A closed CDF at each node of the grid, mixed by the nodes' weights."""
    conditionals, c = branch.standardised, unknown(Symbol("c", region="placeholder"), f.axes)
    inner = given if any(conditionals.law_of(variable) for variable in given.unknowns) else ONE
    below, above, equal = (close(op.every(inner, op.compare(sign, f, c)), conditionals) for sign in ("<=", ">", "=="))
    try:
        density = derivative(below, c)
    except NoDerivative:
        raise TooHard("its CDF has no derivative") from None
    if density is ZERO:
        raise TooHard("its CDF has no closed form")
    formulas, joint = _conditioned(
        branch, [op.arranged(x, f.axes) for x in (below, above, density)], given if inner is ONE else ONE
    )
    grid = branch.grid(joint) if joint.unknowns else None
    points = _at_values(branch, f, given, atoms()) if _may_have_atoms(branch, equal, c) else Found()
    scale = branch.mean(inner).values
    lower, upper = (np.full(f.size, bound) for bound in _support(f, branch))

    def mixed(rule: int, least: float, most: int | None = None) -> Density:
        tails = [_Mixer(formula, c, grid, rule, least, most) for formula in formulas]

        def tail(x: np.ndarray, upward: bool) -> np.ndarray:
            passed = (points.values[:, None, None] > x) == upward
            return (tails[upward](x) / scale[rule] - (points.masses[rule][:, None] * passed).sum(axis=0)).clip(min=0)

        return Density(tail, lambda x: tails[2](x) / scale[rule], lower, upper, np.empty((0, f.size)))

    sketch = mixed(0, 1e-9, most=max(12, 3000 // f.size))
    guide = guide_points(lambda x: sketch.tail(x, False), lower, upper)
    least = 1e-9 if rough else 1e-22
    fine, coarse = (replace(mixed(rule, least), guide=guide) for rule in (0, 1))
    if grid and not grid.finite:
        gap = np.abs(fine.tail(guide[4::8], False) - coarse.tail(guide[4::8], False)).max()
        if not gap < _AGREED:
            raise TooHard("the grid is too coarse for its conditional distribution")
        # The coarse rule has fewer nodes, and is good enough for a summary if it agrees this well.
        fine = coarse if rough and gap < 3e-7 else fine
    exact = (grid is None or grid.finite) and (points.exact or not len(points.values))
    return replace(
        points, densities=lambda rule: [(1.0, (fine, coarse)[rule])], exact=exact, lost=_lost(grid) if grid else 0.0
    )


def _may_have_atoms(branch: Branch, equal: Node, c: Node) -> bool:
    """`equal` is P(f = c) at a node; it must be positive for some c at some node."""
    if never(equal):
        return False
    for_some_c = {node: ONE for node in walk([equal]) if node.op in op.COMPARISONS and c in node.unknowns}
    (possible,), joint = branch.reopener.joint_for([substitute(equal, for_some_c)])
    if c in possible.unknowns or not possible.unknowns:
        return not never(possible)
    evaluator, bindings = (grid := branch.grid(joint)).evaluator([possible])
    return bool(evaluator.over(bindings, grid.count)[0].any())


def _support(f: Node, branch: Branch) -> tuple[float, float]:
    """With each variable held to its conditional law's support, which may be narrower than its prior's."""
    narrowed = {}
    for variable in f.unknowns:
        if law := branch.standardised.law_of(variable):
            low, high = law.support()
            narrowed[variable] = unknown(Symbol("", low=extent(low)[0], high=extent(high)[1]), variable.axes)
    return extent(substitute(f, narrowed))


class _Mixer:
    """The weighted sum over a grid of a formula in c. What does not depend on c is computed once."""

    def __init__(self, formula: Node, c: Node, grid: Grid | None, rule: int, least: float, most: int | None) -> None:
        self.c, self.shape, self.weights, self.fixed = c, c.shape, np.ones(1), {}
        inputs = [n for n in walk([formula], lambda n: c in n.unknowns) if n.unknowns and c not in n.unknowns]
        self.evaluator = Evaluator([formula], frozenset(inputs))
        if grid is None:
            return
        weights = grid.weights[rule]
        order = np.argsort(weights)
        kept = np.sort(order[np.cumsum(weights[order]) > least])
        self.weights = weights[kept] / weights[kept].sum()
        if most and len(kept) > most:
            kept, self.weights = (
                kept[np.searchsorted(np.cumsum(self.weights), (np.arange(most) + 0.5) / most)],
                np.full(most, 1 / most),
            )
        if len(kept) * self.evaluator.program.width > _MOST_TERMS:
            raise TooHard("it has too many elements")
        evaluator, bindings = grid.evaluator(inputs)
        values = evaluator.over({node: bindings[node][kept] for node in evaluator.program.inputs}, len(kept))
        self.fixed = {node: value[:, None] for node, value in zip(inputs, values, strict=True)}

    def __call__(self, x: np.ndarray) -> np.ndarray:
        step, points = max(1, 100_000 // max(x.size, 1)), {self.c: x.reshape(1, len(x), *self.shape)}
        found = np.zeros(x.size)
        for start in range(0, len(self.weights), step):
            weights = self.weights[start : start + step]
            (values,) = self.evaluator.at(points | {n: value[start : start + step] for n, value in self.fixed.items()})
            values = np.broadcast_to(values, (len(weights), len(x), *self.shape)).reshape(len(weights), -1)
            found += weights @ np.where(np.isnan(values), 0, values)
        return found.reshape(x.shape)


def _tabulated(branch: Branch, f: Node, given: Node) -> Found:
    """With the unknown that f is a function of as the grid's first coordinate."""
    if f.axes:
        raise TooHard("its elements need grids of their own")
    (g,), joint = _conditioned(branch, [f], given)
    if len(g.unknowns) > 1:
        g, joint = _as_a_coordinate(g, joint)
    (t,) = g.unknowns
    grid = branch.grid(joint, first=t)
    parts = [part for part in grid.parts if logsumexp(part.fine) > grid.log_totals[0] - 45]
    if any(p.rule is None or p.patch.coordinates[0] is not t or p.patch.fixed_bounds(t) is None for p in parts):
        raise TooHard("its bounds depend on other unknowns")

    def densities(rule: int) -> list[tuple[float, Density]]:
        found = []
        for part in parts:
            assert part.rule and (bounds := part.patch.fixed_bounds(t))
            weight = float(np.exp(logsumexp((part.fine, part.coarse)[rule]) - grid.log_totals[rule]))
            found += [(weight, density) for density in pushed_forward(g, t, part.rule.first(bool(rule)), bounds)]
        return found

    fine = densities(0)
    return Found(lambda rule: densities(rule) if rule else fine, lost=_lost(grid))


def _as_a_coordinate(g: Node, joint: Joint) -> tuple[Node, Joint]:
    """A change of variables: the part of g that joins several unknowns takes the place of one that it is affine in."""
    core = g
    while len(moving := [arg for arg in core.args if arg.unknowns]) == 1 and not moving[0].axes:
        core = moving[0]
    options = [(v, s) for v in in_order(core.unknowns) if not v.symbol.discrete and (s := slope(core, {v: ONE}))]
    options = [(v, s) for v, s in options if not never(s) and not any(u.symbol.discrete for u in s.unknowns)]
    if not options:
        raise TooHard("it joins several unknowns in a way that cannot be inverted")
    variable, steepness = min(options, key=lambda option: len(option[1].unknowns))
    new = unknown(Symbol("the quantity asked about"))
    old = op.div(op.sub(new, substitute(core, {variable: ZERO})), steepness)
    others = [other for other in joint.unknowns if other is not variable]
    changed = joint.map(rewriter({variable: old}), [new, *others]).plus(
        (), [op.neg(op.log(op.apply("abs", steepness)))]
    )
    return substitute(g, {core: new}), changed
