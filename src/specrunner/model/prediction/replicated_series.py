"""`rep` of series: each row is drawn given the replicated rows before it.

The responses are replaced by elements of one state vector. Each line's distribution is then cut where it stops being
a formula for one time step, and what lies below the cut becomes a stand-in variable.
"""

import graphlib
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from specrunner import budgets
from specrunner.errors import NoAnswer, listed
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import REDUCTIONS, concatenate, rebuild, rewriter, select, without
from specrunner.graph.axes import Axis, fresh_axis
from specrunner.graph.bounds import value_bounds
from specrunner.graph.evaluation import constant_value, whole_values
from specrunner.graph.labels import codes_of
from specrunner.graph.nodes import ZERO, Node, Symbol, array, number, unknown, walk
from specrunner.graph.reachability import reachable
from specrunner.model.distributions import Point
from specrunner.model.distributions.combinators import is_on_whole_numbers
from specrunner.model.distributions.series import Series, Transition
from specrunner.model.distributions.variables import as_value, variable_of
from specrunner.model.records import Model, Observation
from specrunner.model.series.recursion import recurrences_under
from specrunner.model.statements.observations import recorded_values, source_columns
from specrunner.model.statements.subsets import Subset


def modelled_rows(model: Model, line: Observation) -> np.ndarray:
    """A mask over the line's rows, false at those that a lag leaves undefined and that are conditioned on."""
    mask = np.isnan(constant_value(recorded_values(model, line)))
    mask = np.array(mask.any(axis=tuple(range(len(line.rows), mask.ndim))))
    mask.flat[line.kept_positions()] = True
    return mask


def refuse_foreign_past(model: Model, line: Observation) -> None:
    """Raise `NoAnswer` if the response is derived from one column, and the line looks back at that column instead."""
    response, columns = recorded_values(model, line), source_columns(model, line)
    if len(columns) != 1 or columns[0] == line.name:
        return
    parts = walk(line.distribution.nodes(), lambda node: node is not response)
    lags = [node for node in parts if node.op in ("lag", "recurring")]
    if model.values[columns[0]] in walk(lags, lambda node: node is not response and bool(node.axes)):
        raise NoAnswer(
            f"Its past enters through {columns[0]}, which a new {line.name} does not give. "
            f"Write the lags in terms of {line.name}."
        )


def replicated_series(model: Model, time: Axis, given_the_past: Callable[[Observation], Node]) -> dict[str, Node]:
    """One joint replicate, by name, of the lines that depend on their own or each other's past along `time`."""
    lines = [line for line in model.observations if time in line.rows]
    if not any(_looks_back(line.distribution.nodes()) for line in lines):
        return {}
    # A value that uses its own past is replicated as a line without noise.
    for value in recurrences_under(node for line in lines for node in line.distribution.nodes()):
        if value.attr.time is time:
            lines.append(Observation(value.attr.name, value, Point(value.attr.formula), lines[0].statement, {}))
    names = _State(model, lines, time).recursive_lines()
    if not any(map(model.observation, names)):
        return {}
    state = _State(model, [line for line in lines if line.name in names], time)
    law = state.series(given_the_past)
    variable = variable_of(f"rep({', '.join(line.name for line in state.lines)})", law, law.event, forward=True)
    replicates = {}
    for line in (line for line in state.lines if model.observation(line.name)):
        refuse_foreign_past(model, line)
        values = select(variable, {variable.axes[0]: array(state.places[line.name], line.value.axes)})
        if is_on_whole_numbers(line.distribution) and not law.discrete:
            values = op.apply("floor", values)
        replicates[line.name] = as_value(values, line.distribution)
    return replicates


def _looks_back(nodes: Sequence[Node]) -> bool:
    return any(node.op in ("lag", "cumsum", "recurring") for node in walk(nodes))


def _range_of(line: Observation) -> tuple[float, float]:
    """Bounds on a replicate. One that follows the series' own past may go anywhere."""
    lower, upper = line.distribution.support()
    low = -np.inf if _looks_back([lower]) else value_bounds(lower)[0]
    high = np.inf if _looks_back([upper]) else value_bounds(upper)[1]
    return low, high


class _State:
    """Some likelihood lines as transitions of `vector`, in which `places` gives each response's positions."""

    def __init__(self, model: Model, lines: Sequence[Observation], time: Axis) -> None:
        self.model, self.lines, self.time = model, lines, time
        sizes = [line.value.size for line in lines]
        self.vector = unknown(Symbol("series", region="placeholder"), (fresh_axis(sum(sizes)),))
        self.owner_of = np.repeat([line.name for line in lines], sizes)
        self.places = {
            line.name: np.flatnonzero(self.owner_of == line.name).reshape(line.value.shape) for line in lines
        }
        self.time_of = np.concatenate(
            [np.indices(line.value.shape)[line.value.axes.index(time)].ravel() for line in lines]
        )
        self.inputs: dict[Node, Node] = {}
        # For each line, the other lines that it needs at the same step, and the lines whose past it needs.
        self.present: dict[str, set[str]] = {line.name: set() for line in lines}
        self.past: dict[str, set[str]] = {line.name: set() for line in lines}
        in_state = self._substitution()
        self.transitions = {line.name: self._transition(line, in_state) for line in lines}

    def recursive_lines(self) -> set[str]:
        """The names of the lines that are series, and of those that pass values from one series to another."""
        uses = {name: self.past[name] | self.present[name] for name in self.past}
        names = reachable((name for name in uses if self.past[name]), uses.__getitem__)
        while exogenous := {name for name in names if names.isdisjoint(uses[name])}:
            names -= exogenous
        return names

    def series(self, given_the_past: Callable[[Observation], Node]) -> Series:
        """The joint distribution of the whole vector."""
        try:
            order = list(graphlib.TopologicalSorter({k: sorted(v) for k, v in self.present.items()}).static_order())
        except graphlib.CycleError as cycle:
            raise NoAnswer(f"{listed(cycle.args[1][1:])} each need the other's value in the same row.") from None
        recomputed = [node for node in self.inputs.values() if self.vector in node.unknowns]
        if any(index.unknowns for node in walk(recomputed) if node.op == "gather" for index in node.args[1:]):
            raise NoAnswer("A series is used as an index in its own row.")
        if recomputed and len(self.time) > budgets.RECOMPUTED_SERIES_ROWS:
            raise NoAnswer(f"With a running sum of its own values, the limit is {budgets.RECOMPUTED_SERIES_ROWS} rows.")
        recorded = [constant_value(self._recorded(line)).ravel() for line in self.lines]
        initial = np.concatenate(recorded)
        ranges = np.array([_range_of(line) for line in self.lines])
        low, high = np.nanmin([*ranges[:, 0], *initial]), np.nanmax([*ranges[:, 1], *initial])
        whole = all(is_on_whole_numbers(line.distribution) for line in self.lines)
        transitions = tuple(self.transitions[name] for name in order)
        bounds = number(float(low)), number(float(high))

        @cache
        def one_step() -> Node:
            parts = [Subset.where(np.ones(line.value.shape, dtype=bool), line.value.axes) for line in self.lines]
            values = (
                codes_of(given_the_past(line)) if self.model.observation(line.name) else line.value
                for line in self.lines
            )
            return concatenate(
                [(part.pick(x), part.axis) for part, x in zip(parts, values, strict=True)], self.vector.axes[0]
            )

        return Series(self.vector, self.time, np.nan_to_num(initial), transitions, self.inputs, bounds, whole, one_step)

    def _recorded(self, line: Observation) -> Node:
        """The line's data. A recurring value has none, as it is computed in every row."""
        return recorded_values(self.model, line) if self.model.observation(line.name) else op.spread(ZERO, line.rows)

    def _substitution(self) -> Callable[[Node], Node]:
        """A function that puts the state in place of the responses. Summaries of a whole series stay as fitted."""
        nodes = walk(node for line in self.lines for node in line.distribution.nodes())
        replacements = {node: node for node in nodes if self._is_summary(node)}
        for line in self.lines:
            if not self.model.observation(line.name):
                replacements[line.value] = self._at(self.places[line.name], line.value.axes)
                continue
            recorded, places = recorded_values(self.model, line), self.places[line.name]
            replacements[recorded] = self._at(places, recorded.axes)
            for imputed in self.model.values[line.name].unknowns:
                replacements[imputed] = self._at(places[np.isnan(constant_value(recorded))], imputed.axes)
        return rewriter(replacements)

    def _is_summary(self, node: Node) -> bool:
        """Whether the node is one value, or a reduction that leaves no rows."""
        has_rows = any(axis is self.time or axis.holds_rows for axis in node.axes)
        return not node.axes or (node.op in ("dot", "scatter", *REDUCTIONS) and not has_rows)

    def _at(self, places: np.ndarray, axes: tuple[Axis, ...]) -> Node:
        return select(self.vector, {self.vector.axes[0]: array(places, axes)})

    def _by_time(self, values: np.ndarray, axes: tuple[Axis, ...]) -> np.ndarray:
        return np.moveaxis(values, axes.index(self.time), 0)

    def _transition(self, line: Observation, in_state: Callable[[Node], Node]) -> Transition:
        """The line's distribution at one step. What it needs is noted in `inputs`, `present` and `past`."""
        rows = modelled_rows(self.model, line) if self.model.observation(line.name) else np.ones(line.value.shape, bool)
        drawn = np.broadcast_to(rows.reshape(*rows.shape, *[1] * len(line.distribution.event)), line.value.shape)
        drawn = self._by_time(drawn, line.value.axes)
        steps = np.flatnonzero(drawn.reshape(len(self.time), -1).any(axis=1))
        past: dict[Node, np.ndarray] = {}

        @cache
        def at_one_step(node: Node, lagged: bool = False) -> Node:
            is_symbolic = any(variable.symbol.region == "placeholder" for variable in node.unknowns)
            if (node.op == "unknown" and is_symbolic) or (not node.unknowns and self.time not in node.axes):
                return node
            axes = without(node.axes, [self.time])
            if is_symbolic and node.op == "broadcast":
                return op.arranged(at_one_step(node.args[0], lagged), axes)
            if is_symbolic and not self._moves_in_time(node):
                lagged |= node.op == "lag" and node.attr[0].axes[0] is self.time
                return rebuild(node, tuple(at_one_step(arg, lagged) for arg in node.args))
            stand_in = unknown(Symbol("stand-in"), axes)
            if node.op == "gather" and node.args[0] is self.vector and not node.args[1].unknowns:
                past[stand_in] = self._places_read(node)
                self._note_reading(line, past[stand_in], steps, lagged)
            else:
                self.inputs[stand_in] = node
                self._note_recomputed(line, node)
            return stand_in

        law = line.distribution.map(lambda node: at_one_step(in_state(node)))
        targets = self._by_time(self.places[line.name], line.value.axes)
        return Transition(law, without(line.value.axes, [self.time]), past, targets, drawn)

    def _moves_in_time(self, node: Node) -> bool:
        """Whether the node's value at a step comes from anything but its arguments at that step."""
        match node.op:
            case "gather":
                picks_by_time = any(self.time in index.axes for index in node.args[1:])
                return picks_by_time or self.time in node.attr or node.args[0] is self.vector
            case "cumsum":
                return node.attr is self.time
            case "concat":
                return node.axes[-1] is self.time
        return node.op == "scatter"

    def _places_read(self, gather: Node) -> np.ndarray:
        """The positions in the state that a gather reads, with time first."""
        by_time = op.arranged(gather.args[1], (self.time, *without(gather.axes, [self.time])))
        return whole_values(by_time)

    def _note_reading(self, line: Observation, places: np.ndarray, steps: np.ndarray, lagged: bool) -> None:
        places = places.reshape(len(self.time), -1)[steps]
        # In its first rows a lag points at the row itself, but does not use it.
        is_earlier = lagged | (self.time_of[places] < steps[:, None])
        self.past[line.name].update(np.unique(self.owner_of[places[is_earlier]]).tolist())
        self.present[line.name].update(set(np.unique(self.owner_of[places[~is_earlier]]).tolist()) - {line.name})

    def _note_recomputed(self, line: Observation, node: Node) -> None:
        parts = walk([node])
        gathers = [part for part in parts if self.vector in part.args and not part.args[1].unknowns]
        owners = {str(name) for part in gathers for name in np.unique(self.owner_of[whole_values(part.args[1])])}
        self.past[line.name] |= owners
        if node.op != "gather":
            self.present[line.name] |= owners - {line.name}
