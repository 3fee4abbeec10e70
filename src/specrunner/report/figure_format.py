"""Which kind of file suits a chart. Asking needs no Matplotlib."""

from typing import Literal

import numpy as np

from specrunner.outputs.charts import Chart, Curve, Points

type FigureFormat = Literal["svg", "png"]

_MOST_POINTS = 3_000
_MOST_VERTICES = 40_000


def best_format(chart: Chart) -> FigureFormat:
    """SVG is quicker to write and sharp in print; with very many marks a PNG is smaller and quicker to open."""
    marks = [mark for panel in chart.panels if panel for mark in panel.marks]
    points = sum(np.size(mark.x) for mark in marks if isinstance(mark, Points))
    vertices = sum(np.size(mark.y) for mark in marks if isinstance(mark, Curve))
    return "png" if points > _MOST_POINTS or vertices > _MOST_VERTICES else "svg"
