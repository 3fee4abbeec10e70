"""A figure that is drawn on again has the same bytes as a new one."""

import random

import numpy as np

from specrunner.outputs.document.charts import Band, Chart, Curve, Histogram, Panel, Points, ReferenceLine, Stems
from specrunner.report.figures import panels
from specrunner.report.figures.canvas import drawn


def random_chart(rng):
    x = rng.choice([0, 1e6]) + rng.choice([1e-3, 1, 1e4]) * np.arange(6)
    y = rng.choice([1e-7, 1, np.nan]) * np.array([rng.random() for _ in x])
    marks = [Curve(x, y, label="a"), Band(x, 0, y), Points(x, y, names=((0, "n"),)), Stems(x, y), ReferenceLine(x[1])]
    chosen = tuple(rng.sample([*marks, Histogram(x, y[1:])], rng.randint(1, 3)))
    ranges = {"x_range": rng.choice([None, (x[1], x[3])]), "y_range": rng.choice([None, None, (-1, 2)])}
    return Chart("c", (Panel(chosen, title=rng.choice(["t", "long " * 20]), **ranges),))


def test_earlier_charts_leave_no_trace():
    rng = random.Random(1)
    charts = [random_chart(rng) for _ in range(14)]
    for chart, again in zip(charts, [drawn(chart, "svg") for chart in charts], strict=True):
        panels._kept.cache_clear()
        assert drawn(chart, "svg") == again
