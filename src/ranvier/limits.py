"""The sizes past which input is refused. docs/limits.md gives the reasons."""

from ranvier.errors import InputError

MAX_COLUMNS = 100_000
MAX_CATEGORIES = 1_000_000
MAX_CLASSES = 10_000
MAX_LAYERS = 1_000
MAX_WEIGHTS = 500_000_000
MAX_HEADER_BYTES = 64 * 2**20

_ALWAYS_FITS = 2**27


def require_at_most(count: int, limit: int, what: str, remedy: str) -> None:
    """Refuse `count` of `what` when it is past `limit`."""
    if count > limit:
        raise InputError(f"Ranvier takes at most {limit:,} {what}, but there are {count:,}. {remedy}")


def require_memory(size: int, what: str, remedy: str) -> None:
    """Refuse to start on something of `size` bytes that this machine cannot hold."""
    if size < _ALWAYS_FITS:
        return
    import psutil

    free = psutil.virtual_memory().available
    if size > free:
        raise InputError(
            f"{what} needs {size / 2**30:,.1f} GiB of memory, but {free / 2**30:,.1f} GiB is free. {remedy}"
        )
