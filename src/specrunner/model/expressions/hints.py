"""What the writer of an undefined name, an unknown function or a misshapen distribution probably meant."""

import re
import unicodedata
from collections.abc import Collection

from specrunner.errors import suggestion
from specrunner.language import syntax
from specrunner.language.families.table import DISTRIBUTION_NAMES
from specrunner.language.functions import QUERIES
from specrunner.language.spellings import FAMILY_SPELLINGS, FUNCTION_SPELLINGS, NAME_HABITS
from specrunner.model.expressions.functions.table import FUNCTIONS

_FAMILY_PREFIXES = ("Half", "Inv", "Inverse", "Log", "Beta", "Student", "Chi", "Negative")
_PREDICTED = re.compile(r"(.+?)[_.]?(new|pred|rep|tilde|star|next)|(?:new|next)[_.]?(.+)")


def for_name(name: str, names: Collection[str], labels: Collection[object]) -> str:
    """The hint for an undefined name. `names` are those that are defined, and `labels` those of the data."""
    if name in labels:
        return f'A label is written in quotes: "{name}".'
    if same := [other for other in names if _spelt_out(other) == _spelt_out(name)]:
        return f"Did you mean {same[0]}?"
    if name.casefold() in ("null", "none", "na", "nan", "nil"):
        return "A missing value is written NA, under data. To leave rows out, use drop_missing or where in a file."
    if name in NAME_HABITS:
        return NAME_HABITS[name]
    if name in QUERIES or name in FUNCTIONS:
        return f"The function is written with round brackets: {name}(...). As a value, it needs data or a prior."
    if name[-1] in "²³" and name[:-1] in names:
        return f"Write {name[:-1]}^{unicodedata.digit(name[-1])}."
    if (found := _PREDICTED.fullmatch(name[:200])) and (observed := found[1] or found[3]) in names:
        return f"In a question, a new observation is new({observed})."
    near = suggestion(name, names)
    for first, rest in ((first, name[len(first) :]) for first in names if name.startswith(first)):
        if rest in names and not first.endswith(rest):
            return f"To multiply, write {first} * {rest}."
        if rest[1:] in labels and rest[:1] in "_.":
            return f'To pick an element, write {first}["{rest[1:]}"].'
    return near if near.startswith("Did") else _define_it(names)


def _define_it(names: Collection[str]) -> str:
    return f"Give it a value under data, or a distribution under priors. {suggestion('', names)}".strip()


def _spelt_out(name: str) -> str:
    """The name in lower case, with a Greek letter written out: theta for both θ and Theta."""
    if len(name) > 1 or name.isascii():
        return name.casefold()
    return unicodedata.name(name, name).split()[-1].casefold().replace("lamda", "lambda")


def for_function(name: str, names: Collection[str], functions: Collection[str]) -> str:
    """The hint for a call of something that is not a function."""
    if name in names:
        return f"To multiply, write {name} * (...). To pick an element, write {name}[...]."
    owner, _, method = name.rpartition(".")
    if owner in names:
        query = FUNCTION_SPELLINGS.get(method.capitalize(), "E(f)").replace("(f", f"({owner}")
        return f"A function goes around its argument, as in {query}."
    if name in ("which.max", "which.min"):
        return f"Write arg{method}(x)."
    if spelling := FUNCTION_SPELLINGS.get(method):
        return f"Write {spelling}."
    return suggestion(method, functions, "functions")


def for_family(name: str) -> str:
    """The hint for a distribution that is not one of ours."""
    plain = re.sub(r"[-_ ]", "", name.rpartition(".")[2])
    spelling = FAMILY_SPELLINGS.get(plain.casefold())
    return f"Write {spelling}." if spelling else suggestion(plain, DISTRIBUTION_NAMES, "distributions")


def for_distribution(expression: syntax.Expression) -> str:
    """The hint for an expression that is not a call, where a distribution should be."""
    families = [
        part for part in expression.walk() if isinstance(part, syntax.Call) and part.function.name in DISTRIBUTION_NAMES
    ]
    match expression:
        case syntax.Operation("-", (syntax.Name(prefix), syntax.Call())) if prefix in _FAMILY_PREFIXES:
            return for_family(expression.source.partition("(")[0])
        case syntax.Index(base=syntax.Name(name)) if name in DISTRIBUTION_NAMES:
            return f"Its arguments go in round brackets: {name}(...)."
        case _ if len(families) > 1:
            return "For a weighted sum of distributions, write Mixture([0.5, 0.5], [Beta(1, 1), Beta(5, 5)])."
        case _ if families:
            return "Put the formula inside the distribution, as in Normal(a + b * x, sd=1), or define it under derived."
        case syntax.ListOf():
            return f"For one of several values, write Choice({expression.source[:100]})."
        case syntax.Operation() | syntax.Index():
            return "A formula for a value belongs under derived. A density goes in Density(..., lower=..., upper=...)."
    return "Write one such as Normal(0, sd=1). A fixed value belongs under data, and a formula under derived."
