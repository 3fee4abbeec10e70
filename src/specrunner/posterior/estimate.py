"""An answer, with how far it can be trusted."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Estimate:
    """`value` is made of JSON types, and is None exactly when `reason` says why there is no answer.

    `error` is 0 for a closed form, the estimated error of a quadrature, or a Monte Carlo standard error when `drawn`.
    It is one number, or has the shape of `value`. `exact` is the closed form as text, such as `1/8`.
    `labels` names the elements when the value is a list with one entry per element of a vector.
    `formula` is the answer in the spec's names, as text that a spec accepts, and `holds` the condition under which it
    does. `textbook` is the same as it is printed, where that form would overflow.
    `captions` says in words what each key of a table of selections stands for. `new_letter` is set if the formula has
    a letter of its own, which `reason` explains. Neither is stored.
    """

    value: Any
    error: Any = 0.0
    exact: Any = None
    reason: str | None = None
    drawn: bool = False
    labels: tuple[str, ...] | None = None
    formula: str | None = None
    textbook: str | None = None
    holds: str | None = None
    captions: tuple[str, ...] | None = field(default=None, compare=False, repr=False)
    new_letter: bool = field(default=False, compare=False, repr=False)

    def __float__(self) -> float:
        if self.value is None:
            raise ValueError(self.reason)
        return float(self.value)
