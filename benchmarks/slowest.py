"""Run specs that are drawn at random, each with an empty cache, and list the slowest.

Times are ratios to a first run of sampled cheese. Each spec stays in the working folder, under its case's name, which
also draws it again. The exit status is 1 if a case misses its target.
"""

import argparse
import json
import sys
import zlib
from dataclasses import dataclass
from pathlib import Path

from contenders import HERE, SPECRUNNER, Bench, emptied
from measuring import Run, attempted, in_turn
from random_specs import DRAWN, HARD, case_names, drawn

_MOST_TIMES_CHEESE = {"selected_counts": 10, "inflated_counts": 10}
_USUAL_TIMES_CHEESE, _MOST_TIMES_MCMC, _MOST_MEGABYTES = 3, 1.5, 1000
_ENDINGS = {0: "", 1: "crashed", 2: "refused", 3: "withheld"}
_HEADER = (
    "| Case | Is | Through | Method | Seconds | × cheese | × `mcmc` | MB | |\n|---|---|---|---|--:|--:|--:|--:|---|"
)
_API = """import sys, specrunner
try:
    result = specrunner.run("spec.yaml", method=sys.argv[1], output="report")
except specrunner.SpecError as error:
    print(error, file=sys.stderr), sys.exit(2)
print(result.to_json()), sys.exit(3 * result.withheld)"""


@dataclass(frozen=True)
class Outcome:
    times_cheese: float
    met: bool
    line: str


def solved(folder: Path, through: str, method: str, most_seconds: int) -> Run:
    command = [SPECRUNNER, "run", "spec.yaml", "-o", "report", "--json", "--method"]
    command = command if through == "command" else [sys.executable, "-c", _API]
    emptied(folder / "report")
    return attempted([*command, method], folder, emptied(folder / "cache"), most_seconds)


def measured(name: str, options: argparse.Namespace, cheese: Run) -> Outcome:
    def seconds(run: Run) -> float:
        return run.processor_seconds if options.processor else run.seconds

    draft, folder = drawn(name), options.work / name
    draft.write(folder)
    through = "API" if zlib.crc32(name.encode()) % 3 == 0 else "command"
    run = solved(folder, through, "auto", options.cut_off)
    scenarios = json.loads(run.printed)["scenarios"] if run.status in (0, 3) else []
    methods = sorted({scenario["method"] for scenario in scenarios})
    times_cheese, times_mcmc = seconds(run) / seconds(cheese), None
    # Hardly a model is sampled in half the time of cheese, so a run that is quicker than this has met its target.
    if set(methods) - {"mcmc"} and times_cheese > options.sample_above:
        sampled = solved(folder, through, "mcmc", options.cut_off)
        times_mcmc = None if sampled.status else seconds(run) / seconds(sampled)
    slow = times_cheese > _MOST_TIMES_CHEESE.get(name, _USUAL_TIMES_CHEESE) or (times_mcmc or 0) > _MOST_TIMES_MCMC
    fault = _ENDINGS.get(run.status, "cut off") or ("slow" if slow else "large" * (run.megabytes > _MOST_MEGABYTES))
    answers = (answer for each in scenarios for answer in each["questions"].values())
    reasons = [answer["reason"] for answer in answers if answer["value"] is None and not answer.get("formula")]
    remark = f"**{fault}** " * bool(fault) + run.complaints.strip().partition("\n")[0][:200] * bool(run.status)
    if reasons and not run.status:
        remark += f"No answer: {reasons[0][:200]}"
    cells = [name, ", ".join(draft.traits), through, ", ".join(methods), f"{seconds(run):.1f}", f"{times_cheese:.1f}"]
    cells += [f"{times_mcmc:.1f}" if times_mcmc else "", f"{run.megabytes:.0f}", remark]
    return Outcome(times_cheese, not fault, f"| {' | '.join(cells)} |")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("cases", nargs="*", metavar="CASE", help=f"a name such as line-7-12; `hard`, or one of {', '.join(HARD)}")
    add("--seed", type=int, default=0)
    add("--count", type=int, default=2 * len(DRAWN), help="how many to draw, if no case is named")
    add("--kinds", nargs="+", choices=DRAWN, default=list(DRAWN), metavar="KIND", help=f"of {', '.join(DRAWN)}")
    add("--processor", action="store_true", help="compare processor time, as on a busy machine")
    add("--cut-off", type=int, default=40, metavar="SECONDS", help="of processor time (default: 40)")
    add("--sample-above", type=float, default=0.75, metavar="RATIO", help="try `mcmc` too beyond this ratio to cheese")
    add("--write", action="store_true", help="only write the specs, as for profiling")
    add("--work", type=Path, default=HERE.parent / "build" / "benchmarks" / "slowest", help="the working folder")
    options = parser.parse_args()
    options.work = options.work.resolve()
    names = [name for case in options.cases for name in (HARD if case == "hard" else [case])]
    if unknown := [name for name in names if name.partition("-")[0] not in DRAWN | HARD]:
        parser.error(f"there is no case {', '.join(unknown)}")
    names = names or case_names(options.kinds, options.seed, options.count)
    if options.write:
        for name in names:
            drawn(name).write(options.work / name)
            print(options.work / name / "spec.yaml")
        return 0
    (cheese,) = in_turn(2, lambda: Bench(options.work, "cheese").ours("mcmc"))
    print(f"Sampled cheese takes {cheese.seconds:.2f} s, and {cheese.processor_seconds:.2f} s of processor time.\n")
    outcomes = []
    for name in names:
        outcomes.append(measured(name, options, cheese))
        print(outcomes[-1].line, file=sys.stderr, flush=True)
    outcomes.sort(key=lambda outcome: -outcome.times_cheese)
    print(_HEADER, *(each.line for rank, each in enumerate(outcomes) if rank < 10 or not each.met), sep="\n")
    median, missed = outcomes[len(outcomes) // 2].times_cheese, sum(not outcome.met for outcome in outcomes)
    print(f"\n{missed} of {len(outcomes)} miss a target. The median is {median:.1f} times cheese.")
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
