"""The finished fits of a search, kept in a file so that an interrupted search loses none."""

import time
from dataclasses import dataclass, field

from ranvier.errors import InputError
from ranvier.formats import container
from ranvier.formats.checkpoint import Checkpoint
from ranvier.formats.output import PathLike
from ranvier.formats.records import pack, unpack

_SAVE_EVERY_SECONDS = 1.0


@dataclass(frozen=True)
class Attempt:
    """One candidate on one fold, in one round."""

    score: float | None = None
    fit_time: float = 0.0
    error: str = ""


@dataclass(frozen=True)
class Entries:
    fingerprint: str
    attempts: dict[str, Attempt] = field(default_factory=dict)


class Journal:
    """Without a `path`, it only remembers."""

    def __init__(self, path: PathLike | None, resume: bool, fingerprint: str) -> None:
        self._path = None if path is None else Checkpoint(path).path  # which refuses any other kind of file
        self._entries, self._due = Entries(fingerprint), 0.0
        if self._path and resume and self._path.exists() and self._path.stat().st_size:
            content, _ = container.read(self._path, "checkpoint")
            if not isinstance(content, dict) or content.get("fingerprint") != fingerprint:
                raise InputError(
                    f"The checkpoint {path} was made with other data or settings. "
                    "Use the same ones, or start afresh without resuming."
                )
            with container.refusing(self._path, "checkpoint"):
                self._entries = unpack(content, Entries, {}, "search")
        self.attempts = self._entries.attempts

    def record(self, key: str, attempt: Attempt) -> None:
        self.attempts[key] = attempt
        if time.monotonic() >= self._due:
            self.save()

    def save(self) -> None:
        if self._path and self.attempts:
            container.write(self._path, "checkpoint", pack(self._entries, Entries, {}, "search"), {})
        self._due = time.monotonic() + _SAVE_EVERY_SECONDS
