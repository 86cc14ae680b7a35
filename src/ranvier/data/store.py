"""A matrix too large for memory, kept on disk and read back a shuffled window at a time."""

import os
import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from ranvier.data.sources import float_blocks
from ranvier.errors import InputError

_IN_MEMORY = ("tmpfs", "ramfs")
_FOR_LARGE_FILES = "/var/tmp"
_REMEDY = "Set TMPDIR to a folder on a disk with room."


class Store:
    """Room for `most_rows` rows of `width` floats.

    Each part is shuffled as it is added, and a window takes a slice of every part. So a window is a
    random sample of all the rows, however they were sorted.
    """

    def __init__(self, most_rows: int, width: int, window_rows: int, seed: int) -> None:
        self.n_rows, self.n_windows = 0, -(-most_rows // window_rows)
        self._width, self._random, self._lock = width, np.random.default_rng(seed), threading.Lock()
        self._cuts: list[np.ndarray] = []  # for each part, where each window's slice starts
        self._folder = _folder_with_room(most_rows * width * 8)
        with self._explained():
            # It has no name, so the system frees it however the process ends.
            self._file = tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def add(self, columns: list[np.ndarray]) -> None:
        height = len(columns[0])
        part, order = np.empty((height, self._width)), self._random.permutation(height)
        for rows, block in float_blocks(columns, height):
            part[order[rows]] = block
        with self._at(self.n_rows):
            self._file.write(part.data)
            self._file.flush()
        cuts = (
            np.arange(self.n_windows + 1) * height + self._random.integers(self.n_windows)
        ) // self.n_windows
        self._cuts.append(self.n_rows + cuts)
        self.n_rows += height

    def read(self, window: int) -> np.ndarray:
        """The rows of a window. Those from one part lie together, so shuffle them before use."""
        matrix = np.empty((sum(cuts[window + 1] - cuts[window] for cuts in self._cuts), self._width))
        self._visit(window, matrix, self._file.readinto)
        return matrix

    def rewrite(self, window: int, matrix: np.ndarray) -> None:
        self._visit(window, matrix, self._file.write)

    def _visit(self, window: int, matrix: np.ndarray, transfer: Callable[[memoryview], int]) -> None:
        """Read or write each part's rows of `matrix`, at their place in the file."""
        for cuts in self._cuts:
            start, stop = cuts[window : window + 2].tolist()
            if stop > start:
                with self._at(start):
                    transfer(matrix[: stop - start].data)
                matrix = matrix[stop - start :]

    @contextmanager
    def _at(self, row: int) -> Iterator[None]:
        with self._lock, self._explained():
            self._file.seek(row * self._width * 8)
            yield

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(
                f"Cannot keep the rows in {self._folder}: {error.strerror}. {_REMEDY}"
            ) from error


def _folder_with_room(size: int) -> Path:
    folders = dict.fromkeys(Path(name).resolve() for name in (tempfile.gettempdir(), _FOR_LARGE_FILES, "."))
    objections = []
    for folder in (folder for folder in folders if os.access(folder, os.W_OK)):
        if _is_in_memory(folder):
            objections.append(f"{folder} is itself in memory")
        elif (free := shutil.disk_usage(folder).free) < size:
            objections.append(f"{folder} has {free / 2**30:,.1f} GiB free")
        else:
            return folder
    raise InputError(
        f"Streaming needs {size / 2**30:,.1f} GiB of disk, but {', '.join(objections)}. {_REMEDY}"
    )


def _is_in_memory(folder: Path) -> bool:
    import psutil

    kinds = {Path(mount.mountpoint): mount.fstype for mount in psutil.disk_partitions(all=True)}
    return next((kinds[above] for above in (folder, *folder.parents) if above in kinds), "") in _IN_MEMORY
