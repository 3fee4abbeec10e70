"""A model's responses, and their expected values given the unknowns."""

import math

import numpy as np

from specrunner import budgets
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import total
from specrunner.graph.evaluation import constant_value
from specrunner.graph.nodes import INFINITY, MINUS_INFINITY, Node, number, walk
from specrunner.model.distributions import (
    Custom,
    Distribution,
    Finite,
    Mixture,
    Point,
    Standard,
    Truncated,
    standard,
)
from specrunner.model.distributions.variables import placeholder
from specrunner.model.records import Model, Observation

# x times a family's density is its mean times the density of another: its name, its parameters, and its shift.
_SIZE_BIASED: dict[str, tuple[str, dict[str, str], int]] = {
    "Exponential": ("Gamma", {"shape": "2", "rate": "rate"}, 0),
    "Gamma": ("Gamma", {"shape": "shape + 1", "rate": "rate"}, 0),
    "LogNormal": ("LogNormal", {"meanlog": "meanlog + sdlog^2", "sdlog": "sdlog"}, 0),
    "Beta": ("Beta", {"a": "a + 1", "b": "b"}, 0),
    "Poisson": ("Poisson", {"rate": "rate"}, 1),
    "NegativeBinomial": ("NegativeBinomial", {"successes": "successes + 1", "p": "p", "q": "q"}, 1),
    "Binomial": ("Binomial", {"n": "n - 1", "p": "p"}, 1),
}


def mean_response(law: Distribution, line: Observation | None = None) -> Node | None:
    """The mean of `law`, or None. One with no formula is an integral, which needs `line` to show where values lie."""
    match law:
        case Point(value):
            return value
        case Finite():
            return None if law.levels else total(op.mul(law.values, law.probabilities), [law.axis])
        case Mixture():
            means = [(weight, mean_response(part, line)) for weight, part in law.weighted()]
            return op.add(*(op.mul(w, mean) for w, mean in means if mean)) if all(m for _, m in means) else None
        case Truncated(Standard() as base) if base.family.name in ("Normal", *_SIZE_BIASED):
            return _truncated_mean(law, base)
        case Truncated() | Custom():
            return _integrated_mean(law, line) if line else None
    mean = law.mean()
    return None if mean is None or op.without_broadcast(mean) is INFINITY else mean


def _truncated_mean(law: Truncated, base: Standard) -> Node | None:
    """The mean of a truncated normal, or of a truncated family whose size-biased form is known."""
    if base.family.name == "Normal":
        ends = [op.exp(law.log_density(end)) for end in (law.lower, law.upper)]
        return base.formula("mean + sd^2 * (low - high)", low=ends[0], high=ends[1])
    name, parameters, shift = _SIZE_BIASED[base.family.name]
    biased = standard(name, None, **{key: base.formula(text) for key, text in parameters.items()})
    lower, upper = (end if end in (MINUS_INFINITY, INFINITY) else op.sub(end, shift) for end in (law.lower, law.upper))
    mean = base.mean()
    return op.mul(mean, op.exp(op.sub(Truncated(biased, lower, upper).log_mass(), law.log_mass()))) if mean else None


def _integrated_mean(law: Distribution, line: Observation) -> Node:
    """The mean by quadrature: an origin, plus the mean distance above it, less that below. NaN if inaccurate."""
    from specrunner.backends.preparation.normalisers import Normaliser

    typical = None if line.value.unknowns else constant_value(line.value)
    (lower, upper), normaliser = law.support(), Normaliser()
    middle = number(0.0 if typical is None else float(np.nanmedian(typical)))
    origin = next((end for end in (lower, upper) if end.unknowns or np.isfinite(constant_value(end)).all()), middle)
    x, mean = placeholder(line.name, law.discrete), origin
    for sign, start, stop in ((1, origin, upper), (-1, lower, origin)):
        if start is not stop:
            formula = op.add(law.log_density(x), op.apply("logabs", op.sub(x, origin)))
            side = Custom(x, formula, start, stop, line.statement.value.span)
            mean = op.add(mean, op.mul(sign, op.exp(normaliser.by_rule(side, start, stop, typical))))
    largest = budgets.MEAN_RESPONSE_QUADRATURE_GAP
    accurate = op.every(*(op.compare("<", op.apply("abs", gap), largest) for gap, _ in normaliser.gaps))
    return op.where(accurate, mean, math.nan)


def response_lines(model: Model) -> list[Observation]:
    """The likelihood lines that are not the predictors of another."""

    def feeds(line: Observation, other: Observation) -> bool:
        return other is not line and model.values[line.name] in walk(other.distribution.nodes())

    lines = model.observations
    return [line for line in lines if not any(feeds(line, other) for other in lines)] or list(lines)
