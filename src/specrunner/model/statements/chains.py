"""`Chain(first, step)` under `priors`, bound to the vector that it describes."""

from dataclasses import replace
from functools import cache

import numpy as np

from specrunner.errors import SpecError, listed
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import rebuild, without
from specrunner.graph.axes import Axis, fresh_axis
from specrunner.graph.bounds import value_bounds
from specrunner.graph.evaluation import constant_value, whole_values
from specrunner.graph.loops.build import carried
from specrunner.graph.nodes import UNDEFINED, Node, array, number, positions, walk
from specrunner.graph.operations.indexing import align
from specrunner.language import syntax
from specrunner.language.families.table import CONSTRUCTIONS
from specrunner.model.distributions import Distribution, Finite, Mixture, Point
from specrunner.model.distributions.chain import Chain, Links
from specrunner.model.distributions.variables import as_value
from specrunner.model.series.recursion import order_of_rows
from specrunner.model.statements.arguments import bind_construction
from specrunner.model.statements.binding import bind_distribution
from specrunner.model.statements.variate import Variate


def bind_chain(call: syntax.Call, statement: syntax.Statement, variate: Variate) -> Chain:
    """The chain's distribution. Its name comes to stand for the variable, as text if the states have labels."""
    written, variable = bind_construction(call, CONSTRUCTIONS["Chain"]), variate.variable
    if len(variate.axes) != 1:
        hint = f"Declare it as {variate.name}[row]. For a chain within each group, write lag({variate.name}, by=g)."
        raise SpecError(call.span, "Chain describes a vector, with one element for each time.", hint)
    first = _part(written["first"], variate)
    if variable in first.parents():
        raise SpecError(written["first"].span, f"The first element of {variate.name} has no past to depend on.")
    variable.symbol.discrete = first.discrete
    variate.scope.values[variate.name] = as_value(variable, first)
    step = _in_codes_of(first, _part(written["step"], variate), written["step"])
    if first.discrete != step.discrete or isinstance(step, Point):
        hint = "For a walk from a known value, let the first element be one step from it, as in Normal(0, sd=s)."
        message = "The two distributions of a Chain must both be continuous, or both discrete."
        if isinstance(step, Point):
            message, hint = "The step of a Chain must be random.", "Write a recursion without noise under derived."
        raise SpecError(call.span, message, hint)
    lags = [node for node in walk(step.nodes()) if node.op == "lag" and variable in node.unknowns]
    past: dict[Node, Node] = {}
    on_placeholders = step.map(_PastAsPlaceholders(variate, written["step"], past).visit)
    if not lags:
        example = CONSTRUCTIONS["Chain"].example.replace("(x)", f"({variate.name})")
        hint = f"Use lag({variate.name}) in it, as in {example}."
        raise SpecError(written["step"].span, f"This step does not depend on the past of {variate.name}.", hint)
    time, order = order_of_rows(lags, statement)
    starts = _undefined_rows(step, time) | _first_of_groups(order, lags[0].attr[2:])
    ends = np.array(
        [[value_bounds(end)[side] for side, end in enumerate(x.support())] for x in (first, on_placeholders)]
    )
    bounds = number(float(ends[:, 0].min())), number(float(ends[:, 1].max()))
    links = Links(time, order, step)
    return Chain(first, on_placeholders, array(starts, (time,)), past, links, bounds, _listed_states(first, step, call))


def _part(expression: syntax.Expression, variate: Variate) -> Distribution:
    """One of the two distributions, which must be proper, named, and of a single value."""
    law = bind_distribution(expression, variate)
    has_atoms = isinstance(law, Mixture) and law.has_atoms
    if law.event or has_atoms or not law.proper:
        hint = "Use a named distribution of one value. For a vague start, write a wide one, such as Normal(0, sd=1000)."
        raise SpecError(expression.span, "Chain cannot hold this distribution.", hint)
    return law


def _in_codes_of(first: Distribution, step: Distribution, at: syntax.Expression) -> Distribution:
    """The step with its labels coded as the first element's are."""
    wanted, own = ((law.levels if isinstance(law, Finite) else None) or () for law in (first, step))
    if set(wanted) != set(own):
        names = [listed(levels) if levels else "numbers" for levels in (wanted, own)]
        hint = "Give both the same labels, as in Categorical(wet=1, dry=0) for a known start."
        raise SpecError(at.span, f"The first element's states are {names[0]}, but the step's are {names[1]}.", hint)
    if not (own and isinstance(step, Finite)):
        return step
    codes = [wanted.index(own[code]) for code in whole_values(step.values)]
    return replace(step, values=array(codes, step.values.axes), levels=wanted)


def _listed_states(first: Distribution, step: Distribution, call: syntax.Call) -> Node | None:
    """The values of a chain whose step lists them, among which the first element's must be."""
    if not isinstance(step, Finite):
        return None
    states, (lower, upper) = constant_value(step.values), first.support()
    own = (
        constant_value(first.values) if isinstance(first, Finite) else [value_bounds(lower)[0], value_bounds(upper)[1]]
    )
    if not np.isin(own, states).all():
        hint = f"The step's states are {listed(f'{state:g}' for state in states)}."
        raise SpecError(call.span, "The first element of this chain can take a value that later ones cannot.", hint)
    return array(states, (fresh_axis(len(states)),))


class _PastAsPlaceholders:
    """Rewrites a step so that a placeholder stands for each lag of the variable. `past` gets what each reads."""

    def __init__(self, variate: Variate, at: syntax.Expression, past: dict[Node, Node]) -> None:
        self.variate, self.at, self.past, self.time = variate, at, past, variate.axes[0]
        self.by_rows: dict[bytes, Node] = {}
        self.visit = cache(self._visit)

    def _visit(self, node: Node, lagged: bool = False) -> Node:
        variable = self.variate.variable
        if variable not in node.unknowns:
            return node
        if (
            lagged
            and variable in (node, *node.args[:1])
            and node.op in ("unknown", "gather")
            and node.axes == variable.axes
        ):
            index = node.args[1] if node.args else positions(self.time)
            placeholder = self.by_rows.setdefault(whole_values(index).tobytes(), carried())
            self.past[placeholder] = index
            return placeholder
        if node is variable or self.time not in node.axes or node.op in ("cumsum", "scatter", "loop"):
            message = f"An element of {self.variate.name} can depend on {self.variate.name} only through lag."
            raise SpecError(self.at.span, message, f"Write lag({self.variate.name}) for the element before.")
        if node.op == "lag":
            is_first, first, shifted = node.args[0].args
            earlier = self.visit(shifted, True)
            return earlier if first is UNDEFINED else op.where(is_first, self.visit(first), earlier)
        args = tuple(self.visit(arg, lagged) for arg in node.args)
        return (
            op.arranged(args[0], without(node.axes, {self.time} - {*args[0].axes}))
            if node.op == "broadcast"
            else rebuild(node, args)
        )


def _undefined_rows(step: Distribution, time: Axis) -> np.ndarray:
    """A mask of the rows at which a lag leaves the step undefined."""

    @cache
    def undefined(node: Node) -> np.ndarray:
        if not node.unknowns:
            gaps = align(np.isnan(constant_value(node)), node.axes, (time, *without(node.axes, [time])))
            return np.broadcast_to(gaps.reshape(len(gaps), -1).any(axis=1), len(time))
        masks = [np.zeros(len(time), dtype=bool), *map(undefined, node.args)]
        if node.op == "where" and not node.args[0].unknowns and node.args[0].axes == (time,):
            return masks[1] | np.where(constant_value(node.args[0]) != 0, masks[2], masks[3])
        return np.any(masks, axis=0)

    return np.any([undefined(node) for node in step.nodes()], axis=0)


def _first_of_groups(order: np.ndarray, groups: tuple[Node, ...]) -> np.ndarray:
    """A mask of the rows that come first, or first in their groups."""
    mask = np.zeros(len(order), dtype=bool)
    mask[order[0]] = True
    for group in groups:
        mask[order[1:][np.diff(whole_values(group)[order]) != 0]] = True
    return mask
