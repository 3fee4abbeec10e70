"""Whether a moment exists, from the model and the expression.

If the integral along one line diverges, from an origin that is in no way special, then so does the whole integral.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from specrunner import budgets
from specrunner.elimination.conditionals import Conditionals
from specrunner.elimination.discrete import state_count, states_of
from specrunner.elimination.eliminate import integrate_out_effects
from specrunner.elimination.factors import Joint
from specrunner.elimination.gaussian import is_noise
from specrunner.elimination.reduction import Reduction, factorise
from specrunner.frozen import frozen
from specrunner.geometry.tails.coordinates import Coordinates, can_move
from specrunner.geometry.tails.integrand import Evaluate, Integrand, diverges
from specrunner.geometry.tails.lines import weighted_lines
from specrunner.geometry.tails.poles import ray_to_common_zero, rays_to_zeros, signed_denominators, vanishing_together
from specrunner.geometry.tails.propriety import without_flat_locations
from specrunner.geometry.tails.rays import Rays, along_axes, axes_and_diagonals, evenly_spread
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import substitute
from specrunner.graph.bounds import random_point, value_bounds
from specrunner.graph.derivatives import affine_slope
from specrunner.graph.evaluation import Evaluator, constant_value
from specrunner.graph.logarithms import log_of_product
from specrunner.graph.nodes import ONE, Node, in_order, unknowns_of
from specrunner.model.distributions import Distribution
from specrunner.model.distributions.free_scale import unrounded_where_needed
from specrunner.model.distributions.series import Series
from specrunner.model.log_joint import law_factors
from specrunner.model.records import Model

type Draws = Callable[[Sequence[Node], int], list[np.ndarray]]


@frozen
class _Origin:
    """Where rays start, the posterior's scale in each coordinate, and how to evaluate with all else held as here."""

    point: np.ndarray
    scale: np.ndarray
    evaluate: Evaluate


class _Moment:
    """The integral of each element of exp(log_factor) against a density, along the `followed` variables."""

    def __init__(
        self,
        joint: Joint,
        log_factor: Node,
        denominators: list[Node],
        vanishing: list[list[Node]],
        coordinates: Coordinates,
        followed: list[Node],
    ) -> None:
        self._joint, self._vanishing = joint, vanishing
        self.coordinates, self._log_factor, self._denominators = coordinates, log_factor, denominators
        self._integrand = Integrand(joint, coordinates.places, log_factor)
        most = max(4, budgets.ELEMENTS_TIMES_WIDTH_FOLLOWED // max(node.size for node in (log_factor, *joint.terms)))
        self._followed = {v: coordinates.places[v][evenly_spread(v.size, most)] for v in followed}

    def diverges_from(self, origin: _Origin) -> np.ndarray:
        """For each element, whether some ray shows its integral to be infinite."""
        size, verdicts = self.coordinates.size, []
        for variable, places in self._followed.items():
            directions, all_followed = along_axes(size, places), len(places) == variable.size
            finite = np.isfinite([variable.symbol.high, variable.symbol.low])
            if not (variable.symbol.discrete and finite.all()):
                by_ray = self._toward_ends(origin, directions)
                # Elements that were not followed are like those that were, if all of these agree.
                alike = not all_followed and by_ray.reshape(len(places), -1).any(axis=1).all()
                verdicts.append(by_ray.any(axis=0) | alike)
            if variable.symbol.discrete:
                # The end of a count's range has mass of its own, however little.
                ends = directions[np.tile(finite, len(places))]
                verdicts.append(self._integrand.infinite_at(origin.point + 30 * ends, origin.evaluate))
            elif variable in unknowns_of(self._denominators):
                verdicts.append(self._toward_poles(origin, directions[::2], all_followed))
        if len(self.coordinates.places) > 1 and size <= budgets.DIAGONAL_DIMENSIONS:
            verdicts.append(self._along_diagonals(origin))
        if self._log_factor.size == 1:
            verdicts += [self._toward_common_zero(origin, parts) for parts in self._vanishing]
        return np.any(verdicts, axis=0)

    def _along_diagonals(self, origin: _Origin) -> np.ndarray:
        size, places = self.coordinates.size, self.coordinates.places
        directions = axes_and_diagonals(size)[2 * size :]
        unfollowed = [place for variable in places if variable not in self._followed for place in places[variable]]
        by_ray, accompanied = self._toward_ends(origin, directions), directions[:, unfollowed].any(axis=1)
        if by_ray[accompanied].any():
            # The density alone may grow along a ray, in a funnel that holds no mass.
            rays = Rays.outward(origin.point, directions, self.coordinates.unbounded, origin.scale)
            by_ray &= ~(
                diverges(Integrand(self._joint, places).exponents(rays, origin.evaluate)) & accompanied[:, None]
            )
        return by_ray.any(axis=0)

    def _toward_common_zero(self, origin: _Origin, parts: list[Node]) -> np.ndarray:
        found = ray_to_common_zero(parts, origin.evaluate, origin.point, origin.scale)
        if found is None:
            return np.zeros(1, dtype=bool)
        rays, dimensions = found
        alone = Integrand(Joint(), self.coordinates.places, self._log_factor)
        exponents = np.minimum(*(each.exponents(rays, origin.evaluate) for each in (alone, self._integrand)))
        # The shell at distance r has a volume that goes as r^(dimensions - 1).
        return diverges(exponents - (dimensions - 1)).any(axis=0)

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

    `sample` gives some posterior values of the joint's unknowns. They only say where rays start. If it is `sampled`, no
    grid has followed its diagonals. `collapsed` is the test for the same model with its group effects integrated out.
    """

    joint: Joint
    conditionals: Conditionals
    sample: Callable[[], Mapping[Node, np.ndarray]]
    sampled: bool = False
    collapsed: "MomentTest | None" = None
    _lines: dict[Node, tuple[dict[Node, np.ndarray], np.ndarray] | None] = field(default_factory=dict)
    _verdicts: dict[tuple[Node, Node, float], np.ndarray] = field(default_factory=dict)

    @staticmethod
    def of_model(model: Model, draws: Draws) -> "MomentTest":
        """For a posterior of which nothing has been integrated."""
        reduction = without_flat_locations(factorise(model), model)
        declared = [prior.unknown for prior in model.priors]

        def test(left: Reduction, collapsed: MomentTest | None = None) -> MomentTest:
            unknowns = [variable for variable in declared if variable in left.joint.unknowns]

            def sample() -> dict[Node, np.ndarray]:
                return dict(zip(unknowns, draws(unknowns, budgets.TYPICAL_VALUES), strict=True))

            conditionals = Conditionals(left.definitions, left.laws, left.bases)
            return MomentTest(left.joint, conditionals, sample, sampled=True, collapsed=collapsed)

        # Held still, group effects would pin their own scale.
        effects = [prior.unknown for prior in model.priors if prior.unknown.axes and prior.distribution.parents()]
        effects = [variable for variable in effects if not variable.symbol.discrete]
        without_effects = integrate_out_effects(reduction, effects, together=True)[0]
        return test(reduction, test(without_effects) if without_effects is not reduction else None)

    def along_lines(self, nodes: Sequence[Node], draws: Draws) -> list[tuple[list[np.ndarray], np.ndarray]]:
        """For each scalar in the nodes: their values as it moves far out, with the posterior weight of each."""
        used = in_order(unknowns_of(nodes))
        if self.collapsed and set(used) <= set(self.collapsed.joint.unknowns):
            return self.collapsed.along_lines(nodes, draws)
        law = self.conditionals.laws.get(used[0]) if len(used) == 1 else None
        if law and not law.parents():
            joint, typical = (
                Joint().plus(*law_factors({used[0]: law})),
                {used[0]: draws(used, budgets.TYPICAL_VALUES)[0]},
            )
        else:
            joint, typical = self.joint, dict(self._typical)
        if not {*used, *joint.unknowns} <= set(typical):
            return []
        for variable in used:
            if variable not in self._lines and not (variable.axes or variable.symbol.discrete):
                self._lines[variable] = weighted_lines(variable, joint, typical)
        lines = filter(None, map(self._lines.get, used))
        return [(Evaluator(nodes).over(points, len(weights)), weights) for points, weights in lines]

    def lacks(self, f: Node, given: Node, order: float) -> np.ndarray:
        """For each element of f, whether the mean of |f|^order under the condition was found to be infinite."""
        if self.collapsed and unknowns_of([f, given]) <= set(self.collapsed.joint.unknowns):
            return self.collapsed.lacks(f, given, order)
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
        if np.isfinite(value_bounds(f)).all() or np.isfinite(value_bounds(unrounded_where_needed(f))).all():
            return infinite
        # A series has no density. A moment that its single steps lack, it lacks too.
        series = {v: law for v in unknowns_of([f, given]) if isinstance(law := v.symbol.law, Series)}
        f, given = (substitute(x, {v: law.given_the_past() for v, law in series.items()}) for x in (f, given))
        denominators, given = list(map(resolve, signed_denominators(f))), resolve(given)
        vanishing = [list(map(resolve, parts)) for parts in vanishing_together(f)]
        f = op.arranged(self._without_counts(resolve(f), given), f.axes)
        laws, valued = self.conditionals.ancestry([f, given, *denominators])
        companions = self._companions(valued) if self.sampled and not (laws or f.axes) else []
        moving = [variable for variable in (*in_order([*valued, *companions]), *laws) if can_move(variable)]
        # Whatever is linear in a standard normal has all its moments.
        followed = [v for v in moving if v not in companions and not (is_noise(v) and affine_slope(f, {v: ONE}))]
        # What rests on an improper prior is refused elsewhere, in its own words.
        if not followed or not set(valued) <= set(self.joint.unknowns):
            return infinite
        joint = self.joint.split([*valued, *companions])[0].plus(*law_factors(laws)).plus(constraints=[op.truth(given)])
        log_factor = op.arranged(op.mul(order, log_of_product(f)), f.axes)
        moment = _Moment(joint, log_factor, denominators, vanishing, Coordinates(moving, laws), followed)
        involved = unknowns_of([f, *joint.terms, *joint.constraints])
        count = 2 if given is ONE else budgets.CONDITION_ORIGINS
        for origin in self._origins(moment.coordinates, laws, involved, count):
            infinite |= moment.diverges_from(origin)
            if infinite.all():
                break
        return infinite

    def _companions(self, valued: Sequence[Node]) -> list[Node]:
        """Positive scalars that share a term with these unknowns, and so may grow with them, as a Beta's shapes do."""
        own = self.joint.split(valued)[0]
        scales = [v for v in in_order(unknowns_of(own.terms)) if v.symbol.low >= 0 and v.symbol.high == np.inf]
        found = [v for v in scales if v in self._typical and not (v in valued or v.axes or v.symbol.discrete)]
        return found[: max(0, budgets.DIAGONAL_DIMENSIONS - sum(v.size for v in valued))]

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
        # A mixture's component may lack the moment however little weight it has.
        for switch in in_order(v for v in held if v.symbol.discrete and not v.axes and v not in coordinates.places):
            if state_count(switch) <= budgets.SWITCH_STATES_FOLLOWED:
                for state in np.setdiff1d(constant_value(states_of(switch)), held[switch]):
                    yield _Origin(origin, scale, partial(coordinates.evaluate, held | {switch: np.array([state])}))
