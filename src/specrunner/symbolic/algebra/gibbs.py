"""Full conditionals in symbols."""

from dataclasses import replace

from sympy import Add, Expr

from specrunner.model.axes import Axis
from specrunner.model.graph import Node
from specrunner.model.records import Model
from specrunner.symbolic.algebra.expressions import terms_of
from specrunner.symbolic.algebra.normal_equations import normal_equations, prior_and_likelihood
from specrunner.symbolic.algebra.notation import Notation
from specrunner.symbolic.algebra.translation import Translator
from specrunner.symbolic.algebra.updates import Update, update_of


class Gibbs:
    def __init__(self, model: Model) -> None:
        self.translator = Translator(Notation(model))
        prior, likelihood = prior_and_likelihood(model)
        self.joint = self.translator.stand_ins.joint(prior.plus((), likelihood.terms, likelihood.constraints))

    def update(self, variable: Node) -> Update | None:
        return update_of(variable, self.joint, self.translator)

    def normal_equations(self, variable: Node) -> tuple[Axis, Expr, Expr] | None:
        """Of a vector whose elements are not independent: see `normal_equations`."""
        if len(variable.axes) != 1:
            return None
        axis = replace(variable.axes[0], holds_rows=False, twin_of=None)
        if (found := normal_equations([variable], self.joint, axis)) is None:
            return None
        precision, pull = (Add(*terms_of(self.translator.formula(node))) for node in found)
        return axis, precision, pull
