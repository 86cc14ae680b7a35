"""The envelope of every Ranvier file: safetensors with a JSON document, a version and a checksum."""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, BinaryIO, Literal

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from ranvier import limits
from ranvier.errors import InputError
from ranvier.formats.output import PathLike, atomic_output

VERSION = 1

Kind = Literal["model", "checkpoint"]
Tensors = dict[str, np.ndarray]

# There is one metadata entry only, because safetensors writes several in a random order.
_OPENING = re.compile(
    rb'(?s).{8}\{"__metadata__":\{"ranvier":"\{\\"kind\\":\\"(?P<kind>model|checkpoint)\\",\\"sha256\\":\\"'
)
_OPENING_BYTES = 128
_BLANK_CHECKSUM = b"0" * 64
_LONGEST_REASON = 200
# A header packed with tiny values would take far longer to parse than any real one of its size.
_MAX_HEADER_VALUES = limits.MAX_HEADER_BYTES // 8


def write(path: PathLike, kind: Kind, content: Any, tensors: Tensors) -> None:
    """Write `content`, which is plain JSON, and `tensors`."""
    document = {"kind": kind, "sha256": _BLANK_CHECKSUM.decode(), "version": VERSION, "content": content}
    with explained(f"Cannot save {path}"):
        text = _as_text(document)
        _require_small_header(len(text))
        data = safetensors.numpy.save(tensors, {"ranvier": text})
        _header(data)
    with atomic_output(path) as file:
        file.writelines(sealed(data))


def read(path: PathLike, kind: Kind) -> tuple[Any, Tensors]:
    """The content and tensors of a file that is whole, of this `kind` and not too new."""
    data = _read_bytes(path, kind)
    before, checksum, _ = sealed(data)
    if not data.startswith(checksum, len(before)):
        raise InputError(f"{path} has been cut short or altered, as its checksum does not match.")
    with refusing(path, kind):
        document = json.loads(json.loads(_header(data))["__metadata__"]["ranvier"])
        version = document["version"]
        if type(version) is not int or version < 1:
            raise InputError("Its version is not a whole number above 0.")
    if version > VERSION:
        raise InputError(
            f"{path} has format version {version} and this Ranvier reads up to {VERSION}, so upgrade Ranvier."
        )
    with refusing(path, kind):
        _as_text(document)  # Python's parser lets through NaN and broken Unicode, which this does not.
        return document["content"], safetensors.numpy.load(data)


def kind_of(path: PathLike) -> str | None:
    """What the first bytes of a file say that it is, whether or not the rest is whole."""
    with _opened(path) as file:
        return _kind(file.read(_OPENING_BYTES))


def sealed(data: bytes) -> tuple[memoryview, bytes, memoryview]:
    """A file in three pieces, with the right checksum in the middle."""
    opening = _OPENING.match(data)
    assert opening
    before, after = (
        memoryview(data)[: opening.end()],
        memoryview(data)[opening.end() + len(_BLANK_CHECKSUM) :],
    )
    checksum = hashlib.sha256(before)
    checksum.update(_BLANK_CHECKSUM)
    checksum.update(after)
    return before, checksum.hexdigest().encode(), after


def refusing(path: PathLike, kind: Kind) -> AbstractContextManager[None]:
    """Turn whatever fault the block finds in a file's contents into a refusal of the file."""
    return explained(f"{path} is not a valid {kind} file")


@contextmanager
def explained(failure: str) -> Iterator[None]:
    """Turn a fault in the values that the block handles into one sentence that starts with `failure`."""
    try:
        yield
    except InputError as error:
        # A second sentence would be a remedy meant for someone who is training.
        reason = str(error).split(". ")[0].removesuffix(".")[:_LONGEST_REASON]
        reason = reason if reason.startswith("Ranvier") else reason[0].lower() + reason[1:]
        raise InputError(f"{failure}: {reason}.") from error
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError, SafetensorError) as error:
        raise InputError(f"{failure}: its contents are malformed.") from error


@contextmanager
def _opened(path: PathLike) -> Iterator[BinaryIO]:
    try:
        with Path(path).open("rb") as file:
            yield file
    except OSError as error:
        raise InputError(f"Cannot read {path}: {(error.strerror or str(error)).lower()}.") from error


def _read_bytes(path: PathLike, kind: Kind) -> bytes:
    with _opened(path) as file:
        opening = file.read(_OPENING_BYTES)
        if (found := _kind(opening)) != kind:
            raise InputError(f"{path} is {f'a {found}, ' if found else ''}not a Ranvier {kind} file.")
        with refusing(path, kind):
            _require_small_header(_header_size(opening))
        size = os.fstat(file.fileno()).st_size
        limits.require_memory(2 * size, f"Opening {path}", "Use a machine with more.")
        return opening + file.read()


def _kind(opening: bytes) -> str | None:
    found = _OPENING.match(opening)
    return found["kind"].decode() if found else None


def _header(data: bytes) -> bytes:
    _require_small_header(size := _header_size(data))
    header = data[8 : 8 + size]
    limits.require_at_most(
        sum(map(header.count, b",[{")), _MAX_HEADER_VALUES, "values in a file's header", ""
    )
    return header


def _header_size(data: bytes) -> int:
    return int.from_bytes(data[:8], "little")


def _require_small_header(size: int) -> None:
    limits.require_at_most(size, limits.MAX_HEADER_BYTES, "bytes in a file's header", "")


def _as_text(document: Any) -> str:
    text = json.dumps(document, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    return text.encode().decode()  # which fails on broken Unicode
