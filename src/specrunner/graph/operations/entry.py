"""The record that declares one operation of the graph, with all of its rules."""

import math
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Literal

import numpy as np

from specrunner.frozen import frozen
from specrunner.graph.axes import Axis
from specrunner.graph.nodes import Node

type Rule = Callable[..., Any]
type Compiled = Any  # an array in compiled code: a `Step` of the sampler's compiler
type Interval = tuple[Any, Any]  # the least and the greatest value: two floats, or two arrays
type Layout = list[tuple[Axis | None, ...]]

REAL_LINE = (-math.inf, math.inf)
NON_NEGATIVE = (0.0, math.inf)
UNIT_INTERVAL = (0.0, 1.0)


@frozen
class WithNode:
    """Marks a rule that takes the node itself before its other arguments, to read its axes or its `attr`."""

    rule: Rule

    def __call__(self, *args: Any) -> Any:
        return self.rule(*args)


def for_node(rule: Rule, node: Node) -> Rule:
    """The rule as it applies to one node, so that the caller need not know whether it takes the node."""
    return partial(rule.rule, node) if isinstance(rule, WithNode) else rule


def call(name: str) -> Rule:
    """A SymPy or compiled rule that calls the library's function of this name."""
    return lambda library, *args: getattr(library, name)(*args)


def within(interval: Interval) -> Rule:
    """The bounds of an operation whose values lie in this interval, whatever its arguments are."""
    return lambda *arguments: interval


def per_element(additions: float) -> Callable[[Node], float]:
    """The cost of an operation that takes as long as this many additions for each element."""
    return lambda node: additions * max(node.size, node.args[0].size)


_TRANSCENDENTAL = per_element(5)


def _on_own_axes(node: Node) -> Layout:
    return [node.axes] * len(node.args)


@frozen
class Operation:
    """One primitive of the graph. Each library is passed to its rules, so that declaring them loads none."""

    name: str
    arguments: tuple[str, ...]

    # Evaluation
    numpy: Rule
    """(*arrays), laid out by `layout`, with any leading dimensions."""
    sympy: Rule | None = None
    """(s, *expressions) for one element, or for all the elements of a reduction.

    `s` is the SymPy backend's namespace: SymPy's own names, and a few more, with bounds on the size of a result.
    """
    compiled: Rule | None = None
    """(c, *steps), where `c` is the compiler's `functions`. Without one, it calls NumPy and takes differences."""
    structural: bool = False
    """The NumPy rule only moves, adds or multiplies elements, so whole numbers stay whole and exact values exact."""
    cost: Callable[[Node], float] = _TRANSCENDENTAL
    """Roughly, in additions."""
    series_term_cost: float = 0
    """Operations on fractions for each term of its exact series, whose length grows with its arguments."""
    iterative: bool = False
    """It factorises a matrix or sums a series, which is slow inside a sampler's gradient."""

    # Shape
    kind: Literal["elementwise", "reduction", "contraction", "indexing", "matrix", "loop"] = "elementwise"
    layout: Callable[[Node], Layout] = _on_own_axes
    """The axes that each argument is given: the result's own, then those that the operation consumes."""
    indexed: bool = False
    """The arguments after the first are constant positions, which the rules get as integers."""

    # Calculus
    slopes: tuple[str | None, ...] = ()
    """The derivative by each argument where we have it, as a formula in `arguments` and the result, `value`."""
    linearity: Literal["linear", "bilinear"] | None = None
    """Linear in all its arguments together, or in each of two while the other is fixed."""
    smoothness: Literal["smooth", "kinked", "stepped"] = "smooth"
    """A kinked operation has corners. A stepped one is constant between jumps."""
    branches: tuple[str, str, str] | None = None
    """A corner as three formulas: a test, the value where it holds, and the value where it fails."""
    increasing: bool = False
    """It never falls as an argument rises within the domain. That gives its bounds, unless it has a rule for them."""
    inverse: str | None = None
    """Of an increasing function of one argument, as a formula in `value`."""
    degree: float | None = None
    """The k for which f(c x) = c^k f(x) when c > 0, of a matrix function."""
    domain: tuple[float, float] = REAL_LINE
    """Where the last argument must lie for the value to be defined."""
    bounds: Rule | None = None
    """(*intervals): an interval that holds every value. Elementwise rules take floats or arrays as the ends."""
    truth: bool = False
    """Its value is 1 or 0."""
    sign: str | None = None
    """How a spec writes this comparison."""
    marker: bool = False
    """It passes its argument on unchanged, and is there for what its `attr` records."""

    # Generated programs
    pymc: str | None = ""
    """An elementwise operation's or a reduction's function in a PyMC script, or a template with {0}, {1}, ... that
    needs no brackets around it. Left empty, it is `pt.NAME`. Operators and indexing are `backends/programs`' own."""
    stan: str | None = ""
    """The same in Stan, where it is NAME if left empty. With None, a model that needs it is refused."""

    # What readers see
    latex: str | None = None
    """With #1, #2, ... for the arguments. None where it is written as an operator, or through its SymPy form."""
    legend: tuple[str, str] | None = None
    """The notation and the words that explain a special function under a formula."""
    summary: str | None = None
    """The manual's sentence. An elementwise operation that has one is a function that specs may call."""

    def typeset(self, arguments: Sequence[str], bracketed: Callable[[str], str] = "({})".format) -> str:
        """The LaTeX of a call on these arguments. `bracketed` puts round brackets of a fitting height around them."""
        upright = self.name.replace("_", r"\_")
        plain = rf"\mathrm{{{upright}}}({', '.join(f'#{i + 1}' for i in range(len(arguments)))})"
        return filled_latex(self.latex or plain, arguments, bracketed)


def unary(name: str, slope: str | None, **rules: Any) -> Operation:
    """An elementwise function of x. Unless a rule is given, each library's function of the same name serves."""
    same_name: dict[str, Any] = {"numpy": getattr(np, name, None), "sympy": call(name), "compiled": call(name)}
    return Operation(name, ("x",), slopes=(slope,), **(same_name | rules))


def filled_latex(template: str, arguments: Sequence[str], bracketed: Callable[[str], str]) -> str:
    """The template with the arguments in place of #1, #2, ..., and `bracketed` in place of its final brackets."""

    def filled(part: str) -> str:
        return re.sub(r"#(\d)", lambda place: arguments[int(place[1]) - 1], part)

    if not template.endswith(")"):
        return filled(template)
    symbol, _, inside = template[:-1].partition("(")
    return filled(symbol) + bracketed(filled(inside))
