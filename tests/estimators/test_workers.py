import os
import threading
import time

import joblib
import pytest

from ranvier.engine.team import available_cores
from ranvier.estimators import workers
from ranvier.estimators.workers import Workers

pytestmark = pytest.mark.skipif(available_cores() < 2, reason="needs two cores")


def test_tasks_run_side_by_side_and_start_no_workers_of_their_own():
    def task(meeting, number):
        meeting.wait(timeout=60)
        inner = joblib.Parallel(2)(joblib.delayed(threading.get_ident)() for _ in range(2))
        inner += Workers(None).map(lambda *_: threading.get_ident(), range(3))
        return number, set(inner) == {threading.get_ident()}

    assert list(Workers(threading.Barrier(2), 2).map(task, range(4))) == [
        (number, True) for number in range(4)
    ]


def test_tasks_that_leave_cores_idle_move_to_processes_and_none_is_lost(monkeypatch):
    monkeypatch.setattr(workers, "_PROCESSES_MUST_SAVE_SECONDS", 0)
    monkeypatch.setattr(workers, "_TIMED_FROM_SECONDS", 0)

    def task(shared, number):
        time.sleep(0.02)
        return shared + number, os.getpid()

    sums, places = zip(*Workers(100, 2).map(task, range(30)), strict=True)
    assert sums == tuple(range(100, 130))
    assert places[0] == os.getpid() != places[-1]

    # Data that cannot be sent stays here.
    stuck = Workers((100, threading.Lock()), 2).map(lambda shared, number: task(shared[0], number), range(30))
    assert list(stuck) == [(total, os.getpid()) for total in sums]
