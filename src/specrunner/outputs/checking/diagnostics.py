"""Whether the chains converged: each measure beside what is required of it, and the unknowns that mix worst."""

from collections.abc import Sequence

import numpy as np

from specrunner.backends.mcmc.checks.verdict import LARGEST_R_HAT, SMALLEST_ESS, TOLERATED_DIVERGENCES, mixing_of
from specrunner.backends.mcmc.posterior import Sampled
from specrunner.outputs.analysis import Analysis
from specrunner.outputs.document.blocks import Block, Fixed, Heading, Note, Prose, Strong, Symbol, Table
from specrunner.spec.outputs import Output

_MOST_ROWS = 10
_LOWEST_BFMI = 0.3


def blocks(analyses: Sequence[Analysis], output: Output) -> list[Block]:
    found: list[Block] = [Heading("Diagnostics")]
    sampled = {each.name: each.posterior for each in analyses if isinstance(each.posterior, Sampled)}
    if not sampled:
        return [*found, Note("The posterior was integrated, not sampled, so there are no chains to diagnose.")]
    for name, posterior in sampled.items():
        found += [Heading(name, 3)] if len(analyses) > 1 else []
        found += _tables(posterior)
    return found


def _tables(posterior: Sampled) -> list[Block]:
    if not posterior.target.free:
        return [Note("Every unknown was summed out or drawn directly, so the draws are independent.")]
    if not (mixing := mixing_of(posterior)):
        return [Note("The chains are too short, or moved too little, to be judged.", warning=True)]
    r_hat, bulk, tail = np.array(list(mixing.values())).T
    run, allowed = posterior.run, int(TOLERATED_DIVERGENCES * posterior.draw_count)
    rows = [
        _row("Largest R-hat", Fixed(r_hat.max(), 3), f"at most {LARGEST_R_HAT}", r_hat.max() <= LARGEST_R_HAT),
        _row("Smallest bulk ESS", Fixed(bulk.min()), f"at least {SMALLEST_ESS}", bulk.min() >= SMALLEST_ESS),
        _row("Smallest tail ESS", Fixed(tail.min()), f"at least {SMALLEST_ESS}", tail.min() >= SMALLEST_ESS),
        _row("Divergences", posterior.divergences, f"at most {allowed}", posterior.divergences <= allowed),
    ]
    if (modes := int(run.get("modes", 0))) > 1:
        rows.append(_row("Modes visited", modes - int(run["missed"]), f"all {modes} found", not run["missed"]))
    if "energy" in run and posterior.settings.draws > 1:
        with np.errstate(all="ignore"):
            bfmi = float((np.square(np.diff(run["energy"])).mean(axis=1) / run["energy"].var(axis=1)).min())
        rows.append(
            ("Smallest E-BFMI", Fixed(bfmi, 2), f"best above {_LOWEST_BFMI}", "low" if bfmi < _LOWEST_BFMI else "good")
        )
        cut = int(run["reached_max_treedepth"].sum())
        rows.append(("Paths cut short", cut, "best 0; they cost only speed", "slow" if cut else "good"))
    worst = sorted(mixing, key=lambda name: (-max(mixing[name][0], LARGEST_R_HAT), min(mixing[name][1:])))[:_MOST_ROWS]
    which = "Each sampled unknown" if len(worst) == len(mixing) else f"{len(worst)} of {len(mixing):,} sampled unknowns"
    settings = posterior.settings
    return [
        Table(("Check", "Found", "Wanted", "Verdict"), tuple(rows), f"{settings.chains} × {settings.draws:,} draws."),
        Table(
            ("", "R-hat", "Bulk ESS", "Tail ESS"),
            tuple((Symbol(name), *map(Fixed, mixing[name], (3, 0, 0))) for name in worst),
            f"{which}, the worst first. R-hat compares the chains; ESS is their worth in independent draws.",
        ),
    ]


def _row(check: str, found: Prose, wanted: str, passed: bool) -> tuple[Prose, ...]:
    return check, found, wanted, "passed" if passed else Strong("failed")
