"""Where training stands: enough to report on it, and to go on exactly as if it had never paused."""

from dataclasses import dataclass, field, replace

import numpy as np


@dataclass
class Progress:
    seed: int
    solver: str = ""
    judge: str = "training_loss"
    epochs: int = 0  # over all calls, as are the next two and the curves
    steps: int = 0
    rows_seen: int = 0
    losses: list[float] = field(default_factory=list)
    validation_losses: list[float] = field(default_factory=list)
    validation_scores: list[float] = field(default_factory=list)

    iterations: int = 0  # in this call
    kept_iteration: int = 0  # the place in the curves of the weights kept, from 1
    stopped: str = ""  # why, once it has
    cut_short: bool = False  # by a limit on iterations or evaluations
    best: float | None = None  # of the judged measure, where lower is better
    stale: int = 0  # iterations since it last improved
    slowdown: float = 1.0  # what a schedule has divided the rate by
    resumable: bool = True  # False while SciPy holds state of its own
    # "weights", the solver's own state, and "kept" where that differs from "weights". Never changed in place.
    arrays: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def kept_weights(self) -> np.ndarray:
        return self.arrays.get("kept", self.arrays["weights"])

    def next_call(self, moments: bool) -> "Progress":
        """A copy for training on from the kept weights, with the curves so far and perhaps the moments."""
        return replace(
            Progress(self.seed, epochs=self.epochs, rows_seen=self.rows_seen, losses=self.losses.copy()),
            validation_losses=self.validation_losses.copy(),
            validation_scores=self.validation_scores.copy(),
            **({"steps": self.steps, "arrays": self._moments()} if moments and self._moments() else {}),
        )

    def _moments(self) -> dict[str, np.ndarray]:
        return {name: self.arrays[name] for name in ("first_moment", "second_moment") if name in self.arrays}
