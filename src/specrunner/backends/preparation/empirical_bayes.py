"""The values of `EmpiricalBayes` priors: where the marginal likelihood is highest."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np

from specrunner import budgets
from specrunner.backends.quadrature.branch import Branch
from specrunner.backends.quadrature.grids.subdomain import TooHard
from specrunner.backends.quadrature.plan import plan_elimination
from specrunner.elimination.eliminate import Improper, eliminate
from specrunner.elimination.reduction import Reduction, factorise
from specrunner.errors import NoAnswer, SpecError, listed
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import grand_total, rewriter
from specrunner.graph.axes import element_names
from specrunner.graph.evaluation import Evaluator, constant_value
from specrunner.graph.nodes import Node, array
from specrunner.model.build.estimated import estimated_names
from specrunner.model.build.ordering import names_of
from specrunner.model.build.scenario import build_model
from specrunner.model.records import Model
from specrunner.model.statements.observations import recorded_values
from specrunner.numerics.optimum import Coordinate, Objective, Point, maximum

type Evidence = Callable[[dict[Node, np.ndarray]], tuple[float, float]]
"""The log marginal likelihood at given values, and its error."""

_DECADES = 10.0 ** np.arange(-3, 4)


def with_empirical_bayes(model: Model, prepare: Callable[[Model], Model]) -> Model:
    """The model built again, with these priors held at their estimates. Raises where there is no one maximum."""
    scenario, names = model.scenario, estimated_names(model.scenario)
    lines = tuple(line for line in scenario.priors if names_of(line)[0] in names)
    others = tuple(line for line in scenario.priors if line not in lines)
    flat = prepare(replace(model, scenario=replace(scenario, priors=others)))
    variables = [model.values[name] for name in names]
    try:
        values, *moved = _estimates(flat, variables)
    except (NoAnswer, TooHard, Improper) as obstacle:
        why = str(obstacle) if isinstance(obstacle, NoAnswer) else "The marginal likelihood cannot be integrated."
        message = f"There is no empirical Bayes estimate of {listed(names)}. {why}"
        raise SpecError(lines[0].value.span, message, "Write a proper prior, or a fixed value under data.") from None
    # A model needs a prior to point to in its messages, even if none is left unknown.
    held = replace(scenario, priors=others or lines, derived=scenario.derived + (lines if others else ()))

    def built(values: list[np.ndarray]) -> Model:
        estimated = dict(zip(names, values, strict=True))
        return build_model(replace(held, estimated=estimated), model.scope.data, [*model.values])

    def prepared(values: list[np.ndarray]) -> Model:
        return prepare(built(values))

    try:
        return replace(built(values), nearby=tuple(partial(prepared, each) for each in moved))
    except SpecError as error:
        found = listed(f"{name} = {value:.4g}" for name, value in zip(names, values, strict=True) if not value.shape)
        message = f"The marginal likelihood is highest at {found or 'an edge'}, where {error.mistakes[0].message}"
        hint = "The groups may differ less than by chance. Pool them, or write a proper prior."
        raise SpecError(lines[0].value.span, message, hint) from None


@np.errstate(all="ignore")
def _estimates(model: Model, variables: list[Node]) -> list[list[np.ndarray]]:
    """The variables' estimates; then the same with each number that has an error moved by it, toward its inside."""
    if sum(variable.size for variable in variables) > budgets.MOST_REAL_DECISIONS:
        raise NoAnswer(f"At most {budgets.MOST_REAL_DECISIONS} numbers can be estimated in this way.")
    evidence, edges = _evidence(model, variables), np.cumsum([variable.size for variable in variables])

    def values(point: Point) -> dict[Node, np.ndarray]:
        return {x: part.reshape(x.shape) for x, part in zip(variables, np.split(np.array(point), edges), strict=False)}

    at = cache(lambda point: evidence(values(point)))
    objective = Objective(lambda point: at(point)[0], lambda a, b: at(a)[1] + at(b)[1], "The marginal likelihood")
    coordinates = [
        Coordinate(name, x.symbol.low, x.symbol.high, _landmarks(model, x))
        for x in variables
        for name in element_names(x.symbol.name, x.axes)
    ]
    best = maximum(objective, coordinates)
    point, lows = np.array(best.point), np.array([each.low for each in coordinates])

    def is_level(scaled: np.ndarray, factor: float) -> bool:
        value, error = at(tuple(np.where(scaled, factor * point, point).tolist()))
        return value + error > at(best.point)[0] - budgets.LEVEL_EVIDENCE

    vanishes = np.array(
        [low == 0 and is_level(own, 1e-3) for low, own in zip(lows, np.eye(len(point), dtype=bool), strict=True)]
    )
    scales = (lows == 0) & np.isinf([each.high for each in coordinates]) & ~vanishes
    if scales.any() and is_level(scales, 10):
        raise NoAnswer("The marginal likelihood rises for ever, as it does where groups differ less than by chance.")
    if best.doubt and not (vanishes & (point < 1e-3 * np.abs(point).max(initial=1))).any():
        raise NoAnswer(best.doubt)
    found = np.where(vanishes, 0, [*map(_shortest, point, best.error)])
    steps = np.where(vanishes, 0, best.error + np.abs(found - point))
    steps = np.diag(np.where(found + steps < [each.high for each in coordinates], steps, -steps))
    return [[*values(tuple(each)).values()] for each in (found, *(found + steps[steps.any(axis=1)]))]


def _shortest(value: float, error: float) -> float:
    """The decimal with the fewest digits that is within the error of the value."""
    return next(short for digits in range(1, 18) if abs((short := float(f"{value:.{digits}g}")) - value) <= error)


def _landmarks(model: Model, variable: Node) -> np.ndarray:
    """Values to try first: the data's centre and spread, and several decades to either side of 0."""
    data = [constant_value(recorded_values(model, line)) for line in model.observations if line.value.size]
    figures = [figure(x) for x in data for figure in (np.nanmean, np.nanstd, np.nanvar)]
    low = variable.symbol.low
    return np.concatenate([figures, _DECADES + (low if np.isfinite(low) else 0), -_DECADES])


def _evidence(model: Model, variables: list[Node]) -> Evidence:
    """From a formula, if all other unknowns integrate out in closed form; otherwise by quadrature at each value."""
    start = factorise(model)
    integrated = [variable for variable in start.joint.unknowns if variable not in variables]
    rest = eliminate(Reduction(replace(start.joint, unknowns=tuple(integrated)))).joint
    if not rest.unknowns:
        # Large terms that cancel, as they do for a Beta prior with huge parameters, leave their rounding behind.
        formulas = Evaluator(
            [rest.log_density(), op.mul(2e-16, grand_total(op.apply("abs", term) for term in rest.terms))]
        )

        def by_formula(values: dict[Node, np.ndarray]) -> tuple[float, float]:
            (value,), (rounding,) = formulas.over({x: at[None] for x, at in values.items()}, 1)
            return float(value), float(np.nan_to_num(rounding, posinf=0))

        return by_formula

    def by_quadrature(values: dict[Node, np.ndarray]) -> tuple[float, float]:
        held = rewriter({variable: array(value, variable.axes) for variable, value in values.items()})
        reduction = Reduction(start.joint.map(held, integrated), indicators=start.indicators)
        try:
            branches = [Branch(each, budgets.QUADRATURE_OPERATIONS["auto"]) for each in plan_elimination(reduction)]
        except (TooHard, Improper):
            return np.nan, 0.0
        fine, coarse = np.logaddexp.reduce([branch.log_mass.values for branch in branches])
        return float(fine), float(np.nan_to_num(abs(fine - coarse)))

    # A model that is out of reach at a plain value is refused at once.
    plain = {x: np.full(x.shape, np.clip(1.0, x.symbol.low + 1e-3, x.symbol.high - 1e-3)) for x in variables}
    if np.isnan(by_quadrature(plain)[0]):
        raise TooHard("it needs too many dimensions")
    return by_quadrature
