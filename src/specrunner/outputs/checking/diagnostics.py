"""The `diagnostics` output: each measure of convergence beside what is required, and the unknowns that mix worst."""

from collections.abc import Sequence

import numpy as np

from specrunner import budgets
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.description.sections import by_scenario
from specrunner.outputs.document.blocks import Block, Fixed, Heading, Note, Prose, ResultName, Strong, Table
from specrunner.posterior.diagnostics import SamplerDiagnostics
from specrunner.spec.outputs import Output

_MOST_ROWS = 10
_LOWEST_BFMI = 0.3

type _Row = tuple[Prose, ...]


def blocks(analyses: Sequence[Analysis], output: Output) -> list[Block]:
    if not any(analysis.posterior.diagnostics for analysis in analyses):
        return [Heading("Diagnostics"), *_tables(analyses[0])]
    return [Heading("Diagnostics"), *by_scenario(analyses, _tables)]


def _tables(analysis: Analysis) -> list[Block]:
    posterior, run = analysis.posterior, analysis.posterior.diagnostics
    if run is None:
        return [Note("The model was integrated, not sampled, so there are no chains to diagnose.")]
    if run.sampler == "direct":
        return [Note("Every unknown was summed out or drawn directly, so the draws are independent.")]
    if not run.mixing:
        return [Note("The chains are too short, or moved too little, to be judged.", warning=True)]
    length = posterior.draw_count // (posterior.chains or 1)
    checks = _requirements(run, posterior.draw_count)
    if "energy" in run.statistics and length > 1:
        checks += _hamiltonian_checks(run)
    caption = f"{posterior.chains} × {length:,} draws."
    return [Table(("Check", "Found", "Wanted", "Verdict"), tuple(checks), caption), _worst_mixing(run)]


def _requirements(run: SamplerDiagnostics, draw_count: int) -> list[_Row]:
    """The checks that the draws must pass to be trusted."""

    def row(check: str, value: Prose, wanted: str, passed: bool) -> _Row:
        return check, value, wanted, "passed" if passed else Strong("failed")

    _, bulk, tail = np.array(list(run.mixing.values())).T
    (r_hat, _, largest), smallest = run.worst_r_hat(), budgets.SMALLEST_ESS
    allowed = int(budgets.TOLERATED_DIVERGENCES * draw_count)
    rows = [
        row("Worst R-hat", Fixed(r_hat, 3), f"at most {largest}", r_hat <= largest),
        row("Smallest bulk ESS", Fixed(bulk.min()), f"at least {smallest}", bulk.min() >= smallest),
        row("Smallest tail ESS", Fixed(tail.min()), f"at least {smallest}", tail.min() >= smallest),
        row("Divergences", run.divergences, f"at most {allowed}", run.divergences <= allowed),
    ]
    if run.modes_found > 1:
        visited = run.modes_found - run.modes_missed
        rows.append(row("Modes visited", visited, f"all {run.modes_found} found", not run.modes_missed))
    return rows


@np.errstate(all="ignore")
def _hamiltonian_checks(run: SamplerDiagnostics) -> list[_Row]:
    """The energy's Bayesian fraction of missing information, and the paths that reached the greatest tree depth."""
    energy = run.statistics["energy"]
    bfmi = float((np.square(np.diff(energy)).mean(axis=1) / energy.var(axis=1)).min())
    cut = int(run.statistics["reached_max_treedepth"].sum())
    return [
        ("Smallest E-BFMI", Fixed(bfmi, 2), f"best above {_LOWEST_BFMI}", "low" if bfmi < _LOWEST_BFMI else "good"),
        ("Paths cut short", cut, "best 0; they cost only speed", "slow" if cut else "good"),
    ]


def _worst_mixing(run: SamplerDiagnostics) -> Table:
    """The unknowns whose R-hat is too large, and then those with the smallest ESS."""

    def rank(name: str) -> tuple[float, float]:
        r_hat, bulk, tail = run.mixing[name]
        return -r_hat * (r_hat > run.r_hat_limits[name]), min(bulk, tail)

    count = len(run.mixing)
    which = "Each sampled unknown" if count <= _MOST_ROWS else f"{_MOST_ROWS} of {count:,} sampled unknowns"
    worst = sorted(run.mixing, key=rank)[:_MOST_ROWS]
    rows: tuple[_Row, ...] = tuple((ResultName(name), *map(Fixed, run.mixing[name], (3, 0, 0))) for name in worst)
    caption = f"{which}, the worst first. R-hat compares the chains; ESS is their worth in independent draws."
    return Table(("", "R-hat", "Bulk ESS", "Tail ESS"), rows, caption)
