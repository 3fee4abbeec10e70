"""The shortest sets that hold a given number of draws. Draws come in increasing order, and pieces as their ranks."""

import math
from itertools import pairwise

import numpy as np

from specrunner import budgets

type Piece = tuple[int, int]


def cuts_between_modes(ordered: np.ndarray, effective: float) -> list[int]:
    """The ranks that cut the draws into one stretch for each clear mode, both ends included."""
    count, cells = len(ordered), int(min(200, effective / 50))
    if cells < 3:
        return [0, count]
    edges = np.linspace(0, count - 1, cells + 1).astype(int)
    with np.errstate(all="ignore"):
        sparseness = np.log(np.diff(ordered[edges]))
    # Cells of equal mass have log widths with this much noise, so a rise and fall of several times it is a valley.
    clear = 7.5 * math.sqrt(cells / effective)
    cuts, densest, valley = [0], sparseness[0], 0
    for cell, width in enumerate(sparseness):
        if sparseness[valley] - max(densest, width) > clear:
            gaps = np.diff(ordered[edges[valley] : edges[valley + 1] + 1])
            cuts.append(int(edges[valley] + np.argmax(gaps)) + 1)
            densest, valley = width, cell
        elif width < densest:
            densest, valley = width, cell
        elif width > sparseness[valley]:
            valley = cell
    return [*cuts, count]


def shortest(ordered: np.ndarray, held: int) -> tuple[float, Piece]:
    """The length and the ranks of the shortest interval that holds so many draws."""
    with np.errstate(invalid="ignore"):
        widths = np.nan_to_num(ordered[held - 1 :] - ordered[: len(ordered) - held + 1], posinf=np.inf)
    first = int(np.argmin(widths))
    return float(widths[first]), (first, first + held - 1)


def is_flat(ordered: np.ndarray, share: float, effective: float) -> bool:
    """Whether the shortest interval with this share of the draws is no denser than the rest, as far as they show."""
    if len(cuts_between_modes(ordered, effective)) > 2:
        return False
    length, whole = shortest(ordered, math.ceil(share * len(ordered)))[0], ordered[-1] - ordered[0]
    noise = math.sqrt((1 - share) / (share * effective))
    return bool(0 < whole < math.inf and length > share * whole * (1 - min(budgets.CLEAR_STANDARD_ERRORS * noise, 0.1)))


def ends_on_a_plateau(counts: np.ndarray, held: int, effective: float) -> bool:
    """Whether the commonest values reach so many draws among several whose counts cannot be told apart."""
    ranked = np.sort(counts)[::-1]
    last = int(np.searchsorted(np.cumsum(ranked), held))
    tied = np.abs(ranked - ranked[last]) < 3 * np.sqrt((ranked + ranked[last]) * counts.sum() / effective)
    return bool(tied.sum() > 2 and tied[last + 1 :].any() and ranked[tied].sum() > 0.25 * counts.sum())


def spread_out(values: np.ndarray, step: float) -> np.ndarray:
    """Draws on a lattice, with the ties at each value spread evenly over the step around it."""
    order = np.lexsort((np.random.default_rng(0).random(len(values)), values))
    first, after = (np.searchsorted(values[order], values[order], side) for side in ("left", "right"))
    spread = values.copy()
    spread[order] += step * ((np.arange(len(values)) - first + 0.5) / (after - first) - 0.5)
    return spread


def shortest_pieces(ordered: np.ndarray, held: int, cuts: list[int]) -> list[Piece]:
    """At most one piece from each stretch between cuts, with the draws shared out to give the least total length."""
    length, whole = shortest(ordered, held)
    if len(cuts) == 2:
        return [whole]
    unit = max(1, held // budgets.HDI_SHARES)
    # For each number of draws, rounded to units: the least length, the draws really held, and the pieces.
    best: dict[int, tuple[float, int, list[Piece]]] = {0: (0.0, 0, [])}
    for start, stop in pairwise(cuts):
        options = []
        for size in {*range(unit, stop - start, unit), stop - start}:
            width, (first, last) = shortest(ordered[start:stop], size)
            options.append((width, size, (start + first, start + last)))
        for so_far, has, pieces in list(best.values()):
            for width, size, piece in options if has < held else ():
                key = -1 if has + size >= held else (has + size) // unit
                if key not in best or so_far + width < best[key][0]:
                    best[key] = (so_far + width, has + size, [*pieces, piece])
    if -1 not in best or best[-1][0] > 0.99 * length:
        return [whole]
    return _with_widest_gaps(ordered, best[-1][2])


def _with_widest_gaps(ordered: np.ndarray, pieces: list[Piece]) -> list[Piece]:
    """The pieces with each gap slid to where it is widest, since a cut marks its valley only roughly."""
    moved = pieces[:1]
    for first, last in pieces[1:]:
        start, skipped = moved[-1][0], first - moved[-1][1]
        end = start + int(np.argmax(ordered[start + skipped : last + 1] - ordered[start : last + 1 - skipped]))
        moved[-1:] = [(start, end), (end + skipped, last)]
    return moved


def errors_of_ends(values: np.ndarray, share: float, cuts: np.ndarray, pieces: int) -> np.ndarray:
    """The standard errors of the ends, from eight batches of the draws as they came. `cuts` are values here.

    A shortest set settles only as the cube root of the number of draws, and more slowly still on a plateau.
    """
    ends = []
    for part in map(np.sort, np.array_split(values, 8)):
        ranks = sorted({0, *np.searchsorted(part, cuts).tolist(), len(part)})
        found = shortest_pieces(part, math.ceil(share * len(part)), ranks) if len(part) else []
        if len(found) == pieces:
            ends.append(part[np.array(found)])
    return np.std(ends, axis=0, ddof=1) / 2 if len(ends) > 2 else np.zeros((pieces, 2))


def smallest_set(values: np.ndarray, counts: np.ndarray, held: int, whole: bool) -> np.ndarray:
    """The commonest of some increasing values, until they hold enough draws, as rows of (first, last) neighbours."""
    order = np.argsort(-counts, kind="stable")
    chosen = np.sort(order[: np.searchsorted(np.cumsum(counts[order]), held) + 1])
    apart = np.diff(values[chosen] if whole else chosen) > 1
    return values[np.column_stack([chosen[np.append(True, apart)], chosen[np.append(apart, True)]])]
