"""Which terms of a density could hide a narrow peak, read off their formulas.

The others are convex, concave, or vary only with the magnitudes of the unknowns, so that a scan or a climb sees all.
"""

from collections.abc import Callable, Collection, Sequence
from itertools import filterfalse

import numpy as np

from specrunner.elimination.factors import summands
from specrunner.graph.bounds import value_bounds
from specrunner.graph.evaluation import constant_value
from specrunner.graph.log_scale import without_rounding
from specrunner.graph.nodes import HALF, Node, walk
from specrunner.graph.operations import OPERATIONS

MIXTURES = ("logaddexp", "logsumexp")
_SIGMOIDS = ("invlogit", "normal_cdf", "tanh", "arctan")


def suspects_on_line(terms: Sequence[Node], t: Node) -> bool:
    """Whether the terms have a mixture or a wave in t, or bend one function of it that is not monotone by another."""
    counts = _folds_or_saturates if has_factorisation(terms, {t}) else lambda node: True
    return any(_turns_bent_again(term, {t}, counts) or _has(term, {t}, *MIXTURES) for term in terms)


def suspects_in_space(terms: Sequence[Node], moving: Collection[Node]) -> tuple[list[Node], set[Node]]:
    """The summands that could hide a peak in several unknowns, and the unknowns along which they could.

    A search costs more here, so less is suspected: no monotone bend such as exp, no negated mixture, which is concave,
    no mixture with a point mass, and no heavy-tailed prior, whose centre is a landmark of the scans.
    """
    found, along = [], set[Node]()
    for part in (
        part
        for term in filterfalse(is_emphasis, terms)
        for part in summands(term, lambda node: not node.unknowns.isdisjoint(moving))
    ):
        core, turns = part.core, _turns_bent_again(part.core, moving, _folds_or_saturates)
        if core.op == "log1p" and sum(x.size for x in core.unknowns) == core.size:
            continue
        mixed = _has(core, moving, *MIXTURES) and value_bounds(part.coefficient)[1] > 0 and not _is_inflated(core)
        if turns or mixed:
            found.append(core)
            along.update(*(node.unknowns for node in turns or [core]))
    return found, along


def has_needle(terms: Sequence[Node], moving: Collection[Node]) -> bool:
    """Whether a mixture may have a peak that no slope leads to: a bump in a formula, or on a background.

    Where every component of the data's mixture moves, or none is a bump, each row pulls on the nearest from afar.
    """

    def is_bump(part: Node) -> bool:
        squares = (node for node in walk([part]) if node.op in ("pow", "abs") and not node.unknowns.isdisjoint(moving))
        return any(_changes_sign(square.args[0]) for square in squares)

    nodes = walk(without_rounding(term) if term.op == "log" else term for term in terms)
    mixtures = (node for node in nodes if node.op in MIXTURES and not node.unknowns.isdisjoint(moving))
    bumps = ((mixture, [*map(is_bump, mixture.args)]) for mixture in mixtures)
    return any(any(parts) and not (mixture.axes and all(parts)) for mixture, parts in bumps)


def is_emphasis(term: Node) -> bool:
    """Whether the term is log sqrt(g² + c), by which a grid is fitted to the mean of g. It is no part of the model."""
    if term.op not in ("mul", "scaled") or term.args[0] is not HALF or term.args[1].op != "logaddexp":
        return False
    return any(arg.op == "number" for arg in term.args[1].args)


def has_bounds(terms: Sequence[Node], moving: Collection[Node]) -> bool:
    """Whether `BoxBounds` can follow every operation on these unknowns. It cannot follow a loop or an inverse."""
    operations = (OPERATIONS[node.op] for node in walk(terms) if node.args and not node.unknowns.isdisjoint(moving))
    return all(each.bounds or each.increasing or each.name == "triangular" for each in operations)


def has_factorisation(terms: Sequence[Node], moving: Collection[Node]) -> bool:
    """Whether these unknowns move a QR, as they do once linear ones are integrated out. Its bounds are loose."""
    return any(_has(term, moving, "triangular") for term in terms)


def _is_inflated(mixture: Node) -> bool:
    """Whether one of two components is a point mass, whose log density at each row is 0 or −inf."""
    parts = walk(mixture.args, lambda node: node.unknowns and node.op == "add") if mixture.op == "logaddexp" else ()
    logs = (constant_value(part) for part in parts if part.axes and not part.unknowns)
    return any(set(np.unique(each)) == {0, -np.inf} for each in logs)


def _has(term: Node, moving: Collection[Node], *names: str) -> bool:
    return any(node.op in names and not node.unknowns.isdisjoint(moving) for node in walk([term]))


def _turns_bent_again(term: Node, moving: Collection[Node], counts: Callable[[Node], bool]) -> set[Node]:
    """The waves, and the bends of something of either sign that `counts` accepts and that are then bent again."""
    turns: dict[Node, set[Node]] = {}
    found = set[Node]()
    for node in walk([term], lambda node: not node.unknowns.isdisjoint(moving)):
        args = [arg for arg in node.args if not arg.unknowns.isdisjoint(moving)]
        if not args:
            continue
        turns[node] = set().union(*(turns.get(arg, ()) for arg in args))
        if node.op in ("sin", "cos"):
            found.add(node)
        elif _bends(node, args):
            found |= turns[node]
            if counts(node) and any(map(_changes_sign, args)):
                turns[node].add(node)
    return found


def _bends(node: Node, moving: Sequence[Node]) -> bool:
    """Whether the operation is not linear. A residual over its scale is, in each of the two."""
    linearity = OPERATIONS[node.op].linearity
    if linearity != "bilinear" or len(moving) == 1:
        return not linearity
    return not moving[0].unknowns.isdisjoint(moving[1].unknowns) or all(map(_changes_sign, moving))


def _folds_or_saturates(node: Node) -> bool:
    is_transform = node.args[0].op == "unknown"
    return node.op in ("pow", "abs", "mul") or (node.op in _SIGMOIDS and not is_transform)


def _changes_sign(node: Node) -> bool:
    low, high = value_bounds(node)
    return low < 0 < high
