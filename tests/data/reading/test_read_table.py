import datetime as dt
import gzip
import io
import json
import sys

import polars as pl
import pytest
import xlsxwriter

from ranvier.data import levels
from ranvier.data.reading import ReadOptions, delimited, find_column, load_table, read_table
from ranvier.data.schema import Schema
from ranvier.errors import DataWarning, InputError

CLEAN = """\
height,weight,city,ok
1.72,1065.5,Zürich,yes
1.81,80.25,New York,no
1.65,,Zürich,yes
1.9,-95,NA,no
1.58,12,New York,yes
"""
COLUMNS = {
    "height": [1.72, 1.81, 1.65, 1.9, 1.58],
    "weight": [1065.5, 80.25, None, -95, 12],
    "city": ["Zürich", "New York", "Zürich", "NA", "New York"],
    "ok": ["yes", "no", "yes", "no", "yes"],
}
HEADER, *ROWS = CLEAN.splitlines(keepends=True)
BODY = "".join(ROWS)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")

pytestmark = pytest.mark.filterwarnings("error")


def load(content, **options):
    content = content.encode() if isinstance(content, str) else content
    return load_table(io.BytesIO(content), ReadOptions(**options))


def columns(content, **options):
    return load(content, **options).frame.to_dict(as_series=False)


def notes(content, **options):
    return " ".join(note.text for note in load(content, **options).notes)


def numbered(prefix, quote=""):
    return prefix + HEADER + "".join(f"{quote}{at}{quote},{row}" for at, row in enumerate(ROWS, 1))


def workbook(**sheets):
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream, {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for at, row in enumerate(rows):
                sheet.write_row(at, 0, row)
    return stream.getvalue()


def parquet(frame):
    stream = io.BytesIO()
    frame.write_parquet(stream)
    return stream.getvalue()


SHEET = [list(COLUMNS), *zip(*COLUMNS.values(), strict=True)]
SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1065", "1.065"),
    "thousands commas": CLEAN.replace("1065.5", '"1,065.5"'),
    "aligned": CLEAN.replace(",,", ",?,").replace(",", "   ").replace("New York", '"New York"'),
    "tabs and spaces": CLEAN.replace(",,", ",?,")
    .replace(",", "  ")
    .replace("  yes", "\tyes")
    .replace("  no", "\tno")
    .replace("New York", '"New York"'),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without bom": CLEAN.encode("utf-16-le"),
    "latin-1": CLEAN.encode("latin-1"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "gzip": gzip.compress(CLEAN.encode()),
    "title": "Survey of 2024\n\n" + CLEAN,
    "padded title": "Survey,,,\nExported,2024-01-01,,\n,,,\n" + CLEAN,
    "title with commas": "Survey, spring, all towns, by hand\n\n" + CLEAN,
    "comments": "# made by hand\n" + HEADER + ROWS[0] + "# a remark\n" + "".join(ROWS[1:]),
    "sep line": "sep=;\n" + GERMAN,
    "group names": "Body,,Other,\n" + CLEAN,
    "units": HEADER + "m,kg,,\n" + BODY,
    "units in brackets": HEADER + "(m),(kg),(-),(-)\n" + BODY,
    "footer": CLEAN + "\nSource: a survey, spring 2024\n",
    "long footer": CLEAN + "\nOne, two, three, four, five, six\n",
    "padded footer": CLEAN + "Source: a survey,,,\n",
    "totals": CLEAN + "Total,1062.75,,\n",
    "empty rows": CLEAN.replace("yes\n", "yes\n\n,,,\n  \n"),
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "separator after data only": HEADER + BODY.replace("\n", ",\n"),
    "spaces": CLEAN.replace(",", ", ").replace("New York", '"New York"'),
    "single quotes": "\n".join("'" + line.replace(",", "','") + "'" for line in CLEAN.splitlines()),
    **{f"blank as {mark}": CLEAN.replace(",,", f",{mark},") for mark in ("?", "NA", "n/a", "NaN")},
    "write.csv": numbered('"",', '"'),
    "write.table": numbered("", '"'),
    "pandas index": numbered(","),
    "numpy header": "# " + CLEAN,
    "spellings": CLEAN.replace("12,New York,yes", "12,New York,YES "),
    "joined files": HEADER + "".join(ROWS[:2]) + HEADER + "".join(ROWS[2:]),
    "parquet": parquet(pl.DataFrame(COLUMNS, strict=False)),
    "json lines": pl.DataFrame(COLUMNS, strict=False).write_ndjson().replace("null", "NaN"),
    "json": json.dumps(pl.DataFrame(COLUMNS, strict=False).to_dicts(), indent=1),
    "workbook": workbook(cover=[["Read me"]], data=[["Survey"], [], *SHEET, [], ["Source: us"]]),
}


@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_gives_the_clean_table(way):
    frame = load(SAVED[way]).frame
    assert frame.to_dict(as_series=False) == COLUMNS
    assert frame.dtypes == [pl.Float64, pl.Float64, pl.Categorical, pl.Categorical]


def test_paths_and_standard_input(tmp_path, monkeypatch):
    path = tmp_path / "a [1].csv"
    path.write_bytes(CLEAN.encode())
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    for source in (path, str(path), "-"):
        assert read_table(source).to_dict(as_series=False) == COLUMNS
    with pytest.raises(InputError, match=r"absent\.csv: It cannot be read: No such file"):
        read_table(tmp_path / "absent.csv")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("1,2,3\n4,5,7\n", {"1": [1, 4], "2": [2, 5], "3": [3, 7]}),
        ("1,5\t2,5\n3,5\t4,25\n", {"1": [1.5, 3.5], "2": [2.5, 4.25]}),
        ("2020-01-01 10:00\t5\t1\n" * 2, {"1": [dt.datetime(2020, 1, 1, 10)] * 2, "2": [5, 5], "3": [1, 1]}),
        ("1,5 2,5\n3,5 4,25\n", {"1": [1.5, 3.5], "2": [2.5, 4.25]}),
        ("Survey\nname x\na 1\nb 2\nc 3\n", {"name": list("abc"), "x": [1, 2, 3]}),
        ("1.5 2\n", {"1": [1.5], "2": [2]}),
        ("?,a\n2,a\n3,b\n", {"1": [None, 2, 3], "2": ["a", "a", "b"]}),
        ("red,x\nblue,y\nred,y\nblue,x\n", {"1": ["red", "blue", "red", "blue"], "2": list("xyyx")}),
        ("colour,mark\nred,x\nblue,y\n", {"colour": ["red", "blue"], "mark": ["x", "y"]}),
        ("land,2015,2016\nA,1.5,7\nB,2.5,3\n", {"land": ["A", "B"], "2015": [1.5, 2.5], "2016": [7, 3]}),
        ("0,1,2\n0.5,1,7\n2.5,3,1\n", {"0": [0.5, 2.5], "1": [1, 3], "2": [7, 1]}),
        ("0 1 2\n3 4 5\n", {"1": [0, 3], "2": [1, 4], "3": [2, 5]}),
        ("land,2015\nA,1.5\nB,2.5\n", {"land": ["A", "B"], "2015": [1.5, 2.5]}),
        ("400,410,425\n.1,.2,.3\n", {"400": [0.1], "410": [0.2], "425": [0.3]}),
        ("Exported,2024-01-01\nUser,bob\nt,v\n1,2\n2,3\n3,5\n", {"t": [1, 2, 3], "v": [2, 3, 5]}),
        ("Title\n\nx\n1\n2\n3\n", {"x": [1, 2, 3]}),
        ("x,y\nlost,a\n1,b\n2,c\n3,d\n4,e\n", {"x": [None, 1, 2, 3, 4], "y": list("abcde")}),
        ("1st,2nd\n1,2\n3,4\n", {"1st": [1, 3], "2nd": [2, 4]}),
        ("t,T,t\n1,2,3\n", {"t": [1], "T": [2], "t_3": [3]}),
        ("^a$,*\n1,x\n", {"^a$_1": [1], "*_2": ["x"]}),
        ("a,,c\n1,2,\n3,4,\n", {"a": [1, 3], "2": [2, 4], "c": [None, None]}),
        ("Notes on it\n\nData:  y  x\n 1.0E0 .5\n 2.0E0 .7\n", {"y": [1, 2], "x": [0.5, 0.7]}),
        (",v\n2020-01-01,1\n2020-01-02,1\n", {"1": [dt.date(2020, 1, 1), dt.date(2020, 1, 2)], "v": [1, 1]}),
        ("x\n1,5\n2,25\n3,5\n", {"x": [1.5, 2.25, 3.5]}),
        ("city\nNew York\nSan Jose\nParis\n", {"city": ["New York", "San Jose", "Paris"]}),
        ("body mass\n1.5\n2\n3\n", {"body mass": [1.5, 2, 3]}),
        ("at\n2020-01-01 10:00\n", {"at": [dt.datetime(2020, 1, 1, 10)]}),
        (
            'a,b\n1,5" nail\n2,"x, ""y"""\n3,6" nail\n',
            {"a": [1, 2, 3], "b": ['5" nail', 'x, "y"', '6" nail']},
        ),
        ("a,b\n9007199254740993,1e300\n", {"a": [9007199254740993], "b": [1e300]}),
        ("a,b\n007,18:30\n012,06:00\n", {"a": ["007", "012"], "b": [dt.time(18, 30), dt.time(6)]}),
        ("a;b\n1,234;2,5\n", {"a": [1.234], "b": [2.5]}),
        ("a;b\n1.234;2,5\n", {"a": [1234], "b": [2.5]}),
        ("a\tb\n1,234\t2.5\n", {"a": [1234], "b": [2.5]}),
        ("a,b\n3/4/2020,3/14/2020\n", {"a": [dt.date(2020, 3, 4)], "b": [dt.date(2020, 3, 14)]}),
    ],
)
def test_small_files(content, expected):
    assert columns(content) == expected


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("a:b\n1:2\n", {"sep": ":"}, {"a": [1], "b": [2]}),
        ("a\tb c\n1\t2\n", {"sep": "tab"}, {"a": [1], "b c": [2]}),
        ("a;b\n1,234;1\n", {"decimal": ","}, {"a": [1.234], "b": [1]}),
        ("a;b\n1,234;1\n", {"decimal": "."}, {"a": [1234], "b": [1]}),
        ("a\tb\n1.234\t1\n", {"decimal": ","}, {"a": [1234], "b": [1]}),
        ("a\n03/04/05\n", {"date_order": "ymd"}, {"a": [dt.date(2003, 4, 5)]}),
        ("\n".join(["ящик", "лёд"]).encode("cp1251"), {"encoding": "cp1251"}, {"ящик": ["лёд"]}),
        ("9,9\na,b\n1,2\n", {"skip": 1}, {"a": [1], "b": [2]}),
        ("7,3\n1,2\n", {"header": True}, {"7": [1], "3": [2]}),
        ("a,b\nc,d\n", {"header": False}, {"1": ["a", "c"], "2": ["b", "d"]}),
        ("a;b\n-200,0;x\n1,5;NA\n", {"na": ["-200", "NA"]}, {"a": [None, 1.5], "b": ["x", None]}),
        ("a,b,c\n1,2,3\n", {"drop": ["A", 3]}, {"b": [2]}),
        ("a,b\n1.0,2\n", {"categorical": ["a"]}, {"a": ["1.0"], "b": [2]}),
        (workbook(data=[["a"], [1.234], ["2,500"]]), {"decimal": ","}, {"a": [1.234, 2.5]}),
        (workbook(one=[["a"], [1]], two=[["b"], [2]]), {"sheet": "TWO"}, {"b": [2]}),
    ],
    ids=lambda value: ",".join(value) if isinstance(value, dict) else "",
)
def test_options(content, options, expected):
    assert columns(content, **options) == expected


def test_workbook_cells_keep_their_values():
    row = [1.234567890123e-12, 1.234, dt.date(2020, 3, 4), dt.time(6, 30), "007"]
    assert load(workbook(data=[list("abcde"), row])).frame.row(0) == tuple(row)


def test_workbook_numbers_are_told_from_text_that_spells_them():
    assert columns(workbook(data=[["a", "b"], ["1.234", "2,5"]])) == {"a": [1234], "b": [2.5]}
    assert columns(workbook(data=[["a", "b"], [1.234, "2,5"]])) == {"a": [1.234], "b": [2.5]}


def test_an_empty_row_of_a_sheet_is_no_new_row():
    content = io.BytesIO(workbook(data=[["a", "b"], [1, 2], [], [3, 5]]))
    assert load_table(content, schema=Schema.of_numbers(2)).frame.rows() == [(1, 2), (3, 5)]


def test_a_last_row_of_free_text_is_no_footer():
    assert load("text,y\nit was very good,1\nit was very bad,0\nit was so so,\n").frame.height == 3


def test_parquet_keeps_its_types_and_its_blank_rows():
    frame = pl.DataFrame(
        {"a": pl.Series([1, None], dtype=pl.Float32), "b": pl.Series(["1", None], dtype=pl.Categorical)}
    )
    assert load(parquet(frame)).frame.equals(frame)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "no table"),
        (HEADER, {}, "no rows of data"),
        ("a;b\n1,234;1\n", {}, r"column 'a', '1,234' could be .* --decimal"),
        ("a;b\n1.234;1\n", {}, r"column 'a', '1.234' could be .* --decimal"),
        ("a,b\n03/04/2020,1\n", {}, "--date-order"),
        (CLEAN.replace("80.25", "80,25"), {}, "Line 3 has 5 fields, but the table has 4"),
        ("a,b\n1,5,2,5\n3,5,1,5\n", {}, "Line 2 has 4 fields, but the table has 2"),
        ("a,b\n1,5,2\n1,5,3\n", {}, "Line 2 has 3 fields, but the table has 2"),
        ("a b c\n1 2 3\n4   6\n7 8 9\n1 2 3\n", {}, "Line 3 has 2 fields"),
        (CLEAN.replace("Zürich,yes\n1.81", '"Zürich,yes\n1.81'), {}, "Line 2 .* quote"),
        (CLEAN.encode("latin-1"), {"encoding": "utf-8"}, "not utf-8 text.*--encoding"),
        (b"\x89PNG\r\n\x1a\n\x81\x8d\x8f\x90", {}, "not text.*--encoding"),
        (gzip.compress(CLEAN.encode())[:-20], {}, "cannot be read"),
        (SAVED["parquet"][:-20], {}, "cannot be read"),
        (SAVED["workbook"][:-200], {}, "damaged workbook"),
        ('{"a": 1}\n{"a": 2,}\n', {}, "not valid JSON.*line 2"),
        (SAVED["workbook"], {"sheet": "date"}, "no sheet 'date'. Did you mean 'data'"),
        (CLEAN, {"sheet": "a"}, "not a workbook"),
        (CLEAN, {"drop": ["hieght"]}, "no column 'hieght'. Did you mean 'height'"),
        (CLEAN, {"drop": list(COLUMNS)}, "No column with values is left"),
        (CLEAN, {"sep": "ab"}, "--sep"),
        (CLEAN, {"decimal": ";"}, "--decimal"),
        (CLEAN, {"encoding": "klingon"}, "--encoding"),
        (CLEAN, {"skip": -1}, "--skip"),
        ("1," * 100_000 + "1\n", {}, "at most 100,000 columns, but there are 100,001"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 60 else "",
)
def test_refusals_name_the_cause(content, options, message):
    with pytest.raises(InputError, match=message):
        load(content, **options)


def test_too_many_categories(monkeypatch):
    monkeypatch.setattr(levels, "MAX_CATEGORIES", 2)
    with pytest.raises(InputError, match=r"at most 2 categories .* 'city'"):
        load(CLEAN)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (SAVED["footer"], "footer from line 8: 'Source: a survey"),
        (SAVED["units"], "line 2, below the header"),
        (SAVED["workbook"], "sheet 'data' and not 'cover'|footer"),
        (CLEAN.replace("1.81", "tall"), "'height' has 1 value that is not a number, taken as blank: 'tall'"),
        (CLEAN.replace("80.25,New York,no", "80.25"), "1 short row .* line 3"),
    ],
    ids=range(5),
)
def test_read_table_warns_where_values_are_lost(content, message):
    with pytest.warns(DataWarning, match=message):
        read_table(io.BytesIO(content.encode() if isinstance(content, str) else content))


@pytest.mark.parametrize(
    ("way", "note"),
    [("title", "1 line above the table"), ("write.csv", "first column"), ("latin-1", "not UTF-8")],
)
def test_harmless_steps_are_only_noted(way, note):
    assert note in notes(SAVED[way])
    assert not any(note.is_warning for note in load(SAVED[way]).notes)


def test_identifiers_stay_plain_text():
    assert load("name,x\n" + "".join(f"n{row},1\n" for row in range(50))).frame.dtypes == [
        pl.String,
        pl.Int64,
    ]


@pytest.mark.parametrize("block_size", [64, 300, 10**6])
def test_what_comes_late_in_a_file_still_counts(monkeypatch, block_size):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", block_size)
    monkeypatch.setattr(delimited, "HEAD_ROWS", 10)
    rows = [
        f'{row},{row % 3},"a\nb",{row}' if row % 7 == 6 else f"{row},{row % 3},c,{row}" for row in range(99)
    ]
    text = "n,doors,text,price\n" + "\n".join(rows) + '\noops,more,Zürich,"1,234.5"\n'
    table = load((text + "\nSource: a survey\n").encode("latin-1"))
    assert table.frame.to_dict(as_series=False) == {
        "n": [*range(99), None],
        "doors": [str(row % 3) for row in range(99)] + ["more"],
        "text": ["a b" if row % 7 == 6 else "c" for row in range(99)] + ["Zürich"],
        "price": [*range(99), 1234.5],
    }
    with pytest.raises(InputError, match=f"Line {text.count(chr(10)) + 1} has 5 fields"):
        load(text + "1,1,c,1,1\n1,1,c,1\n")


def test_find_column():
    names = ["Age", "t", "T", "1", "Total cost"]
    found = [find_column(names, spec) for spec in ("T", "age", "1", 1, "2", "total  COST")]
    assert found == ["T", "Age", "1", "Age", "t", "Total cost"]
    with pytest.raises(InputError, match="could be any of the columns 'ab', 'AB'"):
        find_column(["ab", "AB"], "Ab")
    with pytest.raises(InputError, match=r"no column '0'.* from 1 to 5"):
        find_column(names, "0")


def doses(numbers, words):
    return "dose,y\n" + "".join(f"{cell},1\n" for cell in [*range(numbers), *words])


def test_a_column_of_mostly_words_keeps_them():
    words = ["low", "medium", "high"]
    assert columns(doses(15, words * 28))["dose"] == [*map(str, range(15)), *words * 28]
    assert columns(doses(15, ["<LOD"] * 85))["dose"] == [*range(15), *[None] * 85]
    for numbers in (60, 4100):  # too many for categories; the larger hides the words from a sample
        with pytest.raises(InputError, match=r"'dose' .* mostly words .*--categorical.*--na"):
            load(doses(numbers, words * numbers))
    assert columns(doses(60, words * 60), na=words)["dose"][:60] == [*range(60)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "latin-1"])
@pytest.mark.parametrize("word", ["é", "°C", "g/m³", "Ñ£ß"])
def test_encodings_of_tiny_files(encoding, word):
    assert columns(f"{word},b\n{word}x,1\n".encode(encoding)) == {word: [f"{word}x"], "b": [1]}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "latin-1"])
@pytest.mark.parametrize("rows", [2**18 - 2, 2**18 + 9])  # the accent at the end of a block, and past it
def test_a_first_accent_far_down(encoding, rows):
    text = "a,b\n" + "x,1\n" * rows + "cafés,2\nx,1\n"
    assert load(text.encode(encoding)).frame["a"][-2] == "cafés"
