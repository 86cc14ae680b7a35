"""Which of the first rows of a file are titles, names, units and data."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise, takewhile

from ranvier.data.levels import fold
from ranvier.data.notation import is_blank, looks_like_value
from ranvier.data.reading.layout import Layout, no_rows, ragged
from ranvier.data.reading.options import Note, ReadOptions, count, option
from ranvier.data.reading.rows import PLAIN_NUMBER, Body, Row
from ranvier.data.schema import Schema
from ranvier.errors import InputError

HEAD_ROWS = 1_000  # the layout is judged on this many rows


def find_layout(head: Sequence[Row], options: ReadOptions, schema: Schema | None, is_aligned: bool) -> Layout:
    """The layout of a file that starts with `head`. With `schema`, the training names mark the header."""
    rows = [row for row in head if row.filled]
    if not rows:
        raise InputError("There is no table in it" + " after the skipped lines" * bool(options.skip) + ".")
    body = Body(rows, schema)
    named = _find_training_names(rows, schema) if schema and options.header is not False else None
    top = named if named is not None else 0 if options.skip is not None else _find_top(rows, body, head)
    first = _fit_header(rows[top], body, is_aligned)
    is_guess = options.header is None and named is None
    has_header = _is_header(first, rows[top + 1 :], body, schema) if is_guess else options.header is not False
    notes = []
    units: list[Row] = []
    first_line = first.line
    if has_header:
        captions = _captions_below(rows, top, body)
        if named is None and options.skip is None and captions:
            first = _fit_header(_pick_names([rows[top], *captions], body), body, is_aligned)
        below = [row for row in captions if row.line > first.line]
        units = list(takewhile(lambda row: _holds_units(row, body), below))
        notes += [Note(f"Left out line {row.line}, below the header: {row}.", True) for row in units]
        if is_guess and body.values_in(first) and not body.words_in(first):
            notes.append(
                Note(
                    f"The first row is taken for names; {option('no-header', 'header=False')} makes it data."
                )
            )
        first_line = next((row.line for row in head if row.line > [first, *units][-1].line), 0)
        if not first_line:
            raise no_rows()
        _require_room(first, body, is_aligned)
    elif is_guess:
        above = rows[top - 1]
        if above.line == first.line - 1 and above.filled > 1 and body.is_caption(above) and not is_aligned:
            _require_room(above, body, is_aligned)  # it is more likely a header than a title
        notes.append(Note(f"The first row is data, not a header; {option('header')} says otherwise."))
    if titles := [row for row in rows if row.line < first.line]:
        text = f"Skipped {count(len(titles), 'line')} above the table, from {titles[0]}."
        notes.insert(0, Note(text, is_warning=any(body.values_in(row) for row in titles)))
    width = max(body.width, first.extent)
    names = (first.cells + [""] * width)[:width] if has_header else None
    asides = [cell for row in units for cell in row.cells if cell]
    return Layout(names, first_line, width, body, is_aligned, notes, asides)


def _require_room(header: Row, body: Body, is_aligned: bool) -> None:
    """Refuse a header under which the values could sit in the wrong columns."""
    longest = max(body.rows, key=lambda row: row.extent)
    if longest.extent > len(header.cells):
        raise ragged(longest, len(header.cells))
    if is_aligned and header.extent > body.width:
        raise ragged(header, body.width)


def _pick_names(captions: list[Row], body: Body) -> Row:
    """The row with the most names. Of two equals the lower holds units; of more, the upper are preamble."""
    ordered = captions if len(captions) == 2 else captions[::-1]
    return max(ordered, key=lambda row: len(set(row.cells) - {"", *body.values_in(row)}))


def _captions_below(rows: Sequence[Row], top: int, body: Body) -> list[Row]:
    """The rows of words between `rows[top]` and the first row with a number or date."""
    captions = list(takewhile(body.is_caption, rows[top + 1 :]))
    following = rows[top + 1 + len(captions) :][:1]
    return captions if body.width > 1 and any(map(body.values_in, following)) else []


def _holds_units(row: Row, body: Body) -> bool:
    """One stray word beside a name or category is still a row of data. So is any doubtful new row."""
    if body.schema:
        return all(cell[0] in "([" or cell in body.schema.asides for cell in row.cells if cell)
    beside = [cell for at, cell in enumerate(row.cells) if at not in body.valued and cell[:1].isalnum()]
    return len(body.words_in(row)) > 1 or not beside


def _find_training_names(rows: Sequence[Row], schema: Schema) -> int | None:
    """The first row that has the most training names. Names that are numbers could be data."""
    known = {fold(column.name) for column in schema.columns if not PLAIN_NUMBER.fullmatch(column.name)}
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
            if is_full and body.is_caption(row):
                return at
    return top


def _is_title(row: Row, body: Body) -> bool:
    if row.cells[0].lower().startswith(("@relation ", "@attribute ")):  # Weka's preamble
        return True
    if len(row.cells) == body.width and body.has_category(row):
        return False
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
    if body.has_category(row):
        return False
    values = body.values_in(row)
    words = body.words_in(row)
    if words and (len(words) >= len(values) or not any(body.recurs(row, at) for at in _word_columns(body))):
        return True
    if values:
        return bool(below) and _are_labels(row, below, body)
    if schema:
        levels = {fold(level) for column in schema.columns for level in column.levels}
        return not any(is_blank(cell) or fold(cell) in levels for cell in row.cells)
    if body.valued and all(is_blank(cell) for at, cell in enumerate(row.cells) if at in body.valued):
        return not row.cells[0]
    return 2 * sum(body.recurs(row, at) for at in range(len(row.cells))) < row.filled


def _word_columns(body: Body) -> list[int]:
    return [at for at in range(body.width) if at not in body.valued]


def _are_labels(row: Row, below: Sequence[Row], body: Body) -> bool:
    """Whether the numbers in `row` name columns: years, wavelengths, or 0, 1, 2 as pandas writes them."""
    numbers, following = _rising_integers(body.values_in(row)), _rising_integers(body.values_in(below[0]))
    if not numbers or (len(following) > 1 and numbers[0] <= following[0] <= numbers[-1] + len(numbers) + 1):
        return False
    steps = {after - before for before, after in pairwise(numbers)}
    are_years = 1800 <= numbers[0] <= numbers[-1] <= 2100
    stand_out = all(not value.isdecimal() for other in below[:20] for value in body.values_in(other))
    if steps == {1} and (
        are_years or (numbers[0] == 0 and len(numbers) >= (4 if len(following) == len(numbers) else 3))
    ):
        return True
    has_name = any(
        row.cells[at] and not body.recurs(row, at) for at in _word_columns(body) if at < len(row.cells)
    )
    if len(numbers) < 3:
        return are_years and stand_out and has_name
    return numbers[0] >= 200 and (len(steps) == 1 or stand_out) and not following


def _rising_integers(values: Sequence[str]) -> list[int]:
    numbers = [int(value) for value in values if value.isdecimal() and len(value) < 6]
    is_rising = all(before < after for before, after in pairwise(numbers))
    return numbers if len(numbers) == len(values) and is_rising else []
