"""A marginal found without draws, whose errors are the differences between a fine rule and a coarse one."""

from collections.abc import Callable, Sequence
from dataclasses import field, replace
from functools import cached_property

import numpy as np

from specrunner import budgets
from specrunner.backends.quadrature.marginals.branch_marginal import BranchMarginal
from specrunner.errors import NoAnswer
from specrunner.frozen import frozen
from specrunner.geometry.modes.marginal import mode
from specrunner.numerics.univariate.highest_density import NotUnique, hdi, hdi_errors
from specrunner.numerics.univariate.limits import density_at, error_at_end
from specrunner.numerics.univariate.quantiles import Univariate
from specrunner.posterior.measured import AT_POINT_MASS, DensityCurve, Measured

_PLOTTED_TAIL = 5e-4
_FARTHEST = 1e299  # a search that ends beyond this has met its own limit


def _beyond_reach(law: Univariate) -> np.ndarray:
    """The probability of values too large for a search among floats, as an inverse gamma of small shape has."""
    far = np.full((1, law.size), _FARTHEST)
    return (law.smooth_tail(far, above=True) + law.smooth_tail(-far, above=False))[0]


def _without_slits(sets: list[np.ndarray]) -> list[np.ndarray]:
    """Each set of intervals, joined across gaps that could hold no mass to speak of, as noise next to a pole makes."""

    def joined(pieces: np.ndarray) -> np.ndarray:
        apart = pieces[1:, 0] - pieces[:-1, 1] > budgets.ROUNDING_GAP * np.diff(pieces).max()
        return np.column_stack([pieces[np.append(True, apart), 0], pieces[np.append(apart, True), 1]])

    return [joined(pieces) if len(pieces) > 1 and np.isfinite(pieces).all() else pieces for pieces in sets]


class MarginalBlock:
    """The distribution of some elements of an expression: a mixture of branches, weighted by the two rules.

    `misplaced` bounds the mass that they put in the wrong place.
    """

    def __init__(
        self,
        branches: Sequence[tuple[np.ndarray, BranchMarginal]],
        size: int,
        exact_weights: bool,
        rough: bool,
        misplaced: float,
    ) -> None:
        self.branches, self.size, self.rough = branches, size, rough
        self.exact = exact_weights and all(part.exact for _, part in branches)
        self.checked = not self.exact and not (rough and all(part.six_digits for _, part in branches))
        self.unlisted = misplaced + sum(weights[0] * part.unlisted for weights, part in branches)

    def _law(self, rule: int) -> Univariate:
        """The mixture under the fine (0) or coarse (1) rule."""
        parts = [(weights[rule] * w, density) for weights, part in self.branches for w, density in part.densities(rule)]
        values = np.unique(np.concatenate([part.values for _, part in self.branches]))
        masses = np.zeros((len(values), self.size))
        for weights, part in self.branches:
            np.add.at(masses, np.searchsorted(values, part.values), weights[rule] * part.masses[rule])
        if not parts and not len(values):
            raise NoAnswer("Its distribution could not be computed.")
        # What is not listed lies beyond the largest listed value.
        if self.unlisted > budgets.NEGLIGIBLE_PROBABILITY and not parts:
            values, masses = np.append(values, np.inf), np.concatenate([masses, np.full((1, self.size), self.unlisted)])
        tolerance = budgets.ROUGH_MARGINAL_TOLERANCE if self.rough else budgets.FINE_MARGINAL_TOLERANCE
        return Univariate(
            parts, values, masses, tolerance, None if self.exact else lambda: self.fine if rule else self.coarse
        )

    @cached_property
    def fine(self) -> Univariate:
        return self._law(0)

    @cached_property
    def coarse(self) -> Univariate:
        return self._law(1)

    def shared_error(self, q: float) -> np.ndarray:
        """Each quantile's error if its rules were as far apart as the worst element's: two may agree by chance."""
        if not (self.checked and self.fine.parts):
            return np.zeros(self.size)
        x = self.fine.quantile(q)[None]
        gap = np.abs(self.fine.tail(x, False) - self.coarse.tail(x, False)).max()
        return np.fmin(gap / self.fine.density(x)[0].clip(min=1e-300), np.ptp(self.fine.points[1:-1], axis=0))

    def measure(self, find: Callable[[Univariate], np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """What `find` gives under the fine rule, and its error."""
        value = find(self.fine)
        if not self.checked:
            return value, np.zeros_like(value)
        with np.errstate(invalid="ignore"):
            rounding = 1e-12 * np.abs(value) if self.fine.parts else 0
            return value, np.nan_to_num(np.abs(value - find(self.coarse)) + rounding)


@frozen
class SolvedMarginal:
    """The `Marginal` of an expression whose shape is `dimensions` and whose elements, in C order, are in `blocks`."""

    blocks: Sequence[MarginalBlock]
    dimensions: tuple[int, ...]
    column: int | None = None  # if given, it is of this element alone of the one block
    _intervals: dict[float, list[Measured]] = field(default_factory=dict)

    def of_element(self, index: int) -> "SolvedMarginal | None":
        """The marginal of one element, sharing this one's work; None where that would cost more than a new one."""
        (block, *others) = self.blocks
        shared = not others and block.size <= budgets.ELEMENTS_SHARING_A_MARGINAL and not len(block.fine.values)
        return SolvedMarginal(self.blocks, (), index) if shared else None

    @property
    def _own(self) -> slice:
        return slice(None) if self.column is None else slice(self.column, self.column + 1)

    def _measured(self, find: Callable[[Univariate], np.ndarray]) -> Measured:
        return self._joined(*zip(*(block.measure(find) for block in self.blocks), strict=True))

    def _joined(self, values: Sequence[np.ndarray], errors: Sequence[np.ndarray]) -> Measured:
        value, error = (np.concatenate(parts)[self._own].reshape(self.dimensions) for parts in (values, errors))
        finite = np.abs(value) < _FARTHEST
        reason = None if finite.all() else "It is infinite, or too far out to find."
        return Measured(np.where(finite, value, np.nan), error, reason=reason)

    def _require_listed(self, tail: float) -> None:
        """Raise `NoAnswer` if a tail this small is not well within the mass that the grid covers."""
        if any(tail < budgets.TAIL_OVER_UNLISTED_MASS * block.unlisted for block in self.blocks if block.fine.parts):
            raise NoAnswer(
                "This lies farther out in the tail than the quadrature reaches; ask for a probability instead."
            )

    def quantile(self, q: float) -> Measured:
        self._require_listed(min(q, 1 - q))
        measured = self._measured(lambda law: law.quantile(q))
        # At the end of a density's support, 0 stands for a number too small for floats.
        ends = [block.fine.ends if block.fine.parts else np.ones((2, block.size)) for block in self.blocks]
        at_zero = (np.hstack(ends) == 0).any(axis=0)[self._own].reshape(self.dimensions)
        underflows = at_zero & (np.abs(measured.value) < 1e-299) & all(0 not in b.fine.values for b in self.blocks)
        searches = [block.shared_error(q) if block.rough else block.fine.quantile_error(q) for block in self.blocks]
        search = np.concatenate(searches)[self._own].reshape(self.dimensions)
        return replace(measured, error=measured.error + search + 1e-300 * underflows)

    def mode(self) -> Measured:
        places, errors = [], []
        try:
            for block in self.blocks:
                place, error = mode(block.fine)
                places.append(place)
                errors.append(error + (0 if block.exact else np.abs(place - mode(block.coarse)[0])))
            return self._joined(places, errors)
        except NotUnique as tie:
            raise NoAnswer(f"There is no single mode: the maximum is reached at {tie}.") from None

    def density(self, at: float) -> Measured:
        def find(law: Univariate) -> np.ndarray:
            mass = law.masses[np.abs(law.values - at) <= 1e-13 * abs(at)].sum(axis=0)
            if law.parts and mass.any():
                raise NoAnswer(AT_POINT_MASS)
            return density_at(law, at) if law.parts else mass

        for block in self.blocks:
            law, x = block.fine, np.full((1, block.size), at)
            if block.unlisted and law.parts and (law.ends[0] < at).all() and (at < law.ends[1]).all():
                self._require_listed(min(law.tail(x, above).min() for above in (False, True)))
        values, errors = zip(*(block.measure(find) for block in self.blocks), strict=True)
        at_end = (error_at_end(block.fine, at) if block.fine.parts else 0 for block in self.blocks)
        measured = self._joined(values, [error + more for error, more in zip(errors, at_end, strict=True)])
        return replace(measured, reason="The density is infinite here.") if measured.reason else measured

    def hdi(self, level: float) -> list[Measured]:
        if level not in self._intervals:
            self._intervals[level] = self._hdi(level)[self._own]
        return self._intervals[level]

    def _hdi(self, level: float) -> list[Measured]:
        self._require_listed(1 - level)
        intervals = []
        try:
            for block in self.blocks:
                if block.fine.parts and (_beyond_reach(block.fine) > 1 - level).any():
                    raise NoAnswer("The interval reaches too far out to find.")
                fine = _without_slits(hdi(block.fine, level))
                checks = _without_slits(hdi(block.coarse, level)) if block.checked else fine
                searches = map(np.zeros_like, fine) if block.rough else hdi_errors(block.fine, fine)
                for pieces, check, search in zip(fine, checks, searches, strict=True):
                    if not np.isfinite(pieces).all():
                        raise NoAnswer("The interval reaches too far out to find.")
                    error = np.abs(pieces - check) if pieces.shape == check.shape else 1e-3 * np.ptp(pieces)
                    intervals.append(Measured(pieces, error + search))
        except NotUnique as tie:
            raise NoAnswer(f"There is no single HDI: the level is reached by {tie}.") from None
        return intervals

    def shape(self, window: tuple[float, float] | None = None) -> DensityCurve:
        law, i = self.blocks[0].fine, self.column or 0
        low, high = window or (law.quantile(_PLOTTED_TAIL)[i], law.quantile(1 - _PLOTTED_TAIL)[i])
        shown = (law.masses[:, i] > 0) & np.isfinite(law.values)
        if window or len(law.values) > 25:
            shown &= (law.values >= low) & (law.values <= high)
        if not law.parts:
            return DensityCurve(values=law.values[shown], masses=law.masses[shown, i])
        first, last = law.ends[:, i]
        if window is None:
            # A bound close by is worth showing.
            margin = 0.25 * (high - low)
            low, high = (first if abs(first - low) < margin else low), (last if abs(last - high) < margin else high)
        x = np.concatenate([np.linspace(low, high, 201), law.points[1:-1, i]])
        inset = 1e-4 * (min(high, last) - max(low, first))
        x = np.unique(x[(x >= low) & (x <= high)].clip(first + inset, last - inset))
        # The other elements stay at points of their own, where they cost least.
        points = np.where(np.arange(law.size) == i, x[:, None], law.points[len(law.points) // 2])
        return DensityCurve(x, law.density(points)[:, i], law.values[shown], law.masses[shown, i])
