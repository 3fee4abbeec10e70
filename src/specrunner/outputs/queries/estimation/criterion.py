"""A question as a function of its decisions: its value at each choice, and when two choices can be told apart."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from specrunner import budgets
from specrunner.errors import NoAnswer
from specrunner.graph import elementwise as op
from specrunner.graph.arrays import element, substitute
from specrunner.graph.axes import Label, label_text
from specrunner.graph.evaluation import Evaluator
from specrunner.graph.labels import label_at
from specrunner.graph.nodes import ONE, Node, Symbol, in_order, number, unknown, unknowns_of, walk
from specrunner.model.build.decisions import decisions_in
from specrunner.model.records import Model
from specrunner.numerics.optimum import Point
from specrunner.numerics.roots import local_maxima
from specrunner.outputs.queries import quantities
from specrunner.outputs.queries.answer import query_results
from specrunner.outputs.queries.estimation.bayes_estimates import StandardLoss, standard_loss
from specrunner.outputs.queries.measures import measure
from specrunner.outputs.queries.propagation import propagated, unmeasured
from specrunner.outputs.queries.records import Query, QueryKind, QuestionPlan
from specrunner.posterior.measured import Measured

_MEANS = ("E", "P")
_QUANTILES, _MOST_CANDIDATES, _FEW_LANDMARKS = 51, 300, 16


def option_label(decision: Node, value: float, model: Model) -> Label:
    """The label, or the number, that a value of the decision stands for."""
    return label_at(model.values[decision.symbol.name], value)


def choice_text(decisions: Sequence[Node], point: Point, model: Model) -> str:
    """Such as `action = treat, dose = 2`."""
    labels = (option_label(each, float(f"{x:.6g}"), model) for each, x in zip(decisions, point, strict=True))
    return ", ".join(f"{each.symbol.name} = {label_text(x)}" for each, x in zip(decisions, labels, strict=True))


def element_plan(plan: QuestionPlan, index: tuple[int, ...]) -> QuestionPlan:
    """The plan of one element of a question, which computes no other if the question is one query."""
    whole = plan.whole
    if whole and index and all(subject.axes == plan.root.axes for subject in whole.subjects):
        result = unknown(Symbol(whole.result.symbol.name))
        one = replace(whole, result=result, subjects=tuple(element(subject, index) for subject in whole.subjects))
        return replace(plan, root=result, queries=tuple(one if each is whole else each for each in plan.queries))
    return replace(plan, root=element(plan.root, index)) if index else plan


def compared_with(decision: Node, nodes: Sequence[Node]) -> list[Node]:
    """The values that meet the decision in the nodes, and the unknowns there: a best decision is often near one."""
    parts = [arg for node in walk(nodes) if decision in node.unknowns for arg in node.args]
    free = [part for part in (*parts, *in_order(unknowns_of(nodes))) if not decisions_in([part])]
    return list(dict.fromkeys(part for part in free if part.op != "text"))


class Criterion:
    """A point has a value for each of `plan.decisions`. Each is measured once."""

    def __init__(self, plan: QuestionPlan) -> None:
        self.plan, self.decisions = plan, plan.decisions
        self._results: dict[Point, dict[Node, Measured]] = {}
        self._values: dict[Point, Measured] = {}
        self.closed_forms: dict[float, Node] = {}  # of those values of a decision that a float only comes near

    def exactly(self, value: float) -> Measured:
        """A value of a decision, without error."""
        return Measured(np.array(value), np.zeros(()), self.closed_forms.get(value) or number(value))

    def at(self, point: Point) -> Measured:
        if point not in self._values:
            known = dict(zip(self.decisions, map(self.exactly, point), strict=True))
            try:
                self._results[point] = query_results(self.plan, known)
                self._values[point] = propagated(self.plan.root, self._results[point])
            except NoAnswer as reason:
                self._values[point] = unmeasured(self.plan.root.shape, str(reason))
        return self._values[point]

    def noise(self, a: Point, b: Point) -> float:
        """The least difference between the values at two points that is not due to their errors."""
        first, second = self.at(a), self.at(b)
        apart = float(np.nan_to_num(first.error + second.error))
        if not (first.drawn or second.drawn):
            return apart
        paired = self._paired_error(a, b) if np.isfinite(first.value + second.value) else np.nan
        return budgets.DECISION_STANDARD_ERRORS * float(np.fmin(apart, paired))

    def _paired_error(self, a: Point, b: Point) -> float:
        """The error of the difference between two points, most of which cancels since they share their draws."""
        at_a, at_b = (dict(zip(self.decisions, map(number, point), strict=True)) for point in (a, b))
        known, moved = dict(self._results[a]), dict(at_b)
        for query in self.plan.queries:
            if moved.keys().isdisjoint(unknowns_of(query.nodes)):
                continue
            if not self._is_plain_mean(query):
                return np.nan
            change = unknown(Symbol("change"), query.result.axes)
            moved[query.result] = op.add(query.result, change)
            paired = op.arranged(op.sub(substitute(query.f, at_b), substitute(query.f, at_a)), query.f.axes)
            known[change] = measure(replace(query, rules=QueryKind(quantities.mean), subjects=(paired,)), {})
        difference = op.sub(substitute(self.plan.root, moved), substitute(self.plan.root, at_a))
        return float(propagated(difference, known).error)

    def _is_plain_mean(self, query: Query) -> bool:
        results = {each.result for each in self.plan.queries}
        return query.kind in _MEANS and not decisions_in([query.given]) and results.isdisjoint(unknowns_of(query.nodes))

    def standard_loss(self, sign: int, choice: Point) -> StandardLoss | None:
        """The form of what `sign` times the question loses by the one real decision, which is NaN in `choice`."""
        mean, real = self.plan.whole, [each for each in self.decisions if not each.symbol.discrete]
        if not (mean and len(self.plan.queries) == len(real) == 1 and self._is_plain_mean(mean)):
            return None
        if any(real[0] in each.holds.unknowns for each in self.plan.requirements):
            return None
        options = {d: number(x) for d, x in zip(self.decisions, choice, strict=True) if d.symbol.discrete}
        return standard_loss(op.mul(-sign, substitute(mean.f, options)), real[0])

    def landmarks(self, place: int, sign: int, others: Point | None) -> np.ndarray:
        """Values of a real decision near which `sign` times the question may be highest.

        Given the `others`, the values of all decisions, draws pick the likeliest of many candidates.
        """
        decision = self.decisions[place]
        candidates = self._candidates(decision)
        few = candidates[np.linspace(0, len(candidates) - 1, _FEW_LANDMARKS).astype(int)]
        if others is None or not all(self._is_plain_mean(each) and each.given is ONE for each in self.plan.queries):
            return few
        heights = sign * self._rough(
            dict(zip(self.decisions, others, strict=True)) | {decision: candidates}, len(candidates)
        )
        tops = np.flatnonzero(local_maxima(heights))
        tops = tops[np.argsort(-heights[tops])[:3]]
        return np.concatenate(
            [few[::3], candidates[np.add.outer(tops, [-4, 0, 4]).clip(0, len(candidates) - 1).ravel()]]
        )

    def _candidates(self, decision: Node) -> np.ndarray:
        """Quantiles of what the decision is compared with, with either sign; and even steps over a finite range."""
        low, high = decision.symbol.low, decision.symbol.high
        results = {query.result for query in self.plan.queries}
        found = [np.linspace(low, high, _QUANTILES) if np.isfinite(high - low) else np.clip([-1, 0, 1], low, high)]
        for query in self.plan.queries:
            nodes = [x for x in compared_with(decision, query.nodes) if results.isdisjoint(x.unknowns)]
            for draws in _draws(query, nodes):
                quantiles = np.quantile(draws, np.linspace(0, 1, _QUANTILES), method="nearest")
                found += [quantiles, -quantiles]
        values = np.unique(np.concatenate(found))
        values = values[np.isfinite(values) & (values >= low) & (values <= high)]
        return values[:: 1 + len(values) // _MOST_CANDIDATES]

    @np.errstate(all="ignore")
    def _rough(self, choices: dict[Node, np.ndarray | float], count: int) -> np.ndarray:
        """The question at `count` choices, with each mean from a few draws."""
        bound = {decision: np.broadcast_to(values, count) for decision, values in choices.items()}
        means = {}
        for query in self.plan.queries:
            variables = in_order(query.f.unknowns - bound.keys())
            draws, evaluator = _draws(query, variables), Evaluator([query.f])
            size = len(draws[0]) if draws else 1
            at = (
                dict(zip(variables, draws, strict=True)) | {d: x[i : i + 1] for d, x in bound.items()}
                for i in range(count)
            )
            means[query.result] = np.array([evaluator.over(each, size)[0].mean(axis=0) for each in at])
        return Evaluator([self.plan.root]).over(bound | means, count)[0]


def _draws(query: Query, nodes: Sequence[Node]) -> list[np.ndarray]:
    return query.posterior.draws(nodes, budgets.DECISION_LANDMARK_DRAWS) if nodes else []
