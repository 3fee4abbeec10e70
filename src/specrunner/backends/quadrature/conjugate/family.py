"""The named family of an expression's posterior, where it has one."""

from fractions import Fraction

from specrunner.backends.quadrature.conjugate.covariances import noise_covariance
from specrunner.backends.quadrature.conjugate.standardised import StandardisedConditionals, law_at
from specrunner.elimination.basis import CONSTANT, NotInBasis, collect_coefficients
from specrunner.elimination.gaussian import is_affine, is_noise
from specrunner.elimination.wishart import multiple_of
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import rename, substitute
from specrunner.graph.bounds import value_bounds
from specrunner.graph.nodes import ZERO, Node, in_order
from specrunner.model.distributions import Distribution, Standard, is_family, standard


def named_family(f: Node, conditionals: StandardisedConditionals) -> Standard | None:
    """The distribution of f, if it is a standard family with constant parameters."""
    f = op.without_broadcast(conditionals.resolve(f))
    variables = in_order(f.unknowns)
    laws = [conditionals.law_of(variable) for variable in variables]
    if len(laws) == 1 and isinstance(laws[0], Standard) and is_family(laws[0], "MvNormal"):
        laws = [_over_its_matrix(laws[0], conditionals)]
    if not variables or any(law is None or law.parents() for law in laws):
        return None
    noise = [variable for variable in variables if is_noise(variable)]
    others = {variable: law for variable, law in zip(variables, laws, strict=True) if law and variable not in noise}
    if len(others) > 1:
        return None
    if noise:
        return _normal_or_t(f, noise, others)
    ((variable, law),) = others.items()
    if f is variable or (f.op == "gather" and f.args[0] is variable):
        own = law if f is variable else law_at(f, law)
        return own if isinstance(own, Standard) else None
    return _scaled_gamma(f, variable, law)


def _over_its_matrix(law: Standard, conditionals: StandardisedConditionals) -> Standard:
    """The t distribution of a normal vector whose covariance is a multiple of an inverse Wishart; else the same law."""
    mean, covariance = law.parameters.values()
    matrix, *others = in_order(covariance.unknowns) or [ZERO]
    own = None if others or mean.unknowns or len(matrix.axes) != 2 else conditionals.law_of(matrix)
    multiple = (
        multiple_of(covariance, matrix) if isinstance(own, Standard) and own.family.region == "definite" else None
    )
    if not (multiple and isinstance(own, Standard)) or (multiple.power == 1) != is_family(own, "InverseWishart"):
        return law
    df = own.formula("df - size + 1")
    scale = op.div(substitute(covariance, {matrix: own.parameters["scale"]}), df)
    return standard("MvStudentT", law.axis, df=df, location=mean, scale=scale)


def _single_power(node: Node, variable: Node) -> tuple[Fraction, Node] | None:
    """(p, c), if the node is c × variable^p."""
    try:
        form = collect_coefficients(node, variable, positive=True)
    except NotInBasis:
        return None
    power, coefficient = next(iter(form.items()), (CONSTANT, ZERO))
    return (power, coefficient) if len(form) <= 1 and isinstance(power, Fraction) else None


def _scaled_gamma(f: Node, variable: Node, law: Distribution) -> Standard | None:
    """The law of f, if f is c × t or c / t for a gamma or inverse gamma t."""
    if not isinstance(law, Standard) or not is_family(law, "Gamma", "InverseGamma"):
        return None
    power, coefficient = _single_power(f, variable) or (CONSTANT, ZERO)
    shape, rate = law.parameters.values()
    if abs(power) != 1 or value_bounds(coefficient)[0] <= 0:
        return None
    if (power == 1) == is_family(law, "Gamma"):
        return standard("Gamma", shape=shape, rate=op.div(rate, coefficient))
    return standard("InverseGamma", shape=shape, scale=op.mul(rate, coefficient))


def _normal_or_t(f: Node, noise: list[Node], others: dict[Node, Distribution]) -> Standard | None:
    """The law of f, if it is affine in normal noise and its variance is constant or inverse gamma."""
    if not is_affine(f, noise) or len(f.axes) > 1 or (f.axes and others):
        return None
    mean = substitute(f, dict.fromkeys(noise, ZERO))
    variance = noise_covariance(f, rename(f, {axis: axis.twin for axis in f.axes}), noise)
    if variance is None:
        return None
    if f.axes:
        return standard("MvNormal", f.axes[0], mean=mean, covariance=op.arranged(variance, (f.axes[0], f.axes[0].twin)))
    if not others:
        return standard("Normal", mean=mean, sd=op.sqrt(variance))
    ((variable, law),) = others.items()
    location, spread = _single_power(mean, variable), _scaled_gamma(variance, variable, law)
    if not location or location[0] != CONSTANT or not spread or spread.family.name != "InverseGamma":
        return None
    shape, scale = spread.parameters.values()
    return standard("StudentT", df=op.mul(2, shape), location=location[1], scale=op.sqrt(op.div(scale, shape)))
