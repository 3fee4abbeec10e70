"""Which kind of file suits a chart. Asking needs no Matplotlib."""

from typing import Literal

import numpy as np

from specrunner.outputs.document.charts import Chart, Points

type FigureFormat = Literal["svg", "png"]

_MOST_POINTS = 3_000


def best_format(chart: Chart) -> FigureFormat:
    """SVG is quicker to write and sharp in print; with very many points a PNG is smaller and quicker to open."""
    marks = [mark for panel in chart.panels if panel for mark in panel.marks]
    points = sum(np.size(mark.x) for mark in marks if isinstance(mark, Points))
    return "png" if points > _MOST_POINTS else "svg"
