"""Uses of missing data that would lose observed rows, or that would be circular."""

from collections.abc import Sequence

import numpy as np

from specrunner.errors import SpecError
from specrunner.graph.gaps import arrays_with_gaps, first_gap, missing_elements
from specrunner.graph.nodes import Node, walk
from specrunner.graph.reachability import reachable
from specrunner.language import syntax
from specrunner.model.expressions.scope import Scope
from specrunner.model.records import Observation, Prior


def refuse_spreading_gaps(name: syntax.Name, response: Node, scope: Scope) -> None:
    """Raise if preparing a response turns one missing value into several, as `diff(y)` and `y / y[0]` can."""
    for source in arrays_with_gaps([response]):
        gaps, lost = np.isnan(source.attr.values).sum(), missing_elements(response, because_of=source).sum()
        if lost > gaps and (gap := first_gap([source], scope.data)):
            hint = f"Without it, {lost} rows of {name.name} would be missing. Fill it in at {gap.mistakes[0].span},\n"
            hint += f"or give {source.attr.name} itself the likelihood line, so that its gaps are imputed."
            raise SpecError(name.span, gap.mistakes[0].message, hint)


def refuse_circular_imputation(priors: Sequence[Prior], lines: Sequence[Observation], scope: Scope) -> None:
    """Raise if a missing value shapes its own distribution: through a prior, or a total over the rows."""
    parents = {prior.unknown: prior.distribution.parents() for prior in priors}
    for line in lines:
        imputed = next((p.unknown for p in priors if p.imputed and p.unknown.symbol.name == line.name), None)
        if imputed is None:
            continue
        nodes = walk(line.distribution.nodes())
        ancestors = reachable(line.distribution.parents(), lambda variable: parents.get(variable, ()))
        spans = [p.span for p in priors if not p.imputed and p.unknown in ancestors and imputed in parents[p.unknown]]
        if any(imputed in node.unknowns and _totals_rows(node, line) for node in nodes):
            spans.append(line.statement.value.span)
        if spans:
            gap = first_gap([scope.as_recorded(scope.values[line.name])], scope.data)
            message = gap.mistakes[0].message if gap else f"{line.name} has missing values."
            hint = f"It cannot be imputed, since this shapes {line.name} itself. For the values present, use mean."
            raise SpecError(spans[0], message, hint)


def _totals_rows(node: Node, line: Observation) -> bool:
    return node.op == "scatter" or (node.op in ("sum", "prod") and not set(node.attr).isdisjoint(line.rows))
