"""The named distribution of what is asked about, with the formulas that a textbook lists for it."""

import math
from collections.abc import Mapping
from dataclasses import field, replace

from specrunner.frozen import frozen
from specrunner.graph.evaluation import constant_value
from specrunner.graph.nodes import ONE, Node, number
from specrunner.language.syntax import Call, Expression, Name
from specrunner.language.typeset_names import name_latex, number_text
from specrunner.model.distributions import Standard
from specrunner.outputs.derivation import wording as w
from specrunner.outputs.document.blocks import Block, Code, Math, Paragraph, Piece
from specrunner.outputs.equations import inline_list
from specrunner.outputs.equations.statements import family_latex
from specrunner.outputs.worked.arithmetic import Amount, amount, in_letters, parsed, put_in, value_of
from specrunner.outputs.worked.problem import Problem, names_latex, of, written_latex

NAMING_F = (" Let ", Math("F"), " be its distribution function.")
_LETTERS = {"shape": "a", "rate": "b", "scale": "b", "mean": "m", "sd": "s", "minimum": "m", "lower": "l", "upper": "u"}
_LOCATION_AND_SCALE = {"df": r"\nu", "location": "m", "scale": "s"}

# Beside the mean and variance in the table of families. `x` is a value, `q` a probability and `k` a power.
_FORMULAS = {
    "Normal": {
        "density": "exp(-(x - mean)^2 / (2 * sd^2)) / (sd * sqrt(2 * pi))",
        "cdf": "normal_cdf((x - mean) / sd)",
        "sf": "1 - normal_cdf((x - mean) / sd)",
        "mode": "mean",
        "sd": "sd",
    },
    "StudentT": {"mode": "location", "sd": "scale * sqrt(df / (df - 2))"},
    "Beta": {
        "density": "x^(a - 1) * (1 - x)^(b - 1) / B(a, b)",
        "moment": "B(a + k, b) / B(a, b)",
        "mode": "(a - 1) / (a + b - 2)",
    },
    "Gamma": {
        "density": "rate^shape * x^(shape - 1) * exp(-rate * x) / gamma(shape)",
        "mode": "(shape - 1) / rate",
        "moment": "gamma(shape + k) / (gamma(shape) * rate^k)",
        "sd": "sqrt(shape) / rate",
    },
    "InverseGamma": {
        "density": "scale^shape * x^(-shape - 1) * exp(-scale / x) / gamma(shape)",
        "mode": "scale / (shape + 1)",
        "moment": "scale^k * gamma(shape - k) / gamma(shape)",
    },
    "Pareto": {
        "density": "shape * minimum^shape / x^(shape + 1)",
        "cdf": "1 - (minimum / x)^shape",
        "sf": "(minimum / x)^shape",
        "quantile": "minimum * (1 - q)^(-1 / shape)",
        "mode": "minimum",
    },
    "Uniform": {
        "density": "1 / (upper - lower)",
        "cdf": "(x - lower) / (upper - lower)",
        "sf": "(upper - x) / (upper - lower)",
        "quantile": "lower + q * (upper - lower)",
    },
    "Exponential": {
        "density": "rate * exp(-rate * x)",
        "cdf": "1 - exp(-rate * x)",
        "sf": "exp(-rate * x)",
        "quantile": "-log(1 - q) / rate",
    },
    "Poisson": {"density": "rate^x * exp(-rate) / gamma(x + 1)"},
    "Binomial": {"density": "choose(n, x) * p^x * (1 - p)^(n - x)"},
}

# By the new observation's family, and the posterior family of its parameter: the predictive's name and formulas.
_PREDICTIVES = {
    ("Bernoulli", "p", "Beta"): (
        "Bernoulli",
        {
            "density": "a^x * b^(1 - x) / (a + b)",
            "density at 0": "b / (a + b)",
            "density at 1": "a / (a + b)",
            "mean": "a / (a + b)",
            "variance": "a * b / (a + b)^2",
        },
    ),
    ("Binomial", "p", "Beta"): (
        "beta-binomial",
        {
            "density": "choose(n, x) * (B(a + x, b + n - x) / B(a, b))",
            "density at 0": "B(a, b + n) / B(a, b)",
            "mean": "n * a / (a + b)",
            "variance": "n * a * b * (a + b + n) / ((a + b)^2 * (a + b + 1))",
        },
    ),
    ("Poisson", "rate", "Gamma"): (
        "negative binomial",
        {
            "density": "choose(shape + x - 1, x) * (rate / (rate + 1))^shape * (1 / (rate + 1))^x",
            "density at 0": "(rate / (rate + 1))^shape",
            "mean": "shape / rate",
            "variance": "shape / rate + shape / rate^2",
        },
    ),
    ("Exponential", "rate", "Gamma"): (
        "Lomax",
        {
            "density": "shape / (rate + x) * (rate / (rate + x))^shape",
            "cdf": "1 - (rate / (rate + x))^shape",
            "sf": "(rate / (rate + x))^shape",
            "quantile": "rate * ((1 - q)^(-1 / shape) - 1)",
            "mean": "rate / (shape - 1)",
            "variance": "shape * rate^2 / ((shape - 1)^2 * (shape - 2))",
        },
    ),
}


@frozen
class Law:
    """`statement` introduces it, and the `letters` of its `values`. `standard` is set if it is one of our families."""

    statement: tuple[Piece, ...]
    letters: Mapping[str, str]
    values: Mapping[str, float]
    formulas: Mapping[str, str] = field(default_factory=dict)
    standard: Standard | None = None

    @property
    def family(self) -> str | None:
        return self.standard.family.name if self.standard else None

    @property
    def ends(self) -> list[float]:
        """The two ends of a standard family's support."""
        assert self.standard
        return [float(constant_value(end)) for end in self.standard.support()]

    def steps(self, key: str, result: Amount | float, **at: float) -> list[str]:
        """One of its formulas in letters and then in numbers; nothing if it has none that gives the result."""
        text = self.formulas.get(f"{key} at {at.get('x', math.nan):g}") or self.formulas.get(key)
        numbers = text and put_in(text, {**self.values, **at}, result)
        letters = {**self.letters, **{name: Amount(x).latex for name, x in at.items()}}
        return [f"= {in_letters(text, letters)}", numbers] if text and numbers else []

    def at(self, key: str, **at: float) -> float:
        """The value of one of its formulas."""
        return value_of(self.formulas[key], {**self.values, **at})

    def probabilities_below(self, places: list[float]) -> list[float]:
        """Its distribution function at each place; nothing if that has no formula."""
        tails = [self.standard.tail(number(x), False) for x in places] if self.standard else []
        values = [float(constant_value(tail)) for tail in tails if tail]
        return values or [self.at("cdf", x=x) for x in places if "cdf" in self.formulas]

    def scipy(self, call: str) -> list[Block]:
        """The sentence that gives a call of this distribution in SciPy, for a function that needs a computer."""
        counterpart = self.standard.family.scipy if self.standard else None
        if counterpart is None or counterpart.shift != "0" or counterpart.folded:
            return []
        values = {key: amount(value_of(text, self.values)).rounded(9) for key, text in counterpart.arguments.items()}
        arguments = ", ".join(f"{key}={number_text(x)}" for key, x in values.items())
        return [Paragraph(("In SciPy: ", Code(f"stats.{counterpart.name}({arguments}).{call}"), "."))]


def law_of(problem: Problem, f: Node | None = None, name: str | None = None) -> Law | None:
    """The law of the subject, or of the scalar `f` that is written `name`, if it has a name."""
    query = problem.query
    f, name = f or query.f, name or problem.name
    if query.given is not ONE or f.axes or not f.unknowns or problem.answer.drawn:
        return None
    if (standard := query.posterior.family(f)) is not None:
        return _standard_law(problem, standard, name)
    return _predictive_law(problem, f, name)


def _standard_law(problem: Problem, standard: Standard, name: str) -> Law | None:
    family = standard.family
    if any(x.axes for x in standard.parameters.values()):
        return None
    values = {key: float(constant_value(standard.parameters[key])) for key in family.parameters}
    stems = _LETTERS | (_LOCATION_AND_SCALE if "location" in values else {})
    letters = {key: stems.get(key, name_latex(key)) + ("'" if problem.data else "") for key in values}
    moments = {key: _usual_case(text) for key, text in (("mean", family.mean), ("variance", family.variance)) if text}
    formulas = moments | ({"sd": f"sqrt({moments['variance']})"} if family.variance else {})
    given = rf" \mid {problem.evidence}" if problem.evidence else ""
    law = Math(
        rf"{name}{given} \sim {family_latex(family.name, {key: letters[key] for key in family.forms[0].arguments})}"
    )
    stated = inline_list([f"{letters[key]} {Amount(x).steps[0]}" for key, x in values.items()])
    opening = "Under the normal approximation " if problem.query.view.approximation else "Here "
    statement = (opening, law, ", with ", *stated, ".")
    return Law(statement, letters, values, formulas | _FORMULAS.get(family.name, {}), standard)


def _usual_case(text: str) -> str:
    """A moment's formula, without its case for where it does not exist."""
    expression: Expression = parsed(text)
    return expression.parts[1].source if isinstance(expression, Call) and expression.function == Name("where") else text


def _predictive_law(problem: Problem, f: Node, name: str) -> Law | None:
    """The law of a new observation whose one uncertain parameter has a conjugate posterior."""
    own = f.symbol.law if f.op == "unknown" else None
    uncertain = [key for key, x in own.parameters.items() if x.unknowns] if isinstance(own, Standard) else []
    if not isinstance(own, Standard) or len(uncertain) != 1 or any(x.axes for x in own.parameters.values()):
        return None
    parameter = own.parameters[uncertain[0]]
    standard = problem.query.posterior.family(parameter)
    if standard is None or (entry := _PREDICTIVES.get((own.family.name, uncertain[0], standard.family.name))) is None:
        return None
    is_declared = parameter.op == "unknown"
    inner = _standard_law(problem, standard, names_latex([parameter]) if is_declared else rf"\text{{{uncertain[0]}}}")
    if inner is None:
        return None
    fixed = {key: float(constant_value(x)) for key, x in own.parameters.items() if key == "n"}
    averaged = (" Averaged over it, ", Math(name), f" has a {entry[0]} distribution.")
    return replace(
        inner,
        statement=(*inner.statement, *averaged),
        letters={**inner.letters, **{key: Amount(x).latex for key, x in fixed.items()}},
        values={**inner.values, **fixed},
        formulas={"sd": f"sqrt({entry[1]['variance']})", **entry[1]},
        standard=None,
    )


def introduced(law: Law, *more: Piece) -> Paragraph:
    return Paragraph((*law.statement, *more))


def with_distribution_function(law: Law) -> Paragraph:
    return introduced(law, *NAMING_F)


def mixing_integral(problem: Problem, function: str, subject: str) -> str | None:
    """For a prediction, the step `= ∫ P(subject | θ) p(θ | y) dθ`."""
    if not problem.predicts or not 0 < len(problem.unknowns) <= w.MOST_ELEMENTS:
        return None
    names = names_latex(problem.unknowns)
    given = ", ".join([names, *map(written_latex, problem.conditions)])
    # A series is forecast from its own past, which the unknowns alone do not give.
    laws = [line.distribution for line in problem.model.observations]
    laws += filter(None, (variable.symbol.law for variable in problem.query.f.unknowns))
    looks_back = w.use_observations(laws, problem.model)
    conditional = problem.of(function, subject, names) if looks_back else of(function, subject, given)
    integrand = rf"{conditional} \, {problem.density(names)}"
    return f"= {w.integral_latex(problem.unknowns, integrand)}"
