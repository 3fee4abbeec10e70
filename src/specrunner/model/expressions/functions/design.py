"""Design matrices: `columns`, with indicators from `levels` and their interactions."""

from dataclasses import replace
from typing import NamedTuple

from specrunner import limits
from specrunner.data.names import in_range
from specrunner.errors import SpecError, listed, suggestion
from specrunner.graph import arrays
from specrunner.graph import elementwise as op
from specrunner.graph.axes import Axis, Label, label_text, union
from specrunner.graph.evaluation import constant_value
from specrunner.graph.labels import codes_of, labels_in, levels_of, lookup
from specrunner.graph.nodes import ONE, Node
from specrunner.language import syntax
from specrunner.language.grammar import TRUTHS
from specrunner.model.expressions.functions.invocation import Invocation
from specrunner.model.expressions.scope import Requirement, fixed_values

type Column = tuple[str, Node]


class Term(NamedTuple):
    """The columns of one argument. In a product, those of a factor keep their own labels."""

    columns: list[Column]
    is_factor: bool = True


def columns(call: Invocation) -> Node:
    terms = [_term(call, each.value, each.name.name if each.name else None).columns for each in call.call.arguments]
    _refuse_options(call, terms)
    return _matrix(call, [column for term in terms for column in term])


def levels(call: Invocation) -> Node:
    factor = call.written["x"]
    return _matrix(call, _indicators(call, call.vector(factor), factor, _label_of(factor)))


def _matrix(call: Invocation, labelled: list[Column]) -> Node:
    labels = tuple(label for label, _ in labelled)
    if not labels or len(set(labels)) < len(labels):
        hint = "Name one as in columns(x, sq=x^2)."
        raise call.mistake("needs one or more columns, each with a label of its own", hint)
    # One column for each set of axes is lined up, since there may be hundreds.
    samples = {column.axes: column for _, column in labelled}
    rows = union(column.axes for column in call.meet(*samples.values()))
    if len(rows) > 1:
        raise call.mistake(f"needs columns of one length, but has {listed(axis.describe() for axis in rows)}")
    values = [call.scope.book.conform(column, rows, call.call.span, label) for label, column in labelled]
    return arrays.stack(values, call.scope.book.designs.setdefault(labels, Axis("column", labels)))


def _label_of(written: syntax.Expression) -> str:
    return written.name if isinstance(written, syntax.Name) else written.source


def _term(call: Invocation, written: syntax.Expression, name: str | None = None) -> Term:
    """The labelled columns that one argument of `columns` stands for. `name` is the one that it was given."""
    prefix = f"{name}:" if name else ""
    if isinstance(written, syntax.Operation) and written.operator == "*":
        left, right = (_term(call, operand) for operand in written.operands)
        products = _interaction(call, left.columns, right.columns, prefix)
        if left.is_factor or right.is_factor:
            return Term(products)
        return Term([(name or written.source, products[0][1])], is_factor=False)
    if isinstance(written, syntax.Name) and ":" in written.name and written.name not in call.scope.values:
        return Term([column for each in _range(call, written) for column in _term(call, each).columns])
    value = call.lower(written, call.scope)
    if len(value.axes) == 2 and value.axes[1] in call.scope.book.designs.values():
        own = value.axes[1]
        return Term([(f"{prefix}{label}", arrays.element(value, [i], [own])) for i, label in enumerate(own.labels)])
    if len(value.axes) > 1:
        hint = "To put a baseline beside other logits, write concat(0, X @ B)."
        raise SpecError(written.span, "columns takes numbers and vectors, not a table.", hint)
    if levels_of(value):
        return Term(_indicators(call, value, written, name or _label_of(written)))
    return Term([(name or ("Intercept" if value is ONE else _label_of(written)), value)], is_factor=False)


def _range(call: Invocation, written: syntax.Name) -> list[syntax.Name]:
    """The names of a file's columns from the first to the last of `age:weight`."""
    first, _, last = written.name.partition(":")
    datum = call.scope.data.get(first)
    names = in_range(written.name, datum.header if datum else ())
    if not names:
        hint = "Name two columns of one file, as its header spells them and in its order."
        raise SpecError(written.span, f"There are no columns from {first} to {last}.", hint)
    others = {_label_of(each.value) for each in call.call.arguments}
    if len(names) < 3 or others.intersection(names):
        hint = f"For an interaction, write {first} * {last}. Otherwise name each column once, with commas."
        raise SpecError(written.span, f"{written.source} could be a range of columns, or R's interaction.", hint)
    return [replace(written, name=name, source=name) for name in names]


def _interaction(call: Invocation, left: list[Column], right: list[Column], prefix: str) -> list[Column]:
    if len(left) * len(right) > limits.DATA_COLUMNS:
        raise call.mistake(f"would have {len(left) * len(right):,} columns: the limit is {limits.DATA_COLUMNS:,}")
    return [(f"{prefix}{a}:{b}", op.mul(*call.meet(x, y))) for b, y in right for a, x in left]


def _indicators(call: Invocation, factor: Node, written: syntax.Expression, name: str) -> list[Column]:
    """An indicator for each value of the factor but the baseline, which is the first unless the call has `base`."""
    recorded = call.scope.as_recorded(factor)
    if not levels_of(factor):
        fixed_values(recorded, written)
    labels: tuple[Label, ...] = (factor.unknowns and levels_of(factor)) or tuple(labels_in(recorded))
    if len(labels) > limits.DATA_COLUMNS:
        raise SpecError(written.span, f"This has {len(labels):,} levels: the limit is {limits.DATA_COLUMNS:,}.")
    if len(labels) < 2 and (call.name == "levels" or not factor.axes):
        hint = 'To choose a baseline, write columns(1, levels(z, base="c")).'
        raise SpecError(written.span, f"{written.source} has only one level, so it gives no column.", hint)
    axis = Axis(name, labels)
    level = lookup(factor, axis)
    if not levels_of(factor):
        wanted = f"one of its levels ({listed(map(label_text, labels), 'or', 6)})"
        call.scope.requirements.append(Requirement(factor, op.compare(">=", level, 0), written.span, name, wanted))
    base = _baseline(call, axis) if "base" in call.written else 0
    others = {f"{name}={label_text(label)}": i for i, label in enumerate(labels) if i != base}
    book = call.scope.book
    design = book.designs.setdefault(tuple(others), Axis("column", tuple(others)))
    book.baselines[design] = (labels[base], *(labels[i] for i in others.values()))
    return [(label, op.compare("==", level, i)) for label, i in others.items()]


def _baseline(call: Invocation, axis: Axis) -> int:
    written, base = call.written["base"], call.value("base")
    fixed_values(codes_of(base), written)
    position = constant_value(lookup(base, axis))
    if position.size != 1 or not position.item() >= 0:
        hint = suggestion(written.source.strip("\"'"), map(label_text, axis.labels), "levels")
        raise SpecError(written.span, f"{written.source} is not a level of {axis.name}.", hint)
    return int(position.item())


def _refuse_options(call: Invocation, terms: list[list[Column]]) -> None:
    """Refuse what reads as an option, such as base=50 or intercept=False, but would become a constant column."""
    if not any(column.axes for term in terms for _, column in term):
        return
    known_labels = {*call.scope.values, *(label for labels in call.scope.book.designs for label in labels)}
    constant_ones = sum(column is ONE for term in terms for _, column in term)
    for argument, term in zip(call.call.arguments, terms, strict=True):
        if not argument.name or argument.name.name in known_labels or any(column.axes for _, column in term):
            continue
        is_intercept = constant_ones == 1 and term[0][1] is ONE and argument.value.source not in TRUTHS
        if not is_intercept and not term[0][1].unknowns:
            hint = "Write 1 for an intercept, and choose a baseline as in columns(1, levels(dose, base=50))."
            raise SpecError(argument.name.span, f"columns has no option {argument.name.name}.", hint)
