"""Chains from PyMC's own step methods, for a model with a discrete unknown that cannot be summed out."""

import warnings
from collections.abc import Callable
from itertools import count

import numpy as np
import pymc as pm

from specrunner.backends.mcmc.cache import Arrays, without_numba_cache
from specrunner.backends.mcmc.samplers.nuts import SamplerFailed, SamplerSettings
from specrunner.backends.mcmc.target.density import Target
from specrunner.backends.mcmc.target.flat_model import build


def step_chains(target: Target, starts: np.ndarray, settings: SamplerSettings, report: Callable[[int], None]) -> Arrays:
    """The `position` and statistics of each draw, by chain, with NUTS for the continuous coordinates."""
    built, steps = build(target), count(1)
    variables = built.variables
    continuous = [variable for node, variable in variables.items() if not node.symbol.discrete]
    initial = [
        {variables[node].name: values.astype(variables[node].dtype) for node, values in target.bindings(start).items()}
        for start in starts
    ]
    with built.model, without_numba_cache(), warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        try:
            trace = pm.sample(
                settings.draws,
                tune=settings.warmup,
                chains=settings.chains,
                cores=1,
                step=[pm.NUTS(continuous, target_accept=settings.target_accept)] if continuous else None,
                initvals=initial,
                random_seed=settings.seed,
                quiet=True,
                compute_convergence_checks=False,
                return_inferencedata=False,
                callback=lambda trace, draw: report(next(steps)),
            )
        except pm.exceptions.SamplingError as error:
            raise SamplerFailed(str(error).partition("\n")[0]) from error
        except ValueError as error:
            if "Not enough samples" not in str(error):
                raise
            trace = None
    # PyMC swallows Ctrl-C, and returns the draws that it has or complains that there are too few.
    if trace is None or trace.nchains != settings.chains or len(trace) != settings.draws:
        raise KeyboardInterrupt
    shape = (settings.chains, settings.draws)
    blocks = [np.reshape(trace.get_values(variable.name), (*shape, -1)) for variable in variables.values()]
    position = np.concatenate(blocks, axis=-1).astype(float)
    diverging = trace.get_sampler_stats("diverging").reshape(shape) if continuous else np.zeros(shape, bool)
    lp = target.log_density(position.reshape(-1, target.size)).reshape(shape)
    return {"position": position, "lp": lp, "diverging": diverging.astype(bool)}
