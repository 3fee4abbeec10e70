"""Comparisons without the monotone functions around their sides, which can only round them into a tie."""

from specrunner.graph import elementwise as op
from specrunner.graph.arrays import rebuild
from specrunner.graph.bounds import value_bounds
from specrunner.graph.log_scale import as_difference
from specrunner.graph.nodes import ONE, ZERO, Node, walk
from specrunner.graph.operations import OPERATIONS

type Sides = tuple[Node, Node]


def with_bare_comparisons(root: Node) -> Node:
    """The expression with log(s) > log(t) as s > t, 0.1 + 0.9 * t == 1 as t == 1, and so on."""
    nodes, done = walk([root], lambda node: node.unknowns), dict[Node, Node]()
    if not any(node.op in op.COMPARISONS and node.unknowns for node in nodes):
        return root
    for node in nodes:
        same = rebuild(node, tuple(done[arg] for arg in node.args)) if node.unknowns and node.args else node
        if same.op in op.COMPARISONS and same.unknowns:
            a, b = same.args
            while barer := _barer(_unmarked(a), _unmarked(b)):
                a, b = barer
            same = op.spread(op.apply(same.op, a, b), same.axes)
        done[node] = op.arranged(same, node.axes)
    return done[root]


def _unmarked(node: Node) -> Node:
    while node.unknowns and node.op in ("named", "broadcast"):
        node = node.args[0]
    return node


def _barer(a: Node, b: Node) -> Sides | None:
    """Two sides that compare as these do, with one operation fewer; None if there are none."""
    if a.unknowns and b.unknowns:
        return _without_shared_function(a, b) if a.op == b.op != "unknown" else None
    if a.unknowns:
        return _solved(a, b)
    solved = _solved(b, a)
    return solved and solved[::-1]


def _without_shared_function(a: Node, b: Node) -> Sides | None:
    operation, shared = OPERATIONS[a.op], next((arg for arg in a.args if arg in b.args and not arg.unknowns), None)
    if len(a.args) == 1 and operation.kind == "elementwise" and a.op not in op.MARKERS:
        defined = all(value_bounds(side.args[0])[0] >= operation.domain[0] for side in (a, b))
        is_strict = operation.increasing and operation.smoothness == "smooth"
        return (a.args[0], b.args[0]) if defined and is_strict else None
    constant = op.rational(shared) if shared and a.op in ("add", "mul", "pow") else None
    if not constant:
        return None
    x, y = (side.args[side.args[0] is shared] for side in (a, b))
    if a.op == "pow" and not all(side.args[1] is shared and value_bounds(side.args[0])[0] >= 0 for side in (a, b)):
        return None
    return (x, y) if a.op == "add" or constant > 0 else (y, x)


def _solved(side: Node, threshold: Node) -> Sides | None:
    """The same for `side` against a written number. Decimals are exact, so nothing rounds."""
    if threshold is ZERO and (pair := as_difference(side)) and all(part.unknowns for part in pair):
        return pair
    if threshold is ZERO and side.op == "log" and value_bounds(side.args[0])[0] >= 0:
        return side.args[0], ONE
    if side.op not in ("add", "mul") or op.rational(threshold) is None:
        return None
    rest, other = side.args if side.args[0].unknowns else side.args[::-1]
    if not (constant := op.rational(other)):
        return None
    if side.op == "add":
        return rest, op.sub(threshold, other)
    return (rest, op.div(threshold, other)) if constant > 0 else (op.div(threshold, other), rest)
