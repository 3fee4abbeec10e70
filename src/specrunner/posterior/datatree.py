"""The draws of any posterior in ArviZ's layout, labelled and by chain and draw, in memory or as netCDF."""

import io
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from specrunner import budgets
from specrunner.graph.axes import Axis, label_text
from specrunner.graph.labels import codes_of, levels_of
from specrunner.model.records import Model
from specrunner.posterior.interface import Posterior

_LARGEST_DERIVED = 1000
_MOST_VALUES = 50_000_000


@dataclass(frozen=True)
class _Group:
    """One group of the tree. Each variable has its dimensions, its values and its attributes."""

    coordinates: dict[str, np.ndarray]
    variables: dict[str, tuple[tuple[str, ...], np.ndarray, dict[str, str]]] = field(default_factory=dict)


def exported_names(model: Model) -> list[str]:
    """The declared unknowns, and the derived values that are neither very long nor one for each row."""
    rows = {axis for line in model.observations for axis in line.rows}
    categories = {axis for line in model.observations if line.distribution.discrete for axis in line.distribution.event}

    def is_exported(name: str) -> bool:
        node = model.values[name]
        by_row = any(axis.holds_rows or axis in rows for axis in node.axes if axis not in categories)
        return node.size <= _LARGEST_DERIVED and not by_row

    return [*model.declared, *filter(is_exported, model.derived)]


def _groups(model: Model, posterior: Posterior) -> dict[str, _Group]:
    """The `posterior` group, and `sample_stats` if chains ran. Independent draws make one chain."""
    count = posterior.draw_count if posterior.chains else budgets.EXPORTED_INDEPENDENT_DRAWS
    chains = posterior.chains or 1
    counters = {"chain": np.arange(chains), "draw": np.arange(count // chains)}
    group, taken = _Group(dict(counters)), set(counters)
    names = [name for name in exported_names(model) if model.values[name].size * count <= _MOST_VALUES]
    nodes = {_unique(name, taken): model.values[name] for name in names}
    draws = posterior.draws([codes_of(node) for node in nodes.values()], count)
    dimensions: dict[Axis, str] = {}
    for (name, node), values in zip(nodes.items(), draws, strict=True):
        for place, axis in enumerate(node.axes):
            if axis not in dimensions:
                dimensions[axis] = _unique(axis.name or f"{name}_dim_{place}", taken)
                group.coordinates[dimensions[axis]] = _labels(axis)
        levels = levels_of(node)
        if levels and not posterior.chains:
            # Chains keep the codes, of which ArviZ can compute diagnostics.
            values = np.array(levels)[values.astype(int)]
        group.variables[name] = (
            (*counters, *(dimensions[axis] for axis in node.axes)),
            values.reshape(chains, -1, *node.shape),
            {"labels": ", ".join(levels)} if levels else {},
        )
    if not posterior.diagnostics or not posterior.diagnostics.statistics:
        return {"posterior": group}
    statistics = {name: (tuple(counters), x, dict[str, str]()) for name, x in posterior.diagnostics.statistics.items()}
    return {"posterior": group, "sample_stats": _Group(counters, statistics)}


def _unique(name: str, taken: set[str]) -> str:
    """A free netCDF name, now added to `taken`. A slash would mean a group, and dimensions share the names."""
    name = name.replace("/", "_")
    while name in taken:
        name += "_"
    taken.add(name)
    return name


def _labels(axis: Axis) -> np.ndarray:
    if any(isinstance(label, str) for label in axis.labels):
        return np.array([label_text(label) for label in axis.labels], dtype=object)
    labels = np.array(axis.labels, dtype=float)
    return labels.astype(np.int64) if ((labels == np.rint(labels)) & (np.abs(labels) < 2**53)).all() else labels


def datatree(model: Model, posterior: Posterior) -> Any:
    """The draws as an `xarray.DataTree`."""
    import xarray

    groups = _groups(model, posterior)
    return xarray.DataTree.from_dict({name: xarray.Dataset(g.variables, g.coordinates) for name, g in groups.items()})


def write_netcdf(model: Model, posterior: Posterior, path: Path) -> None:
    """Write the tree of a posterior with chains, without xarray, whose import outlasts a small model's sampling."""
    import h5netcdf
    import h5py

    # HDF5 crashes the process when a disk is full, where Python raises an error.
    contents = io.BytesIO()
    with h5netcdf.File(contents, "w") as file:
        for title, group in _groups(model, posterior).items():
            stored = file.create_group(title)
            stored.dimensions = {name: len(labels) for name, labels in group.coordinates.items()}
            for name, labels in group.coordinates.items():
                kind = h5py.string_dtype() if labels.dtype == object else labels.dtype
                stored.create_variable(name, (name,), kind, data=labels)
            for name, (dimensions, values, notes) in group.variables.items():
                # This is how xarray keeps booleans, which netCDF lacks.
                truths = values.dtype == bool
                variable = stored.create_variable(name, dimensions, data=values.astype(np.int8) if truths else values)
                variable.attrs.update(notes | ({"dtype": "bool"} if truths else {}))
    path.write_bytes(contents.getbuffer())
