import pickle
import random
import subprocess
import sys
from functools import reduce
from operator import getitem

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st

from ranvier import InputError, limits, load
from ranvier.formats.model_file import read_model

from .fuzz_loader import (
    FIXTURES,
    expected_of,
    mutate_bytes,
    mutate_sealed,
    put_together,
    take_apart,
    use_model,
)

BINARY = FIXTURES[0].with_name("binary_table.rnv")
NETWORK = "model.network.architecture"

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=250)
seeded_randoms = st.integers(0, 2**32).map(random.Random)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("models") / "net.rnv"


def refusal(path, data):
    """The message with which `data` is refused, which must be one sentence that names the file."""
    path.write_bytes(data)
    with pytest.raises(InputError) as caught:
        load(path)
    message = str(caught.value)
    assert str(path) in message
    assert message.endswith(".")
    assert ". " not in message
    return message


def edited(place, value):
    """The two-class fixture with another value at one dotted place, and a valid checksum."""
    document, tensors = take_apart(BINARY.read_bytes())
    *parents, key = (int(step) if step.isdigit() else step for step in place.split("."))
    reduce(getitem, parents, document["content"])[key] = value
    return put_together(document, tensors)


@seeded
@given(st.sampled_from(FIXTURES), seeded_randoms)
def test_any_change_of_bytes_is_refused(path, fixture, rng):
    assert refusal(path, mutate_bytes(fixture.read_bytes(), rng))


@seeded
@given(st.sampled_from(FIXTURES), seeded_randoms)
def test_a_change_under_a_valid_checksum_is_refused_or_harmless(path, fixture, rng):
    path.write_bytes(mutate_sealed(fixture.read_bytes(), rng))
    use_model(path, expected_of(fixture)["X"])  # It asserts, and lets through any other error.


def test_a_cut_file_is_called_that(path):
    assert "cut short" in refusal(path, BINARY.read_bytes()[:-1])
    assert "cut short" in refusal(path, BINARY.read_bytes()[:300])


@pytest.mark.parametrize(
    "data", [b"", b"a,b\n1,2\n", pickle.dumps([1]), safetensors.numpy.save({"w": np.zeros(3)}, {"a": "b"})]
)
def test_a_foreign_file_is_called_that(path, data):
    assert "not a Ranvier model file" in refusal(path, data)


def test_a_newer_file_asks_for_an_upgrade(path):
    document, tensors = take_apart(BINARY.read_bytes())
    assert "upgrade" in refusal(path, put_together(document | {"version": 2, "content": "new"}, tensors))


def test_a_missing_file_and_a_folder_are_named(tmp_path):
    for path in (tmp_path, tmp_path / "absent.rnv"):
        with pytest.raises(InputError, match=f"Cannot read .*{path.name}"):
            read_model(path)


def test_a_header_past_the_limits_is_refused(path):
    claim = (2**60).to_bytes(8, "little") + BINARY.read_bytes()[8:]
    assert f"{limits.MAX_HEADER_BYTES:,} bytes" in refusal(path, claim)
    assert "values in a file's header" in refusal(path, edited("report.x", "[" * 10**7))


def test_deep_nesting_is_refused(path):
    nested = reduce(lambda inner, _: [inner], range(700), [])
    assert "malformed" in refusal(path, edited("report.x", nested))


@pytest.mark.parametrize(
    ("place", "value", "reason"),
    [
        (f"{NETWORK}.layers.0.units", 10**12, f"{limits.MAX_WEIGHTS:,} weights"),
        (f"{NETWORK}.layers.0.units", 5, "float weights"),
        (f"{NETWORK}.layers.0.units", 4.0, "wrong type"),
        (f"{NETWORK}.layers.0.activation", "eval", "activation"),
        (f"{NETWORK}.layers.0.$kind", "Convolution", "newer Ranvier"),
        (f"{NETWORK}.layers.0.stride", 2, "newer Ranvier"),
        (f"{NETWORK}.layers", [{"$kind": "Dense", "units": 1}] * 1001, f"{limits.MAX_LAYERS:,} layers"),
        ("model.network", [], "wrong type"),
        ("model.encoder.schema.columns.1.levels", list("abcdef"), "inputs"),
        ("model.encoder.schema.columns", [], "fields"),
        ("model.decoder.positive", 2, "positive class"),
        ("model.decoder.threshold", {"$kind": "float", "text": "nan"}, "threshold"),
        ("model.decoder.labels.items", ["a", "a"], "distinct"),
        ("model.decoder.labels.items", [f"{n:05}" for n in range(10_001)], f"{limits.MAX_CLASSES:,} classes"),
        ("model.decoder.labels.dtype", "<U99999999", "malformed array"),
        ("model.decoder.names", ["\ud800"], "malformed"),
        ("estimator", "os.system", "newer Ranvier"),
        ("parameters.n_jobs", "all", "n_jobs"),
        ("parameters.alpha", 10**400, "128 bits"),
        ("report.x", {"$kind": "array", "dtype": "<U1000", "items": [""] * 1000}, "malformed array"),
        ("parameters.fit", 1, "newer Ranvier"),
        ("progress.judge", "validation_loss", "record of training"),
        ("progress.seed", -1, "record of training"),
    ],
    ids=lambda value: str(value)[-24:].encode("ascii", "replace").decode(),
)
def test_hostile_descriptions_are_refused(path, place, value, reason):
    assert reason in refusal(path, edited(place, value))


@pytest.mark.parametrize(
    ("name", "change", "reason"),
    [
        ("network.weights", lambda array: array[1:], "float weights"),
        ("network.weights", lambda array: array.astype(np.float16), "float weights"),
        ("network.weights", lambda array: array * np.nan, "not finite"),
        ("encoder.flagged", lambda array: array + 10**6, "Flagged"),
        ("encoder.flagged", lambda array: array - 1, "Flagged"),
        ("encoder.flagged", lambda array: array.astype(float), "Flagged"),
        ("encoder.scaling.centre", lambda array: array[1:], "centre and scale"),
        ("encoder.scaling.scale", lambda array: -array, "scale"),
        ("encoder.scaling.summary.table", lambda array: array[1:], "summary"),
        ("encoder.scaling.summary.table", lambda array: -array, "counts"),
    ],
)
def test_hostile_tensors_are_refused(path, name, change, reason):
    document, tensors = take_apart(BINARY.read_bytes())
    tensors[f"model.{name}"] = change(tensors[f"model.{name}"])
    assert reason.lower() in refusal(path, put_together(document, tensors))


def test_what_a_file_is_too_old_to_hold_takes_its_default(path):
    document, tensors = take_apart(BINARY.read_bytes())
    del document["content"]["model"]["decoder"]["threshold"], document["content"]["parameters"]["scale"]
    path.write_bytes(put_together(document, tensors))
    estimator = load(path)
    assert (estimator.model_.decoder.threshold, estimator.scale) == (0.5, True)


def test_safetensors_itself_opens_the_file():
    weights = safetensors.numpy.load_file(BINARY)["model.network.weights"]
    np.testing.assert_array_equal(weights, read_model(BINARY).model.network.weights)


def test_reading_needs_neither_scikit_learn_nor_pandas():
    code = (
        "import sys; from ranvier.formats.model_file import read_model; read_model(sys.argv[1]);"
        "print(sorted({'sklearn', 'pandas'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, BINARY], text=True).strip() == "[]"
