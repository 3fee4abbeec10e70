"""In plain words, how a model was integrated."""

import math
from collections.abc import Iterable, Sequence

from specrunner.backends.quadrature.branch import Branch
from specrunner.backends.quadrature.grids.partition import continuous_in
from specrunner.elimination.reduction import EliminationStep
from specrunner.errors import listed
from specrunner.graph.nodes import Node


def listed_names(variables: Iterable[Node]) -> str:
    """The variables' names as a list in words, with the elements of a vector named once."""
    return listed(dict.fromkeys(variable.symbol.name.partition("[")[0] for variable in variables))


def _step(step: EliminationStep) -> str:
    who = listed_names(step.unknowns)
    if step.how == "bounded":
        return f"The density is normal in {who} within the priors' bounds, and was integrated as such."
    if step.how == "kalman":
        return f"The density is normal in {who}, which a Kalman filter integrates out step by step."
    if step.how == "forward":
        return f"The paths of {who} were summed out step by step, by the forward algorithm."
    if step.how == "gaussian":
        several = len(step.unknowns) > 1 or step.unknowns[0].size > 1
        return f"The density is {'jointly ' if several else ''}normal in {who}, which gives a closed integral."
    if step.integral:
        family = step.integral.family
        article = "an" if family[0] in "AEIOaeio" else "a"
        if step.integral.power != 1:
            who += f"^{step.integral.power}"
        return f"In {who} the density has {article} {family} kernel, which gives a closed integral."
    return f"The values of {who} were summed out."


def explain(branches: Sequence[Branch]) -> tuple[str, ...]:
    """Sentences that say what was eliminated, listed and integrated numerically."""
    sentences = [f"The model was solved separately in each of its {len(branches)} cases."] if len(branches) > 1 else []
    sentences += dict.fromkeys(_step(step) for branch in branches for step in branch.reduction.steps)
    closed = [variable for branch in branches for joint in branch.closed_masses for variable in joint.unknowns]
    if closed:
        sentences.append(f"The integral over {listed_names(closed)} was found by SymPy, and confirmed numerically.")
    grids = [grid for branch in branches for grid in branch.grids if grid.joint not in branch.closed_masses]
    discrete = [variable for grid in grids for variable in grid.joint.unknowns if variable.symbol.discrete]
    bounded = [variable for variable in discrete if math.isfinite(variable.symbol.high - variable.symbol.low)]
    unbounded = [variable for variable in discrete if variable not in bounded]
    if bounded:
        sentences.append(f"The values of {listed_names(bounded)} were all listed.")
    if unbounded:
        sentences.append(f"The values of {listed_names(unbounded)} were summed until what is left was negligible.")
    remaining = [variable for grid in grids for variable in continuous_in(grid.joint)]
    if remaining:
        count = sum(grid.count for grid in grids)
        sentences.append(
            f"No closed form was found for the integral over {listed_names(remaining)}, "
            f"so it was taken numerically, on {count:,} nodes."
        )
    return tuple(sentences) or ("No data bear on the unknowns, so their priors are their distribution.",)
