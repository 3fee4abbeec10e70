"""A model's graph in layers, for pages where Mermaid cannot run."""

from graphlib import TopologicalSorter
from statistics import fmean
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch

from specrunner.outputs.document.blocks import Diagram
from specrunner.report.figures.style import CHARACTER, INK, shortened

_LAYER_HEIGHT = 0.85
_CLEARANCE = 0.33
_LONGEST_LABEL = 32
_BOXES: dict[str, dict[str, Any]] = {
    "unknown": {"boxstyle": "round,pad=0.55,rounding_size=1", "facecolor": "white"},
    "observed": {"boxstyle": "round,pad=0.55,rounding_size=1", "facecolor": "#cccccc"},
    "derived": {"boxstyle": "round,pad=0.55,rounding_size=0.2", "facecolor": "white", "linestyle": "--"},
    "constant": {"boxstyle": "square,pad=0.45", "facecolor": "#f2f2f2", "linewidth": 0},
}


def _layers(diagram: Diagram) -> list[list[str]]:
    """The nodes in rows from the top. Each sits just above its highest child, and near its children across the page."""
    children: dict[str, list[str]] = {node.name: [] for node in diagram.nodes}
    for parent, child in diagram.edges:
        children[parent].append(child)
    heights: dict[str, int] = {}
    for name in TopologicalSorter(children).static_order():
        heights[name] = max((heights[child] + 1 for child in children[name]), default=0)
    across: dict[str, float] = {}
    layers = []
    for height in range(max(heights.values(), default=-1) + 1):
        layer = [name for name in children if heights[name] == height]
        layer.sort(key=lambda name: fmean([across[child] for child in children[name]] or [0]))
        across |= {name: (position + 0.5) / len(layer) for position, name in enumerate(layer)}
        layers.append(layer)
    return layers[::-1]


def _bow(start: np.ndarray, end: np.ndarray, others: np.ndarray) -> float:
    """The gentlest curvature at which an arrow clears the other nodes. Places are complex numbers, in inches."""
    along = np.linspace(0, 1, 25)[:, None]

    def clearance(bow: float) -> float:
        arc = start + (end - start) * (along - 2j * bow * along * (1 - along))
        return float(np.abs(arc - others).min(initial=_CLEARANCE))

    return max((0.0, 0.2, -0.2, 0.45, -0.45), key=clearance)


def diagram_figure(diagram: Diagram) -> Figure:
    layers = _layers(diagram)
    labels = {node.name: shortened(node.label, _LONGEST_LABEL).center(3) for node in diagram.nodes}
    slots = [max(len(labels[name]) for name in layer) * CHARACTER + 0.55 for layer in layers]
    width = max([2.0, *(slot * len(layer) + 0.4 for slot, layer in zip(slots, layers, strict=True))])
    figure = Figure((width, _LAYER_HEIGHT * max(1, len(layers))))
    places = {
        name: ((position + 0.5) / len(layer), 1 - (depth + 0.5) / len(layers))
        for depth, layer in enumerate(layers)
        for position, name in enumerate(layer)
    }
    boxes, inches = {}, figure.get_size_inches() * [1, 1j]
    for node in diagram.nodes:
        box = {"edgecolor": INK} | _BOXES[node.kind]
        boxes[node.name] = figure.text(*places[node.name], labels[node.name], ha="center", va="center", bbox=box)
    for parent, child in diagram.edges:
        others = [place for name, place in places.items() if name not in (parent, child)]
        bow = _bow(*(np.reshape(at, (-1, 2)) @ inches for at in (places[parent], places[child], others)))
        arrow = FancyArrowPatch(
            places[parent],
            places[child],
            patchA=boxes[parent].get_bbox_patch(),
            patchB=boxes[child].get_bbox_patch(),
            connectionstyle=f"arc3,rad={bow}",
            arrowstyle="-|>",
            mutation_scale=11,
            color="#555555",
            transform=figure.transFigure,
            zorder=4,
        )
        figure.add_artist(arrow)
    return figure
