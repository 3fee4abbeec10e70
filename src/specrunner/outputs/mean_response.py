"""A model's responses, and their expected values given the unknowns."""

from specrunner.model import operations as op
from specrunner.model.arrays import total
from specrunner.model.distributions import Distribution, Finite, Mixture, Point
from specrunner.model.graph import INFINITY, Node, walk
from specrunner.model.records import Model, Observation


def mean_response(law: Distribution) -> Node | None:
    """None where there is no formula, or no mean."""
    if isinstance(law, Point):
        return law.value
    if isinstance(law, Finite):
        return None if law.levels else total(op.mul(law.values, law.probabilities), [law.axis])
    if isinstance(law, Mixture):
        means = [(weight, mean_response(part)) for weight, part in law.weighted()]
        return op.add(*(op.mul(w, mean) for w, mean in means if mean)) if all(mean for _, mean in means) else None
    mean = law.mean()
    return None if mean is None or op.bare(mean) is INFINITY else mean


def response_lines(model: Model) -> list[Observation]:
    """The likelihood lines that are not the predictors of another."""

    def feeds(line: Observation, other: Observation) -> bool:
        return other is not line and model.values[line.name] in walk(other.distribution.nodes())

    lines = model.observations
    return [line for line in lines if not any(feeds(line, other) for other in lines)] or list(lines)
