import numpy as np
import pandas as pd
import pytest

from specrunner.data.datum import Dimension
from specrunner.data.frames import from_frame
from specrunner.errors import SpecError


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("[1e-3, 010, −2, .5, 0x10, True]", [0.001, 10, -2, 0.5, 16, 1]),
        ("[no, on, 1:30, None, '01', 'NA', 2026-01-02]", ["no", "on", "1:30", "None", "01", "NA", "2026-01-02"]),
        ("[1, null, NA, .nan]", [1, None, None, None]),
        ("[a, NA, “b”, 07]", ["a", None, "b", "07"]),
        ("[[1,200], [3,400]]", [[1, 200], [3, 400]]),
        ("[1, 2,3, 4, 5,6, 7, 8]", [1, 2, 3, 4, 5, 6, 7, 8]),
        ("[]", []),
    ],
)
def test_yaml_1_2_typing(values, written, value):
    assert values(f"{{x: {written}}}") == {"x": value}


def test_mappings_give_labels_and_align_by_them(load):
    table = load("{p: {0: {no: 1, yes: 2}, 1: {yes: 4, no: 3}}}")["p"]
    assert table.values.tolist() == [[1, 2], [3, 4]]
    assert table.dimensions == (Dimension(labels=(0.0, 1.0)), Dimension(labels=("no", "yes")))
    span = table.locate((1, 0))
    assert span.excerpt[span.column - 1] == "3"


@pytest.mark.parametrize(
    "written",
    [
        *("[1, 2, x]", "[[1], 2]", "[1, [2]]", "[[1], [2, 3]]", "{a: {x: 1}, b: {y: 1}}", "{1: 1, 1.0: 2}"),
        *(
            "1,000",
            "[1,000]",
            "[1,500, 2,300]",
            "[1 2 3]",
            "[1,5, 0,25, 3]",
            "1, 2",
            "c(1, 2)",
            "5%",
            "1/0",
            "1e999",
            "",
            "{a: 1,5}",
        ),
    ],
)
def test_what_is_not_an_array_is_refused(load, written):
    with pytest.raises(SpecError):
        load(f"\n  x: {written}")


def test_a_data_frame():
    frame = pd.DataFrame(
        {
            "n": pd.array([1, None], dtype="Int64"),
            "ok": [True, False],
            "g": pd.Categorical(["a", None]),
            "day": pd.to_datetime(["2026-01-01", "2026-01-02"]),
        }
    )
    data = from_frame(frame)
    np.testing.assert_array_equal(data["n"].values, [1, np.nan])
    assert (data["ok"].values.tolist(), data["g"].values.tolist()) == ([1, 0], ["a", None])
    assert data["g"].dimensions == (Dimension("row"),)
    assert data["day"].values.tolist() == ["2026-01-01", "2026-01-02"]


def test_a_dict_of_arrays():
    data = from_frame({"n": 3, "X": np.eye(2), "p": {"a": 0.2, "b": 0.8}, "ragged": [[1], [2, 3]]})
    assert (data["n"].values.shape, data["X"].values.shape) == ((), (2, 2))
    assert data["p"].dimensions == (Dimension(labels=("a", "b")),)
    assert data["ragged"].unreadable
    assert from_frame({"side": ["inf", "sup", "inf"]})["side"].values.tolist() == ["inf", "sup", "inf"]
