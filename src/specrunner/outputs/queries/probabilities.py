"""Probabilities and Bayes factors, which keep their logarithms where floats would round them to 0, 1 or infinity."""

from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np

from specrunner import budgets
from specrunner.errors import NoAnswer
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import element
from specrunner.graph.formulas import formula
from specrunner.graph.nodes import ONE, Node, Symbol, array, unknown
from specrunner.outputs.queries.propagation import propagated
from specrunner.outputs.queries.records import Query
from specrunner.posterior.interface import Posterior
from specrunner.posterior.measured import Measured, Unrounded


def probability(posterior: Posterior, event: Node, given: Node = ONE) -> Measured:
    """The probability of each element of the event. One next to 0 or 1 can find its logit when that is asked for."""
    found = posterior.mean(event, given)
    small, large = found.value < budgets.TINY_PROBABILITY, found.value > 1 - budgets.NEARLY_CERTAIN
    if found.drawn or not 0 < (small | large).sum() <= budgets.ELEMENTS_QUERIED_APART:
        return found

    @cache
    def unrounded() -> Unrounded | None:
        """The logit, from the log probability of the rarer side."""
        with np.errstate(all="ignore"):
            logs, errors = np.array(np.log(found.value)), np.array(np.nan_to_num(found.error / found.value))
        with suppress(NoAnswer):
            for index in map(tuple, np.argwhere(small | large).tolist()):
                own = element(event, index)
                rare = posterior.log_probability(op.negate(own) if large[index] else own, given)
                logs[index], errors[index] = rare.value, rare.error
            log = unknown(Symbol("log probability"), event.axes)
            values = {"log": log, "sign": array(np.where(large, -1, 1), event.axes)}
            logit = formula("sign * (log - log1p(-exp(log)))", values)
            return op.apply("invlogit", logit), {log: Measured(logs, errors, None if event.axes else rare.closed)}
        return None

    return replace(found, unrounded=unrounded)


def bayes_factor(query: Query) -> Measured:
    """The event's posterior odds over its prior odds."""
    known = {unknown(Symbol("side"), query.f.axes): side for side in sides_of(query)}
    holds, fails, held, failed = known
    return propagated(op.div(op.mul(holds, failed), op.mul(fails, held)), known)


def sides_of(query: Query) -> list[Measured]:
    """The probabilities that the event holds and that it fails: after the data, and then before them."""
    return query.analysis.once(("sides", query.f, query.given, query.view), lambda: _sides(query))


def _sides(query: Query) -> list[Measured]:
    # Each side is found by itself: one minus the other would lose the digits of a decisive result.
    sides = (query.f, op.negate(query.f))
    before = [_side(query.analysis.prior, side, query.given) for side in sides]
    chance = unknown(Symbol("side"), query.f.axes)
    if any(np.isneginf(propagated(op.log(chance), {chance: side}).value).any() for side in before):
        raise NoAnswer("The event has prior probability 0 or 1, so it has no odds. A point null needs a prior mass.")
    after = [_side(query.posterior, side, query.given) for side in sides]
    for side in (*before, *after):
        if side.drawn and (side.value <= budgets.BAYES_FACTOR_STANDARD_ERRORS * side.error).any():
            raise NoAnswer(
                "Nearly all draws fall on one side of the event, so its odds are beyond what they can measure."
            )
    return [*after, *before]


def _side(posterior: Posterior, event: Node, given: Node) -> Measured:
    """A probability that is only multiplied and divided, and so may round to 1."""
    found = probability(posterior, event, given)
    return found if (found.value < budgets.TINY_PROBABILITY).any() else replace(found, unrounded=None)
