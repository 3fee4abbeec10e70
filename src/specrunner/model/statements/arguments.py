"""Matching the arguments of a distribution's call to one of its forms, and saying what would be accepted."""

from collections.abc import Sequence

from specrunner.errors import SpecError, listed, suggestion
from specrunner.language import syntax
from specrunner.language.families.family import Family, Form
from specrunner.language.families.table import DISTRIBUTION_NAMES, FAMILIES, Construction
from specrunner.language.grammar_hints import surplus_argument
from specrunner.language.spellings import ARGUMENT_HABITS, ARGUMENT_SPELLINGS
from specrunner.model.expressions import hints as guesses
from specrunner.spec.forms import each

type Written = dict[str, syntax.Expression]


def distribution_call(expression: syntax.Expression) -> syntax.Call:
    """The expression, if it is a call of a distribution that we know."""
    if isinstance(expression, syntax.Name) and expression.name in DISTRIBUTION_NAMES:
        raise SpecError(expression.span, f"{expression.name} needs its brackets.", f"Write {expression.name}(...).")
    if not isinstance(expression, syntax.Call):
        raise SpecError(expression.span, "A distribution is needed here.", guesses.for_distribution(expression))
    name = expression.function.name
    if name in DISTRIBUTION_NAMES:
        return expression
    plain, hint = name.rpartition(".")[2], guesses.for_family(name)
    if "." in name and plain in FAMILIES:
        hint = f"Write {signature(FAMILIES[plain], FAMILIES[plain].forms[0])}, without a prefix or a name in quotes."
    raise SpecError(expression.function.span, f"There is no distribution {name}.", hint)


def signature(family: Family, form: Form) -> str:
    arguments = [name if name in family.unnamed else f"{name}=..." for name in form.arguments]
    choice = ['{}="{}"'.format(*form.choice)] if form.choice else []
    return f"{family.name}({', '.join(arguments + choice)})"


def _named(call: syntax.Call, accepted: Sequence[str], usage: str) -> Written:
    def check(argument: syntax.Argument) -> None:
        if argument.name and (name := argument.name.name) not in accepted:
            ours = next((word for word in ARGUMENT_SPELLINGS.get(name, ()) if word in accepted), None)
            near = f"Here it is called {ours}." if ours else suggestion(name, accepted, "arguments")
            hint = f"{near}\n{usage}" if ours or near.startswith("Did") else usage
            hint = hint if ours else ARGUMENT_HABITS.get(name, hint)
            raise SpecError(argument.name.span, f"{call.function.name} has no argument {name}.", hint)

    each(check, call.arguments)
    return call.named


def choose_form(call: syntax.Call, family: Family) -> tuple[Form, Written]:
    usage = f"Write {listed((signature(family, form) for form in family.forms), 'or')}."
    accepted = [name for form in family.forms for name in (*form.arguments, *(form.choice or ())[:1])]
    written = _named(call, list(dict.fromkeys(accepted)), usage)
    free = [name for name in family.unnamed if name not in written]
    written |= dict(zip(free, call.unnamed, strict=False))
    if extra := call.unnamed[len(free) :]:
        raise _unnamed_error(call, family, written, extra, usage)
    for form in family.forms:
        chosen = {form.choice[0]: syntax.Label(form.choice[1])} if form.choice else {}
        if set(written) == {*form.arguments, *chosen} and all(_says(written[k], v) for k, v in chosen.items()):
            return form, {name: written[name] for name in form.arguments}
    lacks = [
        listed(name for name in (*form.arguments, *(form.choice or ())[:1]) if name not in written)
        for form in family.forms
        if set(written) < {*form.arguments, *(form.choice or ())[:1]}
    ]
    problem = (
        f"also needs {listed(dict.fromkeys(lacks), 'or')}" if lacks else f"cannot take {listed(written)} like this"
    )
    given = zip(free, call.unnamed, strict=False)
    read = listed(f"{value.source} as {name}" for name, value in given if value.source != name)
    raise SpecError(
        call.span, f"{family.name} {problem}.", f"Without names, we read {read}.\n{usage}" if read else usage
    )


def _says(expression: syntax.Expression, label: syntax.Label) -> bool:
    return expression in (label, syntax.Name(label.text))


def _unnamed_error(
    call: syntax.Call, family: Family, written: Written, extra: list[syntax.Expression], usage: str
) -> SpecError:
    readings: dict[str, str] = {}
    for form in family.forms:
        open_names = [name for name in form.arguments if name not in written]
        if set(written) <= set(form.arguments) and len(open_names) == len(extra):
            before = [a.value.source if not a.name else f"{a.name.name}={a.value.source}" for a in call.arguments]
            before = [
                text for text, a in zip(before, call.arguments, strict=True) if not any(a.value is e for e in extra)
            ]
            added = [f"{name}={value.source}" for name, value in zip(open_names, extra, strict=True)]
            readings[open_names[-1]] = readings.get(open_names[-1], f"{family.name}({', '.join(before + added)})")
    if not readings:
        if isinstance(call.unnamed[0], syntax.Label):
            return SpecError(call.unnamed[0].span, "The name is not an argument.", f"It goes before the colon. {usage}")
        usage += " A vector goes in square brackets: [1, 1, 1]." * (family.rank == 1)
        return surplus_argument(extra[0].span, family.name, usage)
    problem = (
        f"This could be the {listed(readings, 'or')}" if len(readings) > 1 else "Textbooks differ on this argument"
    )
    return SpecError(extra[-1].span, f"{problem}, so it must be named.", f"Write {listed(readings.values(), 'or')}.")


def bind_construction(call: syntax.Call, construction: Construction) -> Written:
    usage = f"Write it as in {construction.example}."
    written = _named(call, (*construction.required, *construction.optional), usage)
    free = [] if construction.all_named else [name for name in construction.required if name not in written]
    if extra := call.unnamed[len(free) :]:
        if "([" in construction.example and not all(isinstance(each, syntax.ListOf) for each in call.unnamed):
            raise SpecError(call.span, f"{construction.name} takes lists, in square brackets.", usage)
        raise SpecError(extra[0].span, f"This argument of {construction.name} must be named.", usage)
    written |= dict(zip(free, call.unnamed, strict=False))
    if missing := [name for name in construction.required if name not in written]:
        raise SpecError(call.span, f"{construction.name} also needs {listed(missing)}.", usage)
    return written
