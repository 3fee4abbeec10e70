"""Writes distributions.md and functions.md from the language's tables. Run it after changing one of those."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from specrunner.errors import listed
from specrunner.language.families.family import Family, Form
from specrunner.language.families.table import CONSTRUCTIONS, FAMILIES, Construction
from specrunner.language.functions import OF_DISTRIBUTIONS, PREDICTIONS, QUERIES, SUMMARISED, Function
from specrunner.model.expressions.functions.table import FUNCTIONS
from specrunner.model.statements.beliefs import takes_beliefs

_NOTICE = "<!-- Written by docs/generate.py from the tables in src/specrunner/language. -->"


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join("| " + " | ".join(row) + " |" for row in (header, ["---"] * len(header), *rows))


def _code(formula: str | None) -> str:
    return f"`{formula}`" if formula else ""


def _call(family: Family, form: Form) -> str:
    written = [name if name in family.unnamed else f"{name}=" for name in form.arguments]
    choice = ['{}="{}"'.format(*form.choice)] if form.choice else []
    return f"`{family.name}({', '.join([*written, *choice])})`"


def _family(family: Family) -> str:
    def row(form: Form) -> tuple[str, ...]:
        accepted = [f"{name}: {domain.description}" for name, domain in form.arguments.items()]
        meaning = (f"`{name} = {formula}`" for name, formula in form.canonical.items())
        return (
            _call(family, form),
            "; ".join(accepted + [_code(form.requires)] * bool(form.requires)),
            ", ".join(meaning),
        )

    low, high = map(_code, family.support)
    facts = [f"{'Whole numbers' if family.discrete else 'Values'} from {low} to {high}."]
    facts += [
        f"{name} `{formula}`." for name, formula in (("Mean", family.mean), ("Variance", family.variance)) if formula
    ]
    facts += [f"Log {'probability' if family.discrete else 'density'} `{family.log_density}`."]
    forms = _table(("Written", "Arguments", "Sets"), map(row, family.forms))
    return "\n\n".join([f"### {family.name}", family.summary, forms, " ".join(facts)])


def _construction(each: Construction) -> tuple[str, ...]:
    arguments = [name + "=" * each.all_named for name in each.required] + [f"{name}=?" for name in each.optional]
    return each.name, ", ".join(arguments), each.summary, _code(each.example)


def _families(title: str, families: Iterable[Family]) -> list[str]:
    return [f"## {title}", *map(_family, families)]


def distributions() -> list[str]:
    families = FAMILIES.values()
    return [
        "# Distributions",
        "An argument shown with `=` must be named, because textbooks differ on it. The others may also go unnamed, in "
        "the order shown. Any argument can be an [expression](language.md#expressions).",
        ", ".join(f"[{name}](#{name.lower()})" for name in FAMILIES) + ".",
        "These can also be given as a [belief](checking.md#priors-as-beliefs), such as "
        f"`Beta(between=[0.2, 0.6], mass=0.9)`: {listed(each.name for each in families if takes_beliefs(each))}.",
        "## Built from lists, formulas and other distributions",
        "An argument with `?` may be left out.",
        _table(("Name", "Arguments", "Is", "Example"), map(_construction, CONSTRUCTIONS.values())),
        "## Reading the formulas",
        "The variable is `x`. `xlogy(a, b)` is a log(b) and `xlog1py(a, b)` is a log(1 + b), both 0 where a is 0. "
        "`expm1(a)` is exp(a) − 1 and `softplus(a)` is log(1 + exp(a)). "
        "`lbeta`, `lchoose` and `logdet` are the logarithms of the beta function, the binomial coefficient and the "
        "determinant. `whitened(S, v)` solves for v with the Cholesky factor of S. A vector has `size` elements, at "
        "`position` 0, 1, and so on. `lmgamma` is the log of the multivariate gamma function, `trace(A, B)` the trace "
        "of A B, and `diagonals(S)` the table of S[i, i] S[j, j]. `log_i0e(k)` is log I₀(k) − k. "
        "A moment given as `inf` does not exist.",
        *_families("Continuous", (each for each in families if not each.rank and not each.discrete)),
        *_families("Discrete", (each for each in families if not each.rank and each.discrete)),
        *_families("Vectors and matrices", (each for each in families if each.rank)),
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
        _functions([*FUNCTIONS.values(), *OF_DISTRIBUTIONS.values()]),
        "Under `derived`, [a sample may be known only by its summaries](decisions.md):",
        _functions([SUMMARISED]),
        "## Queries",
        "These range over the posterior, and belong in [questions](language.md#questions). `f` is any expression.",
        _functions(QUERIES.values()),
        "## Predictions",
        "These go inside a query: see [prediction](language.md#prediction).",
        _functions(PREDICTIONS.values()),
    ]


def pages() -> dict[str, str]:
    return {f"{page.__name__}.md": "\n\n".join([_NOTICE, *page()]) + "\n" for page in (distributions, functions)}


if __name__ == "__main__":
    for name, text in pages().items():
        Path(__file__).with_name(name).write_text(text, encoding="utf-8", newline="\n")
