"""From a spec to its result."""

import logging
import os
from contextlib import nullcontext
from typing import Any

from specrunner.api.checking import checked_analyses
from specrunner.api.loading import DataChange, Settings, SpecSource, load
from specrunner.api.result import Result
from specrunner.backends.progress import Progress, silent
from specrunner.outputs.assembly import results_of
from specrunner.recursion import deep_recursion
from specrunner.report.painter import Painter
from specrunner.spec.access import Folders

# A second process pays for one report. A program that writes more does better to load Matplotlib itself.
_first_report = iter([True])

# On Windows, PyTensor tells whoever imports it to install a compiler, which we never use.
logging.getLogger("pytensor.configdefaults").addFilter(lambda record: "g++ not available" not in record.getMessage())


@deep_recursion()
def run(
    spec: SpecSource,
    *,
    data: Any = None,
    method: str | None = None,
    seed: int | None = None,
    set: Settings = (),
    allow: Folders = (),
    output: str | os.PathLike[str] | None = None,
    html: bool = False,
    pdf: bool = False,
    draws: bool = False,
    change_data: DataChange | None = None,
    progress: Progress = silent,
    painter: Painter | None = None,
) -> Result:
    """Check a spec, solve it and answer its questions. A mistake in it or in its data raises `SpecError`.

    `spec` is a path, YAML text or a dict. `data` is a DataFrame, which replaces the spec's files, or a dict, which
    replaces values by name. `method`, `seed`, `set`, `allow`, `html`, `pdf` and `draws` are the command's options.
    Nothing is written unless `output` names a folder; a parallel `painter` then draws the figures meanwhile.
    """
    is_first_report = output is not None and next(_first_report, False)
    with nullcontext(painter) if painter else Painter(parallel=is_first_report) as painter:
        analyses = checked_analyses(
            load(spec, allow=allow),
            data=data,
            method=method,
            seed=seed,
            settings=set,
            change_data=change_data,
            progress=progress,
        )
        result = Result(analyses, results_of(analyses, painter.begin))
        if output is not None:
            result.write(output, html=html, pdf=pdf, draws=draws, painter=painter)
    return result
