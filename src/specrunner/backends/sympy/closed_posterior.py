"""A posterior from quadrature made exact, where each of its integrals has a closed form that agrees with the grid."""

from dataclasses import replace

from specrunner import budgets
from specrunner.backends.quadrature.explanation import explain
from specrunner.backends.quadrature.posterior import IntegratedPosterior
from specrunner.backends.sympy.integrals import closed_integral, has_integrable_form
from specrunner.graph import elementwise as op


def with_closed_integrals(posterior: IntegratedPosterior, insist: bool) -> IntegratedPosterior:
    """The posterior as an exact one if each remaining integral has a closed form, and otherwise as it is.

    `insist` also tries integrands of higher degree than `worth_trying` accepts.
    """
    grids = [(branch, grid) for branch in posterior.branches for grid in branch.grids if not grid.finite]
    likely = len(grids) <= budgets.CLOSED_INTEGRAL_COUNT and all(has_integrable_form(grid.joint) for _, grid in grids)
    if not (likely or insist):
        return posterior
    masses = []
    for _, grid in grids:
        mass = closed_integral(grid.joint)
        if mass is None or not grid.confirms(op.log(mass)):
            return posterior
        masses.append(mass)
    for (branch, grid), mass in zip(grids, masses, strict=True):
        branch.close_with(grid.joint, mass, closed_integral)
    return replace(posterior, method="exact", why=explain(posterior.branches))
