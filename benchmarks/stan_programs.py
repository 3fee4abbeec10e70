"""Check the exported Stan programs with CmdStan: the syntax of all, and the log density of a varied dozen.

    micromamba create -y -p /tmp/cmdstan -c conda-forge cmdstan
    micromamba run -p /tmp/cmdstan .venv/bin/python benchmarks/stan_programs.py [NAME...]

`CMDSTAN` is CmdStan's folder, which that environment sets. Each program is compiled and sampled briefly. At its draws,
Stan's log density must differ from ours by a constant.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas

from specrunner.api.loading import analyses_of, load
from specrunner.backends.programs.program import program_of
from specrunner.backends.programs.stan_program import StanProgram
from specrunner.errors import SpecError
from specrunner.model.records import Model

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests"))

from programs.points import our_log_density  # noqa: E402
from programs.varied import VARIED  # noqa: E402

SPECS = {path.stem: path for path in sorted((ROOT / "specs").glob("*.yaml"))} | VARIED
COMPILED = ("practice", "ratings", "poll", *(name for name in VARIED if name != "awkward names"))
TOLERANCE = 1e-7


def run(*command: object, folder: Path) -> None:
    done = subprocess.run([*map(str, command)], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError((done.stdout + done.stderr)[-1500:])


def largest_gap(model: Model, stan: StanProgram, folder: Path, cmdstan: Path) -> float:
    """How far Stan's log density strays from ours plus a constant, over some of its own draws."""
    run("make", "PRECOMPILED_HEADERS=true", folder / "model", folder=cmdstan)
    common = ("data", "file=model.json", "random", "seed=1", "output", "sig_figs=18")
    run("./model", "sample", "num_warmup=40", "num_samples=12", *common, "file=draws.csv", folder=folder)
    run("./model", "log_prob", "constrained_params=draws.csv", "jacobian=0", *common, "file=lp.csv", folder=folder)
    draws, theirs = (pandas.read_csv(folder / name, comment="#") for name in ("draws.csv", "lp.csv"))
    if len(draws.filter(regex="[^_]$").drop_duplicates()) < 3:
        raise RuntimeError("the chain did not move")
    # Missing counts on which nothing depends are left out of the program, so here they are summed out too.
    left_out = {prior.unknown for prior in stan.program.priors} - stan.variables.keys()
    ours = []
    for _, draw in draws.iterrows():
        values = {
            variable: [draw[".".join([name, *(str(i + 1) for i in index)])] for index in np.ndindex(variable.shape)]
            for variable, name in stan.variables.items()
        }
        shaped = {variable: np.reshape(x, variable.shape) for variable, x in values.items()}
        ours.append(our_log_density(model, stan.program, shaped, left_out))
    return float(np.ptp(theirs["lp__"].to_numpy() - ours))


def main(names: list[str]) -> int:
    cmdstan, failures = Path(os.environ["CMDSTAN"]), 0
    for name in names or SPECS:
        model = analyses_of(load(SPECS[name]))[0].model
        try:
            stan = StanProgram(program_of(model))
        except SpecError as error:
            print(f"{name}: refused. {error.mistakes[0].message}")
            continue
        with tempfile.TemporaryDirectory() as place:
            folder = Path(place)
            (folder / "model.stan").write_text(stan.text())
            (folder / "model.json").write_text(stan.data_json())
            try:
                run(cmdstan / "bin" / "stanc", "model.stan", folder=folder)
                gap = largest_gap(model, stan, folder, cmdstan) if names or name in COMPILED else None
            except RuntimeError as error:
                print(f"{name}: FAILED\n{error}\n{stan.text()}")
                failures += 1
                continue
        wrong = gap is not None and not gap < TOLERANCE
        failures += wrong
        print(f"{name}: {'valid' if gap is None else f'within {gap:.1e}'}{' WRONG' * wrong}", flush=True)
    return min(failures, 1)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
