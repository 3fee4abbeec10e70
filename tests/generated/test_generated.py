"""A quick part of the comparison with brute force: each kind twice, and seeds that once showed a fault."""

from collections import Counter

import pytest
from generated.cases import KINDS
from generated.comparison import faults_of


@pytest.mark.parametrize("seed", [*range(2 * len(KINDS)), 57, 82, 96, 113, 182, 265, 380, 398, 676, 1350, 1749, 3120])
def test_every_number_is_right_within_its_error(seed):
    tally = Counter()
    assert list(faults_of(seed, tally)) == []
    assert tally["integrated answers"] + tally["drawn answers"] + tally["refused"] > 0
