"""Which steps of some chains each row of a term reads."""

from collections.abc import Collection

import numpy as np

from specrunner.elimination.access import accessed_positions
from specrunner.elimination.factors import involving
from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import MATRIX_FUNCTIONS, REDUCTIONS
from specrunner.graph.axes import Axis, union
from specrunner.graph.evaluation import whole_values
from specrunner.graph.nodes import Node, walk


@frozen
class Reading:
    """For each element of `rows`: the `latest` step that it reads, and how far `back` from that each access is.

    An access is a chain, or a gather of one.
    """

    rows: tuple[Axis, ...]
    latest: np.ndarray
    back: dict[Node, np.ndarray]

    @property
    def reach(self) -> int:
        return max(int(steps.max(initial=0)) for steps in self.back.values())


def chain_of(access: Node) -> Node:
    return access.args[0] if access.args else access


def reading_of(node: Node, chains: Collection[Node], rank: np.ndarray, rows: tuple[Axis, ...] = ()) -> Reading | None:
    """How the node reads chains that visit their positions at the steps `rank`; None if it mixes its own rows.

    Without `rows`, those are the axes of the accesses.
    """
    varies = involving(chains)

    def is_access(part: Node) -> bool:
        return part in chains or (part.op == "gather" and part.args[0] in chains)

    parts = list(filter(varies, walk([node], lambda part: varies(part) and not is_access(part))))
    accesses = list(filter(is_access, parts))
    own = union(access.axes for access in accesses)
    if not all(is_access(part) or _keeps_apart(part, set(own)) for part in parts):
        return None
    rows = rows or own
    steps = {x: rank[whole_values(op.arranged(accessed_positions(x, chain_of(x)), rows))] for x in accesses}
    latest = np.max(list(steps.values()), axis=0)
    return Reading(rows, latest, {access: latest - read for access, read in steps.items()})


def _keeps_apart(node: Node, rows: set[Axis]) -> bool:
    """Whether an operation computes each of these rows from the same row of its arguments."""
    if node.op in REDUCTIONS or node.op in MATRIX_FUNCTIONS or node.op == "gather":
        return rows.isdisjoint(node.attr)
    return node.attr not in rows if node.op == "dot" else node.op in op.ELEMENTWISE or node.op == "broadcast"
