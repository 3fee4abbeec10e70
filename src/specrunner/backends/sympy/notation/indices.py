"""Letters for indices, sizes and statistics, none of which the spec has used for something else."""

import itertools
from collections.abc import Iterable

from specrunner.graph.axes import Axis, label_text
from specrunner.graph.evaluation import constant_value
from specrunner.language.syntax import Argument, Call, Name, Statement
from specrunner.language.typeset_names import index_latex, name_latex
from specrunner.model.build.ordering import names_of, needs
from specrunner.model.records import Model
from specrunner.model.statements.row_numbers import first_row_number


class Indices:
    """The letters of one model. Rows are counted from `first`: 1, or 0 as in the spec if their positions matter."""

    def __init__(self, model: Model) -> None:
        scenario = model.scenario
        statements = (*scenario.priors, *scenario.derived, *scenario.likelihood)
        self.taken = {name_latex(name) for s in statements for name in (*names_of(s), *needs(s))}
        self.names: dict[Axis, str] = {}
        self.counts: dict[Axis, str] = {}
        self._observed = {
            line.rows[0] for line in model.observations if len(line.rows) == 1 and line.rows[0].kind == "plain"
        }
        self.first = first_row_number(model)
        self._repeats = dict(filter(None, (_repeated(model, statement) for statement in scenario.derived)))

    def is_rows(self, axis: Axis) -> bool:
        """Whether the axis is indexed by counting, and not by labels."""
        return axis.holds_rows or axis in self._observed

    def fresh(self, candidates: Iterable[str]) -> str:
        """The first of these names that is free; failing that, the first with a number."""
        candidates = list(candidates)
        numbered = (f"{candidates[0].partition('_')[0].rstrip('0123456789')}_{k}" for k in itertools.count(1))
        name = next(name for name in itertools.chain(candidates, numbered) if name_latex(name) not in self.taken)
        self.taken.add(name_latex(name))
        return name

    def name(self, axis: Axis) -> str:
        """The name of the axis's index."""
        if axis not in self.names:
            self.names[axis] = self.fresh("ijkl" if self._is_observed(axis) else "jklh")
        return self.names[axis]

    def letter(self, axis: Axis) -> str:
        return name_latex(self.name(axis))

    def count(self, axis: Axis) -> str:
        """The LaTeX of the letter for the axis's length."""
        if axis not in self.counts:
            self.counts[axis] = name_latex(
                self._repeats.get(axis) or self.fresh("nNm" if self._is_observed(axis) else "JKL")
            )
        return self.counts[axis]

    def last(self, axis: Axis) -> str:
        """The LaTeX of the last row's index."""
        return self.count(axis) if self.first else f"{self.count(axis)} - 1"

    def label(self, axis: Axis, position: int) -> str:
        """The LaTeX of the index of one element."""
        is_counted = self.is_rows(axis) and isinstance(axis.labels, range)
        return str(position + self.first) if is_counted else index_latex(label_text(axis.labels[position]))

    def limits(self, axis: Axis) -> str:
        """What follows the underscore of a sum or product."""
        letter = self.letter(axis)
        return f"{{{letter}={self.first}}}^{{{self.last(axis)}}}" if self.is_rows(axis) else f"{{{letter}}}"

    def _is_observed(self, axis: Axis) -> bool:
        return self.is_rows(axis) or axis.name == "observed"


def _repeated(model: Model, statement: Statement) -> tuple[Axis, str] | None:
    """The axis of x and the name n, if the statement is like `x: repeat(3, n)`."""
    match statement.value:
        case Call(Name("repeat"), (_, Argument(Name(count)))) if count in model.values:
            axes, times = model.values[names_of(statement)[0]].axes, model.values[count]
            if len(axes) == 1 and not times.axes and constant_value(times) == len(axes[0]):
                return axes[0], count
    return None
