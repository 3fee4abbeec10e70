"""`EVPI`: the mean of what would be gained by choosing after everything uncertain is known."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from specrunner import budgets
from specrunner.errors import NoAnswer, SpecError
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import substitute
from specrunner.graph.evaluation import Evaluator
from specrunner.graph.nodes import Node, in_order, number
from specrunner.language import syntax
from specrunner.model.build.decisions import decisions_in
from specrunner.numerics.roots import zoom_to_maximum
from specrunner.outputs.queries.estimation.criterion import compared_with
from specrunner.outputs.queries.estimation.optima import best_of, choices_of, criterion_of, with_decisions_checked
from specrunner.outputs.queries.measures import measure
from specrunner.outputs.queries.records import Query
from specrunner.posterior.measured import Measured

_LOSS_WORDS = re.compile(r"(^|_)(loss|cost|regret|risk|error)($|_)|^L$", re.IGNORECASE)
_FAR = 10.0 ** np.arange(-6, 13, 2)


def of_a_utility(query: Query) -> Query:
    """The query, if what it is asked of is one number that the spec does not treat as a loss."""
    inner = with_decisions_checked(query).inner
    assert inner
    (written,), mean = inner.expression.parts, inner.queries[-1]
    calls = (part for question in query.analysis.spec.questions for part in question.answer.walk())
    seekers = {c.function.name for c in calls if isinstance(c, syntax.Call) and c.parts[:1] == (inner.expression,)}
    is_named_loss = isinstance(written, syntax.Name) and _LOSS_WORDS.search(written.name)
    if (is_named_loss or seekers & {"ArgMin", "Min"}) and not seekers & {"ArgMax", "Max"}:
        hint = f"Write EVPI(-{written.source if isinstance(written, syntax.Name) else f'({written.source})'})."
        raise SpecError(
            written.span, f"EVPI takes a utility, which is maximised, and {written.source} is a loss.", hint
        )
    if len(inner.queries) > 1 or decisions_in([mean.given]):
        raise SpecError(written.span, "EVPI takes the utility itself, with no query around it.", "Write EVPI(profit).")
    real = [each for each in inner.decisions if not each.symbol.discrete]
    if inner.root.axes or len(real) > 1 or (real and mean.given.unknowns):
        raise SpecError(written.span, "EVPI takes one number, with at most one real decision and then no condition.")
    return query


def perfect_information(query: Query) -> Measured:
    """The mean regret of the best choice: a mean of its own, so that its error is that of the difference."""
    best, plan = best_of(query), criterion_of(query).plan
    mean, decisions = plan.queries[-1], plan.decisions

    def utility(choice: Sequence[float]) -> Node:
        return substitute(mean.f, {d: number(x) for d, x in zip(decisions, choice, strict=True) if not np.isnan(x)})

    chosen, options = utility(best.optimum.point), [utility(choice) for choice in choices_of(decisions)]
    rest = np.zeros(1)
    if real := decisions_in(options):
        options, rest = _best_in_hindsight(mean, options, real[0], chosen)
    regret = measure(replace(mean, subjects=(op.sub(greatest(options), chosen),)), {})
    if not real:
        return replace(regret, value=np.maximum(regret.value, 0))
    error = regret.error + (0 if regret.drawn else best.value.error)
    if rest.any():
        batches = [part.mean() for part in np.array_split(rest, budgets.MEAN_BATCHES)]
        error = error + np.std(batches, ddof=1) / np.sqrt(len(batches))
    return Measured(
        np.maximum(regret.value + rest.mean(), 0), error, None, regret.drawn or bool(rest.any()), regret.reason
    )


def greatest(nodes: Sequence[Node]) -> Node:
    """The greatest of the nodes."""
    half = len(nodes) // 2
    return op.apply("maximum", greatest(nodes[:half]), greatest(nodes[half:])) if half else nodes[0]


@np.errstate(all="ignore")
def _best_in_hindsight(mean: Query, options: list[Node], decision: Node, chosen: Node) -> tuple[list[Node], np.ndarray]:
    """The utilities of some rules for a real decision, and in each draw how far the best of them falls short.

    The rules set the decision to something that it is compared with, such as the demand. Usually one is perfect.
    """
    low, high, utility = decision.symbol.low, decision.symbol.high, greatest(options)
    compared = [x for node in compared_with(decision, options) if not node.axes for x in (node, op.neg(node))]
    rules = [op.apply("minimum", op.apply("maximum", x, low), high) for x in compared]
    rules += [number(end) for end in (low, high) if np.isfinite(end)]
    variables = in_order(utility.unknowns - {decision})
    count = min(mean.posterior.draw_count, budgets.PERFECT_INFORMATION_DRAWS)
    first, *draws = mean.posterior.draws([chosen, *variables, *rules], count)
    known, evaluator = dict(zip(variables, draws, strict=False)), Evaluator([utility])

    def at(rows: np.ndarray) -> np.ndarray:
        values = np.array([evaluator.over(known | {decision: row}, len(row))[0] for row in rows])
        return np.where(np.isnan(values), -np.inf, values)

    ruled = np.array(draws[len(variables) :]).reshape(-1, len(first))
    shared = np.concatenate([-_FAR, _FAR, np.linspace(low, high, 33) if np.isfinite(high - low) else [0]])
    grid = np.sort(
        np.vstack([np.nan_to_num(ruled), np.outer(np.unique(shared.clip(low, high)), np.ones(len(first)))]), axis=0
    )
    heights, columns = at(grid), np.arange(len(first))
    top = grid[heights.argmax(axis=0), columns]
    below, above = np.where(grid < top, grid, grid[0]).max(axis=0), np.where(grid > top, grid, grid[-1]).min(axis=0)
    _, highest, _ = zoom_to_maximum(at, below, above, 1e-12 * float(np.abs(first).mean()))
    highest, scale = np.maximum(highest, heights.max(axis=0)), np.abs(first).mean() + np.ptp(first)
    if not np.isfinite(highest).all() or (highest[np.abs(top) == _FAR[-1]] > 1e6 * scale).any():
        raise NoAnswer(f"With everything known, the utility would grow without limit in {decision.symbol.name}.")
    kept, reached = [chosen], first
    for rule, values in sorted(zip(rules, at(ruled), strict=True), key=lambda pair: -pair[1].mean()):
        if np.isfinite(values).all() and (values > reached + 1e-9 * scale).any():
            kept.append(substitute(utility, {decision: rule}))
            reached = np.maximum(reached, values)
    if len(kept) > 1 and (Evaluator([greatest(kept[1:])]).over(known, len(first))[0] >= first).all():
        del kept[0]
    return kept, np.where(highest - reached > 1e-9 * scale, highest - reached, 0)
