"""A query of a censored row is about its unseen value. With lifetimes 3, 7 and over 10, the rate is Gamma(4, 21)."""

import pytest
from scipy import integrate, stats
from support import analysis_of, ask, assert_answers

from specrunner.errors import SpecError


def lifetimes(times="[3, 7, 10]", derived="hours: 24 * t", more=""):
    return analysis_of(f"""
        data: {{t: {times}, running: [0, 0, 1], z: [1, 2, 3]}}
        priors:
          r: Gamma(2, rate=1)
        derived:
          {derived}
        likelihood:
          t: Censored(Exponential(rate=r), right=running)
          {more}
    """)


def assert_near(analysis, expected):
    for query, truth in expected.items():
        found = ask(analysis, query)
        assert abs(found.value - truth) <= 4 * found.error + 1e-6, query


def test_a_censored_lifetime_goes_on():
    analysis = lifetimes()
    assert_answers(analysis, {"E(r)": 4 / 21, "E(t[1])": 7, "sum(t)": 20, "P(t[2] > 12)": (21 / 23) ** 4})
    assert_near(analysis, {"E(t[2])": 17, "E(hours[2])": 24 * 17, "E(sum(t))": 27, "P(t[2] < 10)": 0})
    assert analysis.posterior.method == "exact"


def test_beside_a_missing_row():
    assert_near(lifetimes("[NA, 7, 10]"), {"P(t[0] > 2)": 0.9**3, "P(t[2] > 12)": 0.9**3})


def test_each_side_keeps_to_its_own():
    analysis = analysis_of("""
        data: {y: [-1, 0.5, 2]}
        priors:
          m: Normal(0, sd=1)
        likelihood:
          y: Censored(Normal(m, sd=1), left=y == -1, right=y == 2)
    """)
    normal = stats.norm

    def mean(f):
        def weight(m):
            return normal.pdf(m) * normal.cdf(-1, m) * normal.pdf(0.5, m) * normal.sf(2, m)

        return integrate.quad(lambda m: f(m) * weight(m), -5, 5)[0] / integrate.quad(weight, -5, 5)[0]

    below = mean(lambda m: m - normal.pdf(-1, m) / normal.cdf(-1, m))
    above = mean(lambda m: m + normal.pdf(2, m) / normal.sf(2, m))
    assert_near(analysis, {"E(y[0])": below, "E(y[2])": above})


def test_a_censored_count_may_equal_its_bound():
    analysis = analysis_of("data: {y: 2}\npriors:\n  r: Choice([1])\nlikelihood:\n  y: Censored(Poisson(r), right=1)")
    assert_near(analysis, {"P(y == 2)": stats.poisson.pmf(2, 1) / stats.poisson.sf(1, 1)})


def test_a_point_mass_at_the_bound_counts():
    analysis = analysis_of("""
        data: {y: 1.5}
        priors:
          w: Beta(1, 1)
        likelihood:
          y: Censored(Mixture([w, 1 - w], [Point(1.5), Normal(1.5, sd=1)]), right=1)
    """)
    assert_near(analysis, {"E(w)": 5 / 9, "P(y == 1.5)": 2 / 3})


def test_the_prior_knows_nothing_of_a_bound():
    assert "is observed" in ask(lifetimes(), "Prior(E(t[2]))").reason


def test_a_bound_is_no_predictor():
    with pytest.raises(SpecError, match="use a bound"):
        lifetimes(more="z: Normal(r * t, sd=1)")


def test_the_column_behind_a_censored_response_is_refused():
    analysis = analysis_of("""
        data: {t: [3, 10]}
        priors:
          m: Normal(0, sd=1)
        derived:
          y: log(t)
        likelihood:
          y: Censored(Normal(m, sd=1), right=t >= 10)
    """)
    assert "only bounds" in ask(analysis, "E(t[1])").reason
