"""Checks on the inputs of a prediction."""

from collections.abc import Callable, Mapping

import numpy as np

from specrunner.errors import Span, SpecError, suggestion
from specrunner.graph.axes import Axis
from specrunner.graph.evaluation import constant_value
from specrunner.graph.labels import label_at, levels_of
from specrunner.graph.nodes import Node, walk
from specrunner.model.build.requirements import trial_points, verify
from specrunner.model.expressions.scope import Requirement
from specrunner.model.prediction.new_groups import is_unseen
from specrunner.model.records import Model


def verify_at_new_rows(model: Model, moved: Mapping[Node, Node], move: Callable[[Node], Node], span: Span) -> None:
    """Check the model's requirements at new rows. `moved` has the nodes rewritten so far, and `move` rewrites more."""
    requirements = [
        Requirement(moved[r.value], move(r.holds), span, f"At these values, {r.subject}", r.wanted)
        for r in model.scope.requirements
        if moved.get(r.value, r.value) is not r.value and r.holds.axes == r.value.axes and not r.compares_rows
    ]
    # Probes cover neither earlier predictions nor the region that a joint prior allows.
    probed = frozenset() if model.joint_priors else frozenset(prior.unknown for prior in model.priors)
    if requirements := [r for r in requirements if r.holds.unknowns <= probed]:
        width = max(node.size for node in [*(p.unknown for p in model.priors), *(r.holds for r in requirements)])
        values, count = trial_points(model.priors, width)
        verify(requirements, values, np.ones(count, dtype=bool), {})


def refuse_new_labels(name: str, old: Node, new: Node, subject: Node, model: Model, span: Span) -> None:
    """Refuse a label that the column never had, unless the column is only an index, whose effect can be drawn."""
    levels = levels_of(old)
    if (not levels and not is_unseen(new)) or _only_indexes(old, subject, model):
        return
    if not levels:
        raise SpecError(span, f"{name} enters as a number, so it cannot be unseen.", f"Give {name} a value.")
    for code in np.unique(constant_value(new)):
        if (label := str(label_at(new, code))) not in levels:
            message = f"{name} enters as indicators of its labels, and never was {label.lstrip('\0')}."
            raise SpecError(span, message, suggestion(label, levels, "labels"))


def _only_indexes(column: Node, subject: Node, model: Model) -> bool:
    """Whether the model and the subject use the column for nothing but picking elements."""
    laws = [line.distribution for line in model.observations] + [prior.distribution for prior in model.priors]
    roots = [subject, *(node for law in laws for node in law.nodes())]
    users = (node for node in walk(roots) if column in node.args)
    return column not in roots and all(node.op == "position" and _is_indexed(node.attr[0], model) for node in users)


def _is_indexed(axis: Axis, model: Model) -> bool:
    """Whether the axis belongs to an array, and not to a comparison or `columns`, which look labels up too."""
    book = model.scope.book
    return axis.kind != "named" or axis.holds_rows or axis in book.named.values()
