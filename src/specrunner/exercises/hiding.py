"""`exercise.hide`: the statements and data that students are not shown."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from specrunner.data.datum import Datum
from specrunner.errors import SpecError, suggestion
from specrunner.language.syntax import Statement
from specrunner.model.build.ordering import mentions, names_behind, names_in, names_of
from specrunner.model.build.scenario import data_needed
from specrunner.spec.records import Spec
from specrunner.spec.scenarios import Scenario

_SECTIONS = ("priors", "derived", "likelihood", "decisions")


def hidden_words(spec: Spec) -> set[str]:
    """The sections and names under `hide`. The word `model` stands for all the sections of statements."""
    words = {word.value for word in spec.exercise.hide} if spec.exercise else set()
    return words | set(_SECTIONS if "model" in words else ())


def refuse_idle_words(spec: Spec, scenarios: Sequence[Scenario], data: Iterable[str]) -> None:
    """Raise for a word under `hide` that hides nothing, or that the questions' own names would give away."""
    known = dict.fromkeys(["model", "data", *data])
    for scenario in scenarios:
        for section in _SECTIONS:
            known |= dict.fromkeys(name for line in getattr(scenario, section) for name in (section, *names_of(line)))
    swept = {sweep.key.text for sweep in spec.sweep}
    for word in spec.exercise.hide if spec.exercise else ():
        if word.value not in known:
            hint = suggestion(word.value, known, "sections and names")
            raise SpecError(word.span, f"There is no {word.value} to hide.", hint)
        if word.value in swept:
            hint = "Use scenarios, with labels that give nothing away."
            raise SpecError(word.span, f"{word.value} is swept, so its values name the questions.", hint)


def with_used_derived(scenario: Scenario, asked: Iterable[str]) -> Scenario:
    """The scenario with only those derived values that its other statements, or the names `asked` about, need."""
    used = names_behind([*asked, *names_in((*scenario.priors, *scenario.likelihood))], scenario.derived)
    return replace(scenario, derived=tuple(line for line in scenario.derived if used & {*names_of(line)}))


def shown_statements(scenario: Scenario, words: set[str], asked: Iterable[str]) -> Scenario:
    """The scenario without its hidden statements, or the derived values that only those use."""
    kept = {
        section: tuple(line for line in getattr(scenario, section) if not _is_hidden(line, section, words))
        for section in _SECTIONS
    }
    return with_used_derived(replace(scenario, **kept), asked)  # type: ignore[arg-type]


def shown_data(
    scenario: Scenario, words: set[str], asked: Sequence[str], data: Mapping[str, Datum]
) -> dict[str, Datum]:
    """The data without hidden names, or the constants of hidden priors. What was observed outlives its statement."""
    hidden = [line for line in scenario.priors if _is_hidden(line, "priors", words)]
    others = replace(scenario, priors=tuple(line for line in scenario.priors if line not in hidden))
    needed = set(data_needed(with_used_derived(others, asked), asked))
    unknowns = {name for line in scenario.priors for name in names_of(line)}
    for line in hidden:
        needed.update(mentions(axis for target in line.targets for axis in target.axes))
        for argument in line.value.parts:
            # A list that is combined with an unknown is a predictor.
            if unknowns & (used := names_behind(mentions([argument]), scenario.derived)):
                needed.update(name for name in used if name in data and data[name].values.ndim)
    # A name that is both observed and data, as y is, hides its statement only.
    observed = {name for line in scenario.likelihood for name in names_of(line)}
    kept = set() if "data" in words else needed - (words - observed)
    return {name: datum for name, datum in data.items() if name in kept}


def _is_hidden(line: Statement, section: str, words: set[str]) -> bool:
    return not words.isdisjoint([section, *names_of(line)])
