"""Checks that a likelihood line could have given its data."""

import numpy as np

from specrunner.errors import SpecError
from specrunner.graph import elementwise as op
from specrunner.graph.axes import label_text
from specrunner.graph.bounds import random_point, value_bounds
from specrunner.graph.evaluation import constant_value, evaluate
from specrunner.graph.gaps import first_infinity
from specrunner.graph.labels import label_at
from specrunner.graph.nodes import INFINITY, Node, walk
from specrunner.graph.operations.indexing import align
from specrunner.language import syntax
from specrunner.model.distributions import (
    Distribution,
    Finite,
    Mixture,
    Point,
    Standard,
    Truncated,
)
from specrunner.model.records import Observation
from specrunner.model.statements.variate import Variate

_BEYOND_SUPPORT = {
    ("Binomial", "above"): "Binomial(n, p) counts the successes in n trials, and n comes first.",
    ("Bernoulli", "above"): "For a count, write Binomial(n, p). For codes 1 and 2, derive a test such as y == 2.",
    **dict.fromkeys(
        [("VonMises", "above"), ("VonMises", "below")],
        "Angles are in radians, from -pi to pi. To wrap them, derive a - 2 * pi * round(a / (2 * pi)).",
    ),
    ("Geometric", "below"): 'For counts that start at 0, write counts="failures".',
}


def place_of(value: Node, index: tuple[int, ...]) -> str:
    """` at [3]`, or nothing for a single value."""
    labels = ", ".join(label_text(axis.labels[i]) for axis, i in zip(value.axes, index, strict=True))
    return f" at [{labels}]" if labels else ""


def uses_in_mean(law: Distribution, response: Node) -> bool:
    """Whether a row's mean or location uses that row's own element of the response, and not just earlier ones."""
    if not isinstance(law, Standard):
        return False
    means = [x for name, x in law.parameters.items() if name in ("mean", "location")]
    parts = walk(
        means,
        lambda node: node.op in op.ELEMENTWISE and node.op != "lag",
        arguments=lambda node: [node.attr.formula] if node.op == "recurring" else node.args,
    )
    return response in parts and not any(node.op == "cumsum" for node in parts)


def refuse_own_mean(law: Distribution, site: Variate, call: syntax.Call) -> None:
    """Refuse a row that sets its own mean. It may set its own n or sd, as when n is successes plus failures."""
    if uses_in_mean(law, site.variable):
        hint = f"Use the predictor's name here. For the row before, write lag({site.name})."
        raise SpecError(call.span, f"This is circular: the mean of {site.name} uses {site.name} itself.", hint)


def _is_a_count(law: Distribution) -> bool:
    """Whether the distribution ranges over whole numbers, rather than over a list of values or an interval."""
    if isinstance(law, Mixture):
        return law.discrete and any(map(_is_a_count, law.components))
    if isinstance(law, Truncated):
        return _is_a_count(law.base)
    return law.discrete and not isinstance(law, Finite | Point)


def refuse_impossible_data(line: Observation, recorded: Node, site: Variate) -> None:
    """Refuse data that no value of the unknowns could have given."""
    values, law, family = constant_value(recorded), line.distribution, line.statement.value.source.partition("(")[0]

    def refuse(wrong: np.ndarray, reason: str, advice: str = "") -> None:
        wrong = wrong & ~np.isnan(values) & (on_rows(line.weights) != 0)
        if wrong.any():
            index = tuple(map(int, np.argwhere(wrong)[0]))
            datum = site.scope.data.get(site.name)
            span = datum.locate(index) if datum else line.statement.span
            shown = label_text(label_at(site.variable, float(values[index])))
            message = f"{site.name}{place_of(recorded, index).removeprefix(' at ')} is {shown}, but {reason}."
            place = f"The likelihood is at {line.statement.span}." if datum else ""
            raise SpecError(span, message, f"{place}\n{advice}".strip())

    def on_rows(node: Node) -> np.ndarray:
        return align(constant_value(node), node.axes, recorded.axes)

    infinite = np.isinf(values) & (line.until is INFINITY)
    if site.name not in site.scope.data and infinite.any() and (cell := first_infinity([recorded], site.scope.data)):
        raise cell
    refuse(infinite, "data must be finite")
    if _is_a_count(law) and not np.array_equal(values, np.rint(values)):
        refuse(~np.isclose(values, np.rint(values), rtol=0, atol=1e-9), f"{family} gives only whole numbers")
    if line.censored.unknowns or recorded.size == 0:
        return
    exact = on_rows(line.censored) == 0
    lower, upper = law.support()
    # A row that is censored on the right may have its bound below the support, and likewise on the left.
    for bound, side, sign, free in ((lower, "below", -1, line.right), (upper, "above", 1, line.left)):
        limit = np.asarray(value_bounds(bound)[sign > 0]) if bound.unknowns else on_rows(bound)
        beyond = (sign * values > sign * limit + 1e-14 * np.nan_to_num(np.abs(limit), posinf=0)) & (on_rows(free) == 0)
        if beyond.any() and not isinstance(law, Finite):
            at = label_text(float(np.broadcast_to(limit, beyond.shape)[beyond].flat[0]))
            refuse(beyond, f"with this {family} it cannot be {side} {at}", _BEYOND_SUPPORT.get((family, side), ""))
        on_edge = (values == limit) & exact
        if not bound.unknowns and on_edge.any():
            advice = "Use a family that allows this value, or treat it as censored."
            refuse(on_edge & _lacks_density(law, recorded), f"this {family} has no density at that edge", advice)
    allowed = law.allows(recorded)
    if not allowed.unknowns:
        counts = "the counts must add up to n" if law.event else f"{family} never gives that value"
        refuse((on_rows(allowed) == 0) & exact, counts)


def _lacks_density(law: Distribution, recorded: Node) -> np.ndarray:
    """Where a continuous family's density is 0 or infinite, at ordinary values of the unknowns."""
    if not isinstance(law, Standard) or law.discrete or law.event or any(u.symbol.discrete for u in law.parents()):
        return np.array(False)
    values = random_point(law.parents())
    log_density, parameters = (
        evaluate(op.arranged(node, recorded.axes), values, 1)[0]
        for node in (law.log_density(recorded), op.add(*law.parameters.values()))
    )
    return ~np.isfinite(log_density) & np.isfinite(parameters)
