"""A program as a PyMC script: one statement for each prior, derived value and likelihood line."""

import json
import re
import textwrap
from collections.abc import Sequence
from dataclasses import replace
from importlib.resources import files

import numpy as np

from specrunner.backends.programs.program import (
    Line,
    OrderedLogistic,
    Program,
    Unstated,
    ZeroSum,
    has_whole_bounds,
    spelling,
    state_positions,
)
from specrunner.backends.programs.pymc_expressions import PyMCExpressions
from specrunner.backends.programs.writer import SUM, WIDTH
from specrunner.elimination.factors import always_true
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import total, without
from specrunner.graph.axes import Axis, Label
from specrunner.graph.evaluation import constant_value
from specrunner.graph.nodes import INFINITY, MINUS_INFINITY, ZERO, Node, Symbol, number, unknown
from specrunner.model.distributions import (
    Custom,
    Distribution,
    Finite,
    Mixture,
    Ordered,
    Point,
    Standard,
    Truncated,
    Unnormalised,
    is_family,
)
from specrunner.model.distributions.variables import variable_of
from specrunner.model.records import Observation, Prior

type Call = tuple[str, list[str]]  # a PyMC distribution, and its arguments

_IMPORTS = {
    "np.": "import numpy as np",
    "pm.": "import pymc as pm",
    "pytensor.": "import pytensor",
    "pt.": "import pytensor.tensor as pt",
    "transforms.": "from pymc.distributions import transforms",
}
_SAMPLING = 'if __name__ == "__main__":\n    idata = pm.sample(model=model)\n    print(pm.stats.summary(idata))'


class PyMCScript(PyMCExpressions):
    """The script of one program. `variables` has the PyMC name under which each unknown's values are found."""

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self.variables: dict[Node, str] = {}
        self.switches: list[str] = []  # the variables that choose between a point mass and a density
        self.notes: list[str] = []
        lines = {line.name: line for line in program.lines if line.counted.value.size}
        self.potentials = list(program.potentials)
        for prior in program.priors:
            name = prior.unknown.symbol.name
            with self.stating(name, prior.span):
                if prior.imputed and name in lines and self._impute(lines[name], prior.unknown):
                    del lines[name]
                else:
                    self._prior(f"{name}_unobserved" if prior.imputed else name, prior)
        for name, term, span in self.potentials:
            with self.stating(name, span):
                self._potential(f"{name}_density", term)
        for line in lines.values():
            with self.stating(line.name, line.whole.statement.span):
                self._observe(f"{line.name}_observed" if line.imputed else line.name, line.counted)
        for name, node, span in program.derived:
            if name not in self.defined:
                with self.stating(name, span):
                    self.define(name, node)

    def source(self) -> str:
        """The code that makes `model` from `data` and `coords`. Of the spec, it holds only sanitised names."""
        return "\n\n\n".join(self._parts([]))

    def text(self, with_data: bool = True) -> str:
        """The whole script."""
        coords = {name: _labels(labels) for name, labels in self.coords.items()}
        data = {name: _array(datum.values) if with_data else ["..."] for name, datum in self.data.items()}
        given = [
            *self.notes,
            *(_mapping(name, entries) for name, entries in (("coords", coords), ("data", data)) if entries),
        ]
        return "\n\n\n".join([*self._parts(["\n".join(given)] if given else []), _SAMPLING]) + "\n"

    def _parts(self, given: list[str]) -> list[str]:
        body = textwrap.indent("\n".join(self.body or ["pass"]), "    ")
        helpers = files(__package__).joinpath("pymc_helpers.txt").read_text("utf-8").strip().split("\n\n\n")
        parts = [helper for helper in helpers if f"= {helper.removeprefix('def ').partition('(')[0]}(" in body]
        parts += [*given, f"with pm.Model({'coords=coords' if self.coords else ''}) as model:\n{body}"]
        return ["\n".join(line for use, line in _IMPORTS.items() if any(use in part for part in parts)), *parts]

    def _parameter(self, node: Node, axes: Sequence[Axis], core: Sequence[Axis] = (), whole: bool = False) -> str:
        """An argument of a distribution whose draws lie along `axes`. One value of the argument spans `core`."""
        node = op.spread(op.without_broadcast(node), core)
        if whole and not node.unknowns and node.axes in ((), tuple(axes)):
            return self.container(node, "whole").text
        return self.along((*axes, *core), node).text

    def _call(
        self, law: Distribution, axes: Sequence[Axis], tails: bool = False, observed: bool = False
    ) -> Call | None:
        """PyMC's own distribution for draws along these axes, apart from the event's; None if it has none."""
        match law:
            case Standard() if (own := spelling(law, "pymc", tails and law.family.cdf is None)) and own.shift is ZERO:
                return own.name, [f"{a.name}={self._parameter(a.value, axes, a.axes, a.whole)}" for a in own.arguments]
            case Point(value) if has_whole_bounds(value) and not tails:
                return "DiracDelta", [self._parameter(value, axes, whole=True)]
            case Truncated(Standard() as base) if not law.discrete or has_whole_bounds(law.lower, law.upper):
                if inner := self._unnamed(base, axes, tails=True):
                    # The support's own end gives PyMC its transform, but the CDF there has no slope by a parameter.
                    ends = zip(
                        ("lower", "upper"), (law.lower, law.upper) if base.parents() else law.support(), strict=True
                    )
                    bounds = [
                        f"{end}={self._parameter(x, axes)}" for end, x in ends if x not in (INFINITY, MINUS_INFINITY)
                    ]
                    return ("Truncated", [inner, *bounds]) if bounds else self._call(base, axes, tails)
            case Mixture(components=(Point(zero), part) | (part, Point(zero))) if (
                zero is ZERO and is_family(part, "Gamma", "LogNormal") and observed and not tails
            ):
                (weight,), call = (w for w, each in law.weighted() if each is part), self._call(part, axes)
                return call and (f"Hurdle{call[0]}", [f"psi={self._parameter(weight, axes)}", *call[1]])
            case Mixture() if not law.has_atoms and not (tails and law.discrete):
                parts = [self._unnamed(part, axes, tails) for part in law.components]
                if all(parts):
                    weights = self._parameter(law.weights, axes, [law.axis])
                    return "Mixture", [f"w={weights}", f"comp_dists=[{', '.join(map(str, parts))}]"]
        return None

    def _unnamed(self, law: Distribution, axes: Sequence[Axis], tails: bool) -> str | None:
        call = self._call(law, axes, tails)
        return call and f"pm.{call[0]}.dist({', '.join(call[1])})"

    def _prior(self, name: str, prior: Prior) -> None:
        variable, law = prior.unknown, prior.distribution
        if not law.parents() <= self.known.keys():
            # Gaps in a series depend on each other, so their density follows them.
            self.potentials.append((name, op.spread(law.log_density_anywhere(variable), variable.axes), prior.span))
            law = Unnormalised(number(variable.symbol.low), number(variable.symbol.high), law.discrete)
        self.known[variable] = self._variable(name, law, variable.axes)
        self.variables[variable] = self.label_of[self.known[variable]]

    def _variable(self, name: str, law: Distribution, axes: tuple[Axis, ...]) -> str:
        """Write an unknown with this prior, and return its identifier."""
        batch = without(axes, law.event)
        if isinstance(law, Point):
            return self._parameter(law.value, axes)
        if (*batch, *law.event) != axes:
            raise Unstated("a vector that does not lie along the last axis")
        # PyMC finds no transform for a mixture whose components have different supports.
        alike = not isinstance(law, Mixture) or law.discrete or len({part.support() for part in law.components}) == 1
        if alike and (call := self._call(law, batch)):
            return self.declare(name, f"pm.{call[0]}", call[1], axes)
        match law:
            case ZeroSum(sd):
                arguments = [f"sigma={self._parameter(sd, ())}"]
                arguments += [f"n_zerosum_axes={len(axes)}"] if len(axes) > 1 else []
                return self.declare(name, "pm.ZeroSumNormal", arguments, axes)
            case Standard() if is_family(law, "LKJ"):
                arguments = [f"n={len(axes[-1])}", f"eta={self._parameter(law.parameters['eta'], batch)}"]
                root = self.declare(f"{name}_cholesky", "pm.LKJCorr", arguments, axes)
                return self.declare(name, "pm.Deterministic", [f"{root} @ {root}.mT"], axes)
            case Standard() if law.family.region == "definite":
                return self._by_bartlett(name, law, axes)
            case Finite():
                return self._finite(name, law, axes)
            case Mixture() if law.has_atoms:
                weights = self._parameter(law.weights, axes, [law.axis])
                chosen = self.declare(f"{name}_component", "pm.Categorical", [f"p={weights}"], axes)
                self.switches.append(self.label_of[chosen])
                *others, value = (self._variable(f"{name}_{i}", part, axes) for i, part in enumerate(law.components))
                for i, other in reversed([*enumerate(others)]):
                    value = f"pt.switch(pt.eq({chosen}, {i}), {other}, {value})"
                return self.declare(name, "pm.Deterministic", [value], axes)
            case Ordered():
                return self._ordered(name, law, axes)
        x = variable_of(name, law, axes)
        if (law.proper or law.discrete) and (made := self._density(name, law, x, law.log_density(x), [])):
            return made
        if law.discrete or law.event:
            raise Unstated("this prior of a vector or a count")
        self.known[x] = self._flat(name, *law.support(), axes)
        self._potential(f"{name}_density", op.spread(law.log_density(x), axes))
        return self.known[x]

    def _by_bartlett(self, name: str, law: Standard, axes: tuple[Axis, ...]) -> str:
        """Write a Wishart or inverse Wishart matrix, from the independent entries of its Bartlett factor."""
        if len(axes) > 2:
            raise Unstated(f"several {law.family.name} matrices under one name")
        df, scale = self._parameter(law.parameters["df"], ()), self._parameter(law.parameters["scale"], (), axes)
        diagonal = self.declare(f"{name}_diagonal", "pm.ChiSquared", [f"nu={df} - np.arange({len(axes[0])})"], axes[:1])
        below = self.declare(f"{name}_below", "pm.Normal", ["mu=0", "sigma=1"], axes)
        factor = f"(pt.tril({below}, -1) + pt.diag(pt.sqrt({diagonal})))"
        factor = factor if is_family(law, "Wishart") else f"pt.linalg.inv({factor}.T)"
        root = self.declare(f"{name}_root", "pm.Deterministic", [f"pt.linalg.cholesky({scale}) @ {factor}"], axes)
        return self.declare(name, "pm.Deterministic", [f"{root} @ {root}.T"], axes)

    def _finite(self, name: str, law: Finite, axes: tuple[Axis, ...]) -> str:
        arguments = [f"p={self._parameter(law.probabilities, axes, [law.axis])}"]
        if law.levels:
            self.notes.append(f"# {self.own[self.subject][1]}: {dict(enumerate(law.levels))!a}")
        if (constant_value(law.values) == np.arange(len(law.axis))).all():
            return self.declare(name, "pm.Categorical", arguments, axes)
        index = self.declare(f"{name}_index", "pm.Categorical", arguments, axes)
        values = f'pt.as_tensor(data["{self.datum(law.values, name=f"{name}_values")}"])'
        return self.declare(name, "pm.Deterministic", [f"{values}[{index}]"], axes)

    def _ordered(self, name: str, law: Ordered, axes: tuple[Axis, ...]) -> str:
        ends = [op.without_broadcast(end) for end in law.support()]
        if law.discrete or any(end.unknowns or end.axes for end in ends):
            raise Unstated("an ordered vector of counts, or one whose bounds vary")
        transform = []
        if ends != [MINUS_INFINITY, INFINITY]:
            interval = ", ".join("None" if end in (MINUS_INFINITY, INFINITY) else self.number(end).text for end in ends)
            transform = [f"transform=transforms.Chain([transforms.Interval({interval}), transforms.ordered])"]
        if law.exchangeable and isinstance(law.base, Standard) and (call := self._call(law.base, axes)):
            return self.declare(name, "Ordered", [f"pm.{call[0]}", *call[1], *transform], axes)
        x = unknown(Symbol(name), axes)
        self.known[x] = self.declare(name, "Ordered", ["pm.Flat", *transform], axes)
        self._potential(f"{name}_density", op.spread(law.base.log_density(x), axes))
        return self.known[x]

    def _flat(self, name: str, lower: Node, upper: Node, axes: tuple[Axis, ...]) -> str:
        """Write a variable whose density is constant between these bounds."""
        if upper is INFINITY and lower in (MINUS_INFINITY, ZERO):
            return self.declare(name, "pm.HalfFlat" if lower is ZERO else "pm.Flat", [], axes)
        if upper is INFINITY or lower is MINUS_INFINITY:
            end, sign = (lower, "+") if upper is INFINITY else (upper, "-")
            distance = self.declare(f"{name}_distance", "pm.HalfFlat", [], axes)
            return self.declare(name, "pm.Deterministic", [f"{self.along(axes, end).at(SUM)} {sign} {distance}"], axes)
        self._potential(f"{name}_width", op.spread(op.log(op.sub(upper, lower)), axes))
        return self.declare(name, "pm.Uniform", [self._parameter(end, axes) for end in (lower, upper)], axes)

    def _potential(self, name: str, term: Node) -> None:
        if term.unknowns:
            self.write("pm.Potential", [f'"{self.named(name)[1]}"', self.code(total(term)).text])

    def _density(self, name: str, law: Distribution, x: Node, logp: Node, options: list[str]) -> str | None:
        """Write a variable from the formula of its log density in x. None if that does not go element by element."""
        if law.event:
            return None
        self.known[x] = "value"
        self.argument, self.needed = x, {}
        try:
            formula = (
                self.code(logp).text if x in logp.unknowns else f"{self.code(logp).at(SUM)} + 0.0 * {self.known[x]}"
            )
        except Unstated:
            return None
        finally:
            self.argument, needed = None, list(self.needed)
        ends = zip(("lower", "upper"), law.support(), strict=True)
        bounds = [f"{end}={self._parameter(at, x.axes)}" for end, at in ends if at not in (MINUS_INFINITY, INFINITY)]
        on_grid = law.proper and not (isinstance(law, Mixture) and law.has_atoms)
        flags = [flag for flag, wanted in (("whole=True", law.discrete), ("draws=False", not on_grid)) if wanted]
        function = f"lambda {', '.join([self.known[x], *needed])}: {formula}"
        return self.declare(name, "Density", [function, *needed, *bounds, *flags, *options], x.axes)

    def _impute(self, line: Line, imputed: Node) -> bool:
        """Write a line with its gaps, if PyMC's own imputation means the same by them as we do."""
        whole, law = line.whole, line.whole.distribution
        all_rows = law.event or line.counted.value.size + imputed.size == whole.value.size
        in_order = line.recorded.axes == whole.value.axes == (*whole.rows, *law.event)
        free_names = self.defined.isdisjoint([f"{line.name}_observed", f"{line.name}_unobserved"])
        plain = isinstance(law, Standard) and whole.is_plain and all_rows and in_order and free_names
        if not (plain and law.parents() <= self.known.keys() and (call := self._call(law, whole.rows))):
            return False
        observed = f'observed=data["{self.datum(line.recorded, name=line.name)}"]'
        filled = self.declare(line.name, f"pm.{call[0]}", [*call[1], observed], whole.value.axes)
        self.known |= {node: filled for node, name in self.derived.items() if name == line.name}
        self.variables[imputed] = f"{self.label_of[filled]}_unobserved"
        self.known[imputed] = f'model["{self.variables[imputed]}"]'
        return True

    def _observe(self, name: str, line: Observation) -> None:
        law, rows, censored = line.distribution, line.rows, line.censored is not ZERO
        value = op.arranged(line.value, (*rows, *law.event))
        only_weighted = line.is_weighted and not (censored or value.unknowns) and always_true(law.allows(value))
        if only_weighted and (made := self._unnamed(law, rows, tails=False)):
            observed = self.container(value, "whole" if law.discrete else "real", line.name).text
            term = f"({self.along(rows, line.weights).at(SUM + 1)} * pm.logp({made}, {observed})).sum()"
            self.write("pm.Potential", [f'"{self.named(name)[1]}"', term])
            return
        if not (value.unknowns or line.is_weighted) and line.until is INFINITY:
            call = self._call(law, rows, tails=censored, observed=True)
            if isinstance(law, Finite) and not censored:
                call, value = self._categorical(law, rows), state_positions(law, value)
            elif call and censored:
                sides = (("lower", line.left, MINUS_INFINITY), ("upper", line.right, INFINITY))
                ends = [
                    f"{end}={self._bound(flags, value, far, f'{name}_{end}')}"
                    for end, flags, far in sides
                    if flags is not ZERO
                ]
                call = "Censored", [f"pm.{call[0]}.dist({', '.join(call[1])})", *ends]
            whole = law.discrete and has_whole_bounds(value)
            observed = f'observed=data["{self.datum(value, "whole" if whole else "real", line.name)}"]'
            if call:
                self.declare(name, f"pm.{call[0]}", [*call[1], observed], value.axes)
                return
            x = unknown(Symbol(name, whole), value.axes)
            free = replace(line, value=x)
            # A censored row may lie beyond the support, and a formula has no way to draw one.
            shape = Unnormalised(MINUS_INFINITY, INFINITY, whole) if censored or whole != law.discrete else law
            logp = free.log_likelihood()
            if not isinstance(shape, Standard | Custom):
                logp = op.where(free.possible(), logp, MINUS_INFINITY)
            if not law.event and self._density(name, shape, x, logp, [observed]):
                return
        self._potential(name, op.where(line.possible(), line.log_likelihood(), MINUS_INFINITY))

    def _bound(self, flags: Node, value: Node, far: Node, name: str) -> str:
        """The values of the flagged rows as a censoring bound, which is out of reach for the other rows."""
        return self.container(op.arranged(op.where(flags, value, far), value.axes), name=name).text

    def _categorical(self, law: Finite, rows: tuple[Axis, ...]) -> Call:
        if isinstance(law, OrderedLogistic):
            eta, cutpoints = self._parameter(law.location, rows), self.code(law.cutpoints).text
            return "OrderedLogistic", [f"eta={eta}", f"cutpoints={cutpoints}", "compute_p=False"]
        return "Categorical", [f"p={self._parameter(law.probabilities, rows, [law.axis])}"]


def plain_labels(labels: Sequence[Label]) -> list[Label]:
    """Labels as coordinates, with whole numbers as integers."""
    return [int(label) if not isinstance(label, str) and float(label).is_integer() else label for label in labels]


def _labels(labels: Sequence[Label]) -> list[str]:
    """The code of a list of coordinates, in pieces for `_mapping`."""
    plain = plain_labels(labels)
    if plain == list(range(len(plain))):
        return [f"np.arange({len(plain)})"]
    *others, last = map(_label, plain)
    return ["[", *(f"{item}, " for item in others), f"{last}]"]


def _label(label: Label) -> str:
    if not isinstance(label, str):
        return "".join(_array(np.array(label)))
    # JSON would write a character beyond 16 bits as two, which Python does not join.
    return json.dumps(label) if label.isascii() else ascii(label)


def _array(values: np.ndarray) -> list[str]:
    text = re.sub(r"\b(inf|nan)\b", r"np.\1", repr(values.tolist()))
    return re.split(r"(?<=, )", f"np.array({text})" if values.ndim else text)


def _mapping(name: str, entries: dict[str, list[str]]) -> str:
    """A dict whose values are given in pieces, between which a line may end."""
    lines = [f"{name} = {{"]
    for key, pieces in entries.items():
        lines.append(f'    "{key}": ')
        for piece in pieces:
            if len(lines[-1]) + len(piece) > WIDTH and lines[-1].endswith(", "):
                lines[-1:] = [lines[-1].rstrip(), " " * 8]
            lines[-1] += piece
        lines[-1] += ","
    return "\n".join([*lines, "}"])
