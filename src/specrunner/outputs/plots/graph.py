"""`plot: graph`: which name depends on which."""

from collections.abc import Collection, Sequence
from typing import Literal

from specrunner.errors import SpecError, listed
from specrunner.graph.reachability import reachable
from specrunner.language import syntax
from specrunner.language.typeset_names import figure_name
from specrunner.model.build.ordering import mentions, names_of
from specrunner.model.records import Model
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.document.blocks import Block, Diagram, DiagramNode
from specrunner.outputs.plots.selection import plot_section
from specrunner.spec.outputs import PlotOutput

type _Kind = Literal["unknown", "observed", "derived", "constant"]


def check(analyses: Sequence[Analysis], output: PlotOutput) -> None:
    if output.of:
        raise SpecError(output.of[0].span, "The graph is of the whole model.", "Write just: plot: graph")
    if output.observed and not any(analysis.model.observations for analysis in analyses):
        raise SpecError(output.span, "There is no likelihood, so no variable is observed.", "Write just: plot: graph")


def blocks(analyses: Sequence[Analysis], output: PlotOutput) -> list[Block]:
    sharing: dict[Diagram, list[str]] = {}
    for analysis in analyses:
        sharing.setdefault((_of_observed if output.observed else _diagram)(analysis.model), []).append(analysis.name)
    diagrams: list[Block] = [
        Diagram(each.nodes, each.edges, f"{listed(names)}: {each.caption}") if len(sharing) > 1 else each
        for each, names in sharing.items()
    ]
    return plot_section(output, "The model as a graph", diagrams, "There is no model to draw.")


def _diagram(model: Model) -> Diagram:
    scenario = model.scenario
    sections: dict[_Kind, Sequence[syntax.Statement]] = {
        "unknown": scenario.priors,
        "derived": scenario.derived,
        "observed": scenario.likelihood,
    }
    nodes: dict[str, DiagramNode] = {}
    parents: dict[str, list[str]] = {}
    circular = False
    for kind, statements in sections.items():
        for statement in statements:
            for target in statement.targets:
                name = target.name.name
                nodes[name] = DiagramNode(name, _label(target, statement, kind), kind)
                for parent in mentions([statement.value]):
                    if _descends(parent, name, parents):
                        circular |= kind == "observed" and parent != name
                    elif parent in model.values:
                        parents.setdefault(name, []).append(parent)
    edges = tuple(dict.fromkeys((parent, child) for child, own in parents.items() for parent in own))
    for name, _ in edges:
        nodes.setdefault(name, DiagramNode(name, figure_name(name), "constant"))
    caption = "Arrows run from each name to those that depend on it. Observed data are shaded."
    if circular:
        caption += " Arrows that would close a loop are left out."
    return Diagram(tuple(nodes.values()), edges, caption)


def _of_observed(model: Model) -> Diagram:
    """The observed variables alone, with an arrow wherever one enters the distribution of another."""
    scenario, responses = model.scenario, [line.name for line in model.observations]
    statements = (*scenario.priors, *scenario.derived)
    uses = {name: mentions([statement.value]) for statement in statements for name in names_of(statement)}
    rows = {axis for line in model.observations for axis in line.rows}

    def columns(names: Sequence[str], stop_at: Collection[str]) -> list[str]:
        """The columns of data, and names in `stop_at`, that these names lead to through all others."""
        reached = list(names)
        for name in reached:
            reached += [] if name in stop_at else [each for each in uses.get(name, ()) if each not in reached]
        given = (name for name in reached if name in stop_at or (name not in uses and name in model.values))
        return [n for n in given if n in stop_at or any(a.holds_rows or a in rows for a in model.values[n].axes)]

    # A response that is derived from one column, as by standardize, is the same variable as that column.
    aliases = {own[0]: name for name in responses if len(own := columns([name], ())) == 1}
    parents: dict[str, list[str]] = {}
    for line in model.observations:
        found = columns(mentions([line.statement.value]), responses)
        causes = dict.fromkeys(name if name in responses else aliases.get(name, name) for name in found)
        parents[line.name] = [cause for cause in causes if not _descends(cause, line.name, parents)]
    edges = tuple((parent, child) for child, own in parents.items() for parent in own)
    names = dict.fromkeys([*(parent for parent, _ in edges), *responses])
    caption = "The observed variables. An arrow says that the model predicts one from the other; unknowns are left out."
    return Diagram(tuple(DiagramNode(name, figure_name(name), "observed") for name in names), edges, caption)


def _descends(name: str, ancestor: str, parents: dict[str, list[str]]) -> bool:
    """Whether `name` is `ancestor`, or depends on it through `parents`."""
    return ancestor in reachable([name], lambda child: parents.get(child, ()))


def _label(target: syntax.Target, statement: syntax.Statement, kind: _Kind) -> str:
    """A node's text, such as `θ[school] ~ Normal`."""
    label = figure_name(target.name.name)
    label += f"[{', '.join(axis.source for axis in target.axes)}]" if target.axes else ""
    call = statement.value
    return f"{label} ~ {call.function.name}" if kind != "derived" and isinstance(call, syntax.Call) else label
