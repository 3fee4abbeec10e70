"""Discrete values that are not whole numbers, or have no probability."""

import numpy as np
import pytest
from support import analysis_of, ask, assert_answers


@pytest.mark.parametrize(
    "prior",
    [
        "Choice([0.5, 0.8])",
        "Choice([0.2, 0.5, 0.8], weights=[0, 1, 1])",
        "Truncated(Choice([0.2, 0.5, 0.8]), lower=0.3)",
        "Mixture([0.5, 0.5], [Point(0.5), Point(0.8)])",
    ],
)
def test_one_prior_in_several_forms(prior):
    analysis = analysis_of(f"""
        data: {{y: 1}}
        priors:
          p: {prior}
          other: {prior}
          k: Poisson(1)
        likelihood:
          y: Bernoulli(p)
        questions:
          idle: E(other + k)
    """)
    assert analysis.posterior.method == "exact"
    expected = {
        "exp(LogEvidence())": 0.65,
        "P(p > 0.6)": 8 / 13,
        "P(other > 0.6 and k > 0)": (1 - np.exp(-1)) / 2,
        "E(k * p * (other > 0.6))": (0.25 + 0.64) / 1.3 / 2,
    }
    assert_answers(analysis, expected)


def test_a_threshold_beside_a_sum_over_other_states():
    analysis = analysis_of("""
        data: {g: [A, B], y: [1, 0]}
        priors:
          p[g]: Choice([0.2, 0.5, 0.8])
        likelihood:
          y: Bernoulli(p[g])
    """)
    assert_answers(analysis, {'E(new(y, g=unseen) | p["A"] > 0.65)': 0.5})


def test_censoring_at_a_fraction():
    analysis = analysis_of("""
        data: {y: [0.5, 0.8], censored: [1, 0]}
        priors:
          w: Beta(1, 1)
        likelihood:
          y: Censored(Choice([0.2, 0.5, 0.8], weights=[w, (1 - w) / 2, (1 - w) / 2]), right=censored)
    """)
    assert_answers(analysis, {"E(w)": 1 / 4})


def test_the_table_of_a_constant_has_one_value():
    analysis = analysis_of("priors: {p: 'Beta(1, 1)'}")
    assert [ask(analysis, query).value for query in ("Table(0)", 'Table("u")')] == [{"0": 1}, {"u": 1}]
