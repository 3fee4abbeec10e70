"""Indexing by a lag. From state 0 the chain stays three times and leaves once; in state 1 it stays twice."""

import numpy as np
import pytest
from scipy.special import betaln
from support import analysis_of, ask, assert_answers

from specrunner.errors import SpecError

NUMBERS, WORDS = "[0, 0, 0, 0, 1, 1, 1]", "[dry, dry, dry, dry, wet, wet, wet]"
# The chances of going to state 1 are Beta(2, 4) and Beta(3, 1), and the second has E(p²) = 3/5.
FROM_0, FROM_1 = 1 / 3, 3 / 4
IN_TWO_STEPS = 3 / 5 + (1 - FROM_1) * FROM_0


def chain(states, prior, likelihood, more=""):
    return analysis_of(f"data:\n  s: {states}\n  {more}\npriors:\n  {prior}\nlikelihood:\n  s: {likelihood}\n")


def test_the_first_state_is_conditioned_on():
    expected = {"E(p)": [FROM_0, FROM_1], "E(new(s))": FROM_1, "LogEvidence()": betaln(2, 4) + betaln(3, 1)}
    assert_answers(chain(NUMBERS, "p[2]: Beta(1, 1)", "Bernoulli(p[lag(s, 1)])"), expected)


@pytest.mark.parametrize(
    ("states", "prior", "likelihood", "second"),
    [
        (NUMBERS, "p[2]: Beta(1, 1)", "Bernoulli(p[lag(s)])", "1"),
        (WORDS, "T[s, s]: Dirichlet(1)", "Categorical(T[lag(s)])", '"wet"'),
    ],
)
def test_a_forecast_passes_through_the_unknown_state_between(states, prior, likelihood, second):
    found = ask(chain(states, prior, likelihood), f"P(new(s, ahead=2) == {second})")
    assert np.abs(found.value - IN_TWO_STEPS) <= 4 * found.error + 1e-9


@pytest.mark.parametrize(("other", "words"), [("[0, NA, 1]", "g is missing"), ("[0, 2, 1]", "no element labelled 2")])
def test_a_lag_excuses_no_other_gap(other, words):
    with pytest.raises(SpecError, match=words):
        chain("[0, 1, 1]", "p[2]: Beta(1, 1)", "Bernoulli(p[lag(g)])", f"g: {other}")
