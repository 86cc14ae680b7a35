"""Blocks of text joined into columns. Plain numbers and repeated words shrink on the way."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import NamedTuple

import numpy as np
import polars as pl

from ranvier.data import parsing
from ranvier.data.cells import Text
from ranvier.data.reading.columns import EXACT_BELOW, holds_words, is_whole
from ranvier.data.reading.layout import no_rows
from ranvier.data.reading.options import IN_SHELL, Note, ReadOptions, count
from ranvier.data.reading.sources import Grid


class Gathered(NamedTuple):
    """Columns by position: Float64 where all is plain numbers, else text with null for a blank."""

    columns: dict[int, pl.Series]
    marks: dict[int, str]  # the decimal mark of each Float64 column that has fractions


def gather(
    grid: Grid, options: ReadOptions, wanted: Collection[int], as_text: Collection[int], keep_blank_rows: bool
) -> Gathered:
    """The `wanted` columns, of which those in `as_text` stay text.

    With `keep_blank_rows`, only the blank rows at the end are left out.
    """
    blocks = read_ahead(data_blocks(grid, options, keep_blank_rows))
    first = next(blocks, None)
    if first is None:
        raise no_rows()
    texts = [at for at in wanted if first.to_series(at).dtype == pl.String]
    spread = first.gather_every(first.height // parsing.SAMPLE_ROWS + 1)
    samples = {at: Counter(filter(None, spread.to_series(at).to_list())) for at in texts}
    marks = _plain_marks(samples, grid, options)
    # A bytearray grows in place, whereas joining pieces at the end needs twice the memory.
    numbers = {at: bytearray() for at in marks if at not in as_text}
    others: dict[int, list[pl.Series]] = {}
    for block in chain([first], blocks):
        converted = _convert(block, {at: marks[at] for at in numbers})
        numbers = {at: numbers[at] for at in converted}
        for at, values in converted.items():
            numbers[at] += values.data
        if block is first:
            others = {at: [] for at in wanted if at not in numbers}
            repeated = {at for at in others if at in samples and 4 * len(samples[at]) < spread.height}
        block = block.cast({str(at): pl.Categorical for at in repeated})
        for at, pieces in others.items():
            pieces.append(block.to_series(at))
    columns = {at: pl.Series(np.frombuffer(data), nan_to_null=True) for at, data in numbers.items()}
    marks = {at: marks[at] for at in numbers if not is_whole(columns[at])}
    columns |= {at: pl.concat(pieces, rechunk=at in repeated) for at, pieces in others.items()}
    # A column that began as numbers and went on with words is needed as it was typed.
    if mixed := [at for at in wanted if at not in columns]:
        columns |= gather(grid, options, mixed, set(mixed), keep_blank_rows).columns
    return Gathered(columns, marks)


def _plain_marks(samples: dict[int, Counter[str]], grid: Grid, options: ReadOptions) -> dict[int, str]:
    """For each column that may be plain numbers, its decimal mark, or "" if only integers are safe."""
    has_commas = any(re.search(r"\d,\d", "\n".join(sample)) for sample in samples.values())
    if options.decimal == "." or not (options.decimal or has_commas or grid.separator == ";"):
        return {at: "." for at, sample in samples.items() if not parsing.are_codes(sample)}
    marks = {}
    for at, sample in samples.items():
        text = Text(list(sample), np.arange(len(sample)))
        notations = parsing.find_notations(text, given=options.styles)
        if len(notations) == 1 and notations[0].kind == "number":
            marks[at] = notations[0].style
    return marks


def _convert(block: pl.DataFrame, marks: dict[int, str]) -> dict[int, np.ndarray]:
    """Those columns of `marks` that hold only blanks and plain numbers. Polars reads these in bulk."""
    if not marks:
        return {}
    texts = [pl.col(str(at)) for at in marks]
    for index, mark in enumerate(marks.values()):
        if mark != ".":  # a point is no part of a plain number here, so it must fail
            texts[index] = texts[index].str.replace(".", "x", literal=True)
        if mark == ",":
            texts[index] = texts[index].str.replace(",", ".", literal=True)
    converted = {}
    for at, values in zip(
        marks, block.select(text.cast(pl.Float64, strict=False) for text in texts), strict=True
    ):
        typed = block.to_series(at)
        if values.null_count() == typed.null_count() or not holds_words(typed.filter(values.is_null())):
            array = values.to_numpy()
            if not (np.abs(array) >= EXACT_BELOW).any():
                converted[at] = array
    return converted


def read_ahead(blocks: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Decoding takes one core, so the next block is prepared while this one is converted."""
    with ThreadPoolExecutor(1, initializer=IN_SHELL.set, initargs=(IN_SHELL.get(),)) as pool:
        coming = pool.submit(next, blocks, None)
        while (block := coming.result()) is not None:
            coming = pool.submit(next, blocks, None)
            yield block


def data_blocks(grid: Grid, options: ReadOptions, keep_blank_rows: bool) -> Iterator[pl.DataFrame]:
    """The rows that are data, with null for a blank."""
    held: list[pl.DataFrame] = []  # blank rows, until it is known whether data follows them
    for block in grid.blocks():
        block = _without_repeated_header(block, grid)
        block = _blank_out(block, [""])
        if all(column.has_nulls() for column in block) and grid.is_text:
            has_data = block.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
            end = len(has_data) - (has_data.reverse().arg_max() or 0) if has_data.any() else 0
            block, rest = (
                (block[:end], block[end:]) if keep_blank_rows else (block.filter(has_data), block[:0])
            )
        else:
            rest = block[:0]
        if block.height:
            yield _blank_out(pl.concat([*held, block]), options.na)
            held = []
        held.append(rest)
    if blanks := sum(part.height for part in held):
        if grid.width == 1:
            yield pl.concat(held)
        else:
            grid.notes.append(Note(f"Left out {count(blanks, 'empty row')} at the end."))


def _blank_out(block: pl.DataFrame, marks: Iterable[str]) -> pl.DataFrame:
    text = pl.col(pl.String)
    for mark in marks:
        found = [name for name, has in block.select((text == mark).any()).to_dict().items() if has.any()]
        block = block.with_columns(pl.when(pl.col(found) != mark).then(pl.col(found))) if found else block
    return block


def _without_repeated_header(block: pl.DataFrame, grid: Grid) -> pl.DataFrame:
    """Files that were joined end to end have their header more than once."""
    if not grid.is_text or not grid.header or grid.width == 1 or not (block["1"] == grid.header[1]).any():
        return block
    is_header = pl.all_horizontal(pl.nth(at).fill_null("") == name for at, name in enumerate(grid.header))
    kept = block.filter(~is_header)
    if kept.height < block.height:
        grid.notes.append(Note("Left out rows that repeat the header."))
    return kept
