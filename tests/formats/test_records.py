import json
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from ranvier import InputError
from ranvier.formats import values
from ranvier.formats.records import pack, unpack

dtypes = st.sampled_from(["?", "i1", "u8", "i8", "f2", "f4", "f8", "U5", "S3", "M8[D]", "m8[ns]"]).map(
    np.dtype
)
scalars = (
    st.none()
    | st.booleans()
    | st.integers(-(2**64), 2**64)
    | st.floats()
    | st.text()
    | st.binary()
    | st.just("$kind")
)
anything = st.recursive(
    scalars | dtypes.flatmap(arrays.from_dtype) | arrays.arrays(dtypes, st.integers(0, 3)),
    lambda inner: st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(scalars, inner),
    max_leaves=8,
)


@settings(derandomize=True, deadline=None, database=None)
@given(anything)
def test_values_come_back_with_their_types(value):
    assert repr(values.from_json(json.loads(json.dumps(values.to_json(value), allow_nan=False)))) == repr(
        value
    )


@dataclass
class Pool:
    size: tuple[int, int]
    rule: Literal["max", "mean"] = "max"


@dataclass
class Gain:
    matrix: np.ndarray | None = None
    level: float | None = None


@dataclass
class Stack:
    layers: tuple[Pool | Gain, ...]
    statistics: dict[str, float] = field(default_factory=dict)


def test_any_annotated_dataclass_comes_back():
    matrix = np.arange(6.0).reshape(2, 3).T
    stack = Stack((Pool((2, np.int64(3))), Gain(matrix, np.float32(0.5)), Gain(level=np.inf)), {"noise": 1})
    tensors = {}
    data = json.loads(json.dumps(pack(stack, Stack, tensors, ""), allow_nan=False))
    assert tensors["layers.1.matrix"].flags.c_contiguous
    expected = Stack((Pool((2, 3)), Gain(matrix, 0.5), Gain(level=np.inf)), {"noise": 1.0})
    assert repr(unpack(data, Stack, tensors, "")) == repr(expected)


@pytest.mark.parametrize(
    "data",
    [None, {"size": [1, 2]}]
    + [{"$kind": "Pool", **entries} for entries in ({}, {"size": [1]}, {"size": [1, True]})]
    + [{"$kind": "Pool", "size": [1, 2], "rule": "min"}, {"$kind": "Gain", "matrix": [1.0]}],
)
def test_what_does_not_match_its_annotation_is_refused(data):
    with pytest.raises(InputError, match="'layer"):
        unpack(data, Pool | Gain, {}, "layer")
