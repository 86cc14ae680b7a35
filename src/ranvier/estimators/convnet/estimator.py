"""The scikit-learn contract around a network for images."""

import math
import warnings
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, Self

import joblib
import numpy as np

from ranvier.data.images.arrays import Images, as_images
from ranvier.data.images.encoder import ImageEncoder, is_one_ink
from ranvier.data.raw import Raw
from ranvier.data.targets import Classes, usual_loss
from ranvier.engine.warp import Distortion
from ranvier.errors import DataWarning, InputError
from ranvier.estimators import checks
from ranvier.estimators.answers import read_labels
from ranvier.estimators.base import Classifier
from ranvier.estimators.class_weights import CLASS_WEIGHT, weigh_classes
from ranvier.estimators.convnet import architectures
from ranvier.estimators.convnet.augmentation import AUGMENT, choose_distortion
from ranvier.estimators.convnet.recipes import recipe_for
from ranvier.estimators.dataset import Dataset
from ranvier.estimators.problems import LossChoice, Part, build_problem
from ranvier.estimators.watchers import watched_solve
from ranvier.formats.checkpoint import Checkpoint
from ranvier.model import Model
from ranvier.network.image_layers import ImageLayer
from ranvier.network.initialise import image_network
from ranvier.network.layers import Dense
from ranvier.solvers import require_room
from ranvier.solvers.problem import Problem
from ranvier.solvers.progress import Progress
from ranvier.solvers.recipe import STOCHASTIC, float_type

# Smoothed labels teach a network to hedge. This undoes that about rightly, for few images or many.
_SHARPENING = 4
_LAYERS = checks.Allowed(
    "a list of Convolution, MaxPool, AveragePool and Dense layers",
    lambda value: (
        isinstance(value, list | tuple) and all(isinstance(item, ImageLayer | Dense) for item in value)
    ),
)
_PAIR = checks.Allowed(
    "two such, (height, width)",
    lambda value: isinstance(value, list | tuple) and len(value) == 2 and all(map(checks.COUNT.holds, value)),
)


@dataclass(repr=False, eq=False)
class ConvNetClassifier(Classifier):
    """A convolutional network for small images, grey or colour. docs/images.md describes the parameters.

    `X` is (images, height, width) or (images, height, width, channels), and `y` is (images,).

    >>> from sklearn.datasets import load_digits
    >>> digits = load_digits()
    >>> model = ConvNetClassifier(random_state=0).fit(digits.images[:300], digits.target[:300])
    >>> model.predict(digits.images[300:303]).tolist()
    [7, 3, 5]
    """

    architecture: Any = "compact"
    _: KW_ONLY
    image_size: Any = None
    augment: Any = "auto"
    deskew: bool = False
    solver: str = "adamw"
    max_iter: int | None = None
    batch_size: int | None = None
    learning_rate_init: float | None = None
    weight_decay: float | None = None
    label_smoothing: float = 0.1
    class_weight: dict[Any, float] | str | None = None
    random_state: Any = None
    verbose: bool | int = False
    progress: bool = False
    n_jobs: int | None = None

    _rules: ClassVar[dict[str, checks.Allowed]] = {
        "architecture": checks.one_of(architectures.NAMES) | _LAYERS,
        "image_size": checks.NONE | checks.COUNT | _PAIR,
        "augment": AUGMENT,
        "deskew": checks.FLAG,
        "solver": checks.one_of([*STOCHASTIC, "lbfgs"]),
        "max_iter": checks.NONE | checks.COUNT,
        "batch_size": checks.NONE | checks.COUNT,
        "learning_rate_init": checks.NONE | checks.POSITIVE,
        "weight_decay": checks.NONE | checks.NOT_NEGATIVE,
        "label_smoothing": checks.SHARE,
        "class_weight": CLASS_WEIGHT,
        "random_state": checks.SEED,
        "verbose": checks.FLAG | checks.INTEGER,
        "progress": checks.FLAG,
        "n_jobs": checks.JOBS,
    }

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = False
        tags.input_tags.three_d_array = True
        return tags

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        checkpoint: Checkpoint | None = None,
    ) -> Self:
        """Train on images `X` and their classes `y`.

        `X` is (n, height, width) or (n, height, width, channels), a list of images of any sizes, or a
        matrix of flattened square images. `X_val` and `y_val` are scored after each epoch, and change
        nothing. With a `checkpoint`, training is saved as it goes, and can be resumed.
        """
        checks.check_parameters(self, self._rules)
        if (X_val is None) != (y_val is None):
            raise InputError("X_val and y_val must be given together.")
        data = Dataset.of(_unflattened(as_images(X)), y, sample_weight, read_labels)
        progress = Progress(checks.draw_seed(self.random_state))
        if checkpoint:
            settings = {**self.get_params(), "verbose": None, "progress": None, "n_jobs": None}
            progress = checkpoint.begin(joblib.hash([settings, *data]), progress)
        model = self._starting_model(data, progress.seed)
        if checkpoint:
            checkpoint.check_network(model.network, progress)
        problem = self._problem(model, data, X_val, y_val, progress)
        recipe = recipe_for(self, len(data.y))
        network = watched_solve(self, problem, recipe, progress, checkpoint)
        self._restore(replace(model, network=network.sharpened(self._sharpness)), progress)
        return self

    @property
    def _sharpness(self) -> float:
        return 1 + _SHARPENING * self.label_smoothing

    def _starting_model(self, data: Dataset, seed: int) -> Model:
        decoder = Classes.fit(data.y, data.names)
        shape = architectures.image_shape(self.architecture, self.image_size, data.X)
        if shape[2] == 3 and is_one_ink(data.X, shape, data.y):
            shape = *shape[:2], 1
        architecture = architectures.build(self.architecture, shape, decoder.n_outputs)
        require_room(self.solver, architecture)
        network = image_network(architecture, float_type(self.solver), np.random.default_rng(seed))
        return Model(ImageEncoder.of(data.X, shape, bool(self.deskew)), network, decoder)

    def _problem(self, model: Any, data: Dataset, X_val: Any, y_val: Any, progress: Progress) -> Problem:
        decoder, validation = model.decoder, None
        plain = Part(Raw(data.X, len(data.X), None), decoder.encode(data.y), data.weights)
        if X_val is not None:
            raw = model.encoder.read(X_val, type(self).__name__)
            held = Dataset.of(raw.values, y_val, None, read_labels).with_target_order(decoder.names)
            validation = Part(Raw(held.X, len(held.X), None), decoder.encode(held.y), None)
        training = weigh_classes(self.class_weight, decoder, plain, plain)
        loss = LossChoice(usual_loss(decoder), self.label_smoothing)
        problem = build_problem(model, loss, training, validation, self.n_jobs)

        inputs, distortion = problem.training.examples.inputs, Distortion()
        if self.solver in STOCHASTIC:
            images = inputs.values.reshape(-1, *model.encoder.shape)
            distortion = choose_distortion(self.augment, model.encoder, images, plain.encoded)
        elif self.augment and self.augment not in ("auto", True):
            raise InputError(
                f"augment needs one of the solvers {', '.join(STOCHASTIC)}; got {self.solver!r}."
            )
        progress.state |= {name: float(size) for name, size in distortion._asdict().items()}
        return distorted(problem, distortion)

    def _restore(self, model: Any, progress: Progress) -> None:
        if not isinstance(model, Model) or not isinstance(model.encoder, ImageEncoder):
            raise InputError(f"A {type(self).__name__} has one network, which takes images.")
        super()._restore(model, progress)
        self.layers_, self.image_shape_ = model.network.architecture.layers, model.encoder.shape
        self.augment_ = {name: progress.state.get(name, 0.0) for name in Distortion._fields}
        self._restore_curves(progress)


def distorted(problem: Problem, distortion: Distortion) -> Problem:
    """With training steps that see each image changed a little."""
    examples = problem.training.examples
    assert examples.inputs.pixels
    inputs = examples.inputs._replace(pixels=examples.inputs.pixels._replace(distortion=distortion))
    return replace(problem, training=replace(problem.training, examples=examples._replace(inputs=inputs)))


def _unflattened(images: np.ndarray) -> Images:
    if images.ndim != 2:
        return images
    if (side := math.isqrt(width := images.shape[1])) ** 2 == width:
        return images.reshape(-1, side, side, 1)
    warnings.warn(
        f"Rows of {width:,} values make no square, so each is taken as an image one pixel high. "
        "Reshape X to (n, height, width) or (n, height, width, channels).",
        DataWarning,
        stacklevel=3,
    )
    return images[:, None, :, None]
