"""What a report may hold, and the options of each part."""

from dataclasses import replace
from typing import Annotated

from pydantic import Field

from specrunner import limits
from specrunner.errors import SpecError, listed
from specrunner.language.syntax import Expression
from specrunner.spec import forms, sections
from specrunner.spec.forms import EXPRESSION, FILLED, FLAG, TEXT, Record, Text, ValueForm, several
from specrunner.spec.sections import DATA, NOWHERE, DataSection, Place
from specrunner.spec.yaml.nodes import Entries, Items, Scalar, YamlNode, described

OUTPUT_KINDS = {
    "text": "Markdown, which may show {{ answers.id }}.",
    "data": "The first rows of the data.",
    "summary": "Mean, sd, median and interval of each unknown, or of a list of names.",
    "derivation": "Prior, likelihood, joint, marginal and posterior in LaTeX.",
    "conditionals": "Each unknown's full conditional.",
    "predict": "The mean response and a new observation, at the values given or for each row of a file.",
    "r2": "Bayesian R².",
    "diagnostics": "Whether the sampler converged.",
    "loo": "LOO, WAIC, deviance and CPO, with influential rows.",
    "sensitivity": "Power-scaling of the prior and the likelihood.",
    "compare": "Scenarios fitted to the same data, by LOO and by Bayes factor; or by WAIC, DIC and the deviance.",
    "sampler": "A textbook algorithm at work beside the true posterior.",
    "code": "The model as a program, in pymc or stan.",
    "plot": "A figure.",
}
PLOT_KINDS = (
    "posterior",
    "forest",
    "trace",
    "pairs",
    "ppc",
    "prior_predictive",
    "fit",
    "forecast",
    "survival",
    "hazard",
    "loo_pit",
    "laplace",
    "graph",
    "answer",
)
_OUTPUT_KIND, _PLOT_KIND = forms.choice("outputs", OUTPUT_KINDS), forms.choice("plots", PLOT_KINDS)


class Output(Record):
    """An entry of `outputs`. Kinds that take options have a subclass."""

    kind: Annotated[str, FILLED]
    span: Place = NOWHERE


class TextOutput(Output):
    text: Annotated[Text, TEXT] = Field(description=OUTPUT_KINDS["text"])


class DataOutput(Output):
    rows: Annotated[int | None, forms.whole(1, 10_000)] = Field(default=None, description="How many rows to show.")


class CodeOutput(Output):
    language: Annotated[str, forms.choice("languages", ("pymc", "stan"))] = Field(
        default="pymc", description="The language of the program."
    )


class SummaryOutput(Output):
    of: Annotated[tuple[Expression, ...] | None, several(EXPRESSION)] = Field(
        default=None, description="The names or expressions to summarise. Left out: every unknown."
    )


class CompareOutput(Output):
    by: Annotated[
        tuple[str, ...], several(forms.choice("criteria", ("loo", "evidence", "waic", "dic", "deviance")))
    ] = Field(default=("loo", "evidence"), description="Any of loo, evidence, waic, dic and deviance.")


def _read_size(node: YamlNode) -> int | str:
    if isinstance(node, Scalar) and isinstance(node.value, str) and node.text.isidentifier():
        return node.text
    return forms.whole(1, limits.DERIVATION_SIZE).read(node)


class DerivationOutput(Output):
    n: Annotated[
        tuple[int | str, ...] | None, several(ValueForm(_read_size, lambda: {"type": ["integer", "string"]}))
    ] = Field(default=None, description="Sample sizes to write the derivation out for; n stands for any size.")
    numbers: Annotated[bool, FLAG] = Field(default=True, description="With false, the general proof alone.")


class PredictOutput(Output):
    data: Annotated[DataSection, FILLED] = Field(default_factory=DataSection)
    unseen_groups: Annotated[bool, FLAG] = Field(
        default=False, description="Draw the effect of a label that the data never had from the hierarchy."
    )
    ahead: Annotated[Expression | None, EXPRESSION] = Field(
        default=None, description="For a series: the steps after the last row, as in range(1, 10)."
    )


def _read_plot_kind(node: YamlNode) -> str:
    try:
        return _PLOT_KIND.read(node)
    except SpecError as error:
        mistake = error.mistakes[0]
        every = f"The plots are {listed(PLOT_KINDS, most=len(PLOT_KINDS))}."
        hint = f"{every}\nTo plot one unknown: plot: {{kind: posterior, of: theta}}"
        raise SpecError(
            mistake.span, mistake.message, mistake.hint if mistake.hint.startswith("Did") else hint
        ) from None


class PlotOutput(Output):
    """A figure. Its `kind` is "plot", and `plot` holds the kind of plot, which users write as `kind`."""

    plot: Annotated[str, ValueForm(_read_plot_kind, _PLOT_KIND.schema)] = Field(description="The kind of plot.")
    of: Annotated[tuple[Expression, ...] | None, several(EXPRESSION)] = Field(
        default=None,
        description="The names or expressions to plot; for ppc also statistics, and for answer a question's id.",
    )
    title: Annotated[Text | None, TEXT] = Field(default=None, description="The figure's title.")
    x: Annotated[Expression | None, EXPRESSION] = Field(
        default=None,
        description="For fit and forecast: the column on the x axis. For answer: the swept name or the decision.",
    )
    at: Annotated[DataSection | None, DATA] = Field(
        default=None,
        description="Values of the predictors: for survival and hazard a curve per row, and for forecast a step.",
    )
    ahead: Annotated[Expression | None, EXPRESSION] = Field(default=None, description="For forecast: how many steps.")
    likelihood: Annotated[bool, FLAG] = Field(default=False, description="For posterior: show the likelihood too.")
    observed: Annotated[bool, FLAG] = Field(default=False, description="For graph: only the observed variables.")

    @classmethod
    def spelling(cls, key: str) -> str:
        return "kind" if key == "plot" else key


def _by_unknown(example: str) -> ValueForm:
    return forms.named(
        f"entries such as {example}",
        lambda key, value: (Text(sections.data_name(key), key.span), forms.read_expression(value)),
        EXPRESSION.schema,
    )


class SamplerOutput(Output):
    """A textbook sampler. `algorithm` is what users write as `kind`."""

    algorithm: Annotated[str, forms.choice("samplers", ("metropolis", "gibbs", "importance", "rejection"))] = Field(
        description="metropolis, gibbs, importance or rejection."
    )
    proposal: Annotated[tuple[tuple[Text, Expression], ...], _by_unknown("theta: Normal(theta, sd=1)")] = Field(
        default=(), description="A distribution for each unknown. In a chain, a name there is its current value."
    )
    start: Annotated[tuple[tuple[Text, Expression], ...], _by_unknown("theta: 0")] = Field(
        default=(), description="Where a chain starts. Left out: at a draw from the posterior."
    )
    draws: Annotated[int, forms.whole(10, limits.DRAWS)] = Field(
        default=10_000, description="The steps of a chain that are kept, or the number of proposals."
    )
    warmup: Annotated[int, forms.whole(0, limits.DRAWS)] = Field(
        default=0, description="Earlier steps of a chain to discard: the burn-in."
    )

    @classmethod
    def spelling(cls, key: str) -> str:
        return "kind" if key == "algorithm" else key


# The record of each kind with options, and the option that a value other than a mapping stands for.
_WITH_OPTIONS: dict[str, tuple[type[Output], str]] = {
    "text": (TextOutput, "text"),
    "data": (DataOutput, "rows"),
    "code": (CodeOutput, "language"),
    "summary": (SummaryOutput, "of"),
    "compare": (CompareOutput, "by"),
    "derivation": (DerivationOutput, "n"),
    "sampler": (SamplerOutput, "kind"),
    "plot": (PlotOutput, "kind"),
}


_PLOTS_WITH_OPTION = {
    "x": ("fit", "forecast", "answer"),
    "ahead": ("forecast",),
    "at": ("survival", "hazard", "forecast"),
    "likelihood": ("posterior",),
    "observed": ("graph",),
}


def _read_output(node: YamlNode) -> Output:
    if isinstance(node, Entries) and len(node.entries) > 1:
        hint = "Start each output with a dash, and put options under its name: plot: {kind: posterior, of: theta}."
        raise SpecError(node.entries[1][0].span, f"{node.entries[1][0].text} is a second key in one output.", hint)
    if isinstance(node, Entries) and node.entries:
        return _output(*node.entries[0])
    return _output(node, Scalar(node.source, node.start, node.end, ""))


def _output(name: YamlNode, options: YamlNode) -> Output:
    """The output with this name. `options` is a mapping, null, or the value of its main option alone."""
    if described(name) in PLOT_KINDS:
        raise SpecError(name.span, f"{described(name)} is a plot.", f"Write plot: {described(name)}")
    first, *rest = described(name).replace(",", " ").split() or [""]
    if rest and first in OUTPUT_KINDS:
        hint = "Give each output a line of its own, after a dash. Its options follow a colon: plot: posterior"
        raise SpecError(name.span, f"{described(name)} is more than the name of one output.", hint)
    kind = _OUTPUT_KIND.read(name)
    if kind == "predict":
        return _prediction(name, options)
    record, main_option = _WITH_OPTIONS.get(kind, (Output, ""))
    if not main_option and not options.is_null and described(options) != "true":
        raise SpecError(options.span, f"The output {kind} takes no options.", f"Write just: - {kind}")
    if kind == "text" and not options.is_null:
        options = forms.as_option("text", options)
    elif not main_option or described(options) == "true":
        options = Entries(name.source, name.start, name.end, [])
    elif not isinstance(options, Entries):
        options = forms.as_option(main_option, options)
    output = record.read(options, kind=kind, span=name.span)
    if isinstance(output, PlotOutput) and isinstance(options, Entries):
        for key, owners in _PLOTS_WITH_OPTION.items():
            misplaced = options.get(key)
            if misplaced and output.plot not in owners:
                raise SpecError(
                    misplaced.span,
                    f"Only the {listed(owners, 'or')} plot takes {key}.",
                    "Name what to plot with of.",
                )
    return output


def _prediction(name: YamlNode, options: YamlNode) -> Output:
    if options.is_null:
        return PredictOutput(kind="predict", span=name.span)
    if isinstance(options, Items) or (isinstance(options, Scalar) and isinstance(options.value, float)):
        raise forms.expected("a mapping", options, "Give each predictor a list of values: predict: {x: [1, 2]}.")
    if not isinstance(options, Entries):
        return PredictOutput(kind="predict", span=name.span, data=sections.read_data(options))
    own = replace(options, entries=[entry for entry in options.entries if entry[0].text in ("unseen_groups", "ahead")])
    data = sections.read_data(options.without("unseen_groups").without("ahead"))
    return PredictOutput.read(own, kind="predict", span=name.span, data=data)


def _read_outputs(node: YamlNode) -> tuple[Output, ...]:
    if isinstance(node, Entries):
        return forms.each(lambda entry: _output(*entry), node.entries)
    return forms.each(_read_output, node.items if isinstance(node, Items) else [node])


def _schema() -> forms.Schema:
    options: dict[str, forms.Schema] = {kind: {"type": "null"} for kind in OUTPUT_KINDS}
    for kind, (record, main_option) in _WITH_OPTIONS.items():
        whole = record.typed_schema()
        options[kind] = {"anyOf": [whole["properties"][main_option], *([] if kind == "text" else [whole])]}
    options["predict"] = DATA.schema()
    options["predict"]["anyOf"][-1]["properties"] |= PredictOutput.typed_schema()["properties"]
    properties = {kind: options[kind] | {"description": about} for kind, about in OUTPUT_KINDS.items()}
    bare = [
        {"const": kind, "description": about}
        for kind, about in OUTPUT_KINDS.items()
        if kind not in ("text", "sampler", "plot")
    ]
    keyed = {"type": "object", "properties": properties, "additionalProperties": False, "maxProperties": 1}
    return {"type": "array", "items": {"anyOf": [*bare, keyed]}}


OUTPUTS = ValueForm(_read_outputs, _schema)
