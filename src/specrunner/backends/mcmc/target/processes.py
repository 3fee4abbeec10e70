"""A latent Gaussian process, standardised by its normal approximation given the hyperparameters.

Where data are strong, the coefficients of the prior's factor must move with every change of the kernel, and a sampler
crawls. These coordinates are nearly standard normal whatever the kernel is. The model itself is unchanged.
"""

from dataclasses import replace

import numpy as np

from specrunner import budgets
from specrunner.backends.mcmc.target.noncentring import PseudoObservation
from specrunner.elimination.reduction import Reduction
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import diagonal, dot, grand_total, identity, matrix_function, rename, rewriter
from specrunner.graph.axes import fresh_axis
from specrunner.graph.derivatives import NoDerivative, tangent
from specrunner.graph.evaluation import evaluate
from specrunner.graph.gradient import gradient
from specrunner.graph.nodes import ONE, Node, Symbol, array, in_order, unknown
from specrunner.model.distributions.process import with_values_apart
from specrunner.model.log_joint import likelihood_factors
from specrunner.model.records import Model
from specrunner.posterior.interface import Posterior


def worth_standardising(variable: Node) -> bool:
    """Whether it is a process with hyperparameters, and a factorisation is either cheap or made anyway."""
    process = variable.symbol.process
    small = variable.size <= budgets.SMALL_PROCESS
    return bool(process and (process.root.unknowns or (small and process.scale.unknowns)))


def pseudo_observation(model: Model, variable: Node, posterior: Posterior) -> PseudoObservation | None:
    """The likelihood of the process's values as a normal one, from its mean slope and curvature over some draws.

    None if there is none, or if the data are too weak to be worth the work.
    """
    log_likelihood, stand_ins = with_values_apart(grand_total(likelihood_factors(model).terms), [variable])
    (values,) = stand_ins
    slope = gradient(log_likelihood, [values]).get(values)
    if slope is None:
        return None
    try:
        curvature = op.arranged(tangent(slope, {values: ONE}), values.axes)
    except NoDerivative:
        return None
    needed = in_order(slope.unknowns | {values})
    drawn = dict(zip(needed, posterior.draws([stand_ins.get(v, v) for v in needed], budgets.PROBE_DRAWS), strict=True))
    slopes, curvatures = (evaluate(node, drawn, len(drawn[values])) for node in (slope, curvature))
    precision = (-curvatures.mean(axis=0)).clip(0)
    weighted_mean = np.where(precision > 0, (slopes + precision * drawn[values]).mean(axis=0), 0)
    if not np.isfinite([precision, weighted_mean]).all():
        return None
    process = variable.symbol.process
    (roots,) = posterior.draws([op.mul(process.scale, process.root)], budgets.STRENGTH_DRAWS)
    strength = np.median(np.linalg.norm(np.sqrt(precision)[:, None] * roots, 2, axis=(1, 2))) ** 2
    return PseudoObservation(precision, weighted_mean) if strength > budgets.STRONG_DATA else None


def standardised_process(reduction: Reduction, variable: Node, pseudo: PseudoObservation) -> Reduction:
    """The reduction in coordinates that would be standard normal if the pseudo-observation were the data."""
    process = variable.symbol.process
    points, own, axis = process.points, process.points.twin, fresh_axis(variable.size)
    loading = rename(process.root, {own: axis})
    weighted = op.mul(array(pseudo.precision, (points,)), rename(process.root, {own: axis.twin}))
    precision = op.add(identity(axis, axis.twin), op.mul(op.square(process.scale), dot(loading, weighted, points)))
    # The hyperparameters may have been rewritten in terms of other coordinates.
    current = rewriter(reduction.definitions)
    root = matrix_function("cholesky", precision, axis, axis.twin)
    inverse = matrix_function("inverse", root, axis, axis.twin)
    pull = op.mul(process.scale, dot(process.root, array(pseudo.weighted_mean, (points,)), points))
    noise = unknown(Symbol(variable.symbol.name), (axis,))
    shifted = op.add(noise, dot(inverse, rename(pull, {own: axis.twin}), axis.twin))
    value = rename(dot(inverse, shifted, axis), {axis.twin: own})
    joint = reduction.joint.plus(terms=[current(op.neg(op.log(diagonal(root, axis))))])
    return replace(reduction, joint=joint).define({variable: current(value)}, [noise])
