"""Whether a density with improper priors has a finite mass, in any number of dimensions.

A coordinate, a null vector or a separating plane only proposes a direction. What decides is the density far along it,
from several points.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from specrunner import budgets
from specrunner.elimination.access import flat_positions
from specrunner.elimination.eliminate import eliminate
from specrunner.elimination.factors import Joint
from specrunner.elimination.gaussian import largest_block
from specrunner.elimination.reduction import Reduction
from specrunner.frozen import frozen
from specrunner.geometry.tails.integrand import Integrand, diverges
from specrunner.geometry.tails.rays import Rays, along_axes
from specrunner.graph import elementwise as op
from specrunner.graph.axes import fresh_axis
from specrunner.graph.derivatives import NoDerivative, tangent
from specrunner.graph.evaluation import Bindings, Evaluator
from specrunner.graph.nodes import Node, positions
from specrunner.model.records import Model
from specrunner.numerics.rank import has_nearly_parallel_columns

# Why a density is level along a combination of coefficients.
type Cause = Literal["collinearity", "separation", "rounding"]

_FARTHEST_STEP = 76  # the graph's own transforms do not mark where floats give out


def without_flat_locations(reduction: Reduction, model: Model) -> Reduction:
    """With normal means and coefficients under flat priors integrated out.

    They range as widely as their scale does, which no ray with them held still would show.
    """
    joint = reduction.joint
    flat = [prior.unknown for prior in model.improper_priors if prior.unknown in joint.unknowns]
    return eliminate(reduction, keep=set(joint.unknowns) - set(largest_block(joint, flat)))


@frozen
class FreeDensity:
    """A density over unconstrained coordinates. `bindings` gives its unknowns at points, one to a row."""

    joint: Joint
    bindings: Callable[[np.ndarray], Bindings]

    def divergent_axis(self, origins: np.ndarray, places: np.ndarray, logarithmic: bool) -> tuple[int, bool] | None:
        """The first of the coordinates along which the mass is infinite, as a position in `places`; and if upward."""
        size = origins.shape[1]
        rays = Rays.outward(origins[0], along_axes(size, places), np.full(size, not logarithmic), np.ones(size))
        divergent = np.flatnonzero(diverges(self._exponents(replace(rays, reach=_FARTHEST_STEP), origins)).all(axis=0))
        return (int(divergent[0] // 2), bool(divergent[0] % 2 == 0)) if len(divergent) else None

    def scales_freely(self, origins: np.ndarray, blocks: Sequence[tuple[np.ndarray, bool]]) -> bool:
        """Whether the mass is infinite as two blocks are rescaled together or inversely, as in a product or a ratio.

        Each block has its coordinates, and whether they are logarithms.
        """
        evaluator, steps = Evaluator([self.joint.log_density()]), np.array([0.0, 4, 8, 12])
        for signs in ((1, -1), (1, 1)):
            points, log_volume = np.repeat(origins[:, None], len(steps), axis=1), 0 * steps
            for (places, logarithmic), sign in zip(blocks, signs, strict=True):
                own, change = points[..., places], sign * steps[:, None]
                points[..., places] = own + change if logarithmic else own * np.exp(change)
                log_volume += 0 if logarithmic else sign * steps * len(places)
            rows = points.reshape(-1, origins.shape[1])
            masses = evaluator.over(self.bindings(rows), len(rows))[0].reshape(len(origins), -1) + log_volume
            # Mass that goes as one power of the factor is infinite toward one end or the other.
            with np.errstate(invalid="ignore"):
                if (np.abs(np.diff(masses, 2)) < 1e-7 + 1e-12 * np.abs(masses[:, :1])).all():
                    return True
        return False

    def level_combination(self, flat: Sequence[Node], places: np.ndarray, size: int) -> tuple[np.ndarray, Cause] | None:
        """Which elements of `flat` can grow together while the density stays level, and why.

        `places` are their coordinates, of `size` in all.
        """
        if (scores := self._scores(flat)) is None:
            return None
        rng = np.random.default_rng(0)
        origins = rng.uniform(-0.5, 0.5, (3, size))
        origins[:, places] = 0
        design = scores(origins[:2])
        if not np.isfinite(design).all():
            return None
        norms = np.linalg.norm(design, axis=0)
        norms[norms == 0] = 1
        origins[:, places] = rng.uniform(-0.3, 0.3, (3, len(places))) / norms

        def direction(weights: np.ndarray) -> np.ndarray:
            return np.bincount(places, weights / norms, size)[None]

        for weights, cause in _proposals(design / norms, lambda w: scores(origins[0] + 100 * direction(w)) / norms):
            rays = Rays(origins[:1], np.zeros((1, size)), direction(weights), reach=budgets.DIRECTION_REACH)
            # A density that still rises may be on its way to a distant mode. A level one has mass as the length.
            if np.allclose(self._exponents(rays, origins), 1, atol=0.01):
                return np.abs(weights) > 1e-6 * np.abs(weights).max(), cause
        return None

    def _exponents(self, rays: Rays, origins: np.ndarray) -> np.ndarray:
        """For each origin, the exponent along each of the rays when it starts there."""

        def evaluate(points: np.ndarray, evaluator: Evaluator) -> list[np.ndarray]:
            return [x[None] for x in (np.zeros(len(points)), *evaluator.over(self.bindings(points), len(points)))]

        integrand = Integrand(self.joint, self.joint.unknowns)
        moved = (replace(rays, origin=np.broadcast_to(origin, rays.origin.shape)) for origin in origins)
        return np.array([integrand.exponents(each, evaluate)[:, 0] for each in moved])

    def _scores(self, flat: Sequence[Node]) -> Callable[[np.ndarray], np.ndarray] | None:
        """From points to a matrix: the slope of each element of each term at each point, by each element of `flat`."""
        starts = np.cumsum([0, *(node.size for node in flat)]).tolist()
        columns = fresh_axis(starts.pop())
        seeds = {
            node: op.compare("==", op.add(flat_positions(node.axes), start), positions(columns))
            for node, start in zip(flat, starts, strict=True)
        }
        terms = self.joint.split(flat)[0].terms
        if not terms or sum(term.size for term in terms) * len(columns) > budgets.SCORE_MATRIX_CELLS:
            return None
        try:
            evaluator = Evaluator([op.arranged(tangent(term, seeds), (*term.axes, columns)) for term in terms])
        except NoDerivative:
            return None
        return lambda points: np.concatenate(
            [x.reshape(-1, len(columns)) for x in evaluator.over(self.bindings(points), len(points))]
        )


def _proposals(design: np.ndarray, further: Callable[[np.ndarray], np.ndarray]) -> Iterator[tuple[np.ndarray, Cause]]:
    """Directions in which no term changes, or else directions in which none falls, each with its cause.

    `further` gives the matrix of scores some way along a direction.
    """
    size = design.shape[1]
    _, singular_values, rows = np.linalg.svd(np.concatenate([design, np.zeros((size, size))]), full_matrices=False)
    if singular_values[-1] < 1e-13:
        cause: Cause = "rounding" if has_nearly_parallel_columns(design) else "collinearity"
        yield from ((row, cause) for row in rows[singular_values < 1e-13])
        return
    from scipy.optimize import linprog

    # Each direction that fails gives more conditions, from where it failed.
    whitening, conditions = rows.T / singular_values, np.zeros((0, size))
    for _ in range(budgets.SEPARATION_ROUNDS):
        more = design @ whitening
        lengths = np.linalg.norm(more, axis=1)
        usable = np.isfinite(lengths) & (lengths > 1e-9)
        conditions = np.unique(np.concatenate([conditions, more[usable] / lengths[usable, None]]), axis=0)
        solution = linprog(-conditions.sum(axis=0), -conditions, np.zeros(len(conditions)), bounds=(-1, 1))
        if not solution.success or solution.fun > -1e-6:
            return
        yield whitening @ solution.x, "separation"
        design = further(whitening @ solution.x)
