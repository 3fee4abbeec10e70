"""A program in Stan, with its data. The log density is ours up to a constant."""

import json
import re
from collections.abc import Sequence
from functools import partial, reduce

import numpy as np

from specrunner.backends.programs.program import (
    OrderedLogistic,
    Program,
    Spelling,
    Unstated,
    ZeroSum,
    has_whole_bounds,
    spelling,
    state_positions,
)
from specrunner.backends.programs.stan_expressions import Place, StanExpressions, indexed
from specrunner.backends.programs.writer import SUM
from specrunner.elimination.factors import always_true
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import reduce_over, without
from specrunner.graph.axes import Axis, label_text
from specrunner.graph.evaluation import constant_value
from specrunner.graph.nodes import INFINITY, MINUS_INFINITY, ZERO, Node, unknowns_of
from specrunner.model.distributions import Distribution, Finite, Mixture, Ordered, Point, Truncated
from specrunner.model.records import Observation, Prior

_SHAPES = {"simplex": "simplex", "correlation": "corr_matrix", "definite": "cov_matrix"}
_LABELS_SHOWN = 12
_SUM_IT_OUT = "Stan's parameters are continuous. Sum it out with a Mixture in the likelihood, or use pymc."


class StanProgram(StanExpressions):
    """The blocks of one program. `variables` has the name of the parameter that stands for each unknown."""

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        parameters, transformed, generated = list[str](), list[str](), list[str]()
        self.model: list[str] = []
        priors = self._priors()
        for prior in priors:
            with self.stating(prior.unknown.symbol.name, prior.span):
                parameters.append(self._parameter(prior))
        self.variables, self.definitions = dict(self.known), transformed
        for prior in priors:
            with self.stating(prior.unknown.symbol.name, prior.span):
                self._prior(prior.unknown, prior.distribution)
        for name, term, span in program.potentials:
            with self.stating(name, span):
                self._increment(term)
        for line in program.lines:
            if line.counted.value.size:
                with self.stating(f"{line.name}_observed" if line.imputed else line.name, line.whole.statement.span):
                    self._observe(line.counted)
        self.definitions = generated
        for name, node, span in program.derived:
            if (
                name not in {*self.defined, *(line.name for line in program.lines)}
                and node.unknowns <= self.variables.keys()
            ):
                with self.stating(name, span):
                    self.define(name, node)
        self.blocks = {
            "data": self._declarations(),
            "parameters": parameters,
            "transformed parameters": transformed,
            "model": self.model,
            "generated quantities": generated,
        }

    def text(self) -> str:
        blocks = [(name, lines) for name, lines in self.blocks.items() if lines or name == "model"]
        return "".join(f"{name} {{\n{''.join(f'  {line}\n' for line in lines)}}}\n" for name, lines in blocks)

    def data_json(self) -> str:
        """The data, as CmdStan reads them."""
        values: dict[str, object] = {name: len(axis) for axis, name in self.sizes.items()}
        values |= {name: (x.values + 1 if x.kind == "index" else x.values).tolist() for name, x in self.data.items()}
        texts = {name: re.sub(r"-?Infinity|NaN", r'"\g<0>"', json.dumps(value)) for name, value in values.items()}
        return "{\n" + ",\n".join(f'  "{name}": {text}' for name, text in texts.items()) + "\n}\n"

    def _declarations(self) -> list[str]:
        lines = [f"int<lower=0> {name};{_legend(axis)}" for axis, name in self.sizes.items()]
        for name, (values, axes, kind) in self.data.items():
            if kind == "real":
                lines.append(f"{self.type_of(axes)} {name};")
            else:
                bounds = "<lower=1>" if kind == "index" else "<lower=0>" if (values >= 0).all() else ""
                lines.append(f"{self.type_of(axes, bounds, 'int', rank=0)} {name};")
        return lines

    def _priors(self) -> list[Prior]:
        """All priors but those of missing counts on which nothing depends, which sum to one."""
        laws = [*(p.distribution for p in self.program.priors), *(x.counted.distribution for x in self.program.lines)]
        used = unknowns_of(
            [*(node for law in laws for node in law.nodes()), *(x for _, x, _ in self.program.potentials)]
        )
        return [
            p for p in self.program.priors if not (p.imputed and _has_mass(p.distribution) and p.unknown not in used)
        ]

    def _parameter(self, prior: Prior) -> str:
        variable, law, name = prior.unknown, prior.distribution, prior.unknown.symbol.name
        if _has_mass(law):
            what = f"the missing values of {name}, which are" if prior.imputed else f"{name}, which is"
            raise Unstated(f"{what} discrete{'' if law.discrete else ' in part'}", _SUM_IT_OUT)
        if variable.axes[len(variable.axes) - len(law.event) :] != law.event:
            raise Unstated("a vector that does not lie along the last axis")
        if isinstance(law, ZeroSum):
            if len(variable.axes) > 2:
                raise Unstated("effects that sum to zero along three axes")
            kind = self.type_of(variable.axes, core="sum_to_zero_" + ("vector", "matrix")[len(variable.axes) - 1])
        elif isinstance(law, Ordered):
            if law.support() not in ((MINUS_INFINITY, INFINITY), (ZERO, INFINITY)):
                raise Unstated("an ordered vector with bounds, other than a positive one")
            kind = self.type_of(
                variable.axes, core="positive_ordered" if law.support()[0] is ZERO else "ordered", rank=1
            )
        elif variable.symbol.region in _SHAPES:
            kind = self.type_of(variable.axes, core=_SHAPES[variable.symbol.region], rank=len(law.event))
        else:
            ends = zip(("lower", "upper"), map(op.without_broadcast, law.support()), strict=True)
            bounds = [f"{end}={self._bound(x, variable)}" for end, x in ends if x not in (MINUS_INFINITY, INFINITY)]
            kind = self.type_of(variable.axes, f"<{', '.join(bounds)}>" if bounds else "")
        self.known[variable] = self.names.new(f"{name}_missing") if prior.imputed else self.own[name]
        return f"{kind} {self.known[variable]};"

    def _bound(self, end: Node, variable: Node) -> str:
        return self.stored(op.arranged(end, variable.axes)) if end.axes else self.element({}, end).text

    def _prior(self, variable: Node, law: Distribution) -> None:
        if isinstance(law, ZeroSum):
            sd = self.element({}, law.sd).text
            whole = self.known[variable] if len(variable.axes) == 1 else f"to_vector({self.known[variable]})"
            self.model.append(f"{whole} ~ normal(0, {sd});")
            # That counts every element, though the sums fix some of them.
            self._increment(op.mul(variable.size - int(np.prod(np.subtract(variable.shape, 1))), op.log(law.sd)))
            return
        law = law.base if isinstance(law, Ordered) else law
        if not self._sampling(variable, law):
            self._increment(op.spread(law.log_density(variable), without(variable.axes, law.event)))

    def _increment(self, term: Node) -> None:
        if term.unknowns:
            self.model += self.loop(term.axes, lambda at: f"target += {self.element(at, term).text};")

    def _observe(self, line: Observation) -> None:
        law = line.distribution
        if line.is_plain and self._sampling(line.value, law):
            return
        own = spelling(law, "stan", tails=line.censored is not ZERO)
        if own and (not own.folded if line.censored is not ZERO else always_true(law.allows(line.value))):
            self.model += self.loop(line.rows, partial(self._row, line, own))
        else:
            possible = reduce_over("min", line.possible(), law.event)
            self._increment(op.where(1 if always_true(possible) else possible, line.log_likelihood(), MINUS_INFINITY))

    def _row(self, line: Observation, own: Spelling, at: Place) -> str:
        """The statement for one row of a censored or weighted line."""
        law, arguments = line.distribution, ", ".join(self._arguments(at, own))
        added = f"target += {self.element(at, line.weights).at(SUM + 1)} * " if line.is_weighted else "target += "

        def value(end: Node) -> str:
            is_open = law.discrete and not end.unknowns and np.isinf(constant_value(end)).any()
            finite = op.where(op.compare("<", op.apply("abs", end), INFINITY), end, 0) if is_open else end
            return self._value(at, finite, law, own.shift)

        def call(kind: str, end: Node, step: str = "") -> str:
            return f"{own.name}_{kind}({value(end)}{step} | {arguments})"

        # Stan's tails part just above a count, so the lower end needs a step back.
        branches, back = [], " - 1" if law.discrete else ""
        for flags, lower, upper in line.intervals():
            if lower is MINUS_INFINITY:
                side, term = ("nowhere", "0") if upper is INFINITY else ("left", call("lcdf", upper))
            elif upper is INFINITY:
                side, term = "right", call("lccdf", lower, back)
            else:
                side, term = "between", f"log_diff_exp({call('lcdf', upper)}, {call('lcdf', lower, back)})"
            branches.append(f"if ({self.integer(at, flags, f'censored_{side}')}) {added}{term};")
        if line.is_weighted:
            exact = added + call("lpmf" if law.discrete else "lpdf", line.value)
        else:
            exact = f"{value(line.value)} ~ {own.name}({arguments})"
        return "\nelse ".join([*branches, f"{exact};"])

    def _sampling(self, value: Node, law: Distribution) -> bool:
        """Write that the value has this distribution, if Stan has it or its parts."""
        rows = without(value.axes, law.event)
        base = law.base if isinstance(law, Truncated) else law
        own = spelling(base, "stan", tails=base is not law)
        if own and (base is law or not law.discrete or self._is_cut_at_counts(law, own)):

            def statement(at: Place) -> str:
                cut = self._truncation(at, law) if base is not law else ""
                left = self._value(at, value, law, own.shift)
                return f"{left} ~ {own.name}({', '.join(self._arguments(at, own))}){cut};"

            lines = self.loop(rows, statement)
            takes_vectors = not law.event and base is law and own.name != "hypergeometric"
            self.model += self._vectorised(lines) if len(rows) == 1 and takes_vectors else lines
        elif isinstance(law, Finite):
            self.model += self.loop(rows, partial(self._categorical, value, law))
        elif isinstance(law, Mixture) and not law.has_atoms and all(map(_is_plain, law.components)):
            self.model += self.loop(rows, partial(self._mixture, value, law))
        else:
            return False
        return True

    def _is_cut_at_counts(self, law: Distribution, own: Spelling) -> bool:
        """Whether Stan's `T[a, b]` can state this truncation of a count."""
        ends = law.support()
        return own.shift is ZERO and has_whole_bounds(*ends) and not any(end.axes for end in ends)

    def _vectorised(self, lines: list[str]) -> list[str]:
        """A loop over one sampling statement as the statement alone, if it does no arithmetic on elements."""
        i = self.counters[0]
        value, arguments = re.split(r" ~ \w+\(", lines[1].strip().removesuffix(");"))
        terms = [value, *arguments.split(", ")]
        if all(re.fullmatch(rf"\w+\[({i}|\w+\[{i}\])\]", term) or not re.search(rf"\b{i}\b", term) for term in terms):
            return [lines[1].strip().replace(f"[{i}]", "")] if f"[{i}]" in value else lines
        return lines

    def _truncation(self, at: Place, law: Distribution) -> str:
        write = self.integer if law.discrete else lambda at, end: self.element(at, end).text
        return f" T[{', '.join('' if end in (MINUS_INFINITY, INFINITY) else write(at, end) for end in law.support())}]"

    def _value(self, at: Place, value: Node, law: Distribution, shift: Node = ZERO) -> str:
        """One row's value, less the shift by which Stan's distribution differs from ours."""
        value, rows = op.sub(value, shift), without(value.axes, law.event)
        if law.discrete or not value.unknowns:
            value = op.arranged(value, (*rows, *law.event))
            name = self.subject if shift is ZERO else f"{self.subject}_shifted"
            text = indexed(self.stored(value, "whole" if law.discrete else "real", name), rows, at)
            return f"to_vector({text})" if rows and len(law.event) == 1 and not law.discrete else text
        return self.part(at, value, law.event) if law.event else self.element(at, value).text

    def _arguments(self, at: Place, own: Spelling) -> list[str]:
        texts = []
        for name, value, whole, axes in own.arguments:
            self.role = name
            if axes:
                texts.append(self.part(at, value, axes))
            else:
                texts.append(self.integer(at, value) if whole else self.element(at, value).text)
        self.role = "constant"
        return texts

    def _categorical(self, value: Node, law: Finite, at: Place) -> str:
        state = indexed(self.stored(state_positions(law, value), "index", self.subject), value.axes, at)
        if isinstance(law, OrderedLogistic):
            return f"{state} ~ ordered_logistic({self.element(at, law.location).text}, {self.stored(law.cutpoints)});"
        return f"{state} ~ categorical({self.part(at, law.probabilities, [law.axis])});"

    def _mixture(self, value: Node, law: Mixture, at: Place) -> str:
        terms: list[str] = []
        for weight, part in law.weighted():
            term, own = self.element(at, op.log(weight)).text, spelling(part, "stan")
            if own:
                call = f"{self._value(at, value, part, own.shift)} | {', '.join(self._arguments(at, own))}"
                term += " + log(2)" if own.folded else ""
                term += f" + {own.name}_{'lpmf' if part.discrete else 'lpdf'}({call})"
            # Outside its support a component adds nothing, where Stan would reject the point.
            if isinstance(part, Point):
                test = f"{self._value(at, value, law)} == {self.element(at, part.value).at(SUM)}"
                term = f"{test} ? {term} : negative_infinity()"
            elif not always_true(allowed := reduce_over("min", part.allows(value), part.event)):
                if not allowed.unknowns:
                    allowed = op.apply("named", allowed, attr=f"{self.subject}_fits_{len(terms) + 1}")
                term = f"{self.condition(at, allowed).text} ? {term} : negative_infinity()"
            terms.append(term)
        return f"target += {reduce(lambda a, b: f'log_sum_exp({a},\n{" " * 22}{b})', terms)};"


def _has_mass(law: Distribution) -> bool:
    return law.discrete or (isinstance(law, Mixture) and law.has_atoms)


def _is_plain(component: Distribution) -> bool:
    return isinstance(component, Point) or spelling(component, "stan") is not None


def _legend(axis: Axis) -> str:
    """A comment with an axis's labels, in the order of Stan's indices. JSON's quoting keeps them on one line."""
    labels: Sequence[object] = axis.labels
    if isinstance(labels, range):
        return ""
    shown = ", ".join(json.dumps(label_text(label)[:40]) for label in axis.labels[:_LABELS_SHOWN])
    return f"  // {shown}{', ...' if len(axis) > _LABELS_SHOWN else ''}"
