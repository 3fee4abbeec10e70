"""What elimination leaves, given to `sympy.integrate` in a process that can be killed."""

import atexit
import contextlib
import math
import pickle
import subprocess
import sys
import threading
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from specrunner.backends.sympy.trees import trees_of
from specrunner.elimination.factors import Joint, factors, summands
from specrunner.elimination.regions import bounds_of
from specrunner.errors import SpecError
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import grand_total
from specrunner.graph.evaluation import constant_value
from specrunner.graph.formulas import formula
from specrunner.graph.nodes import ONE, Node, walk

_WAVES = ("exp", "sin", "cos")
_CORNERS = ("abs", "where", "minimum", "maximum")
_HIGHEST_DEGREE = {1: 24, 2: 12, 3: 8}  # by the number of unknowns
_MOST_CORNERS = 4


@dataclass(frozen=True)
class ClosedForm:
    """sign × exp(log_value). `closed` is the same number as a graph, if it needs only functions that graphs have."""

    log_value: float
    sign: int
    text: str
    latex: str
    closed: Node | None


def closed_integral(joint: Joint, f: Node = ONE, *, seconds: float) -> ClosedForm | None:
    """∫ f exp(terms) under the constraints. SymPy is sometimes wrong, so confirm the result numerically."""
    events = [factor for factor in factors(f) if factor.op in op.TRUTHS]
    limits = _limits(joint.plus(constraints=events))
    if limits is None or f.axes or not f.unknowns <= set(joint.unknowns):
        return None
    names = {variable: f"t{k}" for k, variable in enumerate(limits)}
    rest = op.mul(*(factor for factor in factors(f) if factor not in events))
    trees = trees_of([grand_total(joint.terms), rest, *(x for bounds in limits.values() for x in bounds)], names)
    if trees is None:
        return None
    ranges = list(zip(names.values(), trees[2::2], trees[3::2], strict=True))
    if (answer := _ask((seconds, *trees[:2], ranges), seconds)) is None:
        return None
    return ClosedForm(*answer, _as_graph(answer[2]))  # type: ignore[call-arg]


def _as_graph(text: str) -> Node | None:
    try:
        node = formula(text, {})
    except (SpecError, KeyError):
        return None
    return node if all(inner.op in op.ELEMENTWISE or not inner.args for inner in walk([node])) else None


def _limits(joint: Joint) -> dict[Node, tuple[Node, Node]] | None:
    """For an iterated integral, the innermost first."""
    if not 0 < len(joint.unknowns) <= 3 or any(v.axes or v.symbol.discrete for v in joint.unknowns):
        return None
    limits = {}
    for variable in reversed(joint.unknowns):
        own, joint = joint.split([variable])
        bounds = bounds_of(variable, own.constraints)
        if bounds.unsolved:
            return None
        limits[variable], joint = (bounds.lower, bounds.upper), joint.plus(constraints=bounds.implied)
    return None if joint.constraints else limits


@cache
def _worker() -> subprocess.Popen[bytes]:
    """One process serves all requests, since starting it costs more than most integrals."""
    command = [sys.executable, "-P", "-m", "specrunner.backends.sympy.integrator"]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    atexit.register(_stop, process)
    return process


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    with contextlib.suppress(OSError), process:
        pass


_ONE_AT_A_TIME = threading.Lock()


def _ask(request: tuple[Any, ...], seconds: float) -> Any:
    with _ONE_AT_A_TIME:
        process, answered = _worker(), False
        assert process.stdin and process.stdout
        (timer := threading.Timer(seconds, process.kill)).start()
        try:
            pickle.dump(request, process.stdin)
            process.stdin.flush()
            answer, answered = pickle.load(process.stdout), True
        except (OSError, EOFError, pickle.UnpicklingError):
            answer = None
        finally:
            expired = timer.finished.is_set()
            timer.cancel()
            if expired or not answered:
                _stop(process)
                _worker.cache_clear()
        return answer


def worth_trying(joint: Joint) -> bool:
    """Whether SymPy is likely to do it at once.

    That is so of polynomials times sines and exponentials of linear terms, between linear bounds; and in one unknown,
    of a few such pieces, and of a ratio of polynomials with a simple denominator.
    """
    if (limits := _limits(joint)) is None or any(_degree(x) > 1 for bounds in limits.values() for x in bounds):
        return False
    above = below = 0.0
    smooth = [node for node in walk(joint.terms) if node.unknowns and node.op in _WAVES]
    for part in (part for term in joint.terms for part in summands(term, lambda node: bool(node.unknowns))):
        if not part.core.unknowns:
            continue
        if part.core.op not in ("log", "logabs", "log1p"):
            if _degree(part.core) > 1:
                return False
            smooth.append(part.core)
            continue
        counts, degree = constant_value(op.spread(part.coefficient, part.axes)), _degree(part.core.args[0])
        if math.isinf(degree) or np.any(counts % 1) or (np.any(counts < 0) and degree > 2):
            return False
        above, below = above + degree * counts.clip(min=0).sum(), below - degree * counts.clip(max=0).sum()
    bounds = [x for pair in limits.values() for x in pair]
    corners = sum(node.size for node in walk([*joint.terms, *bounds]) if node.unknowns and node.op in _CORNERS)
    if len(limits) > 1 and (below or corners):
        return False
    highest = _HIGHEST_DEGREE[len(limits)] / (3 if any(node.op in ("sin", "cos") for node in smooth) else 1)
    return bool(above <= highest and corners <= _MOST_CORNERS and (not below or (below <= 4 and not smooth)))


def _degree(root: Node) -> float:
    """As a piecewise polynomial, where a sine or exponential of something linear counts as 2."""

    @cache
    def visit(node: Node) -> float:
        if not node.unknowns or node.op == "unknown":
            return float(bool(node.unknowns))
        degrees = list(map(visit, node.args))
        if node.op in (*_WAVES, *op.TRUTHS):
            return (2 if node.op in _WAVES else 0) if max(degrees) <= 1 else math.inf
        if node.op in ("add", "broadcast", "sum", *_CORNERS):
            return max(degrees)
        if node.op == "pow" and (p := op.rational(node.args[1])) is not None and p > 0 and p.denominator == 1:
            return degrees[0] * float(p)
        return sum(degrees) if node.op in ("mul", "scaled") else math.inf

    return visit(root)
