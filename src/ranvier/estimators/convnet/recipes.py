"""How a network for images is trained where the user leaves it open."""

import math
from typing import TYPE_CHECKING, NamedTuple

from ranvier.solvers.recipe import Recipe

if TYPE_CHECKING:
    from ranvier.estimators.convnet.estimator import ConvNetClassifier


class _Habits(NamedTuple):
    """What suits 60,000 images."""

    epochs: int
    rate: float
    weight_decay: float


_HABITS = {
    "compact": _Habits(16, 4e-3, 0.2),
    "lenet5": _Habits(40, 5e-3, 0.1),
    "lenet1989": _Habits(60, 1e-2, 0.03),
}
_FOR_A_LIST = _Habits(20, 3e-3, 0.05)
_MANY_IMAGES = 60_000
_MOST_EPOCHS = 200
_USUAL_BATCH = 64
_SGD_RATE = 0.05
_LBFGS_ITERATIONS = 100


def recipe_for(options: "ConvNetClassifier", n_images: int) -> Recipe:
    if options.solver == "lbfgs":
        return Recipe("lbfgs", options.max_iter or _LBFGS_ITERATIONS, alpha=min(n_images / 100, 1))
    habits = _HABITS[options.architecture] if isinstance(options.architecture, str) else _FOR_A_LIST
    # Fewer images get more epochs, though fewer steps in all.
    epochs = min(round(habits.epochs * max(_MANY_IMAGES / n_images, 1) ** 0.4), _MOST_EPOCHS)
    batch = int(options.batch_size or (_USUAL_BATCH if n_images >= 10_000 else 32 if n_images >= 500 else 16))
    rate = (_SGD_RATE if options.solver == "sgd" else habits.rate) * math.sqrt(min(batch / _USUAL_BATCH, 2))
    usual_decay = habits.weight_decay if options.solver == "adamw" else 0
    return Recipe(
        options.solver,
        max_iter=int(options.max_iter or epochs),
        batch_size=batch,
        rate=options.learning_rate_init or rate,
        schedule="one_cycle",
        fade=True,
        beta_2=0.99,
        weight_decay=usual_decay if options.weight_decay is None else options.weight_decay,
    )
