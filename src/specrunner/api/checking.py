"""Every mistake that can be found without solving."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from specrunner.api.loading import Settings, SpecSource, analyses_of, load
from specrunner.errors import Mistakes
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.assembly import check_outputs
from specrunner.outputs.description.user_text import differs_by_scenario, user_text
from specrunner.recursion import deep_recursion
from specrunner.spec.access import Folders
from specrunner.spec.outputs import TextOutput
from specrunner.spec.records import Spec

if TYPE_CHECKING:
    from specrunner.report.templating.filling import UserTemplate


@deep_recursion()
def check(spec: SpecSource, *, data: Any = None, set: Settings = (), allow: Folders = ()) -> None:
    """Raise `SpecError` for the mistakes in a spec and its data. The arguments are those of `run`."""
    checked_analyses(load(spec, allow=allow), data=data, settings=set)


def checked_analyses(spec: Spec, **options: Any) -> list[Analysis]:
    """The analyses that `analyses_of` gives with these options, once the rest of the spec has been checked too."""
    mistakes = Mistakes()
    analyses: list[Analysis] = []
    with mistakes.gathering():
        analyses = analyses_of(spec, **options)
        check_outputs(analyses)
    if analyses and spec.texts:
        _check_texts(analyses, mistakes)
    if template := template_of(spec):
        from specrunner.report.markdown import check_template

        with mistakes.gathering():
            check_template(template)
    mistakes.raise_if_any()
    return analyses


def template_of(spec: Spec) -> "UserTemplate | None":
    written = spec.report.template
    if written is None:
        return None
    from specrunner.report.templating.filling import UserTemplate

    return UserTemplate(written.value, spec.folder, written.span, (written.packed or {}).get(None))


def _check_texts(analyses: Sequence[Analysis], mistakes: Mistakes) -> None:
    from specrunner.report.templating.filling import check_text

    spec = analyses[0].spec
    outputs = [output.text for output in spec.outputs or () if isinstance(output, TextOutput)]
    for text in spec.texts:
        is_output = any(text is output for output in outputs)
        # Only a text output may show answers, and it is repeated for each scenario if its values differ.
        questions = [question.id for question in spec.questions] if is_output else []
        with mistakes.gathering():
            groups = [[each] for each in analyses] if is_output and differs_by_scenario(text, analyses) else [analyses]
            for group in groups:
                check_text(user_text(text, group), questions=questions)
