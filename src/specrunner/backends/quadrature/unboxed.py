"""A branch whose bounded coefficients are taken for normal ones, which gives their thresholds a closed form."""

from copy import copy
from dataclasses import replace

import numpy as np

from specrunner.backends.quadrature.branch import Branch
from specrunner.elimination.gaussian import standard_noise
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import diagonal, dot, matrix_function, rename, select, total
from specrunner.graph.nodes import positions
from specrunner.model.distributions.boxed import BoxedNormal


def unboxed(branch: Branch) -> tuple[Branch, float]:
    """The branch with the same grids, and by how much at most that changes any probability; infinite with no box."""
    known = branch.standardised
    boxes = [(variable, law) for variable, law in known.laws.items() if isinstance(law, BoxedNormal)]
    if len(boxes) != 1:
        return branch, np.inf
    ((variable, law),) = boxes
    axis, twin = law.axis, law.axis.twin
    root = select(law.problem, {law.rows: positions(axis), law.columns: positions(twin)})
    offset = select(law.problem, {law.rows: positions(twin), law.columns: op.as_node(len(axis))})
    noise = rename(standard_noise((axis,)), {axis: twin})
    value = dot(matrix_function("inverse", root, axis, twin), op.sub(noise, offset), twin)
    free = copy(branch)
    free.standardised = type(known)(
        {**known.definitions, variable: value}, {v: x for v, x in known.laws.items() if v is not variable}, known.bases
    )
    free.remainder = replace(branch.remainder, conditionals=free.standardised)
    log_whole = total(op.sub(float(np.log(2 * np.pi) / 2), op.apply("logabs", diagonal(root, axis))))
    (outside,), joint = branch.remainder.joint_for([op.sub(1, op.exp(op.sub(law.log_normaliser(), log_whole)))])
    grid = branch.grid(joint)
    return free, float(np.nan_to_num(grid.mean(outside)[2], nan=1)) + grid.unlisted_mass
