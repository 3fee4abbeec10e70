"""From the scenarios' analyses to `Results`: the parts of every report, then the spec's outputs or the usual ones."""

from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import PurePath
from types import ModuleType
from typing import Any

from specrunner.errors import Mistakes
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.description import method
from specrunner.outputs.document.blocks import Block
from specrunner.outputs.document.charts import Chart
from specrunner.outputs.document.user_text import user_text
from specrunner.outputs.provenance import files_read, provenance_of
from specrunner.outputs.results import WITHHELD, Results, ScenarioResult
from specrunner.outputs.summaries import answers
from specrunner.outputs.summaries.summary import settings_of, stored_summary
from specrunner.spec.records import DerivationOutput, Output, PlotOutput, SummaryOutput

type OnChart = Callable[[Chart], None]
type Shown = tuple[Output, Sequence[Analysis]]

_MODULES = {
    "text": "description.text",
    "data": "description.data",
    "summary": "summaries.summary",
    "derivation": "derivation",
    "conditionals": "derivation.conditionals",
    "predict": "summaries.predict",
    "diagnostics": "checking.diagnostics",
    "loo": "checking.loo",
    "compare": "checking.compare",
    "r2": "checking.r2",
    "sensitivity": "checking.sensitivity",
    "plots.graph": "plots.graph",
    "plots.posterior": "plots.parameters.posterior",
    "plots.forest": "plots.parameters.forest",
    "plots.pairs": "plots.parameters.pairs",
    "plots.laplace": "plots.parameters.laplace",
    "plots.trace": "plots.parameters.trace",
    "plots.fit": "plots.predictive.fit",
    "plots.ppc": "plots.predictive.ppc",
    "plots.prior_predictive": "plots.predictive.prior_predictive",
    "plots.survival": "plots.predictive.survival",
}
_SAMPLER_CHECKS = (Output(kind="diagnostics"), PlotOutput(kind="plot", plot="trace"))


def check_outputs(analyses: Sequence[Analysis]) -> None:
    """Raise for the mistakes in questions and outputs that show without solving."""
    mistakes = Mistakes()
    with mistakes.gathering():
        answers.check_questions(analyses)
    for output in analyses[0].spec.outputs or ():
        with mistakes.gathering():
            if check := getattr(_module(output), "check", None):
                check(analyses, output)
    mistakes.raise_if_any()


def results_of(analyses: Sequence[Analysis], on_chart: OnChart | None = None) -> Results:
    """`on_chart` gets each chart as soon as it is made, so that drawing can overlap the remaining work."""
    spec, progress = analyses[0].spec, analyses[0].progress
    for done, analysis in enumerate(analyses):
        progress("Solving", done, len(analyses))
        _ = analysis.posterior
    progress("Writing the report", 0, 0)
    blocks = _blocks(analyses, on_chart)
    return Results(
        spec.title.value if spec.title else PurePath(spec.file).stem.strip("<>"),
        tuple(map(_scenario_result, analyses)),
        tuple(blocks),
        user_text(spec.description, analyses) if spec.description else None,
        provenance_of(analyses),
        settings_of(spec.report),
        files_read(analyses),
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
    )


def _details(analysis: Analysis) -> dict[str, Any]:
    """What the sampler and the outputs add to results.json."""
    details: dict[str, Any] = {"divergences": analysis.sampled.divergences} if analysis.sampled else {}
    for output in analysis.spec.outputs or ():
        if analysis.posterior.trusted and (stored := getattr(_module(output), "stored", None)):
            details.setdefault(output.kind, []).extend(stored(analysis, output))
    return details


def _kind(output: Output) -> str:
    return f"plots.{output.plot}" if isinstance(output, PlotOutput) else output.kind


def _module(output: Output) -> ModuleType:
    return import_module(f"specrunner.outputs.{_MODULES[_kind(output)]}")


def _blocks(analyses: Sequence[Analysis], on_chart: OnChart | None) -> list[Block]:
    from specrunner.outputs import equations

    written = analyses[0].spec.outputs
    shown = _usual(analyses) if written is None else _written(written, analyses)
    # An introduction and the data, where they come first, also come before the model.
    opening = next((i for i, (output, _) in enumerate(shown) if output.kind not in ("text", "data")), 0)
    parts: list[list[Block]] = [[] for _ in shown]
    for place, (output, own) in sorted(enumerate(shown), key=lambda entry: entry[1][0].kind != "plot"):
        parts[place] = _module(output).blocks(own, output) if own else []
        for block in parts[place]:
            if on_chart and isinstance(block, Chart):
                on_chart(block)
    parts.insert(opening, [*equations.blocks(analyses), *method.blocks(analyses)])
    if trusted := _trusted(analyses):
        parts.append(answers.blocks(trusted))
    return [block for part in parts for block in part]


def _trusted(analyses: Sequence[Analysis]) -> list[Analysis]:
    return [analysis for analysis in analyses if analysis.posterior.trusted]


def _usual(analyses: Sequence[Analysis]) -> list[Shown]:
    trusted = _trusted(analyses)
    return [
        (DerivationOutput(kind="derivation"), [each for each in trusted if each.posterior.method == "exact"]),
        (SummaryOutput(kind="summary"), trusted),
        # With many elements, this one turns into a forest.
        (PlotOutput(kind="plot", plot="posterior"), trusted),
        *((output, [each for each in analyses if each.posterior.chains]) for output in _SAMPLER_CHECKS),
    ]


def _written(outputs: Sequence[Output], analyses: Sequence[Analysis]) -> list[Shown]:
    """Where answers are withheld, the sampler's checks are shown whether or not the spec lists them."""
    trusted, kinds = _trusted(analyses), {*map(_kind, outputs)}
    withheld = [analysis for analysis in analyses if analysis not in trusted]
    for_all = {*map(_kind, _SAMPLER_CHECKS), "data"}
    shown: list[Shown] = [(output, analyses if _kind(output) in for_all else trusted) for output in outputs]
    return shown + [(output, withheld) for output in _SAMPLER_CHECKS if _kind(output) not in kinds]
