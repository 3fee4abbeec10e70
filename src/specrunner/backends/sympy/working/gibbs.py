"""Full conditionals in symbols."""

from dataclasses import replace

from sympy import Add, Expr

from specrunner.backends.sympy.notation.expressions import terms_of
from specrunner.backends.sympy.notation.symbols import Notation
from specrunner.backends.sympy.notation.translation import Translator
from specrunner.backends.sympy.working.normal_equations import few_squares, normal_equations, prior_and_likelihood
from specrunner.backends.sympy.working.updates import Update, update_of
from specrunner.elimination.gaussian import squares_in
from specrunner.elimination.kernels import integrate_kernel, recognise_kernel
from specrunner.graph.axes import Axis
from specrunner.graph.nodes import Node
from specrunner.model.distributions import Standard
from specrunner.model.records import Model


class Gibbs:
    """One model's joint density in symbols, from which each unknown's conditional is read."""

    def __init__(self, model: Model) -> None:
        self.translator = Translator(Notation(model))
        prior, likelihood = prior_and_likelihood(model)
        self.joint = self.translator.stand_ins.joint(prior.plus((), likelihood.terms, likelihood.constraints))

    def update(self, variable: Node) -> Update | None:
        return update_of(variable, self.joint, self.translator)

    def family(self, variable: Node) -> str | None:
        """The name of the conditional's family, which can be known even where its parameters have no short formula."""
        if squares_in([variable], self.joint):
            return "multivariate normal" if variable.axes else "Normal"
        kernel = recognise_kernel(variable, self.joint)
        integral = integrate_kernel(kernel) if kernel else None
        return integral.family if integral and integral.power == 1 and isinstance(integral.law, Standard) else None

    def normal_equations(self, variable: Node) -> tuple[Axis, Expr, Expr] | None:
        """The axis, precision matrix and linear term of a vector whose conditional is multivariate normal."""
        if len(variable.axes) != 1:
            return None
        axis = replace(variable.axes[0], holds_rows=False, twin_of=None)
        if (squares := few_squares([variable], self.joint)) is None:
            return None
        found = normal_equations([variable], squares, axis)
        for own in (axis, axis.twin):
            self.translator.indices.name(own)
        precision, pull = (Add(*terms_of(self.translator.formula(node))) for node in found)
        return axis, precision, pull
