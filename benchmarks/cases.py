"""What is measured. A case takes the working folder and the number of rounds, and yields rows of the table."""

import csv
import json
import math
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass, replace
from functools import partial
from statistics import geometric_mean

from contenders import HERE, INSTALLED, SPECRUNNER, Bench, emptied
from measuring import Run, environment, in_turn, require_agreement, timed

TUNED_ON = ("coin", "schools", "bioassay", "robust")
CHOSEN_AFTERWARDS = ("series", "clinics", "lifetimes", "catches", "grades", "items")
AGAINST_STAN = {
    "arma": "ARMA(1, 1)",
    "garch": "GARCH(1, 1)",
    "regimes": "hidden Markov, 100 steps",
    "drives": "hidden Markov, 416 steps",
    "latent": "latent process, 11 points",
    "basis": "basis functions for mean and sd",
    "mixture": "normal mixture, 1,000 rows",
    "regression": "regression, 5,000 rows by 25",
}
_NAMES = {"jags": "JAGS", "stan": "CmdStan", "bambi": "Bambi"}


@dataclass(frozen=True)
class Row:
    """`met` is None where there is no target."""

    work: str
    ours: Run
    against: str
    other: Run
    ratio: float
    target: str = ""
    met: bool | None = None


def faster(work, ours, peer, target=None, against="PyMC", ratio=None):
    ratio = ratio or peer.seconds / ours.seconds
    return Row(work, ours, against, peer, ratio, *((f"≥ {target}×", ratio >= target) if target else ()))


def scaling(work, large, against, small, most_times, most_megabytes):
    ratio = large.seconds / small.seconds
    met = ratio <= most_times and large.megabytes < most_megabytes
    return Row(work, large, against, small, ratio, f"≤ {most_times}× the time, < {most_megabytes // 1000} GB", met)


def small_model(model, work, repeats):
    bench, name = Bench(work, model), model + " †" * (model in CHOSEN_AFTERWARDS)
    auto, sampled, peer = in_turn(repeats, bench.ours, partial(bench.ours, "mcmc", seen=True), bench.peer)
    require_agreement(auto, peer), require_agreement(sampled, peer)
    if (method := auto.found["method"]) != "mcmc":
        yield faster(f"{name}, `auto` ({method})", auto, peer, 3)
        yield faster(f"{name}, `auto` ({method})", auto, sampled, 1, "our `mcmc`")
    yield faster(f"{name}, `mcmc`, structure seen", sampled, peer, 2)


def cheese(work, repeats):
    """Only sampling has a trace to plot, so the peer runs with and without one."""
    bench = Bench(work, "cheese")
    # Like the peer, the script spares itself garbage collection and teardown.
    call = """import gc, os; gc.disable(); import specrunner
print(specrunner.run('spec.yaml', output='api').to_json(), flush=True); os._exit(0)"""
    contenders = [bench.ours, partial(bench.script, call), partial(bench.command, "check", "spec.yaml"), bench.peer]
    contenders += [partial(bench.ours, "mcmc", seen=True), partial(bench.peer, "pymc", "trace")]
    auto, api, check, peer, sampled, traced = in_turn(repeats, *contenders)
    for ours in (auto, api, sampled):
        require_agreement(ours, peer)
    yield faster("cheese, `auto` (quadrature)", auto, peer, 6)
    yield faster("cheese, `auto` (quadrature)", auto, sampled, 1, "our `mcmc`")
    yield faster("cheese, `auto`, Python API", api, peer, 6)
    yield faster("cheese, `mcmc`, structure seen", sampled, traced, 3)
    yield faster("cheese, `check`", check, peer, 20)
    yield faster("cheese, `--watch`, a prior edited", _watched(bench, "sd=1000", "sd=100{}"), peer, 20)
    yield faster("cheese, `--watch`, a question edited", _watched(bench, '"] > 0)', '"] > {})'), peer, 20)


def _watched(bench, old, new):
    """The median of five edits, each from saving the spec until the report is written."""
    command, runs = [SPECRUNNER, "run", "spec.yaml", "--watch"], []
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=bench.folder, env=environment(bench.cache), **pipes) as process:
        for edit in range(6):
            began = time.perf_counter()
            if edit:
                bench.spec.write_text(bench.text.replace(old, new.format(edit)), encoding="utf-8")
            if not (line := process.stderr.readline()).startswith("Watching"):
                process.kill()
                raise RuntimeError(line)
            runs.append(Run(time.perf_counter() - began, math.nan, ""))
            time.sleep(0.3)
        process.terminate()
    bench.spec.write_text(bench.text, encoding="utf-8")
    return sorted(runs[1:], key=lambda run: run.seconds)[2]


def first_run(work, repeats):
    for model, figures in (("cheese", ["trace"]), ("schools", [])):
        bench = Bench(work, model)
        ours, peer = bench.ours("mcmc"), bench.peer("pymc", *figures, first=True)
        require_agreement(ours, peer)
        yield faster(f"{model}, `mcmc`, first run", ours, peer, 2)


def derivation(work, repeats):
    bench = Bench(work, "derivation")
    script = partial(timed, [sys.executable, HERE / "peer_derivation.py"], bench.folder, bench.cache)
    ours, peer = in_turn(repeats, bench.ours, script)
    require_agreement(ours, peer)
    yield faster("unit rate, derivation for n = 1, 2, 3", ours, peer, 4, "SymPy")


def groups(work, repeats):
    """Also shows that editing a question samples nothing: the cache gains no file, and the summary is the same."""
    bench = Bench(work, "groups")
    ours, peer = in_turn(repeats, partial(bench.ours, seen=True), bench.peer)
    yield _by_ess("groups (5,000 rows, 200 groups), ESS/s", ours, peer, 2)
    cached = set(bench.cache.rglob("*"))
    bench.spec.write_text(bench.text.replace("E(exp(b))", "P(c < 0)"), encoding="utf-8")
    edited = bench.command("run", "spec.yaml", "--seed", "1", "--json")
    reused = set(bench.cache.rglob("*")) == cached and edited.found["summary"] == ours.found["summary"]
    yield Row("groups, a question edited", edited, "before", ours, ours.seconds / edited.seconds, "no sampling", reused)


def _by_ess(work, ours, peer, target=None, against="PyMC"):
    """By the least ESS among the unknowns that the peer has, which leaves out a hidden chain's states."""
    require_agreement(ours, peer)
    names, kinds = peer.found["summary"], ("ess_bulk", "ess_tail")
    summaries = (run.found["summary"] for run in (ours, peer))
    own, other = (min(min(summary[name][kind]) for name in names for kind in kinds) for summary in summaries)
    ratio = (own / ours.seconds) / (other / peer.seconds)
    return faster(f"{work}: {own:,.0f} and {other:,.0f}", ours, peer, target, against, ratio)


def million_rows(work, repeats):
    """The answer is held to the closed form, or to least squares, which so many rows leave the prior no way to move."""
    expected = {
        "coin": "y = table; answers = {'mean': [(2 + y.sum()) / (5 + len(y)), 1e-12]}",
        "line": "X = np.c_[np.ones(len(table)), table[:, :2]]; "
        "answers = {'slope': [np.linalg.lstsq(X, table[:, 2])[0][1], 1e-7]}",
    }
    for model, source in expected.items():
        large, small = Bench(work, model, 1_000_000), Bench(work, model, 30)
        many, few = in_turn(repeats, large.ours, small.ours)
        reading = "import json, numpy as np; table = np.loadtxt('data.csv', delimiter=',', skiprows=1)"
        require_agreement(
            many, large.script(f"{reading}; {source}; print(json.dumps(dict(summary={{}}, answers=answers)))")
        )
        yield scaling(f"{model}, a million rows", many, "30 rows", few, 3, 1000)


def many_rows_sampled(work, repeats):
    many, few = (Bench(work, "logistic", rows).ours("mcmc") for rows in (100_000, 10_000))
    yield scaling("logistic, 100,000 rows, `loo` and `ppc`", many, "10,000 rows", few, 10, 2000)


def keys(work, repeats):
    bench, spec = Bench(work, "coin"), HERE.parent / "specs" / "exercise-coin.yaml"
    source = f"""import json; from specrunner.exercises.keys import keys
found = keys({str(spec)!r}, [f"s{{number}}" for number in range(500)])
print(json.dumps([[own["posterior"].value["arguments"], own["mean"].value] for own in found.values()]))"""
    ours, peer = in_turn(repeats, partial(bench.script, source), bench.peer)
    found = json.loads(ours.printed)
    if len(found) != 500 or not all(math.isclose(law["a"] / (law["a"] + law["b"]), mean) for law, mean in found):
        raise RuntimeError("Some key's mean is not that of its posterior.")
    yield faster("keys for 500 students", ours, peer, 1, "PyMC, once")


def homework(work, repeats):
    """The gallery's set for 300 students, who hand in the keys with every fifth number too large."""
    folder = emptied(work / "homework")
    shutil.copytree(HERE.parent / "specs" / "homework", folder)
    (folder / "roster.csv").write_text("student\n" + "".join(f"s{number:03}\n" for number in range(300)))

    def command(name, *options):
        return timed([SPECRUNNER, name, "homework.yaml", *options], folder, folder / "cache")

    def hand_out():
        emptied(folder / "exercises")
        return command("handout", "--roster", "roster.csv")

    def grade():
        with (folder / "exercises/homework/solutions/keys.csv").open(encoding="utf-8-sig") as keys:
            rows = list(csv.reader(keys))
        for row in [row for row in rows if row[2][:1].isdigit()][::5]:
            row[2] = str(1.2 * float(row[2]))
        with (folder / "answers.csv").open("w", newline="", encoding="utf-8") as answers:
            csv.writer(answers).writerows(rows)
        return command("grade", "answers.csv")

    one, handed, graded = in_turn(repeats, partial(command, "run"), hand_out, grade)
    if not graded.printed.startswith("300 students"):
        raise RuntimeError(f"Not everyone was graded: {graded.printed}")
    for name, ours, most in (("handed out, with solutions", handed, 30), ("graded", graded, 10)):
        yield scaling(f"3 problems for 300 students, {name}", ours, "one `run` of the set", one, most, 2000)


def other_peers(model, engines, work, repeats):
    bench, figures = Bench(work, model), ["trace"] * (model == "cheese")
    engines = [engine for engine in engines if INSTALLED[engine]]
    if engines:
        peers = (partial(bench.peer, engine, *figures) for engine in engines)
        ours, *others = in_turn(1 if model == "groups" else repeats, partial(bench.ours, "mcmc", seen=True), *peers)
        for engine, peer in zip(engines, others, strict=True):
            yield _by_ess(f"{model}, `mcmc`, ESS/s", ours, peer, against=_NAMES[engine])


def against_stan(work, repeats):
    """Effective draws for each second. Both sides sample, since an integral has no draws to count.

    Where `auto` integrates, it gets a row of its own by time alone, which the geometric means leave out.
    """
    if not INSTALLED["stan"]:
        return
    Bench(work, "bioassay").peer("stan")  # builds CmdStan's precompiled header, if need be
    rows = {"first run": [], "structure seen": [], "chains alone": []}
    for model, label in AGAINST_STAN.items():
        bench = Bench(work, model)
        compiling = bench.peer("stan", first=True)
        contenders = partial(bench.ours, "mcmc"), partial(bench.ours, "mcmc", seen=True), partial(bench.peer, "stan")
        (first, seen, compiled), auto = in_turn(min(repeats, 2), *contenders), bench.ours()
        chains = replace(compiled, seconds=sum(compiled.found["sampling"]), megabytes=math.nan)
        comparisons = (
            (first, compiling, 5, "with compiling"),
            (seen, compiled, None, "compiled"),
            (seen, chains, None, "chains"),
        )
        for kind, (ours, peer, target, against) in zip(rows, comparisons, strict=True):
            rows[kind].append(_by_ess(f"{label}, {kind}, ESS/s", ours, peer, target, f"CmdStan, {against}"))
            yield rows[kind][-1]
        if (method := auto.found["method"]) != "mcmc":
            require_agreement(auto, compiled)
            yield faster(f"{label}, `auto` ({method}), time", auto, compiling, against="CmdStan, with compiling")
    for (kind, each), target in zip(rows.items(), (10, 2, None), strict=True):
        seconds = (
            geometric_mean(run.seconds for run in side) for side in zip(*((r.ours, r.other) for r in each), strict=True)
        )
        ours, peer = (Run(mean, math.nan, "") for mean in seconds)
        ratio = geometric_mean(row.ratio for row in each)
        yield faster(f"Geometric mean, {kind}, ESS/s", ours, peer, target, each[0].against, ratio)


CASES = {
    "cheese": cheese,
    **{model: partial(small_model, model) for model in (*TUNED_ON, *CHOSEN_AFTERWARDS)},
    "derivation": derivation,
    "first-run": first_run,
    "groups": groups,
    "million-rows": million_rows,
    "many-rows-sampled": many_rows_sampled,
    "keys": keys,
    "homework": homework,
    "against-stan": against_stan,
    "others-cheese": partial(other_peers, "cheese", ("jags", "stan")),
    "others-bioassay": partial(other_peers, "bioassay", tuple(_NAMES)),
    "others-groups": partial(other_peers, "groups", tuple(_NAMES)),
}
