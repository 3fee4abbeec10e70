"""A statement under `likelihood`, to an observation; and unknowns for its missing values."""

from dataclasses import dataclass, replace

import numpy as np

from specrunner.errors import Span, SpecError
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import rename, rewriter, without
from specrunner.graph.axes import fresh_axis, label_text
from specrunner.graph.bounds import extent, ordinary_values
from specrunner.graph.evaluation import Bindings, constant_value, evaluate
from specrunner.graph.gaps import lag_stopgap, stopgaps
from specrunner.graph.interpreter import align
from specrunner.graph.labels import codes_of, label_at, levels_of, text
from specrunner.graph.nodes import ONE, UNDEFINED, ZERO, Node, Symbol, unknown, walk
from specrunner.language import syntax
from specrunner.language.families.table import CONSTRUCTIONS
from specrunner.model.distributions import (
    Distribution,
    Finite,
    Mixture,
    Point,
    Standard,
    Truncated,
    Unnormalised,
    is_family,
)
from specrunner.model.distributions.variables import describe
from specrunner.model.expressions.lowering import lower_number
from specrunner.model.expressions.scope import Scope, known, numeric
from specrunner.model.records import Model, Observation, Prior
from specrunner.model.statements.arguments import bind_construction, distribution_call
from specrunner.model.statements.binding import bind_distribution, refuse_labels, with_tails
from specrunner.model.statements.subsets import Subset
from specrunner.model.statements.variate import Site, event_set_apart

_BEYOND_SUPPORT = {
    ("Binomial", "above"): "Binomial(n, p) counts the successes in n trials, and n comes first.",
    ("Bernoulli", "above"): "For a count, write Binomial(n, p). For codes 1 and 2, derive a test such as y == 2.",
    ("Geometric", "below"): 'For counts that start at 0, write counts="failures".',
}


@dataclass(frozen=True)
class Response:
    """The data of a likelihood line as given; and if some are missing, those rows and the unknown for their values."""

    recorded: Node
    imputed: Node | None = None
    gaps: Subset | None = None

    def filled(self) -> Node:
        """The data, with the unknown in the gaps."""
        if self.imputed is None or self.gaps is None:
            return self.recorded
        codes, levels = self.gaps.fill(self.imputed, codes_of(self.recorded)), levels_of(self.recorded)
        return text(codes, levels) if levels else codes


def recorded_values(model: Model, line: Observation) -> Node:
    """The line's data as given: NaN where missing, the bound where censored, and codes for labels."""
    filled = codes_of(model.values[line.name])
    return next(node for node in (filled, *filled.args[::-1]) if not node.unknowns)


def source_columns(model: Model, line: Observation) -> list[str]:
    """The names of the data columns that the response is, or is derived from."""
    arrays = (node for node in walk([recorded_values(model, line)]) if node.op == "array" and node.axes)
    return [node.attr.name for node in arrays if node.attr.name in model.scope.data]


def response_of(name: syntax.Name, value: Node, scope: Scope) -> Response:
    """The left side of a likelihood line, which must be data whose only gaps are missing values or lags."""
    if value.unknowns:
        hint = "The name on the left of a likelihood line is data, or is derived from data alone."
        raise SpecError(name.span, f"{name.name} depends on unknowns, so it cannot be observed.", hint)
    missing = np.isnan(constant_value(value))
    if not missing.any():
        return Response(value)
    without_gaps = rewriter(stopgaps([value]) | lag_stopgap([value]))(value)
    undefined = np.isnan(constant_value(without_gaps)) & missing
    if undefined.any():
        place = _place(value, tuple(np.argwhere(undefined)[0]))
        raise SpecError(
            name.span, f"{name.name} is not a number{place}.", "Look for a log or a root of a negative value."
        )
    gaps = Subset.where(missing, value.axes, "missing")
    return Response(value, unknown(Symbol(name.name), (gaps.axis,)), gaps)


def _place(value: Node, index: tuple[int, ...]) -> str:
    """` at [3]`, or nothing for a single value."""
    labels = ", ".join(label_text(axis.labels[i]) for axis, i in zip(value.axes, index, strict=True))
    return f" at [{labels}]" if labels else ""


def observe(statement: syntax.Statement, response: Response, scope: Scope) -> tuple[Observation, Prior | None]:
    """The likelihood line, and the prior of its missing values if it has any."""
    target = statement.targets[0]
    apart = event_set_apart(response.recorded.axes, statement.value)
    recorded = rename(response.recorded, apart)
    site = Site(target.name.name, rename(scope.values[target.name.name], apart), scope, recorded)
    call = distribution_call(statement.value)
    if call.function.name == "Censored":
        law, right, left = _censored(call, site)
    else:
        law, right, left = bind_distribution(call, site), ZERO, ZERO
    scope.budget.spend(law.nodes(), call.span)
    if not (isinstance(law, Finite) and law.levels):
        numeric(site.variable, target.name)
    _refuse_own_mean(law, site, call)
    line = Observation(site.name, codes_of(site.variable), law, statement, {}, right, left)
    _check_values(line, codes_of(recorded), site)
    if response.imputed is None or response.gaps is None:
        return line, None
    if law.event:
        if not is_family(law, "MvNormal"):
            raise SpecError(
                statement.span, f"{site.name} has missing values, which {call.function.name} cannot impute."
            )
        return line, Prior(response.imputed, Unnormalised(*law.support()), statement.span, imputed=True)
    imputed_law = law.map(response.gaps.pick)
    describe(response.imputed.symbol, imputed_law)
    # A single value gets an axis of rows, so that none of them can be kept.
    values = op.spread(codes_of(recorded), recorded.axes or [fresh_axis(1)])
    present = Subset.where(np.atleast_1d(~response.gaps.mask), values.axes, "observed")
    line = replace(line, value=values, kept=present.picks)
    return line, Prior(response.imputed, imputed_law, statement.span, imputed=True)


def _censored(call: syntax.Call, site: Site) -> tuple[Distribution, Node, Node]:
    """The distribution inside `Censored`, and the flags of the rows that are censored on the right and on the left."""
    written = bind_construction(call, CONSTRUCTIONS["Censored"])
    law = with_tails(bind_distribution(written.pop("distribution"), site), call)
    refuse_labels(law, call, "Censored")
    if law.event or not written:
        raise SpecError(call.span, "Censored needs a distribution of one variable, and right= or left=.")
    right, left = (_flags(written[side], site) if side in written else ZERO for side in ("right", "left"))
    both = op.every(right, left)
    site.require(both, op.negate(both), call, "Censored on both sides at once", "false")
    return law, right, left


def refuse_censored_predictors(model: Model) -> None:
    """Refuse a censored response that predicts another line, or its own later rows: its bounds are not its values."""
    for line in model.observations:
        if line.censored is ZERO or not (constant_value(line.censored) == 1).any():
            continue
        response = recorded_values(model, line)
        for other in model.observations:
            uses = other.distribution.nodes()
            if other is line:
                uses = [node for node in walk(uses) if node.op == "lag"]
            by_row = walk(uses, lambda node: bool(node.axes))
            if response.axes and response in by_row:
                message = f"{line.name} is censored, so in some rows this would use a bound as if it were the value."
                hint = f"If the recorded values are meant, derive a copy of {line.name}, and censor the copy."
                raise SpecError(other.statement.value.span, message, hint)


def _refuse_own_mean(law: Distribution, site: Site, call: syntax.Call) -> None:
    """A row may shape its own n or sd, and later rows through a lag or a running sum, but not its own mean."""
    means = (
        [x for name, x in law.parameters.items() if name in ("mean", "location")] if isinstance(law, Standard) else []
    )
    parts = list(walk(means, lambda node: node.op in op.ELEMENTWISE and node.op != "lag"))
    if site.variable in parts and not any(node.op == "cumsum" for node in parts):
        hint = f"Use the predictor's name here. For the row before, write lag({site.name})."
        raise SpecError(call.span, f"This is circular: the mean of {site.name} uses {site.name} itself.", hint)


def _flags(at: syntax.Expression, site: Site) -> Node:
    flags = site.fit(lower_number(at, site.scope), at)
    known(flags, at)
    either = op.some(op.compare("==", flags, 0), op.compare("==", flags, 1))
    site.require(flags, either, at, at.source, "1 for a censored row and 0 otherwise", "Write a test, such as t >= 60.")
    return op.truth(flags)


def _takes_whole_numbers(law: Distribution) -> bool:
    if isinstance(law, Mixture):
        return law.discrete and any(map(_takes_whole_numbers, law.components))
    return (
        _takes_whole_numbers(law.base)
        if isinstance(law, Truncated)
        else law.discrete and not isinstance(law, Finite | Point)
    )


def _check_values(line: Observation, recorded: Node, site: Site) -> None:
    """Refuse data that no value of the unknowns could have given."""
    values, law, family = constant_value(recorded), line.distribution, line.statement.value.source.partition("(")[0]

    def refuse(wrong: np.ndarray, reason: str, advice: str = "") -> None:
        if (wrong := np.broadcast_to(wrong, values.shape) & ~np.isnan(values)).any():
            index = tuple(map(int, np.argwhere(wrong)[0]))
            datum = site.scope.data.get(site.name)
            span: Span = datum.locate(index) if datum else line.statement.span
            shown = label_text(label_at(site.variable, float(values[index])))
            message = f"{site.name}{_place(recorded, index).removeprefix(' at ')} is {shown}, but {reason}."
            place = f"The likelihood is at {line.statement.span}." if datum else ""
            raise SpecError(span, message, f"{place}\n{advice}".strip())

    def on_rows(node: Node) -> np.ndarray:
        return align(constant_value(node), node.axes, recorded.axes)

    refuse(np.isinf(values), "data must be finite")
    if _takes_whole_numbers(law):
        refuse(np.abs(values - np.rint(values)) > 1e-9, f"{family} gives only whole numbers")
    if line.censored.unknowns or recorded.size == 0:
        return
    exact = on_rows(line.censored) == 0
    for bound, side, sign, free in zip(
        law.support(), ("below", "above"), (-1, 1), (line.right, line.left), strict=True
    ):
        limit = np.asarray(extent(bound)[sign > 0]) if bound.unknowns else on_rows(bound)
        beyond = (sign * values > sign * limit + 1e-14 * np.nan_to_num(np.abs(limit), posinf=0)) & (on_rows(free) == 0)
        if beyond.any() and not isinstance(law, Finite):
            at = label_text(float(np.broadcast_to(limit, beyond.shape)[beyond].flat[0]))
            refuse(beyond, f"with this {family} it cannot be {side} {at}", _BEYOND_SUPPORT.get((family, side), ""))
        if not bound.unknowns and (on_edge := (values == limit) & exact).any():
            advice = "Use a family that allows this value, or treat it as censored."
            refuse(on_edge & _lacks_density(law, recorded), f"this {family} has no density at that edge", advice)
    if not (allowed := law.allows(recorded)).unknowns:
        counts = "the counts must add up to n" if law.event else f"{family} never gives that value"
        refuse((on_rows(allowed) == 0) & exact, counts)


def _lacks_density(law: Distribution, recorded: Node) -> np.ndarray:
    """Where a continuous family's density is 0 or infinite, at ordinary values of the unknowns."""
    if not isinstance(law, Standard) or law.discrete or law.event or any(u.symbol.discrete for u in law.parents()):
        return np.array(False)
    values = ordinary_values(law.parents())
    log_density, parameters = (
        evaluate(op.arranged(node, recorded.axes), values, 1)[0]
        for node in (law.log_density(recorded), op.add(*law.parameters.values()))
    )
    return ~np.isfinite(log_density) & np.isfinite(parameters)


def without_undefined_rows(line: Observation, probe: Bindings) -> Observation:
    """Rows that a lag leaves undefined are conditioned on."""
    undefined = np.zeros(tuple(map(len, line.rows)), dtype=bool)
    for node in (*line.distribution.nodes(), line.value):
        if UNDEFINED in walk([node]):
            others = without(node.axes, line.rows)
            probes = {**probe, **{u: np.ones((1, *u.shape)) for u in node.unknowns if u not in probe}}
            with_lag, patched = (evaluate(x, probes, 1)[0] for x in (node, rewriter({UNDEFINED: ONE})(node)))
            lost = align(np.isnan(with_lag) & ~np.isnan(patched), node.axes, (*line.rows, *others))
            undefined |= lost.any(axis=tuple(range(len(line.rows), lost.ndim)))
    if not undefined.any():
        return line
    keep = np.zeros(undefined.shape, dtype=bool)
    keep.flat[line.kept_positions()] = True
    if not (keep := keep & ~undefined).any():
        hint = "A mean or sd over a lagged value is undefined too: standardize first, then lag."
        raise SpecError(line.statement.span, f"The lags leave no row of {line.name} defined.", hint)
    return replace(line, kept=Subset.where(keep, line.rows, "observed").picks)
