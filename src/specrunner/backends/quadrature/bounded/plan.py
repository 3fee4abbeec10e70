"""Finding which bounds on linear coefficients matter, and integrating within those."""

from collections.abc import Callable
from dataclasses import replace

from specrunner import budgets
from specrunner.backends.quadrature.bounded.idle_bounds import UnboundedPosterior
from specrunner.backends.quadrature.explanation import listed_names
from specrunner.backends.quadrature.grids.subdomain import SlowerThanSampling, TooHard
from specrunner.backends.quadrature.plan import dimensions, plan_elimination
from specrunner.backends.quadrature.posterior import IntegratedPosterior
from specrunner.elimination.bounded import Box, bounded_coefficients, integrate_within, scale_a_curve, without_bounds
from specrunner.elimination.eliminate import Improper
from specrunner.elimination.reduction import Reduction, factorise
from specrunner.graph.nodes import Node
from specrunner.model.records import Model

type Integrate = Callable[[list[Reduction]], IntegratedPosterior]


def over_bounded_coefficients(model: Model, plain: list[Reduction], integrate: Integrate) -> IntegratedPosterior | None:
    """The posterior with bounded linear coefficients integrated like normal ones; None if that fails or is needless."""
    left = max(map(dimensions, plain), default=0)
    if left < 2:
        return None
    start = factorise(model)
    box = bounded_coefficients(start.joint)
    curved = bool(box) and scale_a_curve(box, start.joint)
    if not box or (left == 2 and not curved):
        return None

    def fits(variables: list[Node]) -> bool:
        return sum(variable.size for variable in variables) <= budgets.BOXED_COEFFICIENTS

    # Bounds are first taken to be idle, and then kept where they prove not to be.
    kept = list(box) if curved and fits(list(box)) else []
    while fits(kept):
        idle = {variable: ends for variable, ends in box.items() if variable not in kept}
        try:
            posterior = _within_bounds(integrate, start, {variable: box[variable] for variable in kept}, idle)
            binding = posterior.binding() if isinstance(posterior, UnboundedPosterior) else []
        except SlowerThanSampling:
            raise
        except (TooHard, Improper):
            binding = list(idle)
            if not binding:
                return None
        if not binding:
            return posterior
        kept += binding
    return None


def _within_bounds(integrate: Integrate, start: Reduction, kept: Box, idle: Box) -> IntegratedPosterior:
    """The posterior that has the `kept` bounds and not the `idle` ones. Raises `TooHard` or `Improper`."""
    freed = replace(start, joint=without_bounds(start.joint, idle))
    boxed = integrate_within(freed, kept) if kept else freed
    if boxed is None:
        raise TooHard("its bounded coefficients cannot be integrated")
    reductions = [
        replace(each, steps=tuple(replace(s, how="bounded") if idle.keys() & s.unknowns else s for s in each.steps))
        for each in plan_elimination(boxed)
    ]
    if any(idle.keys() & each.joint.unknowns for each in reductions):
        raise TooHard("its bounded coefficients cannot be integrated")
    found = integrate(reductions)
    if not idle:
        return replace(found, method="quadrature")
    share = f"less than {budgets.MASS_BEYOND_BOUNDS:g} of the mass"
    why = (*found.why, f"The bounds on {listed_names(idle)} cut off {share}, and were left out.")
    return UnboundedPosterior(
        found.branches, "quadrature", why, found.seed, found.draw_count, found.improper_prior, box=idle
    )
