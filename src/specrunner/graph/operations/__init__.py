"""The table of the graph's operations: one entry for each, with all of its rules. `entry.Operation` explains them."""

from collections.abc import Callable

from specrunner.graph.operations import (
    arithmetic,
    densities,
    families,
    indexing,
    log_tails,
    logic,
    matrices,
    reductions,
    special,
)
from specrunner.graph.operations.entry import Operation
from specrunner.graph.operations.loop import LOOP
from specrunner.graph.operations.splines import SPLINES

OPERATIONS: dict[str, Operation] = {
    operation.name: operation
    for operation in (
        *arithmetic.ARITHMETIC,
        *special.SPECIAL_FUNCTIONS,
        *densities.DENSITIES,
        *families.FAMILY_FUNCTIONS,
        *log_tails.LOG_TAILS,
        *logic.LOGIC,
        *reductions.REDUCTIONS,
        *indexing.INDEXING,
        *matrices.MATRICES,
        LOOP,
        *SPLINES,
    )
}


def names_where(holds: Callable[[Operation], object]) -> frozenset[str]:
    """The names of the operations that have some property. Unknowns and constants are not operations."""
    return frozenset(name for name, operation in OPERATIONS.items() if holds(operation))
