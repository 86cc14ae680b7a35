"""What the engine offers: outputs and losses, a look at every buffer, and training."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ranvier.engine.codes import Rule
from ranvier.engine.examples import Examples, Inputs
from ranvier.engine.host import aligned_zeros
from ranvier.engine.plan import Buffer, Plan
from ranvier.engine.sequence_sweeper import SequenceSweeper
from ranvier.engine.sweeper import Sweeper
from ranvier.engine.updates import FIRST_MOMENT, PACE, PLANES
from ranvier.engine.work import BACKWARD, FORWARD, LEARN, SCORE


class Update(NamedTuple):
    """How a gradient changes the weights. `penalty` is the L2 strength for a batch's summed loss."""

    rule: Rule
    penalty: float = 0.0
    beta_1: float = 0.0
    beta_2: float = 0.0
    epsilon: float = 0.0
    weight_decay: float = 0.0
    clip: float = 0.0  # the greatest length of a batch's mean gradient, for sequences; 0 is no limit


def _sweeper(
    plan: Plan, data: Examples | Inputs, stage: int, batch: int | None, n_jobs: int | None
) -> Sweeper:
    return (SequenceSweeper if plan.state_size else Sweeper)(plan, data, stage, batch, n_jobs)


class Evaluator:
    """Outputs, and losses too when it is given examples."""

    def __init__(self, plan: Plan, data: Examples | Inputs, n_jobs: int | None = None) -> None:
        self._sweeper = _sweeper(plan, data, SCORE if isinstance(data, Examples) else FORWARD, None, n_jobs)

    def __call__(self, padded: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        plan = self._sweeper.plan
        outputs = np.empty((self._sweeper.n_answers(rows), plan.output.units), plan.dtype)
        return outputs, self._sweeper.run(padded, padded[:0], rows, outputs=outputs)

    def losses(self, padded: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Each row's loss, without the cost of keeping its outputs."""
        return self._sweeper.run(padded, padded[:0], rows)


class Tracer(Sweeper):
    """Takes one batch forward and back, and shows what every buffer then holds."""

    def __init__(
        self, plan: Plan, data: Examples | Inputs, padded: np.ndarray, batch: int | None = None
    ) -> None:
        super().__init__(plan, data, BACKWARD if isinstance(data, Examples) else FORWARD, batch, n_jobs=1)
        self._padded, self._mirror = padded, aligned_zeros(plan.mirror_size, plan.dtype)
        plan.reflect(padded, self._mirror)

    def visit(self, first: int) -> slice:
        """Run the batch that starts at row `first`, and give its rows."""
        rows = slice(first, min(first + self.batch, self.inputs.shape[0]))
        self._count = self.run(self._padded, self._mirror, np.arange(rows.start, rows.stop)).size
        return rows

    def values(self, buffer: Buffer) -> np.ndarray:
        return self._view(buffer, 0)

    def deltas(self, buffer: Buffer) -> np.ndarray:
        """Derivatives of each row's loss by the buffer's units, before their activation."""
        return self._view(buffer, 2 * self._plane)

    def _view(self, buffer: Buffer, plane: int) -> np.ndarray:
        start = plane + buffer.offset * self.batch
        rows = self._scratch[start : start + self._count * buffer.stride]
        return rows.reshape(-1, buffer.stride)[:, : buffer.units]


class Optimiser:
    """Holds weights and their moments, and changes them by an update rule."""

    def __init__(
        self,
        plan: Plan,
        examples: Examples,
        update: Update,
        batch: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._sweeper = _sweeper(plan, examples, LEARN, batch, n_jobs)
        self.plan, self.inputs, self.batch = plan, examples.inputs, self._sweeper.batch
        self._settings, self._update = self._sweeper.settings, update
        for name, value in update._asdict().items():
            self._settings[name] = value
        self._state = aligned_zeros(PLANES * plan.weight_size, plan.dtype)
        self.planes = self._state.reshape(PLANES, -1)[:PACE]  # the weights, then the two moments
        self._mirror = aligned_zeros(plan.mirror_size, plan.dtype)

    def load(self, *flat_planes: np.ndarray) -> None:
        """Take flat weights, and any moments to go on from."""
        for flat, padded in zip(flat_planes, self.planes, strict=False):
            self.plan.pad(flat, padded)
        self.plan.reflect(self.planes[0], self._mirror)

    def set_paces(self, paces: np.ndarray) -> None:
        """Give each of the flat weights a factor on its steps. With 0 it stays as it is."""
        self._settings["paced"] = True
        self.plan.pad(paces, self._state[PACE * self.plan.weight_size :])

    def train(
        self, order: np.ndarray, rates: np.ndarray, first_step: int, seed: int, restraint: float = 1
    ) -> np.ndarray:
        """Take a step for each of `rates`, and give each example's loss.

        `restraint` is the share of the dropout, the weight decay and the distorted images that applies.
        """
        if rates.shape != (-(-order.size // self.batch),):
            raise ValueError(f"Each step needs a rate, got an array of shape {rates.shape}.")
        self._prepare(seed, restraint)
        return self._sweeper.run(self._state, self._mirror, order, rates, first_step)

    def laps_at_once(self, n_rows: int) -> int:
        return self._sweeper.laps_at_once(n_rows)

    def train_laps(
        self, orders: np.ndarray, rates: np.ndarray, first_step: int, seed: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """`train` for each row of `orders` and `rates`: the losses, and the padded weights after each."""
        self._prepare(seed, 1)
        return self._sweeper.run_laps(self._state, self._mirror, orders, rates, first_step)

    def _prepare(self, seed: int, restraint: float) -> None:
        self._settings["seed"], self._settings["dropout_share"] = seed, restraint
        self._settings["weight_decay"] = self._update.weight_decay * restraint

    def gradient(self, flat: np.ndarray, rows: np.ndarray) -> tuple[float, np.ndarray]:
        """The summed loss of `rows` and its gradient. The rule must be `accumulate`."""
        self.load(flat)
        self.planes[FIRST_MOMENT] = 0
        losses = self._sweeper.run(self._state, self._mirror, rows)
        return float(losses.sum(dtype=np.float64)), self.plan.flatten(self.planes[FIRST_MOMENT])

    def squared_gradients(self, groups: Iterable[np.ndarray]) -> np.ndarray:
        """At the loaded weights, the sum of the squares of each group of rows' gradient, by `accumulate`."""
        gradient, total = self.planes[FIRST_MOMENT], np.zeros_like(self.planes[0])
        for rows in groups:
            gradient[:] = 0
            self._sweeper.run(self._state, self._mirror, rows)
            total += np.square(gradient, out=gradient)
        return self.plan.flatten(total)
