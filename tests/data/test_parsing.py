import datetime as dt

import numpy as np
import pytest

from ranvier.data import parsing
from ranvier.data.cells import to_cells
from ranvier.errors import InputError


def read(texts):
    text = to_cells(np.array(texts, dtype=object), "a")
    notations = parsing.find_notations(text)
    if not notations:
        return None
    notation = parsing.choose("a", text, notations, [parsing.point_if_no_comma(text)])
    values, _ = parsing.parse("a", text, notation)
    return [None if value != value else value for value in values.tolist()]


@pytest.mark.parametrize(
    ("texts", "values"),
    [
        (["1", " 2.5 ", "3.", ".5e1", "+4", "1.5D+02"], [1, 2.5, 3, 5, 4, 150]),
        (["1", "?", "NA", "n/a", "", None, "nan", "-"], [1, *[None] * 7]),
        (["1.234", "12.500"], [1.234, 12.5]),
        (["1,5", "1,234", "1.234,5", "1\u00a0234,5"], [1.5, 1.234, 1234.5, 1234.5]),
        (["0,123", "1,234"], [0.123, 1.234]),
        (["1,234", "1,234,567", "12,34,567", "1'234.5"], [1234, 1234567, 1234567, 1234.5]),
        (["1.234", "1.234.567"], [1234, 1234567]),
        (["\u22125", "(1,200.5)", "7-", "\uff11\uff12"], [-5, -1200.5, -7, 12]),
        (["$1,200.50", "-$3", "$ 4"], [1200.5, -3, 4]),
        (["12 kg", "3.5kg", "4"], [12, 3.5, 4]),
        (["12%", "0,5 %"], [0.12, 0.005]),
    ],
)
def test_numbers(texts, values):
    assert read(texts) == values


@pytest.mark.parametrize(
    "texts",
    [
        ["A11", "A12"],
        ["1st", "2nd", "3rd"],
        ["12 kg", "3 lb"],
        ["01234", "90210"],
        ["1.2.3", "1.2.4"],
        ["0-2", "3-5"],
        ["1_2", "2_1"],
        ["<5", ">5"],
        ["true", "false"],
        ["May", "June"],
        ["1", "2", "3", "4+"] * 3,
    ],
)
def test_codes_stay_text(texts):
    assert read(texts) is None


@pytest.mark.parametrize(
    "text",
    [
        "2024-01-31",
        "2024/1/31",
        "31/01/2024",
        "1/31/2024",
        "31.01.2024",
        "31.1.24",
        "31 Jan 2024",
        "31-JAN-24",
        "January 31st, 2024",
        "Wed, 31 Jan 2024",
        "2024-01-31T00:00:00",
        "1/31/24 12:00 AM",
        "2024-01-31T01:30:00.000+01:30",
        "2024-01-30 19:00-05",
    ],
)
def test_dates(text):
    assert read([text, None, "?"]) == [dt.datetime(2024, 1, 31), None, None]


def test_one_clear_date_far_down_settles_the_order():
    assert read([f"03/04/{year}" for year in range(2000, 7001)] + ["04/13/2020"])[0] == dt.datetime(
        2000, 3, 4
    )


def test_one_clear_number_far_down_settles_the_mark():
    assert read([*map(str, range(5001)), "1,5"])[-1] == 1.5
    assert read([f"{number:,}" for number in range(1234, 6235)] + ["2.5"])[0] == 1234


def test_regular_blanks_do_not_hide_the_numbers():
    assert read([str(row) if row % 2 else "" for row in range(8000)])[:4] == [None, 1, None, 3]


def test_months_times_and_durations():
    assert read(["2020-02", "Mar 2020"]) == [dt.datetime(2020, 2, 1), dt.datetime(2020, 3, 1)]
    hours = [value / dt.timedelta(hours=1) for value in read(["18:30", "6:30 pm", "18.30.00", "37:30:00"])]
    assert hours == [18.5, 18.5, 18.5, 37.5]


@pytest.mark.parametrize(
    ("text", "message"),
    [("1,234", r"'1,234' could be 1234.* or 1\.234.*--decimal"), ("03/04/2020", "2020-04-03.*--date-order")],
)
def test_what_is_ambiguous_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        read([text])
