"""A real Dask cluster of separate processes, on loopback."""

import json
import os

import joblib
import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster
from typer.testing import CliRunner

from ranvier import EnsembleClassifier, assess, tune
from ranvier.cli import app
from ranvier.estimators.workers import Workers

LOOPBACK = "127.0.0.1"


@pytest.fixture(scope="module")
def client():
    pages = dict.fromkeys(["dashboard_address", "worker_dashboard_address"], f"{LOOPBACK}:0")
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host=LOOPBACK, silence_logs=50, **pages) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def without_times(result):
    if isinstance(result, dict):
        return {key: without_times(value) for key, value in result.items() if key != "fit_time"}
    return list(map(without_times, result)) if isinstance(result, list) else result


def test_the_data_reaches_each_worker_once(client, tmp_path):
    log = tmp_path / "arrivals"

    class Data:
        def __setstate__(self, state):
            vars(self).update(state)
            with log.open("a") as file:
                print(os.getpid(), file=file)

    data = Data()
    data.values = [1]
    with joblib.parallel_config(backend="dask", client=client), Workers(data) as workers:
        places = {place for _ in range(2) for place in workers.map(lambda *_: os.getpid(), range(20))}
    pids = list(client.run(os.getpid).values())
    assert places <= set(pids)
    assert [log.read_text().split().count(str(pid)) for pid in pids] == [1, 1]
    assert "ranvier" not in str(client.run(lambda dask_worker: list(dask_worker.plugins)))


def test_the_command_gives_the_local_result(client, table, tmp_path):
    table.write_csv(path := tmp_path / "t.csv")
    line = [
        "assess",
        str(path),
        "--target",
        "y",
        "--hidden",
        "4",
        "--batch-size",
        "32",
        "--epochs",
        "5",
        "--json",
    ]
    local, remote = (
        json.loads(CliRunner().invoke(app, line + more, catch_exceptions=False).stdout)
        for more in ([], ["--scheduler", client.scheduler.address])
    )
    assert without_times(remote) == without_times(local)
    assert any(client.run(lambda: "ranvier.workflows.trials" in __import__("sys").modules).values())


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_results_equal_the_local_ones_when_a_worker_is_killed_midway(client, small, table, tmp_path):
    home, killed, space = os.getpid(), tmp_path / "killed", {"alpha": [1e-3, 0.1, 1, 10, 100]}

    def kill_one_worker(network):
        if os.getpid() != home and network.alpha == 1 and not killed.exists():
            killed.touch()
            psutil.Process().kill()

    def work():
        bagged = EnsembleClassifier(small, 3, random_state=0).fit(table.drop("y"), table["y"])
        searched = tune(small.set_params(callback=kill_one_worker), table, "y", space, cv=3)
        return without_times([searched, assess(bagged, table, "y", cv=2)]), bagged.predict_proba(table)

    local = work()
    with joblib.parallel_config(backend="dask", client=client):
        remote = work()
    assert killed.exists()
    assert remote[0] == local[0]
    np.testing.assert_array_equal(remote[1], local[1])
