"""Blocks of text joined into columns. Plain numbers and repeated words shrink on the way."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

import polars as pl

from ranvier.data import parsing
from ranvier.data.reading.layout import no_rows
from ranvier.data.reading.options import Note, ReadOptions, count
from ranvier.data.reading.sources import Grid

_SAMPLE = 1_000


def gather(
    grid: Grid, options: ReadOptions, wanted: Collection[int], as_text: Collection[int], keep_blank_rows: bool
) -> dict[int, pl.Series]:
    """The `wanted` columns by position: Float64 where all is plain numbers, else text with null for blank.

    Columns in `as_text` stay text. With `keep_blank_rows`, only those at the end are left out.
    """
    pieces: dict[str, list[pl.Series]] = defaultdict(list)
    numbers = {str(at) for at in wanted if at not in as_text}
    repeated: list[str] | None = None
    for block in _data_blocks(grid, options, keep_blank_rows):
        block = block.select(map(str, wanted))
        texts = [name for name, dtype in block.schema.items() if dtype == pl.String]
        sample = block.select(texts).gather_every(block.height // _SAMPLE + 1) if texts else block
        if repeated is None:
            points_are_safe = not _may_use_decimal_commas(sample.select(texts), grid, options)
        converted = parsing.plain_numbers(
            block.select(name for name in texts if name in numbers), points_are_safe
        )
        numbers = set(converted.columns)
        if repeated is None:
            repeated = [
                name for name in texts if name not in numbers and 4 * sample[name].n_unique() < sample.height
            ]
        for column in block.cast(dict.fromkeys(repeated, pl.Categorical)).with_columns(converted):
            pieces[column.name].append(column)
    if not pieces:
        raise no_rows()
    # A column that began as numbers and went on with words is needed as it was typed.
    mixed = [int(name) for name, parts in pieces.items() if parts[0].dtype != parts[-1].dtype]
    columns = gather(grid, options, mixed, mixed, keep_blank_rows) if mixed else {}
    return {
        at: columns[at] if at in columns else pl.concat(pieces.pop(str(at)), rechunk=True) for at in wanted
    }


def _may_use_decimal_commas(sample: pl.DataFrame, grid: Grid, options: ReadOptions) -> bool:
    """If so, a point may separate thousands, and only the whole file can tell."""
    if options.decimal or not sample.width:
        return options.decimal == ","
    return grid.separator == ";" or pl.concat(sample.get_columns()).str.contains(r"\d,\d").any()


def _data_blocks(grid: Grid, options: ReadOptions, keep_blank_rows: bool) -> Iterator[pl.DataFrame]:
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
