"""Figures as data: a grid of panels holding marks. Marks carry a role, never a colour.

| Plot | Marks |
|---|---|
| posterior, laplace | `Curve` or `Stems` for each law, `Band` from 0 under the interval, `Stems` for a point mass |
| forest, compare | `Intervals`, one per scenario, and a `ReferenceLine` |
| trace | `Curve`, with one `series` per chain |
| pairs | `Points` below the diagonal, `Histogram` on it, `None` above |
| ppc, prior_predictive | one `Curve` with a row of `y` per replicate, or `Band`s and `Points` |
| fit, survival | `Points`, `Curve` and `Band`, with `steps` for Kaplan-Meier |
| Pareto k | `Points`, naming the influential rows, and a horizontal `ReferenceLine` |

All text is shown as it is, never read as LaTeX; `language.typeset_names.figure_name` turns `beta0` into `β₀`.
Values that are not finite leave a gap.
"""

from dataclasses import field
from typing import TYPE_CHECKING, Literal

from specrunner.frozen import frozen

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

type Role = Literal["posterior", "prior", "observed", "replicate", "approximation", "reference"]


@frozen(kw_only=True, eq=False)
class ChartMark:
    """Something drawn. `series` tells scenarios, chains or groups apart, and each `label` is in the legend once."""

    role: Role = "posterior"
    series: int | None = None
    label: str = ""


@frozen(eq=False)
class Curve(ChartMark):
    """A line, or one for each row of `y`. With `steps`, each value holds until the next `x`."""

    x: "ArrayLike"
    y: "ArrayLike"
    steps: bool = False


@frozen(eq=False)
class Band(ChartMark):
    """The area between `low` and `high`, either of which may be one number."""

    x: "ArrayLike"
    low: "ArrayLike"
    high: "ArrayLike"
    steps: bool = False


@frozen(eq=False)
class Stems(ChartMark):
    """Probability mass. Several in one panel are set side by side; beside a density they show their mass in figures."""

    x: "ArrayLike"
    mass: "ArrayLike"


@frozen(eq=False)
class Histogram(ChartMark):
    """Adjoining bars, with one more edge than heights."""

    edges: "ArrayLike"
    heights: "ArrayLike"


@frozen(eq=False)
class Points(ChartMark):
    """A scatter. `names` holds (position in `x`, text) for the few points worth naming."""

    x: "ArrayLike"
    y: "ArrayLike"
    names: tuple[tuple[int, str], ...] = ()


@frozen(eq=False)
class Intervals(ChartMark):
    """Labelled rows, from the top down. Repeat a row's label for each piece of a several-piece interval.

    Several in one panel share the rows whose labels agree.
    """

    rows: tuple[str, ...]
    centre: "ArrayLike"
    low: "ArrayLike"
    high: "ArrayLike"


@frozen(eq=False)
class ReferenceLine(ChartMark):
    """A line across the panel."""

    at: float
    horizontal: bool = False
    role: Role = field(default="reference", kw_only=True)


@frozen(eq=False)
class Panel:
    """One pair of axes. `categories` names the x positions 0, 1, ..., and `y_ticks=False` suits a density."""

    marks: tuple[ChartMark, ...]
    title: str = ""
    x_label: str = ""
    y_label: str = ""
    x_range: tuple[float, float] | None = None
    y_range: tuple[float, float] | None = None
    categories: tuple[str, ...] = ()
    log_x: bool = False
    y_ticks: bool = True


@frozen(eq=False)
class Chart:
    """A figure, and a block of the report. Its file is called after `name`, made safe and unique.

    Panels fill the grid row by row, and `None` leaves a cell empty. Each costs about 15 ms to draw, so beyond a dozen
    or two unknowns prefer one panel of `Intervals`.
    """

    name: str
    panels: tuple[Panel | None, ...]
    caption: str = ""
    columns: int | None = None
