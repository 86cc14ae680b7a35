import numpy as np
import polars as pl
import pytest

from ranvier import MLPClassifier


@pytest.fixture
def small():
    """A network that fits in a few milliseconds."""
    return MLPClassifier(8, solver="adam", max_iter=10, learning_rate_init=0.05, early_stopping=False)


@pytest.fixture
def table():
    """`y` (yes or no) follows mostly from `size`, partly from `colour`, and not at all from `noise`."""
    random = np.random.default_rng(0)
    size, noise, colour = *random.normal(size=(2, 300)), random.choice(["red", "green", "blue"], 300)
    y = np.where(2 * size + 2 * (colour == "red") + random.normal(size=300) > 1, "yes", "no")
    return pl.DataFrame({"noise": noise, "colour": colour, "size": size, "y": y})
