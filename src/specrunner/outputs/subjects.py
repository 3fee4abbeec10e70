"""The unknowns and expressions that a summary or a plot is of, with their names."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from specrunner import budgets
from specrunner.errors import SpecError
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import element
from specrunner.graph.axes import Axis, element_names
from specrunner.graph.nodes import Node, walk
from specrunner.language import syntax
from specrunner.language.families.family import MATRIX_REGIONS
from specrunner.model.distributions.chain import Chain
from specrunner.model.expressions.lowering import lower
from specrunner.model.prediction.censored_values import with_unseen_values
from specrunner.model.records import Model
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.queries.validity import verify_values

type Named = dict[str, Node]


def name_of(expression: syntax.Expression) -> str:
    """The expression as results.json names it, such as `beta[Acetic]`."""
    if isinstance(expression, syntax.Name):
        return expression.name
    return expression.source.replace('"', "") if isinstance(expression, syntax.Index) else expression.source


def reading_order(axes: Sequence[Axis]) -> list[int]:
    """The positions of the elements as they are shown: labels that were sorted as text go s1, s2, s10."""
    positions = np.arange(np.prod([len(axis) for axis in axes], dtype=int)).reshape([len(axis) for axis in axes])
    for at, axis in enumerate(axes):
        texts = [str(label) for label in axis.labels if isinstance(label, str)]
        if len(texts) == len(axis) and texts == sorted(texts):
            parts = [re.split(r"([0-9]+(?:\.[0-9]+)?)", text) for text in texts]
            keys = [[float(part) if i % 2 else part for i, part in enumerate(own)] for own in parts]
            positions = positions.take(sorted(range(len(axis)), key=keys.__getitem__), axis=at)
    return positions.ravel().tolist()


def parameters(model: Model) -> Named:
    """The declared unknowns other than long chains, and the derived values that are not one for each row."""
    derived = [name for name in model.derived if not model.is_by_row(name)]
    values = with_unseen_values(model, model.scope).values
    chains = [prior.unknown for prior in model.priors if isinstance(prior.distribution, Chain)]
    long = {chain.symbol.name for chain in chains if chain.size > budgets.CHAIN_SUMMARISED}
    return {name: values[name] for name in (*model.declared, *derived) if name not in long and values[name].unknowns}


def group_effects(model: Model) -> set[Node]:
    """The vectors of unknowns that a hierarchy ties together: by their prior, or as the `z` of `tau * z`."""
    found = {prior.unknown for prior in model.priors if prior.unknown.axes and prior.distribution.parents()}
    laws = [node for line in model.observations for node in line.distribution.nodes()]
    for node in walk([*model.values.values(), *laws]):
        if node.op == "mul" and any(x.unknowns and not op.without_broadcast(x).axes for x in node.args):
            found |= {unknown for unknown in node.unknowns if unknown.axes and not unknown.symbol.discrete}
    return found


def subject(expression: syntax.Expression, analysis: Analysis) -> Node:
    """The node of an entry of `of`. Raises unless it is uncertain and has elements."""

    def lowered() -> Node:
        # All subjects share the variables of censored rows, so that they can be drawn jointly.
        unseen = analysis.once("unseen values", lambda: with_unseen_values(analysis.model, analysis.model.scope))
        scope = replace(analysis.scope(), values=unseen.values, data=unseen.data)
        node = lower(expression, scope)
        if not node.unknowns:
            hint = "Name an unknown, or an expression that depends on one."
            raise SpecError(expression.span, f"{expression.source} is fixed, so it has no posterior.", hint)
        if not node.size:
            raise SpecError(expression.span, f"{expression.source} has no elements, so there is nothing to show.")
        verify_values([node], scope.requirements, analysis.model, expression.span)
        return node

    return analysis.once(("subject", expression), lowered)


def _is_redundant(region: str | None, index: tuple[int, ...]) -> bool:
    return region in MATRIX_REGIONS and index[-2] + (region == "correlation") > index[-1]


def scalar_elements(named: Named, most: int) -> Named:
    """The first `most` elements, each under its own name. Of a symmetric matrix, those that are free."""
    elements = (
        (label, element(node, index))
        for name, node in named.items()
        for label, index in zip(element_names(name, node.axes), np.ndindex(node.shape), strict=True)
        if not (node.op == "unknown" and _is_redundant(node.symbol.region, index))
    )
    return dict(islice(elements, most))
