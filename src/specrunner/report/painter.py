"""Drawing figures, here or in a second process that loads Matplotlib while the model is being solved."""

import os
import sys
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Self

import numpy as np

from specrunner.child_process import LOST, Child, serve
from specrunner.outputs.document.blocks import Diagram
from specrunner.outputs.document.charts import Chart, Curve, Panel, Points

type Drawable = Chart | Diagram

_MOST_POINTS_IN_SVG = 3_000


def best_format(chart: Chart) -> str:
    """`svg`, which is quick to write and sharp in print; or `png`, which is smaller for very many points."""
    marks = [mark for panel in chart.panels if panel for mark in panel.marks]
    points = sum(np.size(mark.x) for mark in marks if isinstance(mark, Points))
    return "png" if points > _MOST_POINTS_IN_SVG else "svg"


def _draw_here(drawables: Mapping[str, Drawable]) -> dict[str, bytes]:
    from specrunner.report.figures.canvas import drawn

    return {name: drawn(drawable, "png" if name.endswith(".png") else "svg") for name, drawable in drawables.items()}


class Painter:
    """Draws figures. `with Painter(parallel=True)` starts a second process, so enter it as early as possible.

    Where it could not help (Matplotlib is loaded already, this is a notebook, there is one core) or fails, drawing is
    done here.
    """

    def __init__(self, parallel: bool = False) -> None:
        self._parallel = parallel
        self._worker: Child | None = None
        # One thread does all the talking, so that requests and replies stay in step whatever interrupts this one.
        self._requests = ThreadPoolExecutor(max_workers=1)
        self._begun: dict[tuple[int, str], Future[tuple[Drawable, bytes]]] = {}

    def __enter__(self) -> Self:
        if self._parallel and (os.cpu_count() or 1) > 1 and not {"matplotlib.figure", "ipykernel"} & sys.modules.keys():
            with suppress(OSError):
                self._worker = Child(__name__)
        return self

    def __exit__(self, *_: object) -> None:
        if worker := self._worker:
            self._worker = None
            worker.end(partial(self._requests.shutdown, cancel_futures=True))

    def begin(self, chart: Chart) -> None:
        """Have the second process start on a chart that `draw` will be asked for, while this one goes on."""
        if self._worker:
            suffix = best_format(chart)
            self._begun[id(chart), suffix] = self._requests.submit(_request, self._worker, f".{suffix}", chart)

    def draw(self, drawables: Mapping[str, Drawable]) -> dict[str, bytes]:
        """The content of each file, in the format that its name ends in."""
        begun, self._begun = self._begun, {}
        if self._worker:
            pending = {
                name: begun.get((id(each), name[-3:])) or self._requests.submit(_request, self._worker, name, each)
                for name, each in drawables.items()
            }
            try:
                return {name: future.result()[1] for name, future in pending.items()}
            except LOST:
                self.__exit__()
        return _draw_here(drawables) if drawables else {}


def _request(worker: Child, name: str, drawable: Drawable) -> tuple[Drawable, bytes]:
    """The drawable and its file's content. Keeping the drawable keeps its id from being reused."""
    return drawable, worker.ask({name: drawable})[name]


if __name__ == "__main__":
    # A first small figure loads the fonts and the backend.
    _draw_here({"warm.svg": Chart("warm", (Panel((Curve([0, 1], [0, 1]),)),))})
    serve(_draw_here)
