"""Mixtures whose components can swap labels without changing the joint density, and an order for them."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import combinations, islice, pairwise
from typing import Literal
from weakref import WeakKeyDictionary

import numpy as np

from specrunner import budgets
from specrunner.errors import listed
from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import element, grand_total, reduce_over
from specrunner.graph.axes import element_names
from specrunner.graph.bounds import random_point
from specrunner.graph.evaluation import Evaluator, constant_value
from specrunner.graph.nodes import Node, unknowns_of
from specrunner.language.families.family import MATRIX_REGIONS
from specrunner.model.distributions import Distribution, Mixture, Standard
from specrunner.model.log_joint import ancestral_priors, joint_prior_terms, likelihood_factors, prior_factors
from specrunner.model.records import Model, Prior

type Values = dict[Node, np.ndarray]


@frozen
class Move:
    """How some unknowns follow the labels.

    `elements` move along the dimensions `along`, and `states` are labels themselves; for both, the components that
    swap begin at `start`. `scalars` are one unknown for each component. A `share` of two becomes its complement.
    """

    kind: Literal["elements", "states", "scalars", "share"]
    variables: tuple[Node, ...]
    start: int = 0
    along: tuple[int, ...] = ()

    def applied(self, values: Mapping[Node, np.ndarray], order: np.ndarray) -> Values:
        """The new values by draw, where component k is the one that was `order[draw, k]`."""
        variable, x = self.variables[0], values[self.variables[0]]
        if self.kind == "scalars":
            moved = np.take_along_axis(np.stack([values[v] for v in self.variables], axis=1), order, 1)
            return dict(zip(self.variables, moved.T, strict=True))
        if self.kind == "share":
            return {variable: np.where(order[:, 0].reshape(-1, *[1] * len(variable.axes)), 1 - x, x)}
        whole = np.tile(np.arange(x.shape[1 + self.along[0]] if self.along else _label_count(variable)), (len(x), 1))
        whole[:, self.start : self.start + order.shape[1]] = self.start + order
        if self.kind == "states":
            codes = (x - variable.symbol.low).astype(int).reshape(len(x), -1)
            return {
                variable: float(variable.symbol.low) + np.take_along_axis(whole.argsort(), codes, 1).reshape(x.shape)
            }
        for d in self.along:
            x = np.take_along_axis(x, np.expand_dims(whole, tuple({*range(1, x.ndim)} - {d + 1})), d + 1)
        return {variable: x}


@frozen
class Symmetry:
    """`count` components that can swap, if all the `moves` are made together. The first move gives their order."""

    count: int
    moves: tuple[Move, ...]

    @property
    def variables(self) -> list[Node]:
        return [variable for move in self.moves for variable in move.variables]

    @property
    def keys(self) -> dict[str, Node]:
        """By name, the scalars that are made to increase."""
        move, variable = self.moves[0], self.variables[0]
        if move.kind == "scalars":
            return {each.symbol.name: each for each in move.variables}
        names = np.reshape(element_names(variable.symbol.name, variable.axes), variable.shape)
        places = range(move.start, move.start + self.count)
        indices = [tuple(k * (d in move.along) for d in range(len(variable.axes))) for k in places]
        return {str(names[index]): element(variable, index) for index in indices}

    def tests(self) -> list[Node]:
        """That each component's key is no less than the one before."""
        return [op.compare("<=", *pair) for pair in pairwise(self.keys.values())]

    def permuted(self, values: Mapping[Node, np.ndarray], order: np.ndarray) -> Values:
        return dict(values) | {v: x for move in self.moves for v, x in move.applied(values, order).items()}

    def in_order(self, values: Mapping[Node, np.ndarray]) -> Values:
        """Draws of at least `variables`, each with its components sorted."""
        keys = Evaluator(list(self.keys.values())).over(values, len(values[self.variables[0]]))
        return self.permuted(values, np.argsort(keys, axis=0, kind="stable").T)

    def generators(self, draws: int) -> list[np.ndarray]:
        """A swap and a rotation, for so many draws. Every relabelling is made of these."""
        return [np.tile(order, (draws, 1)) for order in ([1, 0, *range(2, self.count)], np.roll(range(self.count), 1))]

    def statement(self) -> str:
        """For the report."""
        others = listed(dict.fromkeys(v.symbol.name for move in self.moves[1:] for v in move.variables))
        return (
            f"The mixture's components can swap labels, so they are numbered so that {' ≤ '.join(self.keys)}"
            f"{f', with {others} to match' if others else ''}. What does not depend on the labels is unchanged."
        )


_FOUND = WeakKeyDictionary[Model, list[Symmetry]]()


def priors_behind_data(model: Model) -> list[Prior]:
    """The priors of the unknowns on which the data depend."""
    _, terms, constraints = likelihood_factors(model)
    return ancestral_priors(model, unknowns_of([*terms, *constraints, *joint_prior_terms(model)]))


def label_symmetries(model: Model) -> list[Symmetry]:
    """For each mixture whose labels can swap, how. It is found once, by trying sets of moves at random points."""
    if model not in _FOUND:
        _FOUND[model] = _search(model)
    return _FOUND[model]


def _search(model: Model) -> list[Symmetry]:
    laws = [line.distribution for line in model.observations]
    laws += [prior.distribution for prior in model.priors if prior.unknown.axes]
    mixtures = [mixture for law in laws if isinstance(mixture := getattr(law, "base", law), Mixture)]
    counts = [n for mixture in mixtures for n in Counter(map(_kind_of, mixture.flattened().components)).values()]
    counts += [_label_count(prior.unknown) for prior in model.priors]
    if max(counts, default=0) < 2:
        return []
    priors, found = priors_behind_data(model), list[Symmetry]()
    trial = _Trial(model, priors, mixtures)
    spare = range(budgets.SPARE_COMPONENTS + 1)
    for count in sorted({n - fewer for n in counts for fewer in spare if n - fewer > 1}, reverse=True):
        while True:
            free = [prior for prior in priors if not any(prior.unknown in each.variables for each in found)]
            candidates = islice(_candidates(free, count), budgets.RELABELLINGS_TRIED)
            if not (symmetry := next(filter(trial.holds, candidates), None)):
                break
            found.append(symmetry)
    return found


def _label_count(variable: Node) -> int:
    """How many classes an unknown with several elements chooses among; 0 if it is not of that kind."""
    symbol = variable.symbol
    if not (symbol.discrete and variable.size > 1 and symbol.high - symbol.low < budgets.MOST_CLASSES):
        return 0
    codes = np.arange(symbol.low, symbol.high + 1)
    consecutive = not symbol.states or np.array_equal(constant_value(symbol.states), codes)
    return len(codes) if consecutive and not symbol.region else 0


def _moves(priors: list[Prior], count: int) -> Iterator[Move]:
    """Every way in which an unknown might follow so many labels."""

    def starts(length: int) -> range:
        return range(length - count + 1 if length <= count + budgets.SPARE_COMPONENTS else 0)

    alike: dict[object, list[Node]] = {}
    for prior in priors:
        variable, symbol = prior.unknown, prior.unknown.symbol
        yield from (Move("states", (variable,), start) for start in starts(_label_count(variable)))
        if symbol.discrete or symbol.region in ("ordered", *MATRIX_REGIONS):
            continue
        lengths = variable.shape
        both = [pair for pair in combinations(range(len(lengths)), 2) if lengths[pair[0]] == lengths[pair[1]]]
        for along in (*((d,) for d in range(len(lengths))), *both):
            yield from (Move("elements", (variable,), start, along) for start in starts(lengths[along[0]]))
        if count == 2 and (symbol.low, symbol.high, symbol.region) == (0, 1, None):
            yield Move("share", (variable,))
        if not variable.axes:
            alike.setdefault(_form_of(prior.distribution), []).append(variable)
    for group in alike.values():
        yield from (Move("scalars", some) for some in islice(combinations(group, count), 30))


def _form_of(law: Distribution) -> object:
    """What two distributions share if they are the same but for their unknown parameters."""
    constants = (None if node.unknowns else constant_value(node).tobytes() for node in law.nodes())
    return _kind_of(law), *constants


def _kind_of(law: Distribution) -> object:
    return law.family.name if isinstance(law, Standard) else type(law)


def _candidates(priors: list[Prior], count: int) -> Iterator[Symmetry]:
    """Sets of moves on different unknowns, the smallest first. Each begins with the move that best gives an order."""

    def preference(move: Move) -> tuple[bool, ...]:
        variable = move.variables[0]
        bounded = (variable.symbol.region is not None, math.isfinite(variable.symbol.low))
        return move.kind in ("states", "share"), *bounded, variable.size > count

    moves = sorted(_moves(priors, count), key=preference)
    sets: list[tuple[int, ...]] = [(i,) for i, move in enumerate(moves) if move.kind in ("elements", "scalars")]
    for chosen in sets:
        symmetry = Symmetry(count, tuple(moves[i] for i in chosen))
        yield symmetry
        used = set(symmetry.variables)
        sets += [(*chosen, i) for i in range(chosen[-1] + 1, len(moves)) if used.isdisjoint(moves[i].variables)]


class _Trial:
    """The model's factors at some random points, to compare with their values after a relabelling."""

    def __init__(self, model: Model, priors: list[Prior], mixtures: list[Mixture]) -> None:
        parts = prior_factors(model, priors), likelihood_factors(model)
        points = [random_point((prior.unknown for prior in model.priors), seed) for seed in range(3)]
        self.values = {variable: np.concatenate([point[variable] for point in points]) for variable in points[0]}
        for variable, x in self.values.items():
            if variable.symbol.region == "simplex":
                x /= x.sum(axis=-1, keepdims=True)
            elif variable.symbol.region == "correlation":
                x[:] = np.eye(x.shape[-1]) + (x + x.swapaxes(-1, -2)) * (1 - np.eye(x.shape[-1])) / (2 * x.shape[-1])
        # Far from the data one component has all the density, so each is also compared by its own parameters.
        components = [[_fingerprint(*pair) for pair in mixture.flattened().weighted()] for mixture in mixtures]
        totals = [[grand_total(nodes)] for part in parts for nodes in (part.terms, part.constraints)]
        self.has_mixtures = bool(mixtures)
        self.evaluators = [Evaluator(nodes) for nodes in (*components, *totals)]
        self.before = [np.array(evaluator.over(self.values, len(points))) for evaluator in self.evaluators]

    @np.errstate(all="ignore")
    def holds(self, symmetry: Symmetry) -> bool:
        """Whether the moves relabel some classes or components, and leave every factor as it was."""
        relabels = any(move.kind == "states" for move in symmetry.moves)
        if not (relabels or self.has_mixtures):
            return False
        for order in symmetry.generators(self.before[0].shape[1]):
            values = symmetry.permuted(self.values, order)
            for evaluator, before in zip(self.evaluators, self.before, strict=True):
                after = np.array(evaluator.over(values, len(order)))
                if not (np.isfinite(before).any() and same(np.sort(before, axis=0), np.sort(after, axis=0))):
                    return False
                relabels |= not same(before, after)
        return relabels


def _fingerprint(weight: Node, component: Distribution) -> Node:
    """A number that differs between components with different weights or parameters."""
    nodes = (op.where(op.compare("<", op.apply("abs", x), math.inf), x, 0) for x in (weight, *component.nodes()))
    return op.add(*(op.mul(math.sqrt(i), reduce_over("sum", x, x.axes)) for i, x in enumerate(nodes, 2)))


def same(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two arrays differ by rounding alone."""
    tolerance = budgets.SYMMETRY_TOLERANCE
    return np.allclose(first, second, tolerance, tolerance, equal_nan=True)
