"""Signals, forks and threads, each in a process of its own that a deadlock cannot outlive."""

import os
import subprocess
import sys
from textwrap import dedent

import pytest

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and fork")

# Wide enough for a fit to use several threads.
PRELUDE = """
import os, signal, threading
import numpy as np
from ranvier import MLPRegressor

X = np.random.default_rng(0).normal(size=(1024, 64))
y = X[:, 0] * X[:, 1]
wide = dict(hidden_layer_sizes=(256, 128), batch_size=256, learning_rate="cosine", max_iter=4)
restarts = dict(hidden_layer_sizes=8, solver="lbfgs", n_init=3, tol=0.01)

def fit(settings):
    return MLPRegressor(**settings, random_state=0).fit(X, y).predict(X).tobytes()
"""


def run(script, folder):
    command = [sys.executable, "-c", PRELUDE + dedent(script)]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=240)
    assert result.returncode == 0, result.stderr
    return result.stdout.split()


@posix_only
def test_ctrl_c_in_the_first_of_five_folds(tmp_path):
    script = """
    from sklearn.model_selection import cross_val_score
    signal.signal(signal.SIGINT, signal.default_int_handler)
    before = fit(wide), fit(restarts)

    class Interrupted(MLPRegressor):
        def fit(self, X, y):
            print("fold")
            threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
            return super().fit(X, y)

    endless = dict(max_iter=10**9, early_stopping=False)
    for settings in (wide, wide | dict(n_init=4), dict(solver="gd", tol=0, learning_rate_init=1e-6)):
        try:
            cross_val_score(Interrupted(**settings | endless), X, y, cv=5)
        except KeyboardInterrupt:
            print("raised")
    assert (fit(wide), fit(restarts)) == before
    """
    assert run(script, tmp_path) == ["fold", "raised"] * 3
    assert not list(tmp_path.iterdir())


@posix_only
def test_fit_and_then_fit_in_a_forked_pool(tmp_path):
    script = """
    import multiprocessing
    expected = [fit(wide), fit(restarts)]
    with multiprocessing.get_context("fork").Pool(2) as pool:
        print(pool.map_async(fit, [wide, restarts]).get(120) == expected, fit(wide) == expected[0])
    """
    assert run(script, tmp_path) == ["True", "True"]


def test_fits_and_predictions_in_two_threads(tmp_path):
    script = """
    from concurrent.futures import ThreadPoolExecutor
    jobs = [wide, wide, restarts, wide, restarts, restarts]
    with ThreadPoolExecutor(2) as pool:
        print(list(pool.map(fit, jobs)) == list(map(fit, jobs)))
        model = MLPRegressor(**wide, random_state=0).fit(X, y)
        print({answers.tobytes() for answers in pool.map(model.predict, [X] * 8)} == {fit(wide)})
    """
    assert run(script, tmp_path) == ["True", "True"]


def test_n_jobs_inside_n_jobs(tmp_path):
    script = """
    import joblib
    from sklearn.model_selection import cross_validate
    from ranvier.engine.team import thread_limit

    def scores(n_jobs):
        def scoring(model, X, y):
            return {"r2": model.score(X, y), "threads": thread_limit(model.n_jobs)}

        model = MLPRegressor(**wide, n_init=2, n_jobs=-1, random_state=0)
        return cross_validate(model, X, y, cv=2, scoring=scoring, n_jobs=n_jobs)

    alone, processes = scores(1), scores(2)
    with joblib.parallel_config("threading"):
        threads = scores(2)
    print(all(np.array_equal(alone["test_r2"], other["test_r2"]) for other in (processes, threads)))
    print(processes["test_threads"].sum() <= max(joblib.cpu_count(), 2))
    """
    assert run(script, tmp_path) == ["True", "True"]
