"""A distribution as a student writes it, such as `Beta(11, 24)`, held against the key in any parameterisation."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np

from specrunner.errors import SpecError
from specrunner.exercises.marking.typed_answers import Unreadable, constant, parsed, split
from specrunner.exercises.tolerance import Arguments
from specrunner.graph.evaluation import constant_value
from specrunner.graph.formulas import formula
from specrunner.graph.nodes import number
from specrunner.language import syntax
from specrunner.language.families.family import Family, Form
from specrunner.language.families.table import FAMILIES
from specrunner.language.spellings import ARGUMENT_SPELLINGS, FAMILY_SPELLINGS
from specrunner.model.statements.arguments import choose_form

_FAMILY_NAMES = {name.casefold(): name for name in FAMILIES}
# Not BUGS's dbin and the like, which order their arguments differently, nor Stan's names with a link in them.
_ABBREVIATIONS = {
    spelling: family
    for spelling, usage in FAMILY_SPELLINGS.items()
    if (family := usage.partition("(")[0]) in FAMILIES and not re.search("^d|log(it)?$", spelling)
}
_NAMES = _FAMILY_NAMES | _ABBREVIATIONS | {"b": "Beta", "dir": "Dirichlet"}
_GREEK = {"μ": "mu", "σ": "sigma", "α": "alpha", "β": "beta", "τ": "tau", "λ": "lambda", "ν": "nu"}
# Families that are special cases of another.
_SPECIAL_CASES: dict[str, Callable[[Arguments], tuple[str, Arguments]]] = {
    "Exponential": lambda given: ("Gamma", {"shape": 1.0, **given}),
    "ChiSquared": lambda given: ("Gamma", {"shape": given["df"] / 2, "rate": 0.5}),
    "Cauchy": lambda given: ("StudentT", {"df": 1.0, **given}),
    "Bernoulli": lambda given: ("Binomial", {"n": 1.0, **given}),
    "Uniform": lambda given: ("Beta", {"a": 1.0, "b": 1.0}) if [*given.values()] == [0, 1] else ("Uniform", given),
}


def read_family(text: str) -> syntax.Call:
    """The typed distribution as a call of one of our families, with our names for its arguments."""
    text = split(text, re.compile("[~∼=]"))[-1].removesuffix(" distribution")
    written = re.fullmatch(r"([^\W\d][\w -]*?)\s*[(\[](?:\w+\s*\|)?(.*)[)\]]", text)
    name = _NAMES.get(re.sub("[ _-]", "", written[1]).casefold()) if written else None
    if not (written and name):
        raise Unreadable("A distribution with its arguments is needed, such as Gamma(shape=2, rate=3).")
    inside = re.sub(r"(σ|sigma)\^2(?=\s*=)", "variance", written[2])
    if name == "Normal":
        # In N(3, 2^2), the square shows that a variance is meant.
        inside = re.sub(r"([,;]\s*)(?=[\d.]+\^2\s*$)", r"\1variance=", inside)
    if name == "Dirichlet" and not re.search(r"[\[=]", inside):
        inside = f"[{inside}]"
    if ";" in inside or ", " in inside:
        if grouped := re.search(r"(?<![\d.])[1-9]\d{0,2},\d{3}(?!\d)", inside):
            raise Unreadable(f"The comma in {grouped[0]} could be a decimal mark or a thousands separator.")
        inside = inside if "[" in inside else re.sub(r"(?<![\d.])(\d+),(?=\d+(?![\d.]))", r"\1.", inside)
    call = parsed(f"{name}({inside.replace(';', ',')})", f"The arguments of {name} cannot be read.")
    if not isinstance(call, syntax.Call):
        raise Unreadable("One distribution is needed.")
    return renamed(call, {written: _our_name(written, FAMILIES[name]) for written in call.named})


def _our_name(argument: str, family: Family) -> str:
    """Our name for an argument. An ambiguous one is kept: a gamma's beta is a rate in some books, a scale in others."""
    accepted = {name for form in family.forms for name in form.arguments}
    ours = [name for name in ARGUMENT_SPELLINGS.get(_GREEK.get(argument, argument), ()) if name in accepted]
    return argument if argument in accepted or not ours or {"rate", "scale"} <= {*ours} else ours[0]


def renamed(call: syntax.Call, names: Mapping[str, str]) -> syntax.Call:
    """The call with each argument that `names` lists under its new name."""
    arguments = (
        replace(each, name=replace(each.name, name=names.get(each.name.name, each.name.name))) if each.name else each
        for each in call.arguments
    )
    return replace(call, arguments=tuple(arguments))


def family_agreements(
    call: syntax.Call, key: Mapping[str, Any], agree: Callable[[Arguments, Arguments], list[bool]]
) -> list[bool]:
    """Whether each argument is that of the key's distribution: as given or in canonical form, whichever fares better.

    `agree(given, right)` says whether each given argument is near enough to the right one of that name.
    """
    family = FAMILIES[call.function.name]
    try:
        form, written = choose_form(call, family)
    except SpecError as error:
        raise Unreadable(f"{error.mistakes[0].message} {error.mistakes[0].hint}".replace("\n", " ")) from None
    given = {name: _argument(value, name, form) for name, value in written.items()}

    as_given = agree(given, _in_every_form(family, key["arguments"])) if family.name == key["family"] else [False]
    if all(as_given):
        return as_given
    name, canonical = _as_general_family(family.name, _canonical_arguments(family, form, given))
    right_name, right = _as_general_family(key["family"], key["arguments"])
    return max(as_given, agree(canonical, right) if name == right_name else [False], key=fmean)


def _argument(written: syntax.Expression, name: str, form: Form) -> Any:
    """The value of a typed argument, as a number or nested lists."""
    try:
        value = np.array(constant(written), dtype=float)
    except ValueError:
        raise Unreadable(f"The rows of {name} differ in length.") from None
    if value.ndim != form.arguments[name].rank:
        raise Unreadable(f"{name} must be {form.arguments[name].description}.")
    return value.tolist()


def _formula_value(text: str, arguments: Arguments) -> float:
    """The value of one of a family's formulas at these arguments, or NaN if it has none."""
    try:
        with np.errstate(all="ignore"):
            return float(constant_value(formula(text, {name: number(x) for name, x in arguments.items()})))
    except (ArithmeticError, ValueError):
        return np.nan


def _canonical_arguments(family: Family, form: Form, given: Arguments) -> Arguments:
    if family.rank:
        return given
    every = {**given, **{name: _formula_value(text, given) for name, text in form.canonical.items()}}
    return {name: every[name] for name in family.parameters}


def _in_every_form(family: Family, canonical: Arguments) -> Arguments:
    """The key's value of each argument that some form of its family takes."""
    if "covariance" in canonical:
        return {**canonical, "precision": np.linalg.inv(canonical["covariance"])}
    if family.rank or not (family.mean and family.variance):
        return canonical
    variance = f"({family.variance})"
    others = {"mean": family.mean, "variance": variance, "sd": f"sqrt{variance}", "precision": f"1 / {variance}"}
    if family.name == "Gamma":
        others["scale"] = "1 / rate"
    return {**{name: _formula_value(text, canonical) for name, text in others.items()}, **canonical}


def _as_general_family(name: str, arguments: Arguments) -> tuple[str, Arguments]:
    """The family and arguments of the same distribution, with a special case such as Exponential written as a Gamma."""
    return _SPECIAL_CASES[name](arguments) if name in _SPECIAL_CASES else (name, arguments)
