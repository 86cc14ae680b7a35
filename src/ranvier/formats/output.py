"""Writing files so that a failure never costs the previous one."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from ranvier.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def atomic_output(path: PathLike) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` once the block has ended well.

    Devices, pipes and this process's own output streams are written to directly.
    """
    with _explained(path):
        if (stream := _stream(Path(path))) is not None:
            with open(stream, "wb", closefd=isinstance(stream, Path)) as file:
                yield file
            return
        with _draft(path) as (draft, target):
            with draft.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)


def check_output(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse a `path` that cannot be written, or that is one of `inputs`, before any work is spent on it."""
    with _explained(path):
        if not isinstance(stream := _stream(Path(path)), Path):
            for source in inputs:
                if _same_file(path, source):
                    raise InputError(f"The output {path} would overwrite {source}. Choose another name.")
        if stream is None:
            with _draft(path) as (draft, _):
                draft.touch(exist_ok=False)


@contextmanager
def _explained(path: PathLike) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise InputError(f"Cannot write {path}: its folder does not exist.") from error
    except OSError as error:
        raise InputError(f"Cannot write {path}: {(error.strerror or str(error)).lower()}.") from error


def _stream(path: Path) -> Path | int | None:
    """What to open if `path` must not be replaced. Refuses what exists and cannot be written."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    if path.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder. Give the name of a file.")
    if not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, "it is read-only")
    if not path.is_file():
        return path
    # Where the shell has redirected it, /dev/stdout is an ordinary file, and may be open for appending.
    for descriptor in (1, 2):
        with suppress(OSError):
            if os.path.samestat(status, os.fstat(descriptor)):
                return descriptor
    return None


@contextmanager
def _draft(path: PathLike) -> Iterator[tuple[Path, Path]]:
    """A free name, cleared afterwards, and the file beside it that `path` leads to."""
    target = Path(path).resolve()
    draft = target.with_name(f".ranvier-{secrets.token_hex(8)}.tmp")
    try:
        yield draft, target
    finally:
        draft.unlink(missing_ok=True)


def _same_file(first: PathLike, second: PathLike) -> bool:
    try:
        return Path(first).samefile(second)
    except OSError:  # Neither need exist yet.
        return os.path.realpath(first) == os.path.realpath(second)
