"""Everything that a run reports, and its stored form, results.json."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Literal

from specrunner.errors import Span, SpecError
from specrunner.outputs.document.blocks import Block, Fixed, Prose, ResultName, Table, UserText
from specrunner.outputs.estimate_parts import parts_of
from specrunner.posterior.estimate import Estimate

FORMAT = 1
WITHHELD = Estimate(None, reason="withheld, because the computation could not be trusted")
_STATISTICS = ("mean", "sd", "median", "eti", "hdi")


@dataclass(frozen=True)
class ElementConvergence:
    """The diagnostics of one scalar's chains; NaN where one is undefined, as for a constant."""

    ess_bulk: float
    ess_tail: float
    r_hat: float


@dataclass(frozen=True)
class SummaryRow:
    """One scalar, named as in `beta[Acetic]`. The errors of a drawn `mean` and `sd` are their MCSEs.

    `kind` says how it is shown, and is not stored. A `redundant` element is a constant, or the mirror image of another.
    """

    name: str
    mean: Estimate
    sd: Estimate
    median: Estimate
    eti: Estimate
    hdi: Estimate
    convergence: ElementConvergence | None = None
    kind: Literal["number", "yes or no", "redundant"] = field(default="number", compare=False)


@dataclass(frozen=True)
class ScenarioResult:
    """One scenario's numbers. `why` explains the method, and `details` adds keys to results.json.

    `states` gives, for each scalar whose values are labels, the probability of each label.
    `shown` names the rows and states that a reader is shown, in order; it is not stored, and None stands for all.
    When `withheld`, the answers and the summary's estimates are blanked here, so that nothing downstream shows them.
    """

    name: str
    method: str
    why: tuple[str, ...] = ()
    summary: tuple[SummaryRow, ...] = ()
    answers: Mapping[str, Estimate] = field(default_factory=dict)
    withheld: bool = False
    details: Mapping[str, Any] = field(default_factory=dict)
    states: Mapping[str, Estimate] = field(default_factory=dict)
    advice: tuple[str, ...] = ()
    shown: tuple[str, ...] | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        if self.withheld:
            blanks: dict[str, Any] = dict.fromkeys(_STATISTICS, WITHHELD)
            object.__setattr__(self, "answers", dict.fromkeys(self.answers, WITHHELD))
            object.__setattr__(self, "states", dict.fromkeys(self.states, WITHHELD))
            object.__setattr__(self, "summary", tuple(replace(row, **blanks) for row in self.summary))


@dataclass(frozen=True)
class Provenance:
    """What the numbers rest on: `versions` by package name, the seed, and the data's SHA-256 in hex."""

    versions: Mapping[str, str] = field(default_factory=dict)
    seed: int | None = None
    data_hash: str = ""


@dataclass(frozen=True)
class ReportSettings:
    """The spec's `report` section. `digits` counts significant digits."""

    level: float = 0.95
    interval: Literal["hdi", "eti"] = "hdi"
    digits: int = 4

    @property
    def interval_name(self) -> str:
        """Such as "95% HDI"."""
        return interval_name(self.level, self.interval)

    def interval_of(self, row: SummaryRow) -> Estimate:
        return row.hdi if self.interval == "hdi" else row.eti


def interval_name(level: float, kind: str) -> str:
    return f"{level * 100:.10g}% {kind.upper()}"


@dataclass(frozen=True)
class Results:
    """A whole run. Its report is the title, the description, `blocks` in order, and a footer."""

    title: str
    scenarios: tuple[ScenarioResult, ...]
    blocks: tuple[Block, ...] = ()
    description: UserText | None = None
    provenance: Provenance = Provenance()
    settings: ReportSettings = ReportSettings()
    files: tuple[str, ...] = ()  # the data files that were read, as the spec names them

    def to_json(self) -> str:
        """The text of results.json: strict JSON in ASCII, with null for a number that is not finite."""
        stored = {
            "format": FORMAT,
            "title": self.title,
            "scenarios": [_stored_scenario(scenario) for scenario in self.scenarios],
            "report": asdict(self.settings),
            "provenance": vars(self.provenance),
        }
        return json.dumps(_json_value(stored), indent=2, allow_nan=False) + "\n"


def by_kind(rows: Sequence[SummaryRow]) -> list[tuple[SummaryRow, ...]]:
    """The rows of numbers and those of yes-or-no values, which take a table each; first the kind that comes first."""
    kinds = dict.fromkeys(row.kind for row in rows)
    return [tuple(row for row in rows if row.kind == kind) for kind in kinds]


def summary_table(rows: tuple[SummaryRow, ...], settings: ReportSettings) -> Table:
    """The summary as it is shown; chains add diagnostics, and other draws a column that names them."""
    sampled, events = any(row.convergence for row in rows), all(row.kind == "yes or no" for row in rows)

    def estimates(row: SummaryRow) -> dict[str, Estimate]:
        numbers = {"mean": row.mean, "sd": row.sd, "median": row.median}
        return {"probability": row.mean} if events else numbers | {settings.interval_name: settings.interval_of(row)}

    def diagnostics(row: SummaryRow) -> dict[str, Prose]:
        if not (chains := row.convergence):
            names = [name.split()[-1] for name, cell in estimates(row).items() if cell.drawn]
            drawn = "yes" if len(names) == len(estimates(row)) else ", ".join(names)
            return {"from draws": drawn} if drawn and not sampled else {}
        mean, sd = (None if part.value is None else float(f"{part.error:.2g}") for part in (row.mean, row.sd))
        bulk, r_hat = Fixed(chains.ess_bulk), Fixed(chains.r_hat, 3)
        if events:
            return {"MCSE": mean, "ESS": bulk, "R-hat": r_hat}
        return {"MCSE mean": mean, "MCSE sd": sd, "ESS bulk": bulk, "ESS tail": Fixed(chains.ess_tail), "R-hat": r_hat}

    cells: list[dict[str, Prose]] = [{"": ResultName(row.name), **estimates(row), **diagnostics(row)} for row in rows]
    header = tuple(dict.fromkeys(name for row in cells for name in row))
    return Table(header, tuple(tuple(map(row.get, header)) for row in cells), terse=True)


def states_tables(states: Mapping[str, Estimate], heading: str = "") -> list[Table]:
    """Tables of label probabilities, with a row for each name. Names with the same labels share a table."""
    rows: dict[tuple[str, ...], list[tuple[Prose, ...]]] = {}
    for name, table in states.items():
        cells = parts_of(table) if table.value else {"probabilities": table}
        rows.setdefault(tuple(cells), []).append((ResultName(name), *cells.values()))
    return [Table((heading, *labels), tuple(own), terse=True) for labels, own in rows.items()]


def read_results(path: str | Path) -> Results:
    """The numbers of a stored results.json, which does not hold the report's blocks."""
    try:
        stored = json.loads(Path(path).read_bytes())
        if stored["format"] != FORMAT:
            message = f"this file has format {stored['format']}, and this version reads format {FORMAT}"
            raise SpecError(Span(str(path)), message, "Run the spec again to rewrite it.")
        return Results(
            stored["title"],
            tuple(map(_read_scenario, stored["scenarios"])),
            provenance=_record(Provenance, stored.get("provenance", {})),
            settings=_record(ReportSettings, stored.get("report", {})),
        )
    except OSError as error:
        raise SpecError(Span(str(path)), f"cannot read this file: {error.strerror}") from None
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        span = Span(str(path), getattr(error, "lineno", 1), getattr(error, "colno", 1))
        raise SpecError(span, "this is not a results.json", "`specrunner run` writes one beside report.md.") from None


def _json_value(value: Any) -> Any:
    """The value as plain lists, dicts and numbers, with None for a number that is not finite."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_json_value(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _reason(estimate: Estimate) -> str | None:
    if isinstance(estimate.value, float) and not math.isfinite(estimate.value):
        return "the value is undefined" if math.isnan(estimate.value) else f"the value is {estimate.value:+}inity"
    return estimate.reason


def stored_answer(answer: Estimate) -> dict[str, Any]:
    """An answer's entry in results.json."""
    extras = {"exact": answer.exact, "reason": _reason(answer), "drawn": answer.drawn, "labels": answer.labels}
    extras |= {"formula": answer.formula, "textbook": answer.textbook, "holds": answer.holds}
    return {"value": answer.value, "error": answer.error} | {key: item for key, item in extras.items() if item}


def stored_row(row: SummaryRow) -> dict[str, Any]:
    """A summary row's entry in results.json: each statistic, and beside them their errors, exact forms and reasons."""
    each = {key: stored_answer(getattr(row, key)) for key in _STATISTICS}
    stored = {key: part["value"] for key, part in each.items()}
    for extra in ("error", "exact", "reason", "drawn"):
        by_statistic = {key: part[extra] for key, part in each.items() if _json_value(part.get(extra))}
        if by_statistic:
            stored[extra] = by_statistic
    if row.convergence:
        stored |= {"mcse_mean": row.mean.error, "mcse_sd": row.sd.error} if row.mean is not WITHHELD else {}
        stored |= asdict(row.convergence)
    return stored


def _stored_scenario(scenario: ScenarioResult) -> dict[str, Any]:
    states = {name: stored_answer(table) for name, table in scenario.states.items()}
    return {
        "name": scenario.name,
        "method": scenario.method,
        "why": scenario.why,
        "withheld": scenario.withheld,
        "summary": {row.name: stored_row(row) for row in scenario.summary},
        "questions": {key: stored_answer(answer) for key, answer in scenario.answers.items()},
        "details": scenario.details,
    } | {key: entry for key, entry in (("states", states), ("advice", scenario.advice)) if entry}


def _record(kind: Any, stored: Mapping[str, Any]) -> Any:
    """The dataclass `kind` made from `stored`, without any keys that a later version has added."""
    return kind(**{entry.name: stored[entry.name] for entry in fields(kind) if entry.name in stored})


def _read_row(name: str, stored: dict[str, Any]) -> SummaryRow:
    def part(key: str) -> Estimate:
        extras = {extra: entry[key] for extra, entry in stored.items() if isinstance(entry, dict) and key in entry}
        return _record(Estimate, {"value": stored[key], **extras})

    numbers = {key: math.nan if value is None else value for key, value in stored.items()}
    convergence = _record(ElementConvergence, numbers) if "r_hat" in stored else None
    return SummaryRow(name, part("mean"), part("sd"), part("median"), part("eti"), part("hdi"), convergence)


def _read_scenario(stored: dict[str, Any]) -> ScenarioResult:
    def estimates(section: Mapping[str, Any]) -> dict[str, Estimate]:
        return {
            key: _record(Estimate, answer | {"labels": tuple(answer.get("labels", ())) or None})
            for key, answer in section.items()
        }

    read = {
        "summary": tuple(_read_row(name, row) for name, row in stored["summary"].items()),
        "answers": estimates(stored["questions"]),
        "states": estimates(stored.get("states", {})),
    }
    return _record(ScenarioResult, stored | read | {key: tuple(stored.get(key, ())) for key in ("why", "advice")})
