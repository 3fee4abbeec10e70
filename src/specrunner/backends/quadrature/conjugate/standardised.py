"""Conditionals in which normal variables are affine in standard noise, and mixtures are choices among variables."""

from dataclasses import field

from specrunner.elimination.conditionals import Conditionals
from specrunner.elimination.factors import always_zero
from specrunner.elimination.gaussian import is_noise, standard_noise
from specrunner.elimination.reduction import split_mixture
from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import dot, matrix_function, rename, rewriter, select
from specrunner.graph.axes import Axis
from specrunner.graph.nodes import Node, in_order, positions
from specrunner.model.distributions import Distribution, Mixture, Point, Standard, is_family, standard
from specrunner.model.distributions.chain import HiddenStates

_OTHERS = "sum(concentration) - concentration"
# The law of one element of a vector, or of a matrix's diagonal.
_ELEMENT_LAWS = {
    "Dirichlet": ("Beta", {"a": "concentration", "b": _OTHERS}),
    "Multinomial": ("Binomial", {"n": "n", "p": "p"}),
    "DirichletMultinomial": ("BetaBinomial", {"n": "n", "a": "concentration", "b": _OTHERS}),
    "MvNormal": ("Normal", {"mean": "mean", "sd": "sqrt(diagonal(covariance))"}),
    "MvStudentT": ("StudentT", {"df": "df", "location": "location", "scale": "sqrt(diagonal(scale))"}),
    "Wishart": ("Gamma", {"shape": "df / 2", "rate": "1 / (2 * diagonal(scale))"}),
    "InverseWishart": ("InverseGamma", {"shape": "(df - size + 1) / 2", "scale": "diagonal(scale) / 2"}),
}


@frozen
class StandardisedConditionals(Conditionals):
    """Under `resolve`, normal variables become affine in standard noise, and mixtures become choices."""

    _rewritten: dict[Node, Node] = field(default_factory=dict)
    _laws: dict[Node, Distribution | None] = field(default_factory=dict)

    def resolve(self, node: Node) -> Node:
        node = self.rebased(node)
        changes = {v: self._resolved(v) for v in in_order(node.unknowns) if self._resolved(v) is not v}
        return rewriter(changes)(node) if changes else node

    def law_of(self, variable: Node) -> Distribution | None:
        if variable not in self._laws:
            law = variable.symbol.law or self.laws.get(variable)
            self._laws[variable] = law and law.map(self.resolve)
        return self._laws[variable]

    def _resolved(self, variable: Node) -> Node:
        if variable not in self._rewritten:
            value = self.definitions.get(variable) or self._in_simpler_variables(variable)
            self._rewritten[variable] = variable if value is variable else self.resolve(value)
        return self._rewritten[variable]

    def _in_simpler_variables(self, variable: Node) -> Node:
        law = variable.symbol.law or self.laws.get(variable)
        if isinstance(law, Point):
            return law.value
        if isinstance(law, Mixture):
            return split_mixture(variable, law, forward=True)[0]
        if is_noise(variable) or not isinstance(law, Standard) or not is_family(law, "Normal", "MvNormal"):
            return variable
        axis = law.axis
        if axis and any(parent.symbol.region == "definite" for parent in law.parameters["covariance"].unknowns):
            return variable  # The covariance has closed moments, and its Cholesky factor has none.
        noise = standard_noise(variable.axes)
        if axis is None:
            return op.add(law.parameters["mean"], op.mul(law.parameters["sd"], noise))
        root = matrix_function("cholesky", law.parameters["covariance"], axis, axis.twin)
        return op.add(law.parameters["mean"], dot(root, rename(noise, {axis: axis.twin}), axis.twin))


def _reads_diagonal(access: Node, axis: Axis) -> bool:
    picks = dict(zip(access.attr, access.args[1:], strict=True)) if access.op == "gather" else {}
    return always_zero(op.sub(*(picks.get(each, positions(each)) for each in (axis, axis.twin))))


def law_at(access: Node, law: Distribution) -> Distribution | None:
    """The marginal law of each element that an access reads; None if it has no named one."""
    if isinstance(law, HiddenStates):
        law = law.marginal
    elif isinstance(law, Standard) and law.axis and law.family.name in _ELEMENT_LAWS:
        if law.family.rank == 2 and not _reads_diagonal(access, law.axis):
            return None
        name, parameters = _ELEMENT_LAWS[law.family.name]
        law = standard(name, None, **{key: law.formula(text) for key, text in parameters.items()})
    if law.event:
        return None
    if access.op != "gather":
        return law
    picks = {axis: positions(axis) for axis in access.args[0].axes}
    picks.update(zip(access.attr, access.args[1:], strict=True))
    return law.map(lambda node: select(node, picks))
