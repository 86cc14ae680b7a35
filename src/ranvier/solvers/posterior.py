"""What Bayesian training knows of its own errors."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Posterior:
    factor: np.ndarray  # factor.T @ factor is the covariance of the weights
    noise: np.ndarray  # the standard deviation of each target about the true function
