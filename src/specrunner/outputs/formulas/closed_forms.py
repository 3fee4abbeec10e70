"""Each kind of query in symbols."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import sympy
from sympy import Add, Expr

from specrunner.backends.sympy.calculus.joint import JointDensity
from specrunner.backends.sympy.calculus.laws import as_one, density_pieces, divided, inverses, peaks
from specrunner.backends.sympy.calculus.letters import Letters
from specrunner.backends.sympy.calculus.regions import Bound, Piece, essential, settled
from specrunner.backends.sympy.calculus.text import name_text
from specrunner.backends.sympy.calculus.tidying import tidied
from specrunner.backends.sympy.formulas import NoFormula
from specrunner.graph import elementwise as op
from specrunner.graph.bounds import value_bounds
from specrunner.graph.evaluation import constant_value
from specrunner.graph.nodes import ONE, Node, Symbol, unknown
from specrunner.language.syntax import Expression, Name, Operation
from specrunner.model.distributions import Custom
from specrunner.outputs.queries import calculus
from specrunner.outputs.queries.conditioning import held_values
from specrunner.outputs.queries.records import Query


@dataclass
class SymbolicQuery:
    """One element f of a query's subject, whose numerical answer is `expected`.

    The unknowns in `free` stay as symbols, though the query's condition sets them. With `is_open`, so does its setting.
    Answering fills in `place`, the symbol of that setting; `support`, where the formula holds; and `steps`.
    """

    query: Query
    f: Node
    setting: Node
    letters: Letters
    expected: float
    free: Collection[Node] = ()
    is_open: bool = False
    place: Expr | None = None
    support: list[Bound] = field(default_factory=list)
    steps: dict[str, Expr] = field(default_factory=dict)

    def formula(self) -> Expr:
        """The answer in symbols. Raises `NoFormula`."""
        if self.query.kind not in _FORMULAS or self.query.view.approximation:
            raise NoFormula
        for x in self.held.keys() & self.free:
            self.letters.values[self.joint.symbol(x)] = constant_value(self.held[x])
        return _FORMULAS[self.query.kind](self)

    @cached_property
    def joint(self) -> JointDensity:
        return JointDensity(self.query.analysis.model, self.letters, self.query.model.observations)

    @cached_property
    def held(self) -> dict[Node, Node]:
        return held_values(self.query)[0]

    @cached_property
    def given(self) -> Node:
        """The rest of the condition, without the values at which free counts were tried."""
        return held_values(self.query, self.free)[1]

    @cached_property
    def kept(self) -> list[Expr]:
        """The symbols that the condition fixes, so that no integral runs over them."""
        return [self.joint.symbol(x) for x in (*self.held, *self.free)]

    @property
    def is_discrete(self) -> bool:
        return all(variable.symbol.discrete for variable in self.f.unknowns - self.held.keys())

    @property
    def written(self) -> Expression:
        """The subject as the spec writes it."""
        subject = self.query.call.arguments[0].value
        while isinstance(subject, Operation) and subject.operator == "|":
            subject = subject.operands[0]
        return subject

    def at_held(self, pieces: list[Piece], more: dict[Expr, Expr] | None = None) -> Piece:
        """The sum of the pieces, at the values that the condition gives."""
        values = {self.joint.symbol(x): self.letters.formula(v) for x, v in self.held.items() if x not in self.free}
        for symbol, value in (values | (more or {})).items():
            pieces = [Piece(p.weight.subs(symbol, value), tuple(b.at(symbol, value) for b in p.bounds)) for p in pieces]
        pieces = [each for piece in pieces for each in settled(piece, self.letters)]
        discrete = self.is_discrete or any(x.symbol.discrete for x in self.free)
        return as_one(pieces, self.letters, discrete=discrete)

    def integral(self, f: Node, joint: JointDensity | None = None) -> Piece:
        return self.at_held((joint or self.joint).integral(op.mul(self.given, f), self.kept))

    @cached_property
    def mass(self) -> Piece:
        """The integral of prior times likelihood under the condition, by which every other is divided."""
        weight, bounds = self.integral(ONE)
        self.steps["mass"] = tidied(weight, self.letters)
        return Piece(self.steps["mass"], bounds)

    def normalised(self, piece: Piece) -> Expr:
        self.steps["integral"] = tidied(piece.weight, self.letters)
        self.support = essential([*self.support, *self.mass.bounds, *piece.bounds])
        return tidied(divided(self.steps["integral"], self.mass.weight), self.letters)

    def mean(self, f: Node) -> Expr:
        return self.normalised(self.integral(f))

    def covariance(self, f: Node, g: Node) -> Expr:
        return tidied(self.mean(op.mul(f, g)) - self.mean(f) * self.mean(g), self.letters)

    @cached_property
    def variable(self) -> Expr:
        """The symbol for a value of f: its own name if it has one, and otherwise u."""
        if self.f.op in ("unknown", "gather") and (own := self.joint.symbol(self.f)).is_Symbol:
            return own
        name = "u"
        while name in self.query.analysis.model.values:
            name += "u"
        is_named = isinstance(self.written, Name) and not self.query.f.axes
        return self.letters.variable(name_text(self.written.source) if is_named else name, *value_bounds(self.f))

    def compared(self, sign: str) -> list[Piece]:
        """The integral over the event `f sign u`, for a variable u."""
        u = unknown(Symbol("u"))
        self.letters.known[u] = t = self.letters.variable("z", *value_bounds(self.f))
        pieces = self.joint.integral(op.mul(self.given, op.compare(sign, self.f, u)), [*self.kept, t])
        return [Piece(p.weight.subs(t, self.variable), tuple(b.at(t, self.variable) for b in p.bounds)) for p in pieces]

    def kernel(self) -> list[Piece]:
        """The density of f, not yet divided by the `mass`."""
        if self.f.op == "unknown" and self.f.symbol.discrete:
            return self.joint.integral(self.given, [*self.kept, self.variable])
        if self.is_discrete:
            return self.compared("==")
        try:
            return density_pieces(self.joint, self.f, self.given, self.kept, self.variable)
        except NoFormula:  # f has no inverse, like a minimum, but its distribution function may have a slope.
            self.letters.changes = []
            return [Piece(weight.diff(self.variable), bounds) for weight, bounds in self.compared("<=")]

    def cumulative(self) -> list[Piece]:
        """The distribution function of f on its support, not yet divided by the `mass`."""
        support = as_one(self.kernel(), self.letters).bounds
        return [Piece(weight, (*bounds, *support)) for weight, bounds in self.compared("<=")]

    def function(self, pieces: list[Piece]) -> Expr:
        """A normalised function of f's value: at the query's setting, or with that left open."""
        self.place = self.variable
        return self.normalised(self.at_held(pieces, self.at_setting()))

    def at_setting(self) -> dict[Expr, Expr]:
        return {} if self.is_open else {self.variable: self.letters.formula(self.setting)}


def _quantile(q: SymbolicQuery) -> Expr:
    """The quantile at the setting. For an interval that is the probability of one end, which suits a symmetric HDI."""
    cdf = tidied(q.at_held(q.cumulative()).weight / q.mass.weight, q.letters)
    q.support = list(q.mass.bounds)
    return next(inverses(cdf, q.variable, q.letters.formula(q.setting)))[0]


def _highest(q: SymbolicQuery, density: Piece, variables: list[Expr], f: Expr) -> Expr:
    """f at the peak of the density that the solver found."""
    for point in peaks(Piece(tidied(density.weight, q.letters), density.bounds), variables, q.letters):
        if np.isclose(q.letters.value_of(value := f.subs(point)), q.expected, rtol=1e-5, atol=1e-9):
            for bound in density.bounds:
                if (gap := tidied(bound.gap.subs(point), q.letters)).is_rational_function():
                    smaller, larger = Bound(sympy.numer(gap)).sides(q.letters)
                    q.letters.assume(smaller, "<=", larger)
            return value
    raise NoFormula


def _at_joint_peak(q: SymbolicQuery, *, flat: bool) -> Expr:
    joint = replace(q.joint, flat=flat)
    f = joint.symbol(q.f)
    density = q.at_held(joint.integral(op.mul(q.given), None))
    variables = (density.weight.free_symbols | f.free_symbols) & q.letters.unknowns - {*q.kept}
    return _highest(q, density, sorted(variables, key=str), f)


def _bayes_factor(q: SymbolicQuery) -> Expr:
    after, before = (
        tidied(q.integral(q.f, joint).weight / q.integral(op.negate(q.f), joint).weight, q.letters)
        for joint in (q.joint, replace(q.joint, lines=()))
    )
    return after / before


def _log_evidence(q: SymbolicQuery) -> Expr:
    constants = [_joint_mass(q, joint.unknowns[0]) for joint in q.joint.model.joint_priors]
    return sympy.log(q.mass.weight / sympy.Mul(*constants), evaluate=False)


def _joint_mass(q: SymbolicQuery, variable: Node) -> Expr:
    """The integral of the joint prior that has this unknown, as written."""
    model = q.joint.model
    joint = next(joint for joint in model.joint_priors if variable in joint.unknowns)
    ends = [model.prior_of(x).distribution.allows(x) for x in joint.unknowns]
    return _mass(q, joint.log_formula, ends, [q.joint.symbol(x) for x in joint.unknowns])


def _mass(q: SymbolicQuery, log_density: Node, ends: list[Node], symbols: list[Expr]) -> Expr:
    pieces = q.joint.pieces(ONE, [log_density], ends)
    q.steps["mass"] = tidied(q.at_held(q.joint.integrate(pieces, symbols)).weight, q.letters)
    return q.steps["mass"]


def _constant(q: SymbolicQuery) -> Expr:
    model, name = q.joint.model, calculus.subject_name(q.query)
    if any(q.f in joint.unknowns for joint in model.joint_priors):
        return 1 / _joint_mass(q, q.f)
    line = model.observation(name)
    law = line.distribution if line else model.prior_of(q.query.f).distribution
    if not isinstance(law, Custom) or law.discrete:
        raise NoFormula
    for parent in law.parents():
        q.joint.symbol(parent)
    x = unknown(Symbol(name))
    is_scalar = not line and not q.query.f.axes
    q.letters.known[x] = q.variable if is_scalar else q.letters.variable("t", value_bounds(law.lower)[0], np.inf)
    return 1 / _mass(q, replace(law, log_normaliser=None).log_density(x), [law.allows(x)], [q.letters.known[x]])


def _information(q: SymbolicQuery) -> Expr:
    q.place, parts = q.variable, []
    for x in (*q.held, *q.free):  # The other unknowns need their symbols too.
        q.joint.symbol(x)
    for line, each in calculus.information_of_rows(q.query):
        if line.kept:
            raise NoFormula
        parts.append(q.letters.total(op.spread(each, line.rows)))
    return q.at_held([Piece(Add(*parts))], q.at_setting()).weight


def _correlation(q: SymbolicQuery) -> Expr:
    f, g = q.query.subjects
    if f.axes:
        raise NoFormula
    return q.covariance(f, g) / sympy.sqrt(q.covariance(f, f) * q.covariance(g, g))


_FORMULAS: dict[str, Callable[[SymbolicQuery], Expr]] = {
    **dict.fromkeys(("E", "P"), lambda q: q.mean(q.f)),
    **dict.fromkeys(("Median", "Quantile", "ETI", "HDI"), _quantile),
    "Var": lambda q: q.covariance(q.f, q.f),
    "SD": lambda q: sympy.sqrt(q.covariance(q.f, q.f)),
    "Corr": _correlation,
    "PDF": lambda q: q.function(q.kernel()),
    "CDF": lambda q: q.function(q.cumulative()) if q.is_open else q.mean(op.compare("<=", q.f, q.setting)),
    "Mode": lambda q: _highest(q, q.at_held(q.kernel()), [q.variable], q.variable),
    "MAP": lambda q: _at_joint_peak(q, flat=False),
    "MLE": lambda q: _at_joint_peak(q, flat=True),
    "BF": _bayes_factor,
    "LogEvidence": _log_evidence,
    "Constant": _constant,
    "Fisher": _information,
}
