"""What goes into each of ArviZ's groups, under any method: the draws, the data, the log densities and predictions."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from specrunner import budgets
from specrunner.elimination.conditionals import Conditionals
from specrunner.errors import NoAnswer
from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import total
from specrunner.graph.axes import Axis, element_labels, fresh_axis
from specrunner.graph.evaluation import Evaluator
from specrunner.graph.labels import codes_of, levels_of
from specrunner.graph.nodes import ZERO, Node, in_order, unknowns_of
from specrunner.model.build.ordering import needs
from specrunner.model.distributions import Custom
from specrunner.model.log_joint import joint_prior_terms, law_factors
from specrunner.model.prediction.predictor import Predictor
from specrunner.model.records import Model, Observation
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.responses.observed import by_row, recorded
from specrunner.posterior.datatree import Tree, exported_names
from specrunner.posterior.interface import Posterior

_MOST_VALUES = 50_000_000
_FORWARD = Conditionals({}, {})


@frozen
class _Variable:
    """What one variable of a group is computed from, and how it is labelled."""

    node: Node
    axes: tuple[Axis, ...]
    levels: tuple[str, ...] | None = None
    whole: bool = False


type _Variables = dict[str, _Variable]
type _Counters = Mapping[str, np.ndarray]  # the numbers of the chains, and of the draws in each


@dataclass
class _Rows:
    """The variables of the likelihood lines, by group."""

    log_likelihood: _Variables = field(default_factory=dict)
    observed: _Variables = field(default_factory=dict)
    replicated: _Variables = field(default_factory=dict)


def exported_draws(analysis: Analysis, *, in_full: bool = True) -> Tree:
    """Every group that the model has. Independent draws make one chain.

    A group that grows with the rows has its draws thinned to fit a size, which is smaller unless `in_full`.
    """
    model, posterior, tree = analysis.model, analysis.posterior, Tree({"inference_library": "specrunner"})
    most, most_predicted = budgets.FULL_EXPORT_VALUES if in_full else budgets.SMALL_EXPORT_VALUES
    count = posterior.draw_count if posterior.chains else budgets.EXPORTED_INDEPENDENT_DRAWS
    chains = posterior.chains or 1
    every = {"chain": np.arange(chains), "draw": np.arange(count // chains)}
    named = {name: _named(model.values[name]) for name in exported_names(model)}
    named = {name: variable for name, variable in named.items() if variable.node.size * count <= _MOST_VALUES}
    for name in named:  # These keep their names, where a dimension has the same.
        tree.name_of(name, name)
    lines = [line for line in model.observations if line.counted(ZERO).size]
    rows, log_prior = _rows(model, lines), _log_prior(model, most_predicted // count)

    # One call gives all the unknowns, so that the same draw is the same point in every group.
    log_densities = [*_nodes(rows.log_likelihood), *_nodes(log_prior)]
    needed = in_order(unknowns_of(log_densities).union(_FORWARD.ancestry(_nodes(rows.replicated))[1]))
    if any(variable.size * count > _MOST_VALUES for variable in needed):
        needed, log_prior, most = [], {}, 0
    nodes = list(dict.fromkeys([*_nodes(named), *needed]))
    drawn = dict(zip(nodes, posterior.draws(nodes, count), strict=True))

    def add_computed(title: str, variables: _Variables, counters: _Counters) -> None:
        places = (counters["chain"][:, None] * len(every["draw"]) + counters["draw"]).ravel()
        points, rng = {x: drawn[x][places] for x in needed}, np.random.default_rng([posterior.seed, 2])
        # Only a replicate is drawn afresh: an imputed value has been drawn already, though it too may have a law.
        if title == "posterior_predictive":
            chunks = _FORWARD.complete(_nodes(variables), points, len(places), rng)
            values = [np.concatenate(parts) for parts in zip(*chunks, strict=True)]
        else:
            values = Evaluator(_nodes(variables)).over(points, len(places))
        _add(tree, title, variables, dict(zip(_nodes(variables), values, strict=True)), counters)

    _add(tree, "posterior", named, drawn, every)
    if posterior.diagnostics and posterior.diagnostics.statistics:
        tree.add_statistics(posterior.diagnostics.statistics, every)
    _add_data(tree, model, lines, rows.observed, most)
    add_computed("log_prior", log_prior, every)
    width, fewest = sum(node.size for node in _nodes(rows.observed)), budgets.FEWEST_EXPORTED_DRAWS
    if width * min(count, fewest) > most:
        tree.notes["left_out"] = "The log likelihood and the predictions would be too large."
        rows, width = _Rows(), 0
    if not in_full and any(isinstance(getattr(x.distribution, "base", x.distribution), Custom) for x in lines):
        most_predicted = 0  # Each such value costs a numerical integral.
    kept = _thinned(every, most // max(1, width))
    predicted = _thinned(kept, max(fewest, most_predicted // max(1, width)))
    if rows.log_likelihood and kept is not every:
        tree.notes["thinned"] = f"The log likelihood has {len(kept['draw']):,} draws of each chain."
    if rows.log_likelihood:
        add_computed("log_likelihood", rows.log_likelihood, kept)
        add_computed("posterior_predictive", rows.replicated, predicted)
    before = _prior_draws(analysis.prior, [*_nodes(named), *_nodes(rows.replicated)], len(predicted["draw"]))
    for title, variables in (("prior", named), ("prior_predictive", rows.replicated)):
        _add(tree, title, variables, before, {**predicted, "chain": np.arange(1)})
    return tree


def _thinned(counters: _Counters, most_draws: int) -> _Counters:
    """The counters, with evenly spaced draws if all chains together have more than `most_draws`."""
    step = math.ceil(len(counters["draw"]) / max(1, most_draws // len(counters["chain"])))
    return counters if step == 1 else {**counters, "draw": counters["draw"][::step]}


def _named(value: Node) -> _Variable:
    return _Variable(codes_of(value), value.axes, levels_of(value))


def _nodes(variables: _Variables) -> list[Node]:
    return [variable.node for variable in variables.values()]


def _add(tree: Tree, title: str, variables: _Variables, values: Mapping[Node, np.ndarray], counters: _Counters) -> None:
    """Put in the group those of the variables that have values."""
    for name, variable in variables.items():
        if (x := values.get(variable.node)) is not None:
            # ArviZ draws counts as bars only if their type says so.
            whole = variable.whole and (np.abs(x) < 2**53).all() and (x == np.rint(x)).all()
            tree.add(title, name, x.astype(np.int64) if whole else x, variable.axes, counters, variable.levels)


def _rows(model: Model, lines: list[Observation]) -> _Rows:
    rows, predictor = _Rows(), Predictor(model)
    for line in lines:
        axes, own, value = _row_axes(line), line.counted(ZERO).axes, by_row(line, line.value)
        look = (*axes, *value.axes[len(own) :]), levels_of(model.values[line.name])
        rows.log_likelihood[line.name] = _Variable(op.arranged(line.log_likelihood(), own), axes)
        rows.observed[line.name] = _Variable(value, *look, line.distribution.discrete)
        with suppress(NoAnswer):
            again = by_row(line, codes_of(predictor.replicate(line)))
            rows.replicated[line.name] = _Variable(again, *look, line.distribution.discrete)
    return rows


def _row_axes(line: Observation) -> tuple[Axis, ...]:
    """The axes of the rows that count, with the labels that they have in the data. ArviZ needs at least one."""
    if not line.kept:
        return line.rows or (fresh_axis(1),)
    labels = line.rows[0].labels if len(line.rows) == 1 else element_labels(line.rows)
    return (Axis(f"{line.name}_observed", [labels[place] for place in line.kept_positions()]),)


def _log_prior(model: Model, most_elements: int) -> _Variables:
    """Each prior's log density by element, or in total if it has more than `most_elements`."""
    factors = law_factors({prior.unknown: prior.distribution for prior in model.priors if not prior.imputed})
    terms = {variable.symbol.name: term for variable, term in zip(factors.unknowns, factors.terms, strict=True)}
    for joint, term in zip(model.joint_priors, joint_prior_terms(model), strict=True):
        names = [variable.symbol.name for variable in joint.unknowns]
        terms = {name: x for name, x in terms.items() if name not in names} | {", ".join(names): term}
    return {name: _named(term if term.size <= most_elements else total(term)) for name, term in terms.items()}


def _add_data(tree: Tree, model: Model, lines: list[Observation], observed: _Variables, most_values: int) -> None:
    """Put in the responses, and the other data that the model uses. A column that it does not use stays private."""
    if sum(node.size for node in _nodes(observed)) <= most_values:
        values = {observed[line.name].node: recorded(line, line.value) for line in lines}
        _add(tree, "observed_data", observed, values, {})
    scenario = model.scenario
    used = {name for each in (*scenario.priors, *scenario.derived, *scenario.likelihood) for name in needs(each)}
    for name, datum in model.scope.data.items():
        value = model.values.get(name) if name in used and not model.observation(name) else None
        if value is not None and value.shape == datum.values.shape and 0 < value.size <= most_values:
            cells = (
                np.where(np.equal(datum.values, np.array(None)), "", datum.values) if datum.is_text else datum.values
            )
            tree.add("constant_data", name, cells, value.axes)
            most_values -= value.size


def _prior_draws(prior: Posterior, nodes: list[Node], count: int) -> dict[Node, np.ndarray]:
    """Joint draws of those nodes that rest on no improper prior."""

    def can_be_drawn(node: Node) -> bool:
        with suppress(NoAnswer):
            return bool(prior.draws([node], 1))
        return False

    with suppress(NoAnswer):
        return dict(zip(nodes, prior.draws(nodes, count), strict=True))
    nodes = list(filter(can_be_drawn, nodes))
    return dict(zip(nodes, prior.draws(nodes, count), strict=True)) if nodes else {}
