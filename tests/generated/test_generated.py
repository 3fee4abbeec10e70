"""A quick part of the comparison with brute force: each kind, and seeds that once showed a fault."""

from collections import Counter

import pytest
from generated.cases import KINDS
from generated.comparison import faults_of

BY_NAME = {kind.__name__: kind for kind in KINDS}
ONCE_WRONG = {
    "vague_rates": [57],
    "given_density": [82],
    "growth_curve": [96, 3120],
    "one_unknown": [113, 380, 676, 1350, 1749],
    "two_proportions": [182],
    "cycle": [265],
    "polynomial_far_from_zero": [398, 650],
    "narrow_component": [2, 3, 10966],
    "spike_in_space": [0, 1, 21, 25, 23581],
    "two_lines": [24268],
    "steep_change": [21674],
}
SLOW = ("narrow_component", "noisy_cycle", "steep_change", "two_lines")
SEEDS = [
    *((kind.__name__, seed) for seed, kind in enumerate(KINDS) if kind.__name__ not in SLOW),
    *((name, seed) for name, seeds in ONCE_WRONG.items() for seed in seeds),
]


@pytest.mark.parametrize(("name", "seed"), SEEDS)
def test_every_number_is_right_within_its_error(name, seed):
    tally = Counter()
    assert list(faults_of(seed, tally, BY_NAME[name])) == []
    assert tally["integrated answers"] + tally["drawn answers"] + tally["refused"] + tally["runs withheld"] > 0
