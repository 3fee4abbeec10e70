"""Closed forms, against the textbook updates in SciPy."""

import numpy as np
import pytest
from oracle import Line, shortest_interval
from scipy import special, stats
from support import analysis_of, ask, assert_answers


def exact(text):
    analysis = analysis_of(text)
    assert analysis.posterior.method == "exact"
    return analysis


def marginal_queries(name, law):
    return {
        f"E({name})": law.mean(),
        f"SD({name})": law.std(),
        f"Median({name})": law.median(),
        f"ETI({name}, 0.9)": law.interval(0.9),
        f"HDI({name}, 0.8)": shortest_interval(law, 0.8),
        f"P({name} > {law.isf(1e-9):.17g})": 1e-9,
        f"PDF({name}, {law.median():.17g})": law.pdf(law.median()),
    }


CONJUGATE = {
    "beta-binomial": ("Beta(2, 3)", "Binomial(10, t)", [3, 6], stats.beta(11, 14)),
    "beta-geometric": ("Beta(2, 3)", 'Geometric(t, counts="trials")', [3, 6], stats.beta(4, 10)),
    "beta-negative binomial": ("Beta(2, 3)", "NegativeBinomial(successes=4, p=t)", [3, 6], stats.beta(10, 12)),
    "gamma-poisson": ("Gamma(2, scale=2)", "Poisson(3 * t)", [3, 6], stats.gamma(11, scale=1 / 6.5)),
    "gamma-gamma": ("Gamma(2, rate=1)", "Gamma(3, rate=t)", [1.5, 2], stats.gamma(8, scale=1 / 4.5)),
    "gamma-precision": ("Gamma(2, rate=1)", "Normal(1, precision=t)", [3, 0], stats.gamma(3, scale=1 / 3.5)),
    "gamma-pareto": (
        "Gamma(2, rate=1)",
        "Pareto(shape=t, minimum=1)",
        [3, 2],
        stats.gamma(4, scale=1 / (1 + np.log(6))),
    ),
    "gamma-weibull": ("Exponential(rate=1)", "Weibull(2, rate=t)", [3, 2], stats.gamma(3, scale=1 / 14)),
    "inverse gamma-variance": (
        "InverseGamma(shape=3, scale=2)",
        "Normal(1, variance=t)",
        [3, 0],
        stats.invgamma(4, scale=4.5),
    ),
    "inverse gamma-mean": ("InverseGamma(shape=3, scale=2)", "Exponential(mean=t)", [3, 1], stats.invgamma(5, scale=6)),
    "inverse gamma-laplace": (
        "InverseGamma(shape=3, scale=2)",
        "Laplace(location=1, scale=t)",
        [3, 0],
        stats.invgamma(5, scale=5),
    ),
    "normal-normal": ("Normal(1, sd=2)", "Normal(t, variance=2)", [3, 0], stats.norm(1.4, 0.8**0.5)),
    "normal-lognormal": ("Flat()", "LogNormal(meanlog=t, sdlog=1)", [2, 8], stats.norm(np.log(4), 0.5**0.5)),
    "custom prior": ("Density(t^2 * exp(-3 * t), lower=0)", "Poisson(t)", [1, 2], stats.gamma(6, scale=0.2)),
    "custom log prior": ("LogDensity(2 * t - t^2)", "Normal(t, sd=1)", [4], stats.norm(2, 3**-0.5)),
    "custom likelihood": (
        "Gamma(2, rate=1)",
        "Density(y^(t - 1), lower=0, upper=1)",
        [0.5, 0.25],
        stats.gamma(4, scale=1 / (1 + np.log(8))),
    ),
    "custom rayleigh": (
        "Gamma(2, rate=1)",
        "Density(y * exp(-t * y^2 / 2), lower=0)",
        [1, 2],
        stats.gamma(4, scale=1 / 3.5),
    ),
    "custom mass": ("Beta(2, 3)", "Mass(t * (1 - t)^(y - 1), lower=1)", [3, 6], stats.beta(4, 10)),
    "jeffreys binomial": ("Jeffreys()", "Binomial(10, t)", [3], stats.beta(3.5, 7.5)),
    "jeffreys exponential": ("Jeffreys()", "Exponential(rate=t)", [1, 2, 3], stats.gamma(3, scale=1 / 6)),
    "jeffreys precision": ("Jeffreys()", "Normal(0, precision=t)", [1, 2, 3, 4], stats.gamma(2, scale=1 / 15)),
    "jeffreys geometric": ("Jeffreys()", 'Geometric(t, counts="failures")', [1, 2, 3], stats.beta(3, 6.5)),
    "jeffreys mean": ("Jeffreys()", "Normal(t, sd=2)", [1, 2, 3, 4], stats.norm(2.5, 1)),
    "jeffreys custom": ("Jeffreys()", "Density(y * exp(-t * y), lower=0)", [1, 2], stats.gamma(4, scale=1 / 3)),
}


@pytest.mark.parametrize("case", CONJUGATE)
def test_the_kernel_is_recognised(case):
    prior, likelihood, y, law = CONJUGATE[case]
    analysis = exact(f"data:\n  y: {y}\npriors:\n  t: {prior}\nlikelihood:\n  y: {likelihood}")
    assert_answers(analysis, marginal_queries("t", law))
    assert ask(analysis, "Posterior(t)").value is not None


def test_a_support_that_depends_on_the_parameter():
    analysis = exact("data: {y: [2, 7, 4]}\npriors:\n  t: Pareto(shape=2, minimum=3)\nlikelihood:\n  y: Uniform(0, t)")
    law = stats.pareto(5, scale=7)
    expected = {"E(t)": law.mean(), "Mode(t)": 7, "HDI(t, 0.9)": [[7, law.ppf(0.9)]], "E(t^5)": None}
    expected |= {"P(new(y) > 7)": 1 - 5 / 6, "LogEvidence()": np.log(2 * 9 / 5 / 7**5)}
    assert_answers(analysis, expected)


def test_a_shifted_exponential():
    analysis = exact("""
        data: {y: [3, 5, 4]}
        priors:
          t: Exponential(rate=1)
        likelihood:
          y: Density(exp(t - y), lower=t)
    """)
    line = Line(lambda t: np.exp(-t + 3 * t - 12), 0, 3)
    assert_answers(analysis, {"E(t)": line.mean(), "Mode(t)": 3, "LogEvidence()": np.log(line.mass)})


def test_normal_gamma_gives_a_t_marginal():
    y = np.array([4.1, 5.3, 3.8, 6.0, 5.1])
    analysis = exact(f"""
        data: {{y: {y.tolist()}}}
        priors:
          mu: Normal(4, precision=2 * tau)
          tau: Gamma(3, rate=2)
        likelihood:
          y: Normal(mu, precision=tau)
    """)
    centre, shape = (8 + y.sum()) / 7, 5.5
    rate = 2 + np.sum((y - y.mean()) ** 2) / 2 + 5 * (y.mean() - 4) ** 2 / 7
    evidence = stats.multivariate_t(np.full(5, 4.0), (np.eye(5) + 0.5) * 2 / 3, df=6).logpdf(y)
    expected = marginal_queries("mu", stats.t(2 * shape, centre, np.sqrt(rate / shape / 7)))
    expected |= marginal_queries("new(y)", stats.t(2 * shape, centre, np.sqrt(rate / shape * 8 / 7)))
    expected |= marginal_queries("tau", stats.gamma(shape, scale=1 / rate))
    assert_answers(analysis, expected | {"LogEvidence()": evidence, "E(exp(mu))": None})
    assert ask(analysis, "Posterior(mu)").value["family"] == "StudentT"


def test_the_reference_prior_gives_least_squares():
    x, y = np.array([1.0, 2, 4, 5, 7, 9]), np.array([1.2, 1.9, 4.4, 4.6, 7.5, 8.8])
    analysis = exact(f"""
        data: {{x: {x.tolist()}, y: {y.tolist()}}}
        priors:
          (a, b, s): Density(1 / s, lower=[-inf, -inf, 0])
        likelihood:
          y: Normal(a + b * x, sd=s)
    """)
    fit = stats.linregress(x, y)
    expected = marginal_queries("b", stats.t(4, fit.slope, fit.stderr))
    expected |= {
        "Corr(a, b)": -x.mean() / np.sqrt(np.mean(x**2)),
        "LogEvidence()": None,
        "E(b^4)": None,
        "E(a / b)": None,
    }
    assert_answers(analysis, expected)


def test_a_cubic_in_the_calendar_year_keeps_its_digits():
    year = np.arange(1990.0, 2020)
    y = np.round(0.002 * (year - 2005) ** 3 + np.sin(year), 3)
    analysis = exact(f"""
        data: {{t: {year.tolist()}, y: {y.tolist()}}}
        derived:
          X: columns(1, t, sq=t^2, cube=t^3)
        priors:
          b[X]: Flat()
        likelihood:
          y: Normal(X @ b, sd=1)
    """)
    assert_answers(analysis, {'E(b["cube"])': np.polyfit(year - 2005, y, 3)[0]})


TIMES_POLYNOMIAL = {
    "linkage": (
        "Uniform(0, 1)",
        "Multinomial(197, [1/2 + t/4, (1 - t)/4, (1 - t)/4, t/4])",
        [125, 18, 20, 34],
        lambda t: stats.multinomial.pmf([125, 18, 20, 34], 197, [0.5 + t / 4, (1 - t) / 4, (1 - t) / 4, t / 4]),
        (0, 0.6, 1),
    ),
    "randomised response": (
        "Beta(2, 2)",
        "Binomial(20, 0.25 + t / 2)",
        [8],
        lambda t: stats.beta.pdf(t, 2, 2) * stats.binom.pmf(8, 20, 0.25 + t / 2),
        (0, 1),
    ),
    "truncated beta": (
        "Uniform(0.5, 1)",
        "Binomial(400, t)",
        [20],
        lambda t: 2 * stats.binom.pmf(20, 400, t),
        (0.5, 0.52, 1),
    ),
    "truncated gamma": (
        "Truncated(Gamma(2, rate=1), lower=1, upper=3)",
        "Poisson(t)",
        [7],
        lambda t: stats.gamma.pdf(t, 2) / (stats.gamma.cdf(3, 2) - stats.gamma.cdf(1, 2)) * stats.poisson.pmf(7, t),
        (1, 3),
    ),
    "truncated normal": (
        "Exponential(rate=2)",
        "Normal(t, sd=1)",
        [0.5],
        lambda t: stats.expon.pdf(t, scale=0.5) * stats.norm.pdf(0.5, t),
        (0, 1, 12),
    ),
    "half normal": (
        "HalfNormal(scale=2)",
        "Normal(t, sd=1)",
        [-1],
        lambda t: stats.halfnorm.pdf(t, scale=2) * stats.norm.pdf(-1, t),
        (0, 1, 12),
    ),
    "polynomial normal": (
        "Density(1 - t^2, lower=-1, upper=1)",
        "Normal(t, sd=0.5)",
        [0.7],
        lambda t: 0.75 * (1 - t * t) * stats.norm.pdf(0.7, t, 0.5),
        (-1, 1),
    ),
    "bounded sd": (
        "Uniform(0, 10)",
        "Normal(0, sd=t)",
        [1, -3, 2],
        lambda t: 0.1 * stats.norm.pdf([1, -3, 2], 0, t).prod(),
        (0, 2, 10),
    ),
    "sine": (
        "Density(sin(pi * t), lower=0, upper=1)",
        "Binomial(3, t)",
        [2],
        lambda t: np.pi / 2 * np.sin(np.pi * t) * stats.binom.pmf(2, 3, t),
        (0, 1),
    ),
    "triangle": (
        "Density(where(t < 0.5, t, 1 - t), lower=0, upper=1)",
        "Binomial(5, t)",
        [4],
        lambda t: 4 * min(t, 1 - t) * stats.binom.pmf(4, 5, t),
        (0, 0.5, 1),
    ),
}


@pytest.mark.parametrize("case", TIMES_POLYNOMIAL)
def test_truncated_and_times_a_polynomial(case):
    prior, likelihood, y, density, points = TIMES_POLYNOMIAL[case]
    analysis = exact(f"data:\n  y: {y}\npriors:\n  t: {prior}\nlikelihood:\n  y: {likelihood}")
    line = Line(density, *points)
    median = line.quantile(0.5, points[0], points[-1])
    expected = {"E(t)": line.mean(), "Var(t)": line.variance(), "Median(t)": median, f"P(t < {median!r})": 0.5}
    expected |= {f"E(t | t > {median!r})": 2 * line.integral(lambda t: t, low=median) / line.mass}
    assert_answers(analysis, expected | {"LogEvidence()": np.log(line.mass)})


def test_a_mixture_of_betas_and_a_point():
    analysis = exact("""
        data: {k: 3}
        priors:
          p: Mixture([0.3, 0.3, 0.4], [Beta(10, 20), Beta(20, 10), Point(0.5)])
        likelihood:
          k: Binomial(10, p)
    """)
    masses = np.array(
        [
            0.3 * stats.betabinom.pmf(3, 10, 10, 20),
            0.3 * stats.betabinom.pmf(3, 10, 20, 10),
            0.4 * stats.binom.pmf(3, 10, 0.5),
        ]
    )
    w = masses / masses.sum()
    below = w[0] * stats.beta.cdf(0.3, 13, 27) + w[1] * stats.beta.cdf(0.3, 23, 17)
    expected = {
        "E(p)": w @ [13 / 40, 23 / 40, 0.5],
        "P(p == 0.5)": w[2],
        f"Quantile(p, {below!s})": 0.3,
        "Quantile(p, 0.75)": 0.5,
    }
    expected |= {"LogEvidence()": np.log(masses.sum()), "BF(p != 0.5)": (1 - w[2]) / w[2] * 0.4 / 0.6}
    assert_answers(analysis, expected | {"E(p | p != 0.5)": w[:2] @ [13 / 40, 23 / 40] / w[:2].sum()})


def test_predictive_counts():
    analysis = exact("data: {y: [3, 6]}\npriors:\n  r: Gamma(2, rate=1)\nlikelihood:\n  y: Poisson(r)")
    law = stats.nbinom(11, 0.75)
    expected = {
        "E(new(y))": law.mean(),
        "Var(new(y))": law.var(),
        "P(new(y) >= 30)": law.sf(29),
        "PDF(new(y), 2)": law.pmf(2),
    }
    expected |= {"Quantile(new(y), 0.9)": law.ppf(0.9), "Mode(new(y))": 3, "E(log(r))": special.digamma(11) - np.log(3)}
    expected |= {"Corr(new(y), new(y, id=2))": 11 / 9 / law.var(), "P(new(y) + new(y, id=2) == 0)": 0.6**11}
    assert_answers(analysis, expected | {"E(exp(3 * r))": None, "E(exp(2 * r))": 3.0**11})


def test_dirichlet_with_labelled_responses():
    analysis = exact("""
        data:
          pet: [cat, dog, cat, fish, cat]
          weight: {cat: 1, dog: 2, fish: 1}
        priors:
          p: Dirichlet(weight)
        likelihood:
          pet: Categorical(p)
    """)
    law = stats.dirichlet([4, 3, 2])
    expected = {
        "E(p)": law.mean(),
        "Var(p)": law.var(),
        'P(new(pet) == "dog")': 1 / 3,
        'Median(p["cat"])': stats.beta(4, 5).median(),
    }
    expected |= {'Var(p["cat"] - p["dog"])': np.array([1, -1, 0]) @ law.cov() @ [1, -1, 0]}
    expected |= {'P(p["cat"] > p["dog"])': stats.beta.sf(0.5, 4, 3)}
    assert_answers(analysis, expected)


def test_two_independent_proportions():
    analysis = exact("""
        data: {arm: [A, B], n: [20, 25], k: [12, 9]}
        priors:
          p[arm]: Beta(1, 1)
        likelihood:
          k: Binomial(n, p[arm])
    """)
    a, b = stats.beta(13, 9), stats.beta(10, 17)
    line = Line(b.pdf, 0, 1)
    expected = {'P(p["A"] > p["B"])': line.mean(a.sf), 'P(p["A"] - p["B"] > 0.1)': line.mean(lambda t: a.sf(t + 0.1))}
    expected |= {
        'E(p["A"] / p["B"])': a.mean() * 26 / 9,
        "Median(p)": [a.median(), b.median()],
        'E(p["A"] / (1 - p["A"]))': 13 / 8,
    }
    assert_answers(analysis, expected | {f'Quantile(p["A"] - p["B"], {line.mean(lambda t: a.cdf(t + 0.2))})': 0.2})


def test_a_far_tail():
    analysis = exact("data: {y: 0}\npriors:\n  m: Flat()\nlikelihood:\n  y: Normal(m, sd=1)")
    assert_answers(
        analysis,
        {"P(m > 37)": stats.norm.sf(37), "P(abs(m) > 30)": 2 * stats.norm.sf(30), "P(m^2 < 1)": stats.chi2.cdf(1, 1)},
    )
    assert_answers(
        analysis, {"E(m | m > 10)": stats.truncnorm(10, np.inf).mean(), "Quantile(m, 1e-200)": stats.norm.ppf(1e-200)}
    )
    assert_answers(
        analysis,
        {
            "Median(m^2)": stats.chi2(1).median(),
            "E(1 / m)": None,
            "Mode(exp(m))": np.exp(-1),
            "E(abs(m))": (2 / np.pi) ** 0.5,
        },
    )


def test_a_finite_model_is_solved_in_rationals():
    analysis = exact("data: {k: 2}\npriors:\n  p: Choice(range(1, 9) * 0.1)\nlikelihood:\n  k: Binomial(3, p)")
    weights = np.array([i * i * (10 - i) for i in range(1, 10)])
    assert_answers(
        analysis, {"P(p <= 0.3)": weights[:3].sum() / weights.sum(), "Mode(p)": 0.7, "HDI(p, 0.5)": [[0.6, 0.8]]}
    )
    assert ask(analysis, "P(p <= 0.3)").exact == "104/825"
    assert sum(ask(analysis, "Table(p)").value.values()) == pytest.approx(1)


def test_a_chain_too_long_to_enumerate():
    links = "".join(f"  x{i}: Bernoulli(where(x{i - 1} == 1, 0.9, 0.2))\n" for i in range(1, 30))
    step = np.linalg.matrix_power([[0.8, 0.2], [0.1, 0.9]], 29)
    truth = step[1, 1] / step[:, 1].sum()
    assert_answers(exact(f"priors:\n  x0: Bernoulli(0.5)\n{links}"), {"P(x0 == 1 | x29 == 1)": truth})
    observed = exact(f"data: {{y: 1}}\npriors:\n  x0: Bernoulli(0.5)\n{links}likelihood:\n  y: Bernoulli(x29)")
    assert_answers(observed, {"E(x0)": truth})


def test_a_joint_prior_on_a_triangle():
    analysis = exact("""
        data: {j: 1, k: 2}
        priors:
          (a, b): Density(a < b, lower=0, upper=1)
        likelihood:
          j: Binomial(2, a)
          k: Binomial(2, b)
    """)
    # The joint is 2 · 2a(1 − a) · b² on a < b: its integral is 4(1/10 − 1/18), and that of b times it 4(1/12 − 1/21).
    assert_answers(analysis, {"LogEvidence()": np.log(8 / 45), "E(b)": 45 / 56, "Prior(E(a))": 1 / 3, "P(a < b)": 1})


def test_censoring_on_both_sides_of_a_count():
    analysis = analysis_of("""
        data: {y: [3, 5, 1], high: [0, 1, 0], low: [0, 0, 1]}
        priors:
          r: Gamma(2, rate=1)
        likelihood:
          y: Censored(Poisson(r), right=high, left=low)
    """)
    line = Line(
        lambda r: stats.gamma.pdf(r, 2) * stats.poisson.pmf(3, r) * stats.poisson.sf(4, r) * stats.poisson.cdf(1, r),
        0,
        3,
        60,
    )
    assert_answers(analysis, {"E(r)": line.mean(), "LogEvidence()": np.log(line.mass)})
