"""Values at and beyond the edges of supports, and labels that a position could be mistaken for."""

import numpy as np
import pytest
from scipy import stats
from support import analysis_of, ask, assert_answers

from specrunner.errors import SpecError

POISSON = stats.poisson.pmf([1, 2, 3], 2)
NORMALS = ", ".join(f"MvNormal([{m}, 0], covariance=[[1, 0], [0, 1]])" for m in (0, 1))


def with_priors(priors, rest=""):
    return analysis_of(f"{rest}\npriors: {priors}\nquestions: {{uses: E(k)}}")


@pytest.mark.parametrize(
    ("priors", "mean"),
    [
        ('{k: "Mass(1 / 2^k, lower=0.5, upper=3.5)"}', 11 / 7),
        ('{k: "Truncated(Poisson(2), lower=0.5, upper=3.5)"}', POISSON @ [1, 2, 3] / POISSON.sum()),
        ('{c: "Choice([0.5, 1.5])", k: "Mass(1 / 2^k, lower=c, upper=3.5)"}', (11 / 7 + 7 / 3) / 2),
        ('{c: "Uniform(0, 2)", k: "Mass(1 / 2^k, lower=c, upper=3)"}', (11 / 7 + 7 / 3) / 2),
    ],
)
def test_a_count_between_fractions_takes_whole_values(priors, mean):
    assert_answers(with_priors(priors), {"E(k)": mean})


def test_a_mixture_of_dirichlets_lies_on_the_simplex():
    analysis = with_priors(
        '{"k[2]": "Mixture([0.5, 0.5], [Dirichlet([1, 3]), Dirichlet([2, 2])])"}',
        'data: {y: [3, 1]}\nlikelihood: {y: "Multinomial(4, k)"}',
    )
    evidence = stats.betabinom.pmf(3, 4, [1, 2], [3, 2])
    assert_answers(analysis, {"E(k[0])": evidence @ [4 / 8, 5 / 8] / evidence.sum()})


def test_labelled_weights_and_counts_go_with_the_values_that_they_name():
    analysis = with_priors(
        """{k: "Choice([2, 5], weights=v)", z: "Choice(['a', 'b'], weights=w)"}""",
        "data: {v: {5: 1, 2: 3}, w: {b: 1, a: 3}}\nderived: {is_a: z == 'a'}",
    )
    assert_answers(analysis, {"P(k == 2)": 0.75, "P(is_a)": 0.75, "repeat([2, 5], v)": [2, 2, 2, 5]})
    assert "no element labelled c" in ask(analysis, 'repeat(["a", "c"], w)').reason


def test_edges_of_distribution_functions():
    analysis = with_priors('{k: "DiscreteUniform(0, 9)"}')
    expected = {
        "CDF(k / 3, [1 / 3, 2 / 3])": [0.2, 0.3],
        "P(1 / k < inf)": 0.9,
        "P(where(k < 3, -inf, k) > -inf)": 0.7,
        "pdf(LogNormal(meanlog=0, sdlog=1), [0, 1])": stats.lognorm.pdf([0, 1], 1),
        "pdf(InverseGamma(shape=2, scale=1), [0, 1])": stats.invgamma.pdf([0, 1], 2),
        "cdf(F(2, 3), [0, 1, inf])": stats.f.cdf([0, 1, np.inf], 2, 3),
        "quantile(Truncated(Truncated(Normal(0, sd=1), lower=0), upper=1), 0.5)": stats.truncnorm.median(0, 1),
    }
    assert_answers(analysis, expected)
    assert "one variable" in ask(analysis, f"cdf(Mixture([0.5, 0.5], [{NORMALS}]), [0, 0])").reason


@pytest.mark.parametrize(
    ("y", "law", "message"),
    [
        ("[0.2, 0.3, 0.1]", "Dirichlet(k * [1, 1, 1])", "The sum of y must be 1"),
        ("[[0.5, 0.3], [0.3, 0.5]]", "LKJ(k)", "The diagonal of y must be 1"),
        ("[[1, 0.3], [0.1, 1]]", "LKJ(k)", "symmetric"),
    ],
)
def test_data_outside_the_region_of_a_family_are_refused(y, law, message):
    with pytest.raises(SpecError, match=message):
        with_priors('{k: "Choice([1, 2])"}', f'data: {{y: {y}}}\nlikelihood: {{y: "{law}"}}')


@pytest.mark.parametrize("priors", ['{k: "Point(k + 1)"}', '{"k[3]": "ZeroSumNormal(sd=abs(k[0]))"}'])
def test_a_prior_cannot_use_its_own_variable(priors):
    with pytest.raises(SpecError, match="depends on k itself"):
        with_priors(priors)


def test_the_bounds_of_a_joint_density_go_by_name():
    analysis = with_priors('{"(k, j)": "Density(k, lower=0, upper=b)"}', "data: {b: {j: 1, k: 2}}")
    assert_answers(analysis, {"E(k)": 4 / 3, "E(j)": 0.5})
