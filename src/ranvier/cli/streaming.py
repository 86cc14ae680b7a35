"""Whether a command streams its table, and what then cannot be done."""

from collections.abc import Mapping
from typing import Annotated

from ranvier.cli.options import READING, option
from ranvier.errors import InputError

Stream = Annotated[
    bool | None,
    option(
        READING,
        None,
        "Whether to read the table in parts; by default if it would not fit in memory.",
        "--stream/--no-stream",
    ),
]


def will_stream(source: str, wish: bool | None, obstacles: Mapping[str, object] | None = None) -> bool:
    """`obstacles` are the options that need all rows in memory, each with whether it is given."""
    from ranvier.data.reading.size import can_be_reread, is_too_large
    from ranvier.data.reading.sources import describe

    if not (is_too_large(source) if wish is None else wish):
        return False
    if not can_be_reread(source):
        raise InputError(f"--stream reads a file twice, and {describe(source)} is not a file.")
    for name, is_given in (obstacles or {}).items():
        if is_given and wish:
            raise InputError(f"{name} needs all rows in memory, so it cannot go with --stream.")
        if is_given:
            raise InputError(
                f"{source} looks too large for the free memory, and {name} needs all rows there. "
                "Leave it out to stream the file, or give --no-stream to try all the same."
            )
    return True
