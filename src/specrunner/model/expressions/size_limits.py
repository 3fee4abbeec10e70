"""Refusing a graph that is too large, before any of it is computed."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from specrunner import limits
from specrunner.errors import Span, SpecError
from specrunner.graph.arrays import MATRIX_FUNCTIONS
from specrunner.graph.elementwise import MARKERS, rational
from specrunner.graph.nodes import Node, walk


@dataclass
class SizeBudget:
    """What a model, or one question about it, has asked for so far."""

    elements: int = 0
    written_out: dict[Node, int] = field(default_factory=dict)

    def require_room(self, elements: int, span: Span) -> None:
        """Raise if one array of this many elements would be too large."""
        if elements > limits.ARRAY_ELEMENTS:
            raise _past(span, f"This has {elements:,} elements", limits.ARRAY_ELEMENTS)

    def spend(self, roots: Iterable[Node], span: Span) -> None:
        """Count the nodes that have not been counted yet, and raise if a limit is passed."""
        for node in walk(roots, lambda node: node not in self.written_out):
            if node in self.written_out:
                continue
            self.require_room(node.size, span)
            _refuse_if_too_costly(node, span)
            # Prepared data are computed once and then stand as a name.
            operations = 1 + sum(self.written_out[arg] for arg in node.args if arg.op != "named")
            if operations > limits.WRITTEN_OUT_OPERATIONS:
                what = "With its derived values written out, this has too many operations"
                raise _past(span, what, limits.WRITTEN_OUT_OPERATIONS)
            elements = self.elements + (0 if node.op in MARKERS or node.op == "broadcast" else node.size)
            if elements > limits.MODEL_ELEMENTS:
                raise _past(span, "With this, the model's arrays have too many elements in all", limits.MODEL_ELEMENTS)
            self.written_out[node], self.elements = operations, elements


def _refuse_if_too_costly(node: Node, span: Span) -> None:
    if node.op in MATRIX_FUNCTIONS:
        refuse_large_matrix(node.shape[-1], span)
    if node.op == "dot" and (terms := node.size * len(node.attr)) > limits.PRODUCT_TERMS:
        raise _past(span, f"This product takes {terms:,} multiplications", limits.PRODUCT_TERMS)
    power = rational(node.args[1]) if node.op == "pow" and node.unknowns else None
    if power and abs(power) > limits.EXPONENT:
        raise _past(span, "This raises an unknown to too high a power", limits.EXPONENT)


def refuse_large_matrix(side: int, span: Span) -> None:
    if side > limits.MATRIX_SIDE:
        raise _past(span, f"This needs a dense matrix with {side:,} rows", limits.MATRIX_SIDE)


def refuse_too_many_draws(draws: int, chains: int, unknowns: int, span: Span) -> None:
    if (values := draws * chains * unknowns) > limits.DRAWN_VALUES:
        what = f"{chains} chains of {draws:,} draws, warmup included, of {unknowns:,} unknowns make {values:,} values"
        raise _past(span, what, limits.DRAWN_VALUES, "Ask for fewer draws or chains under inference.")


def _past(span: Span, what: str, limit: int, hint: str = "") -> SpecError:
    return SpecError(span, f"{what}: the limit is {limit:,}.", hint)
