"""The steps that fit, assess, tune and compare share: check the paths, train, and save."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from ranvier.cli import terminal, views
from ranvier.cli.model_options import Folds, ModelOptions, ProblemOptions
from ranvier.cli.network_options import NetworkOptions, naming_options
from ranvier.cli.options import TABLE_SUFFIXES
from ranvier.errors import InputError

if TYPE_CHECKING:
    from ranvier.workflows.learner import Learner
    from ranvier.workflows.rows import Rows
    from ranvier.workflows.splitting import Splitting

_WAIT_FOR_WORKERS_SECONDS = 60
_NOT_STORED = ("confusion", "candidates")  # They can be large, and say nothing about the saved model.


class Training(ABC):
    """The rows to train on, with any `test` file's."""

    noun = "rows"

    def __init__(
        self, context: typer.Context, source: str, problem: ProblemOptions, rows: "Rows", test: str | None
    ) -> None:
        self._context, self._source, self._test = context, source, test
        self.problem, self.rows = problem, rows
        self.progress = sys.stderr.isatty()
        self.test_rows: Rows | None = None

    @abstractmethod
    def learner(self, model: ModelOptions, network: NetworkOptions, progress: bool = False) -> "Learner": ...

    @abstractmethod
    def introduce(self) -> dict[str, Any]:
        """Say how the file was understood, and give the same as data."""

    def _column_names(self) -> list[str]:
        return []

    def _running(self, progress: bool) -> dict[str, Any]:
        """The parameters that every estimator has."""
        return {"random_state": self.problem.seed, "n_jobs": self.problem.n_jobs, "progress": progress}

    def naming_options(self) -> AbstractContextManager[None]:
        """Around calls into the library, whose errors name Python's parameters."""
        paths = [self._context.params.get(name) for name in ("formula", "test", "checkpoint")]
        typed = [*self._column_names(), *self.rows.labels, self._source, *filter(None, paths)]
        return naming_options(self._context, typed)

    def splitting(self, folds: Folds) -> "Splitting":
        with self.naming_options():
            return folds.splitting(self.problem.seed)

    @contextmanager
    def working(self) -> Iterator[None]:
        """Around the fits."""
        address = self.problem.scheduler
        with _on_cluster(address) if address else nullcontext(), self.naming_options():
            yield

    def sources(self) -> dict[str, Any]:
        """What a report needs in order to say where its scores come from."""
        return {"test": self._test, "weight": None, "seed": self.problem.seed}

    def trained_by(self) -> dict[str, Any]:
        """How the rows were weighed and split, which `ranvier prune` must do alike."""
        return {}

    def finish(
        self, result: dict[str, Any], report: dict[str, Any], estimator: Any, output: str | None
    ) -> None:
        """Save any `estimator` with its `report`, and say so."""
        from ranvier.storage import save
        from ranvier.workflows.description import describe_model

        result = result | report
        if output:
            save(estimator, output, report=saved_report(report) | {"trained_by": self.trained_by()})
            result |= describe_model(estimator.model_, estimator.progress_)
        if self.problem.as_json:
            terminal.say_json(result | {"saved": output})
        elif output:
            terminal.tell(views.network(result))
            terminal.say(
                f"Saved {output}, trained on all {self.rows.n_in_all:,} {self.noun} of {self._source}."
            )
        else:
            terminal.say("Nothing was saved. To keep a model, add -o MODEL.")


@contextmanager
def _on_cluster(address: str) -> Iterator[None]:
    import joblib

    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask. Install it with: pip install 'dask[distributed]'") from None
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_WAIT_FOR_WORKERS_SECONDS)
        except TimeoutError:
            raise InputError(
                f"The Dask cluster at {address} has no workers. Start one with `dask worker`."
            ) from None
        with joblib.parallel_config(backend="dask", client=client):
            yield


def saved_report(report: dict[str, Any]) -> dict[str, Any]:
    return {key: report[key] for key in report if key not in _NOT_STORED}


def check_paths(inputs: list[str | None], output: str | None, checkpoint: str | None, resume: bool) -> None:
    from ranvier.formats.output import check_output

    if resume and not checkpoint:
        raise InputError("--resume needs the --checkpoint FILE of the run to go on with.")
    if output == "-":
        raise InputError("A model cannot go to standard output. Give -o the name of a file.")
    if output is not None:
        check_output(output, filter(None, inputs))
        if Path(output).suffix.lower() in TABLE_SUFFIXES:
            raise InputError(
                f"{output} is a table's name, but -o saves the model. Use a name such as model.rnv."
            )
    if checkpoint is not None:
        check_output(checkpoint, filter(None, [*inputs, output]))
