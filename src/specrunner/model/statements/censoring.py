"""The likelihoods that wrap a distribution: `Censored` and `Weighted`."""

from dataclasses import replace

import numpy as np

from specrunner.errors import SpecError
from specrunner.graph import elementwise as op
from specrunner.graph.evaluation import constant_value
from specrunner.graph.labels import codes_of
from specrunner.graph.nodes import INFINITY, MINUS_INFINITY, ZERO, Node, array
from specrunner.language import syntax
from specrunner.language.families.family import NON_NEGATIVE
from specrunner.language.families.table import CONSTRUCTIONS
from specrunner.model.distributions.combinators import Mixture, is_on_whole_numbers
from specrunner.model.expressions.lowering import lower_number
from specrunner.model.expressions.scope import fixed_values
from specrunner.model.records import Observation
from specrunner.model.statements.arguments import bind_construction, distribution_call
from specrunner.model.statements.binding import bind_distribution, refuse_labels, with_tails
from specrunner.model.statements.data_checks import place_of
from specrunner.model.statements.variate import Variate


def bind_line(expression: syntax.Expression, statement: syntax.Statement, variate: Variate) -> Observation:
    """The line that a distribution describes, with its weights and censoring, before any row is left out."""
    call = distribution_call(expression)
    if call.function.name != "Weighted":
        return _unweighted(call, statement, variate)
    written = bind_construction(call, CONSTRUCTIONS["Weighted"])
    line, at = _unweighted(distribution_call(written["distribution"]), statement, variate), written["weights"]
    weights = variate.fit(lower_number(at, variate.scope), at, line.rows)
    fixed_values(weights, at)
    if line.distribution.event and variate.variable.unknowns:
        raise SpecError(call.span, f"{variate.name} has missing elements, which cannot be imputed in a weighted row.")
    variate.require_domain(weights, NON_NEGATIVE, at, "Each weight", None)
    return replace(line, weights=weights)


def _unweighted(call: syntax.Call, statement: syntax.Statement, variate: Variate) -> Observation:
    if call.function.name != "Censored":
        return Observation(variate.name, codes_of(variate.variable), bind_distribution(call, variate), statement, {})
    written = bind_construction(call, CONSTRUCTIONS["Censored"])
    law = with_tails(bind_distribution(written.pop("distribution"), variate), call)
    refuse_labels(law, call, "Censored")
    if law.event or not written:
        raise SpecError(call.span, "Censored needs a distribution of one variable, and right=, left= or until=.")
    line = Observation(variate.name, codes_of(variate.variable), law, statement, {})
    if "until" in written:
        if len(written) > 1:
            hint = "An interval that is open on one side ends at inf, or starts at -inf."
            raise SpecError(call.span, "Censored takes either until= or flags, not both.", hint)
        return _in_intervals(line, written["until"], variate)
    right, left = (_flags(written[side], variate) if side in written else ZERO for side in ("right", "left"))
    both = op.every(right, left)
    variate.require(both, op.negate(both), call, "Censored on both sides at once", "false")
    return replace(line, right=right, left=left)


def _flags(at: syntax.Expression, variate: Variate) -> Node:
    """Whether each row is censored, from flags that must be 0 or 1."""
    flags = variate.fit(lower_number(at, variate.scope), at)
    fixed_values(flags, at)
    either = op.some(op.compare("==", flags, 0), op.compare("==", flags, 1))
    variate.require(
        flags, either, at, at.source, "1 for a censored row and 0 otherwise", "Write a test, such as t >= 60."
    )
    return op.truth(flags)


def _in_intervals(line: Observation, at: syntax.Expression, variate: Variate) -> Observation:
    """The line whose values are lower ends. A row with neither end is missing."""
    low, law = codes_of(variate.responses), line.distribution
    high = op.arranged(variate.fit(variate.scope.as_recorded(lower_number(at, variate.scope)), at), low.axes)
    lows, highs = constant_value(low), fixed_values(high, at)

    def refuse(wrong: np.ndarray, problem: str, hint: str = "") -> None:
        if wrong.any():
            index = tuple(map(int, np.argwhere(wrong)[0]))
            interval = f"The interval{place_of(low, index)}, from {lows[index]:g} to {highs[index]:g},"
            raise SpecError(at.span, f"{interval.replace('nan', 'NA')} {problem}.", hint)

    hint = "For an open end, put inf or -inf in the data. For a row that says nothing, leave out both ends."
    refuse(np.isnan(lows) != np.isnan(highs), "lacks one end", hint)
    refuse(highs < lows, "runs backwards", "The line starts with the lower ends, and until= has the upper ones.")
    refuse((highs == -np.inf) | (lows == np.inf), "holds no number")
    least, greatest = (
        constant_value(op.arranged(far if end.unknowns else end, low.axes))
        for end, far in zip(law.support(), (MINUS_INFINITY, INFINITY), strict=True)
    )
    touches = (lows < highs) & ((highs == least) | (lows == greatest))
    has_mass = law.discrete or (isinstance(law, Mixture) and law.has_atoms)
    refuse((highs < least) | (touches & (not has_mass)), "has no probability under this distribution")
    if is_on_whole_numbers(law):
        refuse(np.floor(highs) < highs, "must end at a whole number", "For counts, both ends are included.")
    return replace(line, right=array(lows < highs, low.axes), until=high)
