"""What the reader can be told, and what it tells back."""

import codecs
from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import NamedTuple

from ranvier.data.notation import DATE_ORDERS, DECIMAL_MARKS
from ranvier.data.remarks import Remark, Tally
from ranvier.errors import InputError

WHITESPACE = " "  # as a separator: any run of spaces and tabs
IN_SHELL = ContextVar("in_shell", default=False)  # a command is running, so messages need no Python
_SEPARATOR_NAMES = {
    "tab": "\t",
    r"\t": "\t",
    "space": WHITESPACE,
    "whitespace": WHITESPACE,
    r"\s+": WHITESPACE,
}


class Note(NamedTuple):
    """One sentence on something that the reader did."""

    text: str
    is_warning: bool = False  # values were discarded or made up
    column: str = ""


class NoRowsLeft(InputError):
    """Every row was skipped, as the `notes` say. In one part of a table, that is no fault."""

    def __init__(self, message: str, notes: Sequence[Note] = ()) -> None:
        super().__init__(message)
        self.notes = notes


@dataclass(frozen=True)
class ReadOptions:
    """The options of `read_table`, which describes them. None leaves a choice to the reader."""

    sep: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    encoding: str | None = None
    skip: int | None = None
    header: bool | None = None
    na: Sequence[str] = ()
    sheet: str | int | None = None
    drop: Sequence[str | int] = ()
    categorical: Sequence[str | int] = ()

    def __post_init__(self) -> None:
        if (sep := self.separator) is not None and (len(sep.encode()) != 1 or sep in '"\r\n'):
            raise InputError(f"{option('sep')} takes one ASCII character, 'tab' or 'space', not {sep!r}.")
        if self.decimal not in (None, *DECIMAL_MARKS):
            raise InputError(f"{option('decimal')} takes '.' or ',', not {self.decimal!r}.")
        if self.date_order not in (None, *DATE_ORDERS):
            raise InputError(f"{option('date_order')} takes dmy, mdy or ymd, not {self.date_order!r}.")
        if self.skip is not None and self.skip < 0:
            raise InputError(f"{option('skip')} takes a number of lines, not {self.skip}.")
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError:
            raise InputError(
                f"{option('encoding')} takes a name such as utf-8 or cp1252, not {self.encoding!r}."
            ) from None

    @property
    def styles(self) -> tuple[str | None, ...]:
        """The notation styles that are given."""
        return self.decimal, self.date_order

    @property
    def separator(self) -> str | None:
        """`sep` as one character."""
        return _SEPARATOR_NAMES.get(self.sep or "", self.sep)


def option(name: str, in_python: str = "") -> str:
    """An option, named for users of the command line and, outside a command, of Python too."""
    flag = f"--{name.replace('_', '-')}"
    return flag if IN_SHELL.get() else f"{flag} ({in_python or name + '='} in Python)"


def skipped(rows: int, why: str) -> str:
    return Remark(why, lambda tally: f"Skipped {count(tally.rows, 'row')} {why}.", Tally(rows))


def count(number: int, noun: str) -> str:
    """`1 row`, `2,000 rows`."""
    return f"{number:,} {noun}{'s' * (number != 1)}"
