"""Trees as ordinary SymPy expressions, which integrate, differentiate and simplify."""

from collections.abc import Callable, Mapping
from functools import cache

import sympy
from sympy import Expr, Piecewise

from specrunner.backends.sympy.numbers import Atom, Exact
from specrunner.backends.sympy.trees import Tree

_RELATIONS = {"lt": sympy.Lt, "le": sympy.Le, "eq": sympy.Eq, "ne": sympy.Ne}
_FUNCTIONS: dict[str, Callable[..., Expr]] = {
    **{name: getattr(sympy, name) for name in ("exp", "log", "sin", "cos", "floor", "gamma", "digamma", "trigamma")},
    "add": sympy.Add,
    "mul": sympy.Mul,
    "scaled": sympy.Mul,
    "pow": sympy.Pow,
    "abs": sympy.Abs,
    "minimum": sympy.Min,
    "maximum": sympy.Max,
    "arctan": sympy.atan,
    "expm1": lambda x: sympy.exp(x) - 1,
    "log1p": lambda x: sympy.log(1 + x),
    "logabs": lambda x: sympy.log(sympy.Abs(x, evaluate=False), evaluate=False),
    "logaddexp": lambda a, b: sympy.log(exponential(a) + exponential(b)),
    "softplus": lambda x: sympy.log(1 + sympy.exp(x)),
    "invlogit": lambda x: 1 / (1 + sympy.exp(-x)),
    "lgamma": lambda x: sympy.log(sympy.gamma(x)),
    "lbeta": lambda a, b: sympy.log(sympy.beta(a, b)),
    "gammainc": lambda a, x: sympy.lowergamma(a, x) / sympy.gamma(a),
    "gammaincc": lambda a, x: sympy.uppergamma(a, x) / sympy.gamma(a),
    "betainc": lambda a, b, x: sympy.betainc_regularized(a, b, 0, x),
    "betaincc": lambda a, b, x: sympy.betainc_regularized(a, b, x, 1),
    "normal_cdf": lambda x: (1 + sympy.erf(x / sympy.sqrt(2))) / 2,
    "log_normal_cdf": lambda x: sympy.log(_FUNCTIONS["normal_cdf"](x)),
}


def _atom(atom: Atom) -> Expr:
    match atom.kind:
        case "e" | "pi":
            return sympy.E if atom.kind == "e" else sympy.pi
        case "whole":
            return sympy.Integer(atom.of)
        case "sum" | "exp":
            return from_exact(atom.of) if atom.kind == "sum" else sympy.exp(from_exact(atom.of))
        case "log":
            return sympy.log(_atom(atom.of)) * (1 if atom.of.value > 1 else -1)
    return _FUNCTIONS[atom.kind](from_exact(atom.of[0])) * (-1 if atom.of[1] else 1)


def from_exact(x: Exact) -> Expr:
    products = (sympy.Mul(c, *(_atom(atom) ** sympy.Rational(p) for atom, p in monomial)) for monomial, c in x.terms)
    return sympy.Add(*products)


def exponential(log_density: Expr) -> Expr:
    """As a product of powers, with one pair of bars around all the factors that may be negative."""
    powers, signed, rest = [], [], []
    for term in sympy.Add.make_args(log_density):
        weight, core = term.as_coeff_Mul()
        if isinstance(core, Piecewise):
            powers.append(Piecewise(*((exponential(weight * piece), test) for piece, test in core.args)))
        elif not isinstance(core, sympy.log):
            rest.append(term)
        elif isinstance(base := core.args[0], sympy.Abs) and weight.is_Integer:
            signed.append(base.args[0] ** weight)
        else:
            powers.append(base**weight)
    return sympy.Mul(
        *powers, sympy.Abs(sympy.Mul(*signed), evaluate=False) if signed else 1, sympy.exp(sympy.Add(*rest))
    )


def converter(symbols: Mapping[str, sympy.Symbol]) -> tuple[Callable[[Tree], Expr], Callable[[Tree], Expr]]:
    """For a tree's value, and for its truth. An operation that SymPy lacks raises KeyError."""

    @cache
    def value(tree: Tree) -> Expr:
        match tree.op:
            case "unknown":
                return symbols[tree.args[0]]
            case "exact":
                return from_exact(tree.args[0])
            case "float":
                return sympy.Float(tree.args[0])
            case "where":
                return Piecewise((value(tree.args[1]), truth(tree.args[0])), (value(tree.args[2]), True))
            case "lt" | "le" | "eq" | "ne" | "and" | "or":
                return Piecewise((1, truth(tree)), (0, True))
        return _FUNCTIONS[tree.op](*map(value, tree.args))

    def truth(tree: Tree) -> Expr:
        if tree.op in _RELATIONS:
            return _RELATIONS[tree.op](*map(value, tree.args))
        if tree.op in ("and", "or"):
            return (sympy.And if tree.op == "and" else sympy.Or)(*map(truth, tree.args))
        return sympy.Ne(value(tree), 0)

    return value, truth
