"""The files of Stan, BUGS, R, Stata, Arrow and the spreadsheets. Each fixture is written here, from known values."""

import bz2
import gzip
import io
import json
import lzma
import struct
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
import rdata

import specrunner
from specrunner import limits
from specrunner.cli.app import execute
from specrunner.data.datum import Dimension
from specrunner.errors import SpecError

TABLE = {"g": ["b", "a", None, "b"], "y": [0.1, 2.5, 4, None]}
MATRIX = [[1, 2, 3], [4, 5, 6]]


def saved(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


def frame():
    return pd.DataFrame({"g": pd.Categorical(TABLE["g"], ["b", "a"]), "y": np.array(TABLE["y"], float)})


def r_file(objects, kind="rda"):
    converted = rdata.conversion.convert_python_to_r_data(objects, file_type=kind)
    # The writer gives a factor's gap the code 0, where R writes its NA.
    codes = (struct.pack(">4i", 1, 2, gap, 1) for gap in (0, -(2**31)))
    return gzip.compress(rdata.unparser.unparse_data(converted, file_type=kind).replace(*codes))


def xlsx(rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return saved(book.save)


def ods(rows):
    def cell(value):
        if isinstance(value, str):
            return f'<table:table-cell office:value-type="string"><text:p>{value}</text:p></table:table-cell>'
        return (
            "<table:table-cell/>"
            if value is None
            else f'<table:table-cell office:value-type="float" office:value="{value}"/>'
        )

    body = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows)
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr(
            "content.xml", f'<office:spreadsheet><table:table table:name="S">{body}</table:table></office:spreadsheet>'
        )
    return buffer.getvalue()


def xls(rows):
    """BIFF8 records, as the one stream of a compound file."""

    def record(kind, body=b""):
        return struct.pack("<HH", kind, len(body)) + body

    def start(kind):
        return record(0x809, struct.pack("<HH12x", 0x600, kind))

    def cell(row, column, value):
        place = struct.pack("<HHH", row, column, 0)
        if isinstance(value, str):
            return record(0x204, place + struct.pack("<HB", len(value), 0) + value.encode())
        return b"" if value is None else record(0x203, place + struct.pack("<d", value))

    def entry(name, kind, child, sector, size):
        text = (name + "\0").encode("utf-16-le")
        return struct.pack("<64sHBBiii36xiQ", text, len(text), kind, 1, -1, -1, child, sector, size)

    stream = start(5) + record(0x85, struct.pack("<IHBB", 37, 0, 1, 0) + b"S") + record(10) + start(16)
    stream += b"".join(cell(i, j, value) for i, row in enumerate(rows) for j, value in enumerate(row)) + record(10)
    head = struct.pack("<16xHHHHH10xii4xiiiiii", 62, 3, 0xFFFE, 9, 6, 1, 1, 4096, -2, 0, -2, 0, 0)
    chain = struct.pack("<10i", -3, -2, *range(3, 10), -2)
    directory = entry("Root Entry", 5, 1, -2, 0) + entry("Workbook", 2, -1, 2, 4096)
    sectors = (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + head).ljust(512, b"\xff") + chain.ljust(512, b"\xff")
    return sectors + directory.ljust(512, b"\0") + stream.ljust(4096, b"\0")


ROWS = [["Trial"], list(TABLE), *zip(*TABLE.values(), strict=True)]
TABLES = {
    "json": lambda: json.dumps(TABLE, indent="\t"),
    "records": lambda: frame().to_json(orient="records"),
    "bugs": lambda: '# trial\nData list(g = c("b", "a", NA, "b"),\n y = c(.1, 2.5E+0, 4, NA))',
    "dump": lambda: (
        '`g` <-\nstructure(c(1L, 2L, NA, 1L), levels = c("b", "a"), class = "factor")\n"y" <- c(0.1, 2.5, 4, NA)'
    ),
    "dput": lambda: (
        'structure(list(g = c("b", "a", NA, "b"), y = c(0.1, 2.5, 4, NA)),'
        ' class = "data.frame", row.names = c(NA, -4L))'
    ),
    "rda": lambda: r_file({"trial": frame()}),
    "rds": lambda: r_file(frame(), "rds"),
    "dta": lambda: saved(lambda to: frame().astype({"y": "float32"}).to_stata(to, write_index=False)),
    "dta 118": lambda: saved(lambda to: frame().to_stata(to, write_index=False, version=118)),
    "parquet": lambda: saved(frame().to_parquet),
    "xlsx": lambda: xlsx(ROWS),
    "ods": lambda: ods(ROWS),
    "xls": lambda: xls(ROWS),
    "bz2": lambda: bz2.compress(frame().to_csv().encode()),
    "xz": lambda: lzma.compress(json.dumps(TABLE).encode()),
}


@pytest.mark.parametrize("kind", TABLES)
def test_a_table_in_every_format(values, kind):
    assert values("t.csv", TABLES[kind]()) == TABLE
    assert values("{file: t.csv, drop_missing: true}", used=["y"]) == {"g": ["b", "a", None], "y": [0.1, 2.5, 4]}


@pytest.mark.parametrize("kind", ["dump", "rda", "rds", "dta", "parquet", "frame"])
def test_a_factor_keeps_the_order_of_its_levels(tmp_path, kind):
    content = TABLES.get(kind, TABLES["rds"])()
    (tmp_path / "t").write_bytes(content if isinstance(content, bytes) else content.encode())
    spec = {
        "data": {"file": {"path": str(tmp_path / "t"), "drop_missing": True}},
        "derived": {"X": "columns(1, g)"},
        "priors": {"b[X]": "Flat()", "spare[g]": "Normal([1, 2], sd=1)"},
        "likelihood": {"y": "Normal(X @ b, sd=1)"},
        "questions": {"b": "E(b)", "first": 'E(spare["b"])'},
    }
    answers = specrunner.run(spec, data=frame() if kind == "frame" else None).answers
    np.testing.assert_allclose(answers["b"].value, [0.1, 2.5 - 0.1])  # the baseline is b, which is listed first
    assert answers["first"].value == pytest.approx(1)


def test_an_ordered_factor_as_a_response():
    rating = pd.Categorical(["high", "low", "low", "mid", "low"], ["low", "mid", "high"], ordered=True)
    spec = "priors: {p: 'Dirichlet([1, 1, 1])'}\nlikelihood: {y: Categorical(p)}\nquestions: {p: E(p)}\n"
    answer = specrunner.run(spec, data=pd.DataFrame({"y": rating})).answers["p"]
    np.testing.assert_allclose(answer.value, np.array([4, 2, 2]) / 8)


@pytest.mark.parametrize("kind", ["json", "bugs", "rda", "dta", "parquet", "ods", "bz2"])
def test_rows_are_chosen_and_packed_in_every_format(values, tmp_path, monkeypatch, kind):
    values("t.csv", TABLES[kind]())
    monkeypatch.chdir(tmp_path)
    spec = "data: {file: {path: t.csv, where: Y > 1, drop_missing: true}}\npriors: {m: Flat()}\n"
    (tmp_path / "s.yaml").write_text(spec + "likelihood: {Y: 'Normal(m, sd=1)'}\nquestions: {m: E(m)}\n")
    assert execute(["pack", "s.yaml"]) == 0
    (tmp_path / "t.csv").unlink()
    assert specrunner.run(tmp_path / "s.packed.yaml").answers["m"].value == pytest.approx(3.25)


@pytest.mark.parametrize(
    "content",
    [
        '{"N": 2, "Y": [[1, 2, 3], [4, 5, 6]]}',
        "list(N = 2, Y = structure(.Data = c(1, 2, 3, 4, 5, 6), .Dim = c(2, 3)))",
        "N <- 2L\nY <-\nstructure(c(1, 4, 2, 5, 3, 6), .Dim = 2:3)",
        "N = 2; \nY = structure(.Data = c(1, 4, 2, 5, 3, 6), .Dim = c(2, 3))",
        "list(N = 2, Y = structure(c(1, 4, 2, 5, 3, 6), dim = c(2L, 3L)))",
        "stan <- list(N = 2, Y = structure(c(1, 4, 2, 5, 3, 6), .Dim = c(2L, 3L)))",
        r_file({"N": 2.0, "Y": np.array(MATRIX, float)}),
        r_file({"N": 2.0, "Y": np.array(MATRIX, np.int32)}, "rds"),
    ],
    ids=range(8),
)
def test_matrices_keep_each_notations_order(values, load, content):
    assert values("t.csv", content, ["N", "Y"]) == {"N": 2, "Y": MATRIX}
    named = load("{file: {path: t.csv, matrix: Y, axes: [rat, age]}, age: [8, 15, 22]}", used=["Y"])["Y"]
    assert named.dimensions == (Dimension("rat", (0, 1)), Dimension("age", (8, 15, 22)))


def test_three_axes_and_labels(values, load):
    assert values("t.csv", "list(A = structure(.Data = 1:8, .Dim = c(2, 2, 2)))")["A"][0] == [[1, 2], [3, 4]]
    assert values("t.csv", "A <- structure(1:8, .Dim = c(2, 2, 2))")["A"][0] == [[1, 5], [3, 7]]
    data = load(
        "t.csv", 'w <- c(a = 1, b = - 2)\nM <- structure(4:1, dim = c(2, 2), dimnames = list(NULL, c("8", "15")))'
    )
    assert (data["w"].values.tolist(), data["w"].dimensions) == ([1, -2], (Dimension(labels=("a", "b")),))
    assert data["M"].dimensions == (Dimension(), Dimension(labels=(8, 15)))


def test_special_values(values):
    assert values("t.csv", '{"a": ["Inf", "-inf", "NaN", 1, true], "b": []}') == {
        "a": [np.inf, -np.inf, None, 1, 1],
        "b": [],
    }
    assert values("t.csv", "a <- c(T, -Inf, 2:3)\nb <- integer(0)\nc <- c()") == {
        "a": [1, -np.inf, 2, 3],
        "b": [],
        "c": [],
    }
    typed = pd.DataFrame({"id": [10**17, 10**17 + 1], "day": pd.to_datetime(["2026-01-02", None])}, index=["u", "v"])
    expected = {"row_label": ["u", "v"], "id": [str(10**17), str(10**17 + 1)], "day": ["2026-01-02", None]}
    assert values("t.csv", saved(typed.to_parquet)) == expected


def test_objects_of_an_r_file(values):
    assert values("{file: {path: t.csv, columns: [y]}}", r_file(np.array([1.0, 2.0]), "rds")) == {"y": [1, 2]}
    with pytest.raises(SpecError, match="Two columns are named g"):
        values("t.csv", r_file({"one": frame(), "two": frame().dropna().reset_index(drop=True)}))
    assert values("{file: t.csv, sheet: two}")["y"] == [0.1, 2.5]


def test_rows_are_those_of_the_values_with_gaps(values):
    content = '{"J": 2, "y": [1, null, 3], "X": [[1, 2], [3, 4], [5, 6]], "s": [7, 8], "t": [null, 1]}'
    kept = values("{file: t.csv, drop_missing: true}", content, ["y", "s", "J"])
    assert kept == {"J": 2, "y": [1, 3], "X": [[1, 2], [5, 6]], "s": [7, 8], "t": [None, 1]}
    with pytest.raises(SpecError, match="unclear which values"):
        values("{file: t.csv, drop_missing: true}", used=["y", "t"])
    assert values("t.csv", settings=["J=5"])["J"] == 5
    with pytest.raises(SpecError, match="N is 2, the number of rows"):
        values("{file: t.csv, drop_missing: true}", '{"N": 2, "y": [1, null]}')


def test_a_partly_labelled_stata_column(values):
    content = saved(
        lambda to: pd.DataFrame({"y": [1, 9]}).to_stata(to, write_index=False, value_labels={"y": {9: "refused"}})
    )
    with pytest.raises(SpecError, match=r"t.csv:2:1: y cannot be read: refused at \[1\]"):
        values("t.csv", content)
    assert values("{file: {path: t.csv, labels: y}}") == {"y": ["1", "refused"]}


def test_a_workbooks_cells(values):
    assert values("t.csv", xlsx([["g_x000D_", "y"], ["a_x000D_\nb", 1.234], ["c", "1,5"]])) == {
        "g": ["a b", "c"],
        "y": [1.234, 1.5],
    }
    with pytest.raises(SpecError, match=r"t.csv:4:2: died"):
        values("t.csv", xlsx([["g", "y"], ["a", 1], ["b", 2], ["c", "died"]]))
    with pytest.raises(SpecError, match=r"A3 .* no saved result"):
        values("t.csv", xlsx([["y"], [1], ["=A2+1"]]))


def test_a_workbook_packed_as_comma_separated_text(values):
    assert values("b.xlsx", more='files: {b.xlsx: {Notes: "", Data: "g,y\\n01,1.2340\\n"}}') == {
        "g": ["01"],
        "y": [1.234],
    }


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ('y <- c(1, 2)\nz <- system("ls")', r":2:6: system\(...\) would have to be run"),
        ("y <- c(1, 2", ":1:12: Expected a comma"),
        ("y <- c(1, x)", ":1:11: Expected a value"),
        ("y <- 3 + 4", ":1:8: This value has no name"),
        ("y <- 1:999999999", "too long"),
        ("y <- " + "c(" * 500, "Expected a"),
        ("y <- 1\ny <- 2", ":2:1: y appears twice"),
        ("list(Y = structure(.Data = 1:5, .Dim = c(2, 3)))", "do not fit"),
        ("list(Y = structure(1:6, .Dim = c(2, 3)))", "by rows, and R by columns"),
        ("d <- list(Y = structure(.Data = 1:6, .Dim = c(2, 3)))", "by rows, and R by columns"),
        ('{"y": [1, 2,]}', ":1:1[23]: This is not valid JSON"),
        ('{"y": 1, "y": 2}', "appears twice"),
        ('{"n": 1,\n "y": [[1, 2], [3]]}', ":2:3: y cannot be read"),
        (b"$FL2@(#) SPSS", "an SPSS file"),
        (saved(lambda to: np.save(to, [1])), "a NumPy file"),
        (saved(lambda to: np.savez(to, y=[1])), "a NumPy file"),
        (saved(frame().to_pickle), "pickle"),
        (saved(frame().to_feather), "Feather"),
        ("<!DOCTYPE html>\n<html>", "a web page"),
        (r_file({"y": 1.0})[:-12], "cannot be read as a compressed file"),
        (saved(frame().to_parquet)[:-20], "cannot be read as Parquet"),
        (xlsx(ROWS)[:-30], "cannot be read as an xlsx"),
    ],
    ids=range(22),
)
def test_what_is_refused(values, content, words):
    with pytest.raises(SpecError, match=words):
        values("t.csv", content)


def test_limits_and_idle_options(values, monkeypatch):
    with pytest.raises(SpecError, match="takes no separator"):
        values("{file: t.csv, separator: tab}", '{"y": 1}')
    monkeypatch.setattr(limits, "WORKBOOK_BYTES", 100)
    for content in (gzip.compress(b"y\n" + b"1\n" * 100), TABLES["parquet"](), TABLES["ods"]()):
        with pytest.raises(SpecError, match="too large"):
            values("t.csv", content)
