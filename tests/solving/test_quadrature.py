"""Models without a closed form, against brute-force grids."""

import numpy as np
import pytest
from oracle import Box, Line
from scipy import special, stats
from support import analysis_of, ask, assert_answers

from specrunner.errors import SpecError


def integrated(text):
    analysis = analysis_of(text, method="quadrature")
    assert analysis.posterior.method == "quadrature"
    return analysis


ONE_UNKNOWN = {
    "kink in the prior": (
        "Laplace(location=0, scale=1)",
        "Normal(t, sd=1)",
        [0.8],
        lambda t: stats.laplace.pdf(t) * stats.norm.pdf(0.8, t),
        (-15, 0, 15),
    ),
    "kinks in the likelihood": (
        "Normal(0, sd=5)",
        "Laplace(location=t, scale=1)",
        [1, 2.5, 4],
        lambda t: stats.norm.pdf(t, 0, 5) * stats.laplace.pdf([1, 2.5, 4], t).prod(),
        (-20, 1, 2.5, 4, 25),
    ),
    "far from zero": (
        "Normal(1000000, sd=100)",
        "Cauchy(location=t, scale=0.1)",
        [1000003, 1000007],
        lambda t: stats.norm.pdf(t, 1e6, 100) * stats.cauchy.pdf([1000003, 1000007], t, 0.1).prod(),
        1e6 + np.array([-900, 0, 3, 5, 7, 10, 900]),
    ),
    "gamma shape": (
        "LogNormal(meanlog=0, sdlog=1)",
        "Gamma(t, rate=2)",
        [1, 2.5],
        lambda t: stats.lognorm.pdf(t, 1) * stats.gamma.pdf([1, 2.5], t, scale=0.5).prod(),
        (0, 3, 40),
    ),
    "pole at a bound": (
        "Beta(0.5, 0.5)",
        "Cauchy(location=t, scale=1)",
        [2],
        lambda t: stats.beta.pdf(t, 0.5, 0.5) * stats.cauchy.pdf(2, t),
        (0, 0.5, 1),
    ),
    "truncated data": (
        "Gamma(2, rate=1)",
        "Truncated(Poisson(t), lower=1)",
        [1, 2, 1],
        lambda t: stats.gamma.pdf(t, 2) * (stats.poisson.pmf([1, 2, 1], t) / -np.expm1(-t)).prod(),
        (0, 2, 40),
    ),
    "zero inflation": (
        "Gamma(2, rate=1)",
        "Mixture([0.3, 0.7], [Point(0), Poisson(t)])",
        [0, 3],
        lambda t: stats.gamma.pdf(t, 2) * (0.3 + 0.7 * np.exp(-t)) * 0.7 * stats.poisson.pmf(3, t),
        (0, 2, 40),
    ),
    "normalised numerically": (
        "Gamma(2, rate=1)",
        "Density((1 + y) * exp(-t * y) * (y < inf), lower=0)",
        [1, 2],
        lambda t: stats.gamma.pdf(t, 2) * 6 * np.exp(-3 * t) * (t * t / (1 + t)) ** 2,
        (0, 2, 40),
    ),
    "mass normalised numerically": (
        "Gamma(2, rate=1)",
        "Mass(t^y / gamma(y + 1)^2, lower=0)",
        [1, 2],
        lambda t: stats.gamma.pdf(t, 2) * t**3 / 4 / special.iv(0, 2 * t**0.5) ** 2,
        (0, 2, 60),
    ),
    "censored custom": (
        "Gamma(2, rate=1)",
        "Censored(Density(y * exp(-t * y), lower=0), right=y > 1.5)",
        [1, 2],
        lambda t: stats.gamma.pdf(t, 2) * stats.gamma.pdf(1, 2, scale=1 / t) * stats.gamma.sf(2, 2, scale=1 / t),
        (0, 2, 40),
    ),
}


@pytest.mark.parametrize("case", ONE_UNKNOWN)
def test_one_unknown(case):
    prior, likelihood, y, density, points = ONE_UNKNOWN[case]
    analysis = integrated(f"data:\n  y: {y}\npriors:\n  t: {prior}\nlikelihood:\n  y: {likelihood}")
    line = Line(density, *points)
    cut = line.quantile(0.3, points[0], points[-1])
    expected = {"E(t)": line.mean(), "Var(t)": line.variance(), "Quantile(t, 0.3)": cut, f"P(t > {cut!r})": 0.7}
    assert_answers(
        analysis, expected | {f"PDF(t, {cut!r})": density(cut) / line.mass, "LogEvidence()": np.log(line.mass)}
    )
    pieces = ask(analysis, "HDI(t, 0.8)").value
    assert sum(line.between(*piece) for piece in pieces) == pytest.approx(0.8, rel=1e-6)
    inner = [density(end) for piece in pieces for end in piece if points[0] < end < points[-1]]
    assert inner == pytest.approx([inner[0]] * len(inner), rel=1e-5)


def test_far_tails_and_moments_that_do_not_exist():
    analysis = integrated("data: {x: 2}\npriors:\n  t: Cauchy(location=0, scale=1)\nlikelihood:\n  x: Normal(t, sd=1)")
    line = Line(lambda t: stats.cauchy.pdf(t) * stats.norm.pdf(2, t), -12, 0, 16, 38, 38.2, 39.5)
    expected = {
        "P(t > 38)": line.between(low=38),
        "E(exp(8 * t))": line.mean(lambda t: np.exp(8 * t)),
        "E(exp(t^2))": None,
    }
    assert_answers(analysis, expected | {"P(t^3 - t > 0)": line.between(-1, 0) + line.between(1), "E(1 / t)": None})
    heavy = integrated(
        "data: {x: 2}\npriors:\n  t: Cauchy(location=0, scale=1)\nlikelihood:\n  x: Cauchy(location=t, scale=1)"
    )
    assert_answers(heavy, {"E(t)": 1, "Var(t)": 2, "E(t^3)": None, "E(t^4)": None, "Median(t)": 1})


DOSE, DEATHS = np.array([-0.86, -0.3, -0.05, 0.73]), np.array([0, 1, 3, 5])
BIOASSAY = f"""
    data: {{x: {DOSE.tolist()}, y: {DEATHS.tolist()}}}
    priors:
      a, b: %s
    likelihood:
      y: Binomial(5, logit=a + b * x)
"""


def bioassay_likelihood(a, b):
    return sum(
        stats.binom.logpmf(k, 5, special.expit(a + b * x).clip(1e-300, 1 - 1e-16))
        for x, k in zip(DOSE, DEATHS, strict=True)
    )


def test_a_skewed_logistic_posterior():
    analysis = integrated(BIOASSAY % "Flat()")
    box = Box(bioassay_likelihood, [-12, -4, 0, 2, 5, 12, 30], [-10, 0, 4, 10, 20, 40, 80, 160])
    expected = {
        "E(a)": box.mean(lambda a, b: a),
        "E(b^2)": box.mean(lambda a, b: b * b),
        "P(b < 0)": box.mean(lambda a, b: b < 0),
    }
    expected |= {
        "P(a > 0 and b > 10)": box.mean(lambda a, b: (a > 0) & (b > 10)),
        f"Quantile(b, {box.mean(lambda a, b: b < 20)})": 20,
    }
    expected |= {"E(new(y, x=0.2))": 5 * box.mean(lambda a, b: special.expit(a + 0.2 * b)), "E(-a / b)": None}
    expected |= {
        f"Quantile(-a / b | b > 0, {box.mean(lambda a, b: (a > 0) & (b > 0)) / box.mean(lambda a, b: b > 0)}) + 1": 1
    }
    assert_answers(analysis, expected, rtol=3e-6)


def test_kinks_along_the_axes():
    analysis = integrated(BIOASSAY % "Laplace(location=0, scale=2)")
    box = Box(
        lambda a, b: bioassay_likelihood(a, b) + stats.laplace.logpdf(a, 0, 2) + stats.laplace.logpdf(b, 0, 2),
        [-10, -3, 0, 3, 14],
        [-8, 0, 4, 12, 45],
    )
    assert_answers(
        analysis,
        {
            "E(a)": box.mean(lambda a, b: a),
            "LogEvidence()": box.log_mass,
            f"Quantile(b, {box.mean(lambda a, b: b < 4)})": 4,
        },
    )


def test_kinks_at_every_observation():
    y = np.array([1.0, 1.8, 2.1, 3.5, 6.0])
    analysis = integrated(f"""
        data: {{y: {y.tolist()}}}
        priors:
          m: Normal(0, sd=5)
          s: HalfNormal(scale=3)
        likelihood:
          y: Laplace(location=m, scale=s)
    """)
    box = Box(
        lambda m, s: (
            stats.norm.logpdf(m, 0, 5) + stats.halfnorm.logpdf(s, 0, 3) + sum(stats.laplace.logpdf(v, m, s) for v in y)
        ),
        [-25, -8, -2, *y, 12, 28],
        [0, 0.5, 1, 2, 5, 10, 20],
    )
    assert_answers(
        analysis,
        {
            "E(m)": box.mean(lambda m, s: m),
            "LogEvidence()": box.log_mass,
            f"Quantile(s, {box.mean(lambda m, s: s < 2)})": 2,
        },
    )


def test_exchanged_labels_give_two_modes():
    y = np.array([-3.1, -2.7, -3.4, 2.9, 3.3, 2.5, 3.6])
    analysis = integrated(f"""
        data: {{y: {y.tolist()}}}
        priors:
          m[2]: Normal(0, sd=5)
        likelihood:
          y: Mixture([0.4, 0.6], [Normal(m[0], sd=0.5), Normal(m[1], sd=0.5)])
    """)
    edges = [-6, -4, -3, -2, 0, 2, 3, 4, 6]
    box = Box(
        lambda a, b: (
            stats.norm.logpdf(a, 0, 5)
            + stats.norm.logpdf(b, 0, 5)
            + sum(
                np.logaddexp(np.log(0.4) + stats.norm.logpdf(v, a, 0.5), np.log(0.6) + stats.norm.logpdf(v, b, 0.5))
                for v in y
            )
        ),
        edges,
        edges,
    )
    assert_answers(
        analysis, {"E(m)": [box.mean(lambda a, b: a), box.mean(lambda a, b: b)], "LogEvidence()": box.log_mass}
    )


def test_robust_regression_in_three_dimensions():
    x, y = np.linspace(-1, 1, 9), np.array([-1.1, -0.4, -0.6, 0.1, 0.2, 0.4, 3.0, 1.1, 1.2])
    analysis = integrated(f"""
        data: {{x: {x.tolist()}, y: {y.tolist()}}}
        priors:
          a, b: Normal(0, sd=2)
          s: LogNormal(meanlog=0, sdlog=0.5)
        likelihood:
          y: StudentT(df=4, location=a + b * x, scale=s)
    """)

    def log_joint(a, b, u):
        errors = sum(
            np.log(0.375) - 2.5 * np.log1p(((v - a - b * t) / np.exp(u)) ** 2 / 4) - u
            for t, v in zip(x, y, strict=True)
        )
        return stats.norm.logpdf(a, 0, 2) + stats.norm.logpdf(b, 0, 2) + stats.norm.logpdf(u, 0, 0.5) + errors

    box = Box(
        log_joint,
        [-6, -1.5, -0.4, 0.2, 0.8, 2, 6],
        [-7, -1.5, 0.3, 1.2, 2, 4, 9],
        [-3.5, -1.5, -0.7, 0, 1, 2.5],
        order=20,
    )
    expected = {
        "E(b)": box.mean(lambda a, b, u: b),
        "P(s > 1)": box.mean(lambda a, b, u: u > 0),
        "LogEvidence()": box.log_mass,
    }
    assert_answers(analysis, expected | {f"Quantile(b, {box.mean(lambda a, b, u: b < 2)})": 2}, rtol=3e-6)


def test_a_beta_binomial_hierarchy_with_a_heavy_tailed_joint_prior():
    n, k = np.array([20, 20, 19, 25, 30, 14, 22, 40]), np.array([0, 2, 5, 9, 3, 7, 1, 16])
    analysis = integrated(f"""
        data: {{n: {n.tolist()}, k: {k.tolist()}}}
        priors:
          (a, b): Density((a + b)^(-5/2), lower=0)
          p[row]: Beta(a, b)
        likelihood:
          k: Binomial(n, p[row])
    """)

    def shapes(u, v):
        return np.exp(v) * special.expit(u), np.exp(v) * special.expit(-u)

    def log_joint(u, v):
        a, b = shapes(u, v)
        rising = [
            sum(np.log(x + i) for i in range(m))
            for j, size in zip(k, n, strict=True)
            for x, m in ((a, j), (b, size - j))
        ]
        return np.log(a * b) - 2.5 * v + sum(rising) - sum(np.log(a + b + i) for size in n for i in range(size))

    box = Box(log_joint, [-8, -3, -1.6, -0.8, 0, 2, 6], [-8, -2, 0, 2, 4, 8, 16, 45])
    expected = {"E(a / (a + b))": box.mean(lambda u, v: special.expit(u)), "E(a + b)": None}
    expected |= {
        "E(p[0])": box.mean(lambda u, v: shapes(u, v)[0] / (np.exp(v) + 20)),
        "E(new(k, n=10, row=unseen))": 10 * box.mean(lambda u, v: special.expit(u)),
    }
    assert_answers(analysis, expected, rtol=3e-6)


@pytest.mark.parametrize("groups", [6, 60])
def test_a_normal_hierarchy_with_both_variances_unknown(groups):
    rng = np.random.default_rng(groups)
    g = np.repeat(np.arange(groups), 3)
    y = np.round(5 + rng.normal(size=groups)[g] + 0.7 * rng.normal(size=g.size), 2)
    analysis = integrated(f"""
        data: {{g: {g.tolist()}, y: {y.tolist()}}}
        priors:
          mu: Flat()
          tau, sigma: HalfNormal(scale=2)
          a[g]: Normal(mu, sd=tau)
        likelihood:
          y: Normal(a[g], sd=sigma)
    """)
    means = y.reshape(-1, 3).mean(axis=1)
    within, between = np.sum((y - means[g]) ** 2), np.sum((means - y.mean()) ** 2)

    def log_joint(tau, sigma):
        v = tau**2 + sigma**2 / 3
        return (
            -(tau**2 + sigma**2) / 8
            - 2 * groups * np.log(sigma)
            - within / (2 * sigma**2)
            - (groups - 1) / 2 * np.log(v)
            - between / (2 * v)
        )

    box = Box(log_joint, [0, 0.4, 0.8, 1.2, 2, 5, 13], [0.05, 0.4, 0.6, 0.8, 1.2, 3, 9])
    shrunk = box.mean(lambda tau, sigma: y.mean() + (means[0] - y.mean()) * tau**2 / (tau**2 + sigma**2 / 3))
    expected = {"E(tau)": box.mean(lambda tau, sigma: tau), "E(a[0])": shrunk, "Median(mu)": y.mean()}
    expected |= {
        "Var(new(y, g=unseen))": box.mean(lambda tau, sigma: tau**2 + sigma**2 + (tau**2 + sigma**2 / 3) / groups)
    }
    assert_answers(analysis, expected | {"P(tau < 0.4)": box.mean(lambda tau, sigma: tau < 0.4)})


def test_a_count_with_a_power_law_tail():
    analysis = analysis_of(
        "data: {y: [60, 30, 90]}\npriors:\n  N: Mass(1 / N, lower=1)\nlikelihood:\n  y: DiscreteUniform(1, N)"
    )
    zeta = special.zeta
    expected = {"E(N)": zeta(3, 90) / zeta(4, 90), "E(N^2)": zeta(2, 90) / zeta(4, 90), "E(N^3)": None, "Mode(N)": 90}
    median = next(m for m in range(90, 200) if zeta(4, m + 1) <= zeta(4, 90) / 2)
    assert_answers(analysis, expected | {"Median(N)": median, "P(N > 10000000)": zeta(4, 10**7 + 1) / zeta(4, 90)})


def test_latent_labels_are_summed_out_row_by_row():
    y = np.array([0.1, 2.2, -0.5, 3.1, 2.7, 0.3] * 6)
    analysis = integrated(f"""
        data: {{y: {y.tolist()}}}
        priors:
          w: Beta(2, 2)
          m: Normal(2, sd=1)
          z[row]: Bernoulli(w)
        likelihood:
          y: Normal(m * z[row], sd=1)
    """)

    def parts(v, w, m):
        return w * stats.norm.pdf(v, m), (1 - w) * stats.norm.pdf(v)

    box = Box(
        lambda w, m: stats.beta.logpdf(w, 2, 2) + stats.norm.logpdf(m, 2) + sum(np.log(sum(parts(v, w, m))) for v in y),
        [0, 0.3, 0.6, 1],
        [-1, 1, 2, 3, 6],
    )
    assert_answers(
        analysis,
        {"E(z[1])": box.mean(lambda w, m: parts(2.2, w, m)[0] / sum(parts(2.2, w, m))), "LogEvidence()": box.log_mass},
    )


def test_a_point_null_beside_a_cauchy_alternative():
    y = np.array([0.8, 1.9, -0.3, 1.4, 0.6, 2.2])
    analysis = integrated(f"""
        data: {{y: {y.tolist()}}}
        priors:
          d: Mixture([0.5, 0.5], [Point(0), Cauchy(location=0, scale=0.707)])
          s: Density(1 / s, lower=0)
        likelihood:
          y: Normal(d * s, sd=s)
    """)
    t = stats.ttest_1samp(y, 0).statistic
    alternative = Line(lambda d: stats.cauchy.pdf(d, 0, 0.707) * stats.nct.pdf(t, 5, d * 6**0.5), -2, 0, 2, 7).mass
    assert_answers(analysis, {"BF(d != 0)": alternative / stats.t.pdf(t, 5)})


# Data; priors; likelihood.
def test_a_forced_method_says_what_stands_in_the_way():
    with pytest.raises(SpecError, match=r"no closed form .* a and b"):
        _ = analysis_of(BIOASSAY % "Normal(0, sd=3)", method="exact").posterior
    with pytest.raises(SpecError, match="4 continuous unknowns"):
        text = "data: {y: 1}\npriors:\n  b[4]: Normal(0, sd=1)\nlikelihood:\n  y: Bernoulli(logit=sum(b))"
        _ = analysis_of(text, method="quadrature").posterior
