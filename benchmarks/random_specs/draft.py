"""A spec being drawn, with its simulated data, and the questions and outputs that suit any model."""

import csv
import json
import math
import zlib
from pathlib import Path

import numpy as np

SCALE_PRIORS = ("HalfNormal(scale=3)", "HalfCauchy(scale=2)", "Exponential(rate=0.5)", "Uniform(0, 20)")

_MEAN_LOSSES = (
    "E((d - {0})^2)",
    "E(abs(d - {0}))",
    "E(where(d > {0}, 3 * (d - {0}), {0} - d))",
    "E((d - {0})^2 / (1 + {0}^2))",
    "P(abs(d - {0}) > 0.1)",
)


class Draft:
    """Its name is its seed, so the same name gives the same spec."""

    def __init__(self, name: str) -> None:
        self.random = np.random.default_rng(zlib.crc32(name.encode()))
        self.columns, self.data, self.priors, self.derived, self.likelihood = {}, {}, {}, {}, {}
        self.decisions, self.scenarios, self.sweep = {}, {}, {}
        self.questions, self.outputs, self.traits = [], ["summary", {"plot": "posterior"}], []

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def one_of(self, *options):
        return options[self.random.integers(len(options))]

    def some_of(self, options, probability: float) -> list:
        return [option for option in options if self.chance(probability)]

    def trait(self, *options: str) -> str:
        """One of the options, which the table of results will name."""
        self.traits.append(self.one_of(*options))
        return self.traits[-1]

    def size(self, what: str = "rows", least: int = 10, most: int = 4000) -> int:
        """A number that is uniform on the log scale."""
        size = round(math.exp(self.random.uniform(math.log(least), math.log(max(least, most)))))
        self.traits.append(f"{size} {what}")
        return size

    def groups(self, name: str, rows: int, count: int) -> np.ndarray:
        """Add a column of labels, such as g0 and g1, for groups of unequal size. Returns each row's group."""
        others = self.random.choice(count, rows - count, p=self.random.dirichlet(np.full(count, 5)))
        group = self.random.permutation(np.concatenate([np.arange(count), others]))
        self.columns[name] = [f"{name}{each}" for each in group]
        return group

    def ask_about(self, unknown: str, near: float) -> None:
        """Add some of the usual questions about a continuous number, whose true value is `near`."""
        usual = ["E({0})", "SD({0})", "Median({0})", "HDI({0}, 0.9)", "ETI({0})", "P({0} > {1})", "Quantile({0}, 0.9)"]
        rarer = ["Mode({0})", "PDF({0}, {1})", "E({0}^2)", "E({0} | {0} > {1})", "Prior(P({0} > {1}))", "BF({0} > {1})"]
        asked = self.some_of(usual, 0.35) + self.some_of(rarer, 0.08)
        self.questions += [question.format(unknown, round(near, 2)) for question in asked or usual[:1]]
        if not self.decisions and self.chance(0.2):
            self.traits.append("decision")
            self.decisions["d"] = {"between": ["-inf", "inf"]}
            self.questions.append(f"ArgMin({self.one_of(*_MEAN_LOSSES).format(unknown)})")

    def predict(self, new: str, near: float) -> None:
        """Add some of the usual questions about a new observation."""
        self.questions += self.some_of([f"E({new})", f"ETI({new}, 0.9)", f"HDI({new})", f"P({new} > {near:.3g})"], 0.4)

    def show(self, *outputs, probability: float = 0.35) -> None:
        """Add some of these outputs."""
        self.outputs += self.some_of(outputs, probability)

    def plot(self, *plots, probability: float = 0.35) -> None:
        self.show(*({"plot": plot} for plot in plots), probability=probability)

    def check(self) -> None:
        """Add some of the checks of a model whose rows are single numbers."""
        self.show({"plot": "ppc"}, "loo", probability=0.45)
        self.show({"plot": "loo_pit"}, {"plot": "prior_predictive"}, "sensitivity", {"plot": "graph"}, probability=0.15)
        self.show("data", "diagnostics", "conditionals", "derivation", {"code": "pymc"}, probability=0.07)

    def write(self, folder: Path) -> None:
        """Write spec.yaml, and data.csv if there are columns."""
        folder.mkdir(parents=True, exist_ok=True)
        if self.columns:
            cells = (["NA" if cell != cell else cell for cell in np.asarray(c).tolist()] for c in self.columns.values())
            with (folder / "data.csv").open("w", newline="") as file:
                csv.writer(file).writerows([self.columns, *zip(*cells, strict=True)])
        sections = {
            "data": ({"file": "data.csv"} if self.columns else {}) | self.data,
            **{name: getattr(self, name) for name in ("priors", "derived", "likelihood", "decisions", "scenarios")},
            "sweep": self.sweep,
            "questions": {f"q{number}": question for number, question in enumerate(self.questions)},
        }
        lines = []
        for section, entries in sections.items():
            lines += [f"{section}:"] * bool(entries) + [f"  {key}: {json.dumps(v)}" for key, v in entries.items()]
        lines += ["outputs:", *(f"  - {json.dumps(output)}" for output in self.outputs), ""]
        (folder / "spec.yaml").write_text("\n".join(lines), encoding="utf-8")
