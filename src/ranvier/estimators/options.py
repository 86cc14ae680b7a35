"""The parameters that both MLP estimators take, and what is chosen for those left open."""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from ranvier.engine.codes import Activation
from ranvier.errors import InputError
from ranvier.estimators import checks
from ranvier.estimators.checks import COUNT, FLAG, NONE, NOT_NEGATIVE, POSITIVE, SHARE, one_of, per_layer
from ranvier.network.layers import Dense
from ranvier.solvers import SOLVERS
from ranvier.solvers.recipe import STOCHASTIC, Judge, Recipe
from ranvier.solvers.schedules import PLANNED, SCHEDULES

T = {}

_SGD_ONLY = ("momentum", "nesterovs_momentum", "power_t")
_SGD_SCHEDULES = ("invscaling", "adaptive")
_STOCHASTIC_ONLY = (
    "batch_size",
    "learning_rate_init",
    "learning_rate",
    "shuffle",
    "beta_1",
    "beta_2",
    "epsilon",
    "n_iter_no_change",
    "validation_fraction",
)

RULES = {
    "hidden_layer_sizes": NONE | per_layer(COUNT),
    "activation": per_layer(one_of(Activation.__members__)),
    "solver": one_of(["auto", *SOLVERS]),
    "alpha": NONE | NOT_NEGATIVE,
    "batch_size": NONE | COUNT | one_of(["auto", "full"]),
    "learning_rate": NONE | one_of(SCHEDULES),
    "learning_rate_init": NONE | POSITIVE,
    "power_t": NONE | NOT_NEGATIVE,
    "max_iter": NONE | COUNT,
    "shuffle": NONE | FLAG,
    "random_state": checks.SEED,
    "tol": NOT_NEGATIVE,
    "verbose": FLAG | checks.INTEGER,
    "warm_start": FLAG,
    "momentum": NONE | checks.number("from 0 to 1", lambda value: 0 <= value <= 1),
    "nesterovs_momentum": NONE | FLAG,
    "early_stopping": FLAG | one_of(["auto"]),
    "validation_fraction": NONE | SHARE,
    "beta_1": NONE | SHARE,
    "beta_2": NONE | SHARE,
    "epsilon": NONE | POSITIVE,
    "n_iter_no_change": NONE | COUNT | checks.Allowed("infinity", lambda value: value == math.inf),
    "max_fun": COUNT,
    "dropout": per_layer(SHARE),
    "weight_decay": NONE | NOT_NEGATIVE,
    "scale": FLAG,
    "callback": NONE | checks.Allowed("a function of the estimator", callable),
    "progress": FLAG,
    "n_jobs": NONE
    | checks.Allowed("a whole number other than 0", lambda value: checks.INTEGER.holds(value) and value != 0),
}


def _given(value: Any, otherwise: Any) -> Any:
    return otherwise if value is None else value


class Layout:
    """The two parameters that each estimator declares itself, in scikit-learn's order for it."""

    hidden_layer_sizes: Any
    activation: Any


@dataclass(repr=False, eq=False)
class Options(Layout):
    """None leaves a choice to the estimator. docs/estimators.md describes each parameter."""

    _: KW_ONLY
    solver: str = "auto"
    alpha: float | None = None
    batch_size: int | str | None = None
    learning_rate: str | None = None
    learning_rate_init: float | None = None
    power_t: float | None = None
    max_iter: int | None = None
    shuffle: bool | None = None
    random_state: Any = None
    tol: float = 1e-4
    verbose: bool | int = False
    warm_start: bool = False
    momentum: float | None = None
    nesterovs_momentum: bool | None = None
    early_stopping: bool | str = "auto"
    validation_fraction: float | None = None
    beta_1: float | None = None
    beta_2: float | None = None
    epsilon: float | None = None
    n_iter_no_change: float | None = None
    max_fun: int = 15000
    dropout: Any = 0.0
    weight_decay: float | None = None
    scale: bool = True
    callback: Callable[[Any], object] | None = None
    progress: bool = False
    n_jobs: int | None = None

    def _is_set(self, names: tuple[str, ...]) -> bool:
        return any(getattr(self, name) is not None for name in names)

    def _hidden_layers(self, otherwise: tuple[int, ...]) -> tuple[Dense, ...]:
        sizes = self.hidden_layer_sizes
        if sizes is None:
            # A list of activations or dropout rates says how many layers are meant.
            depth = max(np.size(value) if np.ndim(value) else 0 for value in (self.activation, self.dropout))
            sizes = otherwise if depth in (0, len(otherwise)) else otherwise[:1] * depth
        sizes = list(sizes) if np.iterable(sizes) else [sizes]

        def for_each_layer(name: str) -> list[Any]:
            value = getattr(self, name)
            if np.ndim(value) and len(value) != len(sizes):
                raise InputError(
                    f"{name} must have one entry for each of the {len(sizes)} hidden layers; got {value!r}."
                )
            return list(value) if np.ndim(value) else [value] * len(sizes)

        settings = zip(sizes, for_each_layer("activation"), for_each_layer("dropout"), strict=True)
        return tuple(
            Dense(int(units), str(activation), float(dropout)) for units, activation, dropout in settings
        )

    def _choose_solver(self, n_rows: int, incremental: bool) -> str:
        if self.solver != "auto":
            if self.solver not in STOCHASTIC and np.any(self.dropout):
                raise InputError(
                    f"Dropout needs one of the solvers {', '.join(STOCHASTIC)}; got {self.solver!r}."
                )
            return self.solver
        if self._is_set(_SGD_ONLY) or self.learning_rate in _SGD_SCHEDULES:
            return "sgd"
        if self.weight_decay is not None:
            return "adamw"
        stochastic = (
            incremental
            or self._is_set(_STOCHASTIC_ONLY)
            or np.any(self.dropout)
            or self.early_stopping is True
        )
        return "adam" if stochastic or n_rows >= T.get("lbfgs_below", 300) else "lbfgs"

    def _held_out_share(self, solver: str, n_rows: int) -> float:
        """How much of the training data to set aside for validation."""
        if solver not in STOCHASTIC or not self.early_stopping:
            return 0
        if (
            self.early_stopping == "auto"
            and n_rows < T.get("hold_from", 100)
            and self.validation_fraction is None
        ):
            return 0
        return _given(self.validation_fraction, T.get("vf", 0.1))

    def _recipe(self, solver: str, n_rows: int, validated: bool, incremental: bool) -> Recipe:
        judge: Judge = "training_loss"
        if validated and self.early_stopping:
            judge = "validation_loss" if self.early_stopping == "auto" else "validation_score"
        if solver not in STOCHASTIC:
            patience = _given(self.n_iter_no_change, 50) if judge != "training_loss" else math.inf
            alpha = _given(self.alpha, T.get("lalpha", 0.1))
            return Recipe(
                solver,
                _given(self.max_iter, T.get("liter", 500)),
                alpha,
                self.tol,
                patience,
                judge,
                self.max_fun,
            )

        sizes = {
            None: min(max(n_rows // T.get("bdiv", 50), T.get("bmin", 32)), 256),
            "auto": 200,
            "full": n_rows,
        }
        batch = min(int(sizes.get(self.batch_size, self.batch_size)), n_rows)
        steps = -(-n_rows // batch)
        schedule = _given(self.learning_rate, T.get("sched", "constant"))
        if solver != "sgd" and schedule in _SGD_SCHEDULES:
            schedule = "constant"  # as in scikit-learn
        patience = math.inf if schedule in PLANNED or incremental else max(10, T.get("pat", 500) // steps)
        return Recipe(
            solver,
            max_iter=1 if incremental else _given(self.max_iter, max(200, T.get("steps", 20000) // steps)),
            alpha=_given(self.alpha, T.get("alpha", 1e-4)),
            tol=self.tol,
            patience=_given(self.n_iter_no_change, patience),
            judge=judge,
            batch_size=batch,
            shuffle=_given(self.shuffle, True),
            rate=_given(self.learning_rate_init, 1e-3 if incremental else T.get("rate", 3e-3)),
            schedule=schedule,
            power_t=_given(self.power_t, 0.5),
            momentum=_given(self.momentum, 0.9),
            nesterov=_given(self.nesterovs_momentum, True),
            beta_1=_given(self.beta_1, 0.9),
            beta_2=_given(self.beta_2, T.get("b2", 0.999)),
            epsilon=_given(self.epsilon, 1e-8),
            weight_decay=_given(self.weight_decay, 0.01 if solver == "adamw" else T.get("wd", 0)),
            average=judge == "validation_loss" and self.learning_rate is None and T.get("avg", True),
        )
