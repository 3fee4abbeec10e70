"""Records built by hand, with one of every block and every mark. The numbers are made up."""

import numpy as np

from specrunner.errors import Span
from specrunner.outputs.document import blocks as b
from specrunner.outputs.document import charts as c
from specrunner.outputs.results import (
    ElementConvergence,
    Provenance,
    ReportSettings,
    Results,
    ScenarioResult,
    SummaryRow,
    summary_table,
)
from specrunner.posterior.estimate import Estimate

NAMES = ("β[Intercept]", "β[Acetic]", "β[H2S]", "β[Lactic]", "τ", "σ")
ANSWERS = {
    "slow": Estimate(0.125, exact="1/8"),
    "drawn": Estimate(0.98712, 0.0012, drawn=True),
    "pieces": Estimate([[0.0, 0.21234], [0.78766, 1.0]]),
    "vector": Estimate([0.25, 0.75], exact=["1/4", "3/4"], labels=("A", "B")),
    "family": Estimate({"family": "Beta", "arguments": {"a": 3, "b": 9.5}}),
    "cauchy": Estimate(None, reason="the mean does not exist"),
}


def user_text(source, **values):
    return b.UserText(source, Span("spec.yaml", 3, 5), values)


def bell(x, mean=0.0, sd=1.0):
    return np.exp(-0.5 * ((x - mean) / sd) ** 2) / sd / np.sqrt(2 * np.pi)


def row(name, mean, sd):
    ends = [mean - 1.96 * sd, mean + 1.96 * sd]
    numbers = [Estimate(value, sd / 120, drawn=True) for value in (mean, sd, mean, ends, [ends])]
    return SummaryRow(name, *numbers, ElementConvergence(14321.4, 9876.0, 1.0004))


def posterior_chart():
    def panel(name, mean, sd):
        x = np.linspace(mean - 4 * sd, mean + 4 * sd, 200)
        marks = (
            c.Curve(x, bell(x, 0, 9 * sd), role="prior", label="prior"),
            c.Curve(x, bell(x, mean, sd), label="posterior"),
            c.Band(x[51:149], 0, bell(x[51:149], mean, sd), label="95% HDI"),
        )
        return c.Panel(marks, title=name, y_ticks=False)

    shapes = ((-28.9, 20.5), (0.33, 4.6), (3.9, 1.3), (19.7, 9), (0.0097, 0.002), (10.4, 1.5))
    panels = tuple(panel(name, *shape) for name, shape in zip(NAMES, shapes, strict=True))
    return c.Chart("posterior", panels, "Prior and posterior, with the 95% HDI shaded.")


def forest_chart(count):
    centre = np.sin(np.arange(count))
    rows = tuple(f"a[county {number}]" for number in range(count))
    return c.Chart("forest", (c.Panel((c.ReferenceLine(0), c.Intervals(rows, centre, centre - 0.5, centre + 0.7))),))


def trace_chart():
    draws = np.random.default_rng(1).normal(size=(6, 4, 5000))
    panels = (
        c.Panel(
            tuple(c.Curve(np.arange(5000), y, series=n, label=f"chain {n + 1}") for n, y in enumerate(chains)), name
        )
        for name, chains in zip(NAMES, draws, strict=True)
    )
    return c.Chart("trace", tuple(panels), columns=2)


def other_charts():
    rng, x, k = np.random.default_rng(2), np.linspace(-3, 3, 80), np.arange(8)
    sweep = tuple(c.Curve(x, bell(x, n / 5, 1 / n), series=n - 1, label=f"n = {n}") for n in range(1, 6))
    histogram = c.Histogram(np.linspace(-3, 3, 21), bell(np.linspace(-2.85, 2.85, 20)))
    replicates = c.Curve(x, bell(x, rng.normal(0, 0.2, (40, 1))), role="replicate", label="replicates")
    both = [c.Intervals(("a", "b", "b"), [1, 2, 2], [0, 1 + n / 2, 3], [2, 2.5, 4], series=n) for n in (0, 1)]
    panels = (
        c.Panel((c.Stems(k, np.full(8, 1 / 8), role="prior"), c.Stems(k, bell(k, 3))), "mass", y_label="probability"),
        c.Panel((c.Stems([0, 1], [0.3, 0.7]),), "labels", categories=("rain", "no rain")),
        c.Panel((c.Curve(x, bell(x)), c.Stems([0.5], [0.42])), "point mass", y_ticks=False),
        c.Panel((replicates, c.Curve(x, bell(x), role="observed", label="observed")), "ppc", y_ticks=False),
        c.Panel((c.Band(x, x - 1, x + 1), c.Curve(x, x), c.Points(x, x + rng.normal(size=80), role="observed")), "fit"),
        c.Panel((c.Curve(k, 0.7**k, steps=True), c.Band(k, 0.6**k, 0.8**k, steps=True)), "survival", "days"),
        c.Panel((c.Points(k, k**2 / 60, ((7, "row 7"),)), c.ReferenceLine(0.7, horizontal=True)), "Pareto k"),
        c.Panel((c.Curve(10**x, bell(x)), c.Curve(10**x, bell(x, 0.3), role="approximation")), "log", log_x=True),
        c.Panel(tuple(both), "compare"),
    )
    cloud = c.Points(x, x + rng.normal(size=80))
    pairs = (
        c.Panel((histogram,), y_ticks=False),
        None,
        c.Panel((cloud,), "", "α", "β"),
        c.Panel((histogram,), "", "β"),
    )
    prior = c.Curve(x, bell(x), role="prior", label="prior")
    return (
        c.Chart("sweep", (c.Panel((prior, *sweep), x_label="θ", y_label="density", y_ticks=False),)),
        c.Chart("kinds", panels),
        c.Chart("pairs", pairs),
    )


def diagram():
    kinds = {"X": "constant", "β": "unknown", "τ": "unknown", "μ": "derived", "taste": "observed"}
    nodes = tuple(b.DiagramNode(name, name, kind) for name, kind in kinds.items())
    return b.Diagram(nodes, (("X", "μ"), ("β", "μ"), ("μ", "taste"), ("τ", "taste"), ("β", "taste")), "The model.")


def results(*charts):
    summary = (row("beta[Intercept]", -28.877, 20.5), row("beta[Acetic]", 0.3277, 4.64), row("sigma2", 108.4, 33.1))
    equations = (
        r"\begin{aligned} \beta_{X} &\sim \mathrm{Normal}(\mathrm{mean}=0,\ \mathrm{sd}=1000) \\"
        r" \sigma &= \frac{1}{\sqrt{\tau}} \\ z &= \begin{cases} 1 & \text{if } x \lt 2 \\ 0 & \text{otherwise}"
        r" \end{cases} \end{aligned}"
    )
    blocks = (
        b.Heading("Model"),
        b.Equation(equations),
        b.Paragraph(
            ("The sum ", b.Math(r"s = \sum_{i=1}^n x_i"), " is ", b.Strong("sufficient"), " for ", b.Code("x"))
        ),
        b.Equation(
            r"p(\theta \mid x) = \frac{2\left(1 - \theta\right) \theta^{n} e^{-s \theta}}{\int_0^1 \Gamma(t) \, dt}"
        ),
        b.Note("The prior is improper."),
        b.Note("There were 3 divergences.", warning=True),
        b.Bullets(("one", ("two, ", ANSWERS["slow"]))),
        b.Heading("Summary"),
        summary_table(summary, ReportSettings()),
        b.Table(("question", "answer"), tuple((b.Code(name), answer) for name, answer in ANSWERS.items())),
        user_text("It is slow with probability $P(\\theta < 0.25) = {{ answers.slow }}$.", answers=ANSWERS),
        *charts,
    )
    return Results(
        "Taste of cheese",
        (ScenarioResult("default", "mcmc", ("It was asked for.",), summary, ANSWERS),),
        blocks,
        user_text("The taste of **{{ n }}** cheddars.", n=30.0),
        Provenance({"specrunner": "0.1.0", "numpy": "2.5.5"}, 1, "0123456789abcdef" * 4),
    )
