"""Keeping one set of data on every worker of a Dask cluster, for the tasks that joblib sends there."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from distributed import WorkerPlugin, get_worker

from ranvier.errors import InputError


class _Parcel(WorkerPlugin):
    """The scheduler gives a plugin once to each worker, also to one that joins or restarts later.

    Scattered data would die with the workers that hold it, and be moved about as Dask trims its copies.
    """

    def __init__(self, contents: Any) -> None:
        self.contents = contents


@contextmanager
def on_every_worker(client: Any, data: Any) -> Iterator[str]:
    """Gives the name for `with_data`."""
    name = f"ranvier-{uuid.uuid4()}"
    try:
        client.register_plugin(_Parcel(data), name)
    except ImportError as error:
        raise InputError(
            f"The cluster's workers need the packages that this machine has: {error}."
        ) from error
    try:
        yield name
    finally:
        client.unregister_worker_plugin(name)


def with_data(function: Callable[[Any, Any], Any], name: str, task: Any) -> Any:
    return function(get_worker().plugins[name].contents, task)


def always_remote(dask_backend: Any) -> Any:
    """The same backend. joblib would work in this process whenever a cluster is down to one thread."""

    class Remote(type(dask_backend)):  # type: ignore[misc]
        def effective_n_jobs(self, n_jobs: int) -> int:
            return max(super().effective_n_jobs(n_jobs), 2)

    return Remote(client=dask_backend.client, **dask_backend.submit_kwargs)
