"""How one number, date or time is written as text, and what it is worth."""

import datetime as dt
import re
import unicodedata
from typing import NamedTuple

DECIMAL_MARKS = (".", ",")
DATE_ORDERS = ("dmy", "mdy", "ymd")
# These mean "no value", in any letter case, even among class labels.
NO_LABEL_MARKS = frozenset({"?", "n/a", "#n/a", "<na>", "nan", "null"})
# The rest do so only among numbers and dates. Among words, `NA` may be a region and `None` an answer.
_BLANK_MARKS = NO_LABEL_MARKS.union(
    {"", "na", "n.a.", "nat", "none", "missing", "\\n", ".", "..", "-", "--", "\N{EN DASH}", "\N{EM DASH}"}
)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*"
_MONTH_NAME = rf"(?P<m>{'|'.join(_MONTHS)})[a-z]*\.?"
_STARTS_LIKE_A_VALUE = re.compile(rf"(?i)[^\w<>]*(?:{_WEEKDAY},? )?(?:{_MONTH_NAME}\W+)?\d")

_SIGNS = str.maketrans({"\N{MINUS SIGN}": "-", "\N{RIGHT SINGLE QUOTATION MARK}": "'"})
_ACCOUNTANTS_MINUS = re.compile(r"\(\s*(\d.*?)\s*\)|(\d.*)-")
_DIGITS = r"(\d*)(?:[{mark}](\d*))?(?:(?:e|d(?=[-+]))([-+]?\d+))?"  # Fortran writes d for e
_THOUSANDS = r"[1-9]\d{{0,2}}(?:[{other}' ]\d{{3}})+"
_LAKHS = r"[1-9]\d?(?:[{other}]\d\d)+[{other}]\d{{3}}"
_GROUPED = rf"({_THOUSANDS}|{_LAKHS})(?:[{{mark}}](\d*))?"
_NUMBERS = {
    mark: re.compile(rf"([-+]?) ?(?=[{mark}]?\d)(?:{_GROUPED}|{_DIGITS})".format(mark=mark, other=other))
    for mark, other in (DECIMAL_MARKS, DECIMAL_MARKS[::-1])
}

_DAY, _MONTH, _YEAR = r"(?P<d>\d\d?)", r"(?P<m>\d\d?)", r"(?P<y>\d{4}|\d\d)"
_CLOCK = r"(?P<H>\d{1,6}):(?P<M>[0-5]\d)(?::(?P<S>[0-5]\d(?:\.\d+)?))? ?(?P<half>[ap]m)?"
_ZONE = r"(?:z|utc|gmt|(?P<sign>[+-])(?P<zone_H>\d\d):?(?P<zone_M>\d\d)?)"
_CLEAR_DATES = (
    rf"(?P<y>\d{{4}})[-/.]{_MONTH}[-/.]{_DAY}",
    rf"{_DAY}\.{_MONTH}\.{_YEAR}",  # nobody who writes points puts the month first
    r"(?P<y>\d{4})[-/](?P<m>\d\d)(?P<d>)",
    rf"{_DAY}\.?[- /]?{_MONTH_NAME}[- /]?{_YEAR}",
    rf"{_MONTH_NAME}[- ](?:{_DAY}(?:st|nd|rd|th)?,?[- ])?(?P<y>\d{{4}})",
)
_ORDERED_DATES = {
    "dmy": rf"{_DAY}[-/]{_MONTH}[-/]{_YEAR}",
    "mdy": rf"{_MONTH}[-/]{_DAY}[-/]{_YEAR}",
    "ymd": rf"(?P<y>\d\d)[-/]{_MONTH}[-/]{_DAY}",
}
# Compiled on first use, by `re`, as most tables have no dates.
_DATES = {
    order: [
        rf"(?:{_WEEKDAY},? )?{date}(?:(?:t|,? +){_CLOCK} ?{_ZONE}?)?" for date in (ordered, *_CLEAR_DATES)
    ]
    for order, ordered in _ORDERED_DATES.items()
}
_TIME = re.compile(rf"(?P<minus>-)?{_CLOCK}")
_DOTTED_TIME = re.compile(r"(?:[01]\d|2[0-3])\.\d\d\.\d\d")
_EPOCH = dt.date(1970, 1, 1).toordinal()
MICROSECONDS_A_DAY = 86_400 * 10**6


class Notation(NamedTuple):
    """How one column is written."""

    kind: str  # "number", "date" or "time"
    style: str = ""  # one of DECIMAL_MARKS or DATE_ORDERS; empty where the values do not show it
    unit: str = ""  # what stands beside each number, such as "$" or "kg"

    def read(self, text: str) -> float | None:
        """A number, the microseconds since 1970 of a date, those that a time lasts, or None."""
        if self.kind == "number":
            number = _read_number(text, self.style or ".", self.unit)
            return number / 100 if number and "%" in text else number  # as a workbook stores it
        text = _plain(text)
        return _read_date(text, self.style or "dmy") if self.kind == "date" else _read_time(text)


def is_blank(text: str) -> bool:
    """Whether `text` means "no value" in a column of numbers or dates."""
    return text.strip().lower() in _BLANK_MARKS


def looks_like_value(text: str) -> bool:
    """A quick, generous test of whether `text` could be a number, a date or a time."""
    return _STARTS_LIKE_A_VALUE.match(text) is not None


def _plain(text: str) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_SIGNS)
    return text.strip().lower()


def _read_number(text: str, mark: str, unit: str) -> float | None:
    if mark == "." and "_" not in text:  # Python would take 1_2 for 12
        try:
            return float(text)
        except ValueError:
            pass
    text = _plain(text.replace(unit, "", 1) if unit else text)
    if negative := _ACCOUNTANTS_MINUS.fullmatch(text):
        text = "-" + (negative[1] or negative[2])
    if not (number := _NUMBERS[mark].fullmatch(text)):
        return {"true": 1.0, "false": 0.0}.get(text)
    sign, grouped, grouped_fraction, whole, fraction, exponent = number.groups("")
    whole = whole or "".join(filter(str.isdecimal, grouped))
    return float(f"{sign}0{whole}.{fraction or grouped_fraction}e{exponent or 0}")


def _read_date(text: str, order: str) -> int | None:
    """In UTC, if `text` names a zone."""
    for pattern in _DATES[order]:
        if date := re.fullmatch(pattern, text):
            break
    else:
        return None
    year = int(date["y"])
    if len(date["y"]) == 2:
        year += 2000 if year < 69 else 1900
    month = _MONTHS.index(date["m"]) + 1 if date["m"].isalpha() else int(date["m"])
    try:
        days = dt.date(year, month, int(date["d"] or 1)).toordinal() - _EPOCH
    except ValueError:
        return None
    moment = days * MICROSECONDS_A_DAY + (_clock(date) if date["H"] else 0)
    if date["sign"]:
        moment -= int(f"{date['sign']}1") * (int(date["zone_H"]) * 60 + int(date["zone_M"] or 0)) * 60 * 10**6
    return moment


def _read_time(text: str) -> int | None:
    """A time of day, or a duration such as `37:30:00`."""
    time = _TIME.fullmatch(text.replace(".", ":") if _DOTTED_TIME.fullmatch(text) else text)
    if not time:
        return None
    return -_clock(time) if time["minus"] else _clock(time)


def _clock(time: re.Match[str]) -> int:
    hours = int(time["H"])
    if time["half"]:
        hours = hours % 12 + 12 * (time["half"] == "pm")
    return round((hours * 3600 + int(time["M"]) * 60 + float(time["S"] or 0)) * 10**6)
