"""The distribution of each element of an expression, from its draws."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from specrunner import budgets
from specrunner.errors import NoAnswer
from specrunner.frozen import frozen
from specrunner.graph.bounds import value_bounds
from specrunner.graph.derivatives import STEPS
from specrunner.graph.nodes import ONE, Node, walk
from specrunner.posterior.from_draws import intervals
from specrunner.posterior.from_draws.moments import UNDEFINED
from specrunner.posterior.from_draws.rounding import has_no_atoms, joined, refuse_piled_draws
from specrunner.posterior.from_draws.sample import Sample, blocks_of, sample_of, too_large_to_hold
from specrunner.posterior.from_draws.smoothing import KernelSmoother, smoother_for
from specrunner.posterior.interface import Posterior
from specrunner.posterior.measured import AT_POINT_MASS, DensityCurve, Measured

_CURVE_POINTS = 257
_NO_SINGLE_MODE = "There is no single mode: as far as the draws show, several places are as high."
_NO_SINGLE_HDI = "There is no single HDI: as far as the draws show, the distribution is flat."
_TOO_FEW_DRAWS = "Too few draws lie here to measure the density."


def is_discrete(f: Node) -> bool:
    """Whether continuous unknowns enter only through steps."""
    return all(node.symbol.discrete for node in walk([f], lambda node: node.op not in STEPS) if node.op == "unknown")


def table(posterior: Posterior, f: Node, given: Node = ONE) -> tuple[np.ndarray, Measured]:
    """The values that a discrete expression takes in the draws, and their frequencies."""
    if not is_discrete(f):
        raise NoAnswer("A table needs a discrete expression, and this one is continuous.")
    if f.size * posterior.draw_count > 10 * budgets.HELD_DRAW_VALUES:
        raise NoAnswer("This has too many elements for a table of their joint values.")
    (sample,) = sample_of(posterior, [f], given)
    if np.isnan(sample.values).any():
        raise NoAnswer(UNDEFINED)
    values, which, counts = np.unique(_rounded(sample.values).T, axis=0, return_inverse=True, return_counts=True)
    if len(values) > budgets.DRAWN_TABLE_ROWS:
        raise NoAnswer(f"This takes {len(values):,} different values in the draws, which is too many for a table.")
    errors = [sample.error_of_probability((which == row)[None])[0] for row in range(len(values))]
    error = np.array(errors) if f.unknowns else np.zeros(len(values))
    return values.reshape(-1, *f.shape), Measured(counts / sample.count, error, drawn=True)


def _rounded(values: np.ndarray) -> np.ndarray:
    """The values rounded to 14 digits, so that 0.1 + 0.2 and 0.3 count as one."""
    distinct, which = np.unique(values, return_inverse=True)
    return np.array([float(f"{x:.14g}") for x in distinct.tolist()])[which].reshape(values.shape)


@frozen
class DrawnMarginal:
    """A `Marginal` whose answers come from draws, with Monte Carlo errors."""

    posterior: Posterior
    f: Node
    given: Node

    @cached_property
    def _held(self) -> list[Sample]:
        return list(blocks_of(self.posterior, self.f, self.given))

    def _samples(self) -> Iterator[Sample]:
        if not too_large_to_hold(self.posterior, self.f):
            return iter(self._held)
        affordable = max(budgets.STREAMED_QUANTILE_DRAWS, 2 * budgets.HELD_DRAW_VALUES // self.f.size)
        count = min(self.posterior.draw_count, affordable)
        return blocks_of(self.posterior, self.f, self.given, count if self.given is ONE else None)

    def _elements(self) -> Iterator["_Element | None"]:
        """The draws of each element in turn; None for one that is undefined in some."""
        discrete, bounds, atomless = is_discrete(self.f), value_bounds(self.f), has_no_atoms(self.f)
        for sample in self._samples():
            effective = sample.effective_count(sample.values <= sample.ordered[:, sample.count // 2, None])
            for row, ordered in enumerate(sample.ordered):
                values = _rounded(sample.values[row]) if discrete else sample.values[row]
                element = _Element(sample, values, np.sort(values) if discrete else ordered, discrete, bounds, atomless)
                yield None if np.isnan(ordered[-1]) else replace(element, effective=min(effective[row], sample.count))

    def _each(self, answer: Callable[["_Element"], tuple[float, float]]) -> Measured:
        """A value and its error for each element; NaN, with the reason, where `answer` raises `NoAnswer`."""
        found, reason = np.full((self.f.size, 2), np.nan), UNDEFINED
        for row, element in enumerate(self._elements()):
            try:
                found[row] = answer(element) if element else math.nan
            except NoAnswer as why:
                reason = str(why)
        return self._measured(found[:, 0], found[:, 1], reason)

    def _measured(self, value: np.ndarray, error: np.ndarray, reason: str = UNDEFINED) -> Measured:
        value, error, varies = value.reshape(self.f.shape), error.reshape(self.f.shape), bool(self.f.unknowns)
        error = error if varies else np.zeros(self.f.shape)
        return Measured(value, error, drawn=varies, reason=reason if np.isnan(value).any() else None)

    def quantile(self, q: float) -> Measured:
        values, errors, discrete = [], [], is_discrete(self.f)
        for sample in self._samples():
            ordered, count = sample.ordered, sample.count
            if min(q, 1 - q) * count < 2 and (ordered[:, 0] < ordered[:, -1]).any():
                raise NoAnswer(f"This quantile lies further out than {count:,} draws can show.")
            rank = _draws_needed(q, count) - 1
            value = np.where(np.isnan(ordered[:, -1]), np.nan, ordered[:, rank])
            if np.isinf(value).any() and has_no_atoms(self.f):
                raise NoAnswer("This quantile is too large for a float. Ask for that of the logarithm.")
            effective = sample.effective_count(sample.values <= value[:, None])
            values.append(value)
            errors += [_quantile_error(x, rank, size, discrete) for x, size in zip(ordered, effective, strict=True)]
        return self._measured(np.concatenate(values), np.array(errors))

    def hdi(self, level: float) -> list[Measured]:
        def measured(element: "_Element | None") -> Measured:
            if element and element.has_one_hdi(level):
                return Measured(
                    *(joined(*element.hdi(level)) if element.piled else element.hdi(level)), drawn=bool(self.f.unknowns)
                )
            reason = _NO_SINGLE_HDI if element else UNDEFINED
            return Measured(np.full((1, 2), np.nan), np.full((1, 2), np.nan), drawn=True, reason=reason)

        return [measured(element) for element in self._elements()]

    def mode(self) -> Measured:
        return self._each(_Element.mode)

    def density(self, at: float) -> Measured:
        return self._each(lambda element: element.density(at))

    def shape(self, window: tuple[float, float] | None = None) -> DensityCurve:
        element = next(self._elements())
        if element is None:
            raise NoAnswer(UNDEFINED)
        return element.shape(window)


def _draws_needed(share: float, count: int) -> int:
    """The fewest of `count` draws that make up this share of them."""
    return min(count, max(1, math.ceil(share * count - 1e-9)))


def _quantile_error(ordered: np.ndarray, rank: int, effective: float, discrete: bool) -> float:
    """The standard error of an order statistic, from the draws 2.5 standard errors to either side of it in rank."""
    count = len(ordered)
    share = (rank + 1) / (count + 1)
    reach = math.ceil(2.5 * count * math.sqrt(share * (1 - share) / effective))
    low, high = float(ordered[max(rank - reach, 0)]), float(ordered[min(rank + reach, count - 1)])
    return 0.0 if low == high else (high - low) / (2 if discrete else 5)


@frozen
class _Element:
    """One scalar's draws, as they came and in order, with their effective sample size."""

    sample: Sample
    values: np.ndarray
    ordered: np.ndarray
    discrete: bool
    bounds: tuple[float, float]
    atomless: bool = False
    effective: float = 1.0

    @cached_property
    def piled(self) -> float:
        """The share of the draws that coincide by rounding alone. A constant is a true point mass."""
        constant = np.isclose(self.ordered[0], self.ordered[-1], rtol=1e-12, atol=0)
        return 1 - self.continuous_share if self.atomless and not constant else 0.0

    @cached_property
    def atoms(self) -> tuple[np.ndarray, np.ndarray]:
        """Values with mass, and their counts. A chain makes an atom by returning, not by staying put."""
        if self.discrete or self.ordered[0] == self.ordered[-1]:
            return np.unique(self.ordered, return_counts=True)
        moved = np.append(True, self.values[1:] != self.values[:-1]) | (self.sample.chains is None)
        values, visits = np.unique(self.values[moved], return_counts=True)
        values = values[(visits > 2) | np.isinf(values)]
        counts = np.searchsorted(self.ordered, values, "right") - np.searchsorted(self.ordered, values)
        if len(self.ordered) - counts.sum() < budgets.FEWEST_DRAWS_SMOOTHED:
            return np.unique(self.ordered, return_counts=True)
        return values, counts

    @cached_property
    def continuous(self) -> np.ndarray:
        """The draws that are at no atom, in order."""
        return self.ordered[~np.isin(self.ordered, self.atoms[0])] if len(self.atoms[0]) else self.ordered

    @property
    def continuous_share(self) -> float:
        return len(self.continuous) / len(self.ordered)

    @cached_property
    def smoother(self) -> KernelSmoother:
        return smoother_for(self.continuous, self.effective * self.continuous_share, self.bounds)

    @cached_property
    def step(self) -> float:
        """The least gap between the values with mass."""
        return float(np.diff(self.atoms[0]).min(initial=math.inf))

    @cached_property
    def as_continuum(self) -> "_Element | None":
        """The draws spread between their values, if those are too many for their counts to rank them."""
        atoms = self.atoms[0]
        if not self.discrete or not np.isfinite(atoms).all() or len(atoms) <= budgets.MOST_VALUES_RANKED:
            return None
        values = intervals.spread_out(self.values, self.step)
        bounds = self.bounds[0] - self.step / 2, self.bounds[1] + self.step / 2
        return replace(self, values=values, ordered=np.sort(values), discrete=False, bounds=bounds)

    def _nearest_atoms(self, x: np.ndarray | float) -> np.ndarray:
        atoms = self.atoms[0]
        return atoms[np.searchsorted((atoms[1:] + atoms[:-1]) / 2, x)]

    def is_flat(self, share: float) -> bool:
        """Whether the draws have no point mass, and no interval with this share of them is clearly the densest."""
        element = self.as_continuum or self
        return not len(element.atoms[0]) and intervals.is_flat(element.ordered, share, self.effective)

    def has_one_hdi(self, level: float) -> bool:
        if self.discrete and not self.as_continuum:
            held = _draws_needed(level, len(self.ordered))
            return not intervals.ends_on_a_plateau(self.atoms[1], held, self.effective)
        return not self.is_flat(level)

    def hdi(self, level: float) -> tuple[np.ndarray, np.ndarray]:
        """The ends of the pieces, and their errors, both in shape (pieces, 2)."""
        if self.as_continuum:
            ends, spreads = self.as_continuum.hdi(level)
            return self._nearest_atoms(ends), np.hypot(spreads, self.step / 2)
        (atoms, counts), x = self.atoms, self.continuous
        held = _draws_needed(level, len(self.ordered))
        if counts.sum() >= held:
            whole = bool((atoms == np.rint(atoms)).all())
            pieces = intervals.smallest_set(atoms, counts, held, whole)
            ranks = np.searchsorted(self.ordered, pieces).ravel().tolist()
            steps = [
                _quantile_error(self.ordered, rank, self.effective, True) if self.discrete else 0 for rank in ranks
            ]
            return pieces, np.reshape(steps, pieces.shape)
        effective = self.effective * self.continuous_share
        held, cuts = held - int(counts.sum()), intervals.cuts_between_modes(x, effective)
        found = intervals.shortest_pieces(x, held, cuts)
        smooth = self.values[~np.isin(self.values, atoms)]
        errors = intervals.errors_of_ends(smooth, held / len(x), x[cuts[1:-1]], len(found)).tolist()
        rows = [
            (*self._end(first, 0, effective, low), *self._end(last, 1, effective, high))
            for (first, last), (low, high) in zip(found, errors, strict=True)
        ]
        rows += [(atom, 0, atom, 0) for atom in atoms if not any(row[0] <= atom <= row[2] for row in rows)]
        ends = np.array(sorted(rows), dtype=float)
        return ends[:, 0::2], ends[:, 1::2]

    def _end(self, rank: int, side: int, effective: float, batch_error: float) -> tuple[float, float]:
        """The lower (side 0) or upper end of a piece, moved to a bound that it all but touches, and its error."""
        x, bound = self.continuous[::-1] if side else self.continuous, self.bounds[side]
        if (len(x) - 1 - rank if side else rank) < 3 and abs(x[0] - bound) <= abs(x[min(20, len(x) - 1)] - x[0]):
            return bound, max(abs(x[2] - bound), batch_error)
        # An end settles only as the cube root of the number of draws, where a quantile settles as the square root.
        usual = _quantile_error(self.continuous, rank, effective, False) * max(1, effective ** (1 / 6) / 2)
        return self.continuous[rank], max(usual, batch_error)

    def mode(self) -> tuple[float, float]:
        """The heaviest atom, or else the peak of the smoothed density; and its error."""
        atoms, counts = self.atoms
        refuse_piled_draws(self.piled)
        if self.is_flat(0.8):
            raise NoAnswer(_NO_SINGLE_MODE)
        if len(atoms):
            best = np.argmax(counts)
            noise = np.sqrt((counts[best] + counts) * len(self.ordered) / self.effective)
            rivals = atoms[counts[best] - counts < 3 * noise]
            if len(rivals) < 4 or not self.as_continuum:
                return atoms[best], np.abs(rivals - atoms[best]).max() / 2
            peak, error = self.as_continuum.mode()
            return float(self._nearest_atoms(peak)), math.hypot(error, self.step / 2)
        # The slope of a density needs a wider kernel than its height does.
        broad = replace(self.smoother, bandwidth=self.smoother.bandwidth * self.effective ** (1 / 5 - 1 / 7))
        peak = self._peak(broad, self.values)
        self._refuse_rival_peaks(broad)
        parts = [self._peak(broad, part) for part in np.array_split(self.values, 8)]
        bias = abs(peak - self._peak(self.smoother, self.values))
        error = math.hypot(float(np.std(parts, ddof=1)) / math.sqrt(8), bias, broad.bandwidth / 20)
        self._refuse_spike(peak, error)
        return peak, error

    def _refuse_spike(self, peak: float, error: float) -> None:
        """Raise `NoAnswer` if a few draws lie far closer together elsewhere, in a peak that smoothing flattens."""
        distinct, few = np.unique(self.ordered), budgets.DRAWS_OF_A_SPIKE
        if len(distinct) > few:
            widths = distinct[few:] - distinct[:-few]
            start, height = widths.argmin(), self.smoother.density(np.array([peak]), self.values)[0]
            is_taller = few > budgets.SPIKE_HEIGHT_RATIO * height * len(distinct) * widths[start]
            if is_taller and abs(distinct[start] - peak) > 3 * error:
                raise NoAnswer(f"The draws show a peak near {distinct[start]:.4g} that is too narrow to measure.")

    def _refuse_rival_peaks(self, smoother: KernelSmoother) -> None:
        """Raise `NoAnswer` unless one of the clear modes is clearly the highest."""
        parts = np.split(self.ordered, intervals.cuts_between_modes(self.ordered, self.effective)[1:-1])
        if len(parts) > 1:
            second, top = sorted(smoother.density(part[:: 1 + len(part) // 50], self.values).max() for part in parts)[
                -2:
            ]
            # A Gaussian kernel's estimate has a variance of about 0.3 times the density, over the draws in its width.
            if top - second < 3 * math.sqrt(0.3 * (top + second) / (self.effective * smoother.bandwidth)):
                raise NoAnswer(_NO_SINGLE_MODE)

    def _peak(self, smoother: KernelSmoother, draws: np.ndarray) -> float:
        edges = [edge for edge in (smoother.low, smoother.high) if math.isfinite(edge)]
        points = np.append(self.ordered[np.linspace(0, len(self.ordered) - 1, 100).astype(int)], edges)
        best = points[np.argmax(smoother.density(points, draws))]
        points = np.clip(best + smoother.bandwidth * np.linspace(-1, 1, 101), smoother.low, smoother.high)
        return float(points[np.argmax(smoother.density(points, draws))])

    def density(self, at: float) -> tuple[float, float]:
        """The density, or the probability if there are only atoms; and its error."""
        if not len(self.continuous):
            hits = np.isclose(self.values, at, rtol=1e-13, atol=0)[None]
            if self.as_continuum and hits.sum() < 10 and self.bounds[0] <= at <= self.bounds[1]:
                raise NoAnswer(_TOO_FEW_DRAWS)
            return float(hits.mean()), float(self.sample.error_of_probability(hits)[0])
        if at in self.atoms[0]:
            refuse_piled_draws(self.piled)
            raise NoAnswer(AT_POINT_MASS)
        if not self.bounds[0] <= at <= self.bounds[1]:
            return 0.0, 0.0
        smooth = ~np.isin(self.values, self.atoms[0])
        narrow = replace(self.smoother, bandwidth=self.smoother.bandwidth / 2)
        rough, weights = (each.weights(np.array([at]), self.values) * smooth for each in (self.smoother, narrow))
        # Halving the bandwidth leaves a quarter of the bias, which is a third of the change.
        bias, unseen = (rough.mean() - weights.mean()) / 3, 1 / (self.effective * self.smoother.bandwidth)
        value, error = float(weights.mean()), math.hypot(self.sample.error_of_mean(weights)[0], bias, unseen)
        if value < budgets.CLEAR_STANDARD_ERRORS * error:
            raise NoAnswer(_TOO_FEW_DRAWS)
        if abs(3 * bias) > max(0.2 * value, 3 * error - 3 * abs(bias)):
            raise NoAnswer("The density changes too fast here for draws to measure it.")
        return value, error

    def shape(self, window: tuple[float, float] | None) -> DensityCurve:
        (atoms, counts), x = self.atoms, self.continuous
        shown = np.isfinite(atoms) if window is None else (window[0] <= atoms) & (atoms <= window[1])
        refuse_piled_draws(self.piled, budgets.ROUNDED_DRAWS_UNPLOTTED)
        shown &= not self.piled
        points = DensityCurve(values=atoms[shown], masses=counts[shown] / len(self.ordered))
        if not len(x):
            return points
        smoother = self.smoother
        if window is None:
            far_low, low, high, far_high = np.quantile(x, [0.0005, 0.05, 0.95, 0.9995])
            reach, margin = 2 * (high - low), smoother.bandwidth
            window = max(far_low, low - reach) - margin, min(far_high, high + reach) + margin
        low, high = max(window[0], smoother.low), min(window[1], smoother.high)
        if low >= high:
            return points
        # Points at quantiles keep a narrow peak from falling between the even ones.
        at = np.concatenate([np.linspace(low, high, _CURVE_POINTS), x[:: max(1, len(x) // 100)]])
        at = np.unique(at[(low <= at) & (at <= high)])
        return replace(points, x=at, density=smoother.density(at, x) * self.continuous_share)
