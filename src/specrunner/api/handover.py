"""A solved scenario as the objects of pandas, SymPy and ArviZ."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING

import numpy as np

from specrunner.graph.labels import codes_of, levels_of
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.plots.subjects import parameters
from specrunner.outputs.results import SummaryRow

if TYPE_CHECKING:
    import pandas
    import sympy
    import xarray

_INDEPENDENT_DRAWS = 4000


def summary_frame(rows: Sequence[SummaryRow]) -> "pandas.DataFrame":
    """What does not exist is NaN. An HDI in several pieces has the outermost ends here, and their count."""
    import pandas

    def record(row: SummaryRow) -> dict[str, float | None]:
        eti, hdi = row.eti.value or [math.nan] * 2, row.hdi.value or []
        found = {name: getattr(row, name).value for name in ("mean", "sd", "median")}
        found |= {"eti_low": eti[0], "eti_high": eti[1]}
        found |= {
            "hdi_low": hdi[0][0] if hdi else None,
            "hdi_high": hdi[-1][1] if hdi else None,
            "hdi_pieces": len(hdi),
        }
        if row.convergence:
            found |= {"mcse_mean": row.mean.error, "mcse_sd": row.sd.error, **asdict(row.convergence)}
        return found

    return pandas.DataFrame([*map(record, rows)], index=[row.name for row in rows], dtype=float)


def density(analysis: Analysis) -> "sympy.Expr":
    from specrunner.backends.sympy.density import posterior_density

    return posterior_density(analysis.model)


def draws(analysis: Analysis) -> "xarray.DataTree":
    import xarray

    if analysis.sampled:
        return analysis.sampled.to_datatree()
    named = parameters(analysis.model)
    drawn = analysis.posterior.draws([*map(codes_of, named.values())], _INDEPENDENT_DRAWS)
    variables = {}
    for (name, f), values in zip(named.items(), drawn, strict=True):
        dimensions = {f"{name}_dim_{i}": list(axis.labels) for i, axis in enumerate(f.axes)}
        values = np.array(levels)[values.astype(int)] if (levels := levels_of(f)) else values
        coordinates = {"chain": [0], "draw": np.arange(len(values)), **dimensions}
        variables[name] = xarray.DataArray(values[None], coordinates, list(coordinates))
    return xarray.DataTree.from_dict({"posterior": xarray.Dataset(variables)})
