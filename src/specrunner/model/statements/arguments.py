"""Matching the arguments of a distribution's call to one of its forms, and saying what would be accepted."""

from collections.abc import Sequence

from specrunner.errors import SpecError, listed, suggestion
from specrunner.language import syntax
from specrunner.language.families.family import Family, Form
from specrunner.language.families.table import DISTRIBUTION_NAMES, FAMILIES, Construction
from specrunner.language.grammar_hints import surplus_argument
from specrunner.language.spellings import ARGUMENT_HABITS, ARGUMENT_SPELLINGS
from specrunner.model.expressions import hints
from specrunner.spec.forms import each

type Written = dict[str, syntax.Expression]

_CENSORING = (
    "For values known only to lie between two columns, write low: Censored(D, until=high).\n"
    "For values cut off at a limit, flag their rows: right=y >= 60, or left=y <= 0."
)


def distribution_call(expression: syntax.Expression) -> syntax.Call:
    """The expression, if it is a call of a distribution that we know."""
    if isinstance(expression, syntax.Name) and expression.name in DISTRIBUTION_NAMES:
        raise SpecError(expression.span, f"{expression.name} needs its brackets.", f"Write {expression.name}(...).")
    if not isinstance(expression, syntax.Call):
        raise SpecError(expression.span, "A distribution is needed here.", hints.for_distribution(expression))
    name = expression.function.name
    if name in DISTRIBUTION_NAMES:
        return expression
    plain, hint = name.rpartition(".")[2], hints.for_family(name)
    if "." in name and plain in FAMILIES:
        hint = f"Write {signature(FAMILIES[plain], FAMILIES[plain].forms[0])}, without a prefix or a name in quotes."
    raise SpecError(expression.function.span, f"There is no distribution {name}.", hint)


def signature(family: Family, form: Form) -> str:
    """How a form is written, as in `Normal(mean, sd=...)`."""
    arguments = [name if name in family.unnamed else f"{name}=..." for name in form.arguments]
    choice = ['{}="{}"'.format(*form.choice)] if form.choice else []
    return f"{family.name}({', '.join(arguments + choice)})"


def _named(call: syntax.Call, accepted: Sequence[str], usage: str) -> Written:
    """The call's named arguments, all of which must be among those accepted."""

    def check(argument: syntax.Argument) -> None:
        if argument.name is None or argument.name.name in accepted:
            return
        name = argument.name.name
        if call.function.name == "Censored":
            hint = _CENSORING
        elif ours := [word for word in ARGUMENT_SPELLINGS.get(name, ()) if word in accepted]:
            hint = f"Here it is called {ours[0]}.\n{usage}"
        else:
            near = suggestion(name, accepted, "arguments")
            hint = ARGUMENT_HABITS.get(name, f"{near}\n{usage}" if near.startswith("Did") else usage)
        raise SpecError(argument.name.span, f"{call.function.name} has no argument {name}.", hint)

    each(check, call.arguments)
    return call.named


def choose_form(call: syntax.Call, family: Family) -> tuple[Form, Written]:
    """The form of the family that the call uses, and its arguments by name."""
    usage = f"Write {listed((signature(family, form) for form in family.forms), 'or')}."
    written = _named(call, list(dict.fromkeys(name for form in family.forms for name in form.names)), usage)
    free = [name for name in family.unnamed if name not in written]
    by_position = dict(zip(free, call.unnamed, strict=False))
    written |= by_position
    if extra := call.unnamed[len(free) :]:
        raise _unnamed_error(call, family, written, extra, usage)
    for form in family.forms:
        if set(written) == set(form.names) and _makes_choice(written, form):
            return form, {name: written[name] for name in form.arguments}
    incomplete = [form for form in family.forms if set(written) < set(form.names)]
    lacking = dict.fromkeys(listed(name for name in form.names if name not in written) for form in incomplete)
    problem = f"also needs {listed(lacking, 'or')}" if lacking else f"cannot take {listed(written)} like this"
    if reading := listed(f"{value.source} as {name}" for name, value in by_position.items() if value.source != name):
        usage = f"Without names, we read {reading}.\n{usage}"
    raise SpecError(call.span, f"{family.name} {problem}.", usage)


def _makes_choice(written: Written, form: Form) -> bool:
    """Whether the text argument that selects this form, if it has one, is given with or without quotes."""
    if form.choice is None:
        return True
    name, label = form.choice
    return written[name] in (syntax.Label(label), syntax.Name(label))


def _unnamed_error(
    call: syntax.Call, family: Family, written: Written, extra: list[syntax.Expression], usage: str
) -> SpecError:
    """The error for `extra` unnamed arguments, with the call as it would be under each of their readings."""
    understood = [
        f"{argument.name.name}={argument.value.source}" if argument.name else argument.value.source
        for argument in call.arguments
        if not any(argument.value is value for value in extra)
    ]
    readings: dict[str, str] = {}
    for form in family.forms:
        open_names = [name for name in form.arguments if name not in written]
        if set(written) <= set(form.arguments) and len(open_names) == len(extra):
            added = [f"{name}={value.source}" for name, value in zip(open_names, extra, strict=True)]
            readings.setdefault(open_names[-1], f"{family.name}({', '.join(understood + added)})")
    if not readings:
        if isinstance(call.unnamed[0], syntax.Label):
            return SpecError(call.unnamed[0].span, "The name is not an argument.", f"It goes before the colon. {usage}")
        if family.rank == 1:
            usage += " A vector goes in square brackets: [1, 1, 1]."
        return surplus_argument(extra[0].span, family.name, usage)
    problem = (
        f"This could be the {listed(readings, 'or')}" if len(readings) > 1 else "Textbooks differ on this argument"
    )
    return SpecError(extra[-1].span, f"{problem}, so it must be named.", f"Write {listed(readings.values(), 'or')}.")


def bind_construction(call: syntax.Call, construction: Construction) -> Written:
    """The arguments of a call of a construction, by name."""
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
