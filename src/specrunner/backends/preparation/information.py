"""The Fisher information of a model's likelihood."""

from collections.abc import Sequence

from specrunner.backends.quadrature.conjugate.expectations import conditional_expectation
from specrunner.backends.quadrature.conjugate.standardised import StandardisedConditionals
from specrunner.errors import NoAnswer, listed
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import total
from specrunner.graph.axes import Axis
from specrunner.graph.derivatives import NoDerivative, derivative
from specrunner.graph.nodes import ONE, ZERO, Node
from specrunner.model.distributions import Distribution, Finite, Standard, is_family
from specrunner.model.distributions.variables import variable_of
from specrunner.model.records import Model, Observation

# In these the scores of the parameters are uncorrelated, so their informations add.
_ORTHOGONAL = ("Normal", "LogNormal", "Cauchy", "Laplace", "Logistic", "StudentT", "NegativeBinomial")
# The covariance of the two parameters' scores.
_BETWEEN = {
    "Gamma": "-1 / rate",
    "InverseGamma": "-1 / scale",
    "Beta": "-trigamma(a + b)",
    "Weibull": "(digamma(2) - log(rate)) / (shape * rate)",
}
_WEIBULL_SHAPE = "(pi^2 / 6 + (digamma(2) - log(rate))^2) / shape^2"


def information_by_line(model: Model, first: Node, second: Node) -> list[tuple[Observation, Node]]:
    """An entry of the information matrix, for each row of each likelihood line that has both unknowns.

    Raises `NoAnswer` with the reason why there is none.
    """
    names = listed(dict.fromkeys(x.symbol.name for x in (first, second)))
    for theta in (first, second):
        lines = [line for line in model.observations if theta in line.distribution.parents()]
        if not lines or any(theta in other.distribution.parents() for other in model.priors if not other.imputed):
            raise NoAnswer(f"{theta.symbol.name} is not a parameter of the likelihood alone.")
        if any(line.censored is not ZERO for line in lines):
            raise NoAnswer(
                "With censoring, the Fisher information depends on how long each row could have been watched."
            )
    lines = [line for line in lines if first in line.distribution.parents()]
    try:
        return [(line, op.scaled(line.weights, _of_one_row(line.distribution, first, second))) for line in lines]
    except NoDerivative:
        raise NoAnswer(f"The Fisher information for {names} has no formula under this likelihood.") from None


def information(model: Model, first: Node, second: Node) -> Node:
    """An entry of the information matrix of the whole likelihood. Raises `NoAnswer`."""
    return op.add(*(total(line.counted(x)) for line, x in information_by_line(model, first, second)))


def determinant(matrix: Sequence[Sequence[Node]]) -> Node:
    """The determinant of a small matrix, expanded along its first row."""
    if not matrix:
        return ONE
    minors = ([[*row[:k], *row[k + 1 :]] for row in matrix[1:]] for k in range(len(matrix)))
    return op.add(*(op.mul((-1) ** k, matrix[0][k], determinant(minor)) for k, minor in enumerate(minors)))


def _of_one_row(law: Distribution, first: Node, second: Node) -> Node:
    """The covariance of the two scores in each row. Raises `NoDerivative` if it has no formula."""
    if isinstance(law, Finite):
        return _of_categories(ONE, law.probabilities, law.axis, first, second)
    if isinstance(law, Standard) and is_family(law, "Multinomial"):
        return _of_categories(law.parameters["n"], law.parameters["p"], law.event[0], first, second)
    if isinstance(law, Standard):
        return _of_family(law, first, second)
    if first.axes or law.event or {first, second} & op.add(*law.support()).unknowns:
        raise NoDerivative
    # The expected curvature, where it has a closed form.
    x = variable_of("x", law, op.add(*law.nodes()).axes, forward=True)
    curvature = op.neg(derivative(derivative(law.log_density(x), first), second))
    expected = conditional_expectation(curvature, StandardisedConditionals({}, {}))
    if x in expected.unknowns:
        raise NoDerivative
    return expected


def _of_family(law: Standard, first: Node, second: Node) -> Node:
    """The family's own information, carried to the unknowns by the chain rule."""
    own = {**law.family.information, **({"shape": _WEIBULL_SHAPE} if is_family(law, "Weibull") else {})}
    moving = {name: value for name, value in law.parameters.items() if {first, second} & value.unknowns}
    between = "0" if is_family(law, *_ORTHOGONAL) else _BETWEEN.get(law.family.name)
    if not moving.keys() <= own.keys() or (len(moving) > 1 and between is None):
        raise NoDerivative
    if is_family(law, "Bernoulli", "Binomial") and (p := op.without_broadcast(moving["p"])).op == "invlogit":
        # In the log odds nothing is divided by p (1 − p), which rounds to 0 far out.
        slopes = (derivative(p.args[0], theta) for theta in (first, second))
        return op.mul(law.parameters.get("n", ONE), p, op.apply("invlogit", op.neg(p.args[0])), *slopes)
    parts = (
        op.mul(law.formula(own[a] if a == b else between or "0"), _product(derivative(x, first), derivative(y, second)))
        for a, x in moving.items()
        for b, y in moving.items()
    )
    return op.add(*parts)


def _product(a: Node, b: Node) -> Node:
    return op.square(a) if a is b else op.mul(a, b)


def _of_categories(trials: Node, p: Node, axis: Axis, first: Node, second: Node) -> Node:
    """The information in multinomial trials with the probabilities p along an axis."""
    if first.axes or {first, second} & trials.unknowns:
        raise NoDerivative
    return op.mul(trials, total(op.div(_product(derivative(p, first), derivative(p, second)), p), [axis]))
