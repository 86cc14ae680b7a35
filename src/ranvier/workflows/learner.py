"""An estimator with its settings, ready to be fitted to any part of a table."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from sklearn import get_config
from sklearn.base import clone, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from ranvier.data.formula_fitting import fit_formula
from ranvier.data.schema import Schema
from ranvier.data.splits import hold_out
from ranvier.data.targets import PLAIN_INTEGER, distinct_labels
from ranvier.errors import InputError
from ranvier.estimators.answers import read_labels
from ranvier.estimators.auto.estimators import AutoClassifier, AutoRegressor
from ranvier.estimators.checks import POSITIVE, check_parameters
from ranvier.estimators.ensemble import EnsembleClassifier, EnsembleRegressor
from ranvier.estimators.mlp import MLPClassifier, MLPRegressor
from ranvier.estimators.perceptron import Perceptron
from ranvier.estimators.tiling import TilingClassifier
from ranvier.solvers import SOLVERS
from ranvier.solvers.recipe import STOCHASTIC
from ranvier.workflows.answered import Question
from ranvier.workflows.labelled import Labelled
from ranvier.workflows.rows import Rows

if TYPE_CHECKING:
    from ranvier.formats.checkpoint import Checkpoint

MODELS: dict[str, dict[str, Any]] = {
    "auto": {"classification": AutoClassifier, "regression": AutoRegressor},
    "mlp": {"classification": MLPClassifier, "regression": MLPRegressor},
    "perceptron": {"classification": Perceptron},
    "tiling": {"classification": TilingClassifier},
}

# The estimators ignore these under other solvers, as scikit-learn's do. Someone who typed one should hear.
_SOLVERS_THAT_USE = {
    "batch_size": STOCHASTIC,
    "learning_rate": STOCHASTIC,
    "learning_rate_init": (*STOCHASTIC, "gd"),
    "weight_decay": STOCHASTIC,
    "early_stopping": tuple(solver for solver in SOLVERS if solver != "lbfgs"),
    "line_search": ("gd",),
    "momentum": ("sgd",),
}


@dataclass(frozen=True)
class Learner:
    estimator: Any  # never fitted itself
    schema: Schema | None  # of the whole table
    label_type: type[int] | type[str] = str
    positive: str | None = None
    threshold: float | None = None
    most_rows: int | None = None  # to train on, where all would take too long

    @classmethod
    def for_data(
        cls,
        data: Labelled,
        model: str | None,
        parameters: Mapping[str, Any],
        positive: str | None = None,
        threshold: float | None = None,
    ) -> "Learner":
        """Without a `model`, it is the first of `MODELS` that has all the `parameters`."""
        if model == "perceptron":
            parameters = _for_perceptron(parameters)
        kinds = MODELS[_choose_model(model, parameters)]
        if data.task.kind not in kinds:
            raise InputError(
                f"--model {model} learns classes, but the task is regression, because {data.task.reason}. "
                "Choose another model, or change --task."
            )
        estimator = kinds[data.task.kind]()
        _require_applicable(estimator, parameters, data)
        return cls.of(estimator, data.rows, data.schema, parameters, positive, threshold)

    @classmethod
    def of(
        cls,
        estimator: Any,
        rows: Rows,
        schema: Schema | None,
        parameters: Mapping[str, Any],
        positive: str | None = None,
        threshold: float | None = None,
    ) -> "Learner":
        """`parameters` are the estimator's, with classes as a user typed them."""
        parameters, has_classes = dict(parameters), is_classifier(estimator)
        label_type = int if all(map(PLAIN_INTEGER.fullmatch, rows.labels)) else str
        if isinstance(weights := parameters.get("class_weight"), dict) and rows.labels:
            named = {rows.label_like(typed, "--class-weight"): value for typed, value in weights.items()}
            parameters["class_weight"] = {label_type(label): named.get(label, 1) for label in rows.labels}
        if positive is not None and len(rows.labels) != 2:
            raise InputError(
                f"--positive needs one target with two classes, but {_describe(rows, has_classes)}."
            )
        if threshold is not None and (not has_classes or len(rows.labels) > 2):
            raise InputError(f"--threshold needs two classes, but {_describe(rows, has_classes)}.")
        positive = None if positive is None else rows.label_like(positive, "--positive")
        settable = {name: value for name, value in parameters.items() if name in estimator.get_params()}
        check_parameters(estimator.set_params(**settable), estimator._rules)
        return cls(estimator, schema, label_type, positive, threshold)

    @property
    def model_name(self) -> str:
        """What --model calls it."""
        return next(name for name, kinds in MODELS.items() if type(self.estimator) in kinds.values())

    def with_parameters(self, **parameters: Any) -> "Learner":
        return replace(self, estimator=clone(self.estimator).set_params(**parameters))

    def as_ensemble(self, **settings: Any) -> "Learner":
        """Several of this learner's networks. `settings` are the ensemble's own parameters."""
        kind = EnsembleClassifier if is_classifier(self.estimator) else EnsembleRegressor
        shared = {name: getattr(self.estimator, name) for name in ("random_state", "progress", "n_jobs")}
        ensemble = kind(self.estimator, **shared, **settings)
        check_parameters(ensemble, ensemble._rules)
        return replace(self, estimator=ensemble)

    def question(self, rows: Rows) -> Question:
        """What is asked of it, with the classes in the order of a fit to all `rows`."""
        threshold = 0.5 if self.threshold is None else self.threshold
        if not rows.labels:
            return Question(tuple(rows.y.columns), (), is_classifier(self.estimator), None, threshold)
        if rows.given is None:
            labels = sorted(rows.labels, key=self.label_type)
        else:
            labels = list(map(str, distinct_labels(read_labels(rows.given, len(rows)).values)[0].tolist()))
        positive = None if len(labels) != 2 else 1 if self.positive is None else labels.index(self.positive)
        return Question(tuple(rows.y.columns), tuple(labels), False, positive, threshold)

    def affordable(self, rows: Rows) -> Rows:
        """About `most_rows` of the rows, drawn evenly from the classes."""
        if self.most_rows is None or len(rows) <= self.most_rows:
            return rows
        spare = 1 - self.most_rows / len(rows)
        return rows.where(~hold_out(np.arange(len(rows)), rows.strata, spare, np.random.default_rng(0)))

    def fit(self, rows: Rows, checkpoint: "Checkpoint | None" = None, whole: bool = False) -> Any:
        """A new estimator fitted to `rows`, which are the `whole` table or a part of it.

        A part takes from the whole only which columns are of use; its levels and scales are its own.
        """
        estimator, schema = clone(self.estimator), self.schema
        extras: dict[str, Any] = {"checkpoint": checkpoint} if checkpoint else {}
        if schema and has_fit_parameter(estimator, "schema"):
            if not whole and not rows.stored:  # Stored rows are coded by the whole table's schema.
                formula = schema.formula
                schema = (
                    fit_formula(formula.text, rows.X, schema) if formula else Schema.infer(rows.X, schema)
                )
            extras["schema"] = schema
        groups = rows.inner_groups
        if groups is not None and has_fit_parameter(estimator, "groups"):  # Its own splits must not leak.
            extras["groups"] = groups
        if rows.stored:
            extras["stored"] = rows.stored
        if rows.weights is not None:
            extras[weight_keyword(estimator)] = rows.weights
        y = rows.y.cast(pl.Int64) if rows.labels and self.label_type is int else rows.y
        estimator.fit(rows.X, y if rows.given is None else rows.given, **extras)
        if (self.positive, self.threshold) != (None, None):
            positive = None if self.positive is None else self.label_type(self.positive)
            estimator.set_threshold(0.5 if self.threshold is None else self.threshold, positive)
        return estimator


def weight_keyword(estimator: Any) -> str:
    """The argument of `fit` that takes the rows' weights."""
    if isinstance(estimator, Pipeline) and not get_config()["enable_metadata_routing"]:
        name, last = estimator.steps[-1]
        return f"{name}__{weight_keyword(last)}"
    return "sample_weight"


def _for_perceptron(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """The options bear the MLP's names, where `learning_rate` is a schedule. Commands scale by default."""
    if "learning_rate" in parameters:
        raise InputError("`learning_rate` does not apply to --model perceptron.")
    renamed = {"scale": True, **parameters}
    if (rate := renamed.pop("learning_rate_init", None)) is not None:
        POSITIVE.require(learning_rate_init=rate)
        renamed["learning_rate"] = rate
    return renamed


def _choose_model(model: str | None, parameters: Mapping[str, Any]) -> str:
    lacking = {
        name: [key for key in parameters if not any(key in kind().get_params() for kind in kinds.values())]
        for name, kinds in MODELS.items()
    }
    if model and lacking[model]:
        raise InputError(f"`{lacking[model][0]}` does not apply to --model {model}.")
    if chosen := model or next((name for name, keys in lacking.items() if not keys), None):
        return chosen
    raise InputError(
        f"`{lacking['mlp'][0]}` is for --model auto and `{lacking['auto'][0]}` is for --model mlp. "
        "Leave one of them out."
    )


def _require_applicable(estimator: Any, parameters: Mapping[str, Any], data: Labelled) -> None:
    solver = parameters.get("solver", "auto")
    for name, value in parameters.items():
        if name not in estimator.get_params() and value != getattr(estimator, name, None):
            raise InputError(
                f"`{name}` does not apply to {data.task.kind}, which was chosen because {data.task.reason}. "
                "Leave it out, or change --task."
            )
        users = ("sgd",) if value in ("adaptive", "invscaling") else _SOLVERS_THAT_USE.get(name)
        if value and users and solver not in ("auto", *users):
            raise InputError(f"`{name}` needs --solver {' or '.join(users)}, not {solver}.")
    if "quantile" in parameters and parameters.get("loss") != "quantile":
        raise InputError("--quantile needs --loss quantile.")
    if "learning_rate_init" in parameters and parameters.get("line_search", "fixed") != "fixed":
        raise InputError("A line search chooses its own steps, so --learning-rate needs --line-search fixed.")
    if parameters.get("skip") and parameters.get("hidden_layer_sizes") == ():
        raise InputError("--skip-layer needs a hidden layer to skip.")


def _describe(rows: Rows, has_classes: bool) -> str:
    if rows.labels:
        return f"{rows.y.columns[0]!r} has {len(rows.labels):,}"
    return "there are several targets" if has_classes else "the task is regression"
