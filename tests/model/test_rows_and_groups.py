"""Filters, groups, levels and gaps, against pandas, on tables drawn at random."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from model.building import lowered, model_of, value
from support import analysis_of, ask

from specrunner.errors import SpecError

SEEDS = range(6)
STATISTICS = {"mean": "mean", "median": "median", "sd": "std", "var": "var", "min": "min", "max": "max"}


def table(seed, gaps=0):
    """Unequal groups in no order. Every cell of g by h keeps at least two values of y."""
    rng = np.random.default_rng(seed)
    g = [*"aaaabbbbcccc", *rng.choice(list("abc"), 9).tolist()]
    h = [*[1, 1, 5, 5] * 3, *rng.choice([1, 5], 9).tolist()]
    y = rng.normal(size=21).round(2)
    y[12 : 12 + gaps] = np.nan
    frame = pd.DataFrame({"g": g, "h": h, "y": y, "x": rng.normal(size=21).round(2)})
    return frame.sample(frac=1, random_state=seed).reset_index(drop=True)


def inline(frame):
    return "data: " + json.dumps(frame.to_dict("list")).replace("NaN", "null")


def model_with(frame):
    return model_of(f"{inline(frame)}\npriors: {{'u[row]': Flat()}}")


def check(frame, expression, expected):
    """The expression of y must hold for the data, and for unknowns that take the same values."""
    model = model_with(frame)
    np.testing.assert_allclose(value(model, expression), expected, rtol=1e-11, atol=1e-14, err_msg=expression)
    with_unknowns = re.sub(r"\by\b", "(u * y)", expression)
    np.testing.assert_allclose(value(model, with_unknowns, u=np.ones(len(frame))), expected, rtol=1e-11, atol=1e-14)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", STATISTICS)
def test_statistics_are_of_the_values_that_are_there(name, seed):
    frame, method = table(seed, gaps=seed % 3), STATISTICS[name]
    check(frame, f"{name}(y)", frame.y.agg(method))
    check(frame, f"{name}(y, by=g)", frame.groupby("g").y.agg(method))
    check(frame, f"{name}(y, by=g)[g]", frame.groupby("g").y.transform(method))
    check(frame, f"{name}(y, by=[g, h])", frame.groupby(["g", "h"]).y.agg(method).unstack())
    check(frame, f"{name}(y[x > -1])", frame.y[frame.x > -1].agg(method))


@pytest.mark.parametrize("seed", SEEDS)
def test_totals_and_series_within_groups(seed):
    frame = table(seed)
    groups = frame.groupby("g").y
    check(frame, "sum(y, by=g)", groups.sum())
    check(frame, "prod(y, by=g)", groups.prod())
    check(frame, "len(y, by=g)", groups.size())
    check(frame, "any(y > 1, by=g)", groups.max() > 1)
    check(frame, "all(y > -1, by=g)", groups.min() > -1)
    check(frame, "cumsum(y, by=g)", groups.cumsum())
    check(frame, "lag(y, by=g)", groups.shift())
    check(frame, "lag(y, 2, by=[g, h])", frame.groupby(["g", "h"]).y.shift(2))
    check(frame, "diff(y, by=g)", groups.diff().dropna())
    check(frame, "mean(lag(y, by=g))", groups.shift().mean())


@pytest.mark.parametrize("seed", SEEDS)
def test_standardizing_keeps_every_observed_row(seed):
    frame = table(seed, gaps=2)
    groups = frame.groupby("g").y
    check(frame, "standardize(y)", (frame.y - frame.y.mean()) / frame.y.std())
    check(frame, "standardize(y, by=g)", (frame.y - groups.transform("mean")) / groups.transform("std"))


def test_a_table_is_reduced_along_the_named_axis_only():
    matrix = np.array([[1, 2, np.nan], [4, 8, 6], [3, np.nan, 5], [9, 7, 1]])
    model = model_of(
        f"data: {{M: {str(matrix.tolist()).replace('nan', 'NA')}, g: [a, b, a, b]}}\npriors: {{t: Flat()}}"
    )
    np.testing.assert_allclose(value(model, "mean(M, over=1)"), np.nanmean(matrix, axis=1))
    np.testing.assert_allclose(value(model, "median(M, over=0)"), np.nanmedian(matrix, axis=0))
    np.testing.assert_allclose(value(model, "max(M, by=g)"), [5, 9])
    np.testing.assert_allclose(value(model, "mean(M, over=0, by=g)"), [[2, 2, 5], [6.5, 7.5, 3.5]])
    np.testing.assert_allclose(value(model, 'M[g == "b"]'), matrix[1::2])
    np.testing.assert_allclose(value(model, 'M[g == "b", 1]'), [8, 7])
    np.testing.assert_allclose(value(model, 'cumsum(M[g == "b"], over=0, by=[1, 1])'), [[4, 8, 6], [13, 15, 7]])
    np.testing.assert_allclose(value(model, "lag(M, over=1)[1]"), [np.nan, 4, 8])


@pytest.mark.parametrize("seed", SEEDS)
def test_filters(seed):
    frame = table(seed)
    check(frame, '(y * x)[g == "a" and x > -1]', (frame.y * frame.x)[(frame.g == "a") & (frame.x > -1)])
    check(frame, "y[x > 0] * x[not x <= 0]", (frame.y * frame.x)[frame.x > 0])
    check(frame, "y[x > 0][h[x > 0] == 5]", frame.y[(frame.x > 0) & (frame.h == 5)])
    check(frame, "y[x > 0][0]", frame.y[frame.x > 0].iloc[0])
    check(frame, "sum(y[x > 99])", 0)
    check(frame.assign(flag=frame.x > 0), "y[flag]", frame.y[frame.x > 0])


def test_a_filter_keeps_labels():
    model = model_of("data: {p: {a: 1, b: 5, c: 7}}\npriors: {t: Flat()}")
    assert lowered(model, "p[p > 2]").axes[0].labels == ("b", "c")


@pytest.mark.parametrize(
    ("expression", "expected"), [("mu[y > 1]", [20, 10]), ("[3, 4][y > 1]", [4, 3]), ("theta[y > 1]", [10])]
)
def test_two_values_are_picked_even_if_there_are_two_rows(expression, expected):
    model = model_of("data: {y: [2, 1]}\npriors: {'mu[2]': Flat(), 'theta[row]': Flat()}")
    assert value(model, expression, mu=[10, 20], theta=[10, 20]).tolist() == expected


@pytest.mark.parametrize("seed", SEEDS)
def test_levels_and_interactions(seed):
    frame = table(seed)
    design = lowered(model := model_with(frame), written := 'columns(1, levels(h, base=5), x, levels(g, base="b") * x)')
    assert design.axes[1].labels == ("Intercept", "h=1", "x", "g=a:x", "g=c:x")
    a, b, c = (frame.g == label for label in "abc")
    expected = [np.ones(len(frame)), frame.h == 1, frame.x, a * frame.x, c * frame.x]
    np.testing.assert_array_equal(value(model, written), np.transpose(expected))
    np.testing.assert_array_equal(value(model, "columns(g * levels(h))"), np.transpose([b, c] * (frame.h == 5).values))


REGRESSION = """
derived:
  X: columns(1, g, x - mean(x, by=g)[g])
priors:
  b[X]: Normal(mean(y), sd=3)
likelihood:
  y: Normal(X @ b, sd=0.7)
"""


def answers(text, folder=None):
    analysis = analysis_of(text, folder) if folder else analysis_of(text)
    return np.concatenate([np.ravel(ask(analysis, query).value) for query in ("E(b)", "SD(b)", "LogEvidence()")])


@pytest.mark.parametrize("seed", SEEDS)
def test_the_same_data_in_any_form_give_the_normal_equations(seed, tmp_path):
    frame = table(seed, gaps=2)
    centred = frame.x - frame.groupby("g").x.transform("mean")
    design = np.column_stack([np.ones(len(frame)), frame.g == "b", frame.g == "c", centred])[frame.y.notna()]
    precision = design.T @ design / 0.49 + np.eye(4) / 9
    mean = np.linalg.solve(precision, design.T @ frame.y.dropna() / 0.49 + frame.y.mean() / 9)
    found = answers(inline(frame) + REGRESSION)
    np.testing.assert_allclose(found[:8], [*mean, *np.sqrt(np.diag(np.linalg.inv(precision)))], rtol=1e-9)
    frame.to_csv(tmp_path / "table.csv", index=False, na_rep="NA")
    np.testing.assert_allclose(answers("data: table.csv" + REGRESSION, tmp_path), found, rtol=1e-9)
    for same in (frame.sample(frac=1, random_state=99), frame.assign(g=frame.g.map({"a": "p", "b": "q", "c": "z"}))):
        np.testing.assert_allclose(answers(inline(same) + REGRESSION), found, rtol=1e-9)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_filtered_response_equals_the_rows_left_out(seed):
    frame = table(seed, gaps=1)
    model = "\npriors: {b: 'Normal(0, sd=2)'}\nlikelihood: {z: 'Normal(b * x%s, sd=1)'}\nderived: {z: '%s'}"
    left_out = answers(inline(frame[frame.h == 5].dropna()) + model % ("", "standardize(y)"))
    filtered = answers(inline(frame) + model % ("[h == 5]", "standardize(y[h == 5])"))
    np.testing.assert_allclose(filtered, left_out, rtol=1e-9)


def test_a_question_counts_imputed_values_and_the_model_does_not():
    analysis = analysis_of("""
        data: {y: [1, NA, 5]}
        derived: {present: mean(y)}
        priors: {m: 'Normal(0, sd=1)'}
        likelihood: {y: 'Normal(m, sd=1)'}
    """)
    assert ask(analysis, "present").value == 3
    assert ask(analysis, "E(mean(y))").value == pytest.approx((1 + 2 + 5) / 3)


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("sum(y[row > 1])", "y is missing in row 3"),
        ("sum(x * lag(x))", "needs rows that are undefined"),
        ("x @ y", "y is missing in row 1"),
        ("x[y > 0]", "y is missing in row 1"),
        ("mean(x, by=y)", "y is missing in row 1"),
        ("mean(y, by=g)", "at least 1 value for b"),
        ("sd(x, by=x)", "at least 2 values for 1"),
        ("mean(x, by=u)", "fixed by the data"),
        ('mean(x, by="g")', "needs a group for each value"),
        ("mean(x, by=[1, 2])", "lengths differ"),
        ("mean(x, over=g)", "by=g"),
        ("lag(x, over=g)", "by=g"),
        ("diff(x, over=g)", "by=g"),
        ("max(x, 2, by=g)", "takes no by="),
        ("min(x, 2, over=0)", "takes no over="),
        ("len(3, over=0)", "has no axis"),
        ("x - mean(x, by=g)", r"with \[g\]"),
        ("x[u > 0]", "must be fixed by the data"),
        ("x[x > 1][x > 2]", "does not run along"),
        ("x[1 > x[0]]", "does not run along"),
        ("x[x > 2] - x[x < 3]", "different selections"),
        ("x[x > 2] * x", "lengths differ"),
        ('columns(1, g, reference="b")', "levels"),
        ("columns(1, x, base=2)", "no option base"),
        ("columns(x, intercept=False)", "no option intercept"),
        ("columns(1, g, drop_first=True)", "no option drop_first"),
        ("levels(x, base=9)", "not a level of x"),
        ("levels(u)", "fixed by the data"),
    ],
)
def test_what_has_no_one_meaning_is_refused(expression, message):
    model = model_of("data: {x: [1, 2, 3, 4], y: [1, NA, 3, NA], g: [a, b, a, b]}\npriors: {'u[row]': Flat()}")
    with pytest.raises(SpecError, match=message):
        lowered(model, expression)
