"""Axes: what the elements of an array are called."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import Literal

from specrunner.frozen import frozen

type Label = str | float


@frozen(eq=False)
class Axis:
    """Arrays line up by the identity of their axes.

    A `plain` axis takes the labels of whatever it meets, a `keyed` one (of a mapping) is matched label by label,
    and a `named` one lines up only with itself. A square matrix has an axis and its twin.
    """

    name: str
    labels: Sequence[Label]
    kind: Literal["plain", "keyed", "named"] = "named"
    holds_rows: bool = False
    twin_of: "Axis | None" = None

    def __len__(self) -> int:
        return len(self.labels)

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        return f"<{'twin of ' if self.twin_of else ''}{self.name or 'list'} {len(self)}>"

    @property
    def base(self) -> "Axis":
        return self.twin_of or self

    @cached_property
    def twin(self) -> "Axis":
        return self.twin_of or replace(self, holds_rows=False, twin_of=self)

    @cached_property
    def position_of(self) -> dict[Label, int]:
        return {label: position for position, label in enumerate(self.labels)}

    def describe(self) -> str:
        """`12 rows`, or `3 values by school`, for a message."""
        if self.holds_rows:
            return f"{len(self)} rows"
        return f"{len(self)} values by {self.name}" if self.name else f"{len(self)} values"


def fresh_axis(size: int, name: str = "") -> Axis:
    """An axis that lines up with nothing else."""
    return Axis(name, range(size))


def union(groups: Iterable[Sequence[Axis]]) -> tuple[Axis, ...]:
    """The axes of an elementwise result: those of an operand that has them all, else rows first."""
    operands = [axes for axes in groups if axes]
    if len(operands) < 2:
        return tuple(*operands)
    together = tuple(dict.fromkeys(axis for axes in operands for axis in axes))
    for axes in operands:
        if len(axes) == len(together):
            return tuple(axes)
    return tuple(sorted(together, key=lambda axis: not axis.holds_rows))


def label_text(label: Label) -> str:
    return label if isinstance(label, str) else f"{label:.15g}"


def element_labels(axes: Sequence[Axis]) -> list[str]:
    """`1, F` for each element, in C order."""
    return [", ".join(map(label_text, labels)) for labels in product(*(axis.labels for axis in axes))]


def element_names(name: str, axes: Sequence[Axis]) -> list[str]:
    return [f"{name}[{label}]" for label in element_labels(axes)] if axes else [name]
