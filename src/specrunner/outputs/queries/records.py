"""A planned question: its queries, and the arithmetic on their results."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Literal

import numpy as np

from specrunner.frozen import frozen
from specrunner.graph.axes import Axis
from specrunner.graph.evaluation import constant_value
from specrunner.graph.labels import codes_of
from specrunner.graph.nodes import Node
from specrunner.language import syntax
from specrunner.model.build.decisions import decisions_in
from specrunner.model.expressions.scope import Requirement
from specrunner.model.records import Model
from specrunner.outputs.analysis import Analysis
from specrunner.posterior.estimate import Estimate
from specrunner.posterior.interface import Posterior
from specrunner.posterior.measured import Marginal, Measured

ENDS = Axis("end", range(2))
NOT_OF_THE_POSTERIOR = ("MLE", "Fisher", "Constant")  # these kinds of query

type Approximation = Callable[[Model, Posterior], Posterior]


@frozen
class View:
    """Which distribution a query asks: the posterior or the prior, and perhaps an approximation to it."""

    before_data: bool = False
    approximation: Approximation | None = None


@frozen
class QueryKind:
    """The rules of one capitalised function. Its arguments are declared in `language.functions`.

    `measure` gives the numbers that arithmetic can use. `describe` gives the answer if the query is the whole question,
    with closed forms as text if its flag is set. `hint` says what to write where a number is needed and none is given.
    `check` raises for a subject, as written and as lowered, that this query cannot take.
    With `takes_observed` it may be asked of plain data, and with `needs_data` it cannot stand inside `Prior`.
    One that takes "a question" gets it unanswered, as `Query.inner`. `complete` has the last word on a planned query.
    One that `decides` chooses the decisions in that question, which then are not open outside it.
    """

    measure: Callable[["Query"], Measured] | None = None
    describe: Callable[["Query", bool], Estimate] | None = None
    takes: Literal["numbers", "events", "numbers or labels", "a question"] = "numbers"
    gives: Literal["numbers", "values of the subject", "intervals"] = "numbers"
    hint: str = ""
    check: Callable[[syntax.Expression, Node], None] | None = None
    takes_observed: bool = False
    needs_data: bool = False
    decides: bool = False
    complete: Callable[["Query"], "Query"] | None = None


@frozen
class Query:
    """One capitalised call. `result` stands for its value in the rest of the question.

    `subjects` are the expressions asked about, and `setting` is the level, the quantile or the place of a density.
    """

    call: syntax.Call
    rules: QueryKind
    analysis: Analysis
    result: Node
    subjects: tuple[Node, ...]
    setting: Node | None
    given: Node
    view: View
    inner: "QuestionPlan | None" = None

    @property
    def before_data(self) -> bool:
        return self.view.before_data

    @property
    def model(self) -> Model:
        """The model that is asked: inside `Prior(...)`, without its likelihood."""
        return replace(self.analysis.model, observations=()) if self.before_data else self.analysis.model

    @property
    def kind(self) -> str:
        """The function's name, which is its key in `QUERY_KINDS`."""
        return self.call.function.name

    @property
    def nodes(self) -> list[Node]:
        return [*self.subjects, self.given, *([self.setting] if self.setting else [])]

    @property
    def f(self) -> Node:
        """The first subject, with any labels as their codes."""
        return codes_of(self.subjects[0])

    @property
    def posterior(self) -> Posterior:
        """The distribution that is asked: inside `Prior(...)`, the prior."""
        true = self.analysis.prior if self.before_data else self.analysis.posterior
        approximation = self.view.approximation
        return self.analysis.once(self.view, lambda: approximation(self.model, true)) if approximation else true

    def marginal(self) -> Marginal:
        return self.posterior.marginal(self.f, self.given)

    def setting_value(self) -> np.ndarray:
        assert self.setting
        return constant_value(self.setting)


@frozen
class QuestionPlan:
    """`root` is the question as arithmetic on the `queries`' results. Inner queries come before those that use them."""

    expression: syntax.Expression
    root: Node
    queries: tuple[Query, ...]
    requirements: tuple[Requirement, ...]

    @cached_property
    def decisions(self) -> list[Node]:
        """The decisions that the question leaves open."""
        return decisions_in([self.root, *(node for query in self.queries for node in query.nodes)])

    @property
    def whole(self) -> Query | None:
        """The query that is the whole question, if there is no arithmetic around it."""
        return next((query for query in self.queries if query.result is codes_of(self.root)), None)
