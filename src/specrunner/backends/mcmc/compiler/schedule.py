"""Which steps share a loop. Those that do keep their values in registers, and are compiled once."""

import math
from collections import defaultdict
from collections.abc import Sequence

from specrunner import budgets
from specrunner.backends.mcmc.compiler.steps import Step, in_order
from specrunner.numerics.native.emitter import Dimensions
from specrunner.numerics.native.instructions import CALLS

# These are read where they are needed, and have no loop of their own.
READ = ("position", "input", "constant", "view")
# These can be done one element at a time.
BY_ELEMENT = ("map", "take", "count", "fold", "put", "output")


def loop_shape(step: Step) -> Dimensions:
    return step.args[0].shape if step.kind in ("fold", "put") else step.shape


def _shares_loops(step: Step) -> bool:
    """A call, a take or a put would keep a long loop from being vectorised well."""
    slow = step.kind in ("take", "put") or (step.kind == "map" and step.detail in CALLS)
    long = math.prod(loop_shape(step)) >= budgets.FEWEST_VECTORISED_ELEMENTS
    return step.kind in BY_ELEMENT and not (slow and long)


def needs(step: Step) -> list[tuple[Step, bool]]:
    """The computed steps that this one reads, and whether each is read only at the element being computed."""
    found = []
    for x in step.args:
        source = x.args[0] if x.kind == "view" else x
        if source.kind not in READ:
            in_step = source is x and step.kind != "take" and x.kind not in ("fold", "put")
            found.append((source, in_step and _shares_loops(x) and _shares_loops(step)))
    return found


def groups_of(outputs: Sequence[Step]) -> list[list[Step]]:
    """The computed steps in an order that works, with those together that can share a loop.

    Sums and outputs come as early as they can, and each elementwise step as late, which is where it is used.
    """
    needed: dict[Step, list[tuple[Step, bool]]] = {}
    steps = in_order(outputs, lambda step: [x for x, _ in needed.setdefault(step, needs(step))])
    stages: dict[Step, int] = {}
    for step in steps:
        stages[step] = max((stages[x] + (not together) for x, together in needed[step]), default=0)
    deadlines: dict[Step, list[int]] = defaultdict(list)
    for step in reversed(steps):
        if step.kind in ("map", "take", "count"):
            stages[step] = min(deadlines[step])
        for x, together in needed[step]:
            deadlines[x].append(stages[step] - (not together))
    groups: dict[object, list[Step]] = defaultdict(list)
    for step in sorted(steps, key=stages.__getitem__):
        groups[(stages[step], loop_shape(step)) if _shares_loops(step) else step].append(step)
    return list(groups.values())
