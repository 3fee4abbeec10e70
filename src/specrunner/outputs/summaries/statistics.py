"""The numbers that summarise an expression, found for all its elements at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from specrunner.errors import NoAnswer
from specrunner.graph import elementwise as op
from specrunner.graph.axes import Axis
from specrunner.graph.labels import codes_of, levels_of
from specrunner.graph.nodes import Node
from specrunner.outputs.queries.estimates import elements, keyed, pieces
from specrunner.outputs.queries.measures import equal_tailed, standard_deviation
from specrunner.outputs.queries.plan import ENDS
from specrunner.outputs.results import WITHHELD, Convergence, SummaryRow
from specrunner.posterior.estimate import Estimate
from specrunner.posterior.interface import Posterior
from specrunner.posterior.measured import Measured


@dataclass(frozen=True)
class Summary:
    """Numbers have `rows`. What takes labels has `states`: by name, the probability of each label."""

    rows: tuple[SummaryRow, ...] = ()
    states: dict[str, Estimate] = field(default_factory=dict)

    def __add__(self, other: "Summary") -> "Summary":
        return Summary(self.rows + other.rows, self.states | other.states)


def summarise(posterior: Posterior, f: Node, names: Sequence[str], level: float, *, diagnose: bool = True) -> Summary:
    """`names` are those of the elements. With `diagnose`, the rows of chains have their convergence."""
    if levels := levels_of(f):
        return Summary(states=dict(zip(names, _probabilities(posterior, f, levels), strict=True)))
    columns = _columns(posterior, f, level) if posterior.trusted else [[WITHHELD] * f.size] * 5
    diagnostics = _convergence(posterior, f) if diagnose and posterior.chains else [None] * f.size
    return Summary(tuple(SummaryRow(*row) for row in zip(names, *columns, diagnostics, strict=True)))


def _or_reason(compute: Callable[[], list[Estimate]], count: int) -> list[Estimate]:
    try:
        return compute()
    except NoAnswer as reason:
        return [Estimate(None, reason=str(reason))] * count


def _each(measure: Callable[[], Measured], f: Node, *more: Axis) -> list[Estimate]:
    return _or_reason(lambda: elements(measure(), (*f.axes, *more)), f.size)


def _columns(posterior: Posterior, f: Node, level: float) -> list[list[Estimate]]:
    moments = [_each(lambda: posterior.mean(f), f), _each(lambda: standard_deviation(posterior, f), f)]
    try:
        marginal = posterior.marginal(f, rough=True)
    except NoAnswer as reason:
        return moments + [[Estimate(None, reason=str(reason))] * f.size] * 3
    return [
        *moments,
        _each(lambda: marginal.quantile(0.5), f),
        _each(lambda: equal_tailed(marginal, f, level), f, ENDS),
        _or_reason(lambda: [*map(pieces, marginal.hdi(level))], f.size),
    ]


def _probabilities(posterior: Posterior, f: Node, levels: Sequence[str]) -> list[Estimate]:
    def of_label(code: int) -> list[Estimate]:
        return _each(lambda: posterior.mean(op.arranged(op.compare("==", codes_of(f), code), f.axes)), f)

    return [keyed(row, levels) for row in zip(*map(of_label, range(len(levels))), strict=True)]


def _convergence(posterior: Posterior, f: Node) -> list[Convergence | None]:
    from specrunner.posterior.from_draws import convergence

    found = convergence(posterior, f)
    columns = (np.ravel(part).tolist() for part in (found.ess_bulk, found.ess_tail, found.r_hat))
    return [Convergence(*row) for row in zip(*columns, strict=True)]
