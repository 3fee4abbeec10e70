"""The `sampler` output, against closed forms and against the algorithms' own definitions."""

import json

import numpy as np
import pytest
from scipy import stats
from support import analysis_of

import specrunner
from specrunner.graph.evaluation import evaluate
from specrunner.outputs.samplers.algorithm import algorithm_blocks
from specrunner.outputs.samplers.plan import plan_of
from specrunner.outputs.samplers.ratio import ratio_of
from specrunner.outputs.samplers.run import run_of
from specrunner.report.markdown import blocks_document

T = [0.8, 2.1, 0.3, 1.6, 0.7]
WAITS = {"data": {"t": T}, "priors": {"a": "Gamma(shape=2, rate=1)"}, "likelihood": {"t": "Exponential(rate=a)"}}
POSTERIOR = stats.gamma(7, scale=1 / 6.5)
Y = np.array([4.1, 5.3, 6.2, 4.8, 5.9, 7.0, 5.1, 4.4, 6.6])
NORMAL = {
    "data": {"y": Y.tolist()},
    "priors": {"v": "InverseGamma(shape=3, scale=2)", "m": "Normal(5, variance=v)"},
    "likelihood": {"y": "Normal(m, variance=v)"},
}
SCALE = 2 + (((Y - Y.mean()) ** 2).sum() + 0.9 * (Y.mean() - 5) ** 2) / 2
NORMAL_MEANS = {"v": SCALE / (3 + 4.5 - 1), "m": (5 + Y.sum()) / 10}
PROPOSALS = {
    "Normal(a, sd=0.8)": lambda a: stats.norm(a, 0.8),
    "Uniform(a - 1, a + 1)": lambda a: stats.uniform(a - 1, 2),
    "LogNormal(meanlog=log(a), sdlog=0.9)": lambda a: stats.lognorm(0.9, scale=a),
    "Gamma(shape=3, rate=3 / a)": lambda a: stats.gamma(3, scale=a / 3),
    "Normal(a, sd=a)": lambda a: stats.norm(a, a),
    "Exponential(rate=0.7)": lambda a: stats.expon(scale=1 / 0.7),
    "StudentT(df=3, location=1, scale=0.5)": lambda a: stats.t(3, 1, 0.5),
    "Truncated(Normal(a, sd=1), lower=0)": lambda a: stats.truncnorm(-a, np.inf, a),
}


def sampler_of(spec, **options):
    analysis = analysis_of(json.dumps(spec | {"outputs": [{"sampler": {"draws": 4000} | options}]}))
    return analysis, analysis.spec.outputs[0]


def run(spec, **options):
    return run_of(*sampler_of(spec, **options))


def assert_means(found, expected):
    for each in found.elements:
        assert abs(each.mean - expected[each.name]) < 4.5 * each.error < 0.5 * each.sd, each.name


@pytest.mark.parametrize("written", PROPOSALS)
def test_metropolis_with_any_proposal(written):
    analysis, output = sampler_of(WAITS, kind="metropolis", proposal={"a": written}, start={"a": 2})
    found, q = run_of(analysis, output), PROPOSALS[written]
    assert_means(found, {"a": POSTERIOR.mean()})

    def ratio(old, new):
        return POSTERIOR.pdf(new) * q(new).pdf(old) / (POSTERIOR.pdf(old) * q(old).pdf(new)) if new > 0 else 0

    (a,), (move,), path = found.plan.unknowns, found.drawn.moves, found.elements[0].values
    assert path[0] == 2 and found.acceptance["a"] == np.mean(np.diff(path) != 0)
    for step, trial in enumerate(move.trials):
        new = trial.proposed[a].item()
        assert trial.ratio == pytest.approx(ratio(path[step], new))
        assert path[step + 1] == (new if trial.u < trial.ratio else path[step])
    printed = ratio_of(found.plan, found.plan.proposals)
    log_ratio = printed.notation.value_of(sum(log for log, _ in printed.posterior + printed.hastings))
    at = {a: np.array([1.3]), printed.proposed[a]: np.array([0.6])}
    assert np.exp(evaluate(log_ratio, at, 1)) == pytest.approx(ratio(1.3, 0.6))


def test_the_acceptance_rate_of_a_normal_walk():
    found = run({"priors": {"x": "Normal(0, sd=1)"}}, kind="metropolis", proposal={"x": "Normal(x, sd=2)"}, draws=20000)
    assert found.acceptance["x"] == pytest.approx(2 / np.pi * np.arctan(2 / 2), abs=0.015) and not found.faults


@pytest.mark.parametrize(
    "options",
    [
        {"kind": "gibbs", "start": {"m": 50}, "warmup": 50},
        {"kind": "gibbs", "proposal": {"v": "LogNormal(meanlog=log(v), sdlog=0.8)"}},
        {"kind": "metropolis", "proposal": {"m": "Normal(m, sd=sqrt(v) / 2)", "v": "Gamma(shape=5, rate=5 / v)"}},
        {"kind": "importance", "proposal": {"m": "StudentT(df=4, location=5.5, scale=0.5)"}},
        {"kind": "rejection"},
    ],
)
def test_two_unknowns(options):
    assert_means(run(NORMAL, **options), NORMAL_MEANS)


def test_gibbs_for_a_vector_a_class_and_a_count():
    x = np.arange(9.0) - 4
    spec = {
        "data": {"y": Y.tolist(), "x": x.tolist(), "k": 3, "chance": {"low": 0.5, "high": 0.5}},
        "priors": {"b[X]": "Normal(0, sd=2)", "c": "Categorical(chance)", "p": "Beta(2, 4)", "z": "Binomial(16, p)"},
        "derived": {"X": "columns(1, x)"},
        "likelihood": {"y": "Normal(X @ b, sd=1)", "k": 'Poisson(where(c == "low", 1, 4))'},
    }
    means = {"b[Intercept]": Y.sum() / 9.25, "b[x]": x @ Y / (x @ x + 0.25), "p": 1 / 3, "z": 16 / 3}
    means["c"] = stats.poisson.pmf(3, 4) / stats.poisson.pmf(3, [1, 4]).sum()
    assert_means(run(spec, kind="gibbs", draws=2000, start={"c": '"high"', "b": [0, 1]}), means)


def test_rejection_finds_the_greatest_likelihood():
    found = run(WAITS, kind="rejection")
    bound = 5 * np.log(5 / 5.5) - 5
    assert found.drawn.log_bound == pytest.approx(bound) and not found.faults
    assert found.acceptance[""] == pytest.approx(720 / 6.5**7 / np.exp(bound), abs=0.03)
    assert stats.kstest(found.elements[0].kept, POSTERIOR.cdf).pvalue > 1e-3


def test_the_effective_size_of_importance_sampling():
    found = run({"priors": {"x": "Normal(0, sd=1)"}}, kind="importance", proposal={"x": "Normal(0, sd=2)"})
    assert found.elements[0].ess / 4000 == pytest.approx(np.sqrt(7) / 4, abs=0.03) and not found.faults


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"kind": "metropolis", "proposal": {"a": "Normal(a, sd=0.01)"}}, "too short"),
        ({"kind": "metropolis", "proposal": {"a": "Normal(a, sd=1e9)"}}, "too long"),
        ({"kind": "metropolis", "proposal": {"a": "Uniform(0, 1)"}, "start": {"a": 0.5}}, "further from"),
        ({"kind": "importance", "proposal": {"a": "Uniform(0, 1)"}}, "never reaches"),
        ({"kind": "rejection", "proposal": {"a": "Normal(1, sd=0.1)"}}, "no bound"),
        ({"kind": "importance", "proposal": {"a": "Uniform(-2, -1)"}}, "has failed"),
    ],
)
def test_a_poor_sampler_is_shown_as_poor_and_changes_no_answer(options, said):
    result = specrunner.run(WAITS | {"outputs": [{"sampler": {"draws": 1000} | options}], "questions": {"m": "E(a)"}})
    assert "**Warning.**" in result.markdown and said in result.markdown
    assert result.answers["m"].exact == "14/13" and not result.withheld
    assert json.loads(result.to_json())["scenarios"][0]["details"]["sampler"][0]["faults"]


def test_the_seed_decides_the_run_and_data_may_tune_it():
    sampler = {"kind": "metropolis", "proposal": {"a": "Normal(a, sd=step)"}, "draws": 200}
    spec = WAITS | {"data": {"t": T, "step": 0.5}, "outputs": [{"sampler": sampler}]}
    first, again, other = (json.loads(specrunner.run(spec, seed=seed).to_json())["scenarios"] for seed in (1, 1, 2))
    assert first == again != other


def test_an_impossible_start_is_refused():
    with pytest.raises(specrunner.SpecError, match="cannot start here"):
        run(WAITS, kind="gibbs", start={"a": -1})


def test_a_missing_predictor_is_drawn_by_gibbs_and_refused_by_metropolis():
    spec = {
        "data": {"x": [None, 1], "y": [2, 1]},
        "priors": {"m": "Normal(0, sd=1)"},
        "likelihood": {"x": "Normal(m, sd=1)", "y": "Normal(x, sd=1)"},
    }
    assert_means(run(spec, kind="gibbs", draws=2000), {"m": (1 + 2 / 2) / 2.5})
    with pytest.raises(specrunner.SpecError, match="missing part"):
        plan_of(*sampler_of(spec, kind="metropolis", proposal={"m": "Normal(m, sd=1)"}))


def test_the_weight_has_a_prior_given_the_parents_that_are_not_proposed():
    plan = plan_of(*sampler_of(NORMAL, kind="importance", proposal={"m": "Normal(5, sd=2)"}))
    assert r"\frac{p(m \mid v) \, p(y \mid v, m)}{q(m)}" in blocks_document(algorithm_blocks(plan)).markdown
