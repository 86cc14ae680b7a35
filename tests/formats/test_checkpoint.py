import json
import random
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ranvier import InputError, MLPRegressor, load, save
from ranvier.formats.checkpoint import Checkpoint
from ranvier.solvers.progress import Progress

from .fuzz_loader import mutate_sealed, unfinished_checkpoint, use_checkpoint

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X = np.random.default_rng(0).normal(size=(200, 3))
y = np.sin(3 * X[:, 0]) * X[:, 1]
ADAM = {
    "solver": "adam",
    "hidden_layer_sizes": [8],
    "dropout": 0.1,
    "validation_fraction": 0.2,
    "max_iter": 9,
}
LBFGS = {"solver": "lbfgs", "hidden_layer_sizes": [20], "activation": "tanh", "alpha": 0, "max_iter": 300}

# Trains up to an iteration, tells its seed, and waits there to be killed.
VICTIM = """
import json, sys
import numpy as np
from ranvier import MLPRegressor
from ranvier.formats.checkpoint import Checkpoint

def wait(estimator):
    if estimator.n_iter_ == int(sys.argv[2]):
        print(estimator.progress_.seed, flush=True)
        input()

estimator = MLPRegressor(callback=wait, **json.loads(sys.argv[1]))
estimator.fit(**np.load("data.npz"), checkpoint=Checkpoint("fit.ckpt", every=0))
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.ckpt"


def fit(checkpoint, rows=slice(None), stop_at=None, **parameters):
    """The fitted estimator, and the iterations that it ran."""
    ran = []

    def note(estimator):
        if estimator.n_iter_ == stop_at:
            raise KeyboardInterrupt
        ran.append(estimator.n_iter_)

    estimator = MLPRegressor(callback=note, **(parameters or ADAM | {"random_state": 0}))
    return estimator.fit(X[rows], y[rows], checkpoint=checkpoint), ran


def assert_same_fit(first, second):
    np.testing.assert_array_equal(first.model_.network.weights, second.model_.network.weights)
    for name in ("loss_curve_", "validation_loss_curve_", "n_iter_", "t_", "stop_reason_"):
        assert getattr(first, name) == getattr(second, name)


@pytest.mark.parametrize(
    ("parameters", "killed_at", "resumed_at"),
    [(ADAM | {"random_state": 3}, 5, 5), (ADAM, 5, 5), (LBFGS, 260, 251)],
    ids=["adam", "adam without a seed", "lbfgs without a seed"],
)
def test_a_killed_run_ends_as_an_unbroken_one(path, parameters, killed_at, resumed_at):
    np.savez(path.with_name("data.npz"), X=X, y=y)
    command = [sys.executable, "-c", VICTIM, json.dumps(parameters), str(killed_at)]
    with subprocess.Popen(command, cwd=path.parent, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        seed = int(process.stdout.readline())
        process.kill()
    resumed, ran = fit(Checkpoint(path, resume=True), **parameters)
    assert ran[0] == resumed_at
    assert_same_fit(resumed, fit(None, **parameters | {"random_state": seed})[0])


def test_finished_fits_are_replayed_and_keep_the_later_ones(path):
    checkpoint = Checkpoint(path, every=0)
    first, _ = fit(checkpoint, slice(150))
    with pytest.raises(KeyboardInterrupt):
        fit(checkpoint, stop_at=4)

    for _ in range(2):  # as if killed again straight after the replay
        checkpoint = Checkpoint(path, resume=True)
        replayed, ran = fit(checkpoint, slice(150))
        assert ran == []
        assert_same_fit(replayed, first)
    second, ran = fit(checkpoint)
    assert ran[0] == 4
    assert_same_fit(second, fit(None)[0])


def test_the_same_object_resumes_after_ctrl_c(path):
    checkpoint = Checkpoint(path, resume=True, every=0)
    with pytest.raises(KeyboardInterrupt):
        fit(checkpoint, stop_at=4)
    resumed, ran = fit(checkpoint)
    assert ran[0] == 4
    assert_same_fit(resumed, fit(None)[0])


@pytest.mark.parametrize("change", [{"rows": slice(199)}, ADAM | {"random_state": 1}])
def test_other_data_or_settings_cannot_resume_but_can_start_afresh(path, change):
    fit(Checkpoint(path))
    with pytest.raises(InputError, match="other data or settings"):
        fit(Checkpoint(path, resume=True), **change)
    assert fit(Checkpoint(path), **change)[1][0] == 1


def test_nothing_is_written_before_it_is_due(path):
    with pytest.raises(KeyboardInterrupt):
        fit(Checkpoint(path, every=np.inf), stop_at=4)
    assert not path.exists()


@pytest.mark.parametrize("resume", [False, True])
def test_another_kind_of_file_is_left_alone(path, resume):
    save(fit(None)[0], path)
    for data in (path.read_bytes(), b"a,b\n1,2\n"):
        path.write_bytes(data)
        with pytest.raises(InputError, match="not a Ranvier checkpoint"):
            Checkpoint(path, resume=resume)
        assert path.read_bytes() == data


def test_a_checkpoint_is_no_model_and_can_be_removed(path):
    fit(checkpoint := Checkpoint(path))
    with pytest.raises(InputError, match="is a checkpoint, not a Ranvier model"):
        load(path)
    checkpoint.remove()
    checkpoint.remove()
    assert list(path.parent.iterdir()) == []


def test_a_cut_checkpoint_is_refused(path):
    path.write_bytes(unfinished_checkpoint(path)[:-1])
    with pytest.raises(InputError, match="cut short"):
        Checkpoint(path, resume=True)


def test_weights_of_another_network_are_refused(path):
    network = fit(None)[0].model_.network
    for weights in (np.tile(network.weights, 2), network.weights[1:], network.weights.astype(float)):
        with pytest.raises(InputError, match="does not suit a network of 41 float32 weights"):
            Checkpoint(path).check_network(network, Progress(0, arrays={"weights": weights}))


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(st.integers(0, 2**32).map(random.Random))
def test_a_change_under_a_valid_checksum_is_refused_or_harmless(tmp_path_factory, rng):
    path = tmp_path_factory.mktemp("checkpoint") / "fit.ckpt"
    path.write_bytes(mutate_sealed(unfinished_checkpoint(path), rng))
    use_checkpoint(path)  # It lets through any error but an InputError.
