"""The sizes past which input is refused. docs/limits.md gives the reasons."""

from ranvier.errors import InputError

MAX_COLUMNS = 100_000
MAX_CATEGORIES = 1_000_000
MAX_CLASSES = 10_000
MAX_LAYERS = 1_000
MAX_WEIGHTS = 500_000_000
MAX_MAP_VALUES = 50_000_000
MAX_IMAGE_PRODUCTS = 10_000_000_000
MAX_IMAGE_PIXELS = 80_000_000
MAX_HEADER_BYTES = 64 * 2**20

_ALWAYS_FITS = 2**27


def require_at_most(count: int, limit: int, what: str, remedy: str) -> None:
    """Refuse `count` of `what` when it is past `limit`."""
    if count > limit:
        raise InputError(f"Ranvier takes at most {limit:,} {what}, but there are {count:,}. {remedy}")


def free_memory() -> int:
    import psutil

    return psutil.virtual_memory().available


def how_many_fit(size: int, wanted: int) -> int:
    """How many of `wanted` tasks of `size` bytes each to run at once."""
    return wanted if size * wanted < _ALWAYS_FITS else min(max(free_memory() // (2 * size), 1), wanted)


def require_memory(size: int, what: str, remedy: str) -> None:
    """Refuse to start on something of `size` bytes that this machine cannot hold."""
    if size >= _ALWAYS_FITS and size > (free := free_memory()):
        raise InputError(
            f"{what} needs {size / 2**30:,.1f} GiB of memory, but {free / 2**30:,.1f} GiB is free. {remedy}"
        )
