"""A request for a prediction: the rows that it gives, the inputs that it may give, and the variables that it brings."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field

from specrunner.errors import Span
from specrunner.frozen import frozen
from specrunner.graph.axes import Axis
from specrunner.graph.nodes import Node, unknowns_of, walk
from specrunner.language.syntax import Expression
from specrunner.model.distributions import Distribution
from specrunner.model.distributions.chain import Chain
from specrunner.model.distributions.variables import variable_of
from specrunner.model.prediction.new_points import ExtendedProcess
from specrunner.model.records import Model
from specrunner.model.series.recursion import recurrences_under


@frozen
class NewRows:
    """The rows at which to predict. Each of `inputs` is a constant that is one value or lies along `axis`.

    `spans` and `written` say where each was given. Requests with equal `identity` are the same draw.
    """

    inputs: Mapping[str, Node]
    spans: Mapping[str, Span]
    span: Span
    axis: Axis | None = None
    unseen_groups: bool = False
    identity: Hashable = None
    ahead: int = 1
    written: Mapping[str, Expression] = field(default_factory=dict)

    def value_span(self, name: str) -> Span:
        return self.written[name].span if name in self.written else self.spans.get(name, self.span)


@dataclass
class PredictedVariables:
    """The variables that predictions bring. The same request gives the same variable."""

    model: Model
    made: dict[Hashable, Node] = field(default_factory=dict)
    processes: dict[Node, ExtendedProcess] = field(default_factory=dict)

    def variable(self, name: str, law: Distribution, axes: tuple[Axis, ...], key: Hashable) -> Node:
        """The variable with this law, made at its first request."""
        key = (name, key, axes, *law.nodes())
        if key not in self.made:
            self.made[key] = variable_of(name, law, axes, forward=True)
        return self.made[key]


def _formula_nodes(model: Model, name: str) -> list[Node]:
    """The nodes of a likelihood line or a derived value, with the formulas of the series that it uses."""
    line = model.observation(name)
    roots = line.distribution.nodes() if line else [model.values[name]]
    for prior in reversed(model.priors):
        if isinstance(prior.distribution, Chain) and prior.unknown in unknowns_of(roots):
            roots += prior.distribution.links.written.nodes()
    return walk([*roots, *(node.attr.formula for node in recurrences_under(roots))])


def is_one_series(model: Model, name: str | None) -> bool:
    """Whether the name looks back along all rows as one series, so that a new row has the next number."""
    lags = [node for node in _formula_nodes(model, name) if node.op == "lag"] if name else []
    return bool(lags) and not any(node.attr[2:] for node in lags)


def possible_inputs(model: Model, name: str) -> set[str]:
    """The names of the data and the axes on which a likelihood line or a derived value depends."""
    nodes = _formula_nodes(model, name)
    groups = [position for node in nodes if node.op == "lag" for position in node.attr[2:]]
    used = {*nodes, *walk(groups)}
    data = {key for key, node in model.values.items() if node in used and not (node.unknowns or node.literal)}
    return data | {axis.name for node in used for axis in node.axes if axis.name}
