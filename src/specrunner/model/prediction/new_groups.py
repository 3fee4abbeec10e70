"""Groups that the data lack: `unseen`, and `unseen("C")`, which is the same group wherever a question names it."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from specrunner.errors import Span, SpecError
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import select
from specrunner.graph.axes import Axis, label_text
from specrunner.graph.evaluation import whole_values
from specrunner.graph.labels import levels_of, text
from specrunner.graph.nodes import ZERO, Node, array, number
from specrunner.language import syntax
from specrunner.model.distributions import Distribution
from specrunner.model.distributions.variables import variable_of
from specrunner.model.expressions.lowering import lower
from specrunner.model.expressions.scope import Scope

_MARK = "\0unseen"
UNSEEN = text(ZERO, [_MARK])


def input_value(written: syntax.Expression, scope: Scope) -> Node:
    """The value of an input of `new`, which may name new groups."""
    if written == syntax.Name("unseen"):
        return UNSEEN
    has_groups = any(isinstance(part, syntax.Call) and part.function.name == "unseen" for part in written.walk())
    return lower(written, replace(scope, calls={**scope.calls, "unseen": _named_group}) if has_groups else scope)


def _named_group(call: syntax.Call, scope: Scope) -> Node:
    match call.unnamed:
        case [syntax.Label(label)] if not call.named:
            return text(ZERO, [f'{_MARK}("{label}")'])
        case [syntax.Number(value)] if not call.named:
            return text(ZERO, [f"{_MARK}({label_text(float(value))})"])
    raise SpecError(call.span, "unseen takes a name for the new group.", 'Write unseen("C").')


def is_unseen(labels: Node, beside: Axis | None = None) -> bool:
    """Whether all the labels are of new groups, apart from any that this axis has."""
    levels = levels_of(labels) or ()
    return bool(levels) and all(x.startswith(_MARK) or bool(beside and x in beside.position_of) for x in levels)


def named_groups(
    made: dict[Hashable, Node], source: Node, labels: Node, law: Distribution, axes: tuple[Axis, ...], span: Span
) -> Node | None:
    """The effects, along `axes`, of the new groups that the labels name; None if they name none.

    `law` is the prior of `source` at the new rows. Effects are drawn once, and kept in `made`.
    """
    effects = None
    for code, label in enumerate(levels_of(labels) or ()):
        if not label.startswith(f"{_MARK}("):
            continue
        chosen = whole_values(labels) == code
        laws = [_at(law, labels.axes, place) for place in np.flatnonzero(chosen).tolist()]
        effect = made.setdefault(
            (source, label), variable_of(f"{source.symbol.name}[{label[1:]}]", laws[0], axes, forward=True)
        )
        fits = all(set(node.axes) <= set(axes) for node in laws[0].nodes())
        if any(each.nodes() != effect.symbol.law.nodes() for each in laws) or not fits:
            hint = "Give it the same value of each in all its rows, and name any new group to which it belongs."
            raise SpecError(span, f"{label[1:]} is one group, but its own predictors differ.", hint)
        effects = op.where(array(chosen, labels.axes), effect, effects) if effects else effect
    return effects


def _at(law: Distribution, rows: tuple[Axis, ...], place: int) -> Distribution:
    return law.map(lambda node: select(node, dict.fromkeys(rows, number(place))))
