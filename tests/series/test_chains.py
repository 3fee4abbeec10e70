"""Chains against dense normal algebra and against sums over every path."""

from itertools import product

import numpy as np
import pytest
from scipy import stats
from support import analysis_of, ask, assert_answers, node

import specrunner
from specrunner.outputs.checking.row_effects import integrated_log_likelihood, row_effect_of

Y = np.array([0.3, -0.4, 1.1, 2.0, 1.4, 2.9, 2.2, 3.5])
N = len(Y)


def listed(values):
    return "[" + ", ".join("NA" if np.isnan(x) else repr(float(x)) for x in values) + "]"


def conditioned(mean, covariance, design, noise, y):
    """The mean and covariance of a normal vector given y = design x + noise, and the log density of y."""
    seen = ~np.isnan(y)
    design, y = design[seen], y[seen]
    spread = design @ covariance @ design.T + noise**2 * np.eye(len(y))
    gain = covariance @ design.T @ np.linalg.inv(spread)
    evidence = stats.multivariate_normal(design @ mean, spread).logpdf(y)
    return mean + gain @ (y - design @ mean), covariance - gain @ design @ covariance, evidence


def prior_of(slopes, shifts, sds):
    """The mean and covariance of x = slopes x + shifts + sds × noise."""
    inverse = np.linalg.inv(np.eye(len(slopes)) - slopes)
    return inverse @ shifts, inverse @ np.diag(np.square(sds)) @ inverse.T


def state_space(priors, mean="x", y=Y, data="", **inference):
    text = f"data:\n  y: {listed(y)}\n  {data}\npriors:\n  {priors}\nlikelihood:\n  y: Normal({mean}, sd=0.7)"
    return analysis_of(text, **inference)


@pytest.mark.parametrize("gaps", [[], [0, 3, 4, 7]])
def test_an_autoregressive_state_with_drift(gaps):
    y = np.where(np.isin(np.arange(N), gaps), np.nan, Y)
    analysis = state_space("x[row]: Chain(Normal(1, sd=3), Normal(0.2 + 0.8 * lag(x), sd=0.5))", y=y)
    prior = prior_of(0.8 * np.eye(N + 3, k=-1), np.r_[1, [0.2] * (N + 2)], np.r_[3, [0.5] * (N + 2)])
    mean, covariance, evidence = conditioned(*prior, np.eye(N, N + 3), 0.7, y)
    sd = np.sqrt(np.diag(covariance))
    forecast = stats.norm(mean[-1], np.hypot(sd[-1], 0.7))
    expected = {
        "E(x)": mean[:N],
        "SD(x)": sd[:N],
        "LogEvidence()": evidence,
    }
    expected["Var(x[1] - x[5])"] = covariance[1, 1] + covariance[5, 5] - 2 * covariance[1, 5]
    expected |= {"P(x[3] > 1)": stats.norm(mean[3], sd[3]).sf(1), "SD(new(x, ahead=3))": sd[-1]}
    expected |= {"ETI(new(y, ahead=3), 0.9)": forecast.interval(0.9)}
    assert_answers(analysis, expected | ({"SD(y[3])": np.hypot(sd[3], 0.7)} if gaps else {}))


def test_a_level_with_a_slope_of_its_own():
    analysis = state_space(
        "x[row]: Chain(Normal(0, sd=5), Normal(lag(x) + lag(b), sd=0.3))\n"
        "  b[row]: Chain(Normal(0, sd=1), Normal(lag(b), sd=0.1))"
    )
    back = np.eye(N, k=-1)
    sds = np.r_[5, [0.3] * (N - 1), 1, [0.1] * (N - 1)]
    prior = prior_of(np.block([[back, back], [0 * back, back]]), np.zeros(2 * N), sds)
    mean, covariance, evidence = conditioned(*prior, np.eye(N, 2 * N), 0.7, Y)
    both = np.isin(np.arange(2 * N), [N - 1, 2 * N - 1])
    assert [step.how for step in analysis.posterior.reductions[0].steps] == ["kalman"]
    expected = {"E(b)": mean[N:], "SD(b)": np.sqrt(np.diag(covariance))[N:], "LogEvidence()": evidence}
    assert_answers(analysis, expected | {"Var(new(y))": both @ covariance @ both + 0.3**2 + 0.7**2})


def test_second_differences_within_groups_beside_a_coefficient():
    group, z = np.array([0, 1, 0, 0, 1, 1, 0, 1]), np.array([1.0, 0, 2, 1, -1, 0, 3, 1])
    analysis = state_space(
        "x[row]: Chain(Normal(0, sd=2), Normal(2 * lag(x, by=g) - lag(x, 2, by=g), sd=0.4))\n  c: Normal(0, sd=3)",
        mean="x + c * z",
        data=f"g: {group.tolist()}\n  z: {listed(z)}",
    )
    slopes, sds = np.zeros((N + 1, N + 1)), np.r_[[2.0] * N, 3]
    for rows in (np.flatnonzero(group == g) for g in (0, 1)):
        slopes[rows[2:], rows[1:-1]], slopes[rows[2:], rows[:-2]], sds[rows[2:]] = 2, -1, 0.4
    mean, covariance, evidence = conditioned(*prior_of(slopes, np.zeros(N + 1), sds), np.c_[np.eye(N), z], 0.7, Y)
    sd = np.sqrt(np.diag(covariance))
    expected = {"E(x)": mean[:N], "SD(x)": sd[:N], "E(c)": mean[N], "SD(c)": sd[N], "LogEvidence()": evidence}
    assert_answers(analysis, expected | {"E(new(y, g=0, z=2))": 2 * mean[6] - mean[3] + 2 * mean[N]})


def test_a_long_chain_with_an_unknown_drift_needs_no_draws():
    n = 400
    y = np.cumsum(np.random.default_rng(0).normal(0.3, 1, n))
    analysis = state_space("c: Normal(0, sd=1)\n  x[row]: Chain(Normal(0, sd=2), Normal(c + lag(x), sd=0.5))", y=y)
    slopes = np.eye(n + 2, k=-1)
    slopes[1:, 0] = np.arange(n + 1) > 0
    steps, seen = (np.eye(n + 2) - slopes) / np.r_[1, 2, [0.5] * n][:, None], np.eye(n, n + 2, k=1) / 0.7
    covariance = np.linalg.inv(steps.T @ steps + seen.T @ seen)
    mean = covariance @ seen.T @ y / 0.7
    expected = {"E(c)": mean[0], "E(x[200])": mean[201], "Var(x)": np.diag(covariance)[1:-1]}
    assert_answers(analysis, expected | {"Var(new(x))": covariance[-1, -1]})


def test_several_observations_at_each_time():
    year = np.array([2001, 2003, 2001, 2002, 2003, 2003, 2004, 2004])
    analysis = state_space(
        "x[year]: Chain(Normal(0, sd=2), Normal(lag(x), sd=0.5))", mean="x[year]", data=f"year: {year.tolist()}"
    )
    prior = prior_of(np.eye(4, k=-1), np.zeros(4), [2, 0.5, 0.5, 0.5])
    mean, covariance, evidence = conditioned(*prior, np.eye(4)[year - 2001], 0.7, Y)
    expected = {"E(x)": mean, "LogEvidence()": evidence, "E(new(y, year=2002))": mean[1]}
    assert_answers(analysis, expected | {"Var(new(y, ahead=2))": covariance[3, 3] + 0.5 + 0.49})


@pytest.mark.parametrize("step", [1e-9, 1e7])
def test_the_filter_keeps_its_digits_at_any_step_size(step):
    analysis = state_space(f"x[row]: Chain(Normal(0, sd=1e7), Normal(lag(x), sd={step}))")
    tied = step < 1
    assert_answers(analysis, {"E(x)": [Y.mean()] * N if tied else Y, "SD(x[3])": 0.7 / np.sqrt(N if tied else 1)})


@pytest.mark.parametrize("method", ["auto", "mcmc"])
def test_an_unknown_step_size(method):
    analysis = state_space("s: Uniform(0, 3)\n  x[row]: Chain(Normal(0, sd=3), Normal(lag(x), sd=s))", method=method)
    points, weights = np.polynomial.legendre.leggauss(60)
    s = 1.5 * (points + 1)
    fits = [conditioned(*prior_of(np.eye(N, k=-1), np.zeros(N), np.r_[3, [x] * (N - 1)]), np.eye(N), 0.7, Y) for x in s]
    weights = weights * np.exp([fit[2] for fit in fits])
    for query, values in {"E(s)": s, "E(x[2])": [fit[0][2] for fit in fits]}.items():
        found = ask(analysis, query)
        assert found.drawn == (method == "mcmc")
        assert abs(found.value - np.average(values, weights=weights)) < (4 * found.error if found.drawn else 1e-6)


MOVES = np.array([[0.7, 0.3, 0.0], [0.2, 0.5, 0.3], [0.1, 0.1, 0.8]])
OPENING, RATES, COUNTS = np.array([0.5, 0.3, 0.2]), np.array([1.0, 4, 9]), np.array([0, 3, 8, np.nan, 2, 5])
PATHS = np.array(list(product(range(3), repeat=len(COUNTS))))


def hidden(step="T[lag(z)]", rate="rate[z]", data=""):
    return analysis_of(
        f"data:\n  y: {listed(COUNTS)}\n  T: {MOVES.tolist()}\n  rate: {RATES.tolist()}\n  {data}\n"
        f"priors:\n  z[row]: Chain(Categorical({OPENING.tolist()}), Categorical({step}))\n"
        f"likelihood:\n  y: Poisson({rate})"
    )


def path_weights(groups, rates):
    weights = np.nanprod(stats.poisson.pmf(COUNTS, rates), axis=1)
    for rows in groups:
        weights *= OPENING[PATHS[:, rows[0]]] * MOVES[PATHS[:, rows[:-1]], PATHS[:, rows[1:]]].prod(axis=1)
    return weights / weights.sum(), np.log(weights.sum())


def test_a_hidden_chain_with_three_states_and_a_gap():
    analysis, (chances, evidence) = hidden(), path_weights([range(6)], RATES[PATHS])
    ahead = chances @ np.linalg.matrix_power(MOVES, 3)[PATHS[:, -1]]
    expected = {"P(z == 1)": chances @ (PATHS == 1), "LogEvidence()": evidence, "E(y[3])": chances @ RATES[PATHS[:, 3]]}
    expected |= {"P(new(z, ahead=3) == 2)": ahead[2], "E(new(y, ahead=3))": ahead @ RATES}
    assert_answers(analysis, expected | {"P(z[2] == z[3])": chances @ (PATHS[:, 2] == PATHS[:, 3])})
    (paths,) = analysis.posterior.draws([node(analysis, "z")], 20_000)
    for t in range(5):
        found = np.bincount((3 * paths[:, t] + paths[:, t + 1]).astype(int), minlength=9) / len(paths)
        np.testing.assert_allclose(found, np.bincount(3 * PATHS[:, t] + PATHS[:, t + 1], chances), atol=0.015)


def test_hidden_chains_within_groups_whose_data_use_the_state_before():
    analysis = hidden("T[lag(z, by=g)]", "rate[z] + lag(z, first=0, by=g)", "g: [a, b, a, b, b, a]")
    before = np.c_[0 * PATHS[:, :2], PATHS[:, [0, 1, 3, 2]]]
    chances, evidence = path_weights([[0, 2, 5], [1, 3, 4]], RATES[PATHS] + before)
    assert_answers(analysis, {"P(z == 2)": chances @ (PATHS == 2), "LogEvidence()": evidence})


def test_labelled_states_in_another_order_and_no_data():
    analysis = analysis_of("""
        data:
          T: {dry: {dry: 0.9, wet: 0.1}, wet: {dry: 0.5, wet: 0.5}}
        priors:
          sky[5]: Chain(Categorical(wet=1, dry=0), Categorical(T[lag(sky)]))
    """)
    assert_answers(analysis, {'P(sky[4] == "wet")': np.linalg.matrix_power([[0.9, 0.1], [0.5, 0.5]], 4)[1, 1]})


def test_a_state_that_is_all_but_ruled_out_can_come_back():
    analysis = analysis_of("""
        data: {y: [50, 0, 0]}
        priors:
          z[row]: Chain(Bernoulli(0.5), Bernoulli(lag(z)))
        likelihood:
          y: Normal(50 * z, sd=1)
    """)
    assert_answers(analysis, {"P(z[0] == 0)": 1, "LogEvidence()": np.log(0.5) + stats.norm.logpdf([50, 0, 0]).sum()})


def test_a_chain_that_no_filter_takes_is_sampled():
    counts, rng = np.array([2, 5, 3, 9, 7]), np.random.default_rng(0)
    analysis = analysis_of(f"""
        data: {{y: {counts.tolist()}}}
        priors:
          s: HalfNormal(scale=0.5)
          x[row]: Chain(Normal(1, sd=1), StudentT(df=5, location=lag(x), scale=s))
        likelihood:
          y: Poisson(exp(x))
    """)
    steps = np.abs(rng.normal(0, 0.5, (400_000, 1))) * rng.standard_t(5, (400_000, 4))
    walks = np.cumsum(np.c_[rng.normal(1, 1, 400_000), steps], axis=1)
    truth = np.average(walks[:, 3], weights=np.exp((counts * walks - np.exp(walks)).sum(axis=1)))
    found, before = ask(analysis, "E(x[3])"), ask(analysis, "Prior(Var(x[4]))")
    assert abs(found.value - truth) < 4 * found.error + 0.005
    assert abs(before.value - (1 + 4 * 0.25 * 5 / 3)) < 4 * before.error


def test_leaving_out_a_row_integrates_its_state():
    analysis = hidden()
    whole = path_weights([range(6)], RATES[PATHS])[0]
    seen = np.flatnonzero(~np.isnan(COUNTS))
    truth = [-np.log(whole @ (1 / stats.poisson.pmf(COUNTS[t], RATES[PATHS[:, t]]))) for t in seen]
    effect = row_effect_of(analysis.model, analysis.model.observations[0])
    log_p = integrated_log_likelihood(analysis.posterior, effect, 10_000)
    np.testing.assert_allclose(-np.log(np.exp(-log_p).mean(axis=1)), truth, atol=0.04)


def test_predict_gives_each_step_with_its_own_inputs(tmp_path):
    (tmp_path / "spec.yaml").write_text(
        f"data:\n  y: {listed(Y)}\n  u: {listed(np.arange(N) % 2)}\n"
        "priors:\n  x[row]: Chain(Normal(0, sd=2), Normal(lag(x) + u, sd=0.5))\n"
        "likelihood:\n  y: Normal(x, sd=0.7)\n"
        "outputs:\n  - predict: {ahead: range(2, 3), u: [1, 10, 100]}\n  - plot: forecast\n"
    )
    specrunner.run(tmp_path / "spec.yaml", output=tmp_path / "out")
    prior = prior_of(np.eye(N, k=-1), np.arange(N) % 2, np.r_[2, [0.5] * (N - 1)])
    last = conditioned(*prior, np.eye(N), 0.7, Y)[0][-1]
    report = (tmp_path / "out" / "report.md").read_text()
    assert f"| 2 | 10 | {last + 11:.2f} |" in report
    assert f"| 3 | 100 | {last + 111:.1f} |" in report
    assert "forecast-y.svg" in report
