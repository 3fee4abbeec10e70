"""The table of distributions."""

from specrunner.frozen import frozen
from specrunner.language.families.continuous import CONTINUOUS
from specrunner.language.families.discrete import DISCRETE
from specrunner.language.families.further import FURTHER
from specrunner.language.families.multivariate import MULTIVARIATE

FAMILIES = {family.name: family for family in (*CONTINUOUS, *FURTHER, *DISCRETE, *MULTIVARIATE)}


@frozen
class Construction:
    """A distribution that is built from lists, formulas or other distributions rather than from one density formula.

    `required` arguments may go unnamed, in order, unless `all_named`; `optional` ones must be named.
    """

    name: str
    summary: str
    example: str
    required: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()
    all_named: bool = False


_BOUNDS = ("lower", "upper")

CONSTRUCTIONS = {
    construction.name: construction
    for construction in (
        Construction(
            "Categorical",
            "One of several states: 0, 1, ... for a vector of probabilities, or the labels given. "
            "With `logit=` in place of p, the probabilities are its softmax.",
            "Categorical(A=0.6, B=0.3, C=0.1)",
            ("p",),
        ),
        Construction(
            "OrderedLogistic",
            "One of several ordered states, from a logistic variable cut at increasing points.",
            "OrderedLogistic(location=b * x, cutpoints=c)",
            ("location", "cutpoints"),
            all_named=True,
        ),
        Construction(
            "Choice",
            "One of a list of values, equally likely unless weighted. Weights are normalised.",
            "Choice([0.2, 0.5, 0.8], weights=[1, 2, 1])",
            ("values",),
            ("weights",),
        ),
        Construction("Point", "All the mass at one value. It adds mass, never density.", "Point(0.5)", ("value",)),
        Construction(
            "ZeroSumNormal",
            "Normal effects with this sd, centred so that they sum to zero along every axis.",
            "ZeroSumNormal(sd=10)",
            ("sd",),
            all_named=True,
        ),
        Construction(
            "GP",
            "A Gaussian process: normal values whose covariance is a kernel of their inputs. `new` gives it at others.",
            "GP(mean=0, covariance=a^2 * squared_exponential(x, length=r))",
            ("mean", "covariance"),
        ),
        Construction(
            "Flat", "A constant density, improper unless both bounds are given.", "Flat(lower=0)", (), _BOUNDS
        ),
        Construction(
            "Jeffreys",
            "The root of the Fisher information, with other unknowns fixed; for `(a, b)`, of its determinant.",
            "Jeffreys()",
            (),
            _BOUNDS,
        ),
        Construction(
            "EmpiricalBayes",
            "Held at the value that maximises the marginal likelihood, jointly with others of its kind.",
            "EmpiricalBayes(lower=0)",
            (),
            _BOUNDS,
        ),
        Construction(
            "Density",
            "A density in the variable's own name, normalised for each value of its parents. A prior may be improper.",
            "Density(2 * (1 - theta), lower=0, upper=1)",
            ("formula",),
            _BOUNDS,
        ),
        Construction(
            "LogDensity", "The same as `Density`, from its logarithm.", "LogDensity(-abs(theta))", ("formula",), _BOUNDS
        ),
        Construction(
            "Mass", "The same as `Density`, for a whole number.", "Mass(1 / n^2, lower=1)", ("formula",), _BOUNDS
        ),
        Construction(
            "Truncated",
            "A distribution restricted to an interval, ends included, and normalised again.",
            "Truncated(Normal(0, sd=1), lower=0)",
            ("distribution",),
            _BOUNDS,
        ),
        Construction(
            "Censored",
            "A likelihood in which flagged rows give only a bound: Y ≥ value for `right`, Y ≤ value for `left`. "
            "With `until`, each row lies between its value and that one, ends included. "
            "A query of such a row is about its unseen value.",
            "Censored(Exponential(rate=r), right=running)",
            ("distribution",),
            ("right", "left", "until"),
        ),
        Construction(
            "Weighted",
            "A likelihood in which each row's log density is multiplied by its weight, as in a frequency table.",
            "Weighted(Poisson(rate), weights=count)",
            ("distribution", "weights"),
        ),
        Construction(
            "Mixture",
            "One of several distributions of numbers, chosen for each element with these probabilities. At a value "
            "where one has mass, the densities of the others count for nothing. A nested mixture is the flat one.",
            "Mixture([0.8, 0.2], [Point(0.5), Beta(2, 2)])",
            ("weights", "distributions"),
        ),
        Construction(
            "Chain",
            "A vector whose first element has one distribution, and each later one another given its `lag`: a random "
            "walk, a state-space model or a hidden Markov chain.",
            "Chain(Normal(0, sd=10), Normal(lag(x), sd=s))",
            ("first", "step"),
        ),
        Construction("Ordered", "A vector constrained to increase.", "Ordered(Normal(0, sd=2))", ("distribution",)),
    )
}

DISTRIBUTION_NAMES = (*FAMILIES, *CONSTRUCTIONS)
