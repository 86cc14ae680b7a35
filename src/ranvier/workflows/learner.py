"""An estimator with its settings, ready to be fitted to any part of a table."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import polars as pl
from sklearn.base import clone

from ranvier.data.formula_fitting import fit_formula
from ranvier.data.schema import Schema
from ranvier.errors import InputError
from ranvier.estimators.auto.estimators import AutoClassifier, AutoRegressor
from ranvier.estimators.mlp import MLPClassifier, MLPRegressor
from ranvier.solvers import SOLVERS
from ranvier.solvers.recipe import STOCHASTIC
from ranvier.workflows.labelled import Labelled, Rows

if TYPE_CHECKING:
    from ranvier.formats.checkpoint import Checkpoint

MODELS = {
    "auto": {"classification": AutoClassifier, "regression": AutoRegressor},
    "mlp": {"classification": MLPClassifier, "regression": MLPRegressor},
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
_PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")


@dataclass(frozen=True)
class Learner:
    estimator: Any  # never fitted itself
    schema: Schema  # of the whole table
    label_type: type[int] | type[str]
    positive: str | None
    threshold: float | None

    @classmethod
    def for_data(
        cls,
        data: Labelled,
        model: str | None,
        parameters: Mapping[str, Any],
        positive: str | None = None,
        threshold: float | None = None,
    ) -> "Learner":
        """`parameters` are the estimator's, with classes as a user typed them.

        Without a `model`, it is the first of `MODELS` that has them all.
        """
        rows, parameters = data.rows, dict(parameters)
        estimator = MODELS[_choose_model(model, parameters)][data.task.kind]()
        _require_applicable(estimator, parameters, data)
        # As integers, classes sort 1, 2, 10 and still print as they were typed.
        label_type = int if all(map(_PLAIN_INTEGER.fullmatch, rows.labels)) else str
        if isinstance(weights := parameters.get("class_weight"), dict) and rows.labels:
            named = {rows.label_like(typed, "--class-weight"): value for typed, value in weights.items()}
            parameters["class_weight"] = {label_type(label): named.get(label, 1) for label in rows.labels}
        if positive is not None and len(rows.labels) != 2:
            raise InputError(f"--positive needs one target with two classes, but {_describe(data)}.")
        if threshold is not None and (not data.task.has_classes or len(rows.labels) > 2):
            raise InputError(f"--threshold needs two classes, but {_describe(data)}.")
        positive = None if positive is None else rows.label_like(positive, "--positive")
        settable = {name: value for name, value in parameters.items() if name in estimator.get_params()}
        return cls(estimator.set_params(**settable), data.schema, label_type, positive, threshold)

    def with_solver(self, solver: str) -> "Learner":
        return replace(self, estimator=clone(self.estimator).set_params(solver=solver))

    def fit(self, rows: Rows, checkpoint: "Checkpoint | None" = None, whole: bool = False) -> Any:
        """A new estimator fitted to `rows`, which are the `whole` table or a part of it.

        A part takes from the whole only which columns are of use; its levels and scales are its own.
        """
        schema = self.schema
        if not whole:
            formula = schema.formula
            schema = fit_formula(formula.text, rows.X, schema) if formula else Schema.infer(rows.X, schema)
        y = rows.y.cast(pl.Int64) if rows.labels and self.label_type is int else rows.y
        estimator = clone(self.estimator).fit(rows.X, y, rows.weights, checkpoint=checkpoint, schema=schema)
        if (self.positive, self.threshold) != (None, None):
            positive = None if self.positive is None else self.label_type(self.positive)
            estimator.set_threshold(0.5 if self.threshold is None else self.threshold, positive)
        return estimator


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


def _describe(data: Labelled) -> str:
    if data.rows.labels:
        return f"{data.rows.y.columns[0]!r} has {len(data.rows.labels):,}"
    return "there are several targets" if data.task.has_classes else "the task is regression"
