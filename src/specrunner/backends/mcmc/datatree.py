"""Draws in ArviZ's layout: labelled, by chain and draw. Derived values that are one for each row stay out."""

import io
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from specrunner.backends.mcmc.cache import Arrays
from specrunner.backends.mcmc.samplers.nuts import STATISTICS
from specrunner.graph.axes import Axis, label_text
from specrunner.graph.labels import levels_of
from specrunner.model.records import Model
from specrunner.posterior.interface import Posterior

_LARGEST_DERIVED = 1000
_MOST_VALUES = 50_000_000


@dataclass(frozen=True)
class Group:
    """Each variable has its dimensions, its values and its attributes."""

    coordinates: dict[str, np.ndarray]
    variables: dict[str, tuple[tuple[str, ...], np.ndarray, dict[str, str]]] = field(default_factory=dict)


def kept_names(model: Model) -> list[str]:
    rows = {axis for line in model.observations for axis in line.rows}
    small = [name for name in model.derived if model.values[name].size <= _LARGEST_DERIVED]
    return [*model.declared, *(n for n in small if not any(a.holds_rows or a in rows for a in model.values[n].axes))]


def groups_of(model: Model, posterior: Posterior, run: Arrays) -> dict[str, Group]:
    shape = run["position"].shape[:2]
    counters = {"chain": np.arange(shape[0]), "draw": np.arange(shape[1])}
    statistics = Group(counters, {name: (tuple(counters), run[name], {}) for name in STATISTICS if name in run})
    names = [name for name in kept_names(model) if model.values[name].size * np.prod(shape) <= _MOST_VALUES]
    draws, taken = Group(dict(counters)), set(counters)
    stored = [_unique(name, taken) for name in names]
    dimensions: dict[Axis, str] = {}
    for name, key, values in zip(names, stored, posterior.draws([model.values[name] for name in names]), strict=True):
        node = model.values[name]
        for place, axis in enumerate(node.axes):
            if axis not in dimensions:
                dimensions[axis] = _unique(axis.name or f"{key}_dim_{place}", taken)
                draws.coordinates[dimensions[axis]] = _labels(axis)
        notes = {"labels": ", ".join(levels)} if (levels := levels_of(node)) else {}
        draws.variables[key] = (
            (*counters, *map(dimensions.__getitem__, node.axes)),
            values.reshape(shape + node.shape),
            notes,
        )
    return {"posterior": draws} | ({"sample_stats": statistics} if statistics.variables else {})


def _unique(name: str, taken: set[str]) -> str:
    """In netCDF a slash means a group, and variables and dimensions share one set of names."""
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


def datatree(groups: dict[str, Group]) -> Any:
    import xarray

    return xarray.DataTree.from_dict({name: xarray.Dataset(g.variables, g.coordinates) for name, g in groups.items()})


def write_netcdf(groups: dict[str, Group], path: Path) -> None:
    """Without xarray, whose import takes longer than sampling a small model."""
    import h5netcdf
    import h5py

    # HDF5 crashes the process when a disk is full, where Python raises an error.
    with h5netcdf.File(contents := io.BytesIO(), "w") as file:
        for title, group in groups.items():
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
