"""What a run shows of a textbook sampler: its first steps, its efficiency, and its draws beside the posterior."""

import math
from contextlib import suppress

import numpy as np

from specrunner.errors import NoAnswer
from specrunner.graph.evaluation import evaluate
from specrunner.language.typeset_names import figure_name
from specrunner.outputs.document.blocks import Block, Fixed, Math, Note, Paragraph, Piece, Prose, ResultName, Table
from specrunner.outputs.document.charts import Chart, ChartMark, Curve, Histogram, Panel, ReferenceLine, Stems
from specrunner.outputs.plots.parameters import densities
from specrunner.outputs.samplers.chains import STEPS_SHOWN, Chain
from specrunner.outputs.samplers.independent import Proposals
from specrunner.outputs.samplers.run import Element, Run
from specrunner.posterior.estimate import Estimate

_MOST_SHOWN = 4
_TRACED_STEPS = 2000


def run_blocks(run: Run) -> list[Block]:
    shown = run.elements[:_MOST_SHOWN]
    first = _first_steps(run, run.drawn, shown) if isinstance(run.drawn, Chain) else _first_draws(run.drawn, shown)
    blocks: list[Block] = [first, Paragraph(_rates(run)), _comparison(run)]
    if run.faults:
        blocks.append(Note(" ".join(["This is a poor sampler.", *run.faults, *_remedy(run)]), warning=True))
    return [*blocks, _chart(run, shown)]


def _cell(element: Element, value: float) -> Piece:
    return element.levels[int(value)] if element.levels else _number(value)


def _number(value: float, error: float = 0.0) -> Estimate | None:
    return Estimate(float(value), error) if math.isfinite(value) else None


def _first_steps(run: Run, chain: Chain, shown: list[Element]) -> Table:
    columns: list[tuple[Prose, list[Piece]]] = []
    for move in chain.moves:
        if moved := [each for each in shown if each.node.unknowns <= move.proposals.keys()]:
            for each in moved:
                values = (evaluate(each.node, trial.proposed, 1)[0] for trial in move.trials)
                columns.append((("proposed ", ResultName(each.name)), [_cell(each, value) for value in values]))
            columns.append((Math("r"), [_number(trial.ratio) or Math(r"\gg 1") for trial in move.trials]))
            columns.append((Math("u"), [Fixed(trial.u, 4) for trial in move.trials]))
            columns.append(("accepted", ["yes" if accepted else "no" for accepted in move.accepted[:STEPS_SHOWN]]))
    rows = tuple(
        (
            step or "start",
            *(cells[step - 1] if step else None for _, cells in columns),
            *(_cell(each, each.values[step]) for each in shown),
        )
        for step in range(STEPS_SHOWN + 1)
    )
    unstarted = len(run.plan.start) < len(run.plan.unknowns)
    caption = "The first steps." + f" What is given no start begins at a draw from the {run.target}." * unstarted
    header = ("step", *(name for name, _ in columns), *(ResultName(each.name) for each in shown))
    return Table(header, rows, caption, terse=True)


def _first_draws(drawn: Proposals, shown: list[Element]) -> Table:
    weights = drawn.weights

    def outcome(i: int) -> tuple[Piece, ...]:
        if drawn.u is None:
            return (_number(weights[i] * len(weights)),)
        chance = math.exp(drawn.log_weights[i] - drawn.log_bound)
        return _number(chance), Fixed(drawn.u[i], 4), "yes" if weights[i] else "no"

    names = (Math(r"w / \bar{w}"),) if drawn.u is None else (Math("w / M"), Math("u"), "kept")
    rows = tuple((i + 1, *(_cell(each, each.values[i]) for each in shown), *outcome(i)) for i in range(STEPS_SHOWN))
    return Table(("draw", *(ResultName(each.name) for each in shown), *names), rows, "The first draws.", terse=True)


def _rates(run: Run) -> Prose:
    """Sentences on how many draws there were, and how many were accepted."""
    output, drawn = run.plan.output, run.drawn
    if isinstance(drawn, Chain):
        text: list[Piece] = [f"The chain ran for {output.draws:,} steps"]
        text.append(f" after a warmup of {output.warmup:,}." if output.warmup else ", and none was discarded.")
        for names, rate in run.acceptance.items():
            subject = (" for ", ResultName(names)) if output.algorithm == "gibbs" else ()
            text += [f" It accepted {rate:.1%} of the proposals", *subject, "."]
        return tuple(text)
    size = f"{run.elements[0].ess:,.0f}"
    if drawn.u is None:
        heaviest = f"The heaviest has {drawn.weights.max():.2%} of the weight."
        return f"The {output.draws:,} draws have an effective size of {size}. {heaviest}"
    bound = ("With every constant of the densities included, ", Math(r"\log M"), " is ", _number(drawn.log_bound))
    return (*bound, f". Then {size} of the {output.draws:,} proposals were kept: {run.acceptance['']:.1%}.")


def _comparison(run: Run) -> Table:
    rows = []
    for each in run.elements:
        mean, error, sd = run.truth(each)
        own = Estimate(each.mean, each.error, drawn=True), _number(each.sd, each.sd / math.sqrt(2 * each.ess))
        cells = (None,) * 4 if each.levels else (own[0], _number(mean, error), own[1], _number(sd, error))
        rows.append((ResultName(each.name), *cells, Fixed(each.ess)))
    header = ("", "sampler's mean", f"{run.target} mean", "sampler's sd", f"{run.target} sd", "effective size")
    caption = f"The sampler beside the {run.target}. No answer in this report comes from this sampler."
    if sum(run.plan.model.values[name].size for name in run.plan.model.declared) > len(rows):
        caption += f" These are the first {len(rows)} elements."
    return Table(header, tuple(rows), caption)


def _remedy(run: Run) -> list[str]:
    """What the acceptance rates say of the size of a random walk's steps."""
    if not isinstance(run.drawn, Chain):
        return []
    pairs = zip(run.drawn.moves, run.acceptance.items(), strict=True)
    walks = [entry for move, entry in pairs if any(x in law.parents() for x, law in move.proposals.items())]
    return [
        f"Its steps for {names} are too {'long, so it seldom moves' if rate < 0.1 else 'short, so it creeps'}."
        for names, rate in walks
        if not 0.1 <= rate <= 0.8
    ]


def _chart(run: Run, shown: list[Element]) -> Chart:
    if not run.plan.is_chain:
        panels = tuple(_histogram(run, each) for each in shown)
        return Chart("sampler", panels, f"The {'' if run.acceptance else 'weighted '}draws, over the {run.target}.")
    stride = math.ceil(run.plan.steps / _TRACED_STEPS)
    caption = "The path of the chain" + (f" at one step in {stride}" if stride > 1 else "")
    panels = tuple(panel for each in shown for panel in (_trace(run, each, stride), _histogram(run, each)))
    return Chart("sampler", panels, f"{caption}, and its draws over the {run.target}.", columns=2)


def _trace(run: Run, element: Element, stride: int) -> Panel:
    marks: list[ChartMark] = [
        Curve(np.arange(0, run.plan.steps + 1, stride), element.values[::stride], steps=True, series=1)
    ]
    if warmup := run.plan.output.warmup:
        marks.append(ReferenceLine(warmup, label="end of warmup"))
    return Panel(tuple(marks), x_label="step", y_label=figure_name(element.name))


def _histogram(run: Run, element: Element) -> Panel:
    """The draws and the posterior, in a window that holds nearly all of both."""
    kept, weights, marks = element.kept, element.weights, list[ChartMark]()
    low, high = np.quantile(kept, [0.01, 0.99], weights=weights, method="inverted_cdf").tolist()
    window, discrete = (low, high), all(variable.symbol.discrete for variable in element.node.unknowns)
    with suppress(NoAnswer):
        marginal = run.posterior.marginal(element.node, rough=True)
        window = densities.framed(densities.hull([densities.bulk(marginal), window]), [element.node])
        marks = densities.shape_marks(marginal.shape(window), label=run.target)
    own: ChartMark
    if discrete:
        values, which = np.unique(kept, return_inverse=True)
        inside = (window[0] <= values) & (values <= window[1])
        own = Stems(values[inside], np.bincount(which, weights)[inside], role="approximation", label="sampler")
    else:
        masses, edges = np.histogram(kept, 50, window, weights=weights)
        own = Histogram(edges, masses / np.diff(edges), role="approximation", label="sampler")
    names = figure_name(element.name), "probability" if discrete else "density"
    return Panel((own, *marks), "", *names, categories=element.levels or (), y_ticks=discrete)
