"""The working: in general once for the scenarios that share it, then for each scenario's data."""

from collections.abc import Sequence

from specrunner.elimination.eliminate import Improper, eliminate
from specrunner.elimination.factors import Joint
from specrunner.elimination.kernels import recognise
from specrunner.elimination.reduction import Reduction, factorise
from specrunner.errors import listed
from specrunner.graph.nodes import ZERO, Node
from specrunner.model.records import Model
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.derivation import finite, marginals, outline
from specrunner.outputs.derivation import wording as w
from specrunner.outputs.document.blocks import Block, Equation, Heading, Note, Paragraph, Strong
from specrunner.outputs.equations.statements import aligned
from specrunner.spec.outputs import DerivationOutput

MOST_SCENARIOS = 12
_MOST_UNKNOWNS = 6


def blocks(analyses: Sequence[Analysis], output: DerivationOutput) -> list[Block]:
    sizes = [size for size in dict.fromkeys(output.n or ()) if isinstance(size, int)]
    groups: list[tuple[list[Block], dict[str, list[Block]]]] = []
    for analysis in analyses[:MOST_SCENARIOS]:
        worked = work(analysis, sizes)
        worked = w.Worked(*(w.lettered(part, analysis.model) for part in (worked.general, worked.for_data)))
        if (group := next((own for general, own in groups if general == worked.general), None)) is None:
            groups.append((worked.general, group := {}))
        group[analysis.name] = worked.for_data
    found: list[Block] = [Heading("Derivation")]
    shown: list[list[Block]] = []
    for general, scenarios in groups:
        if len(groups) > 1:
            found.append(Heading(f"In general, for {listed(scenarios)}", 3))
        elif any(scenarios.values()):
            found.append(Heading("In general", 3))
        for step in _steps(general):
            found += [w.lead(_title(step[0]), "As above.")] if step in shown and step[1:] and _title(step[0]) else step
            shown.append(step)
        for name, for_data in scenarios.items():
            title = "For the data" if len(analyses) == 1 and name == "default" else f"For {name}"
            found += [Heading(title, 3), *for_data] if for_data else []
    if len(analyses) > MOST_SCENARIOS:
        found.append(Note(f"The working is shown for the first {MOST_SCENARIOS} of {len(analyses):,} scenarios."))
    return found


def _title(block: Block) -> str:
    """Of the step that this block opens, if it opens one."""
    first = block.text[0] if isinstance(block, Paragraph) and isinstance(block.text, tuple) else None
    return first.text.removesuffix(".") if isinstance(first, Strong) else ""


def _steps(general: Sequence[Block]) -> list[list[Block]]:
    steps: list[list[Block]] = []
    for block in general:
        if not steps or _title(block) or isinstance(block, Heading):
            steps.append([])
        steps[-1].append(block)
    return steps


def work(analysis: Analysis, sizes: Sequence[int] = ()) -> w.Worked:
    model = analysis.model
    if not any(line.counted(ZERO).size for line in model.observations):
        return _without_data(analysis)
    try:
        reduction = eliminate(factorise(model))
    except Improper:
        return w.Worked(outline.joint_blocks(model))
    left = reduction.joint.unknowns
    if analysis.posterior.method == "mcmc" and left:
        return w.Worked([*outline.joint_blocks(model), *outline.sampled_blocks(left)])
    closing = outline.remaining_blocks(analysis, left)
    table = finite.bayes_table(model, reduction) if finite.is_finite(left) else []
    evidence = w.evidence_latex(analysis)
    if reduction.indicators and (found := finite.mixture(model)):
        return w.Worked([*outline.joint_blocks(model), *found.general], found.for_data)
    notes, averaged = [Note(w.NOT_BY_SIZE)] * bool(sizes), marginals.blocks(analysis, reduction)
    if _suits_symbols(model, reduction):
        if found := _in_symbols(analysis, reduction, sizes, closing, evidence):
            return w.Worked(found.general, [*found.for_data, *table, *averaged])
        notes.append(Note("This model's formulas could not be written compactly, so its steps are given in words."))
    found = outline.eliminations(model, reduction)
    return w.Worked(
        [*outline.joint_blocks(model), *found.general, *closing, *notes],
        [*found.for_data, *table, *([Equation(aligned([evidence]))] if evidence and not table else []), *averaged],
    )


def _without_data(analysis: Analysis) -> w.Worked:
    model = analysis.model
    unknowns = tuple(prior.unknown for prior in model.priors)
    general = [*outline.joint_blocks(model), Paragraph("There are no data, so the posterior is the prior.")]
    if not finite.is_finite(unknowns) or model.joint_priors:
        return w.Worked(general)
    joint = Joint().plus(unknowns, (prior.distribution.log_density_anywhere(prior.unknown) for prior in model.priors))
    rule = "An event's probability is the sum over the states in which it holds; a conditional one is a ratio of sums."
    return w.Worked([*general, Paragraph(rule), *finite.bayes_table(model, Reduction(joint))])


def _suits_symbols(model: Model, reduction: Reduction) -> bool:
    """Decided before SymPy is imported. A finite model reads better as a table, and a normal block as matrices."""
    steps, left = reduction.steps, reduction.joint.unknowns
    if reduction.indicators or sum(len(step.unknowns) for step in steps) + len(left) > _MOST_UNKNOWNS:
        return False
    if not steps:
        censored = any(line.censored is not ZERO for line in model.observations)
        return len(left) == 1 and not finite.is_finite(left) and not censored
    joint = factorise(model).joint

    def stands_alone(variable: Node, block: Sequence[Node]) -> bool:
        kernel = recognise(variable, joint)
        return kernel is not None and kernel.log_formula(variable).unknowns.isdisjoint(set(block) - {variable})

    blocks = [step.unknowns for step in steps if step.how == "gaussian"]
    return all(step.how != "sum" for step in steps) and all(stands_alone(v, block) for block in blocks for v in block)


def _in_symbols(
    analysis: Analysis, reduction: Reduction, sizes: Sequence[int], closing: list[Block], evidence: str | None
) -> w.Worked | None:
    from specrunner.backends.sympy.notation.expressions import FAILURES
    from specrunner.backends.sympy.working.steps import work_out
    from specrunner.outputs.derivation import for_data, general
    from specrunner.outputs.derivation import sizes as by_size

    try:
        writer = general.Writer(analysis.model, work_out(analysis.model, reduction))
        worked = w.Worked([*writer.blocks(), *closing], for_data.blocks(writer, evidence))
    except FAILURES:
        return None
    try:
        return w.Worked([*worked.general, *(by_size.blocks(writer, sizes) if sizes else [])], worked.for_data)
    except FAILURES:
        return w.Worked([*worked.general, by_size.UNAVAILABLE], worked.for_data)
