"""A model's joint density in symbols, and its integrals."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import islice

import numpy as np
import sympy
from sympy import Add, Expr, S

from specrunner import budgets
from specrunner.backends.sympy.calculus.kernels import definite_integral
from specrunner.backends.sympy.calculus.letters import SIGNS, Letters, element_text, exponential, logarithm
from specrunner.backends.sympy.calculus.regions import Bound, Piece, ranges, settled, solved
from specrunner.backends.sympy.calculus.tidying import tidied
from specrunner.backends.sympy.formulas import NoFormula
from specrunner.frozen import frozen
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import element, rewriter
from specrunner.graph.evaluation import constant_value
from specrunner.graph.formulas import formula
from specrunner.graph.nodes import ONE, ZERO, Node, Symbol, in_order, number, unknown, unknowns_of, walk
from specrunner.graph.operations import OPERATIONS
from specrunner.model.distributions import Custom, Distribution, Finite, Mixture, Point, Standard, Truncated, is_family
from specrunner.model.records import Model, Observation

type _Laws = Mapping[Node, Distribution]


@frozen
class JointDensity:
    """The prior of `model` times the likelihood of `lines`. With `flat`, the likelihood alone."""

    model: Model
    letters: Letters
    lines: Sequence[Observation]
    flat: bool = False

    def symbol(self, variable: Node) -> Expr:
        """The formula of an unknown, or of one element of it, or of a prediction."""
        self._laws([variable])
        return self.letters.formula(variable)

    def integral(self, f: Node, kept: Collection[Expr] | None = ()) -> list[Piece]:
        """The integral of f times the density over all but the `kept` unknowns; with None, over no continuous one."""
        laws = self._laws([f, *(node for node, x in self.letters.known.items() if x in (kept or ()) and node.unknowns)])
        found: list[Piece] = []
        for weight, own, values in _at_most(self._states(laws, in_order(laws))):
            pinned = {self.letters.known[variable]: value for variable, value in values.items()}
            stated = [Bound(x - self.letters.formula(value), "==") for x, value in pinned.items() if x in (kept or ())]
            if any(self.letters.known[v] in (kept or ()) and not laws[v].discrete for v in values):
                raise NoFormula  # A point mass has no density.
            for piece in self._integrated(op.mul(weight, f), own, values, kept):
                found += settled(Piece(piece.weight, (*piece.bounds, *stated)), self.letters)
        return found

    def integrate(self, pieces: list[Piece], variables: Collection[Expr]) -> list[Piece]:
        """The pieces integrated over continuous variables: the last one first, unless only another can be."""
        if not variables or not pieces:
            return pieces
        for t in reversed(list(variables)):
            before = dict(self.letters.conditions), list(self.letters.integrals)
            try:
                done = [each for piece in pieces for each in self._over(piece, t)]
            except NoFormula:
                self.letters.conditions, self.letters.integrals = before
                continue
            return self.integrate(_at_most(iter(done)), [other for other in variables if other != t])
        raise NoFormula

    def pieces(self, f: Node, logs: Sequence[Node] = (), tests: Sequence[Node] = ()) -> list[Piece]:
        """f times the exponential of all `logs`, where all `tests` hold, split wherever it compares unknowns."""
        letters, bounds = self.letters, [bound for test in tests for bound in self._bounds(test)]
        found = []
        for (value, *terms), sides in _at_most(self._sides([f, *logs], tuple(bounds))):
            if value is ZERO or any(not x.unknowns and np.isneginf(constant_value(x)).any() for x in terms):
                continue
            log_density = Add(*map(letters.total, terms))
            if not log_density.has(S.NegativeInfinity, S.ComplexInfinity):
                found.append(Piece(letters.formula(value) * exponential(log_density), sides))
        return found

    def _over(self, piece: Piece, t: Expr) -> Iterator[Piece]:
        for lower, upper, bounds in ranges(piece.bounds, t, self.letters):
            for region in settled(Piece(S.One, bounds), self.letters):
                value = definite_integral(piece.weight, t, lower, upper, self.letters)
                self.letters.integrals.append((piece.weight, t, lower, upper, value))
                yield Piece(value, region.bounds)

    def _laws(self, nodes: Sequence[Node]) -> dict[Node, Distribution]:
        """The laws of the unknowns that the nodes and the data rest on, each of which gets its symbols."""
        declared = {prior.unknown: prior for prior in self.model.priors}
        pending = [*unknowns_of(nodes), *(v for line in self.lines for v in line.distribution.parents())]
        pending += [variable for joint in self.model.joint_priors for variable in joint.log_formula.unknowns]
        pending += [variable for joint in self.model.joint_priors for variable in joint.unknowns]
        laws: dict[Node, Distribution] = {}
        while pending:
            if (variable := pending.pop()) not in laws and (variable in declared or variable.symbol.law):
                if variable in declared and declared[variable].imputed:
                    raise NoFormula
                laws[variable] = declared[variable].distribution if variable in declared else variable.symbol.law
                pending += laws[variable].parents()
        sizes = [variable.size for variable in laws]
        if sum(sizes) > budgets.SYMBOLIC_UNKNOWNS or max(sizes, default=0) > budgets.SYMBOLIC_ELEMENTS:
            raise NoFormula
        for variable in in_order(laws):
            self._name(variable, laws[variable])
        return laws

    def _name(self, variable: Node, law: Distribution) -> None:
        letters, symbol = self.letters, variable.symbol
        name = symbol.name.partition("(")[2].strip(")").partition(",")[0] + "_new" if symbol.law else symbol.name
        elements = _elements(variable)
        if elements[0] in letters.known:
            return
        if law.event and not (is_family(law, "Dirichlet") and len(variable.axes) == 1):
            raise NoFormula
        for index, each in zip(np.ndindex(variable.shape), elements, strict=True):
            letters.known[each] = letters.variable(element_text(name, variable.axes, [*index]), symbol.low, symbol.high)
        if law.event:
            letters.known[elements[-1]] = 1 - Add(*(letters.known[each] for each in elements[:-1]))

    def _states(self, laws: _Laws, pending: list[Node]) -> Iterator[tuple[Node, _Laws, dict[Node, Node]]]:
        """For each state of the finite unknowns and mixtures: its probability, the laws left, and the values fixed."""
        if not pending:
            yield ONE, laws, {}
            return
        variable, law = pending[0], laws[pending[0]]
        options: list[tuple[Node, Distribution]] = [(ONE, law)]
        parents = [each.parents() for each in (*laws.values(), *(line.distribution for line in self.lines))]
        if isinstance(law, Mixture):
            options = law.flattened().weighted()
        elif isinstance(law, Finite):
            values = constant_value(law.values).tolist()
            chances = self.letters.elements(op.spread(law.probabilities, [law.axis]), law.axis)
            options = [(chance, Point(number(value))) for chance, value in zip(chances, values, strict=True)]
        elif law.discrete and all(end.literal and not end.axes for end in law.support()):
            low, high = (float(constant_value(end)) for end in law.support())
            is_leaf = isinstance(law, Standard) and not any(variable in each for each in parents)
            if high - low < (2 if is_leaf else budgets.SYMBOLIC_STATES) and law.proper:
                states = map(number, range(math.ceil(low), math.floor(high) + 1))
                options = [(op.exp(law.log_density(k)), Point(k)) for k in states]
        if variable.axes and (len(options) > 1 or law.discrete):
            raise NoFormula
        for chance, part in options:
            fixed = {variable: part.value} if isinstance(part, Point) else {}
            rest = {v: each.map(rewriter(fixed)) for v, each in {**laws, variable: part}.items() if v not in fixed}
            for weight, left, values_after in self._states(rest, pending[1:]):
                yield op.mul(chance, weight), left, fixed | values_after

    def _integrated(self, f: Node, laws: _Laws, values: dict[Node, Node], kept: Collection[Expr] | None) -> list[Piece]:
        """The `integral` in one state of the finite unknowns, which have these `values`."""
        letters, fix, laws = self.letters, rewriter(values), dict(laws)
        logs, tests = [], []
        for line in self.lines:
            if line.kept or line.value.unknowns:
                raise NoFormula
            law = line.distribution.map(fix)
            term = self._log_density(law, line.value) if line.is_plain else fix(line.log_likelihood())
            logs.append(op.spread(term, line.rows))
            tests.append(law.allows(line.value) if line.is_plain else fix(line.possible()))
        for joint in () if self.flat else self.model.joint_priors:
            logs += [fix(joint.log_formula)]
        pieces = self.pieces(fix(f), logs, tests)
        continuous = []
        for variable in reversed(in_order(laws)):
            law = laws.pop(variable)
            symbols = [x for each in _elements(variable) if (x := letters.known[each]).is_Symbol]
            is_free = kept is not None and symbols[0] not in kept
            is_leaf = is_free and not variable.axes and not any(variable in each.parents() for each in laws.values())
            if is_leaf and (averaged := self._averaged(pieces, symbols[0], law)) is not None:
                pieces = averaged
                continue
            if law.discrete and (kept is None or is_free):
                raise NoFormula
            batch = () if law.event else variable.axes
            if law.event:  # a simplex
                ends = [op.compare("<=", ZERO, x) for x in _elements(variable)]
            else:
                ends = _elements(op.spread(law.allows(variable), variable.axes))
            term = ZERO if self.flat else op.spread(self._log_density(law, variable), batch)
            own = self.pieces(ONE, [term], ends)
            pieces = _at_most(Piece(a.weight * b.weight, (*a.bounds, *b.bounds)) for a in pieces for b in own)
            continuous += [x for x in reversed(symbols) if kept is not None and x not in kept]
        return self.integrate(pieces, continuous[::-1])

    def _log_density(self, law: Distribution, x: Node) -> Node:
        """The log density, with a constant that was found for these data found again in symbols."""
        if not isinstance(law, Custom | Truncated):
            return law.log_density(x)
        written = (
            Custom(law.variable, law.log_formula, *law.support(), law.span) if isinstance(law, Custom) else law.base
        )
        if not law.proper:
            return written.log_density(x)
        constant = unknown(Symbol("constant"), ())
        try:
            if law.discrete:
                raise NoFormula
            t = unknown(Symbol(x.symbol.name if x.op == "unknown" else "t"))
            low = law.support()[0]
            least = float(constant_value(low)) if low.literal and not low.axes else -np.inf
            self.letters.known[t] = self.letters.variable("t_", least, np.inf)
            density = self.pieces(ONE, [_one_row(written.log_density(t))], [_one_row(law.allows(t))])
            worked = list(self.letters.integrals)
            mass, self.letters.integrals = self.integrate(density, [self.letters.known[t]]), worked
            if len({frozenset(piece.bounds) for piece in mass}) != 1:
                raise NoFormula
            self.letters.known[constant] = logarithm(tidied(Add(*(piece.weight for piece in mass)), self.letters))
        except NoFormula:
            if law.parents():
                raise
            self.letters.known[constant] = sympy.log(sympy.Symbol("?", positive=True))  # It may still cancel.
        return op.sub(written.log_density(x), constant)

    def _averaged(self, pieces: list[Piece], t: Expr, law: Distribution) -> list[Piece] | None:
        """The pieces averaged over an unknown that has no children, from its moments or its few values that count."""
        if not law.proper:
            return None
        found: list[Piece] = []
        for piece in pieces:
            own = [bound for bound in piece.bounds if bound.gap.has(t)]
            rest = tuple(bound for bound in piece.bounds if bound not in own)
            if own and law.discrete:
                found += self._summed(Piece(piece.weight, rest), own, t, law)
                continue
            if own or not piece.weight.is_polynomial(t) or piece.weight.diff(t, 3) != 0:
                return None
            mean, variance, curvature = law.mean(), law.variance(), piece.weight.diff(t, 2)
            if not piece.weight.has(t):
                found.append(piece)
            elif mean and variance and not any(x.op == "where" and x.args[0].unknowns for x in walk([mean, variance])):
                spread = curvature * self.letters.formula(variance) / 2 if curvature != 0 else 0
                found.append(Piece(piece.weight.subs(t, self.letters.formula(mean)) + spread, rest))
            else:
                return None
        return found

    def _summed(self, piece: Piece, own: list[Bound], t: Expr, law: Distribution) -> list[Piece]:
        """The sum over a count that is bounded by an equation, or by numbers near its least value."""
        letters = self.letters

        def at(value: Expr, sign: int, bounds: Sequence[Bound]) -> list[Piece]:
            x = unknown(Symbol("count", discrete=True))
            letters.known[x] = value
            fixed = [bound.at(t, value) for bound in bounds]
            return [
                Piece(sign * piece.weight.subs(t, value) * each.weight, (*piece.bounds, *each.bounds, *fixed))
                for each in self.pieces(ONE, [self._log_density(law, x)], [law.allows(x)])
            ]

        def without(bound: Bound) -> list[Piece]:
            others = tuple(other for other in own if other != bound)
            averaged = self._averaged([Piece(piece.weight, (*piece.bounds, *others))], t, law)
            if averaged is None:
                raise NoFormula
            return averaged

        for sign in ("==", "!="):
            if bound := next((each for each in own if each.sign == sign), None):
                value, others = solved(bound, t, ())[0], [other for other in own if other != bound]
                return at(value, 1, others) if sign == "==" else [*without(bound), *at(value, -1, others)]
        (end, above), least = solved(own[0], t, ()), letters.formula(law.support()[0])
        if not (end.is_number and least.is_Integer and end - least <= budgets.SYMBOLIC_STATES):
            raise NoFormula
        bounds = [own[0].negated() if above else own[0], *own[1:]]
        head = [each for k in range(least, sympy.floor(end) + 1) for each in at(S(k), -1 if above else 1, bounds)]
        head = [each for part in head for each in settled(part, letters)]
        return [*without(own[0]), *head] if above else head

    def _bounds(self, test: Node) -> Iterator[Bound]:
        """The inequalities that make up a test which holds in every row. Those of the data alone are known to."""
        test = op.without_broadcast(test)
        if test.op == "and":
            yield from (bound for arg in test.args for bound in self._bounds(arg))
        elif not test.unknowns:
            if not constant_value(test).all():
                yield Bound(S.NegativeOne)
        elif test.op not in ("lt", "le"):
            raise NoFormula
        elif (low := op.without_broadcast(test.args[0])).op == "maximum":
            yield from (bound for arg in low.args for bound in self._bounds(op.apply(test.op, arg, test.args[1])))
        elif (high := op.without_broadcast(test.args[1])).op == "minimum":
            yield from (bound for arg in high.args for bound in self._bounds(op.apply(test.op, low, arg)))
        elif not (gap := self.letters.formula(high) - self.letters.formula(low)).is_infinite:
            yield Bound(self.letters.in_every_row(gap), SIGNS[test.op])

    def _sides(self, nodes: list[Node], bounds: tuple[Bound, ...]) -> Iterator[tuple[list[Node], tuple[Bound, ...]]]:
        """The nodes on each side of every comparison and corner in their unknowns."""
        parts = walk(nodes, lambda node: node.unknowns)
        if len(parts) > budgets.SYMBOLIC_GRAPH_SIZE:
            raise NoFormula
        corner = next(
            (x for x in parts if x.unknowns and x.args and (x.op in SIGNS or OPERATIONS[x.op].branches)), None
        )
        if corner is None or nodes[0] is ZERO:
            yield nodes, bounds
            return
        test, outcomes = corner, [ONE, ZERO]
        if (entry := OPERATIONS[corner.op]).branches:
            test, *outcomes = (formula(x, dict(zip(entry.arguments, corner.args, strict=True))) for x in entry.branches)
        if test.op not in SIGNS or test.axes:
            raise NoFormula
        bound = Bound(self.letters.formula(test.args[1]) - self.letters.formula(test.args[0]), SIGNS[test.op])
        for outcome, side in zip(outcomes, (bound, bound.negated()), strict=True):
            for region in settled(Piece(S.One, (*bounds, side)), self.letters):
                yield from self._sides([*map(rewriter({corner: outcome}), nodes)], region.bounds)


def _elements(x: Node) -> list[Node]:
    return [element(x, index) for index in np.ndindex(x.shape)] if x.axes else [x]


def _one_row(x: Node) -> Node:
    """A node that is the same in every row. Raises `NoFormula` if it is not."""
    if (x := op.without_broadcast(x)).axes:
        raise NoFormula
    return x


def _at_most[T](cases: Iterator[T]) -> list[T]:
    found = list(islice(cases, budgets.SYMBOLIC_CASES + 1))
    if len(found) > budgets.SYMBOLIC_CASES:
        raise NoFormula
    return found
