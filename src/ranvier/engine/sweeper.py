"""The Python side of the step loop: it owns the memory, and calls the kernel."""

from contextlib import nullcontext
from typing import Any

import numpy as np

from ranvier import limits
from ranvier.engine import image_passes
from ranvier.engine.board import new_board
from ranvier.engine.examples import Examples, Inputs
from ranvier.engine.host import CACHE_LINE, aligned_zeros
from ranvier.engine.plan import Plan
from ranvier.engine.sweep import image_sweep, sweep
from ranvier.engine.team import TEAM, available_cores, thread_limit
from ranvier.engine.trial import ThreadTrial
from ranvier.engine.work import GRADIENT_ROWS, LEARN, SCORE, SETTINGS

# Costs are in multiply-adds of one forward pass. A thread pays for itself above the first two.
_COST_PER_THREAD_STEP = 200_000
_COST_PER_THREAD_CALL = 2_000_000
# A call returns to Python, where Ctrl-C is seen, within about a tenth of a second.
COST_PER_CALL = 1_000_000_000
_THREADS_SURELY_HELP, _COST_PER_TIMED_CALL = 8_000_000, 200_000_000
_COST_OF_LAPS = 100_000_000
_COST_PER_ROW = 1_000
COST_PER_UPDATE = 6
_COST_PER_PIXEL = 30

# Where the batch size is ours to choose, a batch's values stay in the second-level cache if they can.
_FREE_BATCH_BYTES = 300_000
_LARGEST_FREE_BATCH_BYTES = 30_000_000

NO_RATES = np.empty(0)


class Sweeper:
    """Runs one plan over one set of rows, in batches of one size, with scratch memory of its own."""

    def __init__(
        self,
        plan: Plan,
        data: Examples | Inputs,
        stage: int,
        batch: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.plan = plan
        self.inputs = inputs = data.inputs if isinstance(data, Examples) else data
        inputs.check()
        n_inputs = inputs.shape[1]
        if n_inputs != plan.input.units:
            raise ValueError(f"The network takes {plan.input.units} inputs, got {n_inputs}.")
        if (plan.maps is None) != (inputs.pixels is None):
            raise ValueError("A network with image layers takes images, and no other network does.")
        if (plan.state_size == 0) != (inputs.sequences is None):
            raise ValueError("A recurrent network takes sequences, and no other network does.")
        self._size_up(stage, batch, n_jobs)
        self._trial = None
        if stage == LEARN and self._threads > 1 and self._step_cost < _THREADS_SURELY_HELP and batch:
            self._trial = ThreadTrial(self._threads, _COST_PER_TIMED_CALL // self._step_cost)

        self.settings = settings = np.zeros(1, SETTINGS)
        settings["stage"], settings["batch"], settings["width"] = stage, self._places, n_inputs
        settings["sparse"], settings["widest"] = inputs.sparse, plan.widest
        settings["plane"] = self._plane = self._places * plan.row_size
        settings["pieces"], settings["weight_plane"] = self._pieces, plan.weight_size
        settings["cores"] = available_cores() if self._threads > 1 else 1
        self._none = np.empty((0, 0), plan.dtype)
        targets, row_weights = self._none, None
        if isinstance(data, Examples):
            self._check(data)
            settings["loss"], settings["loss_parameter"] = data.loss, data.loss_parameter
            targets, row_weights = data.targets, data.weights
            settings["target_columns"], settings["weighted"] = targets.shape[1], row_weights is not None
        self._memory = (
            *self._allocate(stage),
            np.empty(0, plan.dtype) if inputs.values.dtype == np.uint8 and plan.maps else inputs.values,
            inputs.indices,
            inputs.starts,
            targets,
            np.empty(0, plan.dtype) if row_weights is None else row_weights,
        )

    def _size_up(self, stage: int, batch: int | None, n_jobs: int | None) -> None:
        """Choose the batch, the rows that the scratch has places for, the threads and the pieces."""
        plan, maps, (n_rows, n_inputs) = self.plan, self.plan.maps, self.inputs.shape
        if batch is None:
            row_bytes = plan.row_size * plan.dtype.itemsize
            batch = min(
                max(_FREE_BATCH_BYTES // (row_bytes * 48), 4) * 48, _LARGEST_FREE_BATCH_BYTES // row_bytes
            )
            if maps:
                batch = min(batch, max(COST_PER_CALL // (maps.cost + 1), 2 * image_passes.GROUP))
            # Without learning the batch changes no result, and a few groups keep a thread busy.
            if maps and stage < LEARN:
                batch = min(batch, 4 * image_passes.GROUP * thread_limit(n_jobs))
        self.batch = self._places = batch = max(min(batch, n_rows), 1)

        row_cost = self._row_cost() + (maps.cost + _COST_PER_PIXEL * n_inputs if maps else 0)
        self._step_cost = int(batch * row_cost) + (stage == LEARN) * COST_PER_UPDATE * plan.weight_size
        self._threads = self._threads_for(self._step_cost, -(-n_rows // batch), n_jobs)
        # Pieces pay where their sums are far fewer than the weights. Threads have no say in their number.
        room = n_inputs // (3 * max(batch, 16)) if stage == LEARN and plan.starts_with_product else 0
        self._pieces = 4 if room >= 8 else 2 if room >= 2 else 1

    def _row_cost(self) -> float:
        plan, (n_rows, n_inputs) = self.plan, self.inputs.shape
        share = self.inputs.values.size / max(n_rows * n_inputs, 1)
        return sum(
            block.rows * block.stride * (share if block.source == plan.input else 1) for block in plan.blocks
        )

    @staticmethod
    def _threads_for(step_cost: int, steps: int, n_jobs: int | None) -> int:
        threads = min(step_cost // _COST_PER_THREAD_STEP, step_cost * steps // _COST_PER_THREAD_CALL)
        return min(threads, thread_limit(n_jobs)) if threads > 1 else 1

    def _check(self, examples: Examples) -> None:
        examples.check(self.plan.output.units)

    def _allocate(self, stage: int) -> tuple[Any, ...]:
        plan, maps = self.plan, self.plan.maps
        images = maps and image_passes.allocate(
            maps, self.inputs, plan.dtype, stage, self.batch, self._threads
        )
        return *self._allocate_scratch(stage), images

    def _allocate_scratch(self, stage: int, copies: int = 1, spare: int = 0) -> tuple[np.ndarray, ...]:
        """`copies` of what `lay_out` divides up, each with `spare` more numbers; then each thread's own."""
        plan, batch = self.plan, self._places
        gathered = batch * plan.input.stride if plan.starts_with_product and not self.inputs.sparse else 0
        partial = (self._pieces - 1) * batch * plan.buffers[0].stride
        size = 3 * self._plane + 2 * plan.widest + partial + gathered + spare
        size += -size % CACHE_LINE
        limits.require_memory(copies * size * plan.dtype.itemsize, *self._batch_and_remedy())
        self._scratch = aligned_zeros(copies * size, plan.dtype)
        self._scratch[3 * self._plane + plan.widest :: size] = 1
        cursors = 2 * batch + CACHE_LINE if self.inputs.sparse and stage == LEARN else 0
        floats = GRADIENT_ROWS * plan.widest if stage >= SCORE else 0
        return (
            self._scratch,
            aligned_zeros(self._threads * floats, plan.dtype).reshape(self._threads, floats),
            np.empty((self._threads, cursors), np.int32),
        )

    def _batch_and_remedy(self) -> tuple[str, str]:
        return f"A batch of {self.batch:,} rows", "Use a smaller batch_size."

    def _require_fit(self, weights: np.ndarray, rows: np.ndarray) -> None:
        highest = rows.view(np.uint64).max(initial=0)
        if weights.size < self.plan.weight_size or highest >= self.inputs.n_examples:
            raise ValueError("The weights or the row numbers do not suit this plan and these rows.")

    def n_answers(self, rows: np.ndarray) -> int:
        """How many rows of outputs a sweep over `rows` gives."""
        return rows.size

    def run(
        self,
        weights: np.ndarray,
        mirror: np.ndarray,
        rows: np.ndarray,
        rates: np.ndarray = NO_RATES,
        first_step: int = 0,
        outputs: np.ndarray | None = None,
    ) -> np.ndarray:
        """Sweep over `rows` and give each one's loss."""
        dtype, batch = self.plan.dtype, self.batch
        self._require_fit(weights, rows)
        losses = np.empty(rows.size, dtype)
        if outputs is None:
            outputs = self._none
        step, trial = 0, self._trial
        threads, steps = self._threads, max(COST_PER_CALL // (self._step_cost + _COST_PER_ROW * batch), 1)
        while step * batch < rows.size:
            if trial:
                threads, steps = trial.choose()
            span = slice(step * batch, (step + steps) * batch)
            work = rows[span], first_step + step, rates[step : step + steps], outputs[span], losses[span]
            with trial.timing(threads, work[0].size) if trial else nullcontext():
                self._call(threads, weights, mirror, *work, self._none)
            step += steps
        return losses

    def laps_at_once(self, n_rows: int) -> int:
        """How many runs over this many rows are worth one call. Short ones would be mostly Python."""
        is_plain = self._threads == 1 and not self.plan.maps and not self.plan.state_size
        cost = self._step_cost * -(-n_rows // self.batch) + _COST_PER_ROW * n_rows
        return max(_COST_OF_LAPS // cost, 1) if is_plain else 1

    def run_laps(
        self, weights: np.ndarray, mirror: np.ndarray, orders: np.ndarray, rates: np.ndarray, first_step: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """`run` for each row of `orders` and `rates` in turn: the losses, and the weights after each."""
        self._require_fit(weights, orders.ravel())
        if self._threads > 1 or rates.shape != (len(orders), -(-orders.shape[1] // self.batch)):
            raise ValueError("Laps need one thread, and a rate for each step.")
        losses = np.empty(orders.shape, self.plan.dtype)
        snapshots = np.empty((len(orders), self.plan.weight_size), self.plan.dtype)
        self._call(
            1,
            weights,
            mirror,
            orders.ravel(),
            first_step,
            rates.ravel(),
            self._none,
            losses.ravel(),
            snapshots,
        )
        return losses, snapshots

    def _call(self, threads: int, weights: np.ndarray, mirror: np.ndarray, *steps: Any) -> None:
        plan = self.plan
        # A late helper may still read these two after the call has returned.
        settings, board = self.settings.copy(), new_board(threads)
        settings["parts"] = threads
        network = settings, plan.operations, plan.tables, weights, mirror
        kernel = (image_sweep if plan.maps else sweep)[plan.dtype]
        TEAM.run(kernel, (*network, *self._memory, *steps, board), threads)
