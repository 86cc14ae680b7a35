"""CSV that is safe to open in a spreadsheet."""

from typing import IO

import polars as pl

# A lone sign is no formula, and `+` and `-` are common class labels.
_FORMULA = r"^(?:\s*[=+\-@\x{ff1d}\x{ff0b}\x{ff0d}\x{ff20}]|[\t\r])(?s:.)"
_NUMBER = r"^[-+][\d.,]+(?:[eE][-+]?\d+)?%?$"


def write_csv(frame: pl.DataFrame, stream: IO[bytes], *, header: bool = True) -> None:
    """Write `frame` as UTF-8. Text that a spreadsheet would run as a formula gets an apostrophe first."""
    parts = [pl.DataFrame([frame.columns], orient="row"), frame] if header else [frame]
    for part in parts:
        is_text = [dtype in (pl.String, pl.Categorical, pl.Enum) for dtype in part.dtypes]
        safe = part.select(_defuse(pl.nth(at)) if text else pl.nth(at) for at, text in enumerate(is_text))
        # Python does the writing, so that a closed pipe or a full disk raises the usual OSError.
        for rows in safe.iter_slices(100_000):
            stream.write(rows.write_csv(include_header=False).encode())


def _defuse(column: pl.Expr) -> pl.Expr:
    text = column.cast(pl.String)
    is_safe = ~text.str.contains(_FORMULA) | text.str.contains(_NUMBER)
    return pl.when(is_safe).then(text).otherwise("'" + text)
