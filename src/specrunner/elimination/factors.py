"""A log density as a list of terms, with the constraints under which it holds."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from specrunner.graph import elementwise as op
from specrunner.graph.arrays import grand_total, reduce_over, rename, without
from specrunner.graph.axes import Axis, fresh_axis
from specrunner.graph.bounds import extent
from specrunner.graph.evaluation import constant_value
from specrunner.graph.nodes import MINUS_INFINITY, ONE, ZERO, Node, in_order

_MOST_SUMMANDS = 2000


@dataclass(frozen=True)
class Joint:
    """Each term is summed over all its axes, and each constraint must hold at all its elements."""

    unknowns: tuple[Node, ...] = ()
    terms: tuple[Node, ...] = ()
    constraints: tuple[Node, ...] = ()

    def plus(
        self, unknowns: Iterable[Node] = (), terms: Iterable[Node] = (), constraints: Iterable[Node] = ()
    ) -> "Joint":
        """With more of each. A sum becomes its terms, and the log of an indicator a constraint."""
        new_terms, tests = list(self.terms), list(constraints)
        for term in terms:
            for part in summands(term, lambda node: bool(node.unknowns)):
                indicator = part.core.op == "log" and op.is_truth(part.core.args[0]) and part.coefficient is ONE
                if indicator:
                    tests.append(op.truth(part.core.args[0]))
                elif part.core is not ZERO:
                    new_terms.append(part.whole())
        clauses = [clause for test in tests for clause in _clauses(test) if not always(clause)]
        return Joint(
            tuple(dict.fromkeys([*self.unknowns, *unknowns])),
            tuple(new_terms),
            tuple(dict.fromkeys([*self.constraints, *clauses])),
        )

    def split(self, unknowns: Iterable[Node]) -> tuple["Joint", "Joint"]:
        """These unknowns with all that involves them, and the rest."""
        chosen = set(unknowns)

        def part(inside: bool) -> Joint:
            def keep(nodes: tuple[Node, ...]) -> tuple[Node, ...]:
                return tuple(node for node in nodes if chosen.isdisjoint(node.unknowns) != inside)

            return Joint(keep(self.unknowns), keep(self.terms), keep(self.constraints))

        return part(True), part(False)

    def map(self, change: Callable[[Node], Node], unknowns: Iterable[Node]) -> "Joint":
        return Joint().plus(unknowns, map(change, self.terms), map(change, self.constraints))

    def components(self) -> list["Joint"]:
        """The groups of unknowns that are independent of each other. Constant terms belong to none."""
        groups = [{unknown} for unknown in self.unknowns]
        for linked in dict.fromkeys(node.unknowns for node in (*self.terms, *self.constraints)):
            touched = [group for group in groups if group & linked]
            groups = [group for group in groups if not group & linked] + ([set().union(*touched)] if touched else [])
        return [self.split(group)[0] for group in sorted(groups, key=lambda group: in_order(group)[0].symbol.serial)]

    def possible(self) -> bool:
        """False if a constraint already fails, or a term is already −inf, whatever the unknowns are."""
        constants = [node for node in (*self.terms, *map(op.log, self.constraints)) if not node.unknowns]
        return not any(np.isneginf(constant_value(node)).any() for node in constants)

    def satisfied(self) -> Node:
        return op.every(*(op.truth(reduce_over("min", test, test.axes)) for test in self.constraints))

    def log_density(self) -> Node:
        return op.where(self.satisfied(), grand_total(self.terms), MINUS_INFINITY)


def always(test: Node) -> bool:
    return not test.unknowns and not np.any(constant_value(test) == 0)


def almost_surely(test: Node) -> bool:
    """Whether the test can fail only where a continuous unknown is at the very edge of its support."""
    test = op.bare(test)
    if not test.unknowns:
        return always(test)
    if test.op in ("and", "min"):
        return all(map(almost_surely, test.args))
    if test.op != "lt":
        return False
    (_, small), (large, largest) = map(extent, test.args)
    return small < large or (small == large < largest and not any(u.symbol.discrete for u in test.unknowns))


def never(test: Node) -> bool:
    return not test.unknowns and bool(np.all(constant_value(test) == 0))


def _clauses(test: Node) -> list[Node]:
    test = op.bare(test)
    if test.op == "and":
        return [clause for arg in test.args for clause in _clauses(arg)]
    if test.op == "or" and not test.args[0].unknowns:
        excused = test.args[0]
        return [clause if never(excused) else op.some(excused, clause) for clause in _clauses(test.args[1])]
    return [test]


@dataclass(frozen=True)
class Summand:
    """coefficient × core, summed over `axes`. Where the coefficient is 0 the core is ignored."""

    coefficient: Node
    core: Node
    axes: tuple[Axis, ...]

    def whole(self) -> Node:
        return op.spread(op.scaled(self.coefficient, self.core), self.axes)


def summands(term: Node, moves: Callable[[Node], bool]) -> list[Summand]:
    """A term opened up through sums, and through products and choices whose other parts do not move."""
    found: list[Summand] = []
    for part in _open(ONE, term, term.axes, moves):
        found.append(part)
        if len(found) > _MOST_SUMMANDS:
            return [Summand(ONE, term, term.axes)]
    return found


def _open(coefficient: Node, node: Node, axes: tuple[Axis, ...], moves: Callable[[Node], bool]) -> Iterator[Summand]:
    args = node.args
    if not moves(node):
        yield Summand(coefficient, node, axes)
    elif node.op in ("add", "broadcast"):
        for arg in args:
            yield from _open(coefficient, arg, axes, moves)
    elif node.op == "scaled" and moves(args[0]) and op.is_truth(args[0]) and not np.isfinite(extent(args[1])).all():
        # Where the test fails, this is 0 even if the other side is infinite, which a product would not be.
        yield Summand(coefficient, node, axes)
    elif node.op in ("mul", "scaled") and not all(map(moves, args)):
        still, moving = args[::-1] if moves(args[0]) else args
        yield from _open(op.scaled(coefficient, still), moving, axes, moves)
    elif node.op == "where" and not moves(args[0]):
        for test, branch in ((op.truth(args[0]), args[1]), (op.negate(args[0]), args[2])):
            if not never(test):
                yield from _open(coefficient if always(test) else op.scaled(test, coefficient), branch, axes, moves)
    elif node.op == "sum":
        apart = {axis: fresh_axis(len(axis)) for axis in node.attr if axis in axes}
        inner = rename(args[0], apart)
        yield from _open(coefficient, inner, (*axes, *without(inner.axes, axes)), moves)
    else:
        yield Summand(coefficient, node, axes)


def factors(node: Node) -> list[Node]:
    """A product opened up, through powers with a constant whole exponent too."""
    node = op.bare(node)
    if node.op in ("mul", "scaled"):
        return [factor for arg in node.args for factor in factors(arg)]
    if node.op == "pow" and (p := op.rational(node.args[1])) is not None and p.denominator == 1:
        return [op.power(factor, p) for factor in factors(node.args[0])]
    return [node]
