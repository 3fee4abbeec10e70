"""Groups of labelled arrays in ArviZ's layout, in memory or as netCDF."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from specrunner.frozen import frozen
from specrunner.graph.axes import Axis, label_text
from specrunner.model.records import Model

_LARGEST_DERIVED = 1000
# ArviZ makes dimensions of these names itself, and fails where one exists.
_RESERVED = ("chain", "draw", "sample", "column")


def exported_names(model: Model) -> list[str]:
    """The declared unknowns, and the derived values that are neither very long nor one for each row."""
    short = (name for name in model.derived if model.values[name].size <= _LARGEST_DERIVED)
    return [*model.declared, *(name for name in short if not model.is_by_row(name))]


@frozen
class _Group:
    """One group of the tree. Each variable has its dimensions, its values and its attributes."""

    coordinates: dict[str, np.ndarray] = field(default_factory=dict)
    variables: dict[str, tuple[tuple[str, ...], np.ndarray, dict[str, str]]] = field(default_factory=dict)


@dataclass
class Tree:
    """The groups so far, with `notes` on the whole. A variable or an axis has the same name in every group."""

    notes: dict[str, str] = field(default_factory=dict)
    _groups: dict[str, _Group] = field(default_factory=dict)
    _names: dict[str | Axis, str] = field(default_factory=dict)
    _taken: set[str] = field(default_factory=lambda: set(_RESERVED))

    def name_of(self, subject: str | Axis, wanted: str) -> str:
        """The netCDF name of a variable or an axis: `wanted`, with underscores if an earlier one has that."""
        if subject not in self._names:
            name = wanted.replace("/", "_")  # A slash would mean a group.
            while name in self._taken:
                name += "_"
            self._taken.add(name)
            self._names[subject] = name
        return self._names[subject]

    def add(
        self,
        title: str,
        name: str,
        values: np.ndarray,
        axes: Sequence[Axis] = (),
        counters: Mapping[str, np.ndarray] | None = None,
        levels: Sequence[str] | None = None,
    ) -> None:
        """Put a variable in a group. `counters` number its chains and draws, and `levels` are what its codes mean."""
        group, stored = self._groups.setdefault(title, _Group()), self.name_of(name, name)
        own = dict(counters or {})
        for place, axis in enumerate(axes):
            dimension = self.name_of(axis, axis.name or f"{stored}_dim_{place}")
            own[dimension] = group.coordinates[dimension] if dimension in group.coordinates else _labels(axis)
        group.coordinates.update(own)
        notes = {"labels": ", ".join(levels)} if levels else {}
        group.variables[stored] = tuple(own), values.reshape([*map(len, own.values())]), notes

    def add_statistics(self, statistics: Mapping[str, np.ndarray], counters: Mapping[str, np.ndarray]) -> None:
        """Put in the sampler's statistics, under the very names that ArviZ looks for."""
        variables = {name: (tuple(counters), values, dict[str, str]()) for name, values in statistics.items()}
        self._groups["sample_stats"] = _Group(dict(counters), variables)

    def datatree(self) -> Any:
        """The groups as an `xarray.DataTree`."""
        import xarray

        groups = {title: xarray.Dataset(group.variables, group.coordinates) for title, group in self._groups.items()}
        return xarray.DataTree.from_dict({"/": xarray.Dataset(attrs=self.notes), **groups})

    def netcdf(self) -> bytes:
        """The groups as a netCDF-4 file, which is HDF5 with a dimension scale on every axis."""
        import h5py

        # HDF5 crashes the process when a disk is full, where Python raises an error.
        contents = io.BytesIO()
        with h5py.File(contents, "w", track_order=True) as file:
            file.attrs.update(self.notes)
            for title, group in self._groups.items():
                stored = file.create_group(title, track_order=True)
                scales = {name: _dataset(stored, name, labels, {}) for name, labels in group.coordinates.items()}
                for name, scale in scales.items():
                    scale.make_scale(name)
                for name, (dimensions, values, notes) in group.variables.items():
                    for axis, dimension in zip(_dataset(stored, name, values, notes).dims, dimensions, strict=True):
                        axis.attach_scale(scales[dimension])
        return contents.getvalue()


def _dataset(group: Any, name: str, values: np.ndarray, notes: Mapping[str, str]) -> Any:
    """A new array in the HDF5 group."""
    import h5py

    if values.dtype == bool:  # This is how xarray keeps booleans, which netCDF lacks.
        values, notes = values.astype(np.int8), {**notes, "dtype": "bool"}
    dataset = group.create_dataset(name, data=values, dtype=h5py.string_dtype() if values.dtype == object else None)
    dataset.attrs.update(notes)
    return dataset


def _labels(axis: Axis) -> np.ndarray:
    if any(isinstance(label, str) for label in axis.labels):
        return np.array([label_text(label) for label in axis.labels], dtype=object)
    labels = np.array(axis.labels, dtype=float)
    return labels.astype(np.int64) if ((labels == np.rint(labels)) & (np.abs(labels) < 2**53)).all() else labels
