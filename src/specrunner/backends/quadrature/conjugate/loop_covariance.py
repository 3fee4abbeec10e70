"""Covariances within one step of a loop that is driven by independent noise, by a loop of their own."""

from functools import lru_cache
from itertools import combinations_with_replacement, product

import numpy as np

from specrunner.elimination.access import accessed_positions, sole_access
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import rewriter, select, substitute
from specrunner.graph.derivatives import affine_slope
from specrunner.graph.evaluation import whole_values
from specrunner.graph.loops.build import carried, loop, opened
from specrunner.graph.nodes import ONE, ZERO, Node, Symbol, unknown, walk


def covariance_through_loop(a: Node, b: Node, noise: Node) -> Node | None:
    """The covariance of two affine nodes that reach standard noise only at one step of one loop; else None."""

    def is_elementwise(node: Node) -> bool:
        return noise in node.unknowns and (node.op in op.ELEMENTWISE or node.op == "broadcast")

    reads = [node for node in walk([a, b], is_elementwise) if noise in node.unknowns and not is_elementwise(node)]
    whole = reads[0].args[0] if reads[0].op == "gather" else None
    if whole is None or whole.op != "loop" or len(whole.axes) > 2 or any(x.args[:1] != (whole,) for x in reads):
        return None
    (slots, time), picks = whole.axes, [dict(zip(read.attr, read.args[1:], strict=True)) for read in reads]
    steps = [pick.get(time, ZERO) for pick in picks]
    if any(slots not in pick or pick[slots].axes or (time in pick) != (time in picks[0]) for pick in picks):
        return None
    if any(x.axes != steps[0].axes or (whole_values(x) != whole_values(steps[0])).any() for x in steps):
        return None
    stand_ins = {read: unknown(Symbol("slot"), read.axes) for read in reads}
    slopes = [[affine_slope(substitute(x, stand_ins), {v: ONE}) for v in stand_ins.values()] for x in (a, b)]
    covariances, terms = _slot_covariances(whole, noise), []
    for (first, i), (second, j) in product(*(zip(own, picks, strict=True) for own in slopes)):
        if covariances is None or first is None or second is None:
            return None
        pair = min(places := [int(whole_values(pick[slots])) for pick in (i, j)]), max(places)
        terms.append(op.scaled(op.mul(first, second), select(covariances[pair], {time: steps[0]} if time in i else {})))
    return op.add(*terms)


@lru_cache(maxsize=8)
def _slot_covariances(whole: Node, noise: Node) -> dict[tuple[int, int], Node] | None:
    """The covariance of each pair of slots at every step; None unless each step has noise of its own."""
    (slots, arguments), time = opened(whole), whole.axes[-1]
    driven = {place: x for place, x in arguments.items() if noise in x.unknowns}
    access, *others = {sole_access(x, noise) for x in driven.values()}
    if others or access is None or len(np.unique(whole_values(accessed_positions(access, noise)))) < len(time):
        return None
    at_arguments, seeds = rewriter(arguments), {place: affine_slope(x, {noise: ONE}) for place, x in driven.items()}
    # Each slot's slope by each slot before it, and last by this step's noise.
    slopes: list[list[Node]] = []
    for update in whole.attr.updates:
        row = [
            affine_slope(update, seed)
            for seed in (*({slot: ONE} for slot in slots), {k: x or ZERO for k, x in seeds.items()})
        ]
        if None in (*row, *seeds.values()) or any(x and x.unknowns & {*slots, *driven} for x in row):
            return None
        slopes.append([at_arguments(x) for x in row if x])
    each = range(len(slots))
    held = {pair: carried() for pair in combinations_with_replacement(each, 2)}
    half = [[op.add(*(op.scaled(row[k], held[min(k, m), max(k, m)]) for k in each)) for m in each] for row in slopes]
    updated = {
        (i, j): op.add(*map(op.scaled, slopes[j][:-1], half[i]), op.scaled(slopes[i][-1], slopes[j][-1]))
        for i, j in held
    }
    return dict(
        zip(held, loop({held[pair]: x for pair, x in updated.items()}, list(updated.values()), time), strict=True)
    )
