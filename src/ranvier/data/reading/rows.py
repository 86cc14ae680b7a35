"""Rows of cells, and what the rows of data among them look like."""

import re
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from ranvier.data.cells import require_few_columns
from ranvier.data.levels import fold
from ranvier.data.notation import is_blank, looks_like_value
from ranvier.data.schema import Schema

PLAIN_NUMBER = re.compile(r"[-+]?[\d.,]+(?:[eE][-+]?\d+)?|[-+]?inf")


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

    def __init__(self, rows: Sequence[Row], schema: Schema | None = None) -> None:
        self.schema = schema  # of the model, if these are new rows for one
        levels = (level for column in schema.columns for level in column.levels) if schema else ()
        self._categories = {fold(level) for level in levels if not is_blank(level)}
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
                self.valued[at] = all(PLAIN_NUMBER.fullmatch(cell) for cell in present[-3:])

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

    def has_category(self, row: Row) -> bool:
        """Whether `row` holds a word that was a category in training, which marks it as data."""
        words = (fold(cell) for cell in row.cells if not PLAIN_NUMBER.fullmatch(cell))
        return bool(self._categories) and not self._categories.isdisjoint(words)

    def has_sentences(self, at: int) -> bool:
        """Whether column `at` holds free text, among which a remark would not stand out."""
        return at < self.width and sum(len(cell.split()) > 3 for cell in self._columns[at][:-1][:20]) > 1

    def is_caption(self, row: Row) -> bool:
        """Whether `row` has words where data has numbers, and nothing else in common with data."""
        has_only_dashes = len(self.valued) > 1 and set(row.cells) - {""} == {"-"}  # "no unit"
        if self.values_in(row) or self.has_category(row) or not (self.words_in(row) or has_only_dashes):
            return False
        return not any(self.recurs(row, at) for at in range(len(row.cells)))

    def _suits(self, at: int, cell: str) -> bool:
        """`2nd` heads a column of plain numbers, but belongs in one that has `1st`."""
        is_word = self.valued[at] and cell[-1:].isalpha()
        return bool(PLAIN_NUMBER.fullmatch(cell)) or (looks_like_value(cell) and not is_word)
