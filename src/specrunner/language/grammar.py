"""Text to the tree of `syntax`. Nothing here recurses, so no input can exhaust the stack."""

import math
from collections.abc import Callable
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

from lark import Lark, Token, Tree, UnexpectedInput

from specrunner import limits
from specrunner.errors import Span, SpecError
from specrunner.language import grammar_hints
from specrunner.language.syntax import (
    Argument,
    Call,
    Everything,
    Expression,
    Index,
    Label,
    ListOf,
    Name,
    Number,
    Operation,
    Target,
)

type SpanAt = Callable[[int, int], Span]

_GRAMMAR = r"""
?given: either | either BAR either -> binary
?either: both | either OR both -> binary
?both: negated | both AND negated -> binary
?negated: compared | NOT negated -> unary
?compared: sum (COMPARE sum)*
?sum: product | sum SIGN product -> binary
?product: signed | product TIMES signed -> binary
?signed: power | SIGN signed -> unary
?power: atom | atom POWER signed -> binary
?atom: NUMBER -> number
    | LABEL -> label
    | NAME -> name
    | "(" given ")" -> group
    | "[" _items? "]" -> list_of
    | NAME "(" _arguments? ")" -> call
    | atom "[" _items "]" -> index
_items: item ("," item)* ","?
?item: either | ":" -> everything
_arguments: argument ("," argument)* ","?
?argument: given | (NAME | LABEL) "=" given -> named | NAME ":" NAME -> range

OR: "or"
AND: "and"
NOT: "not"
BAR: "|"
COMPARE: /[<>=!]=|[<>≤≥≠]/
SIGN: /[-+−–]/
POWER: /\^|\*\*/
TIMES: /\*(?!\*)|[\/@×·⋅÷]/
NUMBER: /([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+−]?[0-9]+)?/
NAME: /[^\W\d][\w.\u0300-\u036f]*|`[^`]+`/
LABEL: /"[^"]*"|'[^']*'|[“„”][^“”"]*[“”"]|[‘‚’][^‘’']*[‘’']/
%ignore /\s+/
"""

_SPELLINGS = {"**": "^", "−": "-", "–": "-", "×": "*", "·": "*", "⋅": "*", "÷": "/", "≤": "<=", "≥": ">=", "≠": "!="}
TRUTHS = {"True": 1.0, "true": 1.0, "TRUE": 1.0, "False": 0.0, "false": 0.0, "FALSE": 0.0}


def parse(text: str, span_at: SpanAt | None = None) -> Expression:
    """The expression in `text`. `span_at(offset, length)` gives the place of a stretch of it in its file."""
    span_at = span_at or _standalone(text)
    if len(text) > limits.EXPRESSION_CHARACTERS:
        raise SpecError(
            span_at(0, len(text)),
            f"This expression is too long: the limit is {limits.EXPRESSION_CHARACTERS:,} characters.",
            "Put long lists of values under data.",
        )
    if fault := grammar_hints.assignment(text):
        raise fault.located(span_at)
    try:
        tree = _parser().parse(text)
    except UnexpectedInput as error:
        at_end = getattr(getattr(error, "token", None), "type", "") == "$END"
        offset = len(text.rstrip()) if at_end else error.pos_in_stream or 0
        raise grammar_hints.diagnose(text, offset).located(span_at) from None
    return _Builder(text, span_at).build(tree)


def parse_targets(text: str, span_at: SpanAt | None = None) -> list[tuple[Target, ...]]:
    """What a key declares: `b0, b1` is two groups of one name, and `(a, b)` one group of two."""
    locate = span_at or _standalone(text)
    hint = grammar_hints.for_key(text)

    def target(expression: Expression) -> Target:
        match expression:
            case Name():
                return Target(expression)
            case Index(base=Name() as name, indices=axes) if not any(isinstance(axis, Everything) for axis in axes):
                return Target(name, axes)
        raise SpecError(expression.span, f"{expression.source} cannot be declared, since it is not a name.", hint)

    # A key reads as the items of a list, and a joint group as a list within it.
    bracketed = grammar_hints.with_groups_as_lists(text)
    try:
        whole = parse(f"[{bracketed}]", lambda offset, length: locate(max(offset - 1, 0), length))
        groups = whole.items if isinstance(whole, ListOf) else ()
    except SpecError:
        groups = ()
    if not groups or not all(group.parts for group in groups if isinstance(group, ListOf)):
        raise SpecError(locate(0, len(text)), f"{text.strip() or 'An empty key'} is not a name.", hint)
    return [tuple(map(target, group.items if isinstance(group, ListOf) else [group])) for group in groups]


def _standalone(text: str) -> SpanAt:
    return lambda offset, length: Span("<expression>", 1, offset + 1, length, text)


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, start="given", parser="lalr", lexer="basic", keep_all_tokens=True)


class _Piece(NamedTuple):
    """A node with its extent, which unlike the node's own takes in any round brackets around it."""

    node: Any
    start_pos: int
    end_pos: int
    depth: int


class _Builder:
    def __init__(self, text: str, span_at: SpanAt) -> None:
        self.text, self.span_at = text, span_at
        self.colons: dict[Span, int] = {}

    def build(self, root: Tree) -> Expression:
        built: dict[int, _Piece] = {}
        for tree in reversed(list(root.iter_subtrees_topdown())):
            children: list[Any] = [built.pop(id(c)) if isinstance(c, Tree) else c for c in tree.children]
            inner = max((child.depth for child in children if isinstance(child, _Piece)), default=0)
            depth = inner + {"group": 0, "named": 0, "compared": len(children) // 2}.get(tree.data, 1)
            place = self.place(children[0], children[-1])
            if depth > limits.EXPRESSION_DEPTH:
                raise SpecError(
                    place["span"],
                    f"This expression is nested too deeply: the limit is {limits.EXPRESSION_DEPTH} operations.",
                    "Name its parts under derived, or write a long sum as sum([a, b, c]) or X @ beta.",
                )
            node = self.node(tree.data, children, place)
            built[id(tree)] = _Piece(node, children[0].start_pos, children[-1].end_pos, depth)
        return built[id(root)].node

    def place(self, first: Any, last: Any) -> dict[str, Any]:
        start, end = first.start_pos, last.end_pos
        return {"span": self.span_at(start, end - start), "source": self.text[start:end]}

    def node(self, rule: str, children: list[Any], place: dict[str, Any]) -> Expression | Argument:
        first = children[0]
        nodes = tuple(child.node for child in children if isinstance(child, _Piece))
        match rule:
            case "number":
                return self.number(first, place)
            case "label":
                return Label(first[1:-1], **place)
            case "name":
                return Number(TRUTHS[first], **place) if first in TRUTHS else self.name(first)
            case "everything":
                return Everything(**place)
            case "group":
                return nodes[0]
            case "list_of":
                if colon := next((node for node in nodes if isinstance(node, Everything)), None):
                    raise SpecError(colon.span, "A colon cannot be an item of a list.", "It slices, as in B[:, 0].")
                return ListOf(nodes, **place)
            case "index":
                return Index(nodes[0], nodes[1:], **place)
            case "named":
                return Argument(nodes[0], self.name(first))
            case "range":
                self.colons[place["span"]] = children[1].start_pos
                return Name(f"{self.name(first).name}:{self.name(children[2]).name}", **place)
            case "call":
                for node in nodes:
                    # Only columns(...) takes a range, which is one name until the data say what lies within it.
                    if first != "columns" and isinstance(node, Name) and node.span in self.colons:
                        raise grammar_hints.diagnose(self.text, self.colons[node.span]).located(self.span_at)
                return Call(self.name(first), _arguments(nodes), **place)
            case "unary":
                return nodes[0] if first == "+" else Operation(_operator(first), nodes, **place)
            case "binary":
                return Operation(_operator(children[1]), nodes, **place)
        return self.chain(children)

    def name(self, token: Token) -> Name:
        quoted = token.type == "LABEL" or token.startswith("`")
        return Name(token[1:-1] if quoted else str(token), **self.place(token, token))

    def number(self, token: Token, place: dict[str, Any]) -> Number:
        if fault := grammar_hints.split_number(self.text, token.start_pos or 0):
            raise fault.located(self.span_at)
        value = float(token.replace("−", "-"))
        if math.isinf(value) or (value == 0 and token.lower().partition("e")[0].strip("0.")):
            raise SpecError(place["span"], f"{token[:40]} is out of range.", grammar_hints.NUMBER_RANGE)
        return Number(value, **place)

    def chain(self, children: list[Any]) -> Expression:
        result = None
        for sign, (left, right) in zip(children[1::2], pairwise(children[::2]), strict=True):
            link = Operation(_operator(sign), (left.node, right.node), **self.place(left, right))
            result = link if result is None else Operation("and", (result, link), **self.place(children[0], right))
        assert result is not None
        return result


def _operator(token: Token) -> str:
    return _SPELLINGS.get(token, str(token))


def _arguments(nodes: tuple[Any, ...]) -> tuple[Argument, ...]:
    arguments = tuple(node if isinstance(node, Argument) else Argument(node) for node in nodes)
    seen = set()
    for name in (argument.name for argument in arguments if argument.name):
        if name.name in seen:
            raise SpecError(name.span, f"The argument {name.name} is given twice.", "Keep one of them.")
        seen.add(name.name)
    return arguments
