"""Full conditionals in symbols."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import replace

from sympy import Add, Expr, Function, Mul, factor_terms

from specrunner.backends.sympy.notation.expressions import exp, log, name_of, power, terms_of
from specrunner.backends.sympy.notation.powers import as_powers
from specrunner.backends.sympy.notation.symbols import Notation
from specrunner.backends.sympy.notation.translation import Translator
from specrunner.backends.sympy.working.normal_equations import few_squares, normal_equations, prior_and_likelihood
from specrunner.backends.sympy.working.updates import Update, update_of
from specrunner.elimination.gaussian import squares_in
from specrunner.elimination.kernels import integrate_kernel, recognise_kernel
from specrunner.elimination.reduction import Reduction
from specrunner.elimination.wishart import integrate_matrix
from specrunner.graph.axes import Axis
from specrunner.graph.nodes import Node
from specrunner.model.distributions import Standard, is_family
from specrunner.model.records import Model


def log_kernel(translator: Translator, terms: Iterable[Node], of: Collection[Node]) -> Expr:
    """The parts of a log density that involve these unknowns. Its `terms` have stand-ins. Raises `Unprintable`."""
    whole = Add(*(translator.total(term) for term in terms if not term.unknowns.isdisjoint(of)))
    parts = terms_of(whole, lambda factor: factor.has(Function("log")))
    return Add(*(part for part in parts if not translator.notation.unknowns_in(part).isdisjoint(of)))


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
        if variable.symbol.region == "definite" and (further := integrate_matrix(Reduction(self.joint), [variable])):
            return further.steps[-1].integral.family if further.steps[-1].integral else None
        kernel = recognise_kernel(variable, self.joint)
        integral = integrate_kernel(kernel) if kernel else None
        return integral.family if integral and integral.power == 1 and isinstance(integral.law, Standard) else None

    def log_kernel(self, variable: Node) -> Expr:
        """The terms of the log joint density that involve the variable. Raises `Unprintable`."""
        return log_kernel(self.translator, self.joint.terms, [variable])

    def shifted_count(self, variable: Node) -> tuple[Expr, str, dict[str, Expr]] | None:
        """For a number of trials n: the successes x, and the family of n − x with its arguments, if it has one."""
        model, n = self.translator.model, self.translator.formula(variable)
        laws = [*(p.distribution for p in model.priors), *(line.distribution for line in model.observations)]
        own = model.prior_of(variable).distribution
        # Only then is n ≥ x the whole of its range.
        children = [law for law in laws if variable in law.parents()]
        if (
            variable.axes
            or not is_family(own, "Poisson", "NegativeBinomial")
            or not all(is_family(law, "Binomial", "Poisson") for law in children)
        ):
            return None
        powers, exponent = as_powers(self.log_kernel(variable))
        factorials: Counter[Expr] = Counter()
        log_rate = exponent.diff(n)
        for base, p in powers.items():
            if not base.has(n):
                log_rate += p.diff(n) * log(base)
            elif name_of(base) == "binomial" and p == 1:
                whole, part = base.args
                factorials.update([whole])
                factorials.subtract(x for x in (part, whole - part) if x.has(n))
            elif name_of(base) == "gamma" and p.is_Integer:
                factorials[base.args[0] - 1] += int(p)
            else:
                return None
        below, above = ([x for x, p in factorials.items() if p == sign] for sign in (-1, 1))
        if len(below) != 1 or len(above) > 1 or sum(map(abs, factorials.values())) > 1 + len(above):
            return None
        if log_rate.has(n) or any((x - n).has(n) for x in (*below, *above)):
            return None
        bases, rest = as_powers(log_rate)
        rate = Mul(*(power(base, p) for base, p in bases.items()), exp(rest))
        if above:
            return n - below[0], "NegativeBinomial", {"successes": above[0] - below[0] + 1, "p": 1 - rate}
        return n - below[0], "Poisson", {"rate": factor_terms(rate)}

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
