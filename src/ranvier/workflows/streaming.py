"""A training file too large for memory: a sample stays there, and the other rows go to disk."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from ranvier import limits
from ranvier.data.raw import Raw, summarise
from ranvier.data.reading import ReadOptions, Table
from ranvier.data.reading.options import NoRowsLeft
from ranvier.data.reading.parts import TableInParts, add_notes
from ranvier.data.remarks import warning_once
from ranvier.data.scaling import Summary
from ranvier.data.schema import list_some
from ranvier.data.splits import coincide_by_chance, hash_rows
from ranvier.data.store import Store
from ranvier.data.wild_values import without_wild_values
from ranvier.errors import DataWarning, InputError
from ranvier.estimators.stored import NO_ORIGINAL, Stored
from ranvier.workflows.description import Extent
from ranvier.workflows.labelled import Labelled
from ranvier.workflows.rows import Rows
from ranvier.workflows.task import Kind


class Streamer:
    """Give its `load` to `read_labelled`, and what comes of that to `complete`."""

    def __init__(self, seed: int, kind: Kind | None) -> None:
        self._seed, self._kind = seed, kind

    def load(self, source: str, options: ReadOptions, *, verbatim: Sequence[str | int]) -> Table:
        labels = verbatim[:1] if self._kind == "classification" else ()
        self._file = TableInParts(source, options, verbatim, seed=self._seed, labels=labels)
        return self._file.sample

    def complete(self, data: Labelled, tame: bool) -> Labelled:
        """`data`, which is of the sample, with the rest of the file. Wild values go if `tame` says so."""
        file, sample = self._file, data.rows
        n_others = file.sampled.n_rows - file.sampled.rows.size
        if not n_others:
            return data
        if len(sample) < limits.WINDOW_ROWS[0] // 2:
            raise InputError(
                f"{data.table.source}: Only {len(sample):,} of {file.sampled.rows.size:,} sampled rows can "
                "be learned from, which is too few to stream by. Take rows with no target out of the file."
            )
        limits.require_few_classes(len(sample.labels))
        raw = _read_fields(data, sample)
        originals = _Originals(raw, file.sampled.n_rows)
        width = len(sample.as_columns(raw, sample.labels)) + (data.weight is not None) + 1
        store = Store(n_others, width, min(file.window_rows, limits.window_rows(width)), self._seed)
        class_totals = np.bincount(sample.strata, sample.weights).astype(float)
        notes, extents = data.table.notes, data.extents
        ignored = [column.name for column in data.schema.columns if column.kind == "ignored"]
        for part in file.parts(data.schema, data.table.reader, without_sample=True):
            with file.placing_faults():
                try:
                    rows, part = data.rows_of(part)
                except NoRowsLeft as error:
                    notes = add_notes(notes, error.notes)
                    continue
                _require_known_classes(sample, rows)
                fields = _read_fields(data, rows)
            columns = rows.as_columns(fields, sample.labels)
            if sample.labels:
                class_totals += np.bincount(columns[-1], rows.weights, class_totals.size)
            store.add([*columns, *([] if rows.weights is None else [rows.weights]), originals.find(fields)])
            notes = add_notes(notes, part.notes)
            for column in part.frame.drop(ignored):
                extents[column.name] = extents[column.name].joined(Extent.of(column))
        if not store.n_rows:
            return replace(data, table=replace(data.table, notes=notes))
        is_weighted = data.weight is not None
        summary = _settle(store, sample, raw, is_weighted, tame)
        everyone = np.arange(len(sample))
        stored = Stored(
            store,
            data.schema,
            sample.labels,
            is_weighted,
            summary,
            class_totals,
            originals.copies,
            originals.are_chance,
            everyone,
        )
        rows = replace(sample, stored=stored, drawn=file.sampled.drawn[sample.positions])
        return replace(data, rows=rows, table=replace(data.table, notes=notes), whole_extents=extents)


class _Originals:
    """Finds the row of the sample that another is a copy of, in the sense of `copy_groups`."""

    def __init__(self, sample: Raw, n_rows: int) -> None:
        self.copies = np.zeros(sample.n_rows, int)
        self.are_chance = coincide_by_chance(sample, n_rows)
        hashes, self._rows = np.unique(hash_rows(sample), return_index=True)
        self._hashes = pl.Series(hashes)

    def find(self, raw: Raw) -> np.ndarray:
        found = np.full(raw.n_rows, NO_ORIGINAL)
        if not self.are_chance:
            hashes = pl.Series(hash_rows(raw))
            known = hashes.is_in(self._hashes.implode()).arg_true()
            found[known] = self._rows[self._hashes.search_sorted(hashes.gather(known))]
            np.add.at(self.copies, found[known], 1)
        return found


def _read_fields(data: Labelled, rows: Rows) -> Raw:
    with warnings.catch_warnings(action="ignore", category=DataWarning):  # Those of the sample come later.
        raw = Raw.of(rows.X, data.schema)
    for field, codes in zip(data.schema.fields, raw.values, strict=True):
        if field.name == field.column and field.levels and codes.min() < 0:
            raise InputError(
                f"Column {field.name!r} has categories, such as {rows.X[field.name][int(codes.argmin())]!r}, "
                "that streaming lost track of. If some look like numbers, name it with --categorical. "
                f"With more than {limits.MAX_STREAMED_CATEGORIES:,} of them, --drop it."
            )
    return raw


def _require_known_classes(sample: Rows, rows: Rows) -> None:
    if unknown := sorted(set(rows.labels) - set(sample.labels)):
        raise InputError(
            f"The classes {list_some(unknown)} are too rare for streaming to find. "
            "Keep the classes in a column of their own, and give --task classification."
        )


def _settle(store: Store, rows: Rows, sample: Raw, is_weighted: bool, tame: bool) -> Summary:
    """Summarise the stored fields. Wild values are judged by window, as a part may be unlike the whole."""
    summary, n_fields = Summary.empty(sample.n_fields), sample.n_fields

    def targets(columns: np.ndarray) -> np.ndarray:
        return columns[:, 0] if rows.labels else columns[:, : rows.y.width]

    with warning_once(store.n_rows + sample.n_rows):
        if tame:
            known = np.column_stack(rows.as_columns(sample, rows.labels)[n_fields:])
            without_wild_values(sample, targets(known))  # for its share of the warning
        for number in range(store.n_windows):
            matrix = store.read(number)
            raw = Raw(matrix[:, :n_fields], len(matrix), sample.schema)
            if tame and (tamed := without_wild_values(raw, targets(matrix[:, n_fields:]))) is not raw:
                matrix[:, :n_fields] = tamed.matrix()
                store.rewrite(number, matrix)
            summarise(raw, matrix[:, -2].copy() if is_weighted else None, summary)
    return summary
