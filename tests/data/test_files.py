import gzip
import io
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

import specrunner
from specrunner import limits
from specrunner.data.datum import Dimension
from specrunner.data.tables import read_table
from specrunner.errors import SpecError

CLEAN = "site,dose,count\nZürich,1.5,1200\nNone,-0.25,\nSt. Gallen,3,7\n"
TABLE = {"site": ["Zürich", "None", "St. Gallen"], "dose": [1.5, -0.25, 3], "count": [1200, None, 7]}


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


SAVED = {
    "clean": CLEAN,
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")},
    "decomposed": CLEAN.replace("ü", "u\u0308"),
    "gzip": gzip.compress(CLEAN.encode()),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "declared": "sep=;\n" + CLEAN.replace(",", ";"),
    "german": "site;dose;count\nZürich;1,5;1.200\nNone;−0,25;\nSt. Gallen;3;7",
    "thousands": CLEAN.replace("1200", '"1,200"'),
    "title": "Trial 2026\nBy site, in mg\n\n" + CLEAN,
    "padded title": "Trial,,\nYear,2026,\n,,\n" + CLEAN,
    "gaps": CLEAN.replace("\n", "\n\n,,\n  \n,\n"),
    "comments": "# made by hand, twice, today\n" + CLEAN + "# end\n",
    "footnotes": CLEAN + '\nSource: our trial\n"Doses in mg, rounded",,\n',
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing below the header": CLEAN.replace("\n", ",\n").replace("count,", "count"),
    "spaces": ' site , dose,count \n "Zürich" , 1.5, 1200\nNone ,-0.25, NA\n"St. Gallen",3 ,7\n',
    "pandas": pd.DataFrame(TABLE).to_csv(),
    "r": '"site" "dose" "count"\n"1" "Zürich" 1.5 1200\n"2" "None" -0.25 NA\n"3" "St. Gallen" 3 7\n',
    "aligned": 'My 2026 trial\nsite   dose count\nZürich  1.5  1200\nNone  -0.25   nan\n"St. Gallen" 3 7\n',
    "aligned commas": 'site dose count\nZürich 1,5 1200\nNone -0,25 NA\n"St. Gallen" 3,0 7\n',
    "spss": "site,dose,count\nZürich    ,1.50,1200\nNone      ,-.25,#NULL!\nSt. Gallen,3.00,7\n",
    "bugs": 'site[] dose[] count[]\nZürich 1.5 1200\nNone -0.25 NA\n"St. Gallen" 3 7\nEND\n',
    "ruled": CLEAN.replace(",", "|").replace("count\n", "count\n:--|--:|--:\n"),
    "zero-width space": CLEAN.replace("None", "None\u200b"),
    "notes": CLEAN + ",,\nNotes,,\nwe did it twice,,\n",
    "source": CLEAN + "Source: our trial,,\n# end,,\n",
    "xlsx": workbook(Data=[["Trial"], [], list(TABLE), *zip(*TABLE.values(), strict=True)]),
    "xlsx off the corner": workbook(Data=[[None, *row] for row in [TABLE, *zip(*TABLE.values(), strict=True)]]),
}


@pytest.mark.parametrize("form", SAVED)
@pytest.mark.parametrize("used", [None, ("dose", "count")])
def test_files_as_people_save_them(values, form, used):
    if (form, used) == ("aligned commas", None):
        with pytest.raises(SpecError, match="set separator"):
            values("t.csv", SAVED[form])
        assert values("{file: t.csv, separator: whitespace}") == TABLE
    else:
        assert values("t.csv", SAVED[form], used) == TABLE


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("01 1 10", ["01", "1", "10"]),
        ("12345678901234567890 12345678901234567891", ["12345678901234567890", "12345678901234567891"]),
        ("True FALSE NA", [1, 0, None]),
        ("T F F", ["T", "F", "F"]),
        ("7% 12.5% 0", [0.07, 0.125, 0]),
        ("$1,200.50 $3", [1200.5, 3]),
        ("1,5 2,25 3", [1.5, 2.25, 3]),
        ("1,234,567 1,000", [1234567, 1000]),
        ("1.234 2.500", [1.234, 2.5]),
        ("0,125 1,250", [0.125, 1.25]),
        ("1 n/a #N/A . nan 1e-3", [1, None, None, None, None, 0.001]),
        ("null None NA 3 x", ["null", "None", None, "3", "x"]),
    ],
)
def test_the_type_of_a_column(values, cells, expected):
    assert values("t.csv", "x,k\n" + "".join(f'"{cell}",1\n' for cell in cells.split()))["x"] == expected


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("x\n1,5\n2,25\n", [1.5, 2.25]),
        ("x\n1,5\n2,25\nNA\n3\n", [1.5, 2.25, None, 3]),
        ("x\nNew York\nSan Diego\n", ["New York", "San Diego"]),
        ("Heights\n\nx\n1\n2\n", [1, 2]),
        ("Heights, by day\nx\n1\n2\n", [1, 2]),
        ("# x y\n1.0e+00 2\n3.0e+00 4\n", [1, 3]),
        ("#x,y\n1,2\n3,4\n", [1, 3]),
        ("# x y\n1,2\n3,4\n", [1, 3]),
        ("# x, y\n1 2\n3 4\n", [1, 3]),
        ('x\n1\n""\n2\n', [1, None, 2]),
        ("x\nStudent 1\nStudent 2\n", ["Student 1", "Student 2"]),
        ("x y\na u\nb v\n", ["a", "b"]),
        ("x\n1\n1\n2\n4\n8\n", [1, 1, 2, 4, 8]),
        ("x,y\n1,2\n#N/A,3\n4,5\n", [1, None, 4]),
        ("x,note\n1,a;b\n2,c;d\n", [1, 2]),
        ("Course,Bayes\nx,email\nAnn,a\nBob,b\n", ["Ann", "Bob"]),
        ("x,y\nNA,NA\n1,2\n", [None, 1]),
        ("x,y\n#1,2\n#2,3\n", ["#1", "#2"]),
        ("x,2020,2021\na,1,2\nb,3,4\n", ["a", "b"]),
    ],
)
def test_narrow_and_unusual_tables(values, content, expected):
    assert values("t.csv", content, ["x"])["x"] == expected


@pytest.mark.parametrize(
    ("content", "place", "words"),
    [
        ("x,y\n1,2\n\n3,4\n5, oops\n", "5:4", "oops in row 3 of y"),
        ('n,y\n"two\nlines",2\nb,4\nc,?\n', "5:3", "not a number"),
        ("y\noops\n1\n2\n", "2:1", "not a number"),
        ('y,k\n"1,234",1\n850,2\n', "2:1", "decimal"),
        ("y;k\n1.234;1\n2.500;2\n", "2:1", "decimal"),
        ("y;k\n1,5;1\n2,5;1\n2.5;2\n", "4:1", "decimal"),
        ('y,k\n1.234,"1,5"\n2.500,"2,3"\n', "2:1", "decimal"),
        ("y,k\n5%,1\n7,2\n", "3:1", "%"),
        ("x,y\n1,2\n3,4,5\n6,7\n", "3:1", "3 cells"),
        ("x,y\n1,2,5\n1,4,5\n", "2:1", "3 cells"),
        ("x,y\n1,2,5\n3,4,5\n", "2:1", "3 cells"),
        ('y,n\n1,"a\n2,b\n3,c\n', "2:1", "quote"),
        ("y,y\n1,2\n", "1:3", "Two columns"),
        ("1,2\n3,4\n", "1:1", "columns"),
        ("x,y\n", "1:1", "no rows"),
        ("g,y\na,1\nb,2\nTotal,3\n", "4:1", "summarises"),
        ("g,y\na,1\nb,2\nMean,1.5\nSD,0.71\n", "4:1", "summarises"),
        ("g,y\na,1\nb,2\nc,4\n,7\n", "5:1", "summarises"),
        ("y\n1\n2\n6\n\n3\n", "6:1", "summarises"),
        ("x,y\n1,2\n2,5\n3,1\n4,1\n10,9\n", "6:1", "summarises"),
        ("g,y\na,1\n#b,2\nc,4\n", "3:1", "comment"),
        ('"x,y"\n"1,2"\n"3,4"\n', "1:1", "one cell"),
        ("y\n120 130\n120 150\n", "2:1", "2 cells"),
    ],
)
def test_flaws_name_their_cell(values, content, place, words):
    with pytest.raises(SpecError, match=words) as caught:
        values("t.csv", content, ["y"])
    assert f"t.csv:{place}:" in str(caught.value)


@pytest.mark.parametrize(
    ("code_page", "labels"),
    [
        ("cp1252", "Zürich Genève Besançon Málaga"),
        ("cp1252", "Zürich München Düsseldorf Gießen"),
        ("cp1250", "Łódź Kraków Gdańsk Wrocław"),
        ("cp1251", "Москва Казань Омск Самара"),
        ("cp932", "東京都 大阪府 名古屋市 さいたま市"),
        ("gbk", "北京 上海 广州 深圳"),
    ],
)
def test_a_code_page_is_detected_and_the_guess_is_said(load, code_page, labels):
    content = "site;y\r\n" + "".join(f"{label};1,5\r\n" for label in labels.split())
    site = load("t.csv", content.encode(code_page))["site"]
    assert site.values.tolist() == labels.split()
    assert labels.split()[0] in site.caution
    assert not load(f"{{file: t.csv, encoding: {code_page}}}")["site"].caution
    assert not load("t.csv", content)["site"].caution


@pytest.mark.parametrize("label", ["é", "µg", "°C", "муж", "Βόλος", "新竹", '<meta charset="windows-1252">é', "+ADw-"])
@pytest.mark.parametrize("rows_above", [0, 60_000])
def test_valid_utf_8_is_never_misread(load, label, rows_above):
    datum = load("t.csv", "g,y\n" + "a,1\n" * rows_above + f"{label},2\n")["g"]
    assert (datum.values[-1], datum.caution) == (label, "")


def test_a_mistake_names_a_guessed_code_page(tmp_path):
    (tmp_path / "t.csv").write_bytes("g,y\nМосква,1\nКазань,2\n".encode("cp1251"))
    spec = {"data": str(tmp_path / "t.csv"), "priors": {"m": "Flat()"}, "likelihood": {"y": "Normal(m * g, sd=1)"}}
    with pytest.raises(SpecError, match=r"(?s)g is text.*name its encoding"):
        specrunner.check(spec)


def test_a_file_that_is_not_text(load):
    with pytest.raises(SpecError, match="not a text file"):
        load("t.csv", bytes(range(256)))


def test_options_settle_what_is_ambiguous(values):
    assert values("{file: {path: t.csv, decimal: ','}}", "y;k\n1.234;1,250\n") == {"y": [1234], "k": [1.25]}
    assert values("{file: {path: t.csv, labels: y}}", "y\n1\n2\n3+\nNA\n") == {"y": ["1", "2", "3+", "NA"]}
    assert values("{file: {path: t.csv, encoding: cp1250}}", "y\nŁódź\n".encode("cp1250")) == {"y": ["Łódź"]}
    assert values("{file: {path: t.csv, separator: ':'}}", "a:b\n1:2\n") == {"a": [1], "b": [2]}
    for content in ("1,5\n2,6\n", "1 5\n2 6\n", "a,b\n1,5\n2,6\n", "Title\n1,5\n2,6\n"):
        assert values("{file: {path: t.csv, columns: [a, b]}}", content) == {"a": [1, 2], "b": [5, 6]}


def test_a_flaw_in_one_column_spares_the_others(load):
    data = load("t.csv", "x,y\n1,2\n3,4\n5,?\n")
    assert (data["x"].unreadable, bool(data["y"].unreadable)) == (None, True)


def test_headers_answer_to_the_specs_spelling_when_unambiguous(load):
    assert list(load("t.csv", "GROWTH ,n,N,Ab,aB\n1,2,3,4,5\n", ["growth", "n", "ab"])) == [
        "growth",
        "n",
        "N",
        "Ab",
        "aB",
    ]
    assert list(load("{file: t.csv, n: 3}", "N\n1\n", ["n"])) == ["N", "n"]


def test_row_labels(values):
    assert values("t.csv", ",x\nFiat,1\nVolvo,2\n") == {"row_label": ["Fiat", "Volvo"], "x": [1, 2]}


def test_drop_missing(load, values):
    content = "x,y,z\n1,,1\n2,2,\n3,3,3\n"
    assert values("{file: t.csv, drop_missing: true}", content, ["x", "y"])["x"] == [2, 3]
    listed = load("{file: {path: t.csv, drop_missing: [z]}}", content, ["x", "y"])["x"]
    assert (listed.values.tolist(), listed.locate((1,)).line) == ([1, 3], 4)


def test_overriding_a_column(values):
    content = "x,y\n1,2\n"
    assert values("t.csv", content, settings=["x=[5]"]) == {"x": [5], "y": [2]}
    assert values("t.csv", more="scenarios: {s: {data: {x: null}}}") == {"y": [2]}
    assert values("{x: 9}", more="scenarios: {s: {data: t.csv}}") == {"x": [1], "y": [2]}
    with pytest.raises(SpecError, match="also a column"):
        values("{file: t.csv, x: 5}")
    with pytest.raises(SpecError, match="no xx in data"):
        values("t.csv", settings=["xx=5"])


def test_several_files(values, tmp_path):
    (tmp_path / "u.csv").write_text("z\n1\n2\n")
    assert values("{file: [t.csv, {path: u.csv}]}", "x\n7\n") == {"x": [7], "z": [1, 2]}
    with pytest.raises(SpecError, match="also in"):
        values("[t.csv, u.csv]", "z\n7\n")


WEIGHTS = "151,199\n145,200\n147,214\n"


@pytest.mark.parametrize(
    ("content", "more", "rats"),
    [
        ("8,15\n" + WEIGHTS, "", (0, 1, 2)),
        ("8,15\n" + WEIGHTS, "age: [8, 15]", (0, 1, 2)),
        ("day8,day15\n" + WEIGHTS, "age: [8, 15]", (0, 1, 2)),
        (WEIGHTS, "age: [8, 15], rat: [a, b, c]", ("a", "b", "c")),
        ("Rat,8,15\n7,151,199\n5,145,200\n6,147,214\n", "", (7, 5, 6)),
        (",8,15\na,151,199\nb,145,200\nc,147,214\n", "", ("a", "b", "c")),
    ],
)
def test_wide_tables(load, content, more, rats):
    data = load(f"{{file: {{path: t.csv, matrix: y, axes: [rat, age]}}, {more}}}", content)
    assert data["y"].values.tolist() == [[151, 199], [145, 200], [147, 214]]
    assert data["y"].dimensions == (Dimension("rat", rats), Dimension("age", (8, 15)))
    assert (data["age"].values.tolist(), data["age"].dimensions) == ([8, 15], (Dimension("age", (8, 15)),))


def test_a_wide_table_whose_first_row_could_be_data(values):
    with pytest.raises(SpecError, match="header: false"):
        values("{file: t.csv, matrix: y, axes: [rat, age]}", WEIGHTS)
    assert values("{file: t.csv, matrix: y, axes: [rat, age], header: false}")["y"][0] == [151, 199]


def test_sheets(values):
    content = workbook(Notes=[["about"], ["rats"]], Data=[["y"], [0.1]])
    assert values("t.csv", content, ["y"]) == values("{file: {path: t.csv, sheet: data}}") == {"y": [0.1]}
    with pytest.raises(SpecError, match="several sheets"):
        values("t.csv")
    with_codebook = workbook(Codebook=[["name", "meaning"], ["x", "dose"]], Data=[["x", "y"], [1, 2]])
    assert values("t.csv", with_codebook, ["x", "y"]) == {"x": [1], "y": [2]}


def test_a_workbooks_own_numbers_are_never_ambiguous(values):
    assert values("t.csv", workbook(S=[["y", "typed"], [1.234, "1,5"]])) == {"y": [1.234], "typed": [1.5]}


def test_a_workbook_that_unpacks_too_large(values, monkeypatch):
    monkeypatch.setattr(limits, "WORKBOOK_BYTES", 100_000)
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/workbook.xml", " " * 200_000)
    with pytest.raises(SpecError, match="too large"):
        values("t.csv", packed.getvalue())


def test_large_files_keep_every_digit_and_skip_unused_columns(load):
    numbers = np.random.default_rng(0).normal(size=110_000)
    data = load("t.csv", "x,y\n" + "".join(f"{number!r},1\n" for number in numbers.tolist()), ["x"])
    assert np.array_equal(data["x"].values, numbers)
    assert data["x"].locate((109_999,)).line == 110_001
    assert data["y"].unreadable


@pytest.mark.parametrize("seed", range(6))
def test_long_files_with_gaps_comments_and_cells_of_several_lines(load, seed):
    rng, mark = np.random.default_rng(seed), ".,"[seed % 2]
    numbers = np.where(rng.random(6000) < 0.1, np.nan, rng.normal(size=6000).round(9))
    notes = rng.choice(["a", "b c", "d;\n# e"], 6000, p=[0.5, 0.499, 0.001]).tolist()
    content, lines = ["x;note"], []
    for number, note in zip(numbers.tolist(), notes, strict=True):
        content += [rng.choice(["", " ; ", "# aside"])] * (rng.random() < 0.002)
        lines.append(len(content) + 1)
        cell = rng.choice(["", "NA"]) if np.isnan(number) else repr(number).replace(".", mark)
        content += f'{cell}; "{note}"'.split("\n")
    data = load("t.csv", "\n".join(content))
    np.testing.assert_array_equal(data["x"].values, numbers)
    assert data["note"].values.tolist() == notes
    assert [data["x"].locate((row,)).line for row in range(0, 6000, 97)] == lines[::97]


def test_a_code_far_down_a_column_makes_labels(values):
    assert values("t.csv", "x,k\n" + "7,1\n" * 500 + "07,1\n")["x"][-2:] == ["7", "07"]
    assert values("t.csv", "x,k\n" + "7,1\n" * 500 + f"{10**16 + 1},1\n")["x"][-1] == str(10**16 + 1)


def test_dropped_rows_of_a_wide_table_lose_their_labels(load):
    section = "{file: {path: t.csv, matrix: y, axes: [rat, age], drop_missing: true}, rat: [a, b, c]}"
    data = load(section, "day8,day15\n1,2\nNA,3\n4,5\n")
    assert (data["rat"].values.tolist(), data["y"].locate((1, 1)).line) == (["a", "c"], 4)


def test_a_table_as_text_is_read_once_until_it_changes(tmp_path):
    path = tmp_path / "roster.csv"
    path.write_text("Class of 2026\nstudent;answer\n007;1,5\n007;NA\n")
    table = read_table(path, wanted=["student"])
    assert (table.header, table.cells(0), table.cells(1)) == (("student", "answer"), ["007", "007"], ["1,5", "NA"])
    assert (table.span(1, 1).line, table.span(1, 1).column) == (4, 5)
    assert read_table(path, wanted=["student"]) is table
    path.write_text("student\nAnn Lee\n")
    assert read_table(path, wanted=["student"]).cells(0) == ["Ann Lee"]


def test_reading_a_plain_file_imports_none_of_the_other_formats_libraries(tmp_path):
    (tmp_path / "t.csv").write_text("g;x\na;1,5\n\nb;NA\n")
    script = """
import pathlib, sys
from specrunner.data.load import load_data
from specrunner.spec.load import load_text
spec = load_text("priors: {a: 1}\\ndata: t.csv", "", pathlib.Path())
assert load_data(spec.data, spec.folder)["x"].values[0] == 1.5
assert not {"pandas", "pyarrow", "rdata", "python_calamine"} & sys.modules.keys()
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 0
