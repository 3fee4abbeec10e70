"""The factors of a model's joint density. Every method, check and derivation assembles it from these."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from specrunner.graph import elementwise as op
from specrunner.graph.arrays import without
from specrunner.graph.nodes import ZERO, Node
from specrunner.graph.reachability import reachable
from specrunner.model.distributions import Distribution
from specrunner.model.records import Model, Prior


class Factors(NamedTuple):
    """A log density over `unknowns`: the sum of every element of the `terms`, wherever all `constraints` hold."""

    unknowns: list[Node]
    terms: list[Node]
    constraints: list[Node]


def law_factors(laws: Mapping[Node, Distribution]) -> Factors:
    """One log density and one test of its support for each variable, in the order given."""
    terms = [op.spread(law.log_density(x), without(x.axes, law.event)) for x, law in laws.items()]
    return Factors(list(laws), terms, [law.allows(x) for x, law in laws.items()])


def joint_prior_terms(model: Model) -> list[Node]:
    """The log density of each prior over several unknowns, normalised where its constant is known."""
    return [op.sub(prior.log_formula, prior.log_normaliser or ZERO) for prior in model.joint_priors]


def prior_factors(model: Model, priors: Iterable[Prior]) -> Factors:
    """The factors of these priors, followed by the model's priors over several unknowns."""
    unknowns, terms, constraints = law_factors({prior.unknown: prior.distribution for prior in priors})
    return Factors(unknowns, [*terms, *joint_prior_terms(model)], constraints)


def likelihood_factors(model: Model) -> Factors:
    """One log likelihood and one test of the support for each likelihood line that has data. It adds no unknowns."""
    lines = [line for line in model.observations if line.counted(ZERO).size]
    return Factors([], [line.log_likelihood() for line in lines], [line.possible() for line in lines])


def ancestral_priors(model: Model, unknowns: Iterable[Node]) -> list[Prior]:
    """The priors of these unknowns and of all on which those priors depend, parents first."""
    laws = {prior.unknown: prior.distribution for prior in model.priors}
    needed = reachable(unknowns, lambda variable: laws[variable].parents())
    return [prior for prior in model.priors if prior.unknown in needed]
