"""`plot: posterior`: each unknown's posterior beside its prior, with scenarios overlaid."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from specrunner.errors import ImproperPrior, NoAnswer, listed
from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.bounds import value_bounds
from specrunner.graph.labels import codes_of, levels_of, shared_levels
from specrunner.graph.nodes import Node
from specrunner.language.typeset_names import figure_name
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.document.blocks import Block, Note
from specrunner.outputs.document.charts import Chart, ChartMark, Panel, Role
from specrunner.outputs.plots.parameters import densities
from specrunner.outputs.plots.parameters.densities import Window, bulk, hull, width
from specrunner.outputs.plots.parameters.forest import forests
from specrunner.outputs.plots.parameters.likelihood import scaled_likelihood, to_unit_area
from specrunner.outputs.plots.selection import element_counts, plot_section, prior_or_posterior, subjects
from specrunner.outputs.results import SummaryRow
from specrunner.outputs.subjects import scalar_elements
from specrunner.posterior.interface import Posterior
from specrunner.posterior.measured import DensityCurve, Marginal
from specrunner.spec.outputs import PlotOutput

_MOST_PANELS = 12
# How many times wider than the posterior a prior may be, for the window to hold it; and for its draws to be used.
_WIDEST_SHOWN = 3.5
_WIDEST_DRAWN = 20
# The narrowest prior that widens the window, and the faintest shown, as shares of the posterior's width and height.
_NARROWEST, _FAINTEST = 1e-3, 0.03
_SKEW_FOR_LOG_AXIS = 40
_TOO_DIFFUSE = "For {}, the prior is too diffuse to show on this scale."
_HIERARCHICAL = "The prior of {} depends on other unknowns, and is not shown."
_IMPROPER = "For {}, the prior is improper, and is not shown."


@frozen
class _Scalar:
    """One element in one scenario. `series` is None if there is no other scenario.

    `group` names the vector of group effects that it belongs to, whose priors would each cost an integration.
    """

    analysis: Analysis
    node: Node
    series: int | None
    row: SummaryRow | None = field(compare=False)
    group: str | None

    def marginal(self, source: Posterior, log: bool = False) -> Marginal:
        return source.marginal(op.log(self.node) if log else codes_of(self.node), rough=True)


@dataclass
class _Remarks:
    """What the caption must add: for each sentence, the names that fill its {}."""

    names: dict[str, dict[str, None]] = field(default_factory=lambda: defaultdict(dict))

    def add(self, sentence: str, name: str) -> None:
        self.names[sentence][name] = None

    def sentences(self, every: Collection[str]) -> list[str]:
        """The sentences with their names filled in; as "every unknown", if those are several and all of `every`."""
        return [
            sentence.replace("{}", "every unknown" if len(names) > 2 and names.keys() == every else listed(names), 1)
            for sentence, names in self.names.items()
        ]


def blocks(analyses: Sequence[Analysis], output: PlotOutput) -> list[Block]:
    by_scenario = subjects(analyses, output)
    with_panels = _given_panels(element_counts(by_scenario))
    members: dict[str, list[_Scalar]] = defaultdict(list)
    for series, (analysis, named) in enumerate(zip(analyses, by_scenario, strict=True)):
        rows = densities.summarised(analysis, output)
        in_panels = {name: x for name, x in named.items() if name in with_panels}
        for label, node in scalar_elements(in_panels, _MOST_PANELS).items():
            group = None if output.of else _group_of(node, analysis)
            member = _Scalar(analysis, node, series if len(analyses) > 1 else None, rows.get(label), group)
            members[figure_name(label)].append(member)
    remarks, panels = _Remarks(), []
    for name, own in members.items():
        try:
            panels.append(_panel(name, own, remarks, len(members), output.likelihood))
        except NoAnswer as reason:
            remarks.add(f"There is no panel for {{}}. {reason}", name)
    labels = {mark.label for panel in panels for mark in panel.marks}
    kind, word = analyses[0].settings.interval_name, prior_or_posterior(analyses)
    beside = [other for other in ("prior", "likelihood") if any(label.startswith(other) for label in labels)]
    lead = f"{listed(dict.fromkeys([*beside, word])).capitalize()}."
    if "likelihood" in beside:
        lead += " The likelihood is scaled to a total of 1 over the range shown."
    sentences = [text.replace("{interval}", kind) for text in remarks.sentences(members.keys())]
    shown: list[Block] = [*map(Note, sentences)]
    if panels:
        shown = [Chart("posterior", tuple(panels), " ".join([lead, *sentences]))]
    rest = [{name: x for name, x in named.items() if name not in with_panels} for named in by_scenario]
    shown += forests(analyses, rest, output)
    return plot_section(output, f"{word.capitalize()} distribution", shown, "There is no unknown to show.")


def _group_of(node: Node, analysis: Analysis) -> str | None:
    """The name of the vector of group effects that the node uses, if it uses one."""
    priors = (prior for prior in analysis.model.priors if prior.unknown in node.unknowns and prior.unknown.axes)
    return next((figure_name(prior.unknown.symbol.name) for prior in priors if prior.distribution.parents()), None)


def _given_panels(counts: dict[str, int]) -> set[str]:
    """The names whose elements get a panel each, shortest first. The others are shown as intervals."""
    order = sorted(counts, key=counts.__getitem__)
    totals = np.cumsum([counts[name] for name in order])
    return {name for name, total in zip(order, totals, strict=True) if total <= _MOST_PANELS}


def _panel(name: str, members: list[_Scalar], remarks: _Remarks, panels: int, likelihood: bool) -> Panel:
    """One scalar's posterior in each scenario, with its prior and interval. `panels` counts those of the figure."""
    settings = members[0].analysis.settings
    plain = [member.marginal(member.analysis.posterior) for member in members]
    log = not likelihood and all(map(_spans_decades, members, plain))
    marginals = [member.marginal(member.analysis.posterior, log) for member in members] if log else plain
    window = hull(map(bulk, marginals))
    priors = _priors(name, members, window, log, remarks)
    wider = hull([window, *(reach for _, _, reach in priors)])
    if width(wider) <= _WIDEST_SHOWN * width(window):
        window = wider
    likelihoods = _likelihoods(name, members, window, remarks) if likelihood else {}
    window = hull([window, *(reach for _, reach in likelihoods.values())])
    window = window if log else densities.framed(window, (codes_of(member.node) for member in members))
    levels = shared_levels([member.node for member in members])

    def on_axis(member: _Scalar, shape: DensityCurve) -> DensityCurve:
        """The shape at the panel's x positions: among all scenarios' labels, or back from the logarithm."""
        if own := levels_of(member.node):
            return replace(shape, values=np.array([levels.index(own[int(code)]) for code in shape.values]))
        return replace(shape, x=np.exp(shape.x), values=np.exp(shape.values)) if log else shape

    shapes = [on_axis(member, marginal.shape(window)) for member, marginal in zip(members, marginals, strict=True)]
    prior_shapes = {member: on_axis(member, prior.shape(window)) for member, prior, _ in priors}
    if prior_shapes and all(_is_faint(shape, shapes) for shape in prior_shapes.values()):
        remarks.add(_TOO_DIFFUSE, name)
        prior_shapes = {}
    scaled = {member: on_axis(member, to_unit_area(shape, window)) for member, (shape, _) in likelihoods.items()}
    marks, title = _marks_beside(list(prior_shapes.items()), len(members), "prior"), ""
    marks += _marks_beside(list(scaled.items()), len(members), "likelihood")
    for member, shape in zip(members, shapes, strict=True):
        label = member.analysis.name if member.series is not None else "posterior" if member.analysis.has_data else ""
        marks += densities.shape_marks(shape, series=member.series, label=label)
        if member.row and len(shape.x) and len(members) == 1:
            interval = densities.interval_of(member.row, member.analysis)
            marks += densities.shading(shape, interval.value, series=member.series)
            remarks.add("The shaded area is the {interval}.", name)
            if member.series is None:
                ends = densities.interval_text(interval)
                title = f"{settings.interval_name}: {ends}" if panels <= 9 else ends
        if len(shape.x) and len(shape.values):
            remarks.add("A stem beside a density is a point mass, with its probability.", name)
    if log:
        remarks.add("The axis of {} is logarithmic, and the density is that of the logarithm.", name)
    continuous = any(len(shape.x) for shape in shapes)
    return Panel(
        tuple(marks),
        title,
        name,
        "density" if continuous else "probability",
        window if continuous and not log and not any(len(shape.values) for shape in shapes) else None,
        densities.heights(shapes, [*prior_shapes.values(), *scaled.values()]),
        levels,
        log,
        y_ticks=not continuous or panels <= 2,
    )


def _is_faint(prior: DensityCurve, posteriors: Sequence[DensityCurve]) -> bool:
    """Whether the prior's curve would lie along the axis, apart from any pole at an end."""
    top = max((densities.inner_peak(shape, 0.03) for shape in posteriors if len(shape.x)), default=0)
    return len(prior.x) > 0 and not len(prior.values) and densities.inner_peak(prior, 0.03) < _FAINTEST * top


def _spans_decades(member: _Scalar, marginal: Marginal) -> bool:
    """Whether the scalar is positive and so skewed that it needs a logarithmic axis."""
    if value_bounds(member.node)[0] < 0 or any(unknown.symbol.discrete for unknown in member.node.unknowns):
        return False
    median, high = (float(marginal.quantile(q).value) for q in (0.5, 0.975))
    return high > _SKEW_FOR_LOG_AXIS * median and float(marginal.quantile(0.0005).value) > 0


def _priors(
    name: str, members: list[_Scalar], window: Window, log: bool, remarks: _Remarks
) -> list[tuple[_Scalar, Marginal, Window]]:
    """The priors that can be shown, each with the window that would hold it. The others get a remark."""
    priors = []
    for member in members:
        if not member.analysis.has_data:
            continue
        if member.group:
            remarks.add(_HIERARCHICAL, member.group)
            continue
        try:
            marginal = member.marginal(member.analysis.prior, log)
            low, high = marginal.quantile(0.025), marginal.quantile(0.975)
            spread = float(high.value) - float(low.value)
            if high.drawn and width(window) and not spread <= _WIDEST_DRAWN * width(window):
                remarks.add(_TOO_DIFFUSE, name)
            else:
                near = _NARROWEST * width(window) <= spread <= _WIDEST_SHOWN * width(window)
                priors.append((member, marginal, bulk(marginal) if near else (-np.inf, np.inf)))
        except ImproperPrior:
            remarks.add(_IMPROPER, name)
        except NoAnswer as reason:
            remarks.add(f"No prior is shown for {{}}. {reason}", name)
    return priors


def _likelihoods(
    name: str, members: list[_Scalar], window: Window, remarks: _Remarks
) -> dict[_Scalar, tuple[DensityCurve, Window]]:
    """The likelihoods that can be shown, each with the window that holds its peak. The others get a remark."""
    found = {}
    for member in members:
        try:
            found[member] = scaled_likelihood(member.analysis, member.node, window)
            if len(member.analysis.model.priors) > 1:
                remarks.add("In the likelihood of {}, the other unknowns are integrated out over their priors.", name)
        except NoAnswer as reason:
            remarks.add(f"No likelihood is shown for {{}}. {reason}", name)
    return found


def _marks_beside(shapes: list[tuple[_Scalar, DensityCurve]], scenarios: int, what: str) -> list[ChartMark]:
    """One prior or likelihood if all scenarios share it, and otherwise each scenario's own."""
    role: Role = "prior" if what == "prior" else "approximation" if scenarios == 1 else "reference"
    if len(shapes) == scenarios and all(_alike(shapes[0][1], shape) for _, shape in shapes[1:]):
        return densities.shape_marks(shapes[0][1], role=role, label=what)
    return [
        mark
        for member, shape in shapes
        for mark in densities.shape_marks(
            shape, role=role, series=member.series, label=f"{what}, {member.analysis.name}"
        )
    ]


def _alike(first: DensityCurve, second: DensityCurve) -> bool:
    pairs = zip(vars(first).values(), vars(second).values(), strict=True)
    return all(a.shape == b.shape and np.allclose(a, b, rtol=1e-4, atol=0, equal_nan=True) for a, b in pairs)
