"""Which sequences are copies, and so stay on one side of a split."""

import numpy as np

from ranvier.data.raw import Raw
from ranvier.data.sequences.steps import as_steps
from ranvier.data.splits import copies_among_sequences


def copies(sequences):
    steps = as_steps(sequences)
    rows = steps.values.reshape(len(steps.values), -1)
    return copies_among_sequences(Raw(rows, len(rows), None), steps.bounds).tolist()


def test_copies_have_the_same_steps_in_the_same_order():
    sequences = [[1, 2, 3, 4], [4, 3, 2, 1], [1, 2, 3, 4, 0], [0, 1, 2, 3, 4], [1, 2, 3, 4], [], [4, 3, 2, 1]]
    assert copies(sequences) == [0, 1, 2, 3, 0, 5, 1]
    square = np.array([[0, 1], [0, 0]])
    assert copies([square, square.T]) == [0, 1]


def test_short_sequences_coincide_by_chance_where_long_ones_are_copies():
    random = np.random.default_rng(0)
    short, long = (list(random.integers(2, size=(50, length))) for length in (3, 40))
    assert copies(short + long + long) == [*range(100), *range(50, 100)]
