"""Replicates and forecasts of series, with the coefficient c held at 1/2."""

import numpy as np
import pytest
from support import analysis_of, ask, node

from specrunner.errors import SpecError

N = 6
DATA = "y: [1, 9, 4, 7, 3, 8], x: [2, 5, 1, 6, 0, 3], g: [a, b, a, b, a, b], s: [u, v, v, u, v, u]"


def series(*lines, data=DATA, derived="past: lag(y)"):
    likelihood = "".join(f"  {line}\n" for line in lines)
    return analysis_of(
        f"data: {{{data}}}\npriors:\n  c: Choice([0.5])\nderived:\n  {derived}\nlikelihood:\n{likelihood}"
    )


def draws(analysis, expression):
    return analysis.posterior.draws([node(analysis, expression)], 4000)[0]


def assert_means(found, expected):
    assert (np.abs(found.mean(axis=0) - expected) <= 4.5 * found.std(axis=0) / len(found) ** 0.5 + 1e-9).all()


def recursion(start, step):
    y = list(start)
    while len(y) < N:
        y.append(step(y))
    return y


@pytest.mark.parametrize(
    ("law", "expected"),
    [
        ("Normal(c * lag(y), sd=1)", recursion([1], lambda y: y[-1] / 2)),
        ("Normal(c * past + row, sd=1)", recursion([1], lambda y: y[-1] / 2 + len(y))),
        ("Normal(c * lag(y) - lag(y, 2), sd=1)", recursion([1, 9], lambda y: y[-1] / 2 - y[-2])),
        ("Normal(c * lag(lag(y)), sd=1)", recursion([1, 9], lambda y: y[-2] / 2)),
        ("Normal(c * lag(y, by=g), sd=1)", recursion([1, 9], lambda y: y[-2] / 2)),
        ("Normal(c * lag(y - mean(y)), sd=1)", recursion([1], lambda y: (y[-1] - 32 / 6) / 2)),
        ("Normal(columns(1, past) @ [3, c], sd=1)", recursion([1], lambda y: 3 + y[-1] / 2)),
        ("Normal(c * lag(cumsum(y)), sd=1)", recursion([1], lambda y: sum(y) / 2)),
        ("Poisson(2 + c * lag(y))", recursion([1], lambda y: 2 + y[-1] / 2)),
        ("Binomial(40 - cumsum(y) + y, c)", recursion([], lambda y: (40 - sum(y)) / 2)),
    ],
)
def test_each_row_follows_its_replicated_past(law, expected):
    assert_means(draws(series(f"y: {law}"), "rep(y)"), expected)


def test_a_missing_row_is_replicated_too():
    analysis = series("y: Normal(c * lag(y), sd=1)", data="y: [8, 9, NA, 7, 3, 8]")
    assert_means(draws(analysis, "rep(y)"), recursion([8], lambda y: y[-1] / 2))


def test_series_feed_each_other():
    analysis = series("y: Normal(c * lag(x), sd=1)", "x: Normal(y + 1, sd=1)")
    assert_means(draws(analysis, "rep(y)[row > 0]"), [1, 1, 1, 1, 1])
    assert draws(analysis, "(rep(x) - rep(y))[5]").std() == pytest.approx(1, rel=0.06)


def test_a_markov_chain_of_labels():
    analysis = series('s: Categorical(u=where(lag(s) == "u", 0.9, c), v=where(lag(s) == "u", 0.1, c))')
    assert_means(draws(analysis, 'rep(s) == "u"'), recursion([1], lambda p: 0.5 + 0.4 * p[-1]))


def test_a_vector_autoregression():
    data = "y: [[8, 4], [1, 2], [3, 4]], A: [[0, 1], [1, 0]]"
    analysis = series("y: MvNormal(c * lag(y) @ A, covariance=[[1, 0], [0, 1]])", data=data)
    assert_means(draws(analysis, "rep(y)"), [[8, 4], [2, 4], [2, 1]])


def test_a_long_walk_spreads_as_the_root_of_its_length():
    analysis = series("y: Normal(lag(y), sd=c)", data="z: 0", derived="y: range(0, 900)")
    assert draws(analysis, "rep(y)[900] - rep(y, id=2)[900]").std() == pytest.approx(15 * 2**0.5, rel=0.06)


def test_a_past_that_the_replicate_does_not_give_is_refused():
    with pytest.raises(SpecError, match="cannot be replicated"):
        node(series("z: Normal(c * log(lag(y)), sd=1)", derived="z: log(y)"), "rep(z)")


def test_a_forecast_continues_its_own_group():
    analysis = series("y: Normal(c * lag(y, by=g), sd=1)")
    assert_means(draws(analysis, 'new(y, g=["b", "a"])'), [4, 1.5])
    assert_means(draws(analysis, 'new(y, g="a", ahead=2)'), 0.75)
    for call, words in [("new(y)", "g varies by row"), ("new(y, g=unseen)", "no series|never was")]:
        with pytest.raises(SpecError, match=words):
            node(analysis, call)


def test_a_filtered_series_is_forecast_from_its_last_row():
    analysis = series("z: Normal((c * lag(y))[row < 4], sd=1)", derived="z: y[row < 4]")
    assert_means(draws(analysis, "new(z)"), 3.5)


def test_heavy_tailed_steps_leave_a_series_without_a_variance():
    found = ask(series("y: StudentT(df=2, location=c * lag(y), scale=1)"), "SD(rep(y)[3])")
    assert found.value is None
    assert "does not exist" in found.reason


def test_each_row_of_a_table_is_a_series_of_its_own():
    analysis = series("y: Normal(c * past, sd=1)", data="y: [[8, 1, 1], [4, 2, 2]]", derived="past: lag(y, over=1)")
    assert_means(draws(analysis, "rep(y)"), [[8, 4, 2], [4, 2, 1]])


def test_a_running_sum_within_groups():
    analysis = series("y: Normal(c * lag(cumsum(y, by=g), by=g), sd=1)")
    assert_means(draws(analysis, "rep(y)"), recursion([1, 9], lambda y: sum(y[len(y) % 2 :: 2]) / 2))
