"""How numbers and dates are written as text. `parsing` does the reading; this part needs no Polars."""

import re
from collections.abc import Sequence
from typing import NamedTuple

DECIMAL_MARKS = (".", ",")
DATE_ORDERS = ("dmy", "mdy", "ymd")
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
# These mean "no value" among numbers and dates. Among words, `NA` may be a region and `None` an answer.
BLANK_MARKS = frozenset(
    {"", "?", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "none", "missing", "\\n"}
    | {".", "..", "-", "--", "\N{EN DASH}", "\N{EM DASH}"}
)
_STARTS_LIKE_A_VALUE = re.compile(
    rf"(?i)[^\w<>]*(?:\d|(?:{'|'.join(MONTHS)}|mon|tue|wed|thu|fri|sat|sun)[a-z]*\W+\d)"
)


class Notation(NamedTuple):
    """How one column is written."""

    kind: str  # "number", "date" or "time"
    style: str = ""  # one of DECIMAL_MARKS or DATE_ORDERS; empty where the values do not show it
    unit: str = ""  # what stands beside each number, such as "$" or "kg"


def is_blank(text: str) -> bool:
    """Whether `text` means "no value" in a column of numbers or dates."""
    return text.strip().lower() in BLANK_MARKS


def looks_like_value(text: str) -> bool:
    """A quick, generous test of whether `text` could be a number, a date or a time."""
    return _STARTS_LIKE_A_VALUE.match(text) is not None


def may_hold_values(texts: Sequence[str]) -> bool:
    """Whether a column with these texts is worth trying to read as numbers, dates or times."""
    present = [text for text in set(texts[:: len(texts) // 1000 + 1]) if not is_blank(text)]
    return bool(present) and 2 * sum(map(looks_like_value, present)) >= len(present)
