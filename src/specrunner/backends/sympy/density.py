"""The posterior density as a SymPy expression, for work in a notebook."""

from collections.abc import Mapping
from functools import partial

import sympy

from specrunner.backends.sympy.sympy_forms import converter, exponential
from specrunner.backends.sympy.trees import trees_of
from specrunner.backends.sympy.working.normal_equations import prior_and_likelihood
from specrunner.elimination.eliminate import eliminate
from specrunner.elimination.factors import Joint
from specrunner.elimination.kernels import recognise
from specrunner.elimination.reduction import Reduction
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import grand_total
from specrunner.graph.bounds import extent
from specrunner.model.records import Model


def posterior_density(model: Model) -> sympy.Expr:
    """The joint density of the continuous scalar unknowns, in real symbols with their names; zero off its support.

    Raises ValueError if there is no such formula.
    """
    prior, likelihood = prior_and_likelihood(model)
    joint = prior.plus((), likelihood.terms, likelihood.constraints)
    if any(variable.axes or variable.symbol.discrete for variable in joint.unknowns):
        raise ValueError("A density is given only for a model whose unknowns are all continuous scalars.")
    if (rest := eliminate(Reduction(joint)).joint).unknowns:
        raise ValueError("This posterior has no closed form in the table of kernels.")
    evidence = grand_total(rest.terms)
    ranges = {variable.symbol.name: extent(variable) for variable in joint.unknowns}
    if len(joint.unknowns) == 1 and (kernel := recognise(variable := joint.unknowns[0], joint)):
        # However many rows there are, the kernel is short.
        inside = (op.compare("<=", kernel.lower, variable), op.compare("<=", variable, kernel.upper))
        joint = Joint().plus(
            joint.unknowns,
            [kernel.log_formula(variable), *kernel.rest.terms, *joint.split([variable])[1].terms],
            inside,
        )
    moving, constant = joint.split(joint.unknowns)
    log_scale = op.sub(grand_total(constant.terms), evidence)
    names = {variable: variable.symbol.name for variable in joint.unknowns}
    if (trees := trees_of([grand_total(moving.terms), log_scale, joint.satisfied()], names)) is None:
        raise ValueError("This posterior's formula is too long to write out.")
    value, truth = converter({name: sympy.Symbol(name, real=True) for name in names.values()})
    density = exponential(sympy.expand_mul(value(trees[0]), deep=False)) * sympy.exp(value(trees[1]))
    return sympy.Piecewise((density.replace(sympy.Abs, partial(_absolute, ranges)), truth(trees[2])), (0, True))


def _absolute(ranges: Mapping[str, tuple[float, float]], product: sympy.Expr) -> sympy.Expr:
    """With bars only around the factors that may be negative within these ranges."""

    def is_positive(base: sympy.Expr) -> bool:
        symbol, *others = base.free_symbols or [None]
        if symbol is None or others or not base.is_polynomial() or sympy.degree(base) != 1:
            return False
        return all(base.subs(symbol, end) >= 0 for end in ranges[symbol.name])

    plain = [factor for factor in sympy.Mul.make_args(product) if is_positive(factor.as_base_exp()[0])]
    signed = [factor for factor in sympy.Mul.make_args(product) if factor not in plain]
    return sympy.Mul(*plain, sympy.Abs(sympy.Mul(*signed), evaluate=False) if signed else 1)
