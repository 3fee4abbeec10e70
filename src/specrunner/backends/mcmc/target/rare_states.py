"""What the values of a discrete unknown that are too rare to be drawn reliably add to a mean or covariance."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from specrunner import budgets
from specrunner.elimination.conditionals import Conditionals
from specrunner.elimination.discrete import state_count, states_of
from specrunner.graph import elementwise as op
from specrunner.graph.axes import fresh_axis
from specrunner.graph.evaluation import constant_value
from specrunner.graph.nodes import Node, array
from specrunner.model.distributions import Finite


@np.errstate(all="ignore")
def rare_state_part(
    conditionals: Conditionals, values: Mapping[Node, np.ndarray], draw_count: int, factors: list[Node], given: Node
) -> np.ndarray:
    """For each element, the size of the rare states' part in the mean of the product of the centred `factors`.

    `values` are some draws of the sampler's coordinates. A summed unknown has a known law, so its rare states can be
    drawn on purpose.
    """
    nodes = [op.arranged(conditionals.resolve(node), node.axes) for node in (*factors, given)]
    laws, _ = conditionals.ancestry(nodes)
    summed = [v for v in laws if v in conditionals.laws and v.symbol.discrete and not v.axes]
    part, count = np.zeros(factors[0].shape), len(next(iter(values.values()), range(budgets.PROBE_DRAWS)))

    def draws(source: Conditionals, wanted: list[Node]) -> list[np.ndarray]:
        chunks = source.complete(wanted, values, count, np.random.default_rng(0))
        return [np.concatenate(parts) for parts in zip(*chunks, strict=True)]

    for variable in (v for v in summed if state_count(v) <= budgets.STATES_SUMMED):
        states = states_of(variable)
        (chances,) = draws(conditionals, [op.spread(op.exp(laws[variable].log_density_anywhere(states)), states.axes)])
        expected = chances.mean(axis=0) * draw_count
        rare = (expected > 0) & (expected < budgets.RARE_STATE_DRAWS)
        if not rare.any():
            continue
        *usual, met = draws(conditionals, nodes)
        axis, odds = fresh_axis(int(rare.sum())), np.sqrt(expected[rare])
        proposal = Finite(array(constant_value(states)[rare], (axis,)), array(odds / odds.sum(), (axis,)), axis)
        weight = op.exp(op.sub(laws[variable].log_density_anywhere(variable), proposal.log_density(variable)))
        forced = replace(conditionals, laws={**conditionals.laws, variable: proposal})
        *unusual, meets, weights = draws(forced, [*nodes, weight])
        sizes = np.abs(np.prod([x - y[met == 1].mean(axis=0) for x, y in zip(unusual, usual, strict=True)], axis=0))
        part += np.tensordot(weights * (meets == 1), np.where(np.isfinite(sizes), sizes, 0), 1) / max(
            np.sum(met == 1), 1
        )
    return part
