"""What must not change a model's meaning, and what must, on seeded random specs."""

import re

import numpy as np
import pytest
from model.building import at, model_of
from scipy import stats
from support import analysis_of, ask, assert_answers

from specrunner.errors import SpecError
from specrunner.graph.arrays import grand_total
from specrunner.language.families.table import FAMILIES

LIKELIHOODS = [
    "Normal(a[g] * x, sd=2)",
    "Poisson(exp(a[g] * x))",
    "Truncated(Poisson(exp(a[g])), lower=1)",
    "Censored(Exponential(rate=exp(a[g])), right=x > 0.5)",
    "Mixture([x, 1 - x], [Point(2), Normal(a[g], sd=1)])",
    "OrderedLogistic(location=a[g], cutpoints=[0, 1])",
    "Density(y^exp(a[g]), lower=0, upper=4)",
]


def log_likelihood(law, rows, effects):
    y, x, g = (", ".join(map(str, column)) for column in zip(*rows, strict=True))
    text = f"data: {{y: [{y}], x: [{x}], g: [{g}]}}\npriors:\n  a[g]: Normal(0, sd=1)\nlikelihood:\n  y: {law}\n"
    return at(grand_total([analysis_of(text).model.observations[0].log_likelihood()]), a=effects)


@pytest.mark.parametrize("law", LIKELIHOODS)
def test_gaps_order_and_labels_change_nothing(law):
    rng = np.random.default_rng(LIKELIHOODS.index(law))
    rows = [(y, round(rng.uniform(0.1, 0.9), 2), g) for y, g in zip([1, 2, 3, 2, 1, 3], "uvwuvw", strict=True)]
    effects = rng.normal(size=3)
    expected = pytest.approx(log_likelihood(law, rows, effects))
    gap = rng.integers(len(rows))
    assert log_likelihood(law, [*rows[:gap], ("NA", 0.7, "v"), *rows[gap:]], effects) == expected
    assert log_likelihood(law, [rows[i] for i in rng.permutation(len(rows))], effects) == expected
    reversed_labels = {"u": "r", "v": "q", "w": "p"}
    assert log_likelihood(law, [(y, x, reversed_labels[g]) for y, x, g in rows], effects[::-1]) == expected


ATOMS = {"Point(0)": stats.randint(0, 1), "Poisson(2)": stats.poisson(2), "Point(2)": stats.randint(2, 3)}
DENSITIES = {"Normal(1, sd=2)": stats.norm(1, 2), "Exponential(rate=1)": stats.expon()}


def random_mixture(rng, depth):
    """A nested mixture as text, and the overall weight of each of its leaves."""
    if depth == 0 or (depth < 3 and rng.random() < 0.3):
        leaf = str(rng.choice([*ATOMS, *DENSITIES]))
        return leaf, [(1, leaf)]
    w = rng.integers(1, 10)
    (first, firsts), (second, seconds) = random_mixture(rng, depth - 1), random_mixture(rng, depth - 1)
    leaves = [(w / 10 * v, leaf) for v, leaf in firsts] + [((1 - w / 10) * v, leaf) for v, leaf in seconds]
    return f"Mixture([{w}/10, {10 - w}/10], [{first}, {second}])", leaves


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("truncated", [False, True])
def test_a_nested_mixture_is_the_flat_one(seed, truncated):
    text, leaves = random_mixture(np.random.default_rng(seed), 3)
    text, leaves = f"Mixture([1/2, 1/2], [Normal(1, sd=2), {text}])", [(1, "Normal(1, sd=2)"), *leaves]
    y, laws = np.array([0, 0.5, 2, 3]), ATOMS | DENSITIES
    mass = sum(w / 2 * ATOMS[leaf].pmf(y) for w, leaf in leaves if leaf in ATOMS)
    density = sum(w / 2 * DENSITIES[leaf].pdf(y) for w, leaf in leaves if leaf in DENSITIES)
    within = sum(w / 2 * (laws[leaf].cdf(3) - laws[leaf].cdf(-1e-12)) for w, leaf in leaves) if truncated else 1
    text = f"Truncated({text}, lower=0, upper=3)" if truncated else text
    model = model_of(f"data: {{y: {y.tolist()}}}\npriors:\n  t: Flat()\nlikelihood:\n  y: {text}\n")
    expected = np.where(mass > 0, mass, density) / within
    np.testing.assert_allclose(np.exp(at(model.observations[0].log_likelihood())), expected, rtol=1e-9)


@pytest.mark.parametrize(
    ("prior", "chance"),
    [
        ("Mixture([0.5, 0.5], [Beta(1, 1), Mixture([0.5, 0.5], [Point(0.5), Beta(1, 1)])])", 1 / 5),
        ("Truncated(Mixture([0.2, 0.4, 0.4], [Point(0.5), Uniform(0, 2), Point(3)]), upper=1)", 3 / 7),
    ],
)
def test_a_point_deep_in_a_prior_keeps_its_mass(prior, chance):
    analysis = analysis_of(f"data: {{y: 2}}\npriors:\n  p: {prior}\nlikelihood:\n  y: Binomial(2, p)\n")
    assert_answers(analysis, {"P(p == 0.5)": chance})


def every_form():
    """Each form of each family of one variable, with arguments at which 1 or 0.45 is possible."""
    special = {"lower": -1, "upper": 3, "n": 4, "minimum": 0.3, "sd": 0.2, "variance": 0.1}
    special |= {"population": 9, "successes": 3, "draws": 2}
    for family in (family for family in FAMILIES.values() if not family.rank):
        for form in family.forms:
            arguments = [f"{name}={special.get(name, 0.6)}" for name in form.arguments]
            arguments += ['{}="{}"'.format(*form.choice)] if form.choice else []
            yield f"{family.name}({', '.join(arguments)})", 1 if family.discrete else 0.45


CONSTRUCTED = [
    ("Truncated(Normal(0.1, sd=0.9), lower=0.2, upper=2.5)", 1),
    ("Censored(Gamma(0.7, rate=0.9), right=1 == 1)", 1),
    ("Choice([1, 2], weights=[0.4, 0.7])", 1),
    ("OrderedLogistic(location=0.3, cutpoints=[0.1, 0.9])", "[0, 1, 2]"),
    ("Density(y^0.5, lower=0.2, upper=2.5)", 1),
    ("Mass(0.5^y, lower=0, upper=3)", 1),
    ("Gamma(between=[0.5, 2.5], mass=0.8)", 1),
    ("MvNormal([0.1, 0.2], covariance=diag([0.5, 0.7]))", "[1, 2]"),
    ("Dirichlet([0.6, 0.7])", "[0.3, 0.7]"),
]


@pytest.mark.parametrize(("law", "y"), [*every_form(), *CONSTRUCTED])
def test_every_argument_counts_and_no_other_is_accepted(law, y):
    def log_density(text):
        model = analysis_of(
            f"data: {{y: {y}}}\npriors:\n  t: Normal(0, sd=1)\nderived:\n  u: t\nlikelihood:\n  y: {text}\n"
        ).model
        return at(grand_total([model.observations[0].log_likelihood()]))

    base = log_density(law)
    for match in re.finditer(r"\d\.\d|(?<=[a-z]=)\d(?=[,)])", law):
        changed = float(match[0]) * 1.1 if "." in match[0] else int(match[0]) + 1
        assert log_density(f"{law[: match.start()]}{changed}{law[match.end() :]}") != pytest.approx(base), match
    with pytest.raises(SpecError):
        log_density(f"{law[:-1]}, shift=1)")


@pytest.mark.parametrize(
    ("formula", "rank", "form"),
    [
        ("-sum(diff(f)^2) / (2 * s^2)", 3, lambda f: np.diff(f) @ np.diff(f)),
        ("-sum((diff(diff(f)) / s)^2) / 2 - 7 * log(s)", 2, lambda f: np.diff(f, 2) @ np.diff(f, 2)),
        ("-sum((f - mean(f))^2) / (2 * s^2)", 3, lambda f: 4 * np.var(f)),
    ],
)
def test_an_intrinsic_prior_is_normalised_over_its_rank(formula, rank, form):
    model = analysis_of(f"priors:\n  s: HalfNormal(scale=1)\n  f[4]: LogDensity({formula})\n").model
    f, [prior] = np.array([0.3, -1, 2, 0.7]), model.joint_priors
    change = at(prior.log_formula, f=f, s=3) - at(prior.log_formula, f=f, s=1)
    assert change == pytest.approx(-rank * np.log(3) + form(f) * (1 - 1 / 9) / 2)
    assert prior.log_normaliser is None


@pytest.mark.parametrize(
    "prior",
    [
        "f: Density(f^(-s), lower=0)",
        "f: Density(1 / s)",
        "f[3]: LogDensity(-sum(abs(diff(f))) / s)",
        "f[2]: LogDensity(-(f[1] - s * f[0])^2)",
    ],
)
def test_any_other_improper_prior_with_a_parent_is_refused(prior):
    with pytest.raises(SpecError, match="normalising constant"):
        analysis_of(f"priors:\n  s: HalfNormal(scale=1)\n  {prior}\n")


@pytest.mark.parametrize(
    ("inputs", "labels"),
    [
        ('x=[0, 6, 12], g="u"', ["0", "6", "12"]),
        ('x=[1, 1], g=["v", "u"]', ["v", "u"]),
        ('x=[1, 2], g=["v", "u"]', ["x=1, g=v", "x=2, g=u"]),
        ('x=[5, 5], g="u"', ["5", "5 (2)"]),
        ("x=x, g=g", ["0", "1", "2"]),
    ],
)
def test_new_rows_are_labelled_by_their_inputs(inputs, labels):
    analysis = analysis_of("""
        data: {y: [1, 2, 4], x: [4, 2, 6], g: [v, u, v]}
        priors:
          b[g]: Normal(0, sd=1)
        likelihood:
          y: Normal(b[g] * x, sd=1)
    """)
    assert list(ask(analysis, f"E(new(y, {inputs}))").labels) == labels


def test_a_new_row_passes_through_filters():
    analysis = analysis_of("""
        data: {y: [9, 2, 4, 9], x: [4, 1, 1, 0], g: [v, u, u, u]}
        priors:
          b[g]: Normal(0, sd=1)
        derived:
          z: y[x < 3][x[x < 3] > 0]
        likelihood:
          z: Normal((b[g] * x)[x < 3][x[x < 3] > 0], sd=1)
    """)
    assert_answers(analysis, {'E(new(z, x=2, g="u"))': 4, "Var(new(z, x=2, g=unseen))": 5})


def test_a_flat_prior_above_an_unknown_is_a_constant_density():
    analysis = analysis_of(
        "data: {y: 0}\npriors:\n  a: Normal(0, sd=1)\n  m: Flat(lower=a)\nlikelihood:\n  y: Normal(m, sd=1)"
    )
    # The posterior of a is the skew normal 2 φ(a) Φ(−a).
    assert_answers(analysis, {"E(a)": stats.skewnorm(-1).mean()})


def test_a_joint_prior_indexes_its_own_vector_by_a_column_of_zeros_and_ones():
    text = "data: {i: [0, 1, 0], j: [1, 2, 2]}\npriors:\n  f[3]: LogDensity(-sum((f[i] - f[j])^2))"
    assert at(model_of(text).joint_priors[0].log_formula, f=[1, 2, 4]) == -14
