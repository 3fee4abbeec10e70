"""What truncation, censoring, missing values and unusual priors change, in a sentence each."""

from collections.abc import Iterable

from specrunner.graph.nodes import INFINITY, ZERO
from specrunner.language import syntax
from specrunner.model.build.ordering import names_of
from specrunner.model.distributions import Truncated
from specrunner.model.records import Model, Prior
from specrunner.outputs.derivation.wording import use_observations
from specrunner.outputs.document.blocks import Math, Piece, ResultName
from specrunner.outputs.equations import joined


def prior_remarks(model: Model, priors: Iterable[Prior]) -> list[Piece]:
    """A sentence on each of these priors that is Jeffreys', truncated or improper."""
    written = {
        name: s.value.function.name
        for s in model.scenario.priors
        for name in names_of(s)
        if isinstance(s.value, syntax.Call) and len(s.targets) == 1
    }
    joint = {variable for prior in model.joint_priors for variable in prior.unknowns}
    found: list[Piece] = []
    improper: list[list[Piece]] = []
    for prior in (prior for prior in priors if prior.unknown not in joint and not prior.imputed):
        name = ResultName(prior.unknown.symbol.name)
        if written.get(name.name) == "Jeffreys":
            found += [
                "Jeffreys' prior for ",
                name,
                " is ",
                Math(r"\sqrt{I}"),
                ", the root of its Fisher information. ",
            ]
        if isinstance(prior.distribution, Truncated):
            effect = " keeps its shape, and divides it by the probability between the bounds. "
            found += ["Truncating the prior of ", name, effect]
        if not prior.distribution.proper:
            improper.append([name])
    if improper:
        before, after = ("priors of ", " are") if len(improper) > 1 else ("prior of ", " is")
        found += [
            f"The {before}",
            *joined(improper),
            f"{after} improper: the integral is infinite, so only the shape counts. ",
        ]
    return found


def likelihood_remarks(model: Model, *, usual: bool = True) -> list[Piece]:
    """A sentence on each censored, weighted, truncated or incomplete line; or, if `usual`, one on the product."""
    found: list[Piece] = []
    for line in model.observations:
        name = ResultName(line.name)
        above = "being at least that large" if line.until is INFINITY else "its interval"
        for flags, event in ((line.right, above), (line.left, "being at most that large")):
            if flags is not ZERO:
                effect = f" contributes not its density but the probability of {event}. "
                found += ["A censored value of ", name, effect]
        if line.is_weighted:
            found += ["Each density of ", name, " is raised to the power of its weight. "]
        if isinstance(line.distribution, Truncated):
            found += ["Since ", name, " is truncated, each density is divided by the probability between the bounds. "]
        # Missing values on which other data depend stay in the product, as unknowns.
        is_needed = any(line.value.unknowns & other.distribution.parents() for other in model.observations)
        if (left_out := line.value.size - line.counted(line.value).size) and not is_needed:
            rows = f"{left_out:,} values" if left_out > 1 else "one value"
            found += [f"The product leaves out {rows} of ", name, ", missing or conditioned on. "]
    if found or not usual or not any(line.rows for line in model.observations):
        return found
    if use_observations((line.distribution for line in model.observations), model):
        return ["Each observation's density is conditional on the values that it uses, so the densities multiply:"]
    return ["The observations are independent given the unknowns, so their densities multiply:"]
