"""What could be read in two ways is refused with the option that settles it, and coincidences are not."""

import numpy as np
import pandas as pd
import pytest

import specrunner
from specrunner.errors import SpecError

COLUMN = "{file: {path: t.csv, columns: [y]}}"


@pytest.mark.parametrize("other", ["NORTH", "North.", "Nor th"])
def test_labels_that_nearly_agree(values, other):
    with pytest.raises(SpecError, match=rf't.csv:2:1: g has both "{other}" and "North"'):
        values("t.csv", f"g,y\n{other},1\nNorth,2\nNorth,3\n")
    assert values("{file: {path: t.csv, merge_labels: g}}")["g"] == ["North"] * 3
    assert values("{file: {path: t.csv, labels: g}}")["g"] == [other, "North", "North"]
    assert values("t.csv", used=["y"])["y"] == [1, 2, 3]


def test_labels_that_differ(values):
    labels = ["1.5 mg", "15 mg", "A+", "A-", "a 1 2", "a 12"]
    assert values("t.csv", "g,y\n" + "".join(f"{label},1\n" for label in labels))["g"] == labels


def test_small_counts_are_never_taken_for_a_total(values):
    rng = np.random.default_rng(0)
    for counts in (*rng.integers(1, 6, (10, 12)).tolist(), [1, 1, 2, 4, 8, 16, 32, 64, 128]):
        counts.append(sum(counts))
        assert values("t.csv", "y\n" + "\n".join(map(str, counts)))["y"] == counts


@pytest.mark.parametrize("content", ["g,y\na,1\nb,2\nAll,3", "g,y\na,1\n#b,2\nc,3", "y\n" + "1.25\n" * 9 + "11.25"])
def test_all_rows(values, content):
    with pytest.raises(SpecError, match="all_rows: true"):
        values("t.csv", content)
    assert len(values("{file: {path: t.csv, all_rows: true}}")["y"]) == content.count("\n")


@pytest.mark.parametrize(
    "content",
    [
        "1 2 3\n4 5\n",
        "1 2 3 4 5",
        "1, 2, 3,\n4, 5",
        "1,2,3\n4,5",
        "1\t2;3\n\n4 5",
        "Hours of study\n 1  2  3\n 4  5",
        "Hours in 2026\n\n1\n2\n3\n4\n5",
        "Hours:\n1\n2\n3\n4\n5",
        "y\n1\n2\n3\n4\n5",
    ],
)
def test_wrapped_values_and_titles(values, content):
    assert values(COLUMN, content) == {"y": [1, 2, 3, 4, 5]}


def test_lines_that_could_be_wrapped(values):
    assert values(COLUMN, "1,5\n2,25\n") == {"y": [1.5, 2.25]}
    assert values(COLUMN, "New York\nLima\n") == {"y": ["New York", "Lima"]}
    for content in ("1 5\n2 6\n", "1 200\n850\n"):
        with pytest.raises(SpecError, match="wrapped: true"):
            values(COLUMN, content)
    assert values("{file: {path: t.csv, columns: [y], wrapped: false}}") == {"y": [1200, 850]}
    assert values("{file: {path: t.csv, columns: [x, y], wrapped: true}}", "1 5 2\n6") == {"x": [1, 2], "y": [5, 6]}
    with pytest.raises(SpecError, match="header: true"):
        values(COLUMN, "died\n1\n2\n")


def test_a_word_before_numeric_headers(values):
    wide = "{file: {path: t.csv, matrix: y, axes: [rat, age]}%s}"
    assert values(wide % "", "id,8,15\n1,5,6\n2,7,9\n") == {"y": [[5, 6], [7, 9]], "rat": [1, 2], "age": [8, 15]}
    with pytest.raises(SpecError, match="labels, or values"):
        values(wide % "", "birth,8,15\n4,5,6\n2,7,9\n")
    assert values(wide % ", age: [0, 8, 15]")["y"] == [[4, 5, 6], [2, 7, 9]]


def test_a_quote_that_would_swallow_rows(values):
    for content in ('y,n\n1,"a\n2,"b\n3,c\n', 'n,y\n"a,1\nb,2\nc,3\n'):
        with pytest.raises(SpecError, match=r"(?s)t.csv:2:1.*quote"):
            values("t.csv", content)


@pytest.mark.parametrize("header", ["body mass (g)", "mass [g]", "% fat", "2020"])
def test_a_likelihood_key_that_is_a_header(tmp_path, header):
    (tmp_path / "t.csv").write_text(f"id,{header}\n1,3\n2,5\n")
    spec = {"data": str(tmp_path / "t.csv"), "priors": {"m": "Flat()"}, "likelihood": {header: "Normal(m, sd=1)"}}
    assert specrunner.run(spec | {"questions": {"m": "E(m)"}}).answers["m"].value == pytest.approx(4)


def test_a_range_of_columns(tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(9, 5)), columns=["y", "age", "dose", "mass", "other"])
    table.loc[3, "dose"] = np.nan
    table.to_csv(tmp_path / "t.csv", index=False)
    spec = {
        "data": {"file": {"path": str(tmp_path / "t.csv"), "drop_missing": True}},
        "derived": {"X": "columns(1, age:mass)"},
        "priors": {"b[X]": "Flat()"},
        "likelihood": {"y": "Normal(X @ b, sd=1)"},
        "questions": {"b": "E(b)"},
    }
    rows = table.dropna().to_numpy()
    expected = np.linalg.lstsq(np.column_stack([np.ones(8), rows[:, 1:4]]), rows[:, 0])[0]
    for data in (None, table):
        np.testing.assert_allclose(specrunner.run(spec, data=data).answers["b"].value, expected)
    for design, words in (("age:dose", "interaction"), ("age, age:mass", "interaction"), ("mass:age", "no columns")):
        with pytest.raises(SpecError, match=words):
            specrunner.check(spec | {"derived": {"X": f"columns({design})"}})


def test_a_number_finds_its_label_among_text():
    spec = "data: {w: {0: 5, 1: 7, 2+: 9}}\npriors: {k: Bernoulli(0.5)}\nquestions: {a: 'E(w[k] + w[0])'}\n"
    assert specrunner.run(spec).answers["a"].value == pytest.approx(11)
