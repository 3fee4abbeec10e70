"""A student's priors, derived values and likelihood, on the exercise's data and with its questions."""

from dataclasses import replace

from specrunner.errors import SpecError, listed
from specrunner.exercises.exercise import Exercise
from specrunner.language.syntax import Statement
from specrunner.model.build.ordering import names_behind, names_in, names_of
from specrunner.model.build.row_conditions import section_data
from specrunner.model.build.scenario import data_needed
from specrunner.outputs.analysis import Analysis
from specrunner.spec.records import Spec
from specrunner.spec.scenarios import Scenario, expand


def with_model_of(spec: Spec, exercise: Exercise, ours: Analysis) -> Analysis:
    """Our analysis with the student's model in place of ours. None of the student's files is opened."""
    if spec.scenarios or spec.sweep or any(each.priors or each.likelihood for each in exercise.spec.scenarios):
        raise SpecError(spec.span, "Only one model can be marked, without scenarios or a sweep.")
    (own,), scenario, all_data = expand(spec), ours.model.scenario, ours.model.scope.data
    data = exercise.seen(scenario, all_data)
    for line in (*own.priors, *own.derived):
        for name in set(names_of(line)) & set(data):
            raise SpecError(line.span, f"{name} is data of the exercise, so it cannot be defined here.")
    combined = replace(own, derived=_derived(own, exercise, scenario), decisions=scenario.decisions)
    combined = replace(combined, name=scenario.name, inference=scenario.inference, questions=())
    _refuse_other_data(combined, scenario, set(data), spec)
    # Values of the student's own, such as a prior's arguments, are only numbers under another name.
    values = {name: value for name, value in own.data.values.items() if name in data_needed(combined) - set(data)}
    constants = section_data(replace(own.data, values=values, files=None), spec.folder, values)
    return exercise.analysis(combined, constants | data)


def _derived(own: Scenario, exercise: Exercise, ours: Scenario) -> tuple[Statement, ...]:
    """The student's derived values that their model needs, and ours that only the questions do."""
    model_lines = (*own.priors, *own.likelihood)
    in_our_model = names_behind(names_in((*ours.priors, *ours.likelihood)), ours.derived)
    in_theirs = names_behind(names_in(model_lines), own.derived)
    asked = names_behind(exercise.asked, ours.derived)
    asked -= {name for line in own.priors for name in names_of(line)}
    lines = {names_of(line)[0]: line for line in ours.derived if names_of(line)[0] in asked}
    # A student whose unknown is a variance may derive the sd that we ask about.
    for line in own.derived:
        name = names_of(line)[0]
        if name not in lines or name in in_theirs or name in in_our_model:
            lines[name] = line
    wanted = names_behind([*in_theirs, *exercise.asked], lines.values())
    # One of ours that their model cannot give costs only the questions that use it.
    lacking = {name for line in ours.priors for name in names_of(line)} - {*lines, *names_in(own.priors)}
    return tuple(
        line
        for name, line in lines.items()
        if name in wanted and (name in in_theirs or not lacking & names_behind([name], lines.values()))
    )


def _refuse_other_data(own: Scenario, ours: Scenario, data: set[str], spec: Spec) -> None:
    """Raise unless the likelihood is about the exercise's data, and leaves out none that ours describes."""
    described: set[str] = set()
    observed = [names_behind(names_of(line), ours.derived) & data for line in ours.likelihood]
    hint = f"The data to describe are {listed(sorted(set().union(*observed))) or 'none'}."
    for line in own.likelihood:
        if not (sources := names_behind(names_of(line), own.derived) & data):
            raise SpecError(line.span, f"{names_of(line)[0]} is not data of the exercise.", hint)
        described |= sources
    if observed and not any(sources & described for sources in observed):
        raise SpecError(spec.span, "The likelihood does not describe the data.", hint)
