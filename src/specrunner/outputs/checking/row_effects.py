"""Each row's likelihood with the unknown that is that row's alone integrated out, as its random effect or its class.

Draws of such an unknown fit their row too well to stand for the posterior without it, however they are weighted.
"""

import math
from collections.abc import Callable

import numpy as np

from specrunner import budgets
from specrunner.elimination.access import flat_positions, sole_access, summed_by_element
from specrunner.elimination.discrete import state_count, states_of
from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import reduce_over, substitute, without
from specrunner.graph.evaluation import Evaluator, constant_value, whole_values
from specrunner.graph.nodes import ZERO, Node, Symbol, in_order
from specrunner.model.distributions import Mixture
from specrunner.model.distributions.chain import Chain
from specrunner.model.log_joint import joint_prior_terms
from specrunner.model.records import Model, Observation, Prior
from specrunner.numerics.elementary import logsumexp
from specrunner.numerics.transforms import constrain, unconstrain
from specrunner.outputs.checking.chain_effects import density_given_neighbours
from specrunner.posterior.interface import Posterior

_CHUNK = 200_000
# A trapezoid rule in t, for points at 2 sinh(t) widths from the centre.
_T = np.linspace(-3.6, 3.6, 25)
_OFFSETS, _LOG_WEIGHTS = 2 * np.sinh(_T)[:, None], np.log(2 * np.cosh(_T) * (_T[1] - _T[0]))[:, None]


@frozen
class RowEffect:
    """An unknown of which each row of a likelihood line has an element to itself."""

    variable: Node
    own: Node  # along the variable: the log likelihood of each element's row
    rest: Node  # along the variable: the log density of all else that each element enters
    normalised: bool  # whether `rest` is only a proper prior, and so integrates to 1
    elements: np.ndarray  # the variable's element for each row


def possible_rows(line: Observation) -> Node:
    """For each row, whether its value lies in the support."""
    return op.spread(reduce_over("min", line.possible(), line.distribution.event), line.counted(ZERO).axes)


def log_likelihood_anywhere(line: Observation) -> Node:
    """Each row's log likelihood, which is minus infinity where the row is impossible."""
    return op.where(possible_rows(line), line.log_likelihood(), -math.inf)


def log_prior_anywhere(prior: Prior) -> Node:
    """The log density of each independent part of an unknown, which is minus infinity outside its support."""
    law, variable = prior.distribution, prior.unknown
    return op.spread(law.log_density_anywhere(variable), without(variable.axes, law.event))


def row_effect_of(model: Model, line: Observation, own: Node | None = None) -> RowEffect | None:
    """The line's row effect, if it has one. Of several: a discrete one, or else the lowest in the hierarchy.

    `own` is a log probability for each row, to be integrated in place of the likelihood.
    """
    own = own or log_likelihood_anywhere(line)
    others = [log_likelihood_anywhere(other) for other in model.observations if other is not line]
    others += joint_prior_terms(model)
    densities = {prior.unknown: log_prior_anywhere(prior) for prior in model.priors}
    priors = sorted(model.priors, key=lambda p: (p.unknown.symbol.discrete, bool(p.distribution.parents())))
    for prior in reversed(priors):
        variable, law = prior.unknown, prior.distribution
        access = sole_access(own, variable) if variable.axes and (not law.event or isinstance(law, Chain)) else None
        if not access:
            continue
        elements = whole_values(op.arranged(substitute(access, {variable: flat_positions(variable.axes)}), own.axes))
        terms = [*others, *(densities[p.unknown] for p in priors if variable in p.distribution.parents())]
        rest = [_by_element(term, variable) for term in terms if variable in term.unknowns]
        summable = not variable.symbol.discrete or state_count(variable) <= budgets.ROW_EFFECT_STATES
        if len(np.unique(elements)) == elements.size and all(rest) and summable and not isinstance(law, Mixture):
            mine = summed_by_element(own, own.axes, access, variable)
            prior_part = density_given_neighbours(variable, law) if isinstance(law, Chain) else densities[variable]
            total = op.arranged(op.add(prior_part, *filter(None, rest)), variable.axes)
            return RowEffect(
                variable,
                op.arranged(mine, variable.axes),
                total,
                law.proper and not (rest or law.event),
                elements.ravel(),
            )
    return None


def _by_element(term: Node, variable: Node) -> Node | None:
    """The term summed for each element of the variable; None if some part of it uses several elements."""
    access = sole_access(term, variable)
    return access and summed_by_element(term, term.axes, access, variable)


@np.errstate(all="ignore")
def integrated_log_likelihood(posterior: Posterior, effect: RowEffect, count: int) -> np.ndarray:
    """The log likelihood by row and draw, with the row effect integrated out; NaN where that failed."""
    variable, both = effect.variable, op.add(effect.own, effect.rest)
    others = in_order(both.unknowns - {variable})
    values, *given = posterior.draws([variable, *others], count)
    free, symbol = values.reshape(len(values), 1, -1), variable.symbol
    if not symbol.discrete and np.isfinite([symbol.low, symbol.high]).any():
        free = unconstrain(free, symbol.low, symbol.high).clip(-700, 700)
    widths = np.nan_to_num(np.subtract(*np.quantile(free, [0.84, 0.16], axis=0)) / 2).clip(1e-8)

    def integrals_of(node: Node) -> np.ndarray:
        evaluator, step, parts = Evaluator([node]), max(1, _CHUNK // (len(_T) * variable.size)), []
        for start in range(0, len(values), step):
            part = slice(start, start + step)

            def log_density(x: np.ndarray, which: np.ndarray, start: int = start) -> np.ndarray:
                bindings = {other: each[start + which, None] for other, each in zip(others, given, strict=True)}
                (heights,) = evaluator.at(bindings | {variable: x.reshape(*x.shape[:2], *variable.shape)})
                return np.fmax(np.broadcast_to(heights, x.shape[:2] + variable.shape), -np.inf).reshape(x.shape)

            if variable.symbol.discrete:
                states = constant_value(states_of(variable))[:, None]
                parts.append(
                    logsumexp(log_density(states + np.zeros_like(free[part]), np.arange(len(free[part]))), axis=1)
                )
            else:
                parts.append(log_integrals(log_density, variable.symbol, free[part], widths))
        return np.concatenate(parts)

    return (integrals_of(both) - (0 if effect.normalised else integrals_of(effect.rest))).T[effect.elements]


def log_integrals(
    log_density: Callable[[np.ndarray, np.ndarray], np.ndarray], symbol: Symbol, centres: np.ndarray, widths: np.ndarray
) -> np.ndarray:
    """The log integral for each draw and element. The rule follows each integrand until half its points would do.

    `log_density` takes points by draw, place in the rule and element, and the numbers of those draws.
    """
    integrals, draws = np.full(centres[:, 0].shape, np.nan), np.arange(len(centres))
    widths = np.broadcast_to(widths, centres.shape)
    for _ in range(budgets.ROW_EFFECT_ROUNDS):
        x, log_jacobian = constrain(centres + widths * _OFFSETS, np.array(symbol.low), np.array(symbol.high))
        terms = np.fmax(log_density(x, draws) + log_jacobian, -np.inf) + _LOG_WEIGHTS
        top = terms.max(axis=1, keepdims=True)
        shares = np.exp(terms - top)
        totals = shares.sum(axis=1, keepdims=True)
        shares /= totals
        converged = np.abs(2 * shares[:, ::2].sum(axis=1) - 1) < budgets.ROW_EFFECT_RULE_GAP
        converged &= (shares[:, 0] + shares[:, -1] < budgets.ROW_EFFECT_END_SHARE) & np.isnan(integrals[draws])
        integrals[draws] = np.where(converged, (top + np.log(totals * widths))[:, 0], integrals[draws])
        unsettled = np.isnan(integrals[draws]).any(axis=1)
        if not unsettled.any():
            break
        draws, centres, widths, shares = (each[unsettled] for each in (draws, centres, widths, shares))
        shift = (shares * _OFFSETS).sum(axis=1, keepdims=True)
        spread = np.sqrt((shares * (_OFFSETS - shift) ** 2).sum(axis=1, keepdims=True))
        centres, widths = centres + widths * shift, widths * np.maximum(spread, 0.15 * np.hypot(1, shift / 2))
    return integrals
