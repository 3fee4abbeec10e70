"""`NormalApprox`: a posterior in which the unknowns are jointly normal, with the true one's mode and curvature."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from specrunner import budgets
from specrunner.backends.quadrature.branch import Branch
from specrunner.backends.quadrature.posterior import IntegratedPosterior
from specrunner.elimination.factors import Joint
from specrunner.elimination.reduction import Reduction
from specrunner.errors import NoAnswer, SpecError
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import rewriter, select
from specrunner.graph.axes import element_names, fresh_axis
from specrunner.graph.nodes import ONE, Node, array
from specrunner.language.families.family import MATRIX_REGIONS
from specrunner.model.distributions import Standard, standard
from specrunner.model.distributions.variables import variable_of
from specrunner.model.records import Model
from specrunner.outputs.queries.estimates import with_error_reaching
from specrunner.outputs.queries.records import Query
from specrunner.posterior.estimate import Estimate
from specrunner.posterior.interface import Posterior
from specrunner.posterior.measured import Marginal, Measured


def approximated(query: Query) -> Query:
    """The query with no closed form, and with the error of a mode and curvature that were found numerically."""
    measure, describe = query.rules.measure, query.rules.describe
    if query.rules.needs_data or query.kind == "MAP":
        hint = "Leave out NormalApprox."
        raise SpecError(query.call.span, f"{query.kind} does not come from the posterior's shape alone.", hint)

    def inexact(query: Query) -> Measured:
        assert measure
        found = measure(query)
        error = found.error + 10 * budgets.CLIMB_PRECISION * np.nan_to_num(np.abs(found.value), posinf=0)
        return replace(found, error=error, closed=None, unrounded=None)

    def described(query: Query, exact: bool) -> Estimate:
        assert describe
        found = describe(query, False)
        return with_error_reaching(found, _scaled(found.value, 1 + 10 * budgets.CLIMB_PRECISION))

    rules = replace(query.rules, measure=measure and inexact, describe=describe and described)
    return query if query.inner else replace(query, rules=rules)


def _scaled(value: Any, factor: float) -> Any:
    if isinstance(value, dict):
        return {key: _scaled(part, factor) for key, part in value.items()}
    if isinstance(value, list):
        return [_scaled(part, factor) for part in value]
    return value * factor if isinstance(value, float) else value


class NormalApproximation(Posterior):
    """`names`, `mode` and `covariance_matrix` run over the elements of the declared unknowns. Raises `NoAnswer`.

    Those unknowns know their bounds, which a normal does not keep, so each query is first put in terms of new ones.
    """

    def __init__(self, model: Model, true: Posterior) -> None:
        from specrunner.posterior.joint_mode import normal_factors

        variables = [prior.unknown for prior in model.priors if not prior.imputed]
        if sum(variable.size for variable in variables) > (most := budgets.MOST_APPROXIMATED_UNKNOWNS):
            raise NoAnswer(f"The normal approximation is made for at most {most:,} unknowns.")
        factors = normal_factors(model, true, variables)
        self.names = [name for x in variables for name in element_names(x.symbol.name, x.axes)]
        self.mode = np.concatenate([mode.ravel() for mode, _ in factors])
        slopes = np.hstack([rows.reshape(len(rows), -1) for _, rows in factors])
        self.covariance_matrix = slopes.T @ slopes
        self.method, self.why, self.seed, self.draw_count = true.method, true.why, true.seed, budgets.INDEPENDENT_DRAWS
        normal, law, definitions = self._normal(variables)
        self._rewrite = rewriter(definitions)
        missing = {p.unknown: p.distribution.map(self._rewrite) for p in model.priors if p.imputed}
        branch = Branch(Reduction(Joint(), {normal: law, **missing}, definitions), 0)
        self._solved = IntegratedPosterior([branch], "exact", (), self.seed, self.draw_count)

    def _normal(self, variables: list[Node]) -> tuple[Node, Standard, dict[Node, Node]]:
        """One normal variable, its law, and each unknown in terms of it."""
        if len(self.mode) == 1:
            law = standard("Normal", mean=self.mode[0], sd=np.sqrt(self.covariance_matrix[0, 0]))
            normal = variable_of(self.names[0], law)
            return normal, law, {variables[0]: op.arranged(op.spread(normal, variables[0].axes), variables[0].axes)}
        if any(variable.symbol.region in ("simplex", *MATRIX_REGIONS) for variable in variables):
            raise NoAnswer(
                "There is no normal approximation: the elements of a simplex or a symmetric matrix are tied."
            )
        axis = fresh_axis(len(self.mode))
        covariance = array(self.covariance_matrix, (axis, axis.twin))
        law = standard("MvNormal", axis, mean=array(self.mode, (axis,)), covariance=covariance)
        normal, starts = variable_of("normal", law, (axis,)), np.cumsum([0, *(x.size for x in variables)])
        places = (array(start + np.arange(x.size), x.axes) for x, start in zip(variables, starts, strict=False))
        return normal, law, {x: select(normal, {axis: at}) for x, at in zip(variables, places, strict=True)}

    def _in_normals(self, node: Node) -> Node:
        return op.arranged(self._rewrite(node), node.axes)

    def stream(self, nodes: Sequence[Node], count: int | None = None) -> Iterator[list[np.ndarray]]:
        return self._solved.stream([*map(self._in_normals, nodes)], count)

    def mean(self, f: Node, given: Node = ONE) -> Measured:
        return self._solved.mean(*map(self._in_normals, (f, given)))

    def covariance(self, f: Node, g: Node, given: Node = ONE) -> Measured:
        return self._solved.covariance(*map(self._in_normals, (f, g, given)))

    def marginal(self, f: Node, given: Node = ONE, *, rough: bool = False) -> Marginal:
        return self._solved.marginal(self._in_normals(f), self._in_normals(given), rough=rough)

    def table(self, f: Node, given: Node = ONE) -> tuple[np.ndarray, Measured]:
        return self._solved.table(*map(self._in_normals, (f, given)))

    def family(self, f: Node) -> Standard | None:
        return self._solved.family(self._in_normals(f))

    def log_evidence(self) -> Measured:
        raise NoAnswer("The normal approximation is of the posterior, and has no evidence.")
