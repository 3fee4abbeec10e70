"""The `compare` output: scenarios fitted to the same data, by leave-one-out, Bayes factor, WAIC and DIC."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from specrunner.errors import NoAnswer, SpecError, listed
from specrunner.graph.labels import levels_of
from specrunner.model.records import Observation
from specrunner.numerics.elementary import logsumexp
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.checking.criteria import criteria, elpd_of, p_loo
from specrunner.outputs.checking.loo import dic_caution, se_cell, waic_caution
from specrunner.outputs.checking.pointwise import Pointwise, lines_with_data, pointwise
from specrunner.outputs.checking.row_sums import RowSum
from specrunner.outputs.document.blocks import Block, Heading, Note, Paragraph, Prose, Table
from specrunner.outputs.document.charts import Chart, Intervals, Panel, ReferenceLine
from specrunner.outputs.responses.observed import recorded
from specrunner.outputs.results import stored_answer
from specrunner.posterior.estimate import Estimate
from specrunner.spec.outputs import CompareOutput

# Below this, a difference in elpd is small whatever its standard error (Sivula, Magnusson and Vehtari).
_SMALL_DIFFERENCE = 4
# Each figure, and the entries of `by` that bring it.
_ON_DEVIANCE_SCALE = {
    "deviance": {"deviance", "dic", "waic"},
    "p_dic": {"dic"},
    "dic": {"dic"},
    "p_waic": {"waic"},
    "waic": {"waic"},
}


def check(analyses: Sequence[Analysis], output: CompareOutput) -> None:
    """Raise unless there are several scenarios, all fitted to the same data."""
    if len(analyses) < 2:
        raise SpecError(output.span, "compare needs two scenarios or more.", "Write each model under scenarios.")
    first = {line.name: line for line in lines_with_data(analyses[0])}
    for analysis in analyses[1:]:
        lines = {line.name: line for line in lines_with_data(analysis)}
        if not first or lines.keys() != first.keys():
            problem = f"one observes {listed(first) or 'nothing'}, and the other {listed(lines) or 'nothing'}"
        else:
            differences = (_difference(analyses[0], first[name], analysis, lines[name]) for name in first)
            problem = next(filter(None, differences), "")
        if problem:
            message = f'"{analyses[0].name}" and "{analysis.name}" cannot be compared: {problem}.'
            raise SpecError(output.span, message, "Models can be compared only on the same values of the same rows.")


def _difference(first: Analysis, one: Observation, second: Analysis, other: Observation) -> str:
    """How the data of two likelihood lines differ, as a clause; empty if they do not."""

    def values(analysis: Analysis, line: Observation) -> np.ndarray:
        codes, levels = recorded(line, line.value), levels_of(analysis.model.values[line.name])
        return np.array(levels)[codes.astype(int)] if levels else np.nan_to_num(codes, nan=np.inf)

    ours, theirs = values(first, one), values(second, other)
    if len(ours) != len(theirs) or not np.array_equal(one.kept_positions(), other.kept_positions()):
        return f"they count different rows of {one.name} ({len(ours):,} and {len(theirs):,} of them)"
    if not np.array_equal(ours, theirs):
        return f"they are fitted to different values of {one.name}"
    sides = ((one.right, other.right), (one.left, other.left), (one.until, other.until))
    if any((recorded(one, a) != recorded(other, b)).any() for a, b in sides):
        return f"they censor different rows of {one.name}"
    if (recorded(one, one.weights) != recorded(other, other.weights)).any():
        return f"they give different weights to {one.name}"
    if one.distribution.discrete != other.distribution.discrete:
        return f"one gives {one.name} a probability, and the other a density"
    return ""


def blocks(analyses: Sequence[Analysis], output: CompareOutput) -> list[Block]:
    heading = Heading("Model comparison")
    if len(analyses) < 2:
        return [heading, Note("Only one scenario could be trusted, so there is nothing to compare.")]
    return [
        heading,
        *(_by_loo(analyses) if "loo" in output.by else ()),
        *_by_deviance(analyses, output),
        *(_by_evidence(analyses) if "evidence" in output.by else ()),
    ]


def stored(analysis: Analysis, output: CompareOutput) -> list[dict[str, Any]]:
    entry = {name: stored_answer(figure) for name, figure in _deviances(analysis, output).items()}
    if "loo" in output.by:
        elpd, se = _elpd(analysis)
        entry["elpd_loo"] = stored_answer(elpd) | {"se": se}
    if "evidence" in output.by:
        entry["log_evidence"] = stored_answer(_evidence(analysis))
    return [entry]


def _deviances(analysis: Analysis, output: CompareOutput) -> dict[str, Estimate]:
    """The figures on the scale of the deviance that are asked for, with their penalties."""
    names = [name for name, wanted_by in _ON_DEVIANCE_SCALE.items() if wanted_by.intersection(output.by)]
    try:
        return {name: criteria(analysis)[name][0] for name in names}
    except NoAnswer as reason:
        return dict.fromkeys(names, Estimate(None, reason=str(reason)))


def _by_deviance(analyses: Sequence[Analysis], output: CompareOutput) -> list[Block]:
    """A table of the deviance, DIC and WAIC, ranked by the first criterion named, and their cautions."""
    figures = {analysis.name: _deviances(analysis, output) for analysis in analyses}
    named = [name for name in output.by if name in ("dic", "waic")] or [n for n in output.by if n == "deviance"]
    if not named:
        return []
    values = {name: own[named[0]].value for name, own in figures.items()}
    ranked = sorted(values, key=lambda name: math.inf if values[name] is None else values[name])
    rows: tuple[tuple[Prose, ...], ...] = tuple((name, *figures[name].values()) for name in ranked)
    caption = f"By {named[0]}, lowest and so best first. The deviance is the posterior mean of −2 log likelihood"
    caption += ": it has no penalty, and favours the larger model." if named == ["deviance"] else "."
    notes = []
    for analysis in analyses:
        with suppress(NoAnswer):
            cautions = [
                *(dic_caution(analysis) if "dic" in named else ()),
                *(waic_caution(analysis) if "waic" in named else ()),
            ]
            notes += [Note(f"{analysis.name}: {caution}") for caution in cautions]
    return [Table(("scenario", *figures[ranked[0]]), rows, caption, terse=True), *notes]


def _elpd(analysis: Analysis) -> tuple[Estimate, float]:
    """The scenario's elpd_loo, or the reason why it has none, and the standard error."""
    try:
        return elpd_of(pointwise(analysis).left_out)
    except NoAnswer as reason:
        return Estimate(None, reason=str(reason)), math.nan


def _in_name_order(loo: Pointwise) -> RowSum:
    """Each row's elpd, with the lines in an order that all scenarios share."""
    pairs = sorted(zip(loo.lines, loo.by_line, strict=True), key=lambda pair: pair[0].name)
    return RowSum.joined([part.elpd for _, part in pairs])


def _by_loo(analyses: Sequence[Analysis]) -> list[Block]:
    """The ranking by elpd_loo as a table, a reading and a figure, and a note on each scenario that has none."""
    sound: dict[str, Analysis] = {}
    notes: list[Block] = []
    for analysis in analyses:
        elpd, _ = _elpd(analysis)
        if elpd.reason:
            notes.append(Note(f"{analysis.name} has no LOO. {elpd.reason}", warning=True))
        else:
            sound[analysis.name] = analysis
    if len(sound) < 2:
        return notes
    by_row = {name: _in_name_order(pointwise(analysis)) for name, analysis in sound.items()}
    names = sorted(sound, key=lambda name: -by_row[name].values.sum())
    best, gaps = by_row[names[0]].total(), dict[str, tuple[float, float]]()
    rows: list[tuple[Prose, ...]] = []
    for name in names:
        (elpd, se), gap = _elpd(sound[name]), tuple[Prose, ...]((0, None))
        if name != names[0]:
            gaps[name] = elpd.value - best.value, (by_row[name] - by_row[names[0]]).standard_error()
            difference = Estimate(gaps[name][0], math.hypot(elpd.error, best.error), drawn=elpd.drawn or best.drawn)
            gap = difference, se_cell(gaps[name][1])
        rows.append((name, elpd, se_cell(se), p_loo(sound[name])[0], *gap))
    header = ("scenario", "elpd_loo", "SE", "p_loo", "difference", "SE of difference")
    table = Table(header, tuple(rows), "By leave-one-out cross-validation, best first.", terse=True)
    centre, se = np.transpose([(0, 0), *gaps.values()])
    marks = (ReferenceLine(0), Intervals(tuple(names), centre, centre - 2 * se, centre + 2 * se))
    caption = (
        "Each scenario's elpd_loo less that of the best, with two standard errors of the difference to either side."
    )
    chart = Chart("compare", (Panel(marks, x_label="difference in elpd_loo"),), caption)
    return [table, Paragraph(_reading(names[0], gaps)), chart, *notes]


def _reading(best: str, gaps: dict[str, tuple[float, float]]) -> str:
    """Sentences on which scenarios are clearly worse than the best, given each one's difference and its error."""
    worse = [name for name, (gap, se) in gaps.items() if -gap > _SMALL_DIFFERENCE and -gap > 2 * se]
    sentences = [f'"{best}" predicts left-out rows best.']
    if worse:
        sentences.append(f"It is clearly better than {_quoted(worse)}.")
    close = [name for name in gaps if name not in worse]
    if close:
        limits = f"below {_SMALL_DIFFERENCE}, or within two standard errors"
        sentences.append(f"These data do not clearly separate it from {_quoted(close)}: the difference is {limits}.")
    return " ".join(sentences)


def _quoted(names: list[str]) -> str:
    return listed(f'"{name}"' for name in names)


def _evidence(analysis: Analysis) -> Estimate:
    try:
        evidence = analysis.posterior.log_evidence()
    except NoAnswer as reason:
        return Estimate(None, reason=str(reason))
    if not np.isfinite(evidence.value):
        return Estimate(None, reason=evidence.reason or "The evidence is not known.")
    return Estimate(float(evidence.value), float(evidence.error), drawn=evidence.drawn)


def _by_evidence(analyses: Sequence[Analysis]) -> list[Block]:
    """The ranking by evidence with Bayes factors, and a note on the scenarios whose evidence is not known."""
    every = {analysis.name: _evidence(analysis) for analysis in analyses}
    lacking: dict[str, list[str]] = {}
    for name, evidence in every.items():
        if evidence.reason:
            lacking.setdefault(evidence.reason, []).append(name)
    notes: list[Block] = [Note(f"There is no Bayes factor for {_quoted(own)}. {why}") for why, own in lacking.items()]
    known = dict(sorted(((name, e) for name, e in every.items() if not e.reason), key=lambda item: -item[1].value))
    if len(known) < 2:
        return notes
    best, total = next(iter(known.values())), float(logsumexp(np.array([e.value for e in known.values()])))
    shares, errors = np.transpose([(math.exp(e.value - total), e.error) for e in known.values()])
    rows: list[tuple[Prose, ...]] = []
    for own, (name, evidence) in zip(np.eye(len(known)), known.items(), strict=True):
        gap, error = best.value - evidence.value, math.hypot(best.error, evidence.error)
        factor: Prose = f"10^{gap / math.log(10):.0f}"
        if gap < 700:
            factor = Estimate(math.exp(gap), math.exp(gap) * error, drawn=best.drawn or evidence.drawn)
        share, drawn = float(own @ shares), any(each.drawn for each in known.values())
        probability = Estimate(share, share * math.hypot(*(own - shares) * errors), drawn=drawn)
        rows.append((name, evidence, 1 if evidence is best else factor, probability))
    header = ("scenario", "log evidence", "Bayes factor against it", "posterior probability")
    caption = (
        "By evidence, best first. Each Bayes factor favours the first row, and the probabilities take these scenarios "
        "as equally likely beforehand. Unlike LOO, both depend strongly on how wide the priors are."
    )
    return [Table(header, tuple(rows), caption, terse=True), *notes]
