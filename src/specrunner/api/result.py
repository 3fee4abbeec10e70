"""What `run` returns."""

import math
import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from specrunner.api.checking import template_of
from specrunner.errors import suggestion
from specrunner.language.grammar import parse
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.results import WITHHELD, Results, ScenarioResult, SummaryRow
from specrunner.outputs.summaries.answers import answer_to, check_question
from specrunner.posterior.estimate import Estimate
from specrunner.recursion import deep_recursion
from specrunner.report.painter import Painter

if TYPE_CHECKING:
    import pandas
    import pymc
    import sympy
    import xarray

    from specrunner.report.markdown import Document


class _OneScenario(ABC):
    """What can be asked of a solved scenario, and so also of a result that has only one."""

    @property
    @abstractmethod
    def _only(self) -> "Solution": ...

    @property
    def method(self) -> str:
        return self._only.results.method

    @property
    def answers(self) -> Mapping[str, Estimate]:
        """By question id. An `Estimate` has `value`, `error`, `exact` and, where there is no value, `reason`."""
        return self._only.results.answers

    @deep_recursion()
    def ask(self, query: str) -> Estimate:
        """The answer to a further question, such as `P(theta > 0.5)`, from the same posterior."""
        expression = parse(query.strip())
        check_question([self._only.analysis], expression)
        return WITHHELD if self._only.results.withheld else answer_to(self._only.analysis, expression)

    @property
    def summary(self) -> "pandas.DataFrame":
        """A row for each element, with NaN for what does not exist."""
        import pandas

        rows = self._only.results.summary
        return pandas.DataFrame([*map(_summary_columns, rows)], index=[row.name for row in rows], dtype=float)

    @deep_recursion()
    def density(self) -> "sympy.Expr":
        """The posterior density in SymPy, over symbols named like the unknowns."""
        from specrunner.backends.sympy.density import posterior_density

        return posterior_density(self._only.analysis.model, self._only.analysis.posterior)

    @deep_recursion()
    def pymc_model(self) -> "pymc.Model":
        from specrunner.backends.pymc.model import pymc_model

        return pymc_model(self._only.analysis.model)

    @deep_recursion()
    def draws(self) -> "xarray.DataTree":
        """ArviZ's groups, from the sampler's chains or else from independent draws as one chain."""
        from specrunner.outputs.exported_draws import exported_draws

        return exported_draws(self._only.analysis).datatree()


@dataclass(frozen=True, eq=False, repr=False)
class Solution(_OneScenario):
    """One scenario's part of a result."""

    analysis: Analysis
    results: ScenarioResult

    @property
    def _only(self) -> "Solution":
        return self

    def __repr__(self) -> str:
        return f"<scenario {self.results.name!r}, solved by {self.method}>"


def _summary_columns(row: SummaryRow) -> dict[str, float | None]:
    """One row of the DataFrame. An HDI in several pieces has its outermost ends here, and their count."""
    eti, hdi = row.eti.value or [math.nan] * 2, row.hdi.value or []
    columns = {
        "mean": row.mean.value,
        "sd": row.sd.value,
        "median": row.median.value,
        "eti_low": eti[0],
        "eti_high": eti[1],
        "hdi_low": hdi[0][0] if hdi else None,
        "hdi_high": hdi[-1][1] if hdi else None,
        "hdi_pieces": len(hdi),
    }
    if row.convergence:
        columns |= {"mcse_mean": row.mean.error, "mcse_sd": row.sd.error, **asdict(row.convergence)}
    return columns


class Result(_OneScenario):
    """A solved spec, which displays as its report. Of several scenarios, pick one first: `result["x = 1"].answers`."""

    def __init__(self, analyses: Sequence[Analysis], results: Results) -> None:
        self.spec, self.results = analyses[0].spec, results
        pairs = zip(analyses, results.scenarios, strict=True)
        self.scenarios = {scenario.name: Solution(analysis, scenario) for analysis, scenario in pairs}

    def __getitem__(self, name: str) -> Solution:
        if name not in self.scenarios:
            raise KeyError(f"There is no scenario {name!r}. {suggestion(str(name), self.scenarios, 'scenarios')}")
        return self.scenarios[name]

    @property
    def withheld(self) -> bool:
        """Whether some scenario's answers could not be trusted."""
        return any(scenario.withheld for scenario in self.results.scenarios)

    def to_json(self) -> str:
        """The text of results.json."""
        return self.results.to_json()

    @property
    def markdown(self) -> str:
        """The text of report.md."""
        return self._document.markdown

    @deep_recursion()
    def write(
        self,
        folder: str | os.PathLike[str],
        *,
        html: bool = False,
        pdf: bool = False,
        draws: bool = False,
        painter: Painter | None = None,
    ) -> None:
        """Write the report, its figures and results.json. Files that we did not write are never touched.

        With `draws`, draws.nc is written in full under every method. Otherwise it is a smaller one, if chains ran.
        """
        from specrunner.report.files import document_files
        from specrunner.report.markdown import safe_file_stem
        from specrunner.report.publish import Content, publish

        files: dict[str, Content] = {"results.json": self.to_json().encode()}
        stems: list[str] = []
        for name, solution in self.scenarios.items():
            if draws or solution.analysis.posterior.chains:
                from specrunner.outputs.exported_draws import exported_draws

                stems.append(safe_file_stem("draws" if len(self.scenarios) == 1 else f"draws {name}", stems))
                files[f"{stems[-1]}.nc"] = exported_draws(solution.analysis, in_full=draws).netcdf()
        report = document_files(self._document, html=html or pdf, painter=painter)
        if pdf:
            from specrunner.report.pdf import pdf_files

            report |= pdf_files(report)
        publish(Path(folder), files | report)

    @property
    def _only(self) -> Solution:
        first, *others = self.scenarios.values()
        if others:
            raise ValueError(f"There are several scenarios. Pick one first, as in result[{first.results.name!r}].")
        return first

    @cached_property
    @deep_recursion()
    def _document(self) -> "Document":
        from specrunner.report.markdown import report_document

        return report_document(self.results, template_of(self.spec))

    def __repr__(self) -> str:
        from specrunner.report.terminal import terminal_text

        return terminal_text(self.results).rstrip()

    @deep_recursion()
    def _repr_html_(self) -> str:
        from specrunner.report.html import notebook_html

        return notebook_html(self._document)
