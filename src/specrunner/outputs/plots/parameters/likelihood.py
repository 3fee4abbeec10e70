"""The likelihood of one unknown as a curve, to set beside its prior and posterior."""

from dataclasses import replace

import numpy as np

from specrunner.backends.choose import solve
from specrunner.elimination.factors import Joint
from specrunner.errors import NoAnswer, SpecError
from specrunner.graph.evaluation import constant_value, evaluate
from specrunner.graph.labels import codes_of
from specrunner.graph.nodes import Node
from specrunner.model.distributions import standard
from specrunner.model.log_joint import likelihood_factors
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.plots.parameters.densities import Window, hull, width
from specrunner.posterior.measured import DensityCurve

# How many of the posterior's widths are searched to each side, and the share of its top down to which it is shown.
_REACH, _FAINTEST, _POINTS = 4, 0.02, 1500


def scaled_likelihood(analysis: Analysis, node: Node, window: Window) -> tuple[DensityCurve, Window]:
    """The likelihood around the window, in any units, and the window widened to hold its peak. Raises `NoAnswer`.

    Other unknowns are integrated out over their priors: it is the posterior under a flat prior for this one.
    """
    model, variable = analysis.model, codes_of(node)
    if not analysis.has_data:
        raise NoAnswer("There are no data.")
    if variable.op != "unknown" or variable.symbol.law:
        raise NoAnswer("Only an unknown with a line of its own under priors has one.")
    symbol, log_likelihood = variable.symbol, Joint().plus(*likelihood_factors(model)).log_density()
    reach = _REACH * width(window)
    low, high = max(symbol.low, window[0] - reach), min(symbol.high, window[1] + reach)
    if log_likelihood.unknowns == {variable}:
        x = np.linspace(low, high, _POINTS)
        if symbol.discrete:
            x = np.sort(constant_value(symbol.states)) if symbol.states else np.unique(np.round(x))
        heights = evaluate(log_likelihood, {variable: x}, len(x))
        heights = np.where(np.isfinite(heights), heights, -np.inf)
        y = np.exp(heights - heights.max())
        if symbol.discrete:
            return DensityCurve(values=x, masses=y), window
    else:
        shape = _under_flat_prior(analysis, variable, (low, high))
        x, y = shape.x, shape.density
    near = x[y > _FAINTEST * np.nanmax(y)]
    has_peak_inside = 0 < np.nanargmax(y) < len(x) - 1
    limits = window[0] - width(window), window[1] + width(window)
    wanted = [window, (max(near[0], limits[0]), min(near[-1], limits[1])), (x[np.nanargmax(y)],) * 2]
    return DensityCurve(x, y), hull(wanted) if has_peak_inside else window


def _under_flat_prior(analysis: Analysis, variable: Node, window: Window) -> DensityCurve:
    """The posterior density of the variable when its prior is uniform over the window. Raises `NoAnswer`."""
    model = analysis.model
    prior = model.prior_of(variable)
    is_joint = any(variable in joint.log_formula.unknowns for joint in model.joint_priors)
    if is_joint or prior.distribution.parents() or variable.symbol.discrete:
        raise NoAnswer("With other unknowns, it needs a continuous prior of its own.")
    flat = replace(prior, distribution=standard("Uniform", lower=window[0], upper=window[1]))
    priors = tuple(flat if each is prior else each for each in model.priors)
    try:
        posterior = solve(replace(model, priors=priors), analysis.inference)
    except SpecError as error:
        raise NoAnswer(error.mistakes[0].message) from None
    if not posterior.trusted:
        raise NoAnswer("The other unknowns could not be integrated out.")
    return posterior.marginal(variable, rough=True).shape(window)


def to_unit_area(shape: DensityCurve, window: Window) -> DensityCurve:
    """The part of the curve within the window, with a total of 1."""
    if len(shape.values):
        inside = (shape.values >= window[0]) & (shape.values <= window[1])
        return DensityCurve(values=shape.values[inside], masses=shape.masses[inside] / shape.masses[inside].sum())
    x = np.linspace(*window, 400)
    y = np.interp(x, shape.x, shape.density, left=0, right=0)
    return DensityCurve(x, y / np.trapezoid(y, x))
