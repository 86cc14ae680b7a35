import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from ranvier.cli import app


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def examples():
    return Path(__file__).parents[2] / "examples"


@pytest.fixture
def run():
    """Run a command line, which is split at spaces, and check its exit code."""

    def run(line, *more, code=0, stdin=None):
        result = CliRunner().invoke(app, [*line.split(), *map(str, more)], stdin, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return run


@pytest.fixture
def run_json(run):
    return lambda line, *more: json.loads(run(line, *more, "--json").stdout, parse_constant=pytest.fail)


@pytest.fixture
def shop(_in_scratch_folder):
    """shop.csv, where `buys` (yes or no) and `spend` follow from `age` and `town`."""
    random = np.random.default_rng(0)
    age, town = random.uniform(20, 70, 200).round(2), random.choice(["01", "2", "north"], 200)
    spend = (3 * age + 20 * (town == "2")).round(2)
    buys = np.where(spend > 150, "yes", "no")
    frame = pl.DataFrame(
        {"id": [f"c{n:03}" for n in range(200)], "age": age, "town": town, "spend": spend, "buys": buys}
    )
    frame.write_csv("shop.csv")
    return frame
