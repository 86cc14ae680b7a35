"""What is chosen for the parameters that a user leaves open. docs/solvers.md has the evidence."""

import math
from typing import Any, NamedTuple

import numpy as np

from ranvier.errors import InputError
from ranvier.estimators.options import Options
from ranvier.network.layers import Dense
from ranvier.network.network import Architecture
from ranvier.solvers.problem import Problem
from ranvier.solvers.recipe import STOCHASTIC, Judge, Recipe
from ranvier.solvers.schedules import PLANNED

_SGD_ONLY = ("momentum", "nesterovs_momentum", "power_t")
_SGD_SCHEDULES = ("invscaling", "adaptive")
_STOCHASTIC_ONLY = (
    "batch_size",
    "beta_1",
    "beta_2",
    "epsilon",
    "learning_rate",
    "learning_rate_init",
    "n_iter_no_change",
    "shuffle",
    "validation_fraction",
    "weight_decay",
)

# From this many rows, AdamW with a hold-out matches L-BFGS with a searched penalty, in less time.
_MANY_ROWS = 300
# A stochastic solver overfits so badly that even a tenth of this many rows is worth stopping by.
_ENOUGH_TO_HOLD_OUT = 100
# The evidence needs some rows to tell signal from noise, and second-order steps stall on a kink.
_ENOUGH_FOR_EVIDENCE = 100
_KINKED = ("relu", "selu")
_ENOUGH_TO_JUDGE_BY = 30
# The few units of a growing network are soon stuck under noisy steps.
_MANY_ROWS_TO_GROW = 5000
_GROWING_PENALTY = 0.01
_ROWS_FOR_PENALTY_SEARCH = range(30, 2000)
# Multiply-adds in one iteration, at which a second-order fit takes about a second.
_SECOND_ORDER_COST = 2e8


class Size(NamedTuple):
    """What the choices depend on."""

    rows: int
    inputs: int
    squared_outputs: int  # of a regression by least squares, and otherwise 0


def _given(value: Any, otherwise: Any) -> Any:
    return otherwise if value is None else value


def _any_set(options: Options, names: tuple[str, ...]) -> bool:
    return any(getattr(options, name) is not None for name in names)


def grows(options: Options) -> bool:
    return isinstance(options.hidden_layer_sizes, str)


def second_order_cost(n_answers: int, n_weights: int) -> int:
    """Multiply-adds in an iteration, which multiplies out JᵀJ and then factorises it a few times."""
    return (n_answers + 2 * n_weights) * n_weights**2


def choose_solver(
    options: Options, size: Size, incremental: bool, sizes_so_far: tuple[int, ...] | None
) -> str:
    if options.solver != "auto":
        if options.solver not in STOCHASTIC and np.any(options.dropout):
            raise InputError(
                f"Dropout needs one of the solvers {', '.join(STOCHASTIC)}; got {options.solver!r}."
            )
        return options.solver
    if _any_set(options, _SGD_ONLY) or options.learning_rate in _SGD_SCHEDULES:
        return "sgd"
    if options.line_search and not incremental:
        return "gd"
    if (
        incremental
        or _any_set(options, _STOCHASTIC_ONLY)
        or np.any(options.dropout)
        or options.early_stopping is True
    ):
        return "adamw"
    if grows(options):
        return "adamw" if size.rows >= _MANY_ROWS_TO_GROW else "lbfgs"
    if (
        size.squared_outputs
        and size.rows >= _ENOUGH_FOR_EVIDENCE
        and not np.isin(options.activation, _KINKED).any()
    ):
        weights = architecture(options, "bayes", size.inputs, size.squared_outputs, sizes_so_far).n_weights
        if second_order_cost(size.rows * size.squared_outputs, weights) <= _SECOND_ORDER_COST:
            return "bayes" if options.alpha is None else "lm"
    return "adamw" if size.rows >= _MANY_ROWS else "lbfgs"


def architecture(
    options: Options, solver: str, n_inputs: int, n_outputs: int, sizes_so_far: tuple[int, ...] | None
) -> Architecture:
    sizes = sizes_so_far if grows(options) else _given(options.hidden_layer_sizes, sizes_so_far)
    if sizes is None:
        sizes = (128, 128) if solver in STOCHASTIC else (100,) if solver == "lbfgs" else (20,)
        sizes = (1,) if grows(options) else sizes
        # A list of activations or dropout rates says how many layers are meant.
        if depth := max(
            np.size(value) if np.ndim(value) else 0 for value in (options.activation, options.dropout)
        ):
            sizes = sizes[:1] * depth
    sizes = list(sizes) if np.iterable(sizes) else [sizes]

    def for_each_layer(name: str) -> list[Any]:
        value = getattr(options, name)
        if np.ndim(value) and len(value) != len(sizes):
            raise InputError(
                f"{name} must have one entry for each of the {len(sizes)} hidden layers; got {value!r}."
            )
        return list(value) if np.ndim(value) else [value] * len(sizes)

    settings = zip(sizes, for_each_layer("activation"), for_each_layer("dropout"), strict=True)
    hidden = [Dense(int(units), str(activation), float(dropout)) for units, activation, dropout in settings]
    return Architecture(n_inputs, (*hidden, Dense(n_outputs)), skip=bool(options.skip and hidden))


def held_out_share(options: Options, solver: str, n_rows: int) -> float:
    """How much of the training data to set aside for validation."""
    if options.early_stopping == "auto":
        # A full-batch solver with a penalty that is given, or found, needs no rows to stop by.
        penalised = solver in ("lbfgs", "bayes") or (solver not in STOCHASTIC and options.alpha is not None)
        enough = n_rows >= (_ENOUGH_TO_HOLD_OUT if solver in STOCHASTIC else _MANY_ROWS)
        wanted = not penalised and (enough or options.validation_fraction is not None)
    else:
        wanted = bool(options.early_stopping) and solver != "lbfgs"  # as in scikit-learn
    return _given(options.validation_fraction, 0.1) if wanted else 0


def recipe(options: Options, solver: str, problem: Problem, incremental: bool) -> Recipe:
    judge: Judge = "training_loss"
    if problem.validation and options.early_stopping:
        judge = "validation_loss" if options.early_stopping == "auto" else "validation_score"
    if solver in STOCHASTIC:
        return _stochastic_recipe(options, solver, problem, judge, incremental)

    if judge != "training_loss":
        patience: float = 20
    else:  # These three have a test of their own, on the gradient.
        patience = math.inf if solver in ("lbfgs", "gd", "anneal") else 10
    alpha = penalty(solver, problem)
    if grows(options) and solver != "bayes":  # Its size keeps it from overfitting.
        alpha = min(alpha, _GROWING_PENALTY * min(problem.weight_unit, 1))
    return Recipe(
        solver,
        max_iter=_given(options.max_iter, {"gd": 5000, "bayes": 300}.get(solver, 500)),
        alpha=_given(options.alpha, alpha),
        tol=options.tol,
        patience=patience if solver == "lbfgs" else _given(options.n_iter_no_change, patience),
        judge=judge,
        max_fun=options.max_fun,
        rate=_given(options.learning_rate_init, 0.1),
        line_search=_given(options.line_search, "loose" if options.learning_rate_init is None else "fixed"),
    )


def share_to_grow_by(options: Options, n_rows: int) -> float:
    if options.early_stopping is False:
        return 0
    return _given(options.validation_fraction, 0.2 if n_rows >= _ENOUGH_TO_JUDGE_BY else 0)


def searches_penalty(options: Options, solver: str, problem: Problem) -> bool:
    """Whether `alpha` is worth a cross-validation: it is open, and there are rows enough but not too many."""
    is_open = solver == "lbfgs" and options.alpha is None and not grows(options)
    is_searchable = problem.training.rows.size in _ROWS_FOR_PENALTY_SEARCH
    return is_open and is_searchable and not _is_truth_table(problem)


def _is_truth_table(problem: Problem) -> bool:
    """Whether classes are given for every combination of two-valued inputs, so that no new row can come."""
    inputs, rows = problem.training.examples.inputs, problem.training.rows
    width = inputs.shape[1]
    if not problem.training.has_classes or inputs.sparse or width < 2 or problem.n_rows != 2**width:
        return False
    values = inputs.values.reshape(inputs.shape)[rows]
    bits = values == values.max(axis=0)
    return bool((bits | (values == values.min(axis=0))).all()) and len(np.unique(bits, axis=0)) == 2**width


def _has_few_to_judge_by(problem: Problem) -> bool:
    """Whether a classifier's validation rows hold so few outside the commonest class that they mislead."""
    validation = problem.validation
    if not validation or not validation.has_classes:
        return False
    counts = np.unique(validation.examples.targets[validation.rows], axis=0, return_counts=True)[1]
    return counts.sum() - counts.max() < _ENOUGH_TO_JUDGE_BY


def penalty(solver: str, problem: Problem) -> float:
    """The `alpha` for a fit that has no rows to stop by. For bayes it is where the search starts."""
    # Weights above 1 count as repeated rows. Smaller ones must not make the penalty loom larger.
    n_rows = problem.weight * max(problem.weight_unit, 1)
    if solver == "bayes":
        return 10  # From a weak penalty, the network fits the noise and then takes it for signal.
    if _is_truth_table(problem):  # Under more, the best network for XOR or parity may be one of zeros.
        alpha = 1e-4
    elif problem.training.has_classes:
        alpha = min(n_rows / 100, 1)  # It shrinks for a handful of rows, so that they can still outweigh it.
    else:
        alpha = min(n_rows / 1000, 0.1) if solver in ("lbfgs", "adamw") else 1e-5
    return alpha * min(problem.weight_unit, 1)


def _stochastic_recipe(
    options: Options, solver: str, problem: Problem, judge: Judge, incremental: bool
) -> Recipe:
    n_rows, widest = problem.n_rows, max(problem.network.architecture.sizes[1:-1], default=1)
    wanted = _given(options.batch_size, min(max(n_rows // 50, 32), 256))
    batch = min(int({"auto": 200, "full": n_rows}.get(wanted, wanted)), n_rows)
    steps = -(-n_rows // batch)
    schedule = _given(options.learning_rate, "constant")
    if solver != "sgd" and schedule in _SGD_SCHEDULES:
        schedule = "constant"  # as in scikit-learn
    average = judge == "validation_loss" and options.learning_rate is None
    # Bold steps pay where averaging or a schedule takes their jitter out again. Wide layers and small
    # batches need shorter ones.
    rate = 1e-2 if solver == "sgd" or average or schedule != "constant" else 1e-3 if incremental else 3e-3
    rate *= min(128 / widest, 1) ** 0.5 * min(batch / min(n_rows, 32), 1) ** 0.5
    # A stall is judged over about 1,500 steps, however few an epoch has.
    patience = math.inf if schedule in PLANNED else 10 if incremental else min(max(1500 // steps, 10), 200)
    alpha = 1e-4 * min(problem.weight_unit, 1)
    if solver == "adamw":  # Each step pays alpha anew.
        needed = judge == "training_loss" or _has_few_to_judge_by(problem)
        alpha = penalty(solver, problem) / steps if needed and not incremental else 0
    return Recipe(
        solver,
        max_iter=1 if incremental else _given(options.max_iter, min(max(200, 20_000 // steps), 2000)),
        alpha=_given(options.alpha, alpha),
        tol=options.tol,
        patience=_given(options.n_iter_no_change, patience),
        judge=judge,
        batch_size=batch,
        shuffle=_given(options.shuffle, True),
        rate=_given(options.learning_rate_init, rate),
        schedule=schedule,
        power_t=_given(options.power_t, 0.5),
        momentum=_given(options.momentum, 0.9),
        nesterov=_given(options.nesterovs_momentum, True),
        beta_1=_given(options.beta_1, 0.9),
        beta_2=_given(options.beta_2, 0.99 if solver == "adamw" else 0.999),
        epsilon=_given(options.epsilon, 1e-8),
        weight_decay=_given(options.weight_decay, 0.1 if solver == "adamw" else 0),
        average=average,
    )
