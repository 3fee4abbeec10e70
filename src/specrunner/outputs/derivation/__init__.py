"""The working: in general once for the scenarios that share it, then for each scenario's data."""

from collections.abc import Sequence
from dataclasses import replace

from specrunner import budgets
from specrunner.elimination.factors import Joint
from specrunner.elimination.kernels import recognise_kernel
from specrunner.elimination.reduction import Reduction, factorise
from specrunner.errors import listed
from specrunner.graph.nodes import ZERO, Node
from specrunner.model.records import Model
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.derivation import calculus, finite, gaussian, outline
from specrunner.outputs.derivation import wording as w
from specrunner.outputs.document.blocks import Block, Equation, Heading, Note, Paragraph, Strong
from specrunner.outputs.equations.statements import aligned
from specrunner.spec.outputs import DerivationOutput

MOST_SCENARIOS = 12


def blocks(analyses: Sequence[Analysis], output: DerivationOutput) -> list[Block]:
    """The derivation section. A general part that several scenarios share is shown once."""
    sizes = [size for size in dict.fromkeys(output.n or ()) if isinstance(size, int)]
    groups: dict[tuple[Block, ...], dict[str, list[Block]]] = {}
    for analysis in analyses[:MOST_SCENARIOS]:
        worked = work(analysis, sizes)
        parts = ([*calculus.blocks(analysis), *worked.general], worked.for_data if output.numbers else [])
        worked = w.Worked(*(w.lettered(part, analysis.model) for part in parts))
        groups.setdefault(tuple(worked.general), {})[analysis.name] = worked.for_data
    found: list[Block] = [Heading("Derivation")]
    shown: list[list[Block]] = []
    for general, scenarios in groups.items():
        if len(groups) > 1:
            found.append(Heading(f"In general, for {listed(scenarios)}", 3))
        elif any(scenarios.values()):
            found.append(Heading("In general", 3))
        for step in _steps(general):
            is_repeated = step in shown and len(step) > 1 and _title(step[0])
            found += [w.lead(_title(step[0]), "As above.")] if is_repeated else step
            shown.append(step)
        for name, for_data in scenarios.items():
            title = "For the data" if len(analyses) == 1 and name == "default" else f"For {name}"
            found += [Heading(title, 3), *for_data] if for_data else []
    if len(analyses) > MOST_SCENARIOS:
        found.append(Note(f"The working is shown for the first {MOST_SCENARIOS} of {len(analyses):,} scenarios."))
    return found


def _title(block: Block) -> str:
    """The title of the step that this block opens, or an empty text if it opens none."""
    first = block.text[0] if isinstance(block, Paragraph) and isinstance(block.text, tuple) else None
    return first.text.removesuffix(".") if isinstance(first, Strong) else ""


def _steps(general: Sequence[Block]) -> list[list[Block]]:
    """The blocks, split before each title or heading."""
    steps: list[list[Block]] = []
    for block in general:
        if not steps or _title(block) or isinstance(block, Heading):
            steps.append([])
        steps[-1].append(block)
    return steps


def work(analysis: Analysis, sizes: Sequence[int] = ()) -> w.Worked:
    """One scenario's derivation, from the steps that solved it. `sizes` are numbers of observations to write out."""
    model, posterior = analysis.model, analysis.posterior
    notes = [Note(w.NOT_BY_SIZE)] if sizes else []
    model = replace(model, observations=tuple(filter(w.is_observed, model.observations)))
    if not model.observations:
        return w.Worked([*_without_data(model), *notes])
    if not posterior.reductions:
        return w.Worked([*outline.joint_blocks(model), *outline.sampled_blocks(posterior.unsolved), *notes])
    if mixture := finite.mixture(model, posterior):
        return w.Worked([*outline.joint_blocks(model), *mixture.general, *notes], mixture.for_data)
    # Pieces of a density, or values of a switch, were solved one by one, and share no steps.
    reduction = posterior.reductions[0] if _is_whole(posterior.reductions) else factorise(model)
    left = [variable for variable in reduction.joint.unknowns if variable not in reduction.indicators]
    bayes_rule = outline.remaining_blocks(analysis, left)
    table = finite.bayes_table(model, reduction) if finite.is_finite(left) else []
    evidence, averaged = w.evidence_latex(analysis), gaussian.student_marginals(analysis, reduction)
    if _suits_symbols(model, reduction):
        if symbolic := _in_symbols(model, reduction, sizes, bayes_rule, evidence):
            return w.Worked(symbolic.general, [*symbolic.for_data, *table, *averaged])
        notes.append(Note("This model's formulas could not be written compactly, so its steps are given in words."))
    worded = outline.eliminations(analysis, reduction)
    total = table or ([Equation(aligned([evidence]))] if evidence else [])
    return w.Worked(
        [*outline.joint_blocks(model), *worded.general, *bayes_rule, *notes], [*worded.for_data, *total, *averaged]
    )


def _is_whole(reductions: Sequence[Reduction]) -> bool:
    """Whether the solver took the model as one, with no unknown held at a value."""
    return len(reductions) == 1 and all(value.unknowns for value in reductions[0].definitions.values())


def _without_data(model: Model) -> list[Block]:
    """The joint density of a model that has only priors, and its table if the unknowns have few states."""
    unknowns = tuple(prior.unknown for prior in model.priors)
    # One statement is its own joint density, and that of unrelated ones says nothing.
    is_linked = len(model.scenario.priors) > 1 and any(prior.distribution.parents() for prior in model.priors)
    general = outline.joint_blocks(model) if is_linked or finite.is_finite(unknowns) else []
    general.append(Paragraph("There are no data, so the posterior is the prior."))
    if not finite.is_finite(unknowns) or model.joint_priors:
        return general
    joint = Joint().plus(unknowns, (prior.distribution.log_density_anywhere(prior.unknown) for prior in model.priors))
    rule = "An event's probability is the sum over the states in which it holds; a conditional one is a ratio of sums."
    return [*general, Paragraph(rule), *finite.bayes_table(model, Reduction(joint))]


def _suits_symbols(model: Model, reduction: Reduction) -> bool:
    """Whether to derive it in symbols. A finite model reads better as a table, and a normal block as matrices."""
    steps, left = reduction.steps, reduction.joint.unknowns
    if reduction.indicators or sum(len(step.unknowns) for step in steps) + len(left) > budgets.DERIVATION_UNKNOWNS:
        return False
    if any(line.is_weighted for line in model.observations):
        return False
    if not steps:
        censored = any(line.censored is not ZERO for line in model.observations)
        return len(left) == 1 and not finite.is_finite(left) and not censored
    joint = factorise(model).joint

    def stands_alone(variable: Node, block: Sequence[Node]) -> bool:
        kernel = recognise_kernel(variable, joint)
        return kernel is not None and kernel.log_formula(variable).unknowns.isdisjoint(set(block) - {variable})

    blocks = [step.unknowns for step in steps if step.how == "gaussian"]
    return all(step.how in ("gaussian", "kernel") for step in steps) and all(
        stands_alone(v, block) for block in blocks for v in block
    )


def _in_symbols(
    model: Model, reduction: Reduction, sizes: Sequence[int], bayes_rule: list[Block], evidence: str | None
) -> w.Worked | None:
    """The derivation in SymPy's formulas, or None if they are too large to read."""
    from specrunner.backends.sympy.notation.expressions import Unprintable
    from specrunner.backends.sympy.working.steps import work_out
    from specrunner.outputs.derivation.symbolic import by_size, for_data, general

    try:
        writer = general.DerivationWriter(model, work_out(model, reduction))
        in_general, with_numbers = writer.blocks(), for_data.blocks(writer, evidence)
    except Unprintable:
        return None
    return w.Worked([*in_general, *bayes_rule, *by_size.blocks(writer, sizes)], with_numbers)
