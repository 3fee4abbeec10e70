"""The one look of every figure. Colours are Okabe and Ito's; roles also differ by their dashes."""

from typing import Any

from specrunner.language.typeset_names import printable
from specrunner.outputs.document.charts import ChartMark

INK = "#222222"
FONT_SIZE = 9.0
# A generous mean width of a character, in inches: margins are reckoned from it, since measuring text is slow.
CHARACTER = FONT_SIZE * 0.6 / 72

SETTINGS: dict[Any, Any] = {
    "font.size": FONT_SIZE,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "text.parse_math": False,
    "text.color": INK,
    "svg.fonttype": "none",
    "svg.hashsalt": "specrunner",
    "savefig.dpi": 130,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#666666",
    "axes.titlesize": FONT_SIZE + 1,
    "axes.formatter.limits": (-4, 7),
    "xtick.color": "#444444",
    "ytick.color": "#444444",
    "xtick.labelsize": FONT_SIZE - 0.5,
    "ytick.labelsize": FONT_SIZE - 0.5,
    "legend.frameon": False,
    "path.simplify_threshold": 0.2,
}

_SERIES = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_DASHES = ("-", (0, (6, 1.5)), (0, (4, 1.2, 1, 1.2)), (0, (1, 1)))
_MARKERS = "osD^vPX"
_ROLES: dict[str, tuple[str, Any, float]] = {
    "posterior": (_SERIES[0], "-", 1.8),
    "prior": ("#777777", "--", 1.3),
    "observed": (INK, "-", 1.6),
    "replicate": (_SERIES[5], "-", 1.0),
    "approximation": (_SERIES[1], "--", 1.5),
    "reference": ("#777777", ":", 1.1),
}


def colour(mark: ChartMark) -> str:
    return _ROLES[mark.role][0] if mark.series is None else _SERIES[mark.series % len(_SERIES)]


def marker(mark: ChartMark) -> str:
    return _MARKERS[(mark.series or 0) % len(_MARKERS)]


def line(mark: ChartMark) -> dict[str, Any]:
    """Matplotlib's options for the mark as a line."""
    _, dashes, width = _ROLES[mark.role]
    if mark.series is not None and mark.role == "posterior":
        dashes = _DASHES[mark.series // len(_SERIES) % len(_DASHES)]
    return {"color": colour(mark), "linestyle": dashes, "linewidth": width}


def shortened(text: str, most: int) -> str:
    """The text cut to `most` characters in the middle, since labels often differ only at their ends."""
    text = printable(text)
    return text if len(text) <= most else f"{text[: (most - 1) // 2]}…{text[-(most // 2) :]}"
