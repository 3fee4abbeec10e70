"""The data as unknowns, so that recognising a kernel gives the general rule and not one data set's numbers."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

import numpy as np

from specrunner.backends.sympy.notation.indices import Indices
from specrunner.elimination.factors import Joint, always_true, always_zero
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import element, rebuild, rewriter
from specrunner.graph.axes import Axis
from specrunner.graph.evaluation import constant_value
from specrunner.graph.nodes import ONE, Node, Symbol, unknown, walk
from specrunner.language.typeset_names import name_latex
from specrunner.model.distributions import Distribution, Standard, Truncated
from specrunner.model.records import Model

BINOMIAL = object()  # marks −log of a binomial coefficient, which would otherwise fall apart into its terms

# The letters that textbooks give to constants that the spec wrote as numbers.
_PRIOR_LETTERS = {
    **dict.fromkeys(("a", "shape"), ("a", "alpha")),
    **dict.fromkeys(("b", "rate", "scale"), ("b", "beta")),
    "mean": ("mu_0", "m_0"),
    "sd": ("sigma_0", "s_0"),
    "minimum": ("m", "c"),
    "concentration": ("alpha", "a"),
}
_LONGEST_LIST = 8
_CONJUGATE = ("Beta", "Gamma", "InverseGamma", "Normal", "Pareto", "Dirichlet")
_LIKELIHOOD_LETTERS = {"n": ("n", "m", "N"), "sd": ("sigma", "s")}


def with_letters(model: Model, variables: Collection[Node], indices: Indices) -> Model:
    """The same model, with names for the numbers in these unknowns' priors and in the likelihood."""

    def lettered(law: Distribution, letters: Mapping[str, tuple[str, ...]]) -> Distribution:
        if isinstance(law, Truncated):
            return replace(law, base=lettered(law.base, letters))
        if not isinstance(law, Standard) or (letters is _PRIOR_LETTERS and law.family.name not in _CONJUGATE):
            return law
        names = {
            key: op.apply(
                "named", op.spread(value, law.event if key == "concentration" else ()), attr=indices.fresh(letters[key])
            )
            for key, value in law.parameters.items()
            if (value.literal or op.is_approximate(value)) and key in letters
        }
        return replace(law, parameters={**law.parameters, **names})

    for line in model.observations:
        for axis in line.counted(ONE).axes:
            indices.count(axis)
    return replace(
        model,
        priors=tuple(
            replace(prior, distribution=lettered(prior.distribution, _PRIOR_LETTERS))
            if prior.unknown in variables
            else prior
            for prior in model.priors
        ),
        observations=tuple(
            replace(line, distribution=lettered(line.distribution, _LIKELIHOOD_LETTERS)) for line in model.observations
        ),
    )


class StandIns:
    """`data` gives what each stand-in stands for. Those of `tallies` are 1 in every row: they count the rows."""

    def __init__(self) -> None:
        self.data: dict[Node, Node] = {}
        self.tallies: dict[Axis, Node] = {}
        self._general: dict[Node, Node] = {}

    def add(self, name: str, value: Node, *, discrete: bool = False) -> Node:
        """A new stand-in for the value."""
        negative = bool(np.any(constant_value(value) < 0)) if not value.unknowns else True
        stand_in = unknown(Symbol(name, discrete, low=-math.inf if negative else 0), value.axes)
        self.data[stand_in] = value
        return stand_in

    def general(self, node: Node) -> Node:
        """The node with stand-ins for its data and named constants."""
        if node not in self._general:
            self._general[node] = op.spread(self._rewritten(node), node.axes)
        return self._general[node]

    def _rewritten(self, node: Node) -> Node:
        args = node.args
        if (name := data_name(node)) is not None or (node.op == "lag" and not node.unknowns):
            return self.add(name or "", node)
        if node.literal:
            return node
        if mean := _mean_of_data(node):
            return op.mul(mean[0], self.general(mean[1]))
        if node.op in ("gather", "scatter"):
            return rebuild(node, (self.general(args[0]), *args[1:]))
        if node.op == "where" and (always_true(args[0]) or always_zero(args[0])):
            return self.general(args[1 if always_true(args[0]) else 2])
        rewritten = rebuild(node, tuple(map(self.general, args)))
        if node.op == "sum" and len(node.attr) == 1 and _listed_axes(args[0]) == list(node.attr):
            return op.add(*_written_out(self.general(args[0])))
        if node.op == "add" and [arg.op for arg in args] == ["log1p", "lbeta"] and _is_binomial(*args):
            return op.apply("named", rewritten, attr=BINOMIAL)
        return rewritten

    def joint(self, joint: Joint) -> Joint:
        """The joint density with stand-ins for its data."""
        terms = (each for term in joint.terms for each in _written_out(self.general(term)))
        return self.tallied(Joint().plus(joint.unknowns, terms, map(self.general, joint.constraints)))

    def tallied(self, joint: Joint) -> Joint:
        """The joint with each term times its axes' tallies, so that a sum of equal terms has the factor n, not 12."""
        for axis in {axis for term in joint.terms for axis in term.axes} - set(self.tallies):
            self.tallies[axis] = self.add("", op.spread(ONE, [axis]))
        terms = (op.mul(*(self.tallies[axis] for axis in term.axes), term) for term in joint.terms)
        return replace(joint, terms=tuple(terms))

    def actual(self, node: Node) -> Node:
        """The node with the data in place of their stand-ins."""
        return rewriter(self.data)(node) if node.unknowns else node

    def unknowns_in(self, nodes: Iterable[Node]) -> set[Node]:
        """The model's own unknowns in these nodes, without the stand-ins."""
        return {variable for node in nodes for variable in node.unknowns if variable not in self.data}


def data_name(node: Node) -> str | None:
    """The spec's name for a node that is data or a named constant."""
    if node.op == "named" and node.attr not in (BINOMIAL, op.APPROXIMATE):
        return node.attr
    return node.attr.name if node.op == "array" else None


def _listed_axes(node: Node) -> list[Axis]:
    """The axes along which the spec lists a few expressions, as in [1/2 + t/4, (1 − t)/2, t/4]."""
    tests = (n for n in walk([node]) if n.op in ("eq", "ne") and [arg.op for arg in n.args] == ["positions", "number"])
    listed = {test.axes[0] for test in tests}
    return [axis for axis in node.axes if axis in listed and len(axis) <= _LONGEST_LIST]


def _written_out(node: Node) -> list[Node]:
    """The expressions that the node lists, or the node alone."""
    axes = _listed_axes(node)
    if len(axes) != 1:
        return [node]
    return [element(node, [k], axes) for k in range(len(axes[0]))]


def _mean_of_data(node: Node) -> tuple[int, Node] | None:
    """The sign, and the mean as data of its own, if the node is ± mean(x) for a name that can take a bar."""
    if node.op != "mul" or (factor := op.rational(node.args[0])) is None or (summed := node.args[1]).op != "sum":
        return None
    name = f"{data_name(summed.args[0])}_bar"
    if node.axes or abs(factor) * summed.args[0].size != 1 or not name_latex(name).startswith(r"\bar"):
        return None
    return 1 if factor > 0 else -1, op.apply("named", op.mul(abs(factor), summed), attr=name)


def _is_binomial(log_trials: Node, log_beta: Node) -> bool:
    """Whether these are log(1 + n) and lbeta(k + 1, n − k + 1), whose sum is −log of a binomial coefficient."""
    (trials,), (first, second) = log_trials.args, log_beta.args
    return first.op == "add" and first.args[1] is ONE and second is op.add(op.sub(trials, first.args[0]), 1)
