"""The peers' samplers. Each gives its draws by name, in arrays of shape (chain, draw, ...)."""

import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import numpy as np

CHAINS, SEED = 4, 1
MODELS = Path(__file__).resolve().with_name("models")
SAMPLING_SECONDS = []  # those of each group of processes that has been run


def pymc(name, model, data, draws):
    import nutpie
    import pymc as pm

    with pm.Model() as built:
        model.in_pymc(pm, data)
    compiled = nutpie.compile_pymc_model(built)
    trace = nutpie.sample(
        compiled, draws=draws, chains=CHAINS, seed=SEED, save_warmup=False, progress_bar=False, **model.NUTPIE
    )
    return {key: values.to_numpy() for key, values in trace.posterior.data_vars.items()}


def bambi(name, model, data, draws):
    import bambi as bmb
    import pandas as pd

    built, names = model.in_bambi(bmb, pd.DataFrame(data))
    trace = built.fit(
        draws=draws, tune=500, chains=CHAINS, random_seed=SEED, inference_method="nutpie", progressbar=False
    )
    return {ours: trace.posterior[theirs].to_numpy() for ours, theirs in names.items()}


def stan(name, model, data, draws):
    """The program is compiled on first use, and kept in the current folder."""
    program = Path(name).resolve()
    if not program.exists():
        shutil.copy(MODELS / f"{name}.stan", ".")
        make = ["make", "-C", os.environ["CMDSTAN"], "PRECOMPILED_HEADERS=true", "STANCFLAGS=--O1", program]
        subprocess.run(make, check=True, stdout=subprocess.DEVNULL)
    Path("data.json").write_text(json.dumps({k: np.asarray(v).tolist() for k, v in model.inputs(data).items()}))
    own = model.STAN if hasattr(model, "STAN") else f"adapt delta={model.NUTPIE.get('target_accept', 0.8)}"
    options = f"sample num_warmup=500 num_samples={draws} {own} data file=data.json random seed={SEED}"
    _together([program, *options.split(), f"id={c + 1}", "output", f"file={c}.csv", "refresh=0"] for c in range(CHAINS))
    files = [[line for line in Path(f"{c}.csv").read_text().splitlines() if line[0] != "#"] for c in range(CHAINS)]
    names = [column.partition(".")[0] for column in files[0][0].split(",")]
    return _by_name(names, np.stack([np.loadtxt(lines[1:], delimiter=",") for lines in files]))


def jags(name, model, data, draws):
    """One process for each chain, with the block updates of its glm module."""

    def in_r(value):
        cells = ", ".join(map(repr, np.ravel(value, order="F").tolist()))
        return f"structure(c({cells}), .Dim=c{np.shape(value)})" if np.ndim(value) > 1 else f"c({cells})"

    Path("data.R").write_text("".join(f'"{key}" <- {in_r(value)}\n' for key, value in model.inputs(data).items()))
    for c in range(CHAINS):
        Path(f"{c}.R").write_text(f'".RNG.name" <- "base::Mersenne-Twister"\n".RNG.seed" <- {SEED + c}\n')
        steps = ["load glm", f'model in "{MODELS / name}.jags"', "data in data.R", "compile"]
        steps += [
            f'parameters in "{c}.R"',
            "initialize",
            "update 500",
            *(f"monitor {key}" for key in model.MONITORED),
        ]
        Path(f"{c}.cmd").write_text("\n".join([*steps, f"update {draws}", f'coda *, stem("c{c}")', "exit\n"]))
    _together(["jags", f"{c}.cmd"] for c in range(CHAINS))
    names = [line.split()[0].partition("[")[0] for line in Path("c0index.txt").read_text().splitlines()]
    chains = [np.loadtxt(f"c{c}chain1.txt", usecols=1).reshape(len(names), draws).T for c in range(CHAINS)]
    return _by_name(names, np.stack(chains))


def _together(commands):
    began = time.perf_counter()
    for process in [subprocess.Popen(command, stdout=subprocess.DEVNULL) for command in commands]:
        if process.wait():
            raise subprocess.CalledProcessError(process.returncode, process.args)
    SAMPLING_SECONDS.append(time.perf_counter() - began)


def _by_name(names, values):
    columns = {name: values[..., np.array(names) == name] for name in set(names)}
    return {name: own[..., 0] if own.shape[-1] == 1 else own for name, own in columns.items()}
