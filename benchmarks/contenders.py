"""One model with its data in a folder of its own, and the ways of running it."""

import os
import re
import shutil
import sys
from functools import cached_property
from pathlib import Path

from measuring import Run, timed

HERE = Path(__file__).resolve().parent
SPECRUNNER = str(Path(sys.executable).with_name("specrunner"))
BAMBI_PYTHON = os.environ.get("BAMBI_PYTHON")
INSTALLED = {"jags": shutil.which("jags"), "stan": os.environ.get("CMDSTAN"), "bambi": BAMBI_PYTHON}


def emptied(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    return folder


class Bench:
    """The peers' caches and the data stay in `work` from one benchmark to the next. Ours never do."""

    def __init__(self, work: Path, model: str, rows: int | None = None) -> None:
        self.model, self.rows, self.folder = model, rows, work / f"{model}-{rows or 'usual'}"
        self.text = (HERE / "models" / f"{model}.yaml").read_text(encoding="utf-8")
        self.spec, self.cache = self._with_data(self.folder, self.text), self.folder / "cache"

    def ours(self, method: str = "auto", seen: bool = False) -> Run:
        """With an empty cache; or with one that has `seen` this model under another seed, data and prior constants."""
        emptied(self.cache)
        if seen:
            shutil.copytree(self._seen, self.cache)
        return self.command("run", self.spec.name, "--method", method, "--seed", "1", "--json")

    def command(self, *arguments: str) -> Run:
        return timed([SPECRUNNER, *arguments], self.folder, self.cache)

    def script(self, source: str) -> Run:
        return timed([sys.executable, "-c", source], self.folder, self.cache)

    def peer(self, engine: str = "pymc", *figures: str, first: bool = False) -> Run:
        """Unless this is to be a `first` run, it has run the very same model and data before."""
        folder = emptied(self.folder / engine) if first else self.folder / engine
        folder.mkdir(exist_ok=True)
        draws = re.findall(r"draws: (\d+)", self.text)[0]
        python = BAMBI_PYTHON if engine == "bambi" else sys.executable
        command = [python, HERE / "peer.py", engine, self.model, self.folder / "data.csv", draws, *figures]
        if not first and engine != "jags" and not (folder / "posterior.svg").exists():
            timed(command, folder, folder / "cache")
        return timed(command, folder, folder / "cache")

    @cached_property
    def _seen(self) -> Path:
        text = re.sub(r"\b(sd|sdlog|scale|rate|a|b)=([\d.]+)", lambda m: f"{m[1]}={1.25 * float(m[2])}", self.text)
        spec = self._with_data(self.folder / "earlier", text, "--earlier")
        cache = emptied(spec.parent / "cache")
        timed([SPECRUNNER, "run", spec.name, "--method", "mcmc", "--seed", "2"], spec.parent, cache)
        return cache

    def _with_data(self, folder: Path, text: str, *options: str) -> Path:
        folder.mkdir(parents=True, exist_ok=True)
        if "data.csv" in text and not (folder / "data.csv").exists():
            rows = [str(self.rows)] if self.rows else []
            timed([sys.executable, HERE / "datasets.py", self.model, "data.csv", *rows, *options], folder, folder)
        (folder / "spec.yaml").write_text(text, encoding="utf-8")
        return folder / "spec.yaml"
