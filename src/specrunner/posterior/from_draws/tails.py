"""Whether a moment exists: from bounds, then from the form of the expression, then from the tail of its draws."""

import math
from collections.abc import Mapping
from typing import Protocol, runtime_checkable

import numpy as np

from specrunner.errors import NoAnswer
from specrunner.graph import elementwise as op
from specrunner.graph.bounds import extent
from specrunner.graph.evaluation import constant_value
from specrunner.graph.nodes import ONE, Node, walk
from specrunner.model.distributions import Distribution, Mixture, Standard, Truncated, is_family
from specrunner.numerics.psis import pareto_fit
from specrunner.posterior.from_draws.sample import Sample
from specrunner.posterior.interface import Posterior

_LIGHT = math.inf
_PROBES = 2000
_PASSING = op.MARKERS | {"broadcast", "gather", "sum", "cumsum", "scatter", "concat", "floor", "add"}
# The parameter that is the index of each family's power tail, and the one that is the power of its mass near zero.
_TAIL_INDEX = {"StudentT": "df", "Cauchy": "1", "HalfCauchy": "1", "Pareto": "shape", "InverseGamma": "shape"}
_ZERO_INDEX = {"Gamma": "shape", "Weibull": "shape", "Beta": "a", "ChiSquared": "df / 2"}
_ZERO_INDEX |= dict.fromkeys(("Exponential", "HalfNormal", "HalfCauchy"), "1")
_LOCATION_AND_SCALE = ("mean", "location", "sd", "scale")


@runtime_checkable
class KnowsTails(Protocol):
    """A posterior that knows where its unknowns thin out only as a power, as indices for (−∞, 0, +∞)."""

    power_tails: Mapping[Node, tuple[float, float, float]]


def absent_moments(posterior: Posterior, f: Node, given: Node, sample: Sample, order: int) -> tuple[np.ndarray, str]:
    """Which of the sample's elements have no moment of this order to report, and why."""
    absent = np.zeros(len(sample.values), dtype=bool)
    if all(map(math.isfinite, extent(f))):
        return absent, ""
    name, instead = ("mean", "the median") if order == 1 else ("variance", "the median and an interval")
    # A condition may cut a tail off, and a vector's elements may differ: then the draws must agree.
    index = _Tails(posterior, given).heavier(f)
    certain = index <= order and (given is ONE or given.unknowns.isdisjoint(f.unknowns))
    if certain and (f.size == 1 or not any(node.op in ("where", "concat") for node in walk([f]))):
        return ~absent, f"The {name} does not exist, because the tails are too heavy. Ask for {instead} instead."
    limit = 0.7 if order == 1 else 0.5 + 0.8 * sample.count**-0.25
    if index <= order:
        limit = 0.4 / order
    elif _is_exponential(f):
        limit *= 1.4  # a lognormal tail looks like a power over any range that draws can reach
    absent = _tail_shapes(sample.ordered, order) > limit
    return absent, f"The tails are so heavy that the {name} may not exist, and draws cannot give it. Ask for {instead}."


def _is_exponential(f: Node) -> bool:
    if f.op == "unknown":
        return is_family(f.symbol.law, "LogNormal")
    return f.op == "exp" or (f.op in _PASSING | {"mul"} and any(_is_exponential(a) for a in f.args if a.unknowns))


def _tail_shapes(ordered: np.ndarray, order: int) -> np.ndarray:
    """Pareto's k of the heavier tail; 0 where no single draw carries enough of the moment to matter."""
    count = ordered.shape[1]
    with np.errstate(all="ignore"):
        sizes = np.abs(ordered - ordered[:, count // 2, None]) ** order
        dominated = sizes.max(axis=1) > 0.02 * sizes.sum(axis=1)
    length = int(min(count / 5, 3 * math.sqrt(count)))
    shapes = np.zeros(len(ordered))
    for row in np.flatnonzero(dominated & np.isfinite(ordered[:, [0, -1]]).all(axis=1)):
        shapes[row] = max(_pareto_shape(x[-length:] - x[-length - 1]) for x in (ordered[row], -ordered[row, ::-1]))
    return shapes


def _pareto_shape(excesses: np.ndarray) -> float:
    """From increasing excesses over a threshold. A few distinct values show no tail."""
    x = excesses[excesses > 0]
    return float(pareto_fit(x[None])[0][0]) if len(np.unique(x)) >= 20 else 0.0


class _Tails:
    """Indices of power tails: moments of that order and above are infinite. What is not recognised counts as light."""

    def __init__(self, posterior: Posterior, given: Node) -> None:
        self.posterior, self.given = posterior, given
        self.known = posterior.power_tails if isinstance(posterior, KnowsTails) else {}
        self.found: dict[tuple[Node, int], float] = {}

    def heavier(self, node: Node) -> float:
        return min(self.index(node, -1), self.index(node, 1))

    def index(self, node: Node, side: int) -> float:
        if (node, side) not in self.found:
            bounded = not node.unknowns or math.isfinite(extent(node)[side > 0])
            self.found[node, side] = _LIGHT if bounded else self._index(node, side)
        return self.found[node, side]

    def _index(self, node: Node, side: int) -> float:
        args = node.args
        match node.op:
            case "unknown":
                law = self._law(node)
                return self._of_law(law, side) if law else self.known.get(node, (_LIGHT,) * 3)[side + 1]
            case "add" if not args[0].unknowns.isdisjoint(args[1].unknowns) and args[0].op != "unknown" != args[1].op:
                return _LIGHT  # the two may cancel
            case name if name in _PASSING:
                return min(self.index(arg, side) for arg in args)
            case "where":
                unrelated = (x for x in args[1:] if x.unknowns.isdisjoint(args[0].unknowns))
                return min((self.index(x, side) for x in unrelated), default=_LIGHT)
            case "abs":
                return self.heavier(args[0])
            case "exp" | "expm1":
                return 0.0 if self.index(args[0], 1) < _LIGHT else _LIGHT
            case "mul" | "scaled" | "dot" if args[0].unknowns.isdisjoint(args[1].unknowns):
                return min(self._of_product(x, factor, side) for x, factor in (args, args[::-1]))
            case "pow" if not args[1].unknowns and not args[1].axes and (p := float(constant_value(args[1]))):
                return self.heavier(args[0]) / p if p > 0 else self._near_zero(args[0]) / -p
            case "pow" if not args[0].unknowns and extent(args[0])[0] > 1:
                return self.index(op.exp(args[1]), side)
        return _LIGHT

    def _of_product(self, x: Node, factor: Node, side: int) -> float:
        low, high = extent(factor)
        return min(self.index(x, side) if high > 0 else _LIGHT, self.index(x, -side) if low < 0 else _LIGHT)

    def _near_zero(self, node: Node) -> float:
        """The power a with P(|node| < ε) ~ ε^a."""
        node = op.bare(node)
        low, high = extent(node)
        if low > 0 or high < 0 or all(variable.symbol.discrete for variable in node.unknowns):
            return _LIGHT
        if low < 0 < high:
            draws = self._probe(node)
            return 1.0 if ((draws.min(axis=0) < 0) & (draws.max(axis=0) > 0)).all() else _LIGHT
        if node.op == "pow" and (p := op.rational(node.args[1])):
            return (self._near_zero(node.args[0]) if p > 0 else self.heavier(node.args[0])) / abs(float(p))
        if node.op in ("abs", "gather"):
            return self._near_zero(node.args[0])
        if node.op == "mul" and node.args[0].unknowns.isdisjoint(node.args[1].unknowns):
            return min(map(self._near_zero, node.args))
        if node.op != "unknown":
            return _LIGHT
        if isinstance(law := self._law(node), Standard) and law.family.name in _ZERO_INDEX:
            return self._least(law.formula(_ZERO_INDEX[law.family.name]))
        return self.known.get(node, (_LIGHT,) * 3)[1]

    def _law(self, variable: Node) -> Distribution | None:
        try:
            return variable.symbol.law or self.posterior.family(variable)
        except NoAnswer:
            return None

    def _of_law(self, law: Distribution, side: int) -> float:
        if isinstance(law, Mixture):
            return min(self._of_law(part, side) for part in law.components)
        if math.isfinite(extent(law.support()[side > 0])[side > 0]):
            return _LIGHT
        if isinstance(law, Truncated):
            return self._of_law(law.base, side)
        if not isinstance(law, Standard):
            return _LIGHT
        name, parameters = law.family.name, law.parameters
        if name == "LogNormal":
            return 0.0 if min(self.index(x, 1) for x in parameters.values()) < _LIGHT else _LIGHT
        indices = [self.heavier(parameters[key]) for key in _LOCATION_AND_SCALE if key in parameters]
        if name in _TAIL_INDEX:
            indices.append(self._least(law.formula(_TAIL_INDEX[name])))
        if name in ("Poisson", "Exponential", "Gamma"):
            indices.append(self.index(parameters["rate"], 1) if law.discrete else self._near_zero(parameters["rate"]))
        return min(indices, default=_LIGHT)

    def _least(self, parameter: Node) -> float:
        """The smallest value that it takes at all often, in the element where that is largest."""
        return float(np.max(np.quantile(self._probe(parameter), 0.005, axis=0)))

    def _probe(self, node: Node) -> np.ndarray:
        if not node.unknowns:
            return constant_value(node)[None]
        count = max(100, min(_PROBES, _PROBES**2 // node.size))
        draws, condition = self.posterior.draws([node, self.given], min(count, self.posterior.draw_count))
        return draws[condition != 0] if condition.any() else draws
