"""The parameters that both MLP estimators take, and what each may be."""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

from ranvier.engine.codes import Activation
from ranvier.estimators import checks
from ranvier.estimators.checks import COUNT, FLAG, NONE, NOT_NEGATIVE, POSITIVE, SHARE, one_of, per_layer
from ranvier.solvers import SOLVERS
from ranvier.solvers.schedules import SCHEDULES
from ranvier.solvers.steepest import SEARCHES

RULES = {
    "hidden_layer_sizes": NONE | per_layer(COUNT) | one_of(["grow"]),
    "activation": per_layer(one_of([each.name for each in Activation if each is not Activation.step])),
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
    "momentum": NONE | checks.PROBABILITY,
    "nesterovs_momentum": NONE | FLAG,
    "early_stopping": FLAG | one_of(["auto"]),
    "validation_fraction": NONE | SHARE,
    "beta_1": NONE | SHARE,
    "beta_2": NONE | SHARE,
    "epsilon": NONE | POSITIVE,
    "n_iter_no_change": NONE
    | COUNT
    | checks.Allowed("infinity", lambda value: isinstance(value, float) and value == math.inf),
    "max_fun": COUNT,
    "dropout": per_layer(SHARE),
    "weight_decay": NONE | NOT_NEGATIVE,
    "skip": FLAG,
    "frozen": NONE
    | checks.Allowed("a list with an entry for each layer", lambda value: isinstance(value, list | tuple)),
    "line_search": NONE | one_of(SEARCHES),
    "n_init": COUNT,
    "scale": FLAG,
    "callback": NONE | checks.Allowed("a function of the estimator", callable),
    "progress": FLAG,
    "n_jobs": checks.JOBS,
}


class _Positional:
    """The two parameters that each estimator declares itself, in scikit-learn's order for it."""

    hidden_layer_sizes: Any
    activation: Any


@dataclass(repr=False, eq=False)
class Options(_Positional):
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
    skip: bool = False
    frozen: Any = None
    line_search: str | None = None
    n_init: int = 1
    scale: bool = True
    callback: Callable[[Any], object] | None = None
    progress: bool = False
    n_jobs: int | None = None
