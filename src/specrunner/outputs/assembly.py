"""From the scenarios' analyses to `Results`: the parts of every report, then the spec's outputs or the usual ones."""

from collections.abc import Callable, Sequence
from pathlib import PurePath
from typing import Any

from specrunner.errors import Mistakes
from specrunner.language.typeset_names import among
from specrunner.model.build.ordering import mentions
from specrunner.model.expressions.scope import values_unknown
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.description import method
from specrunner.outputs.description.user_text import user_text
from specrunner.outputs.document.blocks import Block
from specrunner.outputs.document.charts import Chart
from specrunner.outputs.provenance import provenance_of
from specrunner.outputs.registry import NEEDS_VALUES, handler_of
from specrunner.outputs.results import WITHHELD, Results, ScenarioResult
from specrunner.outputs.summaries import answers, estimation
from specrunner.outputs.summaries.summary import shown_names, stored_summary
from specrunner.spec.outputs import DerivationOutput, Output, PlotOutput, SummaryOutput

type OnChart = Callable[[Chart], None]
type Shown = tuple[Output, Sequence[Analysis]]
"""An output, and the scenarios that it is shown for."""

_SAMPLER_CHECKS = {"diagnostics": Output(kind="diagnostics"), "trace": PlotOutput(kind="plot", plot="trace")}


def check_outputs(analyses: Sequence[Analysis]) -> None:
    """Raise for the mistakes in questions and outputs that show without solving."""
    mistakes = Mistakes()
    with mistakes.gathering():
        answers.check_questions(analyses)
    for handler in map(handler_of, analyses[0].spec.outputs or ()):
        with mistakes.gathering():
            _refuse_summarised(analyses, handler.output)
            if handler.check:
                handler.check(analyses, handler.output)
    mistakes.raise_if_any()


def _refuse_summarised(analyses: Sequence[Analysis], output: Output) -> None:
    """Raise for an output that would read the made-up values of a summarised sample."""
    kind, of = (output.plot, output.of) if isinstance(output, PlotOutput) else (output.kind, None)
    for model in (analysis.model for analysis in analyses):
        for name in model.scope.summarised:
            is_meant = model.observation(name) and (
                not of or name in mentions(of) or kind in ("fit", "survival", "hazard")
            )
            if is_meant and kind in NEEDS_VALUES:
                raise values_unknown(name, output.span, kind, "Leave this output out, or give the values under data.")


def results_of(analyses: Sequence[Analysis], on_chart: OnChart | None = None) -> Results:
    """Everything that a run reports. `on_chart` gets each chart as it is made, to draw while the rest is computed."""
    spec, progress = analyses[0].spec, analyses[0].progress
    for done, analysis in enumerate(analyses):
        progress("Solving", done, len(analyses))
        _ = analysis.posterior
    progress("Writing the report", 0, 0)
    with among(name for analysis in analyses for name in analysis.model.values):
        blocks = _report_blocks(analyses, on_chart)
    return Results(
        spec.title.value if spec.title else PurePath(spec.file).stem.strip("<>"),
        tuple(map(_scenario_result, analyses)),
        tuple(blocks),
        user_text(spec.description, analyses) if spec.description else None,
        provenance_of(analyses),
        analyses[0].settings,
        tuple(file.path.value for file in spec.data_files),
    )


def _scenario_result(analysis: Analysis) -> ScenarioResult:
    posterior, summary = analysis.posterior, stored_summary(analysis)
    withheld = {question.id: WITHHELD for question in analysis.spec.questions}
    return ScenarioResult(
        analysis.name,
        posterior.method,
        posterior.why,
        summary.rows,
        answers.answers_of(analysis) if posterior.trusted else withheld,
        not posterior.trusted,
        _details(analysis),
        summary.states,
        method.advice_for(analysis),
        shown_names(analysis),
    )


def _details(analysis: Analysis) -> dict[str, Any]:
    """What the sampler and the outputs add to results.json."""
    diagnostics = analysis.posterior.diagnostics
    details: dict[str, Any] = {"divergences": diagnostics.divergences} if diagnostics else {}
    for handler in map(handler_of, analysis.spec.outputs or ()):
        if handler.stored and analysis.posterior.trusted:
            details.setdefault(handler.output.kind, []).extend(handler.stored(analysis, handler.output))
    return details


def _report_blocks(analyses: Sequence[Analysis], on_chart: OnChart | None) -> list[Block]:
    """The model and the method, the outputs in order, and the answers."""
    from specrunner.outputs import equations

    trusted = [analysis for analysis in analyses if analysis.posterior.trusted]
    written = analyses[0].spec.outputs
    shown = _usual_outputs(analyses, trusted) if written is None else _written_outputs(written, analyses, trusted)
    sections: list[list[Block]] = [[] for _ in shown]
    plots_first = sorted(range(len(shown)), key=lambda place: shown[place][0].kind != "plot")
    for place in plots_first:
        output, scenarios = shown[place]
        if scenarios:
            sections[place] = handler_of(output).blocks(scenarios, output)
        for block in sections[place]:
            if on_chart and isinstance(block, Chart):
                on_chart(block)
    # An introduction and the data, where they come first, also come before the model.
    opening = next((i for i, (output, _) in enumerate(shown) if output.kind not in ("text", "data")), 0)
    sections.insert(opening, [*equations.blocks(analyses), *method.blocks(analyses)])
    if trusted:
        sections += [estimation.blocks(trusted), answers.blocks(trusted)]
    return [block for section in sections for block in section]


def _usual_outputs(analyses: Sequence[Analysis], trusted: Sequence[Analysis]) -> list[Shown]:
    """What is shown where the spec lists no outputs."""
    with_chains = [analysis for analysis in analyses if analysis.posterior.chains]
    return [
        (DerivationOutput(kind="derivation"), [analysis for analysis in trusted if analysis.posterior.closed_form]),
        (SummaryOutput(kind="summary"), trusted),
        (PlotOutput(kind="plot", plot="posterior"), trusted),
        *((output, with_chains) for output in _SAMPLER_CHECKS.values()),
    ]


def _written_outputs(
    outputs: Sequence[Output], analyses: Sequence[Analysis], trusted: Sequence[Analysis]
) -> list[Shown]:
    """The spec's outputs, and the sampler's checks of any scenario whose answers are withheld."""
    names = [output.plot if isinstance(output, PlotOutput) else output.kind for output in outputs]
    shown: list[Shown] = [
        (output, analyses if name in ("data", *_SAMPLER_CHECKS) else trusted)
        for name, output in zip(names, outputs, strict=True)
    ]
    withheld = [analysis for analysis in analyses if analysis not in trusted]
    return shown + [(output, withheld) for name, output in _SAMPLER_CHECKS.items() if name not in names]
