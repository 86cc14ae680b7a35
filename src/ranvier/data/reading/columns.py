"""Gathered columns given their types."""

from collections.abc import Iterable, Mapping, Sequence

import narwhals as nw
import polars as pl

from ranvier.data import parsing
from ranvier.data.cells import Text, as_text, to_cells
from ranvier.data.levels import merge_spellings, require_few_levels, why_no_category
from ranvier.data.notation import DATE_ORDERS, DECIMAL_MARKS, Notation, may_hold_values
from ranvier.data.reading.options import Note, ReadOptions

# Blank even among labels. `NA` and `None` are not, since they are real names too.
_NO_LABEL = ["?", "n/a", "N/A", "#N/A", "nan", "NaN", "<NA>", "NULL", "null"]
_DAY = 86_400 * 10**6


class ColumnReader:
    """Reads the text columns of one file, where a clear column settles how an ambiguous one is written."""

    def __init__(self, options: ReadOptions, separator: str) -> None:
        self.notations: dict[str, Notation] = {}
        self._options = options
        self._doubts_points = separator == ";"  # semicolons usually go with decimal commas
        self._styles_seen: set[str] = set()

    def read(
        self, columns: Iterable[pl.Series], expected: Mapping[str, Notation], notes: list[Note]
    ) -> list[pl.Series]:
        """`columns` as numbers, dates and times where they are such, or are `expected` to be."""
        # All columns give their evidence before any is settled.
        found = [(column, self._find(column, expected.get(column.name))) for column in columns]
        return [
            self._narrow(
                self._parse(column, notations, expected.get(column.name), notes) if notations else column
            )
            for column, notations in found
        ]

    def _find(self, column: pl.Series, expected: Notation | None) -> list[Notation]:
        if column.dtype.is_float() and not _is_whole(column):
            self.notations[column.name] = Notation("number", ".")
            self._styles_seen.add(".")
        if not is_text(column) or not (expected or column.dtype == pl.String or _may_hold_values(column)):
            return []
        given = (self._options.decimal, self._options.date_order)
        notations = parsing.find_notations(column.cast(pl.String), expected, given)
        if len(notations) == 1:
            self._styles_seen.add(notations[0].style)
        return notations

    def _parse(
        self, column: pl.Series, notations: Sequence[Notation], expected: Notation | None, notes: list[Note]
    ) -> pl.Series:
        texts = column.cast(pl.String)
        agreed = [self._styles_seen.intersection(styles) for styles in (DECIMAL_MARKS, DATE_ORDERS)]
        preferred = [*(min(seen) for seen in agreed if len(seen) == 1), expected.style if expected else ""]
        if len(notations) > 1 and not self._doubts_points:
            preferred.append(parsing.point_if_no_comma(texts))
        notation = self.notations[column.name] = parsing.choose(texts, notations, preferred)
        values = parsing.parse(texts, notation)
        if strays := parsing.describe_strays(texts, values, notation.kind):
            notes.append(Note(strays, True, column.name))
        if notation.unit:
            notes.append(Note(f"Column {column.name!r} is read as numbers, without its {notation.unit!r}."))
        if notation.kind == "date" and (values.dt.truncate("1d") == values).all():
            return values.cast(pl.Date)
        if notation.kind == "time" and values.to_physical().is_between(0, _DAY, closed="left").all():
            return (values.to_physical() * 1000).cast(pl.Time)
        return values

    def _narrow(self, column: pl.Series) -> pl.Series:
        """Numbers without those that `na` names in any spelling, and as integers if all are whole."""
        if not column.dtype.is_numeric():
            return column
        if self._options.na:
            marks = pl.Series(self._options.na).str.replace(",", ".").cast(pl.Float64, strict=False)
            column = column.set(column.cast(pl.Float64).is_in(marks.drop_nulls().to_list()), None)
        return column.cast(pl.Int64) if column.dtype == pl.Float64 and _is_whole(column) else column


def is_text(column: pl.Series) -> bool:
    """Whether `column` holds strings, however they are stored."""
    return column.dtype in (pl.String, pl.Categorical)


def as_category(column: pl.Series, is_declared: bool) -> pl.Series:
    """Categorical, with one spelling for each category. Identifiers and free text become String."""
    text = _to_text(column)._replace(declared_category=is_declared)
    if why_no_category(column.name, text):
        return column.cast(pl.String)
    require_few_levels(column.name, len(text.distinct))
    merged = merge_spellings(text.distinct, text.counts().tolist())
    return pl.Series(column.name, [level or None for level in merged], pl.Categorical).gather(text.codes)


def as_labels(texts: pl.Series) -> pl.Series:
    """Class labels as they were typed, each in its commonest spelling, with null for a blank."""
    texts = texts.set(texts.is_in(_NO_LABEL), None)
    numbers = texts.cast(pl.Float64, strict=False)
    if numbers.count() and not parsing.holds_words(texts.filter(numbers.is_null())):
        texts = texts.set(numbers.is_null(), None)
        # 1 and 1.0 are one class, but 1.1 and 1.10 may be two.
        shorter = pl.first().str.replace(r"\.0*$", "")
        texts = texts.to_frame().select(pl.first().mode().sort().first().over(shorter)).to_series()
    return as_category(texts, is_declared=True).cast(pl.String)


def _to_text(column: pl.Series) -> Text:
    return as_text(to_cells(nw.from_native(column, series_only=True), column.name), column.name)


def _may_hold_values(column: pl.Series) -> bool:
    return may_hold_values(column.unique(maintain_order=True).drop_nulls().to_list())


def _is_whole(column: pl.Series) -> bool:
    return all(((part == part.floor()) & (part.abs() < 2**53)).all() for part in (column.head(100), column))
