"""One pass over a table for rows that stand for it: a random sample, and a row for each rare value."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from ranvier import limits
from ranvier.data import parsing
from ranvier.data.cells import Text
from ranvier.data.reading.layout import no_rows

_ROW, _KEY = "row", "key"  # The table's own columns are named by position.
# Of a quantity, so that the sample has some even if nearly all rows are blank.
_VALUES_KEPT = 3


class Sampled(NamedTuple):
    frame: pl.DataFrame  # in the order of the table
    rows: np.ndarray  # where they are in it
    drawn: np.ndarray  # for each, whether chance chose it, and not a rare value
    n_rows: int  # of the table


def sample_blocks(
    blocks: Iterable[pl.DataFrame], size: int, watched: Mapping[int, int], seed: int
) -> Sampled:
    """`size` random rows, and one for each category of the `watched` columns that these lack.

    `watched` gives the most different numbers or dates that a column may have and yet hold categories.
    """
    random, kept, n_rows, bar = np.random.default_rng(seed), list[pl.DataFrame](), 0, 1.0
    columns = [_Values(str(at), max(few, _VALUES_KEPT)) for at, few in watched.items()]
    room = size
    for block in blocks:
        rows = np.arange(n_rows, n_rows + block.height)
        block = block.with_columns(pl.Series(_ROW, rows), pl.Series(_KEY, random.random(block.height)))
        wanted = block[_KEY].to_numpy() <= bar
        for column in columns:
            wanted[column.add(block)] = True
        kept.append(block[np.flatnonzero(wanted)])
        n_rows += block.height
        if sum(part.height for part in kept) > room:
            frame, bar = _thinned(pl.concat(kept), size, [column.firsts for column in columns])
            kept, room = [frame], frame.height + size // 4
    if not n_rows:
        raise no_rows()
    frame, bar = _thinned(pl.concat(kept), size, [column.firsts for column in columns])
    drawn = frame.filter(pl.col(_KEY) <= bar)
    frame, _ = _thinned(frame, size, [column.absent_from(drawn) for column in columns])
    return Sampled(frame.drop(_ROW, _KEY), frame[_ROW].to_numpy(), frame[_KEY].to_numpy() <= bar, n_rows)


def _thinned(frame: pl.DataFrame, size: int, needed: list[np.ndarray]) -> tuple[pl.DataFrame, float]:
    """The `size` rows with the lowest keys and the `needed` ones, and the highest of those keys."""
    keys = frame[_KEY].to_numpy()
    bar = float(np.partition(keys, size - 1)[size - 1]) if keys.size >= size else 1.0
    is_needed = np.isin(frame[_ROW].to_numpy(), np.concatenate([np.empty(0, int), *needed]))
    return frame[np.flatnonzero((keys <= bar) | is_needed)], bar


class _Values:
    """The different values of a column and the first row of each, for as long as they may be categories."""

    def __init__(self, name: str, few: int) -> None:
        self._name, self._few, self._is_open = name, few, True
        self._values = pl.Series()
        self.firsts = np.empty(0, int)

    def add(self, block: pl.DataFrame) -> np.ndarray:
        """The places in `block` of values that are new."""
        if not self._is_open or (column := block[self._name]).dtype.is_nested():
            return self.firsts[:0]
        known = self._values.cast(column.dtype)
        places = column.arg_unique()
        places = places.filter(~column.gather(places).is_in(known.implode(), nulls_equal=True))
        self._values = known.append(column.gather(places)).rechunk()
        self.firsts = np.append(self.firsts, block[_ROW].gather(places))
        count = self.firsts.size
        if count > limits.MAX_STREAMED_CATEGORIES or (
            count - len(places) <= self._few < count and self._are_quantities()
        ):
            self._is_open, self.firsts = False, self.firsts[:_VALUES_KEPT].copy()
            self._values = self._values.gather(np.arange(_VALUES_KEPT))
            return places[:_VALUES_KEPT].to_numpy()
        return places.to_numpy()

    def absent_from(self, sample: pl.DataFrame) -> np.ndarray:
        """The first rows of the values that `sample` lacks."""
        if not self.firsts.size:
            return self.firsts
        return self.firsts[~self._values.is_in(sample[self._name].implode(), nulls_equal=True).to_numpy()]

    def _are_quantities(self) -> bool:
        if self._values.dtype != pl.String:
            return True
        texts = self._values.drop_nulls().head(parsing.SAMPLE_ROWS).to_list()
        return bool(parsing.find_notations(Text(texts, np.arange(len(texts)))))
