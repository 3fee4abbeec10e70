"""`pdf`, `cdf` and `quantile` against SciPy, and the draws of the families that have a method of their own."""

import numpy as np
import pytest
from scipy import integrate, optimize, stats
from support import analysis_of, ask, assert_answers

from specrunner.exercises.variants.draws import Stream, sample
from specrunner.graph import elementwise as op
from specrunner.graph.evaluation import constant_value
from specrunner.model.distributions.drawing import draw, quantiles

ANY = analysis_of("data:\n  v: {a: 1, b: 5, c: 5}\n  u: {10: 3, 20: 1}\npriors:\n  t: Gamma(3, rate=2)")
SCALE = "[[2, 0.6], [0.6, 1]]"


@pytest.mark.parametrize(
    ("law", "oracle"),
    [
        ("Gamma(2, scale=3)", stats.gamma(2, scale=3)),
        ("Normal(between=[-1, 1], mass=0.5)", stats.norm(0, 1 / stats.norm.ppf(0.75))),
        ("SkewNormal(location=1, scale=2, shape=3)", stats.skewnorm(3, 1, 2)),
        ('Geometric(0.2, counts="failures")', stats.geom(0.2, loc=-1)),
        ("Hypergeometric(population=20, successes=7, draws=5)", stats.hypergeom(20, 7, 5)),
        ("Truncated(Normal(0, sd=1), lower=10)", stats.truncnorm(10, np.inf)),
        ("Truncated(DiscreteUniform(0, 9), lower=2, upper=5)", stats.randint(2, 6)),
        ("Choice([4, 1, 2, 3])", stats.randint(1, 5)),
        ("Mixture([0.25, 0.75], [Uniform(-1, 0), Uniform(0, 3)])", stats.uniform(-1, 4)),
        ("Mixture([0.5, 0.5], [Point(0), Point(1)])", stats.bernoulli(0.5)),
    ],
)
def test_against_scipy(law, oracle):
    p = [0.01, 0.5, 0.9]
    x = oracle.ppf(p).tolist()
    density = oracle.pmf(x) if hasattr(oracle, "pmf") else oracle.pdf(x)
    assert_answers(ANY, {f"quantile({law}, {p})": x, f"cdf({law}, {x})": oracle.cdf(x), f"pdf({law}, {x})": density})


@pytest.mark.parametrize("concentration", [0.3, 20, 5000])
def test_von_mises_wraps_at_pi(concentration):
    def below(x):
        return integrate.quad(stats.vonmises(concentration, 3).pdf, -np.pi, x, points=[-3, 2.9, 3], epsrel=1e-12)[0]

    law, median = (
        f"VonMises(location=3, concentration={concentration})",
        optimize.brentq(lambda x: below(x) - 0.5, -3, 3.1),
    )
    assert_answers(ANY, {f"cdf({law}, 3.01)": below(3.01), f"quantile({law}, 0.5)": median}, rtol=1e-9)


def test_unknown_arguments():
    t = stats.gamma(3, scale=0.5)
    expected = {
        "E(pdf(Exponential(rate=t), 1))": 8 / 27,
        "E(cdf(Gamma(3, rate=2), t))": 0.5,
        "E(quantile(Gamma(t, rate=1), 0.9))": t.expect(lambda shape: stats.gamma.ppf(0.9, shape)),
        "E(cdf(Normal([1, 2], sd=t), 3))": [t.expect(lambda sd, z=z: stats.norm.cdf(z / sd)) for z in (2, 1)],
        "P(tanh(t) > 0.8)": t.sf(np.arctanh(0.8)),
        "P(tan(t) > 1)": sum(t.sf(np.pi * (k + 1 / 4)) - t.sf(np.pi * (k + 1 / 2)) for k in range(9)),
        "E(tan(t))": None,
        "pdf(Poisson(2), [-1, 0.5])": [0, 0],
    }
    assert_answers(ANY, expected)


def test_argmax_gives_the_first_label():
    assert [ask(ANY, query).value for query in ("argmax(v)", "argmin(v)", "argmin(u)")] == ["b", "a", 20]


@pytest.mark.parametrize(
    ("law", "variance"),
    [
        (f"Wishart(df=3.5, scale={SCALE})", stats.wishart(3.5, eval(SCALE)).var()),
        (f"InverseWishart(df=25, scale={SCALE})", stats.invwishart(25, eval(SCALE)).var()),
        (f"MvStudentT(df=9, location=[1, 2], scale={SCALE})", np.array([2, 1]) * 9 / 7),
        ("DirichletMultinomial(9, [1, 2, 3])", stats.dirichlet_multinomial([1, 2, 3], 9).var()),
        ("Hypergeometric(population=20, successes=7, draws=5)", stats.hypergeom(20, 7, 5).var()),
        ("F(4, 40)", stats.f(4, 40).var()),
        ("Gumbel(location=1, scale=2)", stats.gumbel_r(1, 2).var()),
        ("Rayleigh(scale=2)", stats.rayleigh(scale=2).var()),
    ],
)
def test_random_draws_and_students_draws(law, variance):
    (prior,) = analysis_of(f"priors:\n  x: {law}").model.priors
    law, axes, rng, count = prior.distribution, prior.unknown.axes, np.random.default_rng(0), 20_000
    mean = constant_value(op.arranged(law.mean(), axes))
    few = 3000 if law.discrete else count
    for x in (draw(law, axes, {}, count, rng), quantiles(law, axes, {}, rng.random((few, *mean.shape)))):
        assert (np.abs(x.mean(axis=0) - mean) < 4.5 * np.sqrt(variance / len(x))).all()
        assert x.var(axis=0) == pytest.approx(variance, rel=0.1)
    assert np.isfinite(sample(law, axes, Stream((1, "x")))).all()
