"""What fit and assess do differently for images."""

from typing import TYPE_CHECKING, Any

import typer

from ranvier.cli import images, terminal, views
from ranvier.cli.command import refuse_options
from ranvier.cli.images import NOT_FOR_IMAGES, ImageFiles, ImageOptions
from ranvier.cli.imports import import_sklearn
from ranvier.cli.model_options import ModelOptions, ProblemOptions
from ranvier.cli.network_options import NetworkOptions
from ranvier.cli.options import Reading
from ranvier.cli.training import Training
from ranvier.errors import InputError

if TYPE_CHECKING:
    from ranvier.workflows.learner import Learner

_OF_THE_PROBLEM = ("seed", "n_jobs", "scheduler", "as_json", "positive", "threshold")


class ImageTraining(Training):
    """Labelled images, with any others to `test` on."""

    noun = "images"

    def __init__(
        self,
        context: typer.Context,
        source: str,
        problem: ProblemOptions,
        reading: Reading,
        files: ImageFiles,
        options: ImageOptions,
        test: str | None = None,
        test_labels: str | None = None,
    ) -> None:
        refuse_options(context, NOT_FOR_IMAGES, problem, reading, allowed=_OF_THE_PROBLEM)
        import_sklearn()

        from ranvier.workflows.labelled_images import describe_images, image_rows

        found = images.read(source, files.labels, files.key, is_new=False)
        rows, self._options = image_rows(found, source, "--labels"), options
        super().__init__(context, source, problem, rows, test)
        self.file_names = images.file_names(found)
        self._description = describe_images(found, rows, source)
        if test:
            self.test_rows = image_rows(images.read(test, test_labels), test, "--test-labels", rows.labels)

    def learner(self, model: ModelOptions, network: NetworkOptions, progress: bool = False) -> "Learner":
        from ranvier.estimators.convnet.estimator import ConvNetClassifier
        from ranvier.network.layers import Dense
        from ranvier.workflows.learner import Learner

        estimator, problem = ConvNetClassifier(), self.problem
        allowed = (*estimator.get_params(), "hidden_layer_sizes")
        refuse_options(self._context, NOT_FOR_IMAGES, model, network, allowed=allowed)
        parameters = network.parameters() | self._options.parameters() | self._running(progress)
        if (sizes := parameters.pop("hidden_layer_sizes", None)) is not None:
            if "architecture" in parameters:
                raise InputError("Give either --architecture, or --hidden for dense layers alone.")
            sizes = sizes if isinstance(sizes, tuple) else (sizes,)
            parameters["architecture"] = [Dense(units, "relu") for units in sizes]
        with self.naming_options():
            return Learner.of(estimator, self.rows, None, parameters, problem.positive, problem.threshold)

    def introduce(self) -> dict[str, Any]:
        if not self.problem.as_json:
            terminal.tell(views.images_read(self._description))
            terminal.say()
        return self._description
