"""The same expression, rewritten so that no step rounds to 0, 1 or infinity where the result would not.

A value is *wide* if it is built from an exponential, an inverse logit or a CDF, and so knows its own logarithm.
Logarithms, products, comparisons and CDFs of wide values are taken on the log or logit scale.
"""

from collections.abc import Callable
from functools import cache

from specrunner.graph import elementwise as op
from specrunner.graph.arrays import rebuild, reduce_over
from specrunner.graph.bounds import value_bounds
from specrunner.graph.formulas import rule_formula
from specrunner.graph.nodes import ONE, ZERO, Node, walk

# Each CDF's logarithm, from its shapes and the log or logit of its argument.
_GAMMA_TAILS = {"gammainc": "log_gamma_below", "gammaincc": "log_gamma_above"}
_BETA_TAILS = ("betainc", "betaincc")
_SOURCES = {"exp", "invlogit", "normal_cdf", "t_cdf", *_GAMMA_TAILS, *_BETA_TAILS}
_CARRIERS = {"add", "mul", "scaled", "pow", "where", "minimum", "maximum", "sum", "max", "min", "broadcast"}
_FAR_T_TAIL = "where(x < -30, log_beta_below(df / 2, 1 / 2, log(df / maximum(x^2, 900))) - log(2), log(value))"


def without_rounding(root: Node) -> Node:
    """The expression with everything that it does to wide values done on the log or logit scale."""
    return _LogScale().rewritten(root)


def log_of_probability(probability: Node) -> Node:
    """The logarithm of a formula of tails, however small. A difference of positive terms counts as positive."""
    scale = _LogScale(ordered_differences=True)
    return op.arranged(op.spread(scale.log(probability, always=True), probability.axes), probability.axes)


def _negated(node: Node) -> Node | None:
    """x, if the node is −x or a negative number."""
    factor = op.rational(node.args[0] if node.op == "mul" else node)
    return op.neg(node) if factor is not None and factor < 0 else None


def as_difference(node: Node) -> tuple[Node, Node] | None:
    """(a, b), if the node is written a − b."""
    for a, other in (node.args, node.args[::-1]) if node.op == "add" else ():
        if b := _negated(other):
            return a, b
    return None


def _ratio_of_fractions(node: Node) -> tuple[Node, Node] | None:
    """(a, b), if the node is a / b for two inverse logits, as it stands once it has been rewritten."""
    pair = as_difference(node.args[0]) if node.op == "exp" else None
    if pair is None or any(part.op != "softplus" for part in pair):
        return None
    below, above = (op.apply("invlogit", op.neg(part.args[0])) for part in pair)
    return above, below


class _LogScale:
    def __init__(self, ordered_differences: bool = False) -> None:
        self.ordered_differences = ordered_differences
        self.wide: Callable[[Node], bool] = cache(self._wide)
        self.unsigned: Callable[[Node], bool] = cache(self._unsigned)
        self.log: Callable[..., Node] = cache(self._log)

    def rewritten(self, root: Node) -> Node:
        done: dict[Node, Node] = {}
        for node in walk([root], lambda node: node.op not in op.MARKERS or node.unknowns):
            same = rebuild(node, tuple(done.get(arg, arg) for arg in node.args))
            better = self._step(same) if any(map(self.wide, same.args)) else None
            done[node] = op.arranged(better or same, node.axes)
        return done[root]

    def _step(self, node: Node) -> Node | None:
        """A better form of one operation on a wide value, if there is one."""
        x = node.args[-1]
        match node.op:
            case "log":
                return self.log(x)
            case "log1p":
                return op.apply("softplus", self.log(x)) if self.unsigned(x) else self.log(self._one_minus(op.neg(x)))
            case "add" if (pair := as_difference(node)) and pair[0] is ONE:
                return self._one_minus(pair[1])
            case "mul" if all(map(self.wide, node.args)) and self.unsigned(node):
                return self._share(*node.args) or op.exp(self.log(node))
            case "pow" if self.wide(node.args[0]) and self.unsigned(node.args[0]) and op.rational(x) != 2:
                return op.exp(self.log(node))
            case name if name in op.COMPARISONS:
                return self._comparison(name, *node.args)
            case name if (name in _GAMMA_TAILS or name in _BETA_TAILS) and self.wide(x):
                return op.exp(self.log(node))
        return None

    def _share(self, part: Node, reciprocal: Node) -> Node | None:
        """a / (a + b) as an inverse logit. The reciprocal has already become the exponential of a logarithm."""
        whole = _negated(reciprocal.args[0]) if reciprocal.op == "exp" else None
        own = self.log(part)
        if whole is None or whole.op != "logaddexp" or own not in whole.args:
            return None
        return op.apply("invlogit", op.sub(own, whole.args[whole.args[0] is own]))

    def _comparison(self, name: str, a: Node, b: Node) -> Node | None:
        if ZERO in (a, b) and (pair := as_difference(a if b is ZERO else b)):
            a, b = pair if b is ZERO else pair[::-1]
        if ONE in (a, b) and (pair := _ratio_of_fractions(a if b is ONE else b)):
            a, b = pair if b is ONE else pair[::-1]
        if not (self.unsigned(a) and self.unsigned(b)):
            return None
        on_scale = self._logit if all(map(self._is_fraction, (a, b))) else self.log
        return op.apply(name, on_scale(a), on_scale(b))

    def _is_fraction(self, x: Node) -> bool:
        """Whether x is at most 1, and says how far it is from 1."""
        x = op.without_broadcast(x)
        if x.op in ("max", "min"):
            return self._is_fraction(x.args[0])
        if x.op == "where":
            return all(map(self._is_fraction, x.args[1:]))
        return x.op == "invlogit" or not (x.unknowns or self.wide(x) or value_bounds(x)[1] > 1)

    def _one_minus(self, x: Node) -> Node:
        x = op.without_broadcast(x)
        if x.op in ("invlogit", "normal_cdf"):
            return op.apply(x.op, op.neg(x.args[0]))
        if x.op in ("max", "min") and self._is_fraction(x):
            return reduce_over("min" if x.op == "max" else "max", self._one_minus(x.args[0]), x.attr)
        if x.op == "pow" and x.args[0].op == "invlogit":
            x = op.exp(self.log(x))
        if x.op == "where":
            return op.where(x.args[0], *map(self._one_minus, x.args[1:]))
        if x.op == "mul" and all(arg.op == "invlogit" for arg in x.args):
            return op.add(self._one_minus(x.args[0]), op.mul(x.args[0], self._one_minus(x.args[1])))
        return op.neg(op.apply("expm1", x.args[0])) if x.op == "exp" else op.sub(1, x)

    def _logit(self, x: Node) -> Node:
        return op.sub(self.log(x), self.log(self._one_minus(x)))

    def _wide(self, node: Node) -> bool:
        operands = node.args[1:] if node.op == "where" else node.args[:1] if node.op == "pow" else node.args
        return node.op in _SOURCES or (node.op in _CARRIERS and any(map(self.wide, operands)))

    def _unsigned(self, node: Node) -> bool:
        """Whether it is never negative. The value of a wide constant does not say, as it may have rounded to 0."""
        if not self.wide(node):
            return value_bounds(node)[0] >= 0
        if self.ordered_differences and (pair := as_difference(node)):
            return all(map(self.unsigned, pair))
        operands = node.args[1:] if node.op == "where" else node.args[:1] if node.op == "pow" else node.args
        if node.op == "maximum":
            return any(map(self.unsigned, operands))
        return node.op in _SOURCES or all(map(self.unsigned, operands))

    def _log(self, node: Node, always: bool = False) -> Node:
        """`always` splits a constant power too, which may underflow though it is not wide."""
        args = node.args
        if not (self.wide(node) or always):
            return op.log(node)
        match node.op:
            case "broadcast":
                return self.log(args[0], always)
            case "where":
                return op.where(args[0], self.log(args[1], always), self.log(args[2], always))
            case "scaled" if op.is_truth(args[0]):
                return op.where(args[0], self.log(args[1], always), op.log(0))
            case "mul" | "scaled" if all(map(self.unsigned, args)):
                return op.add(*(self.log(arg, always) for arg in args))
            case "pow" if self.unsigned(args[0]) or (always and value_bounds(args[0])[0] >= 0):
                return op.scaled(args[1], self.log(args[0]))
            case "minimum" | "maximum" if all(map(self.unsigned, args)):
                return op.apply(node.op, *map(self.log, args))
            case "sum" | "max" | "min" if self.unsigned(args[0]):
                return reduce_over("logsumexp" if node.op == "sum" else node.op, self.log(args[0]), node.attr)
            case "add" if self.wide(node) and (pair := as_difference(node)) and all(map(self.unsigned, pair)):
                return op.apply("logsubexp", *(self.log(part, always) for part in pair))
            case "add" if self.wide(node) and all(map(self.unsigned, args)):
                return op.apply("logaddexp", *(self.log(arg, always) for arg in args))
            case "gammainc" | "gammaincc":
                return op.apply(_GAMMA_TAILS[node.op], args[0], self.log(args[1]))
            case "betainc":
                return op.apply("log_beta_below", args[0], args[1], self._logit(args[2]))
            case "betaincc":
                return op.apply("log_beta_below", args[1], args[0], op.neg(self._logit(args[2])))
            case "t_cdf" if args[0].unknowns or value_bounds(args[0])[1] > 30:
                return rule_formula(_FAR_T_TAIL, node)
        return op.log(node)
