"""What pruning needs of each kind of estimator: its objective, and how it learns from scratch and anew."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from ranvier.data.raw import Raw
from ranvier.data.targets import Classes
from ranvier.data.wild_values import without_wild_values
from ranvier.engine.codes import Loss
from ranvier.engine.warp import Distortion
from ranvier.estimators import defaults
from ranvier.estimators.answers import read_labels, read_numbers
from ranvier.estimators.class_weights import weigh_classes
from ranvier.estimators.convnet.estimator import distorted
from ranvier.estimators.convnet.recipes import recipe_for
from ranvier.estimators.dataset import Dataset
from ranvier.estimators.problems import LossChoice, Part, build_problem, encode_examples
from ranvier.model import Model
from ranvier.network.initialise import image_network
from ranvier.network.network import Network
from ranvier.pruning.judge import Judge
from ranvier.pruning.units import hidden_sizes
from ranvier.solvers import solve
from ranvier.solvers.problem import Problem
from ranvier.solvers.progress import Progress
from ranvier.solvers.recipe import STOCHASTIC, Recipe, float_type

# A refit whose loss is this many times the model's own, and not tiny, is stuck, and gets another start.
_STUCK, _TINY_LOSS, _STARTS = 2, 0.02, 5
_FEWEST_STEPS, _MOST_STEPS = 1500, 4000
_ITERATIONS = 3
# Factors on the penalty that a fit without validation rows would get.
_USUAL_STRENGTH, _WEAK_STRENGTH = 2.0, 0.2

Relearning = Callable[[Problem], Recipe]


def short_run(problem: Problem, penalty: float) -> Recipe:
    """Of AdamW. `penalty` is for the loss summed over all rows."""
    batch = min(max(problem.n_rows // 50, 32), 128, problem.n_rows)
    widest = max(problem.network.architecture.sizes[1:-1], default=1)
    return Recipe(
        "adamw",
        max_iter=_ITERATIONS,
        iteration_steps=min(max(3 * problem.n_rows // batch, _FEWEST_STEPS), _MOST_STEPS) // _ITERATIONS,
        alpha=penalty * batch / problem.n_rows,
        batch_size=batch,
        rate=5e-3 * min(128 / widest, 1) ** 0.5,
        schedule="one_cycle",
        beta_2=0.99,
        weight_decay=0.03,
    )


class Subject(ABC):
    """A fitted estimator. Everything is done in the terms of its `model`'s encoder and decoder."""

    sharpness = 1.0  # the factor that the scores get after training

    def __init__(self, estimator: Any, model: Model, n_jobs: int | None) -> None:
        self.estimator, self.model, self.n_jobs = estimator, model, n_jobs

    @property
    @abstractmethod
    def loss(self) -> LossChoice: ...

    @abstractmethod
    def start(self, data: Dataset, seed: int, refit: bool) -> Problem:
        """With the network to prune. If `refit`, that has seen no rows but these."""

    @abstractmethod
    def problem(self, data: Dataset) -> Problem:
        """For the chosen network to relearn from."""

    @abstractmethod
    def relearning(self, problem: Problem, judge: Judge, seed: int) -> Relearning:
        """How to relearn after a cut, which may be chosen by trials on `problem`."""

    def _parameters(self, small: Model) -> dict[str, Any]:
        """Those that differ for the pruned model."""
        return {}

    def read(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Dataset:
        decoder = self.model.decoder
        read_answers = read_labels if isinstance(decoder, Classes) else read_numbers
        return Dataset.read(X, y, sample_weight, read_answers, groups).with_target_order(decoder.names)

    def raw(self, data: Dataset) -> Raw:
        return self.model.encoder.read(data.X, type(self.estimator).__name__)

    def _tamed(self, data: Dataset) -> Raw:
        """The inputs of rows to train on."""
        is_scaled = self.model.encoder.scaling.rule == "sparing"
        return without_wild_values(self.raw(data), data.y, "") if is_scaled else self.raw(data)

    def _part(self, raw: Raw, data: Dataset, training: Dataset) -> Part:
        """`data`, with its classes weighed as in a fit to `training`."""
        decoder = self.model.decoder
        part = Part(raw, decoder.encode(data.y), data.weights)
        if not isinstance(decoder, Classes):
            return part
        balance = part if training is data else Part(raw, decoder.encode(training.y), training.weights)
        return weigh_classes(self.estimator._class_weight, decoder, part, balance)

    def judge(self, validation: Dataset, training: Dataset) -> Judge:
        model, part = self.model, self._part(self.raw(validation), validation, training)
        unit, dtype = part.usual_weight(np.arange(len(part.encoded))), model.network.dtype
        examples = encode_examples(model.encoder, model.decoder, self.loss, part, dtype, unit, self.n_jobs)
        return Judge(examples, part.encoded, model.decoder, self.loss.unit, self.n_jobs)

    def teacher(self, validation: Dataset, judge: Judge) -> dict[str, Any]:
        """For the record, where the network was distilled."""
        return {}

    def result(self, network: Network, inputs: np.ndarray, progress: Progress) -> Any:
        encoder = self.model.encoder
        encoder = encoder if inputs.size == encoder.n_inputs else encoder.keeping(inputs)
        small = Model(encoder, network.sharpened(self.sharpness), self.model.decoder)
        estimator = clone(self.estimator).set_params(**self._parameters(small))
        estimator._restore(small, progress)
        return estimator


class WithNetwork(Subject):
    """One whose own network is pruned. Its rows are read once, and kept as a matrix of their fields."""

    @abstractmethod
    def _from_scratch(self, problem: Problem, raw: Raw, data: Dataset, seed: int) -> Network: ...

    def read(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Dataset:
        raw = super().raw(data := super().read(X, y, sample_weight, groups))
        return data._replace(X=raw.matrix() if isinstance(raw.values, list) else raw.values)

    def raw(self, data: Dataset) -> Raw:
        return Raw(data.X, len(data.y), self.model.encoder.schema)

    def _problem(self, raw: Raw, data: Dataset) -> Problem:
        return build_problem(self.model, self.loss, self._part(raw, data, data), n_jobs=self.n_jobs)

    def problem(self, data: Dataset) -> Problem:
        return self._problem(self._tamed(data), data)

    def start(self, data: Dataset, seed: int, refit: bool) -> Problem:
        problem = self._problem(raw := self._tamed(data), data)
        if not refit:
            return problem
        loss, tried = problem.training.loss, []
        stuck = _STUCK * max(loss(problem.network), 0) + _TINY_LOSS
        for attempt in np.random.default_rng(seed).integers(2**32, size=_STARTS).tolist():
            tried.append(self._from_scratch(problem, raw, data, attempt))
            if loss(tried[-1]) <= stuck:
                break
        return replace(problem, network=min(tried, key=loss))


class Plain(WithNetwork):
    """An `MLPClassifier` or `MLPRegressor`."""

    def __init__(self, estimator: Any, n_jobs: int | None) -> None:
        model = estimator.model_
        # A network that was given its weights has had no solver.
        self._solver = estimator.solver_ or "lbfgs"
        weights = model.network.weights.astype(float_type(self._solver))
        super().__init__(
            estimator, Model(model.encoder, model.network.with_weights(weights), model.decoder), n_jobs
        )

    @property
    def loss(self) -> LossChoice:
        return self.estimator._loss(self.model.decoder)

    def _penalty(self, problem: Problem) -> float:
        found = self.estimator.alpha_
        return defaults.penalty(self._solver, problem) if found is None else found

    def relearning(self, problem: Problem, judge: Judge, seed: int) -> Relearning:
        if self._solver not in STOCHASTIC:
            return self._on_all_rows
        # Rows with little noise are held back by the usual penalty.
        both = [partial(self._on_batches, strength) for strength in (_USUAL_STRENGTH, _WEAK_STRENGTH)]
        usual, weak = (judge.of_network(solve(problem, each(problem), Progress(seed))) for each in both)
        return both[0] if usual.is_no_worse_than(weak) else both[1]

    def _on_batches(self, strength: float, problem: Problem) -> Recipe:
        # Relearning has no rows to stop by, so a penalty must keep it from overfitting.
        recipe = short_run(problem, strength * defaults.penalty("adamw", problem))
        return replace(recipe, alpha=max(recipe.alpha, self.estimator.alpha or 0))

    def _on_all_rows(self, problem: Problem) -> Recipe:
        if self._solver in ("lm", "bayes", "newton"):
            return Recipe("lm", 15, self._penalty(problem), patience=3)
        return Recipe("lbfgs", 60, self._penalty(problem), tol=1e-5)

    def _from_scratch(self, problem: Problem, raw: Raw, data: Dataset, seed: int) -> Network:
        estimator, solver, model = self.estimator, self._solver, self.model
        network = estimator._random_network(model.network.architecture, solver, seed)
        share = defaults.held_out_share(estimator, solver, len(data.y))
        problem = estimator._problem(replace(model, network=network), raw, data, None, share, seed)
        if problem.frozen is not None:  # These were never learned from the rows.
            network = network.with_weights(np.where(problem.frozen, model.network.weights, network.weights))
        recipe = defaults.recipe(estimator, solver, problem, incremental=False)
        if solver not in (*STOCHASTIC, "bayes"):
            recipe = replace(recipe, alpha=self._penalty(problem))
        return solve(replace(problem, network=network, n_jobs=self.n_jobs), recipe, Progress(seed))

    def _parameters(self, small: Model) -> dict[str, Any]:
        return {"hidden_layer_sizes": hidden_sizes(small.network.architecture), "frozen": None}


class FromR(WithNetwork):
    """An nnet."""

    def __init__(self, estimator: Any, n_jobs: int | None) -> None:
        super().__init__(estimator, estimator.model_, n_jobs)

    @property
    def loss(self) -> LossChoice:
        return LossChoice(self.estimator._loss(self.model.decoder))

    def relearning(self, problem: Problem, judge: Judge, seed: int) -> Relearning:
        return lambda _: self._recipe(60)

    def _recipe(self, max_iter: int) -> Recipe:
        # R's penalty has no half before it, and neither has its squared error.
        factor = 1 if self.loss.loss in (Loss.squared_error, Loss.cut_squared) else 2
        solver = self.estimator.solver_
        return Recipe(solver, max_iter, factor * float(np.mean(self.estimator.decay)), tol=1e-6, patience=5)

    def _from_scratch(self, problem: Problem, raw: Raw, data: Dataset, seed: int) -> Network:
        architecture, reach = problem.network.architecture, self.estimator.rang
        start = np.random.default_rng(seed).uniform(-reach, reach, architecture.n_weights)
        recipe = self._recipe(max(self.estimator.maxit, 100))
        return solve(replace(problem, network=Network(architecture, start)), recipe, Progress(seed))

    def _parameters(self, small: Model) -> dict[str, Any]:
        size, decay = sum(hidden_sizes(small.network.architecture)), float(np.mean(self.estimator.decay))
        return {"size": size, "decay": decay, "Wts": None, "mask": None}


class ForImages(WithNetwork):
    """A `ConvNetClassifier`."""

    def __init__(self, estimator: Any, n_jobs: int | None) -> None:
        model, self.sharpness = estimator.model_, estimator._sharpness
        super().__init__(
            estimator, replace(model, network=model.network.sharpened(1 / self.sharpness)), n_jobs
        )

    @property
    def loss(self) -> LossChoice:
        return LossChoice(Loss[self.model.decoder.link], self.estimator.label_smoothing)

    def read(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Dataset:
        images = self.model.encoder.read(X, type(self.estimator).__name__).values
        data = Dataset.of(images, y, sample_weight, read_labels, groups)
        return data.with_target_order(self.model.decoder.names)

    def _problem(self, raw: Raw, data: Dataset) -> Problem:
        return distorted(super()._problem(raw, data), Distortion(**self.estimator.augment_))

    def relearning(self, problem: Problem, judge: Judge, seed: int) -> Relearning:
        return self._an_eighth

    def _an_eighth(self, problem: Problem) -> Recipe:
        whole = recipe_for(self.estimator, problem.n_rows)
        return replace(whole, max_iter=-(-whole.max_iter // 8))

    def _from_scratch(self, problem: Problem, raw: Raw, data: Dataset, seed: int) -> Network:
        network = self.model.network
        network = image_network(network.architecture, network.dtype, np.random.default_rng(seed))
        recipe = recipe_for(self.estimator, problem.n_rows)
        return solve(replace(problem, network=network), recipe, Progress(seed))

    def result(self, network: Network, inputs: np.ndarray, progress: Progress) -> Any:
        progress.state |= self.estimator.augment_
        return super().result(network, inputs, progress)
