"""Compiling and its cache, on a copy of the package in fresh processes."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import ranvier
from ranvier.engine.host import TRIPLE, vector_unit

NOTICE = "compiling its engine"
RELU_OF_THREE = """
import numpy as np
from ranvier.engine.examples import Inputs
from ranvier.network.layers import Dense
from ranvier.network.network import Architecture, Network

network = Network(Architecture(1, (Dense(1, "relu"),)), np.array([1, 0], np.{dtype}))
print(network.outputs(Inputs.dense(np.full((1, 1), 3, np.{dtype}))).item())
"""
EVERY_FORM_OF_INPUT = """
import numpy as np
from numba.core import event
from ranvier import MLPClassifier, MLPRegressor

X, y = np.random.default_rng(0).normal(size=(60, 4)) * 9, np.arange(60) % 3
frozen = X.copy()
frozen.flags.writeable = False
with event.install_recorder("numba:compile") as compiled:
    MLPClassifier((5,), solver="adam", max_iter=2).fit(X, y).predict(X)
print(len(compiled.buffer))
with event.install_recorder("numba:compile") as compiled:
    for form in (X.astype(int), X.astype("f4"), np.asfortranarray(X), np.tile(X, 2)[:, ::2], frozen):
        model = MLPRegressor("huber", (7, 3), "gelu", solver="sgd", dropout=0.1, max_iter=2)
        model.fit(form, y[:, None], np.arange(60)).predict(form)
print(len(compiled.buffer))
"""
REGISTERS_OF_A_PRODUCT = """
import re, numba
from ranvier.engine.matmul import multiply
from ranvier.engine.pointers import start_of
from ranvier.engine.tile import Product

@numba.njit("void(float32[::1], int64)")
def square(matrix, n):
    at = start_of(matrix)
    multiply(Product(at, n, 1, at, at, 0, at, n, n, n, n))

(assembly,) = square.inspect_asm().values()  # It is never run, so this processor need not have them.
print(*sorted(set(re.findall(r"(?:mul|fmadd\\d+)ps.*%(.mm)", assembly))))
"""
SIDE_BY_SIDE = """
import numpy as np
from numba.core import event
from ranvier.engine.columns import spread_rows

{before}
out = np.zeros((1, 2))
spread_rows.compile_side_by_side(np.dtype("f4"), np.dtype("f8"))
with event.install_recorder("numba:compile") as compiled:
    spread_rows[np.dtype("f8")](np.full((1, 1), 3.0), np.int32([1]), np.zeros(1, bool), out)
print(bool(compiled.buffer), out[0, 1])
"""


@pytest.fixture
def copy(tmp_path):
    shutil.copytree(
        Path(ranvier.__file__).parent, tmp_path / "ranvier", ignore=shutil.ignore_patterns("__pycache__")
    )
    return tmp_path


def start(folder, *arguments, **environment):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    environment = inherited | {"PYTHONPATH": str(folder)} | environment
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, *arguments], env=environment, text=True, **pipes)


def finish(process):
    output, errors = process.communicate(timeout=300)
    assert process.returncode == 0, output + errors
    return output.split(), errors


def relu_of_three(folder, dtype="float32", **environment):
    return start(folder, "-c", RELU_OF_THREE.format(dtype=dtype), **environment)


def test_importing_loads_nothing_heavy(copy):
    code = "import sys, ranvier; print(*{'numba', 'sklearn', 'scipy', 'polars'} & set(sys.modules))"
    assert finish(start(copy, "-c", code)) == ([], "")


def test_a_first_run_says_why_it_waits_and_nothing_compiles_after_it(copy):
    (first, other_shapes), errors = finish(start(copy, "-c", EVERY_FORM_OF_INPUT))
    assert (int(first) > 0, other_shapes, errors.count(NOTICE)) == (True, "0", 1)
    counts, errors = finish(start(copy, "-c", EVERY_FORM_OF_INPUT))
    assert (counts, NOTICE in errors) == (["0", "0"], False)


def test_four_cold_starts_share_a_cache_that_an_edit_to_a_leaf_kernel_retires(copy):
    dtypes = ["float32", "float64"]
    for process in [relu_of_three(copy, dtype) for dtype in dtypes * 2]:
        assert finish(process)[0] == ["3.0"]
    for dtype in dtypes:
        assert finish(relu_of_three(copy, dtype)) == (["3.0"], "")

    leaf = copy / "ranvier/engine/activations.py"
    leaf.write_text(leaf.read_text().replace("return z.at_least(0),", "return z.at_least(5),"))
    assert finish(relu_of_three(copy))[0] == ["5.0"]


@pytest.mark.parametrize(
    ("before", "compiled_here"),
    [("", "False"), ("import os, sys; sys.executable = os.devnull", "True")],
    ids=["the other process works", "it cannot start"],
)
def test_another_process_compiles_the_second_float_type(copy, before, compiled_here):
    assert finish(start(copy, "-c", SIDE_BY_SIDE.format(before=before)))[0] == [compiled_here, "3.0"]


def test_it_runs_where_no_cache_folder_can_be_made(copy):
    # Permissions do not stop root, but a file in a folder's place stops anyone.
    (blocked := copy / "ranvier/engine/__pycache__").touch()
    homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "LOCALAPPDATA"], str(blocked))
    assert finish(relu_of_three(copy, **homes))[0] == ["3.0"]
    assert not list(copy.rglob("*.nbi"))


def test_the_kernels_are_right_on_a_processor_without_wide_vectors(copy):
    tests = [str(Path(__file__).with_name(name)) for name in ("test_gradients.py", "test_steps.py")]
    arguments = "-m", "pytest", "-q", "-p", "no:cacheprovider", "-k", "not each_activation", *tests
    assert "passed," in finish(start(copy, *arguments, NUMBA_CPU_NAME="generic"))[0]


def test_predictions_are_right_on_a_processor_without_wide_vectors(copy):
    tests = str(Path(__file__).parents[1] / "estimators/test_prediction.py")
    arguments = "-m", "pytest", "-q", "-p", "no:cacheprovider", "-k", "softmax or mostly or every_form", tests
    assert "passed," in finish(start(copy, *arguments, NUMBA_CPU_NAME="generic"))[0]


@pytest.mark.parametrize(
    ("triple", "features", "expected"),
    [
        ("x86_64-unknown-linux-gnu", "+avx,+avx2,+avx512f", (64, 32)),
        ("x86_64-pc-windows-msvc", "+avx,+avx2,-avx512f", (32, 16)),
        ("x86_64-unknown-linux-gnu", "", (16, 16)),
        ("arm64-apple-darwin", "+neon", (16, 32)),
        ("aarch64-unknown-linux-gnu", "+neon,+sve", (16, 32)),
    ],
)
def test_each_processor_gets_its_own_vector_width(triple, features, expected):
    assert vector_unit(triple, features) == expected


@pytest.mark.parametrize(
    ("features", "registers"),
    [("+avx,+avx2,+fma,+avx512f", ["ymm", "zmm"]), ("+avx,+avx2,+fma", ["xmm", "ymm"]), ("", ["xmm"])],
)
@pytest.mark.skipif(not TRIPLE.startswith("x86_64"), reason="It reads x86 assembly.")
def test_the_product_is_compiled_to_the_widest_registers(copy, features, registers):
    """A narrow layer takes those of half the width."""
    target = {"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": features}
    assert finish(start(copy, "-c", REGISTERS_OF_A_PRODUCT, **target))[0] == registers
