"""Letters for indices, sizes and statistics, none of which the spec has used for something else."""

import itertools
from collections.abc import Iterable

from specrunner.language.typeset_names import name_latex
from specrunner.model.axes import Axis
from specrunner.model.ordering import names_of, needs
from specrunner.model.records import Model


class Indices:
    def __init__(self, model: Model) -> None:
        scenario = model.scenario
        statements = (*scenario.priors, *scenario.derived, *scenario.likelihood)
        self.taken = {name_latex(name) for s in statements for name in (*names_of(s), *needs(s))}
        self.names: dict[Axis, str] = {}
        self.counts: dict[Axis, str] = {}

    def fresh(self, wishes: Iterable[str]) -> str:
        """The first of these names that is free; failing that, the first with a number."""
        wishes = list(wishes)
        numbered = (f"{wishes[0].partition('_')[0].rstrip('0123456789')}_{k}" for k in itertools.count(1))
        name = next(name for name in itertools.chain(wishes, numbered) if name_latex(name) not in self.taken)
        self.taken.add(name_latex(name))
        return name

    def name(self, axis: Axis) -> str:
        if axis not in self.names:
            self.names[axis] = self.fresh("ijkl" if _is_rows(axis) else "jklh")
        return self.names[axis]

    def letter(self, axis: Axis) -> str:
        return name_latex(self.name(axis))

    def count(self, axis: Axis) -> str:
        if axis not in self.counts:
            self.counts[axis] = name_latex(self.fresh("nNm" if _is_rows(axis) else "JKL"))
        return self.counts[axis]

    def limits(self, axis: Axis) -> str:
        """What follows the underscore of a sum or product."""
        return f"{{{self.letter(axis)}=1}}^{{{self.count(axis)}}}" if axis.holds_rows else f"{{{self.letter(axis)}}}"


def _is_rows(axis: Axis) -> bool:
    return axis.holds_rows or axis.name == "observed"
