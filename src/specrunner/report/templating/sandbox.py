"""A Jinja environment for strangers' templates, bounded in time, memory and output.

Jinja's own sandbox keeps Python's internals out of reach. On top of it, every value that a template makes is charged to
a budget, and the few operations that could make a large value from small ones are checked beforehand.
"""

import re
import time
from collections.abc import Iterable, Iterator
from functools import reduce
from operator import add
from typing import Any, TypeGuard

from jinja2 import BaseLoader, StrictUndefined, nodes, pass_context
from jinja2.runtime import BlockReference, Context, LoopContext, Macro, TemplateReference
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

from specrunner.errors import listed, suggestion
from specrunner.report.markup.escaping import Markdown
from specrunner.report.templating.values import Unanswered, as_text, to_places, with_errors

BUDGET = 3_000_000
SECONDS = 2.0
# Unicode sets these aside for a program's own use; they bracket the number of a value that is yet to be escaped.
SLOT_START, SLOT_END = "\ufdd0", "\ufdd1"
_MOST_BITS = 4096
_MOST_STEPS = 100_000
_MOST_NODES = 5_000
_REFUSED_TAGS: Any = (
    nodes.FilterBlock,
    nodes.EvalContextModifier,
    nodes.CallBlock,
    nodes.AssignBlock,
    nodes.Import,
    nodes.FromImport,
)
_LOOP_FIELDS = ("index", "index0", "revindex", "first", "last", "length")
_JINJA_FILTERS = "abs capitalize count default first float int items last length list lower max min reverse sort title"


class TemplateRefusedError(Exception):
    """A mistake in a template. `word` is what to point at on the line."""

    def __init__(self, message: str, hint: str = "", word: str = "", line: int | None = None) -> None:
        super().__init__(message)
        self.message, self.hint, self.word, self.line = message, hint, word, line


def unknown(kind: str, word: Any, choices: Iterable[Any], line: int | None = None) -> TemplateRefusedError:
    """The error for a name, filter or the like that does not exist, with the nearest of `choices` as a hint."""
    hint = suggestion(str(word), map(str, choices), f"{kind}s")
    return TemplateRefusedError(f"there is no {kind} {str(word)[:80]!r} here", hint, str(word), line)


def _too_much() -> TemplateRefusedError:
    hint = f"It may take {SECONDS:g} seconds and handle {BUDGET:,} characters or items."
    return TemplateRefusedError("this template does too much work", hint)


def _bounded_range(*bounds: int) -> list[int]:
    if len(range(*bounds)[: _MOST_STEPS + 1]) > _MOST_STEPS:
        raise _too_much()
    return list(range(*bounds))


def _formatted(pattern: str, *values: Any) -> str:
    """The `format` filter, for simple patterns of bounded width."""
    if re.search(r"%(?!%|[-+ 0]?[0-9]{0,2}(\.[0-9]{1,2})?[defgs])", pattern.replace("%%", "")):
        raise TemplateRefusedError("this is not a format that can be used", "Write one such as '%.2f'.", "format")
    return pattern % values


def _total(numbers: Iterable[float]) -> float:
    return reduce(lambda total, number: with_errors(add, total, number), numbers, 0)


class Sandbox(ImmutableSandboxedEnvironment):
    """The environment of one rendering. `place` is the (template, line) last reached; `shown` fills the slots."""

    intercepted_binops = frozenset(("+", "-", "*", "/", "//", "%", "**"))

    def __init__(self, loader: BaseLoader | None = None, allowance: int = 0) -> None:
        super().__init__(
            loader=loader, undefined=StrictUndefined, optimized=False, trim_blocks=True, lstrip_blocks=True
        )
        self.globals = {"range": _bounded_range}
        self.filters = {name: self.filters[name] for name in (*_JINJA_FILTERS.split(), "upper")}
        self.filters |= {"round": to_places, "format": _formatted, "sum": _total, "string": as_text, "join": self._join}
        self.public_filters = tuple(self.filters)
        # Asking for the context keeps Jinja from running a filter while it compiles.
        self.filters["_charge"] = pass_context(lambda _, *arguments: self._charge(*arguments))
        self.filters["_show"] = pass_context(lambda _, value: self._show(value))
        self.tests = {name: self.tests[name] for name in ("defined", "none", "number", "string", "mapping", "in")}
        self.remaining = BUDGET + allowance
        self.deadline = time.thread_time() + SECONDS
        self.place = ("", 1)
        self.shown: list[Any] = []

    def metered(self, tree: nodes.Template, name: str) -> nodes.Template:
        """The tree with a charge on every expression, after checks that need no values."""
        if sum(1 for _ in tree.find_all(nodes.Node)) > _MOST_NODES:
            raise TemplateRefusedError(
                "this template is too long", f"It may have {_MOST_NODES:,} names and operations."
            )
        for node in tree.find_all((nodes.Filter, nodes.Test, nodes.Getattr)):
            if isinstance(node, nodes.Filter) and node.name not in self.public_filters:
                raise unknown("filter", node.name, self.public_filters, node.lineno)
            if isinstance(node, nodes.Test) and node.name not in self.tests:
                raise unknown("test", node.name, self.tests, node.lineno)
            if isinstance(node, nodes.Getattr) and node.attr.startswith("__"):
                hint = "A template can show data and answers, and nothing else."
                raise TemplateRefusedError(f"{node.attr} is not allowed in a template", hint, node.attr, node.lineno)
        for power in tree.find_all(nodes.Pow):
            if isinstance(power.left, nodes.Pow):
                # Jinja reads it from the left, unlike mathematics and the rest of the spec.
                raise TemplateRefusedError("a power of a power is not allowed in a template", line=power.lineno)
        if tag := tree.find(_REFUSED_TAGS):
            hint = "The tags are if, for, set (with =), macro, block, extends and include."
            raise TemplateRefusedError("this tag is not allowed in a template", hint, line=tag.lineno)
        metered: nodes.Template = _Meter(name).visit(tree)
        metered.set_environment(self)
        return metered

    def spend(self, amount: int) -> None:
        """Take `amount` from the budget, and raise if that or the time has run out."""
        self.remaining -= amount
        if self.remaining < 0 or time.thread_time() > self.deadline:
            raise _too_much()

    def _charge(self, value: Any, name: str, line: int, whole: bool) -> Any:
        """The value, after paying for it: with `whole`, for all that it holds, and otherwise for one step."""
        if line:  # Plain text has none, since it is never the place of a mistake.
            self.place = (name, line)
        if isinstance(value, Iterator) and not isinstance(value, LoopContext):
            value = list(value)
        pending = [[value] if whole else [None]]
        while pending:
            items = pending.pop()
            self.spend(len(items))
            for item in items:
                if isinstance(item, str):
                    self.spend(len(item))
                elif isinstance(item, list | tuple | dict):
                    pending.append([*item.items()] if isinstance(item, dict) else [*item])
                elif isinstance(item, int) and item.bit_length() > _MOST_BITS:
                    raise _too_much()
        return value

    def _show(self, value: Any) -> str:
        """What is written for a value: our own Markdown as it is, and anything else as a slot to be filled later."""
        if isinstance(value, Markdown):
            return value
        if isinstance(value, StrictUndefined):
            str(value)
        self.spend(len(as_text(value)))
        self.shown.append(value)
        return f"{SLOT_START}{len(self.shown) - 1}{SLOT_END}"

    def _join(self, items: Any, separator: str = "") -> str:
        self.spend(len(items) * len(separator))
        return separator.join(map(as_text, items))

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        for operand in (left, right):
            if isinstance(operand, Unanswered):
                operand.refuse()
        if operator == "%" and isinstance(left, str):
            return _formatted(left, *(right if isinstance(right, tuple) else [right]))
        if operator != "+" and not (isinstance(left, int | float) and isinstance(right, int | float)):
            raise TemplateRefusedError(f"{operator} needs a number on each side", word=operator)
        if operator == "**" and isinstance(left, int) and left.bit_length() * abs(right) > _MOST_BITS:
            raise _too_much()
        return with_errors(self.binop_table[operator], left, right)

    def is_safe_callable(self, obj: Any) -> bool:
        return obj is _bounded_range or isinstance(obj, Macro | BlockReference)

    def call(__self, __context: Context, __obj: Any, *args: Any, **kwargs: Any) -> Any:
        if not __self.is_safe_callable(__obj):
            hint = f"Use a filter, as in {{{{ y | length }}}}: {listed(sorted(__self.public_filters), 'or', 30)}."
            raise TemplateRefusedError("a template cannot call this", hint)
        result = __context.call(__obj, *args, **kwargs)
        return Markdown(result) if isinstance(result, str) else result

    def getattr(self, obj: Any, attribute: str) -> Any:
        return self.getitem(obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        match obj:
            case Unanswered():
                return obj
            case LoopContext() if argument in _LOOP_FIELDS:
                return getattr(obj, argument)
            case TemplateReference():
                return obj[argument]
            case dict():
                for key in (argument, str(argument)):
                    if key in obj:
                        return obj[key]
                raise unknown("name", argument, obj)
            case list() | tuple() | str() if isinstance(argument, int):
                if -len(obj) <= argument < len(obj):
                    return obj[argument]
                raise TemplateRefusedError(f"there is no item {argument}", f"There are {len(obj)}, counted from 0.")
        raise unknown("part", argument, _LOOP_FIELDS if isinstance(obj, LoopContext) else ())


def _is_stored(charged: nodes.Node | None) -> TypeGuard[nodes.Filter]:
    """Whether a charged expression only names a value that exists already."""
    return isinstance(charged, nodes.Filter) and isinstance(charged.node, nodes.Name | nodes.Getattr)


class _Meter(NodeTransformer):
    """Wraps each expression of a template in `_charge`, and each value that is written in `_show`."""

    def __init__(self, name: str) -> None:
        self.name = name

    def _charged(self, node: nodes.Expr, whole: bool = True) -> nodes.Filter:
        arguments = [nodes.Const(self.name), nodes.Const(node.lineno), nodes.Const(whole)]
        return nodes.Filter(node, "_charge", arguments, [], None, None, lineno=node.lineno)

    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        node = super().generic_visit(node)
        if isinstance(node, nodes.Getattr | nodes.Getitem | nodes.Filter) and _is_stored(node.node):
            # Picking from the data, or reducing them, copies nothing: only the result is charged.
            node.node.args[2] = nodes.Const(False)
        is_target = getattr(node, "ctx", "load") != "load"
        if not isinstance(node, nodes.Expr) or is_target or isinstance(node, nodes.Slice | nodes.NSRef):
            return node
        return self._charged(node)

    def visit_Output(self, node: nodes.Output) -> nodes.Output:
        def shown(part: nodes.Expr) -> nodes.Expr:
            if isinstance(part, nodes.TemplateData):
                return self._charged(nodes.Const(part.data, lineno=0))
            return nodes.Filter(self.visit(part), "_show", [], [], None, None, lineno=part.lineno)

        return nodes.Output([*map(shown, node.nodes)], lineno=node.lineno)
