"""Mass that lies on a long, nearly level shelf beyond the draws, as under Gamma(0.001, 0.001) on an sd."""

import numpy as np

from specrunner import budgets
from specrunner.backends.mcmc.target.density import Target

# Distances beyond the farthest draw, in a logarithmic coordinate.
_NEAR, _FAR = 10.0, 20.0
_LINES = 16


@np.errstate(all="ignore")
def unvisited_shelf(target: Target, positions: np.ndarray) -> str:
    """The name of a bounded scalar unknown with noticeable mass on a shelf that no draw reached, or else ""."""
    held = positions[:: max(1, len(positions) // _LINES)]
    for block, source in target.sources.items():
        if block.size > 1 or block not in target.places or block.symbol.discrete:
            continue
        column = target.places[block].start
        drawn = positions[:, column]
        lines = np.tile(held, (5, 1, 1))
        places = [drawn.min() - _NEAR, drawn.min() - _FAR, drawn.max() + _NEAR, drawn.max() + _FAR]
        lines[1:, :, column] = np.array(places)[:, None]
        at_draws, *beyond = target.log_density(lines.reshape(-1, lines.shape[-1])).reshape(5, -1)
        for near, far in (beyond[:2], beyond[2:]):
            slope = (near - far) / (_FAR - _NEAR)
            # The exponential tail's integral, over that of a normal peak as wide as the draws.
            share = np.exp(near - at_draws) / slope / (drawn.std() * np.sqrt(2 * np.pi))
            if np.where(slope > 0, share, 0).mean() > budgets.SHELF_MASS:
                return source.symbol.name
    return ""
