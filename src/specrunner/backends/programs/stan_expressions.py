"""Nodes as Stan expressions: one element at a time, inside loops over their axes."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from specrunner.backends.programs.names import Names
from specrunner.backends.programs.program import Program, Unstated
from specrunner.backends.programs.writer import (
    ATOM,
    LOOSE,
    SUM,
    Code,
    Kind,
    Writer,
    diagonal_entries,
    index_name,
    is_number,
    listed_items,
    renaming,
    settled,
)
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import REDUCTIONS, reduce_over, without
from specrunner.graph.axes import Axis
from specrunner.graph.evaluation import constant_value
from specrunner.graph.nodes import Node
from specrunner.graph.operations import OPERATIONS

type Place = Mapping[Axis, str]  # the index along each axis

_KEYWORDS = """for in while repeat until if then else true false target struct typedef export auto extern var static
    functions model data parameters quantities transformed generated int real complex vector row_vector matrix array
    complex_vector complex_row_vector complex_matrix ordered positive_ordered simplex unit_vector sum_to_zero_vector
    sum_to_zero_matrix cholesky_factor_corr cholesky_factor_cov corr_matrix cov_matrix column_stochastic_matrix
    row_stochastic_matrix tuple void lower upper offset multiplier return break continue print reject fatal_error
    profile jacobian"""
_ENDINGS = ("_lpdf", "_lpmf", "_lupdf", "_lupmf", "_lcdf", "_lccdf", "_cdf", "_rng", "_lp", "_jacobian")
_OPERATORS = {"and": "&&", "or": "||"}


class StanExpressions(Writer):
    """`definitions` is the block that takes the values which are stored; None where Stan allows none."""

    language, title, power_sign, function_prefix = "stan", "Stan", "^", ""
    not_finite = {"inf": "positive_infinity()", "-inf": "negative_infinity()", "nan": "not_a_number()"}  # noqa: RUF012
    switch = "({} ? {} : {})"
    tests = {name: f"{{}} {OPERATIONS[name].sign} {{}}" for name in ("lt", "le", "eq", "ne")} | {
        name: f"{{}} != 0 {sign} {{}} != 0" for name, sign in _OPERATORS.items()
    }

    def __init__(self, program: Program) -> None:
        super().__init__(program, Names(_KEYWORDS.split(), _ENDINGS))
        own = [*(p.unknown.symbol.name for p in program.priors if not p.imputed), *(n for n, *_ in program.derived)]
        self.own = {name: self.names.new(name) for name in sorted(own, key=len)}
        self.defined: set[str] = set()
        self.sizes: dict[Axis, str] = {}
        self.counters: list[str] = []
        self.definitions: list[str] | None = None

    def data_name(self, wanted: str) -> str:
        return self.names.new(wanted)

    def size(self, axis: Axis) -> str:
        if axis.base not in self.sizes:
            self.sizes[axis.base] = self.names.new("N" if axis.base.holds_rows else f"N_{axis.name or self.subject}")
        return self.sizes[axis.base]

    def type_of(self, axes: Sequence[Axis], bounds: str = "", core: str | None = None, rank: int = 2) -> str:
        """The type of values along these axes, the last `rank` of which make a `core`, or else a vector or matrix."""
        rank = min(rank, len(axes))
        sizes = [self.size(axis) for axis in axes]
        outer, inner = ", ".join(sizes[: len(sizes) - rank]), sizes[len(sizes) - rank :]
        inner = inner[:1] if core in ("corr_matrix", "cov_matrix") else inner
        text = (core or ("real", "vector", "matrix")[rank]) + bounds + (f"[{', '.join(inner)}]" if inner else "")
        return f"array[{outer}] {text}" if outer else text

    def loop(self, axes: Sequence[Axis], statement: Callable[[Place], str]) -> list[str]:
        """The lines that make a statement for each element."""
        while len(self.counters) < len(axes):
            self.counters.append(self.names.new("ijk"[min(len(self.counters), 2)]))
        place = dict(zip(axes, self.counters, strict=False))
        heads = [f"for ({place[axis]} in 1:{self.size(axis)}) {{" for axis in axes]
        lines = [
            *("  " * depth + head for depth, head in enumerate(heads)),
            *("  " * len(axes) + line for line in statement(place).split("\n")),
        ]
        return [*lines, *("  " * depth + "}" for depth in reversed(range(len(axes))))]

    def stored(self, node: Node, kind: Kind = "real", name: str | None = None) -> str:
        """The identifier of all the node's values. Unless they are data, they are defined first."""
        if not node.unknowns:
            for axis in node.axes:
                self.size(axis)
            return self.datum(node, kind, name)
        if node.op == "unknown" or (node in self.known and self.definitions is not None):
            return self.known[node]
        return self.define(self.derived.get(node), node)

    def define(self, name: str | None, node: Node) -> str:
        """Write a derived value, or a nameless one that a sum or a product needs, and return its identifier."""
        if self.definitions is None:
            raise Unstated("a bound that needs several steps to compute")
        identifier = self.own[name] if name else self.names.new(f"{self.subject}_term")
        self.defined.add(name or "")
        head, first = f"{self.type_of(node.axes)} {identifier}", node.args[0] if node.args else node
        if text := self.known.get(node) or self._all_at_once(node):
            lines = [f"{head} = {text};"]
        elif node.op in ("scatter", "concat", "cumsum", "inverse", "cholesky", "loop"):
            lines = [f"{head};", *self._filling(identifier, node, first)]
        else:
            lines = [
                f"{head};",
                *self.loop(
                    node.axes, lambda at: f"{indexed(identifier, node.axes, at)} = {self._computed(at, node).text};"
                ),
            ]
        self.definitions += lines
        self.known.setdefault(node, identifier)
        return identifier

    def _all_at_once(self, node: Node) -> str | None:
        if not node.axes:
            return self._computed({}, node).text
        if items := listed_items(node):
            return f"[{', '.join(self.element({}, item).text for item in items)}]'"
        if node.op == "dot" and all(len(arg.axes) <= 2 for arg in node.args):
            left, right = (without(arg.axes, [node.attr]) for arg in node.args)
            if left and (*left, *right) == node.axes:
                sides = zip(node.args, [(*left, node.attr), (node.attr, *right)], strict=True)
                return " * ".join(self.part({}, side, core) for side, core in sides)
        return None

    def _filling(self, identifier: str, node: Node, first: Node) -> list[str]:
        """The loops that fill a value whose elements are not computed one by one."""
        target = partial(indexed, identifier, node.axes)
        if node.op == "scatter":
            if len(node.attr) > 1:
                raise Unstated("a sum of unknowns by several groupings")

            def addition(at: Place) -> str:
                group = self.index(at, node.args[1], node.attr[0], node)
                return f"{target({**at, node.attr[0]: group})} += {self.element(at, first).text};"

            return self.loop(node.axes, lambda at: f"{target(at)} = 0;") + self.loop(first.axes, addition)
        if node.op == "loop":
            *batch, slots, time = node.axes

            def step(at: Place) -> str:
                places = [{**at, slots: str(slot + 1)} for slot in range(len(slots))]
                held = (target({**place, time: f"{at[time]} - 1"}) for place in places)
                before = [
                    f"({at[time]} > 1 ? {x} : {start:g})" for x, start in zip(held, node.attr.initial, strict=True)
                ]
                formulas = self.step_formulas(node, before, [self.element(at, arg).at(ATOM) for arg in node.args])
                return "\n".join(f"{target(place)} = {text};" for place, text in zip(places, formulas, strict=True))

            return self.loop((*batch, time), step)
        if node.op == "concat":
            lines, start = [], 0
            for part, own in zip(node.args, node.attr[0], strict=True):

                def copy(at: Place, part: Node = part, own: Axis | None = own, start: int = start) -> str:
                    index = f"{start} + {at[own]}" if own else str(start + 1)
                    return f"{target({**at, node.axes[-1]: index})} = {self.element(at, part).text};"

                lines += self.loop((*node.axes[:-1], *filter(None, [own])), copy)
                start += len(own) if own else 1
            return lines
        core = node.axes[-1:] if node.op == "cumsum" else node.axes[-2:]
        function = {"cumsum": "cumulative_sum", "cholesky": "cholesky_decompose"}.get(node.op, node.op)
        others, turn = without(node.axes, core), "'" if len(core) == 1 and len(node.axes) > 1 else ""
        return self.loop(
            others, lambda at: f"{indexed(identifier, others, at)} = {function}({self.part(at, first, core)}){turn};"
        )

    def part(self, at: Place, node: Node, core: Sequence[Axis]) -> str:
        """The vector or matrix along `core`, at one place along the node's other axes."""
        others = without(node.axes, core)
        if (moved := renaming(node)) and not others:
            old = {new: axis for axis, new in moved.items()}
            return self.part(at, node.args[0], [old[axis] for axis in core])
        if not others and (entries := diagonal_entries(node)):
            return f"diag_matrix({self.part(at, entries, entries.axes)})"
        if len(core) == 2 and node.axes == (core[1], core[0]):
            return f"{self.stored(node)}'"
        text = indexed(self.stored(op.arranged(node, (*others, *core))), others, at)
        return f"to_vector({text})" if others and len(core) == 1 else text

    def index(self, at: Place, index: Node, axis: Axis, source: Node) -> str:
        """A constant position along an axis, counted from 1."""
        if not index.axes:
            return str(int(constant_value(index)) + 1)
        if index.op == "positions":
            return at[index.axes[0]]
        return indexed(self.stored(index, "index", index_name(axis, source)), index.axes, at)

    def integer(self, at: Place, node: Node, name: str | None = None) -> str:
        """One element of a constant, as an `int`."""
        node = op.without_broadcast(node)
        if node.unknowns:
            raise Unstated("a count that depends on unknowns")
        if is_number(node):
            return str(int(constant_value(node)))
        return indexed(self.stored(node, "whole", name), node.axes, at)

    def element(self, at: Place, node: Node) -> Code:
        """One element of the node, as a real number."""
        node = node if node in self.derived else op.without_broadcast(settled(node))
        if is_number(node):
            return self.number(node)
        apart = self.definitions is not None and (node in self.known or self.stands_apart(node))
        if self.is_datum(node) or node.op == "unknown" or apart:
            return Code(indexed(self.stored(node), node.axes, at))
        return self._computed(at, node)

    def condition(self, at: Place, node: Node) -> Code:
        """One element of the node, as a truth value."""
        if node.op not in op.TRUTHS or not node.unknowns:
            return Code(f"{self.element(at, node).at(SUM)} != 0", SUM)
        if node.op in _OPERATORS:
            return Code(f" {_OPERATORS[node.op]} ".join(self.condition(at, arg).at(SUM) for arg in node.args), LOOSE)
        return Code(f" {OPERATIONS[node.op].sign} ".join(self.element(at, arg).at(SUM) for arg in node.args), SUM)

    def _computed(self, at: Place, node: Node) -> Code:
        own, first = partial(self.element, at), node.args[0]
        if node.op in op.TRUTHS:
            return Code(f"({self.condition(at, node).text} ? 1.0 : 0.0)")
        if node.op in REDUCTIONS:
            *earlier, last = node.attr
            if earlier and node.op == "median":
                raise Unstated("the function median of an unknown")
            return self.function(node.op, [Code(self.part(at, reduce_over(node.op, first, earlier), [last]))])
        match node.op:
            case "where":
                return Code("({} ? {} : {})".format(self.condition(at, first).text, *self.choice(node, own)))
            case "position":
                labels = [self.number(op.as_node(label)).text for label in node.attr[1]]
                return Code(
                    f"({''.join(f'{own(first).at(ATOM)} == {x} ? {i}.0 : ' for i, x in enumerate(labels))}-1.0)"
                )
            case "broadcast":
                return own(first)
            case "gather":
                picks = zip(node.attr, node.args[1:], strict=True)
                return self.element({**at, **{axis: self.index(at, x, axis, first) for axis, x in picks}}, first)
            case "dot":
                vectors = (as_stored(self.part(at, x, [node.attr])) for x in node.args)
                return Code(f"dot_product({', '.join(vectors)})")
            case "scatter" | "concat" | "cumsum" | "inverse" | "cholesky" | "loop":
                return Code(indexed(self.stored(node), node.axes, at))
        if node.op not in op.ELEMENTWISE:
            raise Unstated(f"the operation {node.op}")
        return self.elementwise(node, own)


def as_stored(vector: str) -> str:
    """A vector where a row of a matrix will do as well."""
    return re.sub(r"^to_vector\((.*)\)$", r"\1", vector)


def indexed(identifier: str, axes: Sequence[Axis], at: Place) -> str:
    return f"{identifier}[{', '.join(at[axis] for axis in axes)}]" if axes else identifier
