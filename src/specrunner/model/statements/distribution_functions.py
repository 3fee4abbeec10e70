"""The functions of a distribution that is written in place: `pdf(D, x)`, `cdf(D, x)` and `quantile(D, p)`."""

from collections.abc import Callable, Iterator, Sequence

from specrunner.errors import SpecError
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import reduce_over, select, total, without
from specrunner.graph.axes import Axis, fresh_axis, union
from specrunner.graph.labels import levels_of, lookup
from specrunner.graph.nodes import INFINITY, MINUS_INFINITY, ONE, ZERO, Node, positions
from specrunner.language import syntax
from specrunner.language.families.table import CONSTRUCTIONS, DISTRIBUTION_NAMES, FAMILIES
from specrunner.language.functions import OF_DISTRIBUTIONS
from specrunner.model.distributions import (
    Distribution,
    Finite,
    Mixture,
    Point,
    Standard,
    Truncated,
    is_family,
    just_below,
)
from specrunner.model.expressions.lowering import lower, lower_number
from specrunner.model.expressions.scope import Scope, bind_arguments, numeric
from specrunner.model.statements.arguments import bind_construction, choose_form, distribution_call
from specrunner.model.statements.beliefs import is_belief
from specrunner.model.statements.binding import bind_distribution, refuse_labels
from specrunner.model.statements.variate import Variate

_QUERIES = {"pdf": "PDF", "cdf": "CDF", "quantile": "Quantile"}
_WITH_FORMULAS = ("Categorical", "OrderedLogistic", "Choice", "Point", "Truncated", "Mixture")
# The log densities of these are inf − inf at an end of the support, where the density tends to 0.
_ZERO_AT_THE_ENDS = ("LogNormal", "LogitNormal", "InverseGamma", "ScaledInverseChiSquared")


def _by_element(expression: syntax.Expression, scope: Scope, function: str) -> Iterator[Node]:
    """A zero on the axes along which each argument varies, including those of the distributions inside this one."""
    call = distribution_call(expression)
    name = call.function.name
    if name in FAMILIES and is_belief(call, FAMILIES[name]):
        return
    if name in FAMILIES:
        form, written = choose_form(call, FAMILIES[name])
        ranks = {key: domain.rank for key, domain in form.arguments.items()}
    elif name not in _WITH_FORMULAS:
        hint = f"Give it a name under priors, and ask for {_QUERIES[function]}(name, ...) in a question."
        raise SpecError(call.function.span, f"{function} cannot take {name}.", hint)
    else:
        written = call.named if name == "Categorical" and call.named else bind_construction(call, CONSTRUCTIONS[name])
        ranks = dict.fromkeys(("p", "logit", "cutpoints", "values", "weights"), 1)
    for key, at in written.items():
        if key in ("distribution", "distributions"):
            for part in at.items if isinstance(at, syntax.ListOf) else [at]:
                yield from _by_element(part, scope, function)
        else:
            axes = lower(at, scope).axes
            yield op.spread(ZERO, axes[: max(0, len(axes) - ranks.get(key, 0))])


def _rank(law: syntax.Expression) -> int:
    """How many axes one draw of a family, or of a mixture's components, spans."""
    match law:
        case syntax.Call(syntax.Name("Mixture")) | syntax.ListOf():
            return max(map(_rank, law.parts), default=0)
        case syntax.Call(syntax.Name(name)) if name in FAMILIES:
            return FAMILIES[name].rank
    return 0


def _bound(call: syntax.Call, scope: Scope) -> tuple[Distribution, Variate, syntax.Expression]:
    """The distribution; the second argument as its variable, on the axes of both; and that argument as written."""
    function = OF_DISTRIBUTIONS[call.function.name]
    written = bind_arguments(call, function)
    law, at = (written[name] for name in function.arguments)
    if not isinstance(law, syntax.Call) or law.function.name not in DISTRIBUTION_NAMES:
        hint = (
            f"Write {function.name}(Normal(0, sd=1), {at.source}). "
            f"For the posterior, a question has {_QUERIES[function.name]}({law.source}, {at.source})."
        )
        raise SpecError(law.span, f"{function.name} takes a distribution first.", hint)
    x = lower(at, scope)
    rank = _rank(law)
    if rank and function.name != "pdf":
        raise SpecError(law.span, f"{function.name} needs a distribution of one variable.")
    event = x.axes[len(x.axes) - rank :] if rank else ()
    rows = op.spread(ZERO, without(x.axes, event))
    met = scope.book.meet([rows, *_by_element(law, scope, function.name)], call.span)
    axes = (*union(value.axes for value in met), *event)
    x = op.arranged(scope.book.conform(x, axes, at.span, law.source), axes)
    variate = Variate(at.source, x, scope, in_place=True)
    return bind_distribution(law, variate), variate, at


def _pdf(call: syntax.Call, scope: Scope) -> Node:
    law, variate, at = _bound(call, scope)
    x = variate.variable
    if isinstance(law, Finite) and law.levels and levels_of(x):
        x = lookup(x, Axis("", law.levels))
        variate.require(x, op.compare(">=", x, 0), at, at.source, "one of the categories")
    else:
        refuse_labels(law, at, "With a number, pdf")
        numeric(x, at)
    return op.spread(_density(law, x), without(variate.axes, law.event))


def _density(law: Distribution, x: Node) -> Node:
    density = op.exp(law.log_density_anywhere(x))
    if is_family(law, *_ZERO_AT_THE_ENDS) and not x.unknowns:
        return op.where(op.every(*(op.compare("!=", x, end) for end in law.support())), density, ZERO)
    if not law.discrete or isinstance(law, Finite | Point):
        return density
    whole = op.compare("==", x, op.apply("floor", x))
    return op.where(reduce_over("min", whole, law.event), density, ZERO)


def _cdf(call: syntax.Call, scope: Scope) -> Node:
    law, variate, at = _bound(call, scope)
    refuse_labels(law, call, "cdf")
    return op.spread(_below(law, numeric(variate.variable, at)), variate.axes)


def _below(law: Distribution, x: Node) -> Node:
    """P(X ≤ x)."""
    if isinstance(law, Mixture):
        return op.add(*(op.mul(weight, _below(part, x)) for weight, part in law.weighted()))
    return law.tail(x, above=False) or _in_scipy("numerical_cdf", [x], [(ONE, law)])


def _quantile(call: syntax.Call, scope: Scope) -> Node:
    law, variate, at = _bound(call, scope)
    refuse_labels(law, call, "quantile")
    p, given = variate.variable, lower_number(at, scope)
    sign = "<=" if p.unknowns else "<"
    variate.require(given, op.every(op.compare(sign, 0, given), op.compare(sign, given, 1)), at, "p", "between 0 and 1")
    if isinstance(law, Standard) and law.family.quantile:
        return op.spread(law.formula(law.family.quantile, u=p), variate.axes)
    if isinstance(law, Finite):
        others = positions(fresh_axis(len(law.axis)))
        values, chances = (select(node, {law.axis: others}) for node in (law.values, law.probabilities))
        below = total(op.scaled(op.compare("<=", values, law.values), chances), others.axes)
        reached = op.where(op.compare(">=", below, op.mul(p, 1 - 1e-14)), law.values, law.support()[1])
        return op.spread(reduce_over("min", reached, [law.axis]), variate.axes)
    ends = [MINUS_INFINITY, INFINITY]
    if isinstance(law, Truncated):
        ends = [just_below(law.lower, law.base), law.upper]
        law = law.base
    parts = law.flattened().weighted() if isinstance(law, Mixture) else [(ONE, law)]
    if not all(isinstance(part, Standard | Point) for _, part in parts):
        raise SpecError(call.span, "For quantile, the components of a mixture must be named families or points.")
    return op.spread(_in_scipy("numerical_quantile", [p, *ends], parts), variate.axes)


def _in_scipy(operation: str, leading: Sequence[Node], parts: Sequence[tuple[Node, Distribution]]) -> Node:
    """The operation on a mixture of families and points, each as SciPy has it."""
    names, arguments = [], []
    for weight, part in parts:
        if isinstance(part, Point):
            name, values = "randint", {"low": ZERO, "high": ONE, "loc": part.value}
        else:
            assert isinstance(part, Standard) and part.family.scipy
            own = part.family.scipy
            name, values = own.name, {key: part.formula(text) for key, text in own.arguments.items()}
            values["loc"] = op.add(values.get("loc", ZERO), part.formula(own.shift))
        names.append((name, tuple(values)))
        arguments += [weight, *values.values()]
    return op.apply(operation, *leading, *arguments, attr=tuple(names))


DISTRIBUTION_FUNCTIONS: dict[str, Callable[[syntax.Call, Scope], Node]] = {
    "pdf": _pdf,
    "cdf": _cdf,
    "quantile": _quantile,
}
