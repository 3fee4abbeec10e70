"""Distributions whose parameters are nodes of the graph."""

from specrunner.model.distributions.basic import (
    Custom,
    Distribution,
    Finite,
    Point,
    Standard,
    Unnormalised,
    is_family,
    standard,
)
from specrunner.model.distributions.combinators import (
    Mixture,
    Ordered,
    Truncated,
    just_below,
    log_probability,
    probability_between,
    probability_within,
    truncate,
)

__all__ = [
    "Custom",
    "Distribution",
    "Finite",
    "Mixture",
    "Ordered",
    "Point",
    "Standard",
    "Truncated",
    "Unnormalised",
    "is_family",
    "just_below",
    "log_probability",
    "probability_between",
    "probability_within",
    "standard",
    "truncate",
]
