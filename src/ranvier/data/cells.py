"""The columns of any in-memory table, each reduced to a NumPy array or to coded text."""

import datetime
import numbers
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ranvier.errors import InputError
from ranvier.limits import MAX_COLUMNS, require_at_most

_FRAME_LIBRARIES = {"pandas", "polars", "pyarrow", "narwhals", "modin", "cudf"}
_BLANK_TYPES = {"NoneType", "NAType", "NaTType"}  # by name, so that pandas need not be imported


class CellTypeError(InputError, TypeError):
    """A column holds something that is not a number, text or date. scikit-learn expects a TypeError."""


class Text(NamedTuple):
    """A column of text: `distinct[codes[row]]`, with the empty string for a blank."""

    distinct: list[str]
    codes: np.ndarray
    declared_category: bool = False

    def counts(self) -> np.ndarray:
        """How many rows hold each of `distinct`."""
        return np.bincount(self.codes, minlength=len(self.distinct))


# An array holds numbers, datetime64 (dates) or timedelta64 (durations and times of day).
Cells = np.ndarray | Text


def is_frame(x: object) -> bool:
    """Whether `x` is an eager data frame of a library that Narwhals knows."""
    if not any(base.__module__.partition(".")[0] in _FRAME_LIBRARIES for base in type(x).__mro__):
        return False
    from narwhals.dependencies import is_into_dataframe

    return is_into_dataframe(x)


def split_columns(table: Any) -> tuple[list[str] | None, Sequence[Any]]:
    """The names, if they are all strings, and the columns, ready for `to_cells`."""
    if not is_frame(table):
        array = np.asarray(table, dtype=None if hasattr(table, "__array__") else object)
        if array.ndim != 2:
            raise InputError(f"A table has rows and columns, but this one has shape {array.shape}.")
        require_few_columns(array.shape[1])
        return None, list(array.T)
    import narwhals as nw

    require_few_columns(table.shape[1])
    names = list(table.column_names if nw.dependencies.is_pyarrow_table(table) else table.columns)
    require_distinct(names)
    named = all(isinstance(name, str) for name in names)
    return names if named else None, list(nw.from_native(table, eager_only=True).iter_columns())


def require_few_columns(count: int) -> None:
    """Refuse a table with more columns than the limit."""
    require_at_most(count, MAX_COLUMNS, "columns", "Check that the rows and columns are not swapped.")


def require_distinct(names: Sequence[str]) -> None:
    """Refuse column names that repeat."""
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"{count} columns are named {name!r}. Give each column a name of its own.")


def to_cells(column: Any, name: str) -> Cells:
    """A 1-D array or a Narwhals series as `Cells`. Numbers without blanks are not copied."""
    if isinstance(column, np.ndarray):
        return _from_array(column, name)
    import narwhals as nw

    dtype = column.dtype
    if dtype.is_nested():
        raise _unsupported(name, str(dtype))
    if dtype in (nw.String, nw.Categorical, nw.Enum):
        return _from_text_series(column, name)._replace(declared_category=dtype != nw.String)
    if dtype == nw.Datetime and dtype.time_zone:
        column = column.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    elif dtype == nw.Time and column.implementation.is_polars():
        return column.cast(nw.Duration("us")).to_numpy()
    elif dtype.is_decimal() or dtype == nw.Int128:
        column = column.cast(nw.Float64)
    return _from_array(np.asarray(column.to_numpy()), name)


def as_text(cells: Cells, name: str) -> Text:
    """`cells` as text, for a category column that arrives as numbers or dates."""
    if isinstance(cells, Text):
        return cells
    distinct, codes = np.unique(cells, return_inverse=True)
    return Text([_spell(value, name) for value in distinct], codes)


def are_blank(cells: Cells) -> np.ndarray:
    """For each row, whether it has no value."""
    if isinstance(cells, Text):
        return np.array([not text.strip() for text in cells.distinct])[cells.codes]
    return np.isnan(np.atleast_2d(cells)).any(axis=0)


def declared_levels(series: Any) -> list[str]:
    """The categories of a Narwhals series in their declared order, if it has one."""
    import narwhals as nw

    if series.dtype == nw.Enum:
        declared = list(series.dtype.categories)
    elif series.dtype == nw.Categorical and series.implementation.is_pandas_like():
        declared = series.to_native().cat.categories.tolist()
    elif series.dtype == nw.Categorical and series.implementation.is_pyarrow():
        array = series.to_native().combine_chunks()  # Unordered, its dictionary is in order of appearance.
        declared = array.dictionary.to_pylist() if array.type.ordered else []
    else:
        return []
    text = as_text(to_cells(np.array(declared, object), series.name), series.name)
    return [level for code in text.codes if (level := text.distinct[code]).strip()]


def _from_array(values: np.ndarray, name: str) -> Cells:
    if values.dtype.kind == "b":
        return values.view(np.uint8)
    if values.dtype.kind in "iufmM":
        return values
    items = values.tolist()
    types = set(map(type, items))
    blank_types = {kind for kind in types if kind.__name__ in _BLANK_TYPES}
    if all(issubclass(kind, numbers.Real | np.bool_) for kind in types - blank_types):
        return np.array([np.nan if type(item) in blank_types else item for item in items], dtype=np.float64)
    if types != {str}:
        items = [_spell(item, name) for item in items]
    return _from_strings(items)


def _from_strings(items: Sequence[str | None]) -> Text:
    index: dict[str, int] = {}
    codes = np.array([index.setdefault(item or "", len(index)) for item in items], dtype=np.int32)
    return Text(list(index), codes)


def _from_text_series(column: Any, name: str) -> Text:
    import narwhals as nw

    if column.implementation.is_pandas_like():
        try:
            codes, distinct = column.to_native().factorize(use_na_sentinel=False)
        except TypeError as error:  # pandas calls a column text when its first values are
            raise _unsupported(name, "lists or dicts") from error
        return Text([_spell(value, name) for value in distinct.tolist()], codes)
    # The library is only quicker on many rows that repeat a few values.
    if len(column) < 2_000 or (column.dtype == nw.String and column.head(2_000).n_unique() > 1_900):
        return _from_strings(column.to_list())
    if column.implementation.is_polars() and column.dtype != nw.String:  # coded already, but with gaps
        native = column.to_native()
        present = native.unique().drop_nulls()
        distinct = present.to_list() + [""] * native.has_nulls()
        blank = (present.to_physical().max() or 0) + 1
        dense = np.full(blank + 1, len(present), dtype=np.min_scalar_type(len(present)))
        dense[present.to_physical().to_numpy()] = np.arange(len(present))
        return Text(distinct, dense.take(native.to_physical().fill_null(blank).to_numpy()))
    column = column.cast(nw.String).fill_null("")
    # Finding the values costs as much as coding them, and the first rows mostly show them all.
    distinct = column.head(2_000).unique(maintain_order=True).to_list()
    codes = column.replace_strict(distinct, range(len(distinct)), default=-1, return_dtype=nw.Int32)
    codes = np.require(codes.to_numpy(), requirements="W")
    if (unknown := np.flatnonzero(codes < 0)).size:
        rest = column[unknown]
        more = rest.unique(maintain_order=True).to_list()
        numbers = range(len(distinct), len(distinct := distinct + more))
        codes[unknown] = rest.replace_strict(more, numbers, return_dtype=nw.Int32).to_numpy()
    return Text(distinct, codes)


def _spell(value: Any, name: str) -> str:
    """One cell as text. Dates come out in ISO form, so text dates and date objects share one path."""
    if isinstance(value, str):
        return value
    if isinstance(value, list | tuple | dict | set | np.ndarray):
        raise _unsupported(name, f"a {type(value).__name__}")
    if isinstance(value, complex):
        raise CellTypeError(f"Complex data not supported: column {name!r} holds {value}.")
    if type(value).__name__ in _BLANK_TYPES or value != value:
        return ""
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(abs(value.total_seconds()), 60)
        return f"{'-' * (value.days < 0)}{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    return str(value).removesuffix(".0") if isinstance(value, float | np.floating) else str(value)


def _unsupported(name: str, what: str) -> CellTypeError:
    return CellTypeError(
        f"Column {name!r} holds {what}, but each argument must be a string, a number or a date. "
        "Spread it over several columns, or leave it out."
    )
