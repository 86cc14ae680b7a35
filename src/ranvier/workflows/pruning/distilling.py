"""One small network that learns to answer as a committee does, so that it can be pruned."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from ranvier.data.raw import Raw
from ranvier.data.scaling import Scaling
from ranvier.data.sources import is_sparse
from ranvier.data.targets import Classes, Decoder
from ranvier.engine.codes import Loss
from ranvier.engine.examples import Examples
from ranvier.estimators import defaults
from ranvier.estimators.dataset import Dataset
from ranvier.estimators.mlp import MLPClassifier, MLPRegressor
from ranvier.estimators.problems import LossChoice
from ranvier.model import Model
from ranvier.network.initialise import random_network
from ranvier.network.network import Network
from ranvier.pruning.judge import Judge
from ranvier.pruning.units import hidden_sizes
from ranvier.solvers import solve
from ranvier.solvers.problem import Problem, Sample
from ranvier.solvers.progress import Progress
from ranvier.workflows.pruning.subjects import Relearning, Subject, short_run
from ranvier.workflows.trials import quietly

_HIDDEN = (64, 64)
# Invented rows show the student what the teacher does between the real ones.
_INVENTED_ROWS, _INVENTED_VALUES = 20_000, 5_000_000
_NEIGHBOUR_AMONG = 8
_FIRST_LESSON = 12  # times as long as a relearning
_PENALTY = 0.1
_FLOAT32 = np.dtype(np.float32)


class Student(Subject):
    """Its `estimator` is the MLP that will be returned."""

    def __init__(self, teacher: Any, sizes: Any, seed: int, n_jobs: int | None) -> None:
        self._teacher = self._unbiased = teacher
        self._seed, encoder = seed, teacher.model_.encoder
        if encoder.scaling.rule == "none":  # The teacher may do without scaling, but the student cannot.
            encoder = replace(encoder, scaling=Scaling.of(encoder.scaling.summary, "sparing"))
        if sizes is None:
            sizes = () if getattr(teacher, "hidden_layer_sizes_", None) == () else _HIDDEN
        estimator, decoder = _estimator_for(teacher.model_.decoder)
        estimator.set_params(hidden_layer_sizes=sizes, n_jobs=teacher.n_jobs)
        architecture = defaults.architecture(estimator, "adamw", encoder.n_inputs, decoder.n_outputs, None)
        network = random_network(architecture, _FLOAT32, np.random.default_rng(seed))
        super().__init__(estimator, Model(encoder, network, decoder), n_jobs)

    @property
    def loss(self) -> LossChoice:
        return self.estimator._loss(self.model.decoder)

    def relearning(self, problem: Problem, judge: Judge, seed: int) -> Relearning:
        return partial(short_run, penalty=_PENALTY)

    def problem(self, data: Dataset) -> Problem:
        return self._lesson(self._teacher, data)

    def start(self, data: Dataset, seed: int, refit: bool) -> Problem:
        if refit:
            extras = {
                "schema": self.model.encoder.schema,
                "groups": data.groups,
                "sample_weight": data.weights,
            }
            given = {name: value for name, value in extras.items() if has_fit_parameter(self._teacher, name)}
            own = self._teacher.get_params()
            settings = {"random_state": seed if own.get("random_state") is None else own["random_state"]}
            settings |= {"n_jobs": self.n_jobs, "progress": False}
            self._unbiased = clone(self._teacher).set_params(
                **{name: settings[name] for name in settings.keys() & own}
            )
            with quietly():
                self._unbiased.fit(data.X, data.y, **given)
        return replace(problem := self._lesson(self._unbiased, data), network=self._taught(problem))

    def _taught(self, problem: Problem) -> Network:
        recipe = short_run(problem, _PENALTY)
        return solve(problem, replace(recipe, max_iter=recipe.max_iter * _FIRST_LESSON), Progress(self._seed))

    def _lesson(self, teacher: Any, data: Dataset) -> Problem:
        model, decoder = self.model, self.model.decoder
        raw, sources = self._with_invented_rows(self._tamed(data))
        with quietly():
            estimates, inputs = self._answers(teacher, raw), model.inputs(raw, self.n_jobs)
        loss = self.loss.loss
        if not isinstance(decoder, Classes):
            targets = decoder.encode(estimates)
        elif decoder.coding == "one_unit":
            targets = estimates[:, 1:]
        else:
            targets, loss = estimates, Loss.softmax_counts if loss is Loss.softmax else loss
        weights = (
            None if data.weights is None else (data.weights / data.weights.mean())[sources].astype(_FLOAT32)
        )
        examples = Examples(inputs, targets.astype(_FLOAT32, order="C"), loss, weights=weights)
        return Problem(model.network, Sample(examples, np.arange(raw.n_rows)), n_jobs=self.n_jobs)

    def _answers(self, teacher: Any, raw: Raw) -> np.ndarray:
        estimates, decoder = teacher.model_.estimate(raw, self.n_jobs), self.model.decoder
        if not isinstance(decoder, Classes) or estimates.shape[1] == decoder.labels.size:
            return estimates
        whole = np.zeros((len(estimates), decoder.labels.size))  # These rows lack some class.
        whole[:, np.searchsorted(decoder.labels, teacher.classes_)] = estimates
        return whole

    def _with_invented_rows(self, raw: Raw) -> tuple[Raw, np.ndarray]:
        """With the real row that each comes from. Each field moves some way to that of a row nearby."""
        count = min(_INVENTED_ROWS, _INVENTED_VALUES // raw.n_fields) - raw.n_rows
        if count <= 0 or is_sparse(raw.values):
            return raw, np.arange(raw.n_rows)
        random, real, encoder = np.random.default_rng(self._seed), raw.matrix(), self.model.encoder
        is_code = np.array([bool(encoder.field(at).levels) for at in range(raw.n_fields)])
        sources = np.arange(count) % raw.n_rows
        own, other, nearest = real[sources], real[sources], np.full(count, np.inf)
        for _ in range(_NEIGHBOUR_AMONG):
            drawn = real[random.integers(raw.n_rows, size=count)]
            apart = np.where(is_code, drawn != own, (drawn - own) * encoder.scaling.factor)
            distances = np.nansum(apart**2, axis=1)
            other[distances < nearest], nearest = drawn[distances < nearest], np.minimum(distances, nearest)
        moved = random.random(own.shape) ** 2
        blended = own + moved * (other - own)
        invented = np.where(is_code | np.isnan(blended), np.where(moved > 0.5, other, own), blended)
        whole = Raw(np.vstack([real, invented]), raw.n_rows + count, raw.schema)
        return whole, np.concatenate([np.arange(raw.n_rows), sources])

    def teacher(self, validation: Dataset, judge: Judge) -> dict[str, Any]:
        with quietly():
            score = judge.score(self._answers(self._unbiased, self.raw(validation)))
        return {"teacher_weights": self._teacher.n_weights_, "teacher_score": score}

    def _parameters(self, small: Model) -> dict[str, Any]:
        return {"hidden_layer_sizes": hidden_sizes(small.network.architecture)}


def _estimator_for(decoder: Decoder) -> tuple[Any, Decoder]:
    """An MLP that gives such answers, and the decoder for it."""
    if isinstance(decoder, Classes):
        usual = Classes.of(decoder.labels, decoder.multilabel, names=decoder.names)
        return MLPClassifier(), replace(usual, positive=decoder.positive, threshold=decoder.threshold)
    settings: dict[str, Any] = {"exp": {"loss": "poisson"}, "logistic": {"out_activation": "logistic"}}
    return MLPRegressor(**settings.get(decoder.link, {})), decoder
