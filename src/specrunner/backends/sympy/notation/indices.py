"""Letters for indices, sizes and statistics, none of which the spec has used for something else."""

import itertools
from collections.abc import Iterable

from specrunner.graph.axes import Axis
from specrunner.graph.evaluation import constant_value
from specrunner.language.syntax import Argument, Call, Name, Statement
from specrunner.language.typeset_names import name_latex
from specrunner.model.build.ordering import names_of, needs
from specrunner.model.records import Model


class Indices:
    def __init__(self, model: Model) -> None:
        scenario = model.scenario
        statements = (*scenario.priors, *scenario.derived, *scenario.likelihood)
        self.taken = {name_latex(name) for s in statements for name in (*names_of(s), *needs(s))}
        self.names: dict[Axis, str] = {}
        self.counts: dict[Axis, str] = {}
        self._observed = {
            line.rows[0] for line in model.observations if len(line.rows) == 1 and line.rows[0].kind == "plain"
        }
        self._repeats = dict(filter(None, (_repeated(model, statement) for statement in scenario.derived)))

    def is_rows(self, axis: Axis) -> bool:
        """Whether its index runs from 1 to n."""
        return axis.holds_rows or axis in self._observed

    def fresh(self, wishes: Iterable[str]) -> str:
        """The first of these names that is free; failing that, the first with a number."""
        wishes = list(wishes)
        numbered = (f"{wishes[0].partition('_')[0].rstrip('0123456789')}_{k}" for k in itertools.count(1))
        name = next(name for name in itertools.chain(wishes, numbered) if name_latex(name) not in self.taken)
        self.taken.add(name_latex(name))
        return name

    def name(self, axis: Axis) -> str:
        if axis not in self.names:
            self.names[axis] = self.fresh("ijkl" if self._is_observed(axis) else "jklh")
        return self.names[axis]

    def letter(self, axis: Axis) -> str:
        return name_latex(self.name(axis))

    def count(self, axis: Axis) -> str:
        if axis not in self.counts:
            self.counts[axis] = name_latex(
                self._repeats.get(axis) or self.fresh("nNm" if self._is_observed(axis) else "JKL")
            )
        return self.counts[axis]

    def limits(self, axis: Axis) -> str:
        """What follows the underscore of a sum or product."""
        return f"{{{self.letter(axis)}=1}}^{{{self.count(axis)}}}" if self.is_rows(axis) else f"{{{self.letter(axis)}}}"

    def _is_observed(self, axis: Axis) -> bool:
        return self.is_rows(axis) or axis.name == "observed"


def _repeated(model: Model, statement: Statement) -> tuple[Axis, str] | None:
    """After `x: repeat(3, n)`, the spec's n is the length of x."""
    match statement.value:
        case Call(Name("repeat"), (_, Argument(Name(count)))) if count in model.values:
            axes, times = model.values[names_of(statement)[0]].axes, model.values[count]
            if len(axes) == 1 and not times.axes and constant_value(times) == len(axes[0]):
                return axes[0], count
    return None
