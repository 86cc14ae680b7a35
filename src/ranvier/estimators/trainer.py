"""Fitting, shared by the two MLP estimators."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import joblib
import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ranvier.data.encoder import Encoder
from ranvier.data.raw import Raw
from ranvier.data.scaling import Scaling
from ranvier.data.schema import Schema
from ranvier.data.splits import hold_out
from ranvier.data.targets import Decoder
from ranvier.data.wild_values import without_wild_values
from ranvier.engine.team import TEAM
from ranvier.errors import InputError
from ranvier.estimators import defaults
from ranvier.estimators.checks import Allowed, check_parameters, draw_seed
from ranvier.estimators.class_weights import weigh_classes
from ranvier.estimators.dataset import Dataset, merge_duplicates
from ranvier.estimators.options import RULES, Options
from ranvier.estimators.problems import LossChoice, Part, build_problem
from ranvier.estimators.stored import Stored
from ranvier.estimators.watchers import watched_solve
from ranvier.estimators.weights import OneNetwork, frozen_mask
from ranvier.formats.checkpoint import Checkpoint
from ranvier.model import Model
from ranvier.network.initialise import random_network
from ranvier.network.network import Architecture, Network, Parts
from ranvier.solvers import bayes, is_second_order, memory_needed, require_room
from ranvier.solvers.growing import grow
from ranvier.solvers.penalty_search import best_penalty
from ranvier.solvers.problem import Problem
from ranvier.solvers.progress import Progress
from ranvier.solvers.recipe import STOCHASTIC, Recipe, float_type

_NO_BEARING_ON_WEIGHTS = ("verbose", "progress", "callback", "n_jobs")
# Separate streams of random numbers from one seed.
_WEIGHTS, _HOLD_OUT, _RESTARTS = range(3)


class Trainer(Options, OneNetwork):
    _rules: ClassVar[dict[str, Allowed]] = RULES

    # What the classifier and the regressor each supply.

    def _squared_outputs(self, data: Dataset) -> int:
        return 0

    def _decoder(self, data: Dataset, previous: Any, classes: Any) -> Decoder:
        raise NotImplementedError

    def _loss(self, decoder: Any) -> LossChoice:
        raise NotImplementedError

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        groups: Any = None,
        checkpoint: Checkpoint | None = None,
        schema: Schema | None = None,
        stored: Stored | None = None,
    ) -> Self:
        """Train on `X` (rows, columns) and `y` (rows,) or (rows, targets).

        `X` is an array, a sparse matrix or a data frame, and may have blanks and text. `X_val` and
        `y_val` are validation rows, to use in place of a hold-out from `X`, which keeps rows of the same
        value in `groups` on one side. With a `checkpoint`, training is saved as it goes, and can be
        resumed. A `schema` says what the columns of `X` mean, which is otherwise inferred. `stored` is for
        `ranvier fit`: the rest of a table that `X` is a sample of.
        """
        if (X_val is None) != (y_val is None):
            raise InputError("X_val and y_val must be given together.")
        data = Dataset.read(X, y, sample_weight, self._read_answers, groups)._replace(stored=stored)
        data.warn_of_blank_targets()
        validation = None if X_val is None else Dataset.read(X_val, y_val, None, self._read_answers)
        return self._fit(data, validation, checkpoint, schema)

    def _can_fit_partially(self) -> bool:
        if self.solver not in ("auto", *STOCHASTIC):
            raise AttributeError(f"partial_fit needs a stochastic solver, and {self.solver} is not one.")
        return True

    def _fit(
        self,
        data: Dataset,
        validation: Dataset | None = None,
        checkpoint: Checkpoint | None = None,
        schema: Schema | None = None,
        incremental: bool = False,
        classes: Any = None,
    ) -> Self:
        check_parameters(self, self._rules)
        if incremental and self.early_stopping is True:
            raise InputError("partial_fit does not support early_stopping=True.")
        if defaults.grows(self) and (
            self.frozen is not None or data.stored or (incremental and not self.__sklearn_is_fitted__())
        ):
            raise InputError("Growing needs `fit` with all rows in memory, and no frozen weights.")
        previous = self.model_ if (incremental or self.warm_start) and self.__sklearn_is_fitted__() else None
        raw, data = data.to_learn(previous, schema, incremental, type(self).__name__)
        if self.scale:
            raw = without_wild_values(raw, data.y, getattr(self, "loss", ""))
        size = defaults.Size(raw.n_rows, raw.n_inputs, self._squared_outputs(data))
        solver = defaults.choose_solver(
            self, size, incremental or bool(data.stored), self.hidden_layer_sizes_ if previous else None
        )
        if solver not in STOCHASTIC:
            raw, data = merge_duplicates(raw, data)

        progress = self._going_on(solver, incremental) if previous else Progress(draw_seed(self.random_state))
        if checkpoint:
            progress = checkpoint.begin(self._fingerprint(raw, data, validation, previous), progress)
        model = self._starting_model(raw, data, classes, solver, previous, progress.seed)
        if defaults.grows(self) and not previous:
            model = self._grown(model, raw, data, validation, solver, progress.seed)
        if checkpoint:
            checkpoint.check_network(model.network, progress)

        share = 0 if incremental else defaults.held_out_share(self, solver, raw.n_rows)
        problem = self._problem(model, raw, data, validation, share, progress.seed, incremental)
        if previous and (matching := model.matching(previous)):
            # New rows moved the scaling. Keep the answers so far, unless the old weights suit them better.
            problem = replace(problem, network=min(problem.network, matching, key=problem.training.loss))
        recipe = defaults.recipe(self, solver, problem, incremental)
        if defaults.searches_penalty(self, solver, problem):
            if not previous:
                recipe = replace(
                    recipe,
                    alpha=best_penalty(problem, recipe, np.random.default_rng([progress.seed, _HOLD_OUT])),
                )
            elif self.solver_ == solver:  # Its weights have seen every row, so the last penalty stands.
                recipe = replace(recipe, alpha=self.progress_.state.get("alpha", recipe.alpha))
        attempts = 1 if previous or incremental else self.n_init
        with self._all_or_nothing():  # A callback is shown the estimator in mid-training.
            self._restore(*self._best_attempt(model, problem, recipe, progress, attempts, checkpoint))
        if self.progress_.cut_short and not incremental and (self.max_iter or "max_fun" in self.stop_reason_):
            warnings.warn(
                f"Training had not converged when {self.stop_reason_}.", ConvergenceWarning, stacklevel=3
            )
        return self

    def _grown(
        self, model: Model, raw: Raw, data: Dataset, validation: Dataset | None, solver: str, seed: int
    ) -> Model:
        """With the hidden layers as wide as is of use, and trained so far."""
        problem = self._problem(
            model, raw, data, validation, defaults.share_to_grow_by(self, raw.n_rows), seed
        )

        def recipe_for(problem: Problem) -> Recipe:
            require_room(solver, problem.network.architecture)
            judged = problem if solver in STOCHASTIC else replace(problem, validation=None)
            return defaults.recipe(self, solver, judged, incremental=False)

        return replace(model, network=grow(problem, recipe_for, seed))

    def _going_on(self, solver: str, incremental: bool) -> Progress:
        """The record to continue. As in scikit-learn, only `partial_fit` keeps the solver's own state."""
        last, same_solver = self.progress_, incremental and solver == self.solver_
        progress = last.next_call(moments=same_solver)
        if same_solver and self.learning_rate == "adaptive" and last.judge == "training_loss":
            return replace(progress, best=last.best, stale=last.stale, slowdown=last.slowdown)
        return progress

    def _fingerprint(
        self, raw: Raw, data: Dataset, validation: Dataset | None, previous: Model | None
    ) -> str:
        """The same for two fits exactly when one may go on where the other stopped."""
        settings = {
            name: value for name, value in self.get_params().items() if name not in _NO_BEARING_ON_WEIGHTS
        }
        judging = validation and (Raw.of(validation.X, raw.schema).values, validation.y)
        return joblib.hash(
            [settings, raw.values, data.y, data.weights, judging, previous and previous.network.weights]
            + ([] if data.groups is None else [data.groups])
        )

    def _starting_model(
        self, raw: Raw, data: Dataset, classes: Any, solver: str, previous: Model | None, seed: int
    ) -> Model:
        if previous is None:
            encoder, decoder = data.encoder(raw, self.scale), self._decoder(data, None, classes)
        else:
            encoder = previous.encoder.revised(raw, data.weights)
            decoder = self._decoder(data, previous.decoder, classes)
            # A new scaling would change what frozen weights do, and bring pruned biases back.
            if self.frozen is not None or previous.network.pruned is not None:
                encoder, decoder = previous.encoder, previous.decoder
        sizes_so_far = self.hidden_layer_sizes_ if previous else None
        architecture = defaults.architecture(self, solver, encoder.n_inputs, decoder.n_outputs, sizes_so_far)
        require_room(solver, architecture)
        if previous is None:
            return Model(encoder, self._random_network(architecture, solver, seed), decoder)
        if architecture.shapes != previous.network.architecture.shapes:
            raise InputError(
                f"Training can only go on with the same connections and hidden layers, {sizes_so_far}; "
                f"got {architecture.sizes[1:-1]} with skip={self.skip}."
            )
        weights = previous.network.weights.astype(float_type(solver))
        return Model(encoder, Network(architecture, weights, previous.network.pruned), decoder)

    def _random_network(self, architecture: Architecture, solver: str, seed: int) -> Network:
        random = np.random.default_rng([seed, _WEIGHTS])
        return random_network(architecture, float_type(solver), random, spread=is_second_order(solver))

    def _problem(
        self,
        model: Model,
        raw: Raw,
        data: Dataset,
        validation: Dataset | None,
        share: float,
        seed: int,
        incremental: bool = False,
    ) -> Problem:
        decoder = model.decoder
        training = Part(raw, decoder.encode(data.y), data.weights)
        judged: Part | np.ndarray | None = None
        if validation:
            wanted = validation.with_target_order(decoder.names).y
            judged = Part(model.encoder.read(validation.X), decoder.encode(wanted), None)
            judged = weigh_classes(self._class_weight, decoder, judged, training)
        elif share * raw.n_rows >= 2:
            strata = training.encoded[:, 0] if data.y.ndim == 1 else None
            judged = hold_out(data.units(raw), strata, share, np.random.default_rng([seed, _HOLD_OUT]))
        training = weigh_classes(self._class_weight, decoder, training, data.to_balance(decoder, training))
        # Class weights would cancel against their own mean in a batch that holds just one class.
        usual = None if not incremental else 1.0 if data.weights is None else float(data.weights.mean())
        problem = build_problem(model, self._loss(decoder), training, judged, self.n_jobs, usual)
        if data.stored:
            loss = problem.training.examples.loss
            stored = data.stored.windows(
                model.encoder, decoder, loss, problem.weight_unit, self._class_weight, problem.training.rows
            )
            problem = replace(problem, stored=stored)
        return replace(problem, frozen=frozen_mask(model.network.architecture, self.frozen))

    def _best_attempt(
        self,
        model: Model,
        problem: Problem,
        recipe: Recipe,
        first: Progress,
        attempts: int,
        checkpoint: Checkpoint | None,
    ) -> tuple[Model, Progress]:
        """Train from the model's weights, and from `attempts` - 1 other random ones."""

        def attempt(number: int) -> tuple[Model, Progress]:
            if number == 0:
                return self._train(model, problem, recipe, first, checkpoint)
            progress = Progress(draw_seed(np.random.default_rng([first.seed, _RESTARTS, number])))
            network = self._random_network(model.network.architecture, recipe.solver, progress.seed)
            if checkpoint:
                progress = checkpoint.begin(f"restart {progress.seed}", progress)
                checkpoint.check_network(network, progress)
            return self._train(model, replace(problem, network=network), recipe, progress, checkpoint)

        # These follow one fit at a time.
        watched = checkpoint or self.callback or self.verbose or self.progress
        size = memory_needed(recipe.solver, model.network.architecture)
        results = TEAM.map(attempt, range(attempts), 1 if watched else self.n_jobs, size)
        model, progress = min(results, key=lambda result: result[1].demerit)
        return model, replace(progress, seed=first.seed)  # A warm start must hold out the same rows.

    def _train(
        self,
        model: Model,
        problem: Problem,
        recipe: Recipe,
        progress: Progress,
        checkpoint: Checkpoint | None,
    ) -> tuple[Model, Progress]:
        def call_back(progress: Progress) -> object:
            self._restore(
                replace(model, network=model.network.with_weights(progress.arrays["weights"])), progress
            )
            return self.callback and self.callback(self)

        callbacks = [call_back] if self.callback else []
        network = watched_solve(self, problem, recipe, progress, checkpoint, callbacks)
        trained = replace(model, network=network)
        if self.verbose:
            print(f"Training stopped because {progress.stopped}.")
        if recipe.solver == "bayes":
            trained = trained.with_posterior(bayes.posterior(problem, trained.network, progress))
        return trained, progress

    def _take_weights(
        self, coefs: Sequence[Any], intercepts: Sequence[Any], decoder: Callable[[int], Decoder]
    ) -> Self:
        shapes = [np.shape(matrix) for matrix in coefs]
        if not shapes or {len(shape) for shape in shapes} != {2}:
            raise InputError(f"coefs must be a list of matrices, (units below, units); got shapes {shapes}.")
        n_inputs, n_outputs = shapes[0][0], shapes[-1][1]
        self.scale, self.hidden_layer_sizes = False, tuple(shape[1] for shape in shapes[:-1])
        check_parameters(self, self._rules)
        architecture = defaults.architecture(self, self.solver, n_inputs, n_outputs, None)
        encoder = Encoder(None, Scaling.none(n_inputs), np.empty(0, np.int64))
        model = Model(encoder, Network(architecture, np.zeros(architecture.n_weights)), decoder(n_outputs))
        parts = Parts(list(coefs), list(intercepts), [np.zeros((n_inputs, n_outputs))] * architecture.skip)
        self._restore(model.with_unscaled_weights(parts), Progress(draw_seed(self.random_state)))
        return self
