"""Whether a moment exists, from the model and the expression.

If the integral along one line diverges, from an origin that is in no way special, then so does the whole integral.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from specrunner import budgets
from specrunner.elimination.conditionals import Conditionals
from specrunner.elimination.factors import Joint
from specrunner.elimination.gaussian import is_noise
from specrunner.elimination.reduction import factorise
from specrunner.geometry.tails.coordinates import Coordinates, can_move
from specrunner.geometry.tails.integrand import Evaluate, Integrand, diverges
from specrunner.geometry.tails.poles import rays_to_zeros, signed_denominators
from specrunner.geometry.tails.propriety import without_flat_locations
from specrunner.geometry.tails.rays import Rays, along_axes, axes_and_diagonals, evenly_spread
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import substitute
from specrunner.graph.bounds import random_point, value_bounds
from specrunner.graph.derivatives import affine_slope
from specrunner.graph.logarithms import log_of_product
from specrunner.graph.nodes import ONE, Node, in_order, unknowns_of
from specrunner.model.distributions import Distribution
from specrunner.model.distributions.series import Series
from specrunner.model.log_joint import law_factors
from specrunner.model.records import Model


@dataclass(frozen=True)
class _Origin:
    """Where rays start, the posterior's scale in each coordinate, and how to evaluate with all else held as here."""

    point: np.ndarray
    scale: np.ndarray
    evaluate: Evaluate


class _Moment:
    """The integral of each element of exp(log_factor) against a density, along the `followed` variables."""

    def __init__(
        self, joint: Joint, log_factor: Node, denominators: list[Node], coordinates: Coordinates, followed: list[Node]
    ) -> None:
        self.coordinates, self._log_factor, self._denominators = coordinates, log_factor, denominators
        self._integrand = Integrand(joint, coordinates.places, log_factor)
        most = max(4, budgets.ELEMENTS_TIMES_WIDTH_FOLLOWED // max(node.size for node in (log_factor, *joint.terms)))
        self._followed = {v: coordinates.places[v][evenly_spread(v.size, most)] for v in followed}

    def diverges_from(self, origin: _Origin) -> np.ndarray:
        """For each element, whether some ray shows its integral to be infinite."""
        size, verdicts = self.coordinates.size, []
        for variable, places in self._followed.items():
            directions, all_followed = along_axes(size, places), len(places) == variable.size
            by_ray = self._toward_ends(origin, directions)
            # Elements that were not followed are like those that were, if all of these agree.
            alike = not all_followed and by_ray.reshape(len(places), -1).any(axis=1).all()
            verdicts.append(by_ray.any(axis=0) | alike)
            if variable.symbol.discrete:
                # The end of a count's range has mass of its own, however little.
                ends = directions[np.tile(np.isfinite([variable.symbol.high, variable.symbol.low]), len(places))]
                verdicts.append(self._integrand.infinite_at(origin.point + 30 * ends, origin.evaluate))
            elif variable in unknowns_of(self._denominators):
                verdicts.append(self._toward_poles(origin, directions[::2], all_followed))
        if len(self._followed) > 1 and size <= budgets.DIAGONAL_DIMENSIONS:
            verdicts.append(self._toward_ends(origin, axes_and_diagonals(size)[2 * size :]).any(axis=0))
        return np.any(verdicts, axis=0)

    def _toward_ends(self, origin: _Origin, directions: np.ndarray) -> np.ndarray:
        rays = Rays.outward(origin.point, directions, self.coordinates.unbounded, origin.scale)
        return diverges(self._integrand.exponents(rays, origin.evaluate))

    def _toward_poles(self, origin: _Origin, directions: np.ndarray, all_followed: bool) -> np.ndarray:
        rays, complete = rays_to_zeros(self._denominators, origin.evaluate, origin.point, directions * origin.scale)
        # A density that is steep enough looks like a pole, so the factor must blow up by itself too.
        alone = Integrand(Joint(), self.coordinates.places, self._log_factor)
        by_ray = diverges(np.minimum(*(each.exponents(rays, origin.evaluate) for each in (alone, self._integrand))))
        return by_ray.any(axis=0) if complete and all_followed else np.full(self._log_factor.size, by_ray.any())


@dataclass(eq=False)
class MomentTest:
    """For the posterior in which some unknowns have the density `joint`, and the rest follow by `conditionals`.

    `sample` gives some posterior values of the joint's unknowns. They only say where rays start.
    """

    joint: Joint
    conditionals: Conditionals
    sample: Callable[[], Mapping[Node, np.ndarray]]
    _verdicts: dict[tuple[Node, Node, int], np.ndarray] = field(default_factory=dict)

    @staticmethod
    def of_model(model: Model, draws: Callable[[Sequence[Node], int], list[np.ndarray]]) -> "MomentTest":
        """For a posterior of which nothing has been integrated."""
        reduction = without_flat_locations(factorise(model), model)
        unknowns = [prior.unknown for prior in model.priors if prior.unknown in reduction.joint.unknowns]

        def sample() -> dict[Node, np.ndarray]:
            return dict(zip(unknowns, draws(unknowns, budgets.TYPICAL_VALUES), strict=True))

        return MomentTest(reduction.joint, Conditionals(reduction.definitions, reduction.laws), sample)

    def lacks(self, f: Node, given: Node, order: float) -> np.ndarray:
        """For each element of f, whether the mean of |f|^order under the condition was found to be infinite."""
        if order == 1 and not self.lacks(f, given, 2).any():
            return np.zeros(f.shape, dtype=bool)  # a summary asks for both, and this saves it half the work
        if (f, given, order) not in self._verdicts:
            with np.errstate(all="ignore"):
                self._verdicts[f, given, order] = self._follow(f, given, order).reshape(f.shape)
        return self._verdicts[f, given, order]

    @cached_property
    def _typical(self) -> Mapping[Node, np.ndarray]:
        return self.sample()

    def _follow(self, f: Node, given: Node, order: float) -> np.ndarray:
        infinite, resolve = np.zeros(f.size, dtype=bool), self.conditionals.resolve
        if np.isfinite(value_bounds(f)).all():
            return infinite
        # A series has no density. A moment that its single steps lack, it lacks too.
        series = {v: law for v in unknowns_of([f, given]) if isinstance(law := v.symbol.law, Series)}
        f, given = (substitute(x, {v: law.given_the_past() for v, law in series.items()}) for x in (f, given))
        denominators, given = list(map(resolve, signed_denominators(f))), resolve(given)
        f = op.arranged(self._without_counts(resolve(f), given), f.axes)
        laws, valued = self.conditionals.ancestry([f, given, *denominators])
        moving = [variable for variable in (*in_order(valued), *laws) if can_move(variable)]
        # Whatever is linear in a standard normal has all its moments.
        followed = [v for v in moving if not (is_noise(v) and affine_slope(f, {v: ONE}))]
        # What rests on an improper prior is refused elsewhere, in its own words.
        if not followed or not set(valued) <= set(self.joint.unknowns):
            return infinite
        joint = self.joint.split(valued)[0].plus(*law_factors(laws)).plus(constraints=[op.truth(given)])
        log_factor = op.arranged(op.mul(order, log_of_product(f)), f.axes)
        moment = _Moment(joint, log_factor, denominators, Coordinates(moving, laws), followed)
        involved = unknowns_of([f, *joint.terms, *joint.constraints])
        count = 2 if given is ONE else budgets.CONDITION_ORIGINS
        for origin in self._origins(moment.coordinates, laws, involved, count):
            infinite |= moment.diverges_from(origin)
            if infinite.all():
                break
        return infinite

    def _without_counts(self, f: Node, given: Node) -> Node:
        """f with each count that enters it linearly replaced by its mean, which has the same tails."""
        for variable in in_order(f.unknowns - given.unknowns):
            law = self.conditionals.law_of(variable)
            mean = law.mean() if law and law.discrete and variable.symbol.high == np.inf else None
            if mean and affine_slope(f, {variable: ONE}):
                f = substitute(f, {variable: op.arranged(mean, variable.axes)})
        return f

    def _origins(
        self, coordinates: Coordinates, laws: Mapping[Node, Distribution], involved: frozenset[Node], count: int
    ) -> Iterator[_Origin]:
        """At least `count` points of the posterior, with values for the `involved` unknowns."""
        typical = {variable: values for variable, values in self._typical.items() if variable in involved}
        # A parent such as the degrees of freedom may make a tail too heavy only where it is small.
        parents = [v for v in typical if any(v in law.parents() for law in laws.values())]
        least = [int(typical[parent].argmin()) for parent in parents if not parent.axes]
        rng, size = np.random.default_rng(0), coordinates.size
        for turn, row in enumerate([*evenly_spread(budgets.TYPICAL_VALUES, count), *least]):
            # Variables with laws first take each side of their centre, and then scatter widely.
            origin = rng.uniform(0.3, 1, size) * (-1) ** turn if turn < 2 else rng.normal(0, 2, size)
            scale = np.ones(size)
            for variable, places in coordinates.places.items():
                if variable in typical:
                    z = coordinates.of_values(variable, typical[variable])
                    origin[places], scale[places] = z[row % len(z)], np.where(z.std(axis=0) > 0, z.std(axis=0), 1)
                elif variable.symbol.region == "ordered":
                    origin[places] = np.sort(origin[places])
            held = random_point(involved - set(typical), turn) | {v: x[[row % len(x)]] for v, x in typical.items()}
            yield _Origin(origin, scale, partial(coordinates.evaluate, held))
