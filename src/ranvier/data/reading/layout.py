"""Which rows of a sheet or text file are titles, header, data and footer."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import NamedTuple

import polars as pl

from ranvier.data.cells import require_few_columns
from ranvier.data.levels import fold
from ranvier.data.notation import is_blank, looks_like_value
from ranvier.data.reading.options import Note, ReadOptions, count, option
from ranvier.data.schema import Schema
from ranvier.errors import InputError

HEAD_ROWS = 1_000  # the layout is judged on this many rows
_MOST_FOOTER_ROWS = 30
_PLAIN_NUMBER = re.compile(r"[-+]?[\d.,]+(?:[eE][-+]?\d+)?|[-+]?inf")
_TOTALS = re.compile(r"(?i)(?:grand )?(?:totals?|totale|summe?|gesamt|mean|average):?")


class Row(NamedTuple):
    """The cells of one row, without the spaces around them."""

    line: int  # where it starts, from 1
    cells: list[str]

    @property
    def filled(self) -> int:
        """How many cells are not empty."""
        return len(self.cells) - self.cells.count("")

    @property
    def extent(self) -> int:
        """The number of cells up to the last that is not empty."""
        return next((len(self.cells) - at for at, cell in enumerate(reversed(self.cells)) if cell), 0)

    def __str__(self) -> str:
        text = " ".join(filter(None, self.cells))
        return repr(text if len(text) <= 60 else text[:57] + "...")


class Body:
    """What the data rows look like, judged on the longest run of rows of one width."""

    def __init__(self, rows: Sequence[Row]) -> None:
        runs = [list(run) for _, run in groupby(rows, key=lambda row: len(row.cells))]
        self.rows = max(reversed(runs), key=lambda run: len(run) * min(len(run[0].cells), 2))
        self.width = len(self.rows[0].cells)
        require_few_columns(self.width)
        self.filled = sorted(row.filled for row in self.rows)[len(self.rows) // 2]
        self._columns = list(zip(*(row.cells for row in self.rows), strict=True))
        self._lines = {row.line for row in self.rows}
        self.valued: dict[int, bool] = {}  # columns of numbers or dates: whether they are plain numbers
        for at, cells in enumerate(self._columns):
            below_top = cells[len(cells) > 1 :: len(cells) // 50 + 1]
            present = [cell for cell in below_top if not is_blank(cell)]
            if present and 2 * sum(map(looks_like_value, present)) >= len(present):
                self.valued[at] = all(_PLAIN_NUMBER.fullmatch(cell) for cell in present[-3:])

    def values_in(self, row: Row) -> list[str]:
        """The numbers and dates that `row` has in columns of such."""
        return [cell for at, cell in enumerate(row.cells) if at in self.valued and self._suits(at, cell)]

    def words_in(self, row: Row) -> list[str]:
        """The words that `row` alone has in columns of numbers or dates."""
        return [
            cell
            for at, cell in enumerate(row.cells)
            if at in self.valued and not is_blank(cell) and not self._suits(at, cell)
            if not self.recurs(row, at)
        ]

    def recurs(self, row: Row, at: int) -> bool:
        """Whether another row has the same in column `at`. A repeat of a whole row of words is no proof."""
        if at >= min(self.width, len(row.cells)) or not row.cells[at]:
            return False
        copies = int(row.line in self._lines)
        if self.valued and self._columns[at].count(row.cells[at]) > copies:
            copies = sum(other.cells == row.cells for other in self.rows)
        return self._columns[at].count(row.cells[at]) > copies

    def is_caption(self, row: Row) -> bool:
        """Whether `row` has words where data has numbers, and nothing else in common with data."""
        has_only_dashes = len(self.valued) > 1 and set(row.cells) - {""} == {"-"}  # "no unit"
        if self.values_in(row) or not (self.words_in(row) or has_only_dashes):
            return False
        return not any(self.recurs(row, at) for at in range(len(row.cells)))

    def _suits(self, at: int, cell: str) -> bool:
        """`2nd` heads a column of plain numbers, but belongs in one that has `1st`."""
        is_word = self.valued[at] and cell[-1:].isalpha()
        return bool(_PLAIN_NUMBER.fullmatch(cell)) or (looks_like_value(cell) and not is_word)


@dataclass(frozen=True)
class Layout:
    """Where the table is. Its methods turn rows into frames of text, adding to `notes`."""

    header: list[str] | None  # as wide as the table
    first_line: int  # of the data
    width: int
    body: Body
    is_aligned: bool  # by whitespace, so that a row cannot show which of its cells is empty
    notes: list[Note]

    def is_footer(self, row: Row, after_gap: bool) -> bool:
        """Whether `row`, being at the end, is a source line, a remark or a row of totals."""
        at, first = next(((at, cell) for at, cell in enumerate(row.cells) if cell), (0, ""))
        if self.width == 1 or is_blank(first) or self.body.recurs(row, at):
            return False
        if _TOTALS.fullmatch(first):
            return bool(self.body.values_in(row)) and len(self.body.rows) > 2
        is_remark = first.startswith("#") or first.endswith(":") or ": " in first or len(first.split()) > 3
        if len(row.cells) != self.body.width:
            return is_remark or not self.body.values_in(row) or (after_gap and not looks_like_value(first))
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
            end = at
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


def ragged(row: Row, width: int) -> InputError:
    """The error for a row that does not fit the table."""
    return InputError(
        f"Line {row.line} has {count(row.extent, 'field')}, but the table has {width}: {row}. Put quotes "
        f"around text that holds the separator, name the separator with {option('sep')}, or pass over "
        f"lines above the table with {option('skip')}."
    )


def find_layout(head: Sequence[Row], options: ReadOptions, schema: Schema | None, is_aligned: bool) -> Layout:
    """The layout of a file that starts with `head`. With `schema`, the training names mark the header."""
    rows = [row for row in head if row.filled]
    if not rows:
        raise InputError("There is no table in it" + " after the skipped lines" * bool(options.skip) + ".")
    body = Body(rows)
    notes = []
    named = _find_training_names(rows, schema) if schema and options.header is not False else None
    top = named if named is not None else 0 if options.skip is not None else _find_top(rows, body, head)
    header = _fit_header(rows[top], body, is_aligned)
    has_header = options.header
    if has_header is None:
        has_header = named is not None or _is_header(header, rows[top + 1 :], body, schema)
    first_line = rows[top].line
    if has_header:
        below = rows[top + 1 : top + 3]
        if len(below) == 2 and body.is_caption(below[0]) and body.values_in(below[1]) and body.width > 1:
            top += 1
            if named is None and _distinct(below[0]) > _distinct(header):  # names of groups came first
                header = _fit_header(below[0], body, is_aligned)
            else:
                notes.append(Note(f"Left out line {below[0].line}, below the header: {below[0]}.", True))
        first_line = next((row.line for row in head if row.line > rows[top].line), 0)
        if max(row.extent for row in body.rows) > len(header.cells):
            raise ragged(max(body.rows, key=lambda row: row.extent), len(header.cells))
    elif options.header is None:
        if (
            top
            and rows[top - 1].filled > 1
            and rows[top - 1].line == first_line - 1
            and body.is_caption(rows[top - 1])
            and not is_aligned
        ):
            raise ragged(rows[top], len(rows[top - 1].cells))  # more likely a header than a title
        notes.append(Note(f"The first row is data, not a header; {option('header')} says otherwise."))
    if titles := [row for row in rows if row.line < header.line]:
        text = f"Skipped {count(len(titles), 'line')} above the table, from {titles[0]}."
        notes.insert(0, Note(text, is_warning=any(body.values_in(row) for row in titles)))
    if not first_line:
        raise no_rows()
    width = max(body.width, header.extent)
    if is_aligned and width > body.width:
        raise ragged(header, body.width)
    names = (header.cells + [""] * width)[:width] if has_header else None
    return Layout(names, first_line, width, body, is_aligned, notes)


def no_rows() -> InputError:
    """The error for a table without data."""
    return InputError(
        "It has no rows of data. If its only row is data, use --no-header (header=False in Python)."
    )


def _distinct(row: Row) -> int:
    return len(set(row.cells) - {""})


def _find_training_names(rows: Sequence[Row], schema: Schema) -> int | None:
    """The first row that has the most training names. Names that are numbers could be data."""
    known = {fold(column.name) for column in schema.columns if not _PLAIN_NUMBER.fullmatch(column.name)}
    levels = {fold(level) for column in schema.columns for level in column.levels[:100]}
    hits = [len((known - levels).intersection(map(fold, row.cells))) for row in rows[:100]]
    return hits.index(max(hits)) if max(hits) else None


def _find_top(rows: Sequence[Row], body: Body, head: Sequence[Row]) -> int:
    """The first row of the table, be it header or data."""
    top = next((at for at, row in enumerate(rows) if not _is_title(row, body)), 0)
    # A preamble can be as wide as the table. A gap and then a row of names ends it.
    after_gap = {below.line for above, below in pairwise(head) if not above.filled}
    middle = body.rows[len(body.rows) // 2].line
    for at in reversed(range(top + 1, len(rows))):
        row = rows[at]
        if row.line in after_gap and row.line <= middle and row.cells != rows[top].cells:
            is_full = row.filled >= body.filled and row.extent <= body.width + 1
            if is_full and body.width > 1 and body.is_caption(row):
                return at
    return top


def _is_title(row: Row, body: Body) -> bool:
    if row.cells[0].startswith("#") and not body.is_caption(row):
        return not body.recurs(row, 0) and len(row.cells) != body.width
    if len(row.cells) == body.width:
        if body.values_in(row) and not body.words_in(row) and not row.cells[0].endswith(":"):
            return False
        # Spreadsheets pad titles with empty cells, and pandas leaves the first name empty.
        missing = body.filled - row.filled - (not row.cells[0])
        return missing > 0 and (2 * row.filled <= body.filled + 1 or bool(body.values_in(row)))
    if body.values_in(row) and looks_like_value(row.cells[0]):
        return False
    if row.filled == 1 or body.values_in(row):
        return body.width > 1
    return not body.filled - 1 <= row.filled <= max(body.width + 1, 2 * body.width - 1)


def _fit_header(row: Row, body: Body, is_aligned: bool) -> Row:
    """`row` with each name above its column."""
    cells = row.cells
    if is_aligned and len(cells) == body.width + 1 and (cells[0] in ("#", "%") or cells[0].endswith(":")):
        cells = cells[1:]
    elif len(cells) == body.width - 1 and any(other.cells[-1] for other in body.rows):
        # R's write.table puts no name above its row names.
        firsts = Counter(other.cells[0] for other in body.rows)
        are_names = max(firsts.values()) == 1 and not any(
            "." in first for first in firsts if 0 in body.valued
        )
        if are_names and not body.values_in(Row(row.line, ["", *cells])):
            cells = ["", *cells]
    elif cells[0].startswith("# "):  # as NumPy writes a header
        cells = [cells[0][2:].lstrip(), *cells[1:]]
    return Row(row.line, cells)


def _is_header(row: Row, below: Sequence[Row], body: Body, schema: Schema | None) -> bool:
    values = body.values_in(row)
    words = body.words_in(row)
    if words and (len(words) >= len(values) or not any(body.recurs(row, at) for at in _word_columns(body))):
        return True
    if values:
        return bool(below) and _are_labels(values) and not _are_labels(body.values_in(below[0]))
    if schema:
        levels = {fold(level) for column in schema.columns for level in column.levels}
        return not any(is_blank(cell) or fold(cell) in levels for cell in row.cells)
    if body.valued and all(is_blank(cell) for at, cell in enumerate(row.cells) if at in body.valued):
        return not row.cells[0]
    return 2 * sum(body.recurs(row, at) for at in range(len(row.cells))) < row.filled


def _word_columns(body: Body) -> list[int]:
    return [at for at in range(body.width) if at not in body.valued]


def _are_labels(values: Sequence[str]) -> bool:
    """Whether numbers name columns: 0, 1, 2 as pandas writes them, or evenly spaced years or wavelengths."""
    if len(values) < 2 or not all(value.isdecimal() and len(value) < 6 for value in values):
        return False
    numbers = [int(value) for value in values]
    steps = {after - before for before, after in pairwise(numbers)}
    if steps == {1} and 1800 <= numbers[0] <= 2100:
        return True
    is_even = len(steps) == 1 and min(steps) > 0 and len(numbers) >= 3
    return is_even and (numbers[0] >= 200 or (numbers[0] == 0 and steps == {1}))
