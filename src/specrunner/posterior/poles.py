"""A ratio whose denominator can pass through zero has no mean, however unlikely that is."""

from specrunner.model import operations as op
from specrunner.model.calculus import slope
from specrunner.model.graph import ONE, Node, walk
from specrunner.posterior.branch import Branch
from specrunner.symbolic.joint import factors, never, summands


def has_pole(f: Node, given: Node, branch: Branch) -> bool:
    if not any(node.op == "pow" and node.unknowns and (op.rational(node.args[1]) or 0) <= -1 for node in walk([f])):
        return False
    resolve = branch.standardised.resolve
    for part in summands(f, lambda node: bool(node.unknowns)):
        pieces = factors(part.core)
        for factor in pieces:
            if factor.op != "pow" or not factor.unknowns or (op.rational(factor.args[1]) or 0) > -1:
                continue
            base = factor.args[0]
            base = base.args[0] if base.op == "abs" else base
            # A numerator or a condition in the same unknowns may cancel or exclude the pole.
            others = [piece for piece in (*pieces, given) if piece is not factor]
            if not any(
                base in walk([other]) or (other is given and other.unknowns & base.unknowns) for other in others
            ):
                denominator = resolve(base)
                if any(_sweeps_the_line(denominator, variable, branch) for variable in denominator.unknowns):
                    return True
    return False


def _sweeps_the_line(denominator: Node, variable: Node, branch: Branch) -> bool:
    symbol = variable.symbol
    unconstrained = not any(variable in test.unknowns for test in branch.reduction.joint.constraints)
    whole_line = not symbol.discrete and symbol.high - symbol.low == float("inf") and symbol.low == -symbol.high
    return (
        whole_line
        and unconstrained
        and (steepness := slope(denominator, {variable: ONE})) is not None
        and not never(steepness)
    )
