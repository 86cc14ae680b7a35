"""The full-batch objective, as a function of the weights that are free to move."""

import numpy as np

from ranvier.engine.codes import Rule
from ranvier.engine.runner import Evaluator, Optimiser, Update
from ranvier.solvers.problem import Problem

# The cube root of float64's precision balances rounding against the error of a central difference.
_DIFFERENCE_STEP = 6e-6


class Objective:
    """(sum of weighted losses + sum of penalties * weights² / 2) / total weight."""

    def __init__(self, problem: Problem, alpha: float) -> None:
        self.problem, self._training, plan = problem, problem.training, problem.network.plan
        self._optimiser = Optimiser(
            plan, self._training.examples, Update(Rule.accumulate), None, problem.n_jobs
        )
        self._evaluate = Evaluator(plan, self._training.examples, problem.n_jobs)
        self.penalties = problem.penalty_factors * (alpha / problem.weight_unit)
        self.free = slice(None) if problem.fixed is None else np.flatnonzero(~problem.fixed)
        self.evaluations = 0

    def weights(self, free: np.ndarray) -> np.ndarray:
        """All the network's weights, as a new array."""
        weights = self.problem.network.weights.copy()
        weights[self.free] = free
        return weights

    def __call__(self, free: np.ndarray) -> tuple[float, np.ndarray]:
        """The objective and its gradient."""
        weights = self.weights(free)
        loss, gradient = self._optimiser.gradient(weights, self._training.rows)
        gradient += self.penalties * weights
        return self._total(loss, weights), gradient[self.free] / self._training.weight

    def value(self, free: np.ndarray) -> float:
        """The objective alone, at a third of the cost."""
        weights, padded = self.weights(free), self._optimiser.planes[0]
        self.problem.network.plan.pad(weights, padded)
        return self._total(float(self._evaluate.losses(padded, self._training.rows).sum()), weights)

    def penalty(self, weights: np.ndarray) -> float:
        """The penalty's share of the objective."""
        return float((self.penalties * weights) @ weights) / 2 / self._training.weight

    def _total(self, loss: float, weights: np.ndarray) -> float:
        self.evaluations += 1
        return loss / self._training.weight + self.penalty(weights)

    def leverage(self) -> np.ndarray:
        """For each free weight, the usual size of what it multiplies, or 1 if that is more."""
        architecture = self.problem.network.architecture
        leverage = np.ones(architecture.n_weights)
        if architecture.image_shape:  # Pixels are always scaled.
            return leverage[self.free]
        sample = self._training.examples.inputs.take(self._training.glance().rows)
        parts = architecture.split(leverage)
        for matrix in (parts.weights[0], *parts.skips):
            matrix[:] = np.sqrt((sample**2).mean(axis=0)).clip(1)[:, None]
        return leverage[self.free]

    def hessian(self, free: np.ndarray) -> np.ndarray:
        """All second derivatives, by central differences of the exact gradient."""
        hessian = np.empty((free.size, free.size))
        for at, step in enumerate(_DIFFERENCE_STEP / self.leverage()):
            above, below = free.copy(), free.copy()
            above[at] += step
            below[at] -= step
            hessian[at] = (self(above)[1] - self(below)[1]) / (above[at] - below[at])
        return (hessian + hessian.T) / 2
