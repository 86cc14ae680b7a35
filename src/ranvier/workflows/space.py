"""The settings that a search tries."""

import warnings
from typing import Any

import numpy as np
from scipy.stats import loguniform
from sklearn.model_selection import ParameterSampler

from ranvier.errors import InputError
from ranvier.solvers.recipe import STOCHASTIC

_TOPOLOGIES = [(16,), (64,), (128,), (32, 32), (64, 64), (128, 128), (64, 64, 64)]
_ON_BATCHES = {
    "hidden_layer_sizes": _TOPOLOGIES,
    "learning_rate_init": loguniform(1e-3, 3e-2),
    "weight_decay": loguniform(1e-3, 1),
    "dropout": [0.0, 0.0, 0.1, 0.25],
}
# These solvers take no rate and no dropout, and their cost grows steeply with the weights.
_ON_ALL_ROWS = {"hidden_layer_sizes": [(3,), (5,), (10,), (20,), (10, 10)], "alpha": loguniform(1e-4, 10)}


def draw_candidates(estimator: Any, space: Any, n_candidates: int, seed: int) -> list[dict[str, Any]]:
    """Distinct settings from `space`: a dict, or a list of them, of lists and SciPy distributions.

    Without one, the first is the estimator as it stands, so that a search can find that best.
    """
    candidates: list[dict[str, Any]] = [] if space is not None else [{}]
    space = default_space(estimator) if space is None else space
    known = estimator.get_params()
    for part in space if isinstance(space, list) else [space]:
        if not isinstance(part, dict) or not part:
            raise InputError(
                f"The space must map parameters to their values, as in {{'alpha': [0.1, 1]}}; got {part!r}."
            )
        for name, values in part.items():
            if name not in known:
                raise InputError(
                    f"The space has {name!r}, which is no parameter of {type(estimator).__name__}."
                )
            if not hasattr(values, "rvs") and (
                isinstance(values, str) or not np.iterable(values) or not list(values)
            ):
                raise InputError(
                    f"The space must give {name!r} a list of values or a distribution; got {values!r}."
                )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The total space of parameters")
        for drawn in ParameterSampler(space, n_candidates, random_state=seed):
            drawn = {
                name: value.item() if isinstance(value, np.generic) else value
                for name, value in drawn.items()
            }
            if repr(drawn) not in map(repr, candidates):
                candidates.append(drawn)
    return candidates[:n_candidates]


def default_space(estimator: Any) -> dict[str, Any]:
    """Topology, learning rate, decay and dropout, but for any that the estimator has been given."""
    given = estimator.get_params(deep=False)
    space = _ON_BATCHES if given.get("solver", "auto") in ("auto", *STOCHASTIC) else _ON_ALL_ROWS
    if "hidden_layer_sizes" not in given:
        raise InputError(
            f"There is no default space to search for {type(estimator).__name__}. "
            "Give a space, or tune an MLPClassifier or MLPRegressor."
        )
    usual = type(estimator)().get_params(deep=False)
    space = {
        name: values
        for name, values in space.items()
        if name in given and np.array_equal(given[name], usual[name])
    }
    # A list of activations or dropout rates says how many layers are meant.
    depth = max(np.size(given.get(name)) * np.ndim(given.get(name)) for name in ("activation", "dropout"))
    if depth and "hidden_layer_sizes" in space:
        space["hidden_layer_sizes"] = list(
            dict.fromkeys(sizes[:1] * depth for sizes in space["hidden_layer_sizes"])
        )
    if not space:
        raise InputError(
            "Every setting that is searched by default has been given. Leave one out, or give a space."
        )
    return space
