"""The shape of an entry in the table of distributions."""

import math
from collections.abc import Mapping
from dataclasses import field

from specrunner.frozen import frozen


@frozen
class Domain:
    """The values that an argument accepts. `rank` counts the axes that one value spans."""

    description: str
    low: float = -math.inf
    high: float = math.inf
    open_low: bool = False
    whole: bool = False
    rank: int = 0
    sums_to_one: bool = False


REAL = Domain("a finite number")
POSITIVE = Domain("positive", low=0, open_low=True)
NON_NEGATIVE = Domain("zero or positive", low=0)
PROBABILITY = Domain("between 0 and 1", low=0, high=1)
POSITIVE_PROBABILITY = Domain("above 0 and at most 1", low=0, high=1, open_low=True)
WHOLE = Domain("a whole number", whole=True)
COUNT = Domain("a whole number, zero or more", low=0, whole=True)
VECTOR = Domain("a vector of finite numbers", rank=1)
POSITIVE_VECTOR = Domain("a vector of positive numbers", low=0, open_low=True, rank=1)
SIMPLEX = Domain("probabilities that sum to 1", low=0, high=1, rank=1, sums_to_one=True)
DEFINITE = Domain("a symmetric, positive definite matrix", rank=2)
# The regions of symmetric matrices, whose elements cannot be moved one by one.
MATRIX_REGIONS = ("correlation", "definite")


@frozen
class Counterpart:
    """The same distribution in another library: its name there, and a formula for each argument, in order.

    Our variable is the counterpart's plus `shift`; or if `folded`, the positive half of a symmetric one.
    """

    name: str
    arguments: Mapping[str, str]
    shift: str = "0"
    folded: bool = False


@frozen
class Form:
    """One way to write a family's arguments.

    `canonical` has a formula for each parameter that is not itself among the arguments.
    `requires` is a condition between the arguments, and `choice` a text argument that selects this form.
    `pymc` and `stan` are in these arguments, where the library has a form that is closer than the family's.
    """

    arguments: Mapping[str, Domain]
    canonical: Mapping[str, str] = field(default_factory=dict)
    requires: str | None = None
    choice: tuple[str, str] | None = None
    pymc: Counterpart | None = None
    stan: Counterpart | None = None

    @property
    def names(self) -> tuple[str, ...]:
        """The names of all arguments that a call in this form must have."""
        return (*self.arguments, self.choice[0]) if self.choice else tuple(self.arguments)


@frozen
class Family:
    """A distribution, declared once. Formulas are in the spec's own language, over `x` and the canonical parameters.

    The canonical parameters are those of the first form. `unnamed` lists the arguments that may go without their name,
    in order. `log_density`, `cdf` and `sf` need only hold inside `support`. A moment that does not exist is `inf`.
    `information` is the expected squared score (Fisher's information) for a parameter, with the others fixed.
    `rank` counts the axes that one draw spans, and `region` names a support that bounds alone do not describe.
    """

    name: str
    summary: str
    forms: tuple[Form, ...]
    log_density: str
    scipy: Counterpart | None
    pymc: Counterpart | None
    stan: Counterpart | None = None  # without a counterpart, a generated program states `log_density`
    numpy: Counterpart | None = None  # a `Generator` method, for the commonest families: it spares importing SciPy
    unnamed: tuple[str, ...] = ()
    support: tuple[str, str] = ("-inf", "inf")
    discrete: bool = False
    cdf: str | None = None
    sf: str | None = None
    quantile: str | None = None  # in `u`, where it is elementary
    mean: str | None = None
    variance: str | None = None  # of each element
    covariance: str | None = None  # of a vector
    information: Mapping[str, str] = field(default_factory=dict)
    rank: int = 0
    region: str | None = None

    @property
    def parameters(self) -> tuple[str, ...]:
        first = self.forms[0]
        return tuple(dict.fromkeys([*first.arguments, *first.canonical]))
