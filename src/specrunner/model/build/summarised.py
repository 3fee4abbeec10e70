"""A normal sample known only by its size, mean and sd.

It is held as made-up values with exactly those figures, which give the true likelihood. `Scope.summarised` keeps
expressions from reading them.
"""

import numpy as np

from specrunner.errors import SpecError
from specrunner.graph import elementwise as op
from specrunner.graph.nodes import Node, array, number
from specrunner.language import syntax
from specrunner.language.functions import SUMMARISED
from specrunner.model.distributions import is_family
from specrunner.model.expressions.lowering import lower_number
from specrunner.model.expressions.scope import Scope, bind_arguments, fixed_values, values_unknown, whole_number
from specrunner.model.records import Observation


def summarised_sample(call: syntax.Call, scope: Scope) -> tuple[Node, dict[str, Node]]:
    """The stand-in values, and the true result of each function that the figures determine."""
    written = bind_arguments(call, SUMMARISED)
    if written.keys() not in ({"n", "mean", "sd"}, {"n", "mean", "variance"}):
        hint = "If only the mean is given and sigma is known, observe that: ybar: Normal(mu, sd=sigma / sqrt(n))."
        raise SpecError(call.span, "summarised needs n=, mean=, and one of sd= and variance=.", hint)
    given = {name: lower_number(each, scope) for name, each in written.items()}
    n = whole_number(given["n"], written["n"], least=2)
    for name in written.keys() - {"n"}:
        value = fixed_values(given[name], written[name])
        if value.shape or not np.isfinite(value) or (name != "mean" and value < 0):
            wanted = "one finite number" if name == "mean" else "one number, zero or more"
            raise SpecError(written[name].span, f"The {name} must be {wanted}.")
    mean, sd = given["mean"], given.get("sd") or op.sqrt(given["variance"])
    axis = scope.book.plain(n, written["n"].span)
    # Pairs of ±1, and a 0 if n is odd, have a mean of exactly 0.
    signs = np.append(np.resize([1, -1], n - n % 2), [0] * (n % 2))
    values = op.add(mean, op.mul(sd, op.sqrt(op.div(n - 1, n - n % 2)), array(signs, (axis,))))
    variance = given.get("variance") or op.square(sd)
    return values, {"len": number(n), "mean": mean, "sum": op.mul(n, mean), "sd": sd, "var": variance}


def refuse_other_likelihoods(line: Observation, scope: Scope) -> None:
    """Raise unless a summarised sample's likelihood depends on its figures alone."""
    law = line.distribution
    if line.name in scope.summarised and (
        not is_family(law, "Normal") or any(node.axes for node in (*law.nodes(), line.weights))
    ):
        hint = "They are enough only for Normal(...), with the same mean and sd in every row."
        raise values_unknown(line.name, line.statement.value.span, "this likelihood", hint)
