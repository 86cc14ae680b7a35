"""Column names: making them unique, and finding the one that a user means."""

import difflib
import re
from collections.abc import Sequence

from ranvier.data.levels import fold
from ranvier.data.reading.options import Note, option
from ranvier.data.schema import Schema, list_some
from ranvier.errors import InputError


def find_column(names: Sequence[str], spec: str | int, what: str = "column") -> str:
    """The name that `spec` means: that name, else that name in another case, else a 1-based position."""
    if spec in names:
        return str(spec)
    wanted = fold(str(spec))
    alike = [] if isinstance(spec, int) else [name for name in names if fold(name) == wanted]
    if len(alike) == 1:
        return alike[0]
    if alike:
        raise InputError(f"{spec!r} could be any of the {what}s {list_some(alike)}. Type it exactly.")
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    folded = {fold(name): name for name in names}
    near = [folded[name] for name in difflib.get_close_matches(wanted, folded)]
    hint = f"Did you mean {' or '.join(map(repr, near))}?" if near else f"There are {list_some(names, 20)}."
    raise InputError(f"There is no {what} {spec!r}. {hint} A position from 1 to {len(names)} also works.")


def unique_names(header: Sequence[str], notes: list[Note]) -> list[str]:
    """The header as names: a column without one is called by its position, and a repeat gets a suffix."""
    typed = set(header)
    names: dict[str, None] = {}
    for position, cell in enumerate(header, 1):
        name = cell or str(position)
        # Polars takes "*" and "^...$" for patterns.
        while name in names or (name != cell and name in typed) or re.fullmatch(r"\*|\^.*\$", name):
            name = f"{name}_{position}"
        if cell and name != cell:
            notes.append(Note(f"Column {position} is called {name!r}, as the name {cell!r} is taken."))
        names[name] = None
    return list(names)


def names_from_training(schema: Schema, width: int, spare: int) -> list[str]:
    """Names for a file without a header, whose last `spare` of `width` columns may be empty."""
    layouts = (tuple(column.name for column in schema.columns), *schema.layouts)
    for size in (width, *range(width - spare, width)):
        for layout in layouts:
            if len(layout) == size:
                return [*layout, *[""] * (width - size)]
    sizes = " or ".join(map(str, sorted({len(layout) for layout in layouts})))
    raise InputError(
        f"The file has {width - spare} columns and no header with the training names, so it needs {sizes} "
        f"columns in the training order: {list_some(layouts[0], 12)}. "
        f"If it has a header, use {option('header')}."
    )
