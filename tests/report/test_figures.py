import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from report.sample_report import diagram, forest_chart, other_charts, posterior_chart, trace_chart

from specrunner.outputs.document import charts as c
from specrunner.report.figures.panels import chart_figure
from specrunner.report.painter import Painter, best_format

pytestmark = pytest.mark.filterwarnings("error")


def svg(drawable):
    return Painter().draw({"a.svg": drawable})["a.svg"]


def texts(drawable):
    return [element.text for element in ElementTree.fromstring(svg(drawable)).findall(".//{*}text")]


def test_every_kind_is_drawn_with_its_labels():
    sweep, kinds, pairs = map(texts, other_charts())
    assert {"prior", "n = 5", "θ"} <= set(sweep) and {"no rain", "row 7"} <= set(kinds) and "α" in pairs
    assert "taste" in texts(diagram())


def test_all_of_300_rows_are_named():
    assert sum(text.startswith("a[county") for text in texts(forest_chart(300))) == 300


def test_labels_stay_text():
    label = r"$\oops$ <&> 身長"
    found = texts(c.Chart("c", (c.Panel((c.Curve([0, 1], [0, 1], label="_first"),), label + "\x00"),)))
    assert label + "�" in found and "_first" in found


@pytest.mark.parametrize("y", [[], [1], [np.nan, np.nan], [np.inf, 1], [0, 0], [1e308, -1e308]])
def test_degenerate_data_still_give_a_figure(y):
    x = np.arange(len(y))
    marks = (c.Curve(x, y), c.Band(x, 0, y), c.Stems(x, y), c.Points(x, y), c.Histogram(np.arange(len(y) + 1), y))
    marks += (c.Intervals(("a", "b")[: len(y)], y, y, y),)
    panels = tuple(c.Panel((mark,), "title", y_ticks=False, x_range=(1, 1)) for mark in marks)
    assert texts(c.Chart("c", panels)).count("title") == len(marks)


def test_a_long_trace_keeps_its_extremes():
    chart = trace_chart()
    drawn, draws = chart_figure(chart).axes[0].lines[0].get_ydata(), chart.panels[0].marks[0].y
    assert len(drawn) < len(draws) and (drawn.min(), drawn.max()) == (draws.min(), draws.max())


def test_only_a_dense_scatter_is_a_png():
    scatter = c.Chart("c", (c.Panel((c.Points(np.arange(5000), np.arange(5000)),)),))
    assert (best_format(scatter), best_format(posterior_chart())) == ("png", "svg")


def test_the_user_s_own_settings_neither_matter_nor_change():
    plain = svg(forest_chart(3))
    with matplotlib.rc_context({"axes.facecolor": "red", "text.usetex": True}):
        assert svg(forest_chart(3)) == plain
        assert matplotlib.rcParams["text.usetex"]


def test_the_second_process_draws_the_same_bytes_and_its_loss_is_survived(tmp_path):
    script = f"""
import sys
sys.path.insert(0, {str(Path(__file__).parents[1])!r})
import os
os.cpu_count = lambda: 2
from report.sample_report import forest_chart
from specrunner.report.painter import Painter
with Painter(parallel=True) as painter:
    there = painter.draw({{"a.svg": forest_chart(3)}})
    assert "matplotlib" not in sys.modules
    painter._worker._process.kill()
    assert painter.draw({{"a.svg": forest_chart(3)}}) == there
    assert "matplotlib.pyplot" not in sys.modules
sys.stdout.buffer.write(there["a.svg"])
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, cwd=tmp_path, check=True)
    assert done.stdout == svg(forest_chart(3))
