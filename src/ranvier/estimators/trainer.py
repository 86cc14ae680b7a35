"""Fitting, shared by the two MLP estimators."""

import warnings
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import joblib
import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from ranvier import limits
from ranvier.data.encoder import Encoder, Raw
from ranvier.data.scaling import Scaling
from ranvier.data.targets import Decoder
from ranvier.engine.codes import Loss
from ranvier.engine.examples import Examples
from ranvier.errors import InputError
from ranvier.estimators import options
from ranvier.estimators.answers import Answers
from ranvier.estimators.checks import Allowed, check_parameters
from ranvier.estimators.dataset import Dataset, hold_out, merge_duplicates, scorer
from ranvier.estimators.watchers import print_iteration, progress_bar
from ranvier.estimators.weights import OneNetwork
from ranvier.model import Model
from ranvier.network.initialise import random_network
from ranvier.network.layers import Dense
from ranvier.network.network import Architecture, Network
from ranvier.solvers import solve
from ranvier.solvers.monitor import Watcher
from ranvier.solvers.problem import Problem, Sample
from ranvier.solvers.progress import Progress
from ranvier.solvers.recipe import STOCHASTIC, Recipe, float_type

if TYPE_CHECKING:
    from ranvier.formats.checkpoint import Checkpoint

_NO_BEARING_ON_WEIGHTS = ("verbose", "progress", "callback", "n_jobs")
# Weights, moments, their flat copies, the best weights and the like.
_COPIES_OF_WEIGHTS = {True: 13, False: 45}


class Trainer(options.Options, OneNetwork):
    _rules: ClassVar[dict[str, Allowed]] = options.RULES

    # What the classifier and the regressor each supply.

    def _read_answers(self, y: Any, n_rows: int) -> Answers:
        raise NotImplementedError

    def _decoder(self, data: Dataset, previous: Decoder | None, classes: Any) -> Decoder:
        raise NotImplementedError

    def _loss(self, decoder: Any) -> tuple[Loss, float, float]:
        """The loss, its parameter, and the factor that puts it in the targets' units."""
        raise NotImplementedError

    def _row_weights(
        self, data: Dataset, decoder: Any, targets: np.ndarray, training: np.ndarray
    ) -> np.ndarray | None:
        return data.weights

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        checkpoint: "Checkpoint | None" = None,
    ) -> Self:
        """Train on `X` (rows, columns) and `y` (rows,) or (rows, targets).

        `X` is an array, a sparse matrix or a data frame, and may have blanks and text. `X_val` and
        `y_val` are validation rows, to use in place of a hold-out from `X`. With a `checkpoint`,
        training is saved as it goes, and can be resumed.
        """
        if (X_val is None) != (y_val is None):
            raise InputError("X_val and y_val must be given together.")
        data = Dataset.read(X, y, sample_weight, self._read_answers)
        validation = None if X_val is None else Dataset.read(X_val, y_val, None, self._read_answers)
        return self._fit(data, validation, checkpoint)

    def _take_weights(
        self, coefs: Sequence[Any], intercepts: Sequence[Any], decoder: Callable[[int], Decoder]
    ) -> Self:
        shapes = [np.shape(matrix) for matrix in coefs]
        if not shapes or {len(shape) for shape in shapes} != {2}:
            raise InputError(f"coefs must be a list of matrices, (units below, units); got shapes {shapes}.")
        self.scale, self.hidden_layer_sizes = False, tuple(shape[1] for shape in shapes[:-1])
        check_parameters(self, self._rules)
        architecture = Architecture(shapes[0][0], (*self._hidden_layers(()), Dense(shapes[-1][1])))
        encoder = Encoder(None, Scaling.none(architecture.n_inputs), np.empty(0, np.int64))
        model = Model(
            encoder, Network(architecture, np.zeros(architecture.n_weights)), decoder(shapes[-1][1])
        )
        self._restore(model.with_unscaled_layers(coefs, intercepts), Progress(_draw_seed(self.random_state)))
        return self

    def _can_fit_partially(self) -> bool:
        if self.solver not in ("auto", *STOCHASTIC):
            raise AttributeError(f"partial_fit needs a stochastic solver, and {self.solver} is not one.")
        return True

    def _fit(
        self,
        data: Dataset,
        validation: Dataset | None = None,
        checkpoint: "Checkpoint | None" = None,
        incremental: bool = False,
        classes: Any = None,
    ) -> Self:
        check_parameters(self, self._rules)
        if incremental and self.early_stopping is True:
            raise InputError("partial_fit does not support early_stopping=True.")
        previous = self.model_ if (incremental or self.warm_start) and self.__sklearn_is_fitted__() else None
        solver = self._choose_solver(len(data.y), incremental)
        raw = self._read(data.X) if previous else Raw.infer(data.X)
        if solver not in STOCHASTIC:
            raw, data = merge_duplicates(raw, data)
        if previous:
            progress = self.progress_.next_call(moments=incremental and solver == self.progress_.solver)
            encoder = previous.encoder.revised(raw, data.weights)
        else:
            progress = Progress(_draw_seed(self.random_state))
            encoder = Encoder.fit(raw, data.weights, self.scale)
        if checkpoint:
            progress = checkpoint.begin(self._fingerprint(raw, data, validation, encoder, previous), progress)
        decoder = self._decoder(data, previous and previous.decoder, classes)
        network = self._starting_network(encoder.n_inputs, decoder.n_outputs, solver, previous, progress.seed)
        model = Model(encoder, network, decoder)

        share = 0 if validation or incremental else self._held_out_share(solver, len(data.y))
        problem = self._problem(model, raw, data, validation, share, progress.seed)
        recipe = self._recipe(solver, problem.training.rows.size, problem.validation is not None, incremental)
        trained = self._solve(model, problem, recipe, progress, checkpoint)
        self._restore(replace(model, network=trained), progress)
        if progress.cut_short and not incremental and (self.max_iter or "max_fun" in progress.stopped):
            warnings.warn(
                f"Training had not converged when {progress.stopped}.", ConvergenceWarning, stacklevel=3
            )
        return self

    def _fingerprint(
        self, raw: Raw, data: Dataset, validation: Dataset | None, encoder: Encoder, previous: Model | None
    ) -> str:
        """The same for two fits exactly when one may go on where the other stopped."""
        settings = {
            name: value for name, value in self.get_params().items() if name not in _NO_BEARING_ON_WEIGHTS
        }
        judging = validation and (encoder.read(validation.X), validation.y)
        return joblib.hash(
            [settings, raw.values, data.y, data.weights, judging, previous and previous.network.weights]
        )

    def _starting_network(
        self, n_inputs: int, n_outputs: int, solver: str, previous: Model | None, seed: int
    ) -> Network:
        sizes = previous.network.architecture.sizes if previous else None
        hidden = self._hidden_layers(sizes[1:-1] if sizes else options.T.get("hidden", (128, 128)))
        architecture, dtype = Architecture(n_inputs, (*hidden, Dense(n_outputs))), float_type(solver)
        limits.require_memory(
            architecture.n_weights * dtype.itemsize * _COPIES_OF_WEIGHTS[solver in STOCHASTIC],
            f"Training {architecture.n_weights:,} weights with {solver}",
            "Use smaller layers or fewer inputs.",
        )
        if previous is None:
            return random_network(architecture, dtype, np.random.default_rng([seed, 0]))
        if architecture.sizes != sizes:
            raise InputError(
                f"Training can only go on with the same layer sizes, {sizes}; got {architecture.sizes}."
            )
        return Network(architecture, previous.network.weights.astype(dtype))

    def _problem(
        self, model: Model, raw: Raw, data: Dataset, validation: Dataset | None, share: float, seed: int
    ) -> Problem:
        encoder, decoder, dtype = model.encoder, model.decoder, model.network.dtype
        loss, parameter, loss_unit = self._loss(decoder)
        targets = decoder.encode(data.y)
        held = np.zeros(raw.n_rows, bool)
        if share * raw.n_rows >= 2:
            strata = targets[:, 0] if data.y.ndim == 1 else None
            held = hold_out(strata, raw.n_rows, share, np.random.default_rng([seed, 1]))
        rows = np.flatnonzero(~held)

        # The engine takes weights that average 1, so that a learning rate means the same with any of them.
        weights = self._row_weights(data, decoder, targets, targets)
        unit = 1.0 if weights is None else float(weights[rows].mean())
        if not unit > 0:
            raise InputError("Every training row has a weight of zero. Check class_weight.")

        def examples(raw: Raw, targets: np.ndarray, weights: np.ndarray | None) -> Examples:
            scaled = None if weights is None else (weights / unit).astype(dtype)
            return Examples(
                encoder.encode(raw, dtype), targets.astype(dtype, order="C"), loss, parameter, scaled
            )

        training = Sample(examples(raw, targets, weights), rows)
        judging = Sample(training.examples, np.flatnonzero(held))
        if validation:
            wanted = decoder.encode(validation.y)
            given = examples(
                encoder.read(validation.X), wanted, self._row_weights(validation, decoder, wanted, targets)
            )
            judging = Sample(given, np.arange(len(wanted)))
        problem = Problem(model.network, training, weight_unit=unit, loss_unit=loss_unit, n_jobs=self.n_jobs)
        return (
            replace(problem, validation=judging, score=scorer(judging, decoder))
            if judging.weight
            else problem
        )

    def _solve(
        self,
        model: Model,
        problem: Problem,
        recipe: Recipe,
        progress: Progress,
        checkpoint: "Checkpoint | None",
    ) -> Network:
        def call_back(progress: Progress) -> object:
            self._restore(
                replace(model, network=model.network.with_weights(progress.arrays["weights"])), progress
            )
            return self.callback and self.callback(self)

        watchers: list[Watcher] = [print_iteration] if self.verbose else []
        if self.callback:
            watchers.append(call_back)
        if checkpoint:
            watchers.append(checkpoint.save_if_due)
        with ExitStack() as stack:
            if self.progress:
                watchers.append(stack.enter_context(progress_bar(recipe.max_iter)))
            network = solve(problem, recipe, progress, watchers)
        if checkpoint:
            checkpoint.save(progress)
        if self.verbose:
            print(f"Training stopped because {progress.stopped}.")
        return network

    def _restore(self, model: Model, progress: Progress) -> None:
        """Become the fitted estimator that has this model and this record of training."""
        self._hold(model)
        self.progress_ = progress
        self.solver_, self.stop_reason_ = progress.solver, progress.stopped
        self.n_iter_, self.t_, self.best_iteration_ = (
            progress.iterations,
            progress.rows_seen,
            progress.kept_iteration,
        )
        self.loss_curve_ = progress.losses
        self.loss_ = progress.losses[-1] if progress.losses else np.nan
        self.validation_loss_curve_ = progress.validation_losses or None
        self.validation_scores_ = progress.validation_scores or None
        validated = progress.judge != "training_loss"
        self.best_loss_ = None if validated else min(progress.losses, default=np.inf)
        since_kept = len(progress.losses) - progress.kept_iteration
        self.best_validation_score_ = progress.validation_scores[-1 - since_kept] if validated else None


def _draw_seed(random_state: Any) -> int:
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**32))
    if isinstance(random_state, int | np.integer):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**32, dtype=np.int64))
