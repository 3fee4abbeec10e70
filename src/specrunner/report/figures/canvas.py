"""From a chart or diagram to the bytes of its file: the same bytes every time, whatever the user's own settings."""

import io
import threading
import warnings
from typing import Any

import matplotlib

from specrunner.outputs.document.blocks import Diagram
from specrunner.outputs.document.charts import Chart
from specrunner.report.figures.graph import diagram_figure
from specrunner.report.figures.panels import chart_figure
from specrunner.report.figures.style import SETTINGS

_DEFAULTS = {key: value for key, value in dict.items(matplotlib.rcParamsDefault) if not key.startswith("backend")}
_OPTIONS: dict[str, dict[str, Any]] = {
    "svg": {"metadata": {"Date": None, "Creator": None}},
    "png": {"metadata": {"Software": None}, "pil_kwargs": {"compress_level": 3}},
}
# Settings and figures are shared between threads.
_DRAWING = threading.Lock()


def drawn(drawable: Chart | Diagram, file_format: str) -> bytes:
    file = io.BytesIO()
    with _DRAWING, matplotlib.rc_context(_DEFAULTS | SETTINGS), warnings.catch_warnings():
        # Text in an SVG is set by the viewer, whose fonts cover more scripts than Matplotlib's.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = chart_figure(drawable) if isinstance(drawable, Chart) else diagram_figure(drawable)
        figure.savefig(file, format=file_format, **_OPTIONS[file_format])
    return file.getvalue()
