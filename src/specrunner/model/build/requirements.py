"""A model's requirements, such as a positive sd, tested at trial points from all over the priors' supports.

A failure at a trial point is a true counterexample, so nothing valid is refused.
"""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from specrunner.data.datum import Datum
from specrunner.errors import Mistakes, SpecError, listed
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import rewriter
from specrunner.graph.axes import label_text
from specrunner.graph.evaluation import Bindings, Evaluator, constant_value, evaluate
from specrunner.graph.gaps import first_gap, first_infinity, lag_stopgap, stopgaps
from specrunner.graph.nodes import Node, in_order, walk
from specrunner.model.distributions import Distribution, Finite, Mixture, Point
from specrunner.model.distributions.chain import Chain
from specrunner.model.expressions.scope import Requirement
from specrunner.model.records import Prior

_MOST_POINTS, _MOST_ELEMENTS = 200, 400_000


def trial_points(priors: Sequence[Prior], width: int) -> tuple[dict[Node, np.ndarray], int]:
    """Trial values of each unknown, and their count, which is smaller if each makes arrays of a greater `width`."""
    count = int(np.clip(_MOST_ELEMENTS // max(width, 1), 2, _MOST_POINTS))
    rng = np.random.default_rng(0)
    values: dict[Node, np.ndarray] = {p.unknown: np.ones((1, *p.unknown.shape)) for p in priors if p.imputed}
    for prior in priors:
        values[prior.unknown] = _anywhere(prior.unknown, prior.distribution, values, count, rng)
    return values, count


def _anywhere(variable: Node, law: Distribution, values: Bindings, count: int, rng: np.random.Generator) -> np.ndarray:
    """`count` values of a variable, spread over its support given the values of its parents."""
    shape = (count, *variable.shape)

    def along(node: Node) -> np.ndarray:
        return evaluate(op.arranged(node, variable.axes), values, count)

    if isinstance(law, Mixture):
        options = [_anywhere(variable, part, values, count, rng) for part in law.components]
        chosen = rng.integers(len(options), size=(1, *shape[: len(shape) - len(law.event)], *[1] * len(law.event)))
        return np.take_along_axis(np.stack(options), chosen, axis=0)[0]
    if isinstance(law, Point):
        return along(law.value)
    if isinstance(law, Finite):
        return rng.choice(constant_value(law.values), size=shape)
    if isinstance(law, Chain) and law.states:
        return rng.choice(constant_value(law.states), size=shape)
    if variable.symbol.region == "simplex":
        return rng.dirichlet(np.ones(shape[-1]), size=shape[:-1])
    if variable.symbol.region == "correlation":
        rows = rng.normal(size=(*shape[:-1], shape[-1] + 2))
        rows /= np.linalg.norm(rows, axis=-1, keepdims=True)
        return rows @ np.swapaxes(rows, -1, -2)
    if variable.symbol.region == "definite":
        rows = rng.normal(size=(*shape[:-1], shape[-1] + 2)) * np.exp(rng.normal(size=(*shape[:-1], 1)))
        return rows @ rows.mT
    lower, upper = map(along, law.support())
    # The first point is moderate, for callers that need just one.
    reach = np.concatenate([[0.1], rng.choice([1.0, 1.0, 3.0, 3.0, 8.0], size=count - 1)])
    z = (rng.normal(size=shape).T * reach).T.clip(-14, 14)
    with np.errstate(all="ignore"):
        if law.discrete:
            lower, upper = np.ceil(lower), np.floor(upper) + 1
        bounded = lower + (upper - lower) / (1 + np.exp(-z))
        one_sided = np.where(
            np.isfinite(lower), lower + np.exp(z), np.where(np.isfinite(upper), upper - np.exp(z), np.sinh(z))
        )
        found = np.where(np.isfinite(bounded), bounded, one_sided)
    found = np.floor(found) if law.discrete else found
    return np.sort(found, axis=-1) if variable.symbol.region == "ordered" else found


def verify(
    requirements: Iterable[Requirement], values: Bindings, usable: np.ndarray, data: Mapping[str, Datum]
) -> None:
    """Raise for the first requirement that fails at each place. Only the `usable` trial points count."""
    mistakes = Mistakes()
    failed = set()
    for requirement in requirements:
        if requirement.span not in failed:
            with mistakes.gathering():
                failed.add(requirement.span)
                _verify(requirement, values, usable, data)
                failed.remove(requirement.span)
    mistakes.raise_if_any()


def _verify(requirement: Requirement, values: Bindings, usable: np.ndarray, data: Mapping[str, Datum]) -> None:
    holds = op.spread(requirement.holds, requirement.value.axes)
    count = len(usable) if holds.unknowns else 1
    counted = (usable if holds.unknowns else np.ones(1, dtype=bool)).reshape(-1, *[1] * len(holds.axes))
    outcome = evaluate(holds, values, count)
    failed = (outcome == 0) & counted
    undefined = np.isnan(outcome) & counted
    if not failed.any() and undefined.any():

        def still_undefined(patches: Mapping[Node, Node]) -> np.ndarray:
            return undefined & np.isnan(evaluate(rewriter(patches)(holds), values, count))

        lags = lag_stopgap([holds])
        unexplained = still_undefined(lags | stopgaps([holds]))
        if (still_undefined(lags) & ~unexplained).any() and (gap := first_gap([holds], data)):
            raise gap
        failed = unexplained & ~_overflows(holds, values, count).reshape(counted.shape)
    if failed.any():
        raise _failure(requirement, holds, values, tuple(np.argwhere(failed)[0]), data)


def _overflows(node: Node, values: Bindings, count: int) -> np.ndarray:
    """For each trial point, whether it is too far out for floating point to say anything."""
    steps = [step for step in walk([node]) if step.unknowns and step.op in ("exp", "pow", "gamma", "invlogit", "loop")]
    found = np.zeros(count, dtype=bool)
    for part, results in Evaluator(steps).chunks(values, count):
        for step, result in zip(steps, results, strict=True):
            saturated = (
                np.isinf(result) | ((result == 0) & (step.op != "loop")) | ((result == 1) & (step.op == "invlogit"))
            )
            found[part] |= saturated.reshape(len(result), -1).any(axis=1)
    return found


def _rounded(value: float, digits: int) -> str:
    """The value to these digits, or more where it would pass for a whole number, which may well be allowed."""
    shown = f"{value:.{digits}g}"
    return _rounded(value, digits + 1) if float(shown).is_integer() and not value.is_integer() else shown


def _failure(
    requirement: Requirement, holds: Node, values: Bindings, at: tuple[int, ...], data: Mapping[str, Datum]
) -> SpecError:
    """The error for a requirement that fails `at` a trial point and an element."""
    which, index = at[0], at[1:]
    there = {unknown: values[unknown][which : which + 1] for unknown in holds.unknowns}
    value = float(evaluate(op.arranged(requirement.value, holds.axes), there, 1)[(0, *index)])
    if not np.isfinite(value) and (cell := first_infinity([requirement.value], data)):
        return cell
    shown = "undefined" if np.isnan(value) else f"{_rounded(value, 6)}"
    labels = ", ".join(label_text(axis.labels[i]) for axis, i in zip(holds.axes, index, strict=True))
    place = f" at [{labels}]" if labels else ""
    demand = f"{requirement.subject} must be {requirement.wanted}"
    says_value = requirement.wanted not in ("true", "false")
    if not holds.unknowns:
        found = f", but is {shown}{place}" if says_value else place
        return SpecError(requirement.span, f"{demand}{found}.", requirement.hint)
    unknowns = in_order(holds.unknowns)
    example = listed(f"{u.symbol.name} = {there[u].item():.3g}" for u in unknowns if u.size == 1)
    names = listed(dict.fromkeys(u.symbol.name for u in unknowns))
    if op.without_broadcast(requirement.value) in unknowns:
        found = f"the prior of {names} allows {_rounded(value, 3)}"
    elif not says_value:
        found = f"the prior of {names} allows values that break this{f', such as {example}' if example else ''}"
    else:
        found = (
            f"it is {shown if np.isnan(value) else _rounded(value, 3)}{place} at {example or f'some values of {names}'}"
        )
    return SpecError(requirement.span, f"{demand}, but {found}.", requirement.hint)
