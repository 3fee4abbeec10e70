"""Each row's likelihood with the unknown that is that row's alone integrated out, as its random effect or its class.

Draws of such an unknown fit their row too well to stand for the posterior without it, however they are weighted.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from specrunner.elimination.access import flat_positions, sole_access, summed_by_element
from specrunner.elimination.discrete import state_count, states_of
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import reduce_over, substitute, without
from specrunner.graph.evaluation import Evaluator, constant_value, whole_values
from specrunner.graph.nodes import ZERO, Node, Symbol, in_order
from specrunner.model.distributions import Mixture
from specrunner.model.records import Model, Observation
from specrunner.numerics.elementary import logsumexp
from specrunner.posterior.interface import Posterior

_MOST_STATES, _CHUNK = 200, 200_000
# A trapezoid rule in t, for points at 2 sinh(t) widths from the centre.
_T = np.linspace(-3.6, 3.6, 25)
_OFFSETS, _LOG_WEIGHTS = 2 * np.sinh(_T)[:, None], np.log(2 * np.cosh(_T) * (_T[1] - _T[0]))[:, None]
_MOST_ROUNDS, _HALF_RULE_GAP, _END_SHARE = 10, 0.02, 1e-4


@dataclass(frozen=True)
class OwnUnknown:
    """`own` and `rest` lie along the variable: the log density of its row, and that of all else that it enters.

    `rest` integrates to 1 if it is only a proper prior. `elements` has the variable's element for each row.
    """

    variable: Node
    own: Node
    rest: Node
    normalised: bool
    elements: np.ndarray


def possible_rows(line: Observation) -> Node:
    return op.spread(reduce_over("min", line.possible(), line.distribution.event), line.counted(ZERO).axes)


def log_likelihood_anywhere(line: Observation) -> Node:
    return op.where(possible_rows(line), line.log_likelihood(), -math.inf)


def own_unknown(model: Model, line: Observation) -> OwnUnknown | None:
    """Of several, a discrete one, or else the one lowest in the hierarchy."""
    own = log_likelihood_anywhere(line)
    others = [log_likelihood_anywhere(other) for other in model.observations if other is not line]
    others += [joint.log_formula for joint in model.joint_priors]
    densities = {
        p.unknown: op.spread(
            p.distribution.log_density_anywhere(p.unknown), without(p.unknown.axes, p.distribution.event)
        )
        for p in model.priors
    }
    priors = sorted(model.priors, key=lambda p: (p.unknown.symbol.discrete, bool(p.distribution.parents())))
    for prior in reversed(priors):
        variable, law = prior.unknown, prior.distribution
        if not variable.axes or law.event or not (access := sole_access(own, variable)):
            continue
        elements = whole_values(op.arranged(substitute(access, {variable: flat_positions(variable.axes)}), own.axes))
        terms = [*others, *(densities[p.unknown] for p in priors if variable in p.distribution.parents())]
        rest = [_by_element(term, variable) for term in terms if variable in term.unknowns]
        summable = not variable.symbol.discrete or state_count(variable) <= _MOST_STATES
        if len(np.unique(elements)) == elements.size and all(rest) and summable and not isinstance(law, Mixture):
            mine = summed_by_element(own, own.axes, access, variable)
            total = op.arranged(op.add(densities[variable], *filter(None, rest)), variable.axes)
            return OwnUnknown(
                variable, op.arranged(mine, variable.axes), total, law.proper and not rest, elements.ravel()
            )
    return None


def _by_element(term: Node, variable: Node) -> Node | None:
    access = sole_access(term, variable)
    return access and summed_by_element(term, term.axes, access, variable)


@np.errstate(all="ignore")
def integrated_log_likelihood(posterior: Posterior, found: OwnUnknown, count: int) -> np.ndarray:
    """An array of shape (rows, draws), with NaN where the integral could not be found."""
    variable, both = found.variable, op.add(found.own, found.rest)
    others = in_order(both.unknowns - {variable})
    values, *given = posterior.draws([variable, *others], count)
    free = _to_line(variable.symbol, values.reshape(len(values), 1, -1))
    widths = np.nan_to_num(np.subtract(*np.quantile(free, [0.84, 0.16], axis=0)) / 2).clip(1e-8)

    def log_integrals(node: Node) -> np.ndarray:
        evaluator, step, parts = Evaluator([node]), max(1, _CHUNK // (len(_T) * variable.size)), []
        for start in range(0, len(values), step):
            part = slice(start, start + step)

            def log_density(x: np.ndarray, part: slice = part) -> np.ndarray:
                bindings = {other: each[part, None] for other, each in zip(others, given, strict=True)}
                (heights,) = evaluator.at(bindings | {variable: x.reshape(*x.shape[:2], *variable.shape)})
                return np.fmax(np.broadcast_to(heights, x.shape[:2] + variable.shape), -np.inf).reshape(x.shape)

            if variable.symbol.discrete:
                states = constant_value(states_of(variable))[:, None]
                parts.append(logsumexp(log_density(states + np.zeros_like(free[part])), axis=1))
            else:
                parts.append(_log_integrals(log_density, variable.symbol, free[part], widths))
        return np.concatenate(parts)

    return (log_integrals(both) - (0 if found.normalised else log_integrals(found.rest))).T[found.elements]


def _to_line(symbol: Symbol, x: np.ndarray) -> np.ndarray:
    low, high = math.isfinite(symbol.low), math.isfinite(symbol.high)
    if symbol.discrete or not (low or high):
        return x
    return ((np.log(x - symbol.low) if low else 0) - (np.log(symbol.high - x) if high else 0) + 0 * x).clip(-700, 700)


def _from_line(symbol: Symbol, free: np.ndarray) -> tuple[np.ndarray, np.ndarray | float]:
    """The values, and the log of their slope."""
    if math.isfinite(symbol.low) and math.isfinite(symbol.high):
        width, log_share = symbol.high - symbol.low, -np.logaddexp(0, -free)
        return symbol.low + width * np.exp(log_share), math.log(width) + 2 * log_share - free
    if math.isfinite(symbol.low):
        return symbol.low + np.exp(free), free
    return (symbol.high - np.exp(-free), -free) if math.isfinite(symbol.high) else (free, 0.0)


def _log_integrals(
    log_density: Callable[[np.ndarray], np.ndarray], symbol: Symbol, centres: np.ndarray, widths: np.ndarray
) -> np.ndarray:
    """Arrays are by draw, point and element. The rule follows each integrand until half its points would do."""
    found = np.full(centres[:, 0].shape, np.nan)
    for _ in range(_MOST_ROUNDS):
        x, log_slope = _from_line(symbol, centres + widths * _OFFSETS)
        terms = log_density(x) + log_slope + _LOG_WEIGHTS
        top = terms.max(axis=1, keepdims=True)
        totals = (shares := np.exp(terms - top)).sum(axis=1, keepdims=True)
        shares /= totals
        settled = (np.abs(2 * shares[:, ::2].sum(axis=1) - 1) < _HALF_RULE_GAP) & np.isnan(found)
        settled &= shares[:, 0] + shares[:, -1] < _END_SHARE
        found[settled] = (top + np.log(totals * widths))[:, 0][settled]
        if not np.isnan(found).any():
            break
        shift = (shares * _OFFSETS).sum(axis=1, keepdims=True)
        spread = np.sqrt((shares * (_OFFSETS - shift) ** 2).sum(axis=1, keepdims=True))
        centres, widths = centres + widths * shift, widths * np.maximum(spread, 0.15 * np.hypot(1, shift / 2))
    return found
