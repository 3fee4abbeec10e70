"""Writes distributions.md and functions.md from the language's tables. Run it after changing one of those."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from specrunner.errors import listed
from specrunner.language.families.family import REAL, Family, Form
from specrunner.language.families.table import CONSTRUCTIONS, FAMILIES, Construction
from specrunner.language.functions import OF_DISTRIBUTIONS, PREDICTIONS, QUERIES, SUMMARISED, Function
from specrunner.model.expressions.functions.table import FUNCTIONS
from specrunner.model.statements.beliefs import takes_beliefs

_NOTICE = "<!-- Written by docs/generate.py from the tables in src/specrunner/language. -->"
_MOMENTS = {"mean", "sd", "variance", "precision"}
_NOTATION = {
    "`xlogy(a, b)`, `xlog1py(a, b)`": "a log(b) and a log(1 + b), both 0 where a is 0",
    "`expm1(a)`, `softplus(a)`": "exp(a) − 1 and log(1 + exp(a))",
    "`lbeta`, `lchoose`, `logdet`, `lmgamma`": "The logs of the beta function, the binomial coefficient, the "
    "determinant and the multivariate gamma function",
    "`log_i0e(k)`": "log I₀(k) − k",
    "`size`, `position`": "The length of a vector, and the place of each element, from 0",
    "`whitened(S, v)`": "L⁻¹ v, where L is the Cholesky factor of S",
    "`trace(A, B)`, `diagonals(S)`": "The trace of A B, and the table of S[i, i] S[j, j]",
}


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join("| " + " | ".join(row) + " |" for row in (header, ["---"] * len(header), *rows))


def _code(formula: str | None) -> str:
    return f"`{formula}`" if formula else ""


def _call(family: Family, form: Form) -> str:
    written = [name if name in family.unnamed else f"{name}=" for name in form.arguments]
    choice = ['{}="{}"'.format(*form.choice)] if form.choice else []
    return f"`{family.name}({', '.join([*written, *choice])})`"


def _form(family: Family, form: Form) -> str:
    """How the form is written, and what it sets, unless it only gives the spread or the mean in another way."""
    is_plain = set(form.arguments) - set(family.parameters) <= _MOMENTS and not form.choice
    sets = ", ".join(f"`{name} = {formula}`" for name, formula in form.canonical.items())
    return _call(family, form) + (f", with {sets}" if sets and not is_plain else "")


def _arguments(family: Family) -> str:
    """What the arguments must be, apart from finite."""
    names: dict[str, dict[str, None]] = {}
    for form in family.forms:
        for name, domain in form.arguments.items():
            if domain != REAL:
                names.setdefault(domain.description, {})[name] = None
    conditions = dict.fromkeys(_code(form.requires) for form in family.forms if form.requires)
    return "; ".join([*(f"{', '.join(own)}: {description}" for description, own in names.items()), *conditions])


def _families(title: str, families: Iterable[Family]) -> list[str]:
    rows = (
        ("<br>".join(_form(each, form) for form in each.forms), each.summary, _arguments(each)) for each in families
    )
    return [f"## {title}", _table(("Written", "Is", "Arguments"), rows)]


def _formulas(family: Family) -> tuple[str, ...]:
    support = "`{}` to `{}`".format(*family.support)
    return family.name, support, _code(family.mean), _code(family.variance), _code(family.log_density)


def _construction(each: Construction) -> tuple[str, ...]:
    arguments = [name + "=" * each.all_named for name in each.required] + [f"{name}=?" for name in each.optional]
    return f"`{each.name}({', '.join(arguments)})`", each.summary, _code(each.example)


def distributions() -> list[str]:
    families = FAMILIES.values()
    return [
        "# Distributions",
        "An argument shown with `=` must be named, because textbooks differ on it. The others may also go unnamed, in "
        "the order shown, and one with `?` may be left out. Any argument can be an "
        "[expression](language.md#expressions).",
        *_families("Continuous", (each for each in families if not each.rank and not each.discrete)),
        f"{listed(each.name for each in families if takes_beliefs(each))} can also be given as a "
        "[belief](language.md#priors-from-beliefs), such as `Beta(between=[0.2, 0.6], mass=0.9)`.",
        *_families("Discrete", (each for each in families if not each.rank and each.discrete)),
        *_families("Vectors and matrices", (each for each in families if each.rank)),
        "## Built from lists, formulas and other distributions",
        _table(("Written", "Is", "Example"), map(_construction, CONSTRUCTIONS.values())),
        "## Moments and densities",
        "The variable is `x`, and a moment given as `inf` does not exist. The functions that a spec does not have "
        "are explained below the table.",
        _table(("Family", "Values", "Mean", "Variance", "Log density"), map(_formulas, families)),
        _table(("In the formulas", "Means"), _NOTATION.items()),
    ]


def _functions(table: Iterable[Function]) -> str:
    return _table(("Written", "Gives"), ((_code(each.signature), each.summary) for each in table))


def functions() -> list[str]:
    return [
        "# Functions and queries",
        "An argument with `?` may be left out.",
        "## Functions",
        "These work on values, within one draw, and can be used in any [expression](language.md#expressions). "
        "`over` names the axis to work along, and `by` the column to [group by](language.md#rows-and-groups).",
        _functions([*FUNCTIONS.values(), SUMMARISED]),
        "## Functions of a distribution",
        "These take a distribution as it is written in a model, so `E(quantile(Weibull(k, scale=s), 0.9))` is the "
        "posterior mean of the 90th percentile.",
        _functions(OF_DISTRIBUTIONS.values()),
        "Only `pdf` takes multivariate distributions and labels. None takes a `Density`, or a `Truncated` distribution "
        "whose CDF has no formula: declare that under `priors`, and query it. A CDF or quantile with no elementary "
        "formula is slow in a sampled model, and cannot be exported.",
        "## Queries",
        "These range over the posterior, and belong in [questions](questions.md). `f` is any expression.",
        _functions(QUERIES.values()),
        "## Predictions",
        "These go inside a query: see [prediction](questions.md#prediction).",
        _functions(PREDICTIONS.values()),
    ]


def pages() -> dict[str, str]:
    return {f"{page.__name__}.md": "\n\n".join([_NOTICE, *page()]) + "\n" for page in (distributions, functions)}


if __name__ == "__main__":
    for name, text in pages().items():
        Path(__file__).with_name(name).write_text(text, encoding="utf-8", newline="\n")
