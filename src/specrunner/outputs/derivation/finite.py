"""Bayes' rule as a table: for unknowns with few states, and for the components of a mixture prior."""

import math
from collections.abc import Sequence

import numpy as np

from specrunner import budgets
from specrunner.backends.quadrature.branch import Branch
from specrunner.backends.quadrature.conjugate.family import named_family
from specrunner.backends.quadrature.posterior import IntegratedPosterior
from specrunner.backends.sympy.notation.numerals import Numeral, exponentials
from specrunner.elimination.discrete import state_count, states_of
from specrunner.elimination.reduction import Reduction
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import grand_total, reduce_over, rewriter, select, stack
from specrunner.graph.axes import Axis, Label, fresh_axis
from specrunner.graph.evaluation import constant_value
from specrunner.graph.labels import label_at
from specrunner.graph.nodes import MINUS_INFINITY, Node, array, walk
from specrunner.language.typeset_names import element_latex
from specrunner.model.distributions import Distribution, Mixture, Point
from specrunner.model.log_joint import joint_prior_terms
from specrunner.model.records import Model
from specrunner.outputs.derivation import wording as w
from specrunner.outputs.document.blocks import Block, Equation, Math, Note, Piece, Table
from specrunner.outputs.equations.statements import aligned
from specrunner.posterior.interface import Posterior

_MOST_ROWS, _ROWS_OF_MANY = 32, 10


def is_finite(unknowns: Sequence[Node]) -> bool:
    """Whether there are unknowns, and each is a scalar with finitely many states."""
    return bool(unknowns) and all(not v.axes and math.isfinite(state_count(v)) for v in unknowns)


def bayes_table(model: Model, reduction: Reduction) -> list[Block]:
    """Bayes' rule for each state of the unknowns that remain. What was integrated out is in their likelihood."""
    joint, resolve = reduction.joint, rewriter(reduction.definitions)
    priors = [
        resolve(p.distribution.log_density_anywhere(p.unknown))
        for p in model.priors
        if resolve(p.unknown).unknowns & set(joint.unknowns)
    ]
    priors += map(resolve, joint_prior_terms(model))
    if reduction.indicators or not all(prior.unknowns <= set(joint.unknowns) for prior in priors):
        return []
    counts = [int(state_count(variable)) for variable in joint.unknowns]
    width = max(node.size for node in walk([joint.log_density()]) if node.unknowns or not node.axes)
    if math.prod(counts) > min(budgets.DERIVATION_TABLE_STATES, budgets.DERIVATION_TABLE_CELLS / width):
        return [Note("There are too many states to list in a table.")]
    axis = fresh_axis(math.prod(counts))
    states = {}
    for variable, index in zip(joint.unknowns, np.indices(counts), strict=True):
        own = states_of(variable)
        states[variable] = select(own, {own.axes[0]: array(index, (axis,))})
    log_prior, log_joint = (op.spread(rewriter(states)(x), [axis]) for x in (grand_total(priors), joint.log_density()))
    labels = [[state_label(model, v, x) for x in constant_value(values).tolist()] for v, values in states.items()]
    header = [Math(element_latex(variable.symbol.name)) for variable in joint.unknowns]
    return [
        _table(header, list(zip(*labels, strict=True)), log_prior, log_joint, axis, observed=bool(model.observations))
    ]


def state_label(model: Model, variable: Node, state: float) -> Label:
    """The label of one of the variable's states, which the spec's value of its name carries."""
    name = variable.symbol.name
    return label_at(model.values.get(name) or model.values.get(name.partition("[")[0], variable), state)


def _table(
    header: Sequence[Piece],
    labels: Sequence[Sequence[Piece]],
    log_prior: Node,
    log_joint: Node,
    axis: Axis,
    *,
    observed: bool = True,
) -> Table:
    """The prior, likelihood, product and posterior of each state along `axis`, or of the most probable."""
    log_total = reduce_over("logsumexp", log_joint, [axis])
    possible = np.flatnonzero(constant_value(log_prior) > -np.inf)
    likeliest = possible[np.argsort(-constant_value(log_joint)[possible], kind="stable")]
    kept = np.sort(likeliest if len(possible) <= _MOST_ROWS else likeliest[:_ROWS_OF_MANY])
    logs = (
        [log_prior, op.sub(log_joint, log_prior), log_joint, op.sub(log_joint, log_total)]
        if observed
        else [op.sub(log_joint, log_total)]
    )
    shown = array(kept, (fresh_axis(len(kept)),))
    columns = [_column(exponentials(select(x, {axis: shown}))) for x in logs]
    rows = [(*labels[state], *(column[k] for column in columns)) for k, state in enumerate(kept)]
    if observed:
        rows.append(("Total", *[None] * (len(header) + 1), *_column(exponentials(log_total)), Math("1")))
    caption = _selection(constant_value(log_joint)[likeliest], len(kept), observed=observed)
    titles = ("Prior", "Likelihood", "Product", "Posterior") if observed else ("Probability",)
    return Table((*header, *titles), tuple(rows), caption)


def _selection(logs: np.ndarray, count: int, *, observed: bool) -> str | None:
    """The caption of a table of the first `count` of these states, which are sorted by their log probabilities."""
    if count == len(logs):
        return None
    total, ties = " The total is over all." if observed else "", np.isclose(logs, logs[count - 1], 0, 1e-9)
    if ties.all():
        return f"All {len(logs):,} states are equally likely. These are the first {count}.{total}"
    if left_out := int(ties[count:].sum()):
        return f"{count} of {len(logs):,} states. None left out is more probable, but {left_out:,} of them tie.{total}"
    return f"The {count} most probable of {len(logs):,} states.{total}"


def _column(entries: list[Numeral]) -> list[Math]:
    """A column's cells: decimals if they all end, and otherwise with fractions where those are short."""
    if all(entry.terminates for entry in entries):
        return [Math(entry.decimal) for entry in entries]
    return [
        Math(rf"{x.closed} {'=' if x.terminates else r'\approx'} {x.decimal}" if x.closed and x.rational else x.decimal)
        for x in entries
    ]


def mixture_branches(model: Model, posterior: Posterior) -> tuple[Node, Mixture, dict[int, Branch]] | None:
    """A scalar, its mixture prior and the branch of each component, if the solver gave each a closed one of its own."""
    if not isinstance(posterior, IntegratedPosterior) or len(posterior.reductions[0].indicators) != 1:
        return None
    first = posterior.reductions[0]
    (indicator,) = first.indicators
    priors = [p for p in model.priors if isinstance(p.distribution, Mixture) and p.unknown in first.definitions]
    if len(priors) != 1 or priors[0].unknown.axes or indicator not in first.definitions:
        return None
    variable, law = priors[0].unknown, priors[0].distribution
    assert isinstance(law, Mixture)
    if law.weights.unknowns or len(law.components) > w.MOST_ELEMENTS:
        return None
    if any(reduction.joint.unknowns for reduction in posterior.reductions):
        return None
    # A component under which the data are impossible has no branch.
    return variable, law, {int(constant_value(b.reduction.definitions[indicator])): b for b in posterior.branches}


def component_latex(component: Distribution, *, fractions_only: bool = False) -> str | None:
    """The LaTeX of a point mass or a named family, if its parameters are constants."""
    if isinstance(component, Point) and not component.value.unknowns:
        return rf"\mathrm{{Point}}({w.values_latex(component.value, fractions_only=fractions_only)})"
    return w.law_latex(component, fractions_only=fractions_only)


def mixture(model: Model, posterior: Posterior) -> w.Worked | None:
    """The update of a scalar's mixture prior, component by component."""
    if (found := mixture_branches(model, posterior)) is None:
        return None
    variable, law, branches = found
    logs, described = [], []
    for k, component in enumerate(law.components):
        branch = branches.get(k)
        logs.append(branch.reduction.joint.log_density() if branch else MINUS_INFINITY)
        before = after = component_latex(component)
        if not isinstance(component, Point):
            after = w.law_latex(named_family(variable, branch.standardised) if branch else None)
        described.append((Math(before) if before else k + 1, Math(after) if after else "no named family found"))
    log_joint = stack(logs, law.axis)
    log_weights = op.log(op.spread(law.weights, [law.axis]))
    *lines, total = _table(["Component"], [[k] for k in range(len(logs))], log_weights, log_joint, law.axis).rows
    ends = [described[k] for k, *_ in lines if isinstance(k, int)]
    rows = (*((before, *line[1:], after) for line, (before, after) in zip(lines, ends, strict=True)), (*total, None))
    header = ("Component", "Prior weight", "Marginal likelihood", "Product", "Posterior weight", "Posterior")
    return w.Worked(_mixture_rule(model, variable, law), [Table(header, rows)])


def _mixture_rule(model: Model, variable: Node, law: Mixture) -> list[Block]:
    """The general rule by which a mixture's weights and components are updated."""
    name, data = w.listed_latex([variable]), w.data_latex(model)
    p = w.DENSITY
    rows = [
        rf"{p}({name}) &= \sum_j w_j \, {p}_j({name})",
        rf"{p}_j({data}) &= \int {p}({data} \mid {name}) \, {p}_j({name}) \, d{name}",
        rf"w'_j &= \frac{{w_j \, {p}_j({data})}}{{\sum_k w_k \, {p}_k({data})}}",
        rf"{p}({name} \mid {data}) &= \sum_j w'_j \, {p}_j({name} \mid {data})",
    ]
    text = (
        "Each component is updated as if it were the whole prior. Its weight is multiplied by its marginal likelihood"
    )
    has_point = any(isinstance(component, Point) for component in law.components)
    text += ", which for a point mass is the likelihood at the point:" if has_point else ":"
    return [w.lead("Mixture", text), Equation(aligned(rows))]
