"""The draws as ArviZ takes them, under every method."""

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pytest
import xarray
from scipy import stats

import specrunner
from specrunner import budgets

X, Y = [0.1, 0.9, 1.7, 2.2, 3.1, 4.0, 5.2, 6.1], [1.2, 1.7, 3.1, 2.9, 4.4, 4.6, 6.5, 6.8]
LINE = {
    "data": {"x": X, "y": Y, "secret": [7] * 8},
    "priors": {"beta[X]": "Normal(0, sd=3)", "s": "HalfNormal(scale=2)"},
    "derived": {"X": "columns(1, x)"},
    "likelihood": {"y": "Normal(X @ beta, sd=s)"},
    "outputs": [],
}
KNOWN_SD = LINE | {"priors": {"beta[X]": "Normal(0, sd=3)"}, "derived": LINE["derived"] | {"s": "0.5"}}
GROUPS = {"posterior", "observed_data", "constant_data", "log_likelihood", "log_prior"}
GROUPS |= {"posterior_predictive", "prior", "prior_predictive"}


def stored_in(folder):
    with xarray.open_datatree(folder / "draws.nc") as tree:
        return tree.load()


def use_arviz(tree):
    loo = az.loo(tree)
    az.plot_ppc_dist(tree, num_samples=3)
    az.plot_forest(tree, combined=True)
    plt.close("all")
    assert np.isfinite(az.psense_summary(tree)[["prior", "likelihood"]].to_numpy(float)).all()
    return loo


@pytest.mark.parametrize(
    ("spec", "method"), [(KNOWN_SD, "exact"), (LINE, "quadrature"), (LINE, "mcmc"), (LINE, "pymc")]
)
def test_arviz_works_in_memory_and_on_the_file(spec, method, tmp_path):
    sampled = method in ("mcmc", "pymc")
    result = specrunner.run(spec, method=method if sampled else "auto", output=tmp_path, draws=not sampled)
    assert sampled or result.method == method
    stored = stored_in(tmp_path)
    for tree in (result.draws(), stored):
        assert set(tree) - {"sample_stats"} == GROUPS
        assert list(tree.constant_data) == ["x"] and tree.observed_data.y.values.tolist() == Y
        beta = tree.posterior.beta.values
        s = tree.posterior.s.values[..., None] if "s" in tree.posterior else 0.5
        mean = beta[..., :1] + beta[..., 1:] * X
        assert tree.log_likelihood.y.values == pytest.approx(stats.norm.logpdf(Y, mean, s))
        assert tree.log_prior.beta.values == pytest.approx(stats.norm.logpdf(beta, 0, 3))
        at = tree.posterior_predictive.draw.values
        noise = (tree.posterior_predictive.y.values - mean[:, at]) / (s if method == "exact" else s[:, at])
        assert stats.kstest(noise.ravel(), "norm").pvalue > 1e-4
        assert stats.kstest(tree.prior.beta.values.ravel(), stats.norm(0, 3).cdf).pvalue > 1e-4
    assert np.isfinite(use_arviz(stored).elpd)


def test_loo_has_the_closed_form_for_a_normal_mean():
    spec = {"data": {"y": Y}, "priors": {"m": "Flat()"}, "likelihood": {"y": "Normal(m, sd=2)"}}
    tree = specrunner.run(spec).draws()
    expected = stats.norm.logpdf(Y, (sum(Y) - np.array(Y)) / 7, 2 * np.sqrt(8 / 7)).sum()
    assert az.loo(tree).elpd == pytest.approx(expected, abs=0.1)
    assert "prior" not in tree and "prior_predictive" not in tree


def test_one_count_and_an_unknown_with_labels():
    priors = {"coin": "Categorical(chance)", "p": "Beta(2, 2)"}
    likelihood = {"k": 'Binomial(10, where(coin == "fair", 0.5, p))'}
    tree = specrunner.run(
        {"data": {"k": 7, "chance": {"fair": 0.5, "bent": 0.5}}, "priors": priors, "likelihood": likelihood}
    ).draws()
    assert tree.posterior.coin.labels == "fair, bent" and tree.posterior_predictive.k.dtype == np.int64
    use_arviz(tree)


def test_rows_keep_their_labels_around_a_missing_response():
    spec = {"data": {"y": [1, None, 3]}, "priors": {"m": "Normal(0, sd=1)"}, "likelihood": {"y": "Normal(m, sd=1)"}}
    tree = specrunner.run(spec).draws()
    assert tree.observed_data.y.to_series().to_dict() == {0: 1, 2: 3}
    assert tree.log_likelihood.y.dims == tree.posterior_predictive.y.dims == ("chain", "draw", "y_observed")


def test_an_exact_run_writes_draws_only_if_asked(tmp_path):
    specrunner.run(KNOWN_SD, output=tmp_path)
    assert not (tmp_path / "draws.nc").exists()


def test_groups_that_grow_with_the_rows_are_thinned_and_then_left_out(tmp_path, monkeypatch):
    result = specrunner.run(LINE, method="mcmc")
    monkeypatch.setattr(budgets, "SMALL_EXPORT_VALUES", (8000, 8000))
    result.write(tmp_path)
    tree = stored_in(tmp_path)
    assert 4000 < tree.log_likelihood.y.size <= 8000 and "thinned" in tree.attrs
    assert tree.posterior.sizes == result.draws().posterior.sizes
    own = tree.posterior.sel(draw=tree.log_likelihood.draw)
    mean = own.beta.values[..., :1] + own.beta.values[..., 1:] * X
    assert tree.log_likelihood.y.values == pytest.approx(stats.norm.logpdf(Y, mean, own.s.values[..., None]))
    use_arviz(tree.sel(draw=tree.log_likelihood.draw))
    assert np.isfinite(az.loo(tree).elpd)
    monkeypatch.setattr(budgets, "SMALL_EXPORT_VALUES", (100, 100))
    result.write(tmp_path)
    tree = stored_in(tmp_path)
    assert "log_likelihood" not in tree and "left_out" in tree.attrs


def test_labels_reach_arviz_and_every_method_has_one_layout(tmp_path):
    spec = {
        "data": {"g": ["p", "q", "q", "r"], "y": [1, 2, 4, 3]},
        "priors": {"m[g]": "Normal(5, sd=3)"},
        "derived": {"chain": "sum(m)"},
        "likelihood": {"y": "Normal(m[g], sd=0.7)"},
        "outputs": [],
    }
    exact, sampled = specrunner.run(spec).draws(), specrunner.run(spec, method="mcmc", output=tmp_path, draws=True)
    stored = stored_in(tmp_path)
    xarray.testing.assert_equal(stored, sampled.draws())
    assert list(az.summary(stored).index) == ["m[p]", "m[q]", "m[r]", "chain_"]
    assert stored.sample_stats.diverging.dtype == bool
    for group in GROUPS:
        assert {name: x.dims for name, x in exact[group].items()} == {name: x.dims for name, x in stored[group].items()}
    assert exact.posterior["m"].shape == (1, 4000, 3)
    assert exact.posterior["m"][..., 0].mean() == pytest.approx((1 / 0.49 + 5 / 9) / (1 / 0.49 + 1 / 9), abs=0.05)
