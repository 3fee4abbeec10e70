"""A log density as a list of terms, with the constraints under which it holds."""

from collections.abc import Callable, Iterable, Iterator
from itertools import filterfalse, islice

import numpy as np

from specrunner import budgets
from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import grand_total, reduce_over, rename, without
from specrunner.graph.axes import Axis, fresh_axis
from specrunner.graph.bounds import value_bounds
from specrunner.graph.evaluation import constant_value
from specrunner.graph.nodes import MINUS_INFINITY, ONE, ZERO, Node, in_order


@frozen
class Joint:
    """A log density over `unknowns`: the sum of every element of the `terms`, wherever all `constraints` hold."""

    unknowns: tuple[Node, ...] = ()
    terms: tuple[Node, ...] = ()
    constraints: tuple[Node, ...] = ()

    def plus(
        self, unknowns: Iterable[Node] = (), terms: Iterable[Node] = (), constraints: Iterable[Node] = ()
    ) -> "Joint":
        """This density with more of each. A sum becomes its terms, and the log of an indicator is a constraint."""
        new_terms, tests = list(self.terms), list(constraints)
        for term in terms:
            for part in summands(term, lambda node: bool(node.unknowns)):
                indicator = part.core.op == "log" and op.is_truth(part.core.args[0]) and part.coefficient is ONE
                if indicator:
                    tests.append(op.truth(part.core.args[0]))
                elif part.core is not ZERO:
                    new_terms.append(part.whole())
        clauses = [clause for test in tests for clause in _clauses(test) if not always_true(clause)]
        return Joint(
            tuple(dict.fromkeys([*self.unknowns, *unknowns])),
            tuple(new_terms),
            tuple(dict.fromkeys([*self.constraints, *clauses])),
        )

    def split(self, unknowns: Iterable[Node]) -> tuple["Joint", "Joint"]:
        """Two densities: these unknowns with every term and constraint that involves them, and the rest."""
        involved, groups = involving(unknowns), (self.unknowns, self.terms, self.constraints)
        inside = Joint(*(tuple(filter(involved, nodes)) for nodes in groups))
        return inside, Joint(*(tuple(filterfalse(involved, nodes)) for nodes in groups))

    def map(self, change: Callable[[Node], Node], unknowns: Iterable[Node]) -> "Joint":
        """The density over `unknowns` whose terms and constraints are these, rewritten by `change`."""
        return Joint().plus(unknowns, map(change, self.terms), map(change, self.constraints))

    def components(self) -> list["Joint"]:
        """One density for each group of unknowns that is independent of the rest. Constant terms belong to none."""
        groups = [{unknown} for unknown in self.unknowns]
        for linked in dict.fromkeys(node.unknowns for node in (*self.terms, *self.constraints)):
            merged = set[Node]().union(*(group for group in groups if group & linked))
            if merged:
                groups = [*(group for group in groups if not group & linked), merged]
        return [self.split(group)[0] for group in sorted(groups, key=lambda group: in_order(group)[0].symbol.serial)]

    def possible(self) -> bool:
        """False if a constraint already fails, or a term is already −inf, whatever the unknowns are."""
        constants = [node for node in (*self.terms, *map(op.log, self.constraints)) if not node.unknowns]
        return not any(np.isneginf(constant_value(node)).any() for node in constants)

    def satisfied(self) -> Node:
        """A scalar truth: whether every constraint holds."""
        return op.every(*(op.truth(reduce_over("min", test, test.axes)) for test in self.constraints))

    def log_density(self) -> Node:
        return op.where(self.satisfied(), grand_total(self.terms), MINUS_INFINITY)


def always_true(test: Node) -> bool:
    """Whether the test is a constant that holds at every element."""
    return not test.unknowns and not np.any(constant_value(test) == 0)


def almost_surely(test: Node) -> bool:
    """Whether the test can fail only where a continuous unknown is at the very edge of its support."""
    test = op.without_broadcast(test)
    if not test.unknowns:
        return always_true(test)
    if test.op in ("and", "min"):
        return all(map(almost_surely, test.args))
    if test.op != "lt":
        return False
    (_, left_high), (right_low, right_high) = map(value_bounds, test.args)
    continuous = not any(variable.symbol.discrete for variable in test.unknowns)
    return left_high < right_low or (continuous and left_high == right_low < right_high)


def always_zero(test: Node) -> bool:
    """Whether the test is a constant that is 0 at every element."""
    return not test.unknowns and bool(np.all(constant_value(test) == 0))


def _clauses(test: Node) -> list[Node]:
    """Tests whose conjunction is this one."""
    test = op.without_broadcast(test)
    if test.op == "and":
        return [clause for arg in test.args for clause in _clauses(arg)]
    if test.op == "or" and not test.args[0].unknowns:
        excused = test.args[0]
        return [clause if always_zero(excused) else op.some(excused, clause) for clause in _clauses(test.args[1])]
    return [test]


@frozen
class Summand:
    """coefficient × core, summed over `axes`. Where the coefficient is 0 the core is ignored."""

    coefficient: Node
    core: Node
    axes: tuple[Axis, ...]

    def whole(self) -> Node:
        return op.spread(op.scaled(self.coefficient, self.core), self.axes)


def involving(variables: Iterable[Node]) -> Callable[[Node], bool]:
    """A test of whether a node depends on any of these variables."""
    chosen = frozenset(variables)
    return lambda node: not chosen.isdisjoint(node.unknowns)


def summands(term: Node, varies: Callable[[Node], bool]) -> list[Summand]:
    """The parts that add up to a term. Sums are split, and so are products and choices of which one side `varies`."""
    parts = list(islice(_expand(ONE, term, term.axes, varies), budgets.SUMMANDS_PER_TERM + 1))
    return parts if len(parts) <= budgets.SUMMANDS_PER_TERM else [Summand(ONE, term, term.axes)]


def _expand(coefficient: Node, node: Node, axes: tuple[Axis, ...], varies: Callable[[Node], bool]) -> Iterator[Summand]:
    args = node.args
    if not varies(node):
        yield Summand(coefficient, node, axes)
    elif node.op in ("add", "broadcast"):
        for arg in args:
            yield from _expand(coefficient, arg, axes, varies)
    elif (
        node.op == "scaled"
        and varies(args[0])
        and op.is_truth(args[0])
        and not np.isfinite(value_bounds(args[1])).all()
    ):
        # Where the test fails, this is 0 even if the other side is infinite, which a product would not be.
        yield Summand(coefficient, node, axes)
    elif node.op in ("mul", "scaled") and not all(map(varies, args)):
        fixed, varying = args[::-1] if varies(args[0]) else args
        yield from _expand(op.scaled(coefficient, fixed), varying, axes, varies)
    elif node.op == "where" and not varies(args[0]):
        for test, branch in ((op.truth(args[0]), args[1]), (op.negate(args[0]), args[2])):
            if not always_zero(test):
                yield from _expand(
                    coefficient if always_true(test) else op.scaled(test, coefficient), branch, axes, varies
                )
    elif node.op == "sum":
        apart = {axis: fresh_axis(len(axis)) for axis in node.attr if axis in axes}
        inner = rename(args[0], apart)
        yield from _expand(coefficient, inner, (*axes, *without(inner.axes, axes)), varies)
    else:
        yield Summand(coefficient, node, axes)


def factors_of(node: Node) -> list[Node]:
    """The factors of a product, with whole constant powers distributed over them."""
    node = op.without_broadcast(node)
    if node.op in ("mul", "scaled"):
        return [factor for arg in node.args for factor in factors_of(arg)]
    p = op.rational(node.args[1]) if node.op == "pow" else None
    if p is not None and p.denominator == 1:
        return [op.power(factor, p) for factor in factors_of(node.args[0])]
    return [node]
