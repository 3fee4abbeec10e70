"""The numbers that summarise an expression, chains for all its elements at once."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import field, replace

import numpy as np

from specrunner.errors import NoAnswer
from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.axes import Axis
from specrunner.graph.comparisons import with_bare_comparisons
from specrunner.graph.labels import codes_of, levels_of
from specrunner.graph.nodes import ONE, Node
from specrunner.outputs.queries.estimates import as_mapping, element_estimates, interval_estimate
from specrunner.outputs.queries.plan import is_event
from specrunner.outputs.queries.quantities import equal_tailed, standard_deviation
from specrunner.outputs.queries.records import ENDS
from specrunner.outputs.queries.ties import unless_tied
from specrunner.outputs.results import WITHHELD, ElementConvergence, SummaryRow
from specrunner.posterior.estimate import Estimate
from specrunner.posterior.interface import Posterior
from specrunner.posterior.measured import Measured

_ROUNDING = 1e-14
_SYMMETRY_DRAWS = 20


@frozen
class Summary:
    """`rows` summarise numbers. `states` has, by name, the probability of each label of what takes labels."""

    rows: tuple[SummaryRow, ...] = ()
    states: dict[str, Estimate] = field(default_factory=dict)

    def __add__(self, other: "Summary") -> "Summary":
        return Summary(self.rows + other.rows, self.states | other.states)

    def names(self) -> list[str]:
        return [*(row.name for row in self.rows), *self.states]


def summarise(posterior: Posterior, f: Node, names: Sequence[str], level: float, *, diagnose: bool = True) -> Summary:
    """The summary of each element of `f`, under its name in `names`. `diagnose` adds the convergence of chains."""
    if levels := levels_of(f):
        return Summary(states=dict(zip(names, _probabilities(posterior, f, levels), strict=True)))
    columns = _columns(posterior, f, level) if posterior.trusted else [[WITHHELD] * f.size] * 5
    diagnostics = _convergence(posterior, f) if diagnose and posterior.chains else [None] * f.size
    rows = [SummaryRow(*row) for row in zip(names, *columns, diagnostics, strict=True)]
    if is_event(f):
        return Summary(tuple(replace(row, kind="yes or no") for row in rows))
    marked = zip(rows, _redundant(posterior, f, rows), strict=True)
    return Summary(tuple(replace(row, kind="redundant") if redundant else row for row, redundant in marked))


def _redundant(posterior: Posterior, f: Node, rows: Sequence[SummaryRow]) -> list[bool]:
    """Which elements say nothing: the constants in a vector or table, and one half of a symmetric matrix."""
    if not f.axes or any(unknown.symbol.discrete for unknown in f.unknowns):
        # What is the same in every draw of a discrete unknown need not be a constant.
        return [False] * f.size
    moments = np.array([(row.mean.value, row.sd.value) for row in rows], dtype=float).T.reshape(2, *f.shape)
    redundant = moments[1] <= _ROUNDING * np.abs(moments[0])
    if len(f.axes) > 1 and f.axes[-1].base is f.axes[-2].base and posterior.trusted:
        with suppress(NoAnswer):
            (draws,) = posterior.draws([f], _SYMMETRY_DRAWS)
            if np.allclose(draws, draws.swapaxes(-1, -2), rtol=1e3 * _ROUNDING, atol=0):
                redundant |= np.tri(f.shape[-1], k=-1, dtype=bool)
    return redundant.ravel().tolist()


def _or_reason(compute: Callable[[], list[Estimate]], count: int) -> list[Estimate]:
    """The estimates that `compute` gives; or, if it has no answer, `count` copies of the reason."""
    try:
        return compute()
    except NoAnswer as reason:
        return [Estimate(None, reason=str(reason))] * count


def _by_element(measure: Callable[[], Measured], f: Node, *more: Axis) -> list[Estimate]:
    return _or_reason(lambda: element_estimates(measure(), (*f.axes, *more)), f.size)


def _columns(posterior: Posterior, f: Node, level: float) -> list[list[Estimate]]:
    """The means, sds, medians, ETIs and HDIs of the elements of `f`."""
    from specrunner.posterior.from_draws.no_mean import mean_or_alternatives

    f = with_bare_comparisons(f)
    moments = [
        _by_element(lambda: unless_tied(mean_or_alternatives(posterior, f, ONE), posterior, [f]), f),
        _by_element(lambda: unless_tied(standard_deviation(posterior, f), posterior, [f]), f),
    ]
    try:
        marginal = posterior.marginal(f, rough=True)
    except NoAnswer as reason:
        return moments + [[Estimate(None, reason=str(reason))] * f.size] * 3
    return [
        *moments,
        _by_element(lambda: marginal.quantile(0.5), f),
        _by_element(lambda: equal_tailed(marginal, f, level), f, ENDS),
        _or_reason(lambda: [*map(interval_estimate, marginal.hdi(level))], f.size),
    ]


def _probabilities(posterior: Posterior, f: Node, levels: Sequence[str]) -> list[Estimate]:
    """For each element of `f`, a mapping from each label to its probability."""

    def of_label(code: int) -> list[Estimate]:
        return _by_element(lambda: posterior.mean(op.arranged(op.compare("==", codes_of(f), code), f.axes)), f)

    return [as_mapping(row, levels) for row in zip(*map(of_label, range(len(levels))), strict=True)]


def _convergence(posterior: Posterior, f: Node) -> list[ElementConvergence | None]:
    from specrunner.posterior.from_draws.moments import convergence

    chains = convergence(posterior, f)
    columns = (np.ravel(part).tolist() for part in (chains.ess_bulk, chains.ess_tail, chains.r_hat))
    return [ElementConvergence(*row) for row in zip(*columns, strict=True)]
