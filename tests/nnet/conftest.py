import json
from pathlib import Path

import pandas as pd
import pytest

FROM_R = Path(__file__).with_name("from_r")


@pytest.fixture
def table():
    """The table that from_r/record.R reads, with the same declared categories."""
    declared = {"dose": ["low", "mid", "high"], "sick": ["yes", "no"]}
    types = {name: pd.CategoricalDtype(levels) for name, levels in declared.items()}
    return pd.read_csv(FROM_R / "table.csv", dtype=types)


@pytest.fixture(scope="session")
def networks():
    return json.loads((FROM_R / "networks.json").read_text())


def pytest_generate_tests(metafunc):
    if "matrix" in metafunc.fixturenames:
        matrices = json.loads((FROM_R / "matrices.json").read_text())
        metafunc.parametrize(("formula", "matrix"), matrices.items(), ids=list(matrices))
