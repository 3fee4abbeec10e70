"""The variable that a distribution describes, and the fitting of parameters to its axes."""

from collections.abc import Iterable

import numpy as np

from specrunner.errors import Span, SpecError
from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import diagonal, matrix_function, rename, select, total, without
from specrunner.graph.axes import Axis, fresh_axis
from specrunner.graph.bounds import random_point
from specrunner.graph.evaluation import constant_value, evaluate
from specrunner.graph.nodes import INFINITY, MINUS_INFINITY, ONE, Node, positions, unknowns_of, walk
from specrunner.language import syntax
from specrunner.language.families.family import DEFINITE, SIMPLEX, VECTOR, Domain
from specrunner.model.expressions.lowering import lower_number
from specrunner.model.expressions.scope import Requirement, Scope
from specrunner.model.expressions.size_limits import refuse_large_matrix


@frozen
class Variate:
    """What stands to the left of a distribution.

    `variable` is the unknown, or the data with any missing values imputed. `recorded` is the data as given.
    """

    name: str
    variable: Node
    scope: Scope
    recorded: Node | None = None
    in_place: bool = False  # inside `pdf` and its like, where no density will be integrated

    @property
    def observed(self) -> bool:
        return self.recorded is not None

    @property
    def responses(self) -> Node:
        return self.recorded or self.variable

    @property
    def axes(self) -> tuple[Axis, ...]:
        return self.variable.axes

    def require(
        self, value: Node, holds: Node, at: syntax.Expression, subject: str, wanted: str, hint: str = ""
    ) -> None:
        """Note that `holds` must be true, for the check that follows the building of the model."""
        self.scope.budget.spend([value], at.span)
        self.scope.requirements.append(Requirement(value, holds, at.span, subject, wanted, hint))

    def refuse_own_use(self, parameters: Iterable[Node], span: Span, hint: str = "") -> None:
        """Raise if the parameters of the variable's prior depend on the variable."""
        if self.variable in unknowns_of(parameters):
            raise SpecError(span, f"The prior of {self.name} depends on {self.name} itself.", hint)

    def fit(self, value: Node, at: syntax.Expression, axes: tuple[Axis, ...] | None = None) -> Node:
        """The value on the variable's axes. In the prior of a[county], a column has one value for each county."""
        axes = self.axes if axes is None else axes
        for axis in axes:
            grouping = self.scope.book.groupings.get(axis)
            if grouping and grouping.rows in value.axes and grouping.rows not in axes:
                per_group = select(value, {grouping.rows: grouping.first_row})
                same = op.compare("==", value, select(per_group, {axis: grouping.group_of_row}))
                wanted = f"the same in all rows of one {axis.name}"
                self.scope.requirements.append(Requirement(value, same, at.span, at.source, wanted, compares_rows=True))
                value = per_group
        return self.scope.book.conform(value, axes, at.span, self.name)

    def fit_vector(self, value: Node, at: syntax.Expression, own: tuple[Axis, ...], axes: tuple[Axis, ...]) -> Node:
        """The value with its last axes replaced by `own`, and its others fitted to `axes`."""
        if len(value.axes) < len(own):
            raise SpecError(at.span, f"{at.source} must be a {'matrix' if len(own) == 2 else 'vector'}.")
        aside = {axis: fresh_axis(len(axis)) for axis in own}
        leading = {axis: fresh_axis(len(axis)) for axis in value.axes[: -len(own)]}
        value = rename(value, leading)
        for have, wanted in zip(value.axes[-len(own) :], own, strict=True):
            others = {axis: fresh_axis(len(axis)) for axis in value.axes if axis is not have and axis in own}
            value = self.scope.book.matching(rename(value, others), have, wanted, at.span)
            value = rename(value, {wanted: aside[wanted]} | {new: old for old, new in others.items()})
        value = rename(value, {new: old.base for old, new in leading.items()})
        value = self.fit(value, at, (*axes, *aside.values()))
        return rename(value, {new: old for old, new in aside.items()})

    def parameter(self, name: str, at: syntax.Expression, domain: Domain, event: tuple[Axis, ...] = ()) -> Node:
        """An argument of the distribution, fitted to the variable and required to lie in its domain."""
        value = lower_number(at, self.scope)
        batch = without(self.axes, event)
        if domain.rank == 0:
            value = self.fit(value, at, batch)
        elif domain.rank == 1 and not value.axes:
            value = op.spread(value, event)
        elif domain is VECTOR and self._is_by_row(value, at, batch, event[0]):
            value = op.arranged(self.fit(value, at, batch), (*batch, *event))
        else:
            value = self.fit_vector(value, at, (event[0], event[0].twin)[: domain.rank], batch)
        self.require_domain(value, domain, at, name, event[0] if event else None)
        self._require_finite_data(value, at)
        return value

    def _is_by_row(self, value: Node, at: syntax.Expression, batch: tuple[Axis, ...], event: Axis) -> bool:
        """Whether a mean has one value for each row, and not one for each element of a row's vector."""
        if len(value.axes) != 1 or value.axes[0] not in batch or not value.axes[0].holds_rows:
            return False
        if len(value.axes[0]) != len(event):
            return True
        if value.axes[0].kind != "plain" or any(node.op == "position" and node.axes for node in walk([value])):
            message = f"There are {len(event)} rows of {len(event)} values, so this could go with either."
            raise SpecError(at.span, message, "Give the times labels, as in time: {t0: 0, t1: 1}, or use a wide table.")
        return False

    def _require_finite_data(self, value: Node, at: syntax.Expression) -> None:
        """Require that data such as the log of a dose of 0 do not make the value infinite, whatever the unknowns."""
        if not value.unknowns:
            return
        data = [node for node in walk([value], lambda node: node.unknowns) if not node.unknowns and not node.literal]
        infinite = [node for node in data if np.isinf(constant_value(node)).any()]
        if infinite and np.isinf(evaluate(value, random_point(value.unknowns), 1)).any():
            finite = op.compare("<", op.apply("abs", infinite[0]), INFINITY)
            hint = "Look for log(0) or a division by 0."
            self.require(infinite[0], finite, at, "What the data put into this", "finite", hint)

    def bounds(self, written: dict[str, syntax.Expression]) -> tuple[Node, Node]:
        """The arguments `lower` and `upper`, which are infinite if they are left out."""
        lower, upper = (
            self.fit(lower_number(written[name], self.scope), written[name]) if name in written else default
            for name, default in (("lower", MINUS_INFINITY), ("upper", INFINITY))
        )
        for name, bound in (("lower", lower), ("upper", upper)):
            if name in written:
                ordered = ONE if lower.unknowns | upper.unknowns else op.compare("<=", lower, upper)
                leaves_room = op.compare("!=", bound, INFINITY if name == "lower" else MINUS_INFINITY)
                holds = op.every(op.compare("==", bound, bound), ordered, ONE if bound.unknowns else leaves_room)
                self.require(bound, holds, written[name], name, "a number, with lower below upper")
        return lower, upper

    def require_domain(self, value: Node, domain: Domain, at: syntax.Expression, name: str, axis: Axis | None) -> None:
        """Require that the value lies in the domain. `axis` is the one that a vector or matrix spans."""
        # Far out in a prior a positive value may round to 0 or overflow; only a constant is held to the strict bound.
        fixed = not value.unknowns
        tests = [op.compare("<" if domain.open_low and fixed else "<=", domain.low, value)]
        tests.append(op.compare("<=", value, domain.high))
        tests.append(op.compare("<", op.apply("abs", value), 1e300) if fixed else op.compare("==", value, value))
        if domain.whole:
            tests.append(op.compare("<", op.apply("abs", op.sub(value, op.apply("floor", op.add(value, 0.5)))), 1e-9))
        hint = _remedy(domain) if not fixed else ""
        if not self.observed and at.source.lstrip("-") in ("0", "inf") and name not in ("mean", "location", "n", "p"):
            x = self.name
            hint = "For the improper prior at this limit, write its formula in Density, or Flat() if it is constant:\n"
            hint += f"Beta(0, 0) is Density(1 / ({x} * (1 - {x})), lower=0, upper=1).\n"
            hint += f"Gamma(0, 0) is Density(1 / {x}, lower=0)."
        subject, wanted = (f"Each of {name}", "between 0 and 1") if domain.sums_to_one else (name, domain.description)
        self.require(value, op.every(*tests), at, subject, wanted, hint)
        if axis and domain.sums_to_one:
            summed = total(value, [axis])
            near = op.compare("<", op.apply("abs", op.sub(summed, 1)), 1e-9)
            self.require(summed, near, at, f"The sum of {name}", "1", "Write thirds as 1/3, or divide by the sum.")
        if axis and domain.rank == 2:
            self._require_definite(value, axis, at, name, domain.description)

    def require_region(self, region: str | None, at: syntax.Expression, axis: Axis) -> None:
        """Require that given values lie in a family's region, outside which its formula is no density."""
        if region in ("simplex", "definite", "correlation"):
            self.require_domain(self.variable, SIMPLEX if region == "simplex" else DEFINITE, at, self.name, axis)
        if region == "correlation":
            ones = diagonal(self.variable, axis)
            near = op.compare("<", op.apply("abs", op.sub(ones, 1)), 1e-9)
            self.require(ones, near, at, f"The diagonal of {self.name}", "1")

    def _require_definite(self, matrix: Node, axis: Axis, at: syntax.Expression, name: str, wanted: str) -> None:
        """Require a symmetric matrix, and a positive definite one if it is constant."""
        refuse_large_matrix(len(axis), at.span)
        mirrored = select(matrix, {axis: positions(axis.twin), axis.twin: positions(axis)})
        gap, size = op.apply("abs", op.sub(matrix, mirrored)), op.apply("abs", op.add(matrix, mirrored))
        self.require(matrix, op.compare("<=", gap, op.mul(1e-6, op.add(size, 1e-6))), at, name, wanted)
        if not matrix.unknowns:
            root = matrix_function("cholesky", matrix, axis, axis.twin)
            self.require(matrix, op.compare("==", root, root), at, name, wanted)


def event_set_apart(axes: tuple[Axis, ...], law: syntax.Expression) -> dict[Axis, Axis]:
    """A renaming of the last axis of a square table of MvNormal vectors, so that its covariance avoids the rows."""
    calls = (part.function.name for part in law.walk() if isinstance(part, syntax.Call))
    if not axes or axes[-1].twin not in axes or {"MvNormal", "MvStudentT"}.isdisjoint(calls):
        return {}
    return {axes[-1]: Axis(axes[-1].name, axes[-1].labels, "plain" if axes[-1].kind == "plain" else "keyed")}


def _remedy(domain: Domain) -> str:
    """The hint for an uncertain parameter that can leave this domain."""
    if domain.whole:
        return "Give it a prior on whole numbers, such as Poisson or DiscreteUniform."
    if domain.high == 1:
        return "Use a prior between 0 and 1, such as Beta(1, 1); for a regression, write logit= or invlogit(...)."
    if domain.low == 0:
        return "Use a positive prior, such as HalfNormal or Truncated(..., lower=0); for a regression, write exp(...)."
    return "Look for a log, a root or a division that is undefined for some values."
