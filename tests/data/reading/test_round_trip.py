"""A random table, written in a random dialect, is read back the same."""

import csv
import datetime as dt
import gzip
import io

from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from ranvier.data.reading import load_table

WORDS = ["red", "New York", "Zürich", "NA", "None", "a,b", "x;y", 'the "big" one', "O'Neil", "-ish"]
VALUES = {
    "whole": st.integers(-(10**9), 10**9),
    "fraction": st.integers(-(10**8), 10**8).map(lambda cents: cents / 100),
    "date": st.dates(dt.date(1900, 1, 1), dt.date(2100, 1, 1)),
    "word": st.sampled_from(WORDS),
}
# One value in each column shows how the file is written, so no table is ambiguous.
CLEAR = {"whole": 1234567, "fraction": 1234.25, "date": dt.date(2020, 1, 31), "word": "red"}

dialects = st.fixed_dictionaries(
    {
        "delimiter": st.sampled_from(",;\t| "),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        "lineterminator": st.sampled_from(["\n", "\r\n", "\r"]),
    }
)
styles = st.fixed_dictionaries(
    {
        "marks": st.sampled_from([("", "."), (",", "."), ("", ","), (".", ","), (" ", ",")]),
        "date": st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y"]),
        "blank": st.sampled_from(["", "?", "NA", "n/a"]),
        "encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "latin-1"]),
        **dict.fromkeys(["header", "title", "footer", "gzip"], st.booleans()),
    }
)


@st.composite
def tables(draw):
    kinds = ["fraction", *draw(st.lists(st.sampled_from(list(VALUES)), min_size=1, max_size=5))]
    cells = [VALUES[kind] if kind == "word" else st.none() | VALUES[kind] for kind in kinds[1:]]
    rows = draw(st.lists(st.tuples(VALUES["fraction"], *cells), min_size=2, max_size=20))
    rows.insert(draw(st.integers(0, len(rows))), tuple(CLEAR[kind] for kind in kinds))
    return [f"{kind}_{at}" for at, kind in enumerate(kinds)], rows


def spell(value, style, delimiter):
    if value is None:
        return style["blank"] or ("?" if delimiter == " " else "")
    if isinstance(value, dt.date):
        return value.strftime(style["date"])
    if isinstance(value, str):
        return value
    thousands, decimal = style["marks"]
    return f"{value:,}".translate({ord(","): thousands, ord("."): decimal})


@settings(max_examples=150, derandomize=True, database=None, deadline=None, phases=[Phase.generate])
@given(tables(), dialects, styles)
def test_round_trip(table, dialect, style):
    names, rows = table
    text = io.StringIO(newline="")
    writer = csv.writer(text, **dialect)
    writer.writerows([["Survey"], []] * style["title"] + [names] * style["header"])
    writer.writerows([spell(value, style, dialect["delimiter"]) for value in row] for row in rows)
    writer.writerows([[], ["Source: a survey"]] * style["footer"])
    content = text.getvalue().encode(style["encoding"])

    frame = load_table(io.BytesIO(gzip.compress(content) if style["gzip"] else content)).frame

    assert frame.columns == (names if style["header"] else [str(at + 1) for at in range(len(names))])
    assert frame.rows() == rows
