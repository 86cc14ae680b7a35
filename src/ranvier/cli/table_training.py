"""What fit, assess, tune and compare do for a table: read it, and make a learner."""

from typing import TYPE_CHECKING, Any

import typer

from ranvier.cli import terminal, views
from ranvier.cli.images import require_table
from ranvier.cli.imports import import_sklearn
from ranvier.cli.model_options import ModelOptions, ProblemOptions
from ranvier.cli.network_options import NetworkOptions
from ranvier.cli.options import Reading
from ranvier.cli.training import Training
from ranvier.errors import InputError

if TYPE_CHECKING:
    from ranvier.data.reading import Note
    from ranvier.workflows.learner import Learner


class TableTraining(Training):
    """A training file, read as the options say, with any `test` file."""

    def __init__(
        self,
        context: typer.Context,
        source: str,
        problem: ProblemOptions,
        reading: Reading,
        test: str | None = None,
        streamed: bool = False,
        scale: bool = True,
    ) -> None:
        if test:
            require_table(context, test)
        if bool(problem.targets) == bool(problem.formula):
            raise InputError("Say what to predict with either --target COLUMN or --formula 'y ~ a + b'.")
        if sum(map(bool, (problem.group, problem.time, problem.time_order))) > 1:
            raise InputError("Give only one of --group, --time and --time-order.")
        options = reading.options()
        import_sklearn()

        from ranvier.data.reading import load_table
        from ranvier.workflows.labelled import read_labelled
        from ranvier.workflows.streaming import Streamer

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
        super().__init__(context, self.data.table.source, problem, self.data.rows, test)
        self._test_notes: tuple[Note, ...] = ()
        if test:
            self.test_rows, self._test_notes = self.data.read_test(test, options)

    def _column_names(self) -> list[str]:
        return [*self.data.table.names, *(field.name for field in self.data.schema.fields)]

    def learner(self, model: ModelOptions, network: NetworkOptions, progress: bool = False) -> "Learner":
        from ranvier.workflows.learner import Learner

        problem, ensemble = self.problem, model.ensemble()
        is_plain = ensemble or (network.parameters() and not model.parameters())
        parameters = network.parameters() | model.parameters()
        parameters |= self._running(progress)
        with self.naming_options():
            kind = model.model or model.threshold_model() or ("mlp" if is_plain else None)
            learner = Learner.for_data(self.data, kind, parameters, problem.positive, problem.threshold)
            return learner.as_ensemble(**ensemble) if ensemble else learner

    def introduce(self) -> dict[str, Any]:
        from ranvier.workflows.description import describe_data

        description = describe_data(self.data)
        if self.problem.as_json:
            terminal.warn_of(self.data.table.notes, self.data.table.source)
        else:
            terminal.tell(views.table_read(description))
            terminal.say()
        terminal.warn_of(self._test_notes, self._test or "")
        return description

    def sources(self) -> dict[str, Any]:
        return super().sources() | {"weight": self.data.weight}

    def trained_by(self) -> dict[str, Any]:
        data = self.data
        options = {"weight": data.weight, "group": data.group, "time": data.time or self.problem.time_order}
        return {name: value for name, value in options.items() if value}
