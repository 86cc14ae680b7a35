"""Where a table lies in its file, and how its rows become frames."""

import re
from dataclasses import dataclass
from itertools import pairwise

import polars as pl

from ranvier.data.notation import is_blank, looks_like_value
from ranvier.data.reading.options import Note, count, option
from ranvier.data.reading.rows import Body, Row
from ranvier.errors import InputError

_MOST_FOOTER_ROWS = 30
_TOTALS = re.compile(r"(?i)(?:grand )?(?:totals?|totale|summe?|gesamt|mean|average):?")


@dataclass(frozen=True)
class Layout:
    """Where the table is. Its methods turn rows into frames of text, adding to `notes`."""

    header: list[str] | None  # as wide as the table
    first_line: int  # of the data
    width: int
    body: Body
    is_aligned: bool  # by whitespace, so that a row cannot show which of its cells is empty
    notes: list[Note]
    asides: list[str]  # the units and the labels of totals that were left out

    def is_footer(self, row: Row, after_gap: bool) -> bool:
        """Whether `row`, being at the end, is a source line, a remark or a row of totals."""
        at, first = next(((at, cell) for at, cell in enumerate(row.cells) if cell), (0, ""))
        if self.width == 1 or is_blank(first) or self.body.recurs(row, at) or self.body.has_category(row):
            return False
        schema = self.body.schema
        if _TOTALS.fullmatch(first):
            if schema and at not in self.body.valued and first not in schema.asides:
                return False  # it may be a new category
            return bool(self.body.values_in(row)) and len(self.body.rows) > 2
        is_remark = first.startswith("#") or first.endswith(":") or ": " in first or len(first.split()) > 3
        is_remark = is_remark and not self.body.has_sentences(at)
        if len(row.cells) != self.body.width:
            return is_remark or not self.body.values_in(row) or (after_gap and not looks_like_value(first))
        if schema:
            return row.filled == 1 and is_remark and not self.body.values_in(row)
        if self.body.values_in(row) or not (self.body.valued or row.filled == 1):
            return False
        return (after_gap and row.filled < self.body.filled) or (
            row.filled == 1 and (is_remark or bool(self.body.words_in(row)))
        )

    def without_footer(self, rows: list[Row]) -> list[Row]:
        """The last rows of a file, less the footer."""
        tail = [at for at in range(len(rows)) if rows[at].filled][-_MOST_FOOTER_ROWS:]
        gap = max((after for before, after in pairwise(tail) if after > before + 1), default=len(rows))
        is_apart = all(self.is_footer(rows[at], after_gap=True) for at in tail if at >= gap)
        end = len(rows)
        for at in reversed(tail):
            if rows[at].line == self.first_line or not self.is_footer(rows[at], is_apart and at >= gap):
                break
            if _is_labelled_like(rows[at], rows[:at]):  # `body` knows only the first rows
                break
            end = at
            self.asides.extend(filter(_TOTALS.fullmatch, rows[at].cells))
        if end < len(rows):
            self.notes.append(Note(f"Left out the footer from line {rows[end].line}: {rows[end]}.", True))
        while end and not rows[end - 1].cells:
            end -= 1
        return rows[:end]

    def to_frame(self, rows: list[Row]) -> pl.DataFrame:
        """`rows` as text columns named by position. An empty line is a row only in a table of one column."""
        padded, short = [], []
        for row in rows:
            if len(row.cells) == self.width:
                padded.append(row.cells)
            elif row.filled and row.cells[0].startswith("#") and not self.body.values_in(row):
                self.notes.append(Note("Left out comment lines, which start with '#'."))
            elif row.filled or self.width == 1:
                if row.extent > self.width or (self.is_aligned and row.filled):
                    raise ragged(row, self.width)
                if 0 < len(row.cells) < max(self.body.width, self.body.filled) or self._lacks_named(row):
                    short.append(row)
                padded.append((row.cells + [""] * self.width)[: self.width])
        if short:
            text = f"Filled {count(len(short), 'short row')} up with blanks, first at line {short[0].line}."
            self.notes.append(Note(text, True))
        return pl.DataFrame(padded, schema=self.text_schema, orient="row")

    @property
    def text_schema(self) -> dict[str, type[pl.String]]:
        """The schema of `to_frame`."""
        return dict.fromkeys(map(str, range(self.width)), pl.String)

    def _lacks_named(self, row: Row) -> bool:
        return any((self.header or [])[len(row.cells) :]) and row.filled > 0


def _is_labelled_like(row: Row, above: list[Row]) -> bool:
    at, label = next((at, cell.lower()) for at, cell in enumerate(row.cells) if cell)
    return any(
        other.filled > 1 and other.cells[at].lower() == label for other in above if at < len(other.cells)
    )


def ragged(row: Row, width: int) -> InputError:
    """The error for a row that does not fit the table."""
    return InputError(
        f"Line {row.line} has {count(row.extent, 'field')}, but the table has {width}: {row}. Put quotes "
        f"around text that holds the separator, name the separator with {option('sep')}, or pass over "
        f"lines above the table with {option('skip')}."
    )


def no_rows() -> InputError:
    """The error for a table without data."""
    return InputError(
        f"It has no rows of data. If its only row is data, use {option('no-header', 'header=False')}."
    )
