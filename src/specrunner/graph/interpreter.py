"""The one fold that evaluates the graph, over NumPy, SymPy or PyTensor operations.

A value's last dimensions are its node's axes. Any before them (draws, quadrature nodes) broadcast through untouched.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from specrunner.graph.arrays import MATRIX_FUNCTIONS, REDUCTIONS, without
from specrunner.graph.axes import Axis
from specrunner.graph.nodes import Node, walk


@dataclass(frozen=True)
class Operations:
    """One library's arithmetic.

    `functions[op]` takes a node's arguments, laid out as `_layouts` says; it takes the node itself first if `op` is
    in `with_node`. `constant` gives the value of a node that `is_constant` accepts, without looking inside it.
    """

    functions: Mapping[str, Callable[..., Any]]
    with_node: frozenset[str]
    constant: Callable[[Node], Any]
    is_constant: Callable[[Node], bool] = lambda node: not node.unknowns


def _layouts(node: Node) -> list[tuple[Axis | None, ...]]:
    """The axes that each argument is given: the result's own, then those that the operation consumes."""
    if node.op in REDUCTIONS:
        return [(*node.axes, *node.attr)]
    if node.op in MATRIX_FUNCTIONS:
        return [(*node.axes[:-2], *node.attr)]
    match node.op:
        case "dot":
            return [(*node.axes, node.attr)] * 2
        case "gather":
            return [node.args[0].axes]
        case "scatter":
            return [(*without(node.args[0].axes, node.args[1].axes), *node.args[1].axes)]
        case "concat":
            return [(*node.axes[:-1], own) for own in node.attr[0]]
    return [node.axes] * len(node.args)


def aligner(have: Sequence[Axis], want: Sequence[Axis | None]) -> Callable[[Any], Any] | None:
    """What turns a value with the axes `have` into one that broadcasts along `want`; None if nothing need be done."""
    if tuple(have) == tuple(want):
        return None
    order = [have.index(axis) - len(have) for axis in want if axis in have]
    expansion = (..., *(slice(None) if axis in have else None for axis in want))
    if order == sorted(order):
        return lambda value: value[expansion]
    return lambda value: value.transpose(*range(value.ndim - len(have)), *(value.ndim + i for i in order))[expansion]


def align(value: Any, have: Sequence[Axis], want: Sequence[Axis | None]) -> Any:
    change = aligner(have, want)
    return change(value) if change else value


def work_of(node: Node) -> float:
    """Roughly, in units of one addition on one element."""
    if node.op in MATRIX_FUNCTIONS:
        return 300 + node.args[0].size * (6 + node.shape[-1] / 4)
    if node.op == "dot":
        return node.size * (1 + len(node.attr) / 4)
    cheap = node.op in ("add", "mul", "scaled", "sum", "gather", "broadcast", "where", "concat")
    return max(node.size, node.args[0].size) * (1 if cheap else 15 if node.op in ("lgamma", "lbeta") else 5)


class Program:
    """The steps that compute some nodes from the values of `inputs` and of their unknowns."""

    def __init__(self, roots: Sequence[Node], operations: Operations, inputs: frozenset[Node] = frozenset()) -> None:
        self.roots, self.operations = tuple(roots), operations

        def computed(node: Node) -> bool:
            return node not in inputs and node.op != "unknown" and not operations.is_constant(node)

        order = walk(roots, computed)
        self.inputs = [node for node in order if node in inputs or node.op == "unknown"]
        self.constants = [node for node in order if not computed(node) and node not in self.inputs]
        steps = [node for node in order if computed(node)]
        last_use = {arg: node for node in steps for arg in node.args if arg not in self.roots}
        self.steps = [
            (
                node,
                # The indices of a gather or scatter are constants, which its function reads from the node.
                [(arg, aligner(arg.axes, want)) for arg, want in zip(node.args, _layouts(node), strict=False)],
                [arg for arg in set(node.args) if last_use.get(arg) is node],
            )
            for node in steps
        ]
        self.width = max((node.size for node in [*steps, *self.inputs]), default=1)
        self.work = sum(map(work_of, steps))

    def __call__(self, bindings: Mapping[Node, Any]) -> list[Any]:
        operations = self.operations
        values = {node: bindings[node] for node in self.inputs}
        values.update((node, operations.constant(node)) for node in self.constants)
        for node, feeds, finished in self.steps:
            args = [change(values[arg]) if change else values[arg] for arg, change in feeds]
            function = operations.functions[node.op]
            values[node] = function(node, *args) if node.op in operations.with_node else function(*args)
            for arg in finished:
                del values[arg]
        return [values[root] for root in self.roots]
