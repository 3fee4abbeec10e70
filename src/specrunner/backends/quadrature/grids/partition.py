"""Cutting what remains into subdomains: at kinks, into the pieces of an event, and into listed states."""

import math
from collections.abc import Iterator

import numpy as np

from specrunner import budgets
from specrunner.backends.quadrature.grids.subdomain import TooHard
from specrunner.elimination.factors import Joint
from specrunner.elimination.regions import Unsolvable, bounds_of, solve_event
from specrunner.errors import listed
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import rewriter
from specrunner.graph.bounds import value_bounds
from specrunner.graph.evaluation import constant_value
from specrunner.graph.formulas import branches_of
from specrunner.graph.nodes import Node, walk
from specrunner.language.families.family import MATRIX_REGIONS

# For each side of a step or kink, its test and what the node becomes there.
type Kink = list[tuple[Node, dict[Node, Node]]]


def continuous_in(joint: Joint) -> list[Node]:
    return [variable for variable in joint.unknowns if not variable.symbol.discrete]


def require_few_dimensions(joint: Joint) -> None:
    """Raise `TooHard` unless a grid can hold these unknowns."""
    if matrices := [v.symbol.name for v in joint.unknowns if v.symbol.region in MATRIX_REGIONS]:
        raise TooHard(f"quadrature does not take a correlation or covariance matrix ({listed(matrices)})")
    count = sum(variable.size for variable in continuous_in(joint))
    names = listed(dict.fromkeys(variable.symbol.name.partition("[")[0] for variable in continuous_in(joint)))
    if count > budgets.GRID_DIMENSIONS:
        raise TooHard(f"{count:,} continuous unknowns remain ({names}), and quadrature takes at most three")
    if vectors := [variable.symbol.name for variable in joint.unknowns if variable.axes]:
        raise TooHard(f"{listed(vectors)} cannot be summed or integrated element by element")


def smooth_parts(joint: Joint, cuts: int = budgets.GRID_CUTS, *, kinks: bool = True) -> Iterator[Joint]:
    """Parts that add up to the whole, in which constraints are intervals and scalar kinks lie on the boundary."""
    continuous = continuous_in(joint)
    if not joint.possible():
        return
    if cuts:
        for constraint in (c for c in joint.constraints if not c.axes):
            if (parts := _cut_at(joint, constraint, continuous)) is not None:
                for part in parts:
                    yield from smooth_parts(part, cuts - 1, kinks=kinks)
                return
        if kinks and len(continuous) > 1 and (kink := scalar_kink(joint.terms, continuous, solvable=True)):
            for test, decide in kink:
                yield from smooth_parts(joint.map(rewriter(decide), joint.unknowns).plus((), (), [test]), cuts - 1)
            return
    yield joint


def _cut_at(joint: Joint, constraint: Node, continuous: list[Node]) -> list[Joint] | None:
    """The joint cut into cases in which the constraint is an interval; None if it is one, or cannot be solved."""
    involved = [variable for variable in reversed(continuous) if variable in constraint.unknowns]
    if not involved or not bounds_of(involved[0], (constraint,)).unsolved:
        return None
    others = Joint(joint.unknowns, joint.terms, tuple(c for c in joint.constraints if c is not constraint))
    pieces = _cases(constraint, continuous)
    return None if pieces is None else [others.plus((), (), tests) for tests in pieces]


def _cases(test: Node, continuous: list[Node]) -> list[list[Node]] | None:
    """The test as disjoint cases, each of which bounds one unknown."""
    for variable in (variable for variable in reversed(continuous) if variable in test.unknowns):
        try:
            pieces = solve_event(test, variable, discrete=False)
        except Unsolvable:
            continue
        return [[p.guard, op.compare("<", p.lower, variable), op.compare("<=", variable, p.upper)] for p in pieces]
    return None


def scalar_kink(roots: tuple[Node, ...], continuous: list[Node], *, solvable: bool = False) -> Kink | None:
    """The innermost scalar step or kink."""
    for node in walk(roots, lambda inner: not inner.unknowns.isdisjoint(continuous)):
        if node.axes or node.unknowns.isdisjoint(continuous):
            continue
        if found := branches_of(node):
            test, if_true, if_false = found
            if not solvable or _cases(test, continuous) is not None:
                return [(test, {node: if_true}), (op.negate(test), {node: if_false})]
    return None


def whole_range(variable: Node, joint: Joint) -> tuple[float, float]:
    """The least and greatest values of a whole-number unknown that its constraints leave possible."""
    bounds = bounds_of(variable, joint.split([variable])[0].constraints)
    lower, upper = (
        max(variable.symbol.low, value_bounds(bounds.lower)[0] + 1),
        min(variable.symbol.high, value_bounds(bounds.upper)[1]),
    )
    return float(np.ceil(lower)), float(np.floor(upper))


def list_states(joint: Joint, windows: dict[Node, tuple[float, float]]) -> dict[Node, np.ndarray]:
    """Every combination of the values of the unknowns that have a list of states or a window."""
    columns = {
        variable: constant_value(variable.symbol.states)
        if variable.symbol.states
        else np.arange(windows[variable][0], windows[variable][1] + 1)
        for variable in joint.unknowns
        if variable.symbol.states or variable in windows
    }
    count = math.prod(map(len, columns.values()))
    if count > budgets.GRID_STATES:
        names = listed(dict.fromkeys(variable.symbol.name.partition("[")[0] for variable in columns))
        raise TooHard(f"{names} can take {count:.3g} values together, too many to list")
    return dict(zip(columns, (grid.ravel() for grid in np.meshgrid(*columns.values(), indexing="ij")), strict=True))
