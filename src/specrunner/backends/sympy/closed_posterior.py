"""Asking SymPy for the integrals that elimination leaves. Each answer must agree with the quadrature already done."""

from dataclasses import replace

from specrunner.backends.quadrature.explanation import explain
from specrunner.backends.quadrature.posterior import Integrated
from specrunner.backends.sympy.integrals import closed_integral, worth_trying
from specrunner.elimination.factors import Joint
from specrunner.graph import elementwise as op
from specrunner.graph.nodes import ONE, Node

_SECONDS = {False: 4.0, True: 6.0}


def with_closed_integrals(posterior: Integrated, insist: bool) -> Integrated:
    """The posterior as an exact one, if each remaining integral has a closed form. `insist` tries unlikely ones."""
    open_grids = [(branch, grid) for branch in posterior.branches for grid in branch.grids if not grid.finite]
    if not insist and (len(open_grids) > 4 or not all(worth_trying(grid.joint) for _, grid in open_grids)):
        return posterior
    failed = False

    def integral(joint: Joint, f: Node) -> Node | None:
        """After one failure, the rest is left to quadrature, so that the time spent stays bounded."""
        nonlocal failed
        found = None if failed else closed_integral(joint, f, seconds=_SECONDS[insist and f is ONE])
        failed = found is None
        if found is None:
            return None
        return found.closed or op.mul(found.sign, op.exp(op.apply("named", found.log_value, attr=op.APPROXIMATE)))

    masses = [(branch, grid, integral(grid.joint, ONE)) for branch, grid in open_grids]
    if not all(mass and grid.confirms(op.log(mass)) for _, grid, mass in masses):
        return posterior
    for branch, grid, mass in masses:
        assert mass
        branch.close_with(grid.joint, mass, integral)
    return replace(posterior, method="exact", why=explain(posterior.branches))
