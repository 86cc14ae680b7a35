"""The steps that fit, assess, tune and compare share: check the paths, read the table, make a learner."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from ranvier.cli import terminal, views
from ranvier.cli.model_options import ModelOptions, Problem
from ranvier.cli.network_options import NetworkOptions, naming_options
from ranvier.cli.options import TABLE_SUFFIXES, Reading
from ranvier.errors import InputError

if TYPE_CHECKING:
    from ranvier.data.reading import Note
    from ranvier.workflows.labelled import Rows
    from ranvier.workflows.learner import Learner

_WAIT_FOR_WORKERS_SECONDS = 60
_NOT_STORED = ("confusion", "candidates")  # They can be large, and say nothing about the saved model.


class Training:
    """A training file, read as the options say, with any `test` file."""

    def __init__(
        self,
        context: typer.Context,
        source: str,
        problem: Problem,
        reading: Reading,
        test: str | None = None,
        streamed: bool = False,
        scale: bool = True,
    ) -> None:
        if bool(problem.targets) == bool(problem.formula):
            raise InputError("Say what to predict with either --target COLUMN or --formula 'y ~ a + b'.")
        if sum(map(bool, (problem.group, problem.time, problem.time_order))) > 1:
            raise InputError("Give only one of --group, --time and --time-order.")
        options = reading.options()

        from ranvier.data.reading import load_table
        from ranvier.workflows.labelled import read_labelled
        from ranvier.workflows.streaming import Streamer

        self._context, self.problem, self._test = context, problem, test
        self.progress = sys.stderr.isatty()
        streamer = Streamer(problem.seed, problem.task)
        self.data = read_labelled(
            source,
            options,
            problem.targets or (),
            problem.task,
            problem.weight,
            problem.formula,
            problem.group,
            problem.time or problem.time_order,
            streamer.load if streamed else load_table,
        )
        if streamed:
            self.data = streamer.complete(self.data, tame=scale)
        self.test_rows: Rows | None = None
        self._test_notes: tuple[Note, ...] = ()
        if test:
            self.test_rows, self._test_notes = self.data.read_test(test, options)

    def naming_options(self) -> AbstractContextManager[None]:
        """Around calls into the library, whose errors name Python's parameters."""
        data, given = self.data, self._context.params
        paths = [given.get(name) for name in ("formula", "test", "checkpoint")]
        typed = [*data.table.names, *data.rows.labels, data.table.source, *filter(None, paths)]
        return naming_options(self._context, [*typed, *(field.name for field in data.schema.fields)])

    def learner(self, model: ModelOptions, network: NetworkOptions, progress: bool = False) -> "Learner":
        from ranvier.workflows.learner import Learner

        problem, ensemble = self.problem, model.ensemble()
        is_plain = ensemble or (network.parameters() and not model.parameters())
        parameters = network.parameters() | model.parameters()
        parameters |= {"random_state": problem.seed, "n_jobs": problem.n_jobs, "progress": progress}
        with self.naming_options():
            kind = model.model or ("mlp" if is_plain else None)
            learner = Learner.for_data(self.data, kind, parameters, problem.positive, problem.threshold)
            return learner.as_ensemble(**ensemble) if ensemble else learner

    def introduce(self) -> dict[str, Any]:
        """Say how the file was understood, and give the same as data."""
        from ranvier.workflows.description import describe_data

        description = describe_data(self.data)
        if self.problem.as_json:
            terminal.warn_of(self.data.table.notes, self.data.table.source)
        else:
            views.say_data(description)
            terminal.say()
        terminal.warn_of(self._test_notes, self._test or "")
        return description

    @contextmanager
    def working(self) -> Iterator[None]:
        """Around the fits."""
        address = self.problem.scheduler
        with _on_cluster(address) if address else nullcontext(), self.naming_options():
            yield

    def sources(self) -> dict[str, Any]:
        """What a report needs in order to say where its scores come from."""
        return {"test": self._test, "weight": self.data.weight, "seed": self.problem.seed}

    def finish(
        self, result: dict[str, Any], report: dict[str, Any], estimator: Any, output: str | None
    ) -> None:
        """Save any `estimator` with its `report`, and say so."""
        from ranvier.storage import save
        from ranvier.workflows.description import describe_model

        result = result | report
        if output:
            save(estimator, output, report={key: report[key] for key in report if key not in _NOT_STORED})
            result |= describe_model(estimator.model_, estimator.progress_)
        if self.problem.as_json:
            terminal.say_json(result | {"saved": output})
        elif output:
            views.say_network(result)
            n_rows, source = self.data.rows.n_in_all, self.data.table.source
            terminal.say(f"Saved {output}, trained on all {n_rows:,} rows of {source}.")
        else:
            terminal.say("Nothing was saved. To keep a model, add -o MODEL.")


@contextmanager
def _on_cluster(address: str) -> Iterator[None]:
    import joblib

    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask. Install it with: pip install 'ranvier[dask]'") from None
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
