"""The rows of a table that stay on disk, while a sample of it is in memory."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ranvier.data.encoder import Encoder
from ranvier.data.raw import Raw
from ranvier.data.scaling import Summary
from ranvier.data.schema import Schema
from ranvier.data.splits import hash_rows
from ranvier.data.store import Store
from ranvier.data.targets import Classes, Decoder
from ranvier.engine.codes import Loss
from ranvier.estimators.class_weights import weigh_classes
from ranvier.estimators.problems import LossChoice, Part, encode_examples
from ranvier.solvers.problem import Sample, Windows

NO_ORIGINAL = -1


@dataclass(frozen=True, eq=False)
class Stored:
    """A row of `store` has the fields of `schema`, the targets, any weight, and its original.

    A class is its place in `labels`. The original is the row of the sample that it is a copy of. A copy
    goes where its original goes, so none is learned from while the original is held out.
    """

    store: Store
    schema: Schema
    labels: list[str]
    is_weighted: bool
    summary: Summary  # of the fields
    class_totals: np.ndarray  # the weight of each of `labels` in the whole table
    copies: np.ndarray  # how many each row of the sample has here
    copies_are_chance: bool  # Rows then count as no copies, however alike.
    present: np.ndarray  # the rows of the sample that these go with

    def beside(self, rows: np.ndarray) -> "Stored":
        """The stored rows that go with these of the `present` ones."""
        return replace(self, present=self.present[rows])

    @property
    def n_rows(self) -> int:
        return self.store.n_rows - int(self.copies.sum() - self.copies[self.present].sum())

    def hashes(self) -> Iterator[np.ndarray]:
        """For each window, a number for each row that is the same where fields and targets are."""
        for number in range(self.store.n_windows):
            matrix, rows = self._read(number)
            if rows.size:
                yield hash_rows(Raw(matrix[:, : -1 - self.is_weighted], len(matrix), None))[rows]

    def class_weights(self, decoder: Decoder) -> Part:
        """A row for each class, which weighs what all of its rows do."""
        return Part(Raw(None, len(self.labels), None), self._class_numbers(decoder), self.class_totals)

    def windows(
        self, encoder: Encoder, decoder: Decoder, loss: Loss, unit: float, class_weight: Any, rows: np.ndarray
    ) -> Windows:
        """The stored rows that go with these `rows` of the sample, as a solver takes them."""
        stored, n_fields = self.beside(rows), len(self.schema.fields)

        def load(number: int) -> Sample | None:
            matrix, counted = stored._read(number)
            if not counted.size:
                return None
            y = matrix[:, n_fields : -1 - self.is_weighted]
            encoded = self._class_numbers(decoder)[y[:, 0].astype(int)] if self.labels else decoder.encode(y)
            raw = Raw(matrix[:, :n_fields], len(matrix), self.schema)
            part = Part(raw, encoded, matrix[:, -2] if self.is_weighted else None)
            if self.labels:
                part = weigh_classes(class_weight, decoder, part, self.class_weights(decoder))
            examples = encode_examples(
                encoder, decoder, LossChoice(loss), part, np.dtype(np.float32), unit, 1
            )
            return Sample(examples, counted)

        return Windows(stored.n_rows, self.store.n_windows, load)

    def _read(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        """A window, and those of its rows that count."""
        matrix, counts = self.store.read(number), np.zeros(self.copies.size + 1, bool)
        counts[self.present] = counts[NO_ORIGINAL] = True
        return matrix, np.flatnonzero(counts[matrix[:, -1].astype(int)])

    def _class_numbers(self, decoder: Decoder) -> np.ndarray:
        assert isinstance(decoder, Classes)
        numbers = {str(label): number for number, label in enumerate(decoder.labels.tolist())}
        return np.array([[numbers[label]] for label in self.labels], float)
