"""A file too large for memory, read twice: for a sample that settles how it is written, then part by part."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import polars as pl

from ranvier import limits
from ranvier.data.notation import DECIMAL_MARKS
from ranvier.data.reading.columns import ColumnReader
from ranvier.data.reading.gathering import data_blocks, read_ahead
from ranvier.data.reading.options import Note, ReadOptions
from ranvier.data.reading.sampling import sample_blocks
from ranvier.data.reading.sources import Grid, open_grid
from ranvier.data.reading.table import Table, column_names, naming, positions, type_grid
from ranvier.data.remarks import add_up, topic_of
from ranvier.data.schema import Schema
from ranvier.errors import InputError

_PARTS_IN_A_WINDOW = 2  # Text takes more room than numbers.
_FEW_NUMBERS = 128  # With more different ones, no rule takes a column for categories or classes.


class TableInParts:
    """`sample` is the table that `load_table` would give for the rows `sampled`, with these arguments.

    It has a row for each value of the columns `labels`, and for each category of the others.
    """

    def __init__(
        self,
        source: str,
        options: ReadOptions,
        verbatim: Sequence[str | int],
        schema: Schema | None = None,
        seed: int = 0,
        labels: Sequence[str | int] = (),
    ) -> None:
        self._source, self._options, self._verbatim, self._schema = source, options, verbatim, schema
        with self._open() as (grid, blocks):
            names = column_names(grid._replace(notes=[]), schema)
            self.window_rows = size = limits.window_rows(grid.width)
            # In a wide table, rows for rare numbers could outnumber the sample.
            watched = dict.fromkeys(range(grid.width), min(size // grid.width, _FEW_NUMBERS))
            watched |= dict.fromkeys(positions(names, verbatim), _FEW_NUMBERS)
            declared = [*positions(names, [*labels, *options.categorical]), *grid.categories]
            watched |= dict.fromkeys(declared, limits.MAX_STREAMED_CATEGORIES)
            for at in positions(names, options.drop):
                del watched[at]
            sampled = sample_blocks(read_ahead(blocks), size, watched, seed)
            self.sample = type_grid(_holding(grid, sampled.frame), source, options, verbatim, schema)
        self.sampled = sampled._replace(frame=sampled.frame.clear())

    def parts(self, schema: Schema, reader: ColumnReader, without_sample: bool) -> Iterator[Table]:
        """The rows in order, read by `schema` and as `reader` read the sample."""
        options = replace(self._options, drop=self._options.drop if self._schema else ())
        if reader.styles.intersection(DECIMAL_MARKS) == {","}:
            options = replace(options, decimal=",")
        first = 0
        with self._open() as (grid, blocks):
            for frame in read_ahead(_regrouped(blocks, self.window_rows // _PARTS_IN_A_WINDOW)):
                self._rows = rows = np.arange(first, first := first + frame.height)
                if without_sample:
                    frame = frame.filter(~np.isin(rows, self.sampled.rows, kind="table"))
                if frame.height:
                    part = _holding(grid, frame)._replace(notes=[])
                    yield type_grid(part, self._source, options, self._verbatim, schema, reader.for_part())
            if first != self.sampled.n_rows:
                raise InputError("It changed while it was being read.")

    @contextmanager
    def placing_faults(self) -> Iterator[None]:
        """Around work on the part last given, whose errors know nothing of the rows above it."""
        try:
            yield
        except InputError as error:
            first, last = self._rows[[0, -1]] + 1
            raise InputError(f"In the part from row {first:,} to row {last:,}: {error}") from error

    @contextmanager
    def _open(self) -> Iterator[tuple[Grid, Iterator[pl.DataFrame]]]:
        with (
            naming(self._source),
            open_grid(self._source, self._options, self._schema, in_parts=True) as grid,
        ):
            yield grid, data_blocks(grid, self._options, keep_blank_rows=self._schema is not None)


def add_notes(earlier: Iterable[Note], later: Iterable[Note]) -> tuple[Note, ...]:
    """The notes on two parts of a table as notes on both."""
    notes = {topic_of(note.text): note for note in earlier}
    for note in later:
        known = notes.get(topic := topic_of(note.text))
        notes[topic] = note._replace(text=add_up(known and known.text, note.text, 0))
    return tuple(notes.values())


def _holding(grid: Grid, frame: pl.DataFrame) -> Grid:
    """With only the rows of `frame`, which are all data."""
    return grid._replace(blocks=lambda: [frame], is_text=False)


def _regrouped(blocks: Iterable[pl.DataFrame], height: int) -> Iterator[pl.DataFrame]:
    """The same rows, at most `height` at a time."""
    waiting: list[pl.DataFrame] = []
    for block in (rows for whole in blocks for rows in whole.iter_slices(height)):
        if sum(rows.height for rows in waiting) + block.height > height:
            yield pl.concat(waiting)
            waiting = []
        waiting.append(block)
    if waiting:
        yield pl.concat(waiting)
